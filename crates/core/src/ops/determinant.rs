//! Gaussian elimination, as a loop over the columns of all the matrices at once.

use super::checks::of_least_rank;
use super::elementwise::X;
use super::inlined::inline;
use super::scan::Scan;
use super::term::Operand;
use crate::graph::{Emitter, OpDef, Rule, Site, ValueId};
use crate::library::Function::{Abs, Equal, Greater, Less};
use crate::numeric::{DType, TensorType};
use crate::prelude::*;

pub const OPS: &[OpDef] =
    &[OpDef::new("Det", &[11, 22], X, rule, "The determinant of each square matrix, by a loop.")];

fn rule(site: &mut Site) -> Rule {
    let mut shape = of_least_rank(site, 0, 2)?;
    let sides = shape.split_off(shape.len() - 2);
    ensure!(!sides[0].differs(&sides[1]), "{}, whose matrices are not square", site.describe(0));
    inline(site, site.float_dtype(0)?, &shape, &|e, x| {
        let sizes = e.shape(x[0]);
        let count = sizes[..shape.len()].iter().product();
        let side = sizes[shape.len()];
        let matrices = e.widened(x[0]);
        let matrices = e.reshape(matrices, &[count, side, side]);
        let ones = e.filled(&TensorType::new(e.dtype(matrices), [count, 1, 1]), 1.0);
        if side == 0 {
            return Ok(ones);
        }
        let steps = e.indices(DType::I32, side, 0, 1);
        Ok(Scan::new(site, side)?.run(e, &[ones, matrices], &[steps], &eliminate)[0])
    })
}

/// Clears one column below its largest element. The states are the product of the pivots, and the matrices.
fn eliminate(e: &mut Emitter, states: &[ValueId], step: &[ValueId]) -> Vec<ValueId> {
    let side = e.shape(states[1])[1];
    let [rows, columns] = [1, 2].map(|axis| e.indices(DType::I32, side, axis, 3));
    let line = |e: &mut Emitter, x: ValueId, axis: usize, index: ValueId| {
        let places = if axis == 1 { rows } else { columns };
        let alone = e.eval(places.with(Equal, index).choose(x, 0.0));
        e.sum(alone, &[axis])
    };
    let column = line(e, states[1], 2, step[0]);
    let sizes = e.eval(rows.with(Less, step[0]).choose(-1.0, column.then(Abs)));
    let best = e.arg_max(sizes, 1);
    let best_row = line(e, states[1], 1, best);
    let own_row = line(e, states[1], 1, step[0]);
    let swapped = e.eval(rows.with(Equal, best).choose(own_row, states[1]));

    let pivot = line(e, best_row, 2, step[0]);
    let column = line(e, swapped, 2, step[0]);
    let ratios = column / pivot.with(Equal, 0.0).choose(1.0, pivot);
    let cleared = e.eval(swapped - rows.with(Greater, step[0]).choose(ratios, 0.0) * best_row);
    vec![e.eval(states[0] * best.with(Equal, step[0]).choose(pivot, -pivot)), cleared]
}
