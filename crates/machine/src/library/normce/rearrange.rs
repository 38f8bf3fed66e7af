//! What happens to `x` before its rows move. It changes cost and memory, never values.

use super::Settings;
use crate::library::grouping::{Grouping, detect_groupings};
use crate::library::rearrange::regroup_if_beneficial;
use crate::library::regions::deal_in_turn;
use crate::numeric::TensorType;
use crate::prelude::*;
use crate::tiles::{Builder, View};

pub fn before_rows_move(
    builder: &mut Builder,
    x: &View,
    width: usize,
    settings: &Settings,
) -> View {
    let grain = [16, 8].into_iter().find(|&grain| width.is_multiple_of(grain)).unwrap_or(4);
    let matrix = x.reshape(&[x.len() / width, width]);
    let tested = if settings.after_matmul { &matrix } else { x };
    let found = match detect_groupings(tested, builder.variables()).first() {
        Some(&Grouping { axis, size })
            if axis + 1 == tested.shape().len() && (size >= grain || size == 8) =>
        {
            builder.decide(
                "layout",
                format!("The input is kept as it is: its rows already lie in groups of {size}."),
            );
            return x.clone();
        }
        Some(&Grouping { axis, size }) => {
            let name = format!("{}/regrouped", settings.prefix);
            let moved = |view: &View, builder: &Builder| {
                view.intervals(builder.variables()) != tested.intervals(builder.variables())
            };
            match regroup_if_beneficial(builder, &name, tested, grain) {
                Some(regrouped) if moved(&regrouped, builder) => return regrouped,
                _ => format!(
                    "The input lies in groups of {size} along axis {axis}, and regrouping to {grain} would not help"
                ),
            }
        }
        None => "The input has no grouping".to_string(),
    };
    if settings.after_matmul != settings.upstream_after_matmul {
        let would = if settings.upstream_after_matmul { "would" } else { "would not" };
        let note = format!(
            "The released op {would} remap the input here: it reads `fwd_grain_size` where `fwd_after_matmul` \
             belongs. This plan follows the attributes' names."
        );
        builder.decide("upstream", note);
    }
    if settings.after_matmul {
        return remap(builder, &matrix, grain, &found, settings);
    }
    builder.decide("layout", format!("{found}. `fwd_after_matmul` is off, so it is left alone."));
    x.clone()
}

/// Lays the matrix out as `[W / grain, R, grain]`, and deals the grains in that order.
fn remap(
    builder: &mut Builder,
    matrix: &View,
    grain: usize,
    found: &str,
    settings: &Settings,
) -> View {
    let (rows, columns) = (matrix.shape()[0], matrix.shape()[1] / grain);
    let ipus = builder.tiles_by_ipu();
    let shares =
        ipus.iter().zip(deal_in_turn(rows * columns, ipus.len())).flat_map(|(tiles, grains)| {
            tiles.clone().zip(deal_in_turn(grains, tiles.len()).map(|grains| grains * grain))
        });
    let ty = TensorType::new(matrix.dtype(), [columns, rows, grain]);
    let remapped = builder.variable(&format!("{}/remapped", settings.prefix), ty, shares.collect());
    let remapped = remapped.transpose(&[1, 0, 2]).reshape(matrix.shape());
    let reason =
        format!("{found}. `fwd_after_matmul` is on, so it is remapped in grains of {grain}.");
    builder.copy("remap after matmul", matrix, &remapped, reason);
    remapped
}
