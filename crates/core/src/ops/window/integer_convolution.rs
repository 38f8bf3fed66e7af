//! Convolutions of 8-bit integers, on a matrix unit that takes only floats.

use super::convolution::{ATTRIBUTES, Conv};
use crate::graph::{
    Arithmetic, Built, Dim, Emitter, Links, OpDef, Planner, Port, Rule, Site, Types, ValueId,
};
use crate::library::Function::{Add, Div, Sub};
use crate::library::reduce::Operation;
use crate::numeric::{Array, DType, TensorType};
use crate::ops::checks::require_shape;
use crate::ops::composite::{Composite, Defined};
use crate::ops::integer_matmul::LONGEST_EXACT_SUM;
use crate::ops::quantize::to_integers;
use crate::prelude::*;

const INPUTS: &[Port] = &[
    Port::data("x"),
    Port::data("w"),
    Port::data("x_zero_point").optional(),
    Port::data("w_zero_point").optional(),
];
const SCALED_INPUTS: &[Port] = &[
    Port::data("x"),
    Port::data("x_scale"),
    Port::data("x_zero_point"),
    Port::data("w"),
    Port::data("w_scale"),
    Port::data("w_zero_point"),
    Port::data("y_scale"),
    Port::data("y_zero_point"),
    Port::data("B").optional(),
];

pub const OPS: &[OpDef] = &[
    OpDef::new(
        "ConvInteger",
        &[10],
        INPUTS,
        rule,
        "The exact int32 convolution of 8-bit integers, each less its zero point.",
    )
    .with(ATTRIBUTES),
    OpDef::new(
        "QLinearConv",
        &[10],
        SCALED_INPUTS,
        scaled_rule,
        "A convolution of quantised values, which is quantised again.",
    )
    .with(ATTRIBUTES),
];

/// The numbers of the inputs that are the factors, and of their zero points.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Roles {
    factors: [usize; 2],
    zeros: [usize; 2],
}

const PLAIN: Roles = Roles { factors: [0, 1], zeros: [2, 3] };
const SCALED: Roles = Roles { factors: [0, 3], zeros: [2, 5] };

fn byte_dtype(site: &Site, input: usize) -> Rule<DType> {
    site.dtype_among(input, "int8 or uint8", |dtype| matches!(dtype, DType::I8 | DType::U8))
}

fn require_one_or_each(site: &Site, input: usize, channels: &[Dim]) -> Rule<()> {
    site.require_scalar(input).or_else(|_| require_shape(site, input, channels))
}

fn checked(site: &mut Site, roles: Roles) -> Rule<(IntegerConv, Vec<Dim>)> {
    for (factor, zero) in roles.factors.into_iter().zip(roles.zeros) {
        let dtype = byte_dtype(site, factor)?;
        site.default_input(zero, Array::scalar(dtype, 0_i64));
        site.dtype_among(zero, dtype.name(), |own| own == dtype)?;
    }
    let (conv, shape) = Conv::checked(site, roles.factors[1], false)?;
    site.require_scalar(roles.zeros[0])?;
    require_one_or_each(site, roles.zeros[1], &shape[1..2])?;
    Ok((IntegerConv { conv, roles }, shape))
}

fn rule(site: &mut Site) -> Rule {
    site.result_dtype = Some(DType::I32);
    let (op, shape) = checked(site, PLAIN)?;
    Ok(Built::new(Defined(op), DType::I32, shape))
}

fn scaled_rule(site: &mut Site) -> Rule {
    let dtype = byte_dtype(site, 7)?;
    site.result_dtype = Some(dtype);
    let (op, shape) = checked(site, SCALED)?;
    [1, 4, 6].into_iter().try_for_each(|scale| {
        site.dtype_among(scale, "float", |own| own == DType::F32).map(drop)
    })?;
    [1, 6, 7].into_iter().try_for_each(|input| site.require_scalar(input))?;
    require_one_or_each(site, 4, &shape[1..2])?;
    if site.has(8) {
        site.dtype_among(8, "int32", |own| own == DType::I32)?;
        require_shape(site, 8, &shape[1..2])?;
    }
    Ok(Built::new(Defined(op), dtype, shape))
}

#[derive(Debug, PartialEq)]
struct IntegerConv {
    conv: Conv,
    roles: Roles,
}

