//! One row by many thin blocks of B, as in decoding. Each result adds its products as in `kernel.rs`.
//!
//! A block's sums are one chain of additions, so several blocks go side by side. They are taken from far
//! apart: the processor then sees steady streams, and fetches them twice as fast as it does neighbours.

use crate::numeric::simd::LANES;
use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x8};

const SIDE_BY_SIDE: usize = 4;

/// Blocks of `n` columns, and their results, each some step after the last.
#[derive(Clone, Copy)]
pub struct Blocks {
    pub count: usize,
    pub n: usize,
    pub b_step: usize,
    pub c_step: usize,
}

/// True means that all the results are finite. If not, they are not to be used.
pub fn row_by_blocks(a: &[f32], b: &[f32], c: &mut [f32], blocks: Blocks) -> bool {
    let level = Level::try_detect().unwrap_or(Level::baseline());
    dispatch!(level, simd => by_strips(simd, a, b, c, blocks))
}

#[inline(always)]
fn by_strips<S: Simd>(simd: S, a: &[f32], b: &[f32], c: &mut [f32], blocks: Blocks) -> bool {
    let Blocks { count, n, b_step, c_step } = blocks;
    let apart = count.div_ceil(SIDE_BY_SIDE);
    let mut is_finite = true;
    for lowest in 0..apart {
        // Where the blocks run out, the last is done again.
        let blocks = core::array::from_fn(|place| (lowest + place * apart).min(count - 1));
        for first in (0..n).step_by(LANES) {
            let sums = side_by_side(simd, a, blocks.map(|block| &b[block * b_step + first..]), n);
            for (block, sums) in blocks.into_iter().zip(sums) {
                let results = &mut c[block * c_step..][first..n];
                for (result, sum) in results.iter_mut().zip(sums.to_array()) {
                    *result = sum;
                    is_finite &= sum.is_finite();
                }
            }
        }
    }
    is_finite
}

/// Each vector runs on past the end of its row, into lanes whose sums are never stored.
#[inline(always)]
fn side_by_side<S: Simd>(
    simd: S,
    a: &[f32],
    strips: [&[f32]; SIDE_BY_SIDE],
    n: usize,
) -> [f32x8<S>; SIDE_BY_SIDE] {
    // With one length, a row takes one test of its bounds.
    let shortest = strips[SIDE_BY_SIDE - 1].len();
    let alike: [_; SIDE_BY_SIDE] = core::array::from_fn(|place| &strips[place][..shortest]);
    let mut sums = [f32x8::splat(simd, 0.0); SIDE_BY_SIDE];
    let mut row = 0;
    while row < a.len() && alike[0].get(row * n..).is_some_and(|rest| rest.len() >= LANES) {
        for (sum, strip) in sums.iter_mut().zip(alike) {
            *sum += f32x8::from_slice(simd, &strip[row * n..][..LANES]) * a[row];
        }
        row += 1;
    }
    for (row, &a) in a.iter().enumerate().skip(row) {
        for (sum, strip) in sums.iter_mut().zip(strips) {
            *sum +=
                f32x8::from_fn(simd, |lane| strip.get(row * n + lane).copied().unwrap_or(0.0)) * a;
        }
    }
    sums
}
