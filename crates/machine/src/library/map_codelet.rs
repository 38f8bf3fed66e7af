//! The vertex that maps a [`Function`] over runs of elements.

use super::Function;
use super::function::{GELU_TANH_CUBIC, GELU_TANH_SCALE};
use crate::diagnostic::joined;
use crate::numeric::lanes::{Domain, Lane};
use crate::numeric::mishap::{self, Mishap};
use crate::numeric::rounding::quiet;
use crate::numeric::simd::{self, LANES, splat};
use crate::numeric::{DType, Number, Overflow, exponential};
use crate::prelude::*;
use crate::tiles::{Batching, Chip, Codelet, Cost, Field, VertexIo, WORKERS, Walk, even_shares};
use alloc::boxed::Box;
use bytemuck::{cast_slice, cast_slice_mut};
use smallvec::SmallVec;
use wide::f32x8;

/// Elements converted and computed at a time.
const CHUNK: usize = 256;
/// How many times slower an FP8 conversion is on a chip with no instruction for it.
const SOFTWARE_FP8_FACTOR: u64 = 12;

/// A field of one element stands for that element repeated.
pub struct Map {
    function: Function,
    operands: Vec<DType>,
    result: DType,
    /// The operand that is overwritten with the result.
    in_place: Option<usize>,
    fields: Vec<Field>,
    is_all_float: bool,
    /// The least magnitude that overflows the result, if that is a float.
    limit: Option<f64>,
}

impl Map {
    pub fn new(
        function: Function,
        operands: Vec<DType>,
        result: DType,
        in_place: Option<usize>,
    ) -> Self {
        let names = ["a", "b", "c"].into_iter().take(operands.len()).enumerate();
        let field =
            |(i, name)| if in_place == Some(i) { Field::in_out(name) } else { Field::input(name) };
        let fields =
            names.map(field).chain(in_place.is_none().then_some(Field::output("out"))).collect();
        let is_all_float = operands.iter().chain([&result]).all(|&dtype| dtype == DType::F32);
        let limit = result.is_float().then(|| mishap::threshold(result));
        Self { function, operands, result, in_place, fields, is_all_float, limit }
    }

    /// The types of the operands that are not conditions.
    fn data_types(&self) -> &[DType] {
        &self.operands[usize::from(self.function == Function::Where)..]
    }

