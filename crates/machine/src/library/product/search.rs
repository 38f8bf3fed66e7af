//! Ranks the ways to cut a product, and takes the cheapest whose temporaries fit.

use crate::diagnostic::{byte_size, counted};
use crate::numeric::DType;
use crate::prelude::*;
use crate::tiles::{Builder, Choice, NodeChoice, ProductSplit};

/// The share of a tile that temporaries may take, unless another is chosen.
const AVAILABLE_MEMORY: f64 = 0.6;
pub const SERIAL_PASSES: [usize; 10] = [2, 3, 4, 6, 8, 12, 16, 24, 32, 64];
const RUNNERS_UP: usize = 4;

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
pub fn check_choice(builder: &Builder, dtype: DType) -> Result<()> {
    let sums = dtype.partials().name();
    let partials = builder.choice.partials.as_deref().unwrap_or(sums);
    ensure!(partials == sums, "its partials cannot be `{partials}`: it sums in {sums}");
    let Some(split) = builder.choice.split else { return Ok(()) };
    let parts = [split.g, split.m, split.k, split.n];
    let passes = split.passes;
    ensure!(
        !parts.contains(&0) && passes > 0,
        "its split has a 0, but each count must be 1 or more"
    );
    let tiles = builder.tiles.len();
    let needed = parts.into_iter().fold(1, usize::saturating_mul);
    ensure!(needed <= tiles, "its split takes {needed} tiles, but it has {tiles}");
    let most = SERIAL_PASSES[SERIAL_PASSES.len() - 1];
    ensure!(passes <= most, "its split's {passes} passes are past the limit of {most}");
    Ok(())
}

/// Every candidate, with the cheapest first.
pub struct Ranking<C> {
    pub found: Vec<C>,
    /// The room for temporaries, doubled until one fits.
    pub bound: u64,
}

/// The candidate that was taken, and why.
pub struct Chosen<C> {
    pub best: C,
    taken: NodeChoice,
    cause: String,
    listed: Vec<Choice>,
}

impl<C: Candidate> Ranking<C> {
    pub fn new(mut found: Vec<C>, mut bound: u64) -> Self {
        while found.iter().all(|found| found.estimate().bytes > bound) {
            bound = bound.saturating_mul(2);
        }
        found.sort_by_key(|found| found.estimate().cycles);
        Self { found, bound }
    }

    fn fits(&self, candidate: &C) -> bool {
        candidate.estimate().bytes <= self.bound
    }

    /// The split that was asked for, or else the cheapest that fits. `cut_as` makes one that the search did not come to.
    pub fn choose(
        &self,
        builder: &Builder,
        dtype: DType,
        cut_as: impl FnOnce(ProductSplit) -> Result<C>,
    ) -> Result<Chosen<C>> {
        let fitting = self.found.iter().filter(|found| self.fits(found));
        let mut best_first = fitting.clone().chain(&self.found).copied();
        let cheapest = best_first.clone().next().ok_or_else(|| error!("it has no split"))?;
        let best = match builder.choice.split {
            Some(split) => {
                best_first.find(|found| found.split() == split).map_or_else(|| cut_as(split), Ok)?
            }
            None => cheapest,
        };
        let too_large = self.found.first().filter(|fastest| !self.fits(fastest));
        let tried = counted(self.found.len(), "split");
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
        let mut seen = hashbrown::HashSet::<_>::new();
        let listed = [&best].into_iter().chain(fitting).filter(|found| seen.insert(found.split()));
        let listed = listed.take(1 + RUNNERS_UP).chain(too_large).map(|found| Choice {
            label: found.label(),
            cycles: found.estimate().cycles,
            temporary_bytes: found.estimate().bytes,
            fits: self.fits(found),
        });
        let taken = NodeChoice {
            partials: Some(dtype.partials().name().into()),
            available_memory: Some(available_memory(builder)),
            split: Some(best.split()),
            ..NodeChoice::default()
        };
        Ok(Chosen { best, taken, cause, listed: listed.collect() })
    }
}

impl<C> Chosen<C> {
    /// `work` says what each tile does.
    pub fn record(&self, builder: &mut Builder, work: &str) {
        let reason = format!("{work}. {}.", self.cause);
        builder.decide_strategy(self.taken.clone(), reason, self.listed.clone());
    }
}
