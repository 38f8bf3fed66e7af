//! Decides what is due after each ask, and does it in order of urgency.

use super::codelets::{Codelets, Compiler};
use super::decoding::{self, Decoding};
use super::document::{Document, before_target};
use super::opening::open;
use super::outline::outline;
use super::pinned::Pinned;
use super::precision::Comparison;
use super::problems::{add_advice, problems};
use super::scene::Scene;
use super::sweep::Sweeper;
use super::task::Task;
use super::tensor_pane::{Against, Lit, Subject, TensorPane};
use super::{accuracy, chip, choosable, picture, search, selection, summary};
use crate::answer::{Answer, Opened, Picture, Problem, Reply};
use crate::ask::{Ask, Colour, Focus, Project};
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use tilescope::project::{Attachments, Readers};
use tilescope::{Diagnostic, Result};
use tilescope_core::session::{Reference, Remedy, Trials, Tuner};
use tilescope_formats::Bytes;

#[derive(Default)]
pub struct Explorer {
    compiler: Option<Compiler>,
    readers: Readers,
    decode: Option<decoding::Advance>,
    /// Kept until the C++ changes.
    codelets: Option<Rc<Codelets>>,
    /// Attachments, by key.
    files: BTreeMap<String, Bytes>,
    ask: Option<Ask>,
    due: BTreeSet<Task>,
    document: Option<Rc<Document>>,
    /// The document as it was last drawn, with the ops that were toggled for it.
    picture: Option<(BTreeSet<String>, Picture)>,
    /// Faults of the settings, the plan or the run.
    faults: Vec<Diagnostic>,
    spoiled: Option<Problem>,
    /// The last good plan of this piece of work, which can still be explored while it has errors.
    scene: Option<Scene>,
    is_current: bool,
    reference: Option<Reference>,
    pane: TensorPane,
    lit: Lit,
    pinned: Option<Pinned>,
    sweeper: Option<Sweeper>,
    comparison: Option<Comparison>,
    /// What would help the present plan to fit, once that has been tried.
    remedies: Option<Vec<Remedy>>,
    tuner: Option<Tuner>,
    decoding: Option<Decoding>,
}

impl Explorer {
    /// The full engine. The default one, which a first visit downloads, lacks what this adds.
    pub fn with_compiler(compiler: Compiler) -> Self {
        Self {
            compiler: Some(compiler),
            readers: Readers::ALL,
            decode: Some(decoding::advance),
            ..Self::default()
        }
    }

    pub fn attach(&mut self, key: String, bytes: Bytes) {
        self.files.insert(key, bytes);
    }

    pub fn detach(&mut self, key: &str) {
        self.files.remove(key);
    }

    /// The contents of files by name, given their keys by name.
    pub fn attachments(&self, keys: &BTreeMap<String, String>) -> Attachments {
        keys.iter()
            .filter_map(|(name, key)| Some((name.clone(), self.files.get(key)?.clone())))
            .collect()
    }

    /// Says what files are that were dropped together.
    pub fn open(&self, files: &Attachments) -> Result<Vec<(String, Opened)>> {
        open(files, self.readers)
    }

    /// Replaces the last ask. Work that it makes pointless is dropped.
    pub fn submit(&mut self, ask: Ask) {
        let old = self.ask.take().unwrap_or(Ask { revision: !ask.revision, ..Ask::default() });
        if old.generation != ask.generation {
            self.scene = None;
        }
        if old.pin != ask.pin {
            self.pinned = None;
            self.pane = TensorPane::default();
            self.due.insert(Task::Tensor);
        }
        if old.revision != ask.revision {
            self.forget_what_changed(&old.project, &ask.project);
            // Answers to the old ask are dropped by the page, so all of them are due again.
            self.due.extend(Task::AFTER_A_CHANGE);
        }
        if old.focus.prompt != ask.focus.prompt {
            self.decoding = None;
        }
        if old.focus.search != ask.focus.search {
            self.tuner = None;
        }
        self.due.extend(Task::after_a_look(&old.focus, &ask.focus));
        self.due.insert(Task::Rest);
        if old.focus.selection != ask.focus.selection {
            self.follow_selection(&ask.focus);
        }
        self.ask = Some(ask);
    }

    fn forget_what_changed(&mut self, old: &Project, new: &Project) {
        if before_target(old) != before_target(new) {
            self.document = None;
            self.picture = None;
            self.sweeper = None;
        }
        let unswept = |project: &Project| {
            let mut settings = project.settings.clone();
            settings.tiles = None;
            settings.choices.clear();
            settings
        };
        if unswept(old) != unswept(new) {
            self.sweeper = None;
        }
        if old.codelets != new.codelets || old.flags != new.flags || old.files != new.files {
            self.codelets = None;
        }
        self.comparison = None;
        self.remedies = None;
        self.decoding = None;
        self.tuner = None;
    }

    /// Does a little work. `None` means that there is none left.
    pub fn work(&mut self) -> Option<Reply> {
        loop {
            let task = self.due.pop_first()?;
            let ask = self.ask.take()?;
            let answer = self.perform(task, &ask);
            let revision = self.ask.insert(ask).revision;
            if let Some(answer) = answer {
                return Some(Reply { revision, answer });
            }
        }
    }

