use super::composite::{Composite, Defined};
use super::elementwise::number_dtype;
use super::reshape::Transpose;
use crate::graph::{
    Arithmetic, AttributeDef, Backward, Built, Dim, Emitter, Gradients, Links, Lowering, Op, OpDef,
    Port, Rule, Site, Types, ValueId, broadcast_dims, trailing_links,
};
use crate::library::elementwise::broadcast_shape;
use crate::library::matmul::{matmul_with, operand};
use crate::library::{Extras, Function};
use crate::numeric::{Array, DType, Number, TensorType};
use crate::prelude::*;
use crate::tiles::{Builder, View};

const INPUTS: &[Port] = &[Port::data("A"), Port::data("B"), Port::data("C").optional()];
const ATTRIBUTES: &[AttributeDef] = &[
    AttributeDef::float("alpha", "1"),
    AttributeDef::float("beta", "1"),
    AttributeDef::int("transA", "0"),
    AttributeDef::int("transB", "0"),
    AttributeDef::int("broadcast", "0"),
];
const GEMM: OpDef = OpDef::new(
    "Gemm",
    &[1, 6],
    INPUTS,
    gemm,
    "alpha × A × B + beta × C, with either factor transposed.",
)
.with(ATTRIBUTES);

pub const OPS: &[OpDef] = &[
    OpDef::new(
        "MatMul",
        &[1, 9, 13],
        INPUTS.split_at(2).0,
        rule,
        "The matrix product, over any leading axes.",
    ),
    GEMM,
    GEMM.revised(&[7, 9, 11, 13, 29], INPUTS).with(ATTRIBUTES.split_at(4).0),
];

/// A shape as its leading axes, and its last two. A vector has only the summed one.
fn split_matrix<T>(shape: &[T]) -> (&[T], &[T]) {
    shape.split_at(shape.len().saturating_sub(2))
}

pub fn product_dims(site: &Site, a: &[Dim], b: &[Dim]) -> Rule<Vec<Dim>> {
    let operands = format!("{}, and {}", site.describe(0), site.describe(1));
    let ((a_groups, a), (b_groups, b)) = (split_matrix(a), split_matrix(b));
    let (Some((a_summed, rows)), Some((b_summed, columns))) = (a.split_last(), b.split_first())
    else {
        return Err(error!("it cannot multiply a scalar: {operands}").into());
    };
    ensure!(
        !a_summed.differs(b_summed),
        "the summed axes differ, {a_summed} against {b_summed}: {operands}"
    );
    let groups = broadcast_dims(a_groups, b_groups)
        .ok_or_else(|| error!("the leading axes do not broadcast: {operands}"))?;
    Ok([&groups, rows, columns].concat())
}

fn rule(site: &mut Site) -> Rule {
    number_dtype(site, 0)?;
    Ok(Built::new(
        MatMul,
        site.shared_dtype(0..2)?,
        product_dims(site, &site.dims(0)?, &site.dims(1)?)?,
    ))
}

fn gemm(site: &mut Site) -> Rule {
    number_dtype(site, 0)?;
    let (dtype, mut factors) = (site.shared_dtype(0..3)?, [site.dims(0)?, site.dims(1)?]);
    for (input, (dims, flag)) in factors.iter_mut().zip(["transA", "transB"]).enumerate() {
        let rank = dims.len();
        ensure!(
            rank == 2 || (input == 0 && site.version >= 29),
            "{}, but must have rank 2",
            site.describe(input)
        );
        if site.flag(flag) && rank >= 2 {
            dims.swap(rank - 2, rank - 1);
            site.adapt(
                input,
                "Transpose",
                Built::new(Transpose::of_last_axes(rank), dtype, dims.clone()),
            );
        }
    }
    let (shape, op) = (
        product_dims(site, &factors[0], &factors[1])?,
        Gemm { alpha: site.float("alpha")?, beta: site.float("beta")? },
    );
    if site.has(2) {
        super::checks::require_broadcast(site, 2, &shape)?;
    }
    if op.beta == 0.0 {
        site.drop_input(2);
    }
    Ok(Built::new(Defined(op), dtype, shape))
}

#[derive(Debug)]
pub struct MatMul;

/// Both operands as stacks of matrices.
struct Stacks {
    /// Each operand's own shape, with a vector made a matrix.
    shapes: [Vec<usize>; 2],
    groups: Vec<usize>,
    /// G, M, K and N. If B is one matrix, A's groups count as rows.
    sizes: [usize; 4],
}

