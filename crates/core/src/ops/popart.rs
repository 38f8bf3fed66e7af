//! PopART's own ops that are plain uses of others.

use super::checks::{
    as_dims, integer_dtype, known, named_dtype, of_least_rank, positive, require_shape,
    shared_float, within_limit,
};
use super::curves;
use super::domains::GRAPHCORE;
use super::elementwise::{broadcast_inputs, build};
use super::inlined::inline;
use super::reshape::Reshape;
use super::slice::Slice;
use super::term::{Operand, Term};
use crate::graph::AttributeKind::{Int, Ints, Type};
use crate::graph::{AttributeDef, Built, Dim, Emitter, OpDef, Port, Rule, Site, ValueId};
use crate::library::Function::{self, Add, Gelu, GeluTanh, Mod};
use crate::numeric::{DType, TensorType};
use crate::prelude::*;

const X: &[Port] = &[Port::data("x")];
const WINDOWED: &[Port] = &[Port::data("x"), Port::data("index"), Port::data("y")];
const WINDOW: &[AttributeDef] = &[
    AttributeDef::required("axes", Ints, "[0]"),
    AttributeDef::required("sizes", Ints, "[1]"),
    AttributeDef::int("noOverlap", "0"),
];

const fn op(
    op_type: &'static str,
    inputs: &'static [Port],
    rule: fn(&mut Site) -> Rule,
    summary: &'static str,
) -> OpDef {
    OpDef::new(op_type, &[1], inputs, rule, summary).in_domain(GRAPHCORE)
}

pub const OPS: &[OpDef] = &[
    op(
        "DynamicSlice",
        WINDOWED.split_at(2).0,
        read_window,
        "A window from a computed index, which wraps round the end.",
    )
    .with(WINDOW),
    op(
        "DynamicUpdate",
        WINDOWED,
        |site| write_window(site, None),
        "x with such a window replaced by y.",
    )
    .with(WINDOW),
    op(
        "DynamicAdd",
        WINDOWED,
        |site| write_window(site, Some(Add)),
        "x with y added to such a window.",
    )
    .with(WINDOW),
    op(
        "DynamicZero",
        WINDOWED.split_at(2).0,
        |site| write_window(site, None),
        "x with zeros in such a window.",
    )
    .with(WINDOW),
    op("Slice", X, super::slice::slice, "As ONNX's, with attributes for its other inputs.").with(
        &[
            AttributeDef::required("starts", Ints, "[0]"),
            AttributeDef::required("ends", Ints, "[1]"),
            AttributeDef::optional("axes", Ints),
            AttributeDef::optional("steps", Ints),
        ],
    ),
    op("Reshape", X, super::reshape::reshape, "As ONNX's, with the shape as an attribute.")
        .with(&[AttributeDef::required("shape", Ints, "[-1]")]),
    op("Gelu", X, |site| mapped(site, GeluTanh), "Gelu in its form with tanh."),
    op("GeluErf", X, |site| mapped(site, Gelu), "The exact Gelu."),
    op("Swish", X, |site| mapped(site, curves::named("Swish", |_| Ok(1.0))?), "x × Sigmoid(x)."),
    op("Scale", X, |site| weighted(site, &["scale"]), "scale × x.")
        .with(&[AttributeDef::float("scale", "1")]),
    op(
        "ScaledAdd",
        &[Port::data("a"), Port::data("b")],
        |site| weighted(site, &["scale0", "scale1"]),
        "scale0 × a + scale1 × b.",
    )
    .with(&[AttributeDef::float("scale0", "1"), AttributeDef::float("scale1", "1")]),
    op(
        "GroupedGather",
        &[Port::data("data"), Port::data("indices")],
        grouped_gather,
        "Gather, with axis 0 shared by the data and the indices if there are several groups.",
    )
    .with(&[AttributeDef::int("axis", "0"), AttributeDef::int("group_size", "1")]),
    op("Subsample", X, subsample, "Every so many elements along each axis.")
        .with(&[AttributeDef::required("strides", Ints, "[2]")]),
    op("Reverse", X, reverse, "Flips some axes.").with(&[AttributeDef::required(
        "dimensions",
        Ints,
        "[0]",
    )]),
    op("Init", &[], init, "A new tensor of zeros.").with(&[
        AttributeDef::required("shape", Ints, "[1]"),
        AttributeDef::required("data_type", Type, "1"),
        AttributeDef::int("init_type", "1"),
        AttributeDef::optional("tensor_type", Int),
        AttributeDef::optional("batch_axis", Int),
    ]),
    op("Nop", X, pass_on, "Passes a tensor on."),
    op("PrintTensor", X, pass_on, "Passes a tensor on, and prints nothing.").with_any_attribute(),
];

