//! Cuts a tensor into a grid of boxes, and orders its elements box by box.

use crate::numeric::{DType, TensorType, row_major_strides};
use crate::prelude::*;
use crate::tiles::pattern::{Block, Pattern, Stride};
use crate::tiles::{Builder, VariableId, View};

/// Boxes of one size: the whole ones, or those cut short along some axes.
struct Family<const N: usize> {
    first: [usize; N],
    counts: [usize; N],
    extents: [usize; N],
    start: usize,
}

/// One box of a [`Blocking`].
#[derive(Clone)]
pub struct Cell<const N: usize> {
    pub index: [usize; N],
    pub extents: [usize; N],
    /// Where its elements come in the order.
    pub range: Range<usize>,
}

pub struct Blocking<const N: usize> {
    shape: [usize; N],
    size: [usize; N],
    families: Vec<Family<N>>,
}

impl<const N: usize> Blocking<N> {
    /// Boxes of `size`, but for a shorter last one along each axis.
    pub fn new(shape: [usize; N], size: [usize; N]) -> Self {
        let (mut families, mut start) = (Vec::new(), 0);
        for short_axes in 0..1 << N {
            let pick =
                |short: &dyn Fn(usize) -> usize, whole: &dyn Fn(usize) -> usize| -> [usize; N] {
                    core::array::from_fn(|axis| {
                        if short_axes >> axis & 1 == 1 { short(axis) } else { whole(axis) }
                    })
                };
            let first = pick(&|axis| shape[axis] / size[axis], &|_| 0);
            let counts = pick(&|_| 1, &|axis| shape[axis] / size[axis]);
            let extents = pick(&|axis| shape[axis] % size[axis], &|axis| size[axis]);
            let elements: usize = counts.iter().chain(&extents).product();
            families.extend((elements > 0).then_some(Family { first, counts, extents, start }));
            start += elements;
        }
        Self { shape, size, families }
    }

    pub fn shape(&self) -> &[usize; N] {
        &self.shape
    }

    pub fn len(&self) -> usize {
        self.shape.iter().product()
    }

    /// For storage that holds each box `copies` times in a row: takes a place in the order, and then
    /// a copy, to its address.
    pub fn interleaved(&self, copies: usize) -> Pattern {
        let copies = copies as i64;
        let block = |family: &Family<N>| {
            let [count, len] =
                [family.counts, family.extents].map(|sizes| sizes.iter().product::<usize>() as i64);
            let strides = [
                Stride { size: count, from: len * copies, to: len * copies },
                Stride { size: len, from: copies, to: 1 },
                Stride { size: copies, from: 1, to: len },
            ];
            let start = family.start as i64 * copies;
            Block::new(VariableId(0), start, start, strides)
        };
        self.families.iter().map(block).collect()
    }

    /// How many boxes there are along each axis.
    pub fn grid(&self) -> [usize; N] {
        core::array::from_fn(|axis| self.shape[axis].div_ceil(self.size[axis]))
    }

    /// Takes each place in the order to a row-major position.
    pub fn order(&self) -> Pattern {
        let steps = row_major_strides(&self.shape);
        let block = |family: &Family<N>| {
            let sizes = [family.counts, family.extents].concat();
            let jumps =
                (0..N).map(|axis| self.size[axis] * steps[axis]).chain(steps.iter().copied());
            let strides = (sizes.iter().zip(row_major_strides(&sizes)).zip(jumps)).map(
                |((&size, from), to)| Stride {
                    size: size as i64,
                    from: from as i64,
                    to: to as i64,
                },
            );
            let corner: usize =
                (0..N).map(|axis| family.first[axis] * self.size[axis] * steps[axis]).sum();
            Block::new(VariableId(0), family.start as i64, corner as i64, strides)
        };
        self.families.iter().map(block).collect()
    }

    /// Every box, in the order.
    pub fn cells(&self) -> impl Iterator<Item = Cell<N>> + '_ {
        self.families.iter().flat_map(|family| {
            let len: usize = family.extents.iter().product();
            (0..family.counts.iter().product()).map(move |number: usize| {
                let (mut index, mut rest) = (family.first, number);
                for axis in (0..N).rev() {
                    index[axis] += rest % family.counts[axis];
                    rest /= family.counts[axis];
                }
                let start = family.start + number * len;
                Cell { index, extents: family.extents, range: start..start + len }
            })
        })
    }

    /// Where the elements of the box at `index` come in the order.
    pub fn range(&self, index: [usize; N]) -> Range<usize> {
        let holds = |family: &&Family<N>| {
            (0..N).all(|axis| {
                (family.first[axis]..family.first[axis] + family.counts[axis])
                    .contains(&index[axis])
            })
        };
        self.families.iter().find(holds).map_or(0..0, |family| {
            let number = (0..N).fold(0, |number, axis| {
                number * family.counts[axis] + index[axis] - family.first[axis]
            });
            let len: usize = family.extents.iter().product();
            family.start + number * len..family.start + (number + 1) * len
        })
    }

    /// A variable stored box by box. `shares` deals a box's elements out to tiles.
    pub fn variable<S: IntoIterator<Item = (u32, usize)>>(
        &self,
        builder: &mut Builder,
        name: &str,
        dtype: DType,
        shares: impl Fn(Cell<N>) -> S,
    ) -> View {
        let mapping = self.cells().flat_map(shares).collect();
        builder.packed_variable(name, TensorType::new(dtype, self.shape), &self.order(), mapping)
    }
}
