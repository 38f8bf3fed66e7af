//! Liveness, and the memory that it implies on each tile.
//!
//! A variable is live from the first step that touches it to the last. Inputs are live from the
//! start, outputs to the end, and constants and state throughout. Marking a whole variable undefined ends a
//! life; touching it again starts another. One that a loop takes from outside lives until the loop ends.

use super::{
    Action, ByStep, Contents, Flow, Step, StepCost, StepId, Target, Variable, VariableId, View,
    WORKERS, originals,
};
use crate::prelude::*;
use alloc::collections::{BTreeMap, BTreeSet};

// Estimates of what a tile holds besides data.
const STACK_BYTES: u64 = 256 * (WORKERS as u64 + 1);
const CODELET_BYTES: u64 = 400;
const VERTEX_BYTES: u64 = 8;
/// One pointer. PopLibs' vertices keep their lengths apart, and often pack pointers tighter still.
const EDGE_BYTES: u64 = 4;
const STEP_CODE_BYTES: u64 = 16;
const EXCHANGE_CODE_BYTES: u64 = 40;
/// One instruction: to send, or to choose the sender to listen to.
const MESSAGE_CODE_BYTES: u64 = 4;

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Memory {
    /// Each life of a variable, as a range of steps. A plan with no steps counts as having one.
    pub lives: Vec<(VariableId, Range<StepId>)>,
    /// The most data bytes that each tile holds at once, exchange buffers included. Exact.
    pub peak_bytes: Vec<u64>,
    /// The first step at which each tile reaches its peak.
    pub peak_step: Vec<StepId>,
    /// Each tile's code, stacks and vertex state. An estimate.
    pub overhead_bytes: Vec<u64>,
    /// The data bytes on the fullest tile at each step.
    pub fullest_by_step: ByStep<u64>,
    /// The same with the overhead, on the IPUs that take part in each step.
    pub needed_by_step: ByStep<u64>,
    /// The most that is live at once, over all tiles, in variables that steps compute.
    pub peak_temporary_bytes: u64,
    /// The most that is live at once in all variables, which is what the host must hold.
    pub peak_host_bytes: u64,
}

impl Memory {
    /// Data and overhead together.
    pub fn needed(&self, tile: u32) -> u64 {
        self.peak_bytes[tile as usize] + self.overhead_bytes[tile as usize]
    }

    pub fn fullest_tile(&self) -> u32 {
        (0..self.peak_bytes.len() as u32).rev().max_by_key(|&tile| self.needed(tile)).unwrap_or(0)
    }

    pub(super) fn derive(
        target: &Target,
        variables: &[Variable],
        steps: &ByStep<Step>,
        costs: &ByStep<Arc<StepCost>>,
        outputs: &[View],
    ) -> Self {
        let tiles = target.tiles() as usize;
        let mut memory = Self {
            lives: lives(variables, steps, outputs),
            peak_bytes: vec![0; tiles],
            peak_step: vec![StepId::FIRST; tiles],
            overhead_bytes: overhead(tiles, &[(steps, costs)]),
            ..Self::default()
        };
        let mut changes = ByStep::from(vec![Vec::new(); steps.len().max(1) + 1]);
        for (id, life) in &memory.lives {
            changes[life.start].push((&variables[id.index()], 1));
            changes[life.end].push((&variables[id.index()], -1));
        }
        let (mut live, mut temporary, mut host) = (vec![0_i64; tiles], 0, 0);
        // For each IPU: the live bytes of its fullest tile, without any buffers.
        let mut resting = vec![0; target.ipus() as usize];
        for (step, changes) in changes.iter_enumerated().take(steps.len().max(1)) {
            let working = costs.get(step).map_or(&[][..], |cost| &cost.ipus);
            let mut touched = BTreeSet::from_iter(working.iter().copied());
            for &(variable, sign) in changes {
                touched.extend(target.ipus_of(variable.mapping.tiles()));
                for interval in variable.mapping.intervals() {
                    let bytes = interval.range().len() as i64 * variable.dtype.size() as i64;
                    live[interval.tile as usize] += sign * bytes;
                }
                host += sign * variable.bytes() as i64;
                if let Contents::Program = variable.contents {
                    temporary += sign * variable.bytes() as i64;
                }
            }
            let mut loads = costs.get(step).into_iter().flat_map(|cost| &cost.loads).peekable();
            let mut fullest = 0;
            let mut needed = 0;
            for ipu in touched {
                let is_working = working.contains(&ipu);
                let resting = &mut resting[ipu as usize];
                *resting = 0;
                for tile in target.tiles_of(ipu..ipu + 1).map(|tile| tile as usize) {
                    let load = loads.next_if(|load| load.tile as usize == tile);
                    let bytes = live[tile] as u64 + load.map_or(0, |load| load.buffer_bytes);
                    if bytes > memory.peak_bytes[tile] {
                        (memory.peak_bytes[tile], memory.peak_step[tile]) = (bytes, step);
                    }
                    *resting = (*resting).max(live[tile] as u64);
                    fullest = fullest.max(bytes);
                    if is_working {
                        needed = needed.max(bytes + memory.overhead_bytes[tile]);
                    }
                }
            }
            memory.fullest_by_step.push(resting.iter().copied().fold(fullest, u64::max));
            memory.needed_by_step.push(needed);
            memory.peak_temporary_bytes = memory.peak_temporary_bytes.max(temporary as u64);
            memory.peak_host_bytes = memory.peak_host_bytes.max(host as u64);
        }
        memory
    }
}

