//! Partial maps from positions to addresses, as a few strided blocks.
//!
//! A view's positions are its row-major element numbers, and its addresses are offsets into
//! variables. Slicing, transposing, broadcasting and joining are all [`Pattern::then`].

pub use super::block::{Block, Stride, VariableId};
use super::piece::REST;
use crate::numeric::row_major_strides;
use crate::prelude::*;

/// Blocks with disjoint positions, in order of their first.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Pattern {
    blocks: Arc<[Block]>,
    /// The longest span of positions in any block, which bounds a search.
    widest: i64,
    columns: Option<Arc<Columns>>,
}

/// A second way to search, for many blocks that interleave, as the parts of a Concat along an
/// inner axis do. Positions are seen as rows, in each of which a block keeps to a few columns.
#[derive(Debug, PartialEq, Eq, Hash)]
struct Columns {
    row: i64,
    widest: i64,
    /// Each block's first column and its number, in order.
    starts: Vec<(i64, usize)>,
}

impl Columns {
    const FEWEST_BLOCKS: usize = 16;

    /// The columns that pairs of a size and a step reach from `start`, unless they wrap round.
    fn reach(row: i64, start: i64, steps: impl Iterator<Item = (i64, i64)>) -> Option<Range<i64>> {
        let end =
            start % row + 1 + steps.map(|(size, step)| (size - 1) * (step % row)).sum::<i64>();
        (end <= row).then_some(start % row..end)
    }

    fn of(blocks: &[Block]) -> Option<Self> {
        let outermost = blocks.iter().filter_map(|block| Some(block.strides.first()?.from));
        let row = outermost.max().filter(|_| blocks.len() >= Self::FEWEST_BLOCKS)?;
        let reach = |block: &Block| {
            Self::reach(row, block.position, block.strides.iter().map(|s| (s.size, s.from)))
        };
        let reaches: Vec<_> = blocks.iter().map(reach).collect::<Option<_>>()?;
        let mut starts: Vec<_> = reaches.iter().map(|columns| columns.start).zip(0..).collect();
        starts.sort_unstable();
        Some(Self {
            row,
            widest: reaches.iter().map(|columns| columns.end - columns.start).max()?,
            starts,
        })
    }

    fn near(&self, start: i64, steps: impl Iterator<Item = (i64, i64)>) -> Option<&[(i64, usize)]> {
        let wanted = Self::reach(self.row, start, steps)?;
        let first =
            self.starts.partition_point(|&(column, _)| column + self.widest <= wanted.start);
        Some(&self.starts[first..self.starts.partition_point(|&(column, _)| column < wanted.end)])
    }
}

impl FromIterator<Block> for Pattern {
    fn from_iter<I: IntoIterator<Item = Block>>(blocks: I) -> Self {
        let mut blocks: Vec<Block> = blocks.into_iter().filter(|b| b.elements() > 0).collect();
        blocks.sort_by_key(|block| block.position);
        blocks.dedup_by(|next, last| last.joined(next).map(|joined| *last = joined).is_some());
        let widest = blocks.iter().map(|block| block.end() - block.position).max().unwrap_or(0);
        Self { columns: Columns::of(&blocks).map(Arc::new), blocks: blocks.into(), widest }
    }
}

impl Pattern {
    /// The positions of `shape`, at `address` plus `steps[axis]` for each step along an axis.
    pub fn strided(shape: &[usize], address: i64, steps: impl IntoIterator<Item = i64>) -> Self {
        let strides = (shape.iter().zip(row_major_strides(shape)).zip(steps))
            .map(|((&size, from), to)| Stride { size: size as i64, from: from as i64, to });
        [Block::new(VariableId::default(), 0, address, strides)].into_iter().collect()
    }

    /// Positions from 0, at the given addresses of a variable.
    pub fn run(variable: VariableId, addresses: Range<usize>) -> Self {
        [Block::run(variable, 0, addresses.start, addresses.len())].into_iter().collect()
    }

    /// Positions from 0, at each of some ranges of addresses in turn.
    pub fn listing(ranges: impl IntoIterator<Item = Range<usize>>) -> Self {
        let mut end = 0;
        let block = |range: Range<usize>| {
            end += range.len();
            Block::run(VariableId::default(), end - range.len(), range.start, range.len())
        };
        ranges.into_iter().map(block).collect()
    }

    pub fn blocks(&self) -> &[Block] {
        &self.blocks
    }

    pub fn elements(&self) -> usize {
        self.blocks.iter().map(Block::elements).sum::<i64>() as usize
    }

    pub fn is_empty(&self) -> bool {
        self.blocks.is_empty()
    }

    /// Its only block, if that is a run.
    pub fn as_run(&self) -> Option<&Block> {
        self.blocks.first().filter(|block| self.blocks.len() == 1 && block.is_run())
    }

    /// Takes this pattern's addresses as positions of `next`. Those that `next` lacks are dropped.
    pub fn then(&self, next: &Pattern) -> Pattern {
        let mut found = Vec::new();
        self.blocks.iter().for_each(|block| next.look_up(block, &mut found));
        found.into_iter().collect()
    }

