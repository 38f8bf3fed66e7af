//! Elementwise functions beyond arithmetic. One is spelled out only where no op has all its arguments.

use super::arithmetic::Least::{Float, Integer};
use super::call::{Call, Entry};
use super::elementwise::{map, operands, toward_zero, unary};
use super::outcome::Outcome;
use super::value::Value;
use tilescope_core::ensure;
use tilescope_core::graph::Handle;

pub(super) const OPS: &[Entry] = &[
    ("addcmul", |call| add_scaled(call, "Mul")),
    ("addcdiv", |call| add_scaled(call, "Div")),
    ("lerp", lerp),
    ("trunc", |call| unary(call, Integer, toward_zero)),
    ("isinf", |call| unary(call, Float, |call, x| call.emit("IsInf", &[x]))),
    ("isfinite", |call| unary(call, Float, |call, x| call.is_finite(x))),
    ("tan", |call| map(call, "Tan", 1, Float)),
    ("log2", |call| map(call, "tilescope.Log2", 1, Float)),
    ("log10", |call| map(call, "tilescope.Log10", 1, Float)),
    ("log1p", |call| map(call, "Log1p", 1, Float)),
    ("expm1", |call| map(call, "Expm1", 1, Float)),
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

fn elu(call: &mut Call, x: Handle) -> Outcome<Handle> {
    let [alpha, scale, inner] =
        [call.real_or(1, 1.0)?, call.real_or(2, 1.0)?, call.real_or(3, 1.0)?];
    let curve = call.emit_by("Mul", x, inner).and_then(|x| call.emit("Expm1", &[x]))?;
    let is_positive = call.emit_by("Greater", x, 0.0)?;
    let above = call.emit_by("Mul", x, scale)?;
    let below = call.emit_by("Mul", curve, alpha * scale)?;
    call.emit("Where", &[is_positive, above, below])
}

fn softplus(call: &mut Call, x: Handle) -> Outcome<Handle> {
    let beta = call.real_or(1, 1.0)?;
    let threshold = call.real_or(2, 20.0)?;
    let scaled = call.emit_by("Mul", x, beta)?;
    let log = call.emit("Softplus", &[scaled])?;
    let is_straight = call.emit_by("Greater", scaled, threshold)?;
    let curve = call.emit_by("Div", log, beta)?;
    call.emit("Where", &[is_straight, x, curve])
}
