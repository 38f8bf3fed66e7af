//! Turns a graph into a tile program, op by op.

use super::choices::{self, Choices, Defaults};
use super::placement::{Place, whole_ipus};
use crate::graph::{Graph, Lowering, Node, Types, ValueId};
use crate::library::layout;
use crate::prelude::*;
use crate::tiles::NodeChoice;
use crate::tiles::pattern::Pattern;
use crate::tiles::{Builder, Fragment, LayoutKey, Target, View};
use hashbrown::HashMap;

/// How many view ops a wish for a layout is passed back through.
const LOOK_AHEAD: usize = 8;
/// A view that is joined more often than this is copied, or each join would list all the earlier parts again.
const MOST_JOINS: usize = 32;

/// The first op that was planned with some attributes, types and layouts.
struct Outlined {
    node: usize,
    fragment: Fragment,
    in_place: Option<usize>,
}

pub struct Lowered {
    pub builder: Builder,
    pub views: Vec<Option<View>>,
    /// For each value: how many steps had been added when it was complete.
    pub ready: Vec<usize>,
    /// For each node: its steps, and whether it did work in place.
    pub nodes: Vec<(Range<usize>, Option<usize>)>,
}

pub(super) struct Lowerer<'a> {
    pub graph: &'a Graph,
    ready: Vec<usize>,
    nodes: Vec<(Range<usize>, Option<usize>)>,
    consumers: Vec<Vec<(usize, usize)>>,
    /// Each input's number.
    inputs: HashMap<ValueId, usize>,
    pub builder: Builder,
    views: Vec<Option<View>>,
    /// For a view op: the layout that its consumers would like for each of its inputs.
    wishes: HashMap<usize, Vec<Option<View>>>,
    outlined: HashMap<(String, Option<usize>, Types, LayoutKey, NodeChoice), Outlined>,
    choices: &'a Choices,
    defaults: Defaults,
    places: &'a [Place],
    /// For each value: how many joins in a row made it.
    joins: Vec<usize>,

    /// For each value that is computed: the tiles that its node had.
    homes: Vec<Option<Range<u32>>>,
    /// The copies of values on other tiles than those.
    visitors: HashMap<(ValueId, Range<u32>), View>,
}

pub fn lower(
    graph: &Graph,
    target: Target,
    places: &[Place],
    choices: &Choices,
    defaults: Defaults,
) -> Result<Lowered> {
    let mut lowerer = Lowerer {
        graph,
        ready: vec![0; graph.values.len()],
        nodes: vec![(0..0, None); graph.nodes.len()],
        consumers: graph.consumers(),
        inputs: graph.inputs.iter().copied().zip(0..).collect(),
        builder: Builder::new(target),
        views: vec![None; graph.values.len()],
        wishes: HashMap::new(),
        outlined: HashMap::new(),
        choices,
        defaults,
        places,
        joins: vec![0; graph.values.len()],
        homes: vec![None; graph.values.len()],
        visitors: HashMap::new(),
    };
    lowerer.lower_nodes(0..graph.nodes.len())?;
    lowerer.builder.owner = usize::MAX;
    for id in graph.inputs.iter().copied().chain(graph.outputs.iter().map(|&(_, id)| id)) {
        lowerer.view(id);
    }
    let views =
        lowerer.views.iter().map(|view| Some(lowerer.builder.resolve(view.as_ref()?))).collect();
    Ok(Lowered { builder: lowerer.builder, views, ready: lowerer.ready, nodes: lowerer.nodes })
}

