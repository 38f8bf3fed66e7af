//! The host's product when the matrix unit rounds or scales its sums on the way.

use super::kernel::{Panel, ROWS, pack};
use crate::numeric::simd::{self, LANES, splat};
use crate::numeric::{Dither, Overflow};
use wide::f32x8;

/// What becomes of a sum each time that the matrix unit stores it.
pub struct Rounding {
    /// The products that are added in float between two stores.
    pub grain: usize,
    /// Multiplies those.
    pub factor: f32,
    pub to_half: Option<Overflow>,
    pub dither: Option<Dither>,
}

impl Rounding {
    /// `sums` with some more products in them.
    #[inline(always)]
    pub fn stored(&mut self, sums: f32x8, products: f32x8) -> f32x8 {
        let mut total = sums + products * splat(self.factor);
        let Some(overflow) = self.to_half else { return simd::quiet(total) };
        if let Some(dither) = &mut self.dither {
            dither.round(total.as_mut_array());
        }
        simd::round(total, overflow)
    }
}

/// `c += a × b`, a grain of products at a time.
pub fn multiply_by_grains(
    a: &[f32],
    b: &[f32],
    c: &mut [f32],
    n: usize,
    rounding: &mut Rounding,
    panel: &mut Panel,
) {
    let k = panel.len();
    let grain = rounding.grain.min(k);
    for column in (0..n).step_by(LANES) {
        let width = LANES.min(n - column);
        pack(&b[column..], n, panel);
        panel.iter_mut().for_each(|packed| packed[width..].fill(0.0));
        for (a, c) in a.chunks(ROWS * k).zip(c[column..].chunks_mut(ROWS * n)) {
            let count = a.len() / k;
            let mut sums = [splat(0.0); ROWS];
            for (row, sums) in sums[..count].iter_mut().enumerate() {
                sums.as_mut_array()[..width].copy_from_slice(&c[row * n..][..width]);
            }
            for (number, b) in panel.chunks(grain).enumerate() {
                let rows =
                    core::array::from_fn(|row| &a[row.min(count - 1) * k + number * grain..]);
                for (sums, products) in sums[..count].iter_mut().zip(dot_products(rows, b)) {
                    *sums = rounding.stored(*sums, products);
                }
            }
            for (row, sums) in sums[..count].iter().enumerate() {
                c[row * n..][..width].copy_from_slice(&sums.as_array()[..width]);
            }
        }
    }
}

#[inline(never)]
fn dot_products(rows: [&[f32]; ROWS], b: &Panel) -> [f32x8; ROWS] {
    let rows = rows.map(|row| &row[..b.len()]);
    let mut sums = [splat(0.0); ROWS];
    for (at, &b) in b.iter().enumerate() {
        for (sum, row) in sums.iter_mut().zip(rows) {
            *sum += splat(row[at]) * f32x8::from(b);
        }
    }
    sums
}
