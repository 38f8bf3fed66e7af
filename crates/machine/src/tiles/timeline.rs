//! When each step runs, and on which IPUs. Every sum of time or traffic is made here.

use super::clocks::{Clocks, held_ipus};
use super::pipeline::{Pipeline, Role};
use super::rounds::{Round, Rounds};
use super::{ByStep, Contents, Cycles, NodeId, Plan, StepId, Tally};
use crate::prelude::*;
use alloc::boxed::Box;
use alloc::collections::{BTreeMap, BTreeSet};

// What others have measured between the host and one IPU. `docs/model.md` has the sources.
const HOST_LATENCY_SECONDS: f64 = 8.81e-6;
const FROM_HOST_BYTES_A_SECOND: f64 = 3.3e9;
const TO_HOST_BYTES_A_SECOND: f64 = 5.5e9;

/// All the runs of one step, laid end to end.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Span<'a> {
    /// In cycles from the program's start. In a pipeline, it is that of the first micro-batch.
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

/// A stretch of one IPU's time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Slot {
    pub ipu: u32,
    pub start: u64,
    pub cycles: u64,
    /// In a pipeline: the stage and the micro-batch. There is none for copies and closing steps.
    pub work: Option<(u32, u64)>,
    pub is_on_links: bool,
}

pub struct Timeline<'a> {
    plan: &'a Plan,
    tally: &'a Tally,
    rounds: Option<Rounds>,
    pub spans: ByStep<Span<'a>>,
    /// Of the longest chain of steps. Steps on different IPUs may overlap.
    pub cycles: Cycles,
    /// Until the first micro-batch is done.
    pub latency_cycles: u64,
    pub exchanged_bytes: u64,
}

impl<'a> Timeline<'a> {
    pub fn new(plan: &'a Plan, tally: &'a Tally) -> Self {
        let mut clocks = Clocks::new(plan);
        let mut rounds = plan.pipeline.as_ref().map(|own| Rounds::new(own, clocks.clone()));
        let mut spans = ByStep::with_capacity(plan.steps.len());
        for (step, held) in held_ipus(plan).iter_enumerated() {
            let cost = &plan.costs[step];
            let mut runs = tally.runs[step];
            let mut cycles = cost.cycles.times(runs);
            if let Some(counted) = tally.log.steps.get(&step) {
                let gathering = cost.gathering_cycles().saturating_mul(runs);
                cycles.compute = gathering.saturating_add(counted.compute_cycles);
            }
            let start = match plan.pipeline.as_ref().zip(rounds.as_mut()) {
                None => clocks.take(held, cycles),
                Some((Pipeline { micro_batches, roles }, rounds)) => {
                    let start = rounds.clocks(roles[step]).take(held, cycles);
                    let repeats = if roles[step] == Role::Closing { 1 } else { *micro_batches };
                    runs = runs.saturating_mul(repeats);
                    cycles = cycles.times(repeats);
                    start
                }
            };
            let exchanged_bytes = cost.exchanged_bytes.saturating_mul(runs);
            spans.push(Span { start, runs, cycles, exchanged_bytes, ipus: &cost.ipus });
        }
        let exchanged_bytes =
            spans.iter().map(|span| span.exchanged_bytes).fold(0, u64::saturating_add);
        let cycles = clocks.end();
        let latency_cycles = cycles.total();
        let mut timeline =
            Self { plan, tally, rounds, spans, cycles, latency_cycles, exchanged_bytes };
        timeline.lay_out_rounds();
        timeline
    }

