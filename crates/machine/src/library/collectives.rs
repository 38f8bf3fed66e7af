//! Sums and gathers across IPUs, as rings of ordinary copies and maps.
//!
//! Each of R ranks has one tensor. A ring passes R chunks round in R - 1 steps, and in each step
//! every rank sends one chunk to its neighbour, all at once.

use super::elementwise::map_in_place;
use super::{Function, layout};
use crate::numeric::TensorType;
use crate::prelude::*;
use crate::tiles::{Builder, View};

/// For each rank, a flat view of each chunk.
type Chunks = Vec<Vec<View>>;

/// What is sent in one step, and the places that it is sent to. From three ranks on, half of each
/// chunk goes the other way round. Rank `r` first sends chunk `r + lead`, counted in the chunk's own direction.
fn ring_step(chunks: &Chunks, lead: usize, step: usize) -> Option<[View; 2]> {
    let ranks = chunks.len();
    let directions = if ranks > 2 { vec![1, ranks - 1] } else { vec![1] };
    let mut ends = [Vec::new(), Vec::new()];
    for (way, &direction) in directions.iter().enumerate() {
        for sender in 0..ranks {
            let chunk = (sender + direction * (lead + ranks - step)) % ranks;
            let len = chunks[sender][chunk].len();
            let half = way * len / directions.len()..(way + 1) * len / directions.len();
            for (end, rank) in ends.iter_mut().zip([sender, (sender + direction) % ranks]) {
                end.extend((!half.is_empty()).then(|| chunks[rank][chunk].slice(0, half.clone())));
            }
        }
    }
    (!ends[0].is_empty()).then(|| ends.map(|parts| View::concat(&parts, 0)))
}

/// Each rank has the chunk of its own number, and ends with all.
fn pass_round(builder: &mut Builder, name: &str, chunks: &Chunks) {
    let steps = chunks.len() - 1;
    for step in 0..steps {
        if let Some([from, to]) = ring_step(chunks, 0, step) {
            builder.copy_quietly(&format!("{name}: gather {} of {steps}", step + 1), &from, &to);
        }
    }
}

/// Gives each rank the sum of all the tensors, with the same bits.
pub fn all_reduce(builder: &mut Builder, name: &str, tensors: &[View]) -> Vec<View> {
    let ranks = tensors.len();
    let sums: Vec<_> =
        tensors.iter().map(|own| layout::following(builder, name, own.dtype(), own)).collect();
    let [from, to] = [tensors, &sums]
        .map(|views| View::concat(&Vec::from_iter(views.iter().map(View::flatten)), 0));
    builder.copy_quietly("all-reduce: start", &from, &to);

    let order = sums[0].packing(builder.variables()).order;
    let edge = |chunk: usize| (chunk as u64 * sums[0].len() as u64 / ranks as u64) as usize;
    let cut = |sum: &View| {
        let flat = sum.reorder(&order);
        (0..ranks).map(|chunk| flat.slice(0, edge(chunk)..edge(chunk + 1))).collect()
    };
    let chunks: Chunks = sums.iter().map(cut).collect();
    for step in 0..ranks - 1 {
        let Some([from, to]) = ring_step(&chunks, ranks - 1, step) else { continue };
        let arrived = builder.variable_like(&format!("{name}/arrived"), to.dtype(), &to);
        builder.copy_quietly(
            &format!("all-reduce: scatter {} of {}", step + 1, ranks - 1),
            &from,
            &arrived,
        );
        map_in_place(builder, Function::Add, &[&to, &arrived], 0);
    }
    pass_round(builder, "all-reduce", &chunks);
    let reason = format!(
        "{ranks} ranks sum it in a ring: each adds up one chunk as that comes round, and then the sums go round."
    );
    builder.decide("collective", reason);
    sums
}

/// Gives each rank all the parts, joined along an axis, on the IPUs that hold its own.
pub fn all_gather(builder: &mut Builder, name: &str, parts: &[View], axis: usize) -> Vec<View> {
    let mut shape = parts[0].shape().to_vec();
    let each = shape[axis];
    shape[axis] *= parts.len();
    let whole = |part: &View| {
        let holders = crate::tiles::hull(
            part.blocks()
                .iter()
                .map(|block| builder.variables()[block.variable.index()].mapping.tiles()),
        );
        let tiles = builder.target().tiles_of(builder.target().ipus_of(holders));
        let ty = TensorType::new(part.dtype(), shape.clone());
        let mapping = layout::linear_mapping(tiles, &ty);
        builder.variable(name, ty, mapping)
    };
    let wholes: Vec<_> = parts.iter().map(whole).collect();
    let cut = |whole: &View| {
        (0..parts.len())
            .map(|chunk| whole.slice(axis, chunk * each..(chunk + 1) * each).flatten())
            .collect()
    };
    let chunks: Chunks = wholes.iter().map(cut).collect();
    let from: Vec<_> = parts.iter().map(View::flatten).collect();
    let to: Vec<_> = chunks.iter().enumerate().map(|(rank, own)| own[rank].clone()).collect();
    builder.copy_quietly("all-gather: start", &View::concat(&from, 0), &View::concat(&to, 0));
    pass_round(builder, "all-gather", &chunks);
    builder.decide("collective", format!("The parts of {} ranks go round a ring.", parts.len()));
    wholes
}