    fn operand<'a>(&self, io: &'a VertexIo, index: usize) -> &'a [u8] {
        match self.in_place {
            Some(written) if written == index => io.outputs[0],
            Some(written) if written < index => io.inputs[index - 1],
            _ => io.inputs[index],
        }
    }

    fn numbers(&self, io: &VertexIo, element: usize) -> SmallVec<[Number; 3]> {
        let number = |(index, &dtype): (usize, &DType)| {
            let bytes = self.operand(io, index);
            let start = if bytes.len() == dtype.size() { 0 } else { element * dtype.size() };
            Number::decode(dtype, &bytes[start..][..dtype.size()])
        };
        self.operands.iter().enumerate().map(number).collect()
    }

    /// Looks into an element whose result is out of range, before that is stored.
    #[cold]
    fn inspect(&self, io: &mut VertexIo, element: usize) {
        if io.mishap.is_none() {
            io.mishap = self.mishap(&self.numbers(io, element), io.overflow);
        }
    }

    /// Nothing if an operand is to blame, or if the result is an infinity by right, as 1 / 0 is.
    #[cold]
    fn mishap(&self, operands: &[Number], overflow: Overflow) -> Option<Box<Mishap>> {
        operands.iter().all(|operand| operand.real().is_finite()).then_some(())?;
        let exact = self.function.apply(operands).ok()?.real();
        let is_pole = exact.is_infinite() && operands.iter().any(|operand| operand.real() == 0.0);
        if is_pole && !self.result.is_fp8() {
            return None;
        }
        let written =
            operands.iter().zip(&self.operands).map(|(number, &dtype)| number.brief(dtype));
        let what = match self.function {
            Function::Cast => "a value".into(),
            function => format!("{function}({})", joined(written, ", ")),
        };
        Some(Mishap::of_result(&what, exact, self.result, overflow).into())
    }

    /// `compute` leaves its results in the first operand's lanes.
    #[inline(never)]
    fn by_chunks<L: Lane>(
        &self,
        io: &mut VertexIo,
        compute: impl Fn(&mut [L], &[L], &[L]),
        is_in_range: impl Fn(L) -> bool,
    ) {
        let mut lanes = [[L::default(); CHUNK]; 3];
        let len = io.outputs[0].len() / self.result.size();
        for start in (0..len).step_by(CHUNK) {
            let count = CHUNK.min(len - start);
            for (index, (&dtype, lanes)) in self.operands.iter().zip(&mut lanes).enumerate() {
                let bytes = self.operand(io, index);
                if bytes.len() == dtype.size() {
                    L::load(dtype, bytes, &mut lanes[..1]);
                    let scalar = lanes[0];
                    lanes[..count].fill(scalar);
                } else {
                    L::load(dtype, &bytes[start * dtype.size()..], &mut lanes[..count]);
                }
            }
            let ([a, b, c], padded) = (&mut lanes, count.next_multiple_of(LANES));
            compute(&mut a[..padded], &b[..padded], &c[..padded]);
            if self.limit.is_some() && !a[..count].iter().fold(true, |all, &x| all & is_in_range(x))
            {
                (0..count)
                    .filter(|&at| !is_in_range(a[at]))
                    .for_each(|at| self.inspect(io, start + at));
            }
            if let Some(dither) = io.dither.as_mut().filter(|_| self.result == DType::F16) {
                L::dither(&mut a[..count], dither);
            }
            L::store(
                &a[..count],
                self.result,
                io.overflow,
                &mut io.outputs[0][start * self.result.size()..],
            );
        }
    }

    /// Float arithmetic where the operands lie, since a tile's share is often too short to repay copying it.
    fn in_situ(&self, io: &mut VertexIo) -> bool {
        if !self.is_all_float {
            return false;
        }
        let out: &mut [f32] = cast_slice_mut(io.outputs[0]);
        let mut others = io.inputs.iter().map(|bytes| cast_slice::<u8, f32>(bytes));
        let a = if self.in_place.is_some() { None } else { others.next() };
        let b = others.next();
        let inspect = &mut |a: f32, b: f32| {
            if io.mishap.is_none() {
                let operands = [a, b].map(|x| Number::Real(x.into()));
                io.mishap = self.mishap(&operands[..self.operands.len()], io.overflow);
            }
        };
        match (self.function, b) {
            _ if a.is_some_and(|a| a.len() != out.len()) => return false,
            (Function::Add, Some(b)) if out.len() < LANES => few(out, a, b, inspect, |a, b| a + b),
            (Function::Mul, Some(b)) if out.len() < LANES => few(out, a, b, inspect, |a, b| a * b),
            _ if out.len() < LANES => return false,
            (Function::Add, Some(b)) => pairs(out, a, b, inspect, |a, b| a + b),
            (Function::Mul, Some(b)) => pairs(out, a, b, inspect, |a, b| a * b),
            (Function::Sub, Some(b)) if self.in_place != Some(1) => {
                pairs(out, a, b, inspect, |a, b| a - b)
            }
            (Function::Div, Some(b)) if self.in_place != Some(1) => {
                pairs(out, a, b, inspect, |a, b| a / b)
            }
            _ => return false,
        }
        true
    }

    /// The scalar twin of the kernels below, and the path for all that they lack.
    fn one_by_one(&self, io: &mut VertexIo) -> Result<()> {
        let size = self.result.size();
        for element in 0..io.outputs[0].len() / size {
            let result = self.function.apply(&self.numbers(io, element))?;
            if self
                .limit
                .is_some_and(|limit| result.real().is_nan() || result.real().abs() >= limit)
            {
                self.inspect(io, element);
            }

            result.encode(self.result, io.overflow, &mut io.outputs[0][element * size..][..size]);
        }
        Ok(())
    }
}

/// Is given the finite operands of a result that is not finite.
type Inspect<'a> = &'a mut dyn FnMut(f32, f32);

/// Results as they are stored.
#[inline(always)]
fn checked(results: f32x8, a: f32x8, b: f32x8, inspect: Inspect) -> [f32; LANES] {
    if results.is_finite().all() { results.to_array() } else { quietened(results, a, b, inspect) }
}

#[cold]
#[inline(never)]
fn quietened(results: f32x8, a: f32x8, b: f32x8, inspect: Inspect) -> [f32; LANES] {
    let is_new = (a.is_finite() & b.is_finite() & !results.is_finite()).to_bitmask();
    for lane in (0..LANES).filter(|lane| is_new >> lane & 1 == 1) {
        inspect(a.to_array()[lane], b.to_array()[lane]);
    }
    simd::quiet(results).to_array()
}

/// With no `a`, that is `out` itself.
#[inline(always)]
fn few(
    out: &mut [f32],
    a: Option<&[f32]>,
    b: &[f32],
    inspect: Inspect,
    compute: impl Fn(f32, f32) -> f32,
) {
    for (at, out) in out.iter_mut().enumerate() {
        let a = a.map_or(*out, |a| a[at]);
        let b = b[at.min(b.len() - 1)];
        *out = compute(a, b);
        if !out.is_finite() {
            *out = quiet(*out);
            inspect(a, b);
        }
    }
}

