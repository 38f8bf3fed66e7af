//! ONNX's pools: the maximum, the mean or a norm of each window, or of the whole field.

use super::attributes::{self, AUTO_PAD, DILATIONS, PADS, STRIDES, image_dims, listed};
use super::pool_steps::PoolStep;
use crate::graph::{
    Arithmetic, AttributeDef, AttributeKind, Built, Dim, Emitter, Fact, Links, Op, OpDef, Port,
    Rule, Site, Types, ValueId,
};
use crate::library::Function::{Abs, Add, Div, FloorDiv, Mod, Mul, Pow, Sqrt};
use crate::library::reduce::Operation;
use crate::library::window::Slide;
use crate::library::window::pool::Pooling;
use crate::numeric::{Array, DType, TensorType, row_major_strides};
use crate::ops::composite::{Composite, Defined};
use crate::ops::reduce::Reduce;
use crate::prelude::*;

const X: &[Port] = &[Port::data("X")];
const KERNEL: AttributeDef = AttributeDef::required("kernel_shape", AttributeKind::Ints, "[2, 2]");
const CEIL: AttributeDef = AttributeDef::int("ceil_mode", "0");
const P: AttributeDef = AttributeDef::int("p", "2");
const FLOAT_P: AttributeDef = AttributeDef::float("p", "2");
const MAX_ATTRIBUTES: &[AttributeDef] =
    &[AUTO_PAD, KERNEL, PADS, STRIDES, AttributeDef::int("storage_order", "0"), CEIL, DILATIONS];
const AVERAGE_ATTRIBUTES: &[AttributeDef] = &[
    AUTO_PAD,
    KERNEL,
    PADS,
    STRIDES,
    AttributeDef::int("count_include_pad", "0"),
    CEIL,
    DILATIONS,
];
const NORM_ATTRIBUTES: &[AttributeDef] = &[AUTO_PAD, KERNEL, PADS, STRIDES, P, CEIL, DILATIONS];

const MAX: OpDef = OpDef::new(
    "MaxPool",
    &[10, 11, 12, 22],
    X,
    max_rule,
    "The largest element of each window, and where it is.",
)
.with(MAX_ATTRIBUTES)
.with_outputs(2);
const AVERAGE: OpDef =
    OpDef::new("AveragePool", &[19, 22], X, average_rule, "The mean of each window.")
        .with(AVERAGE_ATTRIBUTES);
const NORM: OpDef = OpDef::new("LpPool", &[18, 22], X, norm_rule, "The p-norm of each window.")
    .with(NORM_ATTRIBUTES);
const GLOBAL_NORM: OpDef =
    OpDef::new("GlobalLpPool", &[2, 22], X, global_norm_rule, "The p-norm of each channel.")
        .with(&[P]);

pub const OPS: &[OpDef] = &[
    MAX,
    MAX.revised(&[8], X).with(MAX_ATTRIBUTES.split_at(5).0),
    MAX.revised(&[1], X).with(MAX_ATTRIBUTES.split_at(4).0).with_outputs(1),
    AVERAGE,
    AVERAGE.revised(&[10, 11], X).with(AVERAGE_ATTRIBUTES.split_at(6).0),
    AVERAGE.revised(&[7], X).with(AVERAGE_ATTRIBUTES.split_at(5).0),
    AVERAGE.revised(&[1], X).with(AVERAGE_ATTRIBUTES.split_at(4).0),
    NORM,
    NORM.revised(&[2, 11], X).with(NORM_ATTRIBUTES.split_at(5).0),
    NORM.revised(&[1], X).with(&[AUTO_PAD, KERNEL, PADS, STRIDES, FLOAT_P]),
    GLOBAL_NORM,
    GLOBAL_NORM.revised(&[1], X).with(&[FLOAT_P]),
    OpDef::new(
        "GlobalAveragePool",
        &[1, 22],
        X,
        |site| global_rule(site, Operation::Sum),
        "The mean of each channel.",
    ),
    OpDef::new(
        "GlobalMaxPool",
        &[1, 22],
        X,
        |site| global_rule(site, Operation::Max),
        "The largest element of each channel.",
    ),
];

/// The pool, its result's shape, and the padding after each axis.
fn checked(site: &Site, pooling: Pooling) -> Rule<(PoolStep, Vec<Dim>, Vec<i64>)> {
    let dims = image_dims(site)?;
    let kernel = listed(site, "kernel_shape", dims.len() - 2, 1)?.unwrap_or_default();
    let sizes: Vec<_> = kernel.iter().map(|&size| size as usize).collect();
    TensorType::new(DType::U8, sizes.clone())
        .checked()
        .map_err(|fault| fault.about("its kernel"))?;
    let windows = attributes::sliding(site, &kernel)?;
    let step = PoolStep { pooling, geometry: windows.geometry, kernel: sizes };
    Ok((step, [&dims[..2], &windows.field].concat(), windows.end_pads))
}

