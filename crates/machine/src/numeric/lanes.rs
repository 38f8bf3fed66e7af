//! Moves runs of elements between their stored type and the type that kernels compute in.

use super::mishap::all_finite;
use super::simd::{self, InRange, LANES};
use super::{DType, Dither, Number, Overflow};
use crate::prelude::*;
use bytemuck::{Pod, cast_slice, cast_slice_mut};
use wide::f32x8;

/// Which of the three [`Lane`] types holds a stored type's values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Domain {
    Float,
    Double,
    /// `uint64` keeps its bits, so values of 2^63 and above look negative.
    Integer,
}

impl Domain {
    pub fn of(dtype: DType) -> Self {
        match dtype {
            DType::F64 => Self::Double,
            _ if dtype.is_float() => Self::Float,
            _ => Self::Integer,
        }
    }
}

pub trait Lane: Pod + Default {
    /// Converts as many elements as `lanes` holds.
    fn load(dtype: DType, bytes: &[u8], lanes: &mut [Self]);
    /// Converts all of `lanes`.
    fn store(lanes: &[Self], dtype: DType, overflow: Overflow, bytes: &mut [u8]);

    /// Rounds lanes that are bound for float16. Only floats are rounded stochastically.
    fn dither(_: &mut [Self], _: &mut Dither) {}

    fn loaded(dtype: DType, bytes: &[u8]) -> Vec<Self> {
        let mut lanes = vec![Self::default(); bytes.len() / dtype.size()];
        if !lanes.is_empty() {
            Self::load(dtype, bytes, &mut lanes);
        }
        lanes
    }
}

#[inline(always)]
fn convert<A: Copy, B>(from: &[A], to: &mut [B], each: impl Fn(A) -> B) {
    to.iter_mut().zip(from).for_each(|(to, &from)| *to = each(from));
}

/// Applies `each`, which must work lane by lane, to eight elements at a time.
#[inline(always)]
pub fn by_eights<A: Pod, B: Pod>(from: &[A], to: &mut [B], each: impl Fn([A; 8]) -> [B; 8]) {
    let len = from.len().min(to.len());
    let (from, to) = (&from[..len], &mut to[..len]);
    convert(from.as_chunks().0, to.as_chunks_mut().0, &each);
    if len.is_multiple_of(LANES) {
        return;
    }
    // In WebAssembly a copy of a few elements is a slow call, so the last eight overlap if they can.
    match from.last_chunk().zip(to.last_chunk_mut()) {
        Some((&from, to)) => *to = each(from),
        None => {
            let results =
                each(core::array::from_fn(|at| from.get(at).copied().unwrap_or(A::zeroed())));
            to.iter_mut().zip(results).rev().for_each(|(to, result)| *to = result);
        }
    }
}

fn load_slowly<L>(dtype: DType, bytes: &[u8], lanes: &mut [L], from: fn(Number) -> L) {
    for (lane, element) in lanes.iter_mut().zip(bytes.chunks_exact(dtype.size())) {
        *lane = from(Number::decode(dtype, element));
    }
}

fn store_slowly(
    numbers: impl Iterator<Item = Number>,
    dtype: DType,
    overflow: Overflow,
    bytes: &mut [u8],
) {
    for (number, element) in numbers.zip(bytes.chunks_exact_mut(dtype.size())) {
        number.encode(dtype, overflow, element);
    }
}

/// The value of each FP8 code. That of negative zero is NaN.
const fn fp8_values(mantissa_bits: usize, bias: usize) -> [f32; 256] {
    let mut values = [f32::NAN; 256];
    let mut code = 0;
    while code < 128 {
        let exponent = if code >> mantissa_bits == 0 { 1 } else { code >> mantissa_bits };
        let significand = code - ((exponent - 1) << mantissa_bits);
        let unit = f32::from_bits(((127 + exponent - bias - mantissa_bits) as u32) << 23);
        values[code] = significand as f32 * unit;
        if code > 0 {
            values[128 + code] = -values[code];
        }
        code += 1;
    }
    values
}

static F8E4M3_VALUES: [f32; 256] = fp8_values(3, 8);
static F8E5M2_VALUES: [f32; 256] = fp8_values(2, 16);

