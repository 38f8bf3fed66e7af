//! Functions of one number. Each entry is a whole op: its signature, value, slope and cost.

use super::domains::TILESCOPE;
use super::elementwise::{X, build, number_dtype};
use crate::graph::{AttributeDef, OpDef, Rule, Site};
use crate::library::Function::{self, *};
use crate::library::{self, Formula};
use crate::prelude::*;
use core::f64::consts::{LN_2, LN_10};
use libm::{cos, cosh, exp, expm1, hypot, log1p, sinh, sqrt, tanh};

const ALPHA_ONE: &[AttributeDef] = &[AttributeDef::float("alpha", "1")];
const SELU: &[AttributeDef] =
    &[AttributeDef::float("alpha", "1.6732632"), AttributeDef::float("gamma", "1.050701")];
const SLOPE_AND_MIDDLE: &[AttributeDef] =
    &[AttributeDef::float("alpha", "0.2"), AttributeDef::float("beta", "0.5")];

pub const CURVES: &[Entry] = &[
    curve("Tan", &[7, 22], "The tangent.")
        .is(|x, _| libm::tan(x), |x, _| 1.0 / (cos(x) * cos(x)))
        .costs(Sin, &[Div]),
    curve("Asin", &[7, 22], "The inverse of the sine.")
        .is(|x, _| libm::asin(x), |x, _| 1.0 / sqrt(1.0 - x * x))
        .costs(Sin, &[]),
    curve("Acos", &[7, 22], "The inverse of the cosine.")
        .is(|x, _| libm::acos(x), |x, _| -1.0 / sqrt(1.0 - x * x))
        .costs(Cos, &[]),
    curve("Atan", &[7, 22], "The inverse of the tangent.")
        .is(|x, _| libm::atan(x), |x, _| 1.0 / (1.0 + x * x))
        .costs(Tanh, &[Sin]),
    curve("Sinh", &[9, 22], "The hyperbolic sine.")
        .is(|x, _| sinh(x), |x, _| cosh(x))
        .costs(Exp, &[Reciprocal, Sub, Mul]),
    curve("Cosh", &[9, 22], "The hyperbolic cosine.")
        .is(|x, _| cosh(x), |x, _| sinh(x))
        .costs(Exp, &[Reciprocal, Add, Mul]),
    curve("Asinh", &[9, 22], "The inverse of Sinh.")
        .is(|x, _| libm::asinh(x), |x, _| 1.0 / hypot(x, 1.0))
        .costs(Log, &[Mul, Add, Sqrt, Add]),
    curve("Acosh", &[9, 22], "The inverse of Cosh.")
        .is(|x, _| libm::acosh(x), |x, _| 1.0 / sqrt(x * x - 1.0))
        .costs(Log, &[Mul, Sub, Sqrt, Add]),
    curve("Atanh", &[9, 22], "The inverse of Tanh.")
        .is(|x, _| libm::atanh(x), |x, _| 1.0 / (1.0 - x * x))
        .costs(Log, &[Add, Sub, Div, Mul]),
    curve("Log1p", &[29], "log(1 + X), which keeps its digits near 0.")
        .is(|x, _| log1p(x), |x, _| 1.0 / (1.0 + x))
        .costs(Log, &[Add, Sub, Div]),
    curve("Expm1", &[29], "exp(X) - 1, which keeps its digits near 0.")
        .is(|x, _| expm1(x), |x, _| exp(x))
        .costs(Exp, &[Tanh, Add, Mul]),
    curve("LeakyRelu", &[1, 6, 16], "X, or alpha × X where it is negative.")
        .with(&[AttributeDef::float("alpha", "0.01")])
        .is(|x, [a, _]| if x < 0.0 { a * x } else { x }, |x, [a, _]| if x > 0.0 { 1.0 } else { a })
        .costs(Relu, &[Mul]),
    curve("ThresholdedRelu", &[10, 22], "X where it is above alpha, else 0.")
        .with(ALPHA_ONE)
        .is(|x, [a, _]| if x > a { x } else { 0.0 }, |x, [a, _]| f64::from(x > a))
        .costs(Relu, &[Greater]),
    curve("Elu", &[1, 6, 22], "X, or alpha × (exp(X) - 1) where it is negative.")
        .with(ALPHA_ONE)
        .is(|x, [a, _]| elu(x, a), |x, [a, _]| elu_slope(x, a))
        .costs(Relu, &[Exp, Sub, Mul]),
    curve("Selu", &[1, 6, 22], "gamma × Elu.")
        .with(SELU)
        .is(|x, [a, gamma]| gamma * elu(x, a), |x, [a, gamma]| gamma * elu_slope(x, a))
        .costs(Relu, &[Exp, Sub, Mul, Mul]),
    curve("Celu", &[12, 28], "X, or alpha × (exp(X / alpha) - 1) where it is negative.")
        .with(ALPHA_ONE)
        .is(
            |x, [a, _]| if x > 0.0 { x } else { a * expm1(x / a) },
            |x, [a, _]| if x > 0.0 { 1.0 } else { exp(x / a) },
        )
        .costs(Relu, &[Mul, Exp, Sub, Mul]),
    curve("HardSigmoid", &[1, 6, 22], "alpha × X + beta, limited to [0, 1].")
        .with(SLOPE_AND_MIDDLE)
        .is(|x, [a, b]| (a * x + b).clamp(0.0, 1.0), |x, [a, b]| a * ramp_slope(a * x + b))
        .costs(Sigmoid, &[]),
    curve("HardSwish", &[14, 22], "X times X / 6 + 0.5, with that limited to [0, 1].")
        .is(
            |x, _| x * (x / 6.0 + 0.5).clamp(0.0, 1.0),
            |x, _| if x.abs() < 3.0 { x / 3.0 + 0.5 } else { f64::from(x > 0.0) },
        )
        .costs(Relu, &[Add, Min, Mul, Mul]),
    curve("Swish", &[24], "X × Sigmoid(alpha × X).")
        .with(ALPHA_ONE)
        .is(
            |x, [a, _]| x * sigmoid(a * x),
            |x, [a, _]| sigmoid(a * x) * (1.0 + a * x * sigmoid(-a * x)),
        )
        .costs(Relu, &[Sigmoid, Mul]),
    curve("Softplus", &[1, 22], "log(1 + exp(X)).")
        .is(|x, _| softplus(x), |x, _| sigmoid(x))
        .costs(Relu, &[Exp, Add, Log, Add]),
    curve("Mish", &[18, 22], "X × Tanh(Softplus(X)).")
        .is(
            |x, _| x * tanh(softplus(x)),
            |x, _| tanh(softplus(x)) + x * sigmoid(x) / libm::pow(cosh(softplus(x)), 2.0),
        )
        .costs(Relu, &[Exp, Add, Log, Tanh, Mul]),
    curve("Softsign", &[1, 22], "X / (1 + Abs(X)).")
        .is(|x, _| x / (1.0 + x.abs()), |x, _| libm::pow(1.0 + x.abs(), -2.0))
        .costs(Sign, &[Add, Div]),
    curve("Shrink", &[9], "0 within `lambd` of 0, and elsewhere X moved toward 0 by `bias`.")
        .with(&[AttributeDef::float("bias", "0"), AttributeDef::float("lambd", "0.5")])
        .is(
            |x, [bias, edge]| if x.abs() > edge { x - bias * x.signum() } else { 0.0 },
            |x, [_, edge]| f64::from(x.abs() > edge),
        )
        .costs(Relu, &[Greater, Sign, Sub])
        .of_any_number(),
    curve("Log2", &[1], "The logarithm to base 2.")
        .is(|x, _| libm::log2(x), |x, _| 1.0 / (x * LN_2))
        .costs(Log, &[])
        .in_domain(TILESCOPE),
    curve("Log10", &[1], "The logarithm to base 10.")
        .is(|x, _| libm::log10(x), |x, _| 1.0 / (x * LN_10))
        .costs(Log, &[Mul])
        .in_domain(TILESCOPE),
    curve("Trunc", &[1], "Rounds toward 0.")
        .is(|x, _| libm::trunc(x), |_, _| 0.0)
        .costs(Floor, &[])
        .in_domain(TILESCOPE),
];

