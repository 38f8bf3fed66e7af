//! Derives what crosses between tiles from a step's connections and the mappings.
//!
//! A tile receives an element of an operand once, however many of its vertices use it.

use super::edge::Edge;
use super::pattern::{Block, footprint};
use super::{Action, ComputeSet, Field, Variable, View, Walk, merge_ranges};
use crate::prelude::*;
use alloc::collections::BTreeMap;
use smallvec::SmallVec;

/// Bytes that go from one tile to another in one step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Transfer {
    pub from: u32,
    pub to: u32,
    pub bytes: u64,
}

/// Tiles that hold elements, each with their bytes. A tile is listed for each message that it sends.
pub(super) type Homes = [(u32, u64)];

/// A tile, and the ranges of a view that it uses.
pub(super) type User = (u32, SmallVec<[Range<usize>; 1]>);

/// Which tiles use which ranges of one view.
pub(super) struct Usage {
    pub view: View,
    /// Whether the tiles produce these elements, rather than consume them.
    pub outward: bool,
    /// Whether a tile must have each range as one run.
    pub is_gathered: bool,
    /// Whether each group of users is sent its own copy of what it reads.
    pub has_halos: bool,
    /// Tiles that use the same elements are next to each other, so that they share one look-up.
    pub users: Vec<User>,
}

impl Usage {
    fn new(view: View, outward: bool, walk: Walk, mut users: Vec<User>) -> Self {
        let is_gathered = match walk {
            Walk::Runs | Walk::Halos => true,
            Walk::Repeats => !view.blocks().iter().any(Block::repeats),
            Walk::Strides => false,
        };
        if let Some(row) = repeated_row(&view).filter(|_| !is_gathered) {
            for range in users.iter_mut().flat_map(|(_, ranges)| ranges) {
                let start = range.start % row;
                *range = if range.len() >= row { 0..row } else { start..start + range.len() };
            }
        }
        users.sort_by_key(|(_, ranges)| (ranges[0].start, ranges[0].end));
        Self { view, outward, is_gathered, has_halos: walk == Walk::Halos, users }
    }

    /// Leaves in `homes` those of some ranges, and gives the ranges' blocks unless the view is one run.
    pub fn find_homes(
        &self,
        ranges: &[Range<usize>],
        variables: &[Variable],
        homes: &mut Vec<(u32, u64)>,
    ) -> Option<Vec<Block>> {
        let size = self.view.dtype().size() as u64;
        homes.clear();
        let mut add = |home, count: usize| homes.push((home, count as u64 * size));
        if self.view.pattern().as_run().is_some() {
            self.view.count_by_tile(ranges, variables, add);
            return None;
        }
        let blocks = self.view.blocks_at(ranges);
        let parts = match self.has_halos {
            true => blocks.iter().flat_map(Block::inverse).collect(),
            false => footprint(&blocks),
        };
        for part in parts {
            variables[part.variable.index()].mapping.count_by_tile(&part, &mut add);
        }
        Some(blocks)
    }

    /// Each group of users that have the same ranges.
    pub fn groups(&self) -> impl Iterator<Item = &[User]> {
        self.users.chunk_by(|a, b| a.1 == b.1)
    }

    /// The ranges that any tile uses.
    pub fn union(&self) -> Vec<Range<usize>> {
        let (mut all, mut near) = (Vec::new(), Vec::<Range<usize>>::new());
        for group in self.groups() {
            // Neighbours mostly go on where each other's ranges end, which leaves few to sort.
            let ranges = &group[0].1;
            if near.len() == ranges.len()
                && near.iter().zip(ranges).all(|(last, next)| last.end == next.start)
            {
                near.iter_mut().zip(ranges).for_each(|(last, next)| last.end = next.end);
            } else {
                all.append(&mut near);
                near.extend_from_slice(ranges);
            }
        }
        all.append(&mut near);
        merge_ranges(&mut all);
        all
    }

    /// What passes between one user and the other tiles.
    pub fn transfers(&self, user: u32, homes: &Homes) -> impl Iterator<Item = Transfer> {
        homes.iter().filter(move |&&(home, _)| home != user).map(move |&(home, bytes)| {
            match self.outward {
                true => Transfer { from: user, to: home, bytes },
                false => Transfer { from: home, to: user, bytes },
            }
        })
    }
}

