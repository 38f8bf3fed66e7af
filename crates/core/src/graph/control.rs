//! The two ops that hold graphs of their own.

use super::{Graph, Lowering, Op, Reference};
use crate::numeric::{Array, Overflow, TensorType};
use crate::prelude::*;
use crate::tiles::View;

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

    fn inner_ops(&self) -> impl Iterator<Item = &Arc<dyn Op>> {
        self.subgraphs.iter().flat_map(|subgraph| &subgraph.graph.nodes).map(|node| &node.op)
    }
}

impl Op for Control {
    fn reference(&self, inputs: &[Array], outputs: &[TensorType]) -> Result<Vec<Array>> {
        let results = Reference::of_control(self, inputs)?;
        Ok(results
            .iter()
            .zip(outputs)
            .map(|(result, ty)| result.cast(ty.dtype, Overflow::Infinity))
            .collect())
    }

    fn lower(&self, _: &mut Lowering) -> Result<Vec<View>> {
        Err(error!("only a session can lower a loop or a branch"))
    }

    /// A loop is kept even if nothing reads its results: whether it ends is worth knowing.
    fn has_effect(&self) -> bool {
        self.kind != ControlKind::If || self.inner_ops().any(|op| op.has_effect())
    }

    fn is_weighty(&self) -> bool {
        self.inner_ops().any(|op| op.is_weighty())
    }

    fn as_control(&self) -> Option<&Control> {
        Some(self)
    }
}
