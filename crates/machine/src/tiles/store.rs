//! The host's buffers during a run. A variable is one buffer, whatever its mapping.

use super::pattern::Block;
use super::{ComputeSet, Plan, VariableId, View};
use crate::diagnostic::Diagnostic;
use crate::numeric::{Array, Buffer};
use crate::prelude::*;

/// Buffers that are kept for later use, also from one run to the next.
#[derive(Default)]
pub struct Spare {
    /// Of dead variables, from the smallest up.
    buffers: Vec<Arc<Buffer>>,
    bytes: u64,
    staging: Vec<Buffer>,
}

impl Spare {
    /// A buffer may be this many times as large as its variable. Then a model's partials can all use one, which stays in the cache.
    const SLACK: usize = 4;
    /// Below this, only a buffer of just the size is used again.
    const LEAST_WITH_SLACK: usize = 1 << 19;

    fn first_of(&self, capacity: usize) -> usize {
        self.buffers.partition_point(|own| own.capacity() < capacity)
    }

    /// Larger buffers are dearer to make, so smaller ones give way to them.
    pub(super) fn give(&mut self, buffer: Arc<Buffer>, most_bytes: u64) {
        self.bytes += buffer.capacity() as u64;
        let mut place = self.first_of(buffer.capacity() + 1);
        self.buffers.insert(place, buffer);
        while self.bytes > most_bytes {
            place = place.saturating_sub(1);
            self.remove(place);
        }
    }

    fn remove(&mut self, index: usize) -> Arc<Buffer> {
        self.bytes -= self.buffers[index].capacity() as u64;
        self.buffers.remove(index)
    }

    /// It holds old values, which the checker proves that nothing reads. `is_brief` allows slack.
    fn take(&mut self, len: usize, is_brief: bool) -> Result<Arc<Buffer>> {
        let has_slack = is_brief && len >= Self::LEAST_WITH_SLACK;
        let most =
            if has_slack { len.saturating_mul(Self::SLACK) } else { len.next_multiple_of(8) };
        let fitting = self.first_of(len)..self.first_of(most.saturating_add(1));
        if !fitting.is_empty() {
            let mut buffer = self.remove(if has_slack { fitting.start } else { fitting.end - 1 });
            // A result that the caller still holds is not spare after all.
            if let Some(own) = Arc::get_mut(&mut buffer) {
                return own.reuse_for(len).map(|()| buffer);
            }
        } else if has_slack && fitting.start > self.first_of(len / Self::SLACK) {
            // The new one will serve in its place.
            self.remove(fitting.start - 1);
        }
        Buffer::try_zeroed(len).map(Arc::new)
    }
}

/// How the vertices of a compute set reach one operand.
pub(super) enum Route {
    /// It is one run of a variable, which starts at this byte.
    Direct { variable: VariableId, start: usize, is_written: bool },
    /// It is gathered into a buffer first if need be, and these blocks are scattered afterwards.
    Staged { is_gathered: bool, scatter: Vec<Block> },
}

/// An operand while its compute set runs. Its position 0 is `start` bytes into the buffer.
pub(super) enum Staged {
    Shared { buffer: Arc<Buffer>, start: usize },
    Owned { buffer: Buffer, start: usize, is_written: bool },
}

pub(super) struct Store {
    pub buffers: Vec<Arc<Buffer>>,
    pub spare: Spare,
    /// For each variable: whether it dies in the step after its first.
    pub is_brief: Vec<bool>,
}

impl Store {
    pub fn allocate(&mut self, plan: &Plan, view: &View) -> Result<()> {
        for block in view.blocks() {
            let buffer = &mut self.buffers[block.variable.index()];
            if buffer.is_empty() {
                let variable = &plan.variables[block.variable.index()];
                let named = |fault: Diagnostic| fault.about(format!("`{}`", variable.name));
                *buffer = self
                    .spare
                    .take(variable.bytes() as usize, self.is_brief[block.variable.index()])
                    .map_err(named)?;
            }
        }
        Ok(())
    }

    /// A variable that is not live reads as zeros.
    pub fn read(&mut self, plan: &Plan, view: &View) -> Array {
        self.revive(plan, view);
        view.read(|id| &self.buffers[id.index()])
    }

    pub fn revive(&mut self, plan: &Plan, view: &View) {
        for block in view.blocks() {
            let buffer = &mut self.buffers[block.variable.index()];
            if buffer.is_empty() {
                *buffer =
                    Buffer::zeroed(plan.variables[block.variable.index()].bytes() as usize).into();
            }
        }
    }

    fn own(&mut self, variable: VariableId) -> &mut Buffer {
        Arc::make_mut(&mut self.buffers[variable.index()])
    }

    /// Each block takes positions in its variable to addresses in `source`.
    pub fn scatter(&mut self, blocks: &[Block], size: usize, source: &[u8]) {
        for same in blocks.chunk_by(|a, b| a.variable == b.variable) {
            let target = self.own(same[0].variable);
            same.iter().for_each(|block| block.gather(size, source, target));
        }
    }

    pub fn copy(&mut self, copies: &[(VariableId, Block)], size: usize) {
        for same in copies.chunk_by(|a, b| (a.0, a.1.variable) == (b.0, b.1.variable)) {
            // Within one variable, holding the source makes the target a copy of it.
            let source = self.buffers[same[0].1.variable.index()].clone();
            let target = self.own(same[0].0);
            same.iter().for_each(|(_, block)| block.gather(size, &source, target));
        }
    }

    pub fn stage(
        &mut self,
        set: &ComputeSet,
        routes: &[Route],
        staged: &mut Vec<Staged>,
    ) -> Result<()> {
        for (operand, route) in set.operands().iter().zip(routes) {
            staged.push(match *route {
                Route::Direct { variable, start, is_written: false } => {
                    Staged::Shared { buffer: self.buffers[variable.index()].clone(), start }
                }
                Route::Direct { variable, start, is_written } => {
                    // An input's buffer is the caller's, so it is copied first.
                    let buffer = &self.buffers[variable.index()];
                    if Arc::strong_count(buffer) > 1 {
                        Buffer::require_room(buffer.len())
                            .map_err(|fault| fault.about("an operand"))?;
                    }
                    Staged::Owned { buffer: core::mem::take(self.own(variable)), start, is_written }
                }
                Route::Staged { is_gathered, ref scatter } => {
                    let mut buffer = self.spare.staging.pop().unwrap_or_default();
                    buffer
                        .reuse_for(operand.ty().bytes())
                        .map_err(|fault| fault.about("an operand"))?;
                    if is_gathered {
                        operand.gather(|id| &self.buffers[id.index()], &mut buffer);
                    }
                    Staged::Owned { buffer, start: 0, is_written: !scatter.is_empty() }
                }
            });
        }
        Ok(())
    }

    pub fn unstage(&mut self, set: &ComputeSet, routes: &[Route], staged: &mut Vec<Staged>) {
        for ((operand, route), staged) in
            set.operands().iter().zip(routes).zip(staged.drain(..)).rev()
        {
            let Staged::Owned { buffer, .. } = staged else { continue };
            match route {
                Route::Direct { variable, .. } => *self.own(*variable) = buffer,
                Route::Staged { scatter, .. } => {
                    self.scatter(scatter, operand.dtype().size(), &buffer);
                    self.spare.staging.push(buffer);
                }
            }
        }
    }
}