fn lives(
    variables: &[Variable],
    steps: &ByStep<Step>,
    outputs: &[View],
) -> Vec<(VariableId, Range<StepId>)> {
    let first = StepId::FIRST;
    let end = first + steps.len().max(1);
    let mut ended = Vec::new();
    let mut open: Vec<Option<Range<StepId>>> = (variables.iter())
        .map(|variable| match variable.contents {
            Contents::Program => None,
            Contents::Input(..) => Some(first..first + 1),
            Contents::Constant(..) | Contents::State => Some(first..end),
        })
        .collect();
    let touch = |open: &mut [Option<Range<StepId>>], view: &View, step: StepId| {
        for block in view.blocks() {
            let life = open[block.variable.index()].get_or_insert(step..step);
            life.end = life.end.max(step + 1);
        }
    };
    for (index, step) in steps.iter_enumerated() {
        step.action.views().into_iter().for_each(|view| touch(&mut open, view, index));
        if let Action::Flow(Flow::Again { begin }) = step.action {
            let begin = index - begin;
            let views = steps[begin..index].iter().flat_map(|step| step.action.views());
            for block in views.flat_map(View::blocks) {
                let life = open[block.variable.index()].as_mut().filter(|life| life.start <= begin);
                life.into_iter().for_each(|life| life.end = life.end.max(index + 1));
            }
        }
        if let Action::WriteUndef(view) = &step.action {
            let whole = view.blocks().iter().filter(|block| {
                !block.repeats()
                    && block.elements() as usize == variables[block.variable.index()].len
            });
            for block in whole {
                ended
                    .extend(open[block.variable.index()].take().map(|life| (block.variable, life)));
            }
        }
    }
    outputs.iter().for_each(|view| touch(&mut open, view, end - 1));
    ended.extend((0..).zip(open).filter_map(|(id, life)| Some((VariableId(id), life?))));
    ended
}

/// A codelet's code counts once on each tile that runs it, and so does that of an outlined step.
/// Each use of such a step points its vertices at other variables, so it has vertex state of its own.
pub(super) fn overhead(
    tiles: usize,
    programs: &[(&ByStep<Step>, &ByStep<Arc<StepCost>>)],
) -> Vec<u64> {
    let mut bytes = vec![STACK_BYTES; tiles];
    let mut tiles_by_codelet = BTreeMap::new();
    for (steps, costs) in programs {
        add_code(&mut bytes, &mut tiles_by_codelet, steps, costs);
    }
    bytes
}

fn add_code(
    bytes: &mut [u64],
    tiles_by_codelet: &mut BTreeMap<String, Vec<bool>>,
    steps: &ByStep<Step>,
    costs: &ByStep<Arc<StepCost>>,
) {
    let tiles = bytes.len();
    let mut uses = ByStep::from(vec![0; steps.len()]);
    originals(steps).into_iter().for_each(|original| uses[original] += 1);
    for ((step, cost), uses) in steps.iter().zip(costs).zip(uses).filter(|(_, uses)| *uses > 0) {
        for load in &cost.loads {
            let exchange = if load.sent + load.received > 0 { EXCHANGE_CODE_BYTES } else { 0 };
            let messages = MESSAGE_CODE_BYTES * u64::from(load.messages);
            bytes[load.tile as usize] += STEP_CODE_BYTES + exchange + messages;
        }

        let Action::Execute(set) = &step.action else { continue };
        for same in set.vertices().chunk_by(|a, b| Arc::ptr_eq(&a.codelet, &b.codelet)) {
            let loaded = tiles_by_codelet
                .entry(same[0].codelet.name())
                .or_insert_with(|| vec![false; tiles]);
            for vertex in same {
                let is_new = !core::mem::replace(&mut loaded[vertex.tile as usize], true);
                let state = uses * (VERTEX_BYTES + EDGE_BYTES * vertex.edge_count() as u64);
                bytes[vertex.tile as usize] += state + if is_new { CODELET_BYTES } else { 0 };
            }
        }
    }
}
