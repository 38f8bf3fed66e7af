//! The functions that can be mapped over elements, and what each means on plain numbers.

use crate::numeric::{DType, Number};
use crate::prelude::*;
use core::f64::consts::FRAC_1_SQRT_2;
use core::fmt;
use core::hash::{Hash, Hasher};

pub const GELU_TANH_SCALE: f64 = 0.797_884_560_802_865_4;
pub const GELU_TANH_CUBIC: f64 = 0.044_715;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Function {
    Cast,
    /// The same bytes as another type of that size. It has no meaning on plain numbers.
    Bits,
    /// Clamps to ± the second operand, but keeps NaN.
    Saturate,
    Neg,
    Abs,
    Sign,
    Relu,
    Ceil,
    Floor,
    /// Ties go to even.
    Round,
    Sqrt,
    Reciprocal,
    Exp,
    Log,
    Sin,
    Cos,
    Tanh,
    Sigmoid,
    Erf,
    Gelu,
    GeluTanh,
    IsNaN,
    IsInf,
    Not,
    Add,
    Sub,
    Mul,
    /// Integers round toward zero.
    Div,
    FloorDiv,
    BitNot,
    BitAnd,
    BitOr,
    BitXor,
    ShiftLeft,
    /// It keeps the sign.
    ShiftRight,
    Max,
    Min,
    Pow,
    /// The result has the divisor's sign.
    Mod,
    /// The result has the dividend's sign.
    Fmod,
    /// Multiplies by 2 to the power of the second operand, which must lie in [-32, 31].
    Pow2Scale,
    /// Counts an index from the front of an axis whose length is the second operand. It must be in range.
    Index,
    And,
    Or,
    Equal,
    /// Equal, or both NaN.
    Same,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    Where,
    /// One that an op's table supplies.
    Curve(Curve),
}

/// A function of one number and two parameters.
pub struct Formula {
    pub name: &'static str,
    pub value: fn(f64, [f64; 2]) -> f64,
    pub slope: fn(f64, [f64; 2]) -> f64,
    /// The function whose risks in float16 it shares. It is estimated to cost that and `more`.
    pub like: Function,
    pub more: &'static [Function],
}

/// A formula, or its slope, with the parameters filled in.
#[derive(Clone, Copy)]
pub struct Curve {
    formula: &'static Formula,
    parameters: [f32; 2],
    is_slope: bool,
}

impl Curve {
    pub fn new(formula: &'static Formula, parameters: [f32; 2]) -> Self {
        Self { formula, parameters, is_slope: false }
    }

    pub fn slope(self) -> Self {
        Self { is_slope: true, ..self }
    }

    pub fn like(self) -> Function {
        self.formula.like
    }

    fn at(self, x: f64) -> f64 {
        let shape = if self.is_slope { self.formula.slope } else { self.formula.value };
        shape(x, self.parameters.map(f64::from))
    }

    /// Worker cycles for four elements.
    fn cycles(self, dtype: DType) -> u64 {
        let steps = self.formula.more.iter().chain([&self.formula.like]);
        let rates = steps.map(|step| step.rate(dtype, true));
        rates.map(|(cycles, elements)| 4 * cycles / elements).sum()
    }

    fn key(&self) -> (&str, [u32; 2], bool) {
        (self.formula.name, self.parameters.map(f32::to_bits), self.is_slope)
    }
}

impl PartialEq for Curve {
    fn eq(&self, other: &Self) -> bool {
        self.key() == other.key()
    }
}

impl Eq for Curve {}

impl Hash for Curve {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.key().hash(state);
    }
}

impl fmt::Debug for Curve {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.key().fmt(f)
    }
}

impl fmt::Display for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Curve(curve) if curve.is_slope => write!(f, "{}Slope", curve.formula.name),
            Self::Curve(curve) => f.write_str(curve.formula.name),
            _ => fmt::Debug::fmt(self, f),
        }
    }
}

impl Function {
    pub const GELU_TANH_CONSTANTS: (f64, f64) = (GELU_TANH_SCALE, GELU_TANH_CUBIC);

    pub fn is_predicate(self) -> bool {
        use Function::*;
        matches!(
            self,
            IsNaN
                | IsInf
                | Not
                | And
                | Or
                | Equal
                | Same
                | Less
                | LessOrEqual
                | Greater
                | GreaterOrEqual
        )
    }

