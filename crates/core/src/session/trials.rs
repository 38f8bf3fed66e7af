//! Plans one model under other options: to find what would make it fit, and how few IPUs will do.

use super::{Compiled, Inputs, Options, rewrite};
use crate::diagnostic::{Refusal, byte_size, counted, joined};
use crate::graph::model::Model;
use crate::graph::{Graph, Registry};
use crate::limits;
use crate::prelude::*;
use crate::tiles::Memo;

/// More shards than this are not tried.
const MOST_SHARDS: usize = 64;
/// How often a remedy's tiles or IPUs are doubled.
const MOST_DOUBLINGS: usize = 3;

pub struct Trials<'a> {
    model: &'a Model,
    registry: &'a Registry,
    inputs: &'a Inputs,
    rankings: Memo,
    /// Is told of each plan that is about to be made.
    pub watch: &'a dyn Fn(&Options),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    Tiles(u32),
    Ipus(u32),
    Half,
    Shards(usize),
}

/// A change that was planned, and helps.
#[derive(Clone, Copy, Debug)]
pub struct Remedy {
    pub change: Change,
    /// Of the fullest tile.
    pub needed_bytes: u64,
    pub fits: bool,
}

impl Remedy {
    fn advice(&self) -> String {
        let change = match self.change {
            Change::Tiles(tiles) => format!("with more tiles (--tiles {tiles})"),
            Change::Ipus(ipus) => format!("with the tiles of more IPUs (--ipus {ipus})"),
            Change::Half => "in float16 (--half)".into(),
            Change::Shards(shards) => format!("with the batch in shards (--shards {shards})"),
        };
        let needed = byte_size(self.needed_bytes);
        match self.fits {
            true => format!("{change} it fits, in {needed}"),
            false => format!("{change} it still needs {needed}"),
        }
    }
}

impl Compiled {
    /// Its warnings, with what would help if it does not fit.
    pub fn advised_warnings(&self, remedies: &[Remedy]) -> Vec<Diagnostic> {
        let advice = match remedies {
            [] => "more tiles, float16 and shards were tried, and none helps".into(),
            _ => joined(remedies.iter().map(Remedy::advice), "; "),
        };
        let advised = self.overflow.clone().map(|overflow| overflow.with_hint(advice));
        self.warnings.iter().cloned().chain(advised).collect()
    }
}

/// The least count of a range for which a test holds. It must hold for the end, which is not tried.
fn least(mut counts: Range<usize>, mut holds: impl FnMut(usize) -> bool) -> usize {
    while !counts.is_empty() {
        let middle = counts.start.midpoint(counts.end);
        counts = if holds(middle) { counts.start..middle } else { middle + 1..counts.end };
    }
    counts.end
}

/// The numbers of shards that a graph could be run in besides, from the fewest.
fn shard_counts(graph: &Graph, options: &Options) -> Vec<usize> {
    let batch = graph.parallelism.batch;
    let most = if options.replicas > 1 { 0 } else { batch.min(MOST_SHARDS) };
    (options.shards + 1..=most).filter(|&shards| batch.is_multiple_of(shards)).collect()
}

impl<'a> Trials<'a> {
    pub fn new(model: &'a Model, registry: &'a Registry, inputs: &'a Inputs) -> Self {
        Self { model, registry, inputs, rankings: Memo::default(), watch: &|_| {} }
    }

    fn plan(&self, options: &Options) -> Result<Compiled, Refusal> {
        (self.watch)(options);
        let (graph, _) = rewrite(self.model, self.registry, options, self.inputs)?;
        Ok(Compiled::fitted(&graph.flattened(), options, &self.rankings)?)
    }

    fn fits(&self, options: &Options) -> bool {
        self.plan(options).is_ok_and(|compiled| compiled.plan.fits())
    }

    /// Choices are left out, as they are made for one machine.
    fn changed(options: &Options, change: Change) -> Result<Options> {
        let mut options = Options { choices: Default::default(), ..options.clone() };
        let target = options.target;
        match change {
            Change::Tiles(tiles) => options.target = target.resized(target.ipus(), tiles)?,
            Change::Ipus(ipus) => options.target = target.resized(ipus, target.tiles_per_ipu())?,
            Change::Half => options.half = true,
            Change::Shards(shards) => options.shards = shards,
        }
        Ok(options)
    }

