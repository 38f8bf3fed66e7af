//! Arithmetic, on tensors and on Python's numbers alike.

use super::arithmetic::Least::{self, Any, Float, Integer};
use super::call::{Call, Entry};
use super::outcome::Outcome;
use super::strides::Order;
use super::{lists, strings};
use tilescope_core::graph::Handle;
use tilescope_core::graph::model::AttributeValue::Text;
use tilescope_core::numeric::{DType, Number};
use tilescope_core::{ensure, error};

pub(super) const OPS: &[Entry] = &[
    ("add", add),
    ("sub subtract", |call| scaled(call, "Sub", [0, 1])),
    ("rsub", |call| scaled(call, "Sub", [1, 0])),
    ("mul multiply", multiply),
    ("div divide true_divide", divide),
    ("floordiv floor_divide", |call| map(call, "tilescope.FloorDiv", 2, Integer)),
    ("remainder", |call| map(call, "Mod", 2, Integer)),
    ("fmod", |call| {
        let operands = operands(call, 2, if call.is_tensor(0) { Integer } else { Float })?;
        call.emit_with("Mod", &operands, &[("fmod", 1)]).and_then(|rest| call.result(rest))
    }),
    ("pow", power),
    ("maximum", |call| map(call, "Max", 2, Any)),
    ("minimum", |call| map(call, "Min", 2, Any)),
    ("neg negative", |call| map(call, "Neg", 1, least_for_sums(call))),
    ("abs absolute", |call| map(call, "Abs", 1, least_for_sums(call))),
    ("fabs", |call| map(call, "Abs", 1, Float)),
    ("sign", |call| unary(call, Any, sign)),
    ("relu", |call| map(call, "Relu", 1, Any)),
    ("reciprocal", |call| map(call, "Reciprocal", 1, Float)),
    ("sqrt", |call| map(call, "Sqrt", 1, Float)),
    ("exp", |call| map(call, "Exp", 1, Float)),
    ("sin", |call| map(call, "Sin", 1, Float)),
    ("cos", |call| map(call, "Cos", 1, Float)),
    ("tanh", |call| map(call, "Tanh", 1, Float)),
    ("erf", |call| map(call, "Erf", 1, Float)),
    ("sigmoid", |call| map(call, "Sigmoid", 1, Float)),
    ("log", |call| {
        let operands = operands(call, call.count_before_out().clamp(1, 2), Float)?;
        let logs = operands.iter().map(|&x| call.emit("Log", &[x])).collect::<Outcome<Vec<_>>>()?;
        if logs.len() == 2 { call.emit("Div", &logs) } else { Ok(logs[0]) }
            .and_then(|log| call.result(log))
    }),
    ("square", |call| unary(call, Integer, |call, x| call.emit("Mul", &[x, x]))),
    ("rsqrt", |call| {
        unary(call, Float, |call, x| {
            call.emit("Sqrt", &[x]).and_then(|root| call.emit("Reciprocal", &[root]))
        })
    }),
    ("silu", |call| {
        unary(call, Float, |call, x| {
            call.emit("Sigmoid", &[x]).and_then(|gate| call.emit("Mul", &[x, gate]))
        })
    }),
    ("gelu", |call| {
        unary(call, Float, |call, x| {
            let approximate = Text(call.text(1)?.as_deref().unwrap_or("none").into());
            Ok(call.graph.emit("Gelu", &[x], &[("approximate", approximate)])?)
        })
    }),
    ("leaky_relu", |call| {
        unary(call, Float, |call, x| {
            let slope = call.real_or(1, 0.01)?;
            let is_positive = call.emit_by("Greater", x, 0.0)?;
            call.emit_by("Mul", x, slope)
                .and_then(|leak| call.emit("Where", &[is_positive, x, leak]))
        })
    }),
    ("floor", |call| whole(call, "Floor")),
    ("ceil", |call| whole(call, "Ceil")),
    ("round", |call| {
        ensure!(call.int_or(1, 0)? == 0, "rounding to some decimals is not supported");
        if call.is_tensor(0) { whole(call, "Round") } else { map(call, "Round", 1, Float) }
    }),
    ("__and__ bitwise_and", |call| map(call, "BitwiseAnd", 2, Any)),
    ("__or__ bitwise_or", |call| map(call, "BitwiseOr", 2, Any)),
    ("__xor__ bitwise_xor", |call| map(call, "BitwiseXor", 2, Any)),
    ("bitwise_not", |call| map(call, "BitwiseNot", 1, Any)),
    ("__not__ logical_not", |call| logical(call, "Not", 1)),
    ("logical_and", |call| logical(call, "And", 2)),
    ("logical_or", |call| logical(call, "Or", 2)),
    ("__lshift__ bitwise_left_shift", |call| shift(call, "LEFT")),
    ("__rshift__ bitwise_right_shift", |call| shift(call, "RIGHT")),
    ("clamp clip", |call| clamp(call, &[("Max", 1), ("Min", 2)])),
    ("clamp_min", |call| clamp(call, &[("Max", 1)])),
    ("clamp_max", |call| clamp(call, &[("Min", 1)])),
    ("hardtanh", |call| {
        unary(call, Any, |call, x| {
            let dtype = call.ty(x).dtype;
            let bounds = [call.converted(1, dtype)?, call.converted(2, dtype)?];
            call.emit("Clip", &[x, bounds[0], bounds[1]])
        })
    }),
    ("where", |call| {
        ensure!(call.count() > 1, "the shape of what a mask picks depends on the data");
        let condition = call.values_at(0)?;
        let choices = call.arguments(1..3);
        let both_numbers = !call.is_tensor(1) && !call.is_tensor(2);
        let dtype = call.common_type(&choices, Any)?;
        let choices = call
            .all_as(&choices, if both_numbers && dtype.is_float() { DType::F32 } else { dtype })?;
        let condition = call.cast(condition, DType::Bool)?;
        call.emit("Where", &[condition, choices[0], choices[1]])
            .and_then(|chosen| call.result(chosen))
    }),
    ("masked_fill", |call| {
        let x = call.values_at(0)?;
        let mask = call.values_at(1)?;
        let filler = call.dtype(0).and_then(|dtype| call.converted(2, dtype))?;
        call.emit("Where", &[mask, filler, x]).map(|filled| call.contiguous(filled))
    }),
];

