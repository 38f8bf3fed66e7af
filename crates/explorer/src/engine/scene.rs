//! A plan, and the values that running it has given.

use super::document::Document;
use super::trips::{Trip, TripLog};
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use tilescope::{Diagnostic, Settings};
use tilescope_core::diagnostic::Result;
use tilescope_core::graph::ValueId;
use tilescope_core::numeric::Array;
use tilescope_core::session::Compiled;
use tilescope_core::tiles::{Action, Loop, NodeId, Run, StepId, Tally, View};

/// If all a graph's tensors take more than this, only those that are looked at are kept.
const MOST_KEPT_BYTES: u64 = 192 << 20;
/// About the bytes that are worked on between two looks at the page's messages.
const SLICE_OF_WORK: u64 = 4 << 20;

/// A tensor as it stands when some step is next. With no value, it is what the step before wrote.
/// Within a loop, it is of the chosen trip, or else of the last.
pub type Moment = (StepId, Option<ValueId>);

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
        || written_by(&compiled.plan.steps.get(steps.previous()?)?.action),
        |id| compiled.view(id),
    )
}

/// One run, and what it is to capture.
struct Pass {
    run: Run,
    sought: BTreeSet<Moment>,
    /// Those of them that may still come, or come again.
    awaited: BTreeSet<Moment>,
    /// The step at which the run was last looked at.
    seen: Option<StepId>,
}

pub struct Scene {
    pub document: Rc<Document>,
    pub compiled: Compiled,
    pub keeps_all: bool,
    /// For each value: the node that makes it.
    pub producers: Vec<Option<NodeId>>,
    pub loops: Vec<Loop>,
    /// From the first whole run, or assumed until that is over.
    pub tally: Tally,
    pub log: TripLog,
    /// What stopped that run.
    pub fault: Option<Diagnostic>,
    pub has_finished: bool,
    pass: Option<Pass>,
    captured: BTreeMap<Moment, Array>,
    /// Moments that a run has been through. One that is not captured was never reached.
    settled: BTreeSet<Moment>,
}

impl Scene {
    /// Plans a document for the target of some settings. Nothing, if the document has an error.
    pub fn plan(document: Rc<Document>, settings: &Settings) -> Result<Option<Self>> {
        let options = document.options_for(settings)?;
        let Some((graph, _)) = &document.rewritten else { return Ok(None) };
        let compiled = Compiled::new(graph.clone(), &options)?;
        Ok(Some(Self::new(document, compiled)))
    }

    fn new(document: Rc<Document>, compiled: Compiled) -> Self {
        let graph = &compiled.graph;
        let bytes: u64 = graph
            .nodes
            .iter()
            .flat_map(|node| &node.outputs)
            .map(|&id| graph.ty(id).bytes() as u64)
            .sum();
        let loops = compiled.plan.loops();
        Self {
            document,
            keeps_all: bytes <= MOST_KEPT_BYTES,
            producers: graph.producers(),
            tally: compiled.plan.assumed_tally(),
            log: TripLog::new(&loops),
            loops,
            compiled,
            fault: None,
            has_finished: false,
            pass: None,
            captured: BTreeMap::new(),
            settled: BTreeSet::new(),
        }
    }

    pub fn inputs(&self) -> &[Array] {
        self.document.rewritten.as_ref().map_or(&[], |(_, values)| values)
    }

    pub fn can_run(&self) -> bool {
        self.document.lack.is_none()
    }

    /// Whether a value has places on tiles, or elements, to draw.
    pub fn can_show(&self, id: ValueId) -> bool {
        self.compiled.view(id).is_some()
            || (self.can_run() && self.compiled.graph[id].constant.is_some())
    }

    pub fn is_in_loop(&self, (step, _): Moment) -> bool {
        self.loops.iter().any(|found| found.holds(step))
    }

    /// Chooses the trip that moments within loops are of, and says whether that is a change.
    pub fn choose_trip(&mut self, of: usize, number: Option<u64>) -> bool {
        let trip = self.loops.get(of).zip(number).map(|(&of, number)| Trip { of, number });
        if trip == self.log.chosen {
            return false;
        }
        let outdated: Vec<_> = self
            .captured
            .keys()
            .chain(&self.settled)
            .copied()
            .filter(|&moment| self.is_in_loop(moment))
            .collect();
        for moment in outdated {
            self.captured.remove(&moment);
            self.settled.remove(&moment);
        }
        self.log.choose(trip);
        self.pass = None;
        true
    }

    pub fn completion(&self, id: ValueId) -> Moment {
        (self.compiled.ready(id), Some(id))
    }

    /// The moment at which a value is complete, or the given step if that is sooner. A result of the
    /// loop whose trip is chosen is taken at the end of that trip.
    pub fn moment(&self, id: ValueId, step: Option<StepId>) -> Moment {
        let steps = &self.compiled.plan.steps;
        let ready = self.compiled.ready(id);
        let is_result =
            |trip: &Trip| self.producers[id.index()] == Some(steps[trip.of.again].owner);
        let complete = self.log.chosen.filter(is_result).map_or(ready, |trip| trip.of.again);
        // A step of control writes nothing, and the step after it in the list may not be the next.
        let after = |step: StepId| {
            step + usize::from(!matches!(
                steps.get(step).map(|step| &step.action),
                Some(Action::Flow(_))
            ))
        };
        (step.map_or(complete, |step| complete.min(after(step))), Some(id))
    }

    /// The name of what a step writes, if that is no part of a value.
    pub fn working_variable(&self, step: StepId, id: ValueId) -> Option<&str> {
        let written = view_at(&self.compiled, (step + 1, None))?.blocks().first()?.variable;
        let is_apart =
            self.compiled.view(id)?.blocks().iter().all(|block| block.variable != written);
        is_apart.then(|| self.compiled.plan.variables[written.index()].name.as_str())
    }

