//! Lists the ways to cut a convolution.

use super::partition::{Partition, Pass, SERIAL_AXES};
use super::transform::Convolution;
use crate::library::product::precision::Precision;
use crate::library::product::search::{
    Candidate, Ranking, SERIAL_PASSES, block_lengths, room_beside,
};
use crate::library::window::shape::{GROUPS, INPUTS, KERNEL, OUTPUTS, Sizes, WEIGHT_AXES, product};
use crate::limits;
use crate::numeric::TensorType;
use crate::prelude::*;
use crate::tiles::{Builder, ProductSplit};
use hashbrown::HashMap;

/// Blocks of the kernel, cut from its first axis on in 1, 3, 9… parts.
fn kernel_blocks(sizes: &Sizes, most_parts: usize) -> Vec<[usize; 3]> {
    let counts = core::iter::successors(Some(1), |parts| Some(3 * parts));
    let cut = |mut parts: usize| {
        KERNEL.map(|axis| {
            let length = sizes[axis].div_ceil(parts);
            parts /= sizes[axis].div_ceil(length);
            length
        })
    };
    let mut blocks: Vec<_> = counts.take_while(|&parts| parts <= most_parts).map(cut).collect();
    blocks.dedup();
    blocks
}

fn partitions(builder: &Builder, convolution: &Convolution, pass: Pass) -> Vec<Partition> {
    let chip = builder.target().chip();
    let precision = Precision::of(builder, convolution.dtype);
    let sizes = pass.sizes;
    let lanes = precision.input.vector_width().min(4);
    let columns = precision.columns(chip).unwrap_or(1) as usize;
    let most_partials = (limits::ELEMENTS as u64 / 4 / product(&sizes[..=OUTPUTS])).max(1) as usize;
    let is_depthwise = sizes[INPUTS] * sizes[OUTPUTS] < lanes;
    let mut position_blocks = HashMap::<usize, Vec<[usize; 4]>>::new();
    let mut found = Vec::new();
    let tiles = builder.tiles.len();
    for groups in block_lengths(sizes[GROUPS], &[if is_depthwise { lanes } else { 1 }], tiles) {
        let tiles = tiles / sizes[GROUPS].div_ceil(groups);
        for inputs in block_lengths(sizes[INPUTS], &[precision.k_grain()], tiles.min(most_partials))
        {
            let parts = sizes[INPUTS].div_ceil(inputs);
            for [kd, kh, kw] in kernel_blocks(&sizes, tiles.min(most_partials) / parts) {
                let kernel_parts = KERNEL
                    .into_iter()
                    .zip([kd, kh, kw])
                    .map(|(axis, taps)| sizes[axis].div_ceil(taps));
                let tiles = tiles / parts / kernel_parts.product::<usize>();
                let thin = if sizes[OUTPUTS] < columns { 1 } else { lanes };
                for outputs in block_lengths(sizes[OUTPUTS], &[thin, columns], tiles) {
                    let tiles = tiles / sizes[OUTPUTS].div_ceil(outputs);
                    let positions = position_blocks
                        .entry(tiles)
                        .or_insert_with(|| pass.shape.position_blocks(&sizes, tiles));
                    for &mut [batch, d, h, w] in positions {
                        let block = [batch, d, h, w, groups, outputs, kd, kh, kw, inputs];
                        found.push(Partition::new(chip, precision, pass, block));
                    }
                }
            }
        }
    }
    found
}

/// Passes are tried only if the fastest split needs too much memory.
pub fn ranking(builder: &Builder, convolution: &Convolution) -> Ranking<Partition> {
    let whole = convolution.shape(false);
    let sizes = whole.sizes();
    let elements = product(&whole.input())
        + product(&WEIGHT_AXES.map(|axis| sizes[axis]))
        + product(&sizes[..=OUTPUTS]);
    let room = room_beside(builder, elements * convolution.dtype.size() as u64);
    let fastest_fits = |found: &[Partition]| {
        found
            .iter()
            .min_by_key(|found| found.estimate.cycles)
            .is_some_and(|fastest| fastest.estimate.bytes <= room)
    };
    let mut found = Vec::new();
    for expands in [false, true].into_iter().filter(|&expands| !expands || convolution.can_expand())
    {
        let shape = convolution.shape(expands);
        let at_once = partitions(builder, convolution, Pass::new(shape, expands, INPUTS, 1));
        let serial_axes = if fastest_fits(&at_once) { &[][..] } else { &SERIAL_AXES };
        found.extend(at_once);
        for &(axis, _) in serial_axes {
            for passes in SERIAL_PASSES.into_iter().filter(|&passes| passes <= shape.sizes()[axis])
            {
                let first = found.len();
                found.extend(partitions(
                    builder,
                    convolution,
                    Pass::new(shape, expands, axis, passes),
                ));
                if fastest_fits(&found[first..]) {
                    break;
                }
            }
        }
    }
    Ranking::new(found, room)
}

/// A split that the search did not come to, in blocks that are as even as they can be.
pub fn cut_as(
    builder: &Builder,
    convolution: &Convolution,
    split: ProductSplit,
) -> Result<Partition> {
    ensure!(
        !split.expand || convolution.can_expand(),
        "its split cannot `expand`, as its windows do not lie side by side"
    );
    let axis = match SERIAL_AXES.iter().find(|serial| Some(serial.1) == split.serial) {
        _ if split.passes == 1 => INPUTS,
        Some(serial) => serial.0,
        None => {
            return Err(error!("its split has passes, so its `serial` must be m, k, n, d, h or w"));
        }
    };
    let pass = Pass::new(convolution.shape(split.expand), split.expand, axis, split.passes);
    let parts = Partition::parts_of(&split);
    let block = core::array::from_fn(|axis| pass.sizes[axis].div_ceil(parts[axis]));
    let precision = Precision::of(builder, convolution.dtype);
    let found = Partition::new(builder.target().chip(), precision, pass, block);
    if found.parts() != parts || pass.ranges().len() != split.passes {
        let fault = error!("its split has more parts than its axes can fill");
        return Err(fault.with_hint(format!("the nearest that would do is {}", found.label())));
    }
    let partials = TensorType::new(
        precision.partials,
        [&pass.sizes[..=OUTPUTS], &parts[KERNEL[0]..]].concat(),
    );
    partials.checked().map_err(|fault| fault.about("its partials"))?;
    Ok(found)
}
