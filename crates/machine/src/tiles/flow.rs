//! Loops and branches, as steps that say which step comes next.
//!
//! ```text
//! Begin  condition…  While   body…  Again
//! Begin              Repeat  body…  Again
//! If  then…  Else  otherwise…  EndIf
//! ```
//!
//! Distances are counted in steps from the one that holds them, so a stretch can be moved.

use super::{Action, Builder, Step, View};
use crate::prelude::*;

/// One bool, which every tile of a range must learn in order to go the same way.
#[derive(Clone)]
pub struct Predicate {
    pub view: View,
    pub tiles: Range<u32>,
}

#[derive(Clone)]
#[non_exhaustive]
pub enum Flow {
    Begin,
    /// Unless the predicate holds, goes past the `Again` that is `end` steps on.
    While {
        predicate: Predicate,
        end: usize,
    },
    Repeat {
        count: u64,
        end: usize,
    },
    /// Goes to the step after the `Begin` that is `begin` steps back.
    Again {
        begin: usize,
    },
    /// Unless the predicate holds, goes past the `Else` that is `end` steps on.
    If {
        predicate: Predicate,
        end: usize,
    },
    /// Goes past the `EndIf` that is `end` steps on.
    Else {
        end: usize,
    },
    EndIf,
}

impl Flow {
    /// Its kind in a report, and its name in words.
    pub(super) fn names(&self) -> (&'static str, &'static str) {
        match self {
            Self::Begin => ("begin_loop", "begin the loop"),
            Self::While { .. } => ("while", "test the condition"),
            Self::Repeat { .. } => ("repeat", "count the trip"),
            Self::Again { .. } => ("end_loop", "go round again"),
            Self::If { .. } => ("if", "choose the branch"),
            Self::Else { .. } => ("else", "skip the other branch"),
            Self::EndIf => ("end_if", "join the branches"),
        }
    }

    pub(super) fn predicate(&self) -> Option<&Predicate> {
        match self {
            Self::While { predicate, .. } | Self::If { predicate, .. } => Some(predicate),
            _ => None,
        }
    }

    pub(super) fn with_view(&self, renamed: impl Fn(&View) -> View) -> Self {
        let mut flow = self.clone();
        if let Self::While { predicate, .. } | Self::If { predicate, .. } = &mut flow {
            predicate.view = renamed(&predicate.view);
        }
        flow
    }
}

/// The numbers of a loop's three steps of control.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Loop {
    pub begin: usize,
    pub test: usize,
    pub again: usize,
    /// Its trips, if the plan fixes them.
    pub count: Option<u64>,
}

impl Loop {
    /// The loop whose test is this step, if it is one.
    pub(super) fn tested_at(steps: &[Step], test: usize) -> Option<Self> {
        let (again, count) = match steps[test].action {
            Action::Flow(Flow::While { end, .. }) => (test + end, None),
            Action::Flow(Flow::Repeat { end, count }) => (test + end, Some(count)),
            _ => return None,
        };
        let Action::Flow(Flow::Again { begin }) = steps[again].action else { return None };
        Some(Self { begin: again - begin, test, again, count })
    }

    /// Whether a run that is about to take this step is within the loop.
    pub fn holds(&self, step: usize) -> bool {
        self.begin < step && step <= self.again
    }
}

/// A loop or branch that is still being added to.
#[must_use]
pub struct Open(usize);

impl Builder {
    fn add_flow(&mut self, flow: Flow) -> Open {
        self.push(Action::Flow(flow));
        Open(self.steps.len() - 1)
    }

    fn close(&mut self, Open(step): Open) {
        let distance = self.steps.len() - 1 - step;
        if let Action::Flow(
            Flow::While { end, .. }
            | Flow::Repeat { end, .. }
            | Flow::If { end, .. }
            | Flow::Else { end },
        ) = &mut self.steps[step].action
        {
            *end = distance;
        }
    }

    fn predicate(&self, view: &View) -> Predicate {
        Predicate { view: view.clone(), tiles: self.tiles.clone() }
    }

    /// The steps that compute the loop's condition come next, and then its test.
    #[doc(hidden)]
    pub fn begin_loop(&mut self) -> Open {
        self.add_flow(Flow::Begin)
    }

    #[doc(hidden)]
    pub fn test_while(&mut self, predicate: &View) -> Open {
        self.add_flow(Flow::While { predicate: self.predicate(predicate), end: 0 })
    }

    #[doc(hidden)]
    pub fn test_repeat(&mut self, count: u64) -> Open {
        self.add_flow(Flow::Repeat { count, end: 0 })
    }

    #[doc(hidden)]
    pub fn end_loop(&mut self, Open(begin): Open, test: Open) {
        let _ = self.add_flow(Flow::Again { begin: self.steps.len() - begin });
        self.close(test);
    }

    #[doc(hidden)]
    pub fn begin_if(&mut self, predicate: &View) -> Open {
        self.add_flow(Flow::If { predicate: self.predicate(predicate), end: 0 })
    }

    #[doc(hidden)]
    pub fn begin_else(&mut self, branch: Open) -> Open {
        let other = self.add_flow(Flow::Else { end: 0 });
        self.close(branch);
        other
    }

    #[doc(hidden)]
    pub fn end_if(&mut self, other: Open) {
        let _ = self.add_flow(Flow::EndIf);
        self.close(other);
    }
}
