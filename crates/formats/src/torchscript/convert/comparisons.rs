//! Comparisons, of tensors and of Python's values.

use super::arithmetic::Least::{Any, Float};
use super::call::{Call, Entry};
use super::converter::Converter;
use super::elementwise::{operands, unary};
use super::outcome::Outcome;
use super::strides::Order;
use super::value::Value;
use tilescope_core::graph::Handle;
use tilescope_core::numeric::DType;
use tilescope_core::{ensure, limits};

/// From here on a number rounds to a half's infinity.
const PAST_HALVES: f64 = 65520.0;

pub(super) const OPS: &[Entry] = &[
    ("eq", |call| are_equal(call).and_then(|same| call.result(same))),
    ("ne", |call| {
        let same = are_equal(call)?;
        call.emit("Not", &[same]).and_then(|differs| call.result(differs))
    }),
    ("lt", |call| ordered(call, "Less")),
    ("le", |call| ordered(call, "LessOrEqual")),
    ("gt", |call| ordered(call, "Greater")),
    ("ge", |call| ordered(call, "GreaterOrEqual")),
    ("isnan", |call| {
        unary(call, Any, |call, x| {
            call.emit("Equal", &[x, x]).and_then(|same| call.emit("Not", &[same]))
        })
    }),
    ("equal", |call| {
        if call.shape(0)? != call.shape(1)? {
            return Ok(call.truth(false));
        }
        are_equal(call).and_then(|same| everywhere(call, same))
    }),
    ("isclose", |call| {
        call.order = Order::Unsure;
        is_close(call).map(|close| call.tensor(close))
    }),
    ("allclose", |call| is_close(call).and_then(|close| everywhere(call, close))),
];

fn everywhere(call: &mut Call, truths: Handle) -> Outcome {
    call.emit_with("ReduceMin", &[truths], &[("keepdims", 0)]).map(Value::Scalar)
}

fn ordered(call: &mut Call, op: &str) -> Outcome {
    call.converter.compare(op, &call.arguments(0..2)).and_then(|holds| call.result(holds))
}

fn are_equal(call: &mut Call) -> Outcome<Handle> {
    match call.is_tensor(0) || call.is_tensor(1) {
        true => call.converter.compare("Equal", &call.arguments(0..2)),
        false => call.converter.equal(&call.argument(0), &call.argument(1), 0),
    }
}

/// `(a, b, rtol, atol, equal_nan)`. Integers are tested for equality as they are, and only
/// for nearness as floats.
fn is_close(call: &mut Call) -> Outcome<Handle> {
    let dtypes = [call.dtype(0)?, call.dtype(1)?];
    ensure!(dtypes[0] == dtypes[1], "it compares {} with {}", dtypes[0], dtypes[1]);
    let relative = call.real_or(2, 1e-5)?;
    let absolute = call.real_or(3, 1e-8)?;
    ensure!(relative >= 0.0 && absolute >= 0.0, "a tolerance is negative");
    let pair = operands(call, 2, Float)?;
    let mut close = are_equal(call)?;
    if call.flag(4)? {
        let are_nans = call.are_nans([pair[0], pair[1]])?;
        close = call.emit("Or", &[close, are_nans])?;
    }
    if relative == 0.0 && absolute == 0.0 {
        return Ok(close);
    }
    let distance =
        call.emit("Sub", &pair).and_then(|difference| call.emit("Abs", &[difference]))?;
    let size = call.emit("Abs", &pair[1..]).map(|size| call.contiguous(size))?;
    let relative = Value::Scalar(call.number(DType::F64, relative));
    let share = call.promoting("Mul", &[size, relative], Float)?;
    let allowed = call.emit_by("Add", share, absolute)?;
    let tests = [call.emit("LessOrEqual", &[distance, allowed])?, call.is_finite(distance)?];
    let is_near = call.emit("And", &tests)?;
    call.emit("Or", &[close, is_near])
}

impl Converter<'_, '_> {
    /// Elementwise, in the operands' common type.
    fn compare(&mut self, op: &str, pair: &[Value]) -> Outcome<Handle> {
        let dtype = self.common_type(pair, Any)?;
        let mut operands = Vec::new();
        for operand in pair {
            let values = self.handle(operand)?;
            operands.push(match dtype {
                DType::F16 => self.half_or_infinity(values)?,
                DType::Bool if op != "Equal" => self.cast(values, DType::U8)?,
                _ => self.cast(values, dtype)?,
            });
        }
        self.emit(op, &operands)
    }

    /// Rounds as PyTorch does. The chip's cast would make a NaN of what a half cannot hold.
    fn half_or_infinity(&mut self, x: Handle) -> Outcome<Handle> {
        if self.ty(x).dtype == DType::F16 || self.graph.value(x).constant.is_some() {
            return self.operand_as(x, DType::F16);
        }
        let x = self.cast(x, DType::F32)?;
        let size = self.emit("Abs", &[x])?;
        let is_past = self.emit_by("GreaterOrEqual", size, PAST_HALVES)?;
        let zero = self.number(DType::F32, 0.0);
        let within = self.emit("Where", &[is_past, zero, x])?;
        let within = self.cast(within, DType::F16)?;
        let is_negative = self.emit_by("Less", x, 0.0)?;
        let [low, high] =
            [f64::NEG_INFINITY, f64::INFINITY].map(|end| self.number(DType::F16, end));
        let infinity = self.emit("Where", &[is_negative, low, high])?;
        self.emit("Where", &[is_past, infinity, within])
    }

    pub(super) fn are_nans(&mut self, [a, b]: [Handle; 2]) -> Outcome<Handle> {
        let are_numbers = [self.emit("Equal", &[a, a])?, self.emit("Equal", &[b, b])?];
        self.emit("Or", &are_numbers).and_then(|either| self.emit("Not", &[either]))
    }

    /// Python's `==` as one truth value, within `depth` lists and tuples.
    pub(super) fn equal(&mut self, a: &Value, b: &Value, depth: usize) -> Outcome<Handle> {
        self.spend()?;
        ensure!(depth <= limits::NESTING, "lists are nested past the limit of {}", limits::NESTING);
        let [own, other] = match (a, b) {
            (&Value::List(a), &Value::List(b)) => [self.items(a)?, self.items(b)?],
            (Value::Tuple(a), Value::Tuple(b)) => [a.to_vec(), b.to_vec()],
            (Value::None, Value::None) => return Ok(self.number(DType::Bool, 1_i64)),
            (Value::Text(_), _) => return self.equal_texts(a, b),
            _ => {
                let same = self.compare("Equal", &[a.clone(), b.clone()])?;
                ensure!(self.ty(same).elements() == 1, "the truth of several values is ambiguous");
                return self.reshape(same, &[]);
            }
        };
        let mut all = self.number(DType::Bool, i64::from(own.len() == other.len()));
        for (a, b) in own.iter().zip(&other) {
            let is_equal = self.equal(a, b, depth + 1)?;
            all = self.emit("And", &[all, is_equal])?;
        }
        Ok(all)
    }
}
