//! Deals a compute set's vertices out to the host's threads, in a few lots.

use super::vertices::{Dispatch, Fields, Outcome, Readable, Writable, miswired, no_bytes};
use crate::prelude::*;
use crate::tiles::Vertex;
use rayon::prelude::*;
use smallvec::SmallVec;

/// More than one, so that a thread that is held up does not hold up the step.
const LOTS_FOR_A_THREAD: usize = 4;

/// Each written field of some vertices, in order, and where each vertex's fields end in that list.
fn written_fields<'a>(
    vertices: &[Vertex],
    readable: &Readable,
    writable: Writable<'a>,
) -> Option<(Vec<&'a mut [u8]>, Vec<usize>)> {
    let (mut wanted, mut ends) =
        (Vec::with_capacity(vertices.len()), Vec::with_capacity(vertices.len()));
    for same in vertices.chunk_by(|a, b| Arc::ptr_eq(&a.codelet, &b.codelet)) {
        let fields = same[0].codelet.fields().iter().enumerate();
        let written: SmallVec<[_; 4]> =
            fields.filter(|own| own.1.access.writes()).map(|own| own.0).collect();
        for vertex in same {
            for &field in &written {
                wanted.push((vertex.edge(field)?, wanted.len()));
            }
            ends.push(wanted.len());
        }
    }
    let mut fields: Vec<_> = wanted.iter().map(|_| no_bytes()).collect();
    wanted.retain(|([_, begin, end], _)| begin < end);
    wanted.sort_by_key(|&([operand, begin, _], _)| u64::from(operand) << 32 | u64::from(begin));
    let mut taken = 0;
    for (number, mut rest) in writable {
        let (size, mut passed) = (readable[number].0, 0);
        for &([_, begin, end], place) in wanted.iter().filter(|own| own.0[0] as usize == number) {
            let gap = begin.checked_sub(passed)? as usize * size;
            fields[place] = &mut rest.split_off_mut(..(end - passed) as usize * size)?[gap..];
            passed = end;
            taken += 1;
        }
    }
    (taken == wanted.len()).then_some((fields, ends))
}

impl Dispatch<'_> {
    pub(super) fn is_worth_threads(&self) -> bool {
        const LEAST_BYTES: usize = 1 << 17;
        let bytes: usize = self.set.operands().iter().map(|view| view.ty().bytes()).sum();
        let is_heavy = bytes >= LEAST_BYTES || (self.set.is_traced() && bytes >= LEAST_BYTES / 64);
        is_heavy && self.set.vertices().len() > 1 && rayon::current_num_threads() > 1
    }

    /// Faults, traces and work are taken in the vertices' order, so nothing depends on the threads.
    pub(super) fn run_on_threads(
        &mut self,
        readable: &Readable,
        writable: Writable,
        next: &mut usize,
    ) -> Result<()> {
        let (set, threads) = (self.set, rayon::current_num_threads());
        // A user's vertex may be endless, and then only a few should be waited for.
        let most = if set.is_traced() { threads } else { usize::MAX };
        let vertices = &set.vertices()[*next..];
        let vertices = &vertices[..vertices.len().min(most)];
        let (mut fields, ends) =
            written_fields(vertices, readable, writable).ok_or_else(|| miswired(set))?;

        let each = vertices.len().div_ceil(LOTS_FOR_A_THREAD * threads);
        let (mut rest, mut passed, mut lots) = (&mut fields[..], 0, Vec::new());
        for (vertices, ends) in vertices.chunks(each).zip(ends.chunks(each)) {
            let end = ends[ends.len() - 1];
            let fields = rest.split_off_mut(..end - passed).ok_or_else(|| miswired(set))?;
            lots.push((vertices, fields));
            passed = end;
        }
        let run = |scratch: &mut Vec<f32>, (vertices, fields)| {
            self.run_lot(vertices, readable, fields, scratch)
        };
        let lots: Option<Vec<_>> = lots.into_par_iter().map_init(Vec::new, run).collect();
        for (vertex, outcome) in
            vertices.iter().zip(lots.ok_or_else(|| miswired(set))?.into_iter().flatten())
        {
            self.account(vertex, outcome)?;
            *next += 1;
        }
        Ok(())
    }

    fn run_lot(
        &self,
        vertices: &[Vertex],
        readable: &Readable,
        mut written: &mut [&mut [u8]],
        scratch: &mut Vec<f32>,
    ) -> Option<Vec<Outcome>> {
        let (mut fields, mut outcomes) = (Fields::default(), Vec::with_capacity(vertices.len()));
        for vertex in vertices {
            let bytes = fields.connect(vertex, readable)?;
            outcomes.push(match written.split_off_mut(..fields.written.len())? {
                [only] => self.execute(vertex, bytes, &fields, &mut [only], scratch),
                several => {
                    let mut outputs: Vec<_> = several.iter_mut().map(|own| &mut **own).collect();
                    self.execute(vertex, bytes, &fields, &mut outputs, scratch)
                }
            });
        }
        Some(outcomes)
    }
}
