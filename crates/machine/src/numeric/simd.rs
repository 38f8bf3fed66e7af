//! Eight floats at a time, with the same bits on every platform: only IEEE's exact operations are
//! used, and none is fused. Halves stay widened in float lanes, and are packed when stored.

use super::Overflow;
use super::rounding::{HALF_MAX, HALF_NAN, HALF_OVERFLOW};
use bytemuck::cast;
use wide::{f32x8, i16x8, i32x4, i32x8, u16x8};

pub const LANES: usize = 8;

const EXPONENT: i32 = 0x7f80_0000;
const LEAST_NORMAL: i32 = 0x3880_0000;
const TO_MAGIC: i32 = (13 << 23) | (1 << 22);

#[inline(always)]
pub fn splat(value: f32) -> f32x8 {
    f32x8::splat(value)
}

#[inline(always)]
fn from_bits(bits: i32) -> f32x8 {
    cast(i32x8::splat(bits))
}

#[inline(always)]
fn bits(values: f32x8) -> i32x8 {
    cast(values)
}

#[inline(always)]
fn sign(values: f32x8) -> f32x8 {
    values & from_bits(i32::MIN)
}

/// Half arithmetic on values that are known not to overflow, with the constants that it needs.
#[derive(Clone, Copy)]
pub struct InRange {
    exponent: i32x4,
    least_normal: i32x4,
    /// Added to a power of two's bits, it multiplies that by 1.5 × 2^13.
    to_magic: i32x4,
    widened_bits: i32x4,
    rebias: i32x4,
    splitter: i32x4,
    /// [`Self::to_magic`], less the exponent of the least normal half in a half's place.
    to_coding_magic: i32x4,
    code_bits: i32x4,
    magnitude: i32x4,
    half_sign: i16x8,
}

#[inline(always)]
fn both<T: bytemuck::Pod>(constant: i32x4) -> T {
    cast([constant, constant])
}

impl InRange {
    pub const CONSTANTS: Self = Self {
        exponent: i32x4::splat(EXPONENT),
        least_normal: i32x4::splat(LEAST_NORMAL),
        to_magic: i32x4::splat(TO_MAGIC),
        widened_bits: i32x4::splat(0x8fff_e000_u32 as i32),
        rebias: i32x4::splat(0x7780_0000),
        splitter: i32x4::splat(8193.0_f32.to_bits() as i32),
        to_coding_magic: i32x4::splat(TO_MAGIC - (LEAST_NORMAL >> 13)),
        code_bits: i32x4::splat(0x7fff),
        magnitude: i32x4::splat(i32::MAX),
        half_sign: i16x8::splat(i16::MIN),
    };

    /// For a hot loop. V8 builds a vector constant anew at each use, but keeps a value in a register.
    #[inline(always)]
    pub fn hoisted() -> Self {
        core::hint::black_box(Self::CONSTANTS)
    }

    /// Widens halves. Infinities and NaNs come out as finite values of 65536 or more.
    #[inline(always)]
    pub fn widen(&self, halves: [u16; LANES]) -> f32x8 {
        // Each half goes to the top of a lane, and is shifted down with its sign.
        let halves = u16x8::from(halves);
        let shifted =
            cast::<_, i32x8>([halves.interleave_low(halves), halves.interleave_high(halves)]) >> 3;
        cast::<i32x8, f32x8>(shifted & both::<i32x8>(self.widened_bits))
            * both::<f32x8>(self.rebias)
    }

    /// Each value's own power of two, but no less than the least normal half.
    #[inline(always)]
    fn binade(&self, values: f32x8) -> i32x8 {
        bits((values & both::<f32x8>(self.exponent)).fast_max(both(self.least_normal)))
    }

    /// Rounds to half precision. A zero result is always +0.
    ///
    /// Adding 1.5 × 2^13 times the value's power of two pushes the unwanted bits off the end.
    #[inline(always)]
    pub fn round(&self, values: f32x8) -> f32x8 {
        let magic: f32x8 = cast(self.binade(values) + both::<i32x8>(self.to_magic));
        (values + magic) - magic
    }

    /// [`Self::round`] for a sum or difference of two halves, which is exact if it is subnormal.
    /// That leaves only the cut to 11 bits, which is Veltkamp's split.
    #[inline(always)]
    pub fn round_difference(&self, values: f32x8) -> f32x8 {
        let spread = values * both::<f32x8>(self.splitter);
        spread - (spread - values)
    }

    /// The halves' bits without their signs. The magic number carries the exponent in its low bits, where
    /// the addition leaves the significand.
    #[inline(always)]
    fn code(&self, magnitudes: f32x8) -> i32x8 {
        let binade = self.binade(magnitudes);
        let magic = binade + (binade >> 13) + both::<i32x8>(self.to_coding_magic);
        bits(magnitudes + cast::<i32x8, f32x8>(magic)) & both::<i32x8>(self.code_bits)
    }

    /// Rounds and packs.
    #[inline(always)]
    pub fn narrow(&self, values: f32x8) -> [u16; LANES] {
        let magnitudes = values & both::<f32x8>(self.magnitude);
        // A saturating pack keeps the signs.
        let signs = i16x8::from_i32x8_saturate(bits(values)) & self.half_sign;
        cast(i16x8::from_i32x8_saturate(self.code(magnitudes)) | signs)
    }
}

#[inline(always)]
pub fn widen(halves: [u16; LANES]) -> f32x8 {
    let values = InRange::CONSTANTS.widen(halves);
    values | (values.abs().simd_ge(splat(65536.0)) & from_bits(EXPONENT))
}

/// Rounds any values to half precision.
#[inline(always)]
pub fn round(values: f32x8, overflow: Overflow) -> f32x8 {
    let magnitude = values.abs();
    let too_large = splat(match overflow {
        Overflow::Nan => f32::NAN,
        Overflow::Saturate => HALF_MAX,
        Overflow::Infinity => f32::INFINITY,
    });
    let beyond = magnitude.simd_lt(splat(f32::INFINITY)).select(too_large, magnitude);
    magnitude.simd_lt(splat(HALF_OVERFLOW)).select(InRange::CONSTANTS.round(magnitude), beyond)
        | sign(values)
}

/// Rounds and packs any values.
#[inline(always)]
pub fn narrow(values: f32x8, overflow: Overflow) -> [u16; LANES] {
    if values.abs().simd_lt(splat(HALF_OVERFLOW)).all() {
        return InRange::CONSTANTS.narrow(values);
    }
    let rounded = round(values, overflow);
    // Infinity's code is the one that 65536 would have.
    let code = InRange::CONSTANTS.code(rounded.abs().fast_min(splat(65536.0)));
    let code = code | (bits(sign(rounded)) >> 16);
    let code = bits(rounded.is_nan()).select(i32x8::splat(HALF_NAN.into()), code);
    cast(i16x8::from_i32x8_saturate(code))
}

/// See [`super::rounding::quiet`].
#[inline(always)]
pub fn quiet(values: f32x8) -> f32x8 {
    values.is_nan().select(splat(f32::NAN), values)
}

/// The larger of each pair, the first on a tie, and NaN if either is.
#[inline(always)]
pub fn max(a: f32x8, b: f32x8) -> f32x8 {
    (b.simd_gt(a) | b.is_nan()).select(b, a)
}

/// The smaller of each pair, the first on a tie, and NaN if either is.
#[inline(always)]
pub fn min(a: f32x8, b: f32x8) -> f32x8 {
    (b.simd_lt(a) | b.is_nan()).select(b, a)
}
