//! An operand that is made of the boxes which tiles read of one view.

use crate::numeric::TensorType;
use crate::prelude::*;
use crate::tiles::pattern::Block;
use crate::tiles::{View, parallel};
use hashbrown::HashMap;

pub struct Halos<'a> {
    /// It repeats no element.
    view: &'a View,
    places: HashMap<[Range<usize>; 6], Range<usize>>,
    len: usize,
}

impl<'a> Halos<'a> {
    pub fn of(view: &'a View) -> Self {
        Self { view, places: HashMap::new(), len: 0 }
    }

    /// Where a box comes in the operand. Tiles that read the same box share it, and so one message.
    pub fn place(&mut self, halo: [Range<usize>; 6]) -> Range<usize> {
        if halo.iter().any(Range::is_empty) {
            return 0..0;
        }
        let len = halo.iter().map(Range::len).product();
        let place = self.places.entry(halo).or_insert_with(|| {
            let start = self.len;
            self.len = start.saturating_add(len);
            start..self.len
        });
        place.clone()
    }

    pub fn joined(self) -> Result<View> {
        /// Cutting a box out takes about as long as costing a step on this many tiles.
        const TILES: usize = 50;
        let ty = TensorType::new(self.view.dtype(), [self.len]).checked();
        let ty = ty.map_err(|fault| fault.about("its halos"))?;
        let places: Vec<_> = self.places.iter().collect();
        let parts = parallel::map(&places, TILES, |(halo, _)| self.view.crop(*halo));
        let mut blocks = Vec::new();
        for (part, (_, place)) in parts.iter().zip(places) {
            let moved = |block: &Block| Block {
                position: block.position + place.start as i64,
                ..block.clone()
            };
            blocks.extend(part.blocks().iter().map(moved));
        }
        Ok(View::new(ty, blocks.into_iter().collect()))
    }
}