/// Stored elements as floats: where they lie if they are floats, and else in `room`, unless they are `there` already.
pub fn as_floats<'a>(
    dtype: DType,
    bytes: &'a [u8],
    room: &'a mut [f32],
    is_there: bool,
) -> &'a [f32] {
    if dtype == DType::F32 && !bytes.is_empty() {
        return cast_slice(bytes);
    }
    if !is_there && !bytes.is_empty() {
        f32::load(dtype, bytes, room);
    }
    room
}

impl Lane for f32 {
    fn dither(lanes: &mut [Self], dither: &mut Dither) {
        dither.round(lanes);
    }

    fn load(dtype: DType, bytes: &[u8], lanes: &mut [Self]) {
        match dtype {
            DType::F32 => lanes.copy_from_slice(&cast_slice(bytes)[..lanes.len()]),
            DType::F16 if all_finite(dtype, &bytes[..2 * lanes.len()]) => {
                let quick = InRange::hoisted();
                by_eights(cast_slice(bytes), lanes, |x| quick.widen(x).to_array())
            }
            DType::F16 => by_eights(cast_slice(bytes), lanes, |x| simd::widen(x).to_array()),
            DType::F8E4M3 => convert(bytes, lanes, |x| F8E4M3_VALUES[usize::from(x)]),
            DType::F8E5M2 => convert(bytes, lanes, |x| F8E5M2_VALUES[usize::from(x)]),
            DType::Bool => convert(bytes, lanes, |x| f32::from(u8::from(x != 0))),
            _ => load_slowly(dtype, bytes, lanes, |number| number.real() as f32),
        }
    }

    fn store(lanes: &[Self], dtype: DType, overflow: Overflow, bytes: &mut [u8]) {
        match dtype {
            DType::F32 => {
                by_eights(lanes, cast_slice_mut(bytes), |x| simd::quiet(f32x8::from(x)).to_array())
            }
            DType::F16 => {
                by_eights(lanes, cast_slice_mut(bytes), |x| simd::narrow(f32x8::from(x), overflow))
            }
            DType::Bool => convert(lanes, bytes, |x| u8::from(x != 0.0)),
            _ => store_slowly(lanes.iter().map(|&x| f64::from(x).into()), dtype, overflow, bytes),
        }
    }
}

impl Lane for f64 {
    fn load(dtype: DType, bytes: &[u8], lanes: &mut [Self]) {
        match dtype {
            DType::F64 => lanes.copy_from_slice(&cast_slice(bytes)[..lanes.len()]),
            DType::F32 => convert(cast_slice::<u8, f32>(bytes), lanes, f64::from),
            DType::F16 => {
                by_eights(cast_slice(bytes), lanes, |x| simd::widen(x).to_array().map(f64::from))
            }
            _ => load_slowly(dtype, bytes, lanes, Number::real),
        }
    }

    fn store(lanes: &[Self], dtype: DType, overflow: Overflow, bytes: &mut [u8]) {
        store_slowly(lanes.iter().map(|&x| x.into()), dtype, overflow, bytes);
    }
}

impl Lane for i64 {
    fn load(dtype: DType, bytes: &[u8], lanes: &mut [Self]) {
        match dtype {
            DType::I64 | DType::U64 => lanes.copy_from_slice(&cast_slice(bytes)[..lanes.len()]),
            DType::I32 => convert(cast_slice::<u8, i32>(bytes), lanes, i64::from),
            DType::I8 => convert(cast_slice::<u8, i8>(bytes), lanes, i64::from),
            DType::U8 => convert(bytes, lanes, i64::from),
            DType::Bool => convert(bytes, lanes, |x| i64::from(x != 0)),
            _ => load_slowly(dtype, bytes, lanes, |number| number.integer() as i64),
        }
    }

    fn store(lanes: &[Self], dtype: DType, overflow: Overflow, bytes: &mut [u8]) {
        match dtype {
            DType::I64 | DType::U64 => convert(lanes, cast_slice_mut(bytes), |x| x),
            DType::I32 => convert(lanes, cast_slice_mut(bytes), |x| x as i32),
            DType::F32 => convert(lanes, cast_slice_mut(bytes), |x| x as f32),
            // Float holds exactly every integer that does not overflow float16, so this rounds once.
            DType::F16 => by_eights(lanes, cast_slice_mut(bytes), |x| {
                simd::narrow(x.map(|x| x as f32).into(), overflow)
            }),
            DType::Bool => convert(lanes, bytes, |x| u8::from(x != 0)),
            _ => store_slowly(lanes.iter().map(|&x| x.into()), dtype, overflow, bytes),
        }
    }
}
