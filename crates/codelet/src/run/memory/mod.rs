//! A vertex's memory, in which every access is checked.
//!
//! A pointer is the number of a region and an offset into it, so it can reach nothing else. Each
//! byte has a state: whether it is written, and which workers have written and read it.

mod faults;
mod words;

pub use words::Words;

use super::trouble::{Checked, Trouble};
use crate::ir::Storage;
use std::sync::Arc;
use tilescope_core::tiles::Trace;

const WRITTEN: u8 = 0x80;
/// These hold a worker's number plus 1, or 0. Workers run in turn, so the first reader is enough.
const WRITER: u8 = 0x07;
const READER: u8 = 0x38;
/// The rest of a region's id tells it from earlier ones that had its number.
const NUMBER: u32 = (1 << 22) - 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Input,
    Constant,
    /// Only one worker can reach it.
    Private,
    /// Several workers can write it.
    Shared,
}

#[derive(Clone, Copy)]
struct Region {
    id: u32,
    start: u32,
    size: u32,
    /// What the code may count on. It really is aligned further, so that luck is on its side.
    alignment: u32,
    kind: Kind,
}

/// What a message says of a region.
#[derive(Clone, Debug)]
pub struct Label {
    pub name: Arc<str>,
    pub element: u32,
    /// For a member of the vertex: its number, and the row if it is a list.
    pub member: Option<(usize, Option<usize>)>,
}

#[derive(Default)]
pub struct Memory {
    bytes: Vec<u8>,
    states: Vec<u8>,
    /// For each word that holds a pointer: the id of its region. It grows as pointers are stored.
    targets: Vec<u32>,
    regions: Vec<Region>,
    labels: Vec<Label>,
    end: u32,
    made: u32,
    /// The running worker's number plus 1.
    pub worker: u8,
    /// Accesses that were aligned only by luck, each with its region's promise and its own need.
    pub lucky: Vec<(Label, u32, u32)>,
}

#[inline(always)]
pub fn moved(pointer: u64, bytes: u32) -> u64 {
    pointer & !0xffff_ffff | u64::from((pointer as u32).wrapping_add(bytes))
}

#[inline(always)]
fn fourfold(state: u8) -> u32 {
    u32::from(state) * 0x0101_0101
}

#[inline(always)]
fn is_another(noted: u8, worker: u8) -> bool {
    noted != 0 && noted != worker
}

impl Memory {
    /// Leaves only the region that a null pointer is in. The room is kept.
    pub fn reset(&mut self) {
        self.truncate(0);
        (self.worker, self.made) = (1, 0);
        self.targets.clear();
        self.add(
            &Storage { name: "".into(), size: 0, alignment: 1, element: 1 },
            Kind::Constant,
            false,
        );
    }

    pub fn region_count(&self) -> usize {
        self.regions.len()
    }

    pub fn used(&self) -> u32 {
        self.end
    }

    pub fn truncate(&mut self, count: usize) {
        self.regions.truncate(count);
        self.labels.truncate(count);
        self.end = self.regions.last().map_or(0, |last| last.start + last.size);
    }

    /// A pointer to a new, unwritten region. Only a local's may outlive it.
    pub fn add(&mut self, storage: &Storage, kind: Kind, is_local: bool) -> u64 {
        let start = (self.end + 1).next_multiple_of(storage.alignment.max(16));
        self.end = start + storage.size;
        self.made += u32::from(is_local);
        let room = (self.end as usize + 8).max(self.bytes.len());
        self.bytes.resize(room, 0);
        self.states.resize(room, 0);
        self.states[start as usize..self.end as usize + 4].fill(0);
        let id = self.regions.len() as u32 | if is_local { self.made << 22 } else { 0 };
        self.regions.push(Region {
            id,
            start,
            size: storage.size,
            alignment: storage.alignment,
            kind,
        });
        self.labels.push(Label {
            name: storage.name.clone(),
            element: storage.element.max(1),
            member: None,
        });
        u64::from(id) << 32
    }

    fn number(pointer: u64) -> usize {
        ((pointer >> 32) as u32 & NUMBER) as usize
    }