    /// What makes a plan fit, or takes a tenth off its fullest tile. Those that make it fit come first.
    pub fn remedies(&self, options: &Options, compiled: &Compiled) -> Vec<Remedy> {
        if compiled.plan.fits() {
            return Vec::new();
        }
        let target = options.target;
        let needed = compiled.needed_bytes();
        let try_out = |change| {
            let tried = self.plan(&Self::changed(options, change).ok()?).ok()?;
            let remedy =
                Remedy { change, needed_bytes: tried.needed_bytes(), fits: tried.plan.fits() };
            (remedy.fits || remedy.needed_bytes < needed - needed / 10).then_some(remedy)
        };
        let best_of = |changes: Vec<Change>| {
            let mut best = None;
            for change in changes {
                match try_out(change) {
                    Some(remedy) if remedy.fits => return Some(remedy),
                    Some(remedy) => best = Some(remedy),
                    None if !matches!(change, Change::Shards(_)) => break,
                    None => {}
                }
            }
            best
        };

        let chip = target.chip();
        let enough = (needed * u64::from(target.tiles())).div_ceil(chip.bytes_per_tile);
        let doubled = (0..MOST_DOUBLINGS).map(|power| (enough + enough / 8) << power);
        let mut larger: Vec<_> = match u64::from(chip.tiles * target.ipus()) {
            all if enough <= all => {
                let each = |tiles: u64| tiles.min(all).div_ceil(target.ipus().into()) as u32;
                doubled.map(|tiles| Change::Tiles(each(tiles))).collect()
            }
            _ if target.tiles_per_ipu() < chip.tiles => vec![Change::Tiles(chip.tiles)],
            _ => {
                let ipus = |tiles: u64| {
                    tiles.div_ceil(target.tiles_per_ipu().into()).min(limits::IPUS.into()) as u32
                };
                doubled
                    .map(|tiles| Change::Ipus(ipus(tiles).next_multiple_of(options.ranks())))
                    .collect()
            }
        };
        larger.dedup();
        let shards = shard_counts(&compiled.graph, options);
        let excess = needed.div_ceil(chip.bytes_per_tile) as usize;
        let mut shards: Vec<_> = shards
            .iter()
            .find(|&&count| count >= 2 * excess)
            .into_iter()
            .chain(shards.last())
            .map(|&count| Change::Shards(count))
            .collect();
        shards.dedup();
        let has_floats =
            compiled.plan.variables.iter().any(|own| own.dtype == crate::numeric::DType::F32);
        let half = Vec::from_iter((has_floats && !options.half).then_some(Change::Half));
        let mut remedies: Vec<_> = [larger, half, shards].into_iter().filter_map(best_of).collect();
        remedies.compact_sort_by_key(|remedy| !remedy.fits);
        remedies
    }

    /// The options with the fewest IPUs on which it fits, and then the fewest shards. Memory need not
    /// fall with every IPU, so a smaller count may fit by luck.
    pub fn fewest_ipus(&self, options: &Options) -> Result<Options, Refusal> {
        let unit = options.ranks();
        let on = |stages: usize| Self::changed(options, Change::Ipus(stages as u32 * unit));
        let (graph, _) = rewrite(self.model, self.registry, &on(1)?, self.inputs)?;
        let shards = shard_counts(&graph, options);
        let sharded =
            |options: &Options, count: usize| Options { shards: shards[count], ..options.clone() };
        let fits_somehow = |stages| {
            let most_shards = shards.len().checked_sub(1);
            on(stages).is_ok_and(|own| {
                self.fits(&own) || most_shards.is_some_and(|most| self.fits(&sharded(&own, most)))
            })
        };
        let held: u64 = super::placement::holdings(&graph).iter().map(|own| own.bytes).sum();
        let most =
            (limits::IPUS.min(limits::TILES / options.target.tiles_per_ipu()) / unit) as usize;
        let mut too_few = held.div_ceil(options.target.bytes_per_ipu()).max(1) as usize - 1;
        let mut stages = (too_few + 1 + too_few / 4).min(most);
        if too_few == 0 {
            // What is refused on one IPU is refused on any number.
            self.plan(&on(1)?)?;
        }
        while !fits_somehow(stages) {
            ensure!(
                stages < most,
                "it fits on no number of IPUs up to the limit of {}",
                most * unit as usize
            );
            (too_few, stages) = (stages, (stages + stages.div_ceil(2)).min(most));
        }
        let found = on(least(too_few + 1..stages, fits_somehow))?;
        if shards.is_empty() || self.fits(&found) {
            return Ok(found);
        }
        Ok(sharded(&found, least(0..shards.len() - 1, |count| self.fits(&sharded(&found, count)))))
    }

    /// The options with the largest size of a symbolic dimension that fits.
    pub fn largest(&self, options: &Options, dimension: &str) -> Result<Options, Refusal> {
        for input in
            self.model.graph.inputs.iter().filter(|own| self.inputs.contains_key(&own.name))
        {
            let is_fixed =
                input.fact.shape.iter().flatten().any(|dim| dim.as_symbol() == Some(dimension));
            ensure!(
                !is_fixed,
                "the value of `{}` fixes `{dimension}`, so leave that value out",
                input.name
            );
        }
        let unit = options.shards * options.replicas as usize;
        let sized = |units: usize| {
            let mut options = Options { choices: Default::default(), ..options.clone() };
            options.dims.insert(dimension.into(), units * unit);
            options
        };
        let smallest = self.plan(&sized(1))?;
        if !smallest.plan.fits() {
            let ipus = counted(options.target.ipus() as usize, "IPU");
            let fault = error!("it does not fit on {ipus} even with `{dimension}` at {unit}");
            return Err(fault.with_hint("without --largest, `fit` finds the fewest IPUs").into());
        }
        let mut fitting = 1;
        while self.fits(&sized(2 * fitting)) {
            fitting *= 2;
            ensure!(fitting < limits::ELEMENTS / unit, "it fits at any size of `{dimension}`");
        }
        Ok(sized(least(fitting + 1..2 * fitting, |units| !self.fits(&sized(units))) - 1))
    }
}
