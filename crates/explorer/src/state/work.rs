//! The piece of work that is open: changing it, opening another, and going back to either.

use super::history::History;
use super::{EXAMPLES, Example, Snapshot, State, Work, feeds};
use crate::ask::{Drawer, Editor, Project, View};
use std::rc::Rc;
use tilescope::project::Interface;

type Travel = fn(&mut History<Rc<Snapshot>>, Rc<Snapshot>) -> Option<Rc<Snapshot>>;

impl State {
    pub fn guide(&self) -> Option<&'static Example> {
        self.work.example.map(|index| &EXAMPLES[index])
    }

    pub fn hide_guide(&mut self) {
        self.work.example = None;
    }

    pub fn can_undo(&self) -> bool {
        self.history.can_undo()
    }

    pub fn can_redo(&self) -> bool {
        self.history.can_redo()
    }

    fn snapshot(&self) -> Rc<Snapshot> {
        Snapshot { project: self.project.clone(), work: self.work.clone(), view: self.view() }
            .into()
    }

    pub(super) fn set_project(&mut self, project: Rc<Project>) {
        self.note_choosing(&project);
        self.project = project;
        self.focus.search = None;
        self.focus.prompt = None;
        self.finding = None;
        self.revision += 1;
        self.notice = None;
        self.is_stopped = false;
        self.was_drawn = false;
        self.progress = Some(("Planning".into(), 0.0));
    }

    /// A change that the user makes, in which an input that is left with no values gets random ones.
    pub(super) fn change(&mut self, tag: Option<&'static str>, project: Project) {
        let was_fed = !feeds::lacks_values(&self.project, self.work.interface.as_deref());
        let turns_it_off = self.project.settings.random_inputs && !project.settings.random_inputs;
        self.change_exactly(tag, project);
        if was_fed
            && !turns_it_off
            && feeds::lacks_values(&self.project, self.work.interface.as_deref())
        {
            Rc::make_mut(&mut self.project).settings.random_inputs = true;
        }
    }

    /// Every change that the user makes comes through here.
    pub(super) fn change_exactly(&mut self, tag: Option<&'static str>, mut project: Project) {
        if project == *self.project {
            return;
        }
        self.history.record(self.snapshot(), tag);
        self.loss.take_if(|_| tag.is_none());
        if project.text != self.project.text {
            self.work.example.take_if(|index| !EXAMPLES[*index].is_in(&project.text));
            if let Some(new) = Interface::of(&project.text) {
                let loss = feeds::follow(&mut project, self.work.interface.as_deref(), &new);
                self.loss = loss.or(self.loss.take());
                self.work.interface = Some(new.into());
            }
        }
        feeds::release_files(&self.project, &mut project);
        self.set_project(project.into());
        self.work.edition = self.revision;
    }

    /// Starts another piece of work, and leaves the last one as it is.
    pub(super) fn open(&mut self, mut project: Project, mut view: View) {
        if self.generation > 0 {
            self.history.record(self.snapshot(), None);
        }
        let interface = Interface::of(&project.text);
        if let Some(interface) = &interface {
            project.inputs.retain(|name, _| interface.takes(name));
        }
        let title = view.example.take();
        let is_it = |own: &Example| Some(own.title) == title.as_deref() && own.is_in(&project.text);
        let opening = self.generation + 1;
        self.work = Work {
            id: opening.to_string(),
            opening,
            edition: 0,
            example: EXAMPLES.iter().position(is_it),
            interface: interface.map(Rc::new),
        };
        self.set_project(project.into());
        self.start_afresh(view);
    }

    /// Nothing that was selected, pinned or said is about the work that is open now.
    fn start_afresh(&mut self, view: View) {
        self.generation += 1;
        self.opened_at = self.revision;
        self.picked = None;
        self.pinned = None;
        self.before_choice = None;
        self.loss = None;
        self.asks_for_sizes = false;
        self.set_view(view);
    }

    /// Nothing selected, and the tabs that are open, if the project has a use for them.
    pub(super) fn first_view(&self, project: &Project) -> View {
        let has_cpp = project.needs_compiler();
        View {
            editor: Some(self.editor)
                .filter(|&tab| has_cpp || tab != Editor::Cpp)
                .unwrap_or_default(),
            drawer: Some(self.drawer)
                .filter(|&tab| (has_cpp || tab != Drawer::Vertices) && tab != Drawer::Decode)
                .unwrap_or_default(),
            ..View::default()
        }
    }

    pub(super) fn open_example(&mut self, index: usize) {
        let example = &EXAMPLES[index];
        let project = example.project();
        let mut view = View {
            tensor: example.tensor.into(),
            colour: example.colour,
            drawer: example.drawer,
            toggled: example.folded.map(String::from).into_iter().collect(),
            example: Some(example.title.into()),
            ..self.first_view(&project)
        };
        if project.needs_compiler() {
            view.editor = Editor::Cpp;
        }
        self.open(project, view);
    }

    pub(super) fn travel(&mut self, way: Travel) {
        let present = self.snapshot();
        let Some(then) = way(&mut self.history, present) else { return };
        let is_other_work = then.work.opening != self.work.opening;
        self.work = then.work.clone();
        self.loss = None;
        self.set_project(then.project.clone());
        if is_other_work {
            self.start_afresh(then.view.clone());
        }
    }
}
