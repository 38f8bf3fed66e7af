//! Which rows of a matrix view each tile has a part of.

use crate::prelude::*;
use crate::tiles::pattern::{Block, footprint};
use crate::tiles::{Variable, VariableId, View, merge_ranges};

/// One contiguous run of the matrix on one tile.
pub struct Holding {
    pub tile: u32,
    /// Where it is in [`Holdings::packed`].
    pub range: Range<usize>,
    /// Takes each of its elements, counted from 0, to that element's row.
    pub row_of: Vec<Block>,
    /// The rows that it touches, in order.
    pub rows: Vec<Range<usize>>,
}

impl Holding {
    pub fn row_count(&self) -> usize {
        self.rows.iter().map(Range::len).sum()
    }
}

pub struct Supplier {
    pub holding: usize,
    /// Where the segment's first row comes, when all holdings' rows are listed one after another.
    pub place: usize,
}

/// Consecutive rows that are touched by the same holdings.
pub struct Segment {
    pub rows: Range<usize>,
    pub suppliers: Vec<Supplier>,
}

pub struct Holdings {
    /// The matrix in memory order.
    pub packed: View,
    pub parts: Vec<Holding>,
}

impl Holdings {
    /// The matrix must not be empty, or repeat an element.
    pub fn of(matrix: &View, variables: &[Variable]) -> Self {
        let packing = matrix.packing(variables);
        let parts = packing.mapping.intervals().iter().map(|interval| {
            let mut positions = Vec::new();
            let own = Block::run(VariableId(0), 0, interval.begin, interval.range().len());
            packing.order.look_up(&own, &mut positions);
            let quotients = positions.iter().flat_map(|block| block.divided(matrix.shape()[1]));
            let row_of: Vec<_> =
                quotients.map(|(row, _)| Block { variable: VariableId(0), ..row }).collect();
            let mut rows = Vec::new();
            for part in footprint(&row_of) {
                part.for_each_run(|start, len| rows.push(start..start + len));
            }
            merge_ranges(&mut rows);
            Holding { tile: interval.tile, range: interval.range(), row_of, rows }
        });
        Self { parts: parts.collect(), packed: matrix.reorder(&packing.order) }
    }

    pub fn segments(&self) -> Vec<Segment> {
        let all_rows = self.parts.iter().flat_map(|part| &part.rows);
        let mut edges: Vec<_> = all_rows.flat_map(|rows| [rows.start, rows.end]).collect();
        edges.sort_unstable();
        edges.dedup();
        let mut segments: Vec<_> = edges
            .windows(2)
            .map(|pair| Segment { rows: pair[0]..pair[1], suppliers: Vec::new() })
            .collect();
        let mut place = 0;
        for (holding, part) in self.parts.iter().enumerate() {
            for rows in &part.rows {
                let first = edges.partition_point(|&edge| edge < rows.start);
                for segment in segments[first..].iter_mut().take_while(|s| s.rows.end <= rows.end) {
                    segment.suppliers.push(Supplier { holding, place });
                    place += segment.rows.len();
                }
            }
        }
        segments
    }
}
