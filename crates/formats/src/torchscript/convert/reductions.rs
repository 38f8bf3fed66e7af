//! Sums and their kin, and norms.

use super::arithmetic::Least;
use super::call::{Call, Entry, counted_axes, counted_axis};
use super::elementwise::{map, operands};
use super::outcome::Outcome;
use super::strides::Order;
use super::value::Value;
use tilescope_core::graph::Handle;
use tilescope_core::graph::model::AttributeValue::{Float, Int};
use tilescope_core::numeric::DType;
use tilescope_core::{ensure, error};

pub(super) const OPS: &[Entry] = &[
    ("sum", |call| if call.is_list(0) { sum_of_list(call) } else { total(call, "ReduceSum") }),
    ("mean", |call| total(call, "ReduceMean")),
    ("cumsum", running_sum),
    ("logsumexp", log_sum_exp),
    ("max", |call| extreme(call, "Max")),
    ("min", |call| extreme(call, "Min")),
    ("amax", |call| plain(call, "ReduceMax")),
    ("amin", |call| plain(call, "ReduceMin")),
    ("any", |call| truth(call, "ReduceMax")),
    ("all", |call| truth(call, "ReduceMin")),
    ("argmax", |call| place_of(call, "Max").map(|place| call.tensor(place))),
    ("argmin", |call| place_of(call, "Min").map(|place| call.tensor(place))),
    ("norm linalg_vector_norm", |call| {
        let power = call.real_or(1, 2.0)?;
        let has_axes = call.count_before_out() > 3;
        let axes = if has_axes { Axes::read(call, 2, 3)? } else { Axes::all(call)? };
        let dtype =
            call.dtype(0).and_then(|own| call.dtype_or(if has_axes { 4 } else { 2 }, own))?;
        norm(call, power, &axes, dtype)
    }),
    ("frobenius_norm", |call| {
        let axes = Axes::read(call, 1, 2)?;
        call.dtype(0).and_then(|dtype| norm(call, 2.0, &axes, dtype))
    }),
    ("var", |call| variance(call).and_then(|variance| rounded_back(call, variance))),
    ("std", |call| {
        variance(call)
            .and_then(|variance| call.emit("Sqrt", &[variance]))
            .and_then(|deviation| rounded_back(call, deviation))
    }),
    ("softmax", |call| softmax(call, "Softmax")),
    ("log_softmax", |call| softmax(call, "LogSoftmax")),
    ("layer_norm", layer_norm),
];

/// Which axes are folded away.
struct Axes {
    axes: Vec<usize>,
    are_kept: bool,
}

impl Axes {
    fn all(call: &mut Call) -> Outcome<Self> {
        Ok(Self { axes: (0..call.shape(0)?.len()).collect(), are_kept: false })
    }

    /// None listed means all.
    fn read(call: &mut Call, axes: usize, keep: usize) -> Outcome<Self> {
        let rank = call.shape(0)?.len();
        let listed = counted_axes(&call.ints(axes)?, rank)?;
        Ok(Self {
            axes: (0..rank).filter(|axis| listed.is_empty() || listed.contains(axis)).collect(),
            are_kept: call.flag(keep)?,
        })
    }

    fn kept(&self) -> Self {
        Self { axes: self.axes.clone(), are_kept: true }
    }

    fn fold(&self, call: &mut Call, op: &str, x: Handle) -> Outcome<Handle> {
        let axes = call.sizes(&self.axes);
        call.emit_with(op, &[x, axes], &[("keepdims", self.are_kept.into())])
    }
}

fn sum_of_list(call: &mut Call) -> Outcome {
    let declared = call.node.results.first().and_then(|result| result.ty.fact().dtype);
    let mut sum = call.number(declared.unwrap_or(DType::I64), 0_i64);
    for item in call.sequence(0)? {
        sum = call.promoting("Add", &[Value::Scalar(sum), item], Least::Integer)?;
    }
    Ok(Value::Scalar(sum))
}

/// `any` or `all`, of a list or along some axes. Here an empty list of axes means none.
fn truth(call: &mut Call, op: &str) -> Outcome {
    if call.is_list(0) {
        let is_all = op == "ReduceMin";
        let mut result = call.number(DType::Bool, i64::from(is_all));
        for item in call.sequence(0).and_then(|items| call.all_as(&items, DType::Bool))? {
            result = call.emit(if is_all { "And" } else { "Or" }, &[result, item])?;
        }
        return Ok(Value::Scalar(result));
    }
    let axes = Axes::read(call, 1, 2)?;
    let mut truths = call.values_at(0).and_then(|x| call.cast(x, DType::Bool))?;
    if call.is_list(1) && call.ints(1)?.is_empty() {
        call.order = Order::Unsure;
    } else {
        truths = axes.fold(call, op, truths)?;
    }
    let dtype = if call.dtype(0)? == DType::U8 { DType::U8 } else { DType::Bool };
    call.cast(truths, dtype).map(|truths| call.tensor(truths))
}

