//! The vertex that finishes a product: it adds up the partials that a split of K leaves, and any
//! addends, and applies an activation, all in one pass.

use super::extras::Extras;
use crate::diagnostic::joined;
use crate::library::Function;
use crate::library::map_codelet::compute_floats;
use crate::numeric::DType;
use crate::numeric::lanes::{Lane, as_floats};
use crate::numeric::mishap::all_finite;
use crate::numeric::rounding::quiet;
use crate::numeric::simd::LANES;
use crate::prelude::*;
use crate::tiles::{Batching, Chip, Codelet, Cost, Field, VertexIo, WORKERS, Walk};
use bytemuck::{cast_slice, cast_slice_mut};
use wide::f32x8;

/// It has a field for each part and each addend, and adds them in order, in float.
pub struct SumPartials {
    fields: Vec<Field>,
    /// With none, the output holds the sums already.
    parts: usize,
    partials: DType,
    addends: Vec<DType>,
    activation: Option<Function>,
    output: DType,
}

impl SumPartials {
    pub fn new(parts: usize, partials: DType, extras: &Extras, output: DType) -> Self {
        let addends: Vec<_> = extras.addends.iter().map(|addend| addend.dtype()).collect();
        let mut fields = vec![Field::input("partials"); parts];
        fields.extend(addends.iter().map(|_| Field::input("addend")));
        fields.push(if parts == 0 { Field::in_out("out") } else { Field::output("out") });
        Self { fields, parts, partials, addends, activation: extras.activation, output }
    }

    pub fn step_name(&self) -> String {
        let sums = (self.parts > 1).then(|| "add partials".into());
        let adds = self.addends.iter().map(|_| "Add".into());
        let activation = self.activation.map(|function| function.to_string());
        joined::<String>(sums.into_iter().chain(adds).chain(activation), ", ")
    }

    /// PopLibs' estimate for its reduction of partials. `more` is the worker cycles of any other
    /// work on four results. One part takes only a load and a store.
    pub fn cycles(partials: DType, parts: u64, results: u64, more: u64) -> u64 {
        let workers = WORKERS as u64;
        let loads = partials.size() as u64 / 2;
        let for_four = if parts > 1 { loads * parts + 5 } else { 2 * loads };
        33 + workers * (20 + results.div_ceil(4 * workers) * (for_four + more))
    }

    /// For floats, and an activation that keeps them finite.
    fn run_in_situ(&self, io: &mut VertexIo) {
        let (first, others) = io.inputs.split_at(self.parts.min(1));
        let sums = cast_slice_mut(io.outputs[0]);
        io.is_known_finite = add(first.first().copied(), others, sums);
        if self.activation.is_some() {
            sums.iter_mut().for_each(|sum| *sum = if *sum < 0.0 { 0.0 } else { *sum });
        }
    }

    fn run_widened(&self, io: &mut VertexIo) {
        let len = io.outputs[0].len() / self.output.size();
        let padded = len.next_multiple_of(LANES);
        io.scratch.resize(io.scratch.len().max(2 * padded), 0.0);
        let (sums, next) = io.scratch[..2 * padded].split_at_mut(padded);
        let own = (self.parts == 0).then_some(&*io.outputs[0]);
        let dtypes = core::iter::repeat_n(&self.partials, self.parts.max(1)).chain(&self.addends);
        let floats =
            dtypes.clone().take_while(|&&dtype| own.is_none() && dtype == DType::F32).count();
        if let [first, others @ ..] = &io.inputs[..floats] {
            add(Some(first), others, &mut sums[..len]);
        }
        let terms = dtypes.zip(own.into_iter().chain(io.inputs.iter().copied()));
        for (number, (&dtype, bytes)) in terms.enumerate().skip(floats) {
            if number == 0 {
                f32::load(dtype, bytes, &mut sums[..len]);
            } else {
                let next = as_floats(dtype, bytes, &mut next[..len], false);
                sums.iter_mut().zip(next).for_each(|(sum, next)| *sum += next);
            }
        }
        if let Some(function) = self.activation {
            compute_floats(function, self.output != DType::F32, sums, next, &[]);
        }
        io.store_scratch("a sum of products", 0..len, self.output);
    }
}

