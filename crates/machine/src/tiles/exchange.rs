//! Derives what crosses between tiles from a step's connections and the mappings.
//!
//! A tile receives an element of an operand once, however many of its vertices use it.

use super::pattern::Block;
use super::{Access, Action, Variable, View, Walk};
use crate::prelude::*;
use alloc::collections::BTreeMap;

/// Bytes that go from one tile to another in one step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Transfer {
    pub from: u32,
    pub to: u32,
    pub bytes: u64,
}

/// Tiles that hold elements, each with their bytes. A tile is listed for each message that it sends.
pub(super) type Homes = [(u32, u64)];

/// Which tiles use which ranges of one view.
pub(super) struct Usage {
    pub view: View,
    /// Whether the tiles produce these elements, rather than consume them.
    pub outward: bool,
    /// Whether a tile must have each range as one run.
    pub is_gathered: bool,
    /// Tiles that use the same elements are next to each other, so that they share one look-up.
    pub users: Vec<(u32, Vec<Range<usize>>)>,
}

impl Usage {
    fn new(
        view: View,
        outward: bool,
        walk: Walk,
        mut users: Vec<(u32, Vec<Range<usize>>)>,
    ) -> Self {
        let is_gathered = match walk {
            Walk::Runs => true,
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
        Self { view, outward, is_gathered, users }
    }

    pub fn homes(&self, ranges: &[Range<usize>], variables: &[Variable]) -> Vec<(u32, u64)> {
        let size = self.view.dtype().size() as u64;
        let mut homes = Vec::new();
        self.view.count_by_tile(ranges, variables, |home, count| {
            homes.push((home, count as u64 * size))
        });
        homes
    }

    /// Each group of users that have the same ranges.
    pub fn groups(&self) -> impl Iterator<Item = &[(u32, Vec<Range<usize>>)]> {
        self.users.chunk_by(|a, b| a.1 == b.1)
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

pub(super) fn usages(action: &Action, variables: &[Variable]) -> Vec<Usage> {
    let mut usages = Vec::new();
    match action {
        // The checker refuses such a copy.
        Action::Copy { source, target, .. } if source.len() != target.len() => {}
        Action::Copy { source, target, .. } => {
            let packing = target.packing(variables);
            let mut users = BTreeMap::<u32, Vec<Range<usize>>>::new();
            for interval in packing.mapping.intervals() {
                users.entry(interval.tile).or_default().push(interval.range());
            }
            let users = users.into_iter().collect();
            usages.push(Usage::new(source.reorder(&packing.order), false, Walk::Runs, users));
        }
        Action::Execute(set) => {
            let tiles = set.by_tile();
            let walk = set.vertices().first().map_or(Walk::Runs, |first| first.codelet.walk());
            for outward in [false, true] {
                let chosen = if outward { Access::writes } else { Access::reads };
                let mut users = vec![Vec::new(); set.operands().len()];
                for (&tile, vertices) in &tiles {
                    let ranges = set.ranges(vertices.iter().copied(), chosen);
                    for (users, ranges) in users.iter_mut().zip(ranges) {
                        users.extend((!ranges.is_empty()).then_some((tile, ranges)));
                    }
                }
                for (view, users) in set.operands().iter().zip(users) {
                    usages.extend(
                        (!users.is_empty()).then(|| Usage::new(view.clone(), outward, walk, users)),
                    );
                }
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
            let homes = usage.homes(&group[0].1, variables);
            for Transfer { from, to, bytes } in
                group.iter().flat_map(|&(user, _)| usage.transfers(user, &homes))
            {
                *pairs.entry((from, to)).or_default() += bytes;
            }
        }
    }
    pairs.into_iter().map(|((from, to), bytes)| Transfer { from, to, bytes }).collect()
}
