//! Shorthand for writing gradients and definitions in terms of the basic ops.

use super::concat::Concat;
use super::elementwise::Elementwise;
use super::matmul::MatMul;
use super::reduce::Reduce;
use super::reshape::{Expand, Reshape, Transpose};
use super::slice::Slice;
use crate::graph::{Emitter, ValueId};
use crate::library::Function;
use crate::library::elementwise::broadcast_shape;
use crate::library::reduce::{Operation, reduced_shape};
use crate::numeric::{Array, DType, TensorType};
use crate::prelude::*;

impl Emitter<'_> {
    fn reshaped(&self, x: ValueId, shape: impl Into<Vec<usize>>) -> TensorType {
        TensorType::new(self.ty(x).dtype, shape)
    }

    /// A scalar of the same type as `like`.
    pub fn scalar(&mut self, like: ValueId, value: f64) -> ValueId {
        self.constant(Array::scalar(self.ty(like).dtype, value))
    }

    /// The integers `0..count`, in a shape that broadcasts along `axis` of a tensor of this rank.
    pub fn indices(&mut self, dtype: DType, count: usize, axis: usize, rank: usize) -> ValueId {
        let shape = [vec![count], vec![1; rank - axis - 1]].concat();
        self.constant(Array::from_numbers(TensorType::new(dtype, shape), 0..count as i64))
    }

    pub fn map_as(&mut self, function: Function, operands: &[ValueId], dtype: DType) -> ValueId {
        let types: Vec<_> = operands.iter().map(|&operand| self.ty(operand)).collect();
        let ty = TensorType::new(dtype, broadcast_shape(types.iter().map(|ty| &ty.shape[..])));
        self.emit(&function.to_string(), Elementwise(function), operands, &ty)
    }

    /// The result has the type of the first operand that is not a condition.
    pub fn map(&mut self, function: Function, operands: &[ValueId]) -> ValueId {
        let dtype = self.ty(operands[usize::from(function == Function::Where)]).dtype;
        self.map_as(function, operands, if function.is_predicate() { DType::Bool } else { dtype })
    }

    /// `function(x, value)`.
    pub fn map_with(&mut self, function: Function, x: ValueId, value: f64) -> ValueId {
        let value = self.scalar(x, value);
        self.map(function, &[x, value])
    }

    pub fn times(&mut self, a: ValueId, b: ValueId) -> ValueId {
        self.map(Function::Mul, &[a, b])
    }

    /// `x` where the condition holds, and zero elsewhere.
    pub fn masked(&mut self, condition: ValueId, x: ValueId) -> ValueId {
        let zero = self.scalar(x, 0.0);
        self.map(Function::Where, &[condition, x, zero])
    }

    pub fn cast(&mut self, x: ValueId, dtype: DType) -> ValueId {
        if self.ty(x).dtype == dtype { x } else { self.map_as(Function::Cast, &[x], dtype) }
    }

    /// `x` in the type in which its sums are kept.
    pub fn widened(&mut self, x: ValueId) -> ValueId {
        self.cast(x, self.ty(x).dtype.partials())
    }

    fn reduction(
        &mut self,
        x: ValueId,
        axes: &[usize],
        operation: Operation,
        is_mean: bool,
    ) -> ValueId {
        let op = Reduce { operation, is_mean, axes: axes.to_vec() };
        let name = if is_mean { "ReduceMean".into() } else { format!("Reduce{operation:?}") };
        self.emit(&name, op, &[x], &self.reshaped(x, reduced_shape(&self.ty(x).shape, axes)))
    }

    /// The reduced axes stay, with length 1.
    pub fn reduce(&mut self, operation: Operation, x: ValueId, axes: &[usize]) -> ValueId {
        self.reduction(x, axes, operation, false)
    }

    pub fn mean(&mut self, x: ValueId, axes: &[usize]) -> ValueId {
        self.reduction(x, axes, Operation::Sum, true)
    }

    pub fn mean_square(&mut self, x: ValueId, axes: &[usize]) -> ValueId {
        self.reduction(x, axes, Operation::SumOfSquares, true)
    }

    /// `1 / sqrt(variance + epsilon)`.
    pub fn inverse_deviation(&mut self, variance: ValueId, epsilon: f32) -> ValueId {
        let padded = self.map_with(Function::Add, variance, epsilon.into());
        let deviation = self.map(Function::Sqrt, &[padded]);
        self.map(Function::Reciprocal, &[deviation])
    }

    pub fn reshape(&mut self, x: ValueId, shape: &[usize]) -> ValueId {
        if self.ty(x).shape == shape {
            x
        } else {
            self.emit("Reshape", Reshape, &[x], &self.reshaped(x, shape))
        }
    }

    /// `x` cast and reshaped to a type of the same size.
    pub fn conform(&mut self, x: ValueId, ty: &TensorType) -> ValueId {
        let cast = self.cast(x, ty.dtype);
        self.reshape(cast, &ty.shape)
    }

    pub fn expand(&mut self, x: ValueId, shape: &[usize]) -> ValueId {
        if self.ty(x).shape == shape {
            x
        } else {
            self.emit("Expand", Expand, &[x], &self.reshaped(x, shape))
        }
    }

    pub fn zeros(&mut self, ty: &TensorType) -> ValueId {
        let zero = self.constant(Array::scalar(ty.dtype, 0.0));
        self.expand(zero, &ty.shape)
    }

    /// Sums a gradient over the axes along which an operand of this type was broadcast.
    pub fn unbroadcast(&mut self, gradient: ValueId, operand: &TensorType) -> ValueId {
        let shape = self.ty(gradient).shape;
        let padded = [vec![1; shape.len() - operand.shape.len()], operand.shape.clone()].concat();
        let axes: Vec<_> = (0..shape.len()).filter(|&axis| padded[axis] != shape[axis]).collect();
        let summed =
            if axes.is_empty() { gradient } else { self.reduce(Operation::Sum, gradient, &axes) };
        self.conform(summed, operand)
    }

    pub fn transpose(&mut self, x: ValueId, order: Vec<usize>) -> ValueId {
        let shape: Vec<_> = order.iter().map(|&axis| self.ty(x).shape[axis]).collect();
        self.emit("Transpose", Transpose { order }, &[x], &self.reshaped(x, shape))
    }

    pub fn swap_last_axes(&mut self, x: ValueId) -> ValueId {
        self.transpose(x, Transpose::of_last_axes(self.ty(x).shape.len()).order)
    }

    pub fn matmul(&mut self, a: ValueId, b: ValueId) -> ValueId {
        self.matmul_as(a, b, self.ty(a).dtype)
    }

    pub fn matmul_as(&mut self, a: ValueId, b: ValueId, dtype: DType) -> ValueId {
        let shape = MatMul::result_shape(&self.ty(a).shape, &self.ty(b).shape);
        self.emit("MatMul", MatMul, &[a, b], &TensorType::new(dtype, shape))
    }

    pub fn slice(&mut self, x: ValueId, axis: usize, range: Range<usize>) -> ValueId {
        let mut shape = self.ty(x).shape;
        shape[axis] = range.len();
        self.emit("Slice", Slice::from(axis, range.start), &[x], &self.reshaped(x, shape))
    }

    /// `x` with zeros before and after it along an axis.
    pub fn padded(&mut self, x: ValueId, axis: usize, ends: [usize; 2]) -> ValueId {
        let [before, after] = ends.map(|count| {
            let mut ty = self.ty(x);
            ty.shape[axis] = count;
            (count > 0).then(|| self.zeros(&ty))
        });
        let parts: Vec<_> = [before, Some(x), after].into_iter().flatten().collect();
        if parts.len() == 1 { x } else { self.concat(&parts, axis) }
    }

    /// Indices as int32, counted from the front of an axis. One that is out of range stops the run.
    pub fn index_within(&mut self, indices: ValueId, length: usize) -> ValueId {
        let length = self.constant(Array::scalar(DType::I32, length as i64));
        self.map_as(Function::Index, &[indices, length], DType::I32)
    }

    pub fn concat(&mut self, parts: &[ValueId], axis: usize) -> ValueId {
        let mut ty = self.ty(parts[0]);
        ty.shape[axis] = parts.iter().map(|&part| self.ty(part).shape[axis]).sum();
        self.emit("Concat", Concat { axis }, parts, &ty)
    }
}
