//! The page's one state, and the one function that changes it.

mod answers;
mod assuming;
mod choosing;
mod decoding;
mod dropping;
mod editing;
mod examples;
mod feeds;
mod history;
mod latest;
mod looking;
mod saving;
mod split_text;
mod work;

use crate::answer::Answer;
pub use choosing::choose;
pub use editing::{fresh_name, new_op};
pub use examples::{EXAMPLES, Example};
pub use latest::Latest;
pub use saving::Record;
pub use split_text::{read_split, split_text};

use crate::answer::{
    ChipView, Choosable, Decoded, Finding, Headline, Opened, Outline, Picture, Precision, Problem,
    Reply, Summary, Sweep, TensorView, Window,
};
use crate::ask::{Ask, Colour, Drawer, Editor, Focus, Project, Saved, View};
use history::History;
use std::rc::Rc;
use tilescope::project::Interface;
use tilescope_formats::onnx_text::edit::Edit;
use tilescope_formats::torchscript::is_torchscript;

#[derive(Clone, Debug, PartialEq)]
pub enum Picked {
    /// An input or a constant.
    Source(String),
    /// It brings this tensor to this input of this node.
    Wire { tensor: String, node: String, input: usize },
}

/// What belongs to a project and not to the page, so that undo brings it back with the project.
#[derive(Clone, Debug, Default)]
struct Work {
    /// Says which saved record it goes to.
    id: String,
    /// The generation in which it was opened.
    opening: u32,
    /// The revision of the user's last change, or 0 if there is none.
    edition: u32,
    /// The example whose guide is shown.
    example: Option<usize>,
    /// Of the last text that could be read.
    interface: Option<Rc<Interface>>,
}

#[derive(Debug)]
struct Snapshot {
    project: Rc<Project>,
    work: Work,
    view: View,
}

/// A result that others are compared with.
#[derive(Clone, Debug, PartialEq)]
pub struct Pin {
    /// The name of its model.
    pub name: String,
    pub headline: Headline,
    project: Rc<Project>,
}

#[derive(Clone, Debug, Default)]
pub struct State {
    pub project: Rc<Project>,
    pub revision: u32,
    pub focus: Focus,
    pub editor: Editor,
    pub drawer: Drawer,
    /// Rises when another piece of work is opened, so that views start afresh.
    pub generation: u32,
    /// What is selected on the canvas, if that is no op.
    pub picked: Option<Picked>,
    /// How often the text's cursor has been sent somewhere, and where last.
    pub revealed: (u32, Option<usize>),
    pub pinned: Option<Pin>,
    /// The figures before the last change, if that was one of choices alone.
    pub before_choice: Option<Headline>,
    /// Of the search that is under way, or that made the last change.
    pub finding: Option<Rc<Finding>>,
    /// A message about the last thing that the user did.
    pub notice: Option<String>,
    /// What a change took with it. This stays while the user types on.
    pub loss: Option<String>,
    /// What the engine is doing, and how much of it is done.
    pub progress: Option<(String, f32)>,
    /// What is being done with a file.
    pub errand: Option<&'static str>,
    pub is_stopped: bool,
    /// A model file has just been opened, so the user is asked for any symbolic dimensions.
    pub asks_for_sizes: bool,
    pub outline: Latest<Outline>,
    sent_outline: Rc<Outline>,
    pub picture: Latest<Picture>,
    pub plan: Latest<Summary>,
    pub chip: Latest<ChipView>,
    pub tensor: Latest<TensorView>,
    /// The element that the focus probes, once it has come.
    pub probed: Window,
    pub problems: Latest<Vec<Problem>>,
    pub choosable: Latest<Vec<Choosable>>,
    pub decoded: Latest<Decoded>,
    pub sweep: Latest<Sweep>,
    pub precision: Latest<Precision>,
    work: Work,
    history: History<Rc<Snapshot>>,
    /// The first revision of this generation.
    opened_at: u32,
    /// Whether the last change was made on the canvas, which then keeps declared types true.
    was_drawn: bool,
}

