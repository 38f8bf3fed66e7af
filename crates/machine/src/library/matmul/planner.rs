//! Searches the ways to cut a product, and takes the cheapest whose temporaries fit.

use super::codelet::{K_GRAIN_BYTES, MatMul};
use super::grid::Grid;
use super::sum::SumPartials;
use super::{K, M, N};
use crate::diagnostic::{byte_size, counted};
use crate::limits;
use crate::numeric::DType;
use crate::numeric::TensorType;
use crate::prelude::*;
use crate::tiles::{Builder, Chip, Choice, exchange_cycles};
use crate::tiles::{NodeChoice, ProductSplit};

/// The share of a tile that temporaries may take, unless another is chosen.
const AVAILABLE_MEMORY: f64 = 0.6;
const AXES: [char; 4] = ['g', 'm', 'k', 'n'];
const SERIAL_PASSES: [usize; 10] = [2, 3, 4, 6, 8, 12, 16, 24, 32, 64];
const RUNNERS_UP: usize = 4;

/// How a product is cut: over tiles, and along one axis into passes that run in turn.
#[derive(Clone, Copy)]
pub struct Partition {
    /// Of a full pass.
    pub(super) grid: Grid,
    pub(super) serial_axis: usize,
    /// The whole length of that axis.
    length: usize,
    cycles: u64,
    /// Temporaries on the busiest tile.
    bytes: u64,
}

/// Block lengths worth trying for an axis: whole grains, each about a sixth below the last.
fn block_lengths(size: usize, grains: &[usize], most_parts: usize) -> Vec<usize> {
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

struct Search<'a> {
    builder: &'a Builder,
    sizes: [usize; 4],
    dtype: DType,
    found: Vec<Partition>,
}

impl Search<'_> {
    fn try_passes(&mut self, serial_axis: usize, passes: usize) {
        let (dtype, tiles, length) =
            (self.dtype, self.builder.tiles.len(), self.sizes[serial_axis]);
        let (chip, k_grain) = (self.builder.target().chip(), K_GRAIN_BYTES / dtype.size());
        let n_grains =
            [dtype.vector_width(), MatMul::columns_a_pass(chip, dtype).unwrap_or(1) as usize];
        let mut sizes = self.sizes;
        sizes[serial_axis] = length.div_ceil(passes).next_multiple_of(8).min(length);
        if passes > 1 && sizes[serial_axis] == length {
            return;
        }
        let [g, m, k, n] = sizes;
        let most_partials = (limits::ELEMENTS / 4 / (g * m * n)).max(1);
        for g_block in block_lengths(g, &[1], tiles) {
            let tiles = tiles / g.div_ceil(g_block);
            for k_block in block_lengths(k, &[k_grain], tiles.min(most_partials)) {
                let tiles = tiles / k.div_ceil(k_block);
                for n_block in block_lengths(n, &n_grains, tiles) {
                    let block =
                        [g_block, m.div_ceil(tiles / n.div_ceil(n_block)), k_block, n_block];
                    let parts = core::array::from_fn(|axis| sizes[axis].div_ceil(block[axis]));
                    let grid =
                        Grid { sizes, block, parts, dtype, first_tile: self.builder.tiles.start };
                    self.found.push(Partition::costed(chip, grid, serial_axis, length));
                }
            }
        }
    }

    /// The room for temporaries. Nothing is gained by saving any if the operands alone do not fit.
    fn bound(&self) -> u64 {
        let ([g, m, k, n], tile) =
            (self.sizes.map(|size| size as u64), self.builder.target().chip().bytes_per_tile);
        let operands = g * (m * k + k * n + m * n) * self.dtype.size() as u64
            / self.builder.tiles.len() as u64;
        match (tile - tile / 32).checked_sub(operands) {
            Some(room @ 1..) => {
                room.min((tile as f64 * available_memory(self.builder)) as u64).max(1)
            }
            _ => u64::MAX,
        }
    }

    /// Every candidate with the cheapest first, and the least doubling of the bound that one meets.
    fn ranked(builder: &Builder, sizes: [usize; 4], dtype: DType) -> (Vec<Partition>, u64) {
        let mut search = Search { builder, sizes, dtype, found: Vec::new() };
        let mut bound = search.bound();
        search.try_passes(K, 1);
        if search
            .found
            .iter()
            .min_by_key(|found| found.cycles)
            .is_some_and(|best| best.bytes > bound)
        {
            for axis in [N, K, M] {
                SERIAL_PASSES.into_iter().for_each(|passes| search.try_passes(axis, passes));
            }
        }
        while search.found.iter().all(|found| found.bytes > bound) {
            bound = bound.saturating_mul(2);
        }
        search.found.sort_by_key(|found| found.cycles);
        (search.found, bound)
    }
}

