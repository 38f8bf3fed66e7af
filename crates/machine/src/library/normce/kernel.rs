//! NormCE's arithmetic, on float16 bits. Every operation rounds on its own; nothing is fused.
//!
//! [`normalise_rows`] is the SIMD kernel, and [`normalise_rows_scalar`] its plain twin.

use crate::numeric::Overflow;
use crate::numeric::lanes::by_eights;
use crate::numeric::rounding::{HALF_MAX, narrow_half, round_half, widen_half};
use crate::numeric::simd::{self, InRange, LANES, splat};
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

    /// The sum of a row, and of its squares, given each worker's lanes for both.
    fn sums(&self, shares: impl Iterator<Item = [[f32; 8]; 2]>) -> [f32; 2] {
        let joined = |a: [f32; 8]| match self.lanes {
            4 => (a[0] + a[2]) + (a[1] + a[3]),
            _ => ((a[0] + a[2]) + (a[4] + a[6])) + ((a[1] + a[3]) + (a[5] + a[7])),
        };
        shares.fold([0.0; 2], |[sum, squares], share| {
            [sum + joined(share[0]), squares + joined(share[1])]
        })
    }

    fn plain_whitening(&self, x: &[u16]) -> Whitening {
        let sums = self.sums(x.chunks(self.chunk).map(|share| {
            let mut lanes = [[0.0; 8]; 2];
            for (index, value) in share.iter().map(|&bits| widen_half(bits)).enumerate() {
                lanes[0][index % self.lanes] += value;
                lanes[1][index % self.lanes] += value * value;
            }
            lanes
        }));
        self.whitening(sums, x.len())
    }

    /// Widens a row into `wide`, and sums it.
    #[inline(always)]
    fn widen_and_sum(
        &self,
        x: &[u16],
        wide: &mut [f32],
        widen: impl Fn([u16; LANES]) -> f32x8,
    ) -> [f32; 2] {
        if self.lanes == 4 {
            by_eights(x, wide, |x| widen(x).to_array());
            return self.sums(wide[..x.len()].chunks(self.chunk).map(|share| {
                let values = share.as_chunks::<4>().0.iter().map(|&chunk| f32x4::from(chunk));
                let sums = values
                    .fold([f32x4::splat(0.0); 2], |[sum, squares], x| [sum + x, squares + x * x]);
                sums.map(|sum| bytemuck::cast([sum, f32x4::splat(0.0)]))
            }));
        }
        // In one loop, the widening fills the time that each addition waits for the last.
        self.sums(x.chunks(self.chunk).zip(wide.chunks_mut(self.chunk)).map(|(x, wide)| {
            let (mut sum, mut squares) = (splat(0.0), splat(0.0));
            for (&x, wide) in x.as_chunks().0.iter().zip(wide.as_chunks_mut().0) {
                let x = widen(x);
                (*wide, sum, squares) = (x.to_array(), sum + x, squares + x * x);
            }
            [sum.to_array(), squares.to_array()]
        }))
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
        let whitening = how.plain_whitening(x);
        for (index, y) in y.iter_mut().enumerate() {
            *y = whitening.apply(x[index], scale[index], bias[index], how.overflow);
        }
    }
}

/// The first value that is too large for float16 in a row whose operands are finite, and what it is.
pub fn first_overflow(
    how: Row,
    x: &[u16],
    scale: &[u16],
    bias: &[u16],
) -> Option<(&'static str, f32)> {
    let how = Row { overflow: Overflow::Infinity, ..how };
    let rounded = |what, exact: f32| {
        Some(round_half(exact, how.overflow)).filter(|half| half.is_finite()).ok_or((what, exact))
    };
    let check = |x: &[u16]| {
        let Whitening { mean, inverse_deviation } = how.plain_whitening(x);
        rounded("the inverse of a row's deviation", inverse_deviation)?;
        for ((&x, &scale), &bias) in x.iter().zip(scale).zip(bias) {
            let centred = rounded("an element less its row's mean", widen_half(x) - mean)?;
            let whitened = rounded("a whitened element", centred * inverse_deviation)?;
            let scaled = rounded("a scaled element", whitened * widen_half(scale))?;
            rounded("a result", scaled + widen_half(bias))?;
        }
        Ok(())
    };
    let is_finite = |halves: &[u16]| largest(halves).is_finite();
    if !is_finite(scale) || !is_finite(bias) {
        return None;
    }
    x.chunks(scale.len()).filter(|x| is_finite(x)).find_map(|x| check(x).err())
}

