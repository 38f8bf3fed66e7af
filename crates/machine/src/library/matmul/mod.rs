//! Spreads `[G, M, K] × [G, K, N]` over tiles, one block of the product to each.

mod codelet;
mod grid;
mod planner;

use super::product::extras::Extras;
use super::product::precision::Precision;
pub(super) use codelet::matrix_unit_cycles;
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
    matmul_with(builder, name, [a, b], result_dtype, &Extras::default())
}

/// With extras, no size may be 0.
pub fn matmul_with(
    builder: &mut Builder,
    name: &str,
    [a, b]: [&View; 2],
    result_dtype: DType,
    extras: &Extras,
) -> Result<View> {
    let sizes = [a.shape()[0], a.shape()[1], a.shape()[2], b.shape()[2]];
    if sizes.contains(&0) {
        let ty = TensorType::new(result_dtype, [sizes[0], sizes[M], sizes[N]]);
        return Ok(filled(builder, name, ty, 0.0));
    }
    let precision = Precision::of(builder, a.dtype());
    if precision.columns(builder.target().chip()).is_none() {
        let dtype = a.dtype();
        let reason = format!(
            "The matrix unit cannot multiply {dtype}, so the workers add each product in software."
        );
        builder.decide("matrix unit", reason);
    }
    let chosen = Partition::choose(builder, sizes, a.dtype())?;
    let partition = chosen.best.placed(builder, Some(b));
    chosen.record(builder, &partition.work());

    let scales = extras.scales.as_ref();
    if partition.serial_axis == K {
        let sums = partition.grid.sums();
        let partials = sums.partials(builder, name, precision.partials, result_dtype);
        for (window, _) in partition.passes() {
            let factors = [&a.slice(2, window.clone()), &b.slice(1, window.clone())];
            partition.grid.multiply(builder, factors, scales, &partials, window.start > 0);
        }
        return Ok(sums.finish(builder, name, &partials, result_dtype, extras));
    }
    let axis = if partition.serial_axis == M { 1 } else { 2 };
    let results = partition.passes().map(|(window, grid)| {
        let part = |view: &View| view.slice(axis, window.clone());
        let factors = if axis == 1 { [&part(a), b] } else { [a, &part(b)] };
        let sums = grid.sums();
        let partials = sums.partials(builder, name, precision.partials, result_dtype);
        grid.multiply(builder, factors, scales, &partials, false);
        sums.finish(builder, name, &partials, result_dtype, &extras.seen(part))
    });
    Ok(View::concat(&results.collect::<Vec<_>>(), axis))
}

/// A variable laid out as a product of sizes G, M, K and N wants its left operand, its right one
/// or, as number 2, what is added to its result. No size may be 0.
pub fn operand(
    builder: &mut Builder,
    sizes: [usize; 4],
    dtype: DType,
    number: usize,
) -> Result<View> {
    let partition = Partition::choose(builder, sizes, dtype)?.best.placed(builder, None);
    let axes = [[0, M, K], [0, K, N], [0, M, N]][number];
    let Some(axis) = axes.iter().position(|&axis| axis == partition.serial_axis) else {
        return Ok(partition.grid.shared_variable(builder, "operand", dtype, axes));
    };
    let parts =
        partition.passes().map(|(_, grid)| grid.shared_variable(builder, "operand", dtype, axes));
    Ok(View::concat(&parts.collect::<Vec<_>>(), axis))
}
