//! Elementwise arithmetic, written as it is in mathematics: `e.eval(a * b + 1.0)`.

use crate::graph::{Emitter, ValueId};
use crate::library::Function;
use crate::numeric::{Array, DType};
use crate::prelude::*;
use core::ops::{Add, Div, Mul, Neg, Sub};

pub enum Term {
    Value(ValueId),
    /// It takes the type of the operand beside it.
    Number(f64),
    Map(Function, Vec<Term>),
}

impl From<ValueId> for Term {
    fn from(value: ValueId) -> Self {
        Self::Value(value)
    }
}

impl From<f64> for Term {
    fn from(number: f64) -> Self {
        Self::Number(number)
    }
}

#[inline(never)]
fn binary(function: Function, a: Term, b: Term) -> Term {
    Term::Map(function, vec![a, b])
}

pub trait Operand: Into<Term> {
    /// `function(self)`.
    fn then(self, function: Function) -> Term {
        Term::Map(function, vec![self.into()])
    }

    /// `function(self, other)`.
    fn with(self, function: Function, other: impl Into<Term>) -> Term {
        binary(function, self.into(), other.into())
    }

    /// `then` where this holds, else `otherwise`.
    fn choose(self, then: impl Into<Term>, otherwise: impl Into<Term>) -> Term {
        Term::Map(Function::Where, vec![self.into(), then.into(), otherwise.into()])
    }

    fn clamped(self, least: f64, most: f64) -> Term {
        self.with(Function::Max, least).with(Function::Min, most)
    }
}

impl Operand for Term {}
impl Operand for ValueId {}

macro_rules! operators {
    ($($name:ident $method:ident),*) => {$(
        operators!(@one $name $method, [T: Into<Term>] Term, T);
        operators!(@one $name $method, [T: Into<Term>] ValueId, T);
        operators!(@one $name $method, [] f64, Term);
        operators!(@one $name $method, [] f64, ValueId);
    )*};
    (@one $name:ident $method:ident, [$($bounds:tt)*] $left:ty, $right:ty) => {
        impl<$($bounds)*> $name<$right> for $left {
            type Output = Term;

            fn $method(self, other: $right) -> Term {
                binary(Function::$name, self.into(), other.into())
            }
        }
    };
}

operators!(Add add, Sub sub, Mul mul, Div div);

impl Neg for ValueId {
    type Output = Term;

    fn neg(self) -> Term {
        self.then(Function::Neg)
    }
}

impl Emitter<'_> {
    pub(crate) fn eval(&mut self, term: Term) -> ValueId {
        self.eval_as(term, DType::F32)
    }

    /// `dtype` is for numbers that have no operand beside them.
    pub(crate) fn eval_as(&mut self, term: Term, dtype: DType) -> ValueId {
        let (function, terms) = match term {
            Term::Value(value) => return value,
            Term::Number(number) => return self.constant(Array::scalar(dtype, number)),
            Term::Map(function, terms) => (function, terms),
        };
        let (numbers, others): (Vec<_>, Vec<_>) =
            terms.into_iter().enumerate().partition(|(_, term)| matches!(term, Term::Number(_)));
        let mut operands: Vec<_> =
            others.into_iter().map(|(_, term)| self.eval_as(term, dtype)).collect();
        let beside = operands.get(usize::from(function == Function::Where));
        let dtype = beside.map_or(dtype, |&beside| self.dtype(beside));
        for (place, number) in numbers {
            operands.insert(place, self.eval_as(number, dtype));
        }
        self.map(function, &operands)
    }
}
