//! Fourier transforms, as products with a table of sines and cosines, which suits the matrix unit.

use super::checks::{
    count_input, known, of_least_rank, of_rank, optional_shape, real_input, shared_float,
    within_limit,
};
use super::inlined::inline;
use crate::graph::{AttributeDef, Dim, Emitter, OpDef, Port, Rule, Site, ValueId};
use crate::numeric::DType;
use crate::prelude::*;
use core::f64::consts::FRAC_PI_2;

const INPUTS: &[Port] =
    &[Port::data("input"), Port::sizing("dft_length").optional(), Port::sizing("axis").optional()];
const ATTRIBUTES: &[AttributeDef] = &[
    AttributeDef::int("inverse", "0"),
    AttributeDef::int("onesided", "0"),
    AttributeDef::int("axis", "1"),
];
const DFT: OpDef = OpDef::new(
    "DFT",
    &[20],
    INPUTS,
    whole,
    "The Fourier transform along an axis, as a matrix product.",
);

pub const OPS: &[OpDef] = &[
    DFT.with(ATTRIBUTES.split_at(2).0),
    DFT.revised(&[17], INPUTS.split_at(2).0).with(ATTRIBUTES),
    OpDef::new(
        "STFT",
        &[17],
        &[
            Port::data("signal"),
            Port::sizing("frame_step"),
            Port::data("window").optional(),
            Port::sizing("frame_length").optional(),
        ],
        by_frame,
        "The Fourier transform of each windowed frame of a signal.",
    )
    .with(&[AttributeDef::int("onesided", "1")]),
];

/// The cosine and sine of `step / steps` of a turn. They are exact at each quarter.
fn turned(step: u64, steps: u64) -> [f64; 2] {
    let quarters = step % steps * 4;
    let (sin, cos) = libm::sincos(FRAC_PI_2 * (quarters % steps) as f64 / steps as f64);
    [[cos, sin], [-sin, cos], [-cos, -sin], [sin, -cos]][(quarters / steps) as usize]
}

#[derive(Clone, Copy)]
struct Transform {
    length: usize,
    is_inverse: bool,
    /// The spectrum is that of a real signal, and only its first half is held.
    is_one_sided: bool,
}

impl Transform {
    /// `parts` is the input's last axis: 1 for real numbers, and 2 for complex ones.
    fn of(site: &Site, length: usize, parts: &Dim) -> Rule<Self> {
        let transform =
            Self { length, is_inverse: site.flag("inverse"), is_one_sided: site.flag("onesided") };
        let (allowed, need) = match (transform.is_one_sided, transform.is_inverse) {
            (true, false) => (1..=1, "1, as a one-sided spectrum needs a real signal"),
            _ => (1..=2, "1 or 2"),
        };
        let fits = parts.known().is_none_or(|parts| allowed.contains(&parts));
        ensure!(fits, "{}, whose last axis must have length {need}", site.describe(0));
        Ok(transform)
    }

    /// The result's last two axes.
    fn result(self) -> [usize; 2] {
        match (self.is_one_sided, self.is_inverse) {
            (true, false) => [self.length / 2 + 1, 2],
            (true, true) => [self.length, 1],
            _ => [self.length, 2],
        }
    }

    /// What one part of an input's element adds to one part of a result's.
    fn weight(self, [from, from_part]: [usize; 2], [to, to_part]: [usize; 2]) -> f64 {
        let [cos, sin] = turned(from as u64 * to as u64, self.length as u64);
        let sin = if self.is_inverse { sin } else { -sin };
        let weight = [[cos, sin], [-sin, cos]][from_part][to_part];
        let has_twin = self.is_one_sided && from != 0 && 2 * from != self.length;
        let scale = if has_twin { 2.0 } else { 1.0 } / self.length as f64;
        if self.is_inverse { weight * scale } else { weight }
    }

    /// Along the last axis but one. Elements past the transform's length are left out.
    fn apply(self, e: &mut Emitter, x: ValueId) -> ValueId {
        let mut outer = e.shape(x);
        let axis = outer.len() - 2;
        let most =
            if self.is_one_sided && self.is_inverse { self.length / 2 + 1 } else { self.length };
        let used = outer[axis].min(most);
        let parts = outer[axis + 1];
        outer.truncate(axis);
        let x = e.fitted(x, axis, used);
        let x = e.widened(x);
        let rows = e.reshape(x, &[outer.iter().product(), used * parts]);
        let [bins, sides] = self.result();
        let table = e.table(e.dtype(x), &[used * parts, bins * sides], move |at| {
            let row = at / (bins * sides);
            self.weight([row / parts, row % parts], [at / sides % bins, at % sides])
        });
        let spectra = e.matmul(rows, table);
        e.reshape(spectra, &[outer, vec![bins, sides]].concat())
    }
}

fn whole(site: &mut Site) -> Rule {
    let mut shape = of_least_rank(site, 0, 2)?;
    let last = shape.len() - 1;
    let axis =
        if site.has(2) { real_input(site, 2)? as i64 } else { site.int("axis").unwrap_or(-2) };
    let axis = site.axis(axis, shape.len())?;
    ensure!(axis < last, "its axis cannot be the last, which holds the parts of each number");
    let length = match site.has(1) {
        true => count_input(site, 1, 1)? as i64,
        false if site.flag("inverse") && site.flag("onesided") => {
            2 * (known(&shape[axis])? as i64 - 1)
        }
        false => known(&shape[axis])? as i64,
    };
    let transform = Transform::of(site, within_limit("its length", length, 1)?, &shape[last])?;
    [shape[axis], shape[last]] = transform.result().map(Dim::from);
    inline(site, site.float_dtype(0)?, &shape, &|e, x| {
        let signals = e.move_axis(x[0], axis, last - 1);
        let spectra = transform.apply(e, signals);
        Ok(e.move_axis(spectra, last - 1, axis))
    })
}

fn by_frame(site: &mut Site) -> Rule {
    let [batch, samples, parts] = of_rank(site, 0)?;
    let samples = known(&samples)?;
    let step = count_input(site, 1, 1)?;
    let length = match (site.has(3), site.has(2)) {
        (true, _) => count_input(site, 3, 1)?,
        (false, true) => known(&of_rank::<1>(site, 2)?[0])?,
        (false, false) => samples,
    };
    ensure!(
        (1..=samples).contains(&length),
        "a frame has {length} samples, but {}",
        site.describe(0)
    );
    optional_shape(site, 2, &[length.into()])?;
    let transform = Transform::of(site, length, &parts)?;
    let frames = (samples - length) / step + 1;
    let shape = [batch, frames.into(), transform.result()[0].into(), 2.into()];
    inline(site, shared_float(site, &[0, 2])?, &shape, &|e, x| {
        let starts = e.indices(DType::I32, frames, 0, 2);
        let offsets = e.indices(DType::I32, length, 0, 1);
        let places = e.eval(starts * step as f64 + offsets);
        let mut framed = e.gather(x[0], places, 1);
        if let Some(window) = x.optional(2) {
            let window = e.unsqueeze(window, 1);
            framed = e.times(framed, window);
        }
        Ok(transform.apply(e, framed))
    })
}