/// Of Python's numbers. A comparison with NaN is false, so TorchScript keeps the first of a list
/// and the second of a pair, where a tensor's `max` gives NaN.
fn extreme_number(call: &mut Call, op: &str) -> Outcome {
    let items = if call.is_list(0) { call.sequence(0)? } else { call.arguments([1, 0]) };
    let dtype = call.common_type(&items, Least::Any)?;
    let mut items = call.all_as(&items, dtype)?.into_iter();
    let mut best = items.next().ok_or_else(|| error!("its list is empty"))?;
    for item in items {
        best = if dtype.is_float() {
            let wins = call.emit(if op == "Max" { "Greater" } else { "Less" }, &[item, best])?;
            call.emit("Where", &[wins, item, best])?
        } else {
            call.promoting(op, &[item, best].map(Value::Scalar), Least::Any)?
        };
    }
    Ok(Value::Scalar(best))
}

/// The type of a sum: the one at an index, or else the first argument's, with integers widened.
fn sum_type(call: &mut Call, index: usize) -> Outcome<DType> {
    let own = call.dtype(0)?;
    let default = if own.is_float() { own } else { DType::I64 };
    let out = if call.is_tensor(index + 1) { call.dtype_or(index + 1, default)? } else { default };
    call.dtype_or(index, out)
}

/// `(x, dtype)` or `(x, dims, keepdim, dtype)`.
fn total(call: &mut Call, op: &str) -> Outcome {
    let has_axes = call.count_before_out() > 2;
    let dtype = sum_type(call, if has_axes { 3 } else { 1 })?;
    ensure!(op == "ReduceSum" || dtype.is_float(), "a mean needs floats, but is given {dtype}");
    let x = call.values_at(0).and_then(|x| call.cast(x, dtype))?;
    let axes = if has_axes { Axes::read(call, 1, 2)? } else { Axes::all(call)? };
    axes.fold(call, op, x).map(|total| call.tensor(total))
}

fn running_sum(call: &mut Call) -> Outcome {
    let rank = call.shape(0)?.len();
    let dtype = sum_type(call, 2)?;
    let axis = counted_axis(call.int(1)?, rank)?;
    let axis = call.graph.integer(axis as i64);
    let x = call.values_at(0).and_then(|x| call.cast(x, dtype))?;
    let sums = if rank == 0 { x } else { call.emit("CumSum", &[x, axis])? };
    Ok(call.tensor(sums))
}

fn log_sum_exp(call: &mut Call) -> Outcome {
    let x = operands(call, 1, Least::Float)?[0];
    Axes::read(call, 1, 2)?.fold(call, "ReduceLogSumExp", x).map(|y| call.tensor(y))
}

fn plain(call: &mut Call, op: &str) -> Outcome {
    let x = call.values_at(0)?;
    let axes = Axes::read(call, 1, 2)?;
    let shape = call.shape(0)?;
    ensure!(
        axes.axes.iter().all(|&axis| shape[axis] > 0),
        "an empty axis has no largest or smallest value"
    );
    axes.fold(call, op, x).map(|result| call.tensor(result))
}

/// Over Python's numbers, over a pair of tensors, over a whole one, or along an axis with the indices.
fn extreme(call: &mut Call, op: &str) -> Outcome {
    if !call.is_tensor(0) {
        return extreme_number(call, op);
    }
    if call.is_tensor(1) {
        call.order = Order::Pointwise;
        return map(call, op, 2, Least::Any);
    }
    let values = plain(call, &format!("Reduce{op}"))?;
    if call.count() == 1 {
        return Ok(values);
    }
    let places = place_of(call, op)?;
    Ok(Value::Tuple([values, call.tensor(places)].into()))
}

fn place_of(call: &mut Call, op: &str) -> Outcome<Handle> {
    let mut x = call.values_at(0)?;
    let ty = call.ty(x);
    let axes = Axes::read(call, 1, 2)?;
    if ty.dtype == DType::Bool {
        x = call.cast(x, DType::U8)?;
    }
    let axis = if let [axis] = axes.axes[..] {
        axis
    } else {
        x = call.reshape(x, &[ty.elements()])?;
        0
    };
    let places = call.emit_with(&format!("Arg{op}"), &[x], &[("axis", axis as i64)])?;
    let size = |axis| {
        if axes.axes.contains(&axis) { axes.are_kept.then_some(1) } else { Some(ty.shape[axis]) }
    };
    call.reshape(places, &(0..ty.shape.len()).filter_map(size).collect::<Vec<_>>())
}

