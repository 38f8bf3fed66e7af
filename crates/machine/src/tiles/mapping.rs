//! Which tile holds each element, of a variable and of a view.

use super::pattern::{Block, Pattern, Stride, VariableId, footprint};
use super::{Variable, View};
use crate::prelude::*;
use core::hash::{Hash, Hasher};

/// Elements `begin..end` are on `tile`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Interval {
    pub tile: u32,
    pub begin: usize,
    pub end: usize,
}

impl Interval {
    pub fn range(&self) -> Range<usize> {
        self.begin..self.end
    }
}

/// The tiles of a variable's elements, as consecutive intervals from 0. Cloning shares them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Mapping {
    intervals: Arc<[Interval]>,
    fingerprint: u64,
}

impl Hash for Mapping {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.fingerprint);
    }
}

/// From pairs of a tile and how many of the next elements it takes.
impl FromIterator<(u32, usize)> for Mapping {
    fn from_iter<I: IntoIterator<Item = (u32, usize)>>(shares: I) -> Self {
        let (mut intervals, mut end) = (Vec::new(), 0);
        for (tile, count) in shares.into_iter().filter(|&(_, count)| count > 0) {
            push_merged(&mut intervals, Interval { tile, begin: end, end: end + count });
            end += count;
        }
        let fingerprint = intervals.iter().fold(0, |hash: u64, interval| {
            (hash ^ (u64::from(interval.tile) << 32 | interval.end as u64))
                .wrapping_mul(0x100_0000_01b3)
        });
        Self { intervals: intervals.into(), fingerprint }
    }
}

fn push_merged(intervals: &mut Vec<Interval>, next: Interval) {
    match intervals.last_mut() {
        Some(last) if last.tile == next.tile && last.end == next.begin => last.end = next.end,
        _ => intervals.push(next),
    }
}

impl Mapping {
    pub fn intervals(&self) -> &[Interval] {
        &self.intervals
    }

    pub fn elements(&self) -> usize {
        self.intervals.last().map_or(0, |last| last.end)
    }

    /// The parts of its intervals that lie in a range.
    pub fn within(&self, range: Range<usize>) -> impl Iterator<Item = Interval> + '_ {
        let first = self.intervals.partition_point(|interval| interval.end <= range.start);
        let touching = self.intervals[first..].iter().take_while(move |i| i.begin < range.end);
        touching.map(move |i| Interval {
            begin: i.begin.max(range.start),
            end: i.end.min(range.end),
            ..*i
        })
    }

    fn interval_at(&self, offset: i64) -> Option<&Interval> {
        self.intervals.get(self.intervals.partition_point(|interval| interval.end as i64 <= offset))
    }

    /// Walks the positions of a [`footprint`] block in order, giving each tile met and its count.
    /// The cost follows the intervals met, not the elements.
    pub(super) fn count_by_tile(&self, block: &Block, mut visit: impl FnMut(u32, usize)) {
        let (mut counted, total) = (0, block.elements());
        while counted < total {
            let Some(interval) = self.interval_at(block.select(counted).0) else { return };
            let through = block.rank(interval.end as i64);
            visit(interval.tile, (through - counted) as usize);
            counted = through;
        }
    }
}

/// A view's elements in the order in which they lie in memory, where each tile's are together.
#[derive(Clone, Debug)]
pub struct Packing {
    /// Takes each place in that order to a position of the view.
    pub order: Pattern,
    /// The tiles of the elements, in that order.
    pub mapping: Mapping,
}

