//! PopART's grouped schedule. The steps are those of one micro-batch, and they are repeated for each.
//!
//! Time passes in rounds. In round `r`, stage `p` works on micro-batch `r - p`, and an IPU takes
//! its stages in turn. Then every stage hands its results on, all at once.

use super::Cycles;
use super::clocks::{Clocks, longest};
use super::pipeline::{Pipeline, Role};
use crate::prelude::*;

/// The time of each role's steps, alone.
pub(super) struct Rounds {
    micro_batches: u64,
    pub stages: Vec<Clocks>,
    crossings: Vec<Clocks>,
    pub closing: Clocks,
}

#[derive(Clone)]
pub(super) struct Round {
    pub start: u64,
    /// The stages that have a micro-batch.
    pub stages: Range<usize>,
    /// That of the slowest IPU.
    pub work: Cycles,
    pub copies: Cycles,
}

impl Rounds {
    pub fn new(pipeline: &Pipeline, idle: Clocks) -> Self {
        let stage = |role: &Role| match *role {
            Role::Stage(stage) | Role::Crossing(stage) => stage as usize,
            Role::Closing => 0,
        };
        let stages = vec![idle.clone(); pipeline.roles.iter().map(stage).max().unwrap_or(0) + 1];
        let micro_batches = pipeline.micro_batches;
        Self { micro_batches, crossings: stages.clone(), stages, closing: idle }
    }

    pub fn clocks(&mut self, role: Role) -> &mut Clocks {
        match role {
            Role::Stage(stage) => &mut self.stages[stage as usize],
            Role::Crossing(stage) => &mut self.crossings[stage as usize],
            Role::Closing => &mut self.closing,
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = Round> + '_ {
        let count = self.stages.len() as u64;
        let copies = longest(self.crossings.iter().map(Clocks::end));
        let before =
            Round { start: 0, stages: 0..0, work: Cycles::default(), copies: Cycles::default() };
        (0..self.micro_batches + count - 1).scan(before, move |round, number| {
            let first = (number + 1).saturating_sub(self.micro_batches) as usize;
            let stages = first..(number + 1).min(count) as usize;
            round.start = round.start.saturating_add((round.work + round.copies).total());
            round.copies = copies;
            if stages != round.stages {
                round.work = self.work(&stages);
                round.stages = stages;
            }
            Some(round.clone())
        })
    }

    fn work(&self, stages: &Range<usize>) -> Cycles {
        let own = |ipu: usize| {
            self.stages[stages.clone()]
                .iter()
                .fold(Cycles::default(), |sum, stage| sum + stage.0[ipu])
        };
        longest((0..self.closing.0.len()).map(own))
    }
}
