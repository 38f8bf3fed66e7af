//! Hands each vertex of a compute set its slices, and runs it.

use crate::diagnostic::Diagnostic;
use crate::numeric::mishap::{Mishap, all_finite};
use crate::numeric::{DType, Dither, Overflow};
use crate::prelude::*;
use crate::tiles::StepId;
use crate::tiles::{Access, Codelet, ComputeSet, Field, Log, Trace, Vertex, VertexIo};
use alloc::boxed::Box;

/// What a vertex costs the host besides its bytes, counted as bytes.
const VERTEX_WORK: u64 = 256;

pub struct Dispatch<'a> {
    pub set: &'a ComputeSet,
    pub step: StepId,
    pub serial: u64,
    pub overflow: Overflow,
    /// That of stochastic rounding, if it is on.
    pub seed: Option<u64>,
    pub log: &'a mut Log,
    pub budget: &'a mut u64,
    /// See [`Codelet::needs_watching`].
    pub is_watched: bool,
}

/// For each operand: the size of an element, and its bytes unless it is written.
pub(super) type Readable<'a> = [(usize, &'a [u8])];
/// Bytes of written operands, each with its operand's number.
pub(super) type Writable<'a> = Vec<(usize, &'a mut [u8])>;

/// One vertex's fields. The lists are used again for the next.
#[derive(Default)]
pub(super) struct Fields<'a> {
    inputs: Vec<&'a [u8]>,
    /// An operand's number, and a range of its bytes.
    pub written: Vec<(usize, Range<usize>)>,
    /// Whether one of them is read too.
    updates: bool,
    /// See [`VertexIo::repeats_first_input`].
    repeats_first_input: bool,
    /// The last codelet, with its fields. Neighbours mostly share one, and asking again is slow.
    declared: Option<(&'a Arc<dyn Codelet>, &'a [Field])>,
}

/// What running a vertex leaves besides its outputs.
#[derive(Default)]
pub(super) struct Outcome {
    pub work: u64,
    pub trace: Option<Box<Trace>>,
    pub mishap: Option<Box<Mishap>>,
    pub fault: Option<Box<Diagnostic>>,
}

/// An empty field, which must be aligned like any other.
pub(super) fn no_bytes<'a>() -> &'a mut [u8] {
    bytemuck::cast_slice_mut::<u64, u8>(&mut [])
}

#[cold]
pub(super) fn miswired(set: &ComputeSet) -> Diagnostic {
    error!("a vertex of `{}` is wrongly connected", set.name)
}

impl<'a> Fields<'a> {
    /// Gives the bytes of all the fields.
    #[inline(always)]
    pub(super) fn connect(&mut self, vertex: &'a Vertex, readable: &Readable<'a>) -> Option<u64> {
        let last_first = self.inputs.first().copied();
        let is_same_codelet =
            self.declared.is_some_and(|(codelet, _)| Arc::ptr_eq(codelet, &vertex.codelet));
        self.inputs.clear();
        self.written.clear();
        self.updates = false;
        let mut bytes = 0;
        let fields = match self.declared {
            Some((_, fields)) if is_same_codelet => fields,
            _ => self.declared.insert((&vertex.codelet, vertex.codelet.fields())).1,
        };
        for (access, operand, range) in vertex.edges_of(fields) {
            let &(size, all) = readable.get(operand)?;
            let (start, end) = (range.start * size, range.end * size);
            bytes += (end - start) as u64;
            self.updates |= access == Access::InOut;
            if access.writes() {
                self.written.push((operand, start..end))
            } else {
                self.inputs.push(all.get(start..end)?)
            }
        }
        let firsts = last_first.zip(self.inputs.first());
        self.repeats_first_input =
            is_same_codelet && firsts.is_some_and(|(last, &own)| core::ptr::eq(last, own));
        Some(bytes)
    }

    fn outputs<'b>(&self, mut free: Writable<'b>) -> Option<Vec<&'b mut [u8]>> {
        let field = |(operand, bytes): &(usize, Range<usize>)| match bytes.is_empty() {
            true => Some(no_bytes()),
            false => free
                .swap_remove(free.iter().position(|own| own.0 == *operand)?)
                .1
                .get_mut(bytes.clone()),
        };
        self.written.iter().map(field).collect()
    }
}

impl Dispatch<'_> {
    pub(super) fn run_in_turn(
        &mut self,
        readable: &Readable,
        mut writable: Writable,
        next: &mut usize,
        scratch: &mut Vec<f32>,
    ) -> Result<()> {
        let set = self.set;
        let mut fields = Fields::default();
        for vertex in &set.vertices()[*next..] {
            let bytes = fields.connect(vertex, readable).ok_or_else(|| miswired(set))?;
            let outcome = match (&mut writable[..], &fields.written[..]) {
                ([(_, all)], [(_, range)]) if !range.is_empty() => self.execute(
                    vertex,
                    bytes,
                    &fields,
                    &mut [all.get_mut(range.clone()).ok_or_else(|| miswired(set))?],
                    scratch,
                ),
                (writable, _) => {
                    let free =
                        writable.iter_mut().map(|(number, all)| (*number, &mut **all)).collect();
                    let mut outputs = fields.outputs(free).ok_or_else(|| miswired(set))?;
                    self.execute(vertex, bytes, &fields, &mut outputs, scratch)
                }
            };
            self.account(vertex, outcome)?;
            *next += 1;
            if *self.budget == 0 {
                break;
            }
        }
        Ok(())
    }

    #[inline(always)]
    pub(super) fn execute<'v>(
        &self,
        vertex: &Vertex,
        bytes: u64,
        fields: &'v Fields<'v>,
        outputs: &'v mut [&'v mut [u8]],
        scratch: &'v mut Vec<f32>,
    ) -> Outcome {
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
        Outcome { work: bytes + VERTEX_WORK, trace: io.trace, mishap: io.mishap, fault }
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

    #[inline(always)]
    pub(super) fn account(
        &mut self,
        vertex: &Vertex,
        Outcome { mut work, trace, mishap, fault }: Outcome,
    ) -> Result<()> {
        if let Some(mishap) = mishap {
            self.log.note_mishap(self.step, vertex.tile, *mishap);
        }
        if let Some(trace) = trace {
            work += trace.cycles;
            self.log.add(self.step, vertex, *trace);
        }
        *self.budget = self.budget.saturating_sub(work);
        fault.map_or(Ok(()), |fault| Err(fault.on_tile(vertex.tile)))
    }
}
