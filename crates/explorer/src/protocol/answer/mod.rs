//! What the engine tells the page. Everything here is ready to draw.

mod choices;
mod decoding;
mod outline;
mod picture;
mod plan;
mod remedy;
mod tensor;

pub use choices::*;
pub use decoding::*;
pub use outline::*;
pub use picture::*;
pub use plan::*;
pub use remedy::*;
pub use tensor::*;

use crate::ask::Selection;
use serde::{Deserialize, Serialize};
use std::ops::Range;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reply {
    /// Of the ask that it answers.
    pub revision: u32,
    pub answer: Answer,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Answer {
    Outline(Outline),
    /// The last that this engine sent. It lists every op, and so is slow to pass.
    SameOutline,
    Picture(Picture),
    Plan(Summary),
    Chip(ChipView),
    Tensor(Box<TensorView>),
    /// The one element that was asked for, of the tensor that was last sent.
    Probe(Window),
    /// All that is known so far. With an error among them, there is no new plan or no values.
    Problems(Vec<Problem>),
    /// For the selected op and its inputs and weights, or else for the shown tensor.
    Choosable(Vec<Choosable>),
    Finding(Box<Finding>),
    Decoded(Box<Decoded>),
    Sweep(Sweep),
    Precision(Precision),
    /// What is being done, and how much of it is done.
    Progress(String, f32),
    Idle,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Problem {
    pub is_error: bool,
    pub message: String,
    pub hint: Option<String>,
    /// In UTF-16 units, as the editor counts.
    pub span: Option<Range<usize>>,
    pub line: Option<usize>,
    pub op: Option<String>,
    pub tile: Option<u32>,
    /// A tensor whose error shows the problem.
    pub tensor: Option<String>,
    /// The text that its span is in.
    pub place: Place,
    /// What a vertex was reading or writing when it failed.
    pub element: Option<Selection>,
    pub remedies: Vec<Remedy>,
    /// It says that the program does not fit, so a search for a machine might help.
    pub is_of_room: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Place {
    #[default]
    Model,
    Codelets,
    Attachment,
}

/// What a dropped file turned out to be.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Opened {
    Model(String),
    /// The names of its arrays. An `.npy` file's one array has an empty name.
    Arrays(Vec<(String, Vec<usize>)>),
    /// Numbers, as text.
    Table,
    Image,
    Codelets(String),
    Header,
    Tokenizer,
    /// Perhaps a model's external data.
    Other,
}
