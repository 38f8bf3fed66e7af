//! Which tile holds each element of a view.

use super::mapping::push_merged;
use super::pattern::{Block, Pattern, Stride, VariableId, footprint};
use super::{Interval, Mapping, Variable, View};
use crate::prelude::*;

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

    /// Its blocks at some ranges of positions.
    pub(super) fn blocks_at(&self, ranges: &[Range<usize>]) -> Vec<Block> {
        let mut blocks = Vec::new();
        for range in ranges.iter().filter(|range| !range.is_empty()) {
            let wanted = Block::run(VariableId(0), range.start, range.start, range.len());
            self.pattern().look_up(&wanted, &mut blocks);
        }
        blocks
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
            let ranges = ranges.iter().map(|range| base + range.start..base + range.end);
            return mapping.count_in(ranges, visit);
        }
        for part in footprint(&self.blocks_at(ranges)) {
            variables[part.variable.index()].mapping.count_by_tile(&part, &mut visit);
        }
    }
}
