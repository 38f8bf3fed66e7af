//! Readies a graph with gradients for a pipeline: it sums them over the micro-batches, and keeps or
//! makes again the activations that they need.
//!
//! With S forward stages, stage `s` has its gradient in stage `2S - 2 - s`, on the same IPU.

use crate::graph::{Across, Graph, Node, Op, Rank, ValueId};
use crate::ops::collective::{Collective, Kind};
use crate::ops::stash::{Accumulate, Stash};
use crate::prelude::*;
use hashbrown::HashMap;

/// The forward stage of a node, or of the one that it is the gradient of.
fn stage(node: &Node) -> u32 {
    node.hints.pipeline_stage.unwrap_or(0)
}

pub fn last_stage(graph: &Graph) -> u32 {
    graph.nodes.iter().filter(|node| node.parent.is_none()).map(stage).max().unwrap_or(0)
}

/// Counted through the forward stages and back.
pub fn pipeline_stage(node: &Node, last: u32) -> u32 {
    if node.is_gradient { 2 * last - stage(node) } else { stage(node) }
}

/// For each value: whether it differs between micro-batches.
pub fn varying(graph: &Graph) -> Vec<bool> {
    let streamed = graph.inputs.iter().copied().filter(|&id| graph[id].streamed.is_some());
    graph.following(streamed, |node| node.op_as::<Accumulate>().is_none())
}

/// Gives a node that has no stage that of the one before it.
pub fn settle_stages(graph: &mut Graph) {
    let mut place = (Some(0), Some(0));
    for node in &mut graph.nodes {
        if node.hints.pipeline_stage.is_none() {
            (node.hints.ipu, node.hints.pipeline_stage) = place;
        }
        place = (node.hints.ipu, node.hints.pipeline_stage);
    }
}

/// A node that takes one value to another of its type, beside `parent`.
fn keeper(
    graph: &mut Graph,
    op_type: &str,
    op: impl Op,
    id: ValueId,
    name: String,
    parent: &Node,
) -> Node {
    let kept = graph.add_value(&name, graph[id].fact.clone());
    Node::new(name, op_type, Arc::new(op), vec![id], vec![kept]).stemming_from(Some(parent))
}

/// Adds each node after the one of its number.
fn insert(graph: &mut Graph, mut added: Vec<(NodeId, Node)>) {
    added.compact_sort_by_key(|&(after, _)| after);
    let mut added = added.into_iter().peekable();
    for (index, node) in core::mem::take(&mut graph.nodes).into_iter_enumerated() {
        graph.nodes.push(node);
        graph.nodes.extend(core::iter::from_fn(|| Some(added.next_if(|own| own.0 == index)?.1)));
    }
}

/// Each rank sums its own gradients of the outputs listed, and the ranks combine theirs only at the end.
pub fn accumulate(graph: &mut Graph, outputs: &[usize]) {
    let producers = graph.producers();
    let homes = super::spread::settle_ranks(graph);
    let mut added = Vec::new();
    for &output in outputs {
        // Each with the node and the operand that read it, unless it is the output itself.
        let mut leaves = vec![(graph.outputs[output].1, None)];
        for across in [Across::Replicas, Across::Parts] {
            for (id, reader) in core::mem::take(&mut leaves) {
                let combines = |&node: &NodeId| {
                    graph.nodes[node].op_as::<Collective>().is_some_and(|own| own.across == across)
                };
                let Some(node) = producers[id.index()].filter(combines) else {
                    leaves.push((id, reader));
                    continue;
                };
                graph.nodes[node].is_closing = true;
                let operands = graph.nodes[node].inputs.iter().enumerate();
                leaves.extend(operands.map(|(operand, &id)| (id, Some((node, operand)))));
            }
        }
        for (number, (id, reader)) in leaves.into_iter().enumerate() {
            let Some(last) = graph.nodes.last_key() else { continue };
            // A gradient that no node makes is a seed, which is there from the start.
            let after = producers[id.index()].unwrap_or(last);
            let parent = Node { rank: homes[id.index()], ..graph.nodes[after].clone() };
            let name = format!("{}/sum{number}", graph.outputs[output].0);
            let node = Node {
                is_gradient: true,
                ..keeper(graph, "Accumulate", Accumulate, id, name, &parent)
            };
            match reader {
                Some((reader, operand)) => graph.nodes[reader].inputs[operand] = node.outputs[0],
                None => graph.outputs[output].1 = node.outputs[0],
            }
            added.push((after, node));
        }
    }
    insert(graph, added);
}

