//! Ops that make a new tensor, or one of another type.

use super::arithmetic::Least;
use super::call::{Call, Entry};
use super::outcome::Outcome;
use super::strides::{Layout, Order};
use super::value::Value;
use super::view::Step;
use crate::torchscript::syntax::Type;
use tilescope_core::graph::Handle;
use tilescope_core::numeric::DType::{self, Bool, F32, F64, I64};
use tilescope_core::numeric::{Number, TensorType};
use tilescope_core::{ensure, error, limits};

pub(super) const OPS: &[Entry] = &[
    ("zeros empty", |call| sized(call, 0, F32, Filler::Number(0))),
    ("ones", |call| sized(call, 0, F32, Filler::Number(1))),
    ("full", |call| {
        natural_type(call, &[call.argument(1)])
            .and_then(|dtype| sized(call, 0, dtype, Filler::Argument))
    }),
    ("new_zeros new_empty", |call| {
        call.dtype(0).and_then(|dtype| sized(call, 1, dtype, Filler::Number(0)))
    }),
    ("new_ones", |call| call.dtype(0).and_then(|dtype| sized(call, 1, dtype, Filler::Number(1)))),
    ("new_full", |call| call.dtype(0).and_then(|dtype| sized(call, 1, dtype, Filler::Argument))),
    ("zeros_like empty_like", |call| alike(call, Filler::Number(0))),
    ("ones_like", |call| alike(call, Filler::Number(1))),
    ("full_like", |call| alike(call, Filler::Argument)),
    ("tensor as_tensor", tensor),
    ("scalar_tensor", |call| {
        let dtype = options(call, 1, F32)?;
        call.scalar(0).and_then(|number| call.cast(number, dtype)).map(|only| call.tensor(only))
    }),
    ("eye", eye),
    ("arange", arange),
    ("to", to),
    ("type_as", |call| call.dtype(1).and_then(|dtype| converted(call, dtype, false, None))),
    ("clone", |call| {
        let dtype = call.dtype(0)?;
        let format = memory_format(call, 1)?;
        converted(call, dtype, true, format)
    }),
    ("cpu lift_fresh", |call| Ok(call.argument(0))),
    ("alias", |call| call.converter.view(&call.tensor_at(0)?, &[])),
    ("detach data", |call| call.converter.view(&call.tensor_at(0)?, &[Step::Detach])),
    ("dropout dropout_", |call| {
        let is_training = call.flag(2)?;
        call.ignore([1]); // The share that is dropped matters only in training.
        ensure!(
            !is_training || call.real_or(1, 0.0)? == 0.0,
            "dropout in training is random, which is not supported"
        );
        Ok(call.argument(0))
    }),
];

#[derive(Clone, Copy, PartialEq)]
enum Filler {
    Number(i64),
    /// It comes just after the shape, and the dtype after it.
    Argument,
}

/// Reads `(dtype, layout, device, pin_memory)` from an index on, and gives the dtype.
fn options(call: &mut Call, first: usize, default: DType) -> Outcome<DType> {
    if call.is_tensor(first + 1) {
        // These forms have a memory format and `out=` instead.
        return call.dtype_or(first + 1, default);
    }
    ensure!(call.int_or(first + 1, 0)? == 0, "only dense tensors are supported");
    call.ignore([first + 2, first + 3]); // Every tensor is on the tiles.
    call.dtype_or(first, default)
}

fn formatted(code: i64, shape: &[usize]) -> Outcome<Option<Layout>> {
    Ok(Some(match (code, shape.len()) {
        (0, _) => Layout::contiguous(shape),
        (1, _) => return Ok(None),
        (2, 4) => Layout::dense(shape, &[0, 2, 3, 1]),
        (3, 5) => Layout::dense(shape, &[0, 2, 3, 4, 1]),
        (_, rank) => return Err(error!("memory format {code} does not fit {rank} axes").into()),
    }))
}

/// The layout that an argument asks for the first one's shape, or None to keep its order.
pub(super) fn memory_format(call: &mut Call, index: usize) -> Outcome<Option<Layout>> {
    formatted(call.int_or(index, 1)?, &call.shape(0)?)
}

