//! Places boxes, and routes the wires between them.

use crate::answer::{BoxKind, Frame, NodeBox, Picture, Wire, shortened};
use dagre::graph::GraphOptions;
use dagre::{EdgeLabel, LayoutOptions, NodeLabel};
use std::collections::{BTreeMap, BTreeSet};

/// The layout recurses, and slows sharply, past about this many boxes and wires.
const MOST_DRAWN: usize = 2500;
const LETTER_WIDTH: f32 = 6.7;
/// A type is written smaller than a name.
const LABEL_SCALE: f32 = 0.95;
/// A tensor with more readers, such as the mask of every layer, reaches them along a rail.
const MOST_READERS_OFF_RAIL: usize = 3;
const RAIL_GAP: f32 = 7.0;
/// How far above or below a box a wire joins its rail.
const RAIL_BEND: f32 = 20.0;
/// Around and between the frames of an opened box, and above each for its title.
const GAP: f32 = 8.0;
const TITLE_HEIGHT: f32 = 16.0;

#[derive(Default)]
pub struct Draft {
    pub drawn: NodeBox,
    /// The names of the values that it reads.
    pub reads: Vec<String>,
    /// What an opened box shows, each with a title.
    pub panels: Vec<(String, Picture)>,
    pub has_panels_abreast: bool,
    /// It is a constant, or an op that folds to one.
    pub is_constant: bool,
    /// See [`tilescope_core::graph::model::Node::scope`].
    pub scope: String,
}

impl Draft {
    /// Its layers and then its own name, with slashes between.
    pub fn path(&self) -> String {
        format!("{}{}", self.scope, self.drawn.name)
    }
}

pub fn source(kind: BoxKind, name: &str, label: String) -> Draft {
    let results = vec![(name.into(), label)];
    let drawn = NodeBox {
        kind,
        name: name.into(),
        origin: name.into(),
        title: name.into(),
        is_editable: true,
        results,
        ..NodeBox::default()
    };
    Draft { drawn, is_constant: kind == BoxKind::Constant, ..Draft::default() }
}

impl Draft {
    /// Where each panel's frame is within the box, and the box's size.
    fn arrangement(&self) -> (Vec<Frame>, (f32, f32)) {
        let sizes = self.panels.iter().map(|(title, panel)| {
            (
                panel.size.0.max(title.chars().count() as f32 * 6.0 + 16.0),
                panel.size.1 + TITLE_HEIGHT,
            )
        });
        let most = sizes
            .clone()
            .fold((0.0_f32, 0.0_f32), |most, size| (most.0.max(size.0), most.1.max(size.1)));
        let mut frames = Vec::new();
        let mut at = (GAP, NodeBox::HEAD);
        let mut end = (0.0, 0.0);
        for ((title, _), own) in self.panels.iter().zip(sizes) {
            let size = if self.has_panels_abreast { (own.0, most.1) } else { (most.0, own.1) };
            frames.push(Frame { title: title.clone(), corner: at, size });
            end = (at.0 + size.0 + GAP, at.1 + size.1 + GAP);
            at = if self.has_panels_abreast { (end.0, at.1) } else { (at.0, end.1) };
        }
        (frames, end)
    }
}

impl Picture {
    /// Takes in another picture, whose origin goes to `corner`.
    fn absorb(&mut self, mut other: Self, corner: (f32, f32)) {
        let points = other
            .wires
            .iter_mut()
            .flat_map(|wire| wire.points.iter_mut().chain(&mut wire.label_at));
        let centres = other.boxes.iter_mut().map(|drawn| &mut drawn.centre);
        for point in
            points.chain(centres).chain(other.frames.iter_mut().map(|frame| &mut frame.corner))
        {
            *point = (point.0 + corner.0, point.1 + corner.1);
        }
        self.boxes.append(&mut other.boxes);
        self.wires.append(&mut other.wires);
        self.frames.append(&mut other.frames);
        self.tucked += other.tucked;
        self.excuse = self.excuse.take().or(other.excuse);
    }