    fn range(&self, pointer: u64) -> std::ops::Range<usize> {
        self.regions
            .get(Self::number(pointer))
            .map_or(0..0, |region| region.start as usize..(region.start + region.size) as usize)
    }

    pub fn label_as_member(&mut self, pointer: u64, member: usize, row: Option<usize>) {
        self.labels[Self::number(pointer)].member = Some((member, row));
    }

    pub fn set_kind(&mut self, pointer: u64, kind: Kind) {
        let range = self.range(pointer);
        self.regions[Self::number(pointer)].kind = kind;
        self.states[range].iter_mut().for_each(|state| *state &= WRITTEN);
    }

    /// Gives a whole region its contents: these bytes, and then zeros.
    pub fn supply(&mut self, pointer: u64, contents: &[u8]) {
        let range = self.range(pointer);
        let (given, rest) = self.bytes[range.clone()].split_at_mut(contents.len());
        given.copy_from_slice(contents);
        rest.fill(0);
        self.states[range].fill(WRITTEN);
    }

    /// Copies a whole region out, with zeros for what is unwritten. Adds each element's
    /// writer to `writers`, as a [`Trace`] has them.
    pub fn collect(&self, pointer: u64, target: &mut [u8], element: usize, writers: &mut Vec<u8>) {
        let range = self.range(pointer);
        target.copy_from_slice(&self.bytes[range.clone()]);
        let (states, writer) = (&self.states[range], |state: u8| {
            (state & WRITER).checked_sub(1).unwrap_or(Trace::KEPT)
        });
        if let Some(state) = only_state(states).filter(|state| state & WRITTEN != 0) {
            return writers.resize(writers.len() + states.len() / element, writer(state));
        }
        if are_written(states) {
            return writers
                .extend((0..states.len() / element).map(|index| writer(states[index * element])));
        }
        for (states, target) in states.chunks_exact(element).zip(target.chunks_exact_mut(element)) {
            let mut noted = writer(states[0]);
            for (byte, _) in
                target.iter_mut().zip(states).filter(|(_, state)| **state & WRITTEN == 0)
            {
                (*byte, noted) = (0, Trace::UNWRITTEN);
            }
            writers.push(noted);
        }
    }

    pub fn forget(&mut self, pointer: u64) -> u32 {
        let range = self.range(pointer);
        self.states[range.clone()].fill(0);
        range.len() as u32
    }

    #[inline(always)]
    pub fn size_of(&self, pointer: u64) -> u32 {
        self.regions.get(Self::number(pointer)).map_or(0, |region| region.size)
    }

    /// The number that a pointer is when it is cast to an integer.
    pub fn address(&self, pointer: u64) -> u32 {
        (self.range(pointer).start as u32 * u32::from(pointer >> 32 != 0))
            .wrapping_add(pointer as u32)
    }

    pub fn pointer(&self, address: u32) -> u64 {
        match self.regions.partition_point(|region| region.start <= address) {
            0 | 1 => address.into(),
            after => {
                u64::from(self.regions[after - 1].id) << 32
                    | u64::from(address - self.regions[after - 1].start)
            }
        }
    }

    /// Where an access is in the bytes, and the kind of its region.
    #[inline(always)]
    fn locate(
        &mut self,
        pointer: u64,
        size: u32,
        alignment: u32,
        verb: &str,
    ) -> Checked<(usize, Kind)> {
        let offset = pointer as u32;
        let region = match self.regions.get(Self::number(pointer)) {
            Some(&region)
                if region.id == (pointer >> 32) as u32
                    && u64::from(offset) + u64::from(size) <= region.size.into()
                    && offset & (alignment - 1) == 0
                    && alignment <= region.alignment =>
            {
                region
            }
            _ => self.examine(pointer, size, alignment, verb)?,
        };
        Ok(((region.start + offset) as usize, region.kind))
    }

    /// `must_be_written` is false for a copy, which passes unwritten bytes on as they are.
    fn note_read(
        &mut self,
        pointer: u64,
        (at, kind): (usize, Kind),
        size: u32,
        must_be_written: bool,
    ) -> Checked<()> {
        for (byte, at) in (0..size).zip(at..) {
            let (state, offset) = (self.states[at], pointer as u32 + byte);
            if kind == Kind::Shared {
                if state & WRITER != 0 && state & WRITER != self.worker {
                    return Err(self.race(pointer, offset, ["reads", "writes"], state & WRITER));
                }
                self.states[at] |= if state & READER == 0 { self.worker << 3 } else { 0 };
            }
            if state & WRITTEN == 0 && must_be_written {
                return Err(self.trouble(pointer, offset, |name| {
                    format!("it reads {name}, which nothing has written")
                }));
            }
        }
        Ok(())
    }

