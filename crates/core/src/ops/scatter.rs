//! The data, with the elements or slices that some indices name replaced by updates, or combined with them.

use super::composite::{Composite, Defined};
use super::gather_points::{element_axis, numbered, picked_by_points};
use super::norm::require_shape;
use crate::graph::{
    Arithmetic, AttributeDef, Built, Emitter, Links, Lowering, Op, OpDef, Port, Rule, Site, Types,
    ValueId,
};
use crate::library::scatter::{Scatter, scatter};
use crate::library::{Function, layout};
use crate::numeric::{Array, Buffer, Overflow, TensorType};
use crate::prelude::*;
use crate::tiles::View;

const INPUTS: &[Port] = &[Port::data("data"), Port::data("indices"), Port::data("updates")];
const AXIS: AttributeDef = AttributeDef::int("axis", "0");
const REDUCTION: AttributeDef =
    AttributeDef::text("reduction", &["none", "add", "mul", "max", "min"], "none");
const ELEMENTS: OpDef = OpDef::new(
    "ScatterElements",
    &[11, 13],
    INPUTS,
    elements,
    "Writes each update at an index of its own along an axis.",
);
const POINTS: OpDef = OpDef::new(
    "ScatterND",
    &[11, 13],
    INPUTS,
    points,
    "Writes slices at points of the leading axes.",
);

pub const OPS: &[OpDef] = &[
    ELEMENTS.with(&[AXIS]),
    ELEMENTS.revised(&[16, 18], INPUTS).with(&[AXIS, REDUCTION]),
    POINTS,
    POINTS.revised(&[16, 18], INPUTS).with(&[REDUCTION]),
];

/// How an update joins what is there. With none, it replaces that.
#[derive(Clone, Copy, Debug)]
struct Reduction(Option<Function>);

impl Reduction {
    fn of(site: &Site) -> Rule<Self> {
        let dtype = site.dtype(0)?;
        site.dtype_among(2, dtype.name(), |own| own == dtype)?;
        Ok(Self(match site.text("reduction").as_deref() {
            Ok("add") => Some(Function::Add),
            Ok("mul") => Some(Function::Mul),
            Ok("max") => Some(Function::Max),
            Ok("min") => Some(Function::Min),
            _ => None,
        }))
    }

    /// A sum of any number of updates may pass float16's range.
    fn arithmetic(self) -> Arithmetic {
        if self.0.is_some() { Arithmetic::Fixed } else { Arithmetic::Moves }
    }
}

fn elements(site: &mut Site) -> Rule {
    let axis = element_axis(site)?;
    require_shape(site, 2, &site.dims(1)?)?;
    Ok(Built::new(
        Defined(ScatterElements { axis, reduction: Reduction::of(site)? }),
        site.dtype(0)?,
        site.dims(0)?,
    ))
}

fn points(site: &mut Site) -> Rule {
    require_shape(site, 2, &picked_by_points(site)?.1)?;
    Ok(Built::new(Defined(ScatterPoints(Reduction::of(site)?)), site.dtype(0)?, site.dims(0)?))
}

#[derive(Debug)]
struct ScatterElements {
    axis: usize,
    reduction: Reduction,
}

