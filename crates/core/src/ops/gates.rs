//! Elementwise ops that are a few simpler ones: gated activations, PRelu, Mean and Dropout.

use super::checks::{real_input, require_broadcast, require_shape, shared_float};
use super::curves;
use super::elementwise::{A_B, APPROXIMATE, MANY, broadcast_inputs, gelu, number_dtype};
use super::inlined::{inline, inline_all};
use super::reshape::identity;
use super::term::{Operand, Term};
use crate::graph::{AttributeDef, AttributeKind, Dim, Fact, OpDef, Port, Rule, Site};
use crate::library::Function::{self, Greater};
use crate::numeric::{DType, TensorType};
use crate::prelude::*;

const RATIO: &[AttributeDef] =
    &[AttributeDef::float("ratio", "0.5"), AttributeDef::int("is_test", "0")];
const DROPOUT: OpDef = OpDef::new(
    "Dropout",
    &[12, 13, 22],
    &[
        Port::data("data"),
        Port::sizing("ratio").optional(),
        Port::sizing("training_mode").optional(),
    ],
    dropout,
    "Passes a tensor on, with a mask that keeps everything. In training, the ratio must be 0.",
)
.with(&[AttributeDef::optional("seed", AttributeKind::Int)])
.with_outputs(2);

pub const OPS: &[OpDef] = &[
    OpDef::new(
        "PRelu",
        &[1, 6, 7, 9, 16],
        &[Port::data("X"), Port::data("slope")],
        leaky,
        "X, or slope × X where it is negative.",
    ),
    OpDef::new(
        "SwiGLU",
        &[28],
        A_B,
        |site| gated(site, curves::named("Swish", |alpha| site.float(alpha.name))?),
        "Swish(A) × B.",
    )
    .with(&[AttributeDef::float("alpha", "1")]),
    OpDef::new("GeGLU", &[29], A_B, |site| gated(site, gelu(site)?), "Gelu(A) × B.")
        .with(APPROXIMATE),
    OpDef::new("Mean", &[1, 6, 8, 13], MANY, mean, "The mean of its inputs."),
    DROPOUT,
    DROPOUT.revised(&[7, 10], &[Port::data("data")]).with(RATIO.split_at(1).0),
    DROPOUT.revised(&[1, 6], &[Port::data("data")]).with(RATIO),
];

fn leaky(site: &mut Site) -> Rule {
    number_dtype(site, 0)?;
    let shape = site.dims(0)?;
    // The first versions have a slope for each channel.
    let is_by_channel = site.version < 7 && shape.len() > 2 && site.dims(1)?.len() == 1;
    require_broadcast(site, 1, if is_by_channel { &shape[..2] } else { &shape })?;
    inline(site, site.shared_dtype(0..2)?, &shape, &|e, x| {
        let added = if is_by_channel { shape.len() - 2 } else { 0 };
        let slope = e.reshape(x[1], &[e.shape(x[1]), vec![1; added]].concat());
        let factor = x[0].with(Greater, 0.0).choose(1.0, slope);
        Ok(e.eval(x[0] * factor))
    })
}

fn gated(site: &Site, gate: Function) -> Rule {
    let shape = site.dims(0)?;
    require_shape(site, 1, &shape)?;
    inline(site, shared_float(site, &[0, 1])?, &shape, &|e, x| Ok(e.eval(x[0].then(gate) * x[1])))
}

fn mean(site: &mut Site) -> Rule {
    site.float_dtype(0)?;
    let shape = broadcast_inputs(site)?;
    inline(site, site.shared_dtype(0..site.input_count())?, &shape, &|e, x| {
        let all = x.all();
        let first = e.widened(all[0]);
        let sum = all[1..].iter().fold(first, |sum, &next| e.eval(sum + next));
        Ok(e.eval(Term::from(sum) / all.len() as f64))
    })
}

fn dropout(site: &mut Site) -> Rule {
    let dtype = site.dtype_among(0, "of a float type", DType::is_float)?;
    let is_training = match site.version {
        ..7 => !site.flag("is_test"),
        _ => site.has(2) && real_input(site, 2)? != 0.0,
    };
    if is_training {
        let ratio = match site.has(1) {
            true => real_input(site, 1)? as f32,
            false => site.float("ratio").unwrap_or(0.5),
        };
        let fault =
            error!("it would drop {ratio} of its elements, but runs draw no random numbers");
        if ratio != 0.0 {
            return Err(fault.with_hint("export the model for inference").into());
        }
    }
    if site.output_count() == 1 {
        return identity(site);
    }
    let shape: Vec<Dim> = site.dims(0)?;
    let mask = if site.version < 10 { dtype } else { DType::Bool };
    inline_all(site, vec![Fact::new(dtype, &*shape), Fact::new(mask, shape)], &|e, x| {
        Ok(vec![x[0], e.filled(&TensorType::new(mask, e.shape(x[0])), 1.0)])
    })
}
