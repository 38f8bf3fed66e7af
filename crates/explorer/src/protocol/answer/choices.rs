//! What can be chosen for an op, and what a search has found.

use serde::{Deserialize, Serialize};
use tilescope::{NodeChoice, Settings};

/// One entry of the table of choices.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Choosable {
    pub name: String,
    pub kind: ChoosableKind,
    /// What the plan has, whoever chose it.
    pub taken: NodeChoice,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum ChoosableKind {
    Product,
    NormCe,
    Norm,
    Op,
    /// An input or a weight, with its shape.
    Source(Vec<usize>),
}

/// The best that a search has so far.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    /// How much of the search is done, from 0 to 1.
    pub share: f32,
    /// The project's settings, with what was found.
    pub settings: Settings,
    /// What that comes to, in a sentence.
    pub verdict: String,
    /// The largest first.
    pub gains: Vec<Gain>,
}

/// A new split for some like nodes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Gain {
    pub names: Vec<String>,
    pub before: String,
    pub after: String,
    pub cycles: i64,
}
