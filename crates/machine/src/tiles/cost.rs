//! The cycles of one step: sync, exchange and compute. These are estimates; its bytes are exact.

use super::exchange::{Homes, Transfer, Usage, usages};
use super::gathering::Gathering;
use super::mapping::merge_ranges;
use super::{Action, Cost, Flow, Target, TracedStep, Variable, Vertex, WORKERS};
use crate::prelude::*;
use alloc::collections::BTreeMap;
use core::ops::Add;

const EXCHANGE_BYTES_PER_CYCLE: u64 = 4;

const EXCHANGE_SETUP_CYCLES: u64 = 100;
const SYNC_CYCLES: u64 = 90;
const SYNC_ACROSS_IPUS_CYCLES: u64 = 600;
const USABLE_LINK_SHARE: f64 = 0.85;
/// What the supervisor spends to start the workers of single-worker vertices.
const LAUNCH_CYCLES: u64 = 18;
/// What it spends on a jump, taken or not.
const BRANCH_CYCLES: u64 = 6;

/// For a planner: a sync and an exchange within an IPU, in which the busiest tile receives these bytes.
pub(crate) fn exchange_cycles(bytes: u64) -> u64 {
    if bytes == 0 {
        0
    } else {
        SYNC_CYCLES + EXCHANGE_SETUP_CYCLES + bytes.div_ceil(EXCHANGE_BYTES_PER_CYCLE)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cycles {
    pub compute: u64,
    pub sync: u64,
    pub exchange: u64,
}

impl Cycles {
    pub fn total(&self) -> u64 {
        self.compute.saturating_add(self.sync).saturating_add(self.exchange)
    }

    pub fn times(self, count: u64) -> Self {
        let [compute, sync, exchange] =
            [self.compute, self.sync, self.exchange].map(|part| part.saturating_mul(count));
        Self { compute, sync, exchange }
    }
}

impl Add for Cycles {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            compute: self.compute.saturating_add(other.compute),
            sync: self.sync.saturating_add(other.sync),
            exchange: self.exchange.saturating_add(other.exchange),
        }
    }
}

/// One tile's part in one step.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct TileLoad {
    pub tile: u32,
    pub compute_cycles: u64,
    /// The part of those that goes on bringing its vertices' fields together.
    pub gathering_cycles: u64,
    /// What goes to many tiles is sent once.
    pub sent: u64,
    pub received: u64,
    /// How many pieces it sends and receives, each of which takes code.
    pub messages: u32,
    /// Room for the fields of its vertices that are not on the tile as one run.
    pub buffer_bytes: u64,
}

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct StepCost {
    pub cycles: Cycles,
    /// The sum of what every tile receives.
    pub exchanged_bytes: u64,
    /// The compute cycles by upstream's estimators, if all the step's codelets have one.
    pub upstream_cycles: Option<u64>,
    /// The tiles that take part, in order.
    pub loads: Vec<TileLoad>,
    /// Their IPUs, in order.
    pub ipus: Vec<u32>,
}

/// The exchange before a compute set, or after it for results that live on other tiles.
#[derive(Default)]
struct Phase {
    sent: Vec<u64>,
    received: Vec<u64>,
    /// Bytes into and out of each IPU.
    linked: Vec<u64>,
}

impl Phase {
    fn new(target: &Target) -> Self {
        let zeros = vec![0; target.tiles() as usize];
        Self { sent: zeros.clone(), received: zeros, linked: vec![0; target.ipus() as usize] }
    }

    fn cycles(&self, target: &Target) -> Cycles {
        let busiest = self.sent.iter().chain(&self.received).copied().max().unwrap_or(0);
        if busiest == 0 {
            return Cycles::default();
        }
        let (chip, linked) = (target.chip(), self.linked.iter().copied().max().unwrap_or(0));
        let on_links = linked as f64 * chip.clock_hertz / (chip.link_rate * USABLE_LINK_SHARE);
        Cycles {
            compute: 0,
            sync: if linked > 0 { SYNC_ACROSS_IPUS_CYCLES } else { SYNC_CYCLES },
            exchange: EXCHANGE_SETUP_CYCLES
                + busiest.div_ceil(EXCHANGE_BYTES_PER_CYCLE)
                + on_links as u64,
        }
    }
}

/// A step's traffic, as its operands are gone through.
struct Traffic<'a> {
    variables: &'a [Variable],
    target: &'a Target,
    /// A copy needs no buffer, and moves even what lies in one run.
    is_copy: bool,
    loads: Vec<TileLoad>,
    phases: [Phase; 2],
}

