//! Ops that compute each element on its own, from operands that broadcast.

use super::composite::{Composite, Defined};
use super::reshape::{Reshape, identity};
use crate::graph::{
    Arithmetic, AttributeDef, AttributeKind, Backward, Built, Dim, Emitter, Gradients, Links,
    Lowering, Op, OpDef, Port, Rule, Site, Types, ValueId, broadcast_dims, trailing_links,
};
use crate::library::Function::{self, *};
use crate::library::elementwise::{follows_operand, map, map_in_place};
use crate::numeric::{Array, DType, Number, TensorType};
use crate::prelude::*;
use crate::tiles::View;
use core::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI};

pub const X: &[Port] = &[Port::data("X")];
pub const A_B: &[Port] = &[Port::data("A"), Port::data("B")];
pub const MANY: &[Port] = &[Port::data("data").repeated()];
pub const APPROXIMATE: &[AttributeDef] =
    &[AttributeDef::text("approximate", &["none", "tanh"], "none")];
/// Before opset 7, the second operand broadcasts only if asked to, and from a given axis.
const LEGACY: &[AttributeDef] =
    &[AttributeDef::int("broadcast", "0"), AttributeDef::optional("axis", AttributeKind::Int)];

const ADD: OpDef = OpDef::new("Add", &[7, 13, 14], A_B, |site| numbers(site, Add), "A + B.");
const SUB: OpDef = OpDef::new("Sub", &[7, 13, 14], A_B, |site| numbers(site, Sub), "A - B.");
const MUL: OpDef = OpDef::new("Mul", &[7, 13, 14], A_B, |site| numbers(site, Mul), "A × B.");
const DIV: OpDef = OpDef::new(
    "Div",
    &[7, 13, 14],
    A_B,
    |site| numbers(site, Div),
    "A / B. Integers round toward zero.",
);
const POW: OpDef = OpDef::new("Pow", &[7, 12, 13, 15], A_B, pow, "A to the power of B.");
const AND: OpDef = OpDef::new("And", &[7], A_B, |site| bools(site, And), "Whether both hold.");
const OR: OpDef = OpDef::new("Or", &[7], A_B, |site| bools(site, Or), "Whether either holds.");
const EQUAL: OpDef =
    OpDef::new("Equal", &[7, 11, 13, 19], A_B, |site| any(site, Equal), "Whether A = B.");
const LESS: OpDef =
    OpDef::new("Less", &[7, 9, 13], A_B, |site| numbers(site, Less), "Whether A < B.");
const GREATER: OpDef =
    OpDef::new("Greater", &[7, 9, 13], A_B, |site| numbers(site, Greater), "Whether A > B.");
const CLIP: OpDef = OpDef::new(
    "Clip",
    &[11, 12, 13],
    &[Port::data("input"), Port::data("min").optional(), Port::data("max").optional()],
    clip,
    "Limits values to a range.",
);

pub const fn legacy(def: OpDef, versions: &'static [u32]) -> OpDef {
    def.revised(versions, A_B).with(LEGACY)
}

