//! What a trial gives.

use crate::prelude::*;
use crate::session::Compiled;
use crate::tiles::{Decision, Timeline};

/// What a search has changed for some nodes.
#[derive(Clone, Debug, PartialEq)]
pub struct Improvement {
    pub names: Vec<String>,
    pub before: String,
    pub after: String,
    /// In cycles, at the time. Two groups that changed together share their gain.
    pub gain: i64,
}

/// A whole plan, and its cycles.
pub struct Outcome {
    pub compiled: Compiled,
    pub cycles: u64,
    pub by_node: ByNode<u64>,
}

impl Outcome {
    pub fn of(compiled: Compiled) -> Self {
        let tally = compiled.plan.assumed_tally();
        let timeline = Timeline::new(&compiled.plan, &tally);
        let mut by_node = ByNode::from(vec![0; compiled.graph.nodes.len()]);
        for (node, cost) in timeline.by_op() {
            by_node[node] = cost.cycles;
        }
        Self { cycles: timeline.cycles.total(), by_node, compiled }
    }

    pub fn strategy(&self, node: NodeId) -> Option<&Decision> {
        self.compiled
            .plan
            .decisions
            .iter()
            .find(|own| own.owner == Some(node) && !own.choices.is_empty())
    }

    /// It must fit, or need no more than one that does not.
    pub fn beats(&self, other: &Self) -> bool {
        let has_room = self.compiled.plan.fits()
            || self.compiled.needed_bytes() <= other.compiled.needed_bytes();
        self.cycles < other.cycles && has_room
    }
}
