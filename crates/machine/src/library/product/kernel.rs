//! The host's float product. Each result adds its products in rising order of k, and nothing is fused.
//!
//! V8 keeps the sums in registers only if the inner loop is small and in a function of its own.
//! Unrolling it, inlining it, or a call while the sums are live halves the speed.

use crate::numeric::rounding::quiet;
use crate::numeric::simd::{self, LANES, splat};
use crate::numeric::{Dither, Overflow};
use wide::f32x8;

const ROWS: usize = 4;

/// Eight columns of B: one vector for each k.
pub type Panel = [[f32; LANES]];

/// `c = a × b`, or `c += a × b`.
pub fn multiply(
    a: &[f32],
    b: &[f32],
    c: &mut [f32],
    n: usize,
    accumulates: bool,
    panel: &mut Panel,
) {
    // The narrow blocks of a large machine are read where they lie.
    match n {
        _ if accumulates => {}
        16 => return multiply_narrow::<2>(a, b, c),
        32 => return multiply_narrow::<4>(a, b, c),
        _ => {}
    }
    for column in (0..n).step_by(LANES) {
        let width = LANES.min(n - column);
        pack(&b[column..], n, panel);
        for (rows, c) in a.chunks(ROWS * panel.len()).zip(c[column..].chunks_mut(ROWS * n)) {
            if width == LANES && !accumulates {
                multiply_rows::<1>(rows, panel.as_chunks().0, 0, c, n);
            } else {
                multiply_edge(rows, panel, c, [n, width], accumulates);
            }
        }
    }
}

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

#[inline(never)]
fn multiply_narrow<const VECTORS: usize>(a: &[f32], b: &[f32], c: &mut [f32]) {
    let (b, n) = (b.as_chunks::<LANES>().0.as_chunks::<VECTORS>().0, VECTORS * LANES);
    for (rows, c) in a.chunks(ROWS * b.len()).zip(c.chunks_mut(ROWS * n)) {
        (0..VECTORS).for_each(|vector| multiply_rows(rows, b, vector, &mut c[vector * LANES..], n));
    }
}

/// Lanes past the end of a row hold anything, and their sums are never stored.
#[inline(never)]
fn pack(b: &[f32], n: usize, panel: &mut Panel) {
    let mut rest = b;
    for packed in panel {
        match rest.first_chunk() {
            Some(whole) => *packed = *whole,
            None => packed[..rest.len()].copy_from_slice(rest),
        }
        rest = rest.get(n..).unwrap_or_default();
    }
}

#[inline(always)]
fn multiply_rows<const VECTORS: usize>(
    a: &[f32],
    b: &[[[f32; LANES]; VECTORS]],
    vector: usize,
    c: &mut [f32],
    n: usize,
) {
    match a.len() {
        len if len == ROWS * b.len() => in_registers::<ROWS, VECTORS>(a, b, vector, c, n),
        len if len == 3 * b.len() => in_registers::<3, VECTORS>(a, b, vector, c, n),
        len if len == 2 * b.len() => in_registers::<2, VECTORS>(a, b, vector, c, n),
        _ => in_registers::<1, VECTORS>(a, b, vector, c, n),
    }
}

#[inline(never)]
fn multiply_edge(
    a: &[f32],
    panel: &Panel,
    c: &mut [f32],
    [n, width]: [usize; 2],
    accumulates: bool,
) {
    let mut sums = [[0.0; LANES]; ROWS];
    multiply_rows::<1>(a, panel.as_chunks().0, 0, sums.as_flattened_mut(), LANES);
    for (row, sums) in sums.iter().take(a.len() / panel.len()).enumerate() {
        for (c, &sum) in c[row * n..][..width].iter_mut().zip(sums) {
            *c = quiet(if accumulates { *c + sum } else { sum });
        }
    }
}

/// `R` rows of A times one vector of each of B's rows.
#[inline(never)]
fn in_registers<const R: usize, const VECTORS: usize>(
    a: &[f32],
    b: &[[[f32; LANES]; VECTORS]],
    vector: usize,
    c: &mut [f32],
    n: usize,
) {
    let (k, vector) = (b.len(), vector % VECTORS);
    let rows: [&[f32]; R] = core::array::from_fn(|row| &a[row * k..][..k]);
    let mut sums = [splat(0.0); R];
    for at in 0..k {
        let b = f32x8::from(b[at][vector]);
        for (sum, row) in sums.iter_mut().zip(rows) {
            *sum += splat(row[at]) * b;
        }
    }
    let mut all = splat(0.0);
    for (row, &sum) in sums.iter().enumerate() {
        c[row * n..][..LANES].copy_from_slice(&sum.to_array());
        all += sum;
    }
    if all.is_nan().any() {
        quieten(c, R, n);
    }
}

#[cold]
#[inline(never)]
fn quieten(c: &mut [f32], rows: usize, n: usize) {
    c.chunks_mut(n).take(rows).flat_map(|row| &mut row[..LANES]).for_each(|sum| *sum = quiet(*sum));
}
