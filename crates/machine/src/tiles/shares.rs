//! Which worker of a tile writes which elements.

use super::{Chip, ComputeSet, Cost, TracedStep, Vertex, WORKERS};
use crate::prelude::*;

impl ComputeSet {
    /// For each vertex: how many elements each worker writes.
    #[doc(hidden)]
    pub fn shares(&self, chip: &Chip, traced: Option<&TracedStep>) -> Vec<[usize; WORKERS]> {
        let mut shares = vec![[0; WORKERS]; self.vertices().len()];
        self.for_each_share(chip, traced, |vertex, worker, _, share| {
            if let Some(index) = self.vertices().element_offset(vertex) {
                shares[index][worker] += share.len();
            }
        });
        shares
    }

    /// Visits the part of an operand that each worker of each tile writes.
    #[doc(hidden)]
    pub fn for_each_share(
        &self,
        chip: &Chip,
        traced: Option<&TracedStep>,
        mut visit: impl FnMut(&Vertex, usize, usize, Range<usize>),
    ) {
        for vertices in self.by_tile().values() {
            let mut next_worker = (0..WORKERS).cycle();
            for vertex in vertices {
                if let Some(fields) = traced.and_then(|traced| traced.writers.get(&vertex.tile)) {
                    for ((_, operand, range), writers) in
                        vertex.edges().filter(|edge| edge.0.writes()).zip(fields)
                    {
                        let mut start = range.start;
                        for run in writers.chunk_by(PartialEq::eq) {
                            if usize::from(run[0]) < WORKERS {
                                visit(vertex, run[0].into(), operand, start..start + run.len());
                            }
                            start += run.len();
                        }
                    }
                    continue;
                }
                let written = vertex.edges().find(|(access, ..)| access.writes());
                let Some((_, operand, range)) = written else { continue };
                if let Cost::Worker(_) = vertex.cost(chip) {
                    visit(vertex, next_worker.next().unwrap_or(0), operand, range);
                    continue;
                }
                for (worker, share) in vertex.codelet.worker_shares(range.len()).iter().enumerate()
                {
                    visit(
                        vertex,
                        worker,
                        operand,
                        range.start + share.start..range.start + share.end,
                    );
                }
            }
        }
    }
}
