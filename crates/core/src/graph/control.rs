//! The two ops that hold graphs of their own.

use super::{Graph, Op};
use crate::prelude::*;

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Subgraph {
    pub name: String,
    pub graph: Graph,
    /// For each of the graph's inputs: the number of the op's operand that feeds it.
    pub operands: Vec<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ControlKind {
    /// Its operands are the most trips, whether to go on, the initial values, the counter, and what
    /// the body captures. Its subgraphs are the condition and the body, whose outputs replace the
    /// operands from the second to the counter, all at once. It gives the last carried values.
    While {
        /// Known if neither the count nor going on depends on data.
        trips: Option<u64>,
    },
    /// Its operands are the condition and what the two branches capture.
    If,
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Control {
    pub kind: ControlKind,
    pub subgraphs: [Subgraph; 2],
}

impl Control {
    /// The operands that each trip replaces, in the order of the body's outputs.
    pub fn carried(&self) -> Range<usize> {
        match self.kind {
            ControlKind::While { .. } => 1..1 + self.subgraphs[1].graph.outputs.len(),
            ControlKind::If => 0..0,
        }
    }
}

impl dyn Op {
    #[doc(hidden)]
    pub fn as_control(&self) -> Option<&Control> {
        (self as &dyn core::any::Any).downcast_ref()
    }
}