pub const OPS: &[OpDef] = &[
    OpDef::new("Abs", &[1, 6, 13], X, |site| numbers(site, Abs), "The magnitude."),
    OpDef::new("Neg", &[1, 6, 13], X, |site| numbers(site, Neg), "-X."),
    OpDef::new(
        "Relu",
        &[1, 6, 13, 14],
        X,
        |site| numbers(site, Relu),
        "X, or 0 where it is negative.",
    ),
    OpDef::new("Ceil", &[1, 6, 13], X, |site| floats(site, Ceil), "Rounds up."),
    OpDef::new("Floor", &[1, 6, 13], X, |site| floats(site, Floor), "Rounds down."),
    OpDef::new(
        "Round",
        &[11, 22],
        X,
        |site| floats(site, Round),
        "Rounds to the nearest whole number, and ties to even.",
    ),
    OpDef::new("Sign", &[9, 13], X, |site| numbers(site, Sign), "-1, 0 or 1."),
    OpDef::new("Sqrt", &[1, 6, 13], X, |site| floats(site, Sqrt), "The square root."),
    OpDef::new("Reciprocal", &[1, 6, 13], X, |site| floats(site, Reciprocal), "1 / X."),
    OpDef::new("Exp", &[1, 6, 13], X, |site| floats(site, Exp), "e to the power of X."),
    OpDef::new("Log", &[1, 6, 13], X, |site| floats(site, Log), "The natural logarithm."),
    OpDef::new("Sin", &[7, 22], X, |site| floats(site, Sin), "The sine."),
    OpDef::new("Cos", &[7, 22], X, |site| floats(site, Cos), "The cosine."),
    OpDef::new("Tanh", &[1, 6, 13], X, |site| floats(site, Tanh), "The hyperbolic tangent."),
    OpDef::new("Sigmoid", &[1, 6, 13], X, |site| floats(site, Sigmoid), "1 / (1 + exp(-X))."),
    OpDef::new("Erf", &[9, 13], X, |site| numbers(site, Erf), "The error function."),
    OpDef::new(
        "Gelu",
        &[20],
        X,
        |site| floats(site, gelu(site)?),
        "X times the normal distribution up to X.",
    )
    .with(APPROXIMATE),
    OpDef::new("IsNaN", &[9, 13, 20], X, |site| test(site, IsNaN), "Whether X is NaN."),
    OpDef::new(
        "IsInf",
        &[10, 20],
        X,
        is_inf,
        "Whether X is infinite, with either sign or just one.",
    )
    .with(&[AttributeDef::int("detect_negative", "1"), AttributeDef::int("detect_positive", "1")]),
    OpDef::new("Not", &[1], X, |site| bools(site, Not), "The opposite truth value."),
    ADD,
    SUB,
    MUL,
    DIV,
    POW,
    AND,
    OR,
    EQUAL,
    LESS,
    GREATER,
    legacy(ADD, &[1, 6]),
    legacy(SUB, &[1, 6]),
    legacy(MUL, &[1, 6]),
    legacy(DIV, &[1, 6]),
    legacy(POW, &[1]),
    legacy(AND, &[1]),
    legacy(OR, &[1]),
    legacy(EQUAL, &[1]),
    legacy(LESS, &[1]),
    legacy(GREATER, &[1]),
    OpDef::new("LessOrEqual", &[12, 16], A_B, |site| numbers(site, LessOrEqual), "Whether A ≤ B."),
    OpDef::new(
        "GreaterOrEqual",
        &[12, 16],
        A_B,
        |site| numbers(site, GreaterOrEqual),
        "Whether A ≥ B.",
    ),
    OpDef::new(
        "Mod",
        &[10, 13, 28],
        A_B,
        |site| numbers(site, if site.flag("fmod") { Fmod } else { Mod }),
        "The remainder: with B's sign, or with A's under `fmod`.",
    )
    .with(&[AttributeDef::int("fmod", "0")]),
    OpDef::new(
        "Max",
        &[1, 6, 8, 12, 13],
        MANY,
        |site| many(site, Max),
        "The largest of its inputs.",
    ),
    OpDef::new(
        "Min",
        &[1, 6, 8, 12, 13],
        MANY,
        |site| many(site, Min),
        "The smallest of its inputs.",
    ),
    OpDef::new("Sum", &[1, 6, 8, 13], MANY, |site| many(site, Add), "The sum of its inputs."),
    OpDef::new(
        "Where",
        &[9, 16],
        &[Port::data("condition"), Port::data("X"), Port::data("Y")],
        choose,
        "X where the condition holds, else Y.",
    ),
    CLIP,
    CLIP.revised(&[6], X).with(&[
        AttributeDef::float("min", "-3.4028235e38"),
        AttributeDef::float("max", "3.4028235e38"),
    ]),
    CLIP.revised(&[1], X).with(&[
        AttributeDef::optional("min", AttributeKind::Float),
        AttributeDef::optional("max", AttributeKind::Float),
    ]),
];

pub fn number_dtype(site: &Site, input: usize) -> Rule<DType> {
    site.dtype_among(input, "of a type that has arithmetic: not bool or FP8", |dtype| {
        dtype != DType::Bool && !dtype.is_fp8()
    })
}

