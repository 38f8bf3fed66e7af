//! Cuts runs of elements into parts for tiles or workers.

use crate::prelude::*;
use crate::tiles::pattern::Block;
use crate::tiles::{VariableId, View, WORKERS};

/// PopLibs' rule for cutting: whole grains, about equal, and not too few elements in a part.
#[derive(Clone, Copy, Debug)]
pub struct Split {
    pub grain: usize,
    /// How many parts are wanted. `least` may make them fewer, and `most` more.
    pub parts: usize,
    pub least: usize,
    pub most: usize,
    /// A longer piece of one region is cut again, within its part.
    pub most_per_region: usize,
}

impl Split {
    pub fn new(grain: usize, parts: usize, least: usize) -> Self {
        Self { grain, parts, least, most: usize::MAX, most_per_region: usize::MAX }
    }

    pub fn between_workers(grain: usize, least: usize) -> Self {
        Self::new(grain, WORKERS, least)
    }

    /// Cuts the one region `0..len`.
    pub fn range(self, len: usize) -> impl ExactSizeIterator<Item = Range<usize>> {
        let grains = len.div_ceil(self.grain);
        let mut per_part = grains.div_ceil(self.parts).min(self.most / self.grain).max(1);
        if self.least > 0 {
            let most_parts = (grains / self.least.div_ceil(self.grain)).max(1);
            per_part = per_part.max(grains.div_ceil(most_parts));
        }
        let parts = grains.div_ceil(per_part);
        let edge =
            move |part: usize| (part as u64 * grains as u64 / parts as u64) as usize * self.grain;
        (0..parts).map(move |part| edge(part)..edge(part + 1).min(len))
    }

    /// Cuts regions of the given lengths, taken in order. Each part lists pieces: the number of a
    /// region, and a range of it.
    pub fn regions(self, lens: &[usize]) -> Vec<Vec<(usize, Range<usize>)>> {
        let longest = (self.most_per_region / self.grain).max(1) * self.grain;
        let (mut region, mut used) = (0, 0);
        let pieces_of = |part: Range<usize>| {
            let (mut pieces, mut wanted) = (Vec::new(), part.len());
            while wanted > 0 {
                while used == lens[region] {
                    (region, used) = (region + 1, 0);
                }
                let taken = wanted.min(lens[region] - used).min(longest);
                pieces.push((region, used..used + taken));
                (used, wanted) = (used + taken, wanted - taken);
            }
            pieces
        };
        self.range(lens.iter().sum()).map(pieces_of).collect()
    }
}

/// Sorts some intervals of a view by where they lie in memory. Each region that comes back is a
/// sequence of intervals of the view that is contiguous in one variable.
pub fn sorted_contiguous_regions(
    view: &View,
    intervals: &[Range<usize>],
) -> Vec<Vec<Range<usize>>> {
    let mut blocks = Vec::new();
    for range in intervals.iter().filter(|range| !range.is_empty()) {
        view.pattern().look_up(
            &Block::run(VariableId(0), range.start, range.start, range.len()),
            &mut blocks,
        );
    }
    let mut runs = Vec::new();
    for block in &blocks {
        block.for_each_line(|position, address, line| {
            let (count, len) =
                if (line.from, line.to) == (1, 1) { (1, line.size) } else { (line.size, 1) };
            runs.extend(
                (0..count).map(|i| {
                    (block.variable, address + i * line.to, position + i * line.from, len)
                }),
            );
        });
    }
    runs.sort_unstable();
    let regions = runs.chunk_by(|a, b| a.0 == b.0 && a.1 + a.3 == b.1);
    let interval =
        |&(_, _, position, len): &(_, _, i64, i64)| position as usize..(position + len) as usize;
    regions.map(|region| region.iter().map(interval).collect()).collect()
}

/// Gives each of `takers` in turn up to an equal share, rounded up. The last may get less or none.
pub fn deal_in_turn(count: usize, takers: usize) -> impl Iterator<Item = usize> {
    let share = count.div_ceil(takers);
    (0..takers).map(move |taker| count.saturating_sub(taker * share).min(share))
}
