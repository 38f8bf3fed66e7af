//! One pass of a product: a block for each tile, and the steps that multiply and combine them.

use super::codelet::MatMul;
use super::sum::SumPartials;
use super::{K, M, N};
use crate::library::blocking::Blocking;
use crate::library::elementwise::cast;
use crate::library::reduce::{Operation, Reduction, reduce_many};
use crate::library::regions::Split;
use crate::numeric::DType;
use crate::prelude::*;
use crate::tiles::{Builder, Codelet, ComputeSet, View};

/// More parts of K than this are added by a general reduction, which may take several stages.
const MOST_SUMMED_AT_ONCE: usize = 64;

/// Sizes are in the order G, M, K, N.
#[derive(Clone, Copy)]
pub(super) struct Grid {
    pub sizes: [usize; 4],
    pub block: [usize; 4],
    /// The tiles along each axis. A short last pass leaves some of them idle.
    pub parts: [usize; 4],
    pub dtype: DType,
    pub first_tile: u32,
}

impl Grid {
    fn tile(&self, index: [usize; 4]) -> u32 {
        let number =
            [0, M, N, K].iter().fold(0, |tile, &axis| tile * self.parts[axis] + index[axis]);
        self.first_tile + number as u32
    }

    fn blocking(&self, axes: [usize; 3]) -> Blocking<3> {
        Blocking::new(axes.map(|axis| self.sizes[axis]), axes.map(|axis| self.block[axis]))
    }

    /// Partials have the axes G, M, N and K, the last with one entry for each part of K.
    fn partial_blocks(&self) -> Blocking<4> {
        let (sizes, block) = (self.sizes, self.block);
        Blocking::new(
            [sizes[0], sizes[M], sizes[N], self.parts[K]],
            [block[0], block[M], block[N], 1],
        )
    }

    fn shares(
        &self,
        dtype: DType,
        axis: usize,
        len: usize,
    ) -> impl Iterator<Item = Range<usize>> + use<> {
        Split::new(dtype.vector_width(), self.parts[axis], 0).range(len)
    }

    /// A variable over three of the axes. Each block is shared out between the tiles that use it.
    pub fn shared_variable(
        &self,
        builder: &mut Builder,
        name: &str,
        dtype: DType,
        axes: [usize; 3],
    ) -> View {
        let other = M + K + N - axes.iter().sum::<usize>();
        self.blocking(axes).variable(builder, name, dtype, |cell| {
            let mut index = [0; 4];
            axes.into_iter().zip(cell.index).for_each(|(axis, at)| index[axis] = at);
            self.shares(dtype, other, cell.range.len()).enumerate().map(move |(user, share)| {
                index[other] = user;
                (self.tile(index), share.len())
            })
        })
    }

    pub fn partials(&self, builder: &mut Builder, name: &str, result: DType) -> View {
        let dtype = self.dtype.partials();
        let name = if self.parts[K] == 1 && dtype == result {
            name.into()
        } else {
            format!("{name}/partials")
        };
        self.partial_blocks().variable(builder, &name, dtype, |cell| {
            let [g, m, n, k] = cell.index;
            [(self.tile([g, m, k, n]), cell.range.len())]
        })
    }

    /// The operands may be shorter along K than the grid is.
    pub fn multiply(
        &self,
        builder: &mut Builder,
        a: &View,
        b: &View,
        partials: &View,
        accumulates: bool,
    ) {
        let (mut own, summed) = (*self, a.shape()[2]);
        own.sizes[K] = summed;
        let (left, right, blocks) =
            (own.blocking([0, M, K]), own.blocking([0, K, N]), self.partial_blocks());
        let mut set = ComputeSet::new("multiply blocks");
        let operands = [
            a.reorder(&left.order()),
            b.reorder(&right.order()),
            partials.reorder(&blocks.order()),
        ];
        let operands = operands.map(|view| set.operand(&view));
        let mut codelets = hashbrown::HashMap::<MatMul, Arc<dyn Codelet>>::new();
        // Vertices that share a block of B are listed together, so that the host has it in its cache.
        let mut sharers = vec![Vec::new(); self.parts[0] * self.parts[N] * self.parts[K]];
        for cell in blocks.cells().filter(|cell| cell.index[3] * self.block[K] < summed) {
            let [g, _, n, k] = cell.index;
            sharers[(g * self.parts[K] + k) * self.parts[N] + n].push(cell);
        }
        for cell in sharers.into_iter().flatten() {
            let ([at_g, at_m, at_n, at_k], [g, m, n, _]) = (cell.index, cell.extents);
            let k = self.block[K].min(summed - at_k * self.block[K]);
            let vertex =
                MatMul::new(builder.target().chip(), [g, m, k, n], self.dtype, accumulates);
            let ranges =
                [left.range([at_g, at_m, at_k]), right.range([at_g, at_k, at_n]), cell.range];
            let codelet = codelets.entry(vertex).or_insert_with(|| Arc::new(vertex));
            set.add(self.tile([at_g, at_m, at_k, at_n]), codelet, operands.into_iter().zip(ranges));
        }
        builder.execute(set);
    }

    /// Adds up the parts of K, and casts.
    pub fn finish(&self, builder: &mut Builder, name: &str, partials: &View, dtype: DType) -> View {
        let parts = self.parts[K];
        if parts == 1 {
            return cast(builder, name, &partials.reshape(&partials.shape()[..3]), dtype);
        }
        let result = self.shared_variable(builder, name, dtype, [0, M, N]);
        // In the result's memory order, each tile's results are one range.
        let (cells, blocks) = (self.blocking([0, M, N]), self.partial_blocks());
        let (order, output) = (cells.order(), result.reorder(&cells.order()));
        if parts > MOST_SUMMED_AT_ONCE || partials.dtype() != DType::F32 {
            let in_order = |part| {
                partials.slice(3, part..part + 1).reorder(&order).reshape(&[result.len(), 1])
            };
            let rows = View::concat(&(0..parts).map(in_order).collect::<Vec<_>>(), 1);
            reduce_many(
                builder,
                name,
                &[Reduction { rows, operation: Operation::Sum, scale: 1.0, output }],
            );
            return result;
        }
        let mut set = ComputeSet::new("add partials");
        let (from, to) = (set.operand(&partials.reorder(&blocks.order())), set.operand(&output));
        let codelet: Arc<dyn Codelet> = Arc::new(SumPartials::new(parts, dtype));
        for cell in cells.cells() {
            let [g, m, n] = cell.index;
            let starts: Vec<_> =
                (0..parts).map(|part| (from, blocks.range([g, m, n, part]).start)).collect();
            for (user, share) in self.shares(dtype, K, cell.range.len()).enumerate() {
                let edges = starts.iter().copied().chain([(to, cell.range.start)]);
                let edges =
                    edges.map(|(operand, start)| (operand, start + share.start..start + share.end));
                set.add(self.tile([g, m, user, n]), &codelet, edges);
            }
        }
        builder.execute(set);
        result
    }
}
