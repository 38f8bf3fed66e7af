//! Adds loops and branches to a program, and finds its loops again.

use super::{Action, Builder, ByStep, Flow, Predicate, Step, StepId, View};

/// The numbers of a loop's three steps of control.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Loop {
    pub begin: StepId,
    pub test: StepId,
    pub again: StepId,
    /// Its trips, if the plan fixes them.
    pub count: Option<u64>,
}

impl Loop {
    /// The loop whose test is this step, if it is one.
    pub(super) fn tested_at(steps: &ByStep<Step>, test: StepId) -> Option<Self> {
        let (again, count) = match steps[test].action {
            Action::Flow(Flow::While { end, .. }) => (test + end, None),
            Action::Flow(Flow::Repeat { end, count }) => (test + end, Some(count)),
            _ => return None,
        };
        let Action::Flow(Flow::Again { begin }) = steps[again].action else { return None };
        Some(Self { begin: again - begin, test, again, count })
    }

    /// Whether a run that is about to take this step is within the loop.
    pub fn holds(&self, step: StepId) -> bool {
        self.begin < step && step <= self.again
    }
}

/// A loop or branch that is still being added to.
#[must_use]
pub struct Open(StepId);

impl Builder {
    fn add_flow(&mut self, flow: Flow) -> Open {
        self.push(Action::Flow(flow));
        Open(self.next_step() - 1)
    }

    fn close(&mut self, Open(step): Open) {
        let distance = self.next_step() - 1 - step;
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
        let _ = self.add_flow(Flow::Again { begin: self.next_step() - begin });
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
