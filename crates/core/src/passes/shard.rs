//! Runs the batch in pieces: each op that touches it is repeated for each shard.

use super::cuts::{cuts_of, part};
use crate::graph::{Emitter, Graph, Node, ValueId};
use crate::limits;
use crate::prelude::*;
use hashbrown::HashMap;

/// `batched` are the inputs whose leading axis is the batch.
pub fn shard(graph: &mut Graph, batched: &[ValueId], count: usize) -> Result<()> {
    ensure!(!batched.is_empty(), "the graph has no input, so it has no batch to shard");

    ensure!(
        count <= limits::NODES,
        "{count} shards would be past the limit of {} nodes",
        limits::NODES
    );
    for &input in batched {
        let (name, ty) = (&graph[input].name, graph.ty(input));
        let divides =
            ty.shape.first().is_some_and(|&batch| batch > 0 && batch.is_multiple_of(count));
        ensure!(divides, "{count} shards do not divide the batch: `{name}` is {ty}");
        graph[input].sharded = Some((0, count));
    }

    let mut repeated = Vec::new();
    for node in core::mem::take(&mut graph.nodes) {
        let batch_axes: Vec<_> = node.inputs.iter().map(|&id| Some(graph[id].sharded?.0)).collect();
        if batch_axes.iter().all(Option::is_none) {
            graph.nodes.push(node);
            continue;
        }
        let (inputs, outputs) = cuts_of(&node, &graph.types(&node), &batch_axes, count)
            .ok_or_else(|| {
                node.blame(error!(
                    "it cannot be sharded, as it mixes or interleaves the samples of the batch"
                ))
            })?;
        node.outputs
            .iter()
            .zip(outputs)
            .for_each(|(&id, axis)| graph[id].sharded = Some((axis, count)));
        graph.note(
            &node,
            "sharded",
            format!("It runs {count} times, each time on one part of the batch."),
        );
        repeated.push((node, inputs));
    }

    let most = limits::NODES;
    let nodes = repeated.len().saturating_mul(count).saturating_add(graph.nodes.len());
    ensure!(nodes <= most, "{count} shards would be past the limit of {most} nodes");

    // The last shard goes first, so that a backward pass, which walks in reverse, starts with shard 0.
    let mut pieces = HashMap::<(ValueId, usize, usize), ValueId>::new();
    let mut names = 0;
    for index in (0..count).rev() {
        for (node, input_axes) in &repeated {
            let mut copy =
                Node { name: format!("{}@{index}", node.name), shard: Some(index), ..node.clone() };
            for (input, axis) in
                input_axes.iter().enumerate().filter_map(|(input, axis)| Some((input, (*axis)?)))
            {
                let id = copy.inputs[input];
                copy.inputs[input] = *pieces.entry((id, axis, index)).or_insert_with(|| {
                    let (range, name) = (
                        part(&graph.ty(id), axis, index, count).0.swap_remove(axis),
                        graph[id].name.clone(),
                    );
                    let slice =
                        Emitter::new(graph, Some(&copy), format!("{name}/shard"), &mut names)
                            .slice(id, axis, range);
                    graph[slice].name = format!("{name}@{index}");
                    slice
                });
            }
            for output in &mut copy.outputs {
                let (whole, mut ty, axis) =
                    (*output, graph.ty(*output), graph[*output].sharded.map_or(0, |cut| cut.0));
                ty.shape[axis] /= count;
                *output = graph.add_form(whole, &format!("@{index}"), (&ty).into());
                pieces.insert((whole, axis, index), *output);
            }
            graph.nodes.push(copy);
        }
    }

    // Those that no output needs are removed later.
    for (node, _) in &repeated {
        for &whole in node
            .outputs
            .iter()
            .filter(|&&id| graph.outputs.iter().any(|output| output.1 == id))
            .collect::<Vec<_>>()
        {
            let (axis, prefix) = (
                graph[whole].sharded.map_or(0, |cut| cut.0),
                format!("{}/join", graph[whole].name),
            );
            let parts: Vec<_> = (0..count).map(|index| pieces[&(whole, axis, index)]).collect();
            Emitter::new(graph, Some(node), prefix, &mut 0).concat(&parts, axis);
            graph.values.pop();
            graph.nodes.last_mut().into_iter().for_each(|join| join.outputs = vec![whole]);
        }
    }
    Ok(())
}
