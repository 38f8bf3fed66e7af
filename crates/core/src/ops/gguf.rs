//! Decodes GGUF's blocks of quantised weights, by integer arithmetic on all the blocks at once.

use super::checks::{named_dtype, require_shape, share};
use super::composite::{Composite, Defined};
use super::term::{Operand, Term};
use crate::graph::{
    Arithmetic, AttributeDef, AttributeKind, Built, Dim, Emitter, Fact, Links, OpDef, Port, Rule,
    Site, Types, ValueId,
};
use crate::library::Function::{BitAnd, Bits, ShiftRight};
use crate::numeric::{DType, TensorType};
use crate::prelude::*;

pub const OPS: &[OpDef] = &[OpDef::new(
    "DequantizePacked",
    &[29],
    &[Port::data("x")],
    rule,
    "The floats that blocks of bytes in a GGUF format stand for.",
)
.with(&[
    AttributeDef::required("format", AttributeKind::Text(&[]), "gguf:q8_0"),
    AttributeDef::required("shape", AttributeKind::Ints, "[32]"),
    AttributeDef::int("output_dtype", "1"),
])];

const NONLINEAR_LEVELS: [i8; 16] =
    [-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113];
/// Twice the values of a 4-bit float.
const FP4_LEVELS: [i8; 16] = [0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12];