/// The type of a tensor that is made of some Python numbers.
fn natural_type(call: &mut Call, numbers: &[Value]) -> Outcome<DType> {
    call.common_type(numbers, Least::Any).map(|dtype| if dtype.is_float() { F32 } else { dtype })
}

/// The options come after the argument that gives the shape, and the filler. Then comes the format.
fn filled(call: &mut Call, index: usize, ty: TensorType, filler: Filler) -> Outcome {
    let first = index + 1 + usize::from(filler == Filler::Argument);
    let ty = TensorType::new(options(call, first, ty.dtype)?, ty.shape).checked()?;
    let value = match filler {
        Filler::Number(number) => call.number(ty.dtype, number),
        Filler::Argument => call.converted(index + 1, ty.dtype)?,
    };
    let values = call.expand(value, &ty.shape)?;
    Ok(match formatted(call.int_or(first + 4, 1)?, &ty.shape)? {
        Some(layout) => Value::Tensor(call.laid_out(values, layout)),
        None => call.tensor(values),
    })
}

fn sized(call: &mut Call, index: usize, default: DType, filler: Filler) -> Outcome {
    let ty = TensorType::new(default, call.size_list(index)?);
    filled(call, index, ty, filler)
}

fn alike(call: &mut Call, filler: Filler) -> Outcome {
    call.order = Order::Pointwise;
    let ty = call.values_at(0).map(|model| call.ty(model))?;
    filled(call, 0, ty, filler)
}

/// `empty` is the type of an empty list's numbers.
fn nested(call: &mut Call, value: &Value, empty: DType, depth: usize) -> Outcome<Handle> {
    let &Value::List(list) = value else { return call.handle(value) };
    ensure!(depth < limits::RANK, "its lists are nested past the limit of {}", limits::RANK);
    if let Some(rows) = call.used_rows(list)? {
        return Ok(rows);
    }
    let mut rows = Vec::new();
    for item in call.items(list)? {
        rows.push(nested(call, &item, empty, depth + 1).map(|row| call.contiguous(row))?);
    }
    if rows.is_empty() {
        Ok(call.graph.zeros(&(&TensorType::new(empty, [0])).into())?)
    } else {
        call.stacked(&rows).map(|rows| rows.buffer)
    }
}

/// `(data, dtype, device, requires_grad)`
fn tensor(call: &mut Call) -> Outcome {
    call.ignore([2, 3]);
    if call.is_tensor(0) {
        let dtype = call.dtype(0).and_then(|own| call.dtype_or(1, own))?;
        return converted(call, dtype, call.node.name() == "tensor", None);
    }
    let empty = call.declared(0).map(Type::fact).and_then(|fact| fact.dtype).unwrap_or(F32);
    let values = nested(call, &call.argument(0), empty, 0)?;
    let own = call.ty(values).dtype;
    let dtype = call.dtype_or(1, if own.is_float() { F32 } else { own })?;
    call.cast(values, dtype).map(|values| call.tensor(values))
}

/// How many numbers come before the options, or before `out=`.
fn leading_numbers(call: &Call, most: usize) -> usize {
    let before_out = call.count_before_out();
    if before_out < call.count() { before_out } else { before_out.saturating_sub(4) }.clamp(1, most)
}

fn eye(call: &mut Call) -> Outcome {
    let given = leading_numbers(call, 2);
    let rows = call.int(0)?;
    let columns = call.int(given - 1)?;
    ensure!(rows >= 0 && columns >= 0, "the shape [{rows}, {columns}] has a negative size");
    let dtype = options(call, given, F32)?;
    let down = call.indices(rows)?;
    let down = call.converter.reshape(down, &[call.ty(down).elements(), 1])?;
    let across = call.indices(columns)?;
    let is_diagonal = call.emit("Equal", &[down, across])?;
    call.cast(is_diagonal, dtype).map(|values| call.tensor(values))
}

