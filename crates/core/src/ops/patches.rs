//! Ops that put a sliding window's patches back, or read them at shifted places.

use super::checks::{
    all_known, as_dims, integer_dtype, known, of_least_rank, of_rank, optional_shape, positive,
    require_shape, share, shared_float, within_limit,
};
use super::elementwise::number_dtype;
use super::inlined::inline;
use super::sample::{Beyond, LINEAR, Sampler};
use super::term::Operand;
use crate::diagnostic::joined;
use crate::graph::AttributeKind::Ints;
use crate::graph::{AttributeDef, Dim, OpDef, Port, Rule, Site};
use crate::library::Function::{Add, Less};
use crate::numeric::{DType, TensorType, row_major_strides};
use crate::prelude::*;

/// Every tile can be sent this many of MaxUnpool's indices. With more, each gets only its channels'.
const MOST_SHARED_INDICES: usize = 1 << 13;

const STRIDES: AttributeDef = AttributeDef::optional("strides", Ints);
const PADS: AttributeDef = AttributeDef::optional("pads", Ints);
const DILATIONS: AttributeDef = AttributeDef::optional("dilations", Ints);

pub const OPS: &[OpDef] = &[
    OpDef::new(
        "Col2Im",
        &[18],
        &[Port::data("input"), Port::sizing("image_shape"), Port::sizing("block_shape")],
        to_image,
        "Adds each column's patch to its place in an image.",
    )
    .with(&[STRIDES, PADS, DILATIONS]),
    OpDef::new(
        "MaxUnpool",
        &[9, 11, 22],
        &[Port::data("X"), Port::data("I"), Port::sizing("output_shape").optional()],
        unpool,
        "Puts each element back at the index that MaxPool gave it, among zeros.",
    )
    .with(&[AttributeDef::required("kernel_shape", Ints, "[2, 2]"), STRIDES, PADS]),
    OpDef::new(
        "DeformConv",
        &[19, 22],
        &[
            Port::data("X"),
            Port::data("W"),
            Port::data("offset"),
            Port::data("B").optional(),
            Port::data("mask").optional(),
        ],
        deformed,
        "A convolution whose taps read the image at computed offsets.",
    )
    .with(&[
        AttributeDef::optional("kernel_shape", Ints),
        STRIDES,
        PADS,
        DILATIONS,
        AttributeDef::int("group", "1"),
        AttributeDef::int("offset_group", "1"),
    ]),
];

/// An attribute's `count` numbers, which default to the least that is allowed.
fn listed(site: &Site, name: &str, count: usize, least: i64) -> Rule<Vec<usize>> {
    let list = site.ints(name)?.unwrap_or(vec![least; count]);
    ensure!(
        list.len() == count,
        "`{name}` is [{}], but needs {count} numbers",
        joined(&list, ", ")
    );
    list.into_iter()
        .map(|number| within_limit(&format!("one of `{name}`"), number, least))
        .collect()
}

/// How a window moves along one axis.
#[derive(Clone, Copy)]
struct Slide {
    taps: i64,
    stride: i64,
    dilation: i64,
    pads: [i64; 2],
}

impl Slide {
    fn each(site: &Site, kernel: &[usize]) -> Rule<Vec<Self>> {
        let axes = kernel.len();
        ensure!(!kernel.contains(&0), "its kernel is empty: [{}]", joined(kernel, ", "));
        let strides = listed(site, "strides", axes, 1)?;
        let dilations = listed(site, "dilations", axes, 1)?;
        let pads = listed(site, "pads", 2 * axes, 0)?;
        let along = |axis: usize| Self {
            taps: kernel[axis] as i64,
            stride: strides[axis] as i64,
            dilation: dilations[axis] as i64,
            pads: [pads[axis] as i64, pads[axes + axis] as i64],
        };
        Ok((0..axes).map(along).collect())
    }

    /// The length that the window spans at its first stop, less the padding.
    fn span(self) -> i64 {
        (self.taps - 1) * self.dilation + 1 - self.pads[0] - self.pads[1]
    }

