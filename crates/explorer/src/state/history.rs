//! Undo and redo, as whole projects.

use crate::ask::Project;
use std::rc::Rc;

const MOST_KEPT: usize = 200;

#[derive(Clone, Debug, Default)]
pub struct History {
    past: Vec<Rc<Project>>,
    future: Vec<Rc<Project>>,
    last_tag: Option<&'static str>,
}

impl History {
    /// Notes the project as it was before a change.
    pub fn record(&mut self, before: Rc<Project>, tag: Option<&'static str>) {
        if tag.is_none() || tag != self.last_tag {
            self.past.push(before);
            self.past.drain(..self.past.len().saturating_sub(MOST_KEPT));
        }
        self.last_tag = tag;
        self.future.clear();
    }

    pub fn travel(&mut self, present: Rc<Project>, is_undo: bool) -> Option<Rc<Project>> {
        let (from, to) = if is_undo {
            (&mut self.past, &mut self.future)
        } else {
            (&mut self.future, &mut self.past)
        };
        self.last_tag = None;
        from.pop().inspect(|_| to.push(present))
    }

    pub fn can_undo(&self) -> bool {
        !self.past.is_empty()
    }

    pub fn can_redo(&self) -> bool {
        !self.future.is_empty()
    }
}