    /// Moves each step from its time within its role to that in the whole pipeline.
    fn lay_out_rounds(&mut self) {
        let Some((pipeline, rounds)) = self.plan.pipeline.as_ref().zip(self.rounds.as_ref()) else {
            return;
        };
        let filling: Vec<_> = rounds.iter().take(rounds.stages.len()).collect();
        let all =
            rounds.iter().fold(Cycles::default(), |sum, round| sum + round.work + round.copies);
        let copying =
            |stage: usize| filling[stage].start.saturating_add(filling[stage].work.total());
        for (span, role) in self.spans.iter_mut().zip(&pipeline.roles) {
            span.start = span.start.saturating_add(match *role {
                Role::Stage(stage) => filling[stage as usize].start,
                Role::Crossing(stage) => copying(stage.saturating_sub(1) as usize),
                Role::Closing => all.total(),
            });
        }
        self.cycles = all + rounds.closing.end();
        self.latency_cycles = copying(filling.len() - 1);
    }

    /// What each IPU does, in order of time. Between its slots it is idle.
    pub fn slots(&self) -> Box<dyn Iterator<Item = Slot> + '_> {
        let ipus = 0..self.plan.target.ipus();
        let Some(rounds) = &self.rounds else {
            return Box::new(self.spans.iter().flat_map(|span| {
                let Span { start, cycles, ipus, .. } = *span;
                let is_on_links = ipus.len() > 1 && cycles.exchange > cycles.compute;
                ipus.iter().map(move |&ipu| Slot {
                    ipu,
                    start,
                    cycles: cycles.total(),
                    work: None,
                    is_on_links,
                })
            }));
        };
        let on_links = |ipu, start, cycles: Cycles| Slot {
            ipu,
            start,
            cycles: cycles.total(),
            work: None,
            is_on_links: true,
        };
        let in_round = move |(round, number): (Round, u64)| {
            let mut slots = Vec::new();
            for ipu in 0..self.plan.target.ipus() {
                let mut start = round.start;
                for stage in round.stages.clone() {
                    let cycles = rounds.stages[stage].0[ipu as usize].total();
                    let work = Some((stage as u32, number - stage as u64));
                    slots.push(Slot { ipu, start, cycles, work, is_on_links: false });
                    start = start.saturating_add(cycles);
                }
                slots.push(on_links(
                    ipu,
                    round.start.saturating_add(round.work.total()),
                    round.copies,
                ));
            }
            slots
        };
        let end = self.cycles.total() - rounds.closing.end().total();
        let closing = ipus.map(move |ipu| on_links(ipu, end, rounds.closing.0[ipu as usize]));
        let slots = rounds.iter().zip(0..).flat_map(in_round).chain(closing);
        Box::new(slots.filter(|slot| slot.cycles > 0))
    }

    /// Those of all steps together, which is more than the program takes if IPUs work at once.
    pub fn step_cycles(&self) -> u64 {
        self.spans.iter().map(|span| span.cycles.total()).fold(0, u64::saturating_add)
    }

    pub fn seconds(&self) -> f64 {
        self.cycles.total() as f64 / self.plan.target.chip().clock_hertz
    }

    /// A step's cycles for one run. Counted cycles are averaged.
    pub fn once(&self, step: StepId) -> Cycles {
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
        let repeats = self.plan.pipeline.as_ref().map_or(1, |pipeline| pipeline.micro_batches);
        let [taken, given] = [taken, given].map(|bytes| bytes * repeats);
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
    pub fn by_op(&self) -> BTreeMap<NodeId, OpCost> {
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
            let Some(owner) = variable.owner else { continue };
            let op = ops.entry(owner).or_default();
            match variable.contents {
                Contents::Program => op.computed_bytes += variable.bytes(),
                _ => op.weight_bytes += variable.bytes(),
            }
        }
        ops
    }

    /// Over all the runs of some steps.
    pub fn by_tile(&self, steps: impl IntoIterator<Item = StepId>) -> Vec<TileCost> {
        self.by_tile_for(steps.into_iter().map(|step| (step, self.spans[step].runs)))
    }

    /// Each step comes with how often it counts. Counted cycles are those of the last time that it ran.
    pub fn by_tile_for(&self, steps: impl IntoIterator<Item = (StepId, u64)>) -> Vec<TileCost> {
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
