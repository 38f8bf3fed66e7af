//! The data, with the elements or slices that some indices name replaced by updates, or combined with them.

use super::checks::require_shape;
use super::composite::{Composite, Defined, without_axes};
use super::elementwise::number_dtype;
use super::gather_points::{element_axis, numbered, picked_by_points};
use super::term::Operand;
use crate::graph::{
    Arithmetic, AttributeDef, Backward, Built, Emitter, Gradients, Links, Lowering, Op, OpDef,
    Port, Rule, Site, Types, ValueId,
};
use crate::library::scatter::{Scatter, scatter};
use crate::library::{Function, layout};
use crate::numeric::{Array, Buffer, DType, Overflow, TensorType};
use crate::prelude::*;
use crate::tiles::View;

const INPUTS: &[Port] = &[Port::data("data"), Port::data("indices"), Port::data("updates")];
const AXIS: AttributeDef = AttributeDef::int("axis", "0");
const REDUCTION: AttributeDef =
    AttributeDef::text("reduction", &["none", "add", "mul", "max", "min"], "none");
const WITH_MEAN: AttributeDef =
    AttributeDef::text("reduction", &["none", "add", "mul", "max", "min", "mean"], "none");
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
    ELEMENTS.revised(&[29], INPUTS).with(&[AXIS, WITH_MEAN]),
    OpDef::new("Scatter", &[9, 11], INPUTS, elements, "ScatterElements' older name.").with(&[AXIS]),
    POINTS,
    POINTS.revised(&[29], INPUTS).with(&[WITH_MEAN]),
    POINTS.revised(&[16, 18], INPUTS).with(&[REDUCTION]),
];

/// How an update joins what is there.
#[derive(Clone, Copy, Debug)]
enum Reduction {
    /// With no function, it replaces that.
    By(Option<Function>),
    Mean,
}

impl Reduction {
    fn of(site: &Site) -> Rule<Self> {
        let dtype = site.dtype(0)?;
        site.dtype_among(2, dtype.name(), |own| own == dtype)?;
        Ok(Self::By(match site.text("reduction").as_deref() {
            Ok("add") => Some(Function::Add),
            Ok("mul") => Some(Function::Mul),
            Ok("max") => Some(Function::Max),
            Ok("min") => Some(Function::Min),
            Ok("mean") => return number_dtype(site, 0).map(|_| Self::Mean),
            _ => None,
        }))
    }

    fn apply(self, e: &mut Emitter, [tables, rows, updates]: [ValueId; 3]) -> ValueId {
        if let Self::By(function) = self {
            return e.scatter_rows(tables, rows, updates, function);
        }
        let dtype = e.dtype(tables);
        let wide = match dtype {
            DType::U64 => dtype,
            _ if dtype.is_float() => dtype.partials(),
            _ => DType::I64,
        };
        let [count, length] = e.sizes(tables);
        let ones = e.filled(&TensorType::new(wide, [count, e.shape(rows)[1], 1]), 1.0);
        let hits = e.sums_by_row(rows, ones, length);
        let [tables, updates] = [tables, updates].map(|x| e.cast(x, wide));
        let sums = e.scatter_rows(tables, rows, updates, Some(Function::Add));
        let divide = if dtype.is_float() { Function::Div } else { Function::FloorDiv };
        let means = e.eval(sums.with(divide, hits + 1.0));
        e.cast(means, dtype)
    }

