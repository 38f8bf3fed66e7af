//! Whether an op can work on equal parts of its tensors, as shards, replicas and tensor parallelism need.
//!
//! Region maps decide. It can if each part of its cut inputs makes one equal part of each output,
//! and that part needs nothing from another.

use crate::graph::{Links, Node, Region, Types};
use crate::numeric::TensorType;
use crate::prelude::*;

/// Shard `index` of `count` along an axis.
pub fn part(ty: &TensorType, axis: usize, index: usize, count: usize) -> Region {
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
pub type Cuts = (Vec<Option<usize>>, Vec<usize>);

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

/// Nothing, if the node cannot work on `count` equal parts, given the axes along which some inputs are cut.
pub fn cuts_of(
    node: &Node,
    types: &Types,
    batch_axes: &[Option<usize>],
    count: usize,
) -> Option<Cuts> {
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
