//! The window of a tensor that the page draws.

use super::scene::{Moment, Scene, view_at};
use super::selection::sheet_of;
use crate::answer::{Cell, Sheet, Statistics, Window};
use crate::ask::Rect;
use std::collections::BTreeMap;
use tilescope_core::diagnostic::joined;
use tilescope_core::graph::Region;
use tilescope_core::numeric::Array;
use tilescope_core::tiles::{Action, Contents, VariableId, View};

const HISTOGRAM_BINS: usize = 48;
const MOST_LABELS: usize = 2400;

/// Everything about each of a tensor's elements, from which any window can be cut quickly.
pub struct Layers {
    values: Array,
    /// From the values that it is compared with.
    differences: Option<Vec<f32>>,
    tiles: Vec<u32>,
    writers: Vec<u16>,
    statistics: Statistics,
}

/// One entry for each of a view's elements, taken from lists over its variables' elements.
fn through<T: Copy>(view: &View, blank: T, lists: &BTreeMap<VariableId, Vec<T>>) -> Vec<T> {
    let mut entries = vec![blank; view.len()];
    for block in view.blocks() {
        let list = &lists[&block.variable];
        block.for_each_element(|position, address| entries[position] = list[address]);
    }
    entries
}

fn variables_of<T>(
    view: &View,
    list: impl Fn(VariableId) -> Vec<T>,
) -> BTreeMap<VariableId, Vec<T>> {
    let ids: std::collections::BTreeSet<_> =
        view.blocks().iter().map(|block| block.variable).collect();
    ids.into_iter().map(|id| (id, list(id))).collect()
}

/// Who last wrote each element by the moment. An op's result starts out unwritten, even in place.
fn writers(scene: &Scene, view: &View, (end, id): Moment) -> Vec<u16> {
    if scene.get((end, id)).is_none() {
        return vec![Cell::UNWRITTEN; view.len()];
    }
    let plan = &scene.compiled.plan;
    let own_steps = id
        .and_then(|id| scene.producers[id.index()])
        .map(|node| &scene.compiled.steps[node])
        .filter(|steps| !steps.is_empty());
    let mut lists = variables_of(view, |id| {
        let variable = &plan.variables[id.index()];
        let is_given = own_steps.is_none() && !matches!(variable.contents, Contents::Program);
        vec![if is_given { Cell::FROM_HOST } else { Cell::UNWRITTEN }; variable.len]
    });
    for (index, step) in
        plan.steps.iter().enumerate().take(end).skip(own_steps.map_or(0, |steps| steps.start))
    {
        if !step
            .action
            .views()
            .iter()
            .flat_map(|view| view.blocks())
            .any(|block| lists.contains_key(&block.variable))
        {
            continue;
        }
        let mut mark = |written: &View, writer| {
            for block in written.blocks() {
                lists
                    .get_mut(&block.variable)
                    .into_iter()
                    .for_each(|list| block.for_each_element(|_, address| list[address] = writer));
            }
        };
        match &step.action {
            Action::Copy { target, .. } => mark(target, Cell::COPIED),
            Action::Execute(set) => set.for_each_share(
                plan.target.chip(),
                scene.tally.log.steps.get(&index),
                |_, worker, operand, share| {
                    mark(&set.operands()[operand].slice(0, share), worker as u16);
                },
            ),
            _ => {}
        }
    }
    through(view, Cell::UNWRITTEN, &lists)
}

pub fn difference(value: f64, other: f64) -> f64 {
    match value - other {
        _ if value == other || (value.is_nan() && other.is_nan()) => 0.0,
        difference if difference.is_nan() => f64::INFINITY,
        difference => difference.abs(),
    }
}

fn statistics(values: &[f64], differences: Option<&[f32]>) -> Statistics {
    let finite = || values.iter().copied().filter(|value| value.is_finite());
    let count = finite().count();
    let nans = values.iter().filter(|value| value.is_nan()).count();
    let range = finite().fold(None, |range, x| {
        Some(range.map_or((x, x), |(low, high): (f64, f64)| (low.min(x), high.max(x))))
    });
    let range = range.unwrap_or_default();
    let mut histogram = vec![0; HISTOGRAM_BINS];
    let scale = HISTOGRAM_BINS as f64 / (range.1 - range.0);
    finite().for_each(|value| {
        histogram[(((value - range.0) * scale) as usize).min(HISTOGRAM_BINS - 1)] += 1
    });
    let mut sample: Vec<_> = finite().step_by((count / 4096) | 1).map(f64::abs).collect();
    sample.sort_unstable_by(f64::total_cmp);
    let usual = sample
        .get(sample.len() * 99 / 100)
        .copied()
        .filter(|&usual| usual > 0.0)
        .unwrap_or(range.1.max(-range.0));
    let differences = differences.map(|all| {
        let finite = || {
            all.iter()
                .map(|&difference| f64::from(difference))
                .filter(|difference| difference.is_finite())
        };
        let mean_square = finite().map(|difference| difference * difference).sum::<f64>()
            / finite().count().max(1) as f64;
        (
            all.iter().filter(|&&difference| difference != 0.0).count(),
            finite().fold(0.0, f64::max),
            mean_square.sqrt(),
        )
    });
    let mean = finite().sum::<f64>() / count.max(1) as f64;
    Statistics {
        range,
        mean,
        usual,
        nans,
        infinities: values.len() - count - nans,
        histogram,
        differences,
    }
}

