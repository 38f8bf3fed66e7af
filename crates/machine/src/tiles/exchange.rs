//! Derives what crosses between tiles from a step's connections and the mappings.
//!
//! A tile receives an element of an operand once, however many of its vertices use it.

use super::{Access, Action, Variable, View};
use crate::prelude::*;
use alloc::collections::BTreeMap;

/// Bytes that go from one tile to another in one step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Transfer {
    pub from: u32,
    pub to: u32,
    pub bytes: u64,
}

/// Which tiles use which ranges of one view.
pub(super) struct Usage {
    pub view: View,
    /// Whether the tiles produce these elements, rather than consume them.
    pub outward: bool,
    pub users: Vec<(u32, Vec<Range<usize>>)>,
}

impl Usage {
    /// Puts tiles that use the same elements next to each other, so that they share one look-up.
    fn new(view: View, outward: bool, mut users: Vec<(u32, Vec<Range<usize>>)>) -> Self {
        // A view that is one row over and over has the same elements in each of its rows.
        let outermost = view
            .blocks()
            .first()
            .filter(|_| view.blocks().len() == 1)
            .and_then(|block| block.strides.first());
        if let Some(row) =
            outermost.filter(|stride| stride.to == 0).map(|stride| stride.from as usize)
        {
            for range in users.iter_mut().flat_map(|(_, ranges)| ranges) {
                *range = if range.len() >= row {
                    0..row
                } else {
                    range.start % row..range.start % row + range.len()
                };
            }
        }
        users.sort_by_key(|(_, ranges)| ranges[0].start);
        Self { view, outward, users }
    }
    /// Visits every part of the usage, also those that stay on their tile.
    pub fn for_each_transfer(&self, variables: &[Variable], mut visit: impl FnMut(Transfer)) {
        let size = self.view.dtype().size() as u64;
        let mut homes: Vec<(u32, u64)> = Vec::new();
        for same_ranges in self.users.chunk_by(|a, b| a.1 == b.1) {
            homes.clear();
            let ranges = &same_ranges[0].1;
            self.view.count_by_tile(ranges, variables, |home, count| {
                homes.push((home, count as u64 * size))
            });
            for &(user, _) in same_ranges {
                for &(home, bytes) in &homes {
                    let (from, to) = if self.outward { (user, home) } else { (home, user) };
                    visit(Transfer { from, to, bytes });
                }
            }
        }
    }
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
            usages.push(Usage::new(source.reorder(&packing.order), false, users));
        }
        Action::Execute(set) => {
            let tiles = set.by_tile();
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
                        (!users.is_empty()).then(|| Usage::new(view.clone(), outward, users)),
                    );
                }
            }
        }
        Action::Flow(flow) => usages.extend(flow.predicate().map(|predicate| {
            let users =
                predicate.tiles.clone().map(|tile| (tile, core::iter::once(0..1).collect()));
            Usage::new(predicate.view.clone(), false, users.collect())
        })),
        Action::WriteUndef(_) => {}
    }
    usages
}

/// A step's traffic, one entry for each pair of different tiles.
pub(super) fn transfers(action: &Action, variables: &[Variable]) -> Vec<Transfer> {
    let mut pairs = BTreeMap::<(u32, u32), u64>::new();
    for usage in usages(action, variables) {
        usage.for_each_transfer(variables, |Transfer { from, to, bytes }| {
            if from != to {
                *pairs.entry((from, to)).or_default() += bytes;
            }
        });
    }
    pairs.into_iter().map(|((from, to), bytes)| Transfer { from, to, bytes }).collect()
}
