//! Checks that both attention ops make.

use crate::graph::{Dim, Rule, Site};
use crate::ops::checks::{of_rank, require_shape};
use crate::prelude::*;

/// Refuses inputs that the op has, but which would need what is not here.
pub fn refuse_inputs(site: &Site, inputs: Range<usize>) -> Rule<()> {
    for input in inputs {
        ensure!(!site.has(input), "its input `{}` is not supported", site.port_name(input));
    }
    Ok(())
}

/// The length of the past keys, which are this input, and of the values, which are the next.
pub fn past_length(site: &Site, input: usize, shapes: &[[Dim; 4]; 2]) -> Rule<Dim> {
    ensure!(site.has(input) == site.has(input + 1), "it needs both past tensors, or neither");
    if !site.has(input) {
        return Ok(0.into());
    }
    let [_, _, length, _] = of_rank(site, input)?;
    for (input, shape) in (input..).zip(shapes) {
        require_shape(site, input, &of_length(shape, &length))?;
    }
    Ok(length)
}

pub fn of_length([batch, heads, _, size]: &[Dim; 4], length: &Dim) -> [Dim; 4] {
    [batch, heads, length, size].map(Dim::clone)
}

/// Nothing stands for one over the root of a head's size.
pub fn scale(site: &Site) -> Option<f64> {
    site.float("scale").ok().filter(|&scale| scale != 0.0).map(f64::from)
}
