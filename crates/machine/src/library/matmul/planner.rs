//! The ways to cut a matrix product, and a quick estimate of each.

use super::codelet::{K_GRAIN_BYTES, MatMul};
use super::grid::{Grid, K, M, N};
use crate::diagnostic::counted;
use crate::library::product::partials;
use crate::library::product::search::{
    Candidate, Chosen, Estimate, Ranking, SERIAL_PASSES, block_lengths, check_choice, room_beside,
};
use crate::limits;
use crate::numeric::{DType, TensorType};
use crate::prelude::*;
use crate::tiles::{Builder, Chip, ProductSplit, exchange_cycles};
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

    fn ranking(mut self) -> Ranking<Partition> {
        let [g, m, k, n] = self.sizes.map(|size| size as u64);
        let room =
            room_beside(self.builder, g * (m * k + k * n + m * n) * self.dtype.size() as u64);
        self.try_passes(K, 1);
        let fastest = self.found.iter().min_by_key(|found| found.estimate.cycles);
        if fastest.is_some_and(|fastest| fastest.estimate.bytes > room) {
            for axis in [N, K, M] {
                SERIAL_PASSES.into_iter().for_each(|passes| self.try_passes(axis, passes));
            }
        }
        Ranking::new(self.found, room)
    }
}

impl Partition {
    /// The left operand is taken to lie anywhere, and the right one where the product wants it.
    fn costed(chip: &Chip, grid: Grid, serial_axis: usize, length: usize) -> Self {
        let [g, m, k, n] = grid.block.map(|size| size as u64);
        let parts = grid.parts.map(|parts| parts as u64);
        let left = if parts == [1; 4] { 0 } else { g * m * k };
        let received = (left + g * k * n * (parts[M] - 1) / parts[M]) * grid.dtype.size() as u64;
        let multiplying = exchange_cycles(received)
            + MatMul::new(chip, grid.block, grid.dtype, false).cycles(chip);
        let finishing = partials::estimate(grid.dtype, g * m * n, parts[K]);
        let kept =
            if finishing.cycles > 0 { g * m * n * grid.dtype.partials().size() as u64 } else { 0 };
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
        dtype: DType,
        split: ProductSplit,
    ) -> Result<Self> {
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

    /// No size may be 0.
    pub fn choose(
        builder: &mut Builder,
        sizes: [usize; 4],
        dtype: DType,
    ) -> Result<Rc<Chosen<Self>>> {
        builder.choose_once(&sizes, dtype, |builder| {
            check_choice(builder, dtype)?;
            let ranking = Search { builder, sizes, dtype, found: Vec::new() }.ranking();
            ranking.choose(builder, dtype, |split| Self::cut_as(builder, sizes, dtype, split))
        })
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
        ProductSplit { g, m, k, n, passes, serial: (passes > 1).then_some(AXES[self.serial_axis]) }
    }

    fn label(&self) -> String {
        let ProductSplit { g, m, k, n, passes, .. } = self.split();
        let groups = if self.grid.sizes[0] > 1 { format!("G/{g} ") } else { String::new() };
        let serial =
            format!(", in {passes} passes over {}", AXES[self.serial_axis].to_ascii_uppercase());
        format!("{groups}M/{m} K/{k} N/{n}{}", if passes > 1 { &serial } else { "" })
    }
}
