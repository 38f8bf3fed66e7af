//! Elements that a tensor of indices picks, to be read or replaced.

use super::call::{Call, Entry, counted_axis};
use super::outcome::Outcome;
use super::value::Value;
use tilescope_core::graph::Handle;
use tilescope_core::numeric::DType;
use tilescope_core::{ensure, error};

/// Each index of `index_put` is an update of its own, so that repeated ones take effect in order.
const MOST_PUT: usize = 1024;

pub(super) const OPS: &[Entry] = &[
    ("index_select", index_select),
    ("embedding", embedding),
    ("gather", gather_elements),
    ("one_hot", |call| {
        let count = call.int_or(1, -1)?;
        ensure!(count > 0, "without `num_classes` its shape depends on the data");
        let classes = call.indices(count)?;
        let shape = [call.shape(0)?, vec![1]].concat();
        let picks = from_the_front(call, 0)?;
        let picks = checked(call, picks, count).and_then(|picks| call.reshape(picks, &shape))?;
        let is_hot = call.emit("Equal", &[picks, classes])?;
        call.cast(is_hot, DType::I64).map(|hot| call.contiguous(hot))
    }),
    ("index", index),
    ("index_put", index_put),
];

fn is_mask(dtype: DType) -> bool {
    matches!(dtype, DType::Bool | DType::U8)
}

fn require_indices(dtype: DType) -> Outcome<()> {
    ensure!(matches!(dtype, DType::I32 | DType::I64), "an index is int32 or int64, not {dtype}");
    Ok(())
}

/// An argument of indices, for an op that does not count them from the end as `x[i]` does.
fn from_the_front(call: &mut Call, index: usize) -> Outcome<Handle> {
    require_indices(call.dtype(index)?)?;
    let picks = call.values_at(index)?;
    let are_negative = call.emit_by("Less", picks, 0_i64)?;
    call.raise_if_any(are_negative, "IndexError: a negative index is out of range")?;
    Ok(picks)
}

/// Looking an index up among the valid ones checks it, and counts it from the front.
fn checked(call: &mut Call, picks: Handle, length: i64) -> Outcome<Handle> {
    call.indices(length).and_then(|valid| call.emit("Gather", &[valid, picks]))
}

/// An argument's shape, in which no axes count as one of length 1.
fn with_an_axis(call: &mut Call, index: usize) -> Outcome<Vec<usize>> {
    call.shape(index).map(|shape| if shape.is_empty() { vec![1] } else { shape })
}

fn embedding(call: &mut Call) -> Outcome {
    ensure!(call.shape(0)?.len() == 2, "its table must have two axes");
    let picks = from_the_front(call, 1)?;
    let table = call.values_at(0)?;
    let mut rows = call.emit("Gather", &[table, picks])?;
    if call.graph.settings.gradients {
        ensure!(call.int_or(3, 0)? == 0, "`scale_grad_by_freq` is not supported");
        let shape = [call.shape(1)?, vec![1]].concat();
        let picks = call.reshape(picks, &shape)?;
        let padding = call.int_or(2, -1)?;
        let is_padding = call.emit_by("Equal", picks, padding)?;
        let frozen = call.emit("ai.graphcore.Detach", &[rows])?;
        rows = call.emit("Where", &[is_padding, frozen, rows])?;
    }
    call.ignore(2..5); // These shape only its gradient.
    Ok(call.contiguous(rows))
}

fn index_select(call: &mut Call) -> Outcome {
    let shape = with_an_axis(call, 0)?;
    let axis = counted_axis(call.int(1)?, shape.len())?;
    let count = with_an_axis(call, 2)?;
    ensure!(count.len() == 1, "its indices have the shape {count:?}, but must be a vector");
    let x = call.values_at(0).and_then(|x| call.reshape(x, &shape))?;
    let picks = from_the_front(call, 2).and_then(|picks| call.reshape(picks, &count))?;
    let mut picked = call.emit_with("Gather", &[x, picks], &[("axis", axis as i64)])?;
    if call.shape(0)?.is_empty() {
        picked = call.reshape(picked, &[])?;
    }
    Ok(call.contiguous(picked))
}

/// `torch.gather`, as a look-up in the flattened tensor.
fn gather_elements(call: &mut Call) -> Outcome {
    let shape = with_an_axis(call, 0)?;
    let axis = counted_axis(call.int(1)?, shape.len())?;
    let wanted = with_an_axis(call, 2)?;
    call.ignore([3]); // sparse_grad
    let fits = |own: usize| own == axis || wanted[own] <= shape[own];
    ensure!(
        wanted.len() == shape.len() && (0..shape.len()).all(fits),
        "indices of shape {wanted:?} do not fit a tensor of shape {shape:?}"
    );
    let picks = from_the_front(call, 2)?;
    let mut places = call.graph.integer(0);
    for own in 0..shape.len() {
        let along = if own == axis {
            checked(call, picks, shape[own] as i64)?
        } else {
            let column = [vec![wanted[own]], vec![1; shape.len() - 1 - own]].concat();
            call.indices(wanted[own] as i64).and_then(|all| call.reshape(all, &column))?
        };
        let outer = call.emit_by("Mul", places, shape[own] as i64)?;
        places = call.emit("Add", &[outer, along])?;
    }
    let flat = call.values_at(0).and_then(|x| call.reshape(x, &[shape.iter().product()]))?;
    call.emit("Gather", &[flat, places]).map(|picked| call.contiguous(picked))
}