/// A name, a block's elements and bytes, and how to read it.
type Format = (&'static str, usize, usize, fn(&mut Blocks) -> Parts);

/// Each element is `scale × code`, plus any offset. A scale or an offset covers a run of the codes.
struct Parts {
    scale: Term,
    codes: Term,
    offset: Option<Term>,
}

fn scaled(scale: impl Into<Term>, codes: impl Into<Term>) -> Parts {
    Parts { scale: scale.into(), codes: codes.into(), offset: None }
}

impl Parts {
    fn plus(self, offset: impl Into<Term>) -> Self {
        Self { offset: Some(offset.into()), ..self }
    }
}

const FORMATS: &[Format] = &[
    ("q1_0", 128, 18, |b| scaled(b.half(0), b.fields(2..18, 1, 1) * 2.0 - 1.0)),
    ("q2_0", 64, 18, |b| scaled(b.half(0), b.fields(2..18, 2, 1) - 1.0)),
    ("q4_0", 32, 18, |b| scaled(b.half(0), b.fields(2..18, 4, 16) - 8.0)),
    ("q4_1", 32, 20, |b| scaled(b.half(0), b.fields(4..20, 4, 16)).plus(b.half(2))),
    ("q5_0", 32, 22, |b| scaled(b.half(0), b.five_bits(2) - 16.0)),
    ("q5_1", 32, 24, |b| scaled(b.half(0), b.five_bits(4)).plus(b.half(2))),
    ("q8_0", 32, 34, |b| scaled(b.half(0), b.signed(2..34))),
    ("q8_1", 32, 36, |b| scaled(b.half(0), b.signed(4..36))),
    ("q2_k", 256, 84, |b| {
        let nibbles = b.fields(0..16, 4, 16);
        let factors = b.e.parts(nibbles, 1);
        let codes = b.fields(16..80, 2, 32);
        b.with_minima(80, factors, codes.into())
    }),
    ("q3_k", 256, 110, |b| {
        let factors = b.fields(96..104, 4, 8) + b.fields(104..108, 2, 4) * 16.0 - 32.0;
        let codes = b.fields(32..96, 2, 32) + b.fields(0..32, 1, 32) * 4.0 - 4.0;
        scaled(b.half(108) * b.real(factors), codes)
    }),
    ("q4_k", 256, 144, |b| {
        let factors = b.six_bit_factors();
        let codes = b.fields(16..144, 4, 32);
        b.with_minima(0, factors, codes.into())
    }),
    ("q5_k", 256, 176, |b| {
        let factors = b.six_bit_factors();
        let codes = b.fields(48..176, 4, 32) + b.fields(16..48, 1, 32) * 16.0;
        b.with_minima(0, factors, codes)
    }),
    ("q6_k", 256, 210, |b| {
        let factors = b.signed(192..208);
        let codes = b.fields(0..128, 4, 64) + b.fields(128..192, 2, 32) * 16.0 - 32.0;
        scaled(b.half(208) * b.real(factors.into()), codes)
    }),
    ("q8_k", 256, 292, |b| scaled(b.float(0, DType::U32, DType::F32), b.signed(4..260))),
    ("iq4_nl", 32, 18, |b| scaled(b.half(0), b.levels(2..18, 16, NONLINEAR_LEVELS))),
    ("iq4_xs", 256, 136, |b| {
        let factors = b.fields(4..8, 4, 1) + b.fields(2..4, 2, 1) * 16.0 - 32.0;
        scaled(b.half(0) * b.real(factors), b.levels(8..136, 16, NONLINEAR_LEVELS))
    }),
    ("tq1_0", 256, 54, |b| {
        let runs =
            [(0..32, 5), (32..48, 5), (48..52, 4)].map(|(bytes, count)| b.trits(bytes, count));
        scaled(b.half(52), b.e.concat(&runs, 1) - 1.0)
    }),
    ("tq2_0", 256, 66, |b| scaled(b.half(64), b.fields(0..64, 2, 32) - 1.0)),
    ("mxfp4", 32, 17, |b| {
        let scale = b.by_byte(0..1, |exponent| libm::scalbn(1.0, exponent - 128));
        scaled(scale, b.levels(1..17, 16, FP4_LEVELS))
    }),
    ("nvfp4", 64, 36, |b| scaled(b.by_byte(0..4, half_of_e4m3), b.levels(4..36, 8, FP4_LEVELS))),
];

/// Half of an unsigned float with 4 bits of exponent and 3 of fraction. Its NaN counts as 0.
fn half_of_e4m3(byte: i32) -> f64 {
    let fraction = f64::from(byte & 7);
    match byte >> 3 & 15 {
        _ if byte == 127 => 0.0,
        0 => libm::scalbn(fraction, -10),
        exponent => libm::scalbn(8.0 + fraction, exponent - 11),
    }
}

/// Reads the same bytes of every block. Each result has a row for each block.
struct Blocks<'a, 'b> {
    e: &'a mut Emitter<'b>,
    bytes: ValueId,
}

impl Blocks<'_, '_> {
    fn flat(&mut self, x: ValueId) -> ValueId {
        let shape = self.e.shape(x);
        self.e.reshape(x, &[shape[0], shape[1..].iter().product()])
    }

    fn real(&mut self, integers: Term) -> ValueId {
        let integers = self.e.eval(integers);
        self.e.cast(integers, DType::F32)
    }

    /// As `[blocks, runs, 1, run]`.
    fn runs(&mut self, range: Range<usize>, run: usize) -> ValueId {
        let shape = [self.e.shape(self.bytes)[0], range.len() / run, 1, run];
        let bytes = self.e.slice(self.bytes, 1, range);
        self.e.conform(bytes, &TensorType::new(DType::I32, shape))
    }

    /// Each run of bytes gives all its lowest fields, then all the next, and so on.
    fn fields(&mut self, range: Range<usize>, bits: usize, run: usize) -> ValueId {
        let bytes = self.runs(range, run);
        let shifts = self.e.table(DType::I32, &[8 / bits, 1], move |field| (field * bits) as i64);
        let fields =
            self.e.eval(bytes.with(ShiftRight, shifts).with(BitAnd, f64::from((1 << bits) - 1)));
        self.flat(fields)
    }

    /// Each byte is a fraction of 256, and holds `count` digits to base 3.
    fn trits(&mut self, range: Range<usize>, count: usize) -> ValueId {
        let bytes = self.runs(range.clone(), range.len());
        let powers = self.e.table(DType::I32, &[count, 1], |digit| 3_i64.pow(digit as u32));
        let digits =
            self.e.eval(((bytes * powers).with(BitAnd, 255.0) * 3.0).with(ShiftRight, 8.0));
        self.flat(digits)
    }

    fn signed(&mut self, range: Range<usize>) -> ValueId {
        let bytes = self.e.slice(self.bytes, 1, range);
        self.e.cast(bytes, DType::I8)
    }

    fn float(&mut self, start: usize, word: DType, dtype: DType) -> ValueId {
        let bytes = self.e.slice(self.bytes, 1, start..start + word.size());
        let bytes = self.e.cast(bytes, word);
        let places = self.e.table(word, &[word.size()], |byte| 1_i64 << (8 * byte));
        let terms = self.e.times(bytes, places);
        let bits = self.e.sum(terms, &[1]);
        let value = self.e.map_as(Bits, &[bits], dtype);
        self.e.widened(value)
    }

    fn half(&mut self, start: usize) -> ValueId {
        self.float(start, DType::U16, DType::F16)
    }

    fn levels(&mut self, range: Range<usize>, run: usize, levels: [i8; 16]) -> ValueId {
        let codes = self.fields(range, 4, run);
        let table = self.e.table(DType::F32, &[16], move |code| f64::from(levels[code]));
        self.e.gather(table, codes, 0)
    }

    fn by_byte(&mut self, range: Range<usize>, meaning: fn(i32) -> f64) -> ValueId {
        let bytes = self.fields(range, 8, 1);
        let table = self.e.table(DType::F32, &[256], move |byte| meaning(byte as i32));
        self.e.gather(table, bytes, 0)
    }

    /// Four bytes of top bits, and then 16 of nibbles.
    fn five_bits(&mut self, start: usize) -> Term {
        self.fields(start + 4..start + 20, 4, 16) + self.fields(start..start + 4, 1, 1) * 16.0
    }

    /// Eight scales and eight minima. The last four of each take their top bits from the first four's bytes.
    fn six_bit_factors(&mut self) -> [ValueId; 2] {
        let nibbles = self.fields(12..16, 4, 4);
        let nibbles = self.e.parts::<2>(nibbles, 1);
        [0, 1].map(|side| {
            let bytes = self.fields(4 + 4 * side..8 + 4 * side, 8, 1);
            let early = self.e.eval(bytes.with(BitAnd, 63.0));
            let late = self.e.eval(nibbles[side] + bytes.with(ShiftRight, 6.0) * 16.0);
            self.e.concat(&[early, late], 1)
        })
    }

    /// Two halves from `start` scale the runs' factors and their minima.
    fn with_minima(&mut self, start: usize, [scales, minima]: [ValueId; 2], codes: Term) -> Parts {
        let scale = self.half(start) * self.real(scales.into());
        scaled(scale, codes).plus(-self.half(start + 2) * self.real(minima.into()))
    }
}

fn rule(site: &mut Site) -> Rule {
    let dtype = named_dtype(site, "output_dtype")?.unwrap_or(DType::F32);
    site.result_dtype = Some(dtype);
    ensure!(
        dtype.is_float() && !dtype.is_fp8(),
        "`output_dtype` is {dtype}, but must be a float type"
    );
    site.dtype_among(0, "uint8", |dtype| dtype == DType::U8)?;
    let name = site.text("format")?;
    let format = FORMATS.iter().position(|format| name.strip_prefix("gguf:") == Some(format.0));
    let format = format.ok_or_else(|| {
        let all = crate::diagnostic::joined(FORMATS.iter().map(|format| format.0), ", ");
        error!("the format \"{name}\" is not supported")
            .with_hint(format!("after `gguf:` come {all}"))
    })?;
    let (_, elements, bytes, _) = FORMATS[format];
    let shape: Vec<_> = site.ints("shape")?.into_iter().flatten().map(Dim::Known).collect();
    Fact::new(DType::F32, &*shape).check()?;
    share(shape.last().unwrap_or(&Dim::Known(1)), elements, "elements of a row")?;
    require_shape(
        site,
        0,
        &[Dim::product(&shape).divided_by(&elements.into()).times(&bytes.into())],
    )?;
    Ok(Built::new(Defined(Dequantize { format }), dtype, shape))
}

#[derive(Debug)]
struct Dequantize {
    format: usize,
}

impl Composite for Dequantize {
    fn define(&self, e: &mut Emitter, inputs: &[ValueId], outputs: &[TensorType]) -> Vec<ValueId> {
        let (_, elements, size, read) = FORMATS[self.format];
        let count = outputs[0].elements() / elements;
        let bytes = e.reshape(inputs[0], &[count, size]);
        let Parts { scale, codes, offset } = read(&mut Blocks { e, bytes });
        let by_run = |e: &mut Emitter, term: Term| {
            let factors = e.eval(term);
            e.unsqueeze(factors, 2)
        };
        let scale = by_run(e, scale);
        let runs = e.shape(scale)[1];
        let codes = e.eval(codes);
        let codes = e.conform(codes, &TensorType::new(DType::F32, [count, runs, elements / runs]));
        let mut values = e.times(codes, scale);
        if let Some(offset) = offset {
            let offset = by_run(e, offset);
            values = e.eval(values + offset);
        }
        vec![e.conform(values, &outputs[0])]
    }

    fn links(&self, _: &Types, _: usize, _: usize) -> Links {
        vec![None]
    }

    fn arithmetic(&self) -> Arithmetic {
        Arithmetic::Fixed
    }

    fn unpacks(&self) -> bool {
        true
    }
}
