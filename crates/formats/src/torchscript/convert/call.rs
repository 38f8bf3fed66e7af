//! One node's arguments, as a converter reads them. No overload's name is in the text, so converters
//! choose by the arguments' number and kinds. One that is left off the end is None.
//!
//! Asking for an argument's value marks it as read, and asking its kind does not. A call that leaves
//! one unread is refused, so no converter can skip an argument by mistake.

use super::converter::Converter;
use super::heap::Contents;
use super::outcome::{Outcome, Stop};
use super::strides::{Layout, Order};
use super::value::Value;
use super::view::{StorageId, Tensor};
use crate::torchscript::syntax::{Node, TENSOR_TYPES, Type};
use std::cell::Cell;
use std::ops::{Deref, DerefMut};
use tilescope_core::graph::Handle;
use tilescope_core::numeric::{DType, Number};
use tilescope_core::{ensure, error};

/// The names of some ops without their namespace, and what converts them. An op that works in place,
/// such as `add_`, needs no entry of its own if the plain one has one.
pub(super) type Entry = (&'static str, Convert);
pub(super) type Convert = fn(&mut Call) -> Outcome;

const LARGEST_HALF: f64 = 65504.0;

pub(super) struct Call<'c, 'a, 'b> {
    pub(super) converter: &'c mut Converter<'a, 'b>,
    pub node: &'a Node,
    /// Of the tensors that it makes.
    pub order: Order,
    arguments: Vec<Value>,
    are_read: Vec<Cell<bool>>,
}

impl<'a, 'b> Deref for Call<'_, 'a, 'b> {
    type Target = Converter<'a, 'b>;

    fn deref(&self) -> &Self::Target {
        self.converter
    }
}

impl DerefMut for Call<'_, '_, '_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        self.converter
    }
}

/// Counts an axis from the front. As in PyTorch, a tensor with no axes takes 0 and -1.
pub(super) fn counted_axis(axis: i64, rank: usize) -> Outcome<usize> {
    let most = rank.max(1) as i64;
    ensure!(
        (-most..most).contains(&axis),
        "dimension {axis} is out of range for a tensor of rank {rank}"
    );
    Ok(axis.rem_euclid(most) as usize)
}

/// Counts axes from the front. None may be listed twice.
pub(super) fn counted_axes(listed: &[i64], rank: usize) -> Outcome<Vec<usize>> {
    let mut axes = Vec::new();
    for &axis in listed {
        let axis = counted_axis(axis, rank)?;
        ensure!(!axes.contains(&axis), "dimension {axis} is listed twice");
        axes.push(axis);
    }
    Ok(axes)
}

impl<'c, 'a, 'b> Call<'c, 'a, 'b> {
    pub fn new(
        converter: &'c mut Converter<'a, 'b>,
        node: &'a Node,
        order: Order,
    ) -> Outcome<Self> {
        let arguments = converter.look_up(&node.arguments)?;
        let are_read = vec![Cell::new(false); arguments.len()];
        Ok(Self { converter, node, order, arguments, are_read })
    }

    /// Sends the result to any last tensors that the converter left, which are `out=`, and refuses
    /// any other argument that it left.
    pub fn finish(mut self, result: Value) -> Outcome {
        let is_left = |&index: &usize| !self.are_read[index].get() && !self.is_none(index);
        let left: Vec<_> = (0..self.count()).filter(is_left).collect();
        let Some(&first) = left.first() else { return Ok(result) };
        let parts = match &result {
            Value::Tuple(parts) => parts.to_vec(),
            only => vec![only.clone()],
        };
        let is_out = |(index, part): (usize, &Value)| matches!(part, Value::Tensor(made) if self.is_tensor(index) && !self.shares(made));
        if let faulty @ Value::Faulty(_) = self.peek(first) {
            return Err(faulty.is_not("").into());
        }
        ensure!(
            first + parts.len() == self.count() && (first..).zip(&parts).all(is_out),
            "its argument {}, `{}`, is not supported",
            first + 1,
            self.node.arguments[first].id
        );
        let outs = (first..).zip(&parts).map(|(index, part)| self.write_out(index, part));
        let mut outs = outs.collect::<Outcome<Vec<_>>>()?;
        Ok(if outs.len() == 1 { outs.remove(0) } else { Value::Tuple(outs.into()) })
    }

    /// Whether a result is an argument or a view of one. No op that gives such a result takes `out=`.
    fn shares(&self, result: &Tensor) -> bool {
        let is_shared =
            |own: &Value| matches!(own, Value::Tensor(own) if own.storage() == result.storage());
        self.arguments.iter().any(is_shared)
    }

    pub fn count(&self) -> usize {
        self.arguments.len()
    }

