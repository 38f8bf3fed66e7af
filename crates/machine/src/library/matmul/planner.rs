//! The ways to cut a matrix product, and a quick estimate of each.

use super::codelet::fastest;
use super::grid::{Grid, K, M, N};
use crate::diagnostic::counted;
use crate::library::product::partials;
use crate::library::product::precision::Precision;
use crate::library::product::search::{
    Candidate, Chosen, Estimate, Ranking, SERIAL_PASSES, block_lengths, check_choice, room_beside,
};
use crate::limits;
use crate::numeric::{DType, TensorType};
use crate::prelude::*;
use crate::tiles::{Builder, ProductSplit, Target, View, exchange_cycles};
use alloc::rc::Rc;

const AXES: [char; 4] = ['g', 'm', 'k', 'n'];

/// How a product is cut: over tiles, and along one axis into passes that run in turn.
#[derive(Clone, Copy)]
pub struct Partition {
    /// Of a full pass.
    pub(super) grid: Grid,
    pub(super) serial_axis: usize,
    /// The whole length of that axis.
    length: usize,
    estimate: Estimate,
}

/// Whether a product has the whole machine, and that has ample room for the program.
fn has_room_to_choose(builder: &Builder) -> bool {
    let target = builder.target();
    builder.tiles.len() == target.tiles() as usize && builder.enough_ipus <= target.ipus()
}

/// Splits that spare the links need more memory, so where that is short the tiles count as one IPU.
fn costed_on(builder: &Builder) -> Target {
    let target = *builder.target();
    let as_one = target.resized(1, target.tiles()).ok();
    as_one.filter(|_| !has_room_to_choose(builder)).unwrap_or(target)
}

struct Search<'a> {
    builder: &'a Builder,
    sizes: [usize; 4],
    precision: Precision,
    found: Vec<Partition>,
}

impl Search<'_> {
    fn operand_bytes(&self) -> u64 {
        let [g, m, k, n] = self.sizes.map(|size| size as u64);
        g * (m * k + k * n + m * n) * self.precision.input.size() as u64
    }

    /// Whole chips would gain less than their links cost, so no more are taken than the program needs.
    /// Parts of chips may gain more.
    fn tile_counts(&self) -> Vec<usize> {
        let (target, all) = (self.builder.target(), self.builder.tiles.len());
        if !has_room_to_choose(self.builder) {
            return vec![all];
        }
        let enough = (self.builder.enough_ipus * target.tiles_per_ipu()) as usize;
        let doubled = |&tiles: &usize| {
            let more = all.min(2 * tiles);
            (tiles < all && more <= target.chip().tiles as usize).then_some(more)
        };
        core::iter::successors(Some(enough), doubled).collect()
    }

    /// Each pass takes `each` indices of the serial axis.
    fn try_passes(&mut self, serial_axis: usize, each: usize) {
        self.tile_counts().into_iter().for_each(|tiles| self.try_on(tiles, serial_axis, each));
    }

    fn try_on(&mut self, tiles: usize, serial_axis: usize, each: usize) {
        let precision = self.precision;
        let target = &costed_on(self.builder);
        let chip = target.chip();
        let k_grain = precision.k_grain();
        let lanes = precision.input.vector_width().min(4);
        let n_grains = [lanes, precision.columns(chip).unwrap_or(1) as usize];
        let mut sizes = self.sizes;
        let length = core::mem::replace(&mut sizes[serial_axis], each);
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
                    let grid = Grid { sizes, block, parts, precision, first_tile: 0 };
                    self.found.push(Partition::costed(target, grid, serial_axis, length));
                }
            }
        }
    }

    fn ranking(mut self) -> Ranking<Partition> {
        let room = room_beside(self.builder, self.operand_bytes());
        if let Some((letter, passes)) = self.builder.choice.serial {
            let axis = [M, N].into_iter().find(|&axis| AXES[axis] == letter).unwrap_or(K);
            self.try_passes(axis, self.sizes[axis].div_ceil(passes));
            return Ranking::new(self.found, room);
        }
        self.try_passes(K, self.sizes[K]);
        let fastest = self.found.iter().min_by_key(|found| found.estimate.cycles);
        if fastest.is_some_and(|fastest| fastest.estimate.bytes > room) {
            for axis in [N, K, M] {
                let length = self.sizes[axis];
                let lengths =
                    SERIAL_PASSES.map(|passes| length.div_ceil(passes).next_multiple_of(8));
                for each in lengths.into_iter().filter(|&each| each < length) {
                    self.try_passes(axis, each);
                }
            }
        }
        Ranking::new(self.found, room)
    }
}

