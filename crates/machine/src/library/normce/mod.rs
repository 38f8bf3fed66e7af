//! NormCE: layer norm over the last axis, in float16, as Graphcore's PopTransformer has it.

pub mod kernel;
mod rearrange;
mod row_per_tile;
mod row_vertex;
mod settings;
mod small_batch;

pub use settings::{Settings, Strategy};

use super::norm;
use super::rearrange::regroup_if_beneficial;
use crate::diagnostic::counted;
use crate::numeric::DType;
use crate::prelude::*;
use crate::tiles::{Builder, NodeChoice, View};

/// All three views are float16. The last axis of `x` is a multiple of 4, and the others' length.
pub fn normce(
    builder: &mut Builder,
    name: &str,
    x: &View,
    scale: &View,
    bias: &View,
    settings: &Settings,
) -> View {
    let width = scale.len();
    let rows = x.len() / width;
    let usual = if rows == 1 { Strategy::SmallBatch } else { Strategy::RowPerTile };
    let own = settings.strategy.unwrap_or(usual);
    let strategy = builder.choice.strategy.as_deref().and_then(Strategy::named).unwrap_or(own);
    let cause = match settings.strategy {
        _ if strategy != own => "that was chosen".to_string(),
        Some(_) => "the `strategy` attribute asks for it".to_string(),
        None => format!("the input has {}", counted(rows, "row")),
    };

    let reason = match strategy {
        Strategy::SmallBatch => format!(
            "Small batch, because {cause}: a reduction finds the statistics, and elements are normalised where they lie."
        ),
        Strategy::GroupNorm => {
            format!("Group norm, because {cause}: reductions, then four elementwise steps.")
        }
        Strategy::RowPerTile => format!(
            "Row per tile, because {cause}: whole rows move to tiles, so that no statistic has to travel."
        ),
    };
    let taken = NodeChoice { strategy: Some(strategy.name().into()), ..NodeChoice::default() };
    builder.decide_strategy(taken, reason);

    let (matrix, scale, bias) = (x.reshape(&[rows, width]), scale.flatten(), bias.flatten());
    let y = match strategy {
        Strategy::SmallBatch => {
            small_batch::plan(builder, name, &matrix, [&scale, &bias], settings)
        }
        Strategy::GroupNorm => {
            let x = regroup_if_beneficial(
                builder,
                &settings.prefix,
                &matrix,
                DType::F16.vector_width(),
            )
            .unwrap_or(matrix);
            let method = norm::Method {
                epsilon: settings.epsilon,
                stable: false,
                unbiased: false,
                dtype: DType::F16,
            };
            let statistics = norm::statistics(builder, &settings.prefix, &x, &[1], method);
            let whitened = norm::whiten(builder, name, &x, &statistics);
            norm::scale_and_shift(builder, &whitened, &scale, Some(&bias))
        }
        Strategy::RowPerTile => {
            let source = rearrange::before_rows_move(builder, x, width, settings);
            row_per_tile::plan(
                builder,
                name,
                &source.reshape(&[rows, width]),
                [&scale, &bias],
                settings,
            )
        }
    };
    y.reshape(x.shape())
}
