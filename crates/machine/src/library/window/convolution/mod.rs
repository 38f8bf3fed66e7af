//! Spreads a convolution over tiles. It is a product, so it is cut and summed as a matrix product is.

mod codelet;
mod method;
mod partition;
mod search;
mod steps;
mod transform;
mod windows;

use crate::library::product::extras::Extras;
use crate::library::product::precision::Precision;
pub use transform::Convolution;

use super::shape::{channels_last, channels_second, of_result};
use crate::library::layout::without_repeats;
use crate::library::product::search::{Chosen, Ranking, check_choice};
use crate::numeric::{DType, TensorType};
use crate::prelude::*;
use crate::tiles::{Builder, View};
use alloc::rc::Rc;
use partition::Partition;
use steps::Grid;

/// Those of the input and the weights that have a place already are taken from where they lie.
fn choose(
    builder: &mut Builder,
    convolution: &Convolution,
    placed: [Option<&View>; 2],
) -> Result<Rc<Chosen<Partition>>> {
    let dtype = convolution.dtype;
    let [x, w] = placed.map(|view| view.filter(|view| !view.pattern().repeats()));
    builder.choose_once(&convolution.key(), dtype, |builder| {
        let precision = Precision::of(builder, dtype);
        let result = if dtype.is_fp8() { DType::F16 } else { dtype };
        check_choice(builder, precision)?;
        let ranking = builder
            .rank_once(&convolution.key(), dtype, || search::ranking(builder, convolution))?;
        let asked = ranking.asked(builder, |split| search::cut_as(builder, convolution, split))?;
        if asked.is_some() && builder.rankings.is_hasty {
            return Ok(ranking.choose(builder, precision, asked));
        }
        let trial = |builder: &mut Builder, partition: &Partition| {
            let grid = Grid::new(builder, *partition, w);
            let expands = partition.pass.expands;
            let x = x.map_or_else(|| grid.input(builder, dtype), |x| convolution.input(x, expands));
            let w =
                w.map_or_else(|| grid.weights(builder, dtype), |w| convolution.weights(w, expands));
            grid.convolve(builder, "", [&x, &w], &Extras::default(), result).map(drop)
        };
        let (ranking, asked) = Ranking::clone(&ranking).finalists(asked, |finalists| {
            let cycles = builder.cycles_of(finalists, trial)?;
            finalists.iter_mut().zip(cycles).for_each(|(own, cycles)| own.estimate.cycles = cycles);
            Ok(())
        })?;
        Ok(ranking.choose(builder, precision, asked))
    })
}

/// The input is [batch, channels, field], and so is the result.
pub fn convolve(
    builder: &mut Builder,
    name: &str,
    convolution: &Convolution,
    [x, w]: [&View; 2],
    extras: &Extras,
    dtype: DType,
) -> Result<View> {
    let x = without_repeats(builder, &format!("{name}/input"), x);
    let w = without_repeats(builder, &format!("{name}/weights"), w);
    let chosen = choose(builder, convolution, [Some(&x), Some(&w)])?;
    let partition = chosen.best;
    chosen.record(builder, &partition.work(builder.target().chip(), convolution.rank));
    if convolution.skips_inputs() {
        builder.decide("transform", "Some of its inputs are in no window, so they are not sent.");
    }
    let expands = partition.pass.expands;
    if expands {
        builder.decide(
            "transform",
            "Its windows lie side by side, so their taps count as input channels.",
        );
    }
    let factors = [&convolution.input(&x, expands), &convolution.weights(&w, expands)];
    let blocked = of_result(&partition.pass.shape.sizes());
    let extras = extras.seen(|addend| channels_last(addend, &blocked));
    let result =
        Grid::new(builder, partition, Some(&w)).convolve(builder, name, factors, &extras, dtype)?;
    Ok(channels_second(&result, &convolution.result_shape()))
}

/// A variable laid out as the convolution wants its input or, as number 1, its weights.
/// `x` is its input, if that has a place already.
pub fn operand(
    builder: &mut Builder,
    convolution: &Convolution,
    x: Option<&View>,
    number: usize,
    ty: &TensorType,
) -> Option<View> {
    let partition = choose(builder, convolution, [x, None]).ok()?.best;
    let grid = Grid::new(builder, partition, None);
    let positions = View::placeholders([ty]).remove(0);
    let (variable, order) = match number {
        0 if convolution.skips_inputs() => return None,
        0 => (grid.input(builder, ty.dtype), convolution.input(&positions, partition.pass.expands)),
        _ => (
            grid.weights(builder, ty.dtype),
            convolution.weights(&positions, partition.pass.expands),
        ),
    };
    Some(variable.reorder(&order.pattern().inverse()).reshape(&ty.shape))
}
