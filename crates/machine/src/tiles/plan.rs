use super::exchange::{self, Transfer};
use super::{
    Action, Builder, ByStep, Decision, Memory, Pipeline, Step, StepCost, StepId, Target, Variable,
    VariableId, View, originals, parallel,
};
use crate::prelude::*;
use crate::sorting::CompactSort;

/// A finished program with everything that follows from it: exchange, memory and cycles.
#[non_exhaustive]
pub struct Plan {
    pub target: Target,
    pub variables: Vec<Variable>,
    pub steps: ByStep<Step>,
    pub costs: ByStep<Arc<StepCost>>,
    /// What the host reads after the last step.
    pub outputs: Vec<View>,
    pub memory: Memory,
    pub decisions: Vec<Decision>,
    /// How micro-batches pass through the steps, if there are several.
    pub pipeline: Option<Pipeline>,
}

impl Plan {
    pub fn new(builder: Builder, outputs: Vec<View>) -> Self {
        let Builder { target, variables, steps, decisions, .. } = builder;
        let originals = originals(&steps);
        let firsts: Vec<_> = steps.keys().filter(|&step| originals[step] == step).collect();
        let derive =
            |&step: &StepId| Arc::new(StepCost::derive(&steps[step].action, &variables, &target));
        let own = parallel::map(&firsts, target.tiles() as usize, derive);
        let cost = |original| own[firsts.partition_point(|first| first < original)].clone();
        let costs = originals.iter().map(cost).collect();
        let memory = Memory::derive(&target, &variables, &steps, &costs, &outputs);
        Self { target, variables, steps, costs, outputs, memory, decisions, pipeline: None }
    }

    pub fn fits(&self) -> bool {
        self.memory.needed(self.memory.fullest_tile()) <= self.target.chip().bytes_per_tile
    }

    /// A step's traffic, pair by pair.
    pub fn transfers(&self, step: StepId) -> Vec<Transfer> {
        exchange::transfers(&self.steps[step].action, &self.variables)
    }

    /// The names of the first few variables that a copy reads. None, for any other step.
    pub fn moved_by(&self, step: StepId) -> Vec<&str> {
        const MOST_NAMED: usize = 4;
        let Action::Copy { source, .. } = &self.steps[step].action else { return Vec::new() };
        let mut names = Vec::new();
        for block in source.blocks() {
            let name = self.variables[block.variable.index()].name.as_str();
            names.extend((names.len() < MOST_NAMED && !names.contains(&name)).then_some(name));
        }
        names
    }

    /// One tile's part in a step.
    pub fn load(&self, step: StepId, tile: u32) -> super::TileLoad {
        let loads = self.costs.get(step).map_or(&[][..], |cost| &cost.loads);
        let found = loads.binary_search_by_key(&tile, |load| load.tile);
        found.map(|index| loads[index]).unwrap_or_default()
    }

    /// The variables that are live on a tile during a step, with their bytes there, largest first.
    pub fn contents(&self, step: StepId, tile: u32) -> Vec<(VariableId, u64)> {
        let live = self.memory.lives.iter().filter(|(_, life)| life.contains(&step));
        let mut contents: Vec<_> = live
            .map(|&(id, _)| {
                let variable = &self.variables[id.index()];
                let here =
                    variable.mapping.intervals().iter().filter(|interval| interval.tile == tile);
                let elements: usize = here.map(|interval| interval.range().len()).sum();
                (id, elements as u64 * variable.dtype.size() as u64)
            })
            .filter(|&(_, bytes)| bytes > 0)
            .collect();
        contents.compact_sort_by_key(|&(id, bytes)| (core::cmp::Reverse(bytes), id));
        contents
    }
}