fn floats(call: &mut Call) -> Outcome<Handle> {
    let x = call.values_at(0)?;
    let dtype = call.dtype(0)?;
    ensure!(dtype.is_float(), "it needs floats, but is given {dtype}");
    call.cast(x, dtype.partials())
}

fn norm(call: &mut Call, power: f64, axes: &Axes, dtype: DType) -> Outcome {
    let x = floats(call).and_then(|x| call.cast(x, dtype.partials()))?;
    let size = if power == 2.0 { x } else { call.emit("Abs", &[x])? };
    let norm = match power {
        2.0 => axes.fold(call, "ReduceL2", x)?,
        1.0 => axes.fold(call, "ReduceSum", size)?,
        0.0 => {
            let is_set = call.cast(x, DType::Bool)?;
            let ones = call.cast(is_set, dtype.partials())?;
            axes.fold(call, "ReduceSum", ones)?
        }
        f64::INFINITY => axes.fold(call, "ReduceMax", size)?,
        f64::NEG_INFINITY => axes.fold(call, "ReduceMin", size)?,
        _ => {
            let powers = call.emit_by("Pow", size, power)?;
            axes.fold(call, "ReduceSum", powers)
                .and_then(|sum| call.emit_by("Pow", sum, 1.0 / power))?
        }
    };
    call.cast(norm, dtype).map(|norm| call.tensor(norm))
}

/// `(x, unbiased)` or `(x, dims, unbiased or correction, keepdim)`.
fn variance(call: &mut Call) -> Outcome<Handle> {
    let x = floats(call)?;
    let shape = call.shape(0)?;
    let has_axes = call.count_before_out() > 2;
    let axes = if has_axes { Axes::read(call, 1, 3)? } else { Axes::all(call)? };
    let correction = call.real_or(1 + usize::from(has_axes), 1.0)?;
    let mean = axes.kept().fold(call, "ReduceMean", x)?;
    let deviations = call.emit("Sub", &[x, mean])?;
    let squares = axes.fold(call, "ReduceSumSquare", deviations)?;
    let count: usize = axes.axes.iter().map(|&axis| shape[axis]).product();
    call.emit_by("Div", squares, (count as f64 - correction).max(0.0))
}

/// A result that was worked out in floats, in the first argument's type.
fn rounded_back(call: &mut Call, values: Handle) -> Outcome {
    call.dtype(0).and_then(|dtype| call.cast(values, dtype)).map(|values| call.tensor(values))
}

fn softmax(call: &mut Call, op: &str) -> Outcome {
    let x = call.values_at(0)?;
    let shape = call.shape(0)?;
    let axis = counted_axis(call.int(1)?, shape.len())?;
    let dtype = call.dtype(0).and_then(|own| call.dtype_or(2, own))?;
    let x = call
        .reshape(x, if shape.is_empty() { &[1] } else { &shape })
        .and_then(|x| call.cast(x, dtype))?;
    let y = call.emit_with(op, &[x], &[("axis", axis as i64)])?;
    call.reshape(y, &shape).map(|y| call.tensor(y))
}

fn layer_norm(call: &mut Call) -> Outcome {
    let x = call.values_at(0)?;
    let shape = call.shape(0)?;
    let inner = call.size_list(1)?;
    let epsilon = call.real_or(4, 1e-5)?;
    call.ignore([5]); // cudnn_enable
    ensure!(
        !inner.is_empty() && shape.ends_with(&inner),
        "the shape {shape:?} does not end in {inner:?}"
    );
    let one = call.converter.number(call.ty(x).dtype, 1.0);
    let mut operands =
        vec![x, if call.is_none(2) { call.expand(one, &inner)? } else { call.values_at(2)? }];
    if !call.is_none(3) {
        operands.push(call.values_at(3)?);
    }
    ensure!(
        operands[1..].iter().all(|&own| call.ty(own).shape == inner),
        "its weight and bias must have the shape {inner:?}"
    );
    let attributes = [("axis", Int(-(inner.len() as i64))), ("epsilon", Float(epsilon as f32))];
    let y = call.graph.emit("LayerNormalization", &operands, &attributes)?;
    Ok(call.tensor(y))
}
