//! Finite values that give one which is not: an overflow, or a NaN such as that of 0 / 0.

use super::rounding::Minifloat;
use super::{DType, Number, Overflow};
use crate::prelude::*;
use bytemuck::cast_slice;
use wide::{u16x8, u32x4};

#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Mishap {
    pub kind: MishapKind,
    /// What happened, with the value.
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MishapKind {
    /// Of float16 or FP8.
    NarrowOverflow,
    WideOverflow,
    Invalid,
}

/// The least magnitude that overflows a type.
pub fn threshold(dtype: DType) -> f64 {
    match dtype {
        DType::F16 => super::rounding::HALF_OVERFLOW.into(),
        DType::F32 => f64::from(f32::MAX) + libm::scalbn(1.0, 103),
        _ if dtype.is_fp8() => Minifloat::of(dtype).threshold(),
        _ => f64::INFINITY,
    }
}

const VECTOR: usize = 16;

/// The last vector overlaps, which spares a remainder.
#[inline(always)]
fn fold_vectors<V: bytemuck::Pod>(bytes: &[u8], start: V, join: impl Fn(V, V) -> V) -> V {
    let vectors = bytes.as_chunks::<VECTOR>().0.iter().chain(bytes.last_chunk());
    vectors.fold(start, |all, next| join(all, bytemuck::pod_read_unaligned(next)))
}

/// Whether stored elements hold no infinity and no NaN.
pub fn all_finite(dtype: DType, bytes: &[u8]) -> bool {
    match dtype {
        DType::F16 if bytes.len() >= VECTOR => {
            let most = fold_vectors(bytes, u16x8::ZERO, |most, bits: u16x8| most.max(bits << 1));
            most.reduce_max() < 0x7c00 << 1
        }
        DType::F32 if bytes.len() >= VECTOR => {
            let most = fold_vectors(bytes, u32x4::ZERO, |most, bits: u32x4| most.max(bits << 1));
            most.reduce_max() < 0x7f80_0000 << 1
        }
        DType::F16 => cast_slice::<u8, u16>(bytes).iter().all(|bits| bits & 0x7fff < 0x7c00),
        DType::F32 => cast_slice::<u8, f32>(bytes).iter().all(|x| x.is_finite()),
        DType::F64 => cast_slice::<u8, f64>(bytes).iter().all(|x| x.is_finite()),
        _ if dtype.is_fp8() => !bytes.contains(&0x80),
        _ => true,
    }
}

impl Mishap {
    /// `exact` is a result before it is rounded to `dtype`. `what` names it.
    pub fn of_result(what: &str, exact: f64, dtype: DType, overflow: Overflow) -> Self {
        if exact.is_nan() {
            return Self { kind: MishapKind::Invalid, message: format!("{what} gives NaN") };
        }
        let stored = |value: f64, overflow| {
            let bytes = &mut [0; 8][..dtype.size()];
            Number::Real(value).encode(dtype, overflow, bytes);
            Number::decode(dtype, bytes).brief(dtype)
        };
        let finite = exact.clamp(-f64::MAX, f64::MAX);
        let fate = stored(if dtype.size() < 4 { finite } else { exact }, overflow);
        let largest = match dtype {
            DType::F32 => "3.4e38".into(),
            DType::F64 => "1.8e308".into(),
            _ => stored(f64::MAX, Overflow::Saturate),
        };
        let value = match exact.abs() {
            f64::INFINITY => String::new(),
            size if size < 1e9 => format!(" is {}, which", Number::Real(exact).brief(DType::F32)),
            _ => format!(" is {exact:.4e}, which"),
        };
        let kind =
            if dtype.size() < 4 { MishapKind::NarrowOverflow } else { MishapKind::WideOverflow };
        let message =
            format!("{what}{value} overflows {dtype} (at most {largest}) and becomes {fate}");
        Self { kind, message }
    }

    /// For a vertex that does not say what it computed: its operands were finite, and these results are not.
    pub fn of_stored(dtype: DType, results: &[u8], overflow: Overflow) -> Self {
        let mut values =
            results.chunks(dtype.size()).map(|bytes| Number::decode(dtype, bytes).real());
        let value = values.find(|value| !value.is_finite()).unwrap_or(f64::NAN);
        if value.is_nan() && dtype.size() < 4 && overflow == Overflow::Nan {
            let message =
                format!("finite operands give NaN, which is what overflow gives in {dtype}");
            return Self { kind: MishapKind::NarrowOverflow, message };
        }
        Self::of_result("a result of finite operands", value, dtype, overflow)
    }
}
