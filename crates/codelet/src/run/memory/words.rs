//! Checks and moves many evenly spaced words at once, for a batch of a loop's trips.

use super::{Kind, Memory, READER, WRITER, WRITTEN, are_written, fourfold, is_another};
use std::ops::Range;

/// Words that the running worker may reach with nothing to report.
#[derive(Clone, PartialEq)]
pub struct Words {
    /// From the first word's number to just past the last one's.
    pub span: Range<usize>,
    step: usize,
    is_shared: bool,
}

impl Words {
    fn part(&self, skipped: usize, count: usize) -> Range<usize> {
        let first = self.span.start + skipped * self.step;
        first..first + (count - 1) * self.step + 1
    }
}

impl Memory {
    /// `count` words from a pointer, `step` words apart. Any doubt gives nothing.
    pub fn plain_words(&self, pointer: u64, count: u32, step: u32, writes: bool) -> Option<Words> {
        let (region, offset) = (self.regions.get(Self::number(pointer))?, pointer as u32);
        let size = count.checked_sub(1)?.checked_mul(step)?.checked_add(1)?.checked_mul(4)?;
        let end = offset.checked_add(size).filter(|&end| end <= region.size)?;
        let [start, end] = [offset, end].map(|at| (region.start + at) as usize);
        let states = || self.states[start..end].as_chunks::<4>().0.iter().step_by(step as usize);
        let is_written = || match step {
            1 => are_written(&self.states[start..end]),
            _ => states().flatten().all(|state| state & WRITTEN != 0),
        };
        let is_uncontested = |states: &[u8; 4]| {
            let state = states[0];
            let is_read_by_another = is_another((state & READER) >> 3, self.worker);
            u32::from_ne_bytes(*states) == fourfold(state)
                && !is_another(state & WRITER, self.worker)
                && if writes { !is_read_by_another } else { state & WRITTEN != 0 }
        };
        let is_allowed = match region.kind {
            Kind::Shared => states().all(is_uncontested),
            Kind::Input => !writes,
            Kind::Constant => !writes && is_written(),
            Kind::Private => writes || is_written(),
        };
        let is_aligned = offset & 3 == 0 && region.alignment >= 4;
        (is_allowed && is_aligned && region.id == (pointer >> 32) as u32).then_some(Words {
            span: start / 4..end / 4,
            step: step as usize,
            is_shared: region.kind == Kind::Shared,
        })
    }

    /// A word whose lane of the mask is 0 is copied, but does not count as read.
    pub fn load_words(
        &mut self,
        words: &Words,
        skipped: usize,
        into: &mut [u32],
        mask: Option<&[u32]>,
    ) {
        let part = words.part(skipped, into.len());
        let from = &self.bytes.as_chunks::<4>().0[part.clone()];
        let into: &mut [[u8; 4]] = bytemuck::cast_slice_mut(into);
        if words.step == 1 {
            into.copy_from_slice(from);
        } else {
            into.iter_mut().zip(from.chunks(words.step)).for_each(|(into, from)| *into = from[0]);
        }
        if words.is_shared {
            let states = self.states.as_chunks_mut::<4>().0[part].iter_mut().step_by(words.step);
            for (lane, states) in states.enumerate() {
                if states[0] & READER == 0 && mask.is_none_or(|mask| mask[lane] != 0) {
                    *states = [states[0] | self.worker << 3; 4];
                }
            }
        }
    }

    /// A word whose lane of the mask is 0 is left alone.
    pub fn store_words(
        &mut self,
        words: &Words,
        skipped: usize,
        from: &[u32],
        mask: Option<&[u32]>,
    ) {
        let (part, written) = (words.part(skipped, from.len()), WRITTEN | self.worker);
        let into = &mut self.bytes.as_chunks_mut::<4>().0[part.clone()];
        let states = &mut self.states.as_chunks_mut::<4>().0[part];
        let from: &[[u8; 4]] = bytemuck::cast_slice(from);
        if words.step == 1 && !words.is_shared && mask.is_none() {
            into.copy_from_slice(from);
            states.as_flattened_mut().fill(written);
        } else {
            let is_taken = |&(lane, _): &(usize, _)| mask.is_none_or(|mask| mask[lane] != 0);
            for (index, from) in from.iter().enumerate().filter(is_taken) {
                let at = index * words.step;
                (into[at], states[at]) = (*from, [states[at][0] & READER | written; 4]);
            }
        }
    }
}
