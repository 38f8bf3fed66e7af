//! Ops whose effect is decided at run time: windows at a computed start, and a raised error.

use super::composite::without_axes;
use super::domains::TILESCOPE;
use crate::graph::{
    Arithmetic, AttributeDef, AttributeKind, Backward, Built, Dim, Gradients, Links, Lowering, Op,
    OpDef, Port, Rule, Site, Types, trailing_links,
};
use crate::library::dynamic::{self, Window};
use crate::numeric::{Array, DType, TensorType};
use crate::prelude::*;
use crate::tiles::{Builder, View};

const AXIS: AttributeDef = AttributeDef::int("axis", "0");
const AS_SLICE: AttributeDef = AttributeDef::int("as_slice", "0");

pub const OPS: &[OpDef] = &[
    OpDef::new(
        "DynamicSlice",
        &[1],
        &[Port::data("data"), Port::data("start")],
        slice_rule,
        "`size` indices along an axis, from a computed start. With `as_slice`, a window that starts below 0 must end below 0.",
    )
    .in_domain(TILESCOPE)
    .with(&[AXIS, AttributeDef::int("size", "1"), AS_SLICE]),
    OpDef::new(
        "DynamicUpdate",
        &[1],
        &[Port::data("data"), Port::data("update"), Port::data("start")],
        update_rule,
        "The data, with some indices along an axis replaced from a computed start.",
    )
    .in_domain(TILESCOPE)
    .with(&[AXIS, AS_SLICE]),
    OpDef::new("Raise", &[1], &[], raise_rule, "Stops the run with a message, if it is reached.")
        .in_domain(TILESCOPE)
        .with_outputs(0)
        .with(&[AttributeDef::required("message", AttributeKind::Text(&[]), "stopped")]),
];

fn checked_axis(site: &Site, start: usize) -> Rule<usize> {
    site.dtype_among(start, "an integer", DType::is_integer)?;
    site.require_scalar(start)?;
    site.axis(site.int("axis")?, site.dims(0)?.len())
}

fn slice_rule(site: &mut Site) -> Rule {
    let (axis, mut shape) = (checked_axis(site, 1)?, site.dims(0)?);
    shape[axis] = Dim::Known(site.int("size")?);
    Ok(Built::new(
        DynamicSlice(Along { axis, is_slice: site.flag("as_slice") }),
        site.dtype(0)?,
        shape,
    ))
}

fn update_rule(site: &mut Site) -> Rule {
    let (axis, shape, update) = (checked_axis(site, 2)?, site.dims(0)?, site.dims(1)?);
    let agrees = |other: usize| other == axis || !shape[other].differs(&update[other]);
    ensure!(
        shape.len() == update.len() && (0..shape.len()).all(agrees),
        "its inputs may differ in shape only along axis {axis}: {}, but {}",
        site.describe(0),
        site.describe(1)
    );
    let op = DynamicUpdate(Along { axis, is_slice: site.flag("as_slice") });
    Ok(Built::new(op, site.shared_dtype(0..2)?, shape))
}

fn raise_rule(site: &mut Site) -> Rule {
    Ok(Built::with_outputs(Raise(site.text("message")?), Vec::new()))
}

#[derive(Clone, Copy, Debug)]
pub struct Along {
    pub axis: usize,
    pub is_slice: bool,
}

impl Along {
    pub fn window(self, shape: &[usize]) -> Window {
        Window { size: shape[self.axis], is_slice: self.is_slice }
    }

    fn others(self, shape: &[usize]) -> impl Iterator<Item = usize> + use<> {
        (0..shape.len()).filter(move |&other| other != self.axis)
    }

    /// With the indexed axis as the rows.
    pub fn table(self, view: &View) -> View {
        view.matrix(&self.others(view.shape()).collect::<Vec<_>>())
    }

    /// The inverse of [`Self::table`].
    fn tensor(self, table: &View, shape: &[usize]) -> View {
        let (before, after) =
            (shape[..self.axis].iter().product(), shape[self.axis + 1..].iter().product());
        table.reshape(&[shape[self.axis], before, after]).transpose(&[1, 0, 2]).reshape(shape)
    }

    pub fn sliceable(self, builder: &mut Builder, name: &str, ty: &TensorType) -> View {
        self.sliceable_near(builder, name, ty, None)
    }

    fn sliceable_near(
        self,
        builder: &mut Builder,
        name: &str,
        ty: &TensorType,
        source: Option<&View>,
    ) -> View {
        let rows = ty.shape[self.axis];
        self.tensor(
            &dynamic::sliceable(builder, name, [rows, ty.elements() / rows], ty.dtype, source),
            &ty.shape,
        )
    }

    fn links(self, types: &Types, input: usize, start: usize) -> Links {
        match input == start {
            true => vec![None; types.inputs[input].shape.len()],
            false => {
                without_axes(trailing_links(&types.inputs[input], &types.outputs[0]), [self.axis])
            }
        }
    }
}

