//! Runs the batch in pieces: each op that touches it is repeated for each shard.
//!
//! Region maps decide what can be sharded. An op can be if each shard of its batched inputs makes
//! one equal part of each output, and that part needs nothing from another shard.

use crate::graph::{Emitter, Graph, Links, Node, Region, Types, ValueId};
use crate::limits;
use crate::numeric::TensorType;
use crate::prelude::*;
use hashbrown::HashMap;

/// Shard `index` of `count` along an axis.
fn part(ty: &TensorType, axis: usize, index: usize, count: usize) -> Region {
    let (mut region, each) = (Region::whole(&ty.shape), ty.shape[axis] / count);
    region.0[axis] = index * each..(index + 1) * each;
    region
}

/// The axis along which the hull of each shard's regions is that shard's part.
fn cut_axis(
    ty: &TensorType,
    count: usize,
    regions: impl Fn(usize) -> Vec<Region>,
) -> Option<usize> {
    let hulls: Vec<_> =
        (0..count).map(|index| Region::hull(&regions(index))).collect::<Option<_>>()?;
    (0..ty.shape.len()).find(|&axis| {
        let is_part =
            |(index, hull): (usize, &Region)| hull.0[axis] == part(ty, axis, index, count).0[axis];
        ty.shape[axis].is_multiple_of(count) && hulls.iter().enumerate().all(is_part)
    })
}

/// For each input, the axis along which it is cut, if it is; and for each output, likewise.
type Cuts = (Vec<Option<usize>>, Vec<usize>);

/// An empty operand has no regions to follow, so its shape must say which axes go with an output's.
fn lined_up(node: &Node, types: &Types, input: usize, output: usize) -> Links {
    let own = &types.inputs[input].shape;
    let result = &types.outputs[output].shape;
    let links = match node.op.as_view() {
        // The views that make something of nothing, Concat and Pad, keep their operands' axes.
        Some(_) => (0..own.len()).map(Some).collect(),
        None => node.op.links(types, input, output),
    };
    links
        .into_iter()
        .zip(own)
        .map(|(to, size)| to.filter(|&to| result.get(to) == Some(size)))
        .collect()
}

fn cuts_of(node: &Node, types: &Types, batch_axes: &[Option<usize>], count: usize) -> Option<Cuts> {
    let is_empty = |ty: &TensorType| ty.elements() == 0;
    let batched = batch_axes.iter().enumerate().filter_map(|(input, axis)| Some((input, (*axis)?)));
    let (lead, axis) = batched.min_by_key(|&(input, _)| is_empty(&types.inputs[input]))?;
    if batch_axes[0].is_some_and(|axis| node.op.pins_axis(axis)) {
        return None;
    }
    let forward = |output, index| {
        node.op.forward(types, lead, output, &part(&types.inputs[lead], axis, index, count))
    };
    let outputs = types.outputs.iter().enumerate().map(|(output, ty)| match is_empty(ty) {
        true => Some(axis).filter(|&axis| ty.shape.get(axis) == types.inputs[lead].shape.get(axis)),
        false if is_empty(&types.inputs[lead]) => lined_up(node, types, lead, output)[axis],
        false => cut_axis(ty, count, |index| forward(output, index)),
    });
    let outputs: Vec<usize> = outputs.collect::<Option<_>>()?;
    let Some(output) = types.outputs.iter().position(|ty| !is_empty(ty)) else {
        return Some((batch_axes.to_vec(), outputs));
    };
    let inputs =
        types.inputs.iter().zip(batch_axes).enumerate().map(|(input, (ty, &batch_axis))| {
            if is_empty(ty) {
                let axis = lined_up(node, types, input, output)
                    .iter()
                    .position(|&to| to == Some(outputs[output]));
                return batch_axis.is_none_or(|batch| Some(batch) == axis).then_some(axis);
            }
            let needed = |index| {
                node.op.backward(
                    types,
                    input,
                    output,
                    &part(&types.outputs[output], outputs[output], index, count),
                )
            };
            // An operand that lines up with the batch without being part of it is cut too.
            match cut_axis(ty, count, needed) {
                Some(axis) => batch_axis.is_none_or(|batch| batch == axis).then_some(Some(axis)),
                None => (batch_axis.is_none()
                    && Region::hull(&needed(0)) == Region::hull(&needed(count - 1)))
                .then_some(None),
            }
        });
    Some((inputs.collect::<Option<_>>()?, outputs))
}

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
                *output = graph.add_value(format!("{}@{index}", graph[whole].name), (&ty).into());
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
