//! What the interpreter does itself, on behalf of the headers.

use super::{Checked, Interpreter, Trouble};
use crate::arithmetic;
use crate::ir::{Intrinsic, Scalar};
use crate::maths::FUNCTIONS;

/// Bytes that a worker copies or fills in one of its cycles.
const BYTES_PER_CYCLE: u32 = 4;

impl Interpreter<'_> {
    pub(super) fn intrinsic(
        &mut self,
        intrinsic: &Intrinsic,
        scalars: &[Scalar],
        operands: &[u64],
    ) -> Checked<u64> {
        Ok(match (intrinsic, operands) {
            (Intrinsic::Copy(_) | Intrinsic::Fill, &[to, from, size]) => {
                match (intrinsic, size as u32) {
                    (_, 0) => {}
                    (&Intrinsic::Copy(alignment), size) => {
                        self.memory.copy(to, from, size, alignment)?
                    }
                    (_, size) => self.memory.fill(to, from as u8, size)?,
                }
                let cycles = u64::from(size as u32 / BYTES_PER_CYCLE);
                self.bulk_cycles[self.at] += cycles;
                self.cycles += cycles;
                self.spend(size as u32 / 2).map(|()| to)?
            }
            (Intrinsic::Distance, &[to, from]) => {
                self.memory.address(to).wrapping_sub(self.memory.address(from)) as i32 as u64
            }
            (&Intrinsic::Maths(function), _) => {
                let real = |index: usize| {
                    operands.get(index).map_or(0.0, |&bits| arithmetic::real(bits, scalars[index]))
                };
                self.spend(8)?;
                arithmetic::from_real(
                    (FUNCTIONS[function].compute)([0, 1, 2].map(real)),
                    scalars[0],
                    self.overflow,
                )
            }
            (Intrinsic::Print, _) => self.print(scalars, operands)?,
            // SplitMix64, whose state the vertex seeds by tile and worker.
            (Intrinsic::Random, _) => {
                self.random = self.random.wrapping_add(0x9e37_79b9_7f4a_7c15);
                let mixed = (self.random ^ self.random >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
                (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb) >> 32
            }
            (Intrinsic::Clock, _) => {
                let pending =
                    self.code.cycles_before[self.at] - self.code.cycles_before[self.stretch];
                (self.cycles + pending) * tilescope_core::tiles::WORKERS as u64
            }
            (Intrinsic::Worker, _) => (self.memory.worker - 1).into(),
            (Intrinsic::Stop(reason), _) => return Err(Trouble::new(reason.to_string())),
            _ => return Err(Trouble::new("a built-in function has the wrong operands".into())),
        })
    }
}
