//! Runs the vertices of a compute set: in turn, or on the host's threads.

#[cfg(feature = "threads")]
mod threads;
mod vertices;

pub(super) use vertices::Dispatch;

use super::store::Staged;
use crate::prelude::*;
use vertices::Writable;

impl Dispatch<'_> {
    /// Runs vertices from `next` on, until the last or the end of the budget.
    pub(super) fn run(
        &mut self,
        staged: &mut [Staged],
        next: &mut usize,
        scratch: &mut Vec<f32>,
    ) -> Result<()> {
        let (mut readable, mut writable) = (Vec::with_capacity(staged.len()), Writable::new());
        for (number, (staged, view)) in staged.iter_mut().zip(self.set.operands()).enumerate() {
            let bytes: &[u8] = match staged {
                Staged::Shared { buffer, start } => &buffer[*start..],
                Staged::Owned { buffer, start, is_written: false } => &buffer[*start..],
                Staged::Owned { buffer, start, .. } => {
                    writable.push((number, &mut buffer[*start..]));
                    &[]
                }
            };
            readable.push((view.dtype().size(), bytes));
        }
        #[cfg(feature = "threads")]
        if self.is_worth_threads() {
            return self.run_on_threads(&readable, writable, next);
        }
        self.run_in_turn(&readable, writable, next, scratch)
    }
}
