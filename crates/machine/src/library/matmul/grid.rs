//! One pass of a product: a block for each tile, and the step that multiplies them.

use super::codelet::MatMul;
use crate::library::blocking::Blocking;
use crate::library::product::partials::{Sums, shares};
use crate::library::product::precision::{Precision, Summing};
use crate::numeric::DType;
use crate::prelude::*;
use crate::tiles::{Builder, Codelet, ComputeSet, Target, View, link_cycles};

/// The axes of a product, in the order in which its sizes are listed after the groups.
pub const M: usize = 1;
pub const K: usize = 2;
pub const N: usize = 3;

/// Sizes are in the order G, M, K, N.
#[derive(Clone, Copy)]
pub(super) struct Grid {
    pub sizes: [usize; 4],
    pub block: [usize; 4],
    /// The tiles along each axis. A short last pass leaves some of them idle.
    pub parts: [usize; 4],
    pub precision: Precision,
    pub first_tile: u32,
}

impl Grid {
    /// Partners differ along N, so that they can take their block of A together.
    fn tile(&self, index: [usize; 4]) -> u32 {
        let number =
            [0, M, K, N].iter().fold(0, |tile, &axis| tile * self.parts[axis] + index[axis]);
        self.first_tile + number as u32
    }

    /// What the links add when the tiles that differ only along an axis share a block of these bytes.
    pub fn sharing_cycles(&self, target: &Target, axis: usize, bytes: u64) -> u64 {
        let per_ipu = u64::from(target.tiles_per_ipu());
        let sharers = self.parts[axis] as u64;
        let spanned = self.parts[axis..].iter().product::<usize>() as u64;
        let ipus = spanned.div_ceil(per_ipu);
        let sharing_ipus = ipus.min(sharers);
        let blocks_on_ipu = (per_ipu * sharing_ipus).div_ceil(sharers);
        // Partials are all different, and each goes to just one tile.
        let copies = if axis == K { per_ipu } else { blocks_on_ipu };
        link_cycles(target, ipus, copies * bytes * (sharing_ipus - 1) / sharing_ipus)
    }

    fn blocking(&self, axes: [usize; 3]) -> Blocking<3> {
        Blocking::new(axes.map(|axis| self.sizes[axis]), axes.map(|axis| self.block[axis]))
    }

    pub fn sums(self) -> Sums<3, impl Fn([usize; 3], usize) -> u32> {
        let tile = move |[g, m, n]: [usize; 3], k| self.tile([g, m, k, n]);
        Sums { blocks: self.blocking([0, M, N]), parts: self.parts[K], tile }
    }

    /// A variable over three of the axes. Each block is shared out between the tiles that use it.
    pub fn shared_variable(
        &self,
        builder: &mut Builder,
        name: &str,
        dtype: DType,
        axes: [usize; 3],
    ) -> View {
        let other = M + K + N - axes.iter().sum::<usize>();
        self.blocking(axes).variable(builder, name, dtype, |cell| {
            let mut index = [0; 4];
            axes.into_iter().zip(cell.index).for_each(|(axis, at)| index[axis] = at);
            shares(dtype, self.parts[other], cell.range.len()).enumerate().map(
                move |(user, share)| {
                    index[other] = user;
                    (self.tile(index), share.len())
                },
            )
        })
    }

    /// The operands may be shorter along K than the grid is.
    pub fn multiply(
        &self,
        builder: &mut Builder,
        [a, b]: [&View; 2],
        scales: Option<&View>,
        partials: &View,
        accumulates: bool,
    ) {
        let summed = a.shape()[2];
        let mut own = *self;
        own.sizes[K] = summed;
        let left = own.blocking([0, M, K]);
        let right = own.blocking([0, K, N]);
        let sums = self.sums();
        let mut set = ComputeSet::new("multiply blocks");
        let [from_a, from_b, to] =
            [&a.reorder(&left.order()), &b.reorder(&right.order()), partials]
                .map(|view| set.operand(view));
        let scales = scales.map(|scales| (set.operand(scales), 0..scales.len()));
        let summing =
            Summing { precision: self.precision, accumulates, is_scaled: scales.is_some() };
        let chip = builder.target().chip();
        let mut codelets = hashbrown::HashMap::<[usize; 4], Arc<dyn Codelet>>::new();
        // In the tiles' order, vertices that share a block of A follow each other, and the host widens it once.
        let mut sharers = vec![Vec::new(); self.parts[0] * self.parts[M] * self.parts[K]];
        for cell in sums.blocks.cells() {
            let [g, m, _] = cell.index;
            for k in 0..summed.div_ceil(self.block[K]) {
                sharers[(g * self.parts[M] + m) * self.parts[K] + k].push((cell.clone(), k));
            }
        }
        for (cell, at_k) in sharers.into_iter().flatten() {
            let [at_g, at_m, at_n] = cell.index;
            let [g, m, n] = cell.extents;
            let k = self.block[K].min(summed - at_k * self.block[K]);
            let sizes = [g, m, k, n];
            let codelet = codelets
                .entry(sizes)
                .or_insert_with(|| Arc::new(MatMul::new(chip, sizes, summing)));
            let factors = [
                (from_a, left.range([at_g, at_m, at_k])),
                (from_b, right.range([at_g, at_k, at_n])),
            ];
            let edges =
                factors.into_iter().chain(scales.clone()).chain([(to, sums.range(&cell, at_k))]);
            set.add(self.tile([at_g, at_m, at_k, at_n]), codelet, edges);
        }
        builder.execute(set);
    }
}
