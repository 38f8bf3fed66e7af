//! The state as it is stored.

use super::{EXAMPLES, State};
use crate::ask::{Colour, Focus, Saved, Sight, View};
use serde::Serialize;
use tilescope::project::VERSION;

/// What the browser's storage is to hold for the open piece of work.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    /// The same for as long as it is the same piece of work, within one visit.
    pub work: String,
    /// Another after each change of the project.
    pub edition: u32,
    pub is_edited: bool,
    pub title: String,
    pub saved: Saved,
    /// Of its files.
    pub keys: Vec<String>,
}

impl State {
    pub fn view(&self) -> View {
        let focus = self.focus.clone();
        View {
            tensor: focus.sight.tensor,
            colour: unpinned(focus.sight.colour),
            layout: focus.sight.layout,
            slice: focus.sight.slice,
            selection: focus.selection,
            op: focus.op,
            tile: focus.tile,
            step: focus.step,
            watched: focus.watched,
            trip: focus.trip,
            toggled: focus.toggled,
            rewritten: focus.shows_rewritten,
            editor: self.editor,
            drawer: self.drawer,
            example: self.guide().map(|example| example.title.into()),
            follows_step: focus.sight.follows_step,
        }
    }

    pub(super) fn set_view(&mut self, view: View) {
        self.focus = Focus {
            sight: Sight {
                tensor: view.tensor,
                follows_step: view.follows_step,
                colour: unpinned(view.colour),
                layout: view.layout,
                slice: view.slice,
                window: None,
            },
            selection: view.selection,
            op: view.op,
            tile: view.tile,
            step: view.step.filter(|&step| step < i32::MAX as usize),
            watched: view.watched,
            trip: view.trip,
            toggled: view.toggled,
            shows_rewritten: view.rewritten,
            ..Focus::default()
        };
        self.editor = view.editor;
        self.drawer = view.drawer;
    }

    pub fn saved(&self) -> Saved {
        Saved { version: VERSION, project: (*self.project).clone(), view: self.view() }
    }

    pub fn record(&self) -> Record {
        let whole = EXAMPLES.iter().find(|example| example.text == self.project.text);
        let example = whole.or(self.guide()).map(|example| example.title.into());
        let model = self.work.interface.as_ref().map(|interface| interface.name.clone());
        Record {
            work: self.work.id.clone(),
            edition: self.work.edition,
            is_edited: self.work.edition > 0,
            title: example.or(model).unwrap_or_default(),
            saved: self.saved(),
            keys: self.project.files.values().cloned().collect(),
        }
    }

    pub(super) fn restore(&mut self, saved: Saved) {
        let Saved { mut project, view, .. } = saved.migrated();
        // The editor has one kind of line end, and places must agree with it.
        for text in [&mut project.text, &mut project.codelets] {
            *text = text.replace("\r\n", "\n").replace('\r', "\n");
        }
        self.open(project, view);
    }

    /// Safe as the start of a file's name.
    pub fn file_stem(&self) -> String {
        let letter =
            |letter: char| if letter.is_alphanumeric() || letter == '-' { letter } else { '_' };
        let stem: String = self.outline.name.chars().take(60).map(letter).collect();
        if stem.trim_matches(['_', '-']).is_empty() {
            "project".into()
        } else {
            stem.trim_start_matches('-').into()
        }
    }
}

/// A pin is not stored, so neither is the comparison with it.
fn unpinned(colour: Colour) -> Colour {
    if colour == Colour::Change { Colour::default() } else { colour }
}
