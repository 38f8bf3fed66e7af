//! PopTransformer's softmax, and its FP8 ops, which carry FP8 values as uint8.

use super::cache::by_rows;
use super::composite::{Composite, Defined};
use super::domains::GRAPHCORE;
use super::fused::FusedProduct;
use super::inlined::inline;
use super::matmul::{MatMul, product_dims};
use super::term::Operand;
use crate::graph::{
    Arithmetic, AttributeDef, Backward, Built, Emitter, Gradients, Links, Lowering, Op, OpDef,
    Planner, Port, Rule, Site, Types, ValueId, trailing_links,
};
use crate::library::Function::{Bits, Exp, Neg, Pow2Scale, Reciprocal};
use crate::library::reduce::Operation;
use crate::numeric::{Array, DType, TensorType};
use crate::prelude::*;
use crate::tiles::{Builder, View};

const fn format(name: &'static str) -> AttributeDef {
    AttributeDef::text(name, &["F143", "F152"], "F143")
}

pub const OPS: &[OpDef] = &[
    OpDef::new(
        "CastToUint8WithoutShapeInfer",
        &[1],
        &[Port::data("x"), Port::data("log2_scale")],
        bytes_rule,
        "The FP8 bytes of x over a power of two.",
    )
    .in_domain(GRAPHCORE)
    .with(&[format("fp8Format")]),
    OpDef::new(
        "FP8MatMulWithoutShapeInfer",
        &[1],
        &[Port::data("A"), Port::data("B"), Port::data("log2_scale_a"), Port::data("log2_scale_b")],
        product_rule,
        "The float16 product of FP8 bytes, each times a power of two. A may be float16, and is then not scaled.",
    )
    .in_domain(GRAPHCORE)
    .with(&[format("fp8FormatLHS"), format("fp8FormatRHS")]),
    OpDef::new(
        "SoftmaxV3",
        &[1],
        &[Port::data("x")],
        softmax_rule,
        "Softmax over the last axis, with whole rows on a tile. It subtracts the largest only in `stable_mode`.",
    )
    .in_domain(GRAPHCORE)
    .with(&[AttributeDef::int("axis", "0"), AttributeDef::int("stable_mode", "0")]),
];

fn fp8_type(site: &Site, attribute: &str) -> Rule<DType> {
    Ok(if site.text(attribute)? == "F152" { DType::F8E5M2 } else { DType::F8E4M3 })
}

fn require_power(site: &Site, input: usize) -> Rule<()> {
    site.dtype_among(input, "an int32 scalar", |dtype| dtype == DType::I32)?;
    site.require_scalar(input)
}

fn negated(e: &mut Emitter, power: ValueId) -> ValueId {
    let power = e.reshape(power, &[]);
    e.map(Neg, &[power])
}

fn bytes_rule(site: &mut Site) -> Rule {
    site.result_dtype = Some(DType::U8);
    site.dtype_among(0, "float16 or float", |dtype| matches!(dtype, DType::F16 | DType::F32))?;
    require_power(site, 1)?;
    Ok(Built::new(Defined(ToBytes(fp8_type(site, "fp8Format")?)), DType::U8, site.dims(0)?))
}

/// It is one op, since the reference holds every float between ops as a double.
#[derive(Debug)]
struct ToBytes(DType);

impl Composite for ToBytes {
    fn define(&self, e: &mut Emitter, inputs: &[ValueId], _: &[TensorType]) -> Vec<ValueId> {
        let power = negated(e, inputs[1]);
        let narrow = e.map_as(Pow2Scale, &[inputs[0], power], self.0);
        vec![e.map_as(Bits, &[narrow], DType::U8)]
    }

    fn links(&self, types: &Types, input: usize, _: usize) -> Links {
        match input {
            0 => trailing_links(&types.inputs[0], &types.outputs[0]),
            _ => vec![None; types.inputs[1].shape.len()],
        }
    }

    fn arithmetic(&self) -> Arithmetic {
        Arithmetic::Fixed
    }
}

fn product_rule(site: &mut Site) -> Rule {
    site.result_dtype = Some(DType::F16);
    let left =
        site.dtype_among(0, "uint8 or float16", |own| matches!(own, DType::U8 | DType::F16))?;
    site.dtype_among(1, "uint8", |dtype| dtype == DType::U8)?;
    (2..4).try_for_each(|input| require_power(site, input))?;
    let op = BytesProduct {
        left: (left == DType::U8).then_some(fp8_type(site, "fp8FormatLHS")?),
        right: fp8_type(site, "fp8FormatRHS")?,
    };
    let shape = product_dims(site, &site.dims(0)?, &site.dims(1)?)?;
    Ok(Built::new(Defined(op), DType::F16, shape))
}

