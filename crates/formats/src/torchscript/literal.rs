//! The values of constants, which are read by their declared types.

use super::parser::Cursor;
use super::syntax::{TENSOR_TYPES, Type};
use tilescope_core::diagnostic::Result;
use tilescope_core::numeric::{Array, DType, Number, TensorType};
use tilescope_core::{ensure, error};

pub enum Literal {
    None,
    Scalar(Array),
    Tensor {
        values: Array,
        /// Whether other values would have been printed the same.
        may_be_rounded: bool,
    },
    Text(String),
    List(Vec<Literal>),
    Tuple(Vec<Literal>),
}

fn number(text: &str, dtype: DType) -> Result<Number> {
    let whole = text.parse::<i64>().ok().filter(|_| !dtype.is_float()).map(Number::from);
    let truth = ["False", "True"]
        .iter()
        .position(|word| *word == text)
        .map(|truth| Number::Integer(truth as i128));
    let real = || {
        text.parse::<f64>()
            .ok()
            .filter(|value| dtype.is_float() || value.fract() == 0.0)
            .map(Number::Real)
    };
    whole.or(truth).or_else(real).ok_or_else(|| error!("`{text}` is not a value of type {dtype}"))
}

/// A value that does not show its own type is printed as in `annotate(List[int], [])`.
fn without_annotation(text: &str) -> Option<&str> {
    let parts =
        Cursor::new(text.strip_prefix("annotate")?).list(["(", ")"], |cursor| Ok(cursor.item()));
    parts.ok()?.get(1).copied()
}

pub fn read(text: &str, ty: &Type) -> Result<Literal> {
    let text = without_annotation(text).unwrap_or(text);
    let items = |brackets| {
        Cursor::new(text)
            .list(brackets, |cursor| Ok(cursor.item()))
            .map_err(|_| error!("`{text}` is not a list of values"))
    };
    Ok(match ty {
        _ if text == "None" => Literal::None,
        _ if text.contains("<Tensor") => {
            return Err(error!(
                "the text leaves out this tensor's values, as PyTorch does past 10 elements"
            )
            .with_hint("weights must be inputs: make them arguments of the scripted function"));
        }
        Type::Scalar(dtype) => Literal::Scalar(Array::scalar(*dtype, number(text, *dtype)?)),
        Type::Optional(inner) => read(text, inner)?,
        Type::Tensor(fact) => tensor(text, fact.dtype, fact.concrete().map(|ty| ty.shape))?,
        Type::List(item) => Literal::List(
            items(["[", "]"])?.iter().map(|text| read(text, item)).collect::<Result<_>>()?,
        ),
        Type::Tuple(parts) => {
            let items = items(["(", ")"])?;
            ensure!(
                items.len() == parts.len(),
                "`{text}` does not have the {} parts of its type",
                parts.len()
            );
            Literal::Tuple(
                items
                    .iter()
                    .zip(parts)
                    .map(|(text, part)| read(text, part))
                    .collect::<Result<_>>()?,
            )
        }
        Type::Other(_) => match text.strip_prefix('"').and_then(|text| text.strip_suffix('"')) {
            Some(quoted) => Literal::Text(unescaped(quoted)),
            None if text.parse::<i64>().is_ok() => read(text, &Type::Scalar(DType::I64))?,
            None => read(text, &Type::Scalar(DType::F64))?,
        },
    })
}

/// PyTorch escapes as C does, with three octal digits for a byte that has no letter.
fn unescaped(quoted: &str) -> String {
    let mut bytes = Vec::new();
    let mut rest = quoted.bytes();
    while let Some(byte) = rest.next() {
        bytes.push(match (byte == b'\\').then(|| rest.next()).flatten() {
            None => byte,
            Some(first @ b'0'..=b'7') => {
                let digits = rest.by_ref().take(2);
                digits.fold(first & 7, |code, digit| (code << 3) | (digit & 7))
            }
            // These stand for the codes from 7 on.
            Some(letter) => {
                (7..).zip(b"abtnvfr").find(|pair| *pair.1 == letter).map_or(letter, |pair| pair.0)
            }
        });
    }
    String::from_utf8_lossy(&bytes).into()
}

/// Whether a word is `inf` or `nan`, which nothing is rounded to.
fn is_special(word: &str) -> bool {
    word.parse::<f64>().is_ok_and(|number| !number.is_finite())
}

/// A lone value has all an integer's digits, or six of a float's, which tell any two halves apart.
fn lone_value(word: &str, dtype: Option<DType>, shape: Option<Vec<usize>>) -> Result<Literal> {
    let is_exact = dtype.is_some_and(|dtype| {
        !dtype.is_float() || dtype == DType::F16 || is_special(word) || ["0", "-0"].contains(&word)
    });
    let dtype = dtype.unwrap_or(if word.parse::<i64>().is_ok() { DType::I64 } else { DType::F32 });
    let ty = TensorType::new(dtype, shape.unwrap_or_default()).checked()?;
    ensure!(ty.elements() == 1, "{ty} is given one value");
    let values = Array::from_numbers(ty, [number(word, dtype)?]);
    Ok(Literal::Tensor { values, may_be_rounded: !is_exact })
}

/// `{1.5}`, or numbers that end in something like `[ CPUFloatType{2,3} ]`. Those are printed with
/// no point and no exponent only if all are whole and short.
fn tensor(text: &str, dtype: Option<DType>, shape: Option<Vec<usize>>) -> Result<Literal> {
    if let Some(only) = text.strip_prefix('{').and_then(|text| text.strip_suffix('}')) {
        return lone_value(only, dtype, shape);
    }
    let unreadable = || error!("this tensor's values cannot be read");
    let (body, footer) = text.rsplit_once('[').ok_or_else(unreadable)?;
    let (kind, sizes) = footer.split_once("Type{").ok_or_else(unreadable)?;
    let kind =
        TENSOR_TYPES.iter().find(|known| kind.ends_with(known.name)).ok_or_else(unreadable)?;
    let sizes =
        sizes.split('}').next().unwrap_or_default().split(',').filter(|size| !size.is_empty());
    let shape = sizes
        .map(|size| size.trim().parse().map_err(|_| unreadable()))
        .collect::<Result<Vec<_>>>()?;
    let ty = TensorType::new(kind.dtype, shape).checked()?;
    let mut words = body.split_whitespace().peekable();
    let mut numbers = Vec::new();
    let mut factor = None;
    let mut may_be_rounded = false;
    while let Some(word) = words.next() {
        match word {
            // Each page has a factor of its own.
            _ if word.starts_with('(') => factor = None,
            "=" | "Columns" | "to" => drop(words.next_if(|_| word != "=")),
            _ if words.next_if_eq(&"*").is_some() => {
                factor = Some(number(word, DType::F64)?.real())
            }
            _ => {
                let is_whole = factor.is_none() && word.parse::<i64>().is_ok();
                may_be_rounded |= !is_whole && !is_special(word);
                numbers.push(match factor {
                    Some(factor) => Number::Real(factor * number(word, DType::F64)?.real()),
                    None => number(word, ty.dtype)?,
                });
            }
        }
    }
    ensure!(numbers.len() == ty.elements(), "{ty} is given {} values", numbers.len());
    Ok(Literal::Tensor { values: Array::from_numbers(ty, numbers), may_be_rounded })
}
