//! Picks elements from each line of a matrix, by indices of that line's own.
//!
//! Whole lines are dealt to tiles. With tiles to spare, a line goes to several, which share its picks.

use super::Function;
use super::blocking::Blocking;
use crate::diagnostic::counted;
use crate::numeric::{DType, Number};
use crate::prelude::*;
use crate::tiles::{Builder, Chip, Codelet, ComputeSet, Cost, Field, VertexIo, View, WORKERS};

/// Fewer picks than this are not worth a tile.
const LEAST_PICKS: usize = 32;

/// `[lines, length]` by `[lines, picks]` gives `[lines, picks]`, which must not be empty.
/// Negative indices count from the end.
pub fn pick_elements(builder: &mut Builder, name: &str, data: &View, indices: &View) -> View {
    let length = data.shape()[1];
    let [lines, picks] = [0, 1].map(|axis| indices.shape()[axis]);
    let tiles = builder.tiles.len();
    // Sending a line to another tile pays only if that tile then picks more than it receives.
    let sharers = (tiles / lines).min(picks / length.max(LEAST_PICKS)).max(1);
    let block = [lines.div_ceil(tiles), picks.div_ceil(sharers)];
    let blocks = Blocking::new([lines, picks], block);
    let [line_parts, pick_parts] = blocks.grid();
    let first = builder.tiles.start;
    let tile_of = |[line, pick]: [usize; 2]| first + (line * pick_parts + pick) as u32;
    let reason = format!(
        "An index may point anywhere along its axis, so whole lines go to each of {}.",
        counted(line_parts * pick_parts, "tile")
    );
    builder.decide("strategy", reason);

    let picked = blocks
        .variable(builder, name, data.dtype(), |cell| [(tile_of(cell.index), cell.range.len())]);
    let mut set = ComputeSet::new("pick elements");
    let operands = [data, &indices.reorder(&blocks.order()), &picked.reorder(&blocks.order())];
    let operands = operands.map(|view| set.operand(view));
    let codelet: Arc<dyn Codelet> =
        Arc::new(PickElements { dtype: data.dtype(), index: indices.dtype(), length });
    for cell in blocks.cells() {
        let start = cell.index[0] * block[0] * length;
        let ranges = [start..start + cell.extents[0] * length, cell.range.clone(), cell.range];
        set.add(tile_of(cell.index), &codelet, operands.into_iter().zip(ranges));
    }
    builder.execute(set);
    picked
}

/// Fills `out` from lines of `length` elements of `size` bytes. Each line has as many indices.
pub fn pick_from_lines(
    data: &[u8],
    [length, size]: [usize; 2],
    indices: impl ExactSizeIterator<Item = Number>,
    out: &mut [u8],
) -> Result<()> {
    let lines = data.len().checked_div(length * size).unwrap_or(1);
    let picks = indices.len() / lines.max(1);
    for (at, (index, out)) in indices.zip(out.chunks_mut(size)).enumerate() {
        let index = Function::Index.integer([index.integer(), length as i128, 0])? as usize;
        out.copy_from_slice(&data[(at / picks * length + index) * size..][..size]);
    }
    Ok(())
}

struct PickElements {
    dtype: DType,
    index: DType,
    length: usize,
}

impl Codelet for PickElements {
    fn name(&self) -> String {
        format!("PickElements<{},{}>", self.dtype.codelet_name(), self.index.codelet_name())
    }

    fn fields(&self) -> &[Field] {
        const { &[Field::input("lines"), Field::input("indices"), Field::output("out")] }
    }

    /// As for a gather of rows that are one element long.
    fn cost(&self, _: &Chip, lens: &[usize]) -> Cost {
        let per_index = 12 + self.dtype.size().div_ceil(4);
        Cost::Tile((WORKERS * (20 + lens[1].div_ceil(WORKERS) * per_index)) as u64)
    }

    fn needs_watching(&self) -> bool {
        false
    }

    fn run(&self, io: &mut VertexIo) -> Result<()> {
        let indices =
            io.inputs[1].chunks(self.index.size()).map(|bytes| Number::decode(self.index, bytes));
        pick_from_lines(io.inputs[0], [self.length, self.dtype.size()], indices, io.outputs[0])
    }
}