    /// Operands that it does not take are ignored.
    #[inline]
    pub fn real(self, [a, b, c]: [f64; 3]) -> f64 {
        let truth = |holds: bool| f64::from(u8::from(holds));
        match self {
            Self::Cast => a,
            Self::Curve(curve) => curve.at(a),
            Self::Saturate => a.clamp(-b, b),
            Self::Neg => -a,
            Self::Abs => a.abs(),
            Self::Sign if a.is_nan() => a,
            Self::Sign => truth(a > 0.0) - truth(a < 0.0),
            Self::Relu => {
                if a < 0.0 {
                    0.0
                } else {
                    a
                }
            }
            Self::Ceil => libm::ceil(a),
            Self::Floor => libm::floor(a),
            Self::Round => libm::rint(a),
            // As Python does it: `floor(a / b)` is wrong where the quotient rounds up to a whole number.
            Self::FloorDiv if b == 0.0 => a / b,
            Self::FloorDiv => match libm::rint((a - Self::Mod.real([a, b, c])) / b) {
                0.0 => 0.0_f64.copysign(a / b),
                quotient => quotient,
            },
            Self::Index
            | Self::Bits
            | Self::BitNot
            | Self::BitAnd
            | Self::BitOr
            | Self::BitXor
            | Self::ShiftLeft
            | Self::ShiftRight => f64::NAN,
            Self::Sqrt => libm::sqrt(a),
            Self::Reciprocal => 1.0 / a,
            Self::Exp => libm::exp(a),
            Self::Log => libm::log(a),
            Self::Sin => libm::sin(a),
            Self::Cos => libm::cos(a),
            Self::Tanh => libm::tanh(a),
            Self::Sigmoid => 1.0 / (1.0 + libm::exp(-a)),
            Self::Erf => libm::erf(a),
            Self::Gelu => 0.5 * a * libm::erfc(-a * FRAC_1_SQRT_2),
            Self::GeluTanh => {
                a / (1.0 + libm::exp(-2.0 * GELU_TANH_SCALE * (a + GELU_TANH_CUBIC * a * a * a)))
            }
            Self::IsNaN => truth(a.is_nan()),
            Self::IsInf => truth(a.is_infinite()),
            Self::Not => truth(a == 0.0),
            Self::Add => a + b,
            Self::Sub => a - b,
            Self::Mul => a * b,
            Self::Div => a / b,
            Self::Max => {
                if b > a || b.is_nan() {
                    b
                } else {
                    a
                }
            }
            Self::Min => {
                if b < a || b.is_nan() {
                    b
                } else {
                    a
                }
            }
            Self::Pow => libm::pow(a, b),
            Self::Mod => match libm::fmod(a, b) {
                0.0 => 0.0_f64.copysign(b),
                rest if (rest < 0.0) != (b < 0.0) => rest + b,
                rest => rest,
            },
            Self::Fmod => libm::fmod(a, b),
            Self::Pow2Scale => libm::scalbn(a, b as i32),
            Self::And => truth(a != 0.0 && b != 0.0),
            Self::Or => truth(a != 0.0 || b != 0.0),
            Self::Equal => truth(a == b),
            Self::Same => truth(a == b || (a.is_nan() && b.is_nan())),
            Self::Less => truth(a < b),
            Self::LessOrEqual => truth(a <= b),
            Self::Greater => truth(a > b),
            Self::GreaterOrEqual => truth(a >= b),
            Self::Where => {
                if a == 0.0 {
                    c
                } else {
                    b
                }
            }
        }
    }

