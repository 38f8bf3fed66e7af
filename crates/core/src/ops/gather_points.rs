//! Gathers whose indices name single elements, or points of several axes.

use super::composite::{Composite, Defined};
use crate::graph::{
    Arithmetic, AttributeDef, Backward, Built, Emitter, Gradients, Links, Lowering, Op, OpDef,
    Port, Rule, Site, Stop, Types, ValueId,
};
use crate::library::Function;
use crate::library::pick_elements::{pick_elements, pick_from_lines};
use crate::numeric::{Array, Buffer, DType, TensorType};
use crate::prelude::*;
use crate::tiles::View;

const INPUTS: &[Port] = &[Port::data("data"), Port::data("indices")];
const GATHER_ND: OpDef = OpDef::new(
    "GatherND",
    &[11],
    INPUTS,
    points,
    "Picks slices by points of the leading axes, which may be computed.",
);

pub const OPS: &[OpDef] = &[
    OpDef::new(
        "GatherElements",
        &[11, 13],
        INPUTS,
        elements,
        "Picks each element by an index of its own along an axis.",
    )
    .with(&[AttributeDef::int("axis", "0")]),
    GATHER_ND,
    GATHER_ND.revised(&[12, 13, 29], INPUTS).with(&[AttributeDef::int("batch_dims", "0")]),
];

fn elements(site: &mut Site) -> Rule {
    Ok(Built::new(GatherElements { axis: element_axis(site)? }, site.dtype(0)?, site.dims(1)?))
}

/// Checks indices that each name one element of the data, and gives the axis that they run along.
pub fn element_axis(site: &Site) -> Rule<usize> {
    site.dtype_among(1, "int32 or int64", DType::is_integer)?;

    let data = site.dims(0)?;
    let shape = site.dims(1)?;
    let axis = site.axis(site.int("axis")?, data.len())?;
    let is_within = |other: usize| {
        let lengths = shape[other].known().zip(data[other].known());
        other == axis || lengths.is_none_or(|(own, most)| own <= most)
    };
    ensure!(
        shape.len() == data.len() && (0..shape.len()).all(is_within),
        "the indices must have the data's rank, and be no longer on any axis but {axis}: {}, but {}",
        site.describe(0),
        site.describe(1)
    );
    Ok(axis)
}

impl Emitter<'_> {
    pub(crate) fn gather_elements(
        &mut self,
        data: ValueId,
        indices: ValueId,
        axis: usize,
    ) -> ValueId {
        let ty = TensorType::new(self.dtype(data), self.shape(indices));
        self.emit("GatherElements", GatherElements { axis }, &[data, indices], &ty)
    }

    /// `[tables, rows, width]` by `[tables, picks]` gives `[tables, picks, width]`.
    pub(crate) fn gather_rows(&mut self, tables: ValueId, rows: ValueId) -> ValueId {
        let mut ty = self.ty(tables);
        ty.shape[1] = self.shape(rows)[1];
        let points = self.unsqueeze(rows, 2);
        self.emit("GatherND", Defined(GatherPoints { batch: 1 }), &[tables, points], &ty)
    }
}

#[derive(Debug)]
struct GatherElements {
    axis: usize,
}

impl GatherElements {
    /// The part of an operand that the result reaches, as a matrix whose lines run along the axis.
    fn lines(&self, view: &View, result: &[usize]) -> View {
        let mut ranges: Vec<_> = result.iter().map(|&size| 0..size).collect();
        ranges[self.axis] = 0..view.shape()[self.axis];
        view.crop(&ranges).matrix(&[self.axis])
    }

    /// The inverse of [`Self::lines`].
    fn tensor(&self, lines: &View, shape: &[usize]) -> View {
        let before = shape[..self.axis].iter().product();
        let after = shape[self.axis + 1..].iter().product();
        lines.reshape(&[before, after, shape[self.axis]]).transpose(&[0, 2, 1]).reshape(shape)
    }
}

impl Op for GatherElements {
    fn reference(&self, inputs: &[Array], outputs: &[TensorType]) -> Result<Vec<Array>> {
        let shape = &outputs[0].shape;
        let [data, indices] =
            [0, 1].map(|input| View::of_arrays(inputs, |views| self.lines(&views[input], shape)));
        let ty = TensorType::new(data.dtype(), indices.shape());
        let mut picked = Buffer::zeroed(ty.bytes());
        pick_from_lines(
            data.bytes(),
            [data.shape()[1], data.dtype().size()],
            indices.numbers(),
            &mut picked,
        )?;
        Ok(vec![View::of_arrays(&[Array::new(ty, picked)?], |views| self.tensor(&views[0], shape))])
    }

    fn lower(
        &self,
        Lowering { builder, inputs, outputs, name, .. }: &mut Lowering,
    ) -> Result<Vec<View>> {
        let shape = &outputs[0].shape;
        let [data, indices] = [0, 1].map(|input| self.lines(&inputs[input], shape));
        ensure!(!data.is_empty(), "every index is out of range for an axis of length 0");
        Ok(vec![self.tensor(&pick_elements(builder, name, &data, &indices), shape)])
    }

