//! The boxes of a model as it is written.

use super::document::Document;
use super::drafter::Drafter;
use super::folding::fold;
use super::layout::{Draft, source};
use super::outline::outline;
use super::owner::owner;
use crate::answer::{BoxKind, NodeBox, Picture};
use std::collections::{BTreeMap, BTreeSet};
use tilescope_core::graph::Graph;
use tilescope_core::graph::model::Model;
use tilescope_core::tiles::NodeId;

/// The model as it is written, with a port wherever an op could take an input.
pub fn of_model(document: &Document, toggled: &BTreeSet<String>) -> Picture {
    let Document { model, shapes, .. } = document;
    let outline = outline(document);
    let drafter = Drafter {
        graph: shapes,
        model,
        toggled,
        is_foldable: false,
        origin: &|node| node.name.clone(),
    };
    if outline.is_script {
        return drafter.whole();
    }
    let is_control = |(index, node): (NodeId, &tilescope_core::graph::Node)| {
        Some((node.origin?, index)).filter(|_| node.parent.is_none() && !node.blocks.is_empty())
    };
    let controls: BTreeMap<_, _> = shapes.nodes.iter_enumerated().filter_map(is_control).collect();
    let facts: BTreeMap<_, _> =
        shapes.values.iter().rev().map(|value| (&value.name, &value.fact)).collect();
    let constants: BTreeSet<_> = shapes
        .values
        .iter()
        .filter(|value| value.constant.is_some())
        .map(|value| &value.name)
        .collect();
    let label = |name: &String| {
        facts.get(name).filter(|fact| fact.dtype.is_some()).map_or("?".into(), ToString::to_string)
    };
    let sources = [(BoxKind::Input, &outline.inputs), (BoxKind::Constant, &outline.constants)];
    let sources = sources
        .into_iter()
        .flat_map(|(kind, list)| list.iter().map(move |entry| (kind, &entry.name)));
    let nodes = outline.nodes.iter().enumerate().map(|(index, node)| {
        let ports = outline.signature(node).map_or(&[][..], |signature| &signature.ports);
        let has_spare = ports.last().is_some_and(|port| port.is_repeated)
            && node.inputs.iter().all(|name| !name.is_empty());
        let port = |input: usize| {
            let name =
                ports.get(input).or(ports.last()).map_or(String::new(), |port| port.name.clone());
            (name, node.inputs.get(input).is_some_and(|name| !name.is_empty()))
        };
        let drawn = NodeBox {
            name: node.name.clone(),
            origin: node.name.clone(),
            title: node.vertex().unwrap_or(&node.op_type).into(),
            caption: node.name.clone(),
            is_editable: true,
            node: Some(node.key()),
            ports: (0..ports.len().max(node.inputs.len() + usize::from(has_spare)))
                .map(port)
                .collect(),
            results: node
                .outputs
                .iter()
                .filter(|name| !name.is_empty())
                .map(|name| (name.clone(), label(name)))
                .collect(),
            ..NodeBox::default()
        };
        let Some(&control) = controls.get(&index) else {
            let is_constant = node.outputs.first().is_some_and(|name| constants.contains(name));
            let scope = model.graph.nodes[index].scope().into();
            return Draft {
                drawn,
                reads: node.inputs.clone(),
                is_constant,
                scope,
                ..Draft::default()
            };
        };
        // What its subgraphs capture comes after its own inputs, and cannot be rewired.
        let mut draft = drafter.node(control, "");
        draft.reads.retain(|name| {
            !node.inputs.contains(name) && outline.values().any(|known| known == name)
        });
        draft.reads.splice(..0, node.inputs.clone());
        let NodeBox { is_open, wiring, .. } = draft.drawn;
        let ports = vec![(String::new(), true); draft.reads.len()];
        Draft { drawn: NodeBox { is_open, wiring, ports, node: None, ..drawn }, ..draft }
    });
    fold(
        sources.map(|(kind, name)| source(kind, name, label(name))).chain(nodes).collect(),
        outline.outputs.iter().collect(),
        toggled,
    )
}

pub fn of_rewritten(graph: &Graph, model: &Model, toggled: &BTreeSet<String>) -> Picture {
    let drafter = Drafter {
        graph,
        model,
        toggled,
        is_foldable: model.script.is_none(),
        origin: &|node| owner(node, model).origin,
    };
    Picture { is_rewritten: true, ..drafter.whole() }
}
