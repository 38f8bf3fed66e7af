use super::composite::{Composite, Defined, without_axes};
use crate::graph::{
    Arithmetic, AttributeDef, Backward, Built, Emitter, Gradients, Links, Lowering, OpDef, Port,
    Rule, Site, Types, ValueId, trailing_links,
};
use crate::library::Function::{Div, Exp, IsNaN, Log, Sub, Where};
use crate::library::reduce::Operation;
use crate::library::rows::{RowWork, by_rows};
use crate::numeric::TensorType;
use crate::prelude::*;
use crate::tiles::View;

const INPUT: &[Port] = &[Port::data("input")];
const LAST_AXIS: &[AttributeDef] = &[AttributeDef::int("axis", "-1")];
const SECOND_AXIS: &[AttributeDef] = &[AttributeDef::int("axis", "1")];
const SOFTMAX: OpDef = OpDef::new(
    "Softmax",
    &[13],
    INPUT,
    |site| rule(site, false),
    "Exponentials, scaled to add up to 1 along an axis.",
);
const LOG_SOFTMAX: OpDef =
    OpDef::new("LogSoftmax", &[13], INPUT, |site| rule(site, true), "The logarithm of Softmax.");

pub const OPS: &[OpDef] = &[
    SOFTMAX.with(LAST_AXIS),
    LOG_SOFTMAX.with(LAST_AXIS),
    SOFTMAX.revised(&[1, 11], INPUT).with(SECOND_AXIS),
    LOG_SOFTMAX.revised(&[1, 11], INPUT).with(SECOND_AXIS),
];

fn rule(site: &mut Site, is_log: bool) -> Rule {
    let (dtype, shape) = (site.float_dtype(0)?, site.dims(0)?);
    let axis = site.axis(site.int("axis")?, shape.len())?;
    // Older versions work over all the axes from this one on.
    let axes = (axis..if site.version < 13 { shape.len() } else { axis + 1 }).collect();
    Ok(Built::new(Defined(Softmax { axes, is_log }), dtype, shape))
}

#[derive(Debug)]
pub struct Softmax {
    pub axes: Vec<usize>,
    pub is_log: bool,
}

impl Softmax {
    fn by_rows(&self, lowering: &mut Lowering, is_guarded: bool) -> Option<Vec<View>> {
        let Lowering { builder, inputs, outputs, name, .. } = lowering;
        let rank = inputs[0].shape().len();
        (!self.is_log && self.axes.last() == Some(&(rank - 1))).then_some(())?;
        let rows = inputs[0].matrix(&self.axes);
        let work = RowWork::Softmax { is_guarded };
        let result = by_rows(builder, name, work, &rows, &[], outputs[0].dtype)?;
        Some(vec![result.reshape(&outputs[0].shape)])
    }
}

impl Composite for Softmax {
    fn lower(&self, lowering: &mut Lowering) -> Result<Option<Vec<View>>> {
        Ok(self.by_rows(lowering, false))
    }

    fn arithmetic(&self) -> Arithmetic {
        if self.is_log { Arithmetic::LogSoftmax } else { Arithmetic::Softmax }
    }
    fn define(&self, e: &mut Emitter, inputs: &[ValueId], outputs: &[TensorType]) -> Vec<ValueId> {
        let largest = e.reduce(Operation::Max, inputs[0], &self.axes);
        let shifted = e.map_as(Sub, &[inputs[0], largest], outputs[0].dtype.partials());
        let powers = e.map(Exp, &[shifted]);
        let total = e.reduce(Operation::Sum, powers, &self.axes);
        if !self.is_log {
            return vec![e.map_as(Div, &[powers, total], outputs[0].dtype)];
        }
        let log = e.map(Log, &[total]);
        vec![e.map_as(Sub, &[shifted, log], outputs[0].dtype)]
    }

    fn gradient(&self, e: &mut Backward) -> Option<Gradients> {
        let (seed, y) = (e.seed(), e.node.outputs[0]);
        let (weighted, shares) =
            if self.is_log { (seed, e.map(Exp, &[y])) } else { (e.times(seed, y), y) };
        let total = e.reduce(Operation::Sum, weighted, &self.axes);
        let spread = e.times(shares, total);
        Some(vec![Some(e.map(Sub, &[weighted, spread]))])
    }

    fn links(&self, types: &Types, _: usize, _: usize) -> Links {
        without_axes(trailing_links(&types.inputs[0], &types.outputs[0]), self.axes.iter().copied())
    }
}

/// Attention's softmax, as PyTorch exports it: a row that is wholly masked gives zeros, not NaN.
#[derive(Debug)]
pub struct GuardedSoftmax(pub Softmax);

impl Composite for GuardedSoftmax {
    fn arithmetic(&self) -> Arithmetic {
        Arithmetic::Softmax
    }

    fn define(&self, e: &mut Emitter, inputs: &[ValueId], outputs: &[TensorType]) -> Vec<ValueId> {
        let shares = self.0.define(e, inputs, outputs)[0];
        let is_lost = e.map(IsNaN, &[shares]);
        let zero = e.scalar(shares, 0.0);
        vec![e.map(Where, &[is_lost, zero, shares])]
    }

    fn lower(&self, lowering: &mut Lowering) -> Result<Option<Vec<View>>> {
        Ok(self.0.by_rows(lowering, true))
    }

    fn gradient(&self, e: &mut Backward) -> Option<Gradients> {
        self.0.gradient(e)
    }

    fn links(&self, types: &Types, input: usize, output: usize) -> Links {
        self.0.links(types, input, output)
    }
}
