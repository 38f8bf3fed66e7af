//! How often each step runs: as a run found, or as a plan alone must assume.

use super::{Action, ByStep, Flow, Log, Loop, Plan, StepId};
use crate::prelude::*;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Tally {
    pub runs: ByStep<u64>,
    pub is_assumed: bool,
    pub log: Log,
}

impl Tally {
    /// The trips that a loop has finished, over all the times that it was entered.
    pub fn trips(&self, of: &Loop) -> u64 {
        self.runs[of.again]
    }
}

impl Plan {
    pub fn loops(&self) -> Vec<Loop> {
        self.steps.keys().filter_map(|step| Loop::tested_at(&self.steps, step)).collect()
    }

    /// The steps of users' vertices.
    pub fn traced_steps(&self) -> impl Iterator<Item = StepId> + '_ {
        self.steps.keys().filter(
            |&step| matches!(&self.steps[step].action, Action::Execute(set) if set.is_traced()),
        )
    }

    /// Whether only a run can count the cycles of some user's vertex.
    pub fn assumes_costs(&self) -> bool {
        self.steps.iter().any(|step| match &step.action {
            Action::Execute(set) => {
                set.vertices().iter().take(1).any(|own| own.codelet.assumes_cost())
            }
            _ => false,
        })
    }

    /// Whether only a run can tell how often some step is taken, or what a user's vertex does.
    pub fn depends_on_data(&self) -> bool {
        self.traced_steps().next().is_some() || self.assumes_trips()
    }

    fn assumes_trips(&self) -> bool {
        self.tests()
            .any(|test| !matches!(self.steps[test].action, Action::Flow(Flow::Repeat { .. })))
    }

    fn tests(&self) -> impl Iterator<Item = StepId> + '_ {
        self.steps.keys().filter(|&step| {
            matches!(
                self.steps[step].action,
                Action::Flow(Flow::While { .. } | Flow::Repeat { .. } | Flow::If { .. })
            )
        })
    }

    /// One trip of each loop whose count is not fixed, and the costlier side of each branch.
    pub fn assumed_tally(&self) -> Tally {
        let runs = self.runs(&mut |test, entries| self.assumed_passes(test, entries));
        Tally {
            runs,
            is_assumed: self.assumes_costs() || self.assumes_trips(),
            log: Log::default(),
        }
    }

    /// What this plan would do on the data with which another plan of the same graph was run.
    pub fn tally_like(&self, other: &Self, tally: &Tally) -> Tally {
        let mut passes = other.tests().map(|test| tally.runs[test + 1]);
        let runs = self.runs(&mut |_, _| passes.next().unwrap_or(0));
        let mut log = Log::default();
        for (step, theirs) in self.traced_steps().zip(other.traced_steps()) {
            let Some(mut counted) = tally.log.steps.get(&theirs).cloned() else { continue };
            // On other tiles a user's vertex may have more or less work, as its planned cycles show.
            let planned = self.costs[step].cycles.compute;
            let was_planned = other.costs[theirs].cycles.compute;
            if planned != was_planned {
                let share = planned as f64 / was_planned.max(1) as f64;
                let compute_cycles = (counted.compute_cycles as f64 * share) as u64;
                counted = super::TracedStep { compute_cycles, ..Default::default() };
            }
            log.steps.insert(step, counted);
        }
        Tally { runs, is_assumed: tally.is_assumed, log }
    }

    /// One test and one pass through the body, by the assumptions of [`Self::assumed_tally`].
    pub fn trip_cycles(&self, of: &Loop) -> u64 {
        let body = of.test + 1..of.again;
        [of.begin + 1..of.test, body].map(|steps| self.worst_cycles(steps)).iter().fold(
            self.costs[of.test].cycles.total() + self.costs[of.again].cycles.total(),
            |sum, &part| sum.saturating_add(part),
        )
    }

    fn assumed_passes(&self, test: StepId, entries: u64) -> u64 {
        match self.steps[test].action {
            Action::Flow(Flow::Repeat { count, .. }) => entries.saturating_mul(count),
            Action::Flow(Flow::If { end, .. }) => {
                let [then, otherwise] =
                    self.branches(test, end).map(|steps| self.worst_cycles(steps));
                if then >= otherwise { entries } else { 0 }
            }
            _ => entries,
        }
    }

    fn branches(&self, test: StepId, end: usize) -> [Range<StepId>; 2] {
        let middle = test + end;
        let Action::Flow(Flow::Else { end }) = self.steps[middle].action else {
            return [test..test, test..test];
        };
        [test + 1..middle, middle + 1..middle + end]
    }

    fn worst_cycles(&self, steps: Range<StepId>) -> u64 {
        let (mut sum, mut step) = (0_u64, steps.start);
        while step < steps.end {
            let (inner, last) = match self.steps[step].action {
                Action::Flow(Flow::Repeat { count, end }) => {
                    (self.worst_cycles(step + 1..step + end).saturating_mul(count), step + end)
                }
                Action::Flow(Flow::If { end, .. }) => {
                    let [then, otherwise] = self.branches(step, end);
                    (
                        self.worst_cycles(then).max(self.worst_cycles(otherwise.clone())),
                        otherwise.end,
                    )
                }
                _ => (0, step),
            };
            sum = sum.saturating_add(inner).saturating_add(self.costs[step].cycles.total());
            step = last + 1;
        }
        sum
    }

    /// `passes` says how often a test lets the run through, given how often its loop or branch is met.
    fn runs(&self, passes: &mut dyn FnMut(StepId, u64) -> u64) -> ByStep<u64> {
        let mut runs = ByStep::from(vec![0_u64; self.steps.len()]);
        // For each open loop or branch: its entries, and how often its other side is taken.
        let mut open = Vec::new();
        let mut now = 1;
        for step in self.steps.keys() {
            runs[step] = now;
            let Action::Flow(flow) = &self.steps[step].action else { continue };
            match flow {
                Flow::Begin => {}
                Flow::While { .. } | Flow::Repeat { .. } | Flow::If { .. } => {
                    let passed = passes(step, now);
                    if let Some(Loop { begin, .. }) = Loop::tested_at(&self.steps, step) {
                        // The condition runs once more than the body.
                        runs[begin + 1..=step].fill(now.saturating_add(passed));
                    }
                    open.push((now, now.saturating_sub(passed)));
                    now = passed;
                }
                Flow::Else { .. } => now = open.last().map_or(0, |top| top.1),
                Flow::Again { .. } | Flow::EndIf => now = open.pop().map_or(0, |top| top.0),
            }
        }
        runs
    }
}