impl View {
    /// An element that the view repeats may be listed fewer times than it occurs.
    #[doc(hidden)]
    pub fn packing(&self, variables: &[Variable]) -> Packing {
        let mut parts: Vec<Block> = self.blocks().iter().flat_map(Block::inverse).collect();
        // Variables come in the view's order, not their own, which depends on the schedule.
        let mut first_seen = hashbrown::HashMap::<VariableId, usize>::new();
        parts
            .iter()
            .enumerate()
            .for_each(|(index, part)| _ = first_seen.entry(part.variable).or_insert(index));
        parts.sort_by_key(|part| (first_seen[&part.variable], part.position));
        if let Some(first) = parts.first() {
            let mapping = &variables[first.variable.index()].mapping;
            let in_one = parts.iter().all(|part| part.variable == first.variable);
            if in_one && self.len() == mapping.elements() && !self.pattern().repeats() {
                return Packing { order: parts.into_iter().collect(), mapping: mapping.clone() };
            }
        }
        let (mut shares, mut order, mut place) = (Vec::new(), Vec::new(), 0);
        for part in &parts {
            let mapping = &variables[part.variable.index()].mapping;
            mapping.count_by_tile(part, |tile, count| shares.push((tile, count)));
            let mut inner = part.elements();
            let packed = part.strides.iter().map(|stride| {
                inner /= stride.size;
                Stride { from: inner, ..*stride }
            });
            order.push(Block::new(VariableId(0), place, part.address, packed));
            place += part.elements();
        }
        Packing { order: order.into_iter().collect(), mapping: shares.into_iter().collect() }
    }

    /// The tiles of its elements in row-major order, with neighbours on one tile merged.
    pub fn intervals(&self, variables: &[Variable]) -> Vec<Interval> {
        let mut found = Vec::new();
        for block in self.blocks() {
            let mapping = &variables[block.variable.index()].mapping;
            block.for_each_line(|position, address, line| {
                let mut step = 0;
                while step < line.size {
                    let at = address + step * line.to;
                    let Some(home) = mapping.interval_at(at) else { return };
                    let staying = match line.to {
                        _ if line.from != 1 => 1,
                        0 => line.size,
                        to if to > 0 => (home.end as i64 - 1 - at) / to + 1,
                        to => (home.begin as i64 - at) / to + 1,
                    };
                    let count = staying.min(line.size - step);
                    let begin = (position + step * line.from) as usize;
                    let end = begin + count as usize;
                    push_merged(&mut found, Interval { tile: home.tile, begin, end });
                    step += count;
                }
            });
        }
        found.sort_unstable_by_key(|interval| interval.begin);
        let mut merged = Vec::with_capacity(found.len());
        found.into_iter().for_each(|interval| push_merged(&mut merged, interval));
        merged
    }

    /// Visits the tiles that hold the elements at some ranges of positions, with how many each
    /// holds. An element counts once, however often it occurs.
    #[doc(hidden)]
    pub fn count_by_tile(
        &self,
        ranges: &[Range<usize>],
        variables: &[Variable],
        mut visit: impl FnMut(u32, usize),
    ) {
        if let Some(run) = self.pattern().as_run() {
            let (mapping, base) = (&variables[run.variable.index()].mapping, run.address as usize);
            let homes = ranges
                .iter()
                .flat_map(|range| mapping.within(base + range.start..base + range.end));
            return homes.for_each(|home| visit(home.tile, home.end - home.begin));
        }
        let mut blocks = Vec::new();
        for range in ranges.iter().filter(|range| !range.is_empty()) {
            let wanted = Block::run(VariableId(0), range.start, range.start, range.len());
            self.pattern().look_up(&wanted, &mut blocks);
        }
        for part in footprint(&blocks) {
            variables[part.variable.index()].mapping.count_by_tile(&part, &mut visit);
        }
    }
}

/// Sorts ranges, drops empty ones, and joins those that touch.
pub fn merge_ranges(ranges: &mut Vec<Range<usize>>) {
    ranges.retain(|range| !range.is_empty());
    ranges.sort_unstable_by_key(|range| range.start);
    ranges.dedup_by(|next, last| {
        let joins = next.start <= last.end;
        if joins {
            last.end = last.end.max(next.end);
        }
        joins
    });
}
