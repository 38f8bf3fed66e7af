//! What can be chosen for an op, as plain data that planners and users both write.

use super::NodeId;
use crate::prelude::*;
use serde::{Deserialize, Serialize};

/// What is left out is for the planner to choose.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct NodeChoice {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ipu: Option<u32>,
    /// The first, counted from that IPU's first, and how many. They may run on into the next IPUs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tiles: Option<[u32; 2]>,
    /// The type in which a product sums.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub partials: Option<String>,
    /// The share of a tile that a product's temporaries may take.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub available_memory: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub split: Option<ProductSplit>,
    /// NormCE's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub strategy: Option<String>,
    /// An input's or a weight's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub layout: Option<LayoutChoice>,
    /// An axis that a model's own attributes take in turns, and their number. A `split` overrides it.
    #[serde(skip)]
    #[doc(hidden)]
    pub serial: Option<(char, usize)>,
}

/// The tensor is cut along an axis, between whole grains of its indices, and the parts are dealt evenly to tiles.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct LayoutChoice {
    pub axis: usize,
    pub grain: usize,
}

impl Default for LayoutChoice {
    fn default() -> Self {
        Self { axis: 0, grain: 1 }
    }
}

/// A share that is NaN is refused before it is used.
impl Eq for NodeChoice {}

impl core::hash::Hash for NodeChoice {
    fn hash<H: core::hash::Hasher>(&self, state: &mut H) {
        (self.tiles, self.split, &self.strategy).hash(state);
    }
}

/// How many parts each axis of `[g, m, k] × [g, k, n]` is cut in over tiles, and in how many passes
/// one axis is taken in turn. For a convolution `m` is the batch, `k` the input channels and `n` the output channels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct ProductSplit {
    #[serde(skip_serializing_if = "is_one")]
    pub g: usize,
    pub m: usize,
    pub k: usize,
    pub n: usize,
    /// A convolution's depth, height and width. One of fewer axes has the last.
    #[serde(skip_serializing_if = "is_uncut")]
    pub field: [usize; 3],
    #[serde(skip_serializing_if = "is_uncut")]
    pub kernel: [usize; 3],
    /// Whether a convolution's taps count as input channels.
    #[serde(skip_serializing_if = "core::ops::Not::not")]
    pub expand: bool,
    #[serde(skip_serializing_if = "is_one")]
    pub passes: usize,
    /// `m`, `k` or `n`; or a convolution's `d`, `h` or `w`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub serial: Option<char>,
}

fn is_one(count: &usize) -> bool {
    *count == 1
}

fn is_uncut(parts: &[usize; 3]) -> bool {
    *parts == [1; 3]
}

impl ProductSplit {
    /// Those of each axis that is cut over tiles.
    #[doc(hidden)]
    pub fn parts(self) -> impl Iterator<Item = usize> {
        [self.g, self.m, self.k, self.n].into_iter().chain(self.field).chain(self.kernel)
    }
}

impl Default for ProductSplit {
    fn default() -> Self {
        Self {
            g: 1,
            m: 1,
            k: 1,
            n: 1,
            field: [1; 3],
            kernel: [1; 3],
            expand: false,
            passes: 1,
            serial: None,
        }
    }
}

/// Why a planner did what it did.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Decision {
    pub owner: Option<NodeId>,
    /// A word or two, such as "strategy" or "copy".
    pub topic: &'static str,
    pub reason: String,
    /// If it compared several ways: the one that it took, and then the next best.
    pub choices: Vec<Choice>,
    /// What it took, in the form in which that can be asked for.
    pub taken: Option<NodeChoice>,
    /// For a search: many more splits that would fit, the likeliest first.
    pub candidates: Arc<[ProductSplit]>,
}

/// One way to do an op, by its planner's own estimates.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Choice {
    pub label: String,
    pub cycles: u64,
    /// On the busiest tile.
    pub temporary_bytes: u64,
    /// Whether that is within what the planner allows.
    pub fits: bool,
    /// How to ask for it.
    pub split: ProductSplit,
}
