//! Takes in what the engine says.

use super::{Latest, State};
use crate::answer::{Answer, Outline, Place, Problem, Window};

impl State {
    /// Whether an answer is for the project as it is now.
    pub fn is_fresh<T>(&self, answer: &Latest<T>) -> bool {
        answer.revision == Some(self.revision)
    }

    /// Whether a picture shows the project as it is now, and not the last one that could be planned.
    pub fn shows_present<T>(&self, answer: &Latest<T>) -> bool {
        self.is_fresh(&self.plan) && self.is_fresh(answer)
    }

    pub fn has_errors(&self) -> bool {
        self.problems.iter().any(|problem| problem.is_error)
    }

    pub(super) fn receive(&mut self, answer: Answer) {
        let revision = self.revision;
        match answer {
            Answer::Outline(outline) => {
                self.note_outline(outline);
                self.receive(Answer::SameOutline);
            }
            Answer::SameOutline => {
                self.outline.set_shared(self.sent_outline.clone(), revision);
                self.complete_project();
            }
            Answer::Picture(picture) => self.picture.set(picture, revision),
            Answer::Plan(plan) => {
                // A run may have counted the trips since it was pinned.
                if let Some(pin) = self.pinned.as_mut().filter(|pin| pin.project == self.project) {
                    pin.headline = plan.headline.clone();
                }
                self.plan.set(plan, revision);
                self.end_void_selections();
                self.forget_lost_tensor();
            }
            Answer::Chip(chip) => self.chip.set(chip, revision),
            Answer::Tensor(tensor) => {
                let sheet = &tensor.sheet;
                self.focus.selection.take_if(|own| {
                    let is_shown = tensor.is_drawn_as(own);
                    is_shown && own.rect.within(sheet.extent).is_empty()
                });
                self.tensor.set(*tensor, revision);
                self.probed = Window::default();
            }
            Answer::Probe(window) => self.probed = window,
            Answer::Problems(problems) => self.receive_problems(problems),
            Answer::Choosable(choosable) => self.choosable.set(choosable, revision),
            Answer::Finding(finding) => self.receive_finding(*finding),
            Answer::Decoded(decoded) => self.receive_decoded(*decoded),
            Answer::Sweep(sweep) => {
                self.progress = (!sweep.is_done).then(|| ("Sweeping".into(), sweep.share));
                self.sweep.set(sweep, revision);
            }
            Answer::Precision(precision) => self.precision.set(precision, revision),
            Answer::Progress(doing, share) => self.progress = Some((doing, share)),
            Answer::Idle => {
                self.progress = None;
                self.forget_outdated();
            }
        }
    }

    /// Even one for an older revision is kept, as the engine will not send it again.
    pub(super) fn note_outline(&mut self, outline: Outline) {
        if outline != *self.sent_outline {
            self.sent_outline = outline.into();
        }
    }

    fn receive_problems(&mut self, problems: Vec<Problem>) {
        let is_of_vertex = |fault: &&Problem| {
            fault.is_error && fault.place != Place::Model && fault.tile.is_some()
        };
        let fault = problems.first().filter(is_of_vertex);
        if let Some(fault) = fault.filter(|&fault| self.problems.first() != Some(fault)) {
            self.select_fault(fault);
        }
        self.problems.set(problems, self.revision);
    }

    /// Old pictures stay while the engine works, so that the panes do not flicker. After that, none
    /// may pass for that of another piece of work, or of a newer plan.
    fn forget_outdated(&mut self) {
        self.plan.forget_before(self.opened_at);
        let planned_at = self.plan.revision.unwrap_or(self.opened_at);
        self.chip.forget_before(planned_at);
        self.choosable.forget_before(planned_at);
        self.tensor.forget_before(planned_at);
        self.decoded.forget_before(self.opened_at);
        self.sweep.forget_before(self.opened_at);
        self.precision.forget_before(self.opened_at);
    }
}