    /// The count without `out=`, for an op whose only other tensor is its first argument.
    pub fn count_before_out(&self) -> usize {
        (1..self.count()).find(|&index| self.is_tensor(index)).unwrap_or(self.count())
    }

    /// Leaves the argument unread, so it is only for asking its kind.
    fn peek(&self, index: usize) -> &Value {
        self.arguments.get(index).unwrap_or(&Value::None)
    }

    pub fn argument(&self, index: usize) -> Value {
        self.ignore([index]);
        self.peek(index).clone()
    }

    pub fn arguments(&self, indices: impl IntoIterator<Item = usize>) -> Vec<Value> {
        indices.into_iter().map(|index| self.argument(index)).collect()
    }

    /// Says that some arguments cannot change any value.
    pub fn ignore(&self, indices: impl IntoIterator<Item = usize>) {
        for is_read in indices.into_iter().filter_map(|index| self.are_read.get(index)) {
            is_read.set(true);
        }
    }

    /// The type that the text gives an argument.
    pub fn declared(&self, index: usize) -> Option<&'a Type> {
        Some(self.converter.values.get(self.node.arguments.get(index)?.id.as_str())?.1)
    }

    /// The tensors among the arguments that have been read, and in their lists.
    pub fn operands_but(&self, excluded: usize) -> Vec<Tensor> {
        let indices = (0..self.count()).filter(|&index| self.are_read[index].get());
        let values = indices.filter(|&index| index != excluded).flat_map(|index| {
            match &self.arguments[index] {
                Value::List(list) if let Contents::Items(items) = self.heap.get(*list) => items,
                only => std::slice::from_ref(only),
            }
        });
        values.filter_map(|value| value.as_tensor().cloned()).collect()
    }

    pub fn is_none(&self, index: usize) -> bool {
        matches!(self.peek(index), Value::None)
    }

    /// Whether a setting is left to its default. A tensor in its place is `out=`.
    pub fn is_default(&self, index: usize) -> bool {
        self.is_none(index) || self.is_tensor(index)
    }

    pub fn is_tensor(&self, index: usize) -> bool {
        matches!(self.peek(index), Value::Tensor(_))
    }

    pub fn is_list(&self, index: usize) -> bool {
        matches!(self.peek(index), Value::List(_))
    }

    pub fn is_text(&self, index: usize) -> bool {
        matches!(self.peek(index), Value::Text(_))
    }

    pub fn is_scalar_of(&self, index: usize, dtype: DType) -> bool {
        matches!(*self.peek(index), Value::Scalar(handle) if self.ty(handle).dtype == dtype)
    }

    pub fn tensor_at(&self, index: usize) -> Outcome<Tensor> {
        match self.argument(index) {
            Value::Tensor(tensor) => Ok(tensor),
            other => Err(other.is_not("a tensor").into()),
        }
    }

    pub fn list_at(&self, index: usize) -> Outcome<StorageId> {
        match self.argument(index) {
            Value::List(list) => Ok(list),
            other => Err(other.is_not("a list").into()),
        }
    }

    /// The present values of a tensor or a number.
    pub fn values_at(&mut self, index: usize) -> Outcome<Handle> {
        self.converter.handle(&self.argument(index))
    }

    pub fn shape(&mut self, index: usize) -> Outcome<Vec<usize>> {
        self.values_at(index).map(|values| self.ty(values).shape)
    }

    pub fn dtype(&mut self, index: usize) -> Outcome<DType> {
        self.values_at(index).map(|values| self.ty(values).dtype)
    }

    /// A number, or a tensor of one element, with no axes.
    pub fn scalar(&mut self, index: usize) -> Outcome<Handle> {
        let values = self.values_at(index)?;
        let ty = self.ty(values);
        ensure!(ty.elements() == 1, "it needs one element, but is given {ty}");
        self.reshape(values, &[])
    }

    /// One number as an element of a type. PyTorch refuses a constant that the type cannot hold.
    pub fn converted(&mut self, index: usize, dtype: DType) -> Outcome<Handle> {
        let scalar = self.scalar(index)?;
        let overflows = |number: &Number| {
            let size = number.real().abs();
            match dtype {
                DType::Bool | DType::F64 => false,
                DType::F32 => size.is_finite() && size > f32::MAX.into(),
                DType::F16 => size.is_finite() && size > LARGEST_HALF,
                DType::U8 => size.is_nan() || size > 255.0,
                _ => {
                    let (least, most) = dtype.integer_range();
                    !(least as f64..=most as f64).contains(&number.real())
                }
            }
        };
        if let Some(number) = self.known(scalar).filter(overflows) {
            let message =
                format!("RuntimeError: {number} cannot be converted to {dtype} without overflow");
            return Err(Stop::Raised(message));
        }
        self.cast(scalar, dtype)
    }

    pub fn sequence(&mut self, index: usize) -> Outcome<Vec<Value>> {
        match self.argument(index) {
            Value::Tuple(parts) => Ok(parts.to_vec()),
            _ => self.converter.items(self.list_at(index)?),
        }
    }

    /// A number that decides a shape, or which op is meant.
    pub fn fixed(&mut self, value: &Value, index: usize) -> Outcome<Number> {
        let handle = self.handle(value)?;
        self.graph.demand(handle);
        let id = self.node.arguments.get(index).map_or("", |argument| &argument.id);
        let when =
            if self.graph.is_in_loop() { "may change by trip" } else { "only a run can tell" };
        Ok(self
            .known(handle)
            .ok_or_else(|| error!("its shape or its kind of op depends on `{id}`, which {when}"))?)
    }

    pub fn int(&mut self, index: usize) -> Outcome<i64> {
        self.fixed(&self.argument(index), index).map(|number| number.integer() as i64)
    }

    pub fn int_or(&mut self, index: usize, default: i64) -> Outcome<i64> {
        if self.is_default(index) { Ok(default) } else { self.int(index) }
    }

    pub fn real_or(&mut self, index: usize, default: f64) -> Outcome<f64> {
        if self.is_default(index) {
            Ok(default)
        } else {
            self.fixed(&self.argument(index), index).map(Number::real)
        }
    }

    pub fn flag(&mut self, index: usize) -> Outcome<bool> {
        self.int_or(index, 0).map(|flag| flag != 0)
    }

    /// A list of integers. One integer stands for a list of one, and None for an empty one.
    pub fn ints(&mut self, index: usize) -> Outcome<Vec<i64>> {
        let items = match self.peek(index) {
            _ if self.is_default(index) => Vec::new(),
            Value::Scalar(_) => self.arguments([index]),
            _ => self.sequence(index)?,
        };
        let numbers: Vec<_> = items
            .iter()
            .map(|item| self.fixed(item, index).map(|number| number.integer() as i64))
            .collect();
        numbers.into_iter().collect()
    }

    pub fn size_list(&mut self, index: usize) -> Outcome<Vec<usize>> {
        let sizes = self.ints(index)?;
        ensure!(sizes.iter().all(|&size| size >= 0), "the shape {sizes:?} has a negative size");
        Ok(sizes.into_iter().map(|size| usize::try_from(size).unwrap_or(usize::MAX >> 1)).collect())
    }

    /// An axis of the first argument, which must have one.
    pub fn axis(&mut self, index: usize) -> Outcome<usize> {
        let rank = self.shape(0)?.len();
        ensure!(rank > 0, "a tensor with no axes cannot be indexed");
        counted_axis(self.int_or(index, 0)?, rank)
    }

    /// In a form with `out=` in its place, it is that tensor's.
    pub fn dtype_or(&mut self, index: usize, default: DType) -> Outcome<DType> {
        match self.peek(index).clone() {
            Value::None => return Ok(default),
            out @ Value::Tensor(_) => return self.handle(&out).map(|out| self.ty(out).dtype),
            _ => {}
        }
        let code = self.int(index)?;
        let found = TENSOR_TYPES.iter().find(|kind| kind.code == code);
        Ok(found.ok_or_else(|| error!("a tile cannot hold PyTorch's dtype number {code}"))?.dtype)
    }

    /// A string that must be known, or None.
    pub fn text(&mut self, index: usize) -> Outcome<Option<String>> {
        if self.is_default(index) {
            return Ok(None);
        }
        self.converter.known_text(&self.argument(index)).map(Some)
    }

    pub fn integer(&mut self, value: i64) -> Value {
        Value::Scalar(self.graph.integer(value))
    }

    pub fn truth(&mut self, holds: bool) -> Value {
        Value::Scalar(self.number(DType::Bool, i64::from(holds)))
    }

    /// A new tensor, laid out as PyTorch would for the operands that have been read.
    pub fn tensor(&mut self, values: Handle) -> Value {
        let operands: Vec<_> = self.operands_but(usize::MAX).iter().map(Tensor::layout).collect();
        let layout = Layout::of_result(&self.ty(values).shape, self.order, &operands);
        Value::Tensor(self.laid_out(values, layout))
    }

    /// A tensor if any argument is one, and otherwise a Python number.
    pub fn result(&mut self, values: Handle) -> Outcome {
        let is_tensor = (0..self.count()).any(|index| self.is_tensor(index));
        Ok(if is_tensor { self.tensor(values) } else { Value::Scalar(values) })
    }
}
