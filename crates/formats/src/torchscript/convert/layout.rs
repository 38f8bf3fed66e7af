//! Ops that show a tensor in another shape or order, or join tensors.

use super::arithmetic::promoted;
use super::call::{Call, Entry, counted_axes, counted_axis};
use super::factories::{memory_format, unsure_copy};
use super::outcome::{Outcome, Stop};
use super::strides::{Fit, Layout, Order};
use super::value::Value;
use super::view::Step;
use tilescope_core::graph::Handle;
use tilescope_core::numeric::TensorType;
use tilescope_core::{ensure, error};

pub(super) const OPS: &[Entry] = &[
    ("view reshape", reshape),
    ("view_as reshape_as", |call| call.shape(1).and_then(|shape| reshaped(call, shape))),
    ("flatten", |call| {
        let mut shape = call.shape(0)?;
        let first = counted_axis(call.int_or(1, 0)?, shape.len())?;
        let last = counted_axis(call.int_or(2, -1)?, shape.len())?;
        ensure!(first <= last, "its first dimension comes after its last");
        if first == last && !shape.is_empty() {
            return Ok(call.argument(0));
        }
        shape.resize(shape.len().max(1), 1);
        shape.splice(first..=last, [shape[first..=last].iter().product()]);
        reshaped(call, shape)
    }),
    ("squeeze", |call| {
        let shape = call.shape(0)?;
        let axes = counted_axes(&call.ints(1)?, shape.len())?;
        let is_kept =
            |&axis: &usize| shape[axis] != 1 || (call.count() > 1 && !axes.contains(&axis));
        let kept = (0..shape.len()).filter(is_kept).map(|axis| shape[axis]).collect();
        view(call, Step::Reshape(kept))
    }),
    ("unsqueeze", |call| {
        let mut shape = call.shape(0)?;
        shape.insert(counted_axis(call.int(1)?, shape.len() + 1)?, 1);
        view(call, Step::Reshape(shape))
    }),
    ("t numpy_T", |call| {
        let rank = call.shape(0)?.len();
        ensure!(rank <= 2 || call.node.name() == "numpy_T", "it takes at most 2 axes, not {rank}");
        view(call, Step::Permute((0..rank).rev().collect()))
    }),
    ("transpose swapaxes", |call| {
        let a = call.int(1)?;
        let b = call.int(2)?;
        swapped(call, a, b)
    }),
    ("mT", |call| swapped(call, -2, -1)),
    ("permute", |call| {
        let rank = call.shape(0)?.len();
        let listed = call.ints(1)?;
        ensure!(listed.len() == rank, "{listed:?} is not an order of {rank} dimensions");
        let order = counted_axes(&listed, rank)?;
        view(call, Step::Permute(order))
    }),
    ("expand broadcast_to", |call| {
        let own = call.shape(0)?;
        let asked = call.ints(1)?;
        call.ignore([2]); // implicit, which only the tracer reads
        let size = |(axis, &size): (usize, &i64)| match size {
            -1 => own.get((axis + own.len()).checked_sub(asked.len())?).copied(),
            size => usize::try_from(size).ok(),
        };
        let shape = asked.iter().enumerate().map(size).collect::<Option<_>>();
        view(
            call,
            Step::Expand(shape.ok_or_else(|| error!("{own:?} cannot be expanded to {asked:?}"))?),
        )
    }),
    ("expand_as", |call| call.shape(1).and_then(|shape| view(call, Step::Expand(shape)))),
    ("repeat", |call| {
        let x = call.values_at(0)?;
        let repeats = call.size_list(1)?;
        let shape = call.shape(0)?;
        let x =
            call.reshape(x, &[vec![1; repeats.len().saturating_sub(shape.len())], shape].concat())?;
        let repeats = call.sizes(&repeats);
        call.emit("Tile", &[x, repeats]).map(|tiled| call.contiguous(tiled))
    }),
    ("contiguous", contiguous),
    ("flip", flip),
    ("roll", roll),
    ("tril", |call| triangle(call, 0)),
    ("triu", |call| triangle(call, 1)),
    ("cat concat concatenate", |call| join(call, false)),
    ("stack", |call| join(call, true)),
];

fn view(call: &mut Call, step: Step) -> Outcome {
    call.converter.view(&call.tensor_at(0)?, &[step])
}

fn contiguous(call: &mut Call) -> Outcome {
    let values = call.values_at(0)?;
    let own = call.tensor_at(0)?.layout();
    let wanted = memory_format(call, 1)?.unwrap_or_else(|| Layout::contiguous(&own.shape));
    match own.matches(&wanted) {
        Some(true) => Ok(call.argument(0)),
        Some(false) => Ok(Value::Tensor(call.laid_out(values, wanted))),
        None => unsure_copy(call, values, wanted),
    }
}

fn reshape(call: &mut Call) -> Outcome {
    ensure!(call.is_list(1), "a view as another dtype is not supported");
    let count: usize = call.shape(0)?.iter().product();
    let asked = call.ints(1)?;
    ensure!(asked.iter().filter(|&&size| size == -1).count() < 2, "{asked:?} has two open sizes");
    let mut shape: Vec<_> = asked
        .iter()
        .map(|&size| usize::try_from(if size == -1 { 1 } else { size }).unwrap_or(usize::MAX))
        .collect();
    let product =
        |shape: &[usize]| shape.iter().fold(1_usize, |product, &size| product.saturating_mul(size));
    if let Some(open) = asked.iter().position(|&size| size == -1) {
        let size = count.checked_div(product(&shape));
        shape[open] = size.ok_or_else(|| error!("the open size in {asked:?} could be anything"))?;
    }
    ensure!(product(&shape) == count, "{count} elements do not make the shape {asked:?}");
    let ty = TensorType::new(call.dtype(0)?, shape).checked()?;
    reshaped(call, ty.shape)
}

