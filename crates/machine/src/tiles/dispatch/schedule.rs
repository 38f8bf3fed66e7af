//! The order in which the host takes a compute set's vertices. It is worked out once for a plan.
//!
//! A *batch* is some consecutive vertices that one call can run. A *lot* is the batches that one
//! thread takes, and a *turn* is the lots between two looks at the run's budget.

use crate::prelude::*;
use crate::tiles::edge::Edge;
use crate::tiles::{Access, Batching, ComputeSet, Vertex};

/// What a vertex costs the host besides its bytes, counted as bytes.
const VERTEX_WORK: u64 = 256;
/// On one thread, a turn ends once it has this much work.
const TURN_WORK: u64 = 1 << 20;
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

pub struct Turn {
    pub lots: Vec<Lot>,
    /// About one for each byte that its vertices are connected to.
    pub work: u64,
}

/// Whether `next` can end a batch that has the vertices before it.
fn follows(batch: &[Vertex], next: &Vertex) -> bool {
    if !Arc::ptr_eq(&batch[0].codelet, &next.codelet) {
        return false;
    }
    let [first, last, next] = [&batch[0], &batch[batch.len() - 1], next].map(Vertex::packed_edges);
    let mut fields = first.iter().zip(last).zip(next).map(|((&a, &b), &c)| [a, b, c]);
    match batch[0].codelet.batching() {
        Batching::Never => false,
        Batching::Joined => {
            let lens =
                [last, next].map(|edges| edges.iter().map(|own| own.len()).max().unwrap_or(0));
            fields.all(|edges| joins(edges, batch.len(), lens))
        }
        Batching::Spaced => fields.all(|edges| is_spaced(edges, batch.len())),
    }
}

/// Of one field. `lens` are those of the results of the last vertex and the next.
fn joins([first, last, next]: [Edge; 3], count: usize, lens: [u32; 2]) -> bool {
    if (count > 1 && first == last) || last == next {
        return first == last && last == next && next.len() == 1;
    }
    (last.operand, last.end) == (next.operand, next.begin)
        && [last.len(), next.len()] == lens
        && next.end - first.begin <= MOST_JOINED_ELEMENTS
}

fn is_spaced([first, last, next]: [Edge; 3], count: usize) -> bool {
    let is_even =
        |step| u64::from(last.begin - first.begin) == u64::from(step) * (count as u64 - 1);
    (first.operand, first.len()) == (next.operand, next.len())
        && next.begin.checked_sub(last.begin).is_some_and(is_even)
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

/// For one thread.
pub fn turns(set: &ComputeSet) -> Vec<Turn> {
    // Only a run can tell how long a user's vertex takes.
    let most = if set.is_traced() { 0 } else { TURN_WORK };
    let mut turns = Vec::<Turn>::new();
    for (number, vertex) in set.vertices().iter().enumerate() {
        let turn = match turns.last_mut() {
            Some(turn) if turn.work < most => turn,
            _ => turns.push_mut(Turn { lots: vec![Lot::default()], work: 0 }),
        };
        turn.work += work(set, vertex);
        turn.lots[0].add(set, number);
    }
    turns
}
