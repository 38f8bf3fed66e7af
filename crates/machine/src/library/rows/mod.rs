//! Softmax and the norms, with whole rows dealt to tiles. Each row then takes one vertex and no
//! reduction across tiles.

mod codelet;
mod pieces;

pub use codelet::RowWork;

use crate::diagnostic::counted;
use crate::numeric::{DType, TensorType};
use crate::prelude::*;
use crate::tiles::{Builder, Codelet, ComputeSet, NodeChoice, View, exchange_cycles};
use codelet::Rows;
use pieces::Pieces;

/// How a layer norm or an RMS norm is laid on tiles.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NormStrategy {
    /// Each row is cut over several tiles. It is taken only if chosen, as no published figure backs its cycles.
    Pieces,
    Rows,
    /// The rows stay where they lie.
    Spread,
}

impl NormStrategy {
    pub const ALL: [Self; 3] = [Self::Pieces, Self::Rows, Self::Spread];

    pub fn name(self) -> &'static str {
        match self {
            Self::Pieces => "pieces",
            Self::Rows => "rows",
            Self::Spread => "spread",
        }
    }

    /// A softmax has no strategy to choose.
    fn record(self, builder: &mut Builder, work: RowWork, reason: String) {
        let strategy = matches!(work, RowWork::Norm { .. }).then(|| self.name().into());
        builder.decide_strategy(NodeChoice { strategy, ..NodeChoice::default() }, reason);
    }
}

// Of the other way, which leaves the rows where they lie: reductions of two stages, and the maps between.
const SPREAD_VERTEX_CYCLES: u64 = 400;
const SPREAD_CYCLES_AN_ELEMENT: u64 = 9;

/// That way's steps, and how many of them exchange. Each parameter takes one more of both.
fn spread_steps(work: RowWork) -> [u64; 2] {
    match work {
        RowWork::Softmax { .. } => [6, 4],
        RowWork::Norm { is_centred: true, .. } => [7, 4],
        RowWork::Norm { .. } => [4, 2],
    }
}

/// `x` is [rows, width], and each parameter is one row. Nothing, if the rows are so long and few
/// that spreading them is faster, or if the vertex does not take the types.
pub fn by_rows(
    builder: &mut Builder,
    name: &str,
    work: RowWork,
    x: &View,
    parameters: &[View],
    dtype: DType,
) -> Option<View> {
    let &[rows, width] = x.shape() else { return None };
    let operands: Vec<_> = [x].into_iter().chain(parameters).map(View::dtype).collect();
    let is_float = |dtype: &DType| matches!(dtype, DType::F16 | DType::F32);
    if x.is_empty() || !operands.iter().chain([&dtype]).all(is_float) {
        return None;
    }
    let tiles = builder.tiles.len();
    let each = rows.div_ceil(tiles);
    let codelet = Rows::new(work, width, operands, dtype);
    let received = each * width * x.dtype().size()
        + parameters.iter().map(|own| own.ty().bytes()).sum::<usize>();
    let whole = exchange_cycles(received as u64) + codelet.cycles(each);
    let [steps, exchanges] = spread_steps(work).map(|count| count + parameters.len() as u64);
    let spread = exchanges * exchange_cycles(1)
        + steps * SPREAD_VERTEX_CYCLES
        + SPREAD_CYCLES_AN_ELEMENT * x.len().div_ceil(tiles) as u64;
    let is_asked = |own: &NormStrategy| builder.choice.strategy.as_deref() == Some(own.name());
    let faster = if whole > spread { NormStrategy::Spread } else { NormStrategy::Rows };
    let strategy = NormStrategy::ALL.into_iter().find(is_asked).unwrap_or(faster);
    if strategy == NormStrategy::Spread {
        let reason = "The rows stay where they lie, and their statistics are reduced across tiles.";
        strategy.record(builder, work, reason.into());
        return None;
    }
    if strategy == NormStrategy::Pieces
        && let Some(pieces) = Pieces::of(&codelet, tiles / rows)
    {
        strategy.record(builder, work, pieces.reason());
        return Some(pieces.normalise(builder, name, x, parameters));
    }

    let starts = (0..rows).step_by(each);
    let shares = starts.map(|start| start * width..rows.min(start + each) * width);
    let shares: Vec<_> = builder.tiles.clone().zip(shares).collect();
    let reason = format!(
        "Each of {} takes {}, and one vertex does it all, with no reduction across tiles.",
        counted(shares.len(), "tile"),
        counted(each, "whole row"),
    );
    strategy.record(builder, work, reason);
    let mapping = shares.iter().map(|(tile, share)| (*tile, share.len())).collect();
    let result = builder.variable(name, TensorType::new(dtype, [rows, width]), mapping);
    let mut set = ComputeSet::new(work.step_name());
    let from = set.operand(x);
    let shared: Vec<_> = parameters.iter().map(|own| (set.operand(own), 0..width)).collect();
    let to = set.operand(&result);
    let codelet: Arc<dyn Codelet> = Arc::new(codelet);
    for (tile, share) in shares {
        let edges = [(from, share.clone())].into_iter().chain(shared.clone()).chain([(to, share)]);
        set.add(tile, &codelet, edges);
    }
    builder.execute(set);
    Some(result)
}