    fn note_write(&mut self, pointer: u64, (at, kind): (usize, Kind), size: u32) -> Checked<()> {
        let (offset, written) = (pointer as u32, at..at + size as usize);
        match kind {
            Kind::Input => {
                return Err(self.trouble(pointer, offset, |name| {
                    format!("it writes {name}, which is an Input")
                }));
            }
            Kind::Constant => {
                return Err(self.trouble(pointer, offset, |name| {
                    format!("it writes {name}, which is a constant")
                }));
            }
            Kind::Private => {}
            Kind::Shared => {
                // The bytes that it writes come first, and then the rest of their words.
                for near in written
                    .clone()
                    .chain(at & !3..at)
                    .chain(written.end..written.end.next_multiple_of(4))
                {
                    let (writer, reader) =
                        (self.states[near] & WRITER, (self.states[near] & READER) >> 3);
                    let (is_other, own) = (
                        |noted| is_another(noted, self.worker),
                        (offset as usize + near - at) as u32,
                    );
                    if written.contains(&near) && (is_other(writer) || is_other(reader)) {
                        return Err(if is_other(writer) {
                            self.race(pointer, own, ["writes", "writes too"], writer)
                        } else {
                            self.race(pointer, own, ["writes", "reads"], reader)
                        });
                    } else if is_other(writer) {
                        let neighbour = self.trouble(pointer, own, |name| name).message;
                        let (own, other, why) = (
                            self.worker - 1,
                            writer - 1,
                            "the narrowest store rewrites a whole word, so one update can be lost",
                        );
                        return Err(self.trouble(pointer, offset, |name| format!("a race: worker {own} writes {name} and worker {other} writes {neighbour}, in the same 32-bit word: {why}")));
                    }
                }
            }
        }
        self.states[written]
            .iter_mut()
            .for_each(|state| *state = *state & READER | WRITTEN | self.worker);
        Ok(())
    }

    /// A word's bytes, its states and its region's kind, if it is in bounds and aligned.
    #[inline(always)]
    fn word(&mut self, pointer: u64) -> Option<(&mut [u8; 4], &mut [u8; 4], Kind)> {
        let (region, offset) = (self.regions.get(Self::number(pointer))?, pointer as u32);
        if region.id != (pointer >> 32) as u32
            || offset & 3 != 0
            || offset | 3 >= region.size
            || region.alignment < 4
        {
            return None;
        }
        let index = (region.start + offset) as usize / 4;
        Some((
            self.bytes.as_chunks_mut().0.get_mut(index)?,
            self.states.as_chunks_mut().0.get_mut(index)?,
            region.kind,
        ))
    }

    /// A read that has nothing to report. Any other is left to [`Self::read`].
    #[inline(always)]
    pub fn load_plain_word(&mut self, pointer: u64) -> Option<u32> {
        let (worker, (bytes, states, kind)) = (self.worker, self.word(pointer)?);
        let all = u32::from_ne_bytes(*states);
        if all & fourfold(WRITTEN) != fourfold(WRITTEN) {
            return None;
        }
        if kind == Kind::Shared {
            let state = states[0];
            if all != fourfold(state) || is_another(state & WRITER, worker) {
                return None;
            }
            *states = fourfold(if state & READER == 0 { state | worker << 3 } else { state })
                .to_ne_bytes();
        }
        Some(u32::from_le_bytes(*bytes))
    }

    /// A write that has nothing to report. Any other is left to [`Self::write`].
    #[inline(always)]
    pub fn store_plain_word(&mut self, pointer: u64, value: u32) -> Option<()> {
        let (worker, (bytes, states, kind)) = (self.worker, self.word(pointer)?);
        let state = states[0];
        let is_contested = || {
            u32::from_ne_bytes(*states) != fourfold(state)
                || is_another(state & WRITER, worker)
                || is_another((state & READER) >> 3, worker)
        };
        if kind != Kind::Private && (kind != Kind::Shared || is_contested()) {
            return None;
        }
        (*bytes, *states) =
            (value.to_le_bytes(), fourfold(state & READER | WRITTEN | worker).to_ne_bytes());
        Some(())
    }