pub fn broadcast_inputs(site: &mut Site) -> Rule<Vec<Dim>> {
    let mut shape = site.dims(0)?;
    for input in (1..site.input_count()).filter(|&input| site.has(input)).collect::<Vec<_>>() {
        let mut dims = site.dims(input)?;
        if let (true, Ok(axis)) = (site.flag("broadcast"), site.int("axis")) {
            dims.resize(
                (shape.len() - site.axis(axis, shape.len())?).max(dims.len()),
                Dim::Known(1),
            );
            site.adapt(input, "Reshape", Built::new(Reshape, site.dtype(input)?, dims.clone()));
        }
        let clashes = |&other: &usize| {
            site.dims(other).is_ok_and(|other| broadcast_dims(&other, &dims).is_none())
        };
        shape = broadcast_dims(&shape, &dims).ok_or_else(|| {
            let other = (0..input).find(clashes).unwrap_or(0);
            error!(
                "its inputs' shapes do not broadcast: {}, but {}",
                site.describe(other),
                site.describe(input)
            )
        })?;
    }
    Ok(shape)
}

pub fn build(site: &mut Site, function: Function, dtype: DType) -> Rule {
    let dtype = if function.is_predicate() { DType::Bool } else { dtype };
    site.result_dtype = Some(dtype);
    Ok(Built::new(Elementwise(function), dtype, broadcast_inputs(site)?)
        .holding(symbolic(site, function)))
}

/// Arithmetic on the lengths of axes.
fn symbolic(site: &Site, function: Function) -> Option<Vec<Dim>> {
    let combine: fn(&Dim, &Dim) -> Dim = match function {
        Add => Dim::plus,
        Sub => |a, b| a.plus(&b.times(&Dim::Known(-1))),
        Mul => Dim::times,
        Div => Dim::divided_by,
        _ => return None,
    };
    let (a, b) = (site.symbolic(0)?, site.symbolic(1)?);
    let is_flat = (0..2).all(|input| site.dims(input).is_ok_and(|dims| dims.len() <= 1));
    let pairs = a.iter().cycle().zip(b.iter().cycle()).take(a.len().max(b.len()));
    is_flat.then(|| pairs.map(|(a, b)| combine(a, b)).collect())
}

fn any(site: &mut Site, function: Function) -> Rule {
    if function.is_predicate() {
        site.result_dtype = Some(DType::Bool);
    }
    build(site, function, site.shared_dtype(0..site.input_count())?)
}

pub fn numbers(site: &mut Site, function: Function) -> Rule {
    number_dtype(site, 0)?;
    any(site, function)
}

fn floats(site: &mut Site, function: Function) -> Rule {
    build(site, function, site.float_dtype(0)?)
}

pub fn gelu(site: &Site) -> Rule<Function> {
    Ok(if site.text("approximate")? == "tanh" { GeluTanh } else { Gelu })
}

fn test(site: &mut Site, function: Function) -> Rule {
    site.result_dtype = Some(DType::Bool);
    site.dtype_among(0, "of a float type", DType::is_float)?;
    build(site, function, DType::Bool)
}

fn is_inf(site: &mut Site) -> Rule {
    let wanted = match (site.flag("detect_negative"), site.flag("detect_positive")) {
        (true, true) => return test(site, IsInf),
        (true, false) => f64::NEG_INFINITY,
        (false, true) => f64::INFINITY,
        (false, false) => f64::NAN,
    };
    site.default_input(1, Array::scalar(DType::F32, wanted));
    test(site, Equal)
}

fn bools(site: &mut Site, function: Function) -> Rule {
    site.dtype_among(0, "bool", |dtype| dtype == DType::Bool)?;
    any(site, function)
}

fn pow(site: &mut Site) -> Rule {
    number_dtype(site, 1)?;
    build(site, Pow, number_dtype(site, 0)?)
}

fn choose(site: &mut Site) -> Rule {
    site.result_dtype = None;
    site.dtype_among(0, "bool", |dtype| dtype == DType::Bool)?;
    build(site, Where, site.shared_dtype(1..3)?)
}

fn chain(site: &mut Site, functions: Vec<Function>) -> Rule {
    number_dtype(site, 0)?;
    let (dtype, shape) = (site.shared_dtype(0..site.input_count())?, broadcast_inputs(site)?);
    match functions[..] {
        [] => identity(site),
        [only] => Ok(Built::new(Elementwise(only), dtype, shape)),
        _ => Ok(Built::new(Defined(Chain(functions)), dtype, shape)),
    }
}

fn many(site: &mut Site, function: Function) -> Rule {
    chain(site, vec![function; site.input_count() - 1])
}

fn clip(site: &mut Site) -> Rule {
    let mut functions = Vec::new();
    for (input, name, function) in [(1, "min", Max), (2, "max", Min)] {
        if let Ok(bound) = site.float(name) {
            site.default_input(input, Array::scalar(site.dtype(0)?, f64::from(bound)));
        }
        site.require_scalar(input)?;
        functions.extend(site.has(input).then_some(function));
    }
    chain(site, functions)
}

