use super::parallel;
use super::pattern::{Block, Pattern, Stride, VariableId};
use crate::numeric::{Array, Buffer, DType, TensorType, row_major_strides};
use crate::prelude::*;

/// A tensor as Poplar has it: a shape laid over elements of variables. Making one moves no data.
///
/// Methods panic on axes or bounds out of range; shape rules refuse those first.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct View {
    ty: TensorType,
    pattern: Pattern,
}

impl View {
    #[doc(hidden)]
    pub fn new(ty: TensorType, pattern: Pattern) -> Self {
        debug_assert_eq!(ty.elements(), pattern.elements());
        Self { ty, pattern }
    }

    /// A whole variable, in row-major order.
    #[doc(hidden)]
    pub fn whole(variable: VariableId, ty: TensorType) -> Self {
        Self { pattern: Pattern::run(variable, 0..ty.elements()), ty }
    }

    pub fn ty(&self) -> &TensorType {
        &self.ty
    }

    pub fn dtype(&self) -> DType {
        self.ty.dtype
    }

    pub fn shape(&self) -> &[usize] {
        &self.ty.shape
    }

    pub fn len(&self) -> usize {
        self.ty.elements()
    }

    pub fn is_empty(&self) -> bool {
        self.pattern.is_empty()
    }

    #[doc(hidden)]
    pub fn pattern(&self) -> &Pattern {
        &self.pattern
    }

    #[doc(hidden)]
    pub fn blocks(&self) -> &[Block] {
        self.pattern.blocks()
    }

    #[doc(hidden)]
    pub fn with_variables(&self, rename: impl Fn(VariableId) -> VariableId) -> Self {
        Self { ty: self.ty.clone(), pattern: self.pattern.with_variables(rename) }
    }

    pub fn reshape(&self, shape: &[usize]) -> Self {
        assert_eq!(self.len(), shape.iter().product(), "a reshape keeps the number of elements");
        Self { ty: TensorType::new(self.dtype(), shape), pattern: self.pattern.clone() }
    }

    pub fn flatten(&self) -> Self {
        self.reshape(&[self.len()])
    }

    /// The flat view of the positions that `order` lists.
    #[doc(hidden)]
    pub fn reorder(&self, order: &Pattern) -> Self {
        Self::new(TensorType::new(self.dtype(), [order.elements()]), order.then(&self.pattern))
    }

    fn strided(&self, shape: &[usize], start: usize, steps: impl IntoIterator<Item = i64>) -> Self {
        let pattern = Pattern::strided(shape, start as i64, steps).then(&self.pattern);
        Self::new(TensorType::new(self.dtype(), shape), pattern)
    }

    fn steps(&self) -> Vec<i64> {
        row_major_strides(self.shape()).into_iter().map(|step| step as i64).collect()
    }

    pub fn slice(&self, axis: usize, range: Range<usize>) -> Self {
        self.step_slice(axis, range.start, 1, range.len())
    }

    /// `count` indices along an axis, `step` apart. The step may be negative or zero.
    pub fn step_slice(&self, axis: usize, start: usize, step: i64, count: usize) -> Self {
        let (mut shape, mut steps) = (self.shape().to_vec(), self.steps());
        let start = start * steps[axis] as usize;
        shape[axis] = count;
        steps[axis] *= if count > 1 { step } else { 1 };
        self.strided(&shape, start, steps)
    }

    /// One range of each axis.
    pub fn crop(&self, ranges: &[Range<usize>]) -> Self {
        let (shape, steps): (Vec<_>, _) = (ranges.iter().map(Range::len).collect(), self.steps());
        let start =
            ranges.iter().zip(&steps).map(|(range, &step)| range.start * step as usize).sum();
        self.strided(&shape, start, steps)
    }

    /// Axis `i` of the result is axis `order[i]` of this view.
    pub fn transpose(&self, order: &[usize]) -> Self {
        let shape: Vec<_> = order.iter().map(|&axis| self.shape()[axis]).collect();
        let steps = self.steps();
        self.strided(&shape, 0, order.iter().map(|&axis| steps[axis]))
    }

