//! Maps a [`Function`] over operands that broadcast. The work is done where an operand already lies.

use super::map_codelet::Map;
use super::{Function, layout};
use crate::numeric::{Array, DType, Number, TensorType};
use crate::prelude::*;
use crate::tiles::{Builder, Codelet, ComputeSet, Packing, View};

/// The shape that some shapes, which must agree, broadcast to.
pub fn broadcast_shape<'a>(shapes: impl IntoIterator<Item = &'a [usize]>) -> Vec<usize> {
    let mut reversed = Vec::new();
    for shape in shapes {
        reversed.resize(reversed.len().max(shape.len()), 1);
        let sizes = reversed.iter_mut().zip(shape.iter().rev());
        sizes.filter(|(_, size)| **size != 1).for_each(|(result, &size)| *result = size);
    }
    reversed.reverse();
    reversed
}

pub fn scalar(builder: &mut Builder, dtype: DType, value: impl Into<Number>) -> View {
    builder.constant("constant", Array::scalar(dtype, value))
}

/// The layout that a result follows: that of the full-size operand which is spread most thinly.
fn leading_layout(builder: &Builder, operands: &[&View]) -> Option<Packing> {
    let len: usize =
        broadcast_shape(operands.iter().map(|operand| operand.shape())).iter().product();
    let candidates = operands.iter().filter(|view| view.len() == len);
    let longest_run = |packing: &Packing| {
        packing.mapping.intervals().iter().map(|interval| interval.range().len()).max()
    };
    candidates.map(|view| layout::packing_to_follow(builder, view)).min_by_key(longest_run)
}

/// Whether a new result would lie just as one of the operands does.
pub fn follows_operand(builder: &Builder, operands: &[&View], operand: usize) -> bool {
    let own = operands[operand].packing(builder.variables());
    let unnamed = |packing: &Packing| packing.order.with_variables(|_| Default::default());
    leading_layout(builder, operands)
        .is_some_and(|lead| lead.mapping == own.mapping && unnamed(&lead) == unnamed(&own))
}

fn result_for(builder: &mut Builder, name: &str, dtype: DType, operands: &[&View]) -> View {
    let ty =
        TensorType::new(dtype, broadcast_shape(operands.iter().map(|operand| operand.shape())));
    match leading_layout(builder, operands) {
        Some(packing) => builder.packed_variable(name, ty, &packing.order, packing.mapping),
        None => layout::linear(builder, name, ty),
    }
}

/// Computes into a new variable of type `dtype`.
pub fn map(
    builder: &mut Builder,
    name: &str,
    function: Function,
    operands: &[&View],
    dtype: DType,
) -> View {
    let result = result_for(builder, name, dtype, operands);
    map_into(builder, function, operands, &result, None);
    result
}

/// Overwrites operand number `written`, which must have the result's size and repeat no element.
pub fn map_in_place(
    builder: &mut Builder,
    function: Function,
    operands: &[&View],
    written: usize,
) -> View {
    let shape = broadcast_shape(operands.iter().map(|operand| operand.shape()));
    let result = operands[written].reshape(&shape);
    map_into(builder, function, operands, &result, Some(written));
    result
}

/// The view itself if it has the type, else a cast of it.
pub fn cast(builder: &mut Builder, name: &str, view: &View, dtype: DType) -> View {
    if view.dtype() == dtype {
        view.clone()
    } else {
        map(builder, name, Function::Cast, &[view], dtype)
    }
}

/// A new linear variable that holds one value everywhere.
pub fn filled(builder: &mut Builder, name: &str, ty: TensorType, value: impl Into<Number>) -> View {
    let value = scalar(builder, ty.dtype, value);
    let result = layout::linear(builder, name, ty);
    map_into(builder, Function::Cast, &[&value], &result, None);
    result
}

/// One vertex for each run of `result` on a tile.
pub(super) fn map_into(
    builder: &mut Builder,
    function: Function,
    operands: &[&View],
    result: &View,
    in_place: Option<usize>,
) {
    let packing = result.packing(builder.variables());
    let mut set = ComputeSet::new(function.to_string());
    let views = operands.iter().copied().chain(in_place.is_none().then_some(result));
    let edges: Vec<_> = views
        .map(|view| match view.len() {
            1 => (set.operand(view), true),
            _ => (set.operand(&view.broadcast(result.shape()).reorder(&packing.order)), false),
        })
        .collect();
    let types = operands.iter().map(|operand| operand.dtype()).collect();
    let codelet: Arc<dyn Codelet> = Arc::new(Map::new(function, types, result.dtype(), in_place));
    for interval in packing.mapping.intervals() {
        let edge =
            |&(operand, is_scalar)| (operand, if is_scalar { 0..1 } else { interval.range() });
        set.add(interval.tile, &codelet, edges.iter().map(edge));
    }
    builder.execute(set);
}
