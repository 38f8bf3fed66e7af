//! The vertex that multiplies one block of A by one block of B.

use crate::library::function::software_factor;
use crate::library::product::kernel::multiply;
use crate::library::product::one_row::{Blocks, row_by_blocks};
use crate::library::product::precision::{Precision, Summing};
use crate::numeric::DType;
use crate::numeric::lanes::{Domain, Lane, as_floats};
use crate::numeric::simd::LANES;
use crate::prelude::*;
use crate::tiles::{
    Batching, Chip, Codelet, Cost, Field, Member, Spacing, VertexIo, WORKERS, even_shares,
};
use bytemuck::{cast_slice, cast_slice_mut};

/// The cycles of `[groups, m, k] × [groups, k, n]` on the matrix unit, if that takes the type.
/// The overheads are those of PopLibs' estimator for its 1 × 1 vertex.
pub fn matrix_unit_cycles(chip: &Chip, sizes: [usize; 4], precision: Precision) -> Option<u64> {
    const VERTEX: u64 = 74;
    const EACH_GROUP: u64 = 24;
    const EACH_GRAIN: u64 = 33;
    // For each pass: the supervisor's, and a worker's to fill and drain the unit.
    let (starting, filling) = match precision.input {
        DType::F32 => (25, 22),
        DType::F16 => (25, 19),
        _ => (108, 32),
    };
    let [groups, m, k, n] = sizes.map(|size| size as u64);
    let workers = WORKERS as u64;
    let streaming = filling + m.div_ceil(workers) * precision.row_cycles();
    let pass = starting + precision.loading_cycles(chip)? + workers * streaming;
    let grain = EACH_GRAIN + n.div_ceil(precision.columns(chip)?) * pass;
    Some(VERTEX + groups * (EACH_GROUP + k.div_ceil(precision.k_grain() as u64) * grain))
}

fn plain_cycles(sizes: [usize; 4], input: DType) -> u64 {
    let [groups, m, k, n] = sizes.map(|size| size as u64);
    let dot = 8 + k.div_ceil(input.vector_width().min(4) as u64) * software_factor(input);
    groups * WORKERS as u64 * (20 + (m * n).div_ceil(WORKERS as u64) * dot)
}

/// By the faster way, and whether that is the matrix unit.
pub fn fastest(chip: &Chip, sizes: [usize; 4], precision: Precision) -> (u64, bool) {
    let plain = plain_cycles(sizes, precision.input);
    let on_unit = matrix_unit_cycles(chip, sizes, precision).filter(|&cycles| cycles < plain);
    (on_unit.unwrap_or(plain), on_unit.is_some())
}

/// `[groups, m, k] × [groups, k, n]`, into partials.
pub struct MatMul {
    sizes: [usize; 4],
    input: DType,
    summing: Summing,
    fields: Vec<Field>,
    cycles: u64,
    uses_matrix_unit: bool,
}

impl MatMul {
    pub fn new(chip: &Chip, sizes: [usize; 4], summing: Summing) -> Self {
        let (cycles, uses_matrix_unit) = fastest(chip, sizes, summing.precision);
        let fields = summing.fields(["a", "b"]);
        Self { sizes, input: summing.precision.input, summing, fields, cycles, uses_matrix_unit }
    }

    fn run_plain<L: Lane>(&self, io: &mut VertexIo, add_product: impl Fn(L, L, L) -> L) {
        let [groups, m, k, n] = self.sizes;
        let [mut a, mut b, mut c] =
            [m * k, k * n, m * n].map(|len| vec![L::default(); groups * len]);
        L::load(self.input, io.inputs[0], &mut a);
        L::load(self.input, io.inputs[1], &mut b);
        if self.summing.accumulates {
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
        let [groups, m, k, n] = self.sizes;
        let is_narrow = self.input != DType::F32;
        let needed = k * LANES + if is_narrow { groups * (m * k + k * n) } else { 0 };
        let (inputs, has_a) = (io.inputs, io.repeats_first_input);
        self.summing.with_sums(io, self.uses_matrix_unit, needed, |sums, room, rounding| {
            let (panel, widened) = room.split_at_mut(k * LANES);
            let (a, b) = widened.split_at_mut(if is_narrow { groups * m * k } else { 0 });
            let a = as_floats(self.input, inputs[0], a, has_a);
            let b = as_floats(self.input, inputs[1], b, false);
            let mut is_finite = true;
            for (group, sums) in sums.chunks_mut(m * n).enumerate() {
                let factors = [&a[group * m * k..][..m * k], &b[group * k * n..][..k * n]];
                is_finite &=
                    self.summing.multiply(factors, sums, n, rounding, panel.as_chunks_mut().0);
            }
            is_finite
        });
    }
}

impl Codelet for MatMul {
    fn name(&self) -> String {
        let kind = if self.uses_matrix_unit { "MatMulAmp" } else { "MatMulMac" };
        format!("{kind}{}", self.summing.precision.arguments())
    }

    fn fields(&self) -> &[Field] {
        &self.fields
    }

    fn members(&self) -> Vec<(&str, Member)> {
        ["groups", "m", "k", "n"].into_iter().zip(self.sizes.map(Member::Count)).collect()
    }

    fn cost(&self, _: &Chip, _: &[usize]) -> Cost {
        Cost::Tile(self.cycles)
    }

    fn worker_shares(&self, len: usize) -> [Range<usize>; WORKERS] {
        even_shares(len, if self.uses_matrix_unit { self.sizes[3] } else { 1 })
    }

    fn batching(&self) -> Batching {
        let Summing { precision, accumulates, is_scaled } = self.summing;
        let is_simple = precision.partials == DType::F32 && !accumulates && !is_scaled;
        if is_simple && self.sizes[0] == 1 { Batching::Spaced } else { Batching::Never }
    }

    /// For vertices that share their block of A.
    fn run_batch(&self, io: &mut VertexIo, spacing: Spacing) -> bool {
        let [_, m, k, n] = self.sizes;
        let [a_step, b_step, c_step] = [0, 1, 2].map(|field| spacing.step(field));
        if a_step != 0 {
            return false;
        }
        let size = self.input.size();
        let [a_room, b_room] = if self.input == DType::F32 { [0; 2] } else { [m * k, k * n] };
        io.scratch.resize(io.scratch.len().max(k * LANES + a_room + b_room), 0.0);
        let (panel, widened) = io.scratch.split_at_mut(k * LANES);
        let (a, room) = widened[..a_room + b_room].split_at_mut(a_room);
        let a = as_floats(self.input, io.inputs[0], a, false);
        let c: &mut [f32] = cast_slice_mut(io.outputs[0]);
        let blocks = Blocks { count: spacing.count, n, b_step, c_step };
        io.is_known_finite = if m == 1 && self.input == DType::F32 {
            row_by_blocks(a, cast_slice(io.inputs[1]), c, blocks)
        } else {
            (0..blocks.count).all(|block| {
                let b = &io.inputs[1][block * b_step * size..][..k * n * size];
                let b = as_floats(self.input, b, room, false);
                multiply(a, b, &mut c[block * c_step..][..m * n], n, false, panel.as_chunks_mut().0)
            })
        };
        io.is_known_finite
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
