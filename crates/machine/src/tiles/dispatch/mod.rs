//! Runs the vertices of a compute set: in turn, or on the host's threads.

mod schedule;
#[cfg(feature = "threads")]
mod threads;
mod vertices;

pub(super) use schedule::Turn;
pub(super) use vertices::Dispatch;

use super::store::Staged;
use super::{ComputeSet, Log};
use crate::prelude::*;
use smallvec::SmallVec;
use vertices::{Event, Written};

pub(super) fn turns(set: &ComputeSet) -> Vec<Turn> {
    #[cfg(feature = "threads")]
    if let Some(turns) = threads::turns(set) {
        return turns;
    }
    schedule::turns(set)
}

impl Dispatch<'_> {
    /// Takes the turn's work from the budget.
    pub(super) fn run(
        &self,
        turn: &Turn,
        staged: &mut [Staged],
        scratch: &mut Vec<f32>,
        log: &mut Log,
        budget: &mut u64,
    ) -> Result<()> {
        let mut readable = SmallVec::<[_; 8]>::new();
        let mut writable = SmallVec::<[_; 2]>::new();
        for (operand, (staged, view)) in staged.iter_mut().zip(self.set.operands()).enumerate() {
            let bytes: &[u8] = match staged {
                Staged::Shared { buffer, start } => &buffer[*start..],
                Staged::Owned { buffer, start, is_written: false } => &buffer[*start..],
                Staged::Owned { buffer, start, .. } => {
                    writable.push(Written { operand, start: 0, bytes: &mut buffer[*start..] });
                    &[]
                }
            };
            readable.push((view.dtype().size(), bytes));
        }
        let events = match &turn.lots[..] {
            #[cfg(feature = "threads")]
            lots @ [_, _, ..] => self.run_on_threads(lots, &readable, &mut writable),
            lots => self.run_lot(&lots[0], &readable, &mut writable, scratch),
        };
        let events =
            events.ok_or_else(|| error!("a vertex of `{}` is wrongly connected", self.set.name))?;
        *budget = budget.saturating_sub(turn.work);
        for Event { vertex, trace, mishap, fault } in events {
            let vertex = &self.set.vertices()[vertex];
            if let Some(mishap) = mishap {
                log.note_mishap(self.step, vertex.tile, *mishap);
            }
            if let Some(trace) = trace {
                *budget = budget.saturating_sub(trace.cycles);
                log.add(self.step, vertex, *trace);
            }
            if let Some(fault) = fault {
                return Err(fault.on_tile(vertex.tile));
            }
        }
        Ok(())
    }
}
