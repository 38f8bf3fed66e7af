//! What each trip of a run costs, and which steps the chosen one takes.

use std::collections::BTreeMap;
use tilescope_core::tiles::{ByStep, Loop, Run, StepId};

/// Later trips can be stepped to, but their cycles are not kept.
const MOST_LOGGED: usize = 2000;

/// Counted from 0, over all the times that its loop is entered.
#[derive(Clone, Copy, PartialEq)]
pub struct Trip {
    pub of: Loop,
    pub number: u64,
}

#[derive(Default)]
pub struct TripLog {
    pub chosen: Option<Trip>,
    /// The steps of its loop that the chosen trip does not take, once that is known.
    pub skipped: Option<Vec<StepId>>,
    /// By each loop's last step: the cycles of its trips.
    pub cycles: BTreeMap<StepId, Vec<u64>>,
    /// By the step with which a loop's trips start: its last step, and when the latest started.
    starts: BTreeMap<StepId, (StepId, u64)>,
    runs_before: ByStep<u64>,
}

impl TripLog {
    pub fn new(loops: &[Loop]) -> Self {
        Self {
            starts: loops.iter().map(|found| (found.begin + 1, (found.again, 0))).collect(),
            ..Self::default()
        }
    }

    pub fn choose(&mut self, trip: Option<Trip>) {
        self.chosen = trip;
        self.skipped = None;
    }

    pub fn is_settled(&self) -> bool {
        self.chosen.is_none() || self.skipped.is_some()
    }

    /// A run is over, whether or not it came to the end of the chosen trip.
    pub fn settle(&mut self) {
        self.skipped.get_or_insert_default();
    }

    pub fn forget_cycles(&mut self) {
        self.cycles.clear();
    }

    /// Notes that a run has come to a new step. Cycles are logged if `done` gives the step before.
    pub fn follow(&mut self, run: &Run, done: Option<StepId>) {
        let step = run.next_step();
        let runs = &run.tally().runs;
        if let Some((done, (again, start))) = done.zip(self.starts.get_mut(&step)) {
            let cycles = self.cycles.entry(*again).or_default();
            if done == *again && cycles.len() < MOST_LOGGED {
                cycles.push(run.clock().wrapping_sub(*start));
            }
            *start = run.clock();
        }

        let Some(Trip { of, .. }) =
            self.chosen.filter(|trip| run.tally().trips(&trip.of) == trip.number)
        else {
            return;
        };
        if step == of.begin + 1 {
            self.runs_before.clone_from(runs);
        } else if step == of.again {
            self.skipped = Some(
                StepId::each(of.begin + 1..of.again)
                    .filter(|&step| runs[step] == self.runs_before[step])
                    .collect(),
            );
        }
    }
}