/// Has each stage's gradient start by making again what it needs of the forward stage. A node's own
/// attribute overrides `by_default`. The last stage's gradient follows at once, so it needs none.
pub fn recompute(graph: &mut Graph, by_default: bool) {
    let last = last_stage(graph);
    let is_varying = varying(graph);
    let mut needed = hashbrown::HashSet::<(ValueId, u32)>::new();
    let mut first_gradient = HashMap::<u32, NodeId>::new();
    let mut again = Vec::new();
    for (index, node) in graph.nodes.iter_enumerated().rev().filter(|(_, node)| stage(node) < last)
    {
        let is_dealt =
            node.op_as::<Collective>().is_some_and(|own| matches!(own.kind, Kind::Deal(_)));
        let is_needed =
            |&id: &ValueId| is_varying[id.index()] && needed.contains(&(id, stage(node)));
        if node.is_gradient {
            first_gradient.insert(stage(node), index);
        } else if node.hints.is_recomputed.unwrap_or(by_default)
            && !is_dealt
            && node.outputs.iter().any(is_needed)
        {
            again.push(index);
        } else {
            continue;
        }
        needed.extend(node.inputs.iter().map(|&id| (id, stage(node))));
    }

    let mut twins = HashMap::<(ValueId, u32), ValueId>::new();
    let read_twins = |node: &mut Node, twins: &HashMap<_, _>| {
        let stage = stage(node);
        node.inputs.iter_mut().for_each(|id| *id = *twins.get(&(*id, stage)).unwrap_or(id));
    };
    let mut added = Vec::new();
    for index in again.into_iter().rev() {
        let mut node = graph.nodes[index].clone();
        graph.note(
            &node,
            "pipeline",
            "It runs again before its gradient, which spares stashing its result.",
        );
        node.name += "/again";
        node.is_gradient = true;
        read_twins(&mut node, &twins);
        let stage = stage(&node);
        for id in &mut node.outputs {
            let twin =
                graph.add_value(format!("{}/again", graph[*id].name), graph[*id].fact.clone());
            twins.insert((core::mem::replace(id, twin), stage), twin);
        }
        added.push((first_gradient[&stage] - 1, node));
    }
    graph
        .nodes
        .iter_mut()
        .filter(|node| node.is_gradient)
        .for_each(|node| read_twins(node, &twins));
    insert(graph, added);
}

/// Has each gradient read a stashed copy of what its forward stage made or was given.
pub fn stash(graph: &mut Graph) {
    let last = last_stage(graph);
    let is_varying = varying(graph);
    let producers = graph.producers();
    let seeds = graph.inputs[graph.inputs.len() - graph.seeds..].to_vec();
    let follows_seed = graph.following(seeds, |_| true);
    let mut first_of_stage = HashMap::<u32, NodeId>::new();
    let mut stashed = HashMap::<(ValueId, u32, Rank), ValueId>::new();
    let mut added = Vec::new();
    for index in graph.nodes.keys() {
        let reader = graph.nodes[index].clone();
        let stage = stage(&reader);
        let first = *first_of_stage.entry(stage).or_insert(index);
        if !reader.is_gradient || stage == last || first == index {
            continue;
        }
        for (operand, &id) in reader.inputs.iter().enumerate() {
            let producer = producers[id.index()];
            let is_forward = producer.is_none_or(|node| !graph.nodes[node].is_gradient)
                && !follows_seed[id.index()];
            if !is_forward || !is_varying[id.index()] || graph.ty(id).elements() == 0 {
                continue;
            }
            let collective = reader.op_as::<Collective>();
            let rank = collective.map_or(reader.rank, |own| own.input_rank(reader.rank, operand));
            graph.nodes[index].inputs[operand] =
                *stashed.entry((id, stage, rank)).or_insert_with(|| {
                    let places = 2 * (last - stage) as usize + 1;
                    let name = format!("{}/stash{stage}", graph[id].name);
                    let node = Node {
                        rank,
                        ..keeper(graph, "Stash", Stash { places }, id, name, &reader)
                    };
                    let kept = node.outputs[0];
                    added.push((producer.unwrap_or(first).max(first), node));
                    kept
                });
        }
    }
    insert(graph, added);
}