/// With no `first`, the others are added to the sums themselves. True means that all are finite.
fn add(first: Option<&[u8]>, others: &[&[u8]], sums: &mut [f32]) -> bool {
    let mut first = first.map(cast_slice::<u8, f32>);
    if sums.len() < LANES || others.is_empty() {
        for (at, sum) in sums.iter_mut().enumerate() {
            let start = first.map_or(*sum, |first| first[at]);
            *sum = others.iter().fold(start, |sum, part| sum + cast_slice::<u8, f32>(part)[at]);
        }
    } else {
        // The processor can fetch ahead along a few parts at a time, but not along dozens.
        let (fours, rest) = others.as_chunks::<4>();
        let (twos, ones) = rest.as_chunks::<2>();
        fours.iter().for_each(|&parts| add_some(first.take(), parts, sums));
        twos.iter().for_each(|&parts| add_some(first.take(), parts, sums));
        ones.iter().for_each(|&part| add_some(first.take(), [part], sums));
    }
    let is_finite = all_finite(DType::F32, cast_slice(sums));
    if !is_finite {
        sums.iter_mut().for_each(|sum| *sum = quiet(*sum));
    }
    is_finite
}

/// With no `first`, they are added to the sums themselves.
#[inline(never)]
fn add_some<const N: usize>(first: Option<&[f32]>, parts: [&[u8]; N], sums: &mut [f32]) {
    let len = sums.len();
    let parts: [&[f32]; N] = core::array::from_fn(|part| &cast_slice(parts[part])[..len]);
    let load = |from: &[f32], at: usize| -> f32x8 {
        bytemuck::pod_read_unaligned(cast_slice(&from[at..at + LANES]))
    };
    let total =
        |first: &[f32], at| parts.iter().fold(load(first, at), |sum, part| sum + load(part, at));
    // The last vector overlaps, which spares a remainder. It is read before anything is overwritten.
    let ending = total(first.unwrap_or(sums), len - LANES);
    let vectors: [_; N] = core::array::from_fn(|part| parts[part].as_chunks::<LANES>().0);
    let add = |first: [f32; LANES], at: usize| {
        vectors.iter().fold(f32x8::from(first), |sum, part| sum + f32x8::from(part[at])).to_array()
    };
    let whole = sums.as_chunks_mut::<LANES>().0.iter_mut().enumerate();
    match first {
        Some(first) => {
            whole.zip(first.as_chunks().0).for_each(|((at, sum), &first)| *sum = add(first, at))
        }
        None => whole.for_each(|(at, sum)| *sum = add(*sum, at)),
    }
    sums[len - LANES..].copy_from_slice(ending.as_array());
}

impl Codelet for SumPartials {
    fn name(&self) -> String {
        let mut types = vec![self.partials.codelet_name(), self.output.codelet_name()];
        types.dedup();
        let activation = self.activation.map_or(String::new(), |function| format!(",{function}"));
        format!("SumPartials<{}{activation}>", joined(types, ","))
    }

    fn fields(&self) -> &[Field] {
        &self.fields
    }

    fn batching(&self) -> Batching {
        Batching::Joined
    }

    fn walk(&self) -> Walk {
        Walk::Repeats
    }

    fn cost(&self, _: &Chip, lens: &[usize]) -> Cost {
        // A function's own rate counts a load and a store, which are shared here.
        let step = |function: Function, dtype: DType| {
            let (cycles, elements) = function.rate(dtype, false);
            4 * cycles / elements - dtype.size() as u64
        };
        let adding: u64 = self.addends.iter().map(|&dtype| step(Function::Add, dtype)).sum();
        let activating = self.activation.map_or(0, |function| step(function, self.output));
        let results = lens[lens.len() - 1] as u64;
        Cost::Tile(Self::cycles(self.partials, self.parts as u64, results, adding + activating))
    }

    fn run(&self, io: &mut VertexIo) -> Result<()> {
        let mut dtypes = self.addends.iter().chain([&self.partials, &self.output]);
        let is_all_float = dtypes.all(|&dtype| dtype == DType::F32);
        if is_all_float && matches!(self.activation, None | Some(Function::Relu)) {
            self.run_in_situ(io);
        } else {
            self.run_widened(io);
        }
        Ok(())
    }
}
