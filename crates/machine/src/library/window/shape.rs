//! The sizes of a convolution or a pool, whole or on one tile.
//!
//! Every field has three axes, and channels come last:
//!
//! ```text
//! input    [batch, depth, height, width, groups, inputs]
//! weights  [kernel depth, height, width, groups, inputs, outputs]
//! result   [batch, depth, height, width, groups, outputs]
//! ```

use super::Slide;
use crate::library::product::search::block_lengths;
use crate::prelude::*;
use crate::tiles::{Member, View};

/// The axes that can be cut: the result's six, and then the four that are summed over.
pub const AXES: usize = 10;
pub const BATCH: usize = 0;
pub const FIELD: [usize; 3] = [1, 2, 3];
pub const GROUPS: usize = 4;
pub const OUTPUTS: usize = 5;
pub const KERNEL: [usize; 3] = [6, 7, 8];
pub const INPUTS: usize = 9;
pub const WEIGHT_AXES: [usize; 6] = [KERNEL[0], KERNEL[1], KERNEL[2], GROUPS, INPUTS, OUTPUTS];

/// A number for each of the axes.
pub type Sizes = [usize; AXES];

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Shape {
    pub batch: usize,
    pub field: [Slide; 3],
    pub groups: usize,
    /// The channels of one group.
    pub inputs: usize,
    pub outputs: usize,
}

pub fn product(sizes: &[usize]) -> u64 {
    sizes.iter().map(|&size| size as u64).product()
}

/// The first six of some sizes, which are the result's.
pub fn of_result(sizes: &Sizes) -> [usize; 6] {
    core::array::from_fn(|axis| sizes[axis])
}

/// Puts a view's second axis last, and gives it another shape.
pub fn channels_last(view: &View, shape: &[usize]) -> View {
    view.matrix(&[1]).reshape(shape)
}

/// Undoes [`channels_last`], given the shape that is wanted.
pub fn channels_second(view: &View, shape: &[usize]) -> View {
    let positions = shape[2..].iter().product();
    view.reshape(&[shape[0], positions, shape[1]]).transpose(&[0, 2, 1]).reshape(shape)
}

impl Shape {
    /// `field` has one to three axes, and `channels` are the groups, and the inputs and outputs of each.
    pub fn new(batch: usize, field: &[Slide], [groups, inputs, outputs]: [usize; 3]) -> Self {
        let mut all = [Slide::pointwise(1); 3];
        all[3 - field.len()..].copy_from_slice(field);
        Self { batch, field: all, groups, inputs, outputs }
    }

    pub fn sizes(&self) -> Sizes {
        let Self { batch, field: [d, h, w], groups, inputs, outputs } = *self;
        [batch, d.output, h.output, w.output, groups, outputs, d.kernel, h.kernel, w.kernel, inputs]
    }

    pub fn input(&self) -> [usize; 6] {
        let [depth, height, width] = self.field.map(|slide| slide.input);
        [self.batch, depth, height, width, self.groups, self.inputs]
    }

    pub fn positions(&self) -> usize {
        self.sizes()[..GROUPS].iter().product()
    }

    pub fn taps(&self) -> usize {
        self.field.iter().map(|slide| slide.kernel).product()
    }

    pub fn is_pointwise(&self) -> bool {
        self.field.iter().all(Slide::is_pointwise)
    }

    /// The box of the input that a range of each axis reads, and the work on that box.
    pub fn part(&self, ranges: &[Range<usize>; AXES]) -> ([Range<usize>; 6], Self) {
        let [(depth, d), (height, h), (width, w)] = [0, 1, 2]
            .map(|axis| self.field[axis].part(&ranges[FIELD[axis]], &ranges[KERNEL[axis]]));
        let [batch, groups, inputs] = [BATCH, GROUPS, INPUTS].map(|axis| ranges[axis].clone());
        let part =
            Self::new(batch.len(), &[d, h, w], [groups.len(), inputs.len(), ranges[OUTPUTS].len()]);
        ([batch, depth, height, width, groups, inputs], part)
    }

    /// The work of a block of these sizes that is far from the edges.
    pub fn largest_part(&self, block: &Sizes) -> Self {
        let field = [0, 1, 2].map(|axis| {
            let slide = self.field[axis];
            let [output, kernel] = [block[FIELD[axis]], block[KERNEL[axis]]];
            Slide { input: slide.longest_halo(output, kernel), kernel, output, ..slide }
        });
        Self::new(block[BATCH], &field, [block[GROUPS], block[INPUTS], block[OUTPUTS]])
    }

    /// A few good blocks of the batch and the field for this many tiles: with few positions, a small halo or long rows.
    pub fn position_blocks(&self, sizes: &Sizes, tiles: usize) -> Vec<[usize; 4]> {
        let mut blocks = vec![(*sizes, tiles)];
        for axis in BATCH..FIELD[2] {
            let cuts = |(block, tiles): (Sizes, usize)| {
                block_lengths(sizes[axis], &[1], tiles).into_iter().map(move |length| {
                    let mut block = block;
                    block[axis] = length;
                    (block, tiles / sizes[axis].div_ceil(length))
                })
            };
            blocks = blocks.into_iter().flat_map(cuts).collect();
        }
        let mut scored = Vec::with_capacity(blocks.len());
        for (mut block, tiles) in blocks {
            block[FIELD[2]] = sizes[FIELD[2]].div_ceil(tiles);
            let positions = product(&block[..GROUPS]);
            let halo = product(&self.largest_part(&block).input()[..GROUPS]);
            let rows = product(&block[..FIELD[2]]);
            let scores =
                [(positions, halo), (halo + positions, rows), (positions + 4 * rows, halo)];
            scored.push((scores, core::array::from_fn(|axis| block[axis])));
        }
        let mut best = Vec::new();
        for aim in 0..3 {
            let winner =
                scored.iter().min_by_key(|(scores, _)| scores[aim]).map(|&(_, block)| block);
            best.extend(winner.filter(|block| !best.contains(block)));
        }
        best
    }

    /// Visits each position of the result with what it reads: pairs of a tap and a position of the input.
    pub fn for_each_window(&self, mut visit: impl FnMut(usize, &[(usize, usize)])) {
        let [depths, heights, widths]: [Vec<Vec<_>>; 3] = self
            .field
            .map(|slide| (0..slide.output).map(|output| slide.reads(output).collect()).collect());
        let [d, h, w] = self.field;
        let mut window = Vec::new();
        let mut position = 0;
        for sample in 0..self.batch {
            for (depth, height) in
                depths.iter().flat_map(|depth| heights.iter().map(move |height| (depth, height)))
            {
                for width in &widths {
                    window.clear();
                    for &(plane_tap, plane) in depth {
                        for &(row_tap, row) in height {
                            let taps = (plane_tap * h.kernel + row_tap) * w.kernel;
                            let start = ((sample * d.input + plane) * h.input + row) * w.input;
                            window.extend(
                                width.iter().map(|&(tap, column)| (taps + tap, start + column)),
                            );
                        }
                    }
                    visit(position, &window);
                    position += 1;
                }
            }
        }
    }

    pub fn members(&self) -> Vec<(&'static str, Member)> {
        let table =
            |size: fn(&Slide) -> usize| Member::Table(self.field.iter().map(size).collect());
        vec![
            ("batch", Member::Count(self.batch)),
            ("groups", Member::Count(self.groups)),
            ("halo_box", table(|slide| slide.input)),
            ("kernel", table(|slide| slide.kernel)),
            ("block", table(|slide| slide.output)),
        ]
    }
}
