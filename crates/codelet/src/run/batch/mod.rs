//! Runs many trips of an elementwise loop at once.
//!
//! The body may branch forwards, and must carry nothing but its counter. Every access of every trip
//! is checked first, and any doubt leaves the loop to run trip by trip, where a fault has its place.

mod reading;
mod steps;

use super::Interpreter;
use crate::code::Op;
use reading::{Loop, SMALL};

pub const LEAST_TRIPS: i64 = 32;
const MOST_INSTRUCTIONS: usize = 200;

impl Interpreter<'_> {
    /// Runs all but the last trip of the loop whose closing jump is next. That one, run as usual,
    /// leaves the registers that every trip writes as they should be.
    pub(super) fn batch(&mut self, registers: &mut [u64]) -> Option<()> {
        let (jump, end) = (self.code.instructions[self.at], self.at + 1);
        let (start, [first, bound]) =
            (jump.extra as usize, [jump.b, jump.c].map(|own| registers[usize::from(own)]));
        let body = &self.code.instructions[start..self.at];
        if bound >= SMALL || body.len() >= MOST_INSTRUCTIONS {
            return None;
        }
        // A guess, which `Loop::batch` checks.
        let stride = match body.iter().rfind(|own| own.writes(jump.b))? {
            own if own.b == jump.b && matches!(own.op, Op::AddInt | Op::AddUnsigned) => {
                registers[usize::from(own.c)]
            }
            _ => 1,
        };
        let trips = bound.checked_sub(first)?.checked_sub(1)?.checked_div(stride)?;
        (1..=self.steps_left).contains(&((trips * (end - start) as u64) as i64)).then_some(())?;
        let looping =
            Loop { body, start, jump, registers, trips: trips as u32, stride: stride as u32 };
        let batch = looping.batch(self.memory)?;
        for (stretch, count) in batch.run(self.memory, trips as usize, registers) {
            self.marks[stretch.start] += count as i64;
            self.marks[stretch.end] -= count as i64;
            self.cycles += count
                * (self.code.cycles_before[stretch.end] - self.code.cycles_before[stretch.start]);
            self.steps_left -= count as i64 * stretch.len() as i64;
        }
        registers[usize::from(jump.b)] = first + trips * stride;
        registers[usize::from(jump.c)] = bound;
        Some(())
    }
}
