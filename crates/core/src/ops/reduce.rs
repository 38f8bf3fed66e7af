//! Ops that fold axes away.

use super::composite::{Composite, Defined};
use super::elementwise::number_dtype;
use super::inlined::inline;
use super::term::Operand;
use crate::graph::{
    Arithmetic, AttributeDef, AttributeKind, Backward, Built, Dim, Emitter, Gradients, Links,
    Lowering, Op, OpDef, Port, Rule, Site, Types, ValueId,
};
use crate::library::Function;
use crate::library::elementwise::{map_in_place, scalar};
use crate::library::reduce::{Operation, reduce, reduced_shape};
use crate::numeric::{Array, DType, Number, TensorType};
use crate::prelude::*;
use crate::tiles::View;

const DATA: &[Port] = &[Port::data("data")];
const KEEP: AttributeDef = AttributeDef::int("keepdims", "1");

/// A version that takes its axes as an input.
pub const fn reduction(
    op_type: &'static str,
    versions: &'static [u32],
    rule: fn(&mut Site) -> Rule,
    summary: &'static str,
) -> OpDef {
    const INPUTS: &[Port] = &[Port::data("data"), Port::sizing("axes").optional()];
    OpDef::new(op_type, versions, INPUTS, rule, summary)
        .with(const { &[KEEP, AttributeDef::int("noop_with_empty_axes", "0")] })
}

/// A version that takes them as an attribute.
const fn older(def: OpDef, versions: &'static [u32]) -> OpDef {
    def.revised(versions, DATA)
        .with(const { &[AttributeDef::optional("axes", AttributeKind::Ints), KEEP] })
}

const SUM: OpDef = reduction(
    "ReduceSum",
    &[13],
    |site| rule(site, Operation::Sum, false),
    "The sum over some axes.",
);
const MEAN: OpDef = reduction(
    "ReduceMean",
    &[18],
    |site| rule(site, Operation::Sum, true),
    "The mean over some axes.",
);
const MAX: OpDef = reduction(
    "ReduceMax",
    &[18, 20],
    |site| rule(site, Operation::Max, false),
    "The largest value over some axes.",
);
const MIN: OpDef = reduction(
    "ReduceMin",
    &[18, 20],
    |site| rule(site, Operation::Min, false),
    "The smallest value over some axes.",
);
const SQUARES: OpDef = reduction(
    "ReduceSumSquare",
    &[18],
    |site| rule(site, Operation::SumOfSquares, false),
    "The sum of squares over some axes.",
);
const LENGTH: OpDef =
    reduction("ReduceL2", &[18], length, "The root of the sum of squares over some axes.");
const PRODUCT: OpDef = reduction(
    "ReduceProd",
    &[18],
    |site| rule(site, Operation::Product, false),
    "The product over some axes.",
);
const MAGNITUDES: OpDef = reduction(
    "ReduceL1",
    &[18],
    |site| derived(site, sum_of_magnitudes),
    "The sum of magnitudes over some axes.",
);
const LOG_SUM: OpDef = reduction(
    "ReduceLogSum",
    &[18, 28],
    |site| derived(site, log_sum),
    "The logarithm of the sum over some axes.",
);
const LOG_SUM_EXP: OpDef = reduction(
    "ReduceLogSumExp",
    &[18, 28],
    |site| derived(site, log_sum_exp),
    "The logarithm of the sum of exponentials over some axes.",
);
const ARG: &[AttributeDef] =
    &[AttributeDef::int("axis", "0"), KEEP, AttributeDef::int("select_last_index", "0")];
const ARG_MAX: OpDef = OpDef::new(
    "ArgMax",
    &[12, 13],
    DATA,
    |site| arg_extreme(site, Operation::Max),
    "The index of the largest value along an axis.",
)
.with(ARG);
const ARG_MIN: OpDef = OpDef::new(
    "ArgMin",
    &[12, 13],
    DATA,
    |site| arg_extreme(site, Operation::Min),
    "The index of the smallest value along an axis.",
)
.with(ARG);

pub const OPS: &[OpDef] = &[
    SUM,
    MEAN,
    MAX,
    MIN,
    SQUARES,
    LENGTH,
    PRODUCT,
    MAGNITUDES,
    LOG_SUM,
    LOG_SUM_EXP,
    ARG_MAX,
    ARG_MIN,
    older(PRODUCT, &[1, 11, 13]),
    older(MAGNITUDES, &[1, 11, 13]),
    older(LOG_SUM, &[1, 11, 13]),
    older(LOG_SUM_EXP, &[1, 11, 13]),
    older(LENGTH, &[1, 11, 13]),
    older(SUM, &[1, 11]),
    older(MEAN, &[1, 11, 13]),
    older(MAX, &[1, 11, 12, 13]),
    older(MIN, &[1, 11, 12, 13]),
    older(SQUARES, &[1, 11, 13]),
    ARG_MAX.revised(&[1, 11], DATA).with(ARG.split_at(2).0),
    ARG_MIN.revised(&[1, 11], DATA).with(ARG.split_at(2).0),
];

