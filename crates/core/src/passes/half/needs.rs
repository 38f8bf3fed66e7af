//! Walks back from the ops that float16's range or digits would mislead, to the values that feed them.

use crate::graph::{Arithmetic, Graph, Node, ValueId};
use crate::library::Function::*;
use crate::numeric::DType;
use crate::prelude::*;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    /// It stays in float if it comes straight from an input, which may be a mask or have a large mean.
    Input,
    /// It may be very small or very large.
    Range,
    /// Its last digits decide a result.
    Digits,
}

#[derive(Clone)]
pub struct Need {
    pub level: Level,
    pub reason: Arc<str>,
}

/// What each value's readers need of it.
pub struct Needs(Vec<Option<Need>>);

impl Needs {
    /// What leaves a subgraph leaves it in float.
    pub fn of(graph: &Graph, is_subgraph: bool) -> Self {
        let mut needs = Self(vec![None; graph.values.len()]);
        for &(_, id) in graph.outputs.iter().filter(|_| is_subgraph) {
            needs.raise(
                id,
                Need {
                    level: Level::Range,
                    reason: "a loop or branch hands its result on in float".into(),
                },
            );
        }
        let mut is_normalised = vec![false; graph.values.len()];
        for node in graph.nodes.iter().filter(|node| node.op.arithmetic() == Arithmetic::Norm) {
            is_normalised[node.inputs[0].index()] = true;
        }
        for node in graph.nodes.iter().rev() {
            if node.op.arithmetic() == Arithmetic::Map(Add)
                && node.inputs.iter().any(|id| is_normalised[id.index()])
            {
                let reason = "its result joins a residual stream, which passes by the norms and so grows with each layer";
                needs.raise(node.outputs[0], Need { level: Level::Range, reason: reason.into() });
            }
            needs.visit(graph, node);
        }
        needs
    }

    pub fn get(&self, id: ValueId) -> Option<&Need> {
        self.0.get(id.index())?.as_ref()
    }

    pub fn level(&self, id: ValueId) -> Option<Level> {
        self.get(id).map(|need| need.level)
    }

    fn raise(&mut self, id: ValueId, need: Need) {
        if self.level(id) < Some(need.level) {
            self.0[id.index()] = Some(need);
        }
    }

    fn visit(&mut self, graph: &Graph, node: &Node) {
        for subgraph in node.op.as_control().iter().flat_map(|control| &control.subgraphs) {
            let inner = Self::of(&subgraph.graph, true);
            for (&id, &operand) in subgraph.graph.inputs.iter().zip(&subgraph.operands) {
                if let Some(need) = inner.get(id) {
                    self.raise(node.inputs[operand], need.clone());
                }
            }
        }
        if let Some((level, operands, role)) = own_need(graph, node) {
            let reason: Arc<str> =
                format!("its result reaches {} `{}` as {role}", node.op_type, node.name).into();
            operands.iter().for_each(|&id| self.raise(id, Need { level, reason: reason.clone() }));
        }
        let wanted =
            node.outputs.iter().filter_map(|&id| self.get(id)).max_by_key(|need| need.level);
        let Some(mut need) = wanted.cloned() else { return };
        let scales = matches!(node.op.arithmetic(), Arithmetic::Map(Mul | Div))
            && node.inputs.iter().any(|&id| graph[id].scalar().is_some());
        if scales && need.level == Level::Input {
            let reason = format!(
                "its result may pass 65504 before {} `{}` scales it",
                node.op_type, node.name
            );
            need = Need { level: Level::Range, reason: reason.into() };
        }
        for &id in reached(graph, node, need.level) {
            if graph[id].fact.dtype == Some(DType::F32) {
                self.raise(id, need.clone());
            }
        }
    }
}

fn own_need<'a>(graph: &Graph, node: &'a Node) -> Option<(Level, &'a [ValueId], &'static str)> {
    let all = &node.inputs[..];
    let result = graph[*node.outputs.first()?].fact.dtype?;
    Some(match node.op.arithmetic() {
        Arithmetic::Norm => (
            Level::Input,
            &all[..1],
            "its data, and follows from an input whose range is not known",
        ),
        Arithmetic::Sum | Arithmetic::Mean => {
            (Level::Range, all, "a term, and sums are kept in float")
        }
        Arithmetic::Softmax
        | Arithmetic::LogSoftmax
        | Arithmetic::Selects
        | Arithmetic::Map(Exp) => (
            Level::Input,
            all,
            "a score, and follows from an input that may be a mask beyond float16",
        ),
        Arithmetic::Map(Div) => {
            (Level::Range, &all[1..], "a divisor, which float16 could round to zero")
        }
        Arithmetic::Map(Reciprocal | Log | Sqrt | Pow) => {
            (Level::Range, &all[..1], "an operand that float16 could round to zero")
        }
        Arithmetic::Map(Sin | Cos) => {
            (Level::Digits, all, "an angle, which needs more digits than float16 has")
        }
        Arithmetic::Map(Floor | Ceil | Round | Mod | Fmod | FloorDiv) => {
            (Level::Digits, all, WHOLE)
        }
        Arithmetic::Map(Cast) if result.is_integer() => (Level::Digits, all, WHOLE),
        Arithmetic::Map(Cast) if result == DType::Bool => {
            (Level::Range, all, "a value that float16 could round to zero")
        }
        Arithmetic::Map(Equal | Less | LessOrEqual | Greater | GreaterOrEqual) => {
            (Level::Digits, all, "a value to compare, where rounding could change the answer")
        }
        _ => return None,
    })
}

const WHOLE: &str = "a whole number, and float16 skips some of those above 2048";

/// The operands that a need of a node's result holds for too.
fn reached<'a>(graph: &Graph, node: &'a Node, level: Level) -> &'a [ValueId] {
    match node.op.arithmetic() {
        Arithmetic::Map(_) | Arithmetic::Selects => &node.inputs,
        // A table for look-ups is a weight, too large to keep in float for its range alone.
        Arithmetic::Moves if level != Level::Range || node.op.as_view().is_some() => &node.inputs,
        Arithmetic::Product if level == Level::Digits && is_outer_product(graph, node) => {
            &node.inputs
        }
        Arithmetic::Product => &node.inputs[2..],
        _ => &[],
    }
}

/// One that sums nothing, such as of positions and frequencies.
pub fn is_outer_product(graph: &Graph, product: &Node) -> bool {
    graph.ty(product.inputs[0]).shape.last() == Some(&1)
}
