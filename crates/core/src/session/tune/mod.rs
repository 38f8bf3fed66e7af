//! Searches for the choices that make a whole program fastest.
//!
//! A planner sees one op, and only guesses where its operands lie. Here each trial is a whole plan.

mod arrangements;
mod outcome;
mod splits;

pub use outcome::Improvement;

use super::Compiled;
use super::options::{Choices, Options};
use crate::graph::Graph;
use crate::prelude::*;
use crate::tiles::Memo;
use arrangements::{Arrangement, arrangements};
use outcome::Outcome;
use splits::Splits;

pub struct Tuner {
    graph: Graph,
    /// With the user's choices, the arrangements that gained, and the splits and shares of any products that
    /// were planned more tightly to fit.
    options: Options,
    rankings: Memo,
    /// Those that are still to be tried, from the last.
    arrangements: Vec<Arrangement>,
    arranged: Vec<Improvement>,
    splits: Splits,
    best: Outcome,
    pub first_cycles: u64,
    pub trials: usize,
}

impl Tuner {
    /// Takes a graph from [`rewrite`](super::rewrite), and starts from the planners' choices and the options' own.
    pub fn new(graph: Graph, options: &Options) -> Result<Self> {
        let graph = graph.flattened();
        let rankings = Memo::default();
        let best = Outcome::of(Compiled::fitted(&graph, options, &rankings)?);
        let table = best.compiled.choices();
        let mut options = options.clone();
        for name in &best.compiled.tightened {
            let (choice, taken) = (options.choices.entry(name.clone()).or_default(), &table[name]);
            choice.split = taken.split;
            choice.available_memory = taken.available_memory;
        }
        Ok(Self {
            graph,
            rankings,
            arrangements: arrangements(&best.compiled),
            arranged: Vec::new(),
            splits: Splits::new(&best, &options),
            options,
            first_cycles: best.cycles,
            best,
            trials: 0,
        })
    }

    /// Whether there is anything left to choose.
    pub fn has_work(&self) -> bool {
        !self.arrangements.is_empty() || self.splits.has_work()
    }

    pub fn cycles(&self) -> u64 {
        self.best.cycles
    }

    /// What gives the best plan so far. All that the search has not changed is left to the planners.
    pub fn choices(&self) -> Choices {
        let mut choices = self.options.choices.clone();
        for name in self.splits.improvements(&self.best).flat_map(|own| own.names) {
            let split = self.splits.split_of(&name);
            choices.entry(name).or_default().split = split;
        }
        choices
    }

    /// The largest gain first.
    pub fn improvements(&self) -> Vec<Improvement> {
        let mut all = self.arranged.clone();
        all.extend(self.splits.improvements(&self.best));
        all.compact_sort_by_key(|own| core::cmp::Reverse(own.gain));
        all
    }

    /// Makes one trial, and says whether that found a better plan.
    pub fn try_once(&mut self) -> bool {
        self.trials += 1;
        let better = match self.arrangements.pop() {
            Some(arrangement) => self.try_arrangement(&arrangement),
            None => {
                self.rankings.is_hasty = true;
                self.splits.try_once(&self.graph, &self.rankings, &self.best)
            }
        };
        better.map(|outcome| self.best = outcome).is_some()
    }

    fn try_arrangement(&mut self, arrangement: &Arrangement) -> Option<Outcome> {
        let mut options = self.options.clone();
        arrangement.apply(&mut options.choices);
        let compiled = Compiled::as_chosen(self.graph.clone(), &options, &self.rankings).ok()?;
        let outcome = Some(Outcome::of(compiled)).filter(|outcome| outcome.beats(&self.best))?;
        let [before, after] = arrangement.labels(&self.best.compiled.choices());
        let gain = (self.best.cycles - outcome.cycles) as i64;
        self.arranged.push(Improvement { names: arrangement.names(), before, after, gain });
        self.splits = Splits::new(&outcome, &options);
        self.options = options;
        Some(outcome)
    }
}