    pub fn get(&self, moment: Moment) -> Option<&Array> {
        let Some(id) = moment.1.filter(|_| self.can_run()) else {
            return self.captured.get(&moment);
        };
        let graph = &self.compiled.graph;
        let input = || self.inputs().get(graph.inputs.iter().position(|&input| input == id)?);
        self.captured.get(&moment).or_else(|| graph[id].known()).or_else(input)
    }

    /// The value of this name, or what sharding or float16 made of it, if it has any elements to show.
    pub fn find(&self, name: &str) -> Option<(String, ValueId)> {
        let graph = &self.compiled.graph;
        if let Some(id) = graph.find(name).filter(|&id| self.can_show(id)) {
            return Some((name.into(), id));
        }
        let form = graph.ids().find(|&id| graph[id].stem() == name && self.can_show(id))?;
        Some((graph[form].name.clone(), form))
    }

    /// Works towards having some moments, and towards one whole run, which may find a fault.
    /// Returns how far along it is, or nothing when no work is left.
    pub fn advance(&mut self, wanted: &[Moment]) -> Result<Option<f32>> {
        if !self.can_run() {
            return Ok(None);
        }
        let is_missing = |moment: &Moment| {
            !self.settled.contains(moment)
                && (self.is_in_loop(*moment) || self.get(*moment).is_none())
        };
        let missing: BTreeSet<_> = wanted.iter().copied().filter(is_missing).collect();
        if missing.is_empty() && self.has_finished && self.log.is_settled() {
            self.pass = None;
            return Ok(None);
        }
        let mut pass = match self.pass.take().filter(|pass| missing.is_subset(&pass.sought)) {
            Some(pass) => pass,
            None => self.start(wanted, missing)?,
        };
        let mut budget = SLICE_OF_WORK;
        let is_over = loop {
            let step = pass.run.next_step();
            if let Some(done) = pass
                .seen
                .replace(step)
                .map_or(Some(None), |seen| (seen != step).then_some(Some(seen)))
            {
                self.arrive(&mut pass, done);
            }
            if pass.run.is_done()
                || (self.has_finished && pass.awaited.is_empty() && self.log.is_settled())
            {
                break true;
            } else if budget == 0 {
                break false;
            } else if let Err(fault) = self.compiled.advance(&mut pass.run, &mut budget) {
                self.fault.get_or_insert(fault);
                break true;
            }
        };
        let share = if self.loops.is_empty() {
            pass.run.next_step().index() as f32 / self.compiled.plan.steps.len().max(1) as f32
        } else {
            0.0
        };
        if is_over {
            if !std::mem::replace(&mut self.has_finished, true) {
                self.tally = pass.run.tally().clone();
            }
            self.log.settle();
            self.settled.append(&mut pass.sought);
        } else {
            self.pass = Some(pass);
        }
        Ok(Some(share))
    }

    /// Captures what is awaited at the step that the run has just come to, from the step `done`.
    fn arrive(&mut self, pass: &mut Pass, done: Option<StepId>) {
        let step = pass.run.next_step();
        let chosen = self.log.chosen;
        self.log.follow(&pass.run, done.filter(|_| !self.has_finished));
        let is_now = |trip: &Trip| pass.run.tally().trips(&trip.of) == trip.number;
        let (begins, ends) = chosen
            .filter(is_now)
            .map_or((false, false), |trip| (step == trip.of.begin + 1, step == trip.of.again));
        if chosen.is_some_and(|trip| trip.of.holds(step) && !is_now(&trip)) {
            return;
        }
        if begins {
            self.captured.retain(|moment, _| {
                !pass.awaited.contains(moment)
                    || !chosen.is_some_and(|trip| trip.of.holds(moment.0))
            });
        }
        for moment in
            pass.awaited.range((step, None)..(step + 1, None)).copied().collect::<Vec<_>>()
        {
            self.captured
                .extend(view_at(&self.compiled, moment).map(|view| (moment, pass.run.read(view))));
            if !self.is_in_loop(moment) {
                pass.awaited.remove(&moment);
            }
        }
        if ends {
            pass.awaited.retain(|&moment| !self.is_in_loop(moment));
        }
    }

    fn start(&mut self, wanted: &[Moment], mut sought: BTreeSet<Moment>) -> Result<Pass> {
        let is_usual = |moment: Moment| {
            moment.1.is_some_and(|id| moment == self.completion(id)) && !self.is_in_loop(moment)
        };
        let is_kept =
            |moment: &Moment| wanted.contains(moment) || (self.keeps_all && is_usual(*moment));
        let dropped: Vec<_> = self
            .captured
            .keys()
            .copied()
            .filter(|moment| !is_kept(moment) || sought.contains(moment))
            .collect();
        if !self.has_finished {
            let graph = &self.compiled.graph;
            let all = graph.nodes.iter().flat_map(|node| &node.outputs).filter(|_| self.keeps_all);
            sought.extend(
                all.chain(graph.outputs.iter().map(|(_, id)| id))
                    .map(|&id| self.completion(id))
                    .filter(|&moment| is_usual(moment)),
            );
            self.log.forget_cycles();
        }
        for moment in dropped {
            self.captured.remove(&moment);
            self.settled.remove(&moment);
        }
        let values = self.document.rewritten.as_ref().map_or(&[][..], |(_, values)| values);
        let run = self.compiled.start(values, &self.document.options)?;
        Ok(Pass { run, awaited: sought.clone(), sought, seen: None })
    }
}
