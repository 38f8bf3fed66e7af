//! The vertex that takes a softmax or a norm of whole rows, in float.

use crate::numeric::lanes::Lane;
use crate::numeric::simd::{self, LANES, splat};
use crate::numeric::{DType, exponential};
use crate::prelude::*;
use crate::tiles::{Chip, Codelet, Cost, Field, Member, VertexIo, WORKERS, even_shares};
use wide::f32x8;

/// Worker cycles to start a pass over a row, and to work out its statistic.
const PASS_CYCLES: u64 = 20;
/// The same, when the workers share the row: they are started again, and their parts are joined.
const SHARED_PASS_CYCLES: u64 = 40;

#[derive(Clone, Copy, Debug)]
pub enum RowWork {
    /// A guarded one gives zeros for a row that would be NaN, as one that is wholly masked is.
    Softmax { is_guarded: bool },
    /// It takes a scale, and perhaps a bias. An RMS norm is not centred.
    Norm { is_centred: bool, epsilon: f32 },
}

impl RowWork {
    pub(super) fn step_name(self) -> &'static str {
        match self {
            Self::Softmax { .. } => "softmax of rows",
            Self::Norm { .. } => "normalise rows",
        }
    }
}

#[derive(Clone)]
pub(super) struct Rows {
    pub work: RowWork,
    pub width: usize,
    /// The types of the rows, and of the parameters.
    pub operands: Vec<DType>,
    pub result: DType,
    fields: Vec<Field>,
}

/// Folds a row in eight lanes, which are then joined in order. `padding` must change nothing.
#[inline(always)]
pub(super) fn fold(
    row: &[f32],
    padding: f32,
    term: impl Fn(f32x8) -> f32x8,
    join: impl Fn(f32x8, f32x8) -> f32x8,
) -> f32 {
    let (whole, rest) = row.as_chunks::<LANES>();
    let lanes = whole.iter().fold(splat(padding), |all, &next| join(all, term(next.into())));
    let others = rest.iter().map(|&x| term(splat(x)));
    let joined = lanes.to_array().into_iter().map(splat).chain(others).fold(splat(padding), &join);
    joined.to_array()[0]
}

/// `row` is padded to whole vectors.
#[inline(always)]
fn apply(row: &mut [f32], function: impl Fn(f32x8) -> f32x8) {
    row.as_chunks_mut::<LANES>().0.iter_mut().for_each(|x| *x = function((*x).into()).to_array());
}

/// The workers take whole rows, or share each one, whichever is faster.
pub(super) fn cycles_of_passes(passes: &[u64], rows: usize, width: usize) -> u64 {
    let for_four: u64 = passes.iter().sum();
    let [rows, width, workers, passes] =
        [rows, width, WORKERS, passes.len()].map(|count| count as u64);
    let apart = rows.div_ceil(workers) * (passes * PASS_CYCLES + width.div_ceil(4) * for_four);
    let shared = rows * (passes * SHARED_PASS_CYCLES + width.div_ceil(4 * workers) * for_four);
    workers * (PASS_CYCLES + apart.min(shared))
}

pub(super) fn inverse_deviation(power: f32, epsilon: f32) -> f32 {
    // A square past float's range must not pass for a row of zeros.
    if power.is_finite() { 1.0 / libm::sqrtf(power + epsilon) } else { f32::NAN }
}

impl Rows {
    pub fn new(work: RowWork, width: usize, operands: Vec<DType>, result: DType) -> Self {
        let inputs = ["in", "scale", "bias"].into_iter().take(operands.len()).map(Field::input);
        let fields = inputs.chain([Field::output("out")]).collect();
        Self { work, width, operands, result, fields }
    }

