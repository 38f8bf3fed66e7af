//! The elements around its block that a tile also reads.

use super::cut::Part;
use std::ops::Range;
use tilescope_core::graph::Region;
use tilescope_core::tiles::View;

/// What lies beyond the tensor's ends.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Border {
    #[default]
    Zero,
    Edge,
    Wrap,
}

#[derive(Clone, Debug, Default)]
pub struct Halo {
    /// On both sides of each axis that is cut, or empty for none. None is wider than its axis.
    pub widths: Vec<usize>,
    pub border: Border,
}

/// A range with a width on both sides: how many indices lie before the axis, those in it, and how
/// many lie after.
fn widened(range: &Range<usize>, width: usize, length: usize) -> (usize, Range<usize>, usize) {
    let within = range.start.saturating_sub(width)..length.min(range.end + width);
    (width.saturating_sub(range.start), within, (range.end + width).saturating_sub(length))
}

impl Halo {
    pub fn needs_zeros(&self) -> bool {
        self.border == Border::Zero && self.widths.iter().any(|&width| width > 0)
    }

    /// A block with its halo. `zero` gives a view of one zero.
    pub fn around(&self, part: &Part, view: &View, zero: impl Fn() -> View) -> View {
        if self.widths.is_empty() {
            return part.of(view);
        }
        let mut view = view.clone();
        for (axis, (range, &width)) in part.ranges.iter().zip(&self.widths).enumerate() {
            let length = view.shape()[axis];
            let (before, within, after) = widened(range, width, length);
            let beyond = |count: usize, nearest: usize, wrapped: usize| match self.border {
                Border::Edge => view.step_slice(axis, nearest, 0, count),
                Border::Wrap => view.slice(axis, wrapped..wrapped + count),
                Border::Zero => {
                    let mut shape = view.shape().to_vec();
                    shape[axis] = count;
                    zero().reshape(&[]).broadcast(&shape)
                }
            };
            let pieces = [
                (before > 0).then(|| beyond(before, 0, length - before)),
                Some(view.slice(axis, within)),
                (after > 0).then(|| beyond(after, length - 1, 0)),
            ];
            view = View::concat(&Vec::from_iter(pieces.into_iter().flatten()), axis);
        }
        view
    }

    /// All that is within the halo's reach of some regions of a tensor.
    pub fn reach(&self, mut regions: Vec<Region>, shape: &[usize]) -> Vec<Region> {
        for (axis, &width) in self.widths.iter().enumerate() {
            let length = shape[axis];
            let widen = |region: &Region| {
                let (before, within, after) = widened(&region.0[axis], width, length);
                let ranges = [within, length - before..length, 0..after].map(|range| {
                    let mut piece = region.clone();
                    piece.0[axis] = range;
                    piece
                });
                ranges.into_iter().take(if self.border == Border::Wrap { 3 } else { 1 })
            };
            regions = regions.iter().flat_map(widen).filter(|own| !own.is_empty()).collect();
        }
        regions
    }
}
