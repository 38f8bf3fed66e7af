//! A loop's body as steps that each work on a lane for every trip.

use crate::run::memory::{Memory, Words, moved};
use bytemuck::cast;
use std::ops::Range;
use tilescope_core::numeric::simd::quiet;
use wide::{f32x8, u32x8};

const LANES: usize = 256;

/// Whole ones are computed, even in the last trips, which spares a remainder.
type Lanes = [u32; LANES];

/// What a register holds, over all the trips.
#[derive(Clone, Copy, PartialEq)]
pub enum Value {
    Fixed(u64),
    /// It is this in the first trip, and rises by the loop's stride.
    Rising(u64),
    /// A pointer that is this in the first trip, and moves on by that many words.
    Stream(u64),
    /// The result of the step with this number: 32 bits, with zeros above.
    Lanes(usize),
}

/// The step that gives 1 in the trips that come some way, and 0 in the others. With none, all do.
pub type Mask = Option<usize>;

#[derive(Clone, Copy)]
pub enum Function {
    AddFloat,
    SubtractFloat,
    MultiplyFloat,
    DivideFloat,
    EqualFloat,
    UnequalFloat,
    LessFloat,
    LessOrEqualFloat,
    Equal,
    Less,
    /// By what is never 0.
    Remainder,
    And,
    /// The first, and not the second.
    Without,
    Or,
}

/// The numbers are of earlier steps.
pub enum Step {
    Splat(u32),
    /// See [`Value::Rising`].
    Count(u32),
    Load(Words, Mask),
    /// Notes that a word is read, if any trip does so.
    Touch(Words, usize),
    Store(Words, usize, Mask),
    Compute(Function, usize, usize),
    /// The second where the first is not 0, and else the third.
    Select(usize, usize, usize),
}

#[derive(Default)]
pub struct Batch {
    pub stride: u32,
    pub steps: Vec<Step>,
    /// The words that are read once for all trips.
    pub fixed_words: Vec<Words>,
    /// The body's instructions, in runs that the same trips take.
    pub stretches: Vec<(Range<usize>, Mask)>,
    /// What only some trips write to a register, and the last trip therefore may not.
    pub partial_writes: Vec<(u16, Value, usize)>,
}

/// The browser's build is tuned for size, and would not find these vectors itself.
#[inline(always)]
fn vectors(lanes: &Lanes) -> impl Iterator<Item = u32x8> {
    lanes.as_chunks().0.iter().map(|&eight| u32x8::from(eight))
}

#[inline(always)]
fn store(lanes: &mut Lanes, vectors: impl Iterator<Item = u32x8>) {
    lanes.as_chunks_mut().0.iter_mut().zip(vectors).for_each(|(own, next)| *own = next.to_array());
}

/// How many of a mask's first lanes are set.
fn taken(mask: &Lanes, count: usize) -> u32 {
    match count {
        LANES => vectors(mask).fold(u32x8::ZERO, |sum, next| sum + next).to_array().iter().sum(),
        _ => mask[..count].iter().sum(),
    }
}

#[inline(always)]
fn each(results: &mut Lanes, [x, y]: [&Lanes; 2], compute: impl Fn(u32x8, u32x8) -> u32x8) {
    let [x, y] = [x.as_chunks().0, y.as_chunks().0];
    for (at, own) in results.as_chunks_mut().0.iter_mut().enumerate() {
        *own = compute(x[at].into(), y[at].into()).to_array();
    }
}

impl Function {
    fn apply(self, results: &mut Lanes, both: [&Lanes; 2]) {
        let real = cast::<u32x8, f32x8>;
        let bits = |real: f32x8| cast::<_, u32x8>(quiet(real));
        let truth = |mask: u32x8| mask >> 31;
        let holds = |mask: f32x8| truth(cast(mask));
        match self {
            Self::AddFloat => each(results, both, |x, y| bits(real(x) + real(y))),
            Self::SubtractFloat => each(results, both, |x, y| bits(real(x) - real(y))),
            Self::MultiplyFloat => each(results, both, |x, y| bits(real(x) * real(y))),
            Self::DivideFloat => each(results, both, |x, y| bits(real(x) / real(y))),
            Self::EqualFloat => each(results, both, |x, y| holds(real(x).simd_eq(real(y)))),
            Self::UnequalFloat => each(results, both, |x, y| holds(!real(x).simd_eq(real(y)))),
            Self::LessFloat => each(results, both, |x, y| holds(real(x).simd_lt(real(y)))),
            Self::LessOrEqualFloat => each(results, both, |x, y| holds(real(x).simd_le(real(y)))),
            Self::Equal => each(results, both, |x, y| truth(x.simd_eq(y))),
            Self::Less => each(results, both, |x, y| truth(x.simd_lt(y))),
            Self::Remainder => {
                results.iter_mut().zip(both[0]).zip(both[1]).for_each(|((own, x), y)| *own = x % y)
            }
            Self::And => each(results, both, |x, y| x & y),
            Self::Without => each(results, both, |x, y| x & !y),
            Self::Or => each(results, both, |x, y| x | y),
        }
    }
}