/// The length of a row, if the view is that one row over and over.
fn repeated_row(view: &View) -> Option<usize> {
    let [block] = view.blocks() else { return None };
    block.strides.first().filter(|stride| stride.to == 0).map(|stride| stride.from as usize)
}

/// For each operand: the tiles that read it, and then likewise those that write it.
fn users_of(set: &ComputeSet) -> [Vec<Vec<User>>; 2] {
    let mut users = [(); 2].map(|()| vec![Vec::<User>::new(); set.operands().len()]);
    for vertex in set.in_tile_order() {
        let mut edges = vertex.packed_edges();
        let mut fields = vertex.codelet.fields();
        // A vertex that sums partials has dozens of like fields in a row.
        while let Some((first, field)) = edges.first().zip(fields.first()) {
            let is_like = |(edge, own): &(&Edge, &Field)| {
                edge.operand == first.operand && own.access == field.access
            };
            let count = edges.iter().zip(fields).take_while(is_like).count();
            for (side, is_used) in
                users.iter_mut().zip([field.access.reads(), field.access.writes()])
            {
                if is_used {
                    add_uses(&mut side[first.operand as usize], vertex.tile, &edges[..count]);
                }
            }
            edges = &edges[count..];
            fields = &fields[count..];
        }
    }
    let is_untidy =
        |user: &&mut User| user.1.array_windows().any(|[last, next]| last.end >= next.start);
    for (_, ranges) in users.iter_mut().flatten().flatten().filter(is_untidy) {
        let mut merged = core::mem::take(ranges).into_vec();
        merge_ranges(&mut merged);
        *ranges = merged.into();
    }
    users
}

#[inline(always)]
fn add_uses(users: &mut Vec<User>, tile: u32, edges: &[Edge]) {
    let ranges = edges.iter().map(|edge| edge.begin as usize..edge.end as usize);
    let ranges = ranges.filter(|range| !range.is_empty());
    if let Some(last) = users.last_mut().filter(|last| last.0 == tile) {
        return last.1.extend(ranges);
    }
    let mut own = SmallVec::with_capacity(edges.len());
    own.extend(ranges);
    if !own.is_empty() {
        users.push((tile, own));
    }
}

pub(super) fn usages(action: &Action, variables: &[Variable]) -> Vec<Usage> {
    let mut usages = Vec::new();
    match action {
        // The checker refuses such a copy.
        Action::Copy { source, target, .. } if source.len() != target.len() => {}
        Action::Copy { source, target, .. } => {
            let packing = target.packing(variables);
            let mut users = BTreeMap::<u32, SmallVec<_>>::new();
            for interval in packing.mapping.intervals() {
                users.entry(interval.tile).or_default().push(interval.range());
            }
            let users = users.into_iter().collect();
            usages.push(Usage::new(source.reorder(&packing.order), false, Walk::Runs, users));
        }
        Action::Execute(set) => {
            let walk = set.vertices().first().map_or(Walk::Runs, |first| first.codelet.walk());
            for (outward, users) in [false, true].into_iter().zip(users_of(set)) {
                let used = set.operands().iter().zip(users).filter(|(_, users)| !users.is_empty());
                usages.extend(
                    used.map(|(view, users)| Usage::new(view.clone(), outward, walk, users)),
                );
            }
        }
        Action::Flow(flow) => usages.extend(flow.predicate().map(|predicate| {
            let users =
                predicate.tiles.clone().map(|tile| (tile, core::iter::once(0..1).collect()));
            Usage::new(predicate.view.clone(), false, Walk::Strides, users.collect())
        })),
        Action::WriteUndef(_) => {}
    }
    usages
}

/// A step's traffic, one entry for each pair of different tiles.
pub(super) fn transfers(action: &Action, variables: &[Variable]) -> Vec<Transfer> {
    let mut pairs = BTreeMap::<(u32, u32), u64>::new();
    for usage in usages(action, variables) {
        for group in usage.groups() {
            let mut homes = Vec::new();
            usage.find_homes(&group[0].1, variables, &mut homes);
            for Transfer { from, to, bytes } in
                group.iter().flat_map(|&(user, _)| usage.transfers(user, &homes))
            {
                *pairs.entry((from, to)).or_default() += bytes;
            }
        }
    }
    pairs.into_iter().map(|((from, to), bytes)| Transfer { from, to, bytes }).collect()
}
