use super::rounding::{self, Minifloat};
use super::{DType, Overflow};
use crate::prelude::*;
use core::fmt;

/// One element of any type, held without loss.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    Real(f64),
    Integer(i128),
}

/// The conversion is a slow call, which the compiler would otherwise make for floats too.
#[inline(never)]
fn integer_as_real(value: i128) -> f64 {
    value as f64
}

impl Number {
    pub fn real(self) -> f64 {
        match self {
            Self::Real(value) => value,
            Self::Integer(value) => integer_as_real(value),
        }
    }

    /// Rounds toward zero; NaN gives 0.
    pub fn integer(self) -> i128 {
        match self {
            Self::Real(value) => value as i128,
            Self::Integer(value) => value,
        }
    }

    /// The shortest decimal that gives this element of the type back.
    pub fn brief(self, dtype: DType) -> String {
        let bits = |number: Self| {
            let mut bytes = [0; 8];
            number.encode(dtype, Overflow::Infinity, &mut bytes[..dtype.size()]);
            bytes
        };
        let Self::Real(value) = self else { return self.to_string() };
        // Whole numbers are not rounded further: 65504 would become 65500.
        let is_whole = value == libm::trunc(value) && value.abs() < 1e7;
        let rounded =
            (0..17).filter_map(|digits| format!("{value:.digits$e}").parse().ok()).map(Self::Real);
        let shortest =
            rounded.filter(|_| !is_whole).find(|&short| bits(short) == bits(self)).unwrap_or(self);
        shortest.to_string().trim_end_matches(".0").into()
    }

    /// Reads the element whose little-endian bytes these are.
    pub fn decode(dtype: DType, bytes: &[u8]) -> Self {
        let bits = match *bytes {
            [a, b] => u16::from_le_bytes([a, b]).into(),
            [a, b, c, d] => u32::from_le_bytes([a, b, c, d]).into(),
            _ => bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte)),
        };
        let unused = 64 - 8 * dtype.size();
        match dtype {
            DType::F64 => Self::Real(f64::from_bits(bits)),
            DType::F32 => Self::Real(f32::from_bits(bits as u32).into()),
            DType::F16 => Self::Real(rounding::widen_half(bits as u16).into()),
            DType::F8E4M3 | DType::F8E5M2 => Self::Real(Minifloat::of(dtype).decode(bits as u16)),
            DType::Bool => Self::Integer((bits != 0).into()),
            _ if dtype.is_signed() => Self::Integer(((bits << unused) as i64 >> unused).into()),
            _ => Self::Integer(bits.into()),
        }
    }

    /// Writes it as an element, as a cast does: floats round once, and integers wrap.
    pub fn encode(self, dtype: DType, overflow: Overflow, bytes: &mut [u8]) {
        let bits = match (dtype, self) {
            (DType::F64, Self::Real(value)) if value.is_nan() => f64::NAN.to_bits(),
            (DType::F64, _) => self.real().to_bits(),
            (DType::F32, Self::Real(value)) => rounding::quiet(value as f32).to_bits().into(),
            (DType::F32, Self::Integer(value)) => (value as f32).to_bits().into(),
            (DType::Bool, _) => (self.real() != 0.0).into(),
            _ if dtype.is_float() => Minifloat::of(dtype).encode(self.real(), overflow).into(),
            _ => self.integer() as u64,
        };
        bytes.copy_from_slice(&bits.to_le_bytes()[..dtype.size()]);
    }
}

impl From<f64> for Number {
    fn from(value: f64) -> Self {
        Self::Real(value)
    }
}

impl From<i64> for Number {
    fn from(value: i64) -> Self {
        Self::Integer(value.into())
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Real(value) => fmt::Debug::fmt(value, f),
            Self::Integer(value) => value.fmt(f),
        }
    }
}
