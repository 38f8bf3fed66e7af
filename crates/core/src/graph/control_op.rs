//! A loop or a branch as an op among the others.

use super::{Control, ControlKind, Lowering, Op, Reference};
use crate::numeric::{Array, Overflow, TensorType};
use crate::prelude::*;
use crate::tiles::View;

impl Control {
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
}
