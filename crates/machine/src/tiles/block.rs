//! One strided block of a [`Pattern`](super::pattern::Pattern).

use super::piece::{Axis, KEY, Piece, REST, SUM};
use crate::prelude::*;
use smallvec::SmallVec;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct VariableId(pub u32);

impl VariableId {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// `size` steps, each of which moves the position by `from` and the address by `to`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Stride {
    pub size: i64,
    pub from: i64,
    pub to: i64,
}

/// Strides run outermost first. Positions are *nested*: a step of one stride passes everything
/// that the strides after it can reach. Addresses may run in any direction, or stand still.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Block {
    pub variable: VariableId,
    pub position: i64,
    pub address: i64,
    pub strides: SmallVec<[Stride; 3]>,
}

fn reach(strides: &[Stride]) -> i64 {
    1 + strides.iter().map(|stride| (stride.size - 1) * stride.from).sum::<i64>()
}

impl Block {
    pub fn new(
        variable: VariableId,
        mut position: i64,
        mut address: i64,
        strides: impl IntoIterator<Item = Stride>,
    ) -> Self {
        let mut strides: SmallVec<[Stride; 3]> =
            strides.into_iter().filter(|s| s.size != 1).collect();
        for stride in strides.iter_mut().filter(|stride| stride.from < 0) {
            position += (stride.size - 1) * stride.from;
            address += (stride.size - 1) * stride.to;
            (stride.from, stride.to) = (-stride.from, -stride.to);
        }
        strides.sort_unstable_by_key(|stride| -stride.from);
        strides.dedup_by(|inner, outer| {
            let joins = outer.from == inner.size * inner.from && outer.to == inner.size * inner.to;
            if joins {
                *outer = Stride { size: outer.size * inner.size, ..*inner };
            }
            joins
        });
        Self { variable, position, address, strides }
    }

    /// Consecutive positions at consecutive addresses.
    pub fn run(variable: VariableId, position: usize, address: usize, len: usize) -> Self {
        let stride = Stride { size: len as i64, from: 1, to: 1 };
        Self::new(variable, position as i64, address as i64, [stride])
    }

    pub fn elements(&self) -> i64 {
        self.strides.iter().map(|stride| stride.size).product()
    }

    /// One past its last position.
    pub fn end(&self) -> i64 {
        self.position + reach(&self.strides)
    }

    pub fn is_run(&self) -> bool {
        matches!(self.strides[..], [] | [Stride { from: 1, to: 1, .. }])
    }

    /// Whether it visits an address more than once.
    pub fn repeats(&self) -> bool {
        self.strides.iter().any(|stride| stride.to == 0)
    }

    fn is_nested(&self) -> bool {
        (0..self.strides.len()).all(|i| self.strides[i].from >= reach(&self.strides[i + 1..]))
    }

    /// Swaps positions and addresses. An address that repeats keeps its first position.
    pub fn inverse(&self) -> SmallVec<[Block; 1]> {
        if self.is_run() {
            return [Self { position: self.address, address: self.position, ..self.clone() }]
                .into();
        }
        let moving = self.strides.iter().filter(|stride| stride.to != 0);
        let swapped = moving.map(|stride| Stride { from: stride.to, to: stride.from, ..*stride });
        let whole = Self::new(self.variable, self.address, self.position, swapped);
        if whole.is_nested() {
            return [whole].into();
        }
        let mut pending = vec![whole];
        let mut nested = SmallVec::new();
        while let Some(block) = pending.pop() {
            if block.is_nested() {
                nested.push(block);
                continue;
            }
            let (outer, inner) = (block.strides[0], &block.strides[1..]);
            pending.extend((0..outer.size).map(|step| {
                let (position, address) =
                    (block.position + step * outer.from, block.address + step * outer.to);
                Self::new(block.variable, position, address, inner.iter().copied())
            }));
        }
        nested
    }

    /// Whether it has every position from its first to its last.
    pub(super) fn is_dense(&self) -> bool {
        self.end() - self.position == self.elements()
    }

    /// Adds the parts of a dense block that lie in a range of positions, moved on by `shift`.
    pub(super) fn cut(&self, range: Range<i64>, shift: i64, found: &mut Vec<Block>) {
        let range = (range.start - self.position).max(0)..range.end.min(self.end()) - self.position;
        self.cut_within(0, [self.position + shift, self.address], range, found);
    }