    /// A sum of any number of updates may pass float16's range.
    fn arithmetic(self) -> Arithmetic {
        if matches!(self, Self::By(None)) { Arithmetic::Moves } else { Arithmetic::Fixed }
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
        let written = self.reduction.apply(e, operands);
        let written = e.reshape(written, &e.ty(moved[0]).shape);
        let mut back: Vec<_> = (0..order.len()).collect();
        back.compact_sort_by_key(|&axis| order[axis]);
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
        let written = self.0.apply(e, operands);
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
struct ScatterRows(Option<Function>);

impl Emitter<'_> {
    /// Updates `[tables, rows, width]` by `[tables, picks]` and `[tables, picks, width]`.
    /// With no function, a row is replaced.
    pub(crate) fn scatter_rows(
        &mut self,
        tables: ValueId,
        rows: ValueId,
        updates: ValueId,
        function: Option<Function>,
    ) -> ValueId {
        self.emit("Scatter", ScatterRows(function), &[tables, rows, updates], &self.ty(tables))
    }

    /// Tables of `length` rows, each the wide sum of the terms that name it.
    pub(crate) fn sums_by_row(&mut self, rows: ValueId, terms: ValueId, length: usize) -> ValueId {
        let terms = self.widened(terms);
        let mut ty = self.ty(terms);
        ty.shape[1] = length;
        let zeros = self.zeros(&ty);
        self.scatter_rows(zeros, rows, terms, Some(Function::Add))
    }
}

impl Op for ScatterRows {
    fn reference(&self, inputs: &[Array], _: &[TensorType]) -> Result<Vec<Array>> {
        let block = [0, 1, 2].map(|axis| inputs[0].shape()[axis]);
        let dtype = inputs[0].dtype();
        let vertex = Scatter {
            dtype,
            index: inputs[1].dtype(),
            function: self.0,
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
            scatter(builder, &tables, &inputs[1], &inputs[2], self.0);
        }
        Ok(vec![tables])
    }

    fn gradient(&self, e: &mut Backward) -> Option<Gradients> {
        let [tables, rows, updates] = [0, 1, 2].map(|input| e.node.inputs[input]);
        let seed = e.seed();
        let [own, picked] = match self.0 {
            None => {
                let ty = e.ty(updates);
                let zeros = e.zeros(&ty);
                [e.scatter_rows(seed, rows, zeros, None), e.gather_rows(seed, rows)]
            }
            Some(Function::Add) => [seed, e.gather_rows(seed, rows)],
            Some(Function::Mul) => shares_of_product(e, [tables, rows, updates], seed),
            Some(_) => shares_of_extreme(e, [tables, rows, updates], seed),
        };
        Some(vec![Some(own).filter(|_| e.wanted[0]), None, Some(picked).filter(|_| e.wanted[2])])
    }

    fn links(&self, types: &Types, input: usize, _: usize) -> Links {
        without_axes((0..types.inputs[input].shape.len()).map(Some).collect(), [1])
    }

    fn arithmetic(&self) -> Arithmetic {
        Reduction::By(self.0).arithmetic()
    }
}

/// The gradients of the tables and the updates. Each factor's is the product of the others, found
/// without dividing by zero.
fn shares_of_product(
    e: &mut Emitter,
    [tables, rows, updates]: [ValueId; 3],
    seed: ValueId,
) -> [ValueId; 2] {
    let are_zero = [tables, updates].map(|x| e.map_with(Function::Equal, x, 0.0));
    let factors =
        [are_zero[0].choose(1.0, tables), are_zero[1].choose(1.0, updates)].map(|x| e.eval(x));
    let counts = are_zero.map(|is_zero| e.cast(is_zero, DType::I32));
    let products = e.scatter_rows(factors[0], rows, factors[1], Some(Function::Mul));
    let wholes =
        [e.times(products, seed), e.scatter_rows(counts[0], rows, counts[1], Some(Function::Add))];
    let picked = wholes.map(|whole| e.gather_rows(whole, rows));
    [(0, wholes), (1, picked)].map(|(side, [product, zeros])| {
        e.eval(zeros.with(Function::Equal, counts[side]).choose(product / factors[side], 0.0))
    })
}

/// The gradients of the tables and the updates. Those that tie for a result share its seed.
fn shares_of_extreme(
    e: &mut Backward,
    [tables, rows, updates]: [ValueId; 3],
    seed: ValueId,
) -> [ValueId; 2] {
    let results = e.node.outputs[0];
    let dtype = e.dtype(seed).partials();
    let met = e.gather_rows(results, rows);
    let wins =
        [[tables, results], [updates, met]].map(|pair| e.map_as(Function::Same, &pair, dtype));
    let winners = e.scatter_rows(wins[0], rows, wins[1], Some(Function::Add));
    let shares = e.map_as(Function::Div, &[seed, winners], dtype);
    let picked = e.gather_rows(shares, rows);
    [e.times(wins[0], shares), e.times(wins[1], picked)]
}
