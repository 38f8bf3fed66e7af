//! Ops that work out indices, and then gather or scatter by them.

use super::checks::{
    integer_dtype, of_least_rank, of_rank, optional_shape, require_shape, shared_float,
};
use super::inlined::inline;
use super::term::Operand;
use crate::graph::{AttributeDef, OpDef, Port, Rule, Site};
use crate::library::Function::{Less, Mod};
use crate::numeric::DType;
use crate::prelude::*;

pub const OPS: &[OpDef] = &[
    OpDef::new(
        "ReverseSequence",
        &[10, 28],
        &[Port::data("input"), Port::data("sequence_lens")],
        reverse,
        "Reverses the start of each sample, as far as its length.",
    )
    .with(&[AttributeDef::int("batch_axis", "1"), AttributeDef::int("time_axis", "0")]),
    OpDef::new(
        "TensorScatter",
        &[24],
        &[Port::data("past_cache"), Port::data("update"), Port::data("write_indices").optional()],
        update_cache,
        "Writes new positions into a cache, from a start of each sample's own.",
    )
    .with(&[
        AttributeDef::int("axis", "-2"),
        AttributeDef::text("mode", &["linear", "circular"], "linear"),
    ]),
    OpDef::new(
        "GroupedMatMul",
        &[29],
        &[
            Port::data("input"),
            Port::data("weights"),
            Port::data("group_indices"),
            Port::data("bias").optional(),
        ],
        grouped_product,
        "Multiplies each row by the matrices that its indices choose.",
    )
    .with(&[AttributeDef::int("transB", "0")]),
];

fn reverse(site: &mut Site) -> Rule {
    let shape = of_least_rank(site, 0, 2)?;
    let axes = [site.int("batch_axis")?, site.int("time_axis")?];
    ensure!(matches!(axes, [0, 1] | [1, 0]), "its batch and time axes must be the first two");
    let batch_axis = axes[0] as usize;
    integer_dtype(site, 1)?;
    require_shape(site, 1, &shape[batch_axis..=batch_axis])?;
    inline(site, site.dtype(0)?, &shape, &|e, x| {
        let samples = e.move_axis(x[0], batch_axis, 0);
        let samples = e.around(samples, 1);
        let steps = e.indices(e.dtype(x[1]), e.shape(samples)[1], 0, 1);
        let lengths = e.unsqueeze(x[1], 1);
        let sources = e.eval(steps.with(Less, lengths).choose(lengths - 1.0 - steps, steps));
        let reversed = e.gather_rows(samples, sources);
        Ok(e.move_axis(reversed, 0, batch_axis))
    })
}

fn update_cache(site: &mut Site) -> Rule {
    let shape = of_least_rank(site, 0, 2)?;
    let axis = site.axis(site.int("axis")?, shape.len())?;
    ensure!(axis > 0, "its axis cannot be that of the batch");
    let mut update = shape.clone();
    update[axis] = of_least_rank(site, 1, shape.len())?[axis].clone();
    require_shape(site, 1, &update)?;
    let fits = update[axis].known().zip(shape[axis].known()).is_none_or(|(new, all)| new <= all);
    ensure!(fits, "{}, which is longer than the cache: {}", site.describe(1), site.describe(0));
    if site.has(2) {
        integer_dtype(site, 2)?;
        require_shape(site, 2, &shape[..1])?;
    }
    inline(site, site.shared_dtype(0..2)?, &shape, &|e, x| {
        let sizes = e.shape(x[1]);
        let length = e.shape(x[0])[axis];
        let Some(starts) = x.optional(2) else {
            let rest = e.slice(x[0], axis, sizes[axis]..length);
            return Ok(e.concat(&[x[1], rest], axis));
        };
        let starts = e.repeat_each(starts, 0, sizes[1..axis].iter().product());
        let starts = e.unsqueeze(starts, 1);
        let steps = e.indices(DType::I32, sizes[axis], 0, 1);
        let rows = match site.text("mode")?.as_str() {
            "circular" => e.eval((starts + steps).with(Mod, length as f64)),
            _ => e.eval(starts + steps),
        };
        let [tables, updates] = [x[0], x[1]].map(|operand| e.around(operand, axis));
        Ok(e.scatter_rows(tables, rows, updates, None))
    })
}

fn grouped_product(site: &mut Site) -> Rule {
    let dtype = shared_float(site, &[0, 1, 3])?;
    let [rows, summed] = of_rank(site, 0)?;
    let mut stack = of_rank::<3>(site, 1)?;
    let is_transposed = site.flag("transB");
    let columns = stack[2 - usize::from(is_transposed)].clone();
    stack[1 + usize::from(is_transposed)] = summed;
    require_shape(site, 1, &stack)?;
    integer_dtype(site, 2)?;
    let [_, picks] = of_rank(site, 2)?;
    require_shape(site, 2, &[rows.clone(), picks.clone()])?;
    optional_shape(site, 3, &[stack[0].clone(), columns.clone()])?;
    inline(site, dtype, &[rows, picks, columns], &|e, x| {
        let weights = if is_transposed { e.swap_last_axes(x[1]) } else { x[1] };
        let [groups, summed, columns] = e.sizes(weights);
        let [rows, picks] = e.sizes(x[2]);
        // Shapes are fixed, so either every pick gets a copy of its matrix, or every row meets every matrix.
        let products = if rows * picks < groups {
            let chosen = e.gather(weights, x[2], 0);
            let vectors = e.reshape(x[0], &[rows, 1, 1, summed]);
            let products = e.matmul(vectors, chosen);
            e.at(products, 2, 0)
        } else {
            let side_by_side = e.move_axis(weights, 0, 1);
            let side_by_side = e.reshape(side_by_side, &[summed, groups * columns]);
            let all = e.matmul(x[0], side_by_side);
            let all = e.reshape(all, &[rows, groups, columns]);
            e.gather_rows(all, x[2])
        };
        let Some(biases) = x.optional(3) else { return Ok(products) };
        let biases = e.gather(biases, x[2], 0);
        Ok(e.eval(products + biases))
    })
}
