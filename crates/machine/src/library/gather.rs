//! Picks rows of a table by indices that are known only at run time.
//!
//! The table is cut into columns, so that only indices and picked elements travel. If a column is
//! too long for a tile, its rows are cut too: each part gives zeros for the indices that it lacks.

use super::blocking::Blocking;
use crate::diagnostic::counted;
use crate::limits;
use crate::numeric::lanes::Lane;
use crate::numeric::{DType, Number, TensorType};
use crate::prelude::*;
use crate::tiles::{
    Builder, Chip, Codelet, ComputeSet, Cost, Field, Member, VertexIo, View, WORKERS,
};

/// A table may take up one part in this many of a tile.
const TILE_SHARE: u64 = 4;
/// A table for look-ups is cut finer if there are tiles to spare, since it lives throughout.
const LOOK_UP_TILE_SHARE: u64 = 16;
const LEAST_WINDOW_BYTES: usize = 128;

/// The sizes of the blocks that tiles work on.
pub(super) struct Partition {
    pub table: Blocking<2>,
    pub block: [usize; 2],
    picks: usize,
}

impl Partition {
    fn choose(builder: &Builder, shape: [usize; 2], dtype: DType, picks: usize) -> Self {
        let room = builder.target().chip().bytes_per_tile / LOOK_UP_TILE_SHARE;
        let bytes = |own: &Self| ((own.block[0] * own.block[1] * dtype.size()) as u64).max(room);
        // Wider columns leave more ways to cut the rows, and so fewer tiles without a part.
        let narrowest = shape[1].div_ceil(builder.tiles.len());
        let ways = [1, 2, 4].map(|wider| {
            let least = if wider == 1 { 1 } else { wider * narrowest.max(4 / dtype.size()) };
            Self::with_least_width(builder, shape, dtype, picks, (least, LOOK_UP_TILE_SHARE))
        });
        let better =
            |best: Self, next: Self| if 8 * bytes(&next) < 7 * bytes(&best) { next } else { best };
        ways.into_iter().reduce(better).expect("there are three")
    }

    /// A loop pays for each tile's sync and exchange on every trip, so short rows are not cut finely.
    pub fn for_window(builder: &Builder, shape @ [rows, _]: [usize; 2], dtype: DType) -> Self {
        let room = (builder.target().chip().bytes_per_tile / TILE_SHARE / 8) as usize;
        let bytes = LEAST_WINDOW_BYTES.min(room / rows);
        Self::with_least_width(builder, shape, dtype, 1, (bytes / dtype.size(), TILE_SHARE))
    }

    fn with_least_width(
        builder: &Builder,
        [rows, columns]: [usize; 2],
        dtype: DType,
        picks: usize,
        (least, tile_share): (usize, u64),
    ) -> Self {
        let tiles = builder.tiles.len();
        let width = columns
            .div_ceil(tiles)
            .max(least)
            .next_multiple_of((4 / dtype.size()).max(1))
            .min(columns);
        let spare = tiles / columns.div_ceil(width);
        let room = builder.target().chip().bytes_per_tile / tile_share;
        let row_parts = ((rows * width * dtype.size()) as u64).div_ceil(room) as usize;
        let most_parts = spare.min(limits::ELEMENTS / 8 / (picks * columns));
        let block = [rows.div_ceil(row_parts.min(most_parts).max(1)).max(1), width];
        // Sending a column to several tiles pays only if each then picks more than it receives.
        let pick_parts = (picks / rows.max(16)).clamp(1, spare / row_parts.clamp(1, spare));
        Self {
            table: Blocking::new([rows, columns], block),
            block,
            picks: picks.div_ceil(pick_parts),
        }
    }

    /// For work on a table that has its place.
    pub fn first_tile(&self, builder: &Builder, table: &View, picks: usize) -> u32 {
        let blocks: usize = self.table.grid().iter().product();
        builder.first_tile_for(table, blocks * picks.div_ceil(self.picks))
    }

    pub fn tile(&self, first: u32, [row_part, column_part]: [usize; 2], pick_part: usize) -> u32 {
        let [row_parts, column_parts] = self.table.grid();
        first + ((pick_part * row_parts + row_part) * column_parts + column_part) as u32
    }
}

/// A variable for a table that is not empty, laid out as [`gather`] wants it for `picks` indices.
pub fn table(
    builder: &mut Builder,
    name: &str,
    shape: [usize; 2],
    dtype: DType,
    picks: usize,
) -> View {
    let (partition, first) = (Partition::choose(builder, shape, dtype, picks), builder.tiles.start);
    partition.table.variable(builder, name, dtype, |cell| {
        [(partition.tile(first, cell.index, 0), cell.range.len())]
    })
}

