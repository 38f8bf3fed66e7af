//! The variables and steps of a convolution that has been cut.

use super::codelet::Convolve;
use super::partition::Partition;
use crate::library::blocking::{Blocking, Cell};
use crate::library::product::extras::Extras;
use crate::library::product::partials::{Sums, shares};
use crate::library::product::precision::Summing;
use crate::library::window::halos::Halos;
use crate::library::window::shape::{
    AXES, BATCH, FIELD, GROUPS, INPUTS, KERNEL, OUTPUTS, Shape, Sizes, WEIGHT_AXES, of_result,
};
use crate::numeric::DType;
use crate::prelude::*;
use crate::tiles::{Builder, Codelet, ComputeSet, View};
use hashbrown::HashMap;

const SUMMED: [usize; 4] = [KERNEL[0], KERNEL[1], KERNEL[2], INPUTS];

/// A partition, on its tiles.
pub struct Grid {
    partition: Partition,
    parts: Sizes,
    first_tile: u32,
}

impl Grid {
    /// On the tiles where the weights start, if they have a place yet.
    pub fn new(builder: &Builder, partition: Partition, weights: Option<&View>) -> Self {
        let parts = partition.parts();
        let count = parts.iter().product();
        let first_tile = weights.map_or(builder.tiles.start, |w| builder.first_tile_for(w, count));
        Self { partition, parts, first_tile }
    }

    /// Partners differ in their output channels, so that they can take their halo together.
    fn tile(&self, index: &Sizes) -> u32 {
        let order = (0..OUTPUTS).chain(SUMMED).chain([OUTPUTS]);
        self.first_tile + order.fold(0, |tile, axis| tile * self.parts[axis] + index[axis]) as u32
    }

    /// The place in the grid that has some indices along some axes, and is number `rest` along the others.
    fn index(&self, axes: [usize; 6], given: [usize; 6], mut rest: usize) -> Sizes {
        let mut index = [0; AXES];
        // Most axes are not cut, and a division is slow.
        for axis in (0..AXES).rev().filter(|&axis| self.parts[axis] > 1) {
            index[axis] = match axes.iter().position(|&own| own == axis) {
                Some(number) => given[number] % self.parts[axis],
                None => {
                    let at = rest % self.parts[axis];
                    rest /= self.parts[axis];
                    at
                }
            };
        }
        index
    }

    /// A variable in which each block is shared out between the tiles that use it.
    fn shared(
        &self,
        builder: &mut Builder,
        dtype: DType,
        axes: [usize; 6],
        blocks: &Blocking<6>,
    ) -> View {
        let users =
            (0..AXES).filter(|axis| !axes.contains(axis)).map(|axis| self.parts[axis]).product();
        blocks.variable(builder, "operand", dtype, |cell| {
            let shares = shares(dtype, users, cell.range.len()).enumerate();
            shares.map(move |(user, share)| {
                (self.tile(&self.index(axes, cell.index, user)), share.len())
            })
        })
    }

    fn sizes_in(&self, pass: &Range<usize>) -> Sizes {
        let mut sizes = self.partition.pass.sizes;
        sizes[self.partition.pass.axis] = pass.len();
        sizes
    }

    fn weight_blocks(&self, sizes: &Sizes) -> Blocking<6> {
        Blocking::new(
            WEIGHT_AXES.map(|axis| sizes[axis]),
            WEIGHT_AXES.map(|axis| self.partition.block[axis]),
        )
    }

    /// Where the weights' axes have the serial one, if they do.
    fn serial_weight_axis(&self) -> Option<usize> {
        WEIGHT_AXES.iter().position(|&axis| axis == self.partition.pass.axis)
    }

    pub fn weights(&self, builder: &mut Builder, dtype: DType) -> View {
        let pass = self.partition.pass;
        let mut variable =
            |sizes: &Sizes| self.shared(builder, dtype, WEIGHT_AXES, &self.weight_blocks(sizes));
        let Some(axis) = self.serial_weight_axis() else { return variable(&pass.sizes) };
        let parts: Vec<_> = pass.ranges().map(|range| variable(&self.sizes_in(&range))).collect();
        View::concat(&parts, axis)
    }

    /// Each element lies on a tile that reads it, so that only halos need travel.
    pub fn input(&self, builder: &mut Builder, dtype: DType) -> View {
        let Partition { pass, mut block, .. } = self.partition;
        for (axis, slide) in FIELD.into_iter().zip(pass.shape.field) {
            block[axis] =
                (block[axis] as u64 * slide.input as u64).div_ceil(slide.output as u64) as usize;
        }
        let axes = [BATCH, FIELD[0], FIELD[1], FIELD[2], GROUPS, INPUTS];
        self.shared(
            builder,
            dtype,
            axes,
            &Blocking::new(pass.shape.input(), axes.map(|axis| block[axis])),
        )
    }

