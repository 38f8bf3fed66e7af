//! The host's buffers during a run. A variable is one buffer, whatever its mapping.

use super::pattern::Block;
use super::prepared::Route;
use super::{ComputeSet, Plan, VariableId, View};
use crate::diagnostic::Diagnostic;
use crate::numeric::{Array, Buffer};
use crate::prelude::*;

/// Buffers that are kept for later use, also from one run to the next.
#[derive(Default)]
pub struct Spare {
    /// Of dead variables, by size.
    buffers: hashbrown::HashMap<usize, Vec<Arc<Buffer>>>,
    bytes: u64,
    staging: Vec<Buffer>,
}

impl Spare {
    pub(super) fn give(&mut self, buffer: Arc<Buffer>, most_bytes: u64) {
        if self.bytes + buffer.len() as u64 <= most_bytes {
            self.bytes += buffer.len() as u64;
            self.buffers.entry(buffer.len()).or_default().push(buffer);
        }
    }

    /// It holds old values, which the checker proves that nothing reads.
    fn take(&mut self, len: usize) -> Result<Arc<Buffer>> {
        let spare =
            self.buffers.get_mut(&len).and_then(Vec::pop).inspect(|_| self.bytes -= len as u64);
        // A result that the caller still holds is not spare after all.
        let spare = spare.filter(|buffer| Arc::strong_count(buffer) == 1);
        spare.map_or_else(|| Buffer::try_zeroed(len).map(Arc::new), Ok)
    }
}

/// An operand while its compute set runs. Its position 0 is `start` bytes into the buffer.
pub(super) enum Staged {
    Shared { buffer: Arc<Buffer>, start: usize },
    Owned { buffer: Buffer, start: usize, is_written: bool },
}

pub(super) struct Store {
    pub buffers: Vec<Arc<Buffer>>,
    pub spare: Spare,
}

impl Store {
    pub fn allocate(&mut self, plan: &Plan, view: &View) -> Result<()> {
        for block in view.blocks() {
            let buffer = &mut self.buffers[block.variable.index()];
            if buffer.is_empty() {
                let variable = &plan.variables[block.variable.index()];
                let named = |fault: Diagnostic| fault.about(format!("`{}`", variable.name));
                *buffer = self.spare.take(variable.bytes() as usize).map_err(named)?;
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
                    Staged::Owned { buffer: core::mem::take(self.own(variable)), start, is_written }
                }
                Route::Staged { is_gathered, ref scatter } => {
                    let mut buffer = self.spare.staging.pop().unwrap_or_default();
                    buffer
                        .reuse_for(operand.ty().bytes())
                        .map_err(|fault| fault.about("an operand"))?;
                    for block in operand.blocks().iter().filter(|_| is_gathered) {
                        block.gather(
                            operand.dtype().size(),
                            &self.buffers[block.variable.index()],
                            &mut buffer,
                        );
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