/// With no `a`, that is `out` itself.
#[inline(always)]
fn pairs(
    out: &mut [f32],
    a: Option<&[f32]>,
    b: &[f32],
    inspect: Inspect,
    compute: impl Fn(f32x8, f32x8) -> f32x8,
) {
    let load = |from: &[f32], at: usize| match *from {
        [only] => splat(only),
        _ => bytemuck::pod_read_unaligned(cast_slice(&from[at..at + LANES])),
    };
    let mut result = |out: &[f32], at| {
        let a = load(a.unwrap_or(out), at);
        let b = load(b, at);
        checked(compute(a, b), a, b, inspect)
    };

    // The last vector overlaps, which spares a remainder. It is read before anything is overwritten.
    let last = out.len() - LANES;
    let ending = result(out, last);
    for at in (0..last).step_by(LANES) {
        let own = result(out, at);
        out[at..at + LANES].copy_from_slice(&own);
    }
    out[last..].copy_from_slice(&ending);
}

#[inline(always)]
fn vectors(a: &mut [f32], b: &[f32], compute: impl Fn(f32x8, f32x8) -> f32x8) {
    for (a, b) in a.as_chunks_mut::<LANES>().0.iter_mut().zip(b.as_chunks::<LANES>().0) {
        *a = compute(f32x8::from(*a), f32x8::from(*b)).to_array();
    }
}

/// Leaves its results in `a`. Each length is a multiple of the lanes.
pub(super) fn compute_floats(
    function: Function,
    to_half: bool,
    a: &mut [f32],
    b: &[f32],
    c: &[f32],
) {
    // A result too large even for float has overflowed half too, and must not pass for infinite.
    let ceiling = if to_half { f32::MAX } else { f32::INFINITY };
    let truth = |mask: f32x8| mask & splat(1.0);
    match function {
        Function::Cast => {}
        Function::Neg => vectors(a, b, |a, _| -a),
        Function::Abs => vectors(a, b, |a, _| a.abs()),
        Function::Relu => vectors(a, b, |a, _| a & !a.simd_lt(splat(0.0))),
        Function::Sqrt => vectors(a, b, |a, _| a.sqrt()),
        Function::Reciprocal => vectors(a, b, |a, _| splat(1.0) / a),
        Function::Exp => exponential::apply(a, |a| {
            let result = exponential::exp(a);
            a.is_finite().select(result.fast_min(ceiling.into()), result)
        }),
        Function::Tanh => exponential::apply(a, exponential::tanh),
        Function::Sigmoid => exponential::apply(a, exponential::sigmoid),
        Function::Erf => exponential::apply(a, exponential::erf),
        Function::Gelu => exponential::apply(a, exponential::gelu),
        Function::GeluTanh => exponential::apply(a, |a| {
            let inner = a + GELU_TANH_CUBIC as f32 * a * a * a;
            a * exponential::sigmoid(2.0 * GELU_TANH_SCALE as f32 * inner)
        }),
        Function::Add => vectors(a, b, |a, b| a + b),
        Function::Sub => vectors(a, b, |a, b| a - b),
        Function::Mul => vectors(a, b, |a, b| a * b),
        Function::Div => vectors(a, b, |a, b| a / b),
        Function::Max => vectors(a, b, simd::max),
        Function::Min => vectors(a, b, simd::min),
        Function::IsNaN => vectors(a, b, |a, _| truth(a.is_nan())),
        Function::Equal => vectors(a, b, |a, b| truth(a.simd_eq(b))),
        Function::Same => vectors(a, b, |a, b| truth(a.simd_eq(b) | (a.is_nan() & b.is_nan()))),
        Function::Less => vectors(a, b, |a, b| truth(a.simd_lt(b))),
        Function::LessOrEqual => vectors(a, b, |a, b| truth(a.simd_le(b))),
        Function::Greater => vectors(a, b, |a, b| truth(a.simd_gt(b))),
        Function::GreaterOrEqual => vectors(a, b, |a, b| truth(a.simd_ge(b))),
        Function::Where => choose(a, b, c),
        _ => {
            for (a, &b) in a.iter_mut().zip(b) {
                let result = function.real([(*a).into(), b.into(), 0.0]);
                let overflowed =
                    result.is_infinite() && a.is_finite() && *a != 0.0 && b.is_finite();
                let limit = if overflowed || result.is_finite() { ceiling } else { f32::INFINITY };
                *a = (result as f32).clamp(-limit, limit);
            }
        }
    }
}

