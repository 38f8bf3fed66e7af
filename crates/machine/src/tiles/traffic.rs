//! What a step's exchange asks of each tile.

use super::by_tile::ByTile;
use super::exchange::{Homes, Transfer, Usage, usages};
use super::gathering::Gathering;
use super::mapping::{hull, merge_ranges};
use super::pattern::Block;
use super::phase::Phase;
use super::{Action, Cycles, Target, TileLoad, Variable};
use crate::prelude::*;
use alloc::collections::BTreeMap;

/// From the first tile that can take part in a step, to the last.
fn tiles_of(action: &Action, variables: &[Variable]) -> Range<u32> {
    let blocks = action.views().into_iter().flat_map(|view| view.blocks());
    let holders = hull(blocks.map(|block| variables[block.variable.index()].mapping.tiles()));
    let workers = match action {
        Action::Execute(set) => hull(set.vertices().iter().map(|own| own.tile..own.tile + 1)),
        Action::Flow(flow) => flow.predicate().map_or(0..0, |own| own.tiles.clone()),
        _ => 0..0,
    };
    hull([holders, workers])
}

/// Each load's compute cycles are those of copying and gathering.
pub(super) fn derive(
    action: &Action,
    variables: &[Variable],
    target: &Target,
) -> (ByTile<TileLoad>, Cycles) {
    let tiles = tiles_of(action, variables);
    let mut traffic = Traffic {
        variables,
        target,
        is_copy: matches!(action, Action::Copy { .. }),
        loads: ByTile::new(tiles.clone(), |tile| TileLoad { tile, ..TileLoad::default() }),
        phases: [Phase::new(target, tiles.clone()), Phase::new(target, tiles)],
    };
    usages(action, variables).iter().for_each(|usage| traffic.add(usage));
    let Traffic { mut loads, phases, .. } = traffic;
    for load in &mut loads.all {
        load.sent = phases.iter().map(|phase| phase.sent[load.tile]).sum();
        load.received = phases.iter().map(|phase| phase.received[load.tile]).sum();
    }
    (loads, phases[0].cycles(target) + phases[1].cycles(target))
}

#[derive(Clone, Copy, Default)]
struct Sending {
    bytes: u64,
    messages: u32,
}

impl Sending {
    fn add(&mut self, bytes: u64) {
        self.bytes += bytes;
        self.messages += 1;
    }
}

/// What one operand asks of the tiles that hold it.
struct Demand {
    wanted: ByTile<Sending>,
    /// Bytes by the sending tile and the receiving IPU.
    crossing: BTreeMap<(u32, u32), u64>,
}

/// A step's traffic, as its operands are gone through.
struct Traffic<'a> {
    variables: &'a [Variable],
    target: &'a Target,
    /// A copy needs no buffer, and moves even what lies in one run.
    is_copy: bool,
    loads: ByTile<TileLoad>,
    phases: [Phase; 2],
}

impl Traffic<'_> {
    fn add(&mut self, usage: &Usage) {
        let mut demand = Demand {
            wanted: ByTile::new(self.loads.tiles(), |_| Sending::default()),
            crossing: BTreeMap::new(),
        };
        for group in usage.groups() {
            let ranges = &group[0].1;
            let blocks = usage.view.blocks_at(ranges);
            let homes = usage.homes(&blocks, self.variables);
            let users = group.iter().map(|&(user, _)| user);
            for (index, user) in users.clone().enumerate() {
                let beside = &group[index.saturating_sub(1)..group.len().min(index + 2)];
                let is_paired = beside.iter().any(|other| other.0 == user ^ 1);
                self.receive(usage, user, is_paired, &homes, &mut demand);
            }
            // One message serves the whole group.
            for &(home, bytes) in
                homes.iter().filter(|home| group.len() > 1 || group[0].0 != home.0)
            {
                demand.wanted[home].add(bytes);
            }
            if self.is_copy || (usage.is_gathered && ranges.len() == 1) {
                self.gather(usage, blocks, &homes, users);
            } else if usage.is_gathered {
                for blocks in ranges.chunks(1).map(|range| usage.view.blocks_at(range)) {
                    let homes = usage.homes(&blocks, self.variables);
                    self.gather(usage, blocks, &homes, users.clone());
                }
            }
        }
        self.send(usage, demand);
    }

    /// The user's side of its transfers. For results, it is the one that sends.
    /// It is paired if its partner, tile `user ^ 1`, wants the same elements.
    fn receive(
        &mut self,
        usage: &Usage,
        user: u32,
        is_paired: bool,
        homes: &Homes,
        demand: &mut Demand,
    ) {
        let phase = &mut self.phases[usize::from(usage.outward)];
        let load = &mut self.loads[user];
        for Transfer { from, to, bytes } in usage.transfers(user, homes) {
            phase.received[to] += bytes;
            phase.paired[to] += if is_paired && from != user ^ 1 { bytes } else { 0 };
            phase.farthest = phase.farthest.max(from.abs_diff(to));
            phase.sent[from] += if usage.outward { bytes } else { 0 };
            load.messages += 1;
            load.buffer_bytes += if self.is_copy { 0 } else { bytes };
            if self.target.ipus() > 1 && self.target.ipu_of(from) != self.target.ipu_of(to) {
                *demand.crossing.entry((from, self.target.ipu_of(to))).or_default() += bytes;
            }
        }
    }

    fn gather(
        &mut self,
        usage: &Usage,
        blocks: Vec<Block>,
        homes: &Homes,
        users: impl Iterator<Item = u32>,
    ) {
        let gathering = Gathering::of(blocks, usage.view.dtype().size() as u64);
        for user in users {
            let exchanged = usage.transfers(user, homes).map(|transfer| transfer.bytes).sum();
            if self.is_copy || !gathering.is_in_place(exchanged) {
                let load = &mut self.loads[user];
                load.compute_cycles += gathering.cycles(exchanged);
                load.buffer_bytes += if self.is_copy { 0 } else { gathering.bytes - exchanged };
            }
        }
    }

    /// Receivers listen to a sender, so a tile sends no more than it holds of a view, halos aside.
    fn send(&mut self, usage: &Usage, Demand { mut wanted, crossing }: Demand) {
        if !usage.outward && !usage.has_halos && wanted.all.iter().any(|load| load.bytes > 0) {
            let mut ranges = usage.users.iter().flat_map(|user| user.1.iter().cloned()).collect();
            merge_ranges(&mut ranges);
            let mut held = ByTile::new(wanted.tiles(), |_| Sending::default());
            for (tile, bytes) in usage.homes(&usage.view.blocks_at(&ranges), self.variables) {
                held[tile].add(bytes);
            }
            for (wanted, held) in wanted
                .all
                .iter_mut()
                .zip(held.all)
                .filter(|(wanted, held)| wanted.bytes > held.bytes)
            {
                *wanted = held;
            }
        }

        let phase = &mut self.phases[usize::from(usage.outward)];
        for ((sent, load), wanted) in
            phase.sent.all.iter_mut().zip(&mut self.loads.all).zip(&wanted.all)
        {
            *sent += if usage.outward { 0 } else { wanted.bytes };
            load.messages += wanted.messages;
        }
        for ((from, ipu), bytes) in crossing {
            let bytes = if usage.outward { bytes } else { bytes.min(wanted[from].bytes) };
            phase.cross(self.target.ipu_of(from), ipu, bytes);
        }
    }
}