    fn stops(self, length: usize) -> Rule<usize> {
        let room = length as i64 - self.span();
        ensure!(room >= 0, "its window is longer than the padded axis of {length}");
        within_limit("a length of its result", room / self.stride + 1, 1)
    }
}

/// Where each tap of a window falls at each of its stops.
#[derive(Clone)]
struct Patches {
    slides: Vec<Slide>,
    kernel: Vec<usize>,
    stops: Vec<usize>,
}

impl Patches {
    fn new(site: &Site, kernel: Vec<usize>, image: &[usize]) -> Rule<Self> {
        let slides = Slide::each(site, &kernel)?;
        let stops = slides.iter().zip(image).map(|(slide, &length)| slide.stops(length));
        let stops = stops.collect::<Rule<Vec<_>>>()?;
        TensorType::new(DType::U8, [&kernel[..], &stops].concat()).checked()?;
        Ok(Self { slides, kernel, stops })
    }

    /// How many taps and stops there are in all.
    fn counts(&self) -> [usize; 2] {
        [&self.kernel, &self.stops].map(|sizes| sizes.iter().product())
    }

    /// `at` is a position in a `[taps, stops]`.
    fn place(&self, axis: usize, at: usize) -> i64 {
        let index = |sizes: &[usize], at: usize| {
            (at / sizes[axis + 1..].iter().product::<usize>() % sizes[axis]) as i64
        };
        let Slide { stride, dilation, pads, .. } = self.slides[axis];
        let tap = index(&self.kernel, at / self.counts()[1]);
        index(&self.stops, at) * stride + tap * dilation - pads[0]
    }
}

fn to_image(site: &mut Site) -> Rule {
    let image = all_known(&site.sizes(1)?)?;
    let kernel = all_known(&site.sizes(2)?)?;
    ensure!(image.len() == kernel.len(), "{}, but {}", site.describe(1), site.describe(2));
    let patches = Patches::new(site, kernel, &image)?;
    let [taps, stops] = patches.counts();
    let [batch, rows, _] = of_rank(site, 0)?;
    let channels = share(&rows, taps, "rows of its input")?;
    require_shape(site, 0, &[batch.clone(), rows, stops.into()])?;
    let shape = [vec![batch, channels], as_dims(&image)].concat();
    inline(site, number_dtype(site, 0)?, &shape, &|e, x| {
        let [batch, rows] = e.sizes(x[0]);
        let pixels = image.iter().product::<usize>();
        let patches = patches.clone();
        let axes: Vec<_> = image.iter().copied().zip(row_major_strides(&image)).collect();
        // What falls on the padding goes to one more pixel, which is then dropped.
        let places = e.table(DType::I32, &[taps * stops], move |at| {
            let steps = axes.iter().enumerate().map(|(axis, &(length, step))| {
                let place = patches.place(axis, at);
                (0..length as i64).contains(&place).then(|| place * step as i64)
            });
            steps.sum::<Option<i64>>().unwrap_or(pixels as i64)
        });
        let places = e.expand(places, &[batch, taps * stops]);
        let terms = e.rearranged(x[0], &[batch, rows / taps, taps * stops], &[0, 2, 1]);
        let sums = e.sums_by_row(places, terms, pixels + 1);
        let sums = e.slice(sums, 1, 0..pixels);
        Ok(e.swap_last_axes(sums))
    })
}