fn choose<L: Lane + PartialEq>(conditions: &mut [L], then: &[L], otherwise: &[L]) {
    for ((own, &then), &otherwise) in conditions.iter_mut().zip(then).zip(otherwise) {
        *own = if *own == L::default() { otherwise } else { then };
    }
}

type IntegerKernel = fn(&mut [i64], &[i64], &[i64]);

/// Loops that the compiler turns into SIMD.
fn integer_kernel(function: Function) -> Option<IntegerKernel> {
    #[inline(always)]
    fn pairs(a: &mut [i64], b: &[i64], compute: impl Fn(i64, i64) -> i64) {
        a.iter_mut().zip(b).for_each(|(a, &b)| *a = compute(*a, b));
    }
    Some(match function {
        Function::Cast => |_, _, _| {},
        Function::Add => |a, b, _| pairs(a, b, i64::wrapping_add),
        Function::Sub => |a, b, _| pairs(a, b, i64::wrapping_sub),
        Function::Mul => |a, b, _| pairs(a, b, i64::wrapping_mul),
        Function::Max | Function::Or => |a, b, _| pairs(a, b, i64::max),
        Function::Min | Function::And => |a, b, _| pairs(a, b, i64::min),
        Function::BitAnd => |a, b, _| pairs(a, b, |a, b| a & b),
        Function::LessOrEqual => |a, b, _| pairs(a, b, |a, b| (a <= b).into()),
        Function::Equal => |a, b, _| pairs(a, b, |a, b| (a == b).into()),
        Function::Less => |a, b, _| pairs(a, b, |a, b| (a < b).into()),
        Function::Where => choose,
        Function::Greater => |a, b, _| pairs(a, b, |a, b| (a > b).into()),
        _ => return None,
    })
}

impl Codelet for Map {
    fn name(&self) -> String {
        let mut types: Vec<_> =
            self.data_types().iter().chain([&self.result]).map(|t| t.codelet_name()).collect();
        types.dedup();
        let kind = if self.in_place.is_some() { "MapInPlace" } else { "Map" };
        format!("{kind}<{},{}>", self.function, joined(types, ","))
    }

    fn fields(&self) -> &[Field] {
        &self.fields
    }

    fn cost(&self, chip: &Chip, lens: &[usize]) -> Cost {
        let len = lens[self.in_place.unwrap_or(self.operands.len())];
        let has_float = self.data_types().contains(&DType::F32);
        let dtype = match self.data_types()[0] {
            DType::F16 if has_float => DType::F32,
            dtype => dtype,
        };
        let (mut cycles, elements) = self.function.rate(dtype, lens.contains(&1));
        if (dtype.is_fp8() || self.result.is_fp8()) && !chip.has_fp8 {
            cycles *= SOFTWARE_FP8_FACTOR;
        }
        let (supervisor, worker) = match (self.function, self.operands.len()) {
            (Function::Exp, _) => (20, 33),
            (_, 1) => (20, 17),
            _ if dtype == DType::F16 => (11, 26),
            _ => (11, 29),
        };
        let share = len.div_ceil(WORKERS) as u64;
        Cost::Tile(supervisor + WORKERS as u64 * (worker + share.div_ceil(elements) * cycles))
    }

    fn worker_shares(&self, len: usize) -> [Range<usize>; WORKERS] {
        even_shares(len, self.result.vector_width())
    }

    fn batching(&self) -> Batching {
        Batching::Joined
    }

    fn walk(&self) -> Walk {
        Walk::Repeats
    }

    fn needs_watching(&self) -> bool {
        false
    }

    fn run(&self, io: &mut VertexIo) -> Result<()> {
        if self.function == Function::Bits {
            if self.in_place.is_none() {
                io.outputs[0].copy_from_slice(io.inputs[0]);
            }
            return Ok(());
        }
        if self.in_situ(io) {
            return Ok(());
        }
        let limit = self.limit.unwrap_or(f64::INFINITY) as f32;
        let all_in =
            |domain| self.data_types().iter().all(|&t| Domain::of(t) == domain && t != DType::U64);
        if all_in(Domain::Float) {
            let narrow = Domain::of(self.result) == Domain::Float && self.result != DType::F32;
            let compute = |a: &mut [f32], b: &[f32], c: &[f32]| {
                compute_floats(self.function, narrow, a, b, c)
            };
            self.by_chunks(io, compute, |x| x.abs() < limit);
        } else if let Some(kernel) =
            integer_kernel(self.function).filter(|_| all_in(Domain::Integer))
        {
            self.by_chunks(io, kernel, |x| (x as f32).abs() < limit);
        } else {
            self.one_by_one(io)?;
        }
        Ok(())
    }
}
