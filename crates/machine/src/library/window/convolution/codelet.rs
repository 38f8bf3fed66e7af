//! The vertex that convolves one halo box with one block of the weights, into partials.

use super::method::Method;
use crate::library::product::kernel;
use crate::library::window::shape::Shape;
use crate::numeric::DType;
use crate::numeric::lanes::{Domain, Lane};
use crate::numeric::simd::LANES;
use crate::prelude::*;
use crate::tiles::{Chip, Codelet, Cost, Field, Member, VertexIo, WORKERS, Walk, even_shares};
use bytemuck::cast_slice_mut;

/// The host lays out this many windows at a time as rows, and multiplies those.
const WINDOWS_AT_ONCE: usize = 32;

pub struct Convolve {
    shape: Shape,
    dtype: DType,
    /// It adds to what an earlier pass left.
    accumulates: bool,
    method: Method,
    cycles: u64,
}

impl Convolve {
    pub fn new(chip: &Chip, shape: Shape, dtype: DType, accumulates: bool) -> Self {
        let (method, cycles) = Method::fastest(chip, &shape, dtype);
        Self { shape, dtype, accumulates, method, cycles }
    }

    fn run_as_product(&self, io: &mut VertexIo) {
        let Shape { inputs, outputs, .. } = self.shape;
        let summed = self.shape.taps() * inputs;
        let at_once = WINDOWS_AT_ONCE.min(self.shape.positions());
        let [x_len, w_len] = [0, 1].map(|field| io.inputs[field].len() / self.dtype.size());
        io.scratch.resize(io.scratch.len().max(x_len + w_len + summed * (LANES + at_once)), 0.0);
        let (x, rest) = io.scratch.split_at_mut(x_len);
        let (w, rest) = rest.split_at_mut(w_len);
        let (panel, rows) = rest.split_at_mut(summed * LANES);
        let panel = panel.as_chunks_mut().0;
        if x_len > 0 {
            f32::load(self.dtype, io.inputs[0], x);
        }
        f32::load(self.dtype, io.inputs[1], w);
        let sums: &mut [f32] = cast_slice_mut(io.outputs[0]);
        if self.shape.is_pointwise() {
            return kernel::multiply(x, w, sums, outputs, self.accumulates, panel);
        }
        let last = self.shape.positions() - 1;
        self.shape.for_each_window(|position, window| {
            let filled = position % at_once + 1;
            let row = &mut rows[(filled - 1) * summed..][..summed];
            if window.len() * inputs < summed {
                row.fill(0.0);
            }
            for run in window.chunk_by(|a, b| (a.0 + 1, a.1 + 1) == *b) {
                let (tap, source) = run[0];
                let len = run.len() * inputs;
                row[tap * inputs..][..len].copy_from_slice(&x[source * inputs..][..len]);
            }
            if filled == at_once || position == last {
                let sums = &mut sums[(position + 1 - filled) * outputs..][..filled * outputs];
                kernel::multiply(
                    &rows[..filled * summed],
                    w,
                    sums,
                    outputs,
                    self.accumulates,
                    panel,
                );
            }
        });
    }

    fn run_by_taps<L: Lane>(&self, io: &mut VertexIo, add_product: impl Fn(L, L, L) -> L) {
        let Shape { groups, inputs, outputs, .. } = self.shape;
        let x = L::loaded(self.dtype, io.inputs[0]);
        let w = L::loaded(self.dtype, io.inputs[1]);
        let mut sums = match self.accumulates {
            true => L::loaded(self.dtype.partials(), io.outputs[0]),
            false => vec![L::default(); self.shape.positions() * groups * outputs],
        };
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
        L::store(&sums, self.dtype.partials(), io.overflow, io.outputs[0]);
    }
}

impl Codelet for Convolve {
    fn name(&self) -> String {
        let [from, to] = [self.dtype, self.dtype.partials()].map(DType::codelet_name);
        format!("{}<{from},{to}>", self.method.codelet_name())
    }

    fn fields(&self) -> &[Field] {
        match self.accumulates {
            true => const { &[Field::input("in"), Field::input("weights"), Field::in_out("out")] },
            false => const { &[Field::input("in"), Field::input("weights"), Field::output("out")] },
        }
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
            Domain::Float => self.run_by_taps::<f32>(io, |sum, x, w| sum + x * w),
            Domain::Double => self.run_by_taps::<f64>(io, |sum, x, w| sum + x * w),
            Domain::Integer => {
                self.run_by_taps::<i64>(io, |sum, x, w| sum.wrapping_add(x.wrapping_mul(w)))
            }
        }
        Ok(())
    }
}
