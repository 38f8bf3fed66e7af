//! The host's float product. Each result adds its products in rising order of k, and nothing is
//! fused, so its bits do not depend on the width of the host's vectors.
//!
//! V8 keeps the sums in registers only if the inner loop is small and in a function of its own.
//! Unrolling it, inlining it, or a call while the sums are live halves the speed.

use crate::numeric::rounding::quiet;
use crate::numeric::simd::LANES;
use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x8, f32x16};

pub(super) const ROWS: usize = 4;
/// Rows of B that are longer than this would crowd each other out of the cache.
const LONGEST_UNPACKED: usize = 128;

/// Eight columns of B: one vector for each k.
pub type Panel = [[f32; LANES]];

/// Some columns of a row-major matrix.
#[derive(Clone, Copy)]
struct Columns<T> {
    all: T,
    first: usize,
    row: usize,
}

/// `c = a × b`, or `c += a × b`. True means that all of `c` is finite.
pub fn multiply(
    a: &[f32],
    b: &[f32],
    c: &mut [f32],
    n: usize,
    accumulates: bool,
    panel: &mut Panel,
) -> bool {
    let level = Level::try_detect().unwrap_or(Level::baseline());
    let k = panel.len();
    let is_reused = a.len() > ROWS * k;
    let mut is_finite = true;
    if n < LANES && a.len() == k && !accumulates {
        is_finite = dispatch!(level, simd => row_by_thin(simd, a, b, c));
    } else if accumulates || n < LANES || (n > LONGEST_UNPACKED && is_reused) {
        for first in (0..n).step_by(LANES) {
            pack(&b[first..], n, panel);
            is_finite &=
                multiply_panel(level, a, panel, Columns { all: c, first, row: n }, accumulates);
        }
    } else {
        let mut done = 0;
        while done < n {
            let is_wide = n >= 2 * LANES && n - done > LANES;
            done = n.min(done + if is_wide { 2 * LANES } else { LANES });
            // The last strip overlaps the one before, which spares a remainder.
            let first = done - if is_wide { 2 * LANES } else { LANES };
            let b = Columns { all: b, first, row: n };
            let c = Columns { all: &mut *c, first, row: n };
            is_finite &= if is_wide {
                strip::<true>(level, a, b, c)
            } else {
                strip::<false>(level, a, b, c)
            };
        }
    }
    if !is_finite {
        c.iter_mut().for_each(|sum| *sum = quiet(*sum));
    }
    is_finite
}

/// Sixteen columns of this many rows fill half the host's registers.
fn wide_rows<S: Simd>(_: S) -> usize {
    if S::f32s::LEN >= LANES { ROWS } else { ROWS / 2 }
}

/// One row by fewer than eight columns, as in decoding. Each vector runs on into the next rows of B.
#[inline(always)]
fn row_by_thin<S: Simd>(simd: S, a: &[f32], b: &[f32], c: &mut [f32]) -> bool {
    let mut sums = f32x8::splat(simd, 0.0);
    let mut rest = b;
    for &a in a {
        let b = match rest.first_chunk() {
            Some(&whole) => f32x8::load_array(simd, whole),
            None => f32x8::from_fn(simd, |lane| rest.get(lane).copied().unwrap_or(0.0)),
        };
        sums += b * a;
        rest = &rest[c.len()..];
    }
    let store = |is_finite: bool, (c, sum): (&mut f32, f32)| {
        *c = sum;
        is_finite & sum.is_finite()
    };
    c.iter_mut().zip(sums.to_array()).fold(true, store)
}

/// Lanes past the end of a row hold anything, and their sums are never stored.
#[inline(never)]
pub(super) fn pack(b: &[f32], n: usize, panel: &mut Panel) {
    let mut rest = b;
    for packed in panel {
        match rest.first_chunk() {
            Some(whole) => *packed = *whole,
            None => packed[..rest.len()].copy_from_slice(rest),
        }
        rest = rest.get(n..).unwrap_or_default();
    }
}

