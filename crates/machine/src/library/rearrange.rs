//! Moves a tensor's grouping onto its last axis, by transposing small blocks on tiles.

use super::grouping::{Grouping, detect_groupings};
use super::layout::hashed_offset;
use super::regions::deal_in_turn;
use crate::numeric::{DType, TensorType};
use crate::prelude::*;
use crate::tiles::pattern::Pattern;
use crate::tiles::{
    Builder, Chip, Codelet, ComputeSet, Cost, Field, Mapping, Member, VertexIo, View, WORKERS,
    even_shares,
};
use num_integer::gcd;

/// A view of the same values in which `size` neighbours along the last axis lie together, or
/// nothing if the tensor is not grouped along another axis in a way that transposes quickly.
pub fn regroup_if_beneficial(
    builder: &mut Builder,
    name: &str,
    x: &View,
    size: usize,
) -> Option<View> {
    let (shape, dtype) = (x.shape(), x.dtype());
    let last = shape.len().checked_sub(1)?;
    let &Grouping { axis, size: from } = detect_groupings(x, builder.variables()).first()?;
    let grain = dtype.vector_width();
    let has_fast_transpose = dtype.is_fp8() || matches!(dtype.size(), 2 | 4);
    let whole_grains = from.is_multiple_of(grain) && size.is_multiple_of(grain);
    if axis == last || !has_fast_transpose || !whole_grains || !shape[last].is_multiple_of(size) {
        return None;
    }

    let ipus = builder.tiles_by_ipu();
    let mut elements = vec![0; ipus.len()];
    for interval in x.intervals(builder.variables()) {
        let ipu = ipus.iter().position(|tiles| tiles.contains(&interval.tile));
        elements[ipu.unwrap_or(0)] += interval.range().len();
    }
    let fullest = elements.iter().max()?.div_ceil(size * from);
    let (rows, columns) = shrunk_block((size, from), grain, fullest, ipus[0].len());
    let mapping =
        deal_blocks(&ipus, &elements, rows * columns, &[shape, &[axis, from, size]].concat());

    // Axes: those before `axis`, its two parts, those after it, and the last axis's two parts.
    let split = [
        &shape[..axis],
        &[shape[axis] / columns, columns],
        &shape[axis + 1..last],
        &[shape[last] / rows, rows],
    ];
    let split = split.concat();
    let (column_axis, row_axis) = (axis + 1, split.len() - 1);
    let blocks_of = |view: &View, inner: &[usize]| view.reshape(&split).matrix(inner);
    let ty = TensorType::new(dtype, shape);
    let blocks = builder.variable(&format!("{name}/blocks"), ty.clone(), mapping.clone());
    let reason = format!(
        "Its elements lie in groups of {from} along axis {axis}, but groups of {size} along the last \
         axis are wanted. Blocks of {rows} × {columns} are gathered, and transposed on their tiles."
    );
    builder.copy("gather blocks", &blocks_of(x, &[row_axis, column_axis]), &blocks, reason);
    let positions = View::placeholders([&ty]).remove(0);
    let order = blocks_of(&positions, &[column_axis, row_axis]).pattern().clone();
    let regrouped = builder.packed_variable(name, ty, &order, mapping.clone());

    let mut set = ComputeSet::new("transpose blocks");
    let operands = [set.operand(&blocks), set.operand(&regrouped.reorder(&order))];
    let codelet: Arc<dyn Codelet> = Arc::new(Transpose { dtype, rows, columns });
    for interval in mapping.intervals() {
        set.add(interval.tile, &codelet, operands.map(|operand| (operand, interval.range())));
    }
    builder.execute(set);
    Some(regrouped)
}

/// Smaller blocks, if they would keep more workers busy.
fn shrunk_block(
    (rows, columns): (usize, usize),
    grain: usize,
    blocks: usize,
    tiles: usize,
) -> (usize, usize) {
    let area = rows * columns / (grain * grain);
    let divisors =
        (1..=area.min(tiles / blocks.max(1))).filter(|&divisor| area.is_multiple_of(divisor));
    let time =
        |divisor: &usize| area / divisor * (blocks * divisor).div_ceil(tiles).div_ceil(WORKERS);
    let divisor = divisors.min_by_key(time).unwrap_or(1);
    let of_columns = gcd(divisor, columns / grain);
    (rows / gcd(divisor / of_columns, rows / grain), columns / of_columns)
}

/// Each IPU keeps as many blocks as it had elements for, from a hashed tile on.
fn deal_blocks(ipus: &[Range<u32>], elements: &[usize], block: usize, key: &[usize]) -> Mapping {
    let (mut shares, mut seen) = (Vec::new(), 0_usize);
    for (tiles, &elements) in ipus.iter().zip(elements) {
        let blocks = (seen + elements) / block - seen / block;
        seen += elements;
        let turn = tiles.clone().cycle().skip(hashed_offset(key, tiles.len()));
        shares.extend(turn.zip(deal_in_turn(blocks, tiles.len()).map(|count| count * block)));
    }
    shares.into_iter().collect()
}

struct Transpose {
    dtype: DType,
    rows: usize,
    columns: usize,
}

impl Codelet for Transpose {
    fn name(&self) -> String {
        format!("Transpose<{}>", self.dtype.codelet_name())
    }

    fn fields(&self) -> &[Field] {
        const { &[Field::input("source"), Field::output("target")] }
    }

    fn members(&self) -> Vec<(&str, Member)> {
        vec![("rows", Member::Count(self.rows)), ("columns", Member::Count(self.columns))]
    }

    fn cost(&self, _: &Chip, lens: &[usize]) -> Cost {
        let share = self.worker_shares(lens[0])[0].len();
        Cost::Tile((WORKERS * (25 + share / self.dtype.vector_width())) as u64)
    }

    fn worker_shares(&self, len: usize) -> [Range<usize>; WORKERS] {
        even_shares(len, self.rows * self.columns)
    }

    fn needs_watching(&self) -> bool {
        false
    }

    fn run(&self, io: &mut VertexIo) -> Result<()> {
        let area = self.rows * self.columns;
        let shape = [io.inputs[0].len() / self.dtype.size() / area, self.columns, self.rows];
        for block in Pattern::strided(&shape, 0, [area as i64, 1, self.columns as i64]).blocks() {
            block.gather(self.dtype.size(), io.inputs[0], io.outputs[0]);
        }
        Ok(())
    }
}