impl Partition {
    /// The left operand is taken to lie anywhere, and the right one where the product wants it.
    fn costed(chip: &Chip, grid: Grid, serial_axis: usize, length: usize) -> Self {
        let ([g, m, k, n], parts) =
            (grid.block.map(|size| size as u64), grid.parts.map(|parts| parts as u64));
        let [size, partial_size] =
            [grid.dtype, grid.dtype.partials()].map(|dtype| dtype.size() as u64);
        let left = if parts == [1; 4] { 0 } else { g * m * k };
        let received = (left + g * k * n * (parts[M] - 1) / parts[M]) * size;
        let multiplying = exchange_cycles(received)
            + MatMul::new(chip, grid.block, grid.dtype, false).cycles(chip);

        let partials =
            if parts[K] > 1 || size != partial_size { g * m * n * partial_size } else { 0 };
        let gathered = partials * (parts[K] - 1) / parts[K];
        let finishing = match partials {
            0 => 0,
            _ => {
                exchange_cycles(gathered)
                    + SumPartials::cycles(parts[K], (g * m * n).div_ceil(parts[K]))
            }
        };
        let passes = length.div_ceil(grid.sizes[serial_axis]) as u64;
        let cycles = passes * multiplying + finishing * if serial_axis == K { 1 } else { passes };
        Self { grid, serial_axis, length, cycles, bytes: partials + received.max(gathered) }
    }

    fn split(&self) -> ProductSplit {
        let [g, m, k, n] = self.grid.parts;
        let passes = self.passes().count();
        ProductSplit { g, m, k, n, passes, serial: (passes > 1).then_some(AXES[self.serial_axis]) }
    }

    /// A split that the search did not come to, in blocks that are as even as they can be.
    fn cut_as(
        builder: &Builder,
        whole: [usize; 4],
        dtype: DType,
        split: ProductSplit,
    ) -> Result<Self> {
        let parts = [split.g, split.m, split.k, split.n];
        ensure!(
            !parts.contains(&0) && split.passes > 0,
            "its split has a 0, but each count must be 1 or more"
        );
        let tiles = builder.tiles.len();
        let needed = parts.into_iter().fold(1, usize::saturating_mul);
        ensure!(needed <= tiles, "its split takes {needed} tiles, but it has {tiles}");
        let most = SERIAL_PASSES[SERIAL_PASSES.len() - 1];
        ensure!(
            split.passes <= most,
            "its split's {} passes are past the limit of {most}",
            split.passes
        );
        let serial_axis = match (
            split.passes,
            [M, K, N].into_iter().find(|&axis| Some(AXES[axis]) == split.serial),
        ) {
            (1, _) => K,
            (_, axis) => axis
                .ok_or_else(|| error!("its split has passes, so its `serial` must be m, k or n"))?,
        };
        let mut sizes = whole;
        sizes[serial_axis] = whole[serial_axis].div_ceil(split.passes);
        let block = core::array::from_fn(|axis| sizes[axis].div_ceil(parts[axis]));
        let actual = core::array::from_fn(|axis| sizes[axis].div_ceil(block[axis]));
        let grid = Grid { sizes, block, parts: actual, dtype, first_tile: builder.tiles.start };
        let found = Self::costed(builder.target().chip(), grid, serial_axis, whole[serial_axis]);
        if actual != parts || found.passes().count() != split.passes {
            let [g, m, k, n] = whole;
            let fault =
                error!("its split would leave parts of {g} × [{m}, {k}] by [{k}, {n}] empty");
            return Err(fault.with_hint(format!("the nearest that would do is {}", found.label())));
        }
        TensorType::new(dtype.partials(), [sizes[0], sizes[M], sizes[N], parts[K]])
            .checked()
            .map_err(|fault| fault.about("its partials"))?;
        Ok(found)
    }