pub enum Action {
    /// Changes the project. Consecutive changes with the same tag are undone as one.
    Change(Option<&'static str>, Box<dyn FnOnce(&mut Project)>),
    Edit(Vec<Edit>),
    /// Changes what is looked at, and not the project.
    Look(Box<dyn FnOnce(&mut State)>),
    Example(usize),
    /// Opens a project as a new piece of work, with this drawer.
    Start(Box<Project>, Drawer),
    /// Opens a project's file or link, as a new piece of work.
    Restore(Box<Saved>),
    /// Goes on with saved work, under the id that its [`Record`]s are to carry.
    Reopen(String, Box<Saved>),
    /// Each file's name, its key, and what it is. If an input is named, they are for it alone.
    Opened(Vec<(String, String, Opened)>, Option<String>),
    Undo,
    Redo,
    TogglePin,
    Reply(Box<Reply>),
    /// The engine has been replaced, and waits until it is asked to go on.
    Stopped(String),
    Resume,
}

impl State {
    pub fn ask(&self) -> Ask {
        let focus = Focus {
            wants_sweep: self.drawer == Drawer::Sweep,
            wants_precision: self.drawer == Drawer::Precision,
            wants_remedies: self.drawer == Drawer::Problems,
            ..self.focus.clone()
        };
        Ask {
            revision: self.revision,
            generation: self.generation,
            project: self.project.clone(),
            pin: self.pinned.as_ref().map(|pin| pin.project.clone()),
            focus,
        }
    }

    fn asked_projects(&self) -> impl Iterator<Item = &Rc<Project>> {
        [&self.project].into_iter().chain(self.pinned.as_ref().map(|pin| &pin.project))
    }

    /// Of the files that the engine needs for the ask.
    pub fn file_keys(&self) -> Vec<String> {
        self.asked_projects().flat_map(|project| project.files.values().cloned()).collect()
    }

    /// The engine of a first visit has no C++ compiler, cannot decode, and reads neither TorchScript nor images.
    pub fn needs_full_engine(&self) -> bool {
        self.focus.prompt.is_some()
            || self.asked_projects().any(|project| {
                let has_image = project.inputs.values().any(|feed| feed.preparation().is_some());
                project.needs_compiler() || is_torchscript(&project.text) || has_image
            })
    }

    pub fn apply(&mut self, action: Action) {
        match action {
            Action::Change(tag, change) => {
                let mut project = (*self.project).clone();
                change(&mut project);
                self.change(tag, project);
            }
            Action::Edit(edits) => self.edit(&edits),
            Action::Look(look) => {
                let before = self.long_tasks();
                look(self);
                // What was clicked may have been part of an older picture.
                self.end_void_selections();
                let starts_work =
                    self.long_tasks().into_iter().zip(before).any(|(is, was)| is && !was);
                if starts_work && !self.is_stopped {
                    self.progress.get_or_insert(("Planning".into(), 0.0));
                }
            }
            Action::Example(index) => self.open_example(index),
            Action::Start(project, drawer) => {
                let view = View { drawer, ..self.first_view(&project) };
                self.open(*project, view);
            }
            Action::Restore(saved) => self.restore(*saved),
            Action::Reopen(id, saved) => {
                self.restore(*saved);
                self.work.id = id;
            }
            Action::Opened(files, None) => self.take_files(files),
            Action::Opened(files, Some(input)) => self.take_values(files, &input),
            Action::Undo => self.travel(History::undo),
            Action::Redo => self.travel(History::redo),
            Action::TogglePin => self.toggle_pin(),
            Action::Reply(reply) if reply.revision == self.revision && !self.is_stopped => {
                self.receive(reply.answer)
            }
            Action::Reply(reply) => {
                if let Answer::Outline(outline) = reply.answer {
                    self.note_outline(outline);
                }
            }
            Action::Stopped(notice) => {
                self.notice = Some(notice);
                self.is_stopped = true;
                self.progress = None;
                self.focus.prompt = None;
                self.end_search();
            }
            Action::Resume => self.set_project(self.project.clone()),
        }
    }

    /// Which of the views are open whose work begins with a plan, during which the engine is silent.
    fn long_tasks(&self) -> [bool; 5] {
        [
            self.focus.prompt.is_some(),
            self.drawer == Drawer::Problems && self.plan.exists() && !self.plan.headline.fits,
            self.drawer == Drawer::Sweep,
            self.drawer == Drawer::Precision,
            self.focus.sight.colour == Colour::Change,
        ]
    }

    /// Only a project that has a plan can be pinned.
    fn toggle_pin(&mut self) {
        let pins = self.pinned.is_none() && self.is_fresh(&self.plan);
        self.pinned = pins.then(|| Pin {
            name: self.outline.name.clone(),
            headline: self.plan.headline.clone(),
            project: self.project.clone(),
        });
        if self.focus.sight.colour == Colour::Change {
            self.focus.sight.colour = Colour::default();
        }
    }
}
