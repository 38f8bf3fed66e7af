//! Spreads `[G, M, K] × [G, K, N]` over tiles, one block of the product to each.

mod codelet;
mod grid;

mod planner;

use planner::Partition;

use super::elementwise::filled;
use crate::numeric::{DType, TensorType};
use crate::prelude::*;
use crate::tiles::{Builder, View};
use grid::{K, M, N};

/// Multiplies two views of rank 3. The result has their type, or that of its partials.
pub fn matmul(
    builder: &mut Builder,
    name: &str,
    a: &View,
    b: &View,
    result_dtype: DType,
) -> Result<View> {
    let sizes = [a.shape()[0], a.shape()[1], a.shape()[2], b.shape()[2]];
    if sizes.contains(&0) {
        let ty = TensorType::new(result_dtype, [sizes[0], sizes[M], sizes[N]]);
        return Ok(filled(builder, name, ty, 0.0));
    }
    if builder.target().chip().matrix_rate(a.dtype()).is_none() {
        let dtype = a.dtype();
        builder.decide("matrix unit", format!("The matrix unit cannot multiply {dtype}, so the workers add each product in software."));
    }
    let chosen = Partition::choose(builder, sizes, a.dtype())?;
    let partition = chosen.best;
    chosen.record(builder, &partition.work());

    let serial = partition.serial_axis;
    let passes = partition.passes().map(|(window, grid)| match serial {
        M => (grid, a.slice(1, window), b.clone()),
        K => (grid, a.slice(2, window.clone()), b.slice(1, window)),
        _ => (grid, a.clone(), b.slice(2, window)),
    });
    let wide = a.dtype().partials();
    if serial == K {
        let sums = partition.grid.sums();
        let partials = sums.partials(builder, name, wide, result_dtype);
        for (pass, (_, a, b)) in passes.enumerate() {
            partition.grid.multiply(builder, &a, &b, &partials, pass > 0);
        }
        return Ok(sums.finish(builder, name, &partials, result_dtype));
    }
    let results = passes.map(|(grid, a, b)| {
        let sums = grid.sums();
        let partials = sums.partials(builder, name, wide, result_dtype);
        grid.multiply(builder, &a, &b, &partials, false);
        sums.finish(builder, name, &partials, result_dtype)
    });

    Ok(View::concat(&results.collect::<Vec<_>>(), if serial == M { 1 } else { 2 }))
}

/// A variable laid out as a product of sizes G, M, K and N wants its left operand, its right one
/// or, as number 2, what is added to its result. No size may be 0.
pub fn operand(
    builder: &mut Builder,
    sizes: [usize; 4],
    dtype: DType,
    number: usize,
) -> Result<View> {
    let partition = Partition::choose(builder, sizes, dtype)?.best;
    let axes = [[0, M, K], [0, K, N], [0, M, N]][number];
    let Some(axis) = axes.iter().position(|&axis| axis == partition.serial_axis) else {
        return Ok(partition.grid.shared_variable(builder, "operand", dtype, axes));
    };
    let parts =
        partition.passes().map(|(_, grid)| grid.shared_variable(builder, "operand", dtype, axes));
    Ok(View::concat(&parts.collect::<Vec<_>>(), axis))
}
