//! The window of a tensor that the page draws.

use super::grid::Grid;
use super::origins::Origins;
use super::scene::{Moment, Scene, view_at};
use super::statistics::{of_differences, statistics};
use crate::answer::{Cell, Sheet, Statistics, Window};
use crate::ask::Rect;
use fixedbitset::FixedBitSet;
use tilescope::images::best_classes;
use tilescope_core::diagnostic::joined;
use tilescope_core::graph::Region;
use tilescope_core::numeric::{Array, Number, TensorType};

const MOST_LABELS: usize = 2400;

/// A tensor at some moment, from which any window can be sampled.
pub struct Sampler {
    ty: TensorType,
    /// Absent if the run never comes to it.
    values: Option<Array>,
    /// The model cannot be run at all.
    is_blank: bool,
    /// What it is compared with.
    other: Option<Array>,
    origins: Option<Origins>,
    unwritten: FixedBitSet,
    statistics: Statistics,
}

pub fn difference(value: f64, other: f64) -> f64 {
    match value - other {
        _ if value == other || (value.is_nan() && other.is_nan()) => 0.0,
        difference if difference.is_nan() => f64::INFINITY,
        difference => difference.abs(),
    }
}

impl Sampler {
    pub fn new(scene: &Scene, moment: Moment, other: Option<Array>) -> Option<Self> {
        let values = scene.get(moment).cloned();
        let planned = || Some(view_at(&scene.compiled, moment)?.ty());
        let ty = values.as_ref().map(Array::ty).or_else(planned)?.clone();
        let origins = Origins::new(scene, moment);
        let sampler = Self {
            other: other.filter(|other| other.shape() == ty.shape),
            unwritten: origins.as_ref().map(Origins::unwritten).unwrap_or_default(),
            statistics: Statistics::default(),
            is_blank: !scene.can_run(),
            ty,
            values,
            origins,
        };
        if sampler.is_blank {
            return Some(sampler);
        }
        let all = 0..sampler.ty.elements();
        let written = all.clone().filter(|&position| !sampler.unwritten.contains(position));
        let mut statistics = statistics(written.map(|position| sampler.number(position).real()));
        let differences = all.map(|position| sampler.difference(position));
        statistics.differences = sampler.has_differences().then(|| of_differences(differences));
        Some(Self { statistics, ..sampler })
    }

    pub fn has_differences(&self) -> bool {
        self.other.is_some()
    }

    pub fn ty(&self) -> &TensorType {
        &self.ty
    }

    pub fn largest(&self) -> Vec<(usize, f64)> {
        let whole = self.values.as_ref().filter(|_| self.unwritten.is_clear());
        let classes = whole.map(best_classes).unwrap_or_default();
        classes.into_iter().map(|class| (class, self.number(class).real())).collect()
    }

    fn number(&self, position: usize) -> Number {
        self.values.as_ref().map_or(Number::Integer(0), |values| values.get(position))
    }

    fn difference(&self, position: usize) -> f32 {
        let other = self.other.as_ref().filter(|_| !self.unwritten.contains(position));
        other.map_or(0.0, |other| {
            difference(self.number(position).real(), other.get(position).real()) as f32
        })
    }

    /// The cell for a block of positions: its largest difference, or what is not finite, or else its first.
    fn cell<B: Iterator<Item = usize>>(
        &self,
        first: usize,
        block: impl Fn() -> B,
        lit: &FixedBitSet,
    ) -> Cell {
        let is_lit = !lit.is_empty() && block().any(|position| lit[position]);
        let telling = if self.has_differences() {
            let differences = block().map(|position| (position, self.difference(position)));
            differences.max_by(|a, b| a.1.total_cmp(&b.1)).map(|largest| largest.0)
        } else if self.statistics.nans + self.statistics.infinities > 0 {
            block().find(|&position| !self.number(position).real().is_finite())
        } else {
            None
        };
        let position = telling.unwrap_or(first);
        Cell {
            value: self.number(position).real(),
            difference: self.difference(position),
            tile: Cell::NO_TILE,
            position: position as u32,
            writer: Cell::FROM_HOST,
            lit: is_lit.into(),
        }
    }

    /// Samples a window of at most `most` cells down and across. The caller names it.
    pub fn sheet(
        &self,
        grid: &Grid,
        rect: Option<&Rect>,
        most: (usize, usize),
        lit: &[Region],
    ) -> Sheet {
        let ty = &self.ty;
        let extent @ (rows, columns) = grid.extent();
        let rect =
            rect.map_or(Rect { rows: 0..rows, columns: 0..columns }, |rect| rect.within(extent));
        let steps =
            (rect.rows.len().div_ceil(most.0).max(1), rect.columns.len().div_ceil(most.1).max(1));
        let mut is_lit = FixedBitSet::with_capacity(if lit.is_empty() { 0 } else { ty.elements() });
        for region in lit {
            for block in region.positions(&ty.shape).blocks() {
                block.for_each_run(|start, len| is_lit.insert_range(start..start + len));
            }
        }

        let mut cells = Vec::new();
        for plane in &grid.planes {
            for top in rect.rows.clone().step_by(steps.0) {
                for left in rect.columns.clone().step_by(steps.1) {
                    let rows = top..rect.rows.end.min(top + steps.0);
                    let columns = left..rect.columns.end.min(left + steps.1);
                    let covered = Rect { rows, columns };
                    let block = || grid.positions(&covered).map(|own| own + plane);
                    let cell = |first| self.cell(first + plane, block, &is_lit);
                    cells.push(grid.position(top, left).map_or(Cell::ABSENT, cell));
                }
            }
        }
        if let Some(origins) = &self.origins {
            origins.fill_in(&mut cells);
        }
        let labelled = cells
            .iter()
            .filter(|_| cells.len() <= MOST_LABELS && steps == (1, 1) && !self.is_blank);
        let label = |cell: &Cell| match cell.position as usize {
            position if position < ty.elements() => self.number(position).brief(ty.dtype),
            _ => String::new(),
        };
        let labels = labelled.map(label).collect();
        let more =
            if lit.len() > 3 { format!(" and {} more", lit.len() - 3) } else { String::new() };
        Sheet {
            name: String::new(),
            dtype: ty.dtype.to_string(),
            shape: ty.shape.clone(),
            extent,
            layout: grid.layout,
            stacked: grid.stacked.clone(),
            panel: grid.panel,
            levels: vec![self.statistics.range; grid.planes.len()],
            is_blank: self.is_blank,
            statistics: self.statistics.clone(),
            window: Window { rect, steps, cells: bytemuck::cast_slice(&cells).to_vec(), labels },
            lit: joined(lit.iter().take(3), ", ") + &more,
        }
    }
}
