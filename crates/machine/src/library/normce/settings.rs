//! What NormCE's attributes ask of its planner.

use crate::prelude::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Strategy {
    SmallBatch,
    GroupNorm,
    RowPerTile,
}

impl Strategy {
    pub const ALL: [Self; 3] = [Self::RowPerTile, Self::SmallBatch, Self::GroupNorm];

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|known| known.name() == name)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::SmallBatch => "small_batch",
            Self::GroupNorm => "group_norm",
            Self::RowPerTile => "row_per_tile",
        }
    }
}

#[derive(Clone, Debug)]
pub struct Settings {
    pub epsilon: f32,
    /// Without one, it is chosen as upstream chooses.
    pub strategy: Option<Strategy>,
    pub after_matmul: bool,
    /// What the released op takes `after_matmul` to be, having swapped it with the grain size.
    pub upstream_after_matmul: bool,
    /// Begins the names of variables and compute sets.
    pub prefix: String,
}