    /// Moves the listed axes to the end, and flattens to `[others, listed]`.
    pub fn matrix(&self, last: &[usize]) -> Self {
        let others: Vec<_> = (0..self.shape().len()).filter(|axis| !last.contains(axis)).collect();
        let size = |axes: &[usize]| axes.iter().map(|&axis| self.shape()[axis]).product();
        self.transpose(&[&others, last].concat()).reshape(&[size(&others), size(last)])
    }

    /// Repeats axes of length 1, and adds leading axes, as NumPy does.
    pub fn broadcast(&self, shape: &[usize]) -> Self {
        if shape == self.shape() {
            return self.clone();
        }
        let added = core::iter::repeat_n(0, shape.len() - self.shape().len());
        let own =
            self.shape().iter().zip(self.steps()).map(|(&n, step)| if n == 1 { 0 } else { step });
        self.strided(shape, 0, added.chain(own))
    }

    pub fn concat(parts: &[View], axis: usize) -> Self {
        let mut ty = parts[0].ty.clone();
        ty.shape[axis] = parts.iter().map(|part| part.shape()[axis]).sum();
        let rows = ty.shape[..axis].iter().product::<usize>() as i64;
        let row_len = |shape: &[usize]| shape[axis..].iter().product::<usize>() as i64;
        let (mut blocks, mut offset) = (Vec::new(), 0);
        for part in parts.iter().filter(|part| !part.is_empty()) {
            let len = row_len(part.shape());
            let strides = [
                Stride { size: rows, from: row_len(&ty.shape), to: len },
                Stride { size: len, from: 1, to: 1 },
            ];
            part.pattern.look_up(&Block::new(VariableId(0), offset, 0, strides), &mut blocks);
            offset += len;
        }
        Self::new(ty, blocks.into_iter().collect())
    }

    /// Copies its elements out of the variables' buffers. One that is a whole buffer shares it.
    #[doc(hidden)]
    pub fn read<'a>(&self, buffer_of: impl Fn(VariableId) -> &'a Arc<Buffer> + Sync) -> Array {
        let is_tight = |buffer: &Buffer| {
            buffer.len() == self.ty.bytes() && buffer.capacity() < buffer.len() + 8
        };
        let whole = self.pattern.as_run().map(|run| buffer_of(run.variable));
        if let Some(buffer) = whole.filter(|buffer| is_tight(buffer)) {
            return Array::from_parts(self.ty.clone(), buffer.clone());
        }
        let mut data = Buffer::zeroed(self.ty.bytes());
        self.gather(buffer_of, &mut data);
        Array::from_parts(self.ty.clone(), data.into())
    }

    /// Copies its elements into `target`. Each of the host's threads takes a stretch of a large one.
    pub(super) fn gather<'a>(
        &self,
        buffer_of: impl Fn(VariableId) -> &'a Arc<Buffer> + Sync,
        target: &mut [u8],
    ) {
        let size = self.dtype().size();
        parallel::by_stretches(target, |start, stretch| {
            let is_part = stretch.len() < self.ty.bytes();
            let part =
                is_part.then(|| self.pattern.stretch(start / size..(start + stretch.len()) / size));
            for block in part.as_deref().unwrap_or(self.blocks()) {
                block.gather(size, buffer_of(block.variable), stretch);
            }
        });
    }

    /// Applies view operations to arrays on the host.
    #[doc(hidden)]
    pub fn of_arrays(arrays: &[Array], make: impl FnOnce(&[View]) -> View) -> Array {
        let types = arrays.iter().map(Array::ty);
        make(&Self::placeholders(types)).read(|variable| arrays[variable.index()].buffer())
    }

    /// Views of imagined variables 0, 1, 2 and so on.
    #[doc(hidden)]
    pub fn placeholders<'a>(types: impl IntoIterator<Item = &'a TensorType>) -> Vec<View> {
        (0..).zip(types).map(|(id, ty)| Self::whole(VariableId(id), ty.clone())).collect()
    }
}
