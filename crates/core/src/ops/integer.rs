//! Elementwise ops on the bits of integers, and division that rounds down.

use super::domains::TILESCOPE;
use super::elementwise::{A_B, build, numbers};
use crate::graph::{AttributeDef, AttributeKind, OpDef, Port, Rule, Site};
use crate::library::Function::{self, *};
use crate::numeric::DType;

const XOR: OpDef = OpDef::new("Xor", &[7], A_B, xor, "Whether just one holds.");

pub const OPS: &[OpDef] = &[
    OpDef::new(
        "BitwiseNot",
        &[18],
        &[Port::data("X")],
        |site| integers(site, BitNot),
        "Flips every bit.",
    ),
    OpDef::new("BitwiseAnd", &[18], A_B, |site| integers(site, BitAnd), "The bits that both have."),
    OpDef::new("BitwiseOr", &[18], A_B, |site| integers(site, BitOr), "The bits that either has."),
    OpDef::new(
        "BitwiseXor",
        &[18],
        A_B,
        |site| integers(site, BitXor),
        "The bits that just one has.",
    ),
    XOR,
    super::elementwise::legacy(XOR, &[1]),
    OpDef::new(
        "BitShift",
        &[11, 28],
        A_B,
        shift,
        "A's bits, moved by B. A signed A keeps its sign when moved right.",
    )
    .with(&[AttributeDef::required(
        "direction",
        AttributeKind::Text(&["LEFT", "RIGHT"]),
        "LEFT",
    )]),
    OpDef::new(
        "FloorDiv",
        &[1],
        A_B,
        |site| numbers(site, FloorDiv),
        "A / B, rounded down as Python's `//` is.",
    )
    .in_domain(TILESCOPE),
];

fn integers(site: &mut Site, function: Function) -> Rule {
    site.dtype_among(0, "an integer tensor", DType::is_integer)?;
    numbers(site, function)
}

fn shift(site: &mut Site) -> Rule {
    integers(site, if site.text("direction")? == "LEFT" { ShiftLeft } else { ShiftRight })
}

fn xor(site: &mut Site) -> Rule {
    site.dtype_among(0, "bool", |dtype| dtype == DType::Bool)?;
    build(site, BitXor, site.shared_dtype(0..2)?)
}
