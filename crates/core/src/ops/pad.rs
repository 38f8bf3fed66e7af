use crate::graph::AttributeKind::Ints;
use crate::graph::{AttributeDef, Built, Dim, OpDef, Port, Rule, Site, ViewOp};
use crate::numeric::Array;
use crate::prelude::*;
use crate::tiles::View;

/// Reflecting or wrapping more often than this would make a view of too many blocks.
const MOST_LAPS: i64 = 64;

const MODE: AttributeDef =
    AttributeDef::text("mode", &["constant", "reflect", "edge", "wrap"], "constant");
const VALUE: AttributeDef = AttributeDef::float("value", "0");
const INPUTS: &[Port] = &[
    Port::data("data"),
    Port::sizing("pads"),
    Port::data("constant_value").optional(),
    Port::sizing("axes").optional(),
];
const PAD: OpDef = OpDef::new(
    "Pad",
    &[18, 19, 21, 23, 24, 25],
    INPUTS,
    pad,
    "Adds or removes elements at both ends of each axis.",
)
.with(&[MODE]);

pub const OPS: &[OpDef] = &[
    PAD,
    PAD.revised(&[11, 13], INPUTS.split_at(3).0),
    PAD.revised(&[2], INPUTS.split_at(1).0).with(&[
        AttributeDef::required("pads", Ints, "[1, 1]"),
        MODE,
        VALUE,
    ]),
    PAD.revised(&[1], INPUTS.split_at(1).0).with(&[
        AttributeDef::required("paddings", Ints, "[1, 1]"),
        MODE,
        VALUE,
    ]),
];

fn pad(site: &mut Site) -> Rule {
    let (dtype, mut shape) = (site.dtype(0)?, site.dims(0)?);
    let pads =
        site.ints_from(if site.version == 1 { "paddings" } else { "pads" }, 1)?.unwrap_or_default();
    let axes = site.ints_from("axes", 3)?.unwrap_or_else(|| (0..shape.len() as i64).collect());
    ensure!(
        pads.len() == 2 * axes.len(),
        "it has {} pads, but needs two for each of {} axes",
        pads.len(),
        axes.len()
    );
    let mode = match site.text("mode")?.as_str() {
        "reflect" => Mode::Reflect,
        "edge" => Mode::Edge,
        "wrap" => Mode::Wrap,
        _ => Mode::Constant,
    };
    site.default_input(2, Array::scalar(dtype, f64::from(site.float("value").unwrap_or(0.0))));
    site.require_scalar(2)?;
    ensure!(site.dtype(2)? == dtype, "{}, but {}", site.describe(0), site.describe(2));

    let mut ends = Vec::new();
    for (index, axis) in site.axes(&axes, shape.len())?.into_iter().enumerate() {
        let [before, after] =
            [pads[index], pads[axes.len() + index]].map(|pad| pad.clamp(-(1 << 40), 1 << 40));
        if let (Some(length), true) =
            (shape[axis].known(), mode != Mode::Constant && before.max(after) > 0)
        {
            let kept = length + before.min(0) + after.min(0);
            ensure!(kept > 0, "axis {axis} has no elements left to repeat");
            let within_limit =
                mode == Mode::Edge || kept == 1 || before.max(after) <= MOST_LAPS * kept;
            ensure!(
                within_limit,
                "padding axis {axis} is past the limit of {MOST_LAPS} times its length"
            );
        }
        shape[axis] = shape[axis].plus(&Dim::Known(before + after));
        ends.extend(((before, after) != (0, 0)).then_some((axis, before, after)));
    }
    Ok(Built::new(Pad { mode, ends }, dtype, shape))
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Mode {
    Constant,
    Reflect,
    Edge,
    Wrap,
}

#[derive(Debug)]
struct Pad {
    mode: Mode,
    /// An axis, and how many elements it gains before and after.
    ends: Vec<(usize, i64, i64)>,
}

impl Pad {
    /// The piece of the endless padded axis that starts at index `at`: where it starts in the
    /// axis, or `None` for the constant; its step; and its length.
    fn piece(&self, at: i64, length: i64) -> (Option<i64>, i64, i64) {
        let edge = at.min(length - 1).max(0);
        match self.mode {
            _ if (0..length).contains(&at) => (Some(at), 1, length - at),
            Mode::Wrap if length > 1 => {
                (Some(at.rem_euclid(length)), 1, length - at.rem_euclid(length))
            }
            Mode::Reflect if length > 1 => match (at.rem_euclid(2 * length - 2), 2 * length - 2) {
                (phase, _) if phase < length - 1 => (Some(phase), 1, length - 1 - phase),
                (phase, period) => (Some(period - phase), -1, period - phase),
            },
            mode => {
                ((mode != Mode::Constant).then_some(edge), 0, if at < 0 { -at } else { i64::MAX })
            }
        }
    }
}

impl ViewOp for Pad {
    fn view(&self, inputs: &[View], shape: &[usize]) -> View {
        self.ends.iter().fold(inputs[0].clone(), |view, &(axis, before, after)| {
            let length = view.shape()[axis] as i64;
            let first = (-before).clamp(0, length);
            let kept =
                view.slice(axis, first as usize..(length + after).clamp(first, length) as usize);
            let (mut parts, mut at) = (Vec::new(), -before.max(0));
            let end = at + shape[axis] as i64;
            while at < end {
                let (start, step, count) = self.piece(at, kept.shape()[axis] as i64);
                let mut part_shape = kept.shape().to_vec();
                part_shape[axis] = count.min(end - at) as usize;
                parts.push(match start {
                    Some(start) => kept.step_slice(axis, start as usize, step, part_shape[axis]),
                    None => inputs[1].reshape(&[]).broadcast(&part_shape),
                });
                at += part_shape[axis] as i64;
            }
            View::concat(&parts, axis)
        })
    }

    fn pins_axis(&self, axis: usize) -> bool {
        self.ends.iter().any(|ends| ends.0 == axis)
    }
}