impl Layers {
    pub fn new(scene: &Scene, moment: Moment, other: Option<&Array>) -> Option<Self> {
        let blank = || {
            Some(Array::from_numbers(view_at(&scene.compiled, moment)?.ty().clone(), [0_i64; 0]))
        };
        let values = scene.get(moment).cloned().or_else(blank)?;
        let variables = &scene.compiled.plan.variables;
        let (tiles, writers) = match view_at(&scene.compiled, moment) {
            Some(view) => {
                let tiles = |id: VariableId| {
                    variables[id.index()]
                        .mapping
                        .intervals()
                        .iter()
                        .flat_map(|part| part.range().map(|_| part.tile))
                        .collect()
                };
                (through(view, 0, &variables_of(view, tiles)), writers(scene, view, moment))
            }
            None => (vec![Cell::NO_TILE; values.len()], vec![Cell::FROM_HOST; values.len()]),
        };
        let mut reals = values.reals();
        let differences =
            other.filter(|other| other.shape() == values.shape()).map(|other| {
                let pairs = reals.iter().zip(other.reals()).zip(&writers);
                pairs
                    .map(|((&value, other), &writer)| {
                        if writer == Cell::UNWRITTEN {
                            0.0
                        } else {
                            difference(value, other) as f32
                        }
                    })
                    .collect::<Vec<_>>()
            });
        let mut written = writers.iter().map(|&writer| writer != Cell::UNWRITTEN);
        reals.retain(|_| written.next() == Some(true));
        let statistics = statistics(&reals, differences.as_deref());
        Some(Self { values, differences, tiles, writers, statistics })
    }

    pub fn has_differences(&self) -> bool {
        self.differences.is_some()
    }

    /// Cuts a window of at most `most` cells down and across. The caller names it.
    pub fn sheet(
        &self,
        slice: &[Option<usize>],
        rect: Option<&Rect>,
        most: (usize, usize),
        lit: &[Region],
    ) -> Sheet {
        let ty = self.values.ty();
        let positions = sheet_of(self.values.ty(), slice);
        let extent @ (rows, columns) = (positions.shape()[0], positions.shape()[1]);
        let rect =
            rect.map_or(Rect { rows: 0..rows, columns: 0..columns }, |rect| rect.within(extent));
        let steps =
            (rect.rows.len().div_ceil(most.0).max(1), rect.columns.len().div_ceil(most.1).max(1));
        let mut row_starts = vec![0; rows];
        for block in positions.slice(1, 0..columns.min(1)).blocks() {
            block.for_each_element(|row, position| row_starts[row] = position);
        }
        let mut is_lit = vec![false; if lit.is_empty() { 0 } else { self.values.len() }];
        for region in lit {
            region.positions(&ty.shape).blocks().iter().for_each(|block| {
                block.for_each_run(|start, len| is_lit[start..start + len].fill(true))
            });
        }

        let has_odd_values = self.statistics.nans + self.statistics.infinities > 0;
        let mut cells = Vec::new();
        for (top, left) in rect
            .rows
            .clone()
            .step_by(steps.0)
            .flat_map(|top| rect.columns.clone().step_by(steps.1).map(move |left| (top, left)))
        {
            let block = row_starts[top..rect.rows.end.min(top + steps.0)].iter();
            let mut block =
                block.flat_map(|start| start + left..start + rect.columns.end.min(left + steps.1));
            let lit = !is_lit.is_empty() && block.clone().any(|position| is_lit[position]);
            let telling = match &self.differences {
                Some(differences) => {
                    block.max_by(|&a, &b| differences[a].total_cmp(&differences[b]))
                }
                None if has_odd_values => {
                    block.find(|&position| !self.values.get(position).real().is_finite())
                }
                None => None,
            };
            let position = telling.unwrap_or(row_starts[top] + left);
            cells.push(Cell {
                value: self.values.get(position).real(),
                difference: self
                    .differences
                    .as_ref()
                    .map_or(0.0, |differences| differences[position]),
                tile: self.tiles[position],
                position: position as u32,
                writer: self.writers[position],
                lit: lit.into(),
            });
        }
        let labelled = cells.iter().filter(|_| cells.len() <= MOST_LABELS && steps == (1, 1));
        let labels =
            labelled.map(|cell| self.values.get(cell.position as usize).brief(ty.dtype)).collect();
        let more =
            if lit.len() > 3 { format!(" and {} more", lit.len() - 3) } else { String::new() };
        Sheet {
            name: String::new(),
            dtype: ty.dtype.to_string(),
            shape: ty.shape.clone(),
            extent,
            statistics: self.statistics.clone(),
            window: Window { rect, steps, cells: bytemuck::cast_slice(&cells).to_vec(), labels },
            lit: joined(lit.iter().take(3), ", ") + &more,
        }
    }
}
