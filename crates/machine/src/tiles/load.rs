//! What a step takes: of time, and of one tile.

use core::ops::Add;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cycles {
    pub compute: u64,
    pub sync: u64,
    pub exchange: u64,
}

impl Cycles {
    pub fn total(&self) -> u64 {
        self.compute.saturating_add(self.sync).saturating_add(self.exchange)
    }

    pub fn times(self, count: u64) -> Self {
        let [compute, sync, exchange] =
            [self.compute, self.sync, self.exchange].map(|part| part.saturating_mul(count));
        Self { compute, sync, exchange }
    }
}

impl Add for Cycles {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            compute: self.compute.saturating_add(other.compute),
            sync: self.sync.saturating_add(other.sync),
            exchange: self.exchange.saturating_add(other.exchange),
        }
    }
}

/// One tile's part in one step.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct TileLoad {
    pub tile: u32,
    pub compute_cycles: u64,
    /// The part of those that goes on bringing its vertices' fields together.
    pub gathering_cycles: u64,
    /// What goes to many tiles is sent once.
    pub sent: u64,
    pub received: u64,
    /// How many pieces it sends and receives, each of which takes code.
    pub messages: u32,
    /// Room for the fields of its vertices that are not on the tile as one run.
    pub buffer_bytes: u64,
}
