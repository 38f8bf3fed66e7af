//! The vertex that pools one halo box. Padding takes no part.

use crate::library::function::software_factor;
use crate::library::reduce::Operation;
use crate::library::window::shape::Shape;
use crate::numeric::DType;
use crate::numeric::lanes::{Domain, Lane};
use crate::prelude::*;
use crate::tiles::{Chip, Codelet, Cost, Field, Member, VertexIo, WORKERS, Walk, even_shares};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Pooling {
    Sum,
    /// A NaN counts as the largest.
    Max,
    /// The first tap that has the maximum, as int32.
    BestTap,
    /// It sums the inputs whose best tap, in a second operand, is the one that leads back to the output.
    /// Over a transposed field, that is a maximum's gradient.
    SumOfBest,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Pool {
    pub pooling: Pooling,
    /// Each channel is a group.
    pub shape: Shape,
    pub input: DType,
    pub output: DType,
}

impl Pool {
    /// PopLibs' estimate.
    pub fn cycles(&self) -> u64 {
        let [.., width] = self.shape.field;
        let rows = (self.shape.positions() / width.output) as u64;
        let vectors = self.shape.groups.div_ceil(self.input.vector_width()) as u64;
        let spread = self
            .shape
            .field
            .iter()
            .fold(1, |all: u64, slide| all.saturating_mul(slide.spread as u64));
        let each = if matches!(self.pooling, Pooling::Sum | Pooling::Max) { 3 } else { 5 };
        let along_row = each * software_factor(self.input) * width.output as u64 + 5;
        let row = (self.shape.taps() as u64).div_ceil(spread) * (25 + vectors * along_row);
        let workers = WORKERS as u64;
        let busy = workers.min(rows * vectors);
        let all = rows * (15 + row + vectors * width.output as u64);
        13 + workers * (45 + all / busy)
    }

    fn sum<L: Lane>(&self, io: &mut VertexIo, add: impl Fn(L, L) -> L) {
        let channels = self.shape.groups;
        let last_tap = self.shape.taps() as i64 - 1;
        let x = L::loaded(self.input, io.inputs[0]);
        let best = io.inputs.get(1).map(|taps| i64::loaded(DType::I32, taps));
        let mut sums = vec![L::default(); self.shape.positions() * channels];
        self.shape.for_each_window(|position, window| {
            let sums = &mut sums[position * channels..][..channels];
            for &(tap, source) in window {
                for (at, sum) in (source * channels..).zip(sums.iter_mut()) {
                    if best.as_ref().is_none_or(|best| best[at] == last_tap - tap as i64) {
                        *sum = add(*sum, x[at]);
                    }
                }
            }
        });
        L::store(&sums, self.output, io.overflow, io.outputs[0]);
    }

    fn max<L: Lane + PartialOrd>(&self, io: &mut VertexIo, lowest: L) {
        let channels = self.shape.groups;
        let x = L::loaded(self.input, io.inputs[0]);
        let mut maxima = vec![lowest; self.shape.positions() * channels];
        let wants_taps = matches!(self.pooling, Pooling::BestTap);
        let mut taps = vec![0; if wants_taps { maxima.len() } else { 0 }];
        let is_nan = |value: L| value.partial_cmp(&value).is_none();
        let beats = |value: L, maximum: L| (value > maximum) | (is_nan(value) & !is_nan(maximum));
        self.shape.for_each_window(|position, window| {
            let own = position * channels..(position + 1) * channels;
            let taps = taps.get_mut(own.clone()).unwrap_or_default();
            let maxima = &mut maxima[own];
            taps.fill(window.first().map_or(0, |&(tap, _)| tap as i64));
            for &(tap, source) in window {
                let values = &x[source * channels..];
                for ((best_tap, &maximum), &value) in taps.iter_mut().zip(&*maxima).zip(values) {
                    *best_tap = if beats(value, maximum) { tap as i64 } else { *best_tap };
                }
                // With no branch, this becomes SIMD.
                for (maximum, &value) in maxima.iter_mut().zip(values) {
                    *maximum = if beats(value, *maximum) { value } else { *maximum };
                }
            }
        });
        match wants_taps {
            true => i64::store(&taps, self.output, io.overflow, io.outputs[0]),
            false => L::store(&maxima, self.output, io.overflow, io.outputs[0]),
        }
    }
}

impl Codelet for Pool {
    fn name(&self) -> String {
        format!("Pool<{:?},{}>", self.pooling, self.input.codelet_name())
    }

    fn fields(&self) -> &[Field] {
        match self.pooling {
            Pooling::SumOfBest => {
                const { &[Field::input("in"), Field::input("taps"), Field::output("out")] }
            }
            _ => const { &[Field::input("in"), Field::output("out")] },
        }
    }

    fn walk(&self) -> Walk {
        Walk::Halos
    }

    fn members(&self) -> Vec<(&str, Member)> {
        self.shape.members()
    }

    fn cost(&self, _: &Chip, _: &[usize]) -> Cost {
        Cost::Tile(self.cycles())
    }

    fn worker_shares(&self, len: usize) -> [Range<usize>; WORKERS] {
        even_shares(len, self.shape.groups)
    }

    fn needs_watching(&self) -> bool {
        matches!(self.pooling, Pooling::Sum | Pooling::SumOfBest)
    }

    fn run(&self, io: &mut VertexIo) -> Result<()> {
        match (self.needs_watching(), Domain::of(self.input)) {
            (true, Domain::Double) => self.sum::<f64>(io, |sum, x| sum + x),
            (true, _) => self.sum::<f32>(io, |sum, x| sum + x),
            (false, Domain::Float) => self.max(io, f32::NEG_INFINITY),
            (false, Domain::Double) => self.max(io, f64::NEG_INFINITY),
            (false, Domain::Integer) => {
                self.max(io, Operation::Max.identity(self.input).integer() as i64)
            }
        }
        Ok(())
    }
}
