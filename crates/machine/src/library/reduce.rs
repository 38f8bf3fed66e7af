//! Reduces the rows of matrix views: each tile first folds what it holds, then partials travel.

use super::elementwise::{map_into, scalar};
use super::holdings::Holdings;
pub use super::reduce_codelet::Operation;
use super::reduce_codelet::Reduce;
use super::regions::Split;
use super::{Function, layout};
use crate::diagnostic::counted;
use crate::numeric::{DType, Number, TensorType};
use crate::prelude::*;
use crate::tiles::pattern::{Block, Pattern, Stride};
use crate::tiles::{Builder, Codelet, ComputeSet, VariableId, View};

/// A last stage takes up to this many partials for each result.
const LAST_STAGE_FAN_IN: usize = 64;

pub struct Reduction {
    /// `[results, reduced]`, as [`View::matrix`] gives it.
    pub rows: View,
    pub operation: Operation,
    /// Multiplies float results.
    pub scale: f64,
    pub output: View,
}

/// A linear variable for a reduction's results, spread more thinly the more each one takes in.
pub fn output_for(builder: &mut Builder, name: &str, dtype: DType, rows: &View) -> View {
    let &[count, reduced] = rows.shape() else { unreachable!("a reduction takes a matrix") };
    let grain = (4 / dtype.size()).max(1);
    let split = Split::new(grain, builder.tiles.len(), LAST_STAGE_FAN_IN / reduced.max(1));
    let mapping = builder.tiles.clone().zip(split.range(count).map(|part| part.len())).collect();
    builder.variable(name, TensorType::new(dtype, [count]), mapping)
}

/// `shape` with the given axes made 1.
pub fn reduced_shape(shape: &[usize], axes: &[usize]) -> Vec<usize> {
    shape
        .iter()
        .enumerate()
        .map(|(axis, &size)| if axes.contains(&axis) { 1 } else { size })
        .collect()
}

/// Reduces over some axes, which stay in the result with length 1.
pub fn reduce(
    builder: &mut Builder,
    name: &str,
    x: &View,
    axes: &[usize],
    operation: Operation,
    scale: f64,
    dtype: DType,
) -> View {
    let rows = x.matrix(axes);
    let output = output_for(builder, name, dtype, &rows);
    let result = output.reshape(&reduced_shape(x.shape(), axes));
    reduce_many(builder, name, &[Reduction { rows, operation, scale, output }]);
    result
}

/// Runs several reductions in shared compute sets: stage k of each goes in set k.
pub fn reduce_many(builder: &mut Builder, name: &str, reductions: &[Reduction]) {
    let mut sets = Vec::new();
    for reduction in reductions.iter().filter(|reduction| !reduction.output.is_empty()) {
        if reduction.rows.is_empty() {
            let identity = match reduction.operation.identity(reduction.rows.dtype()) {
                Number::Real(value) => Number::Real(value * reduction.scale),
                whole => whole,
            };
            let value = scalar(builder, reduction.output.dtype(), identity);
            map_into(builder, Function::Cast, &[&value], &reduction.output, None);
            continue;
        }
        Planner { builder, name, reduction, sets: &mut sets, stage: 0 }.plan();
    }
    sets.into_iter().for_each(|set| builder.execute(set));
}

/// Consecutive results that each have `fan_in` partials, which lie in a row from `start` on.
struct Group {
    results: Range<usize>,
    fan_in: usize,
    start: usize,
}

struct Partials {
    view: View,
    groups: Vec<Group>,
}

struct Planner<'a> {
    builder: &'a mut Builder,
    name: &'a str,
    reduction: &'a Reduction,
    sets: &'a mut Vec<ComputeSet>,
    stage: usize,
}

/// Takes `count` rows of `len` elements to one result each.
fn dense_rows(count: usize, len: usize) -> Vec<Block> {
    Pattern::strided(&[count, len], 0, [1, 0]).blocks().to_vec()
}