    fn sums(&self, sizes: &Sizes) -> Sums<6, impl Fn([usize; 6], usize) -> u32> {
        let blocks = Blocking::new(of_result(sizes), of_result(&self.partition.block));
        let tile = |index, part| self.tile(&self.index([0, 1, 2, 3, 4, 5], index, part));
        Sums { blocks, parts: SUMMED.map(|axis| self.parts[axis]).iter().product(), tile }
    }

    /// The range of each axis that one part of a block has in a pass. A short pass may leave it none.
    fn ranges(
        &self,
        pass: &Range<usize>,
        cell: &Cell<6>,
        part: usize,
    ) -> (Sizes, [Range<usize>; AXES]) {
        let index = self.index([0, 1, 2, 3, 4, 5], cell.index, part);
        let sizes = self.sizes_in(pass);
        let ranges = core::array::from_fn(|axis| {
            let first = if axis == self.partition.pass.axis { pass.start } else { 0 };
            let start = index[axis] * self.partition.block[axis];
            first + start..first + sizes[axis].min(start + self.partition.block[axis])
        });
        (index, ranges)
    }

    fn multiply(
        &self,
        builder: &mut Builder,
        [x, w]: [&View; 2],
        scales: Option<&View>,
        partials: &View,
        pass: &Range<usize>,
    ) -> Result<()> {
        let sizes = self.sizes_in(pass);
        let sums = self.sums(&sizes);
        let weights = self.weight_blocks(&sizes);
        let accumulates = self.partition.pass.axis == INPUTS && pass.start > 0;
        let mut halos = Halos::of(x);
        // In the tiles' order, vertices that share a halo follow each other, and the host lays it out once.
        let mut vertices = vec![None; self.parts.iter().product()];
        for cell in sums.blocks.cells() {
            for part in 0..sums.parts {
                let (index, ranges) = self.ranges(pass, &cell, part);
                if !ranges[INPUTS].is_empty() {
                    let (halo, shape) = self.partition.pass.shape.part(&ranges);
                    let own_weights = weights.range(WEIGHT_AXES.map(|axis| index[axis]));
                    let tile = self.tile(&index);
                    let fields = [halos.place(halo), own_weights, sums.range(&cell, part)];
                    vertices[(tile - self.first_tile) as usize] = Some((tile, shape, fields));
                }
            }
        }
        let w = self.serial_weight_axis().map_or(w.clone(), |axis| w.slice(axis, pass.clone()));
        let mut set = ComputeSet::new("convolve blocks");
        let halos = halos.joined()?;
        let [from_x, from_w, to] =
            [&halos, &w.reorder(&weights.order()), partials].map(|view| set.operand(view));
        let scales = scales.map(|scales| (set.operand(scales), 0..scales.len()));
        let precision = self.partition.precision;
        let summing = Summing { precision, accumulates, is_scaled: scales.is_some() };
        let mut codelets = HashMap::<Shape, Arc<dyn Codelet>>::new();
        for (tile, shape, [halo, weights, sums]) in vertices.into_iter().flatten() {
            let vertex = || Arc::new(Convolve::new(builder.target().chip(), shape, summing)) as _;
            let factors = [(from_x, halo), (from_w, weights)];
            let edges = factors.into_iter().chain(scales.clone()).chain([(to, sums)]);
            set.add(tile, codelets.entry(shape).or_insert_with(vertex), edges);
        }
        builder.execute(set);
        Ok(())
    }

    pub fn convolve(
        &self,
        builder: &mut Builder,
        name: &str,
        factors: [&View; 2],
        extras: &Extras,
        dtype: DType,
    ) -> Result<View> {
        let Partition { pass, precision, .. } = self.partition;
        let passes: Vec<_> = pass.ranges().collect();
        let mut results = Vec::new();
        for together in passes.chunks(if pass.axis == INPUTS { passes.len() } else { 1 }) {
            let sizes = self.sizes_in(&together[0]);
            let sums = self.sums(&sizes);
            let partials = sums.partials(builder, name, precision.partials, dtype);
            for range in together {
                self.multiply(builder, factors, extras.scales.as_ref(), &partials, range)?;
            }
            let extras = extras.seen(|addend| match pass.axis {
                INPUTS => addend.clone(),
                axis => addend.slice(axis, together[0].clone()),
            });
            results.push(sums.finish(builder, name, &partials, dtype, &extras));
        }
        Ok(View::concat(&results, pass.axis.min(OUTPUTS)))
    }
}
