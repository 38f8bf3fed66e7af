//! Reads and writes a window whose start is known only at run time.
//!
//! The tensor is `[rows, columns]`, and the window is some consecutive rows. Tiles hold whole columns,
//! so only the start and the window travel. Columns too long for a tile are cut, as for a gather.

use super::blocking::Blocking;
use super::gather::{Partition, combine};
use super::layout;
use crate::diagnostic::counted;
use crate::numeric::{DType, Number, TensorType};
use crate::prelude::*;
use crate::tiles::{
    Builder, Chip, Codelet, ComputeSet, Cost, Field, Member, VertexIo, View, WORKERS,
};

#[derive(Clone, Copy, Debug)]
pub struct Window {
    pub size: usize,
    /// It stems from a slice, whose end would change its meaning on reaching 0 from below.
    pub is_slice: bool,
}

impl Window {
    /// Its first row. A negative start counts from the end.
    pub fn first(self, start: i128, rows: usize) -> Result<usize> {
        let (size, length) = (self.size as i128, rows as i128);
        let first = if start < 0 { start + length } else { start };
        if first >= 0
            && first + size <= length
            && !(self.is_slice && start < 0 && start + size >= 0)
        {
            return Ok(first as usize);
        }
        Err(match (self.is_slice, size) {
            (false, 1) => error!("index {start} is out of range for an axis of length {rows}"),
            (false, _) => {
                error!("{size} indices from {start} are out of range for an axis of length {rows}")
            }
            _ => error!(
                "the slice {start}:{} is out of range for an axis of length {rows}, so its shape would change",
                start + size
            ),
        })
    }
}

fn partition(builder: &mut Builder, table: &View) -> Partition {
    let partition =
        Partition::for_window(builder, [table.shape()[0], table.shape()[1]], table.dtype());
    let reason = match partition.table.grid() {
        [1, tiles] => format!(
            "The indexed axis stays whole on {}, so only the index and the slice travel.",
            counted(tiles, "tile")
        ),
        [parts, _] => format!("The indexed axis is too long for a tile, so it is cut in {parts}."),
    };
    builder.decide("strategy", reason);
    partition
}

/// A variable for a tensor that is not empty, laid out as [`slice`] and [`update`] want it. If it is
/// to be filled from a `source`, it starts where that does.
pub fn sliceable(
    builder: &mut Builder,
    name: &str,
    shape: [usize; 2],
    dtype: DType,
    source: Option<&View>,
) -> View {
    let partition = Partition::for_window(builder, shape, dtype);
    let first =
        source.map_or(builder.tiles.start, |source| partition.first_tile(builder, source, 1));
    partition.table.variable(builder, name, dtype, |cell| {
        [(partition.tile(first, cell.index, 0), cell.range.len())]
    })
}

/// Gives `[window.size, columns]`, which must not be empty.
pub fn slice(
    builder: &mut Builder,
    name: &str,
    table: &View,
    start: &View,
    window: Window,
) -> View {
    let (rows, columns, dtype) = (table.shape()[0], table.shape()[1], table.dtype());
    let mover = |first_row, width| -> Arc<dyn Codelet> {
        Arc::new(Move {
            dtype,
            index: start.dtype(),
            window,
            rows,
            first_row,
            width,
            is_update: false,
        })
    };
    let mut set = ComputeSet::new("dynamic slice");
    if rows == 0 {
        // Every start is out of range, but that is a fault only if the step is reached.
        let result = layout::linear(builder, name, TensorType::new(dtype, [window.size, columns]));
        let edges = [table, start, &result].map(|view| (set.operand(view), 0..view.len()));
        set.add(builder.tiles.start, &mover(0, columns), edges);
        builder.execute(set);
        return result;
    }
    let partition = partition(builder, table);
    let first = partition.first_tile(builder, table, 1);
    let ([height, width], [parts, _]) = (partition.block, partition.table.grid());
    let blocks = Blocking::new([parts, window.size, columns], [1, window.size, width]);
    let tile_of = |[part, _, column]: [usize; 3]| partition.tile(first, [part, column], 0);
    let result =
        blocks.variable(builder, name, dtype, |cell| [(tile_of(cell.index), cell.range.len())]);
    let operands =
        [&table.reorder(&partition.table.order()), start, &result.reorder(&blocks.order())];
    let operands = operands.map(|view| set.operand(view));
    for cell in blocks.cells() {
        let [part, _, column] = cell.index;
        let ranges = [partition.table.range([part, column]), 0..1, cell.range];
        set.add(
            tile_of(cell.index),
            &mover(part * height, cell.extents[2]),
            operands.into_iter().zip(ranges),
        );
    }
    builder.execute(set);
    if parts == 1 {
        result.reshape(&[window.size, columns])
    } else {
        combine(builder, name, &result)
    }
}