impl Stacks {
    fn new(a: &[usize], b: &[usize]) -> Self {
        let a = if a.len() == 1 { vec![1, a[0]] } else { a.to_vec() };
        let b = if b.len() == 1 { vec![b[0], 1] } else { b.to_vec() };
        let ((a_groups, a_last), (b_groups, b_last)) = (split_matrix(&a), split_matrix(&b));
        let groups = broadcast_shape([a_groups, b_groups]);
        let (count, [m, k, n]) =
            (groups.iter().product::<usize>(), [a_last[0], a_last[1], b_last[1]]);
        let sizes = if b_groups.iter().all(|&size| size == 1) {
            [1, count * m, k, n]
        } else {
            [count, m, k, n]
        };
        Self { shapes: [a, b], groups, sizes }
    }

    fn stack_shape(&self, input: usize) -> [usize; 3] {
        [self.sizes[0], self.sizes[1 + input], self.sizes[2 + input]]
    }

    fn stacked(&self, input: usize, view: &View) -> View {
        let (own, stack) = (&self.shapes[input], self.stack_shape(input));
        if view.len() == stack.iter().product() {
            return view.reshape(&stack);
        }
        view.reshape(own).broadcast(&[&self.groups, split_matrix(own).1].concat()).reshape(&stack)
    }
}

impl MatMul {
    /// Its first two inputs are the factors.
    pub(super) fn lower_with(
        Lowering { builder, inputs, outputs, name, .. }: &mut Lowering,
        extras: &Extras,
    ) -> Result<Vec<View>> {
        let stacks = Stacks::new(inputs[0].shape(), inputs[1].shape());
        for input in 0..2 {
            TensorType::new(outputs[0].dtype, stacks.stack_shape(input))
                .checked()
                .map_err(|fault| fault.about("a broadcast operand"))?;
        }
        let [a, b] = [0, 1].map(|input| stacks.stacked(input, &inputs[input]));
        let extras =
            extras.seen(|addend| addend.reshape(&[0, 1, 3].map(|axis| stacks.sizes[axis])));
        let result = matmul_with(builder, name, [&a, &b], outputs[0].dtype, &extras)?;
        Ok(vec![result.reshape(&outputs[0].shape)])
    }

    /// For operands of rank 2 or more, or a vector on the left.
    pub fn result_shape(a: &[usize], b: &[usize]) -> Vec<usize> {
        let ((a_groups, a), (b_groups, b)) = (split_matrix(a), split_matrix(b));
        [&broadcast_shape([a_groups, b_groups]), &a[..a.len() - 1], &b[1..]].concat()
    }
}

impl Op for MatMul {
    fn reference(&self, inputs: &[Array], outputs: &[TensorType]) -> Result<Vec<Array>> {
        let stacks = Stacks::new(inputs[0].shape(), inputs[1].shape());
        let [a, b] = [0, 1]
            .map(|input| View::of_arrays(inputs, |views| stacks.stacked(input, &views[input])));
        let ([groups, m, k, n], ty) = (stacks.sizes, outputs[0].clone());
        let terms =
            |row: usize| (0..k).map(move |summed| (row * k + summed, (row / m * k + summed) * n));
        if ty.dtype.is_float() {
            let (a, b, mut sums) = (a.reals(), b.reals(), vec![0.0; groups * m * n]);
            for (row, sums) in sums.chunks_mut(n.max(1)).enumerate() {
                terms(row).for_each(|(left, right)| {
                    sums.iter_mut().zip(&b[right..]).for_each(|(sum, b)| *sum += a[left] * b)
                });
            }
            return Ok(vec![Array::from_numbers(ty, sums)]);
        }
        let sum = |index: usize| {
            let products = terms(index / n).map(|(left, right)| {
                a.get(left).integer().wrapping_mul(b.get(right + index % n).integer())
            });
            Number::Integer(products.fold(0, i128::wrapping_add))
        };
        Ok(vec![Array::from_numbers(ty, (0..groups * m * n).map(sum))])
    }

    fn lower(&self, lowering: &mut Lowering) -> Result<Vec<View>> {
        Self::lower_with(lowering, &Extras::default())
    }

