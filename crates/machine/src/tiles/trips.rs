//! Where a run is in its loops, and when it has gone on for too long.

use super::{Flow, StepId, Tally};
use crate::prelude::*;

/// With no limit given, a run is stopped once it has both made this many trips and done this much
/// work since its outermost loop began. The work is about that of a few seconds on the host.
const LEAST_TRIPS: u64 = 1000;
const MOST_WORK: u64 = 5 << 30;

#[derive(Default)]
pub(super) struct Trips {
    /// The most trips that a loop may make each time it is entered.
    pub limit: Option<u64>,
    pub tally: Tally,
    /// The trips so far of each loop that the run is in.
    open: Vec<u64>,
    trips: u64,
    work: u64,
}

impl Trips {
    pub fn new(steps: usize) -> Self {
        Self { tally: Tally { runs: vec![0; steps].into(), ..Tally::default() }, ..Self::default() }
    }

    pub fn is_in_loop(&self) -> bool {
        !self.open.is_empty()
    }

    pub fn note_work(&mut self, work: u64) {
        self.work = self.work.saturating_add(work);
    }

    /// The step that follows a step of control. `holds` is its predicate's value, if it has one.
    pub fn follow(&mut self, flow: &Flow, step: StepId, holds: bool) -> Result<StepId> {
        let made = self.open.last().copied().unwrap_or(0);
        let (goes_on, end) = match *flow {
            Flow::Begin => {
                if self.open.is_empty() {
                    (self.trips, self.work) = (0, 0);
                }
                self.open.push(0);
                return Ok(step + 1);
            }
            Flow::While { end, .. } => (holds, end),
            Flow::Repeat { count, end } => (made < count, end),
            Flow::Again { begin } => return Ok(step - begin + 1),
            Flow::If { end, .. } if !holds => return Ok(step + end + 1),
            Flow::Else { end } => return Ok(step + end + 1),
            Flow::If { .. } | Flow::EndIf => return Ok(step + 1),
        };
        self.open.pop();
        if !goes_on {
            return Ok(step + end + 1);
        }
        let fault = match self.limit {
            Some(limit) if made >= limit => {
                error!("it has not ended at the limit of {limit} trips")
            }
            None if self.trips >= LEAST_TRIPS && self.work > MOST_WORK => {
                error!(
                    "it has not ended after {made} trips, which is the default limit for a body of its size"
                )
            }
            _ => {
                self.open.push(made + 1);
                self.trips += 1;
                return Ok(step + 1);
            }
        };
        Err(fault.with_hint(
            "if it is meant to go on, allow more trips, as in --max-iterations 10000000",
        ))
    }
}
