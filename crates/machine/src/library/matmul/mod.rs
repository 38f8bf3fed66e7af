//! Spreads `[G, M, K] × [G, K, N]` over tiles, one block of the product to each.

mod codelet;
mod grid;
mod kernel;
mod planner;
mod sum;

pub use planner::Partition;

use super::elementwise::filled;
use crate::numeric::{DType, TensorType};
use crate::prelude::*;
use crate::tiles::{Builder, View};

/// The axes of a product, in the order in which its sizes are listed after the groups.
const M: usize = 1;
const K: usize = 2;
const N: usize = 3;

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
    let sums = a.dtype().partials().name();
    let partials = builder.choice.partials.as_deref().unwrap_or(sums);
    ensure!(partials == sums, "its partials cannot be `{partials}`: it sums in {sums}");
    let partition = Partition::choose_and_record(builder, sizes, a.dtype())?;
    let serial = partition.serial_axis;
    let passes = partition.passes().map(|(window, grid)| match serial {
        M => (grid, a.slice(1, window), b.clone()),
        K => (grid, a.slice(2, window.clone()), b.slice(1, window)),
        _ => (grid, a.clone(), b.slice(2, window)),
    });
    if serial == K {
        let partials = partition.grid.partials(builder, name, result_dtype);
        for (pass, (_, a, b)) in passes.enumerate() {
            partition.grid.multiply(builder, &a, &b, &partials, pass > 0);
        }
        return Ok(partition.grid.finish(builder, name, &partials, result_dtype));
    }
    let results = passes.map(|(grid, a, b)| {
        let partials = grid.partials(builder, name, result_dtype);
        grid.multiply(builder, &a, &b, &partials, false);
        grid.finish(builder, name, &partials, result_dtype)
    });
    Ok(View::concat(&results.collect::<Vec<_>>(), if serial == M { 1 } else { 2 }))
}

impl Partition {
    /// A variable for the left or the right operand, laid out as the product wants it.
    pub fn operand(&self, builder: &mut Builder, name: &str, is_left: bool) -> View {
        self.laid_out(builder, name, self.grid.dtype, if is_left { [0, M, K] } else { [0, K, N] })
    }

    /// A variable laid out as the product's result will be.
    pub fn result(&self, builder: &mut Builder, name: &str) -> View {
        self.laid_out(builder, name, self.grid.dtype, [0, M, N])
    }

    fn laid_out(&self, builder: &mut Builder, name: &str, dtype: DType, axes: [usize; 3]) -> View {
        let Some(axis) = axes.iter().position(|&axis| axis == self.serial_axis) else {
            return self.grid.shared_variable(builder, name, dtype, axes);
        };
        let parts = self.passes().map(|(_, grid)| grid.shared_variable(builder, name, dtype, axes));
        View::concat(&parts.collect::<Vec<_>>(), axis)
    }
}