    /// A part of a row, then whole rows, then a part of a row. `range` counts from `origin`'s position.
    fn cut_within(
        &self,
        level: usize,
        origin: [i64; 2],
        range: Range<i64>,
        found: &mut Vec<Block>,
    ) {
        if range.is_empty() {
            return;
        }
        let block = |[position, address]: [i64; 2], strides| Self {
            variable: self.variable,
            position,
            address,
            strides,
        };
        let Some((&rows, inner)) = self.strides[level..].split_first() else {
            return found.push(block(origin, SmallVec::new()));
        };
        let start_of = |row: i64| [origin[0] + row * rows.from, origin[1] + row * rows.to];
        let part = |row: i64, found: &mut Vec<Block>| {
            let first = row * rows.from;
            let within = (range.start - first).max(0)..(range.end - first).min(rows.from);
            self.cut_within(level + 1, start_of(row), within, found);
        };
        let whole = (range.start + rows.from - 1) / rows.from..range.end / rows.from;
        if whole.start * rows.from > range.start {
            part(whole.start - 1, found);
        }
        if !whole.is_empty() {
            let outer = Stride { size: whole.end - whole.start, ..rows };
            let strides =
                Some(outer).filter(|outer| outer.size > 1).into_iter().chain(inner.iter().copied());
            found.push(block(start_of(whole.start), strides.collect()));
        }
        if whole.start <= whole.end {
            part(whole.end, found);
        }
    }

    /// How many of its positions are below `position`.
    pub fn rank(&self, position: i64) -> i64 {
        let (mut rest, mut inner, mut below) =
            ((position - self.position).max(0), self.elements(), 0);
        for stride in &self.strides {
            let steps = rest / stride.from;
            if steps >= stride.size {
                return below + inner;
            }
            inner /= stride.size;
            below += steps * inner;
            rest -= steps * stride.from;
        }
        below + i64::from(rest > 0)
    }

    /// The position and address of its element number `index`.
    pub fn select(&self, mut index: i64) -> (i64, i64) {
        let (mut position, mut address) = (self.position, self.address);
        for stride in self.strides.iter().rev() {
            position += index % stride.size * stride.from;
            address += index % stride.size * stride.to;
            index /= stride.size;
        }
        (position, address)
    }