fn pass_on(site: &mut Site) -> Rule {
    Ok(Built::new(Reshape, site.dtype(0)?, site.dims(0)?))
}

fn mapped(site: &mut Site, function: Function) -> Rule {
    build(site, function, site.float_dtype(0)?)
}

fn weighted(site: &mut Site, weights: &[&str]) -> Rule {
    let dtype = shared_float(site, &[0, 1])?;
    let shape = broadcast_inputs(site)?;
    inline(site, dtype, &shape, &|e, x| {
        let term = |input: usize| Rule::Ok(x[input] * f64::from(site.float(weights[input])?));
        let sum = (1..weights.len())
            .try_fold(term(0)?, |sum: Term, input| Rule::Ok(sum + term(input)?))?;
        Ok(e.eval(sum))
    })
}

fn list(site: &Site, attribute: &str) -> Rule<Vec<i64>> {
    Ok(site.ints(attribute)?.unwrap_or_default())
}

fn init(site: &mut Site) -> Rule {
    let dtype = named_dtype(site, "data_type")?.ok_or_else(|| error!("`data_type` is no type"))?;
    let sizes = list(site, "shape")?.into_iter().map(|size| within_limit("a size", size, 0));
    let shape = sizes.collect::<Rule<Vec<_>>>()?;
    inline(site, dtype, &as_dims(&shape), &|e, _| Ok(e.zeros(&TensorType::new(dtype, &*shape))))
}

fn subsample(site: &mut Site) -> Rule {
    let mut shape = site.dims(0)?;
    let strides = list(site, "strides")?.into_iter().map(|step| within_limit("a stride", step, 1));
    let strides = strides.collect::<Rule<Vec<_>>>()?;
    ensure!(strides.len() <= shape.len(), "it has too many `strides`: {}", site.describe(0));
    for (dim, &stride) in shape.iter_mut().zip(&strides).filter(|(_, stride)| **stride > 1) {
        *dim = known(dim)?.div_ceil(stride).into();
    }
    inline(site, site.dtype(0)?, &shape, &|e, x| {
        Ok(strides.iter().enumerate().fold(x[0], |x, (axis, &stride)| {
            e.step_slice(x, axis, 0, stride, e.shape(x)[axis].div_ceil(stride))
        }))
    })
}

fn reverse(site: &mut Site) -> Rule {
    let shape = site.dims(0)?;
    let axes = site.axes(&list(site, "dimensions")?, shape.len())?;
    inline(site, site.dtype(0)?, &shape, &|e, x| {
        let ty = e.ty(x[0]);
        let flip = |x, &axis: &usize| {
            e.emit("Slice", Slice::along(axis, ty.shape[axis] - 1, -1), &[x], &ty)
        };
        Ok(axes.iter().fold(x[0], flip))
    })
}

