//! Choices by hand, and searches that make them.

use super::State;
use crate::answer::Finding;
use crate::ask::{Project, Search};
use tilescope::NodeChoice;

/// Changes a node's entry in the table. One that is left empty goes.
pub fn choose(project: &mut Project, name: &str, change: impl FnOnce(&mut NodeChoice)) {
    let choices = &mut project.settings.choices;
    change(choices.entry(name.into()).or_default());
    choices.retain(|_, choice| *choice != NodeChoice::default());
}

fn is_alike_but_for_choices(old: &Project, new: &Project) -> bool {
    let Project { text, codelets, flags, settings, inputs, files } = old;
    let mut settings = settings.clone();
    settings.choices.clone_from(&new.settings.choices);
    settings == new.settings
        && (text, codelets, flags) == (&new.text, &new.codelets, &new.flags)
        && (inputs, files) == (&new.inputs, &new.files)
}

impl State {
    pub fn start_search(&mut self, search: Search) {
        self.finding = None;
        self.focus.search = Some(search);
        self.progress = Some(("Searching".into(), 0.0));
    }

    /// Takes the best that it has found so far.
    pub fn end_search(&mut self) {
        let Some(search) = self.focus.search.take() else { return };
        let Some(finding) = self.finding.take() else { return };
        let settings = finding.settings.clone();
        self.change(None, Project { settings, ..(*self.project).clone() });
        if search != Search::Tune {
            self.notice = Some(finding.verdict.clone());
        }
        self.finding = Some(finding);
    }

    pub(super) fn receive_finding(&mut self, finding: Finding) {
        if self.focus.search.is_none() {
            return;
        }
        let is_done = finding.share >= 1.0;
        let doing = format!("Tuning: {}", finding.verdict.trim_end_matches('.').to_lowercase());
        self.progress = Some((doing, finding.share));
        self.finding = Some(finding.into());
        if is_done {
            self.end_search();
        }
    }

    /// Keeps the last plan's figures to compare with, if a project differs from this one only in its choices.
    pub(super) fn note_choosing(&mut self, new: &Project) {
        if !is_alike_but_for_choices(&self.project, new) {
            self.before_choice = None;
        } else if self.is_fresh(&self.plan) && new.settings.choices != self.project.settings.choices
        {
            self.before_choice = Some(self.plan.headline.clone());
        }
    }
}
