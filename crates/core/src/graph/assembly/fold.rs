//! Computes a node's results when it is added, if they can be known by then.

use super::Assembly;
use crate::graph::site::{MOST_SYMBOLIC, symbolic_elements};
use crate::graph::{Built, Dim, Graph, Node};
use crate::numeric::mishap::{all_finite, threshold};
use crate::numeric::{Array, DType, Overflow, TensorType};
use crate::prelude::*;

/// An op on constants is not folded if that would grow them past this many elements.
const MOST_FOLDED_GROWTH: usize = 1 << 16;

impl Assembly<'_> {
    /// Adds the node and gives its number, unless its outputs can be known now.
    pub(super) fn push(&mut self, node: Node, built: Built) -> Option<usize> {
        let overflow = self.settings.overflow;
        let graph = self.graph();
        for (&id, fact) in node.outputs.iter().zip(built.outputs) {
            graph[id].fact = fact;
        }
        let can_fold = !node.op.has_effect()
            && node.outputs.iter().all(|&id| graph[id].fact.concrete().is_some());
        let mut folded = if can_fold { fold(graph, &node, overflow) } else { None };
        if let Some(&first) = node.outputs.first().filter(|_| can_fold && folded.is_none()) {
            let symbolic = built.symbolic.or_else(|| through_view(graph, &node));
            let known: Option<Vec<i64>> =
                symbolic.as_ref().and_then(|dims| dims.iter().map(Dim::known).collect());
            folded = known.map(|known| vec![Array::from_numbers(graph.ty(first), known)]);
            graph[first].symbolic = symbolic;
        }
        let Some(folded) = folded else {
            graph.nodes.push(node);
            return Some(graph.nodes.len() - 1);
        };
        node.outputs.iter().zip(folded).for_each(|(&id, values)| graph[id].constant = Some(values));
        graph.note(
            &node,
            "folded",
            "Its result is known when the plan is made, so it is a constant and takes no step.",
        );
        None
    }
}

fn fold(graph: &Graph, node: &Node, overflow: Overflow) -> Option<Vec<Array>> {
    let inputs: Vec<_> =
        node.inputs.iter().map(|&id| graph[id].constant.clone()).collect::<Option<_>>()?;
    let types = graph.types(node).outputs;
    let before: u64 = inputs.iter().map(|input| input.len() as u64).sum();
    let after: u64 = types.iter().map(|ty| ty.elements() as u64).sum();
    let most = if node.op.unpacks() { 0 } else { before };
    if !inputs.is_empty() && after > most.max(MOST_FOLDED_GROWTH as u64) {
        return None;
    }
    // Narrow floats are computed wide, and rounded here, where the overflow mode is known.
    let computes = !inputs.is_empty() && node.op.as_view().is_none();
    let is_narrow = |dtype: DType| computes && dtype.is_float() && dtype.size() < 4;
    let widened = |ty: &TensorType| match is_narrow(ty.dtype) {
        true => TensorType::new(DType::F64, ty.shape.clone()),
        false => ty.clone(),
    };
    // An op that fails stays in the graph, and fails when it is run.
    let results =
        node.op.reference(&inputs, &types.iter().map(widened).collect::<Vec<_>>()).ok()?;
    // So does one that overflows or makes a NaN, so that the run names it.
    let is_mishap = |(result, ty): (&Array, &TensorType)| {
        let is_lost = |value: f64| {
            value.is_nan() || (value.is_finite() && value.abs() >= threshold(ty.dtype))
        };
        let may_be = is_narrow(ty.dtype) || !all_finite(result.dtype(), result.bytes());
        may_be && result.numbers().any(|number| is_lost(number.real()))
    };
    let was_finite = || inputs.iter().all(|input| all_finite(input.dtype(), input.bytes()));
    if computes && results.iter().zip(&types).any(is_mishap) && was_finite() {
        return None;
    }
    Some(results.iter().zip(&types).map(|(result, ty)| result.cast(ty.dtype, overflow)).collect())
}

/// The symbolic elements of a view op's output.
fn through_view(graph: &Graph, node: &Node) -> Option<Vec<Dim>> {
    let view = node.op.as_view()?;
    let inputs: Vec<_> =
        node.inputs.iter().map(|&id| symbolic_elements(&graph[id])).collect::<Option<_>>()?;
    let types = graph.types(node);
    let count = Some(types.outputs[0].elements()).filter(|&count| count <= MOST_SYMBOLIC)?;
    let mut elements = vec![Dim::Unknown; count];
    for block in view.sources(&types).blocks() {
        block.for_each_element(|to, from| {
            elements[to] = inputs[block.variable.index()][from].clone()
        });
    }
    Some(elements)
}
