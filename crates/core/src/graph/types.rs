//! An op's types, and how the axes of its inputs go with those of its outputs.

use super::Region;
use crate::numeric::TensorType;
use crate::prelude::*;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Types {
    pub inputs: Vec<TensorType>,
    pub outputs: Vec<TensorType>,
}

/// For each axis of an input, the axis of an output whose indices go with it, if one does.
pub type Links = Vec<Option<usize>>;

/// The links of an operand that is broadcast to an output.
pub fn trailing_links(input: &TensorType, output: &TensorType) -> Links {
    let added = output.shape.len() as isize - input.shape.len() as isize;
    (0..input.shape.len()).map(|axis| axis.checked_add_signed(added)).collect()
}

impl Types {
    #[doc(hidden)]
    pub fn linked_forward(
        &self,
        links: &Links,
        input: usize,
        output: usize,
        region: &Region,
    ) -> Vec<Region> {
        let pairs = links.iter().enumerate().filter_map(|(from, &to)| Some((from, to?)));
        follow(region, pairs, &self.inputs[input], &self.outputs[output])
    }

    #[doc(hidden)]
    pub fn linked_backward(
        &self,
        links: &Links,
        input: usize,
        output: usize,
        region: &Region,
    ) -> Vec<Region> {
        let pairs = links.iter().enumerate().filter_map(|(to, &from)| Some((from?, to)));
        follow(region, pairs, &self.outputs[output], &self.inputs[input])
    }
}

/// Carries a region across linked axes, in proportion if their lengths differ.
fn follow(
    region: &Region,
    links: impl Iterator<Item = (usize, usize)>,
    from: &TensorType,
    to: &TensorType,
) -> Vec<Region> {
    if region.is_empty() || to.elements() == 0 {
        return Vec::new();
    }
    let mut result = Region::whole(&to.shape);
    for (source, target) in links {
        let (range, old, new) =
            (&region.0[source], from.shape[source] as u64, to.shape[target] as u64);
        result.0[target] = (range.start as u64 * new / old) as usize
            ..(range.end as u64 * new).div_ceil(old) as usize;
    }
    vec![result]
}
