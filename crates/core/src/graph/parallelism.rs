//! How a graph's work is shared between IPUs, and which share a node has.

use crate::prelude::*;

#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Parallelism {
    pub replicas: u32,
    /// How many IPUs each layer is cut over.
    pub parts: u32,
    pub micro_batches: usize,
    /// The samples in one micro-batch, over all replicas.
    pub batch: usize,
    /// How many IPUs the model's own attributes ask for, in each replica.
    pub hinted_ipus: Option<u32>,
    /// With several micro-batches, for each output: the axis along which theirs are joined. With none, the last counts.
    pub output_axes: Vec<Option<usize>>,
}

impl Default for Parallelism {
    fn default() -> Self {
        Self {
            replicas: 1,
            parts: 1,
            micro_batches: 1,
            batch: 1,
            hinted_ipus: None,
            output_axes: Vec::new(),
        }
    }
}

/// The two ways in which several IPUs do the same ops at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Across {
    /// Each has some of the batch.
    Replicas,
    /// Each has some of the weights.
    Parts,
}

/// With no replica or part, a node spans them all.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Rank {
    pub replica: Option<u32>,
    pub part: Option<u32>,
}

impl Rank {
    pub fn with(self, across: Across, index: usize) -> Self {
        match across {
            Across::Replicas => Self { replica: Some(index as u32), ..self },
            Across::Parts => Self { part: Some(index as u32), ..self },
        }
    }

    /// What it leaves open is as another has it.
    pub fn or(self, other: Self) -> Self {
        Self { replica: self.replica.or(other.replica), part: self.part.or(other.part) }
    }
}
