//! Deals a compute set's vertices out to the host's threads. Each lot writes a stretch of its own.

use super::schedule::{Lot, Turn, work};
use super::vertices::{Dispatch, Event, Readable, Writable, Written};
use crate::prelude::*;
use crate::tiles::parallel::LEAST_BYTES;
use crate::tiles::{ComputeSet, Vertex};
use rayon::prelude::*;

/// More than one, so that a thread that is held up does not hold up the step.
const LOTS_FOR_A_THREAD: usize = 4;

fn writes(vertex: &Vertex) -> impl Iterator<Item = (usize, Range<usize>)> {
    let written = vertex.edges().filter(|(access, _, range)| access.writes() && !range.is_empty());
    written.map(|(_, operand, range)| (operand, range))
}

/// Nothing, if the set is small, or if its vertices' results are too mixed to be cut apart.
pub fn turns(set: &ComputeSet) -> Option<Vec<Turn>> {
    let threads = rayon::current_num_threads();
    let bytes: usize = set.operands().iter().map(|view| view.ty().bytes()).sum();
    let least = if set.is_traced() { LEAST_BYTES / 64 } else { LEAST_BYTES };
    if bytes < least || threads == 1 {
        return None;
    }
    let count = set.vertices().len();
    // A user's vertex may be endless, and then only a few should be waited for.
    let most = if set.is_traced() { threads } else { count };
    let turn =
        |start: usize| turn(set, start..count.min(start + most), LOTS_FOR_A_THREAD * threads);
    (0..count).step_by(most).map(turn).collect()
}

fn turn(set: &ComputeSet, numbers: Range<usize>, most_lots: usize) -> Option<Turn> {
    let vertices = &set.vertices()[numbers.clone()];
    let place = |vertex| writes(vertex).next().map(|(operand, range)| (operand, range.start));
    let mut places: Vec<_> = vertices.iter().map(place).zip(numbers.clone()).collect();
    places.sort_unstable();
    let each = vertices.len().div_ceil(most_lots);
    let firsts: Vec<_> = places.into_iter().step_by(each).collect();

    let empty = Lot { batches: Vec::new(), written: vec![0..0; set.operands().len()] };
    let mut lots = vec![empty; firsts.len()];
    for (vertex, number) in vertices.iter().zip(numbers) {
        let own = (place(vertex), number);
        let lot = &mut lots[firsts.partition_point(|first| *first <= own) - 1];
        lot.add(set, number);
        for (operand, range) in writes(vertex) {
            let hull = lot.written.get_mut(operand)?;
            *hull = match hull.end {
                0 => range,
                end => hull.start.min(range.start)..end.max(range.end),
            };
        }
    }
    let is_cut_apart = |operand: usize| {
        let hulls = lots.iter().map(|lot| &lot.written[operand]).filter(|hull| hull.end > 0);
        hulls.clone().zip(hulls.skip(1)).all(|(last, next)| last.end <= next.start)
    };
    let work = vertices.iter().map(|vertex| work(set, vertex)).sum();
    (0..set.operands().len()).all(is_cut_apart).then_some(Turn { lots, work })
}

impl Dispatch<'_> {
    /// The events are in the vertices' order, so nothing depends on the threads.
    pub(super) fn run_on_threads(
        &self,
        lots: &[Lot],
        readable: &Readable,
        writable: &mut Writable,
    ) -> Option<Vec<Event>> {
        let mut shares: Vec<_> = lots.iter().map(|lot| (lot, Vec::new())).collect();
        for Written { operand, bytes, .. } in writable {
            let size = readable[*operand].0;
            let mut rest = &mut **bytes;
            let mut passed = 0;
            for (lot, share) in shares.iter_mut().filter(|own| own.0.written[*operand].end > 0) {
                let Range { start, end } = lot.written[*operand];
                let taken = rest.split_off_mut(..(end - passed) * size)?;
                let bytes = &mut taken[(start - passed) * size..];
                share.push(Written { operand: *operand, start: start * size, bytes });
                passed = end;
            }
        }
        let run = |scratch: &mut Vec<f32>, (lot, mut share): (&Lot, Vec<Written>)| {
            self.run_lot(lot, readable, &mut share, scratch)
        };
        let events: Option<Vec<_>> = shares.into_par_iter().map_init(Vec::new, run).collect();
        let mut events: Vec<_> = events?.into_iter().flatten().collect();
        events.sort_by_key(|event| event.vertex);
        Some(events)
    }
}
