//! What a plan costs, by step, op and tile.

use serde::{Deserialize, Serialize};
use std::ops::Range;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Headline {
    /// The target and tile count, in words.
    pub machine: String,
    pub ipus: u32,
    pub tile_count: u32,
    /// The tiles that a real chip has, if the plan is for more.
    pub real_tiles: Option<u32>,
    pub fits: bool,
    pub fullest_tile: u32,
    /// On that tile, with its estimated code and stacks.
    pub needed_bytes: u64,
    pub bytes_per_tile: u64,
    pub cycles: u64,
    pub seconds: f64,
    /// For one micro-batch.
    pub latency_seconds: f64,
    pub samples_per_second: f64,
    /// Why several IPUs are no faster than one.
    pub idleness: Option<String>,
    /// Whether trips and branches are assumed, as no run has counted them.
    pub is_assumed: bool,
    /// Whether cycles are counted only up to a fault.
    pub is_cut_short: bool,
    pub exchanged_bytes: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    pub headline: Headline,
    /// Every op, with its result.
    pub ops: Vec<(Owner, String)>,
    pub steps: Vec<StepRow>,
    /// The cycles of all steps together, which is more than the program's if IPUs work at once.
    pub step_cycles: u64,
    /// With several IPUs: what each does, in order of time.
    pub slots: Vec<SlotRow>,
    /// Why there are no values.
    pub lack: Option<Lack>,
    /// The cycles of sync, exchange and compute.
    pub phases: [u64; 3],
    /// For the inputs to come from the host, and the outputs to go back.
    pub host_seconds: f64,
    pub loops: Vec<LoopRow>,
    pub reasons: Vec<Reason>,
    pub costs: Vec<CostRow>,
    pub tensors: Vec<String>,
    /// The inputs that seed gradients.
    pub seeds: Vec<String>,
    pub lines: Vec<LineRow>,
    /// Each with its tile and worker, in order of tile.
    pub printed: Vec<(u32, u32, String)>,
}

/// What a run needs, and a plan does without.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Lack {
    /// The model's external data, in these files.
    Files(Vec<String>),
    /// The values of the inputs that stand for weights.
    Weights,
}

/// A stretch of one IPU's time.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct SlotRow {
    pub ipu: u32,
    pub start: u64,
    pub cycles: u64,
    /// In a pipeline: the stage and the micro-batch.
    pub work: Option<(u32, u64)>,
    pub is_on_links: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CostRow {
    pub owner: Owner,
    /// The same whether or not it works in place.
    pub op_type: String,
    pub tensor: String,
    /// The group that it is folded into.
    pub layer: Option<String>,
    pub cycles: u64,
    /// The constants and inputs that it is the first to read.
    pub weight_bytes: u64,
    /// Its results and temporaries.
    pub computed_bytes: u64,
    /// The most data on one tile while it runs.
    pub fullest_bytes: u64,
    pub exchanged_bytes: u64,
}

/// Ops by the error that each adds in float16, the worst first.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Precision {
    pub rows: Vec<PrecisionRow>,
    /// The first output, and its error.
    pub output: Option<(String, f64)>,
    pub excuse: Option<String>,
}

/// Errors are root mean squares, as shares of the float result's own.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PrecisionRow {
    pub owner: Owner,
    /// The name by which it is kept in float.
    pub stem: String,
    pub tensor: String,
    /// From true operands.
    pub added: f64,
    /// With the errors of all the ops before it.
    pub total: f64,
    /// The elements that overflow, from true operands.
    pub lost: usize,
    /// Float16 cannot hold its true operands, so the error that it adds cannot be told.
    pub inherits: bool,
}

/// A line of C++, with the estimated cycles that all workers spent on it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LineRow {
    pub file: String,
    pub line: u32,
    pub text: String,
    pub cycles: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LoopRow {
    pub name: String,
    pub steps: Range<usize>,
    /// How many loops are around it.
    pub depth: usize,
    pub trips: u64,
    pub is_assumed: bool,
    /// The estimated cycles of each trip, or of the first ones if there are many.
    pub cycles: Vec<u64>,
    /// The names of the tensors in its subgraphs.
    pub within: Vec<String>,
    /// Every name of its results.
    pub results: Vec<String>,
}

/// An op after rewrites, and the model's node that it stems from. Either name selects it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Owner {
    pub name: String,
    /// What goes before its name to say which layer it is in.
    pub scope: String,
    pub origin: String,
    pub op_type: String,
}

impl Owner {
    /// Whether a name is an op's or a group's own, or of something in it.
    pub fn is_part(name: &str, op: &str) -> bool {
        name.strip_prefix(op).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    }

    pub fn is(&self, op: &str) -> bool {
        let path = format!("{}{}", self.scope, self.name);
        [&self.name, &self.origin, &path].iter().any(|name| Self::is_part(name, op))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct StepRow {
    pub name: String,
    pub owner: Owner,
    /// The tensor that its op makes.
    pub tensor: String,
    /// The cycle at which its first run starts.
    pub start: u64,
    /// How often it runs. Its other figures are for one time.
    pub runs: u64,
    pub sync: u64,
    pub exchange: u64,
    pub compute: u64,
    pub upstream_compute: Option<u64>,
    pub exchanged_bytes: u64,
    pub vertices: usize,
    /// Data on the fullest tile while it runs.
    pub fullest_bytes: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Reason {
    pub owner: Owner,
    /// Its op's name in the table of choices.
    pub choice_name: String,
    pub topic: String,
    pub text: String,
    pub choices: Vec<tilescope::report::Choice>,
}

/// The tiles, for the selected step or op, or else the whole program.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ChipView {
    pub scope: String,
    pub tiles_per_ipu: u32,
    pub bytes_per_tile: u64,
    pub memory: Vec<u64>,
    /// Whether `memory` has the estimate for code and stacks in it.
    pub counts_overhead: bool,
    /// If `memory` is of a cache: the most that a tile holds once that is full.
    pub full_cache_bytes: Option<u64>,
    pub cycles: Vec<u64>,
    pub traffic: Vec<u64>,
    /// The tiles that hold the selected elements.
    pub lit: Vec<u32>,
    /// Their op's first operand, and the other tiles that hold what they need of it, such as a halo.
    pub senders: Option<(String, Vec<u32>)>,
    /// The largest of the selected step's transfers, as sender, receiver and bytes.
    pub transfers: Vec<(u32, u32, u64)>,
    pub transfer_count: usize,
    pub tile: Option<TileView>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TileView {
    pub tile: u32,
    /// When the contents are taken, in words.
    pub moment: String,
    pub variables: Vec<(String, u64)>,
    pub buffer_bytes: u64,
    pub overhead_bytes: u64,
    /// The most that it sends to or gets from one tile, as sender, receiver and bytes.
    pub transfers: Vec<(u32, u32, u64)>,
    /// Which steps those are summed over, in words.
    pub transfers_scope: String,
    pub vertices: Vec<VertexRow>,
    pub vertex_count: usize,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct VertexRow {
    pub step: usize,
    pub codelet: String,
    pub cycles: u64,
    pub upstream_cycles: Option<u64>,
    /// How many elements each worker writes.
    pub shares: [usize; 6],
    pub members: Vec<(String, String)>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Sweep {
    /// Each with a name, and its points in order of tile count.
    pub series: Vec<(String, Vec<(u32, Headline)>)>,
    /// How much of it is done.
    pub share: f32,
    pub is_done: bool,
    /// For the model as it is written.
    pub least_fitting: Option<u32>,
}
