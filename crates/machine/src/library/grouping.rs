//! Finds the groups of elements that a view keeps together in memory, as `detectDimGroupings` does.

use crate::prelude::*;
use crate::tiles::{Variable, View};
use num_integer::gcd;

/// `size` neighbours along `axis` lie together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grouping {
    pub axis: usize,
    pub size: usize,
}

fn innermost_grouping(line: &View, variables: &[Variable]) -> usize {
    let first = &line.blocks()[0];
    let together = first.strides.last().filter(|stride| (stride.from, stride.to) == (1, 1));
    let contiguous = together.map_or(1, |stride| stride.size as usize);
    if contiguous == 1 {
        return 1;
    }
    let on_one_tile = line.intervals(variables).iter().map(|interval| interval.range().len()).max();
    Some(gcd(contiguous, on_one_tile.unwrap_or(1)))
        .filter(|&size| line.len().is_multiple_of(size))
        .unwrap_or(1)
}

/// The view's groupings, innermost first.
pub fn detect_groupings(view: &View, variables: &[Variable]) -> Vec<Grouping> {
    let mut found = Vec::new();
    let rank = view.shape().len();
    // The groups found so far are an extra, last axis.
    let mut view = view.reshape(&[view.shape(), &[1]].concat());
    while !view.is_empty() {
        let shape = view.shape().to_vec();
        let total = shape[rank];
        let scores = (0..rank).filter(|&axis| shape[axis] > 1).map(|axis| {
            let extent =
                |other| if other == axis || other == rank { 0..shape[other] } else { 0..1 };
            let line = view.crop(&(0..=rank).map(extent).collect::<Vec<_>>());
            let inner = innermost_grouping(&line.flatten(), variables);
            Grouping {
                axis,
                size: if inner.is_multiple_of(total) { gcd(inner / total, shape[axis]) } else { 1 },
            }
        });
        let best = scores.rev().max_by_key(|grouping| grouping.size);
        let Some(Grouping { axis, size }) = best.filter(|best| best.size > 1) else { break };
        found.push(Grouping { axis, size });

        let split = [&shape[..axis], &[shape[axis] / size, size], &shape[axis + 1..]].concat();
        let order: Vec<_> =
            (0..=rank).filter(|&a| a != axis + 1).chain([axis + 1, rank + 1]).collect();
        let mut grouped = shape;
        (grouped[axis], grouped[rank]) = (grouped[axis] / size, total * size);
        view = view.reshape(&split).transpose(&order).reshape(&grouped);
    }
    found
}
