//! The memory of two plans that are loaded at once, and run in turn.

use super::memory::overhead;
use super::{Memory, Plan};
use hashbrown::HashMap;

impl Memory {
    /// What the tiles need while either plan runs: also the other's code, and those of its weights and
    /// state that are not shared. Lives and steps are `main`'s. Both must have one target.
    pub fn together(main: &Plan, other: &Plan) -> Self {
        let mut memory = main.memory.clone();
        let mut other_peaks = other.memory.peak_bytes.clone();
        add_unshared(&mut memory.peak_bytes, main, other);
        add_unshared(&mut other_peaks, other, main);
        for (peak, other) in memory.peak_bytes.iter_mut().zip(other_peaks) {
            *peak = other.max(*peak);
        }
        let programs = [main, other].map(|plan| (&plan.steps, &plan.costs));
        memory.overhead_bytes = overhead(memory.peak_bytes.len(), &programs);
        memory.peak_temporary_bytes =
            memory.peak_temporary_bytes.max(other.memory.peak_temporary_bytes);
        memory
    }
}

fn add_unshared(bytes: &mut [u64], running: &Plan, idle: &Plan) {
    let residents = running.variables.iter().filter(|variable| variable.is_resident());
    let own: HashMap<_, _> = residents.map(|variable| (variable.address(), variable)).collect();
    for variable in idle.variables.iter().filter(|variable| variable.is_resident()) {
        if own.get(&variable.address()).is_some_and(|own| own.is_shared_with(variable)) {
            continue;
        }
        for interval in variable.mapping.intervals() {
            bytes[interval.tile as usize] +=
                (interval.range().len() * variable.dtype.size()) as u64;
        }
    }
}