impl Lowerer<'_> {
    pub fn lower_nodes(&mut self, mut nodes: Range<usize>) -> Result<()> {
        while let Some(index) = nodes.next() {
            let (node, first_step) = (&self.graph.nodes[index], self.builder.step_count());
            self.builder.owner = index;
            self.builder.tiles = self.places[index].tiles.clone();
            if let Some(reason) = &self.places[index].reason {
                self.builder.decide("placement", reason);
            }

            let in_place = match node.op.as_control() {
                Some(control) => self.lower_control(index, control).map(|()| None)?,
                None => self.lower_node(index).map_err(|fault| node.blame(fault))?,
            };
            self.nodes[index] = (first_step..self.builder.step_count(), in_place);
            nodes.start = node.blocks.last().map_or(nodes.start, |block| block.nodes.end);
        }
        Ok(())
    }

    /// A value on the current tiles. Ops follow their operands, so it must really move.
    fn operand(&mut self, id: ValueId, reader: usize) -> View {
        let was_placed = self.views[id.index()].is_some();
        let view = self.view(id);
        let tiles = self.builder.tiles.clone();
        let is_at_home = match &self.homes[id.index()] {
            Some(home) => *home == tiles,
            // A stage reads an input or a weight where it lies, but an op that was moved must leave that behind.
            None => !was_placed || tiles == self.places[reader].stage_tiles,
        };
        // A subgraph's nodes have no layer. They may not run, so what they copy could not be kept.
        if self.graph.nodes[reader].layer.is_none() || is_at_home {
            return view;
        }
        let builder = &mut self.builder;
        let name = &self.graph[id].name;
        let visitor = self.visitors.entry((id, tiles.clone())).or_insert_with(|| {
            let copy = layout::moved(builder, name, &view);
            let (step, way) = match whole_ipus(&tiles, builder.target()) {
                Some(ipus) if builder.target().ipus() > 1 => {
                    ("cross the links", format!("crosses the links to {ipus}"))
                }
                _ => (
                    "move to the op's tiles",
                    format!("moves to tiles {} to {}", tiles.start, tiles.end - 1),
                ),
            };
            builder.copy(
                step,
                &view,
                &copy,
                format!("`{name}` was computed elsewhere, so it {way}."),
            );
            copy
        });
        visitor.clone()
    }

    pub fn define(&mut self, id: ValueId, view: View) {
        self.homes[id.index()] = Some(self.builder.tiles.clone());
        self.views[id.index()] = Some(view);
        self.ready[id.index()] = self.builder.step_count();
    }

    pub fn wish_for(&mut self, id: ValueId) -> Option<View> {
        self.wish(id, LOOK_AHEAD)
    }
    /// A value's view. An input or constant gets its variable here, when it is first used.
    pub fn view(&mut self, id: ValueId) -> View {
        if let Some(view) = &self.views[id.index()] {
            return view.clone();
        }
        let (value, ty) = (&self.graph[id], self.graph.ty(id));
        let name = &value.name;
        let view = match (value.sharded, self.wish(id, LOOK_AHEAD)) {
            _ if let Some(layout) = &value.layout => layout.variable(&mut self.builder, name),
            // Each shard is spread over all tiles, or working on one would leave most tiles idle.
            (Some((axis, count)), _) => {
                let mut part = ty;
                part.shape[axis] /= count;
                let parts: Vec<_> = (0..count)
                    .map(|i| {
                        layout::linear(&mut self.builder, &format!("{name}@{i}"), part.clone())
                    })
                    .collect();
                View::concat(&parts, axis)
            }
            (None, Some(wish)) => {
                self.builder.decide(
                    "layout",
                    format!("`{name}` is laid out as its first consumer wants it."),
                );
                self.builder.variable_like(name, ty.dtype, &wish)
            }
            (None, None) => layout::linear(&mut self.builder, name, ty),
        };
        match &value.constant {
            Some(values) => self.builder.set_weight(&view, values.clone()),
            None => self.builder.set_input(&view, self.inputs[&id]),
        }
        self.views[id.index()].insert(view).clone()
    }

    /// The layout that a value's first consumer would like, seen through any view ops between.
    fn wish(&mut self, id: ValueId, look_ahead: usize) -> Option<View> {
        // First as written, which in-placing does not change.
        let graph = self.graph;
        let rank = |&&(node, _): &&(usize, usize)| {
            (!graph.nodes[node].blocks.is_empty(), graph.nodes[node].outputs.first())
        };
        let &(consumer, input) = self.consumers[id.index()].iter().min_by_key(rank)?;
        let node = &graph.nodes[consumer];
        if let Some(body) = node.blocks.last() {
            let &(parameter, _) = body.parameters.iter().find(|&&(_, operand)| operand == input)?;
            return self.wish(parameter, look_ahead.checked_sub(1)?);
        }
        if graph.ty(id).elements() == 0 || graph.ty(*node.outputs.first()?).elements() == 0 {
            return None;
        }
        let Some(view_op) = node.op.as_view() else {
            self.builder.choice = choices::for_planner(self.choices, self.defaults, graph, node);
            self.builder.first_operand = self.views[node.inputs[0].index()].clone();
            // A split is for its own op's tiles, and the operand is being laid out on these.
            if self.places[consumer].tiles != self.builder.tiles {
                self.builder.choice.split = None;
            }
            return (node.inputs.len() <= LOOK_AHEAD)
                .then(|| node.op.layout(&mut self.builder, &graph.types(node), input))?;
        };
        if !self.wishes.contains_key(&consumer) {
            let wish = self.wish(node.outputs[0], look_ahead.checked_sub(1)?);
            let unwound = wish.map(|wish| {
                let types = graph.types(node);
                let sources = view_op.sources(&types).by_variable(types.inputs.len());
                let unwind = |(sources, ty): (Pattern, crate::numeric::TensorType)| {
                    let shows_once = sources.elements() == ty.elements() && !sources.repeats();
                    shows_once.then(|| wish.reorder(&sources.inverse()).reshape(&ty.shape))
                };
                sources.into_iter().zip(types.inputs).map(unwind).collect()
            });
            self.wishes.insert(consumer, unwound.unwrap_or_default());
        }
        self.wishes[&consumer].get(input)?.clone()
    }

    /// Counts a view op's joins. The count starts again once it is too high.
    fn is_joined_too_often(&mut self, node: &Node) -> bool {
        let earlier = node.inputs.iter().map(|id| self.joins[id.index()]).max().unwrap_or(0);
        let joins = earlier + usize::from(node.inputs.len() > 1);
        self.joins[node.outputs[0].index()] = if joins > MOST_JOINS { 0 } else { joins };
        joins > MOST_JOINS
    }

    fn lower_node(&mut self, index: usize) -> Result<Option<usize>> {
        let (graph, node) = (self.graph, &self.graph.nodes[index]);
        let (types, name) = (graph.types(node), graph.name_of_result(node));
        let mut inputs: Vec<_> = node.inputs.iter().map(|&id| self.operand(id, index)).collect();
        if node.op.follows_consumers() {
            inputs.extend(self.wish(node.outputs[0], LOOK_AHEAD));
        }
        let mut in_place = node.in_place;
        self.builder.choice = choices::for_planner(self.choices, self.defaults, graph, node);
        // Two ops share a plan only if their operands really lie alike, as well as seem to.
        // A view op uses only the part of its operands that it shows.
        let shown = node
            .op
            .as_view()
            .filter(|_| types.outputs[0].elements() > 0)
            .map(|op| op.view(&inputs, &types.outputs[0].shape));
        if let Some(view) = &shown
            && self.is_joined_too_often(node)
        {
            let copy = layout::linear(&mut self.builder, name, view.ty().clone());
            let reason = format!(
                "It ends a chain of over {MOST_JOINS} joins, so its parts are gathered in one variable."
            );
            self.builder.copy(name, view, &copy, reason);
            self.define(node.outputs[0], copy);
            return Ok(None);
        }
        let used = if shown.is_some() { shown.as_slice() } else { &inputs };
        let layouts: Vec<_> =
            used.iter().flat_map(|view| [view.clone(), self.builder.resolve(view)]).collect();
        let key = (
            format!("{:?}", node.op),
            in_place,
            types,
            self.builder.layout_key(&layouts),
            self.builder.choice.clone(),
        );
        let outputs = &key.2.outputs;
        let views = if !node.op.has_effect() && outputs.iter().all(|ty| ty.elements() == 0) {
            outputs.iter().map(|ty| View::new(ty.clone(), Pattern::default())).collect()
        } else if let Some(view) = shown.filter(|_| in_place.is_some()) {
            // Later ops are planned on the copy that it would have made, so their vertices, and with
            // them the bits, are the same whether or not it is in place.
            let stand_in = layout::following(&mut self.builder, name, view.dtype(), &view);
            self.builder.alias(&stand_in, &view);
            vec![stand_in]
        } else if let Some(first) = self.outlined.get(&key) {
            let original = &graph.nodes[first.node];
            in_place = first.in_place;
            if first.fragment.has_steps() {
                let reason = format!(
                    "It has the same attributes, shapes and layouts as `{}`, so it shares that op's plan and code.",
                    original.name
                );
                self.builder.decide("outlining", reason);
            }
            self.builder.replay(&first.fragment, &layouts, graph.name_of_result(original), name)
        } else {
            let fragment = self.builder.record(&layouts, |builder| {
                let mut lowering = Lowering { builder, inputs: &inputs, outputs, name, in_place };
                let views = node.op.lower(&mut lowering)?;
                in_place = lowering.in_place;

                Ok(views)
            })?;
            let views = fragment.outputs().to_vec();
            self.outlined.insert(key, Outlined { node: index, fragment, in_place });
            views
        };
        let types = node.outputs.iter().map(|&id| graph.ty(id));
        ensure!(
            views.iter().map(|view| view.ty().clone()).eq(types),
            "its lowering does not give the types that its shape rule did"
        );
        if let Some(operand) = in_place {
            let reason = match node.op.as_view() {
                Some(_) => {
                    "It is a view: each element stays where it is, at no cost in steps or memory."
                        .into()
                }
                None => format!(
                    "It overwrites `{}`, whose old values nothing needs any more.",
                    graph[node.inputs[operand]].name
                ),
            };
            self.builder.decide("in place", reason);
        }
        node.outputs.iter().zip(views).for_each(|(&id, view)| self.define(id, view));
        Ok(in_place)
    }
}
