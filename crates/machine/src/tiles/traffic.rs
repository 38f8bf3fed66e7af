//! What a step's exchange asks of each tile.

use super::by_tile::ByTile;
use super::exchange::{Transfer, Usage, User, usages};
use super::gathering::Gathering;
use super::mapping::hull;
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
        homes: Vec::new(),
        held: ByTile::new(tiles.clone(), |_| Sending::default()),
        all: Sending::default(),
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
    /// Of the ranges that were last looked up: each message, what each tile holds, and what all do.
    homes: Vec<(u32, u64)>,
    held: ByTile<Sending>,
    all: Sending,
}

impl Traffic<'_> {
    fn look_up(&mut self, usage: &Usage, ranges: &[Range<usize>]) -> Option<Vec<Block>> {
        self.homes.iter().for_each(|&(home, _)| self.held[home] = Sending::default());
        self.all = Sending::default();
        let blocks = usage.find_homes(ranges, self.variables, &mut self.homes);
        for &(home, bytes) in &self.homes {
            self.held[home].add(bytes);
            self.all.add(bytes);
        }
        blocks
    }

    fn add(&mut self, usage: &Usage) {
        let mut demand = Demand {
            wanted: ByTile::new(self.loads.tiles(), |_| Sending::default()),
            crossing: BTreeMap::new(),
        };
        for group in usage.groups() {
            let ranges = &group[0].1;
            let blocks = self.look_up(usage, ranges);
            self.receive(usage, group);
            if usage.outward || self.target.ipus_of(self.loads.tiles()).len() > 1 {
                self.trace(usage, group, &mut demand);
            }
            // One message serves the whole group.
            for &(home, bytes) in
                self.homes.iter().filter(|home| group.len() > 1 || group[0].0 != home.0)
            {
                demand.wanted[home].add(bytes);
            }
            if self.is_copy || (usage.is_gathered && ranges.len() == 1) {
                self.gather(usage, blocks, group);
            } else if usage.is_gathered && blocks.is_none() {
                group.iter().for_each(|user| self.gather_runs(usage, user));
            } else if usage.is_gathered {
                for range in ranges.chunks(1) {
                    let blocks = self.look_up(usage, range);
                    self.gather(usage, blocks, group);
                }
            }
        }
        self.send(usage, demand);
    }

    /// The users' side of their transfers. For results, they are the ones that send.
    fn receive(&mut self, usage: &Usage, group: &[User]) {
        let phase = &mut self.phases[usize::from(usage.outward)];
        let span = hull(self.homes.iter().map(|&(home, _)| home..home + 1));
        for (index, &(user, _)) in group.iter().enumerate() {
            let bytes = self.all.bytes - self.held[user].bytes;
            if bytes == 0 {
                continue;
            }
            let load = &mut self.loads[user];
            load.messages += self.all.messages - self.held[user].messages;
            load.buffer_bytes += if self.is_copy { 0 } else { bytes };
            phase.farthest =
                phase.farthest.max(user.abs_diff(span.start)).max(user.abs_diff(span.end - 1));
            if usage.outward {
                phase.sent[user] += bytes;
                continue;
            }
            phase.received[user] += bytes;
            let partner = user ^ 1;
            let beside = &group[index.saturating_sub(1)..group.len().min(index + 2)];
            if beside.iter().any(|other| other.0 == partner) {
                phase.paired[user] += bytes - self.held[partner].bytes;
            }
        }
    }

    /// What only the single transfers show: who receives results, and what crosses the links.
    fn trace(&mut self, usage: &Usage, group: &[User], demand: &mut Demand) {
        let target = self.target;
        let phase = &mut self.phases[usize::from(usage.outward)];
        // A message crosses to an IPU once, however many tiles there listen.
        let sharers =
            group.chunk_by(|a, b| !usage.outward && target.ipu_of(a.0) == target.ipu_of(b.0));
        for Transfer { from, to, bytes } in
            sharers.flat_map(|same| usage.transfers(same[0].0, &self.homes))
        {
            phase.received[to] += if usage.outward { bytes } else { 0 };
            if target.ipu_of(from) != target.ipu_of(to) {
                *demand.crossing.entry((from, target.ipu_of(to))).or_default() += bytes;
            }
        }
    }

    fn gather(&mut self, usage: &Usage, blocks: Option<Vec<Block>>, group: &[User]) {
        let gathering = match blocks {
            Some(blocks) => Gathering::of(blocks, usage.view.dtype().size() as u64),
            None => Gathering::of_run(self.all.bytes),
        };
        for &(user, _) in group {
            let exchanged = self.all.bytes - self.held[user].bytes;
            if self.is_copy || !gathering.is_in_place(exchanged) {
                let load = &mut self.loads[user];
                load.compute_cycles += gathering.cycles(exchanged);
                load.buffer_bytes += if self.is_copy { 0 } else { gathering.bytes - exchanged };
            }
        }
    }

    /// As [`Self::gather`] would for each range of a view that is one run. Only a range that the tile has a part of costs it any.
    fn gather_runs(&mut self, usage: &Usage, (user, ranges): &User) {
        let mut homes = self.homes.iter();
        for range in ranges {
            let bytes = (range.len() * usage.view.dtype().size()) as u64;
            let (mut seen, mut own) = (0, 0);
            while seen < bytes
                && let Some(&(home, part)) = homes.next()
            {
                seen += part;
                own += if home == *user { part } else { 0 };
            }
            if own > 0 && own < bytes {
                let load = &mut self.loads[*user];
                load.compute_cycles += Gathering::of_run(bytes).cycles(bytes - own);
                load.buffer_bytes += own;
            }
        }
    }

    /// Receivers listen to a sender, so a tile sends no more than it holds of a view, halos aside.
    fn send(&mut self, usage: &Usage, Demand { mut wanted, crossing }: Demand) {
        if !usage.outward && !usage.has_halos && wanted.all.iter().any(|load| load.bytes > 0) {
            self.look_up(usage, &usage.union());
            let both = wanted.all.iter_mut().zip(&self.held.all);
            for (wanted, &held) in both.filter(|(wanted, held)| wanted.bytes > held.bytes) {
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