impl Traffic<'_> {
    fn add(&mut self, usage: &Usage) {
        let mut wanted = vec![0; self.loads.len()];
        let mut crossing = BTreeMap::<(u32, u32), u64>::new();
        for group in usage.groups() {
            let ranges = &group[0].1;
            let homes = usage.homes(ranges, self.variables);
            for &(user, _) in group {
                for Transfer { from, to, bytes } in usage.transfers(user, &homes) {
                    wanted[from as usize] += bytes;
                    self.phases[usize::from(usage.outward)].received[to as usize] += bytes;
                    let load = &mut self.loads[user as usize];
                    load.messages += 1;
                    load.buffer_bytes += if self.is_copy { 0 } else { bytes };
                    if self.target.ipus() > 1 && self.target.ipu_of(from) != self.target.ipu_of(to)
                    {
                        *crossing.entry((from, self.target.ipu_of(to))).or_default() += bytes;
                    }
                }
            }
            // One message serves the whole group.
            for &(home, _) in &homes {
                self.loads[home as usize].messages +=
                    u32::from(group.len() > 1 || group[0].0 != home);
            }
            let users = group.iter().map(|&(user, _)| user);
            if self.is_copy || (usage.is_gathered && ranges.len() == 1) {
                self.gather(usage, ranges, &homes, users);
            } else if usage.is_gathered {
                for range in ranges.chunks(1) {
                    self.gather(usage, range, &usage.homes(range, self.variables), users.clone());
                }
            }
        }
        self.send(usage, wanted, crossing);
    }

    fn gather(
        &mut self,
        usage: &Usage,
        ranges: &[Range<usize>],
        homes: &Homes,
        users: impl Iterator<Item = u32>,
    ) {
        let gathering = Gathering::of(&usage.view, ranges);
        for user in users {
            let exchanged = usage.transfers(user, homes).map(|transfer| transfer.bytes).sum();
            if self.is_copy || !gathering.is_in_place(exchanged) {
                let load = &mut self.loads[user as usize];
                load.compute_cycles += gathering.cycles(exchanged);
                load.buffer_bytes += if self.is_copy { 0 } else { gathering.bytes - exchanged };
            }
        }
    }

    /// Receivers listen to a sender, so a tile never sends more than it holds of a view.
    fn send(&mut self, usage: &Usage, wanted: Vec<u64>, crossing: BTreeMap<(u32, u32), u64>) {
        let mut held = vec![if usage.outward { u64::MAX } else { 0 }; self.loads.len()];
        if !usage.outward && wanted.iter().any(|&bytes| bytes > 0) {
            let mut ranges = usage.users.iter().flat_map(|user| user.1.iter().cloned()).collect();
            merge_ranges(&mut ranges);
            for (tile, bytes) in usage.homes(&ranges, self.variables) {
                held[tile as usize] += bytes;
            }
        }
        let phase = &mut self.phases[usize::from(usage.outward)];
        for ((sent, wanted), &held) in phase.sent.iter_mut().zip(wanted).zip(&held) {
            *sent += wanted.min(held);
        }
        for ((from, ipu), bytes) in crossing {
            let bytes = bytes.min(held[from as usize]);
            phase.linked[self.target.ipu_of(from) as usize] += bytes;
            phase.linked[ipu as usize] += bytes;
        }
    }
}

impl StepCost {
    /// The most that a tile spends on bringing its fields together.
    pub(super) fn gathering_cycles(&self) -> u64 {
        self.loads.iter().map(|load| load.gathering_cycles).max().unwrap_or(0)
    }

    /// Its cycles the last time that it ran, when those of its vertices may have been counted.
    pub(super) fn cycles_as(&self, counted: Option<&TracedStep>) -> u64 {
        let slowest = counted.and_then(|counted| counted.tile_cycles.values().max());
        let compute =
            slowest.map_or(self.cycles.compute, |slowest| slowest + self.gathering_cycles());
        Cycles { compute, ..self.cycles }.total()
    }
    pub(super) fn derive(action: &Action, variables: &[Variable], target: &Target) -> Self {
        let branch = match action {
            Action::Flow(Flow::Begin | Flow::EndIf) => return Self::default(),
            Action::Flow(_) => BRANCH_CYCLES,
            _ => 0,
        };
        let mut traffic = Traffic {
            variables,
            target,
            is_copy: matches!(action, Action::Copy { .. }),
            loads: (0..target.tiles())
                .map(|tile| TileLoad { tile, ..TileLoad::default() })
                .collect(),
            phases: [Phase::new(target), Phase::new(target)],
        };
        usages(action, variables).iter().for_each(|usage| traffic.add(usage));
        let Traffic { mut loads, phases, .. } = traffic;
        let mut upstream_cycles = None;
        if let Action::Execute(set) = action {
            upstream_cycles = Some(0);
            for (tile, vertices) in set.by_tile() {
                let load = &mut loads[tile as usize];
                load.gathering_cycles = load.compute_cycles;
                load.compute_cycles += tile_cycles(&vertices, target);
                let upstream: Option<u64> =
                    vertices.iter().map(|v| v.codelet.upstream_cycles()).sum();
                upstream_cycles = upstream_cycles.zip(upstream).map(|(most, next)| next.max(most));
            }
        }
        for (tile, load) in loads.iter_mut().enumerate() {
            load.sent = phases.iter().map(|phase| phase.sent[tile]).sum();
            load.received = phases.iter().map(|phase| phase.received[tile]).sum();
        }
        loads.retain(|load| load.compute_cycles + load.sent + load.received > 0);
        loads.shrink_to_fit();
        let compute = branch + loads.iter().map(|load| load.compute_cycles).max().unwrap_or(0);
        let mut ipus: Vec<_> = loads.iter().map(|load| target.ipu_of(load.tile)).collect();
        ipus.dedup();
        ipus.shrink_to_fit();
        Self {
            cycles: Cycles { compute, ..phases[0].cycles(target) + phases[1].cycles(target) },
            exchanged_bytes: loads.iter().map(|load| load.received).sum(),
            upstream_cycles,
            loads,
            ipus,
        }
    }
}

/// Single-worker vertices go to the workers in turn, and last as long as the busiest one.
fn tile_cycles(vertices: &[&Vertex], target: &Target) -> u64 {
    let (mut whole_tile, mut workers, mut singles) = (0, [0; WORKERS], 0);
    for vertex in vertices {
        match vertex.cost(target.chip()) {
            Cost::Tile(cycles) => whole_tile += cycles,
            Cost::Worker(cycles) => {
                workers[singles % WORKERS] += cycles;
                singles += 1;
            }
        }
    }
    let launch = if singles > 0 { LAUNCH_CYCLES } else { 0 };
    whole_tile + launch + WORKERS as u64 * workers.into_iter().max().unwrap_or(0)
}
