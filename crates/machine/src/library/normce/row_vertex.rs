//! The two hand-written vertices of the row-per-tile strategy, and their worker tables.

use super::kernel::{self, Row};
use crate::numeric::mishap::Mishap;
use crate::numeric::{DType, Overflow};
use crate::prelude::*;
use crate::tiles::{Batching, Chip, Codelet, Cost, Field, Member, Spacing, VertexIo, WORKERS};
use bytemuck::{cast_slice, cast_slice_mut};
use wide::u16x8;

#[derive(Clone, Copy)]
pub struct RowVertex {
    pub rows: usize,
    pub width: usize,
    pub epsilon: f32,
}

impl RowVertex {
    /// Whether it sums in eight lanes, with 128-bit loads.
    fn is_wide(&self) -> bool {
        self.width.is_multiple_of(8) && self.width >= 576
    }

    /// Whether a team of workers shares each row.
    fn is_split(&self) -> bool {
        self.rows <= 3 && self.width >= 24
    }

    fn lanes(&self) -> usize {
        if self.is_wide() { 8 } else { 4 }
    }

    /// The most elements of one row that a worker takes.
    fn chunk(&self) -> usize {
        let team = if self.is_split() { WORKERS / self.rows } else { 1 };
        self.lanes() * (self.width / self.lanes()).div_ceil(team)
    }

    fn row(&self, overflow: Overflow) -> Row {
        Row { lanes: self.lanes(), chunk: self.chunk(), epsilon: self.epsilon, overflow }
    }

    pub fn reason(&self) -> String {
        let shares = match self.is_split() {
            true => {
                format!("{} workers to a row, as it has too few rows for six", WORKERS / self.rows)
            }
            false => "whole rows to a worker".to_string(),
        };
        format!("{shares}, summed in {} lanes", self.lanes())
    }
}

/// Whether all rows are sure to be the first. In WebAssembly, `==` would compare a byte at a time.
fn repeats(rows: &[u16], width: usize) -> bool {
    let (first, others) = rows.split_at(width);
    let first = first.as_chunks::<8>().0;
    let differences = |all: u16x8, row: &[u16]| {
        let pairs = first.iter().zip(row.as_chunks::<8>().0);
        pairs.fold(all, |all, (&a, &b)| all | (u16x8::from(a) ^ u16x8::from(b)))
    };
    width.is_multiple_of(8) && others.chunks(width).fold(u16x8::ZERO, differences) == u16x8::ZERO
}

impl Codelet for RowVertex {
    fn name(&self) -> String {
        match self.is_split() {
            true => format!("NormCEInfSplitVertex<half,{},{}>", self.rows, self.is_wide()),
            false => format!("NormCEInfVertex<half,{}>", self.is_wide()),
        }
    }

    fn fields(&self) -> &[Field] {
        const {
            &[
                Field::input("src"),
                Field::input("scale"),
                Field::input("bias"),
                Field::output("dst"),
            ]
        }
    }

    /// A split vertex's tables count elements, and the other's count rows.
    fn members(&self) -> Vec<(&str, Member)> {
        let unit = if self.is_split() { 1 } else { self.width };
        let shares = self.worker_shares(self.rows * self.width);
        vec![
            ("work_size", Member::Table(shares.iter().map(|share| share.len() / unit).collect())),
            ("work_ofs", Member::Table(shares.iter().map(|share| share.start / unit).collect())),
            ("epsilon", Member::Real(self.epsilon.into())),
        ]
    }

    fn worker_shares(&self, _: usize) -> [Range<usize>; WORKERS] {
        let Self { rows, width, .. } = *self;
        let shares = core::array::from_fn(|worker| {
            if self.is_split() {
                let (row, member) = (worker / (WORKERS / rows), worker % (WORKERS / rows));
                let edge = |member: usize| row * width + (member * self.chunk()).min(width);
                edge(member)..edge(member + 1)
            } else {
                let edge = |worker: usize| (worker * rows.div_ceil(WORKERS)).min(rows) * width;
                edge(worker)..edge(worker + 1)
            }
        });
        shares.map(|share| if share.is_empty() { 0..0 } else { share })
    }

    /// From the instruction bundles that the slowest worker issues.
    fn cost(&self, _: &Chip, _: &[usize]) -> Cost {
        let (chunk, wide) = (self.chunk(), self.is_wide());
        if !self.is_split() {
            let per_row = if wide { chunk + chunk / 4 + 65 } else { chunk + chunk / 2 + 60 };
            return Cost::Tile(
                WORKERS as u64 * self.rows.div_ceil(WORKERS) as u64 * per_row as u64,
            );
        }
        let sums = if wide { chunk / 4 + 52 } else { chunk / 2 + 47 };
        let merge = [35, 32, 30][self.rows - 1];
        let normalise = chunk + if self.rows == 1 { 38 } else { 44 };
        Cost::Tile((30 + WORKERS * (sums + merge + normalise)) as u64)
    }

    fn upstream_cycles(&self) -> Option<u64> {
        let pass = match (self.is_wide(), self.is_split()) {
            (false, _) => self.width + 4,
            (true, false) => self.width + 8,
            (true, true) => self.width / 4 + 8,
        };
        Some(120 + self.rows as u64 * (2 * pass + 4 * self.width) as u64)
    }

    fn run(&self, io: &mut VertexIo) -> Result<()> {
        let row = self.row(io.overflow);
        let [x, scale, bias] = [0, 1, 2].map(|field| cast_slice(io.inputs[field]));
        let y = cast_slice_mut(io.outputs[0]);
        let is_bounded = kernel::normalise_rows(row, x, scale, bias, y, io.scratch);
        if !is_bounded && let Some((what, exact)) = kernel::first_overflow(row, x, scale, bias) {
            io.mishap = Some(Mishap::of_result(what, exact.into(), DType::F16, io.overflow).into());
        }
        Ok(())
    }

    fn batching(&self) -> Batching {
        Batching::Spaced
    }

    /// Each tile has its own scale and bias. If those are all alike, they are widened once.
    fn run_batch(&self, io: &mut VertexIo, spacing: Spacing) -> bool {
        let Self { rows, width, .. } = *self;
        let steps = [0, 1, 2, 3].map(|field| spacing.step(field));
        let [x, scale, bias] = [0, 1, 2].map(|field| cast_slice::<u8, u16>(io.inputs[field]));
        let y = cast_slice_mut(io.outputs[0]);
        steps == [rows * width, width, width, rows * width]
            && repeats(scale, width)
            && repeats(bias, width)
            && kernel::normalise_rows(
                self.row(io.overflow),
                x,
                &scale[..width],
                &bias[..width],
                y,
                io.scratch,
            )
    }

    fn needs_watching(&self) -> bool {
        false
    }
}
