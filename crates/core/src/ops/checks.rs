//! Checks that many shape rules share.

use crate::diagnostic::joined;
use crate::graph::model::dtype_from_code;
use crate::graph::{Dim, Fact, Rule, Site, Stop};
use crate::limits;
use crate::numeric::DType;
use crate::prelude::*;

/// Refuses an input that does not broadcast to `shape` without enlarging it.
pub fn require_broadcast(site: &Site, input: usize, shape: &[Dim]) -> Rule<()> {
    let dims = site.dims(input)?;
    let clashes = |(own, other): (&Dim, &Dim)| *own != Dim::Known(1) && own.differs(other);
    let fits = dims.len() <= shape.len() && !dims.iter().rev().zip(shape.iter().rev()).any(clashes);
    ensure!(
        fits,
        "{}, which does not broadcast to [{}]",
        site.describe(input),
        joined(shape, ", ")
    );
    Ok(())
}

pub fn require_shape(site: &Site, input: usize, shape: &[Dim]) -> Rule<()> {
    let differs =
        Fact::new(DType::F32, site.dims(input)?).shape_differs(&Fact::new(DType::F32, shape));
    let cause = if input == 0 { String::new() } else { format!(", as {}", site.describe(0)) };
    let wanted = joined(shape, ", ");
    ensure!(!differs, "{}, but must have the shape [{wanted}]{cause}", site.describe(input));
    Ok(())
}

/// The axes of an input that must have `N`.
pub fn of_rank<const N: usize>(site: &Site, input: usize) -> Rule<[Dim; N]> {
    let fault = |_| error!("{}, but must have rank {N}", site.describe(input)).into();
    site.dims(input)?.try_into().map_err(fault)
}

pub fn of_least_rank(site: &Site, input: usize, rank: usize) -> Rule<Vec<Dim>> {
    let shape = site.dims(input)?;
    ensure!(shape.len() >= rank, "{}, but must have rank {rank} or more", site.describe(input));
    Ok(shape)
}

/// A length that the rule cannot go on without.
pub fn known(dim: &Dim) -> Rule<usize> {
    let size = dim.known().ok_or(Stop::Unknown)?;
    within_limit("a size", size, 0)
}

pub fn all_known(dims: &[Dim]) -> Rule<Vec<usize>> {
    dims.iter().map(known).collect()
}

pub fn as_dims(sizes: &[usize]) -> Vec<Dim> {
    sizes.iter().map(|&size| size.into()).collect()
}

/// Refuses a number below `least`, or too large to be a length.
pub fn within_limit(what: &str, number: i64, least: i64) -> Rule<usize> {
    let most = limits::ELEMENTS as i64;
    ensure!(
        (least..=most).contains(&number),
        "{what} is {number}, but must be from {least} to {most}"
    );
    Ok(number as usize)
}

pub fn positive(site: &Site, attribute: &str) -> Rule<usize> {
    within_limit(&format!("`{attribute}`"), site.int(attribute)?, 1)
}

/// The value of a sizing input that is one real number.
pub fn real_input(site: &Site, input: usize) -> Rule<f64> {
    site.require_scalar(input)?;
    Ok(site.constant(input)?.get(0).real())
}

/// The value of a sizing input that is one count.
pub fn count_input(site: &Site, input: usize, least: i64) -> Rule<usize> {
    within_limit(&format!("`{}`", site.port_name(input)), real_input(site, input)? as i64, least)
}

/// `whole / parts`, which must be exact. `what` says what the whole counts.
pub fn share(whole: &Dim, parts: usize, what: &str) -> Rule<Dim> {
    let divides = parts > 0 && whole.known().is_none_or(|whole| whole % parts as i64 == 0);
    ensure!(divides, "{parts} does not divide the {whole} {what}");
    Ok(whole.divided_by(&parts.into()))
}

pub fn integer_dtype(site: &Site, input: usize) -> Rule<DType> {
    site.dtype_among(input, "an integer tensor", DType::is_integer)
}

/// The type of some inputs, which must be one float type.
pub fn shared_float(site: &Site, inputs: &[usize]) -> Rule<DType> {
    let dtype = site.float_dtype(inputs[0])?;
    for &input in inputs.iter().filter(|&&input| site.has(input)) {
        site.dtype_among(input, dtype.name(), |own| own == dtype)?;
    }
    Ok(dtype)
}

/// Refuses an input that is there with another shape.
pub fn optional_shape(site: &Site, input: usize, shape: &[Dim]) -> Rule<()> {
    if site.has(input) { require_shape(site, input, shape) } else { Ok(()) }
}

/// The type that an attribute names, unless it is 0 or absent.
pub fn named_dtype(site: &Site, attribute: &str) -> Result<Option<DType>> {
    site.int(attribute).ok().filter(|&code| code != 0).map(dtype_from_code).transpose()
}
