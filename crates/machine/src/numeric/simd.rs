//! Eight floats at a time, with the same bits on every platform: only IEEE's exact operations are
//! used, and none is fused. Halves stay widened in float lanes, and are packed when stored.

use super::Overflow;
use super::rounding::{HALF_MAX, HALF_NAN, HALF_OVERFLOW};
use bytemuck::cast;
use wide::{f32x8, i16x8, i32x4, i32x8, u16x8};

pub const LANES: usize = 8;

const EXPONENT: i32 = 0x7f80_0000;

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
    sign: i32x4,
}

#[inline(always)]
fn both<T: bytemuck::Pod>(constant: i32x4) -> T {
    cast([constant, constant])
}

impl InRange {
    pub const CONSTANTS: Self = Self {
        exponent: i32x4::splat(EXPONENT),
        least_normal: i32x4::splat(0x3880_0000),
        to_magic: i32x4::splat((13 << 23) | (1 << 22)),
        widened_bits: i32x4::splat(0x8fff_e000_u32 as i32),
        rebias: i32x4::splat(0x7780_0000),
        splitter: i32x4::splat(8193.0_f32.to_bits() as i32),
        sign: i32x4::splat(i32::MIN),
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

    /// The halves' bits, sign-extended so that a saturating pack keeps them all.
    #[inline(always)]
    fn code(&self, values: f32x8) -> i32x8 {
        let (binade, sign) = (self.binade(values), values & both::<f32x8>(self.sign));
        let magic = binade + both::<i32x8>(self.to_magic);
        let significand = bits((values ^ sign) + cast::<i32x8, f32x8>(magic)) - magic;
        (significand + ((binade - both::<i32x8>(self.least_normal)) >> 13)) | (bits(sign) >> 16)
    }

    /// Rounds and packs.
    #[inline(always)]
    pub fn narrow(&self, values: f32x8) -> [u16; LANES] {
        cast(i16x8::from_i32x8_saturate(self.code(values)))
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
    let code = InRange::CONSTANTS.code(rounded.abs().fast_min(splat(65536.0)) | sign(rounded));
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

/// V8 builds a vector constant anew at each use, which is slower than loading it.
#[inline(always)]
fn loaded<const N: usize>(constants: &'static [f32; N]) -> &'static [f32; N] {
    core::hint::black_box(constants)
}

/// Evaluates a polynomial whose coefficients are given from the highest power down.
#[inline(always)]
fn polynomial<const N: usize>(x: f32x8, coefficients: &'static [f32; N]) -> f32x8 {
    let coefficients = loaded(coefficients);
    coefficients[1..].iter().fold(splat(coefficients[0]), |sum, &next| sum * x + splat(next))
}

/// Splits e^x into 2^n × (1 + fraction).
#[inline(always)]
fn exp_parts(x: f32x8) -> (i32x8, f32x8) {
    // ln 2 is in two parts, the first short enough for its product with n to be exact.
    let constants = &[12_582_912.0, core::f32::consts::LOG2_E, 355.0 / 512.0, 2.121_944_4e-4];
    let [to_integer, log2_e, ln2_high, ln2_low] = loaded(constants).map(splat);
    let shifted = x * log2_e + to_integer;
    let n = shifted - to_integer;
    let r = (x - n * ln2_high) + n * ln2_low;
    let taylor = &[1.0 / 5040.0, 1.0 / 720.0, 1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5];
    (bits(shifted) - bits(to_integer), r + r * r * polynomial(r, taylor))
}

#[inline(always)]
fn power_of_two(n: i32x8) -> f32x8 {
    cast((n + i32x8::splat(127)) << 23)
}

#[inline(always)]
pub fn exp(x: f32x8) -> f32x8 {
    let [least, most, one] = loaded(&[-104.0, 89.0, 1.0]).map(splat);
    let vanishes = x.simd_lt(least);
    // Masked-out scores are common, and arithmetic on subnormals is slow: compute e^0 for them.
    let (n, fraction) = exp_parts((x & !vanishes).fast_min(most));
    // Two factors, because 2^n alone may be out of range when the product is not.
    let result = (one + fraction) * power_of_two(n >> 1) * power_of_two(n - (n >> 1));
    x.is_nan().select(x, result & !vanishes)
}

#[inline(always)]
pub fn sigmoid(x: f32x8) -> f32x8 {
    let small = exp(-x.abs());
    x.simd_lt(splat(0.0)).select(small, splat(1.0)) / (splat(1.0) + small)
}

#[inline(always)]
pub fn tanh(x: f32x8) -> f32x8 {
    let (n, fraction) = exp_parts(x.abs().fast_min(splat(10.0)) * splat(2.0));
    let scale = power_of_two(n);
    let exp_minus_one = scale * fraction + (scale - splat(1.0));
    x.is_nan().select(x, (exp_minus_one / (exp_minus_one + splat(2.0))) | sign(x))
}

/// The complementary error function of |x|, as e^(-x²) times a polynomial in 1 / (1 + |x| / 2).
#[inline(always)]
fn erfc_of_magnitude(x: f32x8) -> f32x8 {
    let [one, half] = loaded(&[1.0, 0.5]).map(splat);
    let t = one / (one + half * x.abs());
    let fitted = &[
        0.008753141,
        -0.10595476,
        0.39255363,
        -0.6270652,
        0.38995528,
        -0.08373256,
        0.22121078,
        0.23943494,
        0.28277668,
        0.28206798,
    ];
    t * polynomial(t, fitted) * exp(-(x * x))
}

#[inline(always)]
pub fn erf(x: f32x8) -> f32x8 {
    // Near zero, 1 - erfc would cancel.
    let taylor = &[-1.0 / 1320.0, 1.0 / 216.0, -1.0 / 42.0, 0.1, -1.0 / 3.0, 1.0];
    let near = x * splat(core::f32::consts::FRAC_2_SQRT_PI) * polynomial(x * x, taylor);
    x.abs().simd_lt(splat(0.5)).select(near, (splat(1.0) - erfc_of_magnitude(x)) | sign(x))
}

#[inline(always)]
pub fn gelu(x: f32x8) -> f32x8 {
    let [one, half, root_of_half] =
        loaded(&[1.0, 0.5, core::f32::consts::FRAC_1_SQRT_2]).map(splat);
    let tail = half * erfc_of_magnitude(x * root_of_half);
    x * x.simd_lt(splat(0.0)).select(tail, one - tail)
}