impl Partition {
    /// The left operand is taken to lie anywhere, and the right one where the product wants it.
    fn costed(target: &Target, grid: Grid, serial_axis: usize, length: usize) -> Self {
        let [g, m, k, n] = grid.block.map(|size| size as u64);
        let parts = grid.parts.map(|parts| parts as u64);
        let left = if parts == [1; 4] { 0 } else { g * m * k };
        let size = grid.precision.input.size() as u64;
        let received = (left + g * k * n * (parts[M] - 1) / parts[M]) * size;
        let paired = if parts[N].is_multiple_of(2) { left * size } else { 0 };
        let multiplying = exchange_cycles(received - paired / 2)
            + grid.sharing_cycles(target, N, left * size)
            + grid.sharing_cycles(target, M, g * k * n * size)
            + fastest(target.chip(), grid.block, grid.precision).0;
        let mut finishing = partials::estimate(grid.precision, g * m * n, parts[K]);
        let partial_bytes = g * m * n * grid.precision.partials.size() as u64;
        finishing.cycles += grid.sharing_cycles(target, K, partial_bytes);
        let kept = if finishing.cycles > 0 { partial_bytes } else { 0 };
        let passes = length.div_ceil(grid.sizes[serial_axis]) as u64;
        let cycles =
            passes * multiplying + finishing.cycles * if serial_axis == K { 1 } else { passes };
        let estimate = Estimate { cycles, bytes: kept + received.max(finishing.bytes) };
        Self { grid, serial_axis, length, estimate }
    }

    /// A split that the search did not come to, in blocks that are as even as they can be.
    fn cut_as(
        builder: &Builder,
        whole: [usize; 4],
        precision: Precision,
        split: ProductSplit,
    ) -> Result<Self> {
        let is_plain = split.field == [1; 3] && split.kernel == [1; 3] && !split.expand;
        ensure!(
            is_plain,
            "it is no convolution, so its split has no `field`, `kernel` or `expand`"
        );
        let parts = [split.g, split.m, split.k, split.n];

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
        let grid = Grid { sizes, block, parts: actual, precision, first_tile: 0 };
        let found = Self::costed(&costed_on(builder), grid, serial_axis, whole[serial_axis]);
        if actual != parts || found.passes().count() != split.passes {
            let [g, m, k, n] = whole;
            let fault =
                error!("its split would leave parts of {g} × [{m}, {k}] by [{k}, {n}] empty");
            return Err(fault.with_hint(format!("the nearest that would do is {}", found.label())));
        }
        TensorType::new(precision.partials, [sizes[0], sizes[M], sizes[N], parts[K]])
            .checked()
            .map_err(|fault| fault.about("its partials"))?;
        Ok(found)
    }

    /// No size may be 0.
    pub fn choose(
        builder: &mut Builder,
        sizes: [usize; 4],
        dtype: DType,
    ) -> Result<Rc<Chosen<Self>>> {
        let key = sizes.map(|size| size as i64);
        builder.choose_once(&key, dtype, |builder| {
            let precision = Precision::of(builder, dtype);
            check_choice(builder, precision)?;
            let search = Search { builder, sizes, precision, found: Vec::new() };
            let ranking = builder.rank_once(&key, dtype, || search.ranking())?;
            let asked =
                ranking.asked(builder, |split| Self::cut_as(builder, sizes, precision, split))?;
            Ok(ranking.choose(builder, precision, asked))
        })
    }

    /// On the tiles where its right operand starts, if it has one yet.
    pub fn placed(mut self, builder: &Builder, right: Option<&View>) -> Self {
        let count = self.grid.parts.iter().product();
        self.grid.first_tile =
            right.map_or(builder.tiles.start, |b| builder.first_tile_for(b, count));
        self
    }

    pub fn work(&self) -> String {
        let [g, m, k, n] = self.grid.block;
        let tiles = counted(self.grid.parts.iter().product(), "tile");
        format!("Each of {tiles} multiplies {g} × [{m}, {k}] by [{k}, {n}]")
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

impl Candidate for Partition {
    fn estimate(&self) -> Estimate {
        self.estimate
    }

    fn split(&self) -> ProductSplit {
        let [g, m, k, n] = self.grid.parts;
        let passes = self.passes().count();
        let serial = (passes > 1).then_some(AXES[self.serial_axis]);
        ProductSplit { g, m, k, n, passes, serial, ..ProductSplit::default() }
    }

    fn label(&self) -> String {
        let ProductSplit { g, m, k, n, passes, .. } = self.split();
        let groups = if self.grid.sizes[0] > 1 { format!("G/{g} ") } else { String::new() };
        let serial =
            format!(", in {passes} passes over {}", AXES[self.serial_axis].to_ascii_uppercase());
        format!("{groups}M/{m} K/{k} N/{n}{}", if passes > 1 { &serial } else { "" })
    }
}
