//! When each step runs, and on which IPUs. Every sum of time or traffic is made here.

use super::{Contents, Cycles, Plan, Tally};
use crate::prelude::*;
use alloc::collections::{BTreeMap, BTreeSet};

// What others have measured between the host and one IPU. `docs/model.md` has the sources.
const HOST_LATENCY_SECONDS: f64 = 8.81e-6;
const FROM_HOST_BYTES_A_SECOND: f64 = 3.3e9;
const TO_HOST_BYTES_A_SECOND: f64 = 5.5e9;

/// All the runs of one step, laid end to end.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Span<'a> {
    /// In cycles from the first step's start.
    pub start: u64,
    pub runs: u64,
    pub cycles: Cycles,
    pub exchanged_bytes: u64,
    pub ipus: &'a [u32],
}

/// A step of the host's, before or after the program. Its time is no part of the program's.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct HostTransfer {
    /// `from_host` or `to_host`.
    pub kind: &'static str,
    pub bytes: u64,
    pub seconds: f64,
}

#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct OpCost {
    pub cycles: u64,
    pub exchanged_bytes: u64,
    /// The most data on one tile while it runs.
    pub fullest_bytes: u64,
    /// The constants and inputs that it is the first to read.
    pub weight_bytes: u64,
    /// Its results and temporaries.
    pub computed_bytes: u64,
}

#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct TileCost {
    pub compute_cycles: u64,
    pub received: u64,
}

pub struct Timeline<'a> {
    plan: &'a Plan,
    tally: &'a Tally,
    /// One for each step.
    pub spans: Vec<Span<'a>>,
    pub cycles: Cycles,
    pub exchanged_bytes: u64,
}

impl<'a> Timeline<'a> {
    pub fn new(plan: &'a Plan, tally: &'a Tally) -> Self {
        let mut timeline =
            Self { plan, tally, spans: Vec::new(), cycles: Cycles::default(), exchanged_bytes: 0 };
        for (step, (cost, &runs)) in plan.costs.iter().zip(&tally.runs).enumerate() {
            let mut cycles = cost.cycles.times(runs);
            if let Some(counted) = tally.log.steps.get(&step) {
                let gathering = cost.gathering_cycles().saturating_mul(runs);
                cycles.compute = gathering.saturating_add(counted.compute_cycles);
            }
            let exchanged_bytes = cost.exchanged_bytes.saturating_mul(runs);
            let start = timeline.cycles.total();
            timeline.spans.push(Span { start, runs, cycles, exchanged_bytes, ipus: &cost.ipus });
            timeline.cycles = timeline.cycles + cycles;
            timeline.exchanged_bytes = timeline.exchanged_bytes.saturating_add(exchanged_bytes);
        }
        timeline
    }

    pub fn seconds(&self) -> f64 {
        self.cycles.total() as f64 / self.plan.target.chip().clock_hertz
    }

    /// A step's cycles for one run. Counted cycles are averaged.
    pub fn once(&self, step: usize) -> Cycles {
        let Span { runs, cycles, .. } = self.spans[step];
        let planned = self.plan.costs[step].cycles;
        let counted =
            cycles.compute.checked_div(runs).filter(|_| self.tally.log.steps.contains_key(&step));
        Cycles { compute: counted.unwrap_or(planned.compute), ..planned }
    }

    /// What each run takes from the host and gives back. Weights are loaded once, with the program.
    pub fn host_transfers(&self) -> Vec<HostTransfer> {
        let variables = self.plan.variables.iter();
        let inputs = variables.filter(|variable| matches!(variable.contents, Contents::Input(..)));
        let taken: u64 = inputs.map(|input| input.bytes()).sum();
        let given: u64 = self.plan.outputs.iter().map(|view| view.ty().bytes() as u64).sum();
        [("from_host", taken, FROM_HOST_BYTES_A_SECOND), ("to_host", given, TO_HOST_BYTES_A_SECOND)]
            .into_iter()
            .filter(|&(_, bytes, _)| bytes > 0)
            .map(|(kind, bytes, rate)| HostTransfer {
                kind,
                bytes,
                seconds: HOST_LATENCY_SECONDS + bytes as f64 / rate,
            })
            .collect()
    }

    /// By the owners of steps and variables.
    pub fn by_op(&self) -> BTreeMap<usize, OpCost> {
        let plan = self.plan;
        let mut ops = BTreeMap::<_, OpCost>::new();
        for ((step, span), &fullest) in
            plan.steps.iter().zip(&self.spans).zip(&plan.memory.fullest_by_step)
        {
            let op = ops.entry(step.owner).or_default();
            op.cycles = op.cycles.saturating_add(span.cycles.total());
            op.exchanged_bytes = op.exchanged_bytes.saturating_add(span.exchanged_bytes);
            op.fullest_bytes = op.fullest_bytes.max(fullest);
        }
        let lived: BTreeSet<_> = plan.memory.lives.iter().map(|&(id, _)| id).collect();
        for variable in lived.into_iter().map(|id| &plan.variables[id.index()]) {
            let op = ops.entry(variable.owner).or_default();
            match variable.contents {
                Contents::Program => op.computed_bytes += variable.bytes(),
                _ => op.weight_bytes += variable.bytes(),
            }
        }
        ops
    }

    /// Over all the runs of some steps.
    pub fn by_tile(&self, steps: impl IntoIterator<Item = usize>) -> Vec<TileCost> {
        self.by_tile_for(steps.into_iter().map(|step| (step, self.spans[step].runs)))
    }

    /// Each step comes with how often it counts. Counted cycles are those of the last time that it ran.
    pub fn by_tile_for(&self, steps: impl IntoIterator<Item = (usize, u64)>) -> Vec<TileCost> {
        let mut tiles = vec![TileCost::default(); self.plan.target.tiles() as usize];
        for (step, runs) in steps {
            let counted = self.tally.log.steps.get(&step);
            for load in &self.plan.costs[step].loads {
                let counted = counted.and_then(|counted| counted.tile_cycles.get(&load.tile));
                let cycles =
                    counted.map_or(load.compute_cycles, |cycles| cycles + load.gathering_cycles);
                let tile = &mut tiles[load.tile as usize];
                tile.compute_cycles =
                    cycles.saturating_mul(runs).saturating_add(tile.compute_cycles);
                tile.received = load.received.saturating_mul(runs).saturating_add(tile.received);
            }
        }
        tiles
    }
}
