//! Turns a graph into a tile program, op by op.

use super::choices;
use super::options::Options;
use super::placement::{Place, enough_ipus, is_dealt, rank_tiles, whole_ipus};
use crate::graph::{Graph, Likeness, Lowering, Node, ValueId};
use crate::library::layout;
use crate::ops::collective::Collective;
use crate::prelude::*;
use crate::tiles::pattern::Pattern;
use crate::tiles::{Builder, Fragment, Joins, LayoutKey, Memo, NodeChoice, View};
use hashbrown::HashMap;

/// A view that is joined more often than this is copied, or each join would list all the earlier parts again.
const MOST_JOINS: usize = 32;

/// The first op that was planned with some attributes, types and layouts.
struct Outlined {
    node: NodeId,
    fragment: Fragment,
    in_place: Option<usize>,
}

/// A node that runs in another's steps, on tiles of its own.
pub struct Guest {
    pub node: NodeId,
    pub host: NodeId,
    pub tiles: Range<u32>,
}

pub struct Lowered {
    pub builder: Builder,
    pub views: Vec<Option<View>>,
    /// For each value: the step before which it is complete.
    pub ready: Vec<StepId>,
    /// For each node: its steps, and whether it did work in place.
    pub nodes: ByNode<(Range<StepId>, Option<usize>)>,
    /// The steps that bring an operand from another stage.
    pub crossings: Vec<StepId>,
    pub guests: Vec<Guest>,
}

pub(super) struct Lowerer<'a> {
    pub graph: &'a Graph,
    pub options: &'a Options,
    pub places: &'a ByNode<Place>,
    pub builder: Builder,
    /// Those of the stage, replica and part that is being lowered.
    pub stage_tiles: Range<u32>,
    pub consumers: Vec<Vec<(NodeId, usize)>>,
    /// The number of each value that the host gives.
    pub inputs: HashMap<ValueId, usize>,
    /// For an input or a weight, that of its first copy.
    pub views: Vec<Option<View>>,
    /// Each stage's copies of inputs and weights.
    pub sources: HashMap<(ValueId, Range<u32>), View>,
    /// Their bytes on each tile.
    pub resident: Vec<u64>,
    /// For a view op: the layout that its consumers would like for each of its inputs.
    pub wishes: HashMap<NodeId, Vec<Option<View>>>,
    /// For each value that is computed: the tiles that its node had.
    pub homes: Vec<Option<Range<u32>>>,
    /// The copies of values on other tiles than those.
    visitors: HashMap<(ValueId, Range<u32>), View>,
    crossings: Vec<StepId>,
    ready: Vec<StepId>,
    nodes: ByNode<(Range<StepId>, Option<usize>)>,
    outlined: HashMap<(Likeness, Option<usize>, LayoutKey, NodeChoice), Outlined>,
    /// For each value: how many joins in a row made it.
    joins: Vec<usize>,
    joined_steps: Joins,
    guests: Vec<Guest>,
}

/// The values that the host gives: a graph's inputs, and then the parts of them that it deals out.
pub fn host_values(graph: &Graph) -> impl Iterator<Item = ValueId> + '_ {
    let dealt = graph.nodes.iter().filter(|node| is_dealt(node)).flat_map(|node| &node.outputs);
    graph.inputs.iter().chain(dealt).copied()
}

pub fn lower(
    graph: &Graph,
    options: &Options,
    places: &ByNode<Place>,
    rankings: &Memo,
) -> Result<Lowered> {
    let target = options.target;
    let mut lowerer = Lowerer {
        graph,
        options,
        places,
        builder: Builder::new(target),
        stage_tiles: 0..target.tiles(),
        consumers: graph.consumers(),
        inputs: host_values(graph).zip(0..).collect(),
        views: vec![None; graph.values.len()],
        sources: HashMap::new(),
        resident: vec![0; target.tiles() as usize],
        wishes: HashMap::new(),
        homes: vec![None; graph.values.len()],
        visitors: HashMap::new(),
        crossings: Vec::new(),
        ready: vec![StepId::FIRST; graph.values.len()],
        nodes: ByNode::from(vec![(Range::default(), None); graph.nodes.len()]),
        outlined: HashMap::new(),
        joins: vec![0; graph.values.len()],
        joined_steps: Joins::default(),
        guests: Vec::new(),
    };
    lowerer.builder.enough_ipus = enough_ipus(graph, &target);
    lowerer.builder.rankings = rankings.clone();
    lowerer.lower_nodes(NodeId::FIRST..graph.nodes.next_key())?;
    lowerer.builder.owner = None;
    let is_unread = |id: &&ValueId| lowerer.consumers[id.index()].is_empty();
    let unread: Vec<_> = graph.inputs.iter().filter(is_unread).copied().collect();
    for id in unread.into_iter().chain(graph.outputs.iter().map(|&(_, id)| id)) {
        if lowerer.views[id.index()].is_none() {
            lowerer.view(id);
        }
    }
    let Lowerer { builder, views, ready, nodes, crossings, guests, .. } = lowerer;
    let views = views.iter().map(|view| Some(builder.resolve(view.as_ref()?))).collect();
    Ok(Lowered { builder, views, ready, nodes, crossings, guests })
}

