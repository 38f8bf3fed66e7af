//! Changes of element type, with Graphcore's scaled casts to and from FP8.

use super::composite::{Composite, Defined};
use super::domains::GRAPHCORE;
use super::elementwise::Elementwise;
use crate::graph::model::{dtype_from_code, dtype_from_name};
use crate::graph::{
    Arithmetic, AttributeDef, AttributeKind, Backward, Built, Emitter, Gradients, Links, OpDef,
    Port, Rule, Site, Types, ValueId, trailing_links,
};
use crate::library::Function;
use crate::numeric::rounding::Minifloat;
use crate::numeric::{Array, DType, TensorType};
use crate::prelude::*;

const INPUT: &[Port] = &[Port::data("input")];
const SCALED: &[Port] = &[Port::data("input"), Port::data("log2_scale")];
const ATTRIBUTES: &[AttributeDef] = &[
    AttributeDef::required("to", AttributeKind::Type, "10"),
    AttributeDef::int("saturate", "1"),
    AttributeDef::text("round_mode", &["up", "down", "nearest"], "up"),
];
const CAST: OpDef =
    OpDef::new("Cast", &[24, 25, 28], INPUT, cast, "Converts to another element type.")
        .with(ATTRIBUTES);

const CAST_LIKE: OpDef = OpDef::new(
    "CastLike",
    &[24, 25],
    &[Port::data("input"), Port::data("target_type")],
    cast_like,
    "Converts to the element type of another tensor.",
)
.with(ATTRIBUTES.split_at(1).1);

pub const OPS: &[OpDef] = &[
    CAST,
    CAST.revised(&[19, 21, 23], INPUT).with(ATTRIBUTES.split_at(2).0),
    CAST.revised(&[1, 6, 9, 13], INPUT).with(ATTRIBUTES.split_at(1).0),
    CAST_LIKE,
    CAST_LIKE.revised(&[19, 21, 23], CAST_LIKE.inputs).with(ATTRIBUTES.split_at(2).0.split_at(1).1),
    CAST_LIKE.revised(&[15], CAST_LIKE.inputs).with(&[]),
    OpDef::new("BitCast", &[26], INPUT, bit_cast, "The same bits as another type of that size.")
        .with(&[AttributeDef::required("to", AttributeKind::Type, "6")]),
    OpDef::new(
        "Pow2ScaleThenCast",
        &[1],
        SCALED,
        to_fp8,
        "Multiplies by a power of two, and rounds once to FP8.",
    )
    .in_domain(GRAPHCORE)
    .with(&[AttributeDef::required(
        "to",
        AttributeKind::Text(&["FLOAT8_143", "FLOAT8_152"]),
        "FLOAT8_143",
    )]),
    OpDef::new(
        "CastThenPow2Scale",
        &[1],
        SCALED,
        from_fp8,
        "Widens FP8, and multiplies by a power of two.",
    )
    .in_domain(GRAPHCORE)
    .with(&[AttributeDef::required(
        "to",
        AttributeKind::Text(&["FLOAT16", "FLOAT"]),
        "FLOAT16",
    )]),
];

fn cast(site: &mut Site) -> Rule {
    // The first version names the type.
    let dtype = match site.text("to") {
        Ok(name) => dtype_from_name(&name.to_lowercase())?,
        Err(_) => dtype_from_code(site.int("to")?)?,
    };
    cast_to(site, dtype)
}

fn cast_like(site: &mut Site) -> Rule {
    site.result_dtype = None;
    let dtype = site.dtype(1)?;
    site.drop_input(1);
    Ok(cast_to(site, dtype)?.renamed("Cast"))
}

fn cast_to(site: &mut Site, dtype: DType) -> Rule {
    site.result_dtype = Some(dtype);
    if dtype.is_fp8() && site.flag("saturate") {
        site.default_input(1, Array::scalar(DType::F32, Minifloat::of(dtype).largest()));
        return Ok(Built::new(Elementwise(Function::Saturate), dtype, site.dims(0)?));
    }
    let symbolic = site.symbolic(0).filter(|_| matches!(dtype, DType::I32 | DType::I64));
    Ok(Built::new(Elementwise(Function::Cast), dtype, site.dims(0)?).holding(symbolic))
}

fn bit_cast(site: &mut Site) -> Rule {
    let to = dtype_from_code(site.int("to")?)?;
    site.result_dtype = Some(to);
    let from = site.dtype_among(0, &format!("as wide as {to}"), |from| from.size() == to.size())?;
    Ok(Built::new(Defined(BitCast { from, to }), to, site.dims(0)?))
}

/// It keeps its types, since the reference holds every float as a double.
#[derive(Debug)]
struct BitCast {
    from: DType,
    to: DType,
}

impl Composite for BitCast {
    fn define(&self, e: &mut Emitter, inputs: &[ValueId], outputs: &[TensorType]) -> Vec<ValueId> {
        let x = e.cast(inputs[0], self.from);
        // A bool holds only 0 or 1.
        let to = if self.to == DType::Bool { DType::U8 } else { self.to };
        let bits = e.map_as(Function::Bits, &[x], to);
        vec![e.cast(bits, outputs[0].dtype)]
    }

    fn gradient(&self, _: &mut Backward) -> Option<Gradients> {
        Some(Vec::new())
    }

    fn links(&self, types: &Types, _: usize, _: usize) -> Links {
        trailing_links(&types.inputs[0], &types.outputs[0])
    }

    fn arithmetic(&self) -> Arithmetic {
        Arithmetic::Fixed
    }
}

fn scaled(site: &mut Site, dtype: DType, kinds: &str, accepts: fn(DType) -> bool) -> Rule {
    site.result_dtype = Some(dtype);
    site.dtype_among(0, kinds, accepts)?;
    site.dtype_among(1, "an int32 scalar", |dtype| dtype == DType::I32)?;
    site.require_scalar(1)?;
    if !site.dims(1)?.is_empty() {
        site.adapt(1, "Reshape", Built::new(super::reshape::Reshape, DType::I32, []));
    }
    Ok(Built::new(Elementwise(Function::Pow2Scale), dtype, site.dims(0)?))
}

fn to_fp8(site: &mut Site) -> Rule {
    let dtype = if site.text("to")? == "FLOAT8_143" { DType::F8E4M3 } else { DType::F8E5M2 };
    scaled(site, dtype, "float16 or float", |dtype| matches!(dtype, DType::F16 | DType::F32))
}

fn from_fp8(site: &mut Site) -> Rule {
    let dtype = if site.text("to")? == "FLOAT16" { DType::F16 } else { DType::F32 };
    scaled(site, dtype, "of an FP8 type", DType::is_fp8)
}
