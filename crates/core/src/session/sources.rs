//! Gives inputs and weights their variables: where the first op to read each wants it.

use super::choices;
use super::lower::Lowerer;
use crate::diagnostic::byte_size;
use crate::graph::ValueId;
use crate::library::layout;
use crate::numeric::TensorType;
use crate::prelude::*;
use crate::tiles::pattern::Pattern;
use crate::tiles::{Mapping, Packing, View};

/// How many view ops a wish for a layout is passed back through.
const LOOK_AHEAD: usize = 8;
/// Tiles whose inputs and weights differ by less count as equally full, so that layers stay alike and share code.
const SLACK_BYTES: u64 = 4096;
const ROOMY_SLACK_BYTES: u64 = 160 << 10;
/// A tensor that puts no more on any tile is slight, as a bias is.
const SLIGHT_BYTES: u64 = 256;

fn is_slight(mapping: &Mapping, element_size: usize) -> bool {
    let most = SLIGHT_BYTES as usize / element_size;
    mapping.elements() <= most * mapping.tiles().len()
        && mapping.intervals().iter().all(|own| own.range().len() <= most)
}

impl Lowerer<'_> {
    /// A value's view. An input or a weight gets its variable here, one for each stage that reads it.
    pub fn view(&mut self, id: ValueId) -> View {
        // A calibration writes its scale to one place.
        let is_single = self.homes[id.index()].is_some() || self.graph[id].is_calibrated;
        if let Some(view) = self.views[id.index()].as_ref().filter(|_| is_single) {
            return view.clone();
        }
        let key = (id, self.stage_tiles.clone());
        if let Some(view) = self.sources.get(&key) {
            return view.clone();
        }
        let view = self.laid_out(id);
        match &self.graph[id].constant {
            Some(values) => self.builder.set_weight(&view, values.clone()),
            None => self.builder.set_input(&view, self.inputs[&id]),
        }
        let size = view.dtype().size();
        for interval in view.packing(self.builder.variables()).mapping.intervals() {
            self.resident[interval.tile as usize] += (interval.range().len() * size) as u64;
        }
        self.views[id.index()].get_or_insert_with(|| view.clone());
        self.sources.insert(key, view.clone());
        view
    }

    fn laid_out(&mut self, id: ValueId) -> View {
        let graph = self.graph;
        let name = &graph[id].name;
        let mut ty = graph.ty(id);
        let tiles = self.builder.tiles.clone();
        let shared = &graph[id].layouts;
        let here = shared.iter().find(|layout| tiles.contains(&layout.first_tile()));
        if let Some(layout) = here.or(shared.first().filter(|_| self.views[id.index()].is_none())) {
            return layout.variable(&mut self.builder, name);
        }
        let chosen = self.options.choices.get(graph[id].stem()).and_then(|choice| choice.layout);
        if let Some(chosen) = chosen.filter(|own| own.axis < ty.shape.len() && ty.elements() > 0) {
            let reason = format!(
                "`{name}` is cut along axis {}, in grains of {}, as was chosen.",
                chosen.axis, chosen.grain
            );
            self.builder.decide("layout", reason);
            let Packing { order, mapping } = layout::by_axis(tiles, &ty, chosen);
            return self.builder.packed_variable(name, ty, &order, mapping);
        }
        // Each shard is spread over all tiles, or working on one would leave most tiles idle.
        if let Some((axis, count)) = graph[id].sharded {
            ty.shape[axis] /= count;
            let part =
                |shard| layout::linear(&mut self.builder, &format!("{name}@{shard}"), ty.clone());
            return View::concat(&(0..count).map(part).collect::<Vec<_>>(), axis);
        }
        let Some(wish) = self.wish_for(id) else {
            let mapping =
                self.spread_out(name, layout::linear_mapping(tiles, &ty), ty.dtype.size());
            return self.builder.variable(name, ty, mapping);
        };
        self.builder
            .decide("layout", format!("`{name}` is laid out as its first consumer wants it."));
        let Packing { order, mapping } = wish.packing(self.builder.variables());
        let mapping = self.spread_out(name, mapping, ty.dtype.size());
        self.builder.packed_variable(name, TensorType::new(ty.dtype, wish.shape()), &order, mapping)
    }

    /// Moves a tensor that takes few tiles on to emptier ones. The ops that read it follow it.
    fn spread_out(&mut self, name: &str, mapping: Mapping, element_size: usize) -> Mapping {
        let own = mapping.tiles();
        let Some(usable) = self.resident.get(own.start as usize..self.builder.tiles.end as usize)
        else {
            return mapping;
        };
        // Where memory is plentiful, moving a bias gains nothing, and no two layers would lie alike.
        let is_roomy = self.builder.enough_ipus == 1;
        let slack = if is_roomy && is_slight(&mapping, element_size) {
            ROOMY_SLACK_BYTES
        } else {
            SLACK_BYTES
        };
        let fullest = |stretch: &[u64]| stretch.iter().copied().max().unwrap_or(0);
        let loads: Vec<_> = usable.chunks_exact(own.len().max(1)).map(fullest).collect();
        let least = loads.iter().copied().min().unwrap_or(0);
        let Some(stretch @ 1..) = loads.iter().position(|&load| load <= least + slack) else {
            return mapping;
        };
        let mapping = mapping.shifted((stretch * own.len()) as u32);
        let reason = format!(
            "`{name}` starts at tile {}, as the first tiles hold {} of inputs and weights already.",
            mapping.tiles().start,
            byte_size(loads[0])
        );
        self.builder.decide("layout", reason);
        mapping
    }

    /// The layout that a value's first consumer would like, seen through any view ops between.
    pub fn wish_for(&mut self, id: ValueId) -> Option<View> {
        self.wish(id, LOOK_AHEAD)
    }

    fn wish(&mut self, id: ValueId, look_ahead: usize) -> Option<View> {
        // First as written, which in-placing does not change.
        let graph = self.graph;
        let rank = |&&(node, _): &&(NodeId, usize)| {
            let is_elsewhere = self.places[node].stage_tiles != self.stage_tiles;
            (is_elsewhere, !graph.nodes[node].blocks.is_empty(), graph.nodes[node].outputs.first())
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
            self.builder.choice = choices::for_planner(self.options, graph, node);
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
                let unwind = |(sources, ty): (Pattern, TensorType)| {
                    let shows_once = sources.elements() == ty.elements() && !sources.repeats();
                    shows_once.then(|| wish.reorder(&sources.inverse()).reshape(&ty.shape))
                };
                sources.into_iter().zip(types.inputs).map(unwind).collect()
            });
            self.wishes.insert(consumer, unwound.unwrap_or_default());
        }
        self.wishes[&consumer].get(input)?.clone()
    }
}
