//! The built-in ops, one file to a family. A new family is one file, and one line in the table.

mod algebra;
mod batch_norm;
mod cast;
pub(crate) mod composite;
mod concat;
mod constant;
mod cumsum;
mod curves;
mod dynamic;
pub(crate) mod elementwise;
mod gather;
mod gather_points;
mod integer;
mod integer_matmul;
mod matmul;
pub(crate) mod norm;
pub(crate) mod normce;
mod pad;
mod quantize;
pub(crate) mod reduce;
mod remap;
mod reshape;
mod scatter;
mod slice;
mod softmax;
mod split;
mod trilu;
mod view;

use crate::graph::{OpDef, Registry};

const GRAPHCORE: &str = "ai.graphcore";
const TILESCOPE: &str = "tilescope";

const FAMILIES: &[&[OpDef]] = &[
    batch_norm::OPS,
    cast::OPS,
    concat::OPS,
    constant::OPS,
    dynamic::OPS,
    elementwise::OPS,
    integer::OPS,
    gather::OPS,
    gather_points::OPS,
    integer_matmul::OPS,
    quantize::OPS,
    cumsum::OPS,
    matmul::OPS,
    norm::OPS,
    normce::OPS,
    pad::OPS,
    reduce::OPS,
    remap::OPS,
    reshape::OPS,
    scatter::OPS,
    slice::OPS,
    softmax::OPS,
    split::OPS,
    trilu::OPS,
];

/// A registry of all the built-in ops, to which more can be added.
pub fn registry() -> Registry {
    let mut registry = Registry::default();
    let curves = curves::CURVES.iter().map(|curve| &curve.def);
    for def in FAMILIES.iter().copied().flatten().chain(curves) {
        registry.register(*def).expect("the built-in table lists each version once");
    }
    registry
}
