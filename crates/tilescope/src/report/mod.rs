//! What a plan comes to, as plain data. `docs/report.md` describes each field.

mod gather;
mod trace;

#[doc(hidden)]
pub use gather::messages;
#[doc(hidden)]
pub use trace::trace;

use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Report {
    pub version: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target: Option<Target>,
    pub ops: Vec<Op>,
    pub tensors: BTreeMap<String, Tensor>,
    pub steps: Vec<Step>,
    pub host_steps: Vec<HostStep>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memory: Option<Memory>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cycles: Option<Cycles>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rates: Option<Rates>,
    pub loops: Vec<Loop>,
    pub lines: Vec<Line>,
    pub printed: Vec<Printed>,
    pub decisions: Vec<Decision>,
    pub choices: crate::Choices,
    pub diagnostics: Vec<Message>,
}

/// The parts of a report that are large, and left out unless asked for.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Detail {
    /// The tensors whose mappings are wanted.
    pub mapping: Vec<String>,
    pub vertices: bool,
}

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Target {
    pub name: &'static str,
    pub ipus: u32,
    pub tiles_per_ipu: u32,
    pub bytes_per_tile: u64,
    pub clock_hertz: f64,
}

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Op {
    pub name: String,
    #[serde(rename = "type")]
    pub op_type: String,
    pub inputs: Vec<String>,
    pub outputs: Vec<String>,
    /// The subgraph that it is in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub graph: Option<String>,
    #[serde(flatten)]
    pub control: Option<Wiring>,
}

/// The subgraphs of a While or an If, and which value feeds which.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Wiring {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cond_graph: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub body_graph: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub then_graph: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub else_graph: Option<String>,
    /// For each of the op's inputs: the subgraph inputs that it feeds.
    pub aliases_inputs: Vec<Vec<String>>,
    /// An output of the body, and the input that it replaces after each trip.
    pub aliases_updates: Vec<[String; 2]>,
    /// The subgraph outputs that become the op's results. An If lists those of one side, then the other.
    pub aliases_outputs: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Loop {
    pub op: String,
    /// Over all the times that it is entered.
    pub trips: u64,
    pub trips_assumed: bool,
    pub cycles_per_trip: u64,
    pub first_step: usize,
    pub last_step: usize,
}

/// A transfer from or to the host. Its time is no part of the program's cycles.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct HostStep {
    pub kind: &'static str,
    pub bytes: u64,
    pub seconds: f64,
}

/// A line of C++, with the cycles that all workers of all tiles spent on it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Line {
    pub file: String,
    pub line: u32,
    pub worker_cycles: u64,
}

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Printed {
    pub step: usize,
    pub tile: u32,
    pub worker: usize,
    pub text: String,
}

#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
pub enum Size {
    Known(i64),
    Symbolic(String),
}

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Tensor {
    pub dtype: Option<&'static str>,
    pub shape: Option<Vec<Option<Size>>>,
    /// Rows of a tile, and where its elements begin and end in row-major order.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mapping: Option<Vec<[usize; 3]>>,
}

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Step {
    pub kind: &'static str,
    pub name: String,
    pub op: String,
    /// For a copy: the tensors that it moves.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub operands: Vec<String>,
    pub exchanged_bytes: u64,
    pub cycles: u64,
    pub compute_cycles: u64,
    /// The cycle at which it starts, if all the runs of each step are laid end to end.
    pub start: u64,
    pub ipus: Vec<u32>,
    /// How often it runs. Its other figures are for one time.
    pub runs: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub upstream_compute_cycles: Option<u64>,
    /// The earlier step whose plan and code this one shares.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub same_as: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub vertices: Option<Vec<Vertex>>,
}

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Vertex {
    pub tile: u32,
    pub codelet: String,
    pub fields: BTreeMap<String, Member>,
    /// How many elements each worker writes.
    pub shares: [usize; 6],
}

#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
#[non_exhaustive]
pub enum Member {
    Count(usize),
    Real(f64),
    Table(Vec<usize>),
    Reals(Vec<f64>),
}

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Memory {
    pub fits: bool,
    pub fullest_tile: u32,
    pub peak_bytes_per_tile: Vec<u64>,
    pub estimated_overhead_bytes_per_tile: Vec<u64>,
    pub peak_temporary_bytes: u64,
    /// The first step at which the fullest tile holds most.
    pub peak_step: usize,
    /// What it holds then, the largest first.
    pub live: Vec<Live>,
}

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Live {
    pub name: String,
    /// `weight`, `input`, `state`, `computed`, or `buffer` for operands from other tiles.
    pub kind: &'static str,
    pub bytes: u64,
}

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Rates {
    /// For one micro-batch.
    pub latency_seconds: f64,
    pub samples_per_second: f64,
    /// Why several IPUs are no faster than one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<&'static str>,
}

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Cycles {
    pub total: u64,
    pub compute: u64,
    pub exchange: u64,
    pub sync: u64,
    /// Whether trips and branches were assumed, and not counted in a run.
    pub assumed: bool,
}

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Decision {
    pub op: String,
    pub topic: &'static str,
    pub reason: String,
    /// The way that was taken, and then the next best.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub choices: Vec<Choice>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Choice {
    pub label: String,
    pub cycles: u64,
    pub temporary_bytes: u64,
    pub fits: bool,
    /// How to ask for it in a table of choices.
    pub split: crate::ProductSplit,
}

/// A [`Diagnostic`], placed by line and column.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Message {
    pub severity: &'static str,
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub op: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tile: Option<u32>,
    /// The C++ file that the line is in, if it is not in the model.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub column: Option<usize>,
}
