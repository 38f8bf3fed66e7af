//! Shorthand for writing gradients and definitions in terms of the basic ops.

use super::composite::Defined;
use super::concat::Concat;
use super::elementwise::Elementwise;
use super::matmul::MatMul;
use super::reduce::{ArgExtreme, Reduce};
use super::reshape::{Detach, Expand, Reshape, Transpose};
use super::slice::Slice;
use super::softmax::Softmax;
use crate::graph::{Emitter, ValueId};
use crate::library::Function;
use crate::library::elementwise::broadcast_shape;
use crate::library::reduce::{Operation, reduced_shape};
use crate::numeric::{Array, DType, Number, TensorType, Weight};
use crate::prelude::*;

fn tabulated(ty: TensorType, element: Arc<dyn Fn(usize) -> Number + Send + Sync>) -> Weight {
    Weight::derived(ty.clone(), Vec::new(), false, move |_| {
        Ok(Array::from_numbers(ty.clone(), (0..ty.elements()).map(&*element)))
    })
}

impl Emitter<'_> {
    fn reshaped(&self, x: ValueId, shape: impl Into<Vec<usize>>) -> TensorType {
        TensorType::new(self.ty(x).dtype, shape)
    }

    pub fn dtype(&self, x: ValueId) -> DType {
        self.ty(x).dtype
    }

    pub fn shape(&self, x: ValueId) -> Vec<usize> {
        self.ty(x).shape
    }

    /// The shape of a value that is known to have `N` axes.
    pub fn sizes<const N: usize>(&self, x: ValueId) -> [usize; N] {
        let shape = self.shape(x);
        core::array::from_fn(|axis| shape[axis])
    }

    /// A constant, whose elements are worked out from their row-major positions when it is read.
    pub fn table<N: Into<Number>>(
        &mut self,
        dtype: DType,
        shape: &[usize],
        element: impl Fn(usize) -> N + Send + Sync + 'static,
    ) -> ValueId {
        self.constant(tabulated(
            TensorType::new(dtype, shape),
            Arc::new(move |at| element(at).into()),
        ))
    }

    /// A scalar of the same type as `like`.
    pub fn scalar(&mut self, like: ValueId, value: f64) -> ValueId {
        self.constant(Array::scalar(self.ty(like).dtype, value))
    }

    /// The integers `0..count`, in a shape that broadcasts along `axis` of a tensor of this rank.
    pub fn indices(&mut self, dtype: DType, count: usize, axis: usize, rank: usize) -> ValueId {
        let shape = [vec![count], vec![1; rank - axis - 1]].concat();
        self.table(dtype, &shape, |index| index as i64)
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

    /// As [`Self::widened`], but integers become doubles.
    pub fn real(&mut self, x: ValueId) -> ValueId {
        if self.dtype(x).is_float() { self.widened(x) } else { self.cast(x, DType::F64) }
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

    pub fn sum(&mut self, x: ValueId, axes: &[usize]) -> ValueId {
        self.reduce(Operation::Sum, x, axes)
    }

    /// The first index of the largest value, as int32.
    pub fn arg_max(&mut self, x: ValueId, axis: usize) -> ValueId {
        let op = ArgExtreme { operation: Operation::Max, axis, last: false };
        let ty = TensorType::new(DType::I32, reduced_shape(&self.shape(x), &[axis]));
        self.emit("ArgMax", Defined(op), &[x], &ty)
    }

    pub fn softmax(&mut self, x: ValueId, axis: usize, is_log: bool) -> ValueId {
        let op = Defined(Softmax { axes: vec![axis], is_log });
        self.emit(if is_log { "LogSoftmax" } else { "Softmax" }, op, &[x], &self.ty(x))
    }

    /// What to take from exponents whose largest is this, so that no power overflows. It is finite,
    /// which keeps NaN out of a sum of infinities, and passes no gradient.
    pub fn exponent_shift(&mut self, largest: ValueId) -> ValueId {
        let most = if self.dtype(largest) == DType::F64 { f64::MAX } else { f32::MAX.into() };
        let finite = self.map_with(Function::Saturate, largest, most);
        self.emit("Detach", Detach, &[finite], &self.ty(finite))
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

    /// `x` with a new axis of length 1.
    pub fn unsqueeze(&mut self, x: ValueId, axis: usize) -> ValueId {
        let mut shape = self.shape(x);
        shape.insert(axis, 1);
        self.reshape(x, &shape)
    }

    /// `x` as `[before, along, after]`, where `along` is an axis.
    pub fn around(&mut self, x: ValueId, axis: usize) -> ValueId {
        let shape = self.shape(x);
        let [before, after] =
            [&shape[..axis], &shape[axis + 1..]].map(|part| part.iter().product());
        self.reshape(x, &[before, shape[axis], after])
    }

    /// Sees `x` in a shape, and reorders the axes of that.
    pub fn rearranged(&mut self, x: ValueId, shape: &[usize], order: &[usize]) -> ValueId {
        let x = self.reshape(x, shape);
        if order.is_sorted() { x } else { self.transpose(x, order.to_vec()) }
    }

    /// `x` with one axis moved to another place.
    pub fn move_axis(&mut self, x: ValueId, from: usize, to: usize) -> ValueId {
        let shape = self.shape(x);
        let mut order: Vec<_> = (0..shape.len()).filter(|&axis| axis != from).collect();
        order.insert(to, from);
        self.rearranged(x, &shape, &order)
    }

    /// Each element of an axis, `count` times in a row.
    pub fn repeat_each(&mut self, x: ValueId, axis: usize, count: usize) -> ValueId {
        if count == 1 {
            return x;
        }
        let single = self.unsqueeze(x, axis + 1);
        let mut shape = self.shape(single);
        shape[axis + 1] = count;
        let repeated = self.expand(single, &shape);
        shape.remove(axis + 1);
        shape[axis] *= count;
        self.reshape(repeated, &shape)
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
        self.filled(ty, 0.0)
    }

    pub fn filled(&mut self, ty: &TensorType, value: f64) -> ValueId {
        let value = self.constant(Array::scalar(ty.dtype, value));
        self.expand(value, &ty.shape)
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
        self.step_slice(x, axis, range.start, 1, range.len())
    }

    /// `count` indices along an axis, `step` apart.
    pub fn step_slice(
        &mut self,
        x: ValueId,
        axis: usize,
        start: usize,
        step: usize,
        count: usize,
    ) -> ValueId {
        let mut shape = self.ty(x).shape;
        shape[axis] = count;
        self.emit("Slice", Slice::along(axis, start, step as i64), &[x], &self.reshaped(x, shape))
    }

    /// One index along an axis, without that axis.
    pub fn at(&mut self, x: ValueId, axis: usize, index: usize) -> ValueId {
        let mut shape = self.shape(x);
        let slice = if shape.remove(axis) == 1 { x } else { self.slice(x, axis, index..index + 1) };
        self.reshape(slice, &shape)
    }

    /// The first `length` indices along an axis, with zeros for those that it lacks.
    pub fn fitted(&mut self, x: ValueId, axis: usize, length: usize) -> ValueId {
        match length.checked_sub(self.shape(x)[axis]) {
            Some(lacking) => self.padded(x, axis, [0, lacking]),
            None => self.slice(x, axis, 0..length),
        }
    }

    /// `x` cut in `N` equal parts along an axis.
    pub fn parts<const N: usize>(&mut self, x: ValueId, axis: usize) -> [ValueId; N] {
        let each = self.shape(x)[axis] / N;
        core::array::from_fn(|part| self.slice(x, axis, part * each..(part + 1) * each))
    }

    /// `x` with zeros before and after it along an axis.
    pub fn padded(&mut self, x: ValueId, axis: usize, ends: [usize; 2]) -> ValueId {
        self.padded_with(x, axis, ends, 0.0)
    }

    pub fn padded_with(
        &mut self,
        x: ValueId,
        axis: usize,
        ends: [usize; 2],
        value: f64,
    ) -> ValueId {
        let [before, after] = ends.map(|count| {
            let mut ty = self.ty(x);
            ty.shape[axis] = count;
            (count > 0).then(|| self.filled(&ty, value))
        });
        let parts: Vec<_> = [before, Some(x), after].into_iter().flatten().collect();
        if parts.len() == 1 { x } else { self.concat(&parts, axis) }
    }

    /// Indices as int32, counted from the front of an axis. One that is out of range stops the run.
    pub fn index_within(&mut self, indices: ValueId, length: usize) -> ValueId {
        let length = self.constant(Array::scalar(DType::I32, length as i64));
        self.map_as(Function::Index, &[indices, length], DType::I32)
    }

    /// Joins values of one shape along a new axis.
    pub fn stack(&mut self, parts: &[ValueId], axis: usize) -> ValueId {
        let parts: Vec<_> = parts.iter().map(|&part| self.unsqueeze(part, axis)).collect();
        if let [only] = parts[..] { only } else { self.concat(&parts, axis) }
    }

    pub fn concat(&mut self, parts: &[ValueId], axis: usize) -> ValueId {
        let mut ty = self.ty(parts[0]);
        ty.shape[axis] = parts.iter().map(|&part| self.ty(part).shape[axis]).sum();
        self.emit("Concat", Concat { axis }, parts, &ty)
    }
}
