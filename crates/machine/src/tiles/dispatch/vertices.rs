//! Hands each vertex of a lot its slices, and runs it.

use super::schedule::Lot;
use crate::diagnostic::Diagnostic;
use crate::numeric::mishap::{Mishap, all_finite};
use crate::numeric::{DType, Dither, Overflow};
use crate::prelude::*;
use crate::tiles::{Access, Codelet, ComputeSet, Field, Spacing, StepId, Trace, Vertex, VertexIo};
use alloc::boxed::Box;

pub struct Dispatch<'a> {
    pub set: &'a ComputeSet,
    pub step: StepId,
    pub serial: u64,
    pub overflow: Overflow,
    /// That of stochastic rounding, if it is on.
    pub seed: Option<u64>,
    /// See [`Codelet::needs_watching`].
    pub is_watched: bool,
    /// Each vertex is run by a call of its own.
    pub is_unbatched: bool,
}

/// For each operand: the size of an element, and its bytes unless it is written.
pub(super) type Readable<'a> = [(usize, &'a [u8])];
pub(super) type Writable<'a> = [Written<'a>];

/// An operand's bytes from some start on.
pub(super) struct Written<'a> {
    pub operand: usize,
    pub start: usize,
    pub bytes: &'a mut [u8],
}

/// What running a vertex has left besides its outputs. Most leave nothing.
pub(super) struct Event {
    pub vertex: usize,
    pub trace: Option<Box<Trace>>,
    pub mishap: Option<Box<Mishap>>,
    pub fault: Option<Box<Diagnostic>>,
}

/// The fields of one vertex or batch. The lists are used again for the next.
#[derive(Default)]
struct Fields<'a> {
    inputs: Vec<&'a [u8]>,
    /// An operand's number, and a range of its bytes.
    written: Vec<(usize, Range<usize>)>,
    /// Whether one of them is read too.
    updates: bool,
    /// See [`VertexIo::repeats_first_input`].
    repeats_first_input: bool,
    /// The last codelet, with its fields. Neighbours mostly share one, and asking again is slow.
    declared: Option<(&'a Arc<dyn Codelet>, &'a [Field])>,
}

impl Written<'_> {
    #[inline(always)]
    fn at(&mut self, range: &Range<usize>) -> Option<&mut [u8]> {
        self.bytes.get_mut(range.start.checked_sub(self.start)?..range.end - self.start)
    }
}

impl<'a> Fields<'a> {
    /// Each field runs from its start in one vertex to its end in another, which may be the same.
    #[inline(always)]
    fn connect(&mut self, [first, last]: [&'a Vertex; 2], readable: &Readable<'a>) -> Option<()> {
        let last_first = self.inputs.first().copied();
        let is_same_codelet =
            self.declared.is_some_and(|(codelet, _)| Arc::ptr_eq(codelet, &first.codelet));
        self.inputs.clear();
        self.written.clear();
        self.updates = false;
        let fields = match self.declared {
            Some((_, fields)) if is_same_codelet => fields,
            _ => self.declared.insert((&first.codelet, first.codelet.fields())).1,
        };
        for (field, (from, to)) in
            fields.iter().zip(first.packed_edges().iter().zip(last.packed_edges()))
        {
            let operand = from.operand as usize;
            let &(size, all) = readable.get(operand)?;
            let range = from.begin as usize * size..to.end as usize * size;
            self.updates |= field.access == Access::InOut;
            if field.access.writes() {
                self.written.push((operand, range))
            } else {
                self.inputs.push(all.get(range)?)
            }
        }
        let firsts = last_first.zip(self.inputs.first());
        self.repeats_first_input =
            is_same_codelet && firsts.is_some_and(|(last, &own)| core::ptr::eq(last, own));
        Some(())
    }

    fn outputs<'b>(&self, writable: &'b mut Writable) -> Option<Vec<&'b mut [u8]>> {
        let mut free: Vec<_> =
            writable.iter_mut().map(|own| Written { bytes: &mut *own.bytes, ..*own }).collect();
        let field = |&(operand, ref range): &(usize, Range<usize>)| {
            if range.is_empty() {
                // An empty field must be aligned like any other.
                return Some(bytemuck::cast_slice_mut::<u64, u8>(&mut []));
            }
            let holds = |own: &Written| {
                own.operand == operand
                    && (own.start..own.start + own.bytes.len()).contains(&range.start)
            };
            let Written { start, bytes, .. } = free.swap_remove(free.iter().position(holds)?);
            let (before, rest) = bytes.split_at_mut(range.start - start);
            let (own, after) = rest.split_at_mut_checked(range.len())?;
            // Another field may lie in the same operand.
            free.push(Written { operand, start, bytes: before });
            free.push(Written { operand, start: range.end, bytes: after });
            Some(own)
        };
        self.written.iter().map(field).collect()
    }

    /// The written field, if there is just one.
    #[inline(always)]
    fn only_output<'b>(&self, writable: &'b mut Writable) -> Option<&'b mut [u8]> {
        let [(operand, range)] = &self.written[..] else { return None };
        writable.iter_mut().find(|own| own.operand == *operand)?.at(range)
    }
}

