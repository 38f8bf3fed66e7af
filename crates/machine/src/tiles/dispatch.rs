//! Hands each vertex of a compute set its slices, and runs it: in turn, or on the host's threads.

use super::store::Staged;
use super::{Access, Codelet, ComputeSet, Field, Log, Trace, Vertex, VertexIo};
use crate::diagnostic::Diagnostic;
use crate::numeric::mishap::{Mishap, all_finite};
use crate::numeric::{DType, Dither, Overflow};
use crate::prelude::*;
use alloc::boxed::Box;

/// What a vertex costs the host besides its bytes, counted as bytes.
const VERTEX_WORK: u64 = 256;

pub(super) struct Dispatch<'a> {
    pub set: &'a ComputeSet,
    pub step: usize,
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
type Readable<'a> = [(usize, &'a [u8])];
/// Bytes of written operands, each with its operand's number.
type Writable<'a> = Vec<(usize, &'a mut [u8])>;

/// One vertex's fields. The lists are used again for the next.
#[derive(Default)]
struct Fields<'a> {
    inputs: Vec<&'a [u8]>,
    /// An operand's number, and a range of its bytes.
    written: Vec<(usize, Range<usize>)>,
    /// Whether one of them is read too.
    updates: bool,
    /// The last codelet, with its fields. Neighbours mostly share one, and asking again is slow.
    declared: Option<(&'a Arc<dyn Codelet>, &'a [Field])>,
}

/// What running a vertex leaves besides its outputs.
#[derive(Default)]
struct Outcome {
    work: u64,
    trace: Option<Box<Trace>>,
    mishap: Option<Box<Mishap>>,
    fault: Option<Box<Diagnostic>>,
}

#[cold]
fn miswired(set: &ComputeSet) -> Diagnostic {
    error!("a vertex of `{}` is wrongly connected", set.name)
}

impl<'a> Fields<'a> {
    /// Gives the bytes of all the fields.
    #[inline(always)]
    fn connect(&mut self, vertex: &'a Vertex, readable: &Readable<'a>) -> Option<u64> {
        self.inputs.clear();
        self.written.clear();
        self.updates = false;
        let mut bytes = 0;
        let fields = match self.declared {
            Some((codelet, fields)) if Arc::ptr_eq(codelet, &vertex.codelet) => fields,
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
        Some(bytes)
    }

    /// `cut` takes a field from what there is of its operand.
    fn outputs<'b>(
        &self,
        mut free: Writable<'b>,
        cut: fn(&'b mut [u8], Range<usize>) -> Option<&'b mut [u8]>,
    ) -> Option<Vec<&'b mut [u8]>> {
        let field = |(operand, bytes): &(usize, Range<usize>)| match bytes.is_empty() {
            true => Some(bytemuck::cast_slice_mut::<u64, u8>(&mut [])),
            false => cut(
                free.swap_remove(free.iter().position(|own| own.0 == *operand)?).1,
                bytes.clone(),
            ),
        };
        self.written.iter().map(field).collect()
    }
}

impl Dispatch<'_> {
    /// Runs vertices from `next` on, until the last or the end of the budget.
    pub fn run(
        &mut self,
        staged: &mut [Staged],
        next: &mut usize,
        scratch: &mut Vec<f32>,
    ) -> Result<()> {
        let (set, mut readable, mut writable) =
            (self.set, Vec::with_capacity(staged.len()), Writable::new());
        for (number, (staged, view)) in staged.iter_mut().zip(set.operands()).enumerate() {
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
        let mut fields = Fields::default();
        for vertex in &set.vertices()[*next..] {
            let bytes = fields.connect(vertex, &readable).ok_or_else(|| miswired(set))?;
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
                    let mut outputs =
                        fields.outputs(free, <[u8]>::get_mut).ok_or_else(|| miswired(set))?;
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
    fn execute<'v>(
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
        io.dither = self.seed.map(|seed| Dither::new(seed, self.modifier(fields), vertex.tile));
        let fault = vertex.codelet.run(&mut io).err().map(Box::new);
        if was_finite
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
    fn account(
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

#[cfg(feature = "threads")]
impl Dispatch<'_> {
    fn is_worth_threads(&self) -> bool {
        const LEAST_BYTES: usize = 1 << 17;
        let bytes: usize = self.set.operands().iter().map(|view| view.ty().bytes()).sum();
        let is_heavy = bytes >= LEAST_BYTES || (self.set.is_traced() && bytes >= LEAST_BYTES / 64);
        is_heavy && self.set.vertices().len() > 1 && rayon::current_num_threads() > 1
    }

    /// Faults, traces and work are taken in the vertices' order, so nothing depends on the threads.
    fn run_on_threads(
        &mut self,
        readable: &Readable,
        mut writable: Writable,
        next: &mut usize,
    ) -> Result<()> {
        use rayon::prelude::*;
        let set = self.set;
        // A user's vertex may be endless, and then only a few should be waited for.
        let most = if set.is_traced() { rayon::current_num_threads() } else { usize::MAX };
        let vertices = &set.vertices()[*next..];
        let vertices = &vertices[..vertices.len().min(most)];

        let mut wanted = Vec::with_capacity(vertices.len());
        for (index, vertex) in vertices.iter().enumerate() {
            let edges =
                vertex.edges().filter(|(access, _, range)| access.writes() && !range.is_empty());
            wanted
                .extend(edges.map(|(_, operand, range)| (operand, range.start, range.end, index)));
        }
        wanted.sort_unstable();
        let mut slices: Vec<_> = vertices.iter().map(|_| Writable::new()).collect();
        for (number, rest) in &mut writable {
            let (size, mut passed) = (readable[*number].0, 0);
            for &(_, start, end, index) in wanted.iter().filter(|edge| edge.0 == *number) {
                let gap = start
                    .checked_sub(core::mem::replace(&mut passed, end))
                    .ok_or_else(|| miswired(set))?;
                let taken = rest
                    .split_off_mut(..(gap + end - start) * size)
                    .ok_or_else(|| miswired(set))?;
                slices[index].push((*number, &mut taken[gap * size..]));
            }
        }

        let outcomes = vertices.par_iter().zip(slices).map_init(
            <(Fields, Vec<f32>)>::default,
            |(fields, scratch), (vertex, own)| {
                let bytes = fields.connect(vertex, readable)?;
                Some(self.execute(
                    vertex,
                    bytes,
                    fields,
                    &mut fields.outputs(own, |whole, _| Some(whole))?,
                    scratch,
                ))
            },
        );
        for (vertex, outcome) in vertices.iter().zip(outcomes.collect::<Vec<_>>()) {
            self.account(vertex, outcome.ok_or_else(|| miswired(set))?)?;
            *next += 1;
        }
        Ok(())
    }
}