    fn follow_selection(&mut self, focus: &Focus) {
        let selected = self.scene.as_ref().zip(focus.selection.as_ref());
        self.lit = selected
            .map(|(scene, selection)| selection::follow(&scene.compiled.graph, selection))
            .unwrap_or_default();
    }

    fn unfinished(&mut self, task: Task, doing: &str, share: f32) -> Option<Answer> {
        self.due.insert(task);
        Some(Answer::Progress(doing.into(), share))
    }

    fn current_scene(&self) -> Option<&Scene> {
        self.scene.as_ref().filter(|_| self.is_current)
    }

    fn read(&self, project: &Project, compiled: Option<Rc<Codelets>>) -> Rc<Document> {
        let files = self.attachments(&project.files);
        let compile = || self.compiler.map(|compile| compile(project, &files)).unwrap_or_default();
        Document::read(project, compiled.unwrap_or_else(|| compile().into()), self.readers, &files)
            .into()
    }

    fn perform(&mut self, task: Task, ask: &Ask) -> Option<Answer> {
        let Ask { project, focus, .. } = ask;
        match task {
            Task::Read => {
                if self.document.is_some() {
                    return Some(Answer::SameOutline);
                }
                let document = self.read(project, self.codelets.clone());
                self.codelets = Some(document.codelets.clone());
                Some(Answer::Outline(outline(self.document.insert(document))))
            }
            Task::Plan => {
                let answer = self.plan(project);
                self.follow_selection(focus);
                answer
            }
            Task::Problems => {
                let document = self.document.as_ref()?;
                let mut problems = problems(
                    project,
                    document,
                    self.current_scene(),
                    &self.faults,
                    self.remedies.as_deref(),
                );
                if let Some(spoiled) = self.spoiled.clone() {
                    add_advice(&mut problems, spoiled);
                }
                Some(Answer::Problems(problems))
            }
            Task::Chip => Some(Answer::Chip(chip::view(self.scene.as_ref()?, focus, &self.lit))),
            Task::Choosable => {
                Some(Answer::Choosable(choosable::choosable(self.scene.as_ref()?, focus)))
            }
            Task::Remedies => {
                let is_wanted = focus.wants_remedies && self.remedies.is_none();
                let Scene { document, compiled, .. } =
                    self.current_scene().filter(|_| is_wanted)?;
                let options = document.options_for(&project.settings).ok()?;
                let trials =
                    Trials::new(&document.model, &document.codelets.registry, &document.inputs);
                self.remedies = Some(trials.remedies(&options, compiled));
                self.due.insert(Task::Problems);
                None
            }
            Task::Search => {
                let (search, document) = focus.search.as_ref().zip(self.document.as_ref())?;
                let finding = search::advance(search, document, &project.settings, &mut self.tuner);
                self.due.extend((finding.share < 1.0).then_some(task));
                Some(Answer::Finding(finding.into()))
            }
            Task::Decode => {
                let (prompt, document) = focus.prompt.as_ref().zip(self.document.as_ref())?;
                let decoded = self.decode?(&mut self.decoding, document, &project.settings, prompt);
                if decoded.is_done {
                    // It holds all the weights.
                    self.decoding = None;
                } else {
                    self.due.insert(task);
                }
                Some(Answer::Decoded(decoded.into()))
            }
            Task::Tensor => self.tensor(ask),
            Task::Probe => self.pane.probe(focus).map(Answer::Probe),
            Task::Recount => Some(Answer::Plan(summary::summarise(self.current_scene()?))),
            Task::Picture => self.picture(focus).map(Answer::Picture),
            Task::Accuracy => {
                let scene = self
                    .current_scene()
                    .filter(|scene| self.faults.is_empty() && scene.can_run())?;
                accuracy::is_worth_checking(scene).then_some(())?;
                if self.advance_reference()? {
                    return self.unfinished(task, "Checking against float64", 0.5);
                }
                self.spoiled =
                    accuracy::first_spoiled(self.scene.as_ref()?, self.reference.as_ref()?);
                self.due.insert(Task::Problems);
                None
            }
            Task::Sweep => {
                let scene = self.scene.as_ref().filter(|_| focus.wants_sweep && self.is_current)?;
                let document = &scene.document;
                let options = document.options_for(&project.settings).ok()?;
                let graph = &document.rewritten.as_ref()?.0;
                let sweeper = self.sweeper.get_or_insert_with(|| {
                    Sweeper::new(document, graph, &document.codelets.registry, options)
                });
                if !sweeper.sweep.is_done {
                    sweeper.advance(scene);
                    self.due.insert(task);
                }
                Some(Answer::Sweep(sweeper.sweep.clone()))
            }
            Task::Precision => {
                let mut comparison = self.comparison.take().unwrap_or_default();
                let document =
                    self.document.as_ref().filter(|_| focus.wants_precision && self.is_current)?;
                match comparison.advance(document, &document.options_for(&project.settings).ok()?) {
                    Ok(ranking) => Some(Answer::Precision(ranking)),
                    Err(share) => {
                        self.comparison = Some(comparison);
                        self.unfinished(task, "Comparing float16 with float", share)
                    }
                }
            }
            Task::Rest => Some(Answer::Idle),
        }
    }

