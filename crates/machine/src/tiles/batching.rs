//! How a codelet lets the host run several of its vertices by one call. That changes no bit.

use super::edge::Edge;

/// Which neighbours [`Codelet::run_batch`](super::Codelet::run_batch) can take. Each must write just one field.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Batching {
    Never,
    /// The fields have one length, and each goes on where the last vertex's ends. If the planner gives
    /// all the vertices one element for a field, the codelet must take that as repeated.
    Joined,
    /// Each field keeps its length, and moves on by a step of its own.
    Spaced,
}

/// Where the vertices of a [spaced](Batching::Spaced) batch lie within its fields.
#[derive(Clone, Copy)]
pub struct Spacing<'a> {
    pub count: usize,
    /// Of the first two vertices.
    pub(super) edges: [&'a [Edge]; 2],
}

impl Spacing<'_> {
    /// In elements, from one vertex to the next.
    pub fn step(self, field: usize) -> usize {
        (self.edges[1][field].begin - self.edges[0][field].begin) as usize
    }
}
