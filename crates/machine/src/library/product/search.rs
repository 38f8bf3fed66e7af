//! Ranks the ways to cut a product, and takes the cheapest whose temporaries fit.

use super::precision::Precision;
use crate::diagnostic::{byte_size, counted};
use crate::prelude::*;
use crate::sorting::CompactSort;
use crate::tiles::{Builder, Choice, NodeChoice, ProductSplit};

/// The share of a tile that temporaries may take, unless another is chosen.
const AVAILABLE_MEMORY: f64 = 0.6;
pub const SERIAL_PASSES: [usize; 10] = [2, 3, 4, 6, 8, 12, 16, 24, 32, 64];
const RUNNERS_UP: usize = 4;
const FINALISTS: usize = 3;
/// How many of the cheapest that fit are kept, for users and the search to choose from.
const MOST_KEPT: usize = 400;

#[derive(Clone, Copy)]
pub struct Estimate {
    pub cycles: u64,
    /// Temporaries on the busiest tile.
    pub bytes: u64,
}

/// One way to cut a product.
pub trait Candidate: Copy {
    fn estimate(&self) -> Estimate;
    fn split(&self) -> ProductSplit;
    fn label(&self) -> String;
}

/// Block lengths worth trying for an axis: whole grains, each about a sixth below the last.
pub fn block_lengths(size: usize, grains: &[usize], most_parts: usize) -> Vec<usize> {
    let counts = core::iter::successors(Some(1), |&parts| Some(parts + 1 + parts / 6));
    let counts = counts.take_while(|&parts| parts <= most_parts.min(size));
    let rounded = |parts| {
        grains.iter().map(move |&grain| size.div_ceil(parts).next_multiple_of(grain).min(size))
    };
    let mut lengths: Vec<_> = counts.flat_map(rounded).collect();
    lengths.sort_unstable_by(|a, b| b.cmp(a));
    lengths.dedup();
    lengths
}

fn available_memory(builder: &Builder) -> f64 {
    builder.choice.available_memory.unwrap_or(AVAILABLE_MEMORY)
}

/// The room for temporaries. Nothing is gained by saving any if the operands and the result alone do not fit.
pub fn room_beside(builder: &Builder, operand_bytes: u64) -> u64 {
    let tile = builder.target().chip().bytes_per_tile;
    match (tile - tile / 32).checked_sub(operand_bytes / builder.tiles.len() as u64) {
        Some(room @ 1..) => room.min((tile as f64 * available_memory(builder)) as u64).max(1),
        _ => u64::MAX,
    }
}

/// Refuses what no product can take.
pub fn check_choice(builder: &Builder, precision: Precision) -> Result<()> {
    let sums = precision.partials_name();
    let partials = builder.choice.partials.as_deref().unwrap_or(sums);
    let input = precision.input;
    let ways = if input == crate::numeric::DType::F16 { "float or half" } else { sums };
    ensure!(
        partials == sums,
        "its partials cannot be `{partials}`: it sums in {ways}, as its factors are {input}"
    );
    let Some(split) = builder.choice.split else { return Ok(()) };
    let passes = split.passes;
    ensure!(
        split.parts().all(|parts| parts > 0) && passes > 0,
        "its split has a 0, but each count must be 1 or more"
    );
    let most = SERIAL_PASSES[SERIAL_PASSES.len() - 1];
    ensure!(passes <= most, "its split's {passes} passes are past the limit of {most}");
    Ok(())
}

/// The cheapest candidate, and then the next cheapest that fit.
#[derive(Clone)]
pub struct Ranking<C> {
    found: Vec<C>,
    splits: Arc<[ProductSplit]>,
    tried: usize,
    /// The room for temporaries, doubled until one fits.
    bound: u64,
}

/// The candidate that was taken, and why.
pub struct Chosen<C> {
    pub best: C,
    taken: NodeChoice,
    cause: String,
    listed: Vec<Choice>,
    candidates: Arc<[ProductSplit]>,
}

impl<C: Candidate> Ranking<C> {
    pub fn new(mut found: Vec<C>, mut bound: u64) -> Self {
        while found.iter().all(|found| found.estimate().bytes > bound) {
            bound = bound.saturating_mul(2);
        }
        found.sort_by_key(|found| found.estimate().cycles);
        let all = Self { tried: found.len(), found, splits: [].into(), bound };
        let fitting: Vec<_> = all.fitting().take(MOST_KEPT).copied().collect();
        let splits = fitting.iter().map(C::split).collect();
        let too_large = all.found.first().filter(|fastest| !all.fits(fastest));
        Self { found: too_large.copied().into_iter().chain(fitting).collect(), splits, ..all }
    }