/// The first argument with its indexed axes, which must be neighbours, merged into one.
struct Indexed {
    table: Handle,
    axis: usize,
    indices: Handle,
}

fn index_tensors(call: &mut Call) -> Outcome<(usize, Vec<Handle>)> {
    let items = call.sequence(1)?;
    let axis = items.iter().take_while(|item| matches!(item, Value::None)).count();
    let end =
        items.iter().rposition(|item| !matches!(item, Value::None)).map_or(0, |last| last + 1);
    ensure!(
        axis < end && end <= call.shape(0)?.len().max(1),
        "it has {} indices for a tensor of shape {:?}",
        items.len(),
        call.shape(0)?
    );
    ensure!(
        items[axis..end].iter().all(|item| !matches!(item, Value::None)),
        "index tensors with a slice between them are not supported"
    );
    Ok((axis, items[axis..end].iter().map(|item| call.handle(item)).collect::<Outcome<_>>()?))
}

fn indexed(call: &mut Call, axis: usize, tensors: &[Handle]) -> Outcome<Indexed> {
    let x = call.values_at(0)?;
    let mut shape = call.shape(0)?;
    if tensors.iter().any(|&tensor| is_mask(call.ty(tensor).dtype)) {
        return Err(error!("the shape of what a mask picks depends on the data")
            .with_hint("use `torch.where` or `masked_fill`")
            .into());
    }
    ensure!(!shape.is_empty(), "a tensor with no axes cannot be indexed");
    tensors.iter().try_for_each(|&tensor| require_indices(call.ty(tensor).dtype))?;
    let axes = axis..axis + tensors.len();
    let mut indices = tensors[0];
    for (place, (&tensor, &length)) in
        tensors.iter().zip(&shape[axes.clone()]).enumerate().filter(|_| tensors.len() > 1)
    {
        let own = checked(call, tensor, length as i64)?;
        indices = if place == 0 {
            own
        } else {
            call.emit_by("Mul", indices, length as i64)
                .and_then(|outer| call.emit("Add", &[outer, own]))?
        };
    }
    shape.splice(axes.clone(), [shape[axes].iter().product()]);
    Ok(Indexed { table: call.reshape(x, &shape)?, axis, indices })
}

fn index(call: &mut Call) -> Outcome {
    let (axis, tensors) = index_tensors(call)?;
    let Indexed { table, axis, indices } = indexed(call, axis, &tensors)?;
    call.emit_with("Gather", &[table, indices], &[("axis", axis as i64)])
        .map(|picked| call.tensor(picked))
}

fn index_put(call: &mut Call) -> Outcome {
    let (axis, tensors) = index_tensors(call)?;
    let x = call.values_at(0)?;
    let adds = call.flag(3)?;
    let ty = call.ty(x);
    let values = call.values_at(2)?;
    let values = call.cast(values, ty.dtype)?;
    if let ([mask], 1) = (&tensors[..], call.ty(values).elements())
        && is_mask(call.ty(*mask).dtype)
    {
        ensure!(
            adds || call.ty(*mask).dtype == DType::Bool,
            "PyTorch fills only by a mask of bools, not of bytes"
        );
        let own = call.ty(*mask).shape;
        ensure!(
            ty.shape[axis.min(ty.shape.len())..].starts_with(&own),
            "a mask of shape {own:?} does not fit {ty}"
        );
        let mask = call
            .reshape(*mask, &[own.clone(), vec![1; ty.shape.len() - axis - own.len()]].concat())?;
        let mask = call.cast(mask, DType::Bool)?;
        let value = call.reshape(values, &[])?;
        let value = if adds { call.emit("Add", &[x, value])? } else { value };
        return call.emit("Where", &[mask, value, x]).map(|put| call.tensor(put));
    }
    let Indexed { mut table, axis, indices } = indexed(call, axis, &tensors)?;
    let mut shape = call.ty(table).shape;
    let picks = call.ty(indices);
    ensure!(
        picks.elements() <= MOST_PUT,
        "it has {} indices, which is past the limit of {MOST_PUT}",
        picks.elements()
    );
    let values = call.fit(values, &[&shape[..axis], &picks.shape, &shape[axis + 1..]].concat())?;
    shape[axis] = picks.elements();
    let values = call.reshape(values, &shape)?;
    let indices = call.reshape(indices, &[shape[axis]])?;
    let along = [("axis", axis as i64)];
    for pick in 0..shape[axis] {
        let start = call.slice(indices, 0, [pick, pick + 1, 1])?;
        let mut row = call.slice(values, axis, [pick, pick + 1, 1])?;
        if adds {
            let old = call.emit_with("tilescope.DynamicSlice", &[table, start], &along)?;
            row = call.emit("Add", &[old, row])?;
        }
        table = call.emit_with("tilescope.DynamicUpdate", &[table, row, start], &along)?;
    }
    call.reshape(table, &ty.shape).map(|put| call.tensor(put))
}
