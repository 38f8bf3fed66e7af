//! Lays a graph out as boxes and wires.

use crate::answer::{BoxKind, NodeBox, Outline, Picture, Wire};
use crate::summary::owner;
use dagre::graph::GraphOptions;
use dagre::{EdgeLabel, LayoutOptions, NodeLabel};
use std::collections::{BTreeMap, BTreeSet};
use tilescope::graph::Graph;
use tilescope::graph::model::Model;

/// The layout recurses, and slows sharply, past about this many boxes and wires.
const MOST_DRAWN: usize = 2500;
const LONGEST_NAME: usize = 26;
const LETTER_WIDTH: f32 = 6.7;

/// A box, and the names of the values that it reads.
type Draft = (NodeBox, Vec<String>);

fn source(kind: BoxKind, name: &str, label: String) -> Draft {
    let results = vec![(name.into(), label)];
    (
        NodeBox {
            kind,
            name: name.into(),
            origin: name.into(),
            title: name.into(),
            results,
            ..NodeBox::default()
        },
        Vec::new(),
    )
}

/// The model as it is written, with a port wherever an op could take an input.
pub fn of_model(outline: &Outline, shapes: &Graph) -> Picture {
    let facts: BTreeMap<_, _> =
        shapes.values.iter().rev().map(|value| (&value.name, &value.fact)).collect();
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
            title: node.op_type.clone(),
            node: Some(index),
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
        (drawn, node.inputs.clone())
    });
    lay_out(
        sources.map(|(kind, name)| source(kind, name, label(name))).chain(nodes).collect(),
        outline.outputs.iter().collect(),
    )
}

pub fn of_rewritten(graph: &Graph, model: &Model) -> Picture {
    let (consumers, result) =
        (graph.consumers(), |&id| (graph[id].name.clone(), graph[id].fact.to_string()));
    let constants =
        graph.ids().filter(|&id| graph[id].constant.is_some() && !consumers[id.index()].is_empty());
    let sources = graph
        .inputs
        .iter()
        .map(|&id| (BoxKind::Input, id))
        .chain(constants.map(|id| (BoxKind::Constant, id)));
    let nodes = graph.nodes.iter().map(|node| {
        let drawn = NodeBox {
            name: node.name.clone(),
            origin: owner(node, model).origin,
            title: node.label(),
            ports: vec![(String::new(), true); node.inputs.len()],
            results: node.outputs.iter().map(result).collect(),
            ..NodeBox::default()
        };
        (drawn, node.inputs.iter().map(|&id| graph[id].name.clone()).collect())
    });
    let drafts = sources
        .map(|(kind, id)| source(kind, &graph[id].name, graph[id].fact.to_string()))
        .chain(nodes)
        .collect();
    Picture {
        is_rewritten: true,
        ..lay_out(drafts, graph.outputs.iter().map(|&(_, id)| &graph[id].name).collect())
    }
}

/// The end of a long name, which is its most telling part.
pub fn shortened(name: &str) -> String {
    match name.chars().count().checked_sub(LONGEST_NAME) {
        Some(extra @ 1..) => format!("…{}", name.chars().skip(extra + 1).collect::<String>()),
        _ => name.into(),
    }
}

fn width(text: &str) -> f32 {
    shortened(text).chars().count() as f32 * LETTER_WIDTH
}