pub fn result_dims(site: &Site, axes: &[usize]) -> Rule<Vec<Dim>> {
    let kept = |(axis, dim)| {
        if axes.contains(&axis) {
            site.flag("keepdims").then_some(Dim::Known(1))
        } else {
            Some(dim)
        }
    };
    Ok(site.dims(0)?.into_iter().enumerate().filter_map(kept).collect())
}

fn rule(site: &mut Site, operation: Operation, is_mean: bool) -> Rule {
    let compares_bools =
        matches!(operation, Operation::Max | Operation::Min) && site.dtype(0)? == DType::Bool;
    let dtype = if compares_bools { DType::Bool } else { number_dtype(site, 0)? };
    let axes = reduced_axes(site)?;
    let shape = result_dims(site, &axes)?;
    Ok(Built::new(Reduce { operation, is_mean, axes }, dtype, shape))
}

pub fn reduced_axes(site: &Site) -> Rule<Vec<usize>> {
    let rank = site.dims(0)?.len();
    let mut axes = site.axes(&site.ints_from("axes", 1)?.unwrap_or_default(), rank)?;
    if axes.is_empty() && !site.flag("noop_with_empty_axes") {
        axes.extend(0..rank);
    }
    axes.sort_unstable();
    Ok(axes)
}

fn length(site: &mut Site) -> Rule {
    let dtype = number_dtype(site, 0)?;
    let axes = reduced_axes(site)?;
    let shape = result_dims(site, &axes)?;
    Ok(Built::new(Defined(Length { axes }), dtype, shape))
}

/// A reduction that is spelled out in others.
fn derived(site: &Site, define: fn(&mut Emitter, ValueId, &[usize]) -> ValueId) -> Rule {
    let dtype = number_dtype(site, 0)?;
    let axes = reduced_axes(site)?;
    inline(site, dtype, &result_dims(site, &axes)?, &|e, x| Ok(define(e, x[0], &axes)))
}

fn sum_of_magnitudes(e: &mut Emitter, x: ValueId, axes: &[usize]) -> ValueId {
    let magnitudes = e.map(Function::Abs, &[x]);
    e.sum(magnitudes, axes)
}

fn log_sum(e: &mut Emitter, x: ValueId, axes: &[usize]) -> ValueId {
    let x = e.real(x);
    let sum = e.sum(x, axes);
    e.map(Function::Log, &[sum])
}

fn log_sum_exp(e: &mut Emitter, x: ValueId, axes: &[usize]) -> ValueId {
    let x = e.real(x);
    let largest = e.reduce(Operation::Max, x, axes);
    let shift = e.exponent_shift(largest);
    let powers = e.eval((x - shift).then(Function::Exp));
    let log = log_sum(e, powers, axes);
    e.eval(log + shift)
}

fn arg_extreme(site: &mut Site, operation: Operation) -> Rule {
    site.result_dtype = Some(DType::I64);
    number_dtype(site, 0)?;
    let shape = site.dims(0)?;
    let axis = site.axis(site.int("axis")?, shape.len())?;
    ensure!(shape[axis] != Dim::Known(0), "axis {axis} is empty: {}", site.describe(0));
    Ok(Built::new(
        Defined(ArgExtreme { operation, axis, last: site.flag("select_last_index") }),
        DType::I64,
        result_dims(site, &[axis])?,
    ))
}

fn kept_links(types: &Types, axes: &[usize]) -> Links {
    let rank = types.inputs[0].shape.len();
    let dropped_before = |axis| {
        if types.outputs[0].shape.len() == rank {
            0
        } else {
            axes.iter().filter(|&&a| a < axis).count()
        }
    };
    (0..rank).map(|axis| (!axes.contains(&axis)).then(|| axis - dropped_before(axis))).collect()
}

#[derive(Debug)]
pub struct Reduce {
    pub operation: Operation,
    pub is_mean: bool,
    pub axes: Vec<usize>,
}

impl Reduce {
    /// What the result is divided by.
    fn divisor(&self, shape: &[usize]) -> i64 {
        if self.is_mean { self.axes.iter().map(|&axis| shape[axis] as i64).product() } else { 1 }
    }
}

impl Op for Reduce {
    fn reference(&self, inputs: &[Array], outputs: &[TensorType]) -> Result<Vec<Array>> {
        let rows = View::of_arrays(inputs, |views| views[0].matrix(&self.axes));
        let (len, divisor) = (rows.shape()[1], Number::from(self.divisor(inputs[0].shape())));
        let row = |row: usize| {
            let elements = (row * len..(row + 1) * len).map(|index| rows.get(index));
            let total = elements.fold(self.operation.identity(rows.dtype()), |result, next| {
                self.operation.combine(result, next)
            });
            Function::Div.apply(&[total, divisor])
        };
        Ok(vec![Array::from_numbers(
            outputs[0].clone(),
            (0..rows.shape()[0]).map(row).collect::<Result<Vec<_>>>()?,
        )])
    }