/// A scalar or a vector, in a shape that has `later` more axes.
fn leading(e: &mut Emitter, value: ValueId, later: usize) -> ValueId {
    e.reshape(value, &[vec![e.ty(value).elements()], vec![1; later]].concat())
}

impl IntegerConv {
    /// The input channels go in pieces that floats sum exactly. Each piece is a group of one convolution.
    fn exact_sums(&self, e: &mut Emitter, inputs: &[ValueId], shape: &[usize]) -> ValueId {
        let [x_ty, w_ty] = self.roles.factors.map(|input| e.ty(inputs[input]));
        let taps: usize = w_ty.shape[2..].iter().product();
        let exact = if taps > LONGEST_EXACT_SUM { DType::I32 } else { DType::F16 };
        let [x, w] = [0, 1].map(|factor| {
            let zero = leading(e, inputs[self.roles.zeros[factor]], shape.len() - 1);
            e.map_as(Sub, &[inputs[self.roles.factors[factor]], zero], exact)
        });
        let wide = TensorType::new(exact.partials(), shape);
        let types = Types { inputs: vec![x_ty.clone(), w_ty.clone()], outputs: vec![wide.clone()] };
        let [groups, from, to] = self.conv.channels(&types);
        let pieces = from.div_ceil((LONGEST_EXACT_SUM / taps).max(1));
        if exact == DType::I32 || pieces == 1 {
            let sums = self.conv.clone().emit(e, [x, w], &wide);
            return e.cast(sums, DType::I32);
        }
        let length = from.div_ceil(pieces);
        let ends = [0, pieces * length - from];
        let x = e.reshape(x, &[shape[0], groups, from, x_ty.shape[2..].iter().product()]);
        let x = e.padded(x, 2, ends);
        let x = e.reshape(x, &[&[shape[0], groups * pieces * length], &x_ty.shape[2..]].concat());
        let w = e.padded(w, 1, ends);
        let w = e.reshape(w, &[groups, to, pieces, length * taps]);
        let w = e.transpose(w, vec![0, 2, 1, 3]);
        let w = e.reshape(w, &[&[groups * pieces * to, length], &w_ty.shape[2..]].concat());
        let all =
            TensorType::new(wide.dtype, [&[shape[0], groups * pieces * to], &shape[2..]].concat());
        let sums = self.conv.clone().emit(e, [x, w], &all);
        let by_piece = [shape[0] * groups, pieces, to * shape[2..].iter().product::<usize>()];
        let sums = e.conform(sums, &TensorType::new(DType::I32, by_piece));
        let sums = e.reduce(Operation::Sum, sums, &[1]);
        e.reshape(sums, shape)
    }
}

impl Composite for IntegerConv {
    fn define(&self, e: &mut Emitter, inputs: &[ValueId], outputs: &[TensorType]) -> Vec<ValueId> {
        let TensorType { dtype, ref shape } = outputs[0];
        let mut sums = self.exact_sums(e, inputs, shape);
        if self.roles == PLAIN {
            return vec![sums];
        }
        let [x_scale, w_scale, y_scale, zero] =
            [1, 4, 6, 7].map(|input| leading(e, inputs[input], shape.len() - 2));
        if let Some(&bias) = inputs.get(8) {
            let bias = leading(e, bias, shape.len() - 2);
            sums = e.map(Add, &[sums, bias]);
        }
        let scale = e.times(x_scale, w_scale);
        let scale = e.map(Div, &[scale, y_scale]);
        let sums = e.cast(sums, DType::F32);
        let steps = e.times(sums, scale);
        let zero = e.cast(zero, DType::F32);
        vec![to_integers(e, steps, Some(zero), dtype)]
    }

    fn links(&self, types: &Types, input: usize, _: usize) -> Links {
        let ty = &types.inputs[input];
        let first = if input == 0 { Some(0) } else { (ty.elements() > 1).then_some(1) };
        (0..ty.shape.len()).map(|axis| first.filter(|_| axis == 0)).collect()
    }

    fn planner(&self) -> Option<Planner> {
        Some(Planner::Product)
    }

    fn arithmetic(&self) -> Arithmetic {
        Arithmetic::Fixed
    }
}
