//! Weights of a few bits. They stay packed on the tiles, and are widened on each use, since the chip
//! has no integer product.

use super::checks::{
    as_dims, known, of_least_rank, of_rank, optional_shape, positive, shared_float,
};
use super::composite::{Composite, Defined, without_axes};
use super::domains::{GRAPHCORE, MICROSOFT};
use super::matmul::MatMul;
use super::term::Operand;
use crate::graph::{
    Arithmetic, AttributeDef, AttributeKind, Built, Dim, Emitter, Links, Op, OpDef, Planner, Port,
    Rule, Site, Types, ValueId, trailing_links,
};
use crate::library::Function::{BitAnd, BitXor, Bits, ShiftRight};
use crate::numeric::{DType, TensorType};
use crate::prelude::*;
use crate::tiles::{Builder, View};

const ZERO_POINTS: usize = 3;
const GROUPS: usize = 4;
const BIAS: usize = 5;

pub const OPS: &[OpDef] = &[
    OpDef::new(
        "Int4ToHalf",
        &[1],
        &[Port::data("q"), Port::data("scale"), Port::data("ref")],
        nibbles_rule,
        "Widens and scales pairs of signed nibbles, the high one first. With `axis` 1, it also transposes.",
    )
    .in_domain(GRAPHCORE)
    .with(&[AttributeDef::int("axis", "0"), AttributeDef::int("remap", "1")]),
    OpDef::new(
        "MatMulNBits",
        &[1],
        &[
            Port::data("A"),
            Port::data("B"),
            Port::data("scales"),
            Port::data("zero_points").optional(),
            Port::data("g_idx").optional(),
            Port::data("bias").optional(),
        ],
        product_rule,
        "A × Bᵀ + bias, where B has 2, 4 or 8 bits, with a scale and a zero point for each block.",
    )
    .in_domain(MICROSOFT)
    .with(&[
        AttributeDef::required("K", AttributeKind::Int, "32"),
        AttributeDef::required("N", AttributeKind::Int, "1"),
        AttributeDef::required("block_size", AttributeKind::Int, "32"),
        AttributeDef::int("bits", "4"),
        AttributeDef::int("accuracy_level", "0"),
    ]),
];

/// Each byte's field of this width that starts at a bit.
fn field(e: &mut Emitter, bytes: ValueId, start: usize, bits: usize) -> ValueId {
    let shifted = if start > 0 { e.map_with(ShiftRight, bytes, start as f64) } else { bytes };
    if start + bits < 8 { e.map_with(BitAnd, shifted, ((1 << bits) - 1).into()) } else { shifted }
}

/// A matrix of bytes as one of their fields, the lowest first.
fn fields(e: &mut Emitter, bytes: ValueId, bits: usize) -> ValueId {
    let parts: Vec<_> = (0..8).step_by(bits).map(|start| field(e, bytes, start, bits)).collect();
    let [rows, columns] = e.sizes(bytes);
    let all = e.stack(&parts, 2);
    e.reshape(all, &[rows, columns * parts.len()])
}

/// Exports give these inputs in several shapes.
fn require_elements(site: &Site, input: usize, shape: &[usize]) -> Rule<()> {
    let count = Dim::product(&as_dims(shape));
    let agrees = !Dim::product(&site.dims(input)?).differs(&count);
    ensure!(agrees, "{}, but must have {count} elements", site.describe(input));
    Ok(())
}

fn nibbles_rule(site: &mut Site) -> Rule {
    site.result_dtype = Some(DType::F16);
    site.dtype_among(0, "int8", |dtype| dtype == DType::I8)?;
    site.dtype_among(1, "float16", |dtype| dtype == DType::F16)?;
    let axis = site.int("axis")?;
    ensure!(matches!(axis, 0 | 1), "`axis` is {axis}, but must be 0 or 1");
    let mut shape = of_rank::<2>(site, 0)?;
    shape.rotate_left(axis as usize);
    require_elements(site, 1, &[known(&shape[1])?])?;
    shape[0] = shape[0].times(&Dim::Known(2));
    Ok(Built::new(Defined(Nibbles { is_transposed: axis == 1 }), DType::F16, shape))
}

#[derive(Debug)]
struct Nibbles {
    is_transposed: bool,
}

impl Composite for Nibbles {
    fn define(&self, e: &mut Emitter, inputs: &[ValueId], outputs: &[TensorType]) -> Vec<ValueId> {
        let ty = &outputs[0];
        let pairs = if self.is_transposed { e.swap_last_axes(inputs[0]) } else { inputs[0] };
        let bytes = e.map_as(Bits, &[pairs], DType::U8);
        // With its sign bit flipped, a nibble is its value plus 8.
        let bytes = e.eval(bytes.with(BitXor, f64::from(0x88)));
        let nibbles = [4, 0].map(|start| field(e, bytes, start, 4));
        let codes = e.stack(&nibbles, 1);
        let codes = e.conform(codes, ty);
        let scale = e.reshape(inputs[1], &ty.shape[1..]);
        vec![e.eval((codes - 8.0) * scale)]
    }

    fn links(&self, types: &Types, input: usize, _: usize) -> Links {
        vec![None; types.inputs[input].shape.len()]
    }

    fn arithmetic(&self) -> Arithmetic {
        Arithmetic::Fixed
    }

    fn unpacks(&self) -> bool {
        true
    }
}

