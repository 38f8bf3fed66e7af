//! The built-in ops, one file to a family. A new family is one file, and one line in the table.

mod algebra;
mod attention;
pub(crate) mod batch_norm;
mod blocks;
mod by_lines;
pub(crate) mod cache;
mod cast;
mod checks;
pub(crate) mod collective;
pub(crate) mod composite;
pub(crate) mod concat;
mod constant;
mod cumsum;
mod curves;
mod determinant;
mod domains;
mod dynamic;
mod einsum;
pub(crate) mod elementwise;
mod filters;
mod fourier;
pub(crate) mod fused;
mod gates;
mod gather;
mod gather_points;
mod gguf;
mod indexed;
mod inlined;
mod integer;
mod integer_matmul;
mod linear_attention;
mod loss;
mod matmul;
mod microsoft;
pub(crate) mod norm;
mod normalise;
pub(crate) mod normce;
mod one_hot;
mod pack;
mod packed;
mod pad;
mod patches;
mod popart;
mod poptransformer;
mod quantize;
mod recurrent;
pub(crate) mod reduce;
mod remap;
mod reshape;
mod resize;
mod roi_align;
mod rotary;
mod sample;
mod scan;
mod scatter;
mod slice;
pub(crate) mod softmax;
mod split;
pub(crate) mod stash;
mod term;
mod top_k;
mod trilu;
mod view;
pub(crate) mod window;

use crate::graph::{OpDef, Registry};

const FAMILIES: &[&[OpDef]] = &[
    attention::OPS,
    batch_norm::OPS,
    blocks::OPS,
    cache::OPS,
    cast::OPS,
    concat::OPS,
    constant::OPS,
    cumsum::OPS,
    determinant::OPS,
    dynamic::OPS,
    einsum::OPS,
    elementwise::OPS,
    filters::OPS,
    fourier::OPS,
    gates::OPS,
    gather::OPS,
    gather_points::OPS,
    gguf::OPS,
    indexed::OPS,
    integer::OPS,
    integer_matmul::OPS,
    linear_attention::OPS,
    loss::OPS,
    matmul::OPS,
    microsoft::grouped_attention::OPS,
    microsoft::multi_head::OPS,
    microsoft::norms::OPS,
    microsoft::rotary::OPS,
    norm::OPS,
    normalise::OPS,
    normce::OPS,
    one_hot::OPS,
    pack::OPS,
    packed::OPS,
    pad::OPS,
    patches::OPS,
    popart::OPS,
    poptransformer::OPS,
    quantize::OPS,
    recurrent::OPS,
    reduce::OPS,
    remap::OPS,
    reshape::OPS,
    resize::OPS,
    roi_align::OPS,
    rotary::OPS,
    sample::OPS,
    scatter::OPS,
    slice::OPS,
    softmax::OPS,
    split::OPS,
    top_k::OPS,
    trilu::OPS,
    window::convolution::OPS,
    window::integer_convolution::OPS,
    window::pool::OPS,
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
