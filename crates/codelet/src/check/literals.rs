//! The types and values of literals. `long` has 32 bits on a tile.

use super::Checker;
use super::records::Operand;
use super::types::{Kind, Type};
use crate::ir::{Global, Node, Origin, Scalar, Storage};
use crate::source::Result;
use crate::syntax::tree::Arithmetic::{self, *};
use crate::{arithmetic, lex};
use tilescope_core::numeric::Overflow;

fn integer(text: &str) -> Option<(Arithmetic, u64)> {
    let (value, is_decimal, suffix) = lex::integer(text)?;
    let (is_unsigned, longs) = (suffix.contains('u'), suffix.matches('l').count());
    let fits = |ty: &Arithmetic| match ty.scalar().is_signed() {
        true => !is_unsigned && value >> (8 * ty.scalar().size() - 1) == 0,
        false => {
            (is_unsigned || !is_decimal || *ty == UnsignedLongLong)
                && arithmetic::wrapped(value, ty.scalar()) == value
        }
    };
    Some((
        [Int, Unsigned, Long, UnsignedLong, LongLong, UnsignedLongLong]
            .into_iter()
            .skip(2 * longs)
            .find(fits)?,
        value,
    ))
}

/// As `1.8p3`, without its `0x`.
fn hexadecimal(text: &str) -> Option<f64> {
    let (digits, exponent) = text.split_once('p')?;
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let mantissa = u64::from_str_radix(&format!("{whole}{fraction}"), 16).ok()?;
    Some(libm::scalbn(
        mantissa as f64,
        exponent.parse::<i32>().ok()?.saturating_sub(4 * fraction.len() as i32),
    ))
}

fn real(text: &str) -> Option<(Arithmetic, u64)> {
    let text = text.replace('\'', "").to_ascii_lowercase();
    let suffixes =
        [("_h", Half), ("f16", Half), ("h", Half), ("f", Float), ("l", Double), ("", Double)];
    let (digits, ty) =
        suffixes.into_iter().find_map(|(suffix, ty)| Some((text.strip_suffix(suffix)?, ty)))?;
    let value = match digits.strip_prefix("0x") {
        Some(digits) => hexadecimal(digits)?,
        None if ty != Half && !digits.contains(['.', 'e']) => return None,
        // Through a double it would be rounded twice.
        None if ty == Float => digits.parse::<f32>().ok()?.into(),
        None => digits.parse().ok()?,
    };
    Some((ty, arithmetic::from_real(value, ty.scalar(), Overflow::Infinity)))
}

impl Checker<'_> {
    pub(super) fn literal(&self, ty: Arithmetic, bits: u64) -> Operand {
        Operand::value(ty.into(), self.number(bits, ty.scalar()))
    }

    pub(super) fn number_literal(&self, text: &str) -> Result<Operand> {
        let (ty, bits) = integer(text)
            .or_else(|| real(text))
            .ok_or_else(|| fault!(self.place, "syntax error: `{text}` is not a number"))?;
        Ok(self.literal(ty, bits))
    }

    pub(super) fn text_literal(&mut self, text: &[u8]) -> Result<Operand> {
        let size = self.bounded(text.len() as u64 + 1)?;
        let storage = Storage { name: "a string".into(), size, alignment: 1, element: 1 };
        self.program.globals.push(Global {
            storage,
            place: self.place,
            is_const: true,
            origin: Origin::Bytes(text.into()),
        });
        let address = self.node(Node::Global(self.program.globals.len() - 1), Scalar::Pointer);
        Ok(Operand::at(Kind::Array(Type::from(Char).with_const(true).into(), size).into(), address))
    }
}
