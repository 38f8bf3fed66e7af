//! Pools boxes of an image to one size. How many samples a bin takes depends on its box, so it has a codelet.

use super::checks::{all_known, integer_dtype, of_rank, positive, require_shape, shared_float};
use super::composite::{Composite, Defined};
use crate::graph::{
    Arithmetic, AttributeDef, Backward, Built, Emitter, Gradients, Links, OpDef, Port, Rule, Site,
    Types, ValueId,
};
use crate::library::lines::LineKernel;
use crate::numeric::{Array, TensorType};
use crate::prelude::*;
use crate::tiles::Field;

const MOST_SAMPLING_RATIO: i64 = 256;
/// The boxes are cut in parts until there are about this many lines to deal to tiles.
const ENOUGH_LINES: usize = 1024;

const INPUTS: &[Port] = &[Port::data("X"), Port::data("rois"), Port::data("batch_indices")];
const ATTRIBUTES: &[AttributeDef] = &[
    AttributeDef::text("mode", &["avg", "max"], "avg"),
    AttributeDef::int("output_height", "1"),
    AttributeDef::int("output_width", "1"),
    AttributeDef::int("sampling_ratio", "0"),
    AttributeDef::float("spatial_scale", "1"),
    AttributeDef::text(
        "coordinate_transformation_mode",
        &["half_pixel", "output_half_pixel"],
        "half_pixel",
    ),
];
const ROI_ALIGN: OpDef = OpDef::new(
    "RoiAlign",
    &[16, 22],
    INPUTS,
    rule,
    "Pools each box to one size, from samples between the pixels.",
);

pub const OPS: &[OpDef] =
    &[ROI_ALIGN.with(ATTRIBUTES), ROI_ALIGN.revised(&[10], INPUTS).with(ATTRIBUTES.split_at(5).0)];

fn rule(site: &mut Site) -> Rule {
    let dtype = shared_float(site, &[0, 1])?;
    let [batch, channels, height, width] = of_rank(site, 0)?;
    let [boxes] = of_rank(site, 2)?;
    integer_dtype(site, 2)?;
    require_shape(site, 1, &[boxes.clone(), 4.into()])?;
    let image = all_known(&[batch, height, width])?;
    ensure!(!image.contains(&0), "it has nothing to sample: {}", site.describe(0));
    let ratio = site.int("sampling_ratio")?;
    ensure!(
        (0..=MOST_SAMPLING_RATIO).contains(&ratio),
        "`sampling_ratio` is {ratio}, but must be from 0 to {MOST_SAMPLING_RATIO}"
    );
    let op = RoiAlign {
        image: [image[1], image[2]],
        bins: [positive(site, "output_height")?, positive(site, "output_width")?],
        ratio: ratio as usize,
        scale: site.float("spatial_scale")?.into(),
        is_shifted: site
            .text("coordinate_transformation_mode")
            .is_ok_and(|mode| mode == "half_pixel"),
        takes_largest: site.text("mode")? == "max",
        is_backward: false,
    };
    Ok(Built::new(Defined(op), dtype, [boxes, channels, op.bins[0].into(), op.bins[1].into()]))
}

#[derive(Clone, Copy, Debug)]
struct RoiAlign {
    image: [usize; 2],
    bins: [usize; 2],
    /// A bin's samples along each axis. With 0, it has one for each pixel that it spans.
    ratio: usize,
    scale: f64,
    /// Boxes are measured from the image's corner, and not from the centre of its first pixel.
    is_shifted: bool,
    takes_largest: bool,
    /// The kernel takes the result's gradient too, and gives the image's.
    is_backward: bool,
}

/// A line for each channel of each of `parts` of the boxes: that channel of every image, the boxes, and their images.
fn lines(e: &mut Emitter, inputs: &[ValueId], parts: usize) -> Vec<ValueId> {
    let channels = e.shape(inputs[0])[1];
    let planes = e.move_axis(inputs[0], 1, 0);
    let leading = [[1, channels], [parts, 1], [parts, 1]];
    let spread = |(x, [own_parts, own_channels]): (ValueId, [usize; 2])| {
        let width = e.ty(x).elements() / (own_parts * own_channels);
        let x = e.reshape(x, &[own_parts, own_channels, width]);
        let x = e.expand(x, &[parts, channels, width]);
        e.reshape(x, &[parts * channels, width])
    };
    [planes, inputs[1], inputs[2]].into_iter().zip(leading).map(spread).collect()
}

impl Composite for RoiAlign {
    fn define(&self, e: &mut Emitter, inputs: &[ValueId], outputs: &[TensorType]) -> Vec<ValueId> {
        let [boxes, channels] = [0, 1].map(|axis| outputs[0].shape[axis]);
        if outputs[0].elements() == 0 {
            return vec![e.zeros(&outputs[0])];
        }
        let room = crate::limits::ELEMENTS / 4 / e.ty(inputs[0]).elements();
        let most = (ENOUGH_LINES / channels).min(room);
        let parts = (1..=most).rfind(|parts| boxes % parts == 0).unwrap_or(1);
        let operands = lines(e, inputs, parts);
        let bins = self.bins[0] * self.bins[1];
        let pooled = e.by_lines(Arc::new(*self), &operands, outputs[0].dtype, boxes / parts * bins);
        let pooled = e.rearranged(pooled, &[parts, channels, boxes / parts, bins], &[0, 2, 1, 3]);
        vec![e.reshape(pooled, &outputs[0].shape)]
    }

