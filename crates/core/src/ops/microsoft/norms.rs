//! The RMS norm under its older name, and the norms that first add a residual.

use crate::graph::{AttributeDef, Dim, Fact, OpDef, Port, Rule, Site};
use crate::numeric::{DType, TensorType};
use crate::ops::checks::{of_least_rank, optional_shape, require_broadcast, shared_float};
use crate::ops::composite::Defined;
use crate::ops::domains::MICROSOFT;
use crate::ops::inlined::inline_all;
use crate::ops::norm::{EPSILON, Norm, Over, RmsNorm};
use crate::prelude::*;

const SIMPLIFIED: OpDef = OpDef::new(
    "SimplifiedLayerNormalization",
    &[1],
    &[Port::data("X"), Port::data("scale")],
    simplified,
    "RMSNormalization, which also gives the inverse of the root mean square.",
)
.with(&[AttributeDef::int("axis", "-1"), EPSILON, AttributeDef::int("stash_type", "1")])
.with_outputs(2);
const INPUT: Port = Port::data("input");
const SKIP: Port = Port::data("skip");
const GAMMA: Port = Port::data("gamma");
const BIAS: Port = Port::data("bias").optional();
const SKIP_EPSILON: &[AttributeDef] = &[AttributeDef::float("epsilon", "1e-12")];

pub const OPS: &[OpDef] = &[
    // onnxruntime puts it in ONNX's own domain.
    SIMPLIFIED,
    SIMPLIFIED.in_domain(MICROSOFT),
    OpDef::new(
        "SkipLayerNormalization",
        &[1],
        &[INPUT, SKIP, GAMMA, Port::data("beta").optional(), BIAS],
        |site| skipping(site, true),
        "The layer norm of input + skip + bias. Then the mean, the inverse deviation and that sum.",
    )
    .in_domain(MICROSOFT)
    .with(SKIP_EPSILON)
    .with_outputs(4),
    OpDef::new(
        "SkipSimplifiedLayerNormalization",
        &[1],
        &[INPUT, SKIP, GAMMA, BIAS],
        |site| skipping(site, false),
        "The same with an RMS norm, whose mean counts as 0.",
    )
    .in_domain(MICROSOFT)
    .with(SKIP_EPSILON)
    .with_outputs(4),
];

fn statistic(shape: &[Dim], axis: usize) -> Fact {
    let mut shape = shape.to_vec();
    shape[axis..].fill(Dim::Known(1));
    Fact::new(DType::F32, shape)
}

fn simplified(site: &mut Site) -> Rule {
    site.float_dtype(0)?;
    let dtype = site.float_dtype(1)?;
    let shape = site.dims(0)?;
    require_broadcast(site, 1, &shape)?;
    let axis = site.axis(site.int("axis")?, shape.len())?;
    let epsilon = site.float("epsilon")?;
    inline_all(site, vec![Fact::new(dtype, &*shape), statistic(&shape, axis)], &|e, x| {
        let ty = TensorType::new(dtype, e.shape(x[0]));
        let y = e.emit("RMSNormalization", Defined(RmsNorm { axis, epsilon }), &x.all(), &ty);
        let wide = e.widened(x[0]);
        let power = e.mean_square(wide, &Vec::from_iter(axis..shape.len()));
        Ok(vec![y, e.inverse_deviation(power, epsilon)])
    })
}

fn skipping(site: &mut Site, is_centred: bool) -> Rule {
    let dtype = shared_float(site, &[0, 1, 2, 3, 4])?;
    let shape = of_least_rank(site, 0, 2)?;
    let axis = shape.len() - 1;
    require_broadcast(site, 1, &shape)?;
    (2..5).try_for_each(|input| optional_shape(site, input, &shape[axis..]))?;
    let epsilon = site.float("epsilon")?;
    let whole = Fact::new(dtype, &*shape);
    let facts = vec![whole.clone(), statistic(&shape, axis), statistic(&shape, axis), whole];
    inline_all(site, facts, &|e, x| {
        let sum = e.eval(x[0] + x[1]);
        let bias = x.optional(3 + usize::from(is_centred));
        let sum = bias.map_or(sum, |bias| e.eval(sum + bias));
        let ty = e.ty(sum);
        let wide = e.widened(sum);
        let mut mean = e.mean(wide, &[axis]);
        let y = if is_centred {
            let norm = Defined(Norm { over: Over::AxesFrom(axis), epsilon });
            let operands: Vec<_> = [sum, x[2]].into_iter().chain(x.optional(3)).collect();
            e.emit("LayerNormalization", norm, &operands, &ty)
        } else {
            mean = e.zeros(&e.ty(mean));
            e.emit("RMSNormalization", Defined(RmsNorm { axis, epsilon }), &[sum, x[2]], &ty)
        };
        let centred = e.eval(wide - mean);
        let variance = e.mean_square(centred, &[axis]);
        Ok(vec![y, mean, e.inverse_deviation(variance, epsilon), sum])
    })
}