fn sigmoid(x: f64) -> f64 {
    Sigmoid.real([x, 0.0, 0.0])
}

fn softplus(x: f64) -> f64 {
    x.max(0.0) + log1p(exp(-x.abs()))
}

fn elu(x: f64, alpha: f64) -> f64 {
    if x > 0.0 { x } else { alpha * expm1(x) }
}

fn elu_slope(x: f64, alpha: f64) -> f64 {
    if x > 0.0 { 1.0 } else { alpha * exp(x) }
}

fn ramp_slope(x: f64) -> f64 {
    f64::from(0.0 < x && x < 1.0)
}

pub struct Entry {
    pub def: OpDef,
    formula: Formula,
}

type Shape = fn(f64, [f64; 2]) -> f64;

const fn curve(name: &'static str, versions: &'static [u32], summary: &'static str) -> Entry {
    let def = OpDef::new(name, versions, X, of_floats, summary);
    Entry {
        def,
        formula: Formula { name, value: |x, _| x, slope: |_, _| 1.0, like: Cast, more: &[] },
    }
}

impl Entry {
    /// Up to two float attributes, which the value and the slope are given in order.
    const fn with(self, attributes: &'static [AttributeDef]) -> Self {
        Self { def: self.def.with(attributes), ..self }
    }

    const fn is(self, value: Shape, slope: Shape) -> Self {
        Self { formula: Formula { value, slope, ..self.formula }, ..self }
    }

    /// See [`Formula::like`] and [`Formula::more`].
    const fn costs(self, like: Function, more: &'static [Function]) -> Self {
        Self { formula: Formula { like, more, ..self.formula }, ..self }
    }

    const fn in_domain(self, domain: &'static str) -> Self {
        Self { def: self.def.in_domain(domain), ..self }
    }

    const fn of_any_number(self) -> Self {
        Self { def: OpDef { shape_rule: of_numbers, ..self.def }, ..self }
    }
}

/// The curve of some op. `attribute` gives the value of each of its attributes in turn.
pub fn named(
    op_type: &str,
    mut attribute: impl FnMut(&AttributeDef) -> Rule<f32>,
) -> Rule<Function> {
    let entry = CURVES.iter().find(|entry| entry.def.op_type.eq_ignore_ascii_case(op_type));
    let entry = entry.ok_or_else(|| error!("`{op_type}` is not a function that it can apply"))?;
    let mut parameters = [0.0; 2];
    for (parameter, def) in parameters.iter_mut().zip(entry.def.attributes) {
        *parameter = attribute(def)?;
    }
    Ok(Curve(library::Curve::new(&entry.formula, parameters)))
}

fn of_floats(site: &mut Site) -> Rule {
    site.float_dtype(0)?;
    of_numbers(site)
}

fn of_numbers(site: &mut Site) -> Rule {
    let function = named(site.op_type(), |attribute| site.float(attribute.name))?;
    build(site, function, number_dtype(site, 0)?)
}