    /// The boxes get none, as in PyTorch.
    fn gradient(&self, e: &mut Backward) -> Option<Gradients> {
        let inputs = e.node.inputs;
        let seed = e.seed();
        let TensorType { dtype, shape } = e.ty(inputs[0]);
        let count = e.ty(seed).elements();
        if count == 0 {
            return Some(Vec::new());
        }
        let mut operands = lines(e, inputs, 1);
        let seed = e.move_axis(seed, 1, 0);
        operands.push(e.reshape(seed, &[shape[1], count / shape[1]]));
        let kernel = Arc::new(Self { is_backward: true, ..*self });
        let sums = e.by_lines(kernel, &operands, dtype, shape[0] * shape[2] * shape[3]);
        let sums = e.rearranged(sums, &[shape[1], shape[0], shape[2], shape[3]], &[1, 0, 2, 3]);
        Some(vec![Some(sums)])
    }

    fn links(&self, _: &Types, input: usize, _: usize) -> Links {
        match input {
            0 => vec![None, Some(1), None, None],
            1 => vec![Some(0), None],
            _ => vec![Some(0)],
        }
    }

    /// Float16 would move the boxes.
    fn arithmetic(&self) -> Arithmetic {
        Arithmetic::Fixed
    }
}

/// One bin along one axis.
struct Samples {
    count: f64,
    /// For each sample that is on the image: its two pixels, with their weights.
    pixels: Vec<[(usize, f64); 2]>,
}

impl RoiAlign {
    fn samples(&self, axis: usize, ends: [f64; 2]) -> Vec<Samples> {
        let [start, end] =
            ends.map(|end| end * self.scale - if self.is_shifted { 0.5 } else { 0.0 });
        let span = if self.is_shifted { end - start } else { (end - start).max(1.0) };
        let size = span / self.bins[axis] as f64;
        let count = if self.ratio > 0 { self.ratio as f64 } else { libm::ceil(size) };
        let length = self.image[axis];
        let of_bin = |bin: usize| {
            let edge = start + bin as f64 * size;
            // A box may be vast, so only the samples that could be on the image are tried.
            let (first, most) = match self.ratio {
                0 => (libm::floor((-1.0 - edge) * count / size - 0.5).max(0.0), 2 * length + 6),
                ratio => (0.0, ratio),
            };
            let numbers = (0..most).map(|step| first + step as f64).take_while(|&at| at < count);
            let places = numbers.map(|at| edge + (at + 0.5) * size / count);
            let pixels =
                places.filter(|place| (-1.0..=length as f64).contains(place)).map(|place| {
                    let place = place.clamp(0.0, length as f64 - 1.0);
                    let low = place as usize;
                    let share = place - low as f64;
                    [(low, 1.0 - share), ((low + 1).min(length - 1), share)]
                });
            Samples { count, pixels: pixels.collect() }
        };
        (0..self.bins[axis]).map(of_bin).collect()
    }

    /// The pixels that a bin's result is the weighted sum of.
    fn terms(&self, plane: &[f64], rows: &Samples, columns: &Samples) -> Vec<(usize, f64)> {
        let count = rows.count * columns.count;
        let mut terms = Vec::new();
        for &(row, down) in rows.pixels.iter().flatten() {
            let corners = columns.pixels.iter().flatten();
            terms.extend(
                corners.map(|&(column, across)| (row * self.image[1] + column, down * across)),
            );
        }
        if !self.takes_largest {
            return terms.into_iter().map(|(pixel, weight)| (pixel, weight / count)).collect();
        }
        // ONNX takes the largest weighted corner, and counts a sample that is off the image as 0.
        let value = |&(pixel, weight): &(usize, f64)| plane[pixel] * weight;
        let is_whole = terms.len() as f64 == 4.0 * count;
        let largest = terms.into_iter().max_by(|a, b| value(a).total_cmp(&value(b)));
        largest.filter(|term| is_whole || value(term) > 0.0).into_iter().collect()
    }
}

impl LineKernel for RoiAlign {
    fn name(&self) -> &'static str {
        if self.is_backward { "RoiAlignGrad" } else { "RoiAlign" }
    }

    fn fields(&self) -> &'static [Field] {
        const PLANES: Field = Field::input("planes");
        const BOXES: Field = Field::input("boxes");
        const IMAGES: Field = Field::input("images");
        match self.is_backward {
            true => const { &[PLANES, BOXES, IMAGES, Field::input("seed"), Field::output("out")] },
            false => const { &[PLANES, BOXES, IMAGES, Field::output("out")] },
        }
    }

    fn reason(&self) -> &'static str {
        "A box may lie anywhere in a channel, and its size decides how many samples it takes"
    }

    /// Where the boxes decide, a bin is taken to have two samples each way.
    fn cycles(&self, lens: &[usize]) -> u64 {
        let each_way = if self.ratio == 0 { 2 } else { self.ratio as u64 };
        lens[3] as u64 * (12 + 40 * each_way * each_way)
    }

    fn run(&self, operands: &[Array], result: &mut [f64]) -> Result<()> {
        let [planes, boxes] = [0, 1].map(|operand| operands[operand].reals());
        let size = self.image[0] * self.image[1];
        let images = (planes.len() / size) as i128;
        let mut bin = 0;
        for (corners, image) in boxes.chunks(4).zip(operands[2].numbers().map(|n| n.integer())) {
            ensure!(
                (0..images).contains(&image),
                "a box is of image {image}, but there are {images}"
            );
            let first = image as usize * size;
            let all_columns = self.samples(1, [corners[0], corners[2]]);
            for rows in self.samples(0, [corners[1], corners[3]]) {
                for columns in &all_columns {
                    for (pixel, weight) in self.terms(&planes[first..], &rows, columns) {
                        match operands.get(3) {
                            Some(seed) => result[first + pixel] += weight * seed.get(bin).real(),
                            None => result[bin] += weight * planes[first + pixel],
                        }
                    }
                    bin += 1;
                }
            }
        }
        Ok(())
    }
}
