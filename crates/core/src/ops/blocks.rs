//! Ops that trade an image's pixels for channels, or crop it about its centre.

use super::checks::{of_rank, positive, share};
use super::inlined::inline;
use crate::diagnostic::counted;
use crate::graph::{AttributeDef, AttributeKind, Dim, OpDef, Port, Rule, Site};
use crate::prelude::*;

const INPUT: &[Port] = &[Port::data("input")];
const BLOCKS: &[AttributeDef] = &[
    AttributeDef::required("blocksize", AttributeKind::Int, "2"),
    AttributeDef::text("mode", &["DCR", "CRD"], "DCR"),
];
const TO_SPACE: OpDef = OpDef::new(
    "DepthToSpace",
    &[11, 13, 28],
    INPUT,
    to_space,
    "Spreads channels over square blocks of pixels.",
);
const TO_DEPTH: OpDef = OpDef::new(
    "SpaceToDepth",
    &[28],
    INPUT,
    to_depth,
    "Gathers square blocks of pixels into channels.",
);

pub const OPS: &[OpDef] = &[
    TO_SPACE.with(BLOCKS),
    TO_SPACE.revised(&[1], INPUT).with(BLOCKS.split_at(1).0),
    TO_DEPTH.with(BLOCKS),
    TO_DEPTH.revised(&[1, 13], INPUT).with(BLOCKS.split_at(1).0),
    OpDef::new(
        "CenterCropPad",
        &[18],
        &[Port::data("input_data"), Port::sizing("shape")],
        centred,
        "Crops, or pads with zeros, evenly at both ends of some axes.",
    )
    .with(&[AttributeDef::optional("axes", AttributeKind::Ints)]),
];

/// Whether a block's pixels are neighbouring channels.
fn keeps_blocks_together(site: &Site) -> bool {
    site.text("mode").is_ok_and(|mode| mode == "CRD")
}

fn to_space(site: &mut Site) -> Rule {
    let [batch, channels, height, width] = of_rank(site, 0)?;
    let side = positive(site, "blocksize")?;
    let channels = share(&channels, side.saturating_mul(side), "channels")?;
    let shape = [batch, channels, height.times(&side.into()), width.times(&side.into())];
    inline(site, site.dtype(0)?, &shape, &|e, x| {
        let [batch, channels, height, width] = e.sizes(x[0]);
        let depth = channels / side / side;
        Ok(match keeps_blocks_together(site) {
            true => {
                e.rearranged(x[0], &[batch, depth, side, side, height, width], &[0, 1, 4, 2, 5, 3])
            }
            false => {
                e.rearranged(x[0], &[batch, side, side, depth, height, width], &[0, 3, 4, 1, 5, 2])
            }
        })
    })
}

fn to_depth(site: &mut Site) -> Rule {
    let [batch, channels, height, width] = of_rank(site, 0)?;
    let side = positive(site, "blocksize")?;
    let channels = Dim::product(&[channels, side.into(), side.into()]);
    let shape = [batch, channels, share(&height, side, "rows")?, share(&width, side, "columns")?];
    inline(site, site.dtype(0)?, &shape, &|e, x| {
        let [batch, channels, height, width] = e.sizes(x[0]);
        let order =
            if keeps_blocks_together(site) { [0, 1, 3, 5, 2, 4] } else { [0, 3, 5, 1, 2, 4] };
        Ok(e.rearranged(x[0], &[batch, channels, height / side, side, width / side, side], &order))
    })
}

fn centred(site: &mut Site) -> Rule {
    let mut shape = site.dims(0)?;
    let all = (0..shape.len() as i64).collect();
    let axes = site.axes(&site.ints("axes")?.unwrap_or(all), shape.len())?;
    let sizes = site.sizes(1)?;
    let needed = counted(axes.len(), "element");
    ensure!(sizes.len() == axes.len(), "{}, but must have {needed}", site.describe(1));
    axes.iter().zip(sizes).for_each(|(&axis, size)| shape[axis] = size);
    inline(site, site.dtype(0)?, &shape, &|e, x| {
        axes.iter().try_fold(x[0], |x, &axis| {
            let old = e.shape(x)[axis];
            let new = super::checks::known(&shape[axis])?;
            let before = old.abs_diff(new) / 2;
            Ok(match new < old {
                true => e.slice(x, axis, before..before + new),
                false => e.padded(x, axis, [before, new - old - before]),
            })
        })
    })
}
