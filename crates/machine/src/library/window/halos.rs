//! An operand that is made of the boxes which tiles read of one view.

use crate::numeric::TensorType;
use crate::prelude::*;
use crate::tiles::View;
use crate::tiles::pattern::Block;
use hashbrown::HashMap;

pub struct Halos<'a> {
    /// It repeats no element.
    view: &'a View,
    places: HashMap<[Range<usize>; 6], Range<usize>>,
    blocks: Vec<Block>,
    len: usize,
}

impl<'a> Halos<'a> {
    pub fn of(view: &'a View) -> Self {
        Self { view, places: HashMap::new(), blocks: Vec::new(), len: 0 }
    }

    /// Where a box comes in the operand. Tiles that read the same box share it, and so one message.
    pub fn place(&mut self, halo: [Range<usize>; 6]) -> Range<usize> {
        if halo.iter().any(Range::is_empty) {
            return 0..0;
        }
        let place = self.places.entry(halo).or_insert_with_key(|halo| {
            let part = self.view.crop(halo);
            let start = self.len;
            self.len = start.saturating_add(part.len());
            let moved =
                |block: &Block| Block { position: block.position + start as i64, ..block.clone() };
            self.blocks.extend(part.blocks().iter().map(moved));
            start..self.len
        });
        place.clone()
    }

    pub fn joined(self) -> Result<View> {
        let ty = TensorType::new(self.view.dtype(), [self.len]).checked();
        Ok(View::new(
            ty.map_err(|fault| fault.about("its halos"))?,
            self.blocks.into_iter().collect(),
        ))
    }
}
