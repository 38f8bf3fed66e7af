//! The vertex that adds up the partials which a split of K leaves.

use crate::numeric::DType;
use crate::tiles::{Chip, Codelet, Cost, Field, VertexIo, WORKERS};

use crate::numeric::simd::{self, LANES};
use crate::prelude::*;
use bytemuck::{cast_slice, cast_slice_mut};
use wide::f32x8;

/// It has a field of floats for each part, and adds them in order.
pub struct SumPartials {
    fields: Vec<Field>,
    output: DType,
}

impl SumPartials {
    pub fn new(parts: usize, output: DType) -> Self {
        let inputs = core::iter::repeat_n(Field::input("partials"), parts);
        Self { fields: inputs.chain([Field::output("out")]).collect(), output }
    }

    /// Those of a strided reduction. One part is a plain cast.
    pub fn cycles(parts: u64, results: u64) -> u64 {
        let (workers, per_vector) = (WORKERS as u64, if parts == 1 { 2 } else { 13 + parts });
        workers * (16 + results.div_ceil(2 * workers) * per_vector)
    }
}

fn add(parts: &[&[u8]], sums: &mut [f32]) {
    let (first, others) = (cast_slice::<u8, f32>(parts[0]), &parts[1..]);
    if sums.len() < LANES {
        for (at, sum) in sums.iter_mut().enumerate() {
            let total =
                others.iter().fold(first[at], |sum, part| sum + cast_slice::<u8, f32>(part)[at]);
            *sum = crate::numeric::rounding::quiet(total);
        }
    } else if sums.len() < 4 * LANES {
        add_vectors::<1>(parts, sums);
    } else {
        add_vectors::<4>(parts, sums);
    }
}

/// Each walk over the parts adds a run of vectors, and one more. Runs overlap at the end, which spares
/// a remainder.
#[inline(never)]
fn add_vectors<const RUN: usize>(parts: &[&[u8]], sums: &mut [f32]) {
    let load = |part: &[u8], at: usize| {
        bytemuck::pod_read_unaligned::<f32x8>(&part[4 * at..][..4 * LANES])
    };
    for start in (0..sums.len()).step_by((RUN + 1) * LANES) {
        let (first, last) =
            (start.min(sums.len() - RUN * LANES), (start + RUN * LANES).min(sums.len() - LANES));
        let read = |part: &[u8]| {
            let run = &part[4 * first..][..4 * RUN * LANES];
            (
                core::array::from_fn::<_, RUN, _>(|vector| load(run, vector * LANES)),
                load(part, last),
            )
        };
        let (mut run, mut ending) = read(parts[0]);
        for part in &parts[1..] {
            let next = read(part);
            run.iter_mut().zip(next.0).for_each(|(sum, next)| *sum += next);
            ending += next.1;
        }
        for (sums, total) in sums[first..].as_chunks_mut().0.iter_mut().zip(run) {
            *sums = simd::quiet(total).to_array();
        }
        sums[last..last + LANES].copy_from_slice(&simd::quiet(ending).to_array());
    }
}

impl Codelet for SumPartials {
    fn name(&self) -> String {
        format!("SumPartials<{}>", self.output.codelet_name())
    }

    fn fields(&self) -> &[Field] {
        &self.fields
    }

    fn cost(&self, _: &Chip, lens: &[usize]) -> Cost {
        Cost::Tile(Self::cycles(lens.len() as u64 - 1, lens[0] as u64))
    }

    fn run(&self, io: &mut VertexIo) -> Result<()> {
        if self.output == DType::F32 {
            add(io.inputs, cast_slice_mut(io.outputs[0]));
        } else {
            io.scratch.resize(io.inputs[0].len() / 4, 0.0);
            add(io.inputs, io.scratch);
            io.store_scratch("a sum of products", 0..io.scratch.len(), self.output);
        }
        Ok(())
    }
}