    /// Visits each line along the innermost stride, with its first position and address.
    #[inline]
    pub fn for_each_line(&self, mut visit: impl FnMut(i64, i64, Stride)) {
        let (line, outer) = innermost(&self.strides);
        // Lines are often a few elements long, so the next stride gets a loop of its own.
        let (lines, outer) = innermost(outer);
        let mut counters: SmallVec<[i64; 4]> = smallvec::smallvec![0; outer.len()];
        let (mut position, mut address) = (self.position, self.address);
        'lines: loop {
            for index in 0..lines.size {
                visit(position + index * lines.from, address + index * lines.to, line);
            }
            for (counter, stride) in counters.iter_mut().zip(outer).rev() {
                *counter += 1;
                position += stride.from;
                address += stride.to;
                if *counter < stride.size {
                    continue 'lines;
                }
                *counter = 0;
                position -= stride.size * stride.from;
                address -= stride.size * stride.to;
            }
            return;
        }
    }

    /// Visits its positions as runs: the first of each, and its length.
    pub fn for_each_run(&self, mut visit: impl FnMut(usize, usize)) {
        self.for_each_line(|start, _, line| match line.from {
            1 => visit(start as usize, line.size as usize),
            step => (0..line.size).for_each(|index| visit((start + index * step) as usize, 1)),
        });
    }

    pub fn for_each_element(&self, mut visit: impl FnMut(usize, usize)) {
        self.for_each_line(|position, address, line| {
            for step in 0..line.size {
                visit((position + step * line.from) as usize, (address + step * line.to) as usize);
            }
        });
    }

    /// Copies elements of `size` bytes from its addresses in `source` to its positions in `target`.
    pub fn gather(&self, size: usize, source: &[u8], target: &mut [u8]) {
        let line = innermost(&self.strides).0;
        match size {
            _ if (line.from, line.to) == (1, 1) => self.gather_lines(size, source, target),
            1 => self.gather_as::<u8>(source, target),
            2 => self.gather_as::<u16>(source, target),
            4 => self.gather_as::<u32>(source, target),
            _ => self.gather_as::<u64>(source, target),
        }
    }

    /// In WebAssembly a call to copy costs more than a short line does, so that is moved in a few vectors.
    fn gather_lines(&self, size: usize, source: &[u8], target: &mut [u8]) {
        let len = innermost(&self.strides).0.size as usize * size;
        match len {
            16..32 => self.gather_by::<16>(size, len, source, target),
            32..64 => self.gather_by::<32>(size, len, source, target),
            64..=512 => self.gather_by::<64>(size, len, source, target),
            _ => self.for_each_line(|position, address, _| {
                let line = &source[address as usize * size..][..len];
                target[position as usize * size..][..len].copy_from_slice(line);
            }),
        }
    }

    /// The last piece of a line overlaps, which spares a remainder.
    fn gather_by<const PIECE: usize>(
        &self,
        size: usize,
        len: usize,
        source: &[u8],
        target: &mut [u8],
    ) {
        self.for_each_line(|position, address, _| {
            let source = &source[address as usize * size..][..len];
            let target = &mut target[position as usize * size..][..len];
            let mut at = 0;
            while at + PIECE < len {
                copy_piece::<PIECE>(&source[at..], &mut target[at..]);
                at += PIECE;
            }
            copy_piece::<PIECE>(&source[len - PIECE..], &mut target[len - PIECE..]);
        });
    }

    fn gather_as<T: bytemuck::Pod>(&self, source: &[u8], target: &mut [u8]) {
        let source: &[T] = bytemuck::cast_slice(source);
        let target: &mut [T] = bytemuck::cast_slice_mut(target);
        let line = innermost(&self.strides).0;
        let len = line.size as usize;
        match (line.from, line.to) {
            (1, 0) => self.for_each_line(|position, address, _| {
                target[position as usize..][..len].fill(source[address as usize])
            }),
            _ => self.for_each_element(|position, address| target[position] = source[address]),
        }
    }

    /// Splits it so that both the quotient and the remainder of each address are strided.
    /// Returns pairs of blocks over the same positions: the quotients, then the remainders.
    pub fn divided(&self, divisor: usize) -> Vec<(Block, Block)> {
        let mut parts = Vec::new();
        self.piece().divide(divisor as i64, 1, &mut parts);
        let both =
            |part| (from_piece(self.variable, part, SUM), from_piece(self.variable, part, REST));
        parts.iter().map(both).collect()
    }

    pub(super) fn piece(&self) -> Piece {
        let axes = self.strides.iter().map(|s| Axis { size: s.size, strides: [s.from, s.to, 0] });
        Piece { origin: [self.position, self.address, 0], axes: axes.collect() }.ascending()
    }

    /// Looks each of the piece's `REST` values up among this block's positions.
    pub(super) fn look_up(&self, piece: Piece, found: &mut Vec<Block>) {
        let (mut pieces, mut clipped) = (vec![piece], Vec::new());
        let mut start = self.position;
        for (level, stride) in self.strides.iter().enumerate() {
            // Counting from the start of the row, not of the block, keeps whole rows in one piece.
            let lead = (start % stride.from).min(stride.from - reach(&self.strides[level + 1..]));
            for mut piece in pieces.drain(..) {
                piece.origin[REST] -= start - lead;
                piece.clip(stride.size * stride.from, &mut clipped);
            }
            clipped.drain(..).for_each(|piece| piece.divide(stride.from, stride.to, &mut pieces));
            start = lead;
        }
        for mut piece in pieces {
            piece.origin[REST] -= start;
            piece.origin[SUM] += self.address;
            piece.clip(1, &mut clipped);
        }
        found.extend(clipped.iter().map(|piece| from_piece(self.variable, piece, SUM)));
    }

    /// The block that is this one followed by `next`, if there is one.
    pub(super) fn joined(&self, next: &Block) -> Option<Block> {
        if self.variable != next.variable {
            return None;
        }
        let (from, to) = (next.position - self.position, next.address - self.address);
        if self.is_run() && next.is_run() {
            let (position, address) = (self.position as usize, self.address as usize);
            let len = (self.elements() + next.elements()) as usize;
            return (from == self.elements() && to == from)
                .then(|| Self::run(self.variable, position, address, len));
        }
        let along =
            self.strides.iter().position(|s| s.size * s.from == from && s.size * s.to == to)?;
        let mut strides = self.strides.clone();
        strides[along].size = next.strides.get(along)?.size;
        if strides != next.strides {
            return None;
        }
        strides[along].size += self.strides[along].size;
        Some(Self::new(self.variable, self.position, self.address, strides)).filter(Self::is_nested)
    }
}

/// The last stride, which is a single step if there is none, and the others.
fn innermost(strides: &[Stride]) -> (Stride, &[Stride]) {
    let single = (Stride { size: 1, from: 1, to: 1 }, strides);
    strides.split_last().map_or(single, |(&last, outer)| (last, outer))
}

#[inline(always)]
fn copy_piece<const PIECE: usize>(source: &[u8], target: &mut [u8]) {
    let vectors = target[..PIECE].as_chunks_mut::<16>().0.iter_mut();
    for (target, &source) in vectors.zip(source[..PIECE].as_chunks::<16>().0) {
        *target = wide::u8x16::from(source).to_array();
    }
}

fn from_piece(variable: VariableId, piece: &Piece, address: usize) -> Block {
    let stride = |a: &Axis| Stride { size: a.size, from: a.strides[KEY], to: a.strides[address] };
    Block::new(variable, piece.origin[KEY], piece.origin[address], piece.axes.iter().map(stride))
}
