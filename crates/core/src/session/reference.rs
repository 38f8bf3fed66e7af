use crate::graph::{Graph, ValueId};
use crate::numeric::Weight;
use crate::numeric::{Array, DType, Overflow, TensorType};
use crate::prelude::*;

/// A graph's values by each op's plain reference result, with every float held as a double.
pub struct Reference {
    values: Vec<Option<Weight>>,
    nodes_done: usize,
}

fn widened(dtype: DType) -> DType {
    if dtype.is_float() { DType::F64 } else { dtype }
}

impl Reference {
    /// `inputs` has a value for each of the graph's.
    pub fn new(graph: &Graph, inputs: &[Array]) -> Self {
        let mut values: Vec<_> = graph.values.iter().map(|value| value.constant.clone()).collect();
        graph
            .inputs
            .iter()
            .zip(inputs)
            .for_each(|(id, input)| values[id.index()] = Some(input.clone().into()));
        Self { values, nodes_done: 0 }
    }

    /// A value, if its node has been evaluated.
    pub fn get(&self, id: ValueId) -> Option<Array> {
        let values = self.values[id.index()].as_ref()?.read().ok()?;
        Some(values.cast(widened(values.dtype()), Overflow::Infinity))
    }

    /// Evaluates the next node, and says whether there was one.
    pub fn advance(&mut self, graph: &Graph) -> Result<bool> {
        let Some(node) = graph.nodes.get(self.nodes_done) else { return Ok(false) };
        let operand =
            |&id| self.get(id).ok_or_else(|| error!("`{}` has no values", graph[id].name));
        let inputs = node.inputs.iter().map(operand).collect::<Result<Vec<_>>>()?;
        let types = graph
            .types(node)
            .outputs
            .into_iter()
            .map(|ty| TensorType::new(widened(ty.dtype), ty.shape).checked());
        let results =
            types.collect::<Result<Vec<_>>>().and_then(|types| node.op.reference(&inputs, &types));
        for (id, result) in node.outputs.iter().zip(results.map_err(|fault| node.blame(fault))?) {
            self.values[id.index()] = Some(result.into());
        }
        // A loop or branch has evaluated its own subgraphs, whose values are not kept.
        self.nodes_done = node.blocks.last().map_or(self.nodes_done + 1, |block| block.nodes.end);
        Ok(true)
    }

    /// Evaluates as far as a value.
    pub fn compute(&mut self, graph: &Graph, id: ValueId) -> Result<Array> {
        while self.values[id.index()].is_none() && self.advance(graph)? {}
        self.get(id).ok_or_else(|| error!("nothing computes `{}`", graph[id].name))
    }
}
