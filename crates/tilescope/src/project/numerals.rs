//! Numbers as text: typed in, pasted, or in a spreadsheet's file.

use crate::{ensure, error};
use tilescope_core::diagnostic::{Result, counted};
use tilescope_core::graph::Fact;
use tilescope_core::numeric::{Array, DType, Number, TensorType};

pub fn table(text: &str, fact: &Fact) -> Result<Array> {
    require_plain_cells(text)?;
    ensure!(words(text).next().is_some(), "it has no numbers");
    typed(text, table_type(text, fact))
}

/// A spreadsheet may write 1.5 as `1,5` and -2 as `(2)`, which would be read as other numbers.
fn require_plain_cells(text: &str) -> Result<()> {
    let is_digit = |letter: char| letter.is_ascii_digit();
    let has_inner_comma = |cell: &&str| {
        cell.split_once(',')
            .is_some_and(|own| own.0.ends_with(is_digit) && own.1.starts_with(is_digit))
    };
    let has_other_separator = text.contains([';', '\t', '"']) && !text.contains('[');
    let mut cells = text.split([';', '\t', '"', '\r', '\n']).map(str::trim);
    if let Some(cell) = cells.clone().find(has_inner_comma).filter(|_| has_other_separator) {
        let fault = error!("`{}` could be one number or several", brief(cell));
        return Err(fault.with_hint("write decimals with a point, and no commas within a number"));
    }
    let is_bracketed = |cell: &&str| cell.starts_with('(') && cell.ends_with(')');
    let bracketed = cells.find_map(|cells| cells.split(',').find(is_bracketed));
    match bracketed.filter(|cell| words(cell).count() == 1) {
        Some(cell) => Err(error!("`{}` could be negative or not", brief(cell))
            .with_hint("write it with a minus sign, or without brackets")),
        None => Ok(()),
    }
}

fn brief(word: &str) -> String {
    word.chars().take(40).collect()
}

pub fn holds(dtype: DType, value: f64) -> bool {
    if dtype.is_float() {
        return !value.is_finite() || Array::scalar(dtype, value).get(0).real().is_finite();
    }
    let (least, most) = dtype.integer_range();
    value.fract() == 0.0 && (least..=most).contains(&(value as i128))
}

/// Of `array([1, 2], dtype=int8)` or `tensor(1., device='cpu')`, only the numbers.
fn without_wrapper(text: &str) -> &str {
    let is_maker = |name: &str| ["array", "tensor"].iter().any(|own| name.trim().ends_with(own));
    let Some((_, inner)) = text.split_once('(').filter(|own| is_maker(own.0)) else { return text };
    let Some((before_keyword, _)) = inner.split_once('=') else { return inner };
    before_keyword.rsplit_once(',').map_or(inner, |own| own.0)
}

/// Numbers have commas, spaces or brackets between them, as NumPy or a spreadsheet prints them.
fn words(text: &str) -> impl Iterator<Item = &str> {
    let is_gap = |letter: char| letter.is_whitespace() || ",;[]{}()\"".contains(letter);
    without_wrapper(text).split(is_gap).filter(|word| !word.is_empty())
}

/// The count of numbers settles one open size. With more open, each line is a row.
fn table_type(text: &str, fact: &Fact) -> TensorType {
    let count = words(text).count();
    let sizes = fact.shape.iter().flatten().map(|dim| dim.known().map(|size| size as usize));
    let sizes: Vec<_> = sizes.collect();
    let known = sizes.iter().flatten().fold(1_usize, |all, &size| all.saturating_mul(size));
    let open = sizes.iter().filter(|size| size.is_none()).count();
    let rows = text.split(['\r', '\n']).filter(|line| words(line).next().is_some()).count();
    let shape = match fact.shape {
        Some(_) if open <= 1 => {
            sizes.iter().map(|size| size.unwrap_or(count / known.max(1))).collect()
        }
        None if rows <= 1 || rows == count => vec![count],
        _ => vec![rows, count / rows.max(1)],
    };
    TensorType::new(fact.dtype.unwrap_or(DType::F32), shape)
}

pub fn typed(text: &str, ty: TensorType) -> Result<Array> {
    let number = |word: &str| {
        let plain =
            word.to_lowercase().replace('−', "-").replace("true", "1").replace("false", "0");
        let real = plain.parse().ok().filter(|&value| holds(ty.dtype, value));
        let (least, most) = ty.dtype.integer_range();
        // A double cannot hold every 64-bit integer.
        let number = match plain.parse() {
            Ok(whole) if !ty.dtype.is_float() => {
                (least..=most).contains(&whole).then_some(Number::Integer(whole))
            }
            _ => real.map(Number::Real),
        };
        number.ok_or_else(|| error!("`{}` is not a value of type {}", brief(word), ty.dtype))
    };
    let numbers = words(text).map(number).collect::<Result<Vec<_>>>()?;
    let ty = ty.checked()?;
    ensure!(
        numbers.len() == ty.elements(),
        "{ty} has {}, but {} are given",
        counted(ty.elements(), "element"),
        numbers.len()
    );
    Ok(Array::from_numbers(ty, numbers))
}
