//! Losses that pick each sample's score for its own class.

use super::checks::{integer_dtype, of_least_rank, optional_shape, require_shape, shared_float};
use super::inlined::{Operands, inline_all};
use super::term::Operand;
use crate::graph::{AttributeDef, AttributeKind, Emitter, Fact, OpDef, Port, Rule, Site, ValueId};
use crate::library::Function::Equal;
use crate::numeric::{Array, DType};
use crate::prelude::*;

const ATTRIBUTES: &[AttributeDef] = &[
    AttributeDef::text("reduction", &["none", "sum", "mean"], "mean"),
    AttributeDef::optional("ignore_index", AttributeKind::Int),
];

pub const OPS: &[OpDef] = &[
    OpDef::new(
        "NegativeLogLikelihoodLoss",
        &[12, 13, 22],
        &[Port::data("input"), Port::data("target"), Port::data("weight").optional()],
        |site| rule(site, false),
        "Minus the input at each target class, weighted by class.",
    )
    .with(ATTRIBUTES),
    OpDef::new(
        "SoftmaxCrossEntropyLoss",
        &[12, 13],
        &[Port::data("scores"), Port::data("labels"), Port::data("weights").optional()],
        |site| rule(site, true),
        "NegativeLogLikelihoodLoss of LogSoftmax, which it gives too.",
    )
    .with(ATTRIBUTES)
    .with_outputs(2),
];

fn rule(site: &mut Site, takes_scores: bool) -> Rule {
    let dtype = shared_float(site, &[0, 2])?;
    let shape = of_least_rank(site, 0, 2)?;
    let mut samples = shape.clone();
    let classes = samples.remove(1);
    integer_dtype(site, 1)?;
    require_shape(site, 1, &samples)?;
    optional_shape(site, 2, &[classes])?;
    let reduction = site.text("reduction")?;
    if reduction != "none" {
        samples.clear();
    }
    inline_all(site, vec![Fact::new(dtype, samples), Fact::new(dtype, shape)], &|e, x| {
        let mut logs = x[0];
        if takes_scores {
            let scores = e.widened(logs);
            logs = e.softmax(scores, 1, true);
        }
        let (losses, weights) = weighted_losses(e, logs, x, site.int("ignore_index").ok());
        let axes: Vec<_> = (0..e.shape(losses).len()).collect();
        let loss = match (reduction.as_str(), weights) {
            ("none", _) => losses,
            ("sum", _) => e.sum(losses, &axes),
            (_, None) => e.mean(losses, &axes),
            (_, Some(weights)) => {
                let [total, weight] = [losses, weights].map(|terms| e.sum(terms, &axes));
                e.eval(total / weight)
            }
        };
        Ok(vec![loss, logs])
    })
}

/// Each sample's loss and, unless they all count alike, its weight.
fn weighted_losses(
    e: &mut Emitter,
    logs: ValueId,
    x: &Operands,
    ignored: Option<i64>,
) -> (ValueId, Option<ValueId>) {
    let targets = e.unsqueeze(x[1], 1);
    let is_ignored = ignored.map(|class| {
        let class = e.constant(Array::scalar(DType::I64, class));
        e.map(Equal, &[targets, class])
    });
    let unless_ignored = |e: &mut Emitter, x: ValueId| {
        is_ignored.map_or(x, |is_ignored| e.eval(is_ignored.choose(0.0, x)))
    };
    let classes = unless_ignored(e, targets);
    let picked = e.gather_elements(logs, classes, 1);
    let picked = e.widened(picked);
    let losses = e.eval(-picked);
    let losses = unless_ignored(e, losses);
    let Some(weights) = x.optional(2) else {
        let counts = is_ignored.map(|mask| e.eval_as(mask.choose(0.0, 1.0), e.dtype(losses)));
        return (losses, counts);
    };
    let weights = e.gather(weights, classes, 0);
    let weights = e.widened(weights);
    let weights = unless_ignored(e, weights);
    (e.times(losses, weights), Some(weights))
}