    /// The split that was chosen, or else the cheapest that fits.
    fn taken(
        builder: &Builder,
        sizes: [usize; 4],
        dtype: DType,
        ranked: &[Self],
        bound: u64,
    ) -> Result<Self> {
        let fitting = ranked.iter().filter(|found| found.bytes <= bound);
        let mut best_first = fitting.chain(ranked).copied();
        match builder.choice.split {
            Some(split) => best_first
                .find(|found| found.split() == split)
                .map_or_else(|| Self::cut_as(builder, sizes, dtype, split), Ok),
            None => Ok(best_first.next().unwrap_or(ranked[0])),
        }
    }

    /// No size may be 0.
    pub fn choose(builder: &Builder, sizes: [usize; 4], dtype: DType) -> Result<Self> {
        let (ranked, bound) = Search::ranked(builder, sizes, dtype);
        Self::taken(builder, sizes, dtype, &ranked, bound)
    }

    pub(super) fn choose_and_record(
        builder: &mut Builder,
        sizes: [usize; 4],
        dtype: DType,
    ) -> Result<Self> {
        let (ranked, bound) = Search::ranked(builder, sizes, dtype);
        let best = Self::taken(builder, sizes, dtype, &ranked, bound)?;

        let mut seen = hashbrown::HashSet::<_>::new();
        let fitting = ranked.iter().filter(|found| found.bytes <= bound);
        let is_cheapest =
            fitting.clone().next().is_some_and(|cheapest| cheapest.split() == best.split());
        let listed = [&best]
            .into_iter()
            .chain(fitting)
            .filter(|found| seen.insert(found.split()))
            .take(1 + RUNNERS_UP);
        let fastest = &ranked[0];

        let [g, m, k, n] = best.grid.block;
        let tried = counted(ranked.len(), "split");
        let cause = match fastest.bytes > bound {
            _ if !is_cheapest => "This split was chosen over the planner's".into(),
            true => format!(
                "Of {tried} tried, this has the fewest estimated cycles that needs at most {} of temporaries on a tile",
                byte_size(bound)
            ),
            false => format!("Of {tried} tried, this has the fewest estimated cycles"),
        };
        let tiles = counted(best.grid.parts.iter().product(), "tile");
        let reason = format!("Each of {tiles} multiplies {g} × [{m}, {k}] by [{k}, {n}]. {cause}.");
        let too_large = Some(fastest).filter(|fastest| fastest.bytes > bound);
        let choices = listed.chain(too_large).map(|found| Choice {
            label: found.label(),
            cycles: found.cycles,
            temporary_bytes: found.bytes,
            fits: found.bytes <= bound,
        });
        let taken = NodeChoice {
            partials: Some(dtype.partials().name().into()),
            available_memory: Some(available_memory(builder)),
            split: Some(best.split()),
            ..NodeChoice::default()
        };
        builder.decide_strategy(taken, reason, choices.collect());
        Ok(best)
    }

    fn label(&self) -> String {
        let ([g, m, k, n], passes) = (self.grid.parts, self.passes().count());
        let groups = if self.grid.sizes[0] > 1 { format!("G/{g} ") } else { String::new() };
        let serial =
            format!(", in {passes} passes over {}", ["G", "M", "K", "N"][self.serial_axis]);
        format!("{groups}M/{m} K/{k} N/{n}{}", if passes > 1 { &serial } else { "" })
    }

    /// Each pass's part of the serial axis, and its grid.
    pub(super) fn passes(&self) -> impl Iterator<Item = (Range<usize>, Grid)> + use<> {
        let Self { mut grid, serial_axis, length, .. } = *self;
        let each = grid.sizes[serial_axis];
        (0..length).step_by(each).map(move |start| {
            grid.sizes[serial_axis] = each.min(length - start);
            (start..start + grid.sizes[serial_axis], grid)
        })
    }
}
