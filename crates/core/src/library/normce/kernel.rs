//! NormCE's arithmetic, on float16 bits. Every operation rounds on its own; nothing is fused.
//!
//! [`normalise_rows`] is the SIMD kernel, and [`normalise_rows_scalar`] its plain twin.

use crate::numeric::Overflow;
use crate::numeric::lanes::by_eights;
use crate::numeric::rounding::{HALF_MAX, narrow_half, round_half, widen_half};
use crate::numeric::simd::{self, LANES, splat};
use crate::prelude::*;
use wide::{f32x4, f32x8, i16x8};

/// How a row is summed, which decides its bits.
#[derive(Clone, Copy, Debug)]
pub struct Row {
    /// 4 or 8. The width and the chunk are multiples of it.
    pub lanes: usize,
    /// Each worker of the row's team sums this many elements, and their sums are added in order.
    pub chunk: usize,
    pub epsilon: f32,
    pub overflow: Overflow,
}

/// What each element is shifted and then multiplied by. Both are float16 values.
#[derive(Clone, Copy)]
pub struct Whitening {
    pub mean: f32,
    pub inverse_deviation: f32,
}

impl Row {
    fn whitening(&self, [sum, squares]: [f32; 2], width: usize) -> Whitening {
        let reciprocal = 1.0 / width as f32;
        let mean = round_half(sum * reciprocal, self.overflow);
        // The rounded mean is squared: this is what a large mean ruins.
        let variance = squares * reciprocal - mean * mean;
        let variance = if variance < 0.0 { 0.0 } else { variance } + self.epsilon;
        Whitening {
            mean,
            inverse_deviation: round_half(1.0 / libm::sqrtf(variance), self.overflow),
        }
    }

    /// The sum of a row, and of its squares, given each worker's lanes.
    fn sums(&self, row: &[f32], lanes_of: impl Fn(&[f32]) -> [[f32; 8]; 2]) -> [f32; 2] {
        let joined = |a: [f32; 8]| match self.lanes {
            4 => (a[0] + a[2]) + (a[1] + a[3]),
            _ => ((a[0] + a[2]) + (a[4] + a[6])) + ((a[1] + a[3]) + (a[5] + a[7])),
        };
        let shares = row.chunks(self.chunk).map(|share| lanes_of(share).map(joined));
        shares.fold([0.0; 2], |[sum, squares], share| [sum + share[0], squares + share[1]])
    }
}

impl Whitening {
    pub fn apply(self, x: u16, scale: u16, bias: u16, overflow: Overflow) -> u16 {
        let centred = round_half(widen_half(x) - self.mean, overflow);
        let whitened = round_half(centred * self.inverse_deviation, overflow);
        let scaled = round_half(whitened * widen_half(scale), overflow);
        narrow_half(scaled + widen_half(bias), overflow)
    }
}

pub fn normalise_rows_scalar(how: Row, x: &[u16], scale: &[u16], bias: &[u16], y: &mut [u16]) {
    for (x, y) in x.chunks(scale.len()).zip(y.chunks_mut(scale.len())) {
        let row: Vec<_> = x.iter().map(|&bits| widen_half(bits)).collect();
        let sums = how.sums(&row, |share| {
            let mut lanes = [[0.0; 8]; 2];
            for (index, value) in share.iter().enumerate() {
                lanes[0][index % how.lanes] += value;
                lanes[1][index % how.lanes] += value * value;
            }
            lanes
        });
        let whitening = how.whitening(sums, row.len());
        for (index, y) in y.iter_mut().enumerate() {
            *y = whitening.apply(x[index], scale[index], bias[index], how.overflow);
        }
    }
}

/// The largest magnitude among some halves, or a NaN or infinity if there is one.
fn largest(halves: &[u16]) -> f32 {
    let (whole, rest) = halves.as_chunks::<LANES>();
    let lanes = whole.iter().fold(i16x8::splat(0), |most, &bits| most.max(bytemuck::cast::<_, i16x8>(bits) & i16x8::splat(0x7fff)));
    widen_half(rest.iter().fold(lanes.reduce_max() as u16, |most, bits| most.max(bits & 0x7fff)))
}