    /// Each element of the data sums the seeds of the picks that name it.
    fn gradient(&self, e: &mut Backward) -> Option<Gradients> {
        let shape = e.shape(e.node.inputs[0]);
        let [indices, seed] = [e.node.inputs[1], e.seed()];
        let mut reach = e.shape(indices);
        let [rows, terms] = [indices, seed].map(|x| e.move_axis(x, self.axis, shape.len() - 1));
        let picks = reach.remove(self.axis);
        let lines = reach.iter().product();
        let rows = e.reshape(rows, &[lines, picks]);
        let terms = e.reshape(terms, &[lines, picks, 1]);
        let sums = e.sums_by_row(rows, terms, shape[self.axis]);
        reach.push(shape[self.axis]);
        let sums = e.reshape(sums, &reach);
        let sums = e.move_axis(sums, shape.len() - 1, self.axis);
        Some(vec![Some(
            (0..shape.len()).fold(sums, |sums, axis| e.fitted(sums, axis, shape[axis])),
        )])
    }

    fn links(&self, types: &Types, input: usize, _: usize) -> Links {
        // Where the data is longer, a shard of the indices would take its elements from the wrong part.
        let is_linked = |axis: usize| match axis == self.axis {
            true => input == 1,
            false => types.inputs[0].shape[axis] == types.inputs[1].shape[axis],
        };
        (0..types.inputs[input].shape.len()).map(|axis| is_linked(axis).then_some(axis)).collect()
    }

    fn arithmetic(&self) -> Arithmetic {
        Arithmetic::Moves
    }
}

fn points(site: &mut Site) -> Rule {
    let (batch, shape) = picked_by_points(site)?;
    Ok(Built::new(Defined(GatherPoints { batch }), site.dtype(0)?, shape))
}

/// Checks indices that are points of the data. Gives the axes of the batch, and the shape that the points pick.
pub fn picked_by_points(site: &Site) -> Rule<(usize, Vec<crate::graph::Dim>)> {
    site.dtype_among(1, "int64", DType::is_integer)?;
    let data = site.dims(0)?;
    let indices = site.dims(1)?;
    let operands = format!("{}, and {}", site.describe(0), site.describe(1));
    let batch = site.int("batch_dims").unwrap_or(0);
    let most = data.len().min(indices.len()) as i64;
    ensure!(
        (0..most).contains(&batch),
        "`batch_dims` is {batch}, but must be below both ranks: {operands}"
    );
    let batch = batch as usize;
    let agree = data.iter().zip(&indices).take(batch).all(|(own, other)| !own.differs(other));
    ensure!(agree, "its inputs differ on the first {batch} axes: {operands}");
    let (depth, leading) = indices.split_last().ok_or(Stop::Unknown)?;
    let depth = depth.known().ok_or(Stop::Unknown)?;
    let axes = data.len() - batch;
    // A scatter's point of no indices names the whole tensor.
    let least = i64::from(site.input_count() == 2);
    ensure!(
        (least..=axes as i64).contains(&depth),
        "a point has {depth} indices, but must have {least} to {axes}: {operands}"
    );
    Ok((batch, [leading, &data[batch + depth as usize..]].concat()))
}

#[derive(Debug)]
struct GatherPoints {
    batch: usize,
}

/// The data as a table with a row for each point that it has, and the row of each point in the indices.
pub fn numbered(e: &mut Emitter, data: ValueId, indices: ValueId, batch: usize) -> [ValueId; 2] {
    let lengths = e.ty(data).shape;
    let shape = e.ty(indices).shape;
    let depth = shape[shape.len() - 1];
    let samples: usize = shape[..batch].iter().product();
    let picks: usize = shape[batch..shape.len() - 1].iter().product();
    let points = e.reshape(indices, &[samples, picks, depth]);
    let mut row = (samples > 1).then(|| e.indices(DType::I32, samples, 0, 3));
    for (at, &length) in lengths[batch..][..depth].iter().enumerate() {
        let index = e.slice(points, 2, at..at + 1);
        let index = e.index_within(index, length);
        let earlier = row.map(|row| e.map_with(Function::Mul, row, length as f64));
        row = Some(earlier.map_or(index, |earlier| e.map(Function::Add, &[earlier, index])));
    }
    let (indexed, kept) = lengths.split_at(batch + depth);
    let table = e.reshape(data, &[indexed.iter().product(), kept.iter().product()]);
    let row = row.unwrap_or_else(|| e.zeros(&TensorType::new(DType::I32, [samples * picks])));
    [table, e.reshape(row, &[samples * picks])]
}

impl Composite for GatherPoints {
    fn define(&self, e: &mut Emitter, inputs: &[ValueId], outputs: &[TensorType]) -> Vec<ValueId> {
        let [table, rows] = numbered(e, inputs[0], inputs[1], self.batch);
        let picked = e.gather(table, rows, 0);
        vec![e.reshape(picked, &outputs[0].shape)]
    }

    fn links(&self, types: &Types, input: usize, _: usize) -> Links {
        let last = types.inputs[1].shape.len() - 1;
        let kept = self.batch + types.inputs[1].shape[last];
        let link = |axis: usize| match input {
            0 if axis >= kept => Some(axis - kept + last),
            0 => (axis < self.batch).then_some(axis),
            _ => (axis < last).then_some(axis),
        };
        (0..types.inputs[input].shape.len()).map(link).collect()
    }

    fn arithmetic(&self) -> Arithmetic {
        Arithmetic::Moves
    }
}
