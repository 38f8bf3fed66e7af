//! Types, and the numbers of a tensor.

use super::tokens::{Cursor, Kind, Token};
use tilescope_core::diagnostic::{Diagnostic, Result, counted};
use tilescope_core::graph::model::{ONNX_TYPE_NAMES, dtype_from_name};
use tilescope_core::graph::{Dim, Fact};
use tilescope_core::numeric::mishap::threshold;
use tilescope_core::numeric::{Array, DType, Number, TensorType};
use tilescope_core::{ensure, error};

const CONTAINERS: [&str; 5] = ["seq", "map", "optional", "sparse_tensor", "opaque"];

pub fn is_type_name(word: &str) -> bool {
    ONNX_TYPE_NAMES.contains(&word) || CONTAINERS.contains(&word)
}

/// Steps over a type that no tile holds, if one is next, and gives the refusal that a use of it would earn.
pub fn skip_foreign_type(cursor: &mut Cursor) -> Option<Diagnostic> {
    let word = cursor.next;
    let is_foreign = word.kind == Kind::Word
        && is_type_name(word.text)
        && word.text != "undefined"
        && DType::from_name(word.text).is_none();
    let second = cursor.second();
    let is_type =
        ["[", "("].contains(&second.text) || matches!(second.kind, Kind::Word | Kind::Text);
    let fault = (is_foreign && is_type).then(|| read_type(cursor).err())??;
    cursor.skip_brackets();
    Some(fault)
}

/// `float` is a scalar, and `float[]` has no known rank.
pub fn read_type(cursor: &mut Cursor) -> Result<Fact> {
    let word = cursor.take();
    if CONTAINERS.contains(&word.text) {
        return Err(
            error!("`{}` types are not supported: only tensors are", word.text).at(word.span)
        );
    }
    let dtype = (word.text != "undefined")
        .then(|| dtype_from_name(word.text))
        .transpose()
        .map_err(|fault| fault.at(word.span))?;
    if !cursor.at("[") {
        return Ok(Fact { dtype, shape: Some(Vec::new()) });
    }
    let dims = cursor.list("[", "]", |cursor| match cursor.next.kind {
        Kind::Number => {
            Ok(Some(cursor.integer()?).filter(|&size| size != -1).map_or(Dim::Unknown, Dim::Known))
        }
        Kind::Mark if cursor.at("?") => cursor.expect("?").map(|()| Dim::Unknown),
        _ => Ok(Dim::symbol(&cursor.name("a size or its name")?)),
    })?;
    Ok(Fact { dtype, shape: (!dims.is_empty()).then_some(dims) })
}

/// A finite number that is too large for a float type is no value of it.
pub fn element(token: &Token, dtype: DType) -> Result<Number> {
    let is_in_range = |value: &f64| {
        let is_word = token.text.contains(['i', 'I', 'n', 'N']);
        is_word || value.abs() < threshold(dtype)
    };
    let number = match dtype {
        // Parsed at the type's own precision, so that it rounds once.
        DType::F32 => {
            token.text.parse::<f32>().ok().map(f64::from).filter(is_in_range).map(Number::Real)
        }
        _ if dtype.is_float() => token.text.parse().ok().filter(is_in_range).map(Number::Real),

        _ => {
            let (low, high) = dtype.integer_range();
            token
                .text
                .parse()
                .ok()
                .filter(|value| (low..=high).contains(value))
                .map(Number::Integer)
        }
    };
    number.ok_or_else(|| error!("{} is not a value of type {dtype}", token.text).at(token.span))
}

/// Reads `{1, 2, 3}`. As in ONNX, whole numbers given for float16 or FP8 are bit patterns. A list
/// with a decimal point or an exponent in it, which ONNX refuses, holds values.
pub fn read_elements(
    cursor: &mut Cursor,
    ty: TensorType,
    warnings: &mut Vec<Diagnostic>,
) -> Result<Array> {
    let start = cursor.start();
    let tokens = cursor.list("{", "}", Cursor::number)?;
    let (dtype, span) = (ty.dtype, cursor.since(start));
    ensure!(
        tokens.len() == ty.elements(),
        "{ty} has {}, but {} are given",
        counted(ty.elements(), "element"),
        tokens.len()
    );
    let are_bits = dtype.is_float()
        && dtype.size() < 4
        && tokens.iter().all(|token| token.text.parse::<i64>().is_ok());
    if !are_bits {
        return Ok(Array::from_numbers(
            ty,
            tokens.iter().map(|token| element(token, dtype)).collect::<Result<Vec<_>>>()?,
        ));
    }
    let hint = format!("whole numbers are {dtype}'s bit patterns; write 1.0 for the value 1");
    let stored = if dtype == DType::F16 { DType::U16 } else { DType::U8 };
    let bits = tokens
        .iter()
        .map(|token| element(token, stored).map_err(|fault| fault.with_hint(&hint)))
        .collect::<Result<Vec<_>>>()?;
    if let (DType::F16, Some(1..1024)) = (dtype, bits.iter().map(|bits| bits.integer()).max()) {
        warnings.push(
            Diagnostic::warning("these float16 values are all nearly zero")
                .with_hint(hint)
                .at(span),
        );
    }
    Array::from_numbers(TensorType::new(stored, ty.shape.clone()), bits).reinterpret(ty)
}