fn max_rule(site: &mut Site) -> Rule {
    let is_ordered = |dtype: DType| {
        (dtype.is_float() && !dtype.is_fp8()) || matches!(dtype, DType::I8 | DType::U8)
    };
    let dtype = site.dtype_among(0, "float16, float, double, int8 or uint8", is_ordered)?;
    let (step, shape, _) = checked(site, Pooling::Max)?;
    let pool = Pool { step, kind: Kind::Max { is_column_major: site.flag("storage_order") } };
    Ok(Built::with_outputs(
        Defined(pool),
        vec![Fact::new(dtype, shape.clone()), Fact::new(DType::I64, shape)],
    ))
}

fn average_rule(site: &mut Site) -> Rule {
    let dtype = site.float_dtype(0)?;
    let (step, shape, end_pads) = checked(site, Pooling::Sum)?;
    let kind =
        Kind::Average { counted_end_pads: site.flag("count_include_pad").then_some(end_pads) };
    Ok(Built::new(Defined(Pool { step, kind }), dtype, shape))
}

fn exponent(site: &Site) -> Rule<f32> {
    let p = site.float("p")?;
    ensure!(p > 0.0, "`p` is {p}, but must be above 0");
    Ok(p)
}

fn norm_rule(site: &mut Site) -> Rule {
    let dtype = site.float_dtype(0)?;
    let (step, shape, _) = checked(site, Pooling::Sum)?;
    Ok(Built::new(Defined(Pool { step, kind: Kind::Norm(exponent(site)?) }), dtype, shape))
}

fn global_shape(site: &Site) -> Rule<Vec<Dim>> {
    let mut dims = site.dims(0)?;
    ensure!(dims.len() >= 2, "{}, but must have a batch and channels", site.describe(0));
    dims[2..].fill(Dim::Known(1));
    Ok(dims)
}

fn global_rule(site: &mut Site, operation: Operation) -> Rule {
    let shape = global_shape(site)?;
    let op = Reduce {
        operation,
        is_mean: operation == Operation::Sum,
        axes: (2..shape.len()).collect(),
    };
    Ok(Built::new(op, site.float_dtype(0)?, shape))
}

fn global_norm_rule(site: &mut Site) -> Rule {
    Ok(Built::new(Defined(GlobalNorm(exponent(site)?)), site.float_dtype(0)?, global_shape(site)?))
}

/// `sum` adds up the powers.
fn norm(
    e: &mut Emitter,
    x: ValueId,
    p: f32,
    sum: impl FnOnce(&mut Emitter, ValueId) -> ValueId,
) -> ValueId {
    let x = e.widened(x);
    if p == 2.0 {
        let squares = e.times(x, x);
        let sums = sum(e, squares);
        return e.map(Sqrt, &[sums]);
    }
    let sizes = e.map(Abs, &[x]);
    let powers = e.map_with(Pow, sizes, p.into());
    let sums = sum(e, powers);
    e.map_with(Pow, sums, 1.0 / f64::from(p))
}

fn by_channel(types: &Types) -> Links {
    (0..types.inputs[0].shape.len()).map(|axis| (axis < 2).then_some(axis)).collect()
}

#[derive(Debug, PartialEq)]
struct GlobalNorm(f32);

impl Composite for GlobalNorm {
    fn define(&self, e: &mut Emitter, inputs: &[ValueId], outputs: &[TensorType]) -> Vec<ValueId> {
        let field: Vec<_> = (2..outputs[0].shape.len()).collect();
        let norms =
            norm(e, inputs[0], self.0, |e, powers| e.reduce(Operation::Sum, powers, &field));
        vec![e.cast(norms, outputs[0].dtype)]
    }

    fn links(&self, types: &Types, _: usize, _: usize) -> Links {
        by_channel(types)
    }

    fn arithmetic(&self) -> Arithmetic {
        Arithmetic::Sum
    }
}

#[derive(Debug, PartialEq)]
enum Kind {
    Max {
        is_column_major: bool,
    },
    /// If padding counts in the divisor, it has that after each axis. What `ceil_mode` adds never counts.
    Average {
        counted_end_pads: Option<Vec<i64>>,
    },
    Norm(f32),
}

#[derive(Debug, PartialEq)]
struct Pool {
    step: PoolStep,
    kind: Kind,
}

