//! What it takes to bring the elements of a field together on a tile.
//!
//! The exchange puts runs from other tiles straight where they are wanted. The tile itself must
//! copy what it holds, write out what repeats, and shuffle runs that are shorter than a vector.

use super::pattern::Block;
use crate::prelude::*;

/// A local copy moves one vector in a cycle.
const VECTOR_BYTES: u64 = 8;

pub(super) struct Gathering {
    pub bytes: u64,
    is_one_run: bool,
    /// To copy all the runs that are shorter than a vector, and all the others.
    short_cycles: u64,
    long_cycles: u64,
}

impl Gathering {
    /// For elements of `size` bytes that are wanted in the order of their positions.
    pub fn of(mut blocks: Vec<Block>, size: u64) -> Self {
        let is_one_run = are_one_run(&mut blocks);
        let mut gathering = Self { bytes: 0, is_one_run, short_cycles: 0, long_cycles: 0 };

        for block in &blocks {
            let line =
                block.strides.last().filter(|line| matches!((line.from, line.to), (1, 0 | 1)));
            let run = line.map_or(1, |line| line.size as u64);
            let cycles = block.elements() as u64 / run * (run * size).div_ceil(VECTOR_BYTES);
            gathering.bytes += block.elements() as u64 * size;
            match run * size < VECTOR_BYTES && !block.is_run() {
                true => gathering.short_cycles += cycles,
                false => gathering.long_cycles += cycles,
            }
        }
        gathering
    }

    pub fn of_run(bytes: u64) -> Self {
        Self { bytes, is_one_run: true, short_cycles: 0, long_cycles: bytes.div_ceil(VECTOR_BYTES) }
    }

    /// Whether a tile to which these bytes of it are foreign can use it where it lies.
    pub fn is_in_place(&self, exchanged: u64) -> bool {
        self.is_one_run && exchanged == 0
    }

    pub fn cycles(&self, exchanged: u64) -> u64 {
        let own = self.bytes - exchanged;
        self.short_cycles + (self.long_cycles * own).div_ceil(self.bytes.max(1))
    }
}

fn are_one_run(blocks: &mut [Block]) -> bool {
    blocks.sort_unstable_by_key(|block| block.position);
    let follows = |[first, next]: &[Block; 2]| {
        first.variable == next.variable && first.address + first.elements() == next.address
    };
    blocks.iter().all(Block::is_run) && blocks.array_windows().all(follows)
}