impl Composite for ScatterElements {
    /// Each line along the axis is a table of its own. Lines that the indices do not reach are put back as they were.
    fn define(&self, e: &mut Emitter, inputs: &[ValueId], outputs: &[TensorType]) -> Vec<ValueId> {
        let reach = e.ty(inputs[1]).shape;
        let others: Vec<_> = (0..reach.len()).filter(|&axis| axis != self.axis).collect();
        let mut data = inputs[0];
        let mut unreached = Vec::new();
        for &axis in others.iter().filter(|&&axis| reach[axis] < outputs[0].shape[axis]) {
            unreached.push((axis, e.slice(data, axis, reach[axis]..outputs[0].shape[axis])));
            data = e.slice(data, axis, 0..reach[axis]);
        }
        let order = [&others[..], &[self.axis]].concat();
        let lines: usize = others.iter().map(|&axis| reach[axis]).product();
        let moved = [data, inputs[1], inputs[2]].map(|operand| e.transpose(operand, order.clone()));
        let picks = reach[self.axis];
        let tables = e.reshape(moved[0], &[lines, outputs[0].shape[self.axis], 1]);
        let operands =
            [tables, e.reshape(moved[1], &[lines, picks]), e.reshape(moved[2], &[lines, picks, 1])];
        let written = e.emit("Scatter", ScatterRows(self.reduction), &operands, &e.ty(tables));
        let written = e.reshape(written, &e.ty(moved[0]).shape);
        let mut back: Vec<_> = (0..order.len()).collect();
        back.sort_by_key(|&axis| order[axis]);
        let written = e.transpose(written, back);
        vec![
            unreached
                .into_iter()
                .rfold(written, |written, (axis, rest)| e.concat(&[written, rest], axis)),
        ]
    }

    fn links(&self, types: &Types, input: usize, _: usize) -> Links {
        let is_linked = |axis: usize| {
            axis != self.axis && types.inputs[0].shape[axis] == types.inputs[1].shape[axis]
        };
        (0..types.inputs[input].shape.len()).map(|axis| is_linked(axis).then_some(axis)).collect()
    }

    fn arithmetic(&self) -> Arithmetic {
        self.reduction.arithmetic()
    }
}

#[derive(Debug)]
struct ScatterPoints(Reduction);

impl Composite for ScatterPoints {
    fn define(&self, e: &mut Emitter, inputs: &[ValueId], outputs: &[TensorType]) -> Vec<ValueId> {
        let [table, rows] = numbered(e, inputs[0], inputs[1], 0);
        let [length, width] = [0, 1].map(|axis| e.ty(table).shape[axis]);
        let picks = e.ty(rows).elements();
        let tables = e.reshape(table, &[1, length, width]);
        let operands =
            [tables, e.reshape(rows, &[1, picks]), e.reshape(inputs[2], &[1, picks, width])];
        let written = e.emit("Scatter", ScatterRows(self.0), &operands, &e.ty(tables));
        vec![e.reshape(written, &outputs[0].shape)]
    }

    /// A point may be anywhere, so no part of the result follows from just a part of an operand.
    fn links(&self, types: &Types, input: usize, _: usize) -> Links {
        vec![None; types.inputs[input].shape.len()]
    }

    fn arithmetic(&self) -> Arithmetic {
        self.0.arithmetic()
    }
}

/// See [`scatter`].
#[derive(Debug)]
struct ScatterRows(Reduction);

impl Op for ScatterRows {
    fn reference(&self, inputs: &[Array], _: &[TensorType]) -> Result<Vec<Array>> {
        let block = [0, 1, 2].map(|axis| inputs[0].shape()[axis]);
        let dtype = inputs[0].dtype();
        let vertex = Scatter {
            dtype,
            index: inputs[1].dtype(),
            function: self.0.0,
            block,
            rows: block[1],
            first_row: 0,
        };
        let mut tables = Buffer::from(inputs[0].bytes());
        if !inputs[2].is_empty() {
            vertex.apply(inputs[1].bytes(), inputs[2].bytes(), &mut tables, Overflow::Infinity)?;
        }
        Ok(vec![Array::new(inputs[0].ty().clone(), tables)?])
    }

    fn lower(&self, Lowering { builder, inputs, name, .. }: &mut Lowering) -> Result<Vec<View>> {
        let tables = layout::duplicate(
            builder,
            name,
            &inputs[0],
            "The updates are written into a copy of the data.",
        );
        if !inputs[2].is_empty() {
            scatter(builder, &tables, &inputs[1], &inputs[2], self.0.0);
        }
        Ok(vec![tables])
    }
}