/// `reshape` copies where the strides allow no view, and `view` raises.
fn reshaped(call: &mut Call, shape: Vec<usize>) -> Outcome {
    let x = call.values_at(0)?;
    let own = call.tensor_at(0)?.layout();
    let count = own.elements();
    ensure!(count == shape.iter().product(), "{count} elements do not make the shape {shape:?}");
    match (own.reshaped(&shape), call.node.name().starts_with("view")) {
        (Fit::View(_), _) | (Fit::Unsure, true) => view(call, Step::Reshape(shape)),
        (Fit::Copy, true) => Err(Stop::Raised(format!(
            "RuntimeError: the tensor's strides allow no view of shape {shape:?}, so use `reshape`"
        ))),
        (Fit::Copy, false) => call.reshape(x, &shape).map(|copy| call.contiguous(copy)),
        (Fit::Unsure, false) => {
            let copy = call.reshape(x, &shape)?;
            unsure_copy(call, copy, Layout::unknown(&shape))
        }
    }
}

fn swapped(call: &mut Call, a: i64, b: i64) -> Outcome {
    let rank = call.shape(0)?.len();
    let mut order: Vec<_> = (0..rank.max(1)).collect();
    order.swap(counted_axis(a, rank)?, counted_axis(b, rank)?);
    order.truncate(rank);
    view(call, Step::Permute(order))
}

fn flip(call: &mut Call) -> Outcome {
    let mut x = call.values_at(0)?;
    let rank = call.shape(0)?.len();
    for axis in counted_axes(&call.ints(1)?, rank)? {
        let bounds = [-1, i64::MIN, axis as i64, -1];
        let [start, end, axis, step] = bounds.map(|bound| call.graph.integers(&[bound]));
        if rank > 0 {
            x = call.emit("Slice", &[x, start, end, axis, step])?;
        }
    }
    Ok(call.tensor(x))
}

/// With no axes listed, it rolls the flattened tensor.
fn roll(call: &mut Call) -> Outcome {
    let mut x = call.values_at(0)?;
    let shape = call.shape(0)?;
    let shifts = call.ints(1)?;
    let mut axes = call.ints(2)?;
    if axes.is_empty() {
        x = call.reshape(x, &[shape.iter().product()])?;
        axes.push(0);
    }
    ensure!(shifts.len() == axes.len(), "it has {} shifts for {} axes", shifts.len(), axes.len());
    let own = call.ty(x).shape;
    for (shift, axis) in shifts.into_iter().zip(axes) {
        let axis = counted_axis(axis, own.len())?;
        let Some(&length) = own.get(axis).filter(|&&length| length > 0) else { continue };
        let cut = length - shift.rem_euclid(length as i64) as usize;
        let parts = [call.slice(x, axis, [cut, length, 1])?, call.slice(x, axis, [0, cut, 1])?];
        x = call.emit_with("Concat", &parts, &[("axis", axis as i64)])?;
    }
    call.reshape(x, &shape).map(|rolled| call.tensor(rolled))
}

fn triangle(call: &mut Call, upper: i64) -> Outcome {
    let x = call.values_at(0)?;
    let diagonal = call.int_or(1, 0)?;
    call.order = Order::RowMajor;
    let diagonal = call.graph.integer(diagonal);
    call.emit_with("Trilu", &[x, diagonal], &[("upper", upper)]).map(|kept| call.tensor(kept))
}

/// A list that a loop has filled is one tensor already, so joining it adds no node for each item.
fn join_rows(call: &mut Call, rows: Handle, axis: i64, is_stack: bool) -> Outcome<Handle> {
    let mut shape = call.ty(rows).shape;
    let count = shape.remove(0);
    ensure!(is_stack || !shape.is_empty(), "tensors with no axes cannot be joined");
    let axis = counted_axis(axis, shape.len() + usize::from(is_stack))?;
    let order: Vec<_> = (1..=axis).chain([0]).chain(axis + 1..=shape.len()).collect();
    let stacked = call.permute(rows, &order)?;
    if is_stack {
        return Ok(stacked);
    }
    shape[axis] *= count;
    call.reshape(stacked, &shape)
}

fn join(call: &mut Call, is_stack: bool) -> Outcome {
    let axis = call.int_or(1, 0)?;
    if let Some(rows) = call.converter.used_rows(call.list_at(0)?)? {
        return join_rows(call, rows, axis, is_stack).map(|joined| call.tensor(joined));
    }
    let mut parts =
        call.sequence(0)?.iter().map(|item| call.handle(item)).collect::<Outcome<Vec<_>>>()?;
    let dtype = parts
        .iter()
        .map(|&part| call.ty(part).dtype)
        .reduce(promoted)
        .ok_or_else(|| error!("its list is empty"))?;
    // `torch.empty(0)` joins anything, as if it were not there.
    if !is_stack && parts.iter().any(|&part| call.ty(part).shape != [0]) {
        parts.retain(|&part| call.ty(part).shape != [0]);
    }
    let axes = call.graph.integers(&[axis]);
    for part in &mut parts {
        *part = call.cast(*part, dtype)?;
        if is_stack {
            *part = call.emit("Unsqueeze", &[*part, axes])?;
        }
    }
    // Only a format with the channels last outlives a join, and that takes four axes.
    if call.ty(parts[0]).shape.len() < 4 {
        call.order = Order::RowMajor;
    }
    call.emit_with("Concat", &parts, &[("axis", axis)]).map(|joined| call.tensor(joined))
}