    /// [`Self::then`] for one block.
    pub fn look_up(&self, block: &Block, found: &mut Vec<Block>) {
        let piece = block.piece();
        let (low, steps) =
            (piece.origin[REST], piece.axes.iter().map(|axis| (axis.size, axis.strides[REST])));
        let high = low + steps.clone().map(|(size, step)| (size - 1) * step).sum::<i64>();
        let first = self.blocks.partition_point(|next| next.position + self.widest <= low);
        let by_position = first..self.blocks.partition_point(|next| next.position <= high);
        let by_column = self
            .columns
            .as_ref()
            .and_then(|columns| columns.near(low, steps))
            .filter(|near| near.len() < by_position.len());
        let numbers = by_column.into_iter().flatten().map(|&(_, number)| number);
        for next in numbers
            .chain(by_position.filter(|_| by_column.is_none()))
            .map(|number| &self.blocks[number])
        {
            if next.is_run() && next.position <= low && high < next.end() {
                let address = block.address - next.position + next.address;
                found.push(Block { variable: next.variable, address, ..block.clone() });
            } else if block.is_run() && next.is_dense() {
                next.cut(low..high + 1, block.position - block.address, found);
            } else if next.end() > low {
                next.look_up(piece.clone(), found);
            }
        }
    }

    /// Its blocks in a range of positions, which are then counted from that range's start.
    pub(super) fn stretch(&self, range: Range<usize>) -> Vec<Block> {
        let wanted = Block::run(VariableId(0), 0, range.start, range.len());
        let [start, end] = [range.start, range.end].map(|position| position as i64);
        let mut found = Vec::new();
        for block in self.blocks.iter().filter(|own| own.position < end && start < own.end()) {
            if start <= block.position && block.end() <= end {
                found.push(Block { position: block.position - start, ..block.clone() });
            } else {
                block.look_up(wanted.piece(), &mut found);
            }
        }
        found
    }

    /// Swaps positions and addresses. No two blocks may share an address, whatever their variables.
    pub fn inverse(&self) -> Pattern {
        self.blocks.iter().flat_map(Block::inverse).collect()
    }

    pub fn with_variables(&self, rename: impl Fn(VariableId) -> VariableId) -> Pattern {
        let renamed = |block: &Block| Block { variable: rename(block.variable), ..block.clone() };
        Self { blocks: self.blocks.iter().map(renamed).collect(), ..self.clone() }
    }

    /// The part that lies in one variable.
    pub fn within(&self, variable: VariableId) -> Pattern {
        self.blocks.iter().filter(|block| block.variable == variable).cloned().collect()
    }

    /// The part that lies in each of the first `count` variables.
    pub fn by_variable(&self, count: usize) -> Vec<Pattern> {
        let mut parts = vec![Vec::new(); count];
        self.blocks.iter().for_each(|block| parts[block.variable.index()].push(block.clone()));
        parts.into_iter().map(Pattern::from_iter).collect()
    }

    /// Whether two positions share an address.
    pub fn repeats(&self) -> bool {
        self.blocks.iter().any(Block::repeats) || {
            let distinct: i64 = footprint(&self.blocks).iter().map(Block::elements).sum();
            distinct as usize != self.elements()
        }
    }
}

/// The addresses that some blocks touch, each once, as the *positions* of the returned blocks.
/// They come sorted by variable and first address.
pub fn footprint(blocks: &[Block]) -> Vec<Block> {
    let mut parts: Vec<Block> = blocks.iter().flat_map(Block::inverse).collect();
    parts.sort_unstable_by_key(|part| (part.variable, part.position));
    if !parts.chunk_by(|a, b| a.variable == b.variable).any(may_overlap) {
        return parts;
    }
    let mut runs = Vec::new();
    for part in &parts {
        part.for_each_run(|start, len| runs.push((part.variable, start, start + len)));
    }
    runs.sort_unstable();
    runs.dedup_by(|next, last| {
        let joins = next.0 == last.0 && next.1 <= last.2;
        if joins {
            last.2 = last.2.max(next.2);
        }
        joins
    });
    let block = |(variable, start, end)| Block::run(variable, start, 0, end - start);
    runs.into_iter().map(block).collect()
}

/// Whether sorted blocks share a position. Many interleaved blocks are assumed to.
fn may_overlap(parts: &[Block]) -> bool {
    const MOST_NEIGHBOURS: usize = 16;
    parts.iter().enumerate().any(|(index, part)| {
        let later = parts[index + 1..].iter().take_while(|next| next.position < part.end());
        later.enumerate().any(|(count, next)| {
            if part.is_dense() {
                return true;
            }
            let positions = next.strides.iter().map(|s| Stride { to: s.from, ..*s });
            let probe = Block::new(next.variable, next.position, next.position, positions);
            let mut shared = Vec::new();
            part.look_up(probe.piece(), &mut shared);
            count >= MOST_NEIGHBOURS || !shared.is_empty()
        })
    })
}