fn lay_out(drafts: Vec<Draft>, outputs: BTreeSet<&String>) -> Picture {
    let size: usize = drafts.iter().map(|(_, reads)| 1 + reads.len()).sum();
    if size > MOST_DRAWN {
        let excuse = format!(
            "This graph has {size} boxes and wires, and at most {MOST_DRAWN} are drawn. The other panes still show it."
        );
        return Picture { excuse: Some(excuse), ..Picture::default() };
    }
    let (mut boxes, reads): (Vec<_>, Vec<_>) = drafts.into_iter().unzip();
    let mut layout = dagre::graph::Graph::with_options(GraphOptions {
        directed: true,
        multigraph: true,
        compound: false,
    });
    let mut producers = BTreeMap::new();
    for (index, drawn) in boxes.iter_mut().enumerate() {
        drawn.is_output = drawn.results.iter().any(|(name, _)| outputs.contains(name));
        let (ports, text) = (
            drawn.ports.len().max(drawn.results.len()) as f32,
            (width(&drawn.title) * 1.12).max(width(&drawn.name)),
        );
        drawn.size = (
            (text + 32.0).max(22.0 * (ports + 1.0)).max(64.0),
            if drawn.kind == BoxKind::Op { 42.0 } else { 26.0 },
        );
        // There is room beneath for the type of a result that has no wire.
        let room = drawn.results.iter().map(|(_, label)| width(label)).fold(drawn.size.0, f32::max);
        layout.set_node(
            index.to_string(),
            Some(NodeLabel {
                width: room.into(),
                height: drawn.size.1.into(),
                ..NodeLabel::default()
            }),
        );
        producers.extend(
            drawn.results.iter().enumerate().map(|(port, (name, _))| (name.clone(), (index, port))),
        );
    }
    let ends = reads
        .iter()
        .enumerate()
        .flat_map(|(to, names)| names.iter().enumerate().map(move |(port, name)| (to, port, name)));
    let edges: Vec<_> = ends
        .filter_map(|(to, port, name)| Some((*producers.get(name)?, (to, port))))
        .filter(|(from, to)| from.0 != to.0)
        .collect();
    for &((from, result), (to, port)) in &edges {
        let width = width(&boxes[from].results[result].1).into();
        let label = EdgeLabel {
            width,
            height: 12.0,
            labelpos: dagre::layout::types::LabelPos::Center,
            ..EdgeLabel::default()
        };
        layout.set_edge(from.to_string(), to.to_string(), Some(label), Some(&port.to_string()));
    }
    if !boxes.is_empty() {
        let options = LayoutOptions {
            nodesep: 14.0,
            edgesep: 10.0,
            ranksep: 52.0,
            tie_keep_first: true,
            marginx: 12.0,
            marginy: 16.0,
            ..LayoutOptions::default()
        };
        dagre::layout(&mut layout, Some(options));
    }

    let place = |x: Option<f64>, y: Option<f64>| (x.unwrap_or(0.0) as f32, y.unwrap_or(0.0) as f32);
    let mut size = (0.0_f32, 0.0_f32);
    for (index, drawn) in boxes.iter_mut().enumerate() {
        let Some(placed) = layout.node(&index.to_string()) else { continue };
        drawn.centre = place(placed.x, placed.y);
        size = (
            size.0.max(drawn.centre.0 + placed.width as f32 / 2.0 + 12.0),
            size.1.max(drawn.centre.1 + 56.0),
        );
    }
    let wire = |((from, result), (to, port)): ((usize, usize), (usize, usize))| {
        let routed = layout.edge(&from.to_string(), &to.to_string(), Some(&port.to_string()))?;
        let (from, to) = (&boxes[from], &boxes[to]);
        let bends = routed.points.get(1..routed.points.len().saturating_sub(1)).unwrap_or_default();
        let mut points = vec![from.port(result, from.results.len(), false)];
        points.extend(bends.iter().map(|point| (point.x as f32, point.y as f32)).chain([to.port(
            port,
            to.ports.len(),
            true,
        )]));
        let (tensor, label) = from.results[result].clone();
        Some(Wire { tensor, label, label_at: place(routed.x, routed.y), points })
    };
    let wires: Vec<_> = edges.into_iter().filter_map(wire).collect();
    size.0 = wires
        .iter()
        .map(|wire| wire.label_at.0 + width(&wire.label) / 2.0 + 12.0)
        .fold(size.0, f32::max);
    Picture { size, boxes, wires, ..Picture::default() }
}
