//! What can be chosen for the selected op, or for the shown input or weight.

use super::owner::owner;
use super::scene::Scene;
use super::tensor_pane::shown_tensor;
use crate::answer::{Choosable, ChoosableKind};
use crate::ask::Focus;
use std::collections::BTreeSet;
use tilescope_core::graph::{Node, Planner, ValueId};
use tilescope_core::sorting::CompactSort;

/// A selected layer has more, which are better chosen one at a time.
const MOST_OFFERED: usize = 4;

pub fn choosable(scene: &Scene, focus: &Focus) -> Vec<Choosable> {
    let compiled = &scene.compiled;
    let graph = &compiled.graph;
    let is_selected = |node: &&Node| {
        focus.op.as_ref().is_some_and(|op| owner(node, &scene.document.model).is(op))
    };
    let mut nodes: Vec<_> = graph.nodes.iter().filter(is_selected).collect();
    nodes.compact_sort_by_key(|node| node.op.planner().is_none());
    let of_node = |node: &&Node| {
        let kind = match node.op.planner() {
            Some(Planner::Product) => ChoosableKind::Product,
            Some(Planner::NormCe) => ChoosableKind::NormCe,
            Some(Planner::Norm) => ChoosableKind::Norm,
            None => node.parent.is_none().then_some(ChoosableKind::Op)?,
        };
        Some((node.choice_name().to_string(), kind))
    };
    let of_source = |id: ValueId| {
        let is_given = graph[id].constant.is_some() || graph.inputs.contains(&id);
        let shape = &compiled.view(id).filter(|view| is_given && view.len() > 1)?.ty().shape;
        Some((graph[id].stem().to_string(), ChoosableKind::Source(shape.clone())))
    };
    let shown = shown_tensor(scene, focus).filter(|_| nodes.is_empty()).map(|(_, id)| id);
    let read = nodes.iter().flat_map(|node| node.inputs.iter().copied());
    let mut all: Vec<_> = nodes.iter().filter_map(of_node).collect();
    all.extend(read.chain(shown).filter_map(of_source));
    let mut seen = BTreeSet::new();
    all.retain(|(name, _)| seen.insert(name.clone()));
    all.truncate(MOST_OFFERED);
    let mut table = if all.is_empty() { Default::default() } else { compiled.choices() };
    let entry = |(name, kind): (String, _)| Choosable {
        taken: table.remove(&name).unwrap_or_default(),
        name,
        kind,
    };
    all.into_iter().map(entry).collect()
}