fn product_rule(site: &mut Site) -> Rule {
    ensure!(!site.has(GROUPS), "its input `g_idx`, which is deprecated, is not supported");
    let dtype = shared_float(site, &[0, 2, BIAS])?;
    site.dtype_among(1, "uint8", |dtype| dtype == DType::U8)?;
    let summed = positive(site, "K")?;
    let columns = positive(site, "N")?;
    let block = positive(site, "block_size")?;
    let bits = positive(site, "bits")?;
    ensure!(matches!(bits, 2 | 4 | 8), "`bits` is {bits}, but must be 2, 4 or 8");
    ensure!(
        block >= 16 && block.is_power_of_two(),
        "`block_size` is {block}, but must be a power of two from 16 up"
    );
    let mut shape = of_least_rank(site, 0, 1)?;
    let agrees = shape.pop().is_some_and(|last| !last.differs(&summed.into()));
    ensure!(agrees, "{}, but `K` is {summed}", site.describe(0));
    let blocks = summed.div_ceil(block);
    TensorType::new(dtype, [columns, blocks, block]).checked()?;
    require_elements(site, 1, &[columns, blocks, block / 8 * bits])?;
    require_elements(site, 2, &[columns, blocks])?;
    if site.has(ZERO_POINTS) {
        let kinds = format!("uint8 or {dtype}");
        let own = site.dtype_among(ZERO_POINTS, &kinds, |own| own == DType::U8 || own == dtype)?;
        let each = if own == DType::U8 { blocks.div_ceil(8 / bits) } else { blocks };
        require_elements(site, ZERO_POINTS, &[columns, each])?;
    }
    optional_shape(site, BIAS, &[columns.into()])?;
    shape.push(columns.into());
    let op = PackedProduct { bits, block, has_zero_points: site.has(ZERO_POINTS) };
    Ok(Built::new(Defined(op), dtype, shape))
}

/// It is one op, so that folding never meets its weights alone.
#[derive(Debug)]
struct PackedProduct {
    bits: usize,
    block: usize,
    has_zero_points: bool,
}

impl PackedProduct {
    /// The summed length, the columns, and the blocks of each.
    fn sizes(&self, left: &TensorType, result: &TensorType) -> [usize; 3] {
        let [summed, columns] = [left, result].map(|ty| ty.shape[ty.shape.len() - 1]);
        [summed, columns, summed.div_ceil(self.block)]
    }

    fn zero_points(
        &self,
        e: &mut Emitter,
        given: ValueId,
        [columns, blocks]: [usize; 2],
    ) -> ValueId {
        if e.dtype(given) != DType::U8 {
            return given;
        }
        let bytes = e.reshape(given, &[columns, e.ty(given).elements() / columns]);
        let points = fields(e, bytes, self.bits);
        e.slice(points, 1, 0..blocks)
    }
}

impl Composite for PackedProduct {
    fn define(&self, e: &mut Emitter, inputs: &[ValueId], outputs: &[TensorType]) -> Vec<ValueId> {
        let dtype = outputs[0].dtype;
        let [summed, columns, blocks] = self.sizes(&e.ty(inputs[0]), &outputs[0]);
        let by_block = TensorType::new(dtype, [columns, blocks, 1]);
        let bytes = e.reshape(inputs[1], &[columns, blocks * self.block / 8 * self.bits]);
        let codes = fields(e, bytes, self.bits);
        let codes = e.conform(codes, &TensorType::new(dtype, [columns, blocks, self.block]));
        let zero = if self.has_zero_points {
            let points = self.zero_points(e, inputs[ZERO_POINTS], [columns, blocks]);
            e.conform(points, &by_block)
        } else {
            e.scalar(codes, (1 << (self.bits - 1)).into())
        };
        let scales = e.conform(inputs[2], &by_block);
        let weights = e.eval((codes - zero) * scales);
        let weights = e.reshape(weights, &[columns, blocks * self.block]);
        let weights = e.slice(weights, 1, 0..summed);
        let weights = e.swap_last_axes(weights);
        let product = e.matmul(inputs[0], weights);
        let bias = inputs.get(ZERO_POINTS + usize::from(self.has_zero_points));
        vec![bias.map_or(product, |&bias| e.eval(product + bias))]
    }

    fn links(&self, types: &Types, input: usize, _: usize) -> Links {
        let own = &types.inputs[input];
        match input {
            0 => without_axes(trailing_links(own, &types.outputs[0]), [own.shape.len() - 1]),
            _ => vec![None; own.shape.len()],
        }
    }

    /// Each byte and each scale lies where the product wants the first of its weights.
    fn layout(&self, builder: &mut Builder, types: &Types, input: usize) -> Option<View> {
        let left = &types.inputs[0];
        let [summed, columns, _] = self.sizes(left, &types.outputs[0]);
        let every = match input {
            1 => 8 / self.bits,
            2 => self.block,
            _ => return None,
        };
        let inputs = vec![left.clone(), TensorType::new(left.dtype, [summed, columns])];
        let plain = Types { inputs, outputs: types.outputs.clone() };
        let weights = (summed % self.block == 0).then(|| MatMul.layout(builder, &plain, 1))??;
        let firsts = weights.step_slice(0, 0, every as i64, summed / every);
        Some(firsts.transpose(&[1, 0]).reshape(&types.inputs[input].shape))
    }

    fn arithmetic(&self) -> Arithmetic {
        Arithmetic::Uniform
    }

    fn planner(&self) -> Option<Planner> {
        Some(Planner::Product)
    }
}
