//! What a run's vertices did that no plan can foresee: overflow, and the cycles, printing and warnings of users' own.

use super::{StepId, Trace};
use crate::diagnostic::Diagnostic;
use crate::numeric::mishap::Mishap;
use crate::prelude::*;
use alloc::collections::{BTreeMap, BTreeSet};

/// The most that a run keeps of what its vertices print, in bytes.
const MOST_PRINTED: usize = 1 << 20;

#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Printed {
    pub step: StepId,
    pub tile: u32,
    pub worker: usize,
    pub text: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct TracedStep {
    /// Those of its slowest tile, summed over every time that it ran.
    pub compute_cycles: u64,
    /// By tile, the last time that it ran.
    pub tile_cycles: BTreeMap<u32, u64>,
    /// By tile, the last time that it ran. See [`Trace::writers`].
    pub writers: BTreeMap<u32, Vec<Vec<u8>>>,
}

/// The traces of a whole run.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Log {
    pub steps: BTreeMap<StepId, TracedStep>,
    /// Each with its step. One place warns once for a step, however many tiles reach it.
    pub warnings: Vec<(StepId, Diagnostic)>,
    pub lines: BTreeMap<(Arc<str>, u32), u64>,
    pub printed: Vec<Printed>,
    /// The first of each kind, with its step and tile.
    pub mishaps: Vec<(StepId, u32, Mishap)>,
    /// The step that failed, one of its operands, and a position in that.
    pub faulty_element: Option<(StepId, usize, usize)>,
    warned: BTreeSet<(StepId, Option<usize>)>,
    printed_bytes: usize,
}

impl Log {
    pub(super) fn add(&mut self, step: StepId, vertex: &super::Vertex, trace: Trace) {
        let (own, tile) = (self.steps.entry(step).or_default(), vertex.tile);
        own.tile_cycles.insert(tile, trace.cycles);
        own.writers.insert(tile, trace.writers);
        trace
            .lines
            .into_iter()
            .for_each(|(line, cycles)| *self.lines.entry(line).or_default() += cycles);
        let place = |warning: &Diagnostic| (step, warning.span.map(|span| span.start));
        let fresh: Vec<_> = trace
            .warnings
            .into_iter()
            .filter(|warning| !self.warned.contains(&place(warning)))
            .collect();
        self.warned.extend(fresh.iter().map(place));
        self.warnings.extend(fresh.into_iter().map(|warning| (step, warning)));
        for (worker, text) in trace.printed {
            if self.printed_bytes <= MOST_PRINTED {
                self.printed_bytes += text.len() + size_of::<Printed>();
                self.printed.push(Printed { step, tile, worker, text });
                let cut = || {
                    (
                        step,
                        Diagnostic::warning(
                            "the vertices have printed 1 MiB, and the rest is dropped",
                        ),
                    )
                };
                self.warnings.extend((self.printed_bytes > MOST_PRINTED).then(cut));
            }
        }
        self.faulty_element = trace.faulty_element.and_then(|(field, index)| {
            let (_, operand, range) = vertex.edges().nth(field)?;
            (!range.is_empty()).then(|| (step, operand, range.start + index.min(range.len() - 1)))
        });
    }

    pub(super) fn note_mishap(&mut self, step: StepId, tile: u32, mishap: Mishap) {
        if self.mishaps.iter().all(|(.., earlier)| earlier.kind != mishap.kind) {
            self.mishaps.push((step, tile, mishap));
        }
    }

    pub(super) fn finish_step(&mut self, step: StepId) {
        if let Some(own) = self.steps.get_mut(&step) {
            own.compute_cycles += own.tile_cycles.values().max().unwrap_or(&0);
        }
    }
}
