//! The product of 8-bit integers, on a matrix unit that takes only floats.

use super::checks::{require_broadcast, shared_float};
use super::composite::{Composite, Defined};
use super::inlined::inline;
use super::matmul::{MatMul, product_dims};
use super::quantize::to_integers;
use crate::diagnostic::{byte_size, counted};
use crate::graph::{
    Arithmetic, Built, Dim, Emitter, Links, Op, OpDef, Planner, Port, Rule, Site, Types, ValueId,
    trailing_links,
};
use crate::library::Function;
use crate::library::reduce::Operation;
use crate::numeric::{Array, DType, TensorType};
use crate::prelude::*;
use crate::tiles::{Builder, View};

/// A float holds every integer up to 2^24, and so any sum of this many products of 255 by 255.
pub const LONGEST_EXACT_SUM: usize = 256;

pub const OPS: &[OpDef] = &[
    OpDef::new(
        "MatMulInteger",
        &[10],
        &[
            Port::data("A"),
            Port::data("B"),
            Port::data("a_zero_point").optional(),
            Port::data("b_zero_point").optional(),
        ],
        rule,
        "The exact int32 product of 8-bit integers, each less its zero point.",
    ),
    OpDef::new(
        "QLinearMatMul",
        &[10, 21],
        &[
            Port::data("a"),
            Port::data("a_scale"),
            Port::data("a_zero_point"),
            Port::data("b"),
            Port::data("b_scale"),
            Port::data("b_zero_point"),
            Port::data("y_scale"),
            Port::data("y_zero_point"),
        ],
        requantized,
        "The product of two quantised matrices, quantised again.",
    ),
];

fn byte_dtype(site: &Site, input: usize) -> Rule<DType> {
    site.dtype_among(input, "int8 or uint8", |dtype| matches!(dtype, DType::I8 | DType::U8))
}

/// Checks a zero point or a scale. There may be one for each row of the left factor or column of the
/// right, but never one for each summed index.
fn check_parameter(site: &Site, input: usize, side: usize, mut factor: Vec<Dim>) -> Rule<()> {
    let summed = factor.len().saturating_sub(1 + side);
    factor.iter_mut().skip(summed).take(1).for_each(|size| *size = Dim::Known(1));
    let is_by_row = side == 0 && factor.len() > 1 && site.dims(input)?.len() == 1;
    require_broadcast(site, input, if is_by_row { &factor[..summed] } else { &factor })
        .or_else(|fault| site.require_scalar(input).map_err(|_| fault))
}

fn rule(site: &mut Site) -> Rule {
    site.result_dtype = Some(DType::I32);
    for factor in 0..2 {
        let dtype = byte_dtype(site, factor)?;
        let zero = factor + 2;
        site.default_input(zero, Array::scalar(dtype, 0_i64));
        site.dtype_among(zero, dtype.name(), |own| own == dtype)?;
        check_parameter(site, zero, factor, site.dims(factor)?)?;
    }
    let shape = product_dims(site, &site.dims(0)?, &site.dims(1)?)?;
    Ok(Built::new(Defined(MatMulInteger), DType::I32, shape))
}

fn requantized(site: &mut Site) -> Rule {
    let dtype = byte_dtype(site, 7)?;
    site.result_dtype = Some(dtype);
    shared_float(site, &[1, 4, 6])?;
    for (side, factor) in [(0, 0), (1, 3)] {
        let dtype = byte_dtype(site, factor)?;
        site.dtype_among(factor + 2, dtype.name(), |own| own == dtype)?;
        (1..3).try_for_each(|at| check_parameter(site, factor + at, side, site.dims(factor)?))?;
    }
    (6..8).try_for_each(|input| site.require_scalar(input))?;
    let shape = product_dims(site, &site.dims(0)?, &site.dims(3)?)?;
    inline(site, dtype, &shape, &|e, x| {
        // A vector is seen as a matrix, so that the scales line up with the product.
        let a = if e.shape(x[0]).len() == 1 { e.unsqueeze(x[0], 0) } else { x[0] };
        let b = if e.shape(x[3]).len() == 1 { e.unsqueeze(x[3], 1) } else { x[3] };
        let ty = TensorType::new(DType::I32, MatMul::result_shape(&e.shape(a), &e.shape(b)));
        let sums = e.emit("MatMulInteger", Defined(MatMulInteger), &[a, b, x[2], x[5]], &ty);
        let sums = e.cast(sums, DType::F32);
        let [left, right, own, zero] =
            [(0, x[1]), (1, x[4]), (1, x[6]), (1, x[7])].map(|(side, x)| {
                e.conform(x, &TensorType::new(DType::F32, zero_shape(side, &e.ty(x))))
            });
        let steps = e.eval(sums * (left * right / own));
        Ok(to_integers(e, steps, Some(zero), dtype))
    })
}

#[derive(Debug)]
struct MatMulInteger;

/// The length of the pieces that the summed axis is cut in. A shorter one may be left over.
fn piece_length(summed: usize) -> usize {
    summed.div_ceil(summed.div_ceil(LONGEST_EXACT_SUM).max(1)).max(1)
}

