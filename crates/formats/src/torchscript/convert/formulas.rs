//! Elementwise functions that tiles have no vertex for, spelled out in those that they have.

use super::arithmetic::Least::{Float, Integer};
use super::elementwise::{operands, toward_zero, unary};
use super::value::Value;
use super::{Call, Entry, Outcome};
use std::f64::consts::{LN_2, LN_10};
use tilescope_core::ensure;
use tilescope_core::graph::Handle;
use tilescope_core::numeric::DType;

pub(super) const OPS: &[Entry] = &[
    ("addcmul", |call| add_scaled(call, "Mul")),
    ("addcdiv", |call| add_scaled(call, "Div")),
    ("lerp", lerp),
    ("trunc", |call| unary(call, Integer, toward_zero)),
    ("isinf", |call| unary(call, Float, |call, x| size_is(call, "Equal", x))),
    ("isfinite", |call| unary(call, Float, |call, x| size_is(call, "Less", x))),
    ("tan", |call| {
        rounded_once(call, |call, x| {
            let sides = [call.emit("Sin", &[x])?, call.emit("Cos", &[x])?];
            call.emit("Div", &sides)
        })
    }),
    ("log2", |call| rounded_once(call, |call, x| log_over(call, x, LN_2))),
    ("log10", |call| rounded_once(call, |call, x| log_over(call, x, LN_10))),
    ("log1p", |call| rounded_once(call, log1p)),
    ("expm1", |call| rounded_once(call, expm1)),
    ("relu6", |call| {
        unary(call, Integer, |call, x| {
            call.emit("Relu", &[x]).and_then(|x| call.emit_by("Min", x, 6_i64))
        })
    }),
    ("elu", |call| rounded_once(call, elu)),
    ("softplus", |call| rounded_once(call, softplus)),
    ("divmod", |call| {
        let pair = operands(call, 2, Integer)?;
        let parts = [call.emit("tilescope.FloorDiv", &pair)?, call.emit("Mod", &pair)?];
        Ok(Value::Tuple(parts.map(Value::Scalar).into()))
    }),
];

/// Halves are worked on as floats, as PyTorch does.
fn rounded_once(call: &mut Call, compute: fn(&mut Call, Handle) -> Outcome<Handle>) -> Outcome {
    let x = operands(call, 1, Float)?[0];
    let dtype = call.ty(x).dtype;
    let y = call.cast(x, dtype.partials()).and_then(|x| compute(call, x))?;
    call.cast(y, dtype).and_then(|y| call.result(y))
}

/// `x + value * op(a, b)`
fn add_scaled(call: &mut Call, op: &str) -> Outcome {
    let all = operands(call, 3, Integer)?;
    let dtype = call.ty(all[0]).dtype;
    ensure!(op == "Mul" || dtype.is_float(), "it needs floats, but is given {dtype}");
    let value = call.converted(3, dtype)?;
    let scaled = call.emit("Mul", &[value, all[1]])?;
    let term = call.emit(op, &[scaled, all[2]])?;
    call.emit("Add", &[all[0], term]).map(|sum| call.tensor(sum))
}

/// It steps from the nearer end, so that weights of 0 and 1 give the ends exactly.
fn lerp(call: &mut Call) -> Outcome {
    let all = operands(call, 3, Float)?;
    let [start, end, weight] = [0, 1, 2].map(|index| all[index]);
    let is_early = call.emit_by("Less", weight, 0.5)?;
    let back = call.emit_by("Sub", weight, 1.0)?;
    let from = call.emit("Where", &[is_early, start, end])?;
    let share = call.emit("Where", &[is_early, weight, back])?;
    let step = call.emit("Sub", &[end, start]).and_then(|span| call.emit("Mul", &[share, span]))?;
    call.emit("Add", &[from, step]).map(|between| call.tensor(between))
}

/// Compares the magnitude with infinity.
pub(super) fn size_is(call: &mut Call, comparison: &str, x: Handle) -> Outcome<Handle> {
    call.emit("Abs", &[x]).and_then(|size| call.emit_by(comparison, size, f64::INFINITY))
}

fn log_over(call: &mut Call, x: Handle, divisor: f64) -> Outcome<Handle> {
    // In float64 the quotient's own rounding cannot move a whole power off its exponent.
    let wide = call.cast(x, DType::F64)?;
    call.emit("Log", &[wide]).and_then(|log| call.emit_by("Div", log, divisor))
}

/// `log(1 + x)`, less the effect of what that sum rounds away.
fn log1p(call: &mut Call, x: Handle) -> Outcome<Handle> {
    let sum = call.emit_by("Add", x, 1.0)?;
    let log = call.emit("Log", &[sum])?;
    let kept = call.emit_by("Sub", sum, 1.0)?;
    let excess = call.emit("Sub", &[kept, x]).and_then(|added| call.emit("Div", &[added, sum]))?;
    let mended = call.emit("Sub", &[log, excess])?;
    let is_finite = size_is(call, "Less", log)?;
    call.emit("Where", &[is_finite, mended, log])
}

/// `tanh(x / 2) * (exp(x) + 1)`, which keeps its digits near 0.
fn expm1(call: &mut Call, x: Handle) -> Outcome<Handle> {
    let ratio = call.emit_by("Mul", x, 0.5).and_then(|half| call.emit("Tanh", &[half]))?;
    let sum = call.emit("Exp", &[x]).and_then(|power| call.emit_by("Add", power, 1.0))?;
    call.emit("Mul", &[ratio, sum])
}

fn elu(call: &mut Call, x: Handle) -> Outcome<Handle> {
    let [alpha, scale, inner] =
        [call.real_or(1, 1.0)?, call.real_or(2, 1.0)?, call.real_or(3, 1.0)?];
    let curve = call.emit_by("Mul", x, inner).and_then(|x| expm1(call, x))?;
    let is_positive = call.emit_by("Greater", x, 0.0)?;
    let above = call.emit_by("Mul", x, scale)?;
    let below = call.emit_by("Mul", curve, alpha * scale)?;
    call.emit("Where", &[is_positive, above, below])
}

fn softplus(call: &mut Call, x: Handle) -> Outcome<Handle> {
    let beta = call.real_or(1, 1.0)?;
    let threshold = call.real_or(2, 20.0)?;
    let scaled = call.emit_by("Mul", x, beta)?;
    let log = call.emit("Exp", &[scaled]).and_then(|power| log1p(call, power))?;
    let is_straight = call.emit_by("Greater", scaled, threshold)?;
    let curve = call.emit_by("Div", log, beta)?;
    call.emit("Where", &[is_straight, x, curve])
}
