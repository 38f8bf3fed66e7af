//! Where a kernel's windows lie, apart from any sizes, and what follows from that.

use crate::graph::Region;
use crate::library::window::Slide;
use crate::numeric::row_major_strides;
use crate::prelude::*;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Spacing {
    pub stride: usize,
    pub dilation: usize,
    /// Before the first input.
    pub pad: i64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Geometry {
    pub axes: Vec<Spacing>,
    /// Each input is spread over a window of the result, rather than each result being taken from a window of the input.
    pub is_transposed: bool,
}

impl Geometry {
    pub fn transposed(&self) -> Self {
        Self { is_transposed: !self.is_transposed, ..self.clone() }
    }

    /// `input` and `output` are the whole shapes, with their batches and channels.
    pub fn slides(&self, input: &[usize], kernel: &[usize], output: &[usize]) -> Vec<Slide> {
        if self.is_transposed {
            return self
                .transposed()
                .slides(output, kernel, input)
                .iter()
                .map(Slide::transposed)
                .collect();
        }
        let slide = |(axis, &Spacing { stride, dilation, pad }): (usize, &Spacing)| Slide {
            input: input[2 + axis],
            kernel: kernel[axis],
            output: output[2 + axis],
            stride,
            dilation,
            spread: 1,
            pad,
        };
        self.axes.iter().enumerate().map(slide).collect()
    }
}

/// What a region of the results reads of the inputs, given the channels that it reads.
pub fn reach(slides: &[Slide], region: &Region, channels: Range<usize>) -> Vec<Region> {
    if region.is_empty() {
        return Vec::new();
    }
    let field = slides
        .iter()
        .zip(&region.0[2..])
        .map(|(slide, outputs)| slide.halo(outputs, &(0..slide.kernel)));
    let reached = Region([region.0[0].clone(), channels].into_iter().chain(field).collect());
    Vec::from_iter((!reached.is_empty()).then_some(reached))
}

/// Every read of one channel: an output, one of its taps and an input, each counted in row-major order.
pub fn all_reads(slides: &[Slide]) -> Vec<[usize; 3]> {
    let steps =
        |size: fn(&Slide) -> usize| row_major_strides(&slides.iter().map(size).collect::<Vec<_>>());
    let steps =
        [steps(|slide| slide.output), steps(|slide| slide.kernel), steps(|slide| slide.input)];
    let mut reads = vec![[0; 3]];
    for (axis, slide) in slides.iter().enumerate() {
        let own = |output| slide.reads(output).map(move |(tap, input)| [output, tap, input]);
        let own: Vec<_> = (0..slide.output).flat_map(own).collect();
        let moved = |read: [usize; 3], by: &[usize; 3]| {
            core::array::from_fn(|at| read[at] + by[at] * steps[at][axis])
        };
        reads =
            reads.into_iter().flat_map(|read| own.iter().map(move |by| moved(read, by))).collect();
    }
    reads
}