fn unpool(site: &mut Site) -> Rule {
    let pooled = of_least_rank(site, 0, 2)?;
    integer_dtype(site, 1)?;
    require_shape(site, 1, &pooled)?;
    let slides = Slide::each(site, &listed(site, "kernel_shape", pooled.len() - 2, 1)?)?;
    let mut shape = pooled.clone();
    if site.has(2) {
        shape = site.sizes(2)?;
        let rank = pooled.len();
        ensure!(shape.len() == rank, "{}, but must have {rank} elements", site.describe(2));
    } else {
        for (size, slide) in shape[2..].iter_mut().zip(slides) {
            *size = Dim::Known((known(size)? as i64 - 1) * slide.stride + slide.span());
        }
    }
    let dtype = site.float_dtype(0)?;
    inline(site, dtype, &shape, &|e, x| {
        let sizes = all_known(&shape)?;
        let count = e.ty(x[0]).elements();
        let is_by_plane = count > MOST_SHARED_INDICES && sizes[..2] == e.shape(x[0])[..2];
        let planes = if is_by_plane { sizes[0] * sizes[1] } else { 1 };
        let pixels = sizes.iter().product::<usize>() / planes;
        let indices = e.reshape(x[1], &[planes, count / planes]);
        let starts = e.indices(DType::I64, planes, 0, 2);
        let within = e.eval(indices - starts * pixels as f64);
        // An index before its plane must be out of range, and not count from the end.
        let within = e.eval(within.with(Less, 0.0).choose(within - pixels as f64, within));
        let zeros = e.zeros(&TensorType::new(dtype, [planes, pixels, 1]));
        let values = e.reshape(x[0], &[planes, count / planes, 1]);
        Ok(e.scatter_rows(zeros, within, values, None))
    })
}

fn deformed(site: &mut Site) -> Rule {
    let dtype = shared_float(site, &[0, 1, 2, 3, 4])?;
    let image = of_least_rank(site, 0, 3)?;
    let axes = image.len() - 2;
    let weights = of_least_rank(site, 1, image.len())?;
    let groups = positive(site, "group")?;
    let shifts = positive(site, "offset_group")?;
    share(&weights[0], groups, "filters")?;
    share(&image[1], shifts, "channels")?;
    let kernel = match site.attribute("kernel_shape") {
        Some(_) => listed(site, "kernel_shape", axes, 1)?,
        None => all_known(&weights[2..image.len()])?,
    };
    let filters = [weights[0].clone(), share(&image[1], groups, "channels")?];
    require_shape(site, 1, &[&filters[..], &as_dims(&kernel)].concat())?;
    let lengths = all_known(&image[2..])?;
    ensure!(!lengths.contains(&0), "it has nothing to sample: {}", site.describe(0));
    let patches = Patches::new(site, kernel, &lengths)?;
    let [taps, stops] = patches.counts();
    let maps = |channels: Dim| [vec![image[0].clone(), channels], as_dims(&patches.stops)].concat();
    require_shape(site, 2, &maps(Dim::product(&as_dims(&[shifts, taps, axes]))))?;
    optional_shape(site, 3, &weights[..1])?;
    optional_shape(site, 4, &maps(Dim::product(&as_dims(&[shifts, taps]))))?;

    inline(site, dtype, &maps(weights[0].clone()), &|e, x| {
        let [batch, channels] = e.sizes(x[0]);
        let images = batch * shifts;
        let offsets = e.widened(x[2]);
        let offsets = e.reshape(offsets, &[images, taps, axes, stops]);
        let place = |axis: usize| {
            let patches = patches.clone();
            let usual =
                e.table(e.dtype(offsets), &[taps, stops], move |at| patches.place(axis, at));
            let shifted = [e.at(offsets, 2, axis), usual];
            let shifted = e.map(Add, &shifted);
            e.reshape(shifted, &[images, taps * stops])
        };
        let places: Vec<_> = (0..axes).map(place).collect();
        let image = e.reshape(x[0], &[&[images, channels / shifts], &lengths[..]].concat());
        let sampler = Sampler { weights: Some(LINEAR), beyond: Beyond::Zeros };
        let mut samples = sampler.sample(e, image, &places);
        if let Some(mask) = x.optional(4) {
            let mask = e.reshape(mask, &[images, taps * stops, 1]);
            samples = e.times(samples, mask);
        }
        let columns = e.swap_last_axes(samples);
        let summed = channels / groups * taps;
        let columns = e.conform(columns, &TensorType::new(dtype, [batch, groups, summed, stops]));
        let each = e.shape(x[1])[0] / groups;
        let filters = e.reshape(x[1], &[groups, each, summed]);
        let sums = e.matmul_as(filters, columns, dtype.partials());
        let Some(bias) = x.optional(3) else { return Ok(sums) };
        let bias = e.reshape(bias, &[groups, each, 1]);
        Ok(e.eval(sums + bias))
    })
}
