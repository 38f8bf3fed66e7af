//! Writes rows into tables, at indices that are known only at run time.
//!
//! Each tile takes a block of the tables, sees all the indices that could fall in it, and applies
//! those that do, in order.

use super::Function;
use super::blocking::Blocking;
use crate::diagnostic::counted;
use crate::numeric::rounding::quiet;
use crate::numeric::{DType, Number, Overflow};
use crate::prelude::*;
use crate::tiles::{
    Builder, Chip, Codelet, ComputeSet, Cost, Field, Member, VertexIo, View, WORKERS,
};
use bytemuck::{cast_slice, cast_slice_mut};

/// A smaller block is not worth a tile.
const LEAST_ELEMENTS: usize = 256;

/// Updates `[tables, rows, width]` by `[tables, picks]` and `[tables, picks, width]`, which must not be empty.
/// Negative indices count from the end. With no function, a row is replaced.
pub fn scatter(
    builder: &mut Builder,
    tables: &View,
    indices: &View,
    updates: &View,
    function: Option<Function>,
) {
    let shape = [0, 1, 2].map(|axis| tables.shape()[axis]);
    let picks = indices.shape()[1];
    // Rows are cut last, since each part of them needs all the updates.
    let mut spare = builder.tiles.len().min(tables.len().div_ceil(LEAST_ELEMENTS));
    let mut block = shape;
    for axis in [0, 2, 1] {
        block[axis] = shape[axis].div_ceil(spare);
        spare /= shape[axis].div_ceil(block[axis]);
    }
    let blocks = Blocking::new(shape, block);
    let sources = Blocking::new([shape[0], picks, shape[2]], [block[0], picks, block[2]]);
    let tiles = counted(blocks.grid().iter().product(), "tile");
    builder.decide(
        "strategy",
        format!(
            "The tensor is dealt to {tiles}, and each applies the updates that fall in its part."
        ),
    );

    let mut set = ComputeSet::new("scatter");
    let operands = [indices, &updates.reorder(&sources.order()), &tables.reorder(&blocks.order())];
    let operands = operands.map(|view| set.operand(view));
    for (tile, cell) in builder.tiles.clone().zip(blocks.cells()) {
        let [table, part, column] = cell.index;
        let codelet: Arc<dyn Codelet> = Arc::new(Scatter {
            dtype: tables.dtype(),
            index: indices.dtype(),
            function,
            block: cell.extents,
            rows: shape[1],
            first_row: part * block[1],
        });
        let first = table * block[0] * picks;
        let ranges =
            [first..first + cell.extents[0] * picks, sources.range([table, 0, column]), cell.range];
        set.add(tile, &codelet, operands.into_iter().zip(ranges));
    }
    builder.execute(set);
}

/// The vertex, for one block of the tables.
pub struct Scatter {
    pub dtype: DType,
    pub index: DType,
    pub function: Option<Function>,
    pub block: [usize; 3],
    /// Of a whole table.
    pub rows: usize,
    pub first_row: usize,
}

impl Scatter {
    pub fn apply(
        &self,
        indices: &[u8],
        updates: &[u8],
        tables: &mut [u8],
        overflow: Overflow,
    ) -> Result<()> {
        let [count, held, width] = self.block;
        let size = self.dtype.size();
        let indices = indices.chunks(self.index.size());
        let picks = indices.len() / count;
        for (at, (index, update)) in indices.zip(updates.chunks(width * size)).enumerate() {
            let index = Number::decode(self.index, index).integer();
            let row = Function::Index.integer([index, self.rows as i128, 0])? as usize;
            let Some(row) = row.checked_sub(self.first_row).filter(|&row| row < held) else {
                continue;
            };
            let target = &mut tables[(at / picks * held + row) * width * size..][..width * size];
            let Some(function) = self.function else {
                target.copy_from_slice(update);
                continue;
            };
            // Every gradient of a gather comes this way.
            if (function, self.dtype) == (Function::Add, DType::F32) {
                let terms = cast_slice::<u8, f32>(update);
                let sums = cast_slice_mut::<u8, f32>(target).iter_mut().zip(terms);
                sums.for_each(|(sum, term)| *sum = quiet(*sum + term));
                continue;
            }
            for (old, new) in target.chunks_mut(size).zip(update.chunks(size)) {
                let operands = [&*old, new].map(|bytes| Number::decode(self.dtype, bytes));
                function.apply(&operands)?.encode(self.dtype, overflow, old);
            }
        }
        Ok(())
    }
}

impl Codelet for Scatter {
    fn name(&self) -> String {
        let function = self.function.map_or(String::new(), |function| format!("{function:?},"));
        format!(
            "MultiUpdate<{function}{},{}>",
            self.dtype.codelet_name(),
            self.index.codelet_name()
        )
    }

    fn fields(&self) -> &[Field] {
        const { &[Field::input("indices"), Field::input("updates"), Field::in_out("tables")] }
    }

    fn members(&self) -> Vec<(&str, Member)> {
        vec![("first_row", Member::Count(self.first_row))]
    }

    /// Updates must be applied in order, so every worker walks all the indices for its own columns.
    fn cost(&self, _: &Chip, lens: &[usize]) -> Cost {
        let words = (self.block[2] * self.dtype.size()).div_ceil(4).div_ceil(WORKERS);
        let per_index = 12 + words * if self.function.is_some() { 3 } else { 1 };
        Cost::Tile((WORKERS * (20 + lens[0] * per_index)) as u64)
    }

    fn run(&self, io: &mut VertexIo) -> Result<()> {
        self.apply(io.inputs[0], io.inputs[1], io.outputs[0], io.overflow)
    }
}
