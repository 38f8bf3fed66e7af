//! Boxes of a tensor's elements, as region maps take and give them.

use crate::diagnostic::joined;
use crate::numeric::row_major_strides;
use crate::prelude::*;
use crate::tiles::pattern::{Block, Pattern, Stride};
use core::fmt;

/// A pattern that needs more boxes than this is given as a box that holds it.
const MOST_BOXES: usize = 4096;

/// One range for each axis.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Region(pub Vec<Range<usize>>);

impl Region {
    pub fn whole(shape: &[usize]) -> Self {
        Self(shape.iter().map(|&size| 0..size).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.iter().any(Range::is_empty)
    }

    pub fn contains(&self, other: &Self) -> bool {
        self.0
            .iter()
            .zip(&other.0)
            .all(|(own, other)| own.start <= other.start && other.end <= own.end)
    }

    /// The least box that holds them all.
    pub fn hull(regions: &[Self]) -> Option<Self> {
        regions.iter().cloned().reduce(|a, b| {
            Self(a.0.iter().zip(b.0).map(|(a, b)| a.start.min(b.start)..a.end.max(b.end)).collect())
        })
    }

    /// Takes each of its positions in a tensor of this shape to itself.
    pub fn positions(&self, shape: &[usize]) -> Pattern {
        let axes = self.0.iter().zip(row_major_strides(shape));
        let start = axes.clone().map(|(range, step)| range.start * step).sum::<usize>() as i64;
        let strides = axes.map(|(range, step)| Stride {
            size: range.len() as i64,
            from: step as i64,
            to: step as i64,
        });
        [Block::new(Default::default(), start, start, strides)].into_iter().collect()
    }

    /// The boxes that the positions of some blocks make up.
    pub fn covering(blocks: &[Block], shape: &[usize]) -> Vec<Self> {
        let steps = row_major_strides(shape);
        let between = |first: usize, last: usize| {
            let range =
                |(&step, &size): (&usize, &usize)| first / step % size..last / step % size + 1;
            Self(steps.iter().zip(shape).map(range).collect())
        };
        let own = |position: i64, strides: &[Stride]| {
            Block::new(
                Default::default(),
                position,
                position,
                strides.iter().map(|s| Stride { to: s.from, ..*s }),
            )
        };
        let mut pending: Vec<_> =
            blocks.iter().rev().map(|block| own(block.position, &block.strides)).collect();
        let mut boxes = Vec::new();
        while let Some(block) = pending.pop() {
            let (first, end) = (block.position as usize, block.end() as usize);
            let mut candidate = between(first, end - 1);
            if !candidate.is_empty() && candidate.positions(shape).blocks() == [block.clone()] {
                boxes.push(candidate);
            } else if block.is_run() {
                // Cut at the coarsest boundary inside it.
                let cuts =
                    steps.iter().flat_map(|&step| [first.next_multiple_of(step), end - end % step]);
                let cut =
                    cuts.into_iter().find(|&cut| first < cut && cut < end).unwrap_or(first + 1);
                pending.extend(
                    [cut..end, first..cut]
                        .map(|run| Block::run(block.variable, run.start, run.start, run.len())),
                );
            } else if boxes.len() + pending.len() + block.strides[0].size as usize > MOST_BOXES {
                let moving = candidate
                    .0
                    .iter()
                    .position(|range| range.len() != 1)
                    .map_or(0, |axis| axis + 1);
                candidate.0.splice(moving.., shape[moving..].iter().map(|&size| 0..size));
                boxes.push(candidate);
            } else {
                let outer = block.strides[0];
                pending.extend(
                    (0..outer.size)
                        .rev()
                        .map(|i| own(block.position + i * outer.from, &block.strides[1..])),
                );
            }
        }
        boxes
    }
}

impl fmt::Display for Region {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "[{}]",
            joined(self.0.iter().map(|range| format!("{}:{}", range.start, range.end)), ", ")
        )
    }
}
