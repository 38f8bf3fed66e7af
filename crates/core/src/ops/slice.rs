use crate::graph::AttributeKind::Ints;
use crate::graph::{AttributeDef, Built, Dim, OpDef, Port, Rule, Site, Stop, ViewOp};
use crate::prelude::*;
use crate::tiles::View;

const INPUTS: &[Port] = &[
    Port::data("data"),
    Port::sizing("starts"),
    Port::sizing("ends"),
    Port::sizing("axes").optional(),
    Port::sizing("steps").optional(),
];
const SLICE: OpDef =
    OpDef::new("Slice", &[10, 11, 13], INPUTS, slice, "Takes a range of indices along some axes.");

pub const OPS: &[OpDef] = &[
    SLICE,
    SLICE.revised(&[1], &[Port::data("data")]).with(&[
        AttributeDef::required("starts", Ints, "[0]"),
        AttributeDef::required("ends", Ints, "[1]"),
        AttributeDef::optional("axes", Ints),
    ]),
];

pub fn slice(site: &mut Site) -> Rule {
    let (dtype, mut shape) = (site.dtype(0)?, site.dims(0)?);
    let bounds = |name, input| match site.ints(name)? {
        Some(bounds) => Ok(bounds.into_iter().map(Dim::Known).collect()),
        None => site.sizes(input),
    };
    let (starts, ends): (Vec<_>, Vec<_>) = (bounds("starts", 1)?, bounds("ends", 2)?);
    let axes = site.ints_from("axes", 3)?.unwrap_or_else(|| (0..starts.len() as i64).collect());
    let steps = site.ints_from("steps", 4)?.unwrap_or_else(|| vec![1; starts.len()]);
    let counts = [starts.len(), ends.len(), axes.len(), steps.len()];
    ensure!(
        counts == [starts.len(); 4],
        "its starts, ends, axes and steps differ in number: {counts:?}"
    );

    let mut cuts = Vec::new();
    for (index, axis) in site.axes(&axes, shape.len())?.into_iter().enumerate() {
        let step = steps[index];
        ensure!(step != 0, "the step along axis {axis} is 0");
        let (Some(start), Some(end), Some(length)) =
            (starts[index].known(), ends[index].known(), shape[axis].known())
        else {
            if starts[index] != Dim::Known(0) && site.symbolic(0).is_some() {
                return Err(Stop::Unknown);
            }
            let from_zero = starts[index] == Dim::Known(0) && step == 1;
            shape[axis] = match &ends[index] {
                Dim::Known(end) if from_zero && *end >= i32::MAX.into() => shape[axis].clone(),
                end if from_zero && end.known().is_none() => end.clone(),
                _ => Dim::Unknown,
            };
            continue;
        };
        let place = |bound: i64, low: i64, high: i64| {
            if bound < 0 { bound + length } else { bound }.min(high).max(low)
        };
        let (start, distance) = match step > 0 {
            true => (place(start, 0, length), place(end, 0, length) - place(start, 0, length)),
            false => (
                place(start, 0, length - 1),
                place(start, 0, length - 1) - place(end, -1, length - 1),
            ),
        };
        let count = (distance.clamp(0, length) as u64).div_ceil(step.unsigned_abs()) as i64;
        if (start, count) != (0, length) {
            cuts.push((axis, start as usize, step));
        }
        shape[axis] = Dim::Known(count);
    }
    Ok(Built::new(Slice { cuts }, dtype, shape))
}

#[derive(Debug)]
pub struct Slice {
    /// An axis, the first index along it, and the step.
    cuts: Vec<(usize, usize, i64)>,
}

impl Slice {
    pub fn along(axis: usize, start: usize, step: i64) -> Self {
        Self { cuts: vec![(axis, start, step)] }
    }
}

impl ViewOp for Slice {
    fn view(&self, inputs: &[View], shape: &[usize]) -> View {
        let cut = |view: View, &(axis, start, step): &(usize, usize, i64)| {
            view.step_slice(axis, start, step, shape[axis])
        };
        self.cuts.iter().fold(inputs[0].clone(), cut)
    }

    fn pins_axis(&self, axis: usize) -> bool {
        self.cuts.iter().any(|cut| cut.0 == axis)
    }
}
