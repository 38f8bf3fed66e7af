//! Ops whose results are known when the plan is made.

use super::reshape::Expand;
use crate::graph::model::AttributeValue;
use crate::graph::{
    AttributeDef, AttributeKind as Kind, Built, Dim, Fact, Lowering, Op, OpDef, Port, Rule, Site,
};
use crate::numeric::{Array, DType, Number, TensorType, Weight};
use crate::prelude::*;
use crate::tiles::View;

const VALUES: &[AttributeDef] = &[
    AttributeDef::optional("value", Kind::Tensor),
    AttributeDef::optional("value_float", Kind::Float),
    AttributeDef::optional("value_floats", Kind::Floats),
    AttributeDef::optional("value_int", Kind::Int),
    AttributeDef::optional("value_ints", Kind::Ints),
    AttributeDef::optional("value_string", Kind::Text(&[])),
    AttributeDef::optional("value_strings", Kind::Texts),
    AttributeDef::optional("sparse_value", Kind::Tensor),
];
const DATA: &[Port] = &[Port::data("data")];
const SHAPE: OpDef = OpDef::new("Shape", &[1, 13], DATA, shape, "The lengths of a tensor's axes.");
const CONSTANT: OpDef = OpDef::new(
    "Constant",
    &[12, 13, 19, 21, 23, 24, 25],
    &[],
    constant,
    "A tensor written in the model.",
)
.with(VALUES);
const RANGE: OpDef = OpDef::new(
    "Range",
    &[11],
    &[Port::sizing("start"), Port::sizing("limit"), Port::sizing("delta")],
    range,
    "Evenly spaced numbers.",
);

pub const OPS: &[OpDef] = &[
    CONSTANT,
    CONSTANT.revised(&[1, 9, 11], &[]).with(VALUES.split_at(1).0),
    OpDef::new(
        "ConstantOfShape",
        &[9, 20, 21, 23, 24, 25],
        &[Port::sizing("shape")],
        constant_of_shape,
        "One value, repeated to fill a shape.",
    )
    .with(VALUES.split_at(1).0),
    SHAPE,
    SHAPE
        .revised(&[15, 19, 21, 23, 24, 25], DATA)
        .with(&[AttributeDef::int("start", "0"), AttributeDef::optional("end", Kind::Int)]),
    OpDef::new(
        "Size",
        &[1, 13, 19, 21, 23, 24, 25],
        DATA,
        size,
        "The number of a tensor's elements.",
    ),
    RANGE,
    RANGE.revised(&[27], RANGE.inputs).with(&[AttributeDef::int("stash_type", "1")]),
];

fn constant(site: &mut Site) -> Rule {
    let mut given = VALUES.iter().filter_map(|def| Some((def.kind, site.attribute(def.name)?)));
    let (Some((kind, value)), None) = (given.next(), given.next()) else {
        return Err(error!(
            "it needs exactly one attribute, which holds a dense tensor or numbers"
        )
        .into());
    };
    let dtype = if matches!(kind, Kind::Int | Kind::Ints) { DType::I64 } else { DType::F32 };
    let values = match value {
        AttributeValue::Tensor(values) => values.clone(),
        AttributeValue::Int(value) => Array::scalar(dtype, *value),
        AttributeValue::Float(value) => Array::scalar(dtype, f64::from(*value)),
        AttributeValue::Ints(values) => {
            Array::from_numbers(TensorType::new(dtype, [values.len()]), values.iter().copied())
        }
        AttributeValue::Floats(values) => Array::from_numbers(
            TensorType::new(dtype, [values.len()]),
            values.iter().map(|&x| f64::from(x)),
        ),
        AttributeValue::Text(_) | AttributeValue::Texts(_) => {
            return Err(error!("its value is text, but a tile cannot hold strings").into());
        }
        _ => return Err(error!("its value must be a dense tensor or numbers").into()),
    };
    Ok(outright(values.into()))
}