pub(super) fn operands(call: &mut Call, count: usize, least: Least) -> Outcome<Vec<Handle>> {
    let operands = call.arguments(0..count);
    call.common_type(&operands, least).and_then(|dtype| call.all_as(&operands, dtype))
}

pub(super) fn map(call: &mut Call, op: &str, count: usize, least: Least) -> Outcome {
    call.converter
        .promoting(op, &call.arguments(0..count), least)
        .and_then(|result| call.result(result))
}

pub(super) fn unary(
    call: &mut Call,
    least: Least,
    compute: fn(&mut Call, Handle) -> Outcome<Handle>,
) -> Outcome {
    let x = operands(call, 1, least)?[0];
    compute(call, x).and_then(|result| call.result(result))
}

/// Python's `True + True` is 2, but PyTorch's is true.
fn least_for_sums(call: &Call) -> Least {
    if call.is_tensor(0) || call.is_tensor(1) { Any } else { Integer }
}

fn add(call: &mut Call) -> Outcome {
    match () {
        () if call.is_text(0) => Ok(strings::joined(call)),
        () if call.is_list(0) => lists::joined(call),
        () => scaled(call, "Add", [0, 1]),
    }
}

/// `op(a, alpha * b)`, where a third argument is alpha.
fn scaled(call: &mut Call, op: &str, order: [usize; 2]) -> Outcome {
    let mut pair = call.arguments(order);
    let least = least_for_sums(call);
    let alpha = if call.is_default(2) { None } else { Some(call.scalar(2)?) };
    if alpha.is_some_and(|alpha| call.known(alpha).is_none_or(|alpha| alpha.real() != 1.0)) {
        let dtype = call.common_type(&pair, least)?;
        ensure!(
            dtype.is_float() || !call.is_scalar_of(2, DType::F64),
            "its alpha is a float, but its operands are {dtype}"
        );
        let terms = call.all_as(&pair, dtype)?;
        let alpha = call.converted(2, dtype)?;
        let factors = [terms[1], alpha].map(|factor| call.contiguous(factor));
        let product = call.promoting("Mul", &factors, least)?;
        pair = [terms[0], product].map(|term| call.contiguous(term)).into();
    }
    if order != [0, 1] && call.is_tensor(1) {
        call.order = Order::Unsure;
    }
    call.promoting(op, &pair, least).and_then(|result| call.result(result))
}

fn multiply(call: &mut Call) -> Outcome {
    match (0..2).find(|&index| call.is_list(index)) {
        Some(list) => lists::repeated(call, list),
        None => map(call, "Mul", 2, least_for_sums(call)),
    }
}