/// The largest magnitude among some halves, or a NaN or infinity if there is one.
fn largest(halves: &[u16]) -> f32 {
    let (whole, rest) = halves.as_chunks::<LANES>();
    let lanes = whole.iter().fold(i16x8::splat(0), |most, &bits| {
        most.max(bytemuck::cast::<_, i16x8>(bits) & i16x8::splat(0x7fff))
    });
    widen_half(rest.iter().fold(lanes.reduce_max() as u16, |most, bits| most.max(bits & 0x7fff)))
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

/// Gives whether the rows' sums proved that nothing overflows.
pub fn normalise_rows(
    how: Row,
    x: &[u16],
    scale: &[u16],
    bias: &[u16],
    y: &mut [u16],
    scratch: &mut Vec<f32>,
) -> bool {
    let (width, overflow, quick) = (scale.len(), how.overflow, InRange::hoisted());
    let padded = width.next_multiple_of(LANES);
    scratch.resize(3 * padded, 0.0);
    let (row, rest) = scratch.split_at_mut(padded);
    let (wide_scale, wide_bias) = rest.split_at_mut(padded);
    let (largest_scale, largest_bias) = (largest(scale), largest(bias));
    let widen = |halves: &[u16], wide: &mut [f32], finite: bool| match finite {
        true => by_eights(halves, wide, |x| quick.widen(x).to_array()),
        false => by_eights(halves, wide, |x| simd::widen(x).to_array()),
    };
    widen(scale, wide_scale, largest_scale.is_finite());
    widen(bias, wide_bias, largest_bias.is_finite());
    // The quick rounding loses the sign of a zero, which shows only when -0 is then added.
    let (whole, rest) = bias.as_chunks::<LANES>();
    let least = whole.iter().fold(i16x8::splat(0), |least, &bits| least.min(bytemuck::cast(bits)));
    let zero_signs_matter = least.reduce_min() == i16::MIN || rest.contains(&0x8000);

    let mut are_all_bounded = true;
    for (x, y) in x.chunks(width).zip(y.chunks_mut(width)) {
        let mut sums = how.widen_and_sum(x, row, |x| quick.widen(x));
        // An infinity or NaN that was widened as if finite shows in the sum of squares.
        if sums[1] >= 65536.0 * 65536.0 {
            sums = how.widen_and_sum(x, row, simd::widen);
        }
        let (whitening, largest_x) = (how.whitening(sums, width), libm::sqrtf(sums[1]));
        let (mean, inverse) = (splat(whitening.mean), splat(whitening.inverse_deviation));

        let centred = largest_x + whitening.mean.abs();
        let whitened = centred * whitening.inverse_deviation;
        let bounds = [centred, whitened, whitened * largest_scale + largest_bias];
        let is_bounded = bounds.iter().all(|&bound| bound < 0.99 * HALF_MAX);
        are_all_bounded &= is_bounded;
        if is_bounded && !zero_signs_matter {
            // Two passes: one long chain would leave the processor waiting on itself.
            for x in row.as_chunks_mut::<LANES>().0 {
                *x = quick
                    .round(quick.round_difference(f32x8::from(*x) - mean) * inverse)
                    .to_array();
            }
            finish([row, wide_scale, wide_bias], y, |whitened, scale, bias| {
                quick.narrow(quick.round(whitened * scale) + bias)
            });
        } else {
            finish([row, wide_scale, wide_bias], y, |x, scale, bias| {
                let round = |value| simd::round(value, overflow);
                simd::narrow(round(round(round(x - mean) * inverse) * scale) + bias, overflow)
            });
        }
    }
    are_all_bounded
}
