//! The one interpreter of graphs. It takes each op's plain result on the host.

use super::{Control, ControlKind, Graph, Subgraph, ValueId};
use crate::numeric::{Array, DType, Overflow, TensorType, Weight};
use crate::prelude::*;

/// The most nodes that one loop or branch may evaluate, over all its trips.
const MOST_EVALUATIONS: usize = 300_000;

/// A graph's values, with every float held as a double.
pub struct Reference {
    values: Vec<Option<Weight>>,
    next: NodeId,
    /// The type in which a value is held, given its own.
    held: fn(DType) -> DType,
}

fn widened(dtype: DType) -> DType {
    if dtype.is_float() { DType::F64 } else { dtype }
}

impl Reference {
    /// `inputs` has a value for each of the graph's.
    pub fn new(graph: &Graph, inputs: &[Array]) -> Self {
        let mut values: Vec<_> = graph.values.iter().map(|value| value.constant.clone()).collect();
        for (id, input) in graph.inputs.iter().zip(inputs) {
            values[id.index()] = Some(input.clone().into());
        }
        Self { values, next: NodeId::FIRST, held: widened }
    }

    /// A graph's outputs, with each value in its own type.
    pub(crate) fn outputs_as_typed(graph: &Graph, inputs: &[Array]) -> Result<Vec<Array>> {
        Self { held: |dtype| dtype, ..Self::new(graph, inputs) }
            .outputs(graph, &mut { MOST_EVALUATIONS })
    }

    /// A value, if its node has been evaluated.
    pub fn get(&self, id: ValueId) -> Option<Array> {
        self.held_values(self.values[id.index()].as_ref()?).ok()
    }

    fn held_values(&self, weight: &Weight) -> Result<Array> {
        Ok(weight.read()?.cast((self.held)(weight.dtype()), Overflow::Infinity))
    }

    fn read(&self, graph: &Graph, id: ValueId) -> Result<Array> {
        let name = &graph[id].name;
        let weight =
            self.values[id.index()].as_ref().ok_or_else(|| error!("nothing computes `{name}`"))?;
        self.held_values(weight).map_err(|fault| fault.about(format!("`{name}`")))
    }

    /// Evaluates the next node, and says whether there was one.
    pub fn advance(&mut self, graph: &Graph) -> Result<bool> {
        let Some(node) = graph.nodes.get(self.next) else { return Ok(false) };
        self.evaluate_next(graph, &mut { MOST_EVALUATIONS }).map_err(|fault| node.blame(fault))?;
        Ok(true)
    }

    fn evaluate_next(&mut self, graph: &Graph, fuel: &mut usize) -> Result<()> {
        let node = &graph.nodes[self.next];
        let inputs =
            node.inputs.iter().map(|&id| self.read(graph, id)).collect::<Result<Vec<_>>>()?;
        let held = |ty: TensorType| TensorType::new((self.held)(ty.dtype), ty.shape).checked();
        let types = graph.types(node).outputs.into_iter().map(held).collect::<Result<Vec<_>>>()?;
        let results = match node.op.as_control() {
            Some(control) => follow(control, inputs, fuel)?,
            None => node.op.reference(&inputs, &types)?,
        };
        for (id, result) in node.outputs.iter().zip(results) {
            self.values[id.index()] = Some(result.into());
        }
        // A loop or branch has evaluated its own subgraphs, whose values are not kept.
        self.next = node.blocks.last().map_or(self.next + 1, |block| block.nodes.end);
        Ok(())
    }

    /// Evaluates as far as a value.
    pub fn compute(&mut self, graph: &Graph, id: ValueId) -> Result<Array> {
        while self.values[id.index()].is_none() && self.advance(graph)? {}
        self.read(graph, id)
    }

    fn outputs(mut self, graph: &Graph, fuel: &mut usize) -> Result<Vec<Array>> {
        let left = fuel.checked_sub(graph.nodes.len() + 1);
        *fuel = left.ok_or_else(|| error!("it is past the limit of the plain reference"))?;
        while self.next < graph.nodes.next_key() {
            self.evaluate_next(graph, fuel)?;
        }
        graph.outputs.iter().map(|&(_, id)| self.read(graph, id)).collect()
    }

    pub(super) fn of_control(control: &Control, operands: &[Array]) -> Result<Vec<Array>> {
        follow(control, operands.to_vec(), &mut { MOST_EVALUATIONS })
    }
}

fn follow(control: &Control, mut operands: Vec<Array>, fuel: &mut usize) -> Result<Vec<Array>> {
    let holds = |truth: &Array| truth.get(0).integer() != 0;
    let mut call = |subgraph: &Subgraph, operands: &[Array]| {
        let inputs: Vec<_> =
            subgraph.operands.iter().map(|&operand| operands[operand].clone()).collect();
        Reference::new(&subgraph.graph, &inputs).outputs(&subgraph.graph, fuel)
    };
    let [first, second] = &control.subgraphs;
    if control.kind == ControlKind::If {
        return call(if holds(&operands[0]) { first } else { second }, &operands);
    }
    let carried = control.carried();
    while holds(&call(first, &operands)?[0]) {
        let next = call(second, &operands)?;
        operands.splice(carried.clone(), next);
    }
    Ok(operands[2..carried.end - 1].to_vec())
}
