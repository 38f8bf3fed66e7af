//! What a language model has made of a prompt so far.

use super::ChipView;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Decoded {
    pub prompt: Vec<u32>,
    pub tokens: Vec<u32>,
    pub is_done: bool,
    /// Nothing, if it could not be planned.
    pub figures: Option<DecodingFigures>,
    /// Faults and warnings, as sentences.
    pub remarks: Vec<String>,
    /// Its memory is the cache's entries that have been written.
    pub chip: ChipView,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct DecodingFigures {
    /// With both passes loaded.
    pub fits: bool,
    pub filled: usize,
    pub cache: usize,
    pub cache_bytes: u64,
    pub first_token_seconds: f64,
    pub tokens_per_second: f64,
}