#[derive(Debug)]
pub struct DynamicSlice(pub Along);

impl Op for DynamicSlice {
    fn reference(&self, inputs: &[Array], outputs: &[TensorType]) -> Result<Vec<Array>> {
        let (axis, window) = (self.0.axis, self.0.window(&outputs[0].shape));
        let first = window.first(inputs[1].get(0).integer(), inputs[0].shape()[axis])?;
        Ok(vec![View::of_arrays(inputs, |views| views[0].slice(axis, first..first + window.size))])
    }

    fn lower(
        &self,
        Lowering { builder, inputs, outputs, name, .. }: &mut Lowering,
    ) -> Result<Vec<View>> {
        let (table, shape) = (self.0.table(&inputs[0]), &outputs[0].shape);
        Ok(vec![self.0.tensor(
            &dynamic::slice(builder, name, &table, &inputs[1], self.0.window(shape)),
            shape,
        )])
    }

    fn gradient(&self, e: &mut Backward) -> Option<Gradients> {
        let (ty, seed, start) = (e.ty(e.node.inputs[0]), e.seed(), e.node.inputs[1]);
        let zeros = e.zeros(&ty);
        Some(vec![Some(e.emit("DynamicUpdate", DynamicUpdate(self.0), &[zeros, seed, start], &ty))])
    }

    fn links(&self, types: &Types, input: usize, _: usize) -> Links {
        self.0.links(types, input, 1)
    }

    fn layout(&self, builder: &mut Builder, types: &Types, input: usize) -> Option<View> {
        (input == 0).then(|| self.0.sliceable(builder, "base", &types.inputs[0]))
    }

    fn arithmetic(&self) -> Arithmetic {
        Arithmetic::Moves
    }
}

#[derive(Debug)]
pub struct DynamicUpdate(pub Along);

impl Op for DynamicUpdate {
    fn reference(&self, inputs: &[Array], _: &[TensorType]) -> Result<Vec<Array>> {
        let (axis, window) = (self.0.axis, self.0.window(inputs[1].shape()));
        let rows = inputs[0].shape()[axis];
        let first = window.first(inputs[2].get(0).integer(), rows)?;
        Ok(vec![View::of_arrays(inputs, |views| {
            let parts = [
                views[0].slice(axis, 0..first),
                views[1].clone(),
                views[0].slice(axis, first + window.size..rows),
            ];
            View::concat(&parts, axis)
        })])
    }

    fn lower(&self, lowering: &mut Lowering) -> Result<Vec<View>> {
        let Lowering { builder, inputs, outputs, name, in_place } = lowering;
        // The result lies the same way whether or not it is in place, so later sums keep their order.
        let mut result = self.0.sliceable_near(builder, name, &outputs[0], Some(&inputs[0]));
        if in_place.is_some() && builder.lie_alike(&result, &inputs[0]) {
            result = inputs[0].clone();
        } else {
            *in_place = None;
            builder.copy(
                name,
                &inputs[0],
                &result,
                "The tensor is first copied to where it can be updated.",
            );
        }
        if !inputs[1].is_empty() {
            let [table, rows] = [&result, &inputs[1]].map(|view| self.0.table(view));
            dynamic::update(builder, &table, &rows, &inputs[2], self.0.window(inputs[1].shape()));
        }
        Ok(vec![result])
    }

    fn gradient(&self, e: &mut Backward) -> Option<Gradients> {
        let (whole, part, seed, start) =
            (e.ty(e.node.inputs[0]), e.ty(e.node.inputs[1]), e.seed(), e.node.inputs[2]);
        let zeros = e.zeros(&part);
        Some(vec![
            Some(e.emit("DynamicUpdate", Self(self.0), &[seed, zeros, start], &whole))
                .filter(|_| e.wanted[0]),
            Some(e.emit("DynamicSlice", DynamicSlice(self.0), &[seed, start], &part))
                .filter(|_| e.wanted[1]),
        ])
    }

    fn links(&self, types: &Types, input: usize, _: usize) -> Links {
        self.0.links(types, input, 2)
    }

    fn overwritable(&self, _: &Types) -> Vec<usize> {
        vec![0]
    }

    fn layout(&self, builder: &mut Builder, types: &Types, input: usize) -> Option<View> {
        (input == 0).then(|| self.0.sliceable(builder, "base", &types.inputs[0]))
    }

    fn arithmetic(&self) -> Arithmetic {
        Arithmetic::Moves
    }
}

#[derive(Debug)]
struct Raise(String);

impl Op for Raise {
    fn reference(&self, _: &[Array], _: &[TensorType]) -> Result<Vec<Array>> {
        Err(error!("{}", self.0))
    }

    fn lower(&self, lowering: &mut Lowering) -> Result<Vec<View>> {
        dynamic::fail(lowering.builder, &self.0);
        Ok(Vec::new())
    }

    fn has_effect(&self) -> bool {
        true
    }

    fn arithmetic(&self) -> Arithmetic {
        Arithmetic::Moves
    }
}
