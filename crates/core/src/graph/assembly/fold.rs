//! Computes a node's results when it is added, if they can be known by then.

use super::Assembly;
use crate::graph::site::{MOST_SYMBOLIC, symbolic_elements};
use crate::graph::{Arithmetic, Built, Dim, Graph, Node, Op, Types, ViewOp};
use crate::library::Function;
use crate::numeric::mishap::{all_finite, threshold};
use crate::numeric::{Array, DType, Overflow, TensorType, Weight};
use crate::prelude::*;

/// An op on constants is not folded if that would grow them past this many elements.
const MOST_FOLDED_GROWTH: usize = 1 << 16;

/// A result is left to the first run that reads it only if that takes no more steps than this.
const MOST_PENDING: usize = 8;

impl Assembly<'_> {
    /// Adds the node and gives its number, unless its outputs can be known now.
    pub(super) fn push(&mut self, node: Node, built: Built) -> Option<NodeId> {
        let overflow = self.settings.overflow;
        let graph = self.graph();
        for (&id, fact) in node.outputs.iter().zip(built.outputs) {
            graph[id].fact = fact;
        }
        let can_fold = !node.op.has_effect()
            && node.outputs.iter().all(|&id| graph[id].fact.concrete().is_some());
        let mut folded = match built.constant {
            Some(constant) => Some(vec![constant]),
            None => can_fold.then(|| fold(graph, &node, overflow)).flatten(),
        };
        if let Some(&first) = node.outputs.first().filter(|_| can_fold && folded.is_none()) {
            let symbolic = built.symbolic.or_else(|| through_view(graph, &node));
            let known: Option<Vec<i64>> =
                symbolic.as_ref().and_then(|dims| dims.iter().map(Dim::known).collect());
            folded = known.map(|known| vec![Array::from_numbers(graph.ty(first), known).into()]);
            graph[first].symbolic = symbolic;
        }
        let Some(folded) = folded else {
            return Some(graph.nodes.push_and_get_key(node));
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

fn fold(graph: &Graph, node: &Node, overflow: Overflow) -> Option<Vec<Weight>> {
    let sources: Vec<_> =
        node.inputs.iter().map(|&id| graph[id].constant.clone()).collect::<Option<_>>()?;
    let types = graph.types(node).outputs;
    let before: u64 = sources.iter().map(|source| source.len() as u64).sum();
    let after: u64 = types.iter().map(|ty| ty.elements() as u64).sum();
    let most = if node.op.unpacks() { 0 } else { before };
    if !sources.is_empty() && after > most.max(MOST_FOLDED_GROWTH as u64) {
        return None;
    }
    let is_shallow = sources.iter().all(|source| source.depth() < MOST_PENDING);
    let can_wait = is_shallow && before > MOST_FOLDED_GROWTH as u64 && cannot_overflow(graph, node);
    let inputs = (!can_wait)
        .then(|| sources.iter().map(|source| source.read().ok()).collect::<Option<Vec<_>>>());
    let Some(inputs) = inputs.flatten() else {
        return is_shallow.then(|| pending(node, &sources, &types, overflow));
    };
    // An op that fails stays in the graph, and fails when it is run.
    let results = unrounded(&*node.op, &inputs, &types).ok()?;
    // So does one that overflows or makes a NaN, so that the run names it.
    let is_mishap = |(result, ty): (&Array, &TensorType)| {
        let is_lost = |value: f64| {
            value.is_nan() || (value.is_finite() && value.abs() >= threshold(ty.dtype))
        };
        let may_be = result.dtype() != ty.dtype || !all_finite(result.dtype(), result.bytes());
        may_be && result.numbers().any(|number| is_lost(number.real()))
    };
    let was_finite = || {
        !inputs.is_empty() && inputs.iter().all(|input| all_finite(input.dtype(), input.bytes()))
    };
    if results.iter().zip(&types).any(is_mishap) && was_finite() {
        return None;
    }
    Some(
        results
            .iter()
            .zip(&types)
            .map(|(result, ty)| result.cast(ty.dtype, overflow).into())
            .collect(),
    )
}

fn cannot_overflow(graph: &Graph, node: &Node) -> bool {
    let result = graph.ty(node.outputs[0]).dtype;
    match node.op.arithmetic() {
        Arithmetic::Moves => true,
        Arithmetic::Map(Function::Cast) if result == DType::F32 => {
            graph.ty(node.inputs[0]).dtype != DType::F64
        }
        _ => node.outputs.len() == 1 && !result.is_float(),
    }
}

/// Narrow floats are computed wide, so that they can be rounded where the overflow mode is known.
fn unrounded(op: &dyn Op, inputs: &[Array], types: &[TensorType]) -> Result<Vec<Array>> {
    let computes = !inputs.is_empty() && op.arithmetic() != Arithmetic::Moves;
    let widened = |ty: &TensorType| match computes && ty.dtype.is_float() && ty.dtype.size() < 4 {
        true => TensorType::new(DType::F64, ty.shape.clone()),
        false => ty.clone(),
    };
    op.reference(inputs, &types.iter().map(widened).collect::<Vec<_>>())
}

/// Results that are computed when they are read.
fn pending(
    node: &Node,
    sources: &[Weight],
    types: &[TensorType],
    overflow: Overflow,
) -> Vec<Weight> {
    let all: Arc<[TensorType]> = types.into();
    let result = |(output, ty): (usize, &TensorType)| {
        let shows_all = |view: &dyn ViewOp| {
            let types = Types { inputs: vec![sources[0].ty().clone()], outputs: vec![ty.clone()] };
            sources[0].len() == ty.elements() && !view.sources(&types).repeats()
        };
        let is_reordering = sources.len() == 1 && node.op.as_view().is_some_and(shows_all);
        let op = node.op.clone();
        let all = all.clone();
        Weight::derived(ty.clone(), sources.to_vec(), is_reordering, move |inputs| {
            Ok(unrounded(&*op, inputs, &all)?[output].cast(all[output].dtype, overflow))
        })
    };
    types.iter().enumerate().map(result).collect()
}

/// The symbolic elements of a view op's output.
fn through_view(graph: &Graph, node: &Node) -> Option<Vec<Dim>> {
    let view = node.op.as_view()?;
    let inputs: Vec<_> = node
        .inputs
        .iter()
        .map(|&id| graph[id].fact.concrete().and(symbolic_elements(&graph[id])))
        .collect::<Option<_>>()?;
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
