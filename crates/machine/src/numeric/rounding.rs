//! Scalar rounding to float16 and FP8. The SIMD versions in [`super::simd`] are held to these.

use super::DType;
use half::f16;

pub const HALF_MAX: f32 = 65504.0;
/// The least magnitude that no longer rounds to [`HALF_MAX`].
pub const HALF_OVERFLOW: f32 = 65520.0;
pub const HALF_NAN: u16 = 0x7e00;
const FP8_NAN: u16 = 0x80;

/// What a finite result becomes when it is too large for float16 or FP8.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Overflow {
    #[default]
    Nan,
    Saturate,
    /// As IEEE does. FP8 has no infinity, and gives NaN.
    Infinity,
}

impl Overflow {
    pub const ALL: [Self; 3] = [Self::Nan, Self::Saturate, Self::Infinity];

    pub fn name(self) -> &'static str {
        match self {
            Self::Nan => "nan",
            Self::Saturate => "saturate",
            Self::Infinity => "inf",
        }
    }
}

/// Gives every NaN the same bits: platforms differ in the sign and payload that they produce.
#[inline]
pub fn quiet(value: f32) -> f32 {
    if value.is_nan() { f32::NAN } else { value }
}

#[inline]
pub fn widen_half(bits: u16) -> f32 {
    f16::from_bits(bits).to_f32()
}

pub fn narrow_half(value: f32, overflow: Overflow) -> u16 {
    let overflows = value.is_finite() && value.abs() >= HALF_OVERFLOW;
    match overflow {
        _ if value.is_nan() => HALF_NAN,
        Overflow::Nan if overflows => HALF_NAN,
        Overflow::Saturate if overflows => f16::from_f32(HALF_MAX.copysign(value)).to_bits(),
        _ => f16::from_f32(value).to_bits(),
    }
}

/// The nearest float16, still held as a float.
pub fn round_half(value: f32, overflow: Overflow) -> f32 {
    widen_half(narrow_half(value, overflow))
}

/// A float format of at most 16 bits.
#[derive(Clone, Copy, Debug)]
pub struct Minifloat {
    mantissa_bits: i32,
    bias: i32,
    is_fp8: bool,
}

impl Minifloat {
    /// The format of either FP8 type, or else float16's.
    pub fn of(dtype: DType) -> Self {
        match dtype {
            DType::F8E4M3 => Self { mantissa_bits: 3, bias: 8, is_fp8: true },
            DType::F8E5M2 => Self { mantissa_bits: 2, bias: 16, is_fp8: true },
            _ => Self { mantissa_bits: 10, bias: 15, is_fp8: false },
        }
    }

    /// The largest finite value.
    pub fn largest(self) -> f64 {
        self.decode(if self.is_fp8 { 0x7f } else { 0x7bff })
    }

    /// The least magnitude that no longer rounds to [`Self::largest`].
    pub fn threshold(self) -> f64 {
        let largest = self.largest();
        largest + libm::scalbn(1.0, libm::ilogb(largest) - self.mantissa_bits - 1)
    }

    pub fn decode(self, bits: u16) -> f64 {
        if !self.is_fp8 {
            return widen_half(bits).into();
        }
        if bits == FP8_NAN {
            return f64::NAN;
        }
        let code = i32::from(bits & 0x7f);
        let exponent = (code >> self.mantissa_bits).max(1);
        let significand = code - ((exponent - 1) << self.mantissa_bits);
        let magnitude = libm::scalbn(significand.into(), exponent - self.bias - self.mantissa_bits);
        if bits & 0x80 == 0 { magnitude } else { -magnitude }
    }

    /// Rounds once, to nearest with ties to even.
    pub fn encode(self, value: f64, overflow: Overflow) -> u16 {
        let (nan, largest, sign_bit) =
            if self.is_fp8 { (FP8_NAN, 0x7f, 0x80) } else { (HALF_NAN, 0x7bff, 0x8000) };
        if value.is_nan() {
            return nan;
        }
        let sign = if value.is_sign_negative() { sign_bit } else { 0 };
        let magnitude = value.abs().min(1e9);
        let exponent = ((magnitude.to_bits() >> 52) as i32 - 1023).max(1 - self.bias);
        let significand = libm::rint(libm::scalbn(magnitude, self.mantissa_bits - exponent));
        let code = ((exponent + self.bias - 1) << self.mantissa_bits) + significand as i32;
        match overflow {
            // FP8 has no negative zero: that code is its NaN.
            _ if code == 0 && self.is_fp8 => 0,
            _ if code <= i32::from(largest) => sign | code as u16,
            _ if !self.is_fp8 && (value.is_infinite() || overflow == Overflow::Infinity) => {
                sign | 0x7c00
            }
            Overflow::Saturate => sign | largest,
            _ => nan,
        }
    }
}
