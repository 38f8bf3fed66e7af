//! The two ops that hold graphs of their own.

use super::{Graph, Lowering, Op, ValueId};
use crate::numeric::{Array, DType, Overflow, TensorType};
use crate::prelude::*;
use crate::tiles::View;

/// The most nodes that one op's plain reference result may evaluate, over all its trips.
const MOST_EVALUATIONS: usize = 300_000;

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

    fn evaluate(&self, operands: &[Array], fuel: &mut usize) -> Result<Vec<Array>> {
        let holds = |truth: &Array| truth.get(0).integer() != 0;
        let [first, second] = &self.subgraphs;
        if self.kind == ControlKind::If {
            return if holds(&operands[0]) { first } else { second }.evaluate(operands, fuel);
        }
        let (mut operands, carried) = (operands.to_vec(), self.carried());
        while holds(&first.evaluate(&operands, fuel)?[0]) {
            let next = second.evaluate(&operands, fuel)?;
            operands.splice(carried.clone(), next);
        }
        Ok(operands[2..carried.end - 1].to_vec())
    }
}

impl Subgraph {
    /// With every float held as a double.
    fn evaluate(&self, operands: &[Array], fuel: &mut usize) -> Result<Vec<Array>> {
        let graph = &self.graph;
        *fuel = fuel
            .checked_sub(graph.nodes.len() + 1)
            .ok_or_else(|| error!("it is past the limit of the plain reference"))?;
        let widened = |dtype: DType| if dtype.is_float() { DType::F64 } else { dtype };
        let mut known: Vec<_> = graph.values.iter().map(|value| value.known().cloned()).collect();
        for (id, &operand) in graph.inputs.iter().zip(&self.operands) {
            known[id.index()] = Some(operands[operand].clone());
        }
        let pick = |known: &[Option<Array>], id: &ValueId| {
            known[id.index()]
                .as_ref()
                .map(|values| values.cast(widened(values.dtype()), Overflow::Infinity))
        };
        for node in &graph.nodes {
            let inputs: Vec<_> = node.inputs.iter().filter_map(|id| pick(&known, id)).collect();
            let types = graph
                .types(node)
                .outputs
                .into_iter()
                .map(|ty| TensorType::new(widened(ty.dtype), ty.shape));
            let results = match node.op.as_control() {
                Some(inner) => inner.evaluate(&inputs, fuel)?,
                None => node.op.reference(&inputs, &types.collect::<Vec<_>>())?,
            };
            node.outputs
                .iter()
                .zip(results)
                .for_each(|(id, result)| known[id.index()] = Some(result));
        }
        Ok(graph.outputs.iter().filter_map(|(_, id)| pick(&known, id)).collect())
    }
}

impl Op for Control {
    fn reference(&self, inputs: &[Array], outputs: &[TensorType]) -> Result<Vec<Array>> {
        let results = self.evaluate(inputs, &mut { MOST_EVALUATIONS })?;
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
        let mut nodes = self.subgraphs.iter().flat_map(|subgraph| &subgraph.graph.nodes);
        self.kind != ControlKind::If || nodes.any(|node| node.op.has_effect())
    }

    fn as_control(&self) -> Option<&Control> {
        Some(self)
    }
}
