//! Between floats and the small integers, or FP8 values, that stand for them by a scale and a zero point.

use super::checks::named_dtype;
use super::composite::{Composite, Defined};
use crate::graph::{
    Arithmetic, AttributeDef, Built, Dim, Emitter, Fact, Links, OpDef, Port, Rule, Site, Stop,
    Types, ValueId,
};
use crate::library::Function::{self, Add, Div, Equal, Max, Min, Mul, Round, Sub, Where};
use crate::library::reduce::Operation;
use crate::numeric::rounding::Minifloat;
use crate::numeric::{DType, TensorType};
use crate::prelude::*;

const INPUTS: &[Port] =
    &[Port::data("x"), Port::data("scale"), Port::data("zero_point").optional()];
const AXIS: AttributeDef = AttributeDef::int("axis", "1");
const BLOCK_SIZE: AttributeDef = AttributeDef::int("block_size", "0");
const OUTPUT_DTYPE: AttributeDef = AttributeDef::int("output_dtype", "0");
const QUANTIZING: &[AttributeDef] = &[
    AXIS,
    AttributeDef::int("saturate", "1"),
    BLOCK_SIZE,
    OUTPUT_DTYPE,
    AttributeDef::int("precision", "0"),
];
const DEQUANTIZING: &[AttributeDef] = &[AXIS, BLOCK_SIZE, OUTPUT_DTYPE];

const QUANTIZE: OpDef = OpDef::new(
    "QuantizeLinear",
    &[10],
    INPUTS,
    quantize,
    "x / scale, rounded with ties to even, plus the zero point; it saturates.",
);
const DEQUANTIZE: OpDef =
    OpDef::new("DequantizeLinear", &[10], INPUTS, dequantize, "(x - zero point) × scale.");

pub const OPS: &[OpDef] = &[
    QUANTIZE,
    QUANTIZE.revised(&[13], INPUTS).with(&[AXIS]),
    QUANTIZE.revised(&[19], INPUTS).with(QUANTIZING.split_at(2).0),
    QUANTIZE.revised(&[21], INPUTS).with(QUANTIZING.split_at(4).0),
    QUANTIZE.revised(&[23, 24, 25, 28], INPUTS).with(QUANTIZING),
    DEQUANTIZE,
    DEQUANTIZE.revised(&[13, 19], INPUTS).with(&[AXIS]),
    DEQUANTIZE.revised(&[21], INPUTS).with(DEQUANTIZING.split_at(2).0),
    DEQUANTIZE.revised(&[23, 24, 25, 28], INPUTS).with(DEQUANTIZING),
    OpDef::new(
        "DynamicQuantizeLinear",
        &[11],
        INPUTS.split_at(1).0,
        dynamic,
        "x as uint8, with the scale and zero point that span its values and 0.",
    )
    .with_outputs(3),
];

/// Which elements share a scale and a zero point.
#[derive(Clone, Copy, Debug)]
enum Sharing {
    All,
    /// Those with one index along this axis.
    Index(usize),
    Block {
        axis: usize,
        size: usize,
    },
}

impl Sharing {
    fn of(site: &Site) -> Rule<Self> {
        let shape = site.dims(0)?;
        let scale = site.dims(1)?;
        let count = Dim::product(&scale);
        if site.has(2) && Dim::product(&site.dims(2)?).differs(&count) {
            super::checks::require_shape(site, 2, &scale)?;
        }
        let size = site.int("block_size").unwrap_or(0);
        ensure!(size >= 0, "`block_size` is {size}, but must not be negative");
        if site.version == 10 || (size == 0 && count == Dim::Known(1)) {
            return site.require_scalar(1).map(|()| Self::All);
        }
        let axis = site.axis(site.int("axis")?, shape.len())?;
        if size == 0 {
            return super::checks::require_shape(site, 1, &shape[axis..=axis])
                .map(|()| Self::Index(axis));
        }
        let length = shape[axis].known().ok_or(Stop::Unknown)?;
        let mut blocks = shape;
        blocks[axis] = Dim::Known(num_integer::div_ceil(length, size));
        for input in (1..3).filter(|&input| site.has(input)) {
            super::checks::require_shape(site, input, &blocks)?;
        }
        Ok(Self::Block { axis, size: size.min(length.max(1)) as usize })
    }