    /// Checks a read, and gives where it is, for [`Self::get`] and [`Self::get_pointer`].
    pub fn read(&mut self, pointer: u64, size: u32, alignment: u32) -> Checked<usize> {
        let place = self.locate(pointer, size, alignment, "reads")?;
        if place.1 != Kind::Input {
            self.note_read(pointer, place, size, true)?;
        }
        Ok(place.0)
    }

    /// Checks a write, and gives where it is, for [`Self::set`] and [`Self::set_pointer`].
    pub fn write(&mut self, pointer: u64, size: u32, alignment: u32) -> Checked<usize> {
        let place = self.locate(pointer, size, alignment, "writes")?;
        self.note_write(pointer, place, size).map(|()| place.0)
    }

    pub fn get(&self, at: usize, size: usize) -> u64 {
        self.bytes[at..].first_chunk().map_or(0, |bytes| u64::from_le_bytes(*bytes))
            & u64::MAX >> (64 - 8 * size)
    }

    pub fn set(&mut self, at: usize, size: usize, value: u64) {
        self.bytes[at..at + size]
            .iter_mut()
            .zip(value.to_le_bytes())
            .for_each(|(byte, value)| *byte = value);
    }

    /// A pointer is stored as its address. It keeps its region even while it points outside.
    pub fn get_pointer(&self, at: usize) -> u64 {
        let (address, id) =
            (self.get(at, 4) as u32, self.targets.get(at / 4).copied().unwrap_or(0));
        match id {
            _ if address == 0 => 0,
            0 => self.pointer(address),
            id => {
                moved(u64::from(id) << 32, address.wrapping_sub(self.address(u64::from(id) << 32)))
            }
        }
    }

    pub fn set_pointer(&mut self, at: usize, pointer: u64) {
        self.set(at, 4, self.address(pointer).into());
        self.targets.resize(self.targets.len().max(at / 4 + 1), 0);
        self.targets[at / 4] = (pointer >> 32) as u32;
    }

    pub fn copy(&mut self, to: u64, from: u64, size: u32, alignment: u32) -> Checked<()> {
        let source = self.locate(from, size, alignment, "reads")?;
        self.note_read(from, source, size, self.labels[Self::number(from)].member.is_some())?;
        let (source, len) = (source.0, size as usize);
        let unwritten: Vec<_> =
            (0..len).filter(|byte| self.states[source + byte] & WRITTEN == 0).collect();
        let target = self.write(to, size, alignment)?;
        self.bytes.copy_within(source..source + len, target);
        unwritten.into_iter().for_each(|byte| self.states[target + byte] &= !WRITTEN);
        if source / 4 < self.targets.len() {
            self.targets.resize(self.targets.len().max((source.max(target) + len) / 4 + 1), 0);
            self.targets.copy_within(source / 4..source / 4 + len / 4, target / 4);
        }
        Ok(())
    }

    pub fn fill(&mut self, to: u64, byte: u8, size: u32) -> Checked<()> {
        self.write(to, size, 1).map(|at| self.bytes[at..at + size as usize].fill(byte))
    }
}

/// The state of all the bytes, if they have just one.
fn only_state(states: &[u8]) -> Option<u8> {
    let first = *states.first()?;
    let (eights, rest) = states.as_chunks::<8>();
    let same = u64::from_ne_bytes([first; 8]);
    let is_same = eights.iter().all(|&eight| u64::from_ne_bytes(eight) == same);
    (is_same && rest.iter().all(|&state| state == first)).then_some(first)
}

fn are_written(states: &[u8]) -> bool {
    let (eights, rest) = states.as_chunks::<8>();
    let all = eights.iter().fold(u64::MAX, |all, &eight| all & u64::from_ne_bytes(eight));
    all.to_ne_bytes().iter().chain(rest).all(|state| state & WRITTEN != 0)
}
