//! The cycles of one step: sync, exchange and compute. These are estimates; its bytes are exact.

use super::{
    Action, Cost, Cycles, Flow, Target, TileLoad, TracedStep, Variable, Vertex, WORKERS, traffic,
};
use crate::prelude::*;

/// What the supervisor spends to start the workers of single-worker vertices.
const LAUNCH_CYCLES: u64 = 18;
/// What it spends on a jump, taken or not.
const BRANCH_CYCLES: u64 = 6;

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
        let (mut loads, exchanging) = traffic::derive(action, variables, target);

        let mut upstream_cycles = None;
        if let Action::Execute(set) = action {
            upstream_cycles = Some(0);
            for vertices in set.in_tile_order().chunk_by(|a, b| a.tile == b.tile) {
                let load = &mut loads[vertices[0].tile];
                load.gathering_cycles = load.compute_cycles;
                load.compute_cycles += tile_cycles(vertices, target);
                let upstream: Option<u64> =
                    vertices.iter().map(|v| v.codelet.upstream_cycles()).sum();
                upstream_cycles = upstream_cycles.zip(upstream).map(|(most, next)| next.max(most));
            }
        }

        let mut loads = loads.all;
        loads.retain(|load| load.compute_cycles + load.sent + load.received > 0);
        loads.shrink_to_fit();
        let compute = branch + loads.iter().map(|load| load.compute_cycles).max().unwrap_or(0);
        let mut ipus: Vec<_> = loads.iter().map(|load| target.ipu_of(load.tile)).collect();
        ipus.dedup();
        ipus.shrink_to_fit();
        Self {
            cycles: Cycles { compute, ..exchanging },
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
