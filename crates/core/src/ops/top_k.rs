//! The largest or smallest elements along an axis. Pieces of a long line each offer their best, in
//! rounds, until one tile can rank those that are left.

use super::checks::{count_input, within_limit};
use super::elementwise::number_dtype;
use super::inlined::inline_all;
use crate::graph::{AttributeDef, AttributeKind, Emitter, Fact, OpDef, Port, Rule, Site, ValueId};
use crate::library::lines::LineKernel;
use crate::numeric::{Array, DType, Number};
use crate::prelude::*;
use crate::tiles::Field;
use core::cmp::Ordering;

/// A shorter piece is not worth a round.
const LEAST_PIECE: usize = 256;
/// Each round leaves at most one in this many of a piece's elements.
const THINNING: usize = 4;

const INPUTS: &[Port] = &[Port::data("X"), Port::sizing("K")];
const AXIS: AttributeDef = AttributeDef::int("axis", "-1");
const TOP_K: OpDef = OpDef::new(
    "TopK",
    &[11, 24],
    INPUTS,
    rule,
    "The K largest or smallest along an axis, in order, with their indices. Ties go to the first.",
)
.with_outputs(2);

pub const OPS: &[OpDef] = &[
    TOP_K.with(&[AXIS, AttributeDef::int("largest", "1"), AttributeDef::int("sorted", "1")]),
    TOP_K.revised(&[10], INPUTS).with(&[AXIS]),
    TOP_K
        .revised(&[1], INPUTS.split_at(1).0)
        .with(&[AXIS, AttributeDef::required("k", AttributeKind::Int, "1")]),
];

fn rule(site: &mut Site) -> Rule {
    site.result_dtype = None;
    let dtype = number_dtype(site, 0)?;
    let mut shape = site.dims(0)?;
    let axis = site.axis(site.int("axis")?, shape.len())?;
    let count = match site.has(1) {
        true => count_input(site, 1, 0)?,
        false => within_limit("`k`", site.int("k")?, 0)?,
    };
    let fits = shape[axis].known().is_none_or(|length| count as i64 <= length);
    ensure!(fits, "it cannot take {count} along axis {axis}: {}", site.describe(0));
    shape[axis] = count.into();
    let rank = Rank { count, is_descending: site.int("largest").unwrap_or(1) != 0 };
    inline_all(site, vec![Fact::new(dtype, &*shape), Fact::new(DType::I64, shape)], &|e, x| {
        let lines = e.around(x[0], axis);
        let [before, length, after] = e.sizes(lines);
        let lines = e.swap_last_axes(lines);
        let mut best = vec![e.reshape(lines, &[before * after, length])];
        let piece = count.saturating_mul(THINNING).max(LEAST_PIECE);
        while e.shape(best[0])[1] / 2 >= piece {
            best = rank.round(e, &best, piece);
        }
        best = rank.round(e, &best, e.shape(best[0])[1]);
        Ok(best.into_iter().map(|x| e.rearranged(x, &[before, after, count], &[0, 2, 1])).collect())
    })
}

/// Gives the places of a line's best elements, in order.
#[derive(Clone, Copy, Debug)]
struct Rank {
    count: usize,
    is_descending: bool,
}

impl Rank {
    /// Keeps the best of each whole piece, and all that is left over. `candidates` has the values
    /// and, after the first round, their indices.
    fn round(self, e: &mut Emitter, candidates: &[ValueId], piece: usize) -> Vec<ValueId> {
        let [lines, length] = e.sizes(candidates[0]);
        let pieces = length / piece;
        let whole = pieces * piece;
        let cut = |e: &mut Emitter, x: ValueId| {
            let x = e.fitted(x, 1, whole);
            e.reshape(x, &[lines * pieces, piece])
        };
        let values = cut(e, candidates[0]);
        let places = e.by_lines(Arc::new(self), &[values], DType::I32, self.count);
        let mut kept = vec![e.gather_elements(values, places, 1)];
        let all_indices = candidates.get(1).copied().unwrap_or_else(|| {
            let indices = e.indices(DType::I32, length, 0, 1);
            e.expand(indices, &[lines, length])
        });
        kept.push(match candidates.get(1) {
            Some(&indices) => {
                let indices = cut(e, indices);
                e.gather_elements(indices, places, 1)
            }
            None => {
                let places = e.reshape(places, &[lines, pieces, self.count]);
                let starts = e.table(DType::I32, &[pieces, 1], move |at| (at * piece) as i64);
                if pieces == 1 { places } else { e.eval(places + starts) }
            }
        });
        let with_rest = |(kept, all): (ValueId, ValueId)| {
            let kept = e.reshape(kept, &[lines, pieces * self.count]);
            let rest = e.slice(all, 1, whole..length);
            if whole == length { kept } else { e.concat(&[kept, rest], 1) }
        };
        kept.into_iter().zip([candidates[0], all_indices]).map(with_rest).collect()
    }
}

/// NaN is above every number.
fn compare(a: Number, b: Number) -> Ordering {
    match (a, b) {
        (Number::Real(a), Number::Real(b)) => {
            a.partial_cmp(&b).unwrap_or(a.is_nan().cmp(&b.is_nan()))
        }
        _ => a.integer().cmp(&b.integer()),
    }
}

impl LineKernel for Rank {
    fn name(&self) -> &'static str {
        "Rank"
    }

    fn fields(&self) -> &'static [Field] {
        const { &[Field::input("values"), Field::output("places")] }
    }

    fn reason(&self) -> &'static str {
        "A sort compares elements in an order that depends on their values"
    }

    /// Each element may sift through a heap of the best so far.
    fn cycles(&self, lens: &[usize]) -> u64 {
        lens[0] as u64 * (6 + 8 * u64::from(self.count.ilog2()))
    }

    fn run(&self, operands: &[Array], result: &mut [f64]) -> Result<()> {
        let values: Vec<_> = operands[0].numbers().collect();
        let mut places: Vec<_> = (0..values.len()).collect();
        places.sort_by(|&a, &b| {
            let order = compare(values[a], values[b]);
            if self.is_descending { order.reverse() } else { order }
        });
        result.iter_mut().zip(places).for_each(|(result, place)| *result = place as f64);
        Ok(())
    }
}
