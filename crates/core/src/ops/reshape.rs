//! Ops that show all of one tensor in another shape or order.

use crate::diagnostic::joined;
use crate::graph::AttributeKind::Ints;
use crate::graph::{
    AttributeDef, Built, Dim, OpDef, Port, Rule, Site, Stop, ViewOp, broadcast_dims,
};
use crate::prelude::*;
use crate::tiles::View;

const DATA: &[Port] = &[Port::data("data")];
const WITH_SHAPE: &[Port] = &[Port::data("data"), Port::sizing("shape")];
const RESHAPE: OpDef =
    OpDef::new("Reshape", &[5, 13], WITH_SHAPE, reshape, "Gives the same elements another shape.");
const SQUEEZE: OpDef = OpDef::new(
    "Squeeze",
    &[13, 21, 23, 24, 25],
    &[Port::data("data"), Port::sizing("axes").optional()],
    squeeze,
    "Removes axes of length 1.",
);
const UNSQUEEZE: OpDef = OpDef::new(
    "Unsqueeze",
    &[13, 21, 23, 24, 25],
    &[Port::data("data"), Port::sizing("axes")],
    unsqueeze,
    "Inserts axes of length 1.",
);
const TILE: OpDef = OpDef::new(
    "Tile",
    &[6, 13],
    &[Port::data("input"), Port::sizing("repeats")],
    tile,
    "Repeats a whole tensor along each axis.",
);

pub const OPS: &[OpDef] = &[
    OpDef::new(
        "Identity",
        &[1, 13, 14, 16, 19, 21, 23, 24, 25],
        DATA,
        identity,
        "Passes a tensor on.",
    ),
    OpDef::new(
        "Detach",
        &[1],
        DATA,
        |site| Ok(Built::new(Detach, site.dtype(0)?, site.dims(0)?)),
        "Passes a tensor on, but not its gradient back.",
    )
    .in_domain(super::domains::GRAPHCORE),
    RESHAPE,
    RESHAPE.revised(&[1], DATA).with(&[AttributeDef::required("shape", Ints, "[-1]")]),
    RESHAPE
        .revised(&[14, 19, 21, 23, 24, 25], WITH_SHAPE)
        .with(&[AttributeDef::int("allowzero", "0")]),
    OpDef::new(
        "Flatten",
        &[1, 9, 11, 13, 21, 23, 24, 25],
        DATA,
        flatten,
        "Makes a matrix of the axes before and from an axis.",
    )
    .with(&[AttributeDef::int("axis", "1")]),
    SQUEEZE,
    SQUEEZE.revised(&[1, 11], DATA).with(&[AttributeDef::optional("axes", Ints)]),
    UNSQUEEZE,
    UNSQUEEZE.revised(&[1, 11], DATA).with(&[AttributeDef::required("axes", Ints, "[0]")]),
    OpDef::new(
        "Transpose",
        &[1, 13, 21, 23, 24, 25],
        DATA,
        transpose,
        "Reorders the axes; by default it reverses them.",
    )
    .with(&[AttributeDef::optional("perm", Ints)]),
    OpDef::new("Expand", &[8, 13], WITH_SHAPE, expand, "Broadcasts a tensor to a shape."),
    TILE,
    TILE.revised(&[1], &[Port::data("input"), Port::sizing("tiles"), Port::sizing("axis")]),
];

pub fn identity(site: &mut Site) -> Rule {
    Ok(Built::new(Reshape, site.dtype(0)?, site.dims(0)?))
}

pub fn reshape(site: &mut Site) -> Rule {
    let mut shape = match site.ints("shape")? {
        Some(sizes) => sizes.into_iter().map(Dim::Known).collect(),
        None => site.sizes(1)?,
    };
    let (asked, old) = (joined(&shape, ", "), site.dims(0).ok());
    let total = old.as_ref().map_or(Dim::Unknown, Dim::product);
    for (axis, size) in shape
        .iter_mut()
        .enumerate()
        .filter(|(_, size)| **size == Dim::Known(0) && !site.flag("allowzero"))
    {
        let copied = old.as_ref().map_or(Some(&Dim::Unknown), |old| old.get(axis));
        *size = copied
            .ok_or_else(|| {
                error!("the 0 in [{asked}] copies axis {axis}, but {}", site.describe(0))
            })?
            .clone();
    }
    let mut open = (0..shape.len()).filter(|&axis| shape[axis] == Dim::Known(-1));
    let (first_open, second_open) = (open.next(), open.next());
    ensure!(second_open.is_none(), "the shape [{asked}] has more than one -1");
    let mut fits = true;
    if let Some(axis) = first_open {
        shape[axis] = Dim::Known(1);
        let rest = Dim::product(&shape);
        shape[axis] = total.divided_by(&rest);
        fits = shape[axis].known().is_some() || total.known().is_none() || rest.known().is_none();
    }
    ensure!(
        fits && !Dim::product(&shape).differs(&total),
        "{}, whose {total} elements do not make [{asked}]",
        site.describe(0)
    );
    Ok(Built::new(Reshape, site.dtype(0)?, shape))
}

