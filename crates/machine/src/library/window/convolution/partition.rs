//! One way to cut a convolution: over tiles, and along one axis into passes that run in turn.

use super::method::Method;
use crate::diagnostic::{counted, joined};
use crate::library::product::partials;
use crate::library::product::precision::Precision;
use crate::library::product::search::{Candidate, Estimate};
use crate::library::window::shape::{
    AXES, BATCH, FIELD, GROUPS, INPUTS, KERNEL, OUTPUTS, Shape, Sizes, WEIGHT_AXES, product,
};
use crate::prelude::*;
use crate::tiles::{Chip, ProductSplit, exchange_cycles};

/// The axes that may be taken in passes, each with its letter in a choice.
pub const SERIAL_AXES: [(usize, char); 6] = [
    (OUTPUTS, 'n'),
    (INPUTS, 'k'),
    (BATCH, 'm'),
    (FIELD[0], 'd'),
    (FIELD[1], 'h'),
    (FIELD[2], 'w'),
];

/// What the tiles are given to do at one time.
#[derive(Clone, Copy)]
pub struct Pass {
    /// Of the whole convolution.
    pub shape: Shape,
    /// Whether the kernel's taps count as input channels.
    pub expands: bool,
    pub axis: usize,
    /// Of a full pass.
    pub sizes: Sizes,
}

impl Pass {
    pub fn new(shape: Shape, expands: bool, axis: usize, passes: usize) -> Self {
        let mut sizes = shape.sizes();
        sizes[axis] = sizes[axis].div_ceil(passes);
        Self { shape, expands, axis, sizes }
    }

    /// Each pass's part of the serial axis.
    pub fn ranges(&self) -> impl ExactSizeIterator<Item = Range<usize>> + use<> {
        let each = self.sizes[self.axis];
        let length = self.shape.sizes()[self.axis];
        (0..length).step_by(each).map(move |start| start..length.min(start + each))
    }
}

#[derive(Clone, Copy)]
pub struct Partition {
    pub pass: Pass,
    pub block: Sizes,
    pub precision: Precision,
    pub estimate: Estimate,
}

impl Partition {
    /// The quick estimate takes the input to lie anywhere, and the weights where they are wanted.
    pub fn new(chip: &Chip, precision: Precision, pass: Pass, block: Sizes) -> Self {
        let dtype = precision.input;
        let mut partition =
            Self { pass, block, precision, estimate: Estimate { cycles: 0, bytes: 0 } };
        let parts = partition.parts();
        let part = pass.shape.largest_part(&block);
        let size = dtype.size() as u64;
        let halo = product(&part.input());
        let weights = product(&WEIGHT_AXES.map(|axis| block[axis]));
        let sharers = product(&parts[..GROUPS]);
        let received = (halo + weights * (sharers - 1) / sharers) * size;
        let results = product(&block[..=OUTPUTS]);
        // Runs of channels that are shorter than a vector must be shuffled, here or by the next op.
        let shuffled = |axis: usize, elements: u64, lanes: usize| {
            let run = block[axis] * if parts[axis] == 1 { block[GROUPS] } else { 1 };
            let is_cut = parts[axis] * parts[GROUPS] > 1;
            if is_cut && run < lanes { elements / run as u64 } else { 0 }
        };
        let shuffling = shuffled(INPUTS, halo, dtype.vector_width())
            + shuffled(OUTPUTS, results, dtype.vector_width().min(4));
        let paired = if parts[OUTPUTS].is_multiple_of(2) { halo * size } else { 0 };
        let convolving = exchange_cycles(received - paired / 2)
            + shuffling
            + Method::fastest(chip, &part, precision).1;
        let finishing = partials::estimate(precision, results, product(&parts[KERNEL[0]..]));
        let passes = pass.ranges().len() as u64;
        let finishes = if pass.axis == INPUTS { 1 } else { passes };
        let kept =
            if finishing.cycles > 0 { results * precision.partials.size() as u64 } else { 0 };
        let buffers = (halo + if sharers > 1 { weights } else { 0 }) * size;
        partition.estimate = Estimate {
            cycles: passes * convolving + finishes * finishing.cycles,
            bytes: kept + buffers.max(finishing.bytes),
        };
        partition
    }

    /// The tiles along each axis. A short last pass leaves some of them idle.
    pub fn parts(&self) -> Sizes {
        core::array::from_fn(|axis| self.pass.sizes[axis].div_ceil(self.block[axis]))
    }

    pub fn parts_of(split: &ProductSplit) -> Sizes {
        let ProductSplit { g, m, k, n, field: [d, h, w], kernel: [kd, kh, kw], .. } = *split;
        [m, d, h, w, g, n, kd, kh, kw, k]
    }

    /// What each tile does, in words. `rank` is the number of the field's real axes.
    pub fn work(&self, chip: &Chip, rank: usize) -> String {
        let part = self.pass.shape.largest_part(&self.block);
        let tiles = counted(self.parts().iter().product(), "tile");
        let block = joined(&self.block[GROUPS - rank..GROUPS], " × ");
        let halo = joined(&part.input()[GROUPS - rank..GROUPS], " × ");
        let [outputs, inputs] =
            [part.outputs, part.inputs].map(|each| counted(part.groups * each, "channel"));
        let samples =
            if part.batch > 1 { format!(" for {} samples", part.batch) } else { String::new() };
        let method = Method::fastest(chip, &part, self.precision).0.words();
        format!(
            "Each of {tiles} makes {block} outputs of {outputs}{samples}, from {halo} inputs of {inputs}, {method}"
        )
    }
}

impl Candidate for Partition {
    fn estimate(&self) -> Estimate {
        self.estimate
    }

    fn split(&self) -> ProductSplit {
        let [m, d, h, w, g, n, kd, kh, kw, k] = self.parts();
        let passes = self.pass.ranges().len();
        let serial = SERIAL_AXES.iter().find(|serial| passes > 1 && serial.0 == self.pass.axis);
        let serial = serial.map(|serial| serial.1);
        ProductSplit {
            g,
            m,
            k,
            n,
            field: [d, h, w],
            kernel: [kd, kh, kw],
            expand: self.pass.expands,
            passes,
            serial,
        }
    }

    fn label(&self) -> String {
        const NAMES: [&str; AXES] = [
            "batch",
            "depth",
            "height",
            "width",
            "groups",
            "outputs",
            "kernel depth",
            "kernel height",
            "kernel width",
            "inputs",
        ];
        let cuts = NAMES.into_iter().zip(self.parts()).filter(|&(_, parts)| parts > 1);
        let cuts: Vec<_> = cuts.map(|(name, parts)| format!("{name}/{parts}")).collect();
        let mut label = if cuts.is_empty() { "one tile".into() } else { joined(cuts, " ") };
        if self.pass.expands {
            label += ", taps as inputs";
        }
        match self.pass.ranges().len() {
            1 => label,
            passes => format!("{label}, in {passes} passes over the {}", NAMES[self.pass.axis]),
        }
    }
}