fn multiply_panel(
    level: Level,
    a: &[f32],
    panel: &Panel,
    c: Columns<&mut [f32]>,
    accumulates: bool,
) -> bool {
    const ROWS_AT_ONCE: usize = 8 * ROWS;
    let b = Columns { all: panel.as_flattened(), first: 0, row: LANES };
    let width = LANES.min(c.row - c.first);
    if width == LANES && !accumulates {
        return strip::<false>(level, a, b, c);
    }
    let mut is_finite = true;
    let mut sums = [0.0; ROWS_AT_ONCE * LANES];
    for (a, rows) in
        a.chunks(ROWS_AT_ONCE * panel.len()).zip(c.all.chunks_mut(ROWS_AT_ONCE * c.row))
    {
        strip::<false>(level, a, b, Columns { all: &mut sums, first: 0, row: LANES });
        for (row, sums) in rows.chunks_mut(c.row).zip(sums.chunks(LANES)) {
            for (c, &sum) in row[c.first..][..width].iter_mut().zip(sums) {
                *c = if accumulates { *c + sum } else { sum };
                is_finite &= c.is_finite();
            }
        }
    }
    is_finite
}

/// All of A times eight columns of B, or sixteen if it is `WIDE`.
#[inline(always)]
fn strip<const WIDE: bool>(
    level: Level,
    a: &[f32],
    b: Columns<&[f32]>,
    c: Columns<&mut [f32]>,
) -> bool {
    let k = b.all.len() / b.row;
    let most = dispatch!(level, simd => wide_rows(simd)) * if WIDE { 1 } else { 2 };
    let (mut a, mut below) = (a, c.all);
    let mut is_finite = true;
    while !a.is_empty() {
        let left = a.len() / k;
        let at_once = if left >= most { most } else { left.min(ROWS) };
        let count = left / at_once * at_once;
        let (rows, all);
        (rows, a) = a.split_at(count * k);
        (all, below) = below.split_at_mut(count * c.row);
        let c = Columns { all, first: c.first, row: c.row };
        // The guards let a build with narrow vectors leave out the kernels that it never takes.
        is_finite &= match at_once {
            1 => by_rows::<1, WIDE>(level, rows, b, c),
            3 if most >= ROWS => by_rows::<3, WIDE>(level, rows, b, c),
            4 if most >= ROWS => by_rows::<4, WIDE>(level, rows, b, c),
            8 if most > ROWS && !WIDE => by_rows::<8, WIDE>(level, rows, b, c),
            _ => by_rows::<2, WIDE>(level, rows, b, c),
        };
    }
    is_finite
}

#[inline(never)]
fn by_rows<const R: usize, const WIDE: bool>(
    level: Level,
    a: &[f32],
    b: Columns<&[f32]>,
    c: Columns<&mut [f32]>,
) -> bool {
    // A row length that is known here saves a tenth.
    let known = |row: usize| Columns { all: b.all, first: b.first, row };
    dispatch!(level, simd => match (WIDE, b.row) {
        (true, 16) if R > 1 => in_registers::<_, f32x16<_>, R>(simd, a, Columns { first: 0, ..known(16) }, c),
        (true, 32) if R > 1 => in_registers::<_, f32x16<_>, R>(simd, a, known(32), c),
        (true, _) => in_registers::<_, f32x16<_>, R>(simd, a, b, c),
        (false, _) => in_registers::<_, f32x8<_>, R>(simd, a, b, c),
    })
}

/// `R` rows of A at a time, by one vector of each of B's rows.
#[inline(always)]
fn in_registers<S: Simd, V: SimdFloat<S, Element = f32>, const R: usize>(
    simd: S,
    a: &[f32],
    b: Columns<&[f32]>,
    c: Columns<&mut [f32]>,
) -> bool {
    let zeros = V::splat(simd, 0.0);
    let b_rows = b.all.chunks_exact(b.row);
    let k = b_rows.len();
    let mut all = zeros;
    // This, and rows that plainly have one length, leave no test of bounds in the inner loop.
    assert!(b.row >= V::LEN && b.first <= b.row - V::LEN);
    for (a, c_rows) in a.chunks_exact(R * k).zip(c.all.chunks_mut(R * c.row)) {
        let mut rows = [&a[..k]; R];
        for (number, row) in rows.iter_mut().enumerate() {
            *row = &a[number * k..][..k];
        }
        let mut sums = [zeros; R];
        for (at, b_row) in (0..k).zip(b_rows.clone()) {
            let b = V::from_slice(simd, &b_row[b.first..][..V::LEN]);
            for (sum, row) in sums.iter_mut().zip(rows) {
                *sum += V::splat(simd, row[at]) * b;
            }
        }
        for (row, sum) in sums.into_iter().enumerate() {
            sum.store_slice(&mut c_rows[row * c.row + c.first..][..V::LEN]);
            all += sum;
        }
    }
    (all * zeros).simd_eq(zeros).all_true()
}
