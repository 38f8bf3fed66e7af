//! Each IPU's own time. A step starts once all the IPUs that take part in it are free.

use super::{Action, ByStep, Cycles, Flow, Plan};
use crate::prelude::*;
use alloc::collections::BTreeSet;

/// For each IPU: the cycles of the longest chain of steps that it has waited for, or taken.
#[derive(Clone)]
pub(super) struct Clocks(pub Vec<Cycles>);

impl Clocks {
    pub fn new(plan: &Plan) -> Self {
        Self(vec![Cycles::default(); plan.target.ipus() as usize])
    }

    /// Gives the cycle at which the step starts.
    pub fn take(&mut self, ipus: &[u32], cycles: Cycles) -> u64 {
        let start = longest(ipus.iter().map(|&ipu| self.0[ipu as usize]));
        ipus.iter().for_each(|&ipu| self.0[ipu as usize] = start + cycles);
        start.total()
    }

    pub fn end(&self) -> Cycles {
        longest(self.0.iter().copied())
    }
}

pub(super) fn longest(chains: impl Iterator<Item = Cycles>) -> Cycles {
    chains.max_by_key(Cycles::total).unwrap_or_default()
}

/// For each step: the IPUs that it holds up. All those of a loop or a branch keep in step throughout it.
pub(super) fn held_ipus(plan: &Plan) -> ByStep<Arc<[u32]>> {
    let mut held = ByStep::<Arc<[u32]>>::with_capacity(plan.steps.len());
    let mut together = BTreeSet::new();
    let mut depth = 0;
    for (index, (step, cost)) in plan.steps.iter().zip(&plan.costs).enumerate() {
        together.extend(&cost.ipus);
        match step.action {
            Action::Flow(Flow::Begin | Flow::If { .. }) => depth += 1,
            Action::Flow(Flow::Again { .. } | Flow::EndIf) => depth -= 1,
            _ => {}
        }
        if depth == 0 {
            let ipus: Arc<[u32]> = core::mem::take(&mut together).into_iter().collect();
            // A step that no tile takes part in stays with the one before.
            let before = held.last().cloned().unwrap_or([0].into());
            held.resize(index + 1, if ipus.is_empty() { before } else { ipus });
        }
    }
    held
}
