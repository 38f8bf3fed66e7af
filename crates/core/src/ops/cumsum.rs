//! Running sums and their kin.

use super::composite::{Composite, Defined, without_axes};
use super::elementwise::number_dtype;
use super::term::Operand;
use crate::graph::{
    Arithmetic, AttributeDef, Built, Emitter, Links, OpDef, Port, Rule, Site, Types, ValueId,
    trailing_links,
};
use crate::library::Function::{Exp, Log, Max};
use crate::numeric::{DType, TensorType};
use crate::prelude::*;

const INPUTS: &[Port] = &[Port::data("x"), Port::sizing("axis")];
const WAYS: &[AttributeDef] =
    &[AttributeDef::int("exclusive", "0"), AttributeDef::int("reverse", "0")];

pub const OPS: &[OpDef] = &[
    OpDef::new(
        "CumSum",
        &[11, 14],
        INPUTS,
        |site| rule(site, Fold::Sum),
        "The running sum along an axis.",
    )
    .with(WAYS),
    OpDef::new(
        "CumProd",
        &[26],
        INPUTS,
        |site| rule(site, Fold::Product),
        "The running product along an axis.",
    )
    .with(WAYS),
    OpDef::new(
        "LogCumSumExp",
        &[29],
        &[Port::data("X")],
        |site| site.float_dtype(0).and_then(|_| rule(site, Fold::LogSumExp)),
        "The logarithm of the running sum of exponentials along an axis.",
    )
    .with(&[AttributeDef::int("axis", "0")]),
];

fn rule(site: &mut Site, fold: Fold) -> Rule {
    let dtype = number_dtype(site, 0)?;
    let shape = site.dims(0)?;
    let axis = if site.has(1) {
        site.dtype_among(1, "an integer", DType::is_integer)?;
        site.require_scalar(1)?;
        site.constant(1)?.get(0).integer() as i64
    } else {
        site.int("axis")?
    };
    let op = Running {
        fold,
        axis: site.axis(axis, shape.len())?,
        is_exclusive: site.flag("exclusive"),
        is_reversed: site.flag("reverse"),
    };
    Ok(Built::new(Defined(op), dtype, shape))
}

#[derive(Clone, Copy, Debug)]
enum Fold {
    Sum,
    Product,
    LogSumExp,
}

impl Fold {
    fn of_nothing(self) -> f64 {
        match self {
            Self::Sum => 0.0,
            Self::Product => 1.0,
            Self::LogSumExp => f64::NEG_INFINITY,
        }
    }

    fn of(self, e: &mut Emitter, a: ValueId, b: ValueId) -> ValueId {
        let term = match self {
            Self::Sum => a + b,
            Self::Product => a * b,
            Self::LogSumExp => {
                let larger = e.map(Max, &[a, b]);
                let shift = e.exponent_shift(larger);
                ((a - shift).then(Exp) + (b - shift).then(Exp)).then(Log) + shift
            }
        };
        e.eval(term)
    }
}

#[derive(Debug)]
struct Running {
    fold: Fold,
    axis: usize,
    is_exclusive: bool,
    is_reversed: bool,
}

impl Running {
    /// Each element is replaced by the one that comes `distance` before it, if there is one.
    fn shifted(&self, e: &mut Emitter, x: ValueId, distance: usize) -> ValueId {
        let length = e.ty(x).shape[self.axis];
        let (kept, ends) = match self.is_reversed {
            true => (distance..length, [0, distance]),
            false => (0..length - distance, [distance, 0]),
        };
        let kept = e.slice(x, self.axis, kept);
        e.padded_with(kept, self.axis, ends, self.fold.of_nothing())
    }
}

impl Composite for Running {
    /// Each step doubles the run that an element has folded, so all tiles work at once.
    fn define(&self, e: &mut Emitter, inputs: &[ValueId], outputs: &[TensorType]) -> Vec<ValueId> {
        let length = outputs[0].shape[self.axis];
        let mut sums = e.widened(inputs[0]);
        if self.is_exclusive {
            sums = self.shifted(e, sums, length.min(1));
        }
        for distance in (0..length.next_power_of_two().ilog2()).map(|step| 1 << step) {
            let earlier = self.shifted(e, sums, distance);
            sums = self.fold.of(e, sums, earlier);
        }
        vec![e.cast(sums, outputs[0].dtype)]
    }

    fn links(&self, types: &Types, _: usize, _: usize) -> Links {
        without_axes(trailing_links(&types.inputs[0], &types.outputs[0]), [self.axis])
    }

    fn arithmetic(&self) -> Arithmetic {
        Arithmetic::Sum
    }
}