/// A zero point's shape, such that it broadcasts to its factor.
fn zero_shape(factor: usize, zero: &TensorType) -> Vec<usize> {
    match zero.shape[..] {
        _ if zero.elements() == 1 => Vec::new(),
        [rows] if factor == 0 => vec![rows, 1],
        _ => zero.shape.clone(),
    }
}

/// Multiplies a range of the summed axis, in pieces of `length` side by side, and adds those as integers.
fn exact_product(
    e: &mut Emitter,
    [a, b]: [ValueId; 2],
    range: Range<usize>,
    length: usize,
) -> ValueId {
    let pieces = range.len() / length;
    let [left, right] = [a, b].map(|factor| e.ty(factor).shape);
    let a = e.slice(a, left.len() - 1, range.clone());
    let a = e.reshape(a, &[&left[..left.len() - 1], &[pieces, length]].concat());
    let rows = left.len() - 2;
    let a = e.transpose(a, (0..rows).chain([rows + 1, rows, rows + 2]).collect());
    let b = e.slice(b, right.len() - 2, range);
    let b = e.reshape(
        b,
        &[&right[..right.len() - 2], &[pieces, length, right[right.len() - 1]]].concat(),
    );
    let sums = e.matmul_as(a, b, DType::F32);
    let sums = e.cast(sums, DType::I32);
    if pieces == 1 { sums } else { e.reduce(Operation::Sum, sums, &[e.ty(sums).shape.len() - 3]) }
}

impl Composite for MatMulInteger {
    fn define(&self, e: &mut Emitter, inputs: &[ValueId], outputs: &[TensorType]) -> Vec<ValueId> {
        let [mut a, mut b] = [0, 1].map(|factor| {
            let zero =
                e.reshape(inputs[factor + 2], &zero_shape(factor, &e.ty(inputs[factor + 2])));
            e.map_as(Function::Sub, &[inputs[factor], zero], DType::F16)
        });
        let [left, right] = [a, b].map(|factor| e.ty(factor));
        let summed = left.shape[left.shape.len() - 1];
        if summed == 0 || outputs[0].elements() == 0 {
            return vec![e.zeros(&outputs[0])];
        }
        if right.shape.len() <= 2 {
            b = e.reshape(b, &[summed, right.elements() / summed]);
        }
        if right.shape.len() <= 2 || left.shape.len() == 1 {
            a = e.reshape(a, &[left.elements() / summed, summed]);
        }
        let length = piece_length(summed);
        let whole = summed - summed % length;
        let mut result = exact_product(e, [a, b], 0..whole, length);
        if whole < summed {
            let rest = exact_product(e, [a, b], whole..summed, summed - whole);
            result = e.map(Function::Add, &[result, rest]);
        }
        vec![e.reshape(result, &outputs[0].shape)]
    }

    fn reason(&self, inputs: &[View]) -> Option<String> {
        let summed = *inputs[0].shape().last()?;
        let widened = byte_size(2 * (inputs[0].len() + inputs[1].len()) as u64);
        let pieces = counted(summed.div_ceil(piece_length(summed)), "piece");
        Some(format!(
            "The chip has no integer matrix unit. On every run both factors are widened to float16, which takes two more \
             steps and {widened} of temporaries, and are multiplied at float16's rate. The summed axis goes in {pieces}, \
             which floats add exactly, and each is cast to int32. So 8-bit weights save memory, but cost time."
        ))
    }

    fn links(&self, types: &Types, input: usize, _: usize) -> Links {
        if input < 2 {
            return MatMul.links(types, input, 0);
        }
        let zero = &types.inputs[input];
        let spread = TensorType::new(zero.dtype, zero_shape(input - 2, zero));
        let factor = MatMul.links(types, input - 2, 0);
        let links =
            trailing_links(&spread, &types.inputs[input - 2]).into_iter().map(|axis| factor[axis?]);
        links.chain(core::iter::repeat(None)).take(zero.shape.len()).collect()
    }

    /// A weight lies where its float16 form is wanted, so that it is widened in its place.
    fn layout(&self, builder: &mut Builder, types: &Types, input: usize) -> Option<View> {
        let (1, &[summed, columns]) = (input, &types.inputs[1].shape[..]) else { return None };
        let length = Some(piece_length(summed)).filter(|&length| summed.is_multiple_of(length))?;
        let rows = types.inputs[0].elements() / summed;
        let shapes = [[summed / length, rows, length], [summed / length, length, columns]];
        let inputs = shapes.map(|shape| TensorType::new(DType::F16, shape)).into();
        let pieces = MatMul.layout(builder, &Types { inputs, outputs: Vec::new() }, 1)?;
        Some(pieces.reshape(&[summed, columns]))
    }

    fn planner(&self) -> Option<Planner> {
        Some(Planner::Product)
    }

    fn arithmetic(&self) -> Arithmetic {
        Arithmetic::Fixed
    }
}