    fn gradient(&self, e: &mut Backward) -> Option<Gradients> {
        let (operands, types, seed) = (e.node.inputs, &e.node.types.inputs, e.seed());
        let Stacks { shapes, .. } = Stacks::new(&types[0].shape, &types[1].shape);
        let seed = e.conform(
            seed,
            &TensorType::new(types[0].dtype, Self::result_shape(&shapes[0], &shapes[1])),
        );
        e.each_wanted(|e, input| {
            let (mut other, mut seed) = (e.reshape(operands[1 - input], &shapes[1 - input]), seed);
            if let (1, &[k, n]) = (input, &shapes[1][..]) {
                // One matrix serves every group, so the product itself sums over them.
                let rows = shapes[0][..shapes[0].len() - 1].iter().product();
                (other, seed) = (e.reshape(other, &[rows, k]), e.reshape(seed, &[rows, n]));
            }
            let other = e.swap_last_axes(other);
            let product = if input == 0 { e.matmul(seed, other) } else { e.matmul(other, seed) };
            let summed =
                e.unbroadcast(product, &TensorType::new(types[input].dtype, shapes[input].clone()));
            Some(e.reshape(summed, &types[input].shape))
        })
    }

    fn links(&self, types: &Types, input: usize, _: usize) -> Links {
        let ranks = [0, 1].map(|input| types.inputs[input].shape.len());
        let (own_groups, groups) =
            (ranks[input].saturating_sub(2), ranks[0].max(ranks[1]).saturating_sub(2));
        let matrix = match (input, ranks[input]) {
            (_, 1) => vec![None],
            (0, _) => vec![Some(groups), None],
            _ => vec![None, Some(types.outputs[0].shape.len() - 1)],
        };
        (groups - own_groups..groups).map(Some).chain(matrix).collect()
    }

    fn layout(&self, builder: &mut Builder, types: &Types, input: usize) -> Option<View> {
        let (stacks, ty) =
            (Stacks::new(&types.inputs[0].shape, &types.inputs[1].shape), &types.inputs[input]);
        // An operand after the factors is added to the product.
        let shape = if input < 2 {
            stacks.stack_shape(input)
        } else {
            [0, 1, 3].map(|axis| stacks.sizes[axis])
        };
        let stack = TensorType::new(ty.dtype, shape).checked().ok()?;
        let is_plain = !stacks.sizes.contains(&0) && stack.elements() == ty.elements();
        let view =
            is_plain.then(|| operand(builder, stacks.sizes, types.inputs[0].dtype, input))?.ok()?;

        Some(view.reshape(&ty.shape))
    }

    fn arithmetic(&self) -> Arithmetic {
        Arithmetic::Product
    }
}

#[derive(Debug)]
pub(super) struct Gemm {
    pub alpha: f32,
    pub beta: f32,
}

impl Composite for Gemm {
    fn arithmetic(&self) -> Arithmetic {
        Arithmetic::Product
    }
    fn define(&self, e: &mut Emitter, inputs: &[ValueId], outputs: &[TensorType]) -> Vec<ValueId> {
        let dtype = outputs[0].dtype;
        // A scaled integer is rounded only once the whole sum is known.
        let wide = if dtype.is_float() { dtype.partials() } else { DType::F64 };
        let scaled = |e: &mut Emitter, x, factor: f32| {
            let factor =
                (factor != 1.0).then(|| e.constant(Array::scalar(wide, f64::from(factor))));
            factor.map_or(x, |factor| e.map_as(Function::Mul, &[x, factor], wide))
        };

        // The product may be past float16's range when the whole result is not.
        let product = e.matmul_as(inputs[0], inputs[1], outputs[0].dtype.partials());
        let mut result = scaled(e, product, self.alpha);
        if let Some(&addend) = inputs.get(2) {
            let addend = scaled(e, addend, self.beta);
            result = e.map_as(Function::Add, &[result, addend], outputs[0].dtype);
        }
        vec![e.cast(result, outputs[0].dtype)]
    }

    fn links(&self, types: &Types, input: usize, _: usize) -> Links {
        if input < 2 {
            MatMul.links(types, input, 0)
        } else {
            trailing_links(&types.inputs[2], &types.outputs[0])
        }
    }

    fn layout(&self, builder: &mut Builder, types: &Types, input: usize) -> Option<View> {
        MatMul.layout(builder, types, input)
    }
}
