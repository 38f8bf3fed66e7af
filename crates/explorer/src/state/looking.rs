//! The one selection, and the tensor that is shown.

use super::{Picked, State};
use crate::answer::{NodeForm, Owner, Problem};
use crate::ask::{Drawer, Sight};
use tilescope_formats::onnx_text::edit::Edit;

impl State {
    pub fn show_tensor(&mut self, name: &str) {
        self.focus.sight.follows_step = false;
        if self.focus.sight.tensor != name {
            self.focus.sight =
                Sight { tensor: name.into(), colour: self.focus.sight.colour, ..Sight::default() };
        }
    }

    fn node_named(&self, name: &str) -> Option<&NodeForm> {
        self.outline.nodes.iter().find(|node| node.name == name)
    }

    pub fn selected_node(&self) -> Option<&NodeForm> {
        self.node_named(self.focus.op.as_ref()?)
    }

    pub fn picked_source(&self) -> Option<&String> {
        let Some(Picked::Source(name)) = &self.picked else { return None };
        Some(name)
    }

    /// The node at which the picked wire ends, while that wire is there.
    pub fn picked_wire(&self) -> Option<(&NodeForm, usize)> {
        let Some(Picked::Wire { tensor, node, input }) = &self.picked else { return None };
        let reader = self.outline.nodes.iter().find(|own| own.key() == *node)?;
        (reader.inputs.get(*input) == Some(tensor)).then_some((reader, *input))
    }

    /// The edit that deletes what is selected.
    pub fn removal(&self) -> Option<Edit> {
        let node = self.selected_node().map(|node| Edit::RemoveNode(node.key()));
        let wire = self.picked_wire().map(|(reader, input)| Edit::Connect {
            node: reader.key(),
            input,
            value: String::new(),
        });
        let source =
            self.picked_source().filter(|name| self.outline.values().any(|own| own == *name));
        node.or(wire)
            .or(source.cloned().map(Edit::RemoveSource))
            .filter(|_| !self.outline.is_script)
    }

    /// What an op makes, by its name before or after rewrites.
    fn result_of(&self, op: &str) -> Option<String> {
        let ops = &self.plan.ops;
        let own = ops.iter().find(|(owner, _)| owner.name == op);
        let part = ops.iter().rfind(|(owner, _)| owner.is(op));
        let written = self.node_named(op).map(NodeForm::key);
        let computed = written.clone().filter(|name| self.plan.tensors.contains(name));
        computed.or(own.or(part).map(|(_, result)| result.clone())).or(written)
    }

    /// Selects an op, or none, and shows `result`, or else the op's own.
    pub fn select_op(&mut self, op: Option<&str>, result: Option<&str>) {
        self.focus.op = op.map(String::from);
        self.focus.step = None;
        self.picked = None;
        if let Some(name) = result.map(String::from).or_else(|| self.result_of(op?)) {
            self.show_tensor(&name);
        }
        if let Some(index) = self.plan.loops.iter().position(|row| Some(row.name.as_str()) == op) {
            self.watch_loop(index);
        }
    }

    /// Shows a tensor that was clicked on the canvas, and selects what was clicked in place of any op.
    pub fn pick(&mut self, picked: Option<Picked>, tensor: &str) {
        self.select_op(None, Some(tensor));
        self.picked = picked;
    }

    /// Selects the tile on which a vertex failed, and the element that it was at.
    pub fn select_fault(&mut self, fault: &Problem) {
        self.focus.tile = fault.tile;
        self.drawer = Drawer::Problems;
        if let Some(element) = &fault.element {
            self.show_tensor(&element.tensor);
            self.focus.selection = Some(element.clone());
            self.focus.sight.slice.clear();
        }
    }

    pub fn watch_loop(&mut self, index: usize) {
        if std::mem::replace(&mut self.focus.watched, index) != index {
            self.focus.trip = None;
        }
    }

    /// Shows the watched loop's values as they are in one trip, or with none, after its last.
    pub fn select_trip(&mut self, trip: Option<u64>) {
        let Some(row) = self.plan.loops.get(self.focus.watched).cloned() else { return };
        self.focus.trip = trip.filter(|&trip| trip < row.trips);
        let shown = &self.tensor.sheet.name;
        let is_of_loop = row.results.contains(shown) || row.within.contains(shown);
        let turns_to_loop = self.focus.trip.is_some() && self.focus.step.is_none() && !is_of_loop;
        if let Some(first) = row.results.first().filter(|_| turns_to_loop) {
            self.show_tensor(first);
        }
    }

    /// Stops the program after a step, and shows the tensor that is being made there.
    pub fn select_step(&mut self, step: Option<usize>) {
        let row = step.and_then(|step| self.plan.steps.get(step)).cloned();
        self.focus.step = step.filter(|_| row.is_some());
        if let Some(row) = &row {
            self.show_tensor(&row.tensor);
        }
        self.focus.sight.follows_step = row.is_some();
    }

    /// Ends each part of the selection whose subject the present plan does not have.
    pub(super) fn end_void_selections(&mut self) {
        if !self.is_fresh(&self.plan) {
            return;
        }
        let Self { plan, outline, focus, .. } = self;
        focus.tile.take_if(|tile| *tile >= plan.headline.tile_count);
        focus.step.take_if(|step| *step >= plan.steps.len());
        if focus.watched >= plan.loops.len() {
            focus.watched = 0;
        }
        let watched = plan.loops.get(focus.watched);
        focus.trip.take_if(|trip| !watched.is_some_and(|row| row.is_assumed || *trip < row.trips));
        // A step may show a working variable, which is not among the tensors.
        let is_at_step = focus.step.is_some() && focus.sight.follows_step;
        focus
            .selection
            .take_if(|selection| !is_at_step && !plan.tensors.contains(&selection.tensor));
        focus.op.take_if(|op| {
            let owners =
                plan.ops.iter().map(|own| &own.0).chain(plan.reasons.iter().map(|own| &own.owner));
            let mut written = outline.nodes.iter().map(|node| &node.name);
            !owners.into_iter().any(|owner| owner.is(op))
                && !written.any(|name| Owner::is_part(name, op))
        });
    }

    /// Goes back to the first output, if a change of the model has taken the shown tensor away.
    pub(super) fn forget_lost_tensor(&mut self) {
        let Self { plan, outline, focus, .. } = self;
        let shown = &focus.sight.tensor;
        let results = plan.ops.iter().map(|own| &own.1);
        let is_known =
            plan.tensors.iter().chain(results).chain(outline.values()).any(|name| name == shown);
        if !is_known && !shown.is_empty() {
            self.show_tensor("");
        }
    }
}
