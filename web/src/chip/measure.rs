//! What the tiles are coloured by.

use crate::words::{byte_size, grouped};
use tilescope_explorer::answer::ChipView;

#[derive(Clone, Copy, PartialEq)]
pub enum Measure {
    Memory,
    Cycles,
    Traffic,
}

impl Measure {
    pub fn amounts(self, chip: &ChipView) -> &[u64] {
        match self {
            Self::Memory => &chip.memory,
            Self::Cycles => &chip.cycles,
            Self::Traffic => &chip.traffic,
        }
    }

    /// The end of the colours' scale.
    pub fn most(self, chip: &ChipView) -> u64 {
        let full = chip.full_cache_bytes.filter(|_| self == Self::Memory);
        full.or(self.amounts(chip).iter().copied().max()).unwrap_or(0)
    }

    pub fn text(self, amount: u64) -> String {
        if self == Self::Cycles { grouped(amount) } else { byte_size(amount) }
    }

    pub fn meaning(self, chip: &ChipView) -> &'static str {
        match self {
            Self::Memory if chip.full_cache_bytes.is_some() => "The cache so far",
            Self::Memory if chip.counts_overhead => "Peak, with estimated code",
            Self::Memory => "Most data at once",
            Self::Cycles => "Estimated compute cycles",
            Self::Traffic => "Bytes received",
        }
    }
}