impl Dispatch<'_> {
    /// It stops at a fault. Nothing, if a vertex is connected to what is not there.
    pub(super) fn run_lot(
        &self,
        lot: &Lot,
        readable: &Readable,
        writable: &mut Writable,
        scratch: &mut Vec<f32>,
    ) -> Option<Vec<Event>> {
        let vertices = self.set.vertices();
        let mut fields = Fields::default();
        let mut set_aside = Vec::new();
        let mut events = Vec::new();
        // Under stochastic rounding, each vertex draws numbers of its own.
        let may_batch = !self.is_unbatched && self.seed.is_none();
        for batch in &lot.batches {
            if batch.len() > 1 && may_batch {
                let batch = &vertices[batch.clone()];
                fields.connect([&batch[0], &batch[batch.len() - 1]], readable)?;
                let output = fields.only_output(writable)?;
                let is_done = self.try_at_once(batch, &fields, output, scratch, &mut set_aside);
                // What the batch has left in the scratch room is of no use to a vertex.
                fields.inputs.clear();
                if is_done {
                    continue;
                }
            }
            for number in batch.clone() {
                fields.connect([&vertices[number]; 2], readable)?;
                let event = match fields.only_output(writable) {
                    Some(output) => self.execute(number, &fields, &mut [output], scratch),
                    None => self.execute(number, &fields, &mut fields.outputs(writable)?, scratch),
                };
                if event.trace.is_none() && event.mishap.is_none() && event.fault.is_none() {
                    continue;
                }
                if events.push_mut(event).fault.is_some() {
                    return Some(events);
                }
            }
        }
        Some(events)
    }

    /// If anything is amiss it is undone, and the vertices must run one by one, which finds the tile.
    fn try_at_once(
        &self,
        batch: &[Vertex],
        fields: &Fields,
        output: &mut [u8],
        scratch: &mut Vec<f32>,
        set_aside: &mut Vec<u8>,
    ) -> bool {
        if fields.updates {
            set_aside.clear();
            set_aside.extend_from_slice(output);
        }
        let edges = [&batch[0], &batch[1]].map(Vertex::packed_edges);
        let spacing = Spacing { count: batch.len(), edges };
        let outputs = &mut [&mut *output];
        let mut io = VertexIo::new(batch[0].tile, &fields.inputs, outputs, self.overflow, scratch);
        let is_sound = batch[0].codelet.run_batch(&mut io, spacing)
            && io.mishap.is_none()
            && (!self.is_watched
                || io.is_known_finite
                || self.spoilt(fields, io.outputs).is_none());
        if fields.updates && !is_sound {
            output.copy_from_slice(set_aside);
        }
        is_sound
    }

    #[inline(always)]
    fn execute<'v>(
        &self,
        number: usize,
        fields: &'v Fields<'v>,
        outputs: &'v mut [&'v mut [u8]],
        scratch: &'v mut Vec<f32>,
    ) -> Event {
        let vertex = &self.set.vertices()[number];
        let was_finite =
            self.is_watched && !(fields.updates && self.spoilt(fields, outputs).is_some());
        let mut io = VertexIo::new(vertex.tile, &fields.inputs, outputs, self.overflow, scratch);
        io.serial = self.serial;
        io.repeats_first_input = fields.repeats_first_input;
        io.dither = self.seed.map(|seed| Dither::new(seed, self.modifier(fields), vertex.tile));
        let fault = vertex.codelet.run(&mut io).err().map(Box::new);
        if was_finite
            && !io.is_known_finite
            && io.mishap.is_none()
            && let Some((dtype, results)) = self.spoilt(fields, io.outputs)
        {
            io.mishap = self.blame(vertex, &fields.inputs, dtype, results);
        }
        Event { vertex: number, trace: io.trace, mishap: io.mishap, fault }
    }

    /// Sets a vertex's random numbers apart from those of its other runs, and of the others on its tile.
    fn modifier(&self, fields: &Fields) -> u32 {
        const MIXER: u64 = 0x9e37_79b9_7f4a_7c15;
        let place = fields.written.first().map_or(0, |(_, bytes)| bytes.start as u64);
        ((self.serial.wrapping_mul(MIXER) ^ place).wrapping_mul(MIXER) >> 32) as u32
    }

    /// The first written field that holds an infinity or a NaN.
    #[inline(always)]
    fn spoilt<'b>(&self, fields: &Fields, outputs: &'b [&mut [u8]]) -> Option<(DType, &'b [u8])> {
        let dtypes =
            fields.written.iter().map(|(operand, _)| self.set.operands()[*operand].dtype());
        let mut typed = dtypes.zip(outputs.iter().map(|bytes| &**bytes));
        typed.find(|&(dtype, bytes)| !all_finite(dtype, bytes))
    }

    /// Nothing, if the vertex only passed on what it was given.
    #[cold]
    fn blame(
        &self,
        vertex: &Vertex,
        inputs: &[&[u8]],
        dtype: DType,
        results: &[u8],
    ) -> Option<Box<Mishap>> {
        let read = vertex.edges().filter(|(access, ..)| !access.writes());
        let dtypes = read.map(|(_, operand, _)| self.set.operands()[operand].dtype());
        let was_sound = dtypes.zip(inputs).all(|(dtype, bytes)| all_finite(dtype, bytes));
        was_sound.then(|| Mishap::of_stored(dtype, results, self.overflow).into())
    }
}