impl Batch {
    pub fn add(&mut self, step: Step) -> usize {
        self.steps.push(step);
        self.steps.len() - 1
    }

    pub fn lanes(&mut self, value: Value) -> Option<usize> {
        match value {
            Value::Fixed(bits) => Some(self.add(Step::Splat(bits.try_into().ok()?))),
            Value::Rising(first) => Some(self.add(Step::Count(first as u32))),
            Value::Lanes(step) => Some(step),
            Value::Stream(_) => None,
        }
    }

    /// A word that is written must be reached in one trip alone.
    pub fn has_independent_trips(&self) -> bool {
        let is_apart =
            |a: &Words, b: &Words| a.span.end <= b.span.start || b.span.end <= a.span.start;
        self.steps.iter().all(|step| {
            let Step::Store(written, ..) = step else { return true };
            let is_harmless = |other: &Step| match other {
                Step::Load(words, _) | Step::Store(words, ..) => {
                    words == written || is_apart(words, written)
                }
                _ => true,
            };
            self.steps.iter().all(is_harmless)
                && self.fixed_words.iter().all(|word| is_apart(word, written))
        })
    }

    /// Gives each stretch of instructions, and how many trips took it.
    pub fn run(
        &self,
        memory: &mut Memory,
        trips: usize,
        registers: &mut [u64],
    ) -> Vec<(Range<usize>, u64)> {
        let mut results = vec![[0; LANES]; self.steps.len()];
        let mut counts: Vec<_> = self.stretches.iter().map(|own| (own.0.clone(), 0)).collect();
        // For each register: the last trip that wrote it.
        let written = self.partial_writes.iter().map(|own| usize::from(own.0) + 1);
        let mut latest = vec![0; written.max().unwrap_or(0)];
        for done in (0..trips).step_by(LANES) {
            let count = LANES.min(trips - done);
            self.run_steps(memory, done..done + count, &mut results);
            for ((_, mask), (_, total)) in self.stretches.iter().zip(&mut counts) {
                *total += u64::from(mask.map_or(count as u32, |mask| taken(&results[mask], count)));
            }
            for &(register, value, mask) in &self.partial_writes {
                let Some(lane) = results[mask][..count].iter().rposition(|&own| own != 0) else {
                    continue;
                };
                let (register, trip) = (usize::from(register), done + lane);
                if trip >= latest[register] {
                    latest[register] = trip;
                    registers[register] =
                        self.in_trip(value, trip as u32, |step| results[step][lane]);
                }
            }
        }
        counts
    }

    fn in_trip(&self, value: Value, trip: u32, lane_of: impl Fn(usize) -> u32) -> u64 {
        match value {
            Value::Fixed(bits) => bits,
            Value::Rising(first) => first + u64::from(trip * self.stride),
            Value::Stream(pointer) => moved(pointer, 4 * trip * self.stride),
            Value::Lanes(step) => lane_of(step).into(),
        }
    }

    fn run_steps(&self, memory: &mut Memory, trips: Range<usize>, results: &mut [Lanes]) {
        let (done, count) = (trips.start, trips.len());
        for (number, step) in self.steps.iter().enumerate() {
            let (earlier, later) = results.split_at_mut(number);
            let own = &mut later[0];
            let of = |step: usize| &earlier[step][..count];
            match *step {
                Step::Splat(bits) if done == 0 => own.fill(bits),
                Step::Splat(_) => {}
                Step::Count(first) if done == 0 => {
                    let lanes =
                        (0_u32..).map(|lane| first.wrapping_add(lane.wrapping_mul(self.stride)));
                    own.iter_mut().zip(lanes).for_each(|(own, lane)| *own = lane);
                }
                Step::Count(_) => {
                    let rise = u32x8::splat(self.stride.wrapping_mul(LANES as u32));
                    for own in own.as_chunks_mut().0 {
                        *own = (u32x8::from(*own) + rise).to_array();
                    }
                }
                Step::Load(ref words, mask) => {
                    memory.load_words(words, done, &mut own[..count], mask.map(of))
                }
                Step::Touch(ref word, mask) if of(mask).contains(&1) => {
                    memory.load_words(word, 0, &mut [0], None)
                }
                Step::Touch(..) => {}
                Step::Store(ref words, source, mask) => {
                    let mask = mask.filter(|&mask| taken(&earlier[mask], count) < count as u32);
                    memory.store_words(words, done, of(source), mask.map(of))
                }
                Step::Compute(function, x, y) => function.apply(own, [&earlier[x], &earlier[y]]),
                Step::Select(mask, x, y) => {
                    let [mask, x, y] = [mask, x, y].map(|step| vectors(&earlier[step]));
                    let pick = |(mask, (x, y)): (u32x8, _)| mask.simd_eq(u32x8::ZERO).select(y, x);
                    store(own, mask.zip(x.zip(y)).map(pick));
                }
            }
        }
    }
}