/// The start may change by trip, if the end keeps its distance. For an integer type PyTorch cuts
/// the fractions off the start and the step, and for int64 it does so before it counts.
fn arange(call: &mut Call) -> Outcome {
    let given = leading_numbers(call, 3);
    let natural = natural_type(call, &call.arguments(0..given))?;
    let dtype = options(call, given, if natural == Bool { I64 } else { natural })?;
    let start = if given == 1 { call.graph.integer(0) } else { call.scalar(0)? };
    let end_index = usize::from(given > 1);
    let end = call.scalar(end_index)?;
    let step = if given == 3 { call.fixed(&call.argument(2), 2)? } else { Number::Integer(1) };
    let distance = call.graph.fixed_distance(start, end, 0).filter(|_| !natural.is_float());
    let [from, to] = match distance {
        Some(distance) => [0, distance].map(Number::from),
        None => {
            let [from, to] = [(start, 0), (end, end_index)]
                .map(|(bound, index)| call.fixed(&Value::Scalar(bound), index));
            [from?, to?]
        }
    };
    let steps = (to.real() - from.real()) / step.real();
    ensure!(
        steps >= 0.0 && steps.is_finite() && (dtype != I64 || step.integer() != 0),
        "its step of {step} does not lead from its start to its end in {dtype}"
    );
    let count = match dtype {
        I64 => {
            (to.integer() - from.integer()).unsigned_abs().div_ceil(step.integer().unsigned_abs())
        }
        _ => steps.ceil() as u128,
    };
    let working = if dtype.is_float() && natural.is_float() { F64 } else { I64 };
    let counts = call.indices(count.try_into().unwrap_or(i64::MAX))?;
    let offsets =
        call.cast(counts, working).and_then(|counts| call.emit_by("Mul", counts, step))?;
    let start = call.cast(start, working)?;
    let values = call.emit("Add", &[offsets, start])?;
    call.cast(values, dtype).map(|values| call.tensor(values))
}

/// Every overload ends in `non_blocking`, `copy` and perhaps a memory format.
fn to(call: &mut Call) -> Outcome {
    let own = call.dtype(0)?;
    let copy = (2..call.count()).rfind(|&index| call.is_scalar_of(index, Bool));
    let copy = copy.unwrap_or(call.count() + 1);
    let dtype = match copy {
        6 => options(call, 1, own)?,
        4 => {
            call.ignore([1]); // The device.
            call.dtype_or(2, own)?
        }
        2 => own,
        _ if call.is_tensor(1) => call.dtype(1)?,
        _ => call.dtype_or(1, own)?,
    };
    call.ignore([copy - 1]);
    let must_copy = call.flag(copy)?;
    let format = memory_format(call, copy + 1)?;
    converted(call, dtype, must_copy, format)
}

/// The first argument in a type and perhaps a layout. It is itself if nothing calls for a copy.
fn converted(call: &mut Call, dtype: DType, must_copy: bool, format: Option<Layout>) -> Outcome {
    let own = call.tensor_at(0)?.layout();
    if !must_copy && call.dtype(0)? == dtype {
        return match format {
            // PyTorch copies only if the strides suggest another format, and just these ranks have two.
            Some(_) if matches!(own.shape.len(), 4 | 5) => {
                call.values_at(0).and_then(|x| unsure_copy(call, x, Layout::unknown(&own.shape)))
            }
            _ => Ok(call.argument(0)),
        };
    }
    let values = call.values_at(0).and_then(|x| call.cast(x, dtype))?;
    let kept = || Layout::of_result(&own.shape, Order::Pointwise, std::slice::from_ref(&own));
    Ok(Value::Tensor(call.laid_out(values, format.unwrap_or_else(kept))))
}

/// A copy, where PyTorch may have given a view. After a write to either, the other is not known.
pub(super) fn unsure_copy(call: &mut Call, values: Handle, layout: Layout) -> Outcome {
    let source = call.tensor_at(0)?.storage();
    let copy = call.laid_out(values, layout);
    call.converter.heap.link(copy.storage(), source, copy.storage());
    Ok(Value::Tensor(copy))
}
