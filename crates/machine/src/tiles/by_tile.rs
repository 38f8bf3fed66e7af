//! A table over some consecutive tiles, so that a step's cost does not grow with the IPUs that it leaves alone.

use crate::prelude::*;
use core::ops::{Index, IndexMut};

#[derive(Clone)]
pub(super) struct ByTile<T> {
    first: u32,
    pub all: Vec<T>,
}

impl<T> ByTile<T> {
    pub fn new(tiles: Range<u32>, entry: impl FnMut(u32) -> T) -> Self {
        Self { first: tiles.start, all: tiles.map(entry).collect() }
    }

    pub fn tiles(&self) -> Range<u32> {
        self.first..self.first + self.all.len() as u32
    }
}

impl<T> Index<u32> for ByTile<T> {
    type Output = T;

    fn index(&self, tile: u32) -> &T {
        &self.all[(tile - self.first) as usize]
    }
}

impl<T> IndexMut<u32> for ByTile<T> {
    fn index_mut(&mut self, tile: u32) -> &mut T {
        &mut self.all[(tile - self.first) as usize]
    }
}