impl Planner<'_> {
    fn plan(mut self) {
        let rows = layout::without_repeats(self.builder, self.name, &self.reduction.rows);
        let holdings = Holdings::of(&rows, self.builder.variables());
        let (results, tiles) = (rows.shape()[0], holdings.parts.len());
        let partial_count: usize = holdings.parts.iter().map(|part| part.row_count()).sum();
        let operation = self.reduction.operation;
        if partial_count == results {
            let reason = format!(
                "{operation:?}: each result's elements lie on one tile, so one stage does it all."
            );
            self.builder.decide("reduction", reason);
            let touched = holdings.parts.iter().flat_map(|part| &part.rows);
            let output = self.reduction.output.reorder(&Pattern::listing(touched.cloned()));
            return self.on_tiles(&holdings, &output, self.reduction.scale);
        }
        let mut partials = if partial_count == rows.len() {
            let group = Group { results: 0..results, fan_in: rows.shape()[1], start: 0 };
            Partials { view: rows.flatten(), groups: vec![group] }
        } else {
            self.first_stage(&holdings, partial_count)
        };
        let mut holders = tiles;
        while let Some((fewer, vertices)) = self.middle_stage(&partials, holders) {
            (partials, holders) = (fewer, vertices);
        }
        self.last_stage(&partials);
        let reason = format!(
            "{operation:?}: the operand lies in {} on tiles, which leave {} for {}. That takes {}.",
            counted(tiles, "run"),
            counted(partial_count, "partial"),
            counted(results, "result"),
            counted(self.stage, "stage"),
        );
        self.builder.decide("reduction", reason);
    }

    /// Adds a stage of vertices, each given by its tile, its two ranges, and what goes where.
    fn add_stage(
        &mut self,
        (input, output): (&View, &View),
        scale: f64,
        vertices: impl Iterator<Item = (u32, Range<usize>, Range<usize>, Vec<Block>)>,
    ) {
        if self.sets.len() == self.stage {
            self.sets.push(ComputeSet::new(format!("reduce, stage {}", self.stage + 1)));
        }
        let operation = match self.reduction.operation {
            Operation::SumOfSquares if self.stage > 0 => Operation::Sum,
            operation => operation,
        };
        let (set, takes_partials) = (&mut self.sets[self.stage], self.stage > 0);
        let operands = (set.operand(input), set.operand(output));
        let mut codelets = hashbrown::HashMap::<Vec<Block>, Arc<dyn Codelet>>::new();
        for (tile, read, written, result_of) in vertices {
            let codelet = codelets.entry(result_of).or_insert_with_key(|result_of| {
                let (input, output, result_of) = (input.dtype(), output.dtype(), result_of.clone());
                Arc::new(Reduce { takes_partials, operation, input, output, result_of, scale })
            });
            set.add(tile, codelet, [(operands.0, read), (operands.1, written)]);
        }
        self.stage += 1;
    }

    /// Each tile reduces its own elements, into one result for each row that it touches.
    fn on_tiles(&mut self, holdings: &Holdings, output: &View, scale: f64) {
        let mut written = 0..0;
        let vertices = holdings.parts.iter().map(|part| {
            written = written.end..written.end + part.row_count();
            let (number_of_row, mut result_of) =
                (Pattern::listing(part.rows.iter().cloned()).inverse(), Vec::new());
            part.row_of.iter().for_each(|block| number_of_row.look_up(block, &mut result_of));
            (part.tile, part.range.clone(), written.clone(), result_of)
        });
        self.add_stage((&holdings.packed, output), scale, vertices);
    }

    fn partials_variable(
        &mut self,
        count: usize,
        shares: impl Iterator<Item = (u32, usize)>,
    ) -> View {
        let dtype = match (self.reduction.operation, self.reduction.rows.dtype()) {
            (Operation::Max | Operation::Min, dtype) => dtype,
            (_, dtype) => dtype.partials(),
        };
        self.builder.variable(
            &format!("{}/partials", self.name),
            TensorType::new(dtype, [count]),
            shares.collect(),
        )
    }

    fn first_stage(&mut self, holdings: &Holdings, count: usize) -> Partials {
        let variable = self.partials_variable(
            count,
            holdings.parts.iter().map(|part| (part.tile, part.row_count())),
        );
        self.on_tiles(holdings, &variable, 1.0);

        let (mut blocks, mut groups, mut start) = (Vec::new(), Vec::new(), 0);
        for segment in holdings.segments() {
            let (fan_in, suppliers) = (segment.suppliers.len(), &segment.suppliers);
            let mut first = 0;
            while first < fan_in {
                // Suppliers that lie evenly apart make one block.
                let gap =
                    |i: usize| suppliers.get(i + 1).map(|next| next.place - suppliers[i].place);
                let count = 1 + (first..fan_in - 1).take_while(|&i| gap(i) == gap(first)).count();
                let strides = [
                    Stride { size: segment.rows.len() as i64, from: fan_in as i64, to: 1 },
                    Stride { size: count as i64, from: 1, to: gap(first).unwrap_or(0) as i64 },
                ];
                blocks.push(Block::new(
                    VariableId(0),
                    (start + first) as i64,
                    suppliers[first].place as i64,
                    strides,
                ));
                first += count;
            }
            groups.push(Group { results: segment.rows.clone(), fan_in, start });
            start += segment.rows.len() * fan_in;
        }
        Partials { view: variable.reorder(&blocks.into_iter().collect()), groups }
    }

    /// Spreads many partials of few results over idle tiles. Also returns how many tiles it used.
    fn middle_stage(&mut self, partials: &Partials, holders: usize) -> Option<(Partials, usize)> {
        let (tiles, results) = (self.builder.tiles.clone(), self.reduction.output.len());
        let widest = partials.groups.iter().map(|group| group.fan_in).max()?;
        let already_spread = 4 * holders > 3 * tiles.len() && widest < 2 * tiles.len().isqrt();
        let tiles_per_result = tiles.len() / results;
        if partials.view.len() / LAST_STAGE_FAN_IN <= results
            || already_spread
            || tiles_per_result < 2
        {
            return None;
        }
        let (mut reads, mut groups) = (Vec::new(), Vec::new());
        for group in &partials.groups {
            let pieces = Split::new(1, group.fan_in.isqrt().min(tiles_per_result), 0);
            let fan_in = pieces.range(group.fan_in).len();
            groups.push(Group { results: group.results.clone(), fan_in, start: reads.len() });
            for row in (0..group.results.len()).map(|row| group.start + row * group.fan_in) {
                reads.extend(
                    pieces.range(group.fan_in).map(|piece| row + piece.start..row + piece.end),
                );
            }
        }
        let offset =
            layout::hashed_offset(&[partials.view.len(), results, self.stage], tiles.len());
        let (turn, count) = (tiles.cycle().skip(offset), reads.len());
        let view = self.partials_variable(count, turn.clone().take(count).map(|tile| (tile, 1)));
        let vertices = (turn.zip(reads).enumerate()).map(|(index, (tile, read))| {
            (tile, read.clone(), index..index + 1, dense_rows(1, read.len()))
        });
        self.add_stage((&partials.view, &view), 1.0, vertices);
        Some((Partials { view, groups }, count))
    }

    fn last_stage(&mut self, partials: &Partials) {
        let (output, mut vertices) = (&self.reduction.output, Vec::new());
        for home in output.intervals(self.builder.variables()) {
            let first = partials.groups.partition_point(|group| group.results.end <= home.begin);
            let (mut result_of, mut read) = (Vec::new(), None::<Range<usize>>);
            for group in
                partials.groups[first..].iter().take_while(|group| group.results.start < home.end)
            {
                let results = group.results.start.max(home.begin)..group.results.end.min(home.end);
                let start = group.start + (results.start - group.results.start) * group.fan_in;
                let read = read.get_or_insert(start..start);
                let (position, address) = (read.len() as i64, (results.start - home.begin) as i64);
                let rows = dense_rows(results.len(), group.fan_in).into_iter();
                result_of.extend(rows.map(|block| Block { position, address, ..block }));
                read.end += results.len() * group.fan_in;
            }
            vertices.push((home.tile, read.unwrap_or(0..0), home.range(), result_of));
        }
        self.add_stage((&partials.view, output), self.reduction.scale, vertices.into_iter());
    }
}