/// Combines the first operand with each of the others in turn.
#[derive(Debug)]
struct Chain(Vec<Function>);

impl Composite for Chain {
    fn arithmetic(&self) -> Arithmetic {
        Arithmetic::Map(self.0[0])
    }
    fn define(&self, e: &mut Emitter, inputs: &[ValueId], outputs: &[TensorType]) -> Vec<ValueId> {
        let steps = self.0.iter().zip(&inputs[1..]);
        vec![steps.fold(inputs[0], |result, (&function, &next)| {
            e.map_as(function, &[result, next], outputs[0].dtype)
        })]
    }

    fn links(&self, types: &Types, input: usize, _: usize) -> Links {
        trailing_links(&types.inputs[input], &types.outputs[0])
    }
}

#[derive(Debug)]
pub struct Elementwise(pub Function);

impl Op for Elementwise {
    fn reference(&self, inputs: &[Array], outputs: &[TensorType]) -> Result<Vec<Array>> {
        if self.0 == Bits {
            return Ok(vec![inputs[0].reinterpret(outputs[0].clone())?]);
        }
        let spread = |input| {
            View::of_arrays(core::slice::from_ref(input), |views| {
                views[0].broadcast(&outputs[0].shape)
            })
        };
        let inputs: Vec<_> = inputs.iter().map(spread).collect();
        let mut fault = None;
        let results = (0..outputs[0].elements()).map_while(|index| {
            let operands: smallvec::SmallVec<[Number; 3]> =
                inputs.iter().map(|input| input.get(index)).collect();
            self.0.apply(&operands).map_err(|found| fault = Some(found)).ok()
        });
        let results = Array::from_numbers(outputs[0].clone(), results);
        fault.map_or(Ok(vec![results]), Err)
    }

    fn lower(&self, lowering: &mut Lowering) -> Result<Vec<View>> {
        let (builder, operands) =
            (&mut *lowering.builder, lowering.inputs.iter().collect::<Vec<_>>());
        if lowering.in_place.is_some_and(|written| !follows_operand(builder, &operands, written)) {
            let reason = "Not in place: the result follows another operand's layout. Moving it would change the order of later sums.";
            builder.decide("in place", reason);
            lowering.in_place = None;
        }
        Ok(vec![match lowering.in_place {
            Some(written) => map_in_place(builder, self.0, &operands, written),
            None => map(builder, lowering.name, self.0, &operands, lowering.outputs[0].dtype),
        }])
    }

    fn gradient(&self, backward: &mut Backward) -> Option<Gradients> {
        if self.0 == Pow2Scale {
            return None;
        }
        backward.each_wanted(|backward, input| {
            let (gradient, ty) =
                (self.derivative(backward, input)?, backward.ty(backward.node.inputs[input]));
            Some(backward.unbroadcast(gradient, &ty))
        })
    }

    fn links(&self, types: &Types, input: usize, _: usize) -> Links {
        trailing_links(&types.inputs[input], &types.outputs[0])
    }

    fn overwritable(&self, types: &Types) -> Vec<usize> {
        let is_as_large = |ty: &TensorType| {
            ty.dtype == types.outputs[0].dtype && ty.elements() == types.outputs[0].elements()
        };
        (0..types.inputs.len()).filter(|&input| is_as_large(&types.inputs[input])).collect()
    }

    fn arithmetic(&self) -> Arithmetic {
        Arithmetic::Map(if let Curve(curve) = self.0 { curve.like() } else { self.0 })
    }
}