    /// A scale or zero point, such that it broadcasts to `shape`.
    fn spread(self, e: &mut Emitter, parameter: ValueId, shape: &[usize]) -> ValueId {
        match self {
            Self::All => e.reshape(parameter, &[]),
            Self::Index(axis) => {
                e.reshape(parameter, &[vec![shape[axis]], vec![1; shape.len() - axis - 1]].concat())
            }
            Self::Block { axis, size } => {
                let [before, after] =
                    [&shape[..axis], &shape[axis + 1..]].map(|part| part.iter().product());
                let blocks = shape[axis].div_ceil(size);
                let single = e.reshape(parameter, &[before, blocks, 1, after]);
                let repeated = e.expand(single, &[before, blocks, size, after]);
                let joined = e.reshape(repeated, &[before, blocks * size, after]);
                let cut = e.slice(joined, 1, 0..shape[axis]);
                e.reshape(cut, shape)
            }
        }
    }

    fn links(self, types: &Types, input: usize) -> Links {
        let rank = types.inputs[input].shape.len();
        match self {
            Self::Block { axis, .. } => (0..rank).map(|own| (own != axis).then_some(own)).collect(),
            _ if input == 0 => (0..rank).map(Some).collect(),
            Self::Index(axis) if rank == 1 => vec![Some(axis)],
            _ => vec![None; rank],
        }
    }
}

fn is_quantized(dtype: DType) -> bool {
    dtype.is_fp8() || (dtype.is_integer() && dtype.size() <= 2)
}

fn quantize(site: &mut Site) -> Rule {
    site.result_dtype = None;
    let asked = named_dtype(site, "output_dtype")?;
    let dtype = if site.has(2) { site.dtype(2)? } else { asked.unwrap_or(DType::U8) };
    ensure!(
        asked.is_none_or(|asked| asked == dtype),
        "`output_dtype` is another type than the zero point's, {dtype}"
    );
    ensure!(
        is_quantized(dtype),
        "it gives {dtype}, but must give FP8 or an integer of 8 or 16 bits"
    );
    site.result_dtype = Some(dtype);
    let is_wide = |dtype| matches!(dtype, DType::F16 | DType::F32 | DType::I32);
    site.dtype_among(0, "float16, float or int32", is_wide)?;
    let scale = site.dtype_among(1, "float16, float or int32", is_wide)?;
    let precision = named_dtype(site, "precision")?.unwrap_or(if scale.is_float() {
        scale
    } else {
        DType::F32
    });
    ensure!(
        precision.is_float() && !precision.is_fp8(),
        "`precision` is {precision}, but must be a float type"
    );
    let saturates = site.int("saturate").unwrap_or(1) != 0;
    let op = Quantize { sharing: Sharing::of(site)?, precision, saturates };
    Ok(Built::new(Defined(op), dtype, site.dims(0)?))
}

#[derive(Debug)]
struct Quantize {
    sharing: Sharing,
    /// The type of the division.
    precision: DType,
    saturates: bool,
}

/// Rounds before the zero point is added, since an odd one would change which way a tie goes.
pub fn to_integers(
    e: &mut Emitter,
    steps: ValueId,
    zero: Option<ValueId>,
    dtype: DType,
) -> ValueId {
    let rounded = e.map(Round, &[steps]);
    let shifted = zero.map_or(rounded, |zero| e.map(Add, &[rounded, zero]));
    let (least, most) = dtype.integer_range();
    let raised = e.map_with(Max, shifted, least as f64);
    let most = e.scalar(raised, most as f64);
    e.map_as(Min, &[raised, most], dtype)
}

impl Composite for Quantize {
    fn define(&self, e: &mut Emitter, inputs: &[ValueId], outputs: &[TensorType]) -> Vec<ValueId> {
        let TensorType { dtype, ref shape } = outputs[0];
        let x = e.cast(inputs[0], self.precision.partials());
        let scale = self.sharing.spread(e, inputs[1], shape);
        let mut steps = e.map(Div, &[x, scale]);
        if self.precision == DType::F16 {
            // A quotient beyond float16 must saturate, and not become NaN.
            let largest = e.scalar(steps, Minifloat::of(DType::F16).largest());
            let rounded = e.map_as(Function::Saturate, &[steps, largest], DType::F16);
            steps = e.widened(rounded);
        }
        let zero = inputs.get(2).map(|&zero| {
            let zero = e.cast(zero, DType::F32);
            self.sharing.spread(e, zero, shape)
        });
        if dtype.is_integer() {
            return vec![to_integers(e, steps, zero, dtype)];
        }
        let shifted = zero.map_or(steps, |zero| e.map(Add, &[steps, zero]));
        let largest = e.scalar(
            shifted,
            if self.saturates { Minifloat::of(dtype).largest() } else { f64::INFINITY },
        );
        vec![e.map_as(Function::Saturate, &[shifted, largest], dtype)]
    }

