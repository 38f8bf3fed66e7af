//! Ways to place a new variable on tiles.

use super::holdings::Holdings;
use super::regions::Split;
use crate::numeric::{DType, TensorType};
use crate::prelude::*;
use crate::tiles::pattern::Pattern;
use crate::tiles::{Builder, LayoutChoice, Mapping, Packing, View};
use alloc::collections::BTreeMap;

const LEAST_BYTES_PER_TILE: usize = 128;

/// Equal runs of whole vectors, from the first tile up. Shape plays no part.
pub fn linear_mapping(tiles: Range<u32>, ty: &TensorType) -> Mapping {
    let split =
        Split::new(ty.dtype.vector_width(), tiles.len(), LEAST_BYTES_PER_TILE / ty.dtype.size());
    tiles.zip(split.range(ty.elements()).map(|part| part.len())).collect()
}

pub fn linear(builder: &mut Builder, name: &str, ty: TensorType) -> View {
    let mapping = linear_mapping(builder.tiles.clone(), &ty);
    builder.variable(name, ty, mapping)
}

/// Cut along an axis as a user asks. The tensor is not empty, and has that axis.
pub fn by_axis(
    tiles: Range<u32>,
    ty: &TensorType,
    LayoutChoice { axis, grain, .. }: LayoutChoice,
) -> Packing {
    let others: Vec<_> = (0..ty.shape.len()).filter(|&other| other != axis).collect();
    let slices = View::placeholders([ty])[0].matrix(&others);
    let parts = Split::new(grain, tiles.len(), 0).range(ty.shape[axis]);
    let mapping = tiles.zip(parts.map(|part| part.len() * slices.shape()[1])).collect();
    Packing { order: slices.pattern().clone(), mapping }
}

/// A view that repeats elements has no layout worth following, and counts as lying linearly.
pub fn packing_to_follow(builder: &Builder, view: &View) -> Packing {
    if !view.pattern().repeats() {
        return view.packing(builder.variables());
    }
    let order = Pattern::run(Default::default(), 0..view.len());
    Packing { order, mapping: linear_mapping(builder.tiles.clone(), view.ty()) }
}

/// A new variable laid out as `like` is.
pub fn following(builder: &mut Builder, name: &str, dtype: DType, like: &View) -> View {
    let Packing { order, mapping } = packing_to_follow(builder, like);
    builder.packed_variable(name, TensorType::new(dtype, like.shape()), &order, mapping)
}

/// A new variable laid out as `like` is, but on the tiles that may be used now.
pub fn moved(builder: &mut Builder, name: &str, like: &View) -> View {
    let (Packing { order, mapping }, tiles) =
        (packing_to_follow(builder, like), builder.tiles.clone());
    let shares = mapping
        .intervals()
        .iter()
        .map(|part| (tiles.start + part.tile % tiles.len() as u32, part.range().len()));
    builder.packed_variable(name, like.ty().clone(), &order, shares.collect())
}

/// A copy of `view` in a new variable that follows its layout.
pub fn duplicate(
    builder: &mut Builder,
    name: &str,
    view: &View,
    reason: impl Into<String>,
) -> View {
    let copy = following(builder, name, view.dtype(), view);
    builder.copy(name, view, &copy, reason);
    copy
}

/// The view itself if each of its elements occurs once, else a linear copy.
pub fn without_repeats(builder: &mut Builder, name: &str, view: &View) -> View {
    if !view.pattern().repeats() {
        return view.clone();
    }
    duplicate(
        builder,
        name,
        view,
        "The operand repeats elements, so it is first written out in full.",
    )
}

/// A tile that depends only on `key`, so that small things do not all start on the first tile.
pub fn hashed_offset(key: &[usize], tiles: usize) -> usize {
    let mix =
        |hash: u32, &word: &usize| (hash ^ word as u32).wrapping_mul(0x9e37_79b9).rotate_left(13);
    key.iter().fold(0x9e37_79b9, mix) as usize % tiles
}

/// A vector with one element for each row of a matrix view, placed on tiles that hold that row.
/// Dithering rotates all its tiles by a hash of the matrix's shape.
pub fn broadcast_operand(
    builder: &mut Builder,
    name: &str,
    dtype: DType,
    rows: &View,
    dither: bool,
) -> View {
    let ty = TensorType::new(dtype, [rows.shape()[0]]);
    if rows.is_empty() || rows.pattern().repeats() {
        return linear(builder, name, ty);
    }
    let holdings = Holdings::of(rows, builder.variables());
    let mut runs: Vec<(Range<usize>, alloc::collections::BTreeSet<u32>)> = Vec::new();
    for segment in holdings.segments() {
        let tiles = segment.suppliers.iter().map(|supplier| holdings.parts[supplier.holding].tile);
        match runs.last_mut() {
            Some((run, users)) if tiles.clone().any(|tile| users.contains(&tile)) => {
                run.end = segment.rows.end;
                users.extend(tiles);
            }
            _ => runs.push((segment.rows.clone(), tiles.collect())),
        }
    }
    let mut pools = BTreeMap::<_, Vec<Range<usize>>>::new();
    runs.into_iter().for_each(|(run, users)| pools.entry(users).or_default().push(run));

    let (first, count) = (builder.tiles.start, builder.tiles.len() as u32);
    let rotation = if dither { hashed_offset(rows.shape(), count as usize) as u32 } else { 0 };
    let mut shares = Vec::new();
    for (users, runs) in pools {
        let lens: Vec<_> = runs.iter().map(Range::len).collect();
        let parts = Split::new(dtype.vector_width(), users.len(), 0).regions(&lens);
        for (user, pieces) in users.into_iter().zip(parts) {
            let tile = first + (user.saturating_sub(first) + rotation) % count;
            shares.extend(
                pieces
                    .into_iter()
                    .map(|(run, piece)| (runs[run].start + piece.start, tile, piece.len())),
            );
        }
    }
    shares.sort_unstable();
    builder.variable(name, ty, shares.into_iter().map(|(_, tile, len)| (tile, len)).collect())
}