/// Overwrites a window of `table`. Neither it nor `rows` may be empty.
pub fn update(builder: &mut Builder, table: &View, rows: &View, start: &View, window: Window) {
    let partition = partition(builder, table);
    let first = partition.first_tile(builder, table, 1);
    let [height, width] = partition.block;
    let blocks = Blocking::new([window.size, table.shape()[1]], [window.size, width]);
    let mut set = ComputeSet::new("dynamic update");
    let operands =
        [&rows.reorder(&blocks.order()), start, &table.reorder(&partition.table.order())];
    let operands = operands.map(|view| set.operand(view));
    for cell in partition.table.cells() {
        let [part, column] = cell.index;
        let codelet: Arc<dyn Codelet> = Arc::new(Move {
            dtype: table.dtype(),
            index: start.dtype(),
            window,
            rows: table.shape()[0],
            first_row: part * height,
            width: cell.extents[1],
            is_update: true,
        });
        let ranges = [blocks.range([0, column]), 0..1, cell.range];
        set.add(partition.tile(first, cell.index, 0), &codelet, operands.into_iter().zip(ranges));
    }
    builder.execute(set);
}

/// Moves the rows that the window shares with one block of the table.
struct Move {
    dtype: DType,
    index: DType,
    window: Window,
    /// Of the whole table.
    rows: usize,
    first_row: usize,
    width: usize,
    is_update: bool,
}

impl Codelet for Move {
    fn name(&self) -> String {
        let kind = if self.is_update { "DynamicUpdateSlice" } else { "DynamicSlice" };
        format!("{kind}<{}>", self.dtype.codelet_name())
    }

    fn fields(&self) -> &[Field] {
        match self.is_update {
            true => {
                const { &[Field::input("window"), Field::input("start"), Field::in_out("base")] }
            }
            false => {
                const { &[Field::input("base"), Field::input("start"), Field::output("window")] }
            }
        }
    }

    fn members(&self) -> Vec<(&str, Member)> {
        vec![("first_row", Member::Count(self.first_row))]
    }

    fn cost(&self, _: &Chip, _: &[usize]) -> Cost {
        let words = (self.window.size * self.width * self.dtype.size()).div_ceil(4);
        Cost::Tile((WORKERS * (32 + 2 * words.div_ceil(WORKERS))) as u64)
    }

    fn needs_watching(&self) -> bool {
        false
    }

    fn run(&self, io: &mut VertexIo) -> Result<()> {
        let first =
            self.window.first(Number::decode(self.index, io.inputs[1]).integer(), self.rows)?;
        let row = self.width * self.dtype.size();
        let held = if self.is_update { io.outputs[0].len() } else { io.inputs[0].len() } / row;
        let shared =
            first.max(self.first_row)..(first + self.window.size).min(self.first_row + held);
        if !self.is_update && shared.len() < self.window.size {
            io.outputs[0].fill(0);
        }
        if !shared.is_empty() {
            let bytes = |origin: usize| (shared.start - origin) * row..(shared.end - origin) * row;
            let (from, to) =
                if self.is_update { (first, self.first_row) } else { (self.first_row, first) };
            io.outputs[0][bytes(to)].copy_from_slice(&io.inputs[0][bytes(from)]);
        }
        Ok(())
    }
}

/// Adds a vertex that stops the run.
pub fn fail(builder: &mut Builder, message: &str) {
    let mut set = ComputeSet::new("raise");
    set.add(builder.tiles.start, &(Arc::new(Fail(message.into())) as Arc<dyn Codelet>), []);
    builder.execute(set);
}

struct Fail(String);

impl Codelet for Fail {
    fn name(&self) -> String {
        "Raise".into()
    }

    fn fields(&self) -> &[Field] {
        &[]
    }

    fn cost(&self, _: &Chip, _: &[usize]) -> Cost {
        Cost::Worker(1)
    }

    fn run(&self, _: &mut VertexIo) -> Result<()> {
        Err(error!("{}", self.0))
    }
}
