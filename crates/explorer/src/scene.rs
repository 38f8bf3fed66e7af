//! A plan, and the values that running it has given.

use crate::document::Document;
use std::collections::BTreeMap;
use std::rc::Rc;
use tilescope::diagnostic::Result;
use tilescope::graph::ValueId;
use tilescope::machine::{Action, Constants, Run, View};
use tilescope::numeric::{Array, Overflow};
use tilescope::session::Compiled;

/// If all a graph's tensors take more than this, only those that are looked at are kept.
const MOST_KEPT_BYTES: u64 = 192 << 20;
/// About the bytes that are worked on between two looks at the page's messages.
const SLICE_OF_WORK: u64 = 4 << 20;

/// A tensor as it stands after some number of steps. With no value, it is what the last of them wrote.
pub type Moment = (usize, Option<ValueId>);

/// The view that a step writes, or the first of them.
fn written_by(action: &Action) -> Option<&View> {
    match action {
        Action::Copy { target, .. } => Some(target),
        Action::Execute(set) => {
            set.operands().get(set.vertices().first()?.edges().find(|edge| edge.0.writes())?.1)
        }
        _ => None,
    }
}

pub fn view_at(compiled: &Compiled, (steps, value): Moment) -> Option<&View> {
    value.map_or_else(
        || written_by(&compiled.plan.steps.get(steps.checked_sub(1)?)?.action),
        |id| compiled.view(id),
    )
}

pub struct Scene {
    pub document: Rc<Document>,
    pub compiled: Compiled,
    pub keeps_all: bool,
    /// For each value: the node that makes it.
    pub producers: Vec<Option<usize>>,
    overflow: Overflow,
    constants: Option<Constants>,
    run: Option<Run>,
    /// What the current run is still to capture, the soonest last.
    awaited: Vec<Moment>,
    captured: BTreeMap<Moment, Array>,
    has_finished: bool,
}

impl Scene {
    pub fn new(document: Rc<Document>, compiled: Compiled, overflow: Overflow) -> Self {
        let graph = &compiled.graph;
        let bytes: u64 = graph
            .nodes
            .iter()
            .flat_map(|node| &node.outputs)
            .map(|&id| graph.ty(id).bytes() as u64)
            .sum();
        let (keeps_all, producers) = (bytes <= MOST_KEPT_BYTES, graph.producers());
        let (constants, run, awaited, captured) = Default::default();
        Self {
            document,
            compiled,
            keeps_all,
            producers,
            overflow,
            constants,
            run,
            awaited,
            captured,
            has_finished: false,
        }
    }

    pub fn inputs(&self) -> &[Array] {
        self.document.rewritten.as_ref().map_or(&[], |(_, values)| values)
    }

    /// The moment at which a value is complete, or the given step if that is sooner.
    pub fn moment(&self, id: ValueId, step: Option<usize>) -> Moment {
        let complete = self.producers[id.index()].map_or(0, |node| self.compiled.steps[node].end);
        (step.map_or(complete, |step| complete.min(step + 1)), Some(id))
    }

    /// The name of what a step writes, if that is no part of a value.
    pub fn working_variable(&self, step: usize, id: ValueId) -> Option<&str> {
        let written = view_at(&self.compiled, (step + 1, None))?.blocks().first()?.variable;
        let is_apart =
            self.compiled.view(id)?.blocks().iter().all(|block| block.variable != written);
        is_apart.then(|| self.compiled.plan.variables[written.index()].name.as_str())
    }

    pub fn get(&self, moment: Moment) -> Option<&Array> {
        let (graph, Some(id)) = (&self.compiled.graph, moment.1) else {
            return self.captured.get(&moment);
        };
        let input = || self.inputs().get(graph.inputs.iter().position(|&input| input == id)?);
        self.captured.get(&moment).or(graph[id].constant.as_ref()).or_else(input)
    }

    /// Every finished value that is kept, by name.
    pub fn snapshot(&self) -> BTreeMap<String, Array> {
        let graph = &self.compiled.graph;
        graph
            .ids()
            .filter_map(|id| {
                Some((graph[id].name.clone(), self.get(self.moment(id, None))?.clone()))
            })
            .collect()
    }

    /// Works towards having some moments, and towards one whole run, which may find a fault.
    /// Returns how far along it is, or nothing when no work is left.
    pub fn advance(&mut self, wanted: &[Moment]) -> Result<Option<f32>> {
        let missing: Vec<_> =
            wanted.iter().copied().filter(|&moment| self.get(moment).is_none()).collect();
        if missing.is_empty() && self.has_finished {
            self.run = None;
            return Ok(None);
        }
        if self.run.is_none() || missing.iter().any(|moment| !self.awaited.contains(moment)) {
            self.restart(wanted, missing)?;
        }
        let (Some(run), mut budget) = (&mut self.run, SLICE_OF_WORK) else { return Ok(None) };
        loop {
            while let Some(moment) = self.awaited.pop_if(|moment| moment.0 == run.steps_done()) {
                self.captured
                    .extend(view_at(&self.compiled, moment).map(|view| (moment, run.read(view))));
            }
            self.has_finished |= run.is_done();
            if run.is_done() || budget == 0 || (self.has_finished && self.awaited.is_empty()) {
                return Ok(Some(
                    run.steps_done() as f32
                        / self.compiled.steps.last().map_or(1, |steps| steps.end.max(1)) as f32,
                ));
            }
            budget = budget.saturating_sub(1024);
            self.compiled.advance(run, &mut budget)?;
        }
    }

    fn restart(&mut self, wanted: &[Moment], mut awaited: Vec<Moment>) -> Result<()> {
        let mut captured = std::mem::take(&mut self.captured);
        captured.retain(|moment, _| {
            wanted.contains(moment)
                || (self.keeps_all && moment.1.is_some_and(|id| *moment == self.moment(id, None)))
        });
        self.captured = captured;
        if !self.has_finished {
            let graph = &self.compiled.graph;
            let all = graph.nodes.iter().flat_map(|node| &node.outputs).filter(|_| self.keeps_all);
            awaited.extend(
                all.chain(graph.outputs.iter().map(|(_, id)| id)).map(|&id| self.moment(id, None)),
            );
        }
        awaited.sort_unstable_by(|a, b| b.cmp(a));
        awaited.dedup();
        let constants =
            self.constants.take().map_or_else(|| Constants::pack(&self.compiled.plan), Ok)?;
        self.run =
            Some(Run::new(self.compiled.plan.clone(), &constants, self.inputs(), self.overflow));
        (self.constants, self.awaited) = (Some(constants), awaited);
        Ok(())
    }
}