    /// Adds a wire from each value of a pair, round the right side, to the one that it replaces.
    pub(crate) fn add_returns(&mut self, pairs: &[(&str, &str)]) {
        let find = |name: &str| {
            self.boxes.iter().find_map(|drawn| {
                Some((drawn, drawn.results.iter().position(|result| result.0 == name)?))
            })
        };
        let mut wires = Vec::new();
        let size = self.size;
        for ((from, result), (to, _)) in
            pairs.iter().filter_map(|&(next, own)| find(next).zip(find(own)))
        {
            let start = from.port(result, from.results.len(), false);
            let end = to.port(0, 1, true);
            let lane = 5.0 * wires.len() as f32;
            let right = size.0 + lane;
            let bottom = start.1 + 27.0;
            let top = end.1 - 7.0 - lane.min(15.0) * 0.6;
            let points =
                vec![start, (start.0, bottom), (right, bottom), (right, top), (end.0, top), end];
            wires.push(Wire {
                tensor: from.results[result].0.clone(),
                label: format!("the next {}", to.title),
                points,
                is_return: true,
                ..Wire::default()
            });
        }
        self.size = (size.0 + 5.0 * wires.len() as f32 + 4.0, size.1);
        self.wires.append(&mut wires);
    }
}

fn width(text: &str) -> f32 {
    shortened(text).chars().count() as f32 * LETTER_WIDTH
}

fn label_width(label: &str) -> f32 {
    width(label) * LABEL_SCALE
}

/// A box, and one of its results or inputs.
type Port = (usize, usize);
/// From a result to an input.
type Edge = (Port, Port);

/// The edges that the layout routes, and those that go by rail. A rail serves only a box that follows
/// another reader of the same tensor, as that already puts it below the source.
fn split_off_rails(edges: &[Edge]) -> (Vec<Edge>, Vec<Edge>) {
    let mut readers = BTreeMap::<_, BTreeSet<_>>::new();
    let mut suppliers = BTreeMap::<_, BTreeSet<_>>::new();
    for &(from, to) in edges {
        readers.entry(from).or_default().insert(to.0);
        suppliers.entry(to.0).or_default().insert(from.0);
    }
    edges.iter().partition(|(from, to)| {
        readers[from].len() <= MOST_READERS_OFF_RAIL || readers[from].is_disjoint(&suppliers[&to.0])
    })
}

/// From port to port, through some bends.
fn wire(
    boxes: &[NodeBox],
    (from, to): Edge,
    bends: impl FnOnce(f32, f32) -> Vec<(f32, f32)>,
) -> Wire {
    let source = &boxes[from.0];
    let reader = &boxes[to.0];
    let start = source.port(from.1, source.results.len(), false);
    let end = reader.port(to.1, reader.ports.len(), true);
    let (tensor, label) = source.results[from.1].clone();
    Wire {
        tensor,
        label,
        reader: reader.node.clone().map(|node| (node, to.1)),
        points: [vec![start], bends(start.1, end.1), vec![end]].concat(),
        ..Wire::default()
    }
}

