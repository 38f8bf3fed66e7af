//! The vertex that convolves one halo box with one block of the weights, into partials.

use super::method::Method;
use super::windows::lay_out;
use crate::library::product::precision::Summing;
use crate::library::window::shape::Shape;
use crate::numeric::DType;
use crate::numeric::lanes::{Domain, Lane, as_floats};
use crate::numeric::simd::LANES;
use crate::prelude::*;
use crate::tiles::{Chip, Codelet, Cost, Field, Member, VertexIo, WORKERS, Walk, even_shares};
use wide::f32x8;

/// The host lays out windows as rows, up to this many floats at a time, and multiplies those.
const FLOATS_AT_ONCE: usize = 1 << 16;
const FEWEST_WINDOWS_AT_ONCE: usize = 32;

pub struct Convolve {
    shape: Shape,
    dtype: DType,
    summing: Summing,
    fields: Vec<Field>,
    method: Method,
    cycles: u64,
}

impl Convolve {
    pub fn new(chip: &Chip, shape: Shape, summing: Summing) -> Self {
        let (method, cycles) = Method::fastest(chip, &shape, summing.precision);
        let fields = summing.fields(["in", "weights"]);
        Self { shape, dtype: summing.precision.input, summing, fields, method, cycles }
    }

    fn run_as_product(&self, io: &mut VertexIo) {
        let summed = self.shape.taps() * self.shape.inputs;
        let positions = self.shape.positions();
        let at_once = (FLOATS_AT_ONCE / summed).max(FEWEST_WINDOWS_AT_ONCE).min(positions);
        let (fields, has_x) = (io.inputs, io.repeats_first_input);
        let widened = |field: &[u8]| {
            if self.dtype == DType::F32 { 0 } else { field.len() / self.dtype.size() }
        };
        let [x_len, w_len] = [fields[0], fields[1]].map(widened);
        let needed = x_len + w_len + summed * (LANES + at_once);
        let on_matrix_unit = matches!(self.method, Method::MatrixUnit { .. });
        self.summing.with_sums(io, on_matrix_unit, needed, |sums, room, rounding| {
            let (x, rest) = room.split_at_mut(x_len);
            let (w, rest) = rest.split_at_mut(w_len);
            let (panel, rows) = rest.split_at_mut(summed * LANES);
            let x = as_floats(self.dtype, fields[0], x, has_x);
            let w = as_floats(self.dtype, fields[1], w, false);
            let mut is_finite = true;
            let mut multiply = |rows: &[f32], sums: &mut [f32]| {
                let panel = panel.as_chunks_mut().0;
                is_finite &=
                    self.summing.multiply([rows, w], sums, self.shape.outputs, rounding, panel);
            };
            if self.shape.is_pointwise() {
                multiply(x, sums);
            } else if has_x && at_once == positions {
                multiply(rows, sums);
            } else {
                self.by_windows(x, rows, sums, multiply);
            }
            is_finite
        });
    }

    /// Lays windows of `x` out as `rows`, and has each part multiplied into its sums.
    fn by_windows(
        &self,
        x: &[f32],
        rows: &mut [f32],
        sums: &mut [f32],
        mut multiply: impl FnMut(&[f32], &mut [f32]),
    ) {
        let Shape { inputs, outputs, .. } = self.shape;
        let summed = self.shape.taps() * inputs;
        let at_once = rows.len() / summed;
        for (part, sums) in sums.chunks_mut(at_once * outputs).enumerate() {
            let count = sums.len() / outputs;
            let rows = &mut rows[..count * summed];
            lay_out(&self.shape, x, part * at_once, rows);
            multiply(rows, sums);
        }
    }

    /// Each result's products are summed in float, and then stored once.
    fn run_grouped_floats(&self, io: &mut VertexIo) {
        let products = self.by_taps::<f32>(io, Vec::new(), |sum, x, w| sum + x * w);
        self.summing.with_sums(io, false, 0, |sums, _, rounding| {
            if !self.summing.accumulates {
                sums.fill(0.0);
            }
            let padded = |part: &[f32]| {
                f32x8::from(core::array::from_fn(|lane| part.get(lane).copied().unwrap_or(0.0)))
            };
            for (sums, products) in sums.chunks_mut(LANES).zip(products.chunks(LANES)) {
                let stored = rounding.stored(padded(sums), padded(products));
                sums.copy_from_slice(&stored.as_array()[..products.len()]);
            }
            false
        });
    }

    fn run_wide<L: Lane>(&self, io: &mut VertexIo, add_product: impl Fn(L, L, L) -> L) {
        let earlier = if self.summing.accumulates { &*io.outputs[0] } else { &[] };
        let sums = self.by_taps(io, L::loaded(self.dtype, earlier), add_product);
        L::store(&sums, self.dtype, io.overflow, io.outputs[0]);
    }

    /// Empty sums start from zero.
    fn by_taps<L: Lane>(
        &self,
        io: &VertexIo,
        mut sums: Vec<L>,
        add_product: impl Fn(L, L, L) -> L,
    ) -> Vec<L> {
        let Shape { groups, inputs, outputs, .. } = self.shape;
        let x = L::loaded(self.dtype, io.inputs[0]);
        let w = L::loaded(self.dtype, io.inputs[1]);
        sums.resize(self.shape.positions() * groups * outputs, L::default());
        self.shape.for_each_window(|position, window| {
            let sums = &mut sums[position * groups * outputs..][..groups * outputs];
            for &(tap, source) in window {
                let x = &x[source * groups * inputs..][..groups * inputs];
                let w = &w[tap * groups * inputs * outputs..][..groups * inputs * outputs];
                if inputs * outputs == 1 {
                    sums.iter_mut()
                        .zip(x)
                        .zip(w)
                        .for_each(|((sum, &x), &w)| *sum = add_product(*sum, x, w));
                    continue;
                }
                for (channel, (&x, w)) in x.iter().zip(w.chunks(outputs)).enumerate() {
                    let sums = &mut sums[channel / inputs * outputs..];
                    sums.iter_mut().zip(w).for_each(|(sum, &w)| *sum = add_product(*sum, x, w));
                }
            }
        });
        sums
    }
}

impl Codelet for Convolve {
    fn name(&self) -> String {
        format!("{}{}", self.method.codelet_name(), self.summing.precision.arguments())
    }

    fn fields(&self) -> &[Field] {
        &self.fields
    }

    fn walk(&self) -> Walk {
        Walk::Halos
    }

    fn members(&self) -> Vec<(&str, Member)> {
        let channels = [("inputs", self.shape.inputs), ("outputs", self.shape.outputs)];
        [self.shape.members(), channels.map(|(name, count)| (name, Member::Count(count))).into()]
            .concat()
    }

    fn cost(&self, _: &Chip, _: &[usize]) -> Cost {
        Cost::Tile(self.cycles)
    }

    fn worker_shares(&self, len: usize) -> [Range<usize>; WORKERS] {
        even_shares(len, self.shape.groups * self.shape.outputs)
    }

    fn run(&self, io: &mut VertexIo) -> Result<()> {
        match Domain::of(self.dtype) {
            Domain::Float if self.shape.groups == 1 => self.run_as_product(io),
            Domain::Float => self.run_grouped_floats(io),
            Domain::Double => self.run_wide::<f64>(io, |sum, x, w| sum + x * w),
            Domain::Integer => {
                self.run_wide::<i64>(io, |sum, x, w| sum.wrapping_add(x.wrapping_mul(w)))
            }
        }
        Ok(())
    }
}