impl Elementwise {
    /// The seed times the slope along one operand, in the result's shape. `None` is zero.
    fn derivative(&self, e: &mut Backward, input: usize) -> Option<ValueId> {
        let (seed, y, operands) = (e.seed(), e.node.outputs[0], e.node.inputs);
        let used = [seed, y, operands[0], operands[operands.len().min(2) - 1]];
        // These slopes have terms that can pass float16's range when the gradient does not.
        let needs_room =
            matches!(self.0, Erf | Gelu | GeluTanh | Reciprocal | Div | Pow | Curve(_));
        let [seed, y, a, b] = if needs_room { used.map(|value| e.widened(value)) } else { used };
        let negated = |e: &mut Backward, x| e.map(Neg, &[x]);
        let one_minus = |e: &mut Backward, x| {
            let one = e.scalar(x, 1.0);
            e.map(Sub, &[one, x])
        };
        // factor × exp(rate × a²)
        let bell = |e: &mut Backward, rate, factor| {
            let square = e.times(a, a);
            let exponent = e.map_with(Mul, square, rate);
            let bell = e.map(Exp, &[exponent]);
            e.map_with(Mul, bell, factor)
        };
        let slope = match (self.0, input) {
            (Cast | Saturate | Add, _) | (Sub | Mod | Fmod, 0) => return Some(seed),
            (Neg | Sub, _) => return Some(negated(e, seed)),
            (Log, _) | (Div, 0) => return Some(e.map(Div, &[seed, b])),
            (Relu | Max | Min | Where, _) => {
                let holds = match self.0 {
                    Relu => e.map_with(Greater, y, 0.0),
                    Where => a,
                    // The result may have been rounded to float16, and then equals neither.
                    Max => e.map(GreaterOrEqual, &[a, b]),
                    _ => e.map(LessOrEqual, &[a, b]),
                };
                let is_other = input == operands.len() - 1 && self.0 != Relu;
                let holds = if is_other { e.map(Not, &[holds]) } else { holds };
                return Some(e.masked(holds, seed));
            }
            (Abs, _) => e.map(Sign, &[a]),
            (Exp, _) => y,
            (Curve(curve), _) => e.map(Curve(curve.slope()), &[a]),
            (Mul, _) => operands[1 - input],
            (Sin, _) => e.map(Cos, &[a]),
            (Cos, _) => {
                let sine = e.map(Sin, &[a]);
                negated(e, sine)
            }
            (Sqrt, _) => {
                let twice = e.map_with(Mul, y, 2.0);
                return Some(e.map(Div, &[seed, twice]));
            }
            (Reciprocal | Div, _) => {
                let ratio = e.map(Div, &[y, b]);
                negated(e, ratio)
            }
            (Tanh, _) => {
                let square = e.times(y, y);
                one_minus(e, square)
            }
            (Sigmoid, _) => {
                let rest = one_minus(e, y);
                e.times(y, rest)
            }
            (Erf, _) => bell(e, -1.0, FRAC_2_SQRT_PI),
            (Gelu, _) => {
                let scaled = e.map_with(Mul, a, FRAC_1_SQRT_2);
                let erf = e.map(Erf, &[scaled]);
                let shifted = e.map_with(Add, erf, 1.0);
                let below = e.map_with(Mul, shifted, 0.5);
                let density = bell(e, -0.5, 0.5 * FRAC_2_SQRT_PI * FRAC_1_SQRT_2);
                let tilt = e.times(a, density);
                e.map(Add, &[below, tilt])
            }
            (GeluTanh, _) => {
                // It is a × sigmoid(u), with u = 2 × scale × a × (1 + cubic × a²).
                let (scale, cubic) = Function::GELU_TANH_CONSTANTS;
                let square = e.times(a, a);
                let [u, a_times_slope] = [cubic, 3.0 * cubic].map(|cubic| {
                    let term = e.map_with(Mul, square, 2.0 * scale * cubic);
                    let factor = e.map_with(Add, term, 2.0 * scale);
                    e.times(a, factor)
                });
                let gate = e.map(Sigmoid, &[u]);
                let rest = one_minus(e, gate);
                let tilt = e.times(rest, a_times_slope);
                let factor = e.map_with(Add, tilt, 1.0);
                e.times(gate, factor)
            }
            (Pow, 0) => {
                let dtype = e.ty(a).dtype;
                let exponent = e.cast(b, dtype);
                let lowered = e.map_with(Sub, exponent, 1.0);
                let power = e.map(Pow, &[a, lowered]);
                let (slope, is_flat) = (e.times(power, exponent), e.map_with(Equal, exponent, 0.0));
                e.map(Where, &[is_flat, exponent, slope])
            }
            (Pow, _) => {
                let (log, is_positive) = (e.map(Log, &[a]), e.map_with(Greater, a, 0.0));
                let slope = e.times(y, log);
                e.masked(is_positive, slope)
            }
            (Mod | Fmod, _) => {
                let removed = e.map(Sub, &[y, a]);
                e.map(Div, &[removed, b])
            }
            _ => return None,
        };
        Some(e.times(seed, slope))
    }
}
