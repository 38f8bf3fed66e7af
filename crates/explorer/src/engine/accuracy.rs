//! Finds the first op at which narrow floats spoil a result.

use super::owner::owner;
use super::scene::Scene;
use super::tensor::difference;
use crate::answer::{Problem, Remedy};
use tilescope_core::diagnostic::{Diagnostic, counted};
use tilescope_core::graph::{Graph, Node};
use tilescope_core::numeric::{Array, DType};
use tilescope_core::session::Reference;

/// A root-mean-square error above this share of the values counts as spoiled. Rounding to float16
/// alone gives about 0.0003, and rounding to FP8 at most about 0.05.
const SPOILED: f64 = 0.01;
const SPOILED_WITH_FP8: f64 = 0.2;
/// The reference keeps every tensor as doubles.
pub const MOST_ELEMENTS: u64 = 40 << 20;
/// Past this it takes seconds, so it is computed only when it is asked for.
const MOST_UNASKED: u64 = 8 << 20;

pub fn computed_elements(graph: &Graph) -> u64 {
    let results = graph.nodes.iter().flat_map(|node| &node.outputs);
    results.map(|&id| graph.ty(id).elements() as u64).sum()
}

pub fn is_worth_checking(scene: &Scene) -> bool {
    let graph = &scene.compiled.graph;
    let mut dtypes = graph.values.iter().filter_map(|value| value.fact.dtype);
    let has_narrow_floats = dtypes.any(|dtype| dtype.is_float() && dtype.size() < 4);
    scene.keeps_all && has_narrow_floats && computed_elements(graph) <= MOST_UNASKED
}

/// Over the elements that are finite in float64.
struct Harm {
    /// How many are no longer finite.
    lost: usize,
    /// The root-mean-square error, as a share of the values' own.
    relative: f64,
    largest: f64,
}

impl Harm {
    fn of(got: &Array, want: &Array) -> Self {
        let mut harm = Self { lost: 0, relative: 0.0, largest: 0.0 };
        let mut error = 0.0;
        let mut signal = 0.0;
        for (got, want) in got.reals().into_iter().zip(want.reals()).filter(|own| own.1.is_finite())
        {
            harm.lost += usize::from(!got.is_finite());
            harm.largest = want.abs().max(harm.largest);
            error += difference(got, want).powi(2);
            signal += want * want;
        }
        Self { relative: if signal > 0.0 { (error / signal).sqrt() } else { 0.0 }, ..harm }
    }
}

/// The reference must be complete.
pub fn first_spoiled(scene: &Scene, reference: &Reference) -> Option<Problem> {
    let graph = &scene.compiled.graph;
    let mut threshold = SPOILED;
    let mut results =
        graph.nodes.iter().flat_map(|node| node.outputs.iter().map(move |&id| (node, id)));
    results.find_map(|(node, id)| {
        let dtype = Some(graph.ty(id).dtype).filter(|dtype| dtype.is_float())?;
        threshold = if dtype.is_fp8() { SPOILED_WITH_FP8 } else { threshold };
        let harm = Harm::of(scene.get(scene.completion(id))?, &reference.get(id)?);
        let op = format!("{} `{}`", node.op_type, node.name);
        let name = &graph[id].name;
        let mut mishaps = scene.tally.log.mishaps.iter();
        let mishap = mishaps.find(|(step, ..)| scene.compiled.node_of_step(*step).is_some_and(|own| own.name == node.name));
        let message = match harm.lost {
            0 if harm.relative > threshold => format!(
                "{op} is the first op to lose accuracy: `{name}` is off by {:.0}% of its size, against float64",
                100.0 * harm.relative
            ),
            0 => return None,
            lost => format!(
                "{op} is the first op to overflow: in `{name}`, {} turned to NaN or infinity, where float64 reaches {:.3e}",
                counted(lost, "element"),
                harm.largest
            ),
        };
        // The run's own account has the value at fault.
        let message = mishap.map_or(message, |(.., own)| node.blame(Diagnostic::warning(&own.message)).message);
        let (hint, remedy) = advice(scene, node, dtype, &harm);
        Some(Problem {
            message,
            hint: Some(hint.into()),
            remedies: Vec::from_iter(remedy),
            op: Some(owner(node, &scene.document.model).origin),
            tensor: Some(name.clone()),
            ..Problem::default()
        })
    })
}

/// Only what the settings that are on would not undo.
fn advice(scene: &Scene, node: &Node, dtype: DType, harm: &Harm) -> (&'static str, Option<Remedy>) {
    let document = &scene.document;
    let options = &document.options;
    let written = node.origin.map(|origin| &document.model.graph.nodes[origin]);
    let makes_normce = options.half && options.normce;
    if node.op_type == "NormCE" && harm.lost == 0 {
        return match written.is_some_and(|written| written.op_type == "NormCE") {
            false if makes_normce => (
                "NormCE finds the variance as a difference of squares, which a large mean ruins. Turn NormCE off, and the norm stays as it is written",
                Some(Remedy::NoNormce),
            ),
            _ if makes_normce => (
                "NormCE finds the variance as a difference of squares, which a large mean ruins. Subtract the mean first, or use LayerNormalization with NormCE turned off",
                None,
            ),
            _ => (
                "NormCE finds the variance as a difference of squares, which a large mean ruins. Subtract the mean first, or use LayerNormalization",
                None,
            ),
        };
    }
    let overflows = dtype == DType::F16 && harm.largest > 65504.0;
    let can_keep = node.is_halved && !options.keep_float.iter().any(|kept| *kept == *node.stem);
    let hint = match (overflows, options.half) {
        _ if dtype.is_fp8() => {
            "choose the log2 scale so that the values fill the format's range, or use the other FP8 format"
        }
        (true, _) if can_keep => {
            "float16 ends at 65504. Keep this op in float, or scale its operands down"
        }
        (false, _) if can_keep => "keep this op in float, and perhaps those that lead to it",
        (true, true) => {
            "float16 ends at 65504. Scale the operands down, or untick Half and cast them to float"
        }
        (true, false) => {
            "float16 ends at 65504. Scale the operands down, or cast them to float for this op"
        }
        (false, true) => "scale the operands towards 1, or untick Half and compute them in float",
        (false, false) => {
            "cast the operands to float for this op and those that lead to it, or scale them towards 1"
        }
    };
    (hint, can_keep.then_some(Remedy::KeepFloat(node.stem.to_string())))
}
