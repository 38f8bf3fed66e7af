//! Which tiles run a vertex, and which block of a tensor each of them has.

use std::ops::Range;
use tilescope_core::diagnostic::{Result, counted};
use tilescope_core::error;
use tilescope_core::numeric::{DType, TensorType};
use tilescope_core::tiles::pattern::Pattern;
use tilescope_core::tiles::{Builder, View};

#[derive(Clone, Debug)]
pub struct Cut {
    /// With none, it takes as many of its op's tiles as it has work for.
    pub listed: Option<Vec<u32>>,
    /// Of the one or two leading axes that are cut.
    pub sizes: Vec<usize>,
    /// The last of those is cut at multiples of this, so that no SIMD element is broken.
    pub grain: usize,
}

/// One tile's block.
pub struct Part {
    pub tile: u32,
    /// For each axis that is cut.
    pub ranges: Vec<Range<usize>>,
}

impl Part {
    pub fn of(&self, view: &View) -> View {
        let others = view.shape()[self.ranges.len()..].iter().map(|&size| 0..size);
        view.crop(&Vec::from_iter(self.ranges.iter().cloned().chain(others)))
    }
}

/// The first pieces are longer by one, if the count does not divide the length.
fn piece(length: usize, count: usize, index: usize) -> Range<usize> {
    let start = |index: usize| index * (length / count) + index.min(length % count);
    start(index)..start(index + 1)
}

impl Cut {
    pub fn parts_on(&self, builder: &Builder) -> Result<Vec<Part>> {
        let end = builder.target().tiles();
        if let Some(last) = self.listed.iter().flatten().max().filter(|&&last| last >= end) {
            let fault = error!("it lists tile {last}, but the target's tiles end at {}", end - 1);
            return Err(fault.with_hint("use more tiles, or list others"));
        }
        self.parts(builder.tiles.clone())
    }

    /// In row-major order.
    pub fn parts(&self, usable: Range<u32>) -> Result<Vec<Part>> {
        let tiles = self.listed.clone().unwrap_or_else(|| usable.collect());
        let height = if self.sizes.len() == 2 { self.sizes[0] } else { 1 };
        let width = self.sizes[self.sizes.len() - 1];
        let grains = width.div_ceil(self.grain);
        // A rim counts too, so that square blocks win over strips, whose halos are larger.
        let largest_block = |&(rows, columns): &(usize, usize)| {
            (height.div_ceil(rows) + 2) * (grains.div_ceil(columns) * self.grain + 2)
        };
        let (rows, columns) = (1..=height.min(tiles.len()))
            .map(|rows| (rows, grains.min(tiles.len() / rows)))
            .filter(|(rows, columns)| self.listed.is_none() || rows * columns == tiles.len())
            .min_by_key(largest_block)
            .ok_or_else(|| {
                let tiles = counted(tiles.len(), "tile");
                error!("{:?} cannot be cut into a block for each of {tiles}", self.sizes)
                    .with_hint("list fewer tiles, or leave `tiles` out")
            })?;
        let part = |(index, tile): (usize, u32)| {
            let across = piece(grains, columns, index % columns);
            let across = across.start * self.grain..width.min(across.end * self.grain);
            let ranges = [piece(height, rows, index / columns), across];
            Part { tile, ranges: ranges[2 - self.sizes.len()..].to_vec() }
        };
        Ok(tiles.into_iter().take(rows * columns).enumerate().map(part).collect())
    }
}

/// Some views one after another, and where each is.
pub fn in_a_row(views: impl Iterator<Item = View>) -> (View, Vec<Range<usize>>) {
    let views: Vec<_> = views.map(|view| view.flatten()).collect();
    let mut end = 0;
    let place = |view: &View| {
        end += view.len();
        end - view.len()..end
    };
    (View::concat(&views, 0), views.iter().map(place).collect())
}

/// Lists a tensor's positions block by block, and says where each block is in that list.
pub fn block_order(shape: &[usize], parts: &[Part]) -> (Pattern, Vec<Range<usize>>) {
    let whole = View::whole(Default::default(), TensorType::new(DType::U8, shape));
    let (joined, places) = in_a_row(parts.iter().map(|part| part.of(&whole)));
    (joined.pattern().clone(), places)
}