fn grouped_gather(site: &mut Site) -> Rule {
    integer_dtype(site, 1)?;
    let groups = positive(site, "group_size")?;
    let grouped = usize::from(groups > 1);
    let mut shape = of_least_rank(site, 0, 1 + grouped)?;
    let picks = of_least_rank(site, 1, grouped)?;
    let axis = site.axis(site.int("axis")?, shape.len())?;
    let leads = |dims: &[Dim]| !dims[0].differs(&groups.into());
    ensure!(
        groups == 1 || (axis > 0 && leads(&shape) && leads(&picks)),
        "axis 0 must hold its {groups} groups, and cannot be gathered: {}, and {}",
        site.describe(0),
        site.describe(1)
    );
    shape.splice(axis..=axis, picks[grouped..].iter().cloned());
    inline(site, site.dtype(0)?, &shape, &|e, x| {
        let tables = e.around(x[0], axis);
        let rows = e.reshape(x[1], &[groups, e.ty(x[1]).elements() / groups]);
        let rows = e.repeat_each(rows, 0, e.shape(tables)[0] / groups);
        Ok(e.gather_rows(tables, rows))
    })
}

/// Each axis of a window with its size, and the window's shape.
type Window = (Vec<(usize, usize)>, Vec<Dim>);

fn window(site: &Site) -> Rule<Window> {
    let mut shape = site.dims(0)?;
    let axes = site.axes(&list(site, "axes")?, shape.len())?;
    let sizes = list(site, "sizes")?;
    integer_dtype(site, 1)?;
    let agree =
        sizes.len() == axes.len() && !Dim::product(&site.dims(1)?).differs(&axes.len().into());
    ensure!(agree, "its `axes`, `sizes` and index differ in number: {}", site.describe(1));
    let mut cuts = Vec::new();
    for (axis, size) in axes.into_iter().zip(sizes) {
        let length = known(&shape[axis])? as i64;
        ensure!(
            (1..=length).contains(&size),
            "a window of {size} does not fit axis {axis}: {}",
            site.describe(0)
        );
        shape[axis] = Dim::Known(size);
        cuts.push((axis, size as usize));
    }
    Ok((cuts, shape))
}

/// For each cut: its axis, and the indices that it covers there.
fn covered(
    e: &mut Emitter,
    [x, index]: [ValueId; 2],
    cuts: &[(usize, usize)],
) -> Vec<(usize, ValueId)> {
    let starts = e.conform(index, &TensorType::new(DType::I32, [cuts.len()]));
    let indices = |(cut, &(axis, size)): (usize, &(usize, usize))| {
        let start = e.slice(starts, 0, cut..cut + 1);
        let steps = e.indices(DType::I32, size, 0, 1);
        let length = e.shape(x)[axis] as f64;
        (axis, e.eval((start + steps).with(Mod, length)))
    };
    cuts.iter().enumerate().map(indices).collect()
}

fn read_window(site: &mut Site) -> Rule {
    let (cuts, shape) = window(site)?;
    inline(site, site.dtype(0)?, &shape, &|e, x| {
        let covered = covered(e, [x[0], x[1]], &cuts);
        Ok(covered.into_iter().fold(x[0], |x, (axis, indices)| e.gather(x, indices, axis)))
    })
}

fn write_window(site: &mut Site, function: Option<Function>) -> Rule {
    let (cuts, shape) = window(site)?;
    let dtype = site.dtype(0)?;
    if site.has(2) {
        site.dtype_among(2, dtype.name(), |own| own == dtype)?;
        require_shape(site, 2, &shape)?;
    }
    inline(site, dtype, &site.dims(0)?, &|e, x| {
        let covered = covered(e, [x[0], x[1]], &cuts);
        // The window narrows an axis at a time, and is put back in the reverse order.
        let mut wholes = Vec::new();
        let mut old = x[0];
        for &(axis, indices) in &covered {
            wholes.push(old);
            old = e.gather(old, indices, axis);
        }
        let mut part = x.optional(2).unwrap_or_else(|| e.zeros(&e.ty(old)));
        part = function.map_or(part, |function| e.map(function, &[old, part]));
        for ((axis, indices), whole) in covered.into_iter().zip(wholes).rev() {
            let [tables, updates] = [whole, part].map(|operand| e.around(operand, axis));
            let rows = e.expand(indices, &e.shape(updates)[..2]);
            let written = e.scatter_rows(tables, rows, updates, None);
            part = e.reshape(written, &e.shape(whole));
        }
        Ok(part)
    })
}
