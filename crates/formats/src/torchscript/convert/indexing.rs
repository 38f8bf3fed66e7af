//! Parts of a tensor, as views. A start may be run-time data, but a length may not.

use super::call::{Call, Entry, counted_axis};
use super::lists::countable;
use super::outcome::{Outcome, Stop};
use super::value::Value;
use super::view::Step;
use tilescope_core::graph::Handle;
use tilescope_core::library::dynamic::Window;
use tilescope_core::{ensure, error, limits};

pub(super) const OPS: &[Entry] = &[
    ("select", |call| {
        let axis = call.axis(1)?;
        let index = call.scalar(2)?;
        select(call, axis, index)
    }),
    ("narrow", |call| {
        let axis = call.axis(1)?;
        let start = call.scalar(2)?;
        let size = call.size_list(3)?.first().copied().unwrap_or(0);
        narrow(call, axis, start, Window { size, is_slice: false }, None)
    }),
    ("slice", |call| if call.is_tensor(0) { slice(call) } else { slice_list(call) }),
    ("unbind", |call| {
        let axis = call.axis(1)?;
        let count = countable(call.shape(0)?[axis])?;
        let row = |index| {
            let index = call.graph.integer(index as i64);
            select(call, axis, index)
        };
        (0..count).map(row).collect::<Outcome<_>>().map(|rows| call.list(rows))
    }),
    ("split split_with_sizes unsafe_split", |call| {
        let axis = call.axis(2)?;
        let mut sizes = call.size_list(1)?;
        if !call.is_list(1) {
            sizes = equal_sizes(call.shape(0)?[axis], sizes.first().copied().unwrap_or(0))?;
        }
        pieces(call, axis, sizes).map(|pieces| call.list(pieces))
    }),
    ("chunk unsafe_chunk", |call| {
        let axis = call.axis(2)?;
        let count = call.int(1)?;
        chunks(call, axis, count).map(|chunks| call.list(chunks))
    }),
    ("ConstantChunk", |call| {
        let [axis, count] = ["dim", "chunks"].map(|name| {
            let number = call.node.attribute(name).and_then(|text| text.parse().ok());
            number.ok_or_else(|| error!("it needs an integer attribute `{name}`"))
        });
        let rank = call.shape(0)?.len();
        ensure!(rank > 0, "a tensor with no axes cannot be indexed");
        chunks(call, counted_axis(axis?, rank)?, count?).map(|chunks| Value::Tuple(chunks.into()))
    }),
];

/// A window on the first argument, and perhaps one more step.
fn narrow(
    call: &mut Call,
    axis: usize,
    start: Handle,
    window: Window,
    then: Option<Step>,
) -> Outcome {
    let length = call.shape(0)?[axis];
    let start = match call.known(start).map(|start| window.first(start.integer(), length)) {
        Some(Ok(first)) => call.graph.integer(first as i64),
        Some(Err(fault)) => return Err(Stop::Raised(fault.message)),
        None => start,
    };
    let first = Step::Narrow { axis, start, size: window.size, is_slice: window.is_slice };
    let steps: Vec<_> = [first].into_iter().chain(then).collect();
    call.converter.view(&call.tensor_at(0)?, &steps)
}

fn select(call: &mut Call, axis: usize, index: Handle) -> Outcome {
    let mut shape = call.shape(0)?;
    shape.remove(axis);
    narrow(call, axis, index, Window { size: 1, is_slice: false }, Some(Step::Reshape(shape)))
}

/// Python's slice bound, within `0..=length`.
fn clamped(bound: i64, length: usize) -> usize {
    let length = length as i64;
    if bound < 0 { bound.saturating_add(length) } else { bound }.clamp(0, length) as usize
}

/// The start and size of a slice that starts at run-time data, and ends a fixed distance on.
fn moving_window(call: &mut Call) -> Outcome<Option<(Handle, usize)>> {
    if call.is_none(2) || call.is_none(3) {
        return Ok(None);
    }
    let start = call.scalar(2)?;
    let end = call.scalar(3)?;
    let distance = call.graph.fixed_distance(start, end, 0).filter(|_| call.known(start).is_none());
    Ok(distance.and_then(|size| Some((start, usize::try_from(size).ok()?))))
}

fn slice(call: &mut Call) -> Outcome {
    let axis = call.axis(1)?;
    let stride = call.int_or(4, 1)?;
    ensure!(stride > 0, "its step is {stride}, but must be above 0");
    let stride = stride.min(limits::ELEMENTS as i64) as usize;
    let every = (stride > 1).then_some(Step::Every { axis, stride });
    if let Some((start, size)) = moving_window(call)? {
        return narrow(call, axis, start, Window { size, is_slice: true }, every);
    }
    let length = call.shape(0)?[axis];
    // Both are asked for before either can fail, so that one more import settles both.
    let [start, end] = [call.int_or(2, 0), call.int_or(3, i64::MAX)];
    let start = clamped(start?, length);
    let size = clamped(end?, length).saturating_sub(start);
    let start = call.graph.integer(start as i64);
    narrow(call, axis, start, Window { size, is_slice: false }, every)
}

fn slice_list(call: &mut Call) -> Outcome {
    let mut items = call.sequence(0)?;
    let stride = call.int_or(3, 1)?;
    ensure!(stride != 0, "its step is 0");
    // Walking back from `i` is walking forth from `-1 - i` in the reversed list.
    let mut bound = |index, open| match call.is_none(index) {
        true => Ok(open),
        false => call.int(index).map(|bound| if stride < 0 { !bound } else { bound }),
    };
    let start = clamped(bound(1, 0)?, items.len());
    let end = clamped(bound(2, i64::MAX)?, items.len());
    if stride < 0 {
        items.reverse();
    }
    let stride = usize::try_from(stride.unsigned_abs()).unwrap_or(usize::MAX);
    Ok(call.list(items[start..end.max(start)].iter().step_by(stride).cloned().collect()))
}

fn pieces(call: &mut Call, axis: usize, sizes: Vec<usize>) -> Outcome<Vec<Value>> {
    let length = call.shape(0)?[axis];
    let total = sizes.iter().fold(0_usize, |total, &size| total.saturating_add(size));
    ensure!(total == length, "the sizes {sizes:?} do not add up to the length {length}");
    let mut parts = Vec::new();
    let mut first = 0;
    for size in sizes {
        let start = call.graph.integer(first as i64);
        parts.push(narrow(call, axis, start, Window { size, is_slice: false }, None)?);
        first += size;
    }
    Ok(parts)
}

/// The last may be smaller.
fn equal_sizes(length: usize, size: usize) -> Outcome<Vec<usize>> {
    ensure!(size > 0 || length == 0, "its pieces have size 0");
    let count = countable(length.div_ceil(size.max(1)).max(1))?;
    Ok((0..count).map(|piece| size.min(length - piece * size)).collect())
}

fn chunks(call: &mut Call, axis: usize, count: i64) -> Outcome<Vec<Value>> {
    ensure!(count > 0, "it makes {count} chunks, but must make at least 1");
    let count = usize::try_from(count).unwrap_or(usize::MAX);
    let sizes = match call.shape(0)?[axis] {
        0 => vec![0; countable(count)?],
        length => equal_sizes(length, length.div_ceil(count))?,
    };
    pieces(call, axis, sizes)
}