fn divide(call: &mut Call) -> Outcome {
    match call.text(2)?.as_deref() {
        None => map(call, "Div", 2, Float),
        Some("floor") => map(call, "tilescope.FloorDiv", 2, Integer),
        Some("trunc") => {
            let quotient = call.converter.promoting("Div", &call.arguments(0..2), Integer)?;
            toward_zero(call, quotient).and_then(|quotient| call.result(quotient))
        }
        Some(mode) => Err(error!("`{mode}` is not a rounding mode").into()),
    }
}

fn power(call: &mut Call) -> Outcome {
    if !call.is_tensor(0) {
        call.order = Order::RowMajor;
        return map(call, "Pow", 2, if call.is_tensor(1) { Integer } else { Float });
    }
    let pair = operands(call, 2, Integer)?;
    let is_float = call.ty(pair[0]).dtype.is_float();
    if !call.is_tensor(1) {
        let exponent = call.scalar(1)?;
        if !is_float {
            let is_negative = call.emit_by("Less", exponent, 0_i64)?;
            call.raise_if(is_negative, "RuntimeError: integers have no negative powers")?;
        }
        // PyTorch takes these for roots, which differ from powers at -inf and -0.
        if let Some(exponent @ (0.5 | -0.5)) = call.known(exponent).map(Number::real)
            && call.ty(pair[0]).dtype != DType::F16
        {
            let root = call.emit("Sqrt", &pair[..1])?;
            let power = if exponent > 0.0 { root } else { call.emit("Reciprocal", &[root])? };
            return call.result(power);
        }
    }
    call.emit("Pow", &pair).and_then(|power| call.result(power))
}

/// Unlike ONNX's, it is 0 for NaN.
fn sign(call: &mut Call, x: Handle) -> Outcome<Handle> {
    let dtype = call.ty(x).dtype;
    if !dtype.is_float() {
        return if dtype == DType::Bool { Ok(x) } else { call.emit("Sign", &[x]) };
    }
    let is_number = call.emit("Equal", &[x, x])?;
    let zero = call.number(dtype, 0.0);
    call.emit("Where", &[is_number, x, zero]).and_then(|x| call.emit("Sign", &[x]))
}

pub(super) fn toward_zero(call: &mut Call, x: Handle) -> Outcome<Handle> {
    if call.ty(x).dtype.is_float() { call.emit("tilescope.Trunc", &[x]) } else { Ok(x) }
}

/// Rounding keeps a tensor's type, and makes a Python number an `int`.
fn whole(call: &mut Call, op: &str) -> Outcome {
    let x = call.values_at(0)?;
    let rounded = if call.ty(x).dtype.is_float() { call.emit(op, &[x])? } else { x };
    if call.is_tensor(0) {
        return call.result(rounded);
    }
    if call.ty(x).dtype.is_float() {
        let is_finite = call.is_finite(x)?;
        let has_no_integer = call.emit("Not", &[is_finite])?;
        call.raise_if(has_no_integer, "RuntimeError: NaN and infinity have no integer")?;
    }
    call.cast(rounded, DType::I64).and_then(|whole| call.result(whole))
}

fn logical(call: &mut Call, op: &str, count: usize) -> Outcome {
    let truths = call.converter.all_as(&call.arguments(0..count), DType::Bool)?;
    call.emit(op, &truths).and_then(|result| call.result(result))
}

fn shift(call: &mut Call, direction: &str) -> Outcome {
    let operands = operands(call, 2, Integer)?;
    let shifted =
        call.graph.emit("BitShift", &operands, &[("direction", Text(direction.into()))])?;
    call.result(shifted)
}

/// Each bound is an op, and the index of the argument that it takes if that is not None.
fn clamp(call: &mut Call, bounds: &[(&str, usize)]) -> Outcome {
    let given: Vec<_> = bounds.iter().filter(|(_, index)| !call.is_none(*index)).collect();
    ensure!(!given.is_empty(), "it has no bound");
    let all = call.arguments([0].into_iter().chain(given.iter().map(|(_, index)| *index)));
    let dtype = call.common_type(&all, Any)?;
    let mut x = call.values_at(0).and_then(|x| call.cast(x, dtype))?;
    for &(op, index) in given {
        let bound = match call.is_tensor(index) {
            true => call.values_at(index).and_then(|bound| call.cast(bound, dtype))?,
            false => call.converted(index, dtype)?,
        };
        x = call.emit(op, &[x, bound])?;
    }
    call.result(x)
}
