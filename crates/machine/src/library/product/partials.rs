//! The partial sums of a product whose summed axes are cut over tiles, and the steps that add them up.

use super::extras::Extras;
use super::precision::Precision;
use super::search::Estimate;
use super::sum::SumPartials;
use crate::library::Function;
use crate::library::blocking::{Blocking, Cell};
use crate::library::elementwise::{cast, map};
use crate::library::reduce::{Operation, Reduction, reduce_many};
use crate::library::regions::Split;
use crate::numeric::{DType, TensorType};
use crate::prelude::*;
use crate::tiles::{Builder, Codelet, ComputeSet, View, exchange_cycles};

/// More parts than this are added by a general reduction, which may take several stages.
const MOST_SUMMED_AT_ONCE: usize = 64;

/// Deals a block's elements out to the tiles that use it.
pub fn shares(dtype: DType, users: usize, len: usize) -> impl Iterator<Item = Range<usize>> {
    Split::new(dtype.vector_width(), users, 0).range(len)
}

/// To add up and cast a block of results that each of `parts` tiles has a part of. Its bytes are
/// those that a tile receives.
pub fn estimate(precision: Precision, results: u64, parts: u64) -> Estimate {
    let Precision { input, partials } = precision;
    if parts == 1 && partials.size() <= input.size().max(2) {
        return Estimate { cycles: 0, bytes: 0 };
    }
    let bytes = results * partials.size() as u64 * (parts - 1) / parts;
    let summing = SumPartials::cycles(partials, parts, results.div_ceil(parts), 0);
    Estimate { cycles: exchange_cycles(bytes) + summing, bytes }
}

/// Each block of the results is summed in some parts. `tile` says where a block's part is.
pub struct Sums<const N: usize, F> {
    pub blocks: Blocking<N>,
    pub parts: usize,
    pub tile: F,
}

impl<const N: usize, F: Fn([usize; N], usize) -> u32> Sums<N, F> {
    /// A flat variable: block after block, and each of those part after part.
    pub fn partials(&self, builder: &mut Builder, name: &str, dtype: DType, result: DType) -> View {
        let is_result = self.parts == 1 && dtype == result;
        let name = if is_result { name.into() } else { format!("{name}/partials") };
        let parts = |cell: Cell<N>| {
            (0..self.parts).map(move |part| ((self.tile)(cell.index, part), cell.range.len()))
        };
        let ty = TensorType::new(dtype, [self.blocks.len() * self.parts]);
        builder.variable(&name, ty, self.blocks.cells().flat_map(parts).collect())
    }

    /// Where a block's part lies among the partials.
    pub fn range(&self, cell: &Cell<N>, part: usize) -> Range<usize> {
        let start = cell.range.start * self.parts + part * cell.range.len();
        start..start + cell.range.len()
    }

    /// A variable in which each block is shared out between the tiles that sum it.
    pub fn result(&self, builder: &mut Builder, name: &str, dtype: DType) -> View {
        self.blocks.variable(builder, name, dtype, |cell| {
            let shares = shares(dtype, self.parts, cell.range.len()).enumerate();
            shares.map(move |(part, share)| ((self.tile)(cell.index, part), share.len()))
        })
    }

    /// Adds up the parts and the addends, applies the activation, and casts.
    pub fn finish(
        &self,
        builder: &mut Builder,
        name: &str,
        partials: &View,
        dtype: DType,
        extras: &Extras,
    ) -> View {
        let is_float = matches!(partials.dtype(), DType::F16 | DType::F32);
        if is_float && self.parts <= MOST_SUMMED_AT_ONCE && (self.parts > 1 || !extras.is_plain()) {
            return self.finish_at_once(builder, name, partials, dtype, extras);
        }
        if extras.is_plain() {
            return self.total(builder, name, partials, dtype);
        }
        let wide = dtype.partials();
        let step = format!("{name}/sums");
        let mut sums = self.total(builder, &step, partials, wide);
        for addend in &extras.addends {
            sums = map(builder, &step, Function::Add, &[&sums, addend], wide);
        }
        map(builder, name, extras.activation.unwrap_or(Function::Cast), &[&sums], dtype)
    }

    /// By a cast, or a general reduction.
    fn total(&self, builder: &mut Builder, name: &str, partials: &View, dtype: DType) -> View {
        let order = self.blocks.order();
        if self.parts == 1 {
            let sums = partials.reorder(&order.inverse()).reshape(self.blocks.shape());
            return cast(builder, name, &sums, dtype);
        }
        let result = self.result(builder, name, dtype);
        let rows = partials.reorder(&self.blocks.interleaved(self.parts));
        let rows = rows.reshape(&[result.len(), self.parts]);
        let output = result.reorder(&order);
        reduce_many(
            builder,
            name,
            &[Reduction { rows, operation: Operation::Sum, scale: 1.0, output }],
        );
        result
    }

    fn finish_at_once(
        &self,
        builder: &mut Builder,
        name: &str,
        partials: &View,
        dtype: DType,
        extras: &Extras,
    ) -> View {
        let order = self.blocks.order();
        let is_in_place = self.parts == 1 && partials.dtype() == dtype;
        let result = match is_in_place {
            true => partials.reorder(&order.inverse()).reshape(self.blocks.shape()),
            false => self.result(builder, name, dtype),
        };
        let parts = if is_in_place { 0 } else { self.parts };
        let codelet = SumPartials::new(parts, partials.dtype(), extras, dtype);
        let mut set = ComputeSet::new(codelet.step_name());
        let codelet: Arc<dyn Codelet> = Arc::new(codelet);
        let from = set.operand(partials);
        // In the result's memory order, each tile's results are one range.
        let others = extras.addends.iter().chain([&result]);
        let others: Vec<_> = others.map(|view| set.operand(&view.reorder(&order))).collect();
        for cell in self.blocks.cells() {
            for (user, share) in shares(dtype, self.parts, cell.range.len()).enumerate() {
                let starts = (0..parts).map(|part| (from, self.range(&cell, part).start));
                let edges = starts.chain(others.iter().map(|&other| (other, cell.range.start)));
                let edges =
                    edges.map(|(operand, start)| (operand, start + share.start..start + share.end));
                set.add((self.tile)(cell.index, user), &codelet, edges);
            }
        }
        builder.execute(set);
        result
    }
}