/// `[rows, columns]` by `[picks]` gives `[picks, columns]`, which must not be empty.
/// Negative indices count from the end.
pub fn gather(builder: &mut Builder, name: &str, table: &View, indices: &View) -> Result<View> {
    let ([rows, columns], dtype, picks) =
        ([table.shape()[0], table.shape()[1]], table.dtype(), indices.len());
    ensure!(rows > 0, "every index is out of range for an axis of length 0");
    let partition = Partition::choose(builder, [rows, columns], dtype, picks);
    let first = partition.first_tile(builder, table, picks);
    let ([height, width], [parts, column_parts]) = (partition.block, partition.table.grid());
    let reason = match parts {
        1 => format!(
            "The indexed axis stays whole on each of {}, so only indices and results travel.",
            counted(column_parts, "tile")
        ),
        _ => format!(
            "The indexed axis is cut in {parts}, which spreads the table over {} tiles, and the parts are combined.",
            parts * column_parts
        ),
    };
    builder.decide("strategy", reason);

    let blocks = Blocking::new([parts, picks, columns], [1, partition.picks, width]);
    let tile_of = |[part, pick, column]: [usize; 3]| partition.tile(first, [part, column], pick);
    let picked =
        blocks.variable(builder, name, dtype, |cell| [(tile_of(cell.index), cell.range.len())]);
    let mut set = ComputeSet::new("pick rows");
    let operands =
        [&table.reorder(&partition.table.order()), indices, &picked.reorder(&blocks.order())];
    let operands = operands.map(|view| set.operand(view));
    let codelet = |part| -> Arc<dyn Codelet> {
        Arc::new(Pick { dtype, index: indices.dtype(), rows, first_row: part * height })
    };
    let codelets: Vec<_> = (0..parts).map(codelet).collect();
    for cell in blocks.cells() {
        let [part, pick, column] = cell.index;
        let own_indices = pick * partition.picks..pick * partition.picks + cell.extents[1];
        let ranges = [partition.table.range([part, column]), own_indices, cell.range];
        set.add(tile_of(cell.index), &codelets[part], operands.into_iter().zip(ranges));
    }
    builder.execute(set);
    Ok(if parts == 1 { picked.reshape(&[picks, columns]) } else { combine(builder, name, &picked) })
}

pub(super) fn combine(builder: &mut Builder, name: &str, picked: &View) -> View {
    let (parts, dtype) = (picked.shape()[0], picked.dtype());
    let result = super::layout::linear(builder, name, TensorType::new(dtype, &picked.shape()[1..]));
    let mut set = ComputeSet::new("combine parts");
    let operands = (set.operand(&picked.matrix(&[0])), set.operand(&result));
    let codelet: Arc<dyn Codelet> = Arc::new(Combine { dtype, parts });
    for home in result.intervals(builder.variables()) {
        set.add(
            home.tile,
            &codelet,
            [(operands.0, home.begin * parts..home.end * parts), (operands.1, home.range())],
        );
    }
    builder.execute(set);
    result
}

struct Pick {
    dtype: DType,
    index: DType,
    /// Of the whole table.
    rows: usize,
    first_row: usize,
}

impl Codelet for Pick {
    fn name(&self) -> String {
        format!("MultiSlice<{},{}>", self.dtype.codelet_name(), self.index.codelet_name())
    }

    fn fields(&self) -> &[Field] {
        const { &[Field::input("table"), Field::input("indices"), Field::output("out")] }
    }

    fn members(&self) -> Vec<(&str, Member)> {
        vec![("first_row", Member::Count(self.first_row))]
    }

    fn cost(&self, _: &Chip, lens: &[usize]) -> Cost {
        let per_index = 12 + (lens[2] / lens[1] * self.dtype.size()).div_ceil(4);
        Cost::Tile((WORKERS * (20 + lens[1].div_ceil(WORKERS) * per_index)) as u64)
    }

    fn needs_watching(&self) -> bool {
        false
    }

    fn run(&self, io: &mut VertexIo) -> Result<()> {
        let mut indices = vec![0; io.inputs[1].len() / self.index.size()];
        i64::load(self.index, io.inputs[1], &mut indices);
        let (width, rows) = (io.outputs[0].len() / indices.len(), self.rows as i64);
        let least = if self.index.is_signed() { -rows } else { 0 };
        for (at, (&index, out)) in
            indices.iter().zip(io.outputs[0].chunks_exact_mut(width)).enumerate()
        {
            ensure!(
                (least..rows).contains(&index),
                "index {} is out of range for an axis of length {rows}",
                Number::decode(
                    self.index,
                    &io.inputs[1][at * self.index.size()..][..self.index.size()]
                )
            );
            let row = ((if index < 0 { index + rows } else { index }) as usize)
                .checked_sub(self.first_row);
            match (
                row.and_then(|row| io.inputs[0].get(row.checked_mul(width)?..)?.get(..width)),
                out,
            ) {
                // A large table has one float of each row on a tile, and a call to copy it would cost more than the rest.
                (row, out @ [_, _, _, _]) => out[..4]
                    .copy_from_slice(row.and_then(|row| row.first_chunk()).unwrap_or(&[0; 4])),
                (Some(row), out) => out.copy_from_slice(row),
                (None, out) => out.fill(0),
            }
        }
        Ok(())
    }
}

/// Of each `parts` elements, all but one are zero bits.
struct Combine {
    dtype: DType,
    parts: usize,
}

impl Codelet for Combine {
    fn name(&self) -> String {
        format!("CombineSlices<{}>", self.dtype.codelet_name())
    }

    fn fields(&self) -> &[Field] {
        const { &[Field::input("parts"), Field::output("out")] }
    }

    fn cost(&self, _: &Chip, lens: &[usize]) -> Cost {
        Cost::Tile((WORKERS * (20 + 2 * lens[0].div_ceil(WORKERS))) as u64)
    }

    fn needs_watching(&self) -> bool {
        false
    }

    fn run(&self, io: &mut VertexIo) -> Result<()> {
        fn combine<T: bytemuck::Pod + core::ops::BitOr<Output = T>>(
            io: &mut VertexIo,
            parts: usize,
        ) {
            let groups = bytemuck::cast_slice::<u8, T>(io.inputs[0]).chunks(parts);
            for (parts, out) in groups.zip(bytemuck::cast_slice_mut(io.outputs[0])) {
                *out = parts.iter().fold(T::zeroed(), |bits, &part| bits | part);
            }
        }
        match self.dtype.size() {
            1 => combine::<u8>(io, self.parts),
            2 => combine::<u16>(io, self.parts),
            4 => combine::<u32>(io, self.parts),
            _ => combine::<u64>(io, self.parts),
        }
        Ok(())
    }
}