pub fn lay_out(mut drafts: Vec<Draft>, outputs: BTreeSet<&String>) -> Picture {
    let size: usize = drafts.iter().map(|draft| 1 + draft.reads.len()).sum();
    if size > MOST_DRAWN {
        let excuse = format!(
            "This graph has {size} boxes and wires, and at most {MOST_DRAWN} are drawn. The other panes still show it."
        );
        return Picture { excuse: Some(excuse), ..Picture::default() };
    }
    let mut boxes: Vec<_> =
        drafts.iter_mut().map(|draft| std::mem::take(&mut draft.drawn)).collect();
    let mut layout = dagre::graph::Graph::with_options(GraphOptions {
        directed: true,
        multigraph: true,
        compound: false,
    });
    let mut producers = BTreeMap::new();
    for (index, drawn) in boxes.iter_mut().enumerate() {
        drawn.is_output = drawn.results.iter().any(|(name, _)| outputs.contains(name));
        let ports = drawn.ports.len().max(drawn.results.len()) as f32;
        let text = (width(&drawn.title) * if drawn.kind == BoxKind::Op { 1.12 } else { 1.0 })
            .max(width(&drawn.caption));
        let padding = match drawn.kind {
            _ if drawn.is_open.is_some() => 72.0,
            BoxKind::Op => 32.0,
            _ => 20.0,
        };
        drawn.size = (
            (text + padding).max(22.0 * (ports + 1.0)),
            if drawn.kind == BoxKind::Op { NodeBox::HEAD } else { 26.0 },
        );
        let opened = drafts[index].arrangement().1;
        drawn.size = (drawn.size.0.max(opened.0), drawn.size.1.max(opened.1));
        // There is room beneath for the type of a result that has no wire.
        let room =
            drawn.results.iter().map(|(_, label)| label_width(label)).fold(drawn.size.0, f32::max);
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
    let ends =
        drafts.iter().map(|draft| &draft.reads).enumerate().flat_map(|(to, names)| {
            names.iter().enumerate().map(move |(port, name)| (to, port, name))
        });
    let edges: Vec<_> = ends
        .filter_map(|(to, port, name)| Some((*producers.get(name)?, (to, port))))
        .filter(|(from, to)| from.0 != to.0)
        .collect();
    let (routed, railed) = split_off_rails(&edges);
    // For each tensor, its first reader.
    let labelled = BTreeMap::from_iter(routed.iter().rev().copied());
    for &(source @ (from, result), reader @ (to, port)) in &routed {
        let is_labelled = labelled[&source] == reader;
        let width = if is_labelled { label_width(&boxes[from].results[result].1) } else { 0.0 };
        let label = EdgeLabel {
            width: width.into(),
            height: 12.0,
            labelpos: dagre::layout::types::LabelPos::Center,
            ..EdgeLabel::default()
        };
        layout.set_edge(from.to_string(), to.to_string(), Some(label), Some(&port.to_string()));
    }
    if !boxes.is_empty() {
        let options = LayoutOptions {
            nodesep: 10.0,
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
            size.1.max(
                drawn.centre.1
                    + drawn.size.1 / 2.0
                    + 22.0
                    + 13.0 * drawn.results.len().min(8) as f32,
            ),
        );
    }
    let routed_wire = |edge @ (from, to): Edge| {
        let route = layout.edge(&from.0.to_string(), &to.0.to_string(), Some(&to.1.to_string()))?;
        let bends = route.points.get(1..route.points.len().saturating_sub(1)).unwrap_or_default();
        let bends = bends.iter().map(|point| (point.x as f32, point.y as f32)).collect();
        let label_at = (labelled[&from] == to).then(|| place(route.x, route.y));
        Some(Wire { label_at, ..wire(&boxes, edge, |_, _| bends) })
    };
    let mut wires: Vec<_> = routed.into_iter().filter_map(routed_wire).collect();
    for wire in &wires {
        let label_end = wire.label_at.map(|at| at.0 + label_width(&wire.label) / 2.0);
        let ends = wire.points.iter().map(|point| point.0).chain(label_end);
        size.0 = ends.map(|end| end + 12.0).fold(size.0, f32::max);
    }
    let mut rails = BTreeMap::new();
    for edge @ (from, _) in railed {
        let rail = *rails.entry(from).or_insert_with(|| {
            size.0 += RAIL_GAP;
            size.0 - RAIL_GAP
        });
        let bends = |top, bottom| vec![(rail, top + RAIL_BEND), (rail, bottom - RAIL_BEND)];
        wires.push(wire(&boxes, edge, bends));
    }
    let mut picture = Picture { size, boxes, wires, ..Picture::default() };
    for (index, draft) in drafts.into_iter().enumerate() {
        let NodeBox { centre, size, .. } = picture.boxes[index];
        for (frame, (_, panel)) in draft.arrangement().0.into_iter().zip(draft.panels) {
            let corner = (
                centre.0 - size.0 / 2.0 + frame.corner.0,
                centre.1 - size.1 / 2.0 + frame.corner.1,
            );
            let inset = (frame.size.0 - panel.size.0) / 2.0;
            picture.frames.push(Frame { corner, ..frame });
            picture.absorb(panel, (corner.0 + inset, corner.1 + TITLE_HEIGHT));
        }
    }
    picture
}
