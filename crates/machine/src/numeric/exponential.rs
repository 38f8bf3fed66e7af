//! The exponential and the functions made from it, with the same bits on every platform.
//!
//! Each is one long chain of dependent steps, so they take sixteen floats at a time to fill the waits.

use super::simd::LANES;
use bytemuck::cast;
use wide::{f32x16, i32x16};

/// Applies a function to floats whose number is a multiple of [`LANES`].
#[inline(always)]
pub fn apply(values: &mut [f32], function: impl Fn(f32x16) -> f32x16) {
    debug_assert!(values.len().is_multiple_of(LANES));
    for values in values.as_chunks_mut::<LANES>().0.chunks_mut(2) {
        let last = values.len() - 1;
        [values[0], values[last]] = cast(function(cast([values[0], values[last]])));
    }
}

#[inline(always)]
fn splat(value: f32) -> f32x16 {
    f32x16::splat(value)
}

#[inline(always)]
fn bits(values: f32x16) -> i32x16 {
    cast(values)
}

#[inline(always)]
fn sign(values: f32x16) -> f32x16 {
    values & splat(-0.0)
}

/// V8 builds a vector constant anew at each use, which is slower than loading it.
#[inline(always)]
fn loaded<const N: usize>(constants: &'static [f32; N]) -> &'static [f32; N] {
    core::hint::black_box(constants)
}

/// Evaluates a polynomial whose coefficients are given from the highest power down.
#[inline(always)]
fn polynomial<const N: usize>(x: f32x16, coefficients: &'static [f32; N]) -> f32x16 {
    // With its length hidden the loop stays one, and so keeps the vectors' chains of work in step.
    let coefficients = core::hint::black_box(&coefficients[..]);
    coefficients[1..].iter().fold(splat(coefficients[0]), |sum, &next| sum * x + splat(next))
}

/// Splits e^x into 2^n × (1 + fraction).
#[inline(always)]
fn exp_parts(x: f32x16) -> (i32x16, f32x16) {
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
fn power_of_two(n: i32x16) -> f32x16 {
    cast((n + i32x16::splat(127)) << 23)
}

#[inline(always)]
pub fn exp(x: f32x16) -> f32x16 {
    let [least, most, one] = loaded(&[-104.0, 89.0, 1.0]).map(splat);
    let vanishes = x.simd_lt(least);
    // Masked-out scores are common, and arithmetic on subnormals is slow: compute e^0 for them.
    let (n, fraction) = exp_parts((x & !vanishes).fast_min(most));
    // Two factors, because 2^n alone may be out of range when the product is not.
    let result = (one + fraction) * power_of_two(n >> 1) * power_of_two(n - (n >> 1));
    x.is_nan().select(x, result & !vanishes)
}

#[inline(always)]
pub fn sigmoid(x: f32x16) -> f32x16 {
    let small = exp(-x.abs());
    x.simd_lt(splat(0.0)).select(small, splat(1.0)) / (splat(1.0) + small)
}

#[inline(always)]
pub fn tanh(x: f32x16) -> f32x16 {
    let (n, fraction) = exp_parts(x.abs().fast_min(splat(10.0)) * splat(2.0));
    let scale = power_of_two(n);
    let exp_minus_one = scale * fraction + (scale - splat(1.0));
    x.is_nan().select(x, (exp_minus_one / (exp_minus_one + splat(2.0))) | sign(x))
}

/// The complementary error function of |x|, as e^(-x²) times a polynomial in 1 / (1 + |x| / 2).
#[inline(always)]
fn erfc_of_magnitude(x: f32x16) -> f32x16 {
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
pub fn erf(x: f32x16) -> f32x16 {
    // Near zero, 1 - erfc would cancel.
    let taylor = &[-1.0 / 1320.0, 1.0 / 216.0, -1.0 / 42.0, 0.1, -1.0 / 3.0, 1.0];
    let near = x * splat(core::f32::consts::FRAC_2_SQRT_PI) * polynomial(x * x, taylor);
    x.abs().simd_lt(splat(0.5)).select(near, (splat(1.0) - erfc_of_magnitude(x)) | sign(x))
}

#[inline(always)]
pub fn gelu(x: f32x16) -> f32x16 {
    let [one, half, root_of_half] =
        loaded(&[1.0, 0.5, core::f32::consts::FRAC_1_SQRT_2]).map(splat);
    let tail = half * erfc_of_magnitude(x * root_of_half);
    x * x.simd_lt(splat(0.0)).select(tail, one - tail)
}
