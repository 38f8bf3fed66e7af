//! The order in which the host takes a compute set's vertices. It is worked out once for a plan.
//!
//! A *batch* is some consecutive vertices that one call can run. A *lot* is the batches that one
//! thread takes, and a *round* is the lots between two looks at the run's budget.

use crate::prelude::*;
use crate::tiles::{Access, Batching, ComputeSet, Vertex};

/// What a vertex costs the host besides its bytes, counted as bytes.
const VERTEX_WORK: u64 = 256;
/// On one thread, a round ends once it has this much work.
const ROUND_WORK: u64 = 1 << 20;
/// A joined batch stays in the cache while it is set aside, run and checked.
const MOST_JOINED_ELEMENTS: u32 = 1 << 13;

/// The numbers of its vertices.
pub type Batch = Range<usize>;

#[derive(Clone, Default)]
pub struct Lot {
    pub batches: Vec<Batch>,
    /// Beside other lots: for each operand, the elements that this one alone may write.
    #[cfg(feature = "threads")]
    pub written: Vec<Range<usize>>,
}

pub struct Round {
    pub lots: Vec<Lot>,
    /// About one for each byte that its vertices are connected to.
    pub work: u64,
}

/// Whether `next` can end a batch that has the vertices before it.
fn follows(batch: &[Vertex], next: &Vertex) -> bool {
    let [first, last] = [&batch[0], &batch[batch.len() - 1]];
    if !Arc::ptr_eq(&first.codelet, &next.codelet) {
        return false;
    }
    let mut edges = first.packed_edges().iter().zip(last.packed_edges()).zip(next.packed_edges());
    match next.codelet.batching() {
        Batching::Never => false,
        Batching::Joined => {
            let longest = |vertex: &Vertex| vertex.packed_edges().iter().map(|own| own.len()).max();
            let lens = [last, next].map(longest);
            edges.all(|((first, last), next)| {
                let is_shared_element = first == next && first == last && next.len() == 1;
                let goes_on = last.end == next.begin
                    && (batch.len() == 1 || first != last)
                    && lens == [Some(last.len()), Some(next.len())];
                first.operand == next.operand
                    && (is_shared_element || goes_on)
                    && next.end - first.begin <= MOST_JOINED_ELEMENTS
            })
        }
        Batching::Spaced => edges.all(|((first, last), next)| {
            let is_even = |step: u32| {
                u64::from(last.begin - first.begin) == u64::from(step) * (batch.len() as u64 - 1)
            };
            (first.operand, first.len()) == (next.operand, next.len())
                && next.begin.checked_sub(last.begin).is_some_and(is_even)
        }),
    }
}

impl Lot {
    pub fn add(&mut self, set: &ComputeSet, number: usize) {
        let vertices = set.vertices();
        match self.batches.last_mut() {
            Some(last)
                if last.end == number && follows(&vertices[last.clone()], &vertices[number]) =>
            {
                last.end += 1
            }
            _ => self.batches.push(number..number + 1),
        }
    }
}

pub fn work(set: &ComputeSet, vertex: &Vertex) -> u64 {
    let bytes = |(_, operand, range): (Access, usize, Range<usize>)| {
        let size = set.operands().get(operand).map_or(0, |view| view.dtype().size());
        (range.len() * size) as u64
    };
    VERTEX_WORK + vertex.edges().map(bytes).sum::<u64>()
}

pub fn rounds(set: &ComputeSet) -> Vec<Round> {
    #[cfg(feature = "threads")]
    if let Some(rounds) = super::threads::rounds(set) {
        return rounds;
    }
    // Only a run can tell how long a user's vertex takes.
    let most = if set.is_traced() { 0 } else { ROUND_WORK };
    let mut rounds = Vec::<Round>::new();
    for (number, vertex) in set.vertices().iter().enumerate() {
        let round = match rounds.last_mut() {
            Some(round) if round.work < most => round,
            _ => rounds.push_mut(Round { lots: vec![Lot::default()], work: 0 }),
        };
        round.work += work(set, vertex);
        round.lots[0].add(set, number);
    }
    rounds
}