fn lane_sums(share: &[f32], lanes: usize) -> [[f32; 8]; 2] {
    if lanes == 8 {
        let values = share.as_chunks::<8>().0.iter().map(|&chunk| f32x8::from(chunk));
        return values
            .fold([splat(0.0); 2], |[sum, squares], x| [sum + x, squares + x * x])
            .map(f32x8::to_array);
    }
    let values = share.as_chunks::<4>().0.iter().map(|&chunk| f32x4::from(chunk));
    let sums = values.fold([f32x4::splat(0.0); 2], |[sum, squares], x| [sum + x, squares + x * x]);
    sums.map(|sum| bytemuck::cast([sum, f32x4::splat(0.0)]))
}

/// Stores `each(x, scale, bias)` in `y`. The three operands are padded to whole vectors.
#[inline(always)]
fn finish(
    operands: [&[f32]; 3],
    y: &mut [u16],
    each: impl Fn(f32x8, f32x8, f32x8) -> [u16; LANES],
) {
    let [x, scale, bias] = operands.map(|operand| operand.as_chunks::<LANES>().0);
    let (whole, rest) = y.as_chunks_mut::<LANES>();
    for (((y, &x), &scale), &bias) in whole.iter_mut().zip(x).zip(scale).zip(bias) {
        *y = each(x.into(), scale.into(), bias.into());
    }
    if let (false, last) = (rest.is_empty(), whole.len()) {
        rest.copy_from_slice(
            &each(x[last].into(), scale[last].into(), bias[last].into())[..rest.len()],
        );
    }
}

pub fn normalise_rows(
    how: Row,
    x: &[u16],
    scale: &[u16],
    bias: &[u16],
    y: &mut [u16],
    scratch: &mut Vec<f32>,
) {
    let (width, overflow) = (scale.len(), how.overflow);
    let padded = width.next_multiple_of(LANES);
    scratch.resize(3 * padded, 0.0);
    let (row, rest) = scratch.split_at_mut(padded);
    let (wide_scale, wide_bias) = rest.split_at_mut(padded);
    let (largest_scale, largest_bias) = (largest(scale), largest(bias));
    let widen = |halves: &[u16], wide: &mut [f32], finite: bool| match finite {
        true => by_eights(halves, wide, |x| simd::widen_finite(x).to_array()),
        false => by_eights(halves, wide, |x| simd::widen(x).to_array()),
    };
    widen(scale, wide_scale, largest_scale.is_finite());
    widen(bias, wide_bias, largest_bias.is_finite());
    // The quick rounding loses the sign of a zero, which shows only when -0 is then added.
    let zero_signs_matter = bias.iter().fold(false, |found, &bits| found | (bits == 0x8000));

    for (x, y) in x.chunks(width).zip(y.chunks_mut(width)) {
        let largest_x = largest(x);
        widen(x, row, largest_x.is_finite());
        let whitening =
            how.whitening(how.sums(&row[..width], |share| lane_sums(share, how.lanes)), width);
        let (mean, inverse) = (splat(whitening.mean), splat(whitening.inverse_deviation));

        let centred = largest_x + whitening.mean.abs();
        let whitened = centred * whitening.inverse_deviation;
        let bounds = [centred, whitened, whitened * largest_scale + largest_bias];
        if bounds.iter().all(|&bound| bound < 0.99 * HALF_MAX) && !zero_signs_matter {
            finish([row, wide_scale, wide_bias], y, |x, scale, bias| {
                let round = simd::round_in_range;
                simd::narrow_in_range(round(round(round(x - mean) * inverse) * scale) + bias)
            });
        } else {
            finish([row, wide_scale, wide_bias], y, |x, scale, bias| {
                let round = |value| simd::round(value, overflow);
                simd::narrow(round(round(round(x - mean) * inverse) * scale) + bias, overflow)
            });
        }
    }
}