fn outright(values: Weight) -> Built {
    Built::with_outputs(Constant, vec![values.ty().into()]).giving(values)
}

fn constant_of_shape(site: &mut Site) -> Rule {
    let value = match site.attribute("value") {
        Some(AttributeValue::Tensor(value)) => value.clone(),
        _ => Array::scalar(DType::F32, 0.0),
    };
    ensure!(value.len() == 1, "its `value` is {}, but must have one element", value.ty());
    site.result_dtype = Some(value.dtype());
    let shape = site.sizes(0)?;
    site.default_input(1, value.reinterpret(TensorType::new(value.dtype(), []))?);
    Ok(Built::new(Expand, value.dtype(), shape))
}

/// An int64 result that is read off the input's shape, so that the input is no operand.
fn from_shape(site: &mut Site, shape: Vec<Dim>, elements: Vec<Dim>) -> Rule {
    site.drop_input(0);
    Ok(Built::new(Constant, DType::I64, shape).holding(Some(elements)))
}

fn shape(site: &mut Site) -> Rule {
    site.result_dtype = Some(DType::I64);
    let dims = site.dims(0)?;
    let rank = dims.len() as i64;
    let place = |bound: i64| if bound < 0 { bound + rank } else { bound }.clamp(0, rank) as usize;
    let (start, end) =
        (place(site.int("start").unwrap_or(0)), place(site.int("end").unwrap_or(rank)));
    let kept = dims[start..end.max(start)].to_vec();
    from_shape(site, vec![kept.len().into()], kept)
}

fn size(site: &mut Site) -> Rule {
    let count = site.dims(0).map_or(Dim::Unknown, |dims| Dim::product(&dims));
    from_shape(site, Vec::new(), vec![count])
}

fn range(site: &mut Site) -> Rule {
    let dtype = site.shared_dtype(0..3)?;
    (0..3).try_for_each(|input| site.require_scalar(input))?;
    let (Ok(start), Ok(limit), Ok(delta)) = (site.constant(0), site.constant(1), site.constant(2))
    else {
        let counts_up = site.symbolic(0) == Some(vec![Dim::Known(0)])
            && site.symbolic(2) == Some(vec![Dim::Known(1)]);
        let shape = site.symbolic(1).filter(|_| counts_up).unwrap_or(vec![Dim::Unknown]);
        return Ok(Built::new(Constant, dtype, shape));
    };
    let (start, limit, delta) = (start.get(0), limit.get(0), delta.get(0));
    ensure!(delta.real() != 0.0, "its delta is 0");
    let count = match dtype.is_float() {
        true => libm::ceil((limit.real() - start.real()) / delta.real()) as i128,
        false => num_integer::div_ceil(limit.integer() - start.integer(), delta.integer()),
    };
    let count = count.clamp(0, i64::MAX.into()) as i64;
    let fact = Fact::new(dtype, [Dim::Known(count)]);
    fact.check()?;
    let ty = TensorType::new(dtype, [count as usize]);
    let number = move |index: i64| match start {
        Number::Integer(start) => Number::Integer(start + i128::from(index) * delta.integer()),
        Number::Real(start) => Number::Real(start + index as f64 * delta.real()),
    };
    let make = move |_: &[Array]| {
        Ok(Array::from_numbers(TensorType::new(dtype, [count as usize]), (0..count).map(number)))
    };
    Ok(outright(Weight::derived(ty, Vec::new(), false, make)))
}

/// Once shapes are known it is always folded, so it is never evaluated or lowered.
#[derive(Debug)]
struct Constant;

impl Op for Constant {
    fn reference(&self, _: &[Array], _: &[TensorType]) -> Result<Vec<Array>> {
        Err(error!("its result depends on a shape that is not known"))
    }

    fn lower(&self, _: &mut Lowering) -> Result<Vec<View>> {
        Err(error!("its result depends on a shape that is not known"))
    }
}