impl Lowerer<'_> {
    pub fn lower_nodes(&mut self, nodes: Range<NodeId>) -> Result<()> {
        let mut index = nodes.start;
        while index < nodes.end {
            let (node, first_step) = (&self.graph.nodes[index], self.builder.next_step());
            self.builder.owner = Some(index);
            self.builder.tiles = self.places[index].tiles.clone();
            self.stage_tiles = self.places[index].stage_tiles.clone();
            if let Some(reason) = &self.places[index].reason {
                self.builder.decide("placement", reason);
            }

            let in_place = match node.op.as_control() {
                Some(control) => self.lower_control(index, control).map(|()| None)?,
                None if is_dealt(node) => None,
                None if let Some(collective) = node.op_as() => self
                    .lower_collective(index, collective)
                    .map(|()| None)
                    .map_err(|fault| node.blame(fault))?,
                None => self.lower_node(index).map_err(|fault| node.blame(fault))?,
            };
            if let Some(host) = self.places[index].host {
                self.run_beside(index, host, first_step);
            }
            self.nodes[index] = (first_step..self.builder.next_step(), in_place);
            index = node.blocks.last().map_or(index + 1, |block| block.nodes.end);
        }
        Ok(())
    }

    /// Moves a node's steps, which are the last, into its host's.
    fn run_beside(&mut self, index: NodeId, host: NodeId, first_step: StepId) {
        let earlier = self.nodes[host].0.clone();
        if host != index && self.builder.run_beside(earlier, first_step, &mut self.joined_steps) {
            let name = &self.graph.nodes[host].name;
            let reason = format!(
                "It reads the same tensor as `{name}`, on other tiles, so it runs in that op's steps. Its cycles are counted there."
            );
            self.builder.decide("side by side", reason);
            self.guests.push(Guest { node: index, host, tiles: self.places[index].tiles.clone() });
        }
        // Their readers take the results from where they lie.
        for id in &self.graph.nodes[index].outputs {
            self.homes[id.index()] = Some(self.stage_tiles.clone());
            self.ready[id.index()] = self.builder.next_step();
        }
    }

    /// Each rank's operand and result are on that rank's tiles.
    fn lower_collective(&mut self, index: NodeId, collective: &Collective) -> Result<()> {
        let graph = self.graph;
        let node = &graph.nodes[index];
        let (options, place) = (self.options, &self.places[index]);
        let mut inputs = Vec::new();
        for (input, &id) in node.inputs.iter().enumerate() {
            let tiles = rank_tiles(options, &place.stage, collective.input_rank(node.rank, input));
            let home = self.homes[id.index()].clone();
            let is_within = |home: &Range<u32>| tiles.start <= home.start && home.end <= tiles.end;
            self.builder.tiles = home.filter(is_within).unwrap_or(tiles);
            self.stage_tiles = self.builder.tiles.clone();
            inputs.push(self.operand(id, index));
        }
        self.builder.tiles = place.tiles.clone();
        self.builder.choice = NodeChoice::default();
        let views = self.outline(index, None, &inputs, &inputs)?.0;
        for (output, (&id, view)) in node.outputs.iter().zip(views).enumerate() {
            self.builder.tiles =
                rank_tiles(options, &place.stage, collective.output_rank(node.rank, output));
            self.define(id, view);
        }
        Ok(())
    }

    /// Products that run side by side take their operands from anywhere in their stage.
    fn operand(&mut self, id: ValueId, reader: NodeId) -> View {
        if self.places[reader].host.is_none() {
            return self.on_current_tiles(id, reader);
        }
        if self.homes[id.index()].is_none() {
            return self.view(id);
        }
        let own = core::mem::replace(&mut self.builder.tiles, self.stage_tiles.clone());
        let view = self.on_current_tiles(id, reader);
        self.builder.tiles = own;
        view
    }

    /// Ops follow their operands, so a value must really move.
    fn on_current_tiles(&mut self, id: ValueId, reader: NodeId) -> View {
        let was_placed = self.sources.contains_key(&(id, self.stage_tiles.clone()));
        let view = self.view(id);
        let tiles = self.builder.tiles.clone();
        let is_at_home = match &self.homes[id.index()] {
            Some(home) => *home == tiles,
            // An op that was moved must leave its stage's copy of an input or a weight behind.
            None => !was_placed || tiles == self.stage_tiles,
        };
        // A subgraph's nodes have no layer. They may not run, so what they copy could not be kept.
        if self.graph.nodes[reader].layer.is_none() || is_at_home {
            return view;
        }
        if let Some(visitor) = self.visitors.get(&(id, tiles.clone())) {
            return visitor.clone();
        }
        let name = &self.graph[id].name;
        let target = *self.builder.target();
        let home = self.homes[id.index()].clone().unwrap_or(self.stage_tiles.clone());
        let crosses = target.ipus_of(home) != target.ipus_of(tiles.clone());
        let (step, way) = match whole_ipus(&tiles, &target).filter(|_| crosses) {
            Some(ipus) => ("cross the links", format!("crosses the links to {ipus}")),
            None => (
                "move to the op's tiles",
                format!("moves to tiles {} to {}", tiles.start, tiles.end - 1),
            ),
        };
        let copy = layout::moved(&mut self.builder, name, &view);
        self.crossings.extend((crosses && !view.is_empty()).then_some(self.builder.next_step()));
        self.builder.copy(
            step,
            &view,
            &copy,
            format!("`{name}` was computed elsewhere, so it {way}."),
        );
        self.visitors.insert((id, tiles), copy.clone());
        copy
    }

    pub fn define(&mut self, id: ValueId, view: View) {
        self.homes[id.index()] = Some(self.builder.tiles.clone());
        self.views[id.index()] = Some(view);
        self.ready[id.index()] = self.builder.next_step();
    }

    /// Counts a view op's joins. The count starts again once it is too high.
    fn is_joined_too_often(&mut self, node: &Node) -> bool {
        let earlier = node.inputs.iter().map(|id| self.joins[id.index()]).max().unwrap_or(0);
        let joins = earlier + usize::from(node.inputs.len() > 1);
        self.joins[node.outputs[0].index()] = if joins > MOST_JOINS { 0 } else { joins };
        joins > MOST_JOINS
    }

    /// Plans a node, or replays the plan of an earlier one like it. Also gives the operand that it
    /// overwrites. `used` are the views that it reads.
    fn outline(
        &mut self,
        index: NodeId,
        mut in_place: Option<usize>,
        inputs: &[View],
        used: &[View],
    ) -> Result<(Vec<View>, Option<usize>)> {
        let (graph, node) = (self.graph, &self.graph.nodes[index]);
        let name = graph.name_of_result(node);
        // Two ops share a plan only if their operands really lie alike, as well as seem to.
        let layouts: Vec<_> =
            used.iter().flat_map(|view| [view.clone(), self.builder.resolve(view)]).collect();
        let (likeness, choice) = (Likeness::of(graph, node), self.builder.choice.clone());
        let key = (likeness, in_place, self.builder.layout_key(&layouts), choice);
        if let Some(first) = self.outlined.get(&key) {
            let original = &graph.nodes[first.node];
            if first.fragment.has_steps() {
                let reason = format!(
                    "It has the same attributes, shapes and layouts as `{}`, so it shares that op's plan and code.",
                    original.name
                );
                self.builder.decide("outlining", reason);
            }
            let views = self.builder.replay(
                &first.fragment,
                &layouts,
                graph.name_of_result(original),
                name,
            );
            return Ok((views, first.in_place));
        }
        let outputs = &key.0.types.outputs;
        let fragment = self.builder.record(&layouts, |builder| {
            let mut lowering = Lowering { builder, inputs, outputs, name, in_place };
            let views = node.op.lower(&mut lowering)?;
            in_place = lowering.in_place;
            Ok(views)
        })?;
        let views = fragment.outputs().to_vec();
        self.outlined.insert(key, Outlined { node: index, fragment, in_place });
        Ok((views, in_place))
    }

    fn lower_node(&mut self, index: NodeId) -> Result<Option<usize>> {
        let (graph, node) = (self.graph, &self.graph.nodes[index]);
        let (types, name) = (graph.types(node), graph.name_of_result(node));
        let mut inputs: Vec<_> = node.inputs.iter().map(|&id| self.operand(id, index)).collect();
        if node.op.follows_consumers() {
            inputs.extend(self.wish_for(node.outputs[0]));
        }
        let mut in_place = node.in_place;
        self.builder.choice = choices::for_planner(self.options, graph, node);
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
        let outputs = &types.outputs;
        let views = if !node.op.has_effect() && outputs.iter().all(|ty| ty.elements() == 0) {
            outputs.iter().map(|ty| View::new(ty.clone(), Pattern::default())).collect()
        } else if let Some(view) = shown.as_ref().filter(|_| in_place.is_some()) {
            // Later ops are planned on the copy that it would have made, so their vertices, and with
            // them the bits, are the same whether or not it is in place.
            let stand_in = layout::following(&mut self.builder, name, view.dtype(), view);
            self.builder.alias(&stand_in, view);
            vec![stand_in]
        } else {
            let used = if shown.is_some() { shown.as_slice() } else { &inputs };
            let views;
            (views, in_place) = self.outline(index, in_place, &inputs, used)?;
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