    fn links(&self, types: &Types, input: usize, _: usize) -> Links {
        self.sharing.links(types, input)
    }

    fn arithmetic(&self) -> Arithmetic {
        Arithmetic::Fixed
    }
}

fn dequantize(site: &mut Site) -> Rule {
    site.result_dtype = None;
    let dtype = named_dtype(site, "output_dtype")?.unwrap_or(site.float_dtype(1)?);
    ensure!(
        dtype.is_float() && !dtype.is_fp8(),
        "`output_dtype` is {dtype}, but must be a float type"
    );
    site.result_dtype = Some(dtype);
    let own = site.dtype_among(0, "FP8, int32, or an integer of 8 or 16 bits", |own| {
        is_quantized(own) || own == DType::I32
    })?;
    if site.has(2) {
        site.dtype_among(2, own.name(), |zero| zero == own)?;
    }
    Ok(Built::new(Defined(Dequantize(Sharing::of(site)?)), dtype, site.dims(0)?))
}

#[derive(Debug)]
struct Dequantize(Sharing);

impl Composite for Dequantize {
    fn define(&self, e: &mut Emitter, inputs: &[ValueId], outputs: &[TensorType]) -> Vec<ValueId> {
        let TensorType { dtype, ref shape } = outputs[0];
        let steps = match inputs.get(2) {
            Some(&zero) => {
                let zero = self.0.spread(e, zero, shape);
                e.map_as(Sub, &[inputs[0], zero], dtype.partials())
            }
            None => e.cast(inputs[0], dtype.partials()),
        };
        let scale = self.0.spread(e, inputs[1], shape);
        vec![e.map_as(Mul, &[steps, scale], dtype)]
    }

    fn links(&self, types: &Types, input: usize, _: usize) -> Links {
        self.0.links(types, input)
    }

    fn arithmetic(&self) -> Arithmetic {
        Arithmetic::Fixed
    }

    fn unpacks(&self) -> bool {
        true
    }
}

fn dynamic(site: &mut Site) -> Rule {
    site.result_dtype = None;
    site.dtype_among(0, "float", |dtype| dtype == DType::F32)?;
    let facts = vec![
        Fact::new(DType::U8, site.dims(0)?),
        Fact::new(DType::F32, []),
        Fact::new(DType::U8, []),
    ];
    Ok(Built::with_outputs(Defined(DynamicQuantize), facts))
}

#[derive(Debug)]
struct DynamicQuantize;

impl Composite for DynamicQuantize {
    fn define(&self, e: &mut Emitter, inputs: &[ValueId], _: &[TensorType]) -> Vec<ValueId> {
        let x = inputs[0];
        let axes: Vec<_> = (0..e.ty(x).shape.len()).collect();
        let [least, most] =
            [(Operation::Min, Min), (Operation::Max, Max)].map(|(operation, function)| {
                let extreme = e.reduce(operation, x, &axes);
                let extreme = e.reshape(extreme, &[]);
                e.map_with(function, extreme, 0.0)
            });
        let span = e.map(Sub, &[most, least]);
        let step = e.map_with(Div, span, 255.0);
        // Zeros span nothing. As in onnxruntime, their scale is 1.
        let is_flat = e.map_with(Equal, span, 0.0);
        let one = e.scalar(step, 1.0);
        let scale = e.map(Where, &[is_flat, one, step]);
        let below = e.map(Div, &[least, scale]);
        let above = e.map(Function::Neg, &[below]);
        let zero = to_integers(e, above, None, DType::U8);
        let steps = e.map(Div, &[x, scale]);
        let shift = e.cast(zero, DType::F32);
        vec![to_integers(e, steps, Some(shift), DType::U8), scale, zero]
    }

    /// The scale follows from every element.
    fn links(&self, types: &Types, _: usize, _: usize) -> Links {
        vec![None; types.inputs[0].shape.len()]
    }

    fn arithmetic(&self) -> Arithmetic {
        Arithmetic::Fixed
    }
}