    /// The result before it wraps to its type.
    pub fn integer(self, [a, b, c]: [i128; 3]) -> Result<i128> {
        ensure!(
            b != 0 || !matches!(self, Self::Div | Self::FloorDiv | Self::Mod | Self::Fmod),
            "integer division by zero"
        );
        Ok(match self {
            Self::Cast | Self::Ceil | Self::Floor | Self::Round => a,
            Self::FloorDiv => num_integer::div_floor(a, b),
            Self::Index => {
                ensure!(
                    (-b..b).contains(&a),
                    "index {a} is out of range for an axis of length {b}"
                );
                a.rem_euclid(b)
            }
            Self::BitNot => !a,
            Self::BitAnd => a & b,
            Self::BitOr => a | b,
            Self::BitXor => a ^ b,
            Self::ShiftLeft if (0..64).contains(&b) => a << b,
            Self::ShiftLeft => 0,
            Self::ShiftRight => a >> if b < 0 { 64 } else { b.min(64) },
            Self::Neg => -a,
            Self::Abs => a.abs(),
            Self::Relu => a.max(0),
            Self::Add => a + b,
            Self::Sub => a - b,
            Self::Mul => a.wrapping_mul(b),
            Self::Div => a / b,
            Self::Max => a.max(b),
            Self::Min => a.min(b),
            Self::Pow => match u32::try_from(b) {
                Ok(exponent) => a.wrapping_pow(exponent),
                Err(_) if a.abs() == 1 => a.pow((b & 1) as u32),
                Err(_) => 0,
            },
            Self::Mod => num_integer::mod_floor(a, b),
            Self::Fmod => a % b,
            Self::Equal | Self::Same => (a == b).into(),
            Self::Less => (a < b).into(),
            Self::LessOrEqual => (a <= b).into(),
            Self::Greater => (a > b).into(),
            Self::GreaterOrEqual => (a >= b).into(),
            Self::Where => {
                if a == 0 {
                    c
                } else {
                    b
                }
            }
            _ => self.real([a as f64, b as f64, c as f64]) as i128,
        })
    }

    /// Computes in integers if all the operands are such, else in doubles.
    pub fn apply(self, operands: &[Number]) -> Result<Number> {
        let padded: [Number; 3] =
            core::array::from_fn(|i| operands.get(i).copied().unwrap_or(Number::Integer(0)));
        if self == Self::Pow2Scale {
            let scale = padded[1].integer();
            ensure!(
                (-32..=31).contains(&scale),
                "the log2 scale is {scale}, but must lie in [-32, 31]"
            );
        }
        if padded.iter().all(|operand| matches!(operand, Number::Integer(_))) {
            return self.integer(padded.map(Number::integer)).map(Number::Integer);
        }
        Ok(Number::Real(self.real(padded.map(Number::real))))
    }

    /// Worker cycles, and the elements done in that time.
    pub(super) fn rate(self, dtype: DType, by_scalar: bool) -> (u64, u64) {
        use Function::*;
        let (float, half) = match self {
            Curve(curve) => return (curve.cycles(dtype), 4),
            Add | Sub | Mul if by_scalar => ((2, 2), (2, 4)),
            BitAnd | BitOr | BitXor | ShiftLeft | ShiftRight => ((3, 2), (3, 2)),
            Neg | Cast | Bits | Not | BitNot => ((2, 2), (2, 4)),
            Add | Sub | Mul | Relu | And | Or | Pow2Scale => ((3, 2), (3, 4)),
            Div => ((10, 2), (21, 4)),
            Max | Min | Saturate => ((3, 2), (4, 4)),
            Equal | Same | Less | LessOrEqual | Greater | GreaterOrEqual | IsNaN | IsInf => {
                ((14, 4), (9, 4))
            }
            Abs | Sign | Ceil | Floor | Round | Where | Index => ((5, 1), (5, 1)),
            Pow => ((312, 1), (325, 1)),
            Mod | Fmod | FloorDiv => ((40, 1), (40, 1)),
            Exp => ((6, 2), (4, 4)),
            Log | Tanh => ((12, 2), (4, 4)),
            Sigmoid => ((12, 2), (6, 4)),
            Sqrt => ((10, 2), (23, 4)),
            Reciprocal => ((6, 2), (15, 4)),
            Erf => ((41, 1), (13, 1)),
            Gelu => ((22, 1), (16, 1)),
            GeluTanh => ((12, 2), (7, 4)),
            Sin | Cos => ((2304, 1), (25, 1)),
        };
        let (cycles, elements) = if dtype == DType::F16 { half } else { float };
        (cycles * software_factor(dtype), elements)
    }
}

/// How many times slower than float a type is. The chip has no 64-bit arithmetic.
pub(super) fn software_factor(dtype: DType) -> u64 {
    match dtype {
        DType::F64 => 40,
        DType::I64 | DType::U64 => 8,
        _ if dtype.is_float() => 1,
        _ => 2,
    }
}
