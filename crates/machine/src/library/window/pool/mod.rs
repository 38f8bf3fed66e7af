//! Spreads a pool over tiles. Its kernel is never cut, so nothing is left to reduce.

mod codelet;

pub use codelet::Pooling;

use super::Slide;
use super::halos::Halos;
use super::shape::{GROUPS, Shape, Sizes, channels_last, channels_second, of_result, product};
use crate::diagnostic::{counted, joined};
use crate::library::blocking::Blocking;
use crate::library::layout::without_repeats;
use crate::library::product::search::block_lengths;
use crate::numeric::TensorType;
use crate::prelude::*;
use crate::tiles::{Builder, Codelet, ComputeSet, View, exchange_cycles};
use codelet::Pool;
use hashbrown::HashMap;

/// The block for each tile that takes the fewest cycles to receive and to pool.
fn best_block(pool: &Pool, tiles: usize) -> Sizes {
    let sizes = pool.shape.sizes();
    let mut blocks = Vec::new();
    for channels in block_lengths(sizes[GROUPS], &[pool.input.vector_width()], tiles) {
        for positions in
            pool.shape.position_blocks(&sizes, tiles / sizes[GROUPS].div_ceil(channels))
        {
            let mut block = sizes;
            block[..GROUPS].copy_from_slice(&positions);
            block[GROUPS] = channels;
            blocks.push(block);
        }
    }
    let cycles = |block: &Sizes| {
        let shape = pool.shape.largest_part(block);
        exchange_cycles(product(&shape.input()) * pool.input.size() as u64)
            + Pool { shape, ..*pool }.cycles()
    };
    blocks.into_iter().min_by_key(cycles).unwrap_or(sizes)
}

/// The operands and the result are [batch, channels, field], with a field of one to three axes. None is empty.
pub fn pool(
    builder: &mut Builder,
    name: &str,
    pooling: Pooling,
    operands: &[View],
    field: &[Slide],
    result: &TensorType,
) -> Result<View> {
    let whole = Shape::new(result.shape[0], field, [result.shape[1], 1, 1]);
    let pool = Pool { pooling, shape: whole, input: operands[0].dtype(), output: result.dtype };
    let block = best_block(&pool, builder.tiles.len());
    let blocks = Blocking::new(of_result(&whole.sizes()), of_result(&block));
    let grid = blocks.grid();
    let first_tile = builder.tiles.start;
    let tile = |index: [usize; 6]| {
        first_tile + (0..6).fold(0, |tile, axis| tile * grid[axis] + index[axis]) as u32
    };
    let pooled =
        blocks.variable(builder, name, result.dtype, |cell| [(tile(cell.index), cell.range.len())]);

    let mut arranged = |view| {
        channels_last(&without_repeats(builder, &format!("{name}/input"), view), &whole.input())
    };
    let operands: Vec<_> = operands.iter().map(&mut arranged).collect();
    let mut halos: Vec<_> = operands.iter().map(Halos::of).collect();
    let mut vertices = Vec::new();
    for cell in blocks.cells() {
        let ranges = core::array::from_fn(|axis| match cell.index.get(axis) {
            Some(index) => index * block[axis]..index * block[axis] + cell.extents[axis],
            None => 0..block[axis],
        });
        let (halo, shape) = whole.part(&ranges);
        let places = halos.iter_mut().map(|halos| halos.place(halo.clone()));
        vertices.push((tile(cell.index), shape, places.chain([cell.range]).collect::<Vec<_>>()));
    }
    let mut set = ComputeSet::new("pool blocks");
    let mut views = halos.into_iter().map(Halos::joined).collect::<Result<Vec<_>>>()?;
    views.push(pooled.reorder(&blocks.order()));
    let numbers: Vec<_> = views.iter().map(|view| set.operand(view)).collect();
    let mut codelets = HashMap::<Shape, Arc<dyn Codelet>>::new();
    for (tile, shape, ranges) in vertices {
        let codelet = codelets.entry(shape).or_insert_with(|| Arc::new(Pool { shape, ..pool }));
        set.add(tile, codelet, numbers.iter().copied().zip(ranges));
    }
    builder.execute(set);
    builder.decide("strategy", describe(&whole, &block, grid.iter().product(), field.len()));
    Ok(channels_second(&pooled, &result.shape))
}

fn describe(whole: &Shape, block: &Sizes, tiles: usize, rank: usize) -> String {
    let field = GROUPS - rank..GROUPS;
    let halo = joined(&whole.largest_part(block).input()[field.clone()], " × ");
    let outputs = joined(&block[field], " × ");
    let channels = counted(block[GROUPS], "channel");
    format!("Each of {} pools {halo} inputs of {channels} into {outputs}.", counted(tiles, "tile"))
}