    fn lower(
        &self,
        Lowering { builder, inputs, outputs, name, .. }: &mut Lowering,
    ) -> Result<Vec<View>> {
        let (dtype, divisor) = (outputs[0].dtype, self.divisor(inputs[0].shape()));
        let result = reduce(
            builder,
            name,
            &inputs[0],
            &self.axes,
            self.operation,
            1.0 / divisor as f64,
            dtype,
        );
        if self.is_mean && !dtype.is_float() {
            let divisor = scalar(builder, DType::I64, divisor);
            map_in_place(builder, Function::Div, &[&result, &divisor], 0);
        }
        Ok(vec![result.reshape(&outputs[0].shape)])
    }

    fn gradient(&self, e: &mut Backward) -> Option<Gradients> {
        let (x, y, seed) = (e.node.inputs[0], e.node.outputs[0], e.seed());
        let shape = e.ty(x).shape;
        let kept = reduced_shape(&shape, &self.axes);
        let seed = e.reshape(seed, &kept);
        let factor = if self.operation == Operation::SumOfSquares { 2.0 } else { 1.0 }
            / self.divisor(&shape) as f64;
        let seed = if factor == 1.0 { seed } else { e.map_with(Function::Mul, seed, factor) };
        Some(vec![Some(match self.operation {
            Operation::Sum => e.expand(seed, &shape),
            Operation::SumOfSquares => e.times(x, seed),
            // The product of the others, found without dividing by zero.
            Operation::Product => {
                let x = e.widened(x);
                let is_zero = e.map_with(Function::Equal, x, 0.0);
                let factors = e.eval(is_zero.choose(1.0, x));
                let product = e.reduce(Operation::Product, factors, &self.axes);
                let own = e.cast(is_zero, DType::I32);
                let zeros = e.sum(own, &self.axes);
                e.eval(zeros.with(Function::Equal, own).choose(product / factors * seed, 0.0))
            }
            // Elements that tie share the gradient.
            _ => {
                let dtype = e.ty(x).dtype;
                // A result that was rounded to float16 equals none of its floats.
                let y = match e.ty(y).dtype == dtype {
                    true => e.reshape(y, &kept),
                    false => e.reduce(self.operation, x, &self.axes),
                };
                let wins = e.map_as(Function::Equal, &[x, y], dtype.partials());
                let winners = e.reduce(Operation::Sum, wins, &self.axes);
                let share = e.map_as(Function::Div, &[seed, winners], dtype.partials());
                e.map_as(Function::Mul, &[wins, share], dtype)
            }
        })])
    }

    fn links(&self, types: &Types, _: usize, _: usize) -> Links {
        kept_links(types, &self.axes)
    }

    fn arithmetic(&self) -> Arithmetic {
        match self.operation {
            Operation::Max | Operation::Min => Arithmetic::Selects,
            Operation::Sum if self.is_mean => Arithmetic::Mean,
            _ => Arithmetic::Sum,
        }
    }
}

#[derive(Debug)]
pub struct ArgExtreme {
    pub operation: Operation,
    pub axis: usize,
    pub last: bool,
}

impl Composite for ArgExtreme {
    fn arithmetic(&self) -> Arithmetic {
        Arithmetic::Selects
    }
    /// Two reductions: the extreme value, then the first or last index that holds it.
    fn define(&self, e: &mut Emitter, inputs: &[ValueId], outputs: &[TensorType]) -> Vec<ValueId> {
        let (x, shape) = (inputs[0], e.ty(inputs[0]).shape);
        let extreme = e.reduce(self.operation, x, &[self.axis]);
        let wins = e.map(Function::Same, &[x, extreme]);
        let indices = e.indices(DType::I32, shape[self.axis], self.axis, shape.len());
        let (operation, loser) =
            if self.last { (Operation::Max, -1.0) } else { (Operation::Min, i32::MAX.into()) };
        let loser = e.scalar(indices, loser);
        let candidates = e.map(Function::Where, &[wins, indices, loser]);
        let index = e.reduce(operation, candidates, &[self.axis]);
        vec![e.conform(index, &outputs[0])]
    }

    fn links(&self, types: &Types, _: usize, _: usize) -> Links {
        kept_links(types, &[self.axis])
    }
}

#[derive(Debug)]
struct Length {
    axes: Vec<usize>,
}

impl Composite for Length {
    fn define(&self, e: &mut Emitter, inputs: &[ValueId], outputs: &[TensorType]) -> Vec<ValueId> {
        let dtype = outputs[0].dtype;
        let x = e.real(inputs[0]);
        let squares = e.reduce(Operation::SumOfSquares, x, &self.axes);
        let length = e.map_as(Function::Sqrt, &[squares], dtype);
        vec![e.reshape(length, &outputs[0].shape)]
    }

    fn links(&self, types: &Types, _: usize, _: usize) -> Links {
        kept_links(types, &self.axes)
    }

    fn arithmetic(&self) -> Arithmetic {
        Arithmetic::Sum
    }
}
