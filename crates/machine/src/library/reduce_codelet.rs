//! The vertex that folds its input's elements into fewer results.

use super::Function;
use super::function::software_factor;

use crate::numeric::lanes::{Domain, Lane};
use crate::numeric::rounding::quiet;
use crate::numeric::simd::{self, LANES, splat};
use crate::numeric::{DType, Number};
use crate::prelude::*;
use crate::tiles::pattern::Block;
use crate::tiles::{Chip, Codelet, Cost, Field, Member, VertexIo, WORKERS, Walk};
use bytemuck::{cast_slice, cast_slice_mut};
use wide::f32x8;

// Worker cycles of the general vertex: to start, for each reduction, and for each 128 bits read.
const VERTEX_CYCLES: u64 = 33;
const REDUCTION_CYCLES: u64 = 30;
const READ_CYCLES: u64 = 9;

#[derive(Clone)]
pub struct Reduce {
    /// They come from several tiles, so the vertices that need one region cannot take them.
    pub takes_partials: bool,
    pub operation: Operation,
    pub input: DType,
    pub output: DType,
    /// Takes each input element to the result that it belongs to.
    pub result_of: Vec<Block>,
    pub scale: f64,
}

impl Reduce {
    fn fold<L: Copy>(&self, input: &[L], results: &mut [L], combine: impl Fn(L, L) -> L) {
        for block in &self.result_of {
            block.for_each_element(|element, result| {
                results[result] = combine(results[result], input[element])
            });
        }
    }

    /// A line that goes to one result is folded in eight lanes, which are then joined in order.
    #[inline(always)]
    fn fold_floats(
        &self,
        input: &[f32],
        results: &mut [f32],
        identity: f32,
        term: impl Fn(f32x8) -> f32x8,
        combine: impl Fn(f32x8, f32x8) -> f32x8,
    ) {
        let one = |a: f32, b: f32| combine(splat(a), splat(b)).to_array()[0];
        results.fill(identity);
        for block in &self.result_of {
            block.for_each_line(|element, result, line| {
                let (input, result) = (&input[element as usize..], result as usize);
                let vectors = if line.from == 1 && matches!(line.to, 0 | 1) {
                    line.size as usize / LANES
                } else {
                    0
                };
                let whole =
                    input.as_chunks::<LANES>().0[..vectors].iter().map(|&chunk| term(chunk.into()));
                if line.to == 1 {
                    for (sum, next) in
                        results[result..].as_chunks_mut::<LANES>().0.iter_mut().zip(whole)
                    {
                        *sum = combine(f32x8::from(*sum), next).to_array();
                    }
                } else if vectors > 0 {
                    let lanes = whole.fold(splat(identity), &combine).to_array();
                    results[result] = lanes.into_iter().fold(results[result], one);
                }
                for step in (vectors * LANES) as i64..line.size {
                    let result =
                        &mut results[result.wrapping_add_signed((step * line.to) as isize)];
                    *result =
                        one(*result, term(splat(input[(step * line.from) as usize])).to_array()[0]);
                }
            });
        }
    }

    fn reduce_floats(&self, input: &[f32], results: &mut [f32]) {
        match self.operation {
            Operation::Sum => self.fold_floats(input, results, 0.0, |x| x, |a, b| a + b),
            Operation::SumOfSquares => {
                self.fold_floats(input, results, 0.0, |x| x * x, |a, b| a + b)
            }
            Operation::Product => self.fold_floats(input, results, 1.0, |x| x, |a, b| a * b),
            Operation::Max => self.fold_floats(input, results, f32::NEG_INFINITY, |x| x, simd::max),
            Operation::Min => self.fold_floats(input, results, f32::INFINITY, |x| x, simd::min),
        }
        results.iter_mut().for_each(|result| *result = quiet(*result * self.scale as f32));
    }

    fn run_floats(&self, io: &mut VertexIo, len: usize, count: usize) {
        if io.scratch.len() < len + count {
            io.scratch.resize(len + count, 0.0);
        }
        let (input, results) = io.scratch[..len + count].split_at_mut(len);
        f32::load(self.input, io.inputs[0], input);
        self.reduce_floats(input, results);
        io.store_scratch("a result", len..len + count, self.output);
    }

    fn run_doubles(&self, io: &mut VertexIo, len: usize, count: usize) {
        let mut input = vec![0.0; len];
        f64::load(self.input, io.inputs[0], &mut input);
        let mut results = vec![self.operation.identity(self.input).real(); count];
        self.fold(&input, &mut results, |sum, next| {
            self.operation.combine(sum.into(), next.into()).real()
        });
        results.iter_mut().for_each(|result| *result *= self.scale);
        f64::store(&results, self.output, io.overflow, io.outputs[0]);
    }