    fn plan(&mut self, project: &Project) -> Option<Answer> {
        self.is_current = false;
        self.spoiled = None;
        self.faults.clear();
        let planned = Scene::plan(self.document.clone()?, &project.settings);
        let scene = planned.map_err(|fault| self.faults.push(fault)).ok()??;
        let old = self.scene.take().filter(|old| Rc::ptr_eq(&old.document, &scene.document));
        self.reference = self.reference.take().filter(|_| old.is_some());
        self.pane = TensorPane::default();
        self.is_current = true;
        let scene = self.scene.insert(scene);
        // On other tiles the same data most likely takes the same trips, so the figures need not jump.
        if let Some(old) = old.filter(|old| old.fault.is_none()) {
            scene.tally = scene.compiled.plan.tally_like(&old.compiled.plan, &old.tally);
        }
        Some(Answer::Plan(summary::summarise(scene)))
    }

    fn picture(&mut self, focus: &Focus) -> Option<Picture> {
        let toggled = &focus.toggled;
        if let Some(scene) = self.scene.as_ref().filter(|_| focus.shows_rewritten) {
            return Some(picture::of_rewritten(
                &scene.compiled.graph,
                &scene.document.model,
                toggled,
            ));
        }
        let document = self.document.as_ref()?;
        self.picture.take_if(|(own, _)| own != toggled);
        let (_, picture) = self
            .picture
            .get_or_insert_with(|| (toggled.clone(), picture::of_model(document, toggled)));
        Some(picture.clone())
    }

    /// Evaluates one more node in float64, and says whether there was one. `None` if it cannot.
    fn advance_reference(&mut self) -> Option<bool> {
        let scene = self.scene.as_ref().filter(|scene| {
            accuracy::computed_elements(&scene.compiled.graph) <= accuracy::MOST_ELEMENTS
        })?;
        let graph = &scene.compiled.graph;
        self.reference
            .get_or_insert_with(|| Reference::new(graph, scene.inputs()))
            .advance(graph)
            .ok()
    }

    /// Runs the pinned project a little further. Returns how far along it is, unless it is done.
    fn advance_pinned(&mut self, ask: &Ask, subject: &Subject) -> Option<f32> {
        let pin = ask.pin.as_ref()?;
        if self.pinned.is_none() {
            let is_same = before_target(pin) == before_target(&ask.project);
            let shared = self.document.clone().filter(|_| is_same);
            self.pinned = Some(Pinned::new(pin, shared.unwrap_or_else(|| self.read(pin, None))));
        }
        let scene = self.scene.as_ref()?;
        let names = subject.moments().into_iter().map(|moment| subject.name_at(scene, moment));
        self.pinned.as_mut()?.advance(&Vec::from_iter(names), &ask.focus)
    }

    /// What the end of the first whole run makes due.
    fn note_finish(&mut self) {
        let Some(scene) = self.scene.as_ref().filter(|_| self.is_current) else { return };
        self.faults.extend(scene.fault.clone());
        self.due.insert(Task::Problems);
        if scene.compiled.plan.depends_on_data() || !scene.loops.is_empty() || scene.fault.is_some()
        {
            self.due.extend([Task::Chip, Task::Recount]);
        }
    }

    fn tensor(&mut self, ask: &Ask) -> Option<Answer> {
        let focus = &ask.focus;
        let scene = self.scene.as_mut()?;
        if scene.choose_trip(focus.watched, focus.trip) {
            self.pane = TensorPane::default();
        }
        let subject = Subject::new(scene, focus)?;
        let had_finished = scene.has_finished;
        let outcome = scene.advance(&subject.moments());
        if scene.has_finished && !had_finished {
            self.note_finish();
        }
        match outcome {
            Ok(Some(share)) => return self.unfinished(Task::Tensor, "Running", share),
            Ok(None) => {}
            Err(fault) => {
                if self.is_current && self.faults.is_empty() {
                    self.faults.push(fault);
                    self.due.insert(Task::Problems);
                }
                return None;
            }
        }
        let can_run = self.scene.as_ref()?.can_run();
        let against = match focus.sight.colour {
            _ if !can_run => Against::Nothing,
            Colour::Error => match self.advance_reference() {
                Some(true) => return self.unfinished(Task::Tensor, "Computing in float64", 0.5),
                _ => Against::Float64(self.reference.as_ref()),
            },
            Colour::Change => match self.advance_pinned(ask, &subject) {
                Some(share) => return self.unfinished(Task::Tensor, "Running the pin", share),
                None => Against::Pin(self.pinned.as_ref()),
            },
            _ => Against::Nothing,
        };
        self.due.insert(Task::Probe);
        self.pane
            .view(self.scene.as_ref()?, focus, &subject, against, &self.lit)
            .map(|view| Answer::Tensor(view.into()))
    }
}