/// It is one op, so that folding never widens its weights.
#[derive(Debug)]
struct BytesProduct {
    /// None, if that factor is float16.
    left: Option<DType>,
    right: DType,
}

impl Composite for BytesProduct {
    fn define(&self, e: &mut Emitter, inputs: &[ValueId], outputs: &[TensorType]) -> Vec<ValueId> {
        let right = e.map_as(Bits, &[inputs[1]], self.right);
        let Some(left) = self.left else {
            let power = e.reshape(inputs[3], &[]);
            let right = e.map_as(Pow2Scale, &[right, power], outputs[0].dtype);
            return vec![e.emit("MatMul", MatMul, &[inputs[0], right], &outputs[0])];
        };
        let left = e.map_as(Bits, &[inputs[0]], left);
        if self.left != Some(self.right) {
            // A product's factors have one type here, and float16 holds both formats exactly.
            let [left, right] = [left, right].map(|factor| e.cast(factor, DType::F16));
            let ty = TensorType::new(DType::F32, &*outputs[0].shape);
            let product = e.emit("MatMul", MatMul, &[left, right], &ty);
            let [a, b] = [inputs[2], inputs[3]].map(|power| e.reshape(power, &[]));
            let power = e.eval(a + b);
            return vec![e.map_as(Pow2Scale, &[product, power], outputs[0].dtype)];
        }
        let operands = [left, right, negated(e, inputs[2]), negated(e, inputs[3])];
        vec![e.emit("MatMul", FusedProduct::scaled_matmul(), &operands, &outputs[0])]
    }

    fn gradient(&self, _: &mut Backward) -> Option<Gradients> {
        self.left.map(|_| Vec::new())
    }

    fn links(&self, types: &Types, input: usize, _: usize) -> Links {
        match input {
            0 | 1 => MatMul.links(types, input, 0),
            _ => vec![None; types.inputs[input].shape.len()],
        }
    }

    fn layout(&self, builder: &mut Builder, types: &Types, input: usize) -> Option<View> {
        let mut types = types.clone();
        types.inputs[0].dtype = self.left.filter(|&left| left == self.right).unwrap_or(DType::F16);
        (input < 2).then(|| MatMul.layout(builder, &types, input))?
    }

    fn arithmetic(&self) -> Arithmetic {
        Arithmetic::Fixed
    }

    fn planner(&self) -> Option<Planner> {
        Some(Planner::Product)
    }
}

fn softmax_rule(site: &mut Site) -> Rule {
    let dtype = site.float_dtype(0)?;
    let shape = site.dims(0)?;
    let axis = site.axis(site.int("axis")?, shape.len())?;
    ensure!(
        axis + 1 == shape.len(),
        "its `axis` is {axis}, but must be the last: {}",
        site.describe(0)
    );
    inline(site, dtype, &shape, &|e, x| {
        let mut rows = e.emit("TensorRemap", WholeRows, &[x[0]], &e.ty(x[0]));
        if site.flag("stable_mode") {
            let largest = e.reduce(Operation::Max, rows, &[axis]);
            rows = e.eval(rows - largest);
        }
        let powers = e.eval(rows.then(Exp));
        let wide = e.widened(powers);
        let total = e.sum(wide, &[axis]);
        let inverse = e.map_as(Reciprocal, &[total], dtype);
        Ok(e.times(powers, inverse))
    })
}

#[derive(Debug)]
struct WholeRows;

impl Op for WholeRows {
    fn reference(&self, inputs: &[Array], _: &[TensorType]) -> Result<Vec<Array>> {
        Ok(inputs.into())
    }

    fn lower(&self, lowering: &mut Lowering) -> Result<Vec<View>> {
        let Lowering { builder, inputs, outputs, name, .. } = lowering;
        let rows = by_rows(builder, name, &outputs[0]);
        builder.copy(
            name,
            &inputs[0],
            &rows,
            "Each row goes whole to a tile, which then sums it alone.",
        );
        Ok(vec![rows])
    }

    fn gradient(&self, e: &mut Backward) -> Option<Gradients> {
        Some(vec![Some(e.seed())])
    }

    fn links(&self, types: &Types, _: usize, _: usize) -> Links {
        trailing_links(&types.inputs[0], &types.outputs[0])
    }

    fn arithmetic(&self) -> Arithmetic {
        Arithmetic::Moves
    }
}