    fn run_integers(&self, io: &mut VertexIo, len: usize, count: usize) {
        let mut input = vec![0; len];
        i64::load(self.input, io.inputs[0], &mut input);
        let mut results = vec![self.operation.identity(self.input).integer() as i64; count];
        // Flipping the top bit lets unsigned values be compared as signed ones.
        let flip = if self.input == DType::U64 { i64::MIN } else { 0 };
        match self.operation {
            Operation::Sum => self.fold(&input, &mut results, i64::wrapping_add),
            Operation::Product => self.fold(&input, &mut results, i64::wrapping_mul),
            Operation::SumOfSquares => {
                self.fold(&input, &mut results, |a, b| a.wrapping_add(b.wrapping_mul(b)))
            }
            Operation::Max => {
                self.fold(&input, &mut results, |a, b| (a ^ flip).max(b ^ flip) ^ flip)
            }
            Operation::Min => {
                self.fold(&input, &mut results, |a, b| (a ^ flip).min(b ^ flip) ^ flip)
            }
        }
        i64::store(&results, self.output, io.overflow, io.outputs[0]);
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Operation {
    Sum,
    SumOfSquares,
    Product,
    Max,
    Min,
}

impl Operation {
    /// The result of reducing nothing.
    pub fn identity(self, dtype: DType) -> Number {
        match (self, dtype.is_float()) {
            (Self::Max, true) => Number::Real(f64::NEG_INFINITY),
            (Self::Min, true) => Number::Real(f64::INFINITY),
            (Self::Product, true) => Number::Real(1.0),
            (Self::Product, false) => Number::Integer(1),
            (_, true) => Number::Real(0.0),
            (Self::Max, false) => Number::Integer(dtype.integer_range().0),
            (Self::Min, false) => Number::Integer(dtype.integer_range().1),
            (_, false) => Number::Integer(0),
        }
    }

    /// Folds one more element into a result.
    pub fn combine(self, result: Number, next: Number) -> Number {
        let apply = |function: Function, a, b| function.apply(&[a, b]).unwrap_or(a);
        match self {
            Self::Sum => apply(Function::Add, result, next),
            Self::SumOfSquares => apply(Function::Add, result, apply(Function::Mul, next, next)),
            Self::Product => apply(Function::Mul, result, next),
            Self::Max => apply(Function::Max, result, next),
            Self::Min => apply(Function::Min, result, next),
        }
    }
}

impl Codelet for Reduce {
    fn name(&self) -> String {
        format!(
            "Reduce<{:?},{},{}>",
            self.operation,
            self.input.codelet_name(),
            self.output.codelet_name()
        )
    }

    fn fields(&self) -> &[Field] {
        const { &[Field::input("partials"), Field::output("out")] }
    }

    fn walk(&self) -> Walk {
        Walk::Strides
    }

    fn members(&self) -> Vec<(&str, Member)> {
        vec![("scale", Member::Real(self.scale))]
    }

    fn cost(&self, _: &Chip, _: &[usize]) -> Cost {
        let (workers, width) = (WORKERS as u64, self.input.vector_width() as u64);
        let is_simple = !self.takes_partials && self.result_of.len() == 1;
        let (mut reductions, mut work) = (0, 0);
        for block in &self.result_of {
            let kept = block.strides.iter().filter(|stride| stride.to != 0);
            let results = kept.map(|stride| stride.size as u64).product::<u64>();
            let (elements, line) =
                (block.elements() as u64, block.strides.last().filter(|line| line.to == 0));
            // A reduction makes one result from lines, or a vector of results from rows.
            let (count, reads) = match line {
                Some(line) => {
                    (results, elements / line.size as u64 * (line.size as u64).div_ceil(2 * width))
                }
                None => (results.div_ceil(width), results.div_ceil(width) * (elements / results)),
            };
            reductions += count;
            work += software_factor(self.input)
                * match (is_simple && block.strides.len() <= 2, line) {
                    (true, Some(_)) => 20 * count + elements.div_ceil(width),
                    (true, None) => 13 * count + reads,
                    (false, _) => REDUCTION_CYCLES * count + READ_CYCLES * reads,
                };
        }
        let whole = (work * reductions.div_ceil(workers)).div_ceil(reductions.max(1));
        // A few long reductions are shared between the workers, whose results then need another pass.
        let shared =
            work.div_ceil(workers) + VERTEX_CYCLES + REDUCTION_CYCLES + READ_CYCLES * workers;
        Cost::Tile(workers * (VERTEX_CYCLES + whole.min(shared)))
    }

    fn run(&self, io: &mut VertexIo) -> Result<()> {
        if [self.input, self.output] == [DType::F32; 2] {
            self.reduce_floats(cast_slice(io.inputs[0]), cast_slice_mut(io.outputs[0]));
            return Ok(());
        }
        let (len, count) =
            (io.inputs[0].len() / self.input.size(), io.outputs[0].len() / self.output.size());
        match Domain::of(self.input) {
            Domain::Float => self.run_floats(io, len, count),
            Domain::Double => self.run_doubles(io, len, count),
            Domain::Integer => self.run_integers(io, len, count),
        }
        Ok(())
    }
}