/// A constant that varies along one of the last axes. `later` is the number of axes after that.
fn along(e: &mut Emitter, dtype: DType, numbers: Vec<i64>, later: usize) -> ValueId {
    let shape = [vec![numbers.len()], vec![1; later]].concat();
    e.constant(Array::from_numbers(TensorType::new(dtype, shape), numbers))
}

fn divisors(e: &mut Emitter, dtype: DType, slides: &[Slide], end_pads: Option<&[i64]>) -> ValueId {
    let mut even = 1.0;
    let mut uneven = Vec::new();
    for (axis, &slide) in slides.iter().enumerate() {
        let padded = |pads: &[i64]| Slide {
            input: slide.input + (slide.pad + pads[axis]) as usize,
            pad: 0,
            ..slide
        };
        let counted = end_pads.map_or(slide, padded);
        let counts: Vec<_> =
            (0..slide.output).map(|output| counted.taps_within(output).count() as i64).collect();
        match counts.first().filter(|&first| counts.iter().all(|count| count == first)) {
            Some(&count) => even *= count as f64,
            None => uneven.push(along(e, dtype, counts, slides.len() - 1 - axis)),
        }
    }
    let even = e.constant(Array::scalar(dtype, even));
    uneven.into_iter().fold(even, |all, counts| e.times(all, counts))
}

/// Where each maximum is in the flattened input. Only the field's axes are ever counted column by column.
fn flat_indices(
    e: &mut Emitter,
    taps: ValueId,
    x: &[usize],
    slides: &[Slide],
    is_column_major: bool,
) -> ValueId {
    let field = &x[2..];
    let plane: usize = field.iter().product();
    let steps = match is_column_major {
        true => (0..field.len()).map(|axis| field[..axis].iter().product()).collect(),
        false => row_major_strides(field),
    };
    let planes = e.indices(DType::I32, x[0] * x[1], 0, 1);
    let planes = e.reshape(planes, &[&x[..2], &vec![1; field.len()]].concat());
    let mut index = e.map_with(Mul, planes, plane as f64);
    let mut rest = taps;
    for (axis, slide) in slides.iter().enumerate().rev() {
        let step = steps[axis] as i64;
        let tap = e.map_with(Mod, rest, slide.kernel as f64);
        let offset = e.map_with(Mul, tap, (slide.dilation as i64 * step) as f64);
        let starts = (0..slide.output as i64)
            .map(|output| (output * slide.stride as i64 - slide.pad) * step);
        let starts = along(e, DType::I32, starts.collect(), slides.len() - 1 - axis);
        let place = e.map(Add, &[offset, starts]);
        index = e.map(Add, &[place, index]);
        if axis > 0 {
            rest = e.map_with(FloorDiv, rest, slide.kernel as f64);
        }
    }
    e.cast(index, DType::I64)
}

impl Composite for Pool {
    fn define(&self, e: &mut Emitter, inputs: &[ValueId], outputs: &[TensorType]) -> Vec<ValueId> {
        let x = e.ty(inputs[0]);
        let y = &outputs[0];
        let slides = self.step.slides(&x, y);
        let wide = TensorType::new(x.dtype.partials(), y.shape.clone());
        let sum = |e: &mut Emitter, terms| self.step.emit(e, Pooling::Sum, &[terms], &wide);
        match &self.kind {
            Kind::Max { is_column_major } => {
                let mut results = vec![self.step.emit(e, Pooling::Max, inputs, y)];
                if outputs.len() > 1 {
                    let taps = self.step.best_taps(e, inputs[0], &y.shape);
                    results.push(flat_indices(e, taps, &x.shape, &slides, *is_column_major));
                }
                results
            }
            Kind::Average { counted_end_pads } => {
                let sums = sum(e, inputs[0]);
                let divisors = divisors(e, wide.dtype, &slides, counted_end_pads.as_deref());
                vec![e.map_as(Div, &[sums, divisors], y.dtype)]
            }
            &Kind::Norm(p) => {
                let norms = norm(e, inputs[0], p, sum);
                vec![e.cast(norms, y.dtype)]
            }
        }
    }

    /// An index counts through the batch, so it depends on all of that.
    fn links(&self, types: &Types, _: usize, output: usize) -> Links {
        by_channel(types).into_iter().map(|link| link.filter(|_| output == 0)).collect()
    }

    fn regions(&self, output: usize) -> Option<&dyn Op> {
        (output == 0).then_some(&self.step)
    }

    fn pins_axis(&self, axis: usize) -> bool {
        axis > 1
    }

    fn arithmetic(&self) -> Arithmetic {
        if matches!(self.kind, Kind::Norm(_)) { Arithmetic::Sum } else { Arithmetic::Uniform }
    }
}
