//! The cycles of one step: sync, exchange and compute. These are estimates; its bytes are exact.

use super::exchange::{Transfer, usages};
use super::mapping::merge_ranges;
use super::{Action, Cost, Flow, Target, Variable, Vertex, WORKERS};
use crate::prelude::*;
use core::ops::Add;

const EXCHANGE_BYTES_PER_CYCLE: u64 = 4;
const LOCAL_COPY_BYTES_PER_CYCLE: u64 = 8;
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
    /// What goes to many tiles is sent once.
    pub sent: u64,
    pub received: u64,
    /// Room for the copies of other tiles' elements that its vertices are connected to.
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

impl StepCost {
    pub(super) fn derive(action: &Action, variables: &[Variable], target: &Target) -> Self {
        let branch = match action {
            Action::Flow(Flow::Begin | Flow::EndIf) => return Self::default(),
            Action::Flow(_) => BRANCH_CYCLES,
            _ => 0,
        };
        let mut loads: Vec<_> =
            (0..target.tiles()).map(|tile| TileLoad { tile, ..TileLoad::default() }).collect();
        let mut phases = [Phase::new(target), Phase::new(target)];
        let is_copy = matches!(action, Action::Copy { .. });
        for usage in usages(action, variables) {
            let phase = &mut phases[usize::from(usage.outward)];
            let mut wanted = vec![0; loads.len()];
            let mut crossing = alloc::collections::BTreeMap::<(u32, u32), u64>::new();
            usage.for_each_transfer(variables, |Transfer { from, to, bytes }| {
                if from == to {
                    let copied = if is_copy { bytes } else { 0 };
                    loads[to as usize].compute_cycles +=
                        copied.div_ceil(LOCAL_COPY_BYTES_PER_CYCLE);
                    return;
                }
                wanted[from as usize] += bytes;
                phase.received[to as usize] += bytes;
                if !is_copy {
                    loads[if usage.outward { from } else { to } as usize].buffer_bytes += bytes;
                }
                if target.ipus() > 1 && target.ipu_of(from) != target.ipu_of(to) {
                    *crossing.entry((from, target.ipu_of(to))).or_default() += bytes;
                }
            });
            // Receivers listen to a sender, so a tile never sends more than it holds of a view.
            let mut held = vec![if usage.outward { u64::MAX } else { 0 }; loads.len()];
            if !usage.outward && wanted.iter().any(|&bytes| bytes > 0) {
                let mut ranges =
                    usage.users.iter().flat_map(|user| user.1.iter().cloned()).collect();
                merge_ranges(&mut ranges);
                let size = usage.view.dtype().size() as u64;
                usage.view.count_by_tile(&ranges, variables, |tile, n| {
                    held[tile as usize] += n as u64 * size
                });
            }
            for ((sent, wanted), &held) in phase.sent.iter_mut().zip(wanted).zip(&held) {
                *sent += wanted.min(held);
            }
            for ((from, ipu), bytes) in crossing {
                let bytes = bytes.min(held[from as usize]);
                phase.linked[target.ipu_of(from) as usize] += bytes;
                phase.linked[ipu as usize] += bytes;
            }
        }
        let mut upstream_cycles = None;
        if let Action::Execute(set) = action {
            upstream_cycles = Some(0);
            for (tile, vertices) in set.by_tile() {
                loads[tile as usize].compute_cycles = tile_cycles(&vertices, target);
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
        Self {
            cycles: Cycles { compute, ..phases[0].cycles(target) + phases[1].cycles(target) },
            exchanged_bytes: loads.iter().map(|load| load.received).sum(),
            upstream_cycles,
            loads,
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
