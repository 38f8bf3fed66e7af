//! The types in which a product multiplies and sums, and what the matrix unit makes of them.

use super::kernel::{self, Panel};
use super::rounded::{Rounding, multiply_by_grains};
use crate::numeric::{DType, Number};
use crate::prelude::*;
use crate::tiles::{Builder, Chip, Field, VertexIo};

/// The matrix unit takes this many bytes along K at a time.
const K_GRAIN_BYTES: usize = 32;
/// Into the matrix unit, as PopLibs loads them by default.
const WEIGHT_BYTES_PER_CYCLE: u64 = 8;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Precision {
    pub input: DType,
    pub partials: DType,
}

impl Precision {
    /// As chosen for the op that is being planned. The matrix unit sums FP8 only in float16.
    pub fn of(builder: &Builder, input: DType) -> Self {
        let is_asked = input == DType::F16 && builder.choice.partials.as_deref() == Some("half");
        let is_forced = input.is_fp8() && builder.target().chip().has_fp8;
        Self { input, partials: if is_asked || is_forced { DType::F16 } else { input.partials() } }
    }

    /// As a choice has it.
    pub fn partials_name(self) -> &'static str {
        if self.partials == DType::F16 { "half" } else { self.partials.name() }
    }

    /// A codelet's template arguments.
    pub fn arguments(self) -> String {
        format!("<{},{}>", self.input.codelet_name(), self.partials.codelet_name())
    }

    pub fn k_grain(self) -> usize {
        K_GRAIN_BYTES / self.input.size()
    }

    /// Worker cycles to send one row of A through the matrix unit.
    pub fn row_cycles(self) -> u64 {
        if self.input == DType::F32 { 8 } else { 4 }
    }

    /// The columns of B that the matrix unit holds at a time, if it takes the type.
    pub fn columns(self, chip: &Chip) -> Option<u64> {
        let rate = chip.matrix_rate(self.input, self.partials)?;
        Some(rate * self.row_cycles() / self.k_grain() as u64)
    }

    /// To load those columns.
    pub fn loading_cycles(self, chip: &Chip) -> Option<u64> {
        Some(self.columns(chip)? * K_GRAIN_BYTES as u64 / WEIGHT_BYTES_PER_CYCLE)
    }
}

/// How a vertex sums its products.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Summing {
    pub precision: Precision,
    /// It adds to what an earlier pass left.
    pub accumulates: bool,
    /// It has a field for [`Extras::scales`](super::extras::Extras::scales).
    pub is_scaled: bool,
}

impl Summing {
    pub fn fields(self, [a, b]: [&'static str; 2]) -> Vec<Field> {
        let scales = self.is_scaled.then_some(Field::input("scales"));
        let out = if self.accumulates { Field::in_out("out") } else { Field::output("out") };
        [Field::input(a), Field::input(b)].into_iter().chain(scales).chain([out]).collect()
    }

    /// What undoes the factors' scales.
    pub fn factor(self, io: &VertexIo) -> f32 {
        let scales = io.inputs.get(2).into_iter().flat_map(|scales| scales.chunks(4));
        let power: i128 = scales.map(|scale| Number::decode(DType::I32, scale).integer()).sum();
        libm::scalbnf(1.0, (-power).clamp(-126, 127) as i32)
    }

    /// `sums = a × b`, or `sums += a × b`, where a row of the sums has `n` elements. True means that all are finite.
    pub fn multiply(
        self,
        [a, b]: [&[f32]; 2],
        sums: &mut [f32],
        n: usize,
        rounding: &mut Rounding,
        panel: &mut Panel,
    ) -> bool {
        if self.precision.partials == DType::F32 && !self.is_scaled {
            return kernel::multiply(a, b, sums, n, self.accumulates, panel);
        }
        if !self.accumulates {
            sums.fill(0.0);
        }
        multiply_by_grains(a, b, sums, n, rounding, panel);
        false
    }

    /// Hands `work` the vertex's sums as floats, the first `scratch` floats of its room, and its way of rounding.
    /// That answers as [`Self::multiply`] does.
    pub fn with_sums(
        self,
        io: &mut VertexIo,
        on_matrix_unit: bool,
        scratch: usize,
        work: impl FnOnce(&mut [f32], &mut [f32], &mut Rounding) -> bool,
    ) {
        use crate::numeric::lanes::Lane;
        let is_half = self.precision.partials == DType::F16;
        let mut rounding = Rounding {
            grain: if is_half && on_matrix_unit { self.precision.k_grain() } else { usize::MAX },
            factor: self.factor(io),
            to_half: is_half.then_some(io.overflow),
            dither: io.dither.take(),
        };
        let widened = if is_half { io.outputs[0].len() / 2 } else { 0 };
        io.scratch.resize(io.scratch.len().max(scratch + widened), 0.0);
        let (room, sums) = io.scratch[..scratch + widened].split_at_mut(scratch);
        if !is_half {
            io.is_known_finite = work(bytemuck::cast_slice_mut(io.outputs[0]), room, &mut rounding);
            return;
        }
        if self.accumulates {
            f32::load(DType::F16, io.outputs[0], sums);
        }
        work(sums, room, &mut rounding);
        f32::store(sums, DType::F16, io.overflow, io.outputs[0]);
    }
}
