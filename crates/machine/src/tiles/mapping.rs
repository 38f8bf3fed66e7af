//! Which tile holds each element of a variable.

use super::pattern::Block;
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
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Mapping {
    intervals: Arc<[Interval]>,
    fingerprint: u64,
    tiles: Range<u32>,
    /// Intervals for each element.
    density: f32,
}

impl Eq for Mapping {}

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
        let tiles = hull(intervals.iter().map(|interval| interval.tile..interval.tile + 1));
        let density = intervals.len() as f32 / end.max(1) as f32;
        Self { intervals: intervals.into(), fingerprint, tiles, density }
    }
}

pub(super) fn push_merged(intervals: &mut Vec<Interval>, next: Interval) {
    match intervals.last_mut() {
        Some(last) if last.tile == next.tile && last.end == next.begin => last.end = next.end,
        _ => intervals.push(next),
    }
}

impl Mapping {
    pub fn intervals(&self) -> &[Interval] {
        &self.intervals
    }

    /// From the first tile that holds any of it, to the last.
    pub fn tiles(&self) -> Range<u32> {
        self.tiles.clone()
    }

    /// The same, some tiles further on.
    pub fn shifted(&self, by: u32) -> Self {
        self.intervals.iter().map(|own| (own.tile + by, own.range().len())).collect()
    }

    pub fn elements(&self) -> usize {
        self.intervals.last().map_or(0, |last| last.end)
    }

    /// The number of the first interval that ends after an offset.
    #[inline]
    fn first_past(&self, offset: usize) -> usize {
        // Most mappings are nearly even, so the search starts where an even one would have it, and widens.
        let all = &self.intervals[..];
        let is_before = |interval: &Interval| interval.end <= offset;
        let guess = ((offset as f32 * self.density) as usize).min(all.len());
        let (mut low, mut high, mut stride) = (guess, guess, 1);
        while low > 0 && !is_before(&all[low - 1]) {
            (high, low, stride) = (low - 1, low.saturating_sub(stride), 2 * stride);
        }
        while high < all.len() && is_before(&all[high]) {
            (low, high, stride) = (high + 1, all.len().min(high + stride), 2 * stride);
        }
        low + all[low..high].partition_point(is_before)
    }

    /// The parts of its intervals that lie in a range.
    pub fn within(&self, range: Range<usize>) -> impl Iterator<Item = Interval> + '_ {
        let first = self.first_past(range.start);
        let touching = self.intervals[first..].iter().take_while(move |i| i.begin < range.end);
        touching.map(move |i| Interval {
            begin: i.begin.max(range.start),
            end: i.end.min(range.end),
            ..*i
        })
    }

    /// Gives each tile that some ranges meet, with its count.
    pub(super) fn count_in(
        &self,
        ranges: impl Iterator<Item = Range<usize>>,
        mut visit: impl FnMut(u32, usize),
    ) {
        let mut next = 0;
        for Range { mut start, end } in ranges {
            // A tile that sums partials reads a little of each interval in turn.
            if !self.intervals.get(next).is_some_and(|own| own.range().contains(&start)) {
                next = self.first_past(start);
            }
            while let Some(own) = self.intervals.get(next).filter(|_| start < end) {
                visit(own.tile, own.end.min(end) - start);
                start = own.end;
                next += 1;
            }
        }
    }

    pub(super) fn interval_at(&self, offset: i64) -> Option<&Interval> {
        self.intervals.get(self.first_past(offset as usize))
    }

    /// Walks the positions of a block of a footprint in order, giving each tile met and its count.
    /// The cost follows the intervals met, not the elements.
    pub(super) fn count_by_tile(&self, block: &Block, mut visit: impl FnMut(u32, usize)) {
        let (mut counted, total) = (0, block.elements());
        if block.is_dense() {
            let run = block.position as usize..block.end() as usize;
            return self.count_in([run].into_iter(), visit);
        }
        while counted < total {
            let Some(interval) = self.interval_at(block.select(counted).0) else { return };
            let through = block.rank(interval.end as i64);
            visit(interval.tile, (through - counted) as usize);
            counted = through;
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

/// The least range that holds some others.
pub fn hull(ranges: impl IntoIterator<Item = Range<u32>>) -> Range<u32> {
    let ranges = ranges.into_iter().filter(|range| !range.is_empty());
    ranges.reduce(|all, next| all.start.min(next.start)..all.end.max(next.end)).unwrap_or(0..0)
}
