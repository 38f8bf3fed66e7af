//! The vertex that multiplies one block of A by one block of B.

use crate::library::function::software_factor;
use crate::library::product::kernel;
use crate::numeric::DType;
use crate::numeric::lanes::{Domain, Lane};
use crate::numeric::simd::LANES;
use crate::prelude::*;
use crate::tiles::{Chip, Codelet, Cost, Field, Member, VertexIo, WORKERS, even_shares};
use bytemuck::{cast_slice, cast_slice_mut};

/// The matrix unit takes this many bytes along K at a time.
pub const K_GRAIN_BYTES: usize = 32;
/// For each pass of the matrix unit: what a worker spends to fill and drain its pipeline. Fitted.
const WORKER_PASS_CYCLES: u64 = 14;
/// For each pass: what the supervisor spends besides loading the weights.
const SUPERVISOR_PASS_CYCLES: u64 = 25;
const WEIGHT_BYTES_PER_CYCLE: u64 = 16;

/// `[groups, m, k] × [groups, k, n]`, into partials.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct MatMul {
    sizes: [usize; 4],
    input: DType,
    /// It adds to what an earlier pass left.
    accumulates: bool,
    uses_matrix_unit: bool,
}

fn worker_cycles_a_row(dtype: DType) -> u64 {
    if dtype == DType::F32 { 8 } else { 4 }
}

impl MatMul {
    pub fn new(chip: &Chip, sizes: [usize; 4], input: DType, accumulates: bool) -> Self {
        let plain = Self { sizes, input, accumulates, uses_matrix_unit: false };
        let uses_matrix_unit =
            plain.matrix_unit_cycles(chip).is_some_and(|cycles| cycles < plain.plain_cycles());
        Self { uses_matrix_unit, ..plain }
    }

    /// The columns of B that the matrix unit holds at a time, if it takes the type.
    pub fn columns_a_pass(chip: &Chip, dtype: DType) -> Option<u64> {
        Some(
            chip.matrix_rate(dtype)? * worker_cycles_a_row(dtype)
                / (K_GRAIN_BYTES / dtype.size()) as u64,
        )
    }

    fn matrix_unit_cycles(&self, chip: &Chip) -> Option<u64> {
        let [_, m, k, n] = self.sizes.map(|size| size as u64);
        let (k_grain, n_grain) =
            ((K_GRAIN_BYTES / self.input.size()) as u64, Self::columns_a_pass(chip, self.input)?);
        let (workers, weights) =
            (WORKERS as u64, n_grain * K_GRAIN_BYTES as u64 / WEIGHT_BYTES_PER_CYCLE);
        let streaming = WORKER_PASS_CYCLES + m.div_ceil(workers) * worker_cycles_a_row(self.input);
        Some(
            k.div_ceil(k_grain)
                * n.div_ceil(n_grain)
                * (SUPERVISOR_PASS_CYCLES + weights + workers * streaming),
        )
    }

    fn plain_cycles(&self) -> u64 {
        let [_, m, k, n] = self.sizes.map(|size| size as u64);
        let dot = 8 + k.div_ceil(self.input.vector_width() as u64) * software_factor(self.input);
        WORKERS as u64 * (20 + (m * n).div_ceil(WORKERS as u64) * dot)
    }

    pub fn cycles(&self, chip: &Chip) -> u64 {
        let matrix_unit = self.matrix_unit_cycles(chip).filter(|_| self.uses_matrix_unit);
        self.sizes[0] as u64 * matrix_unit.unwrap_or_else(|| self.plain_cycles())
    }

    fn run_plain<L: Lane>(&self, io: &mut VertexIo, add_product: impl Fn(L, L, L) -> L) {
        let [groups, m, k, n] = self.sizes;
        let [mut a, mut b, mut c] =
            [m * k, k * n, m * n].map(|len| vec![L::default(); groups * len]);
        L::load(self.input, io.inputs[0], &mut a);
        L::load(self.input, io.inputs[1], &mut b);
        if self.accumulates {
            L::load(self.input, io.outputs[0], &mut c);
        }
        for (row, (a, c)) in a.chunks(k).zip(c.chunks_mut(n)).enumerate() {
            for (&a, b) in a.iter().zip(b[row / m * k * n..].chunks(n)) {
                c.iter_mut().zip(b).for_each(|(c, &b)| *c = add_product(*c, a, b));
            }
        }
        L::store(&c, self.input, io.overflow, io.outputs[0]);
    }

    fn run_floats(&self, io: &mut VertexIo) {
        let ([groups, m, k, n], is_narrow) = (self.sizes, self.input != DType::F32);
        let needed = k * LANES + if is_narrow { groups * (m * k + k * n) } else { 0 };
        if io.scratch.len() < needed {
            io.scratch.resize(needed, 0.0);
        }
        let (panel, widened) = io.scratch[..needed].split_at_mut(k * LANES);
        let (a, b): (&[f32], &[f32]) = if is_narrow {
            let (a, b) = widened.split_at_mut(groups * m * k);
            f32::load(self.input, io.inputs[0], a);
            f32::load(self.input, io.inputs[1], b);
            (a, b)
        } else {
            (cast_slice(io.inputs[0]), cast_slice(io.inputs[1]))
        };
        let c: &mut [f32] = cast_slice_mut(io.outputs[0]);
        for group in 0..groups {
            let (a, b) = (&a[group * m * k..][..m * k], &b[group * k * n..][..k * n]);
            kernel::multiply(
                a,
                b,
                &mut c[group * m * n..][..m * n],
                n,
                self.accumulates,
                panel.as_chunks_mut().0,
            );
        }
    }
}

impl Codelet for MatMul {
    fn name(&self) -> String {
        let kind = if self.uses_matrix_unit { "MatMulAmp" } else { "MatMulMac" };
        format!("{kind}<{},{}>", self.input.codelet_name(), self.input.partials().codelet_name())
    }

    fn fields(&self) -> &[Field] {
        match self.accumulates {
            true => const { &[Field::input("a"), Field::input("b"), Field::in_out("out")] },
            false => const { &[Field::input("a"), Field::input("b"), Field::output("out")] },
        }
    }

    fn members(&self) -> Vec<(&str, Member)> {
        ["groups", "m", "k", "n"].into_iter().zip(self.sizes.map(Member::Count)).collect()
    }

    fn cost(&self, chip: &Chip, _: &[usize]) -> Cost {
        Cost::Tile(self.cycles(chip))
    }

    fn worker_shares(&self, len: usize) -> [Range<usize>; WORKERS] {
        even_shares(len, if self.uses_matrix_unit { self.sizes[3] } else { 1 })
    }

    fn run(&self, io: &mut VertexIo) -> Result<()> {
        match Domain::of(self.input) {
            Domain::Float => self.run_floats(io),
            Domain::Double => self.run_plain::<f64>(io, |c, a, b| c + a * b),
            Domain::Integer => {
                self.run_plain::<i64>(io, |c, a, b| c.wrapping_add(a.wrapping_mul(b)))
            }
        }
        Ok(())
    }
}