    fn fits(&self, candidate: &C) -> bool {
        candidate.estimate().bytes <= self.bound
    }

    /// Those that fit, each split once.
    fn fitting(&self) -> impl Iterator<Item = &C> {
        let mut seen = hashbrown::HashSet::<_>::new();
        self.found.iter().filter(move |found| self.fits(found) && seen.insert(found.split()))
    }

    /// The split that was asked for, if one was. `cut_as` makes one that the search did not come to.
    pub fn asked(
        &self,
        builder: &Builder,
        cut_as: impl FnOnce(ProductSplit) -> Result<C>,
    ) -> Result<Option<C>> {
        let Some(split) = builder.choice.split else { return Ok(None) };
        let needed = split.parts().fold(1, usize::saturating_mul);
        let tiles = builder.tiles.len();
        if needed > tiles {
            let fault = error!("its split takes {needed} tiles, but it has {tiles}");
            let nearest = self.nearest(split).label();
            return Err(fault.with_hint(format!("the nearest that would do is {nearest}")));
        }
        let found = self.fitting().chain(&self.found).find(|found| found.split() == split);
        found.copied().map_or_else(|| cut_as(split), Ok).map(Some)
    }

    /// The one whose parts differ from a split's by the least factors.
    fn nearest(&self, split: ProductSplit) -> &C {
        let distance = |found: &&C| {
            let pairs = found.split().parts().zip(split.parts());
            let factors = pairs.map(|(own, asked)| libm::log(own as f64 / asked as f64).abs());
            (1000.0 * factors.sum::<f64>()) as u64
        };
        self.found.iter().min_by_key(distance).expect("there is always a way to cut a product")
    }

    /// Keeps the few best, and ranks them again once `recost` has given them, and the one asked for, truer cycles.
    pub fn finalists(
        mut self,
        asked: Option<C>,
        recost: impl FnOnce(&mut [C]) -> Result<()>,
    ) -> Result<(Self, Option<C>)> {
        let mut finalists: Vec<_> = self.fitting().take(FINALISTS).copied().collect();
        let count = finalists.len();
        let like_asked = |all: &[C]| {
            all.iter().find(|own| Some(own.split()) == asked.map(|asked| asked.split())).copied()
        };
        finalists.extend(asked.filter(|_| like_asked(&finalists).is_none()));
        recost(&mut finalists)?;
        let asked = like_asked(&finalists);
        finalists.truncate(count);
        finalists.compact_sort_by_key(|finalist| finalist.estimate().cycles);
        self.found.truncate(usize::from(!self.fits(&self.found[0])));
        self.found.extend(finalists);
        Ok((self, asked))
    }

    /// Takes the one that was asked for, or else the cheapest that fits.
    pub fn choose(&self, builder: &Builder, precision: Precision, asked: Option<C>) -> Chosen<C> {
        let cheapest = *self.fitting().next().expect("the bound lets one fit");
        let best = asked.unwrap_or(cheapest);

        let too_large = self.found.first().filter(|fastest| !self.fits(fastest));
        let tried = counted(self.tried, "split");
        let fewest = format!("Of {tried} tried, this has the fewest estimated cycles");
        let cause = match too_large {
            _ if cheapest.split() != best.split() => {
                "This split was chosen over the planner's".into()
            }
            Some(_) => format!(
                "{fewest} that needs at most {} of temporaries on a tile",
                byte_size(self.bound)
            ),
            None => fewest,
        };
        let others = self.fitting().filter(|found| found.split() != best.split()).take(RUNNERS_UP);
        let listed = [&best].into_iter().chain(others).chain(too_large).map(|found| Choice {
            label: found.label(),
            cycles: found.estimate().cycles,
            temporary_bytes: found.estimate().bytes,
            fits: self.fits(found),
            split: found.split(),
        });
        let taken = NodeChoice {
            partials: Some(precision.partials_name().into()),
            available_memory: Some(available_memory(builder)),
            split: Some(best.split()),
            ..NodeChoice::default()
        };
        Chosen { best, taken, cause, listed: listed.collect(), candidates: self.splits.clone() }
    }
}

impl<C> Chosen<C> {
    /// `work` says what each tile does.
    pub fn record(&self, builder: &mut Builder, work: &str) {
        let reason = format!("{work}. {}.", self.cause);
        let decision = builder.decide_strategy(self.taken.clone(), reason);
        decision.choices.clone_from(&self.listed);
        decision.candidates = self.candidates.clone();
    }
}
