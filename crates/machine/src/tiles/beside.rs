//! Runs independent work in the same steps, so that it shares their syncs and exchanges.

use super::{Action, Builder, Code, ComputeSet, LayoutKey, Step, StepId, VariableId, View};
use crate::prelude::*;
use hashbrown::{HashMap, HashSet};

/// The code of each pair of steps that has been joined, so that a like pair shares it.
#[derive(Default)]
pub struct Joins(HashMap<([Code; 2], LayoutKey), Code>);

fn variables<'a>(views: impl IntoIterator<Item = &'a View>) -> HashSet<VariableId> {
    views.into_iter().flat_map(View::blocks).map(|block| block.variable).collect()
}

/// Whether some steps write nothing that others use.
fn leave_alone(steps: &[Step], others: &[Step]) -> bool {
    let written: Vec<_> = steps.iter().flat_map(|step| step.action.written()).collect();
    variables(&written).is_disjoint(&variables(others.iter().flat_map(|step| step.action.views())))
}

/// A set is priced and run as its first vertex says.
fn are_handled_alike(a: &ComputeSet, b: &ComputeSet) -> bool {
    let handling = |set: &ComputeSet| {
        let codelet = &set.vertices()[0].codelet;
        (codelet.walk(), codelet.needs_watching(), codelet.is_traced())
    };
    handling(a) == handling(b)
}

impl Builder {
    /// Moves the steps from `later` on into the `earlier` ones, the first into the first that is no copy, for as long
    /// as both are compute sets. Says whether any moved: none does if one side needs the other.
    #[doc(hidden)]
    pub fn run_beside(&mut self, earlier: Range<StepId>, later: StepId, joins: &mut Joins) -> bool {
        let is_copy = |&step: &StepId| matches!(self.steps[step].action, Action::Copy { .. });
        let earlier =
            earlier.start + StepId::each(earlier.clone()).take_while(is_copy).count()..earlier.end;
        let passed = &self.steps[earlier.start..later].raw;
        let moving = &self.steps[later..].raw;
        let only_computes =
            |step: &Step| matches!(step.action, Action::Execute(_) | Action::Copy { .. });
        if !(passed.iter().all(only_computes)
            && leave_alone(passed, moving)
            && leave_alone(moving, passed))
        {
            return false;
        }
        let mut moved = 0;
        for (into, from) in StepId::each(earlier).zip(StepId::each(later..self.next_step())) {
            let (Action::Execute(first), Action::Execute(second)) =
                (&self.steps[into].action, &self.steps[from].action)
            else {
                break;
            };
            if !are_handled_alike(first, second) {
                break;
            }
            let mut both = first.clone();
            both.join(second);
            let codes = [into, from].map(|step| self.steps[step].code);
            let operands = [first.operands(), second.operands()].concat();
            let key = (codes, self.layout_key(&operands));
            let code = *joins.0.entry(key).or_insert_with(|| self.new_code());
            self.steps[into].action = Action::Execute(both);
            self.steps[into].code = code;
            moved += 1;
        }
        self.steps.drain(later..later + moved);
        moved > 0
    }
}
