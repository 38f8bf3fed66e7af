//! Norms with no learnt scale: by mean and variance, by length, and over neighbouring channels.

use super::checks::{of_least_rank, positive};
use super::elementwise::X;
use super::inlined::inline;
use super::term::Operand;
use crate::graph::{AttributeDef, AttributeKind, Emitter, OpDef, Rule, Site, ValueId};
use crate::library::Function::{Abs, Equal, Pow, Sqrt};
use crate::library::reduce::Operation;
use crate::prelude::*;

const AXES: AttributeDef = AttributeDef::optional("axes", AttributeKind::Ints);
const MEAN_VARIANCE: OpDef = OpDef::new(
    "MeanVarianceNormalization",
    &[29],
    X,
    mean_variance,
    "X less its mean, over its deviation plus epsilon. The axes are 0, 2 and 3 by default.",
)
.with(&[AXES, AttributeDef::float("epsilon", "1e-9")]);

pub const OPS: &[OpDef] = &[
    MEAN_VARIANCE,
    MEAN_VARIANCE.revised(&[9, 13], X).with(&[AXES]),
    OpDef::new(
        "LpNormalization",
        &[1, 22],
        X,
        by_length,
        "Divides by the 1-norm or the 2-norm along an axis, unless that is 0.",
    )
    .with(&[AttributeDef::int("axis", "-1"), AttributeDef::int("p", "2")]),
    OpDef::new("LRN", &[1, 13], X, local, "Divides by a power of the squares of nearby channels.")
        .with(&[
            AttributeDef::required("size", AttributeKind::Int, "3"),
            AttributeDef::float("alpha", "0.0001"),
            AttributeDef::float("beta", "0.75"),
            AttributeDef::float("bias", "1"),
        ]),
];

fn mean_variance(site: &mut Site) -> Rule {
    let shape = site.dims(0)?;
    let mut axes = site.axes(&site.ints("axes")?.unwrap_or(vec![0, 2, 3]), shape.len())?;
    if axes.is_empty() {
        axes.extend(0..shape.len());
    }
    axes.sort_unstable();
    let epsilon = f64::from(site.float("epsilon").unwrap_or(1e-9));
    inline(site, site.float_dtype(0)?, &shape, &|e, x| {
        let x = e.widened(x[0]);
        let mean = e.mean(x, &axes);
        let centred = e.eval(x - mean);
        let variance = e.mean_square(centred, &axes);
        Ok(e.eval(centred / (variance.then(Sqrt) + epsilon)))
    })
}

fn unless_zero(e: &mut Emitter, x: ValueId, divisor: ValueId) -> ValueId {
    e.eval(x / divisor.with(Equal, 0.0).choose(1.0, divisor))
}

fn by_length(site: &mut Site) -> Rule {
    let shape = site.dims(0)?;
    let axes = [site.axis(site.int("axis")?, shape.len())?];
    let power = site.int("p")?;
    ensure!(matches!(power, 1 | 2), "`p` is {power}, but must be 1 or 2");
    inline(site, site.float_dtype(0)?, &shape, &|e, x| {
        // Scaled first, so that no square overflows or vanishes.
        let x = e.widened(x[0]);
        let sizes = e.map(Abs, &[x]);
        let largest = e.reduce(Operation::Max, sizes, &axes);
        let largest = e.exponent_shift(largest);
        let x = unless_zero(e, x, largest);
        if power == 1 {
            let sizes = e.map(Abs, &[x]);
            let length = e.sum(sizes, &axes);
            return Ok(unless_zero(e, x, length));
        }
        let squares = e.reduce(Operation::SumOfSquares, x, &axes);
        Ok(e.eval(x / squares.with(Equal, 0.0).choose(1.0, squares).then(Sqrt)))
    })
}

fn local(site: &mut Site) -> Rule {
    let size = positive(site, "size")?;
    let [alpha, beta, bias] = [site.float("alpha")?, site.float("beta")?, site.float("bias")?];
    inline(site, site.float_dtype(0)?, &of_least_rank(site, 0, 2)?, &|e, x| {
        let x = e.widened(x[0]);
        let channels = e.shape(x)[1];
        let ends = [(size - 1) / 2, size / 2].map(|reach| reach.min(channels - 1));
        let squares = e.times(x, x);
        let squares = e.padded(squares, 1, ends);
        let sums = window_sums(e, squares, 1 + ends[0] + ends[1], channels);
        let base = sums * (f64::from(alpha) / size as f64) + f64::from(bias);
        Ok(e.eval(x * base.with(Pow, -f64::from(beta))))
    })
}

/// The first `count` sums of `size` neighbouring channels, made of sums whose spans double.
fn window_sums(e: &mut Emitter, mut spans: ValueId, size: usize, count: usize) -> ValueId {
    let mut parts = Vec::new();
    for span in (0..=size.ilog2()).map(|step| 1 << step) {
        if size & span != 0 {
            let start = size & (span - 1);
            parts.push(e.slice(spans, 1, start..start + count));
        }
        if 2 * span <= size {
            let length = e.shape(spans)[1];
            let pair = [0..length - span, span..length].map(|range| e.slice(spans, 1, range));
            spans = e.eval(pair[0] + pair[1]);
        }
    }
    parts[1..].iter().fold(parts[0], |sum, &part| e.eval(sum + part))
}