    /// Worker cycles for four elements in each pass, by PopLibs' rates for the same work in float.
    pub fn passes(&self) -> Vec<u64> {
        let reading = self.operands[0].size() as u64 / 2;
        let writing = 4 + 2 * (self.operands.len() as u64 - 1);
        match self.work {
            // The exponential takes 12, and the subtraction and the sum 2 each.
            RowWork::Softmax { .. } => vec![reading, 16, writing],
            RowWork::Norm { is_centred: true, .. } => vec![reading, 4, writing + 2],
            RowWork::Norm { .. } => vec![reading, writing],
        }
    }

    pub fn cycles(&self, rows: usize) -> u64 {
        cycles_of_passes(&self.passes(), rows, self.width)
    }

    fn softmax(&self, row: &mut [f32], is_guarded: bool) {
        let largest = fold(&row[..self.width], f32::NEG_INFINITY, |x| x, simd::max);
        exponential::apply(row, |x| exponential::exp(x - largest));
        let total = fold(&row[..self.width], 0.0, |x| x, |a, b| a + b);
        match is_guarded && total.is_nan() {
            true => row.fill(0.0),
            false => apply(row, |x| x / splat(total)),
        }
    }

    fn whiten(&self, row: &mut [f32], is_centred: bool, epsilon: f32) {
        let share = (1.0 / self.width as f64) as f32;
        if is_centred {
            let mean = share * fold(&row[..self.width], 0.0, |x| x, |a, b| a + b);
            apply(row, |x| x - splat(mean));
        }
        let power = share * fold(&row[..self.width], 0.0, |x| x * x, |a, b| a + b);
        let inverse = inverse_deviation(power, epsilon);
        apply(row, |x| x * splat(inverse));
    }
}

impl Codelet for Rows {
    fn name(&self) -> String {
        let kind = match self.work {
            RowWork::Softmax { .. } => "SoftmaxRows",
            RowWork::Norm { is_centred: true, .. } => "LayerNormRows",
            RowWork::Norm { .. } => "RmsNormRows",
        };
        format!("{kind}<{},{}>", self.operands[0].codelet_name(), self.result.codelet_name())
    }

    fn fields(&self) -> &[Field] {
        &self.fields
    }

    fn members(&self) -> Vec<(&str, Member)> {
        vec![("width", Member::Count(self.width))]
    }

    fn cost(&self, _: &Chip, lens: &[usize]) -> Cost {
        Cost::Tile(self.cycles(lens[0] / self.width))
    }

    fn worker_shares(&self, len: usize) -> [Range<usize>; WORKERS] {
        let has_rows_for_all = len >= WORKERS * self.width;
        even_shares(len, if has_rows_for_all { self.width } else { self.result.vector_width() })
    }

    fn run(&self, io: &mut VertexIo) -> Result<()> {
        let width = self.width;
        let padded = width.next_multiple_of(LANES);
        let len = io.outputs[0].len() / self.result.size();
        io.scratch.resize(io.scratch.len().max(len + LANES + 2 * width), 0.0);
        let (results, parameters) = io.scratch.split_at_mut(len + LANES);
        let given = self.operands[1..].iter().zip(&io.inputs[1..]);
        for ((&dtype, bytes), parameter) in given.zip(parameters.chunks_mut(width)) {
            f32::load(dtype, bytes, parameter);
        }
        let (scale, bias) = parameters.split_at(width);
        for (number, bytes) in io.inputs[0].chunks(width * self.operands[0].size()).enumerate() {
            let row = &mut results[number * width..][..padded];
            f32::load(self.operands[0], bytes, &mut row[..width]);
            row[width..].fill(0.0);
            match self.work {
                RowWork::Softmax { is_guarded } => self.softmax(row, is_guarded),
                RowWork::Norm { is_centred, epsilon } => self.whiten(row, is_centred, epsilon),
            }
            if self.operands.len() > 1 {
                row.iter_mut().zip(scale).for_each(|(x, scale)| *x *= scale);
            }
            if self.operands.len() > 2 {
                row.iter_mut().zip(&bias[..width]).for_each(|(x, bias)| *x += bias);
            }
        }
        io.store_scratch("a result", 0..len, self.result);
        Ok(())
    }
}
