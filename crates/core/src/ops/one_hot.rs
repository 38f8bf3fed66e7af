//! Ops that mark the places where an index is met.

use super::checks::{all_known, count_input, named_dtype, of_rank};
use super::elementwise::number_dtype;
use super::inlined::inline;
use super::term::Operand;
use crate::graph::{AttributeDef, AttributeKind, Dim, OpDef, Port, Rule, Site};
use crate::library::Function::{Equal, Less};
use crate::numeric::DType;
use crate::prelude::*;

const INPUT: &[Port] = &[Port::data("input")];
const LAST_AXIS: &[AttributeDef] = &[AttributeDef::int("axis", "-1")];
const HARDMAX: OpDef = OpDef::new(
    "Hardmax",
    &[13],
    INPUT,
    hardmax,
    "1 at the first largest value along an axis, else 0.",
);

pub const OPS: &[OpDef] = &[
    OpDef::new(
        "OneHot",
        &[9, 11, 28],
        &[Port::data("indices"), Port::sizing("depth"), Port::data("values")],
        one_hot,
        "A new axis with the second value at each index, and the first elsewhere.",
    )
    .with(LAST_AXIS),
    HARDMAX.with(LAST_AXIS),
    HARDMAX.revised(&[1, 11], INPUT).with(&[AttributeDef::int("axis", "1")]),
    OpDef::new("EyeLike", &[9, 22], INPUT, eye, "A matrix of that shape, with ones on a diagonal.")
        .with(&[AttributeDef::optional("dtype", AttributeKind::Type), AttributeDef::int("k", "0")]),
];

fn one_hot(site: &mut Site) -> Rule {
    site.result_dtype = site.dtype(2).ok();
    number_dtype(site, 0)?;
    let is_pair = !Dim::product(&site.dims(2)?).differs(&Dim::Known(2));
    ensure!(is_pair, "{}, but must have 2 elements", site.describe(2));
    let depth = count_input(site, 1, 0)?;
    let mut shape = site.dims(0)?;
    let axis = site.axis(site.int("axis")?, shape.len() + 1)?;
    shape.insert(axis, depth.into());
    inline(site, site.dtype(2)?, &shape, &|e, x| {
        let dtype = if e.dtype(x[0]) == DType::I32 { DType::I32 } else { DType::I64 };
        let mut indices = e.cast(x[0], dtype);
        // The first version has no negative indices.
        if site.version > 9 {
            indices = e.eval(indices.with(Less, 0.0).choose(indices + depth as f64, indices));
        }
        let indices = e.unsqueeze(indices, axis);
        let places = e.indices(DType::I32, depth, axis, shape.len());
        let values = e.reshape(x[2], &[2]);
        let [off, on] = e.parts(values, 0);
        Ok(e.eval(places.with(Equal, indices).choose(on, off)))
    })
}

fn hardmax(site: &mut Site) -> Rule {
    let shape = site.dims(0)?;
    let axis = site.axis(site.int("axis")?, shape.len())?;
    let dtype = site.float_dtype(0)?;
    inline(site, dtype, &shape, &|e, x| {
        let mut sizes = e.shape(x[0]);
        // Older versions work over all the axes from this one on.
        if site.version < 13 {
            let joined = sizes.split_off(axis).iter().product();
            sizes.push(joined);
        }
        let lines = e.reshape(x[0], &sizes);
        let winners = e.arg_max(lines, axis);
        let places = e.indices(DType::I32, sizes[axis], axis, sizes.len());
        Ok(e.map_as(Equal, &[places, winners], dtype))
    })
}

fn eye(site: &mut Site) -> Rule {
    let dtype = named_dtype(site, "dtype")?.unwrap_or(site.dtype(0)?);
    let shape = of_rank::<2>(site, 0)?;
    let diagonal = site.int("k")?;
    inline(site, dtype, &shape, &|e, _| {
        let sizes = all_known(&shape)?;
        let [rows, columns] = [0, 1].map(|axis| e.indices(DType::I32, sizes[axis], axis, 2));
        Ok(e.eval((columns - rows).with(Equal, diagonal.clamp(-1 << 30, 1 << 30) as f64)))
    })
}