fn flatten(site: &mut Site) -> Rule {
    let (shape, axis) = (site.dims(0)?, site.int("axis")?);
    let axis = if axis == shape.len() as i64 { shape.len() } else { site.axis(axis, shape.len())? };
    Ok(Built::new(
        Reshape,
        site.dtype(0)?,
        [Dim::product(&shape[..axis]), Dim::product(&shape[axis..])],
    ))
}

fn squeeze(site: &mut Site) -> Rule {
    let (shape, one) = (site.dims(0)?, Dim::Known(1));
    let axes = match site.ints_from("axes", 1)? {
        Some(axes) if !axes.is_empty() => site.axes(&axes, shape.len())?,
        _ if shape.iter().any(|dim| dim.known().is_none()) => return Err(Stop::Unknown),
        _ => (0..shape.len()).filter(|&axis| shape[axis] == one).collect(),
    };
    for &axis in &axes {
        ensure!(
            !shape[axis].differs(&one),
            "axis {axis} does not have length 1: {}",
            site.describe(0)
        );
    }
    let kept = shape.into_iter().enumerate().filter(|(axis, _)| !axes.contains(axis));
    Ok(Built::new(Reshape, site.dtype(0)?, kept.map(|(_, dim)| dim).collect::<Vec<_>>()))
}

fn unsqueeze(site: &mut Site) -> Rule {
    let (mut shape, axes) = (site.dims(0)?, site.ints_from("axes", 1)?.unwrap_or_default());
    ensure!(
        axes.len() <= crate::limits::RANK,
        "{} axes is past the limit of {}",
        axes.len(),
        crate::limits::RANK
    );
    let mut axes = site.axes(&axes, shape.len() + axes.len())?;
    axes.sort_unstable();
    axes.into_iter().for_each(|axis| shape.insert(axis, Dim::Known(1)));
    Ok(Built::new(Reshape, site.dtype(0)?, shape))
}

fn transpose(site: &mut Site) -> Rule {
    let shape = site.dims(0)?;
    let order = site.ints("perm")?.unwrap_or_else(|| (0..shape.len() as i64).rev().collect());
    ensure!(
        order.len() == shape.len(),
        "`perm` is [{}], but {}",
        joined(&order, ", "),
        site.describe(0)
    );
    let order = site.axes(&order, shape.len())?;
    let shape: Vec<_> = order.iter().map(|&axis| shape[axis].clone()).collect();
    Ok(Built::new(Transpose { order }, site.dtype(0)?, shape))
}

fn expand(site: &mut Site) -> Rule {
    let asked = site.sizes(1)?;
    let shape = broadcast_dims(&site.dims(0)?, &asked);
    let shape = shape.ok_or_else(|| {
        error!("{}, which does not broadcast to [{}]", site.describe(0), joined(&asked, ", "))
    })?;
    Ok(Built::new(Expand, site.dtype(0)?, shape))
}

fn tile(site: &mut Site) -> Rule {
    let shape = site.dims(0)?;
    let repeats = if site.version == 1 {
        (1..3).try_for_each(|input| site.require_scalar(input))?;
        let [count, axis] =
            [site.constant(1)?, site.constant(2)?].map(|scalar| scalar.get(0).integer() as i64);
        let axis = site.axis(axis, shape.len())?;
        (0..shape.len()).map(|other| Dim::Known(if other == axis { count } else { 1 })).collect()
    } else {
        site.sizes(1)?
    };
    ensure!(
        repeats.len() == shape.len(),
        "its repeats are [{}], but {}",
        joined(&repeats, ", "),
        site.describe(0)
    );
    Ok(Built::new(
        Tile,
        site.dtype(0)?,
        shape.iter().zip(&repeats).map(|(dim, count)| dim.times(count)).collect::<Vec<_>>(),
    ))
}

#[derive(Debug)]
pub struct Reshape;

impl ViewOp for Reshape {
    fn view(&self, inputs: &[View], shape: &[usize]) -> View {
        inputs[0].reshape(shape)
    }
}

#[derive(Debug)]
pub struct Transpose {
    pub order: Vec<usize>,
}

impl Transpose {
    pub fn of_last_axes(rank: usize) -> Self {
        Self { order: (0..rank - 2).chain([rank - 1, rank - 2]).collect() }
    }
}

impl ViewOp for Transpose {
    fn view(&self, inputs: &[View], _: &[usize]) -> View {
        inputs[0].transpose(&self.order)
    }

    fn priority(&self) -> i32 {
        100
    }
}

#[derive(Debug)]
pub struct Expand;

impl ViewOp for Expand {
    fn view(&self, inputs: &[View], shape: &[usize]) -> View {
        inputs[0].broadcast(shape)
    }
}

#[derive(Debug)]
struct Tile;

impl ViewOp for Tile {
    fn view(&self, inputs: &[View], shape: &[usize]) -> View {
        let old = inputs[0].shape();
        let single: Vec<_> = old.iter().flat_map(|&size| [1, size]).collect();
        let repeated: Vec<_> =
            old.iter().zip(shape).flat_map(|(&old, &new)| [new / old, old]).collect();
        inputs[0].reshape(&single).broadcast(&repeated).reshape(shape)
    }
}

#[derive(Debug)]
pub struct Detach;

impl ViewOp for Detach {
    fn view(&self, inputs: &[View], _: &[usize]) -> View {
        inputs[0].clone()
    }

    fn stops_gradient(&self) -> bool {
        true
    }
}
