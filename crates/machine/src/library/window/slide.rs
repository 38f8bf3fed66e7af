//! How a kernel slides along one axis.

use crate::prelude::*;
use num_integer::{Integer, gcd};

/// Tap `t` of output `o` reads place `o × stride + t × dilation - pad`. Input `i` is at place
/// `i × spread`, and every other place is padding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Slide {
    pub input: usize,
    pub kernel: usize,
    pub output: usize,
    pub stride: usize,
    pub dilation: usize,
    pub spread: usize,
    pub pad: i64,
}

impl Slide {
    /// Each output reads the input of its own index.
    pub const fn pointwise(len: usize) -> Self {
        Self { input: len, kernel: 1, output: len, stride: 1, dilation: 1, spread: 1, pad: 0 }
    }

    pub fn is_pointwise(&self) -> bool {
        *self == Self::pointwise(self.input)
    }

    fn place(&self, output: usize, tap: usize) -> i64 {
        output as i64 * self.stride as i64 + tap as i64 * self.dilation as i64 - self.pad
    }

    /// The taps of an output that fall between the first input and the last.
    pub fn taps_within(&self, output: usize) -> Range<i64> {
        let start = self.place(output, 0);
        let [kernel, dilation, spread] =
            [self.kernel, self.dilation, self.spread].map(|size| size as i64);
        let first = Integer::div_ceil(&-start, &dilation).max(0);
        let last = ((self.input as i64 - 1) * spread - start).div_euclid(dilation).min(kernel - 1);
        first..last + 1
    }

    /// The taps of an output that meet an input, each with that input's index.
    pub fn reads(&self, output: usize) -> impl Iterator<Item = (usize, usize)> {
        self.taps_within(output).filter_map(move |tap| {
            let (input, gap) = self.place(output, tap as usize).div_rem(&(self.spread as i64));
            (gap == 0).then_some((tap as usize, input as usize))
        })
    }

    /// [`Self::reads`] as a first tap and a run of inputs, if neither has gaps.
    #[inline(always)]
    pub fn adjacent_reads(&self, output: usize) -> Option<(usize, Range<usize>)> {
        let start = self.place(output, 0);
        let [first, end] =
            [start, start + self.kernel as i64].map(|place| place.clamp(0, self.input as i64));
        let tap = (first - start).clamp(0, self.kernel as i64);
        (self.dilation == 1 && self.spread == 1)
            .then_some((tap as usize, first as usize..end as usize))
    }

    /// The least range that holds all the inputs which some taps of some outputs read.
    pub fn halo(&self, outputs: &Range<usize>, taps: &Range<usize>) -> Range<usize> {
        let spread = self.spread as i64;
        let start = Integer::div_ceil(&self.place(outputs.start, taps.start), &spread);
        let end = self.place(outputs.end - 1, taps.end - 1).div_euclid(spread) + 1;
        let start = start.clamp(0, self.input as i64);
        start as usize..end.clamp(start, self.input as i64) as usize
    }

    /// The most inputs that this many outputs read with this many taps.
    pub fn longest_halo(&self, outputs: usize, taps: usize) -> usize {
        let places = self.place(outputs - 1, taps - 1) + self.pad + 1;
        (places as u64).div_ceil(self.spread as u64).min(self.input as u64) as usize
    }

    /// The halo of some outputs and taps, and how they slide over that alone.
    pub fn part(&self, outputs: &Range<usize>, taps: &Range<usize>) -> (Range<usize>, Self) {
        let halo = self.halo(outputs, taps);
        let pad = halo.start as i64 * self.spread as i64 - self.place(outputs.start, taps.start);
        let part =
            Self { input: halo.len(), kernel: taps.len(), output: outputs.len(), pad, ..*self };
        (halo, part)
    }

    /// The slide that takes the outputs back to the inputs that they read. Its taps run the other way.
    pub fn transposed(&self) -> Self {
        Self {
            input: self.output,
            output: self.input,
            stride: self.spread,
            spread: self.stride,
            pad: (self.kernel as i64 - 1) * self.dilation as i64 - self.pad,
            ..*self
        }
    }

    /// The same over only the inputs that may be read: from the first that is given, by the step that is given.
    pub fn trimmed(&self) -> (usize, usize, Self) {
        let stride = if self.output > 1 { self.stride } else { 0 };
        let dilation = if self.kernel > 1 { self.dilation } else { 0 };
        let step = gcd(stride, dilation).max(1);
        let first = if self.pad > 0 { (-self.pad).rem_euclid(step as i64) } else { -self.pad };
        let last = self.place(self.output - 1, self.kernel - 1).min(self.input as i64 - 1);
        if self.spread > 1 || last < first {
            return (0, 1, *self);
        }
        let trimmed = Self {
            input: (last - first) as usize / step + 1,
            stride: (stride / step).max(1),
            dilation: (dilation / step).max(1),
            pad: (self.pad + first) / step as i64,
            ..*self
        };
        (first as usize, step, trimmed)
    }

    /// Whether its windows lie side by side, and cover the input exactly.
    pub fn is_patchwork(&self) -> bool {
        let is_adjacent = self.output == 1 || self.stride == self.kernel;
        let is_dense = self.dilation == 1 && self.spread == 1 && self.pad == 0;
        is_adjacent && is_dense && self.output.checked_mul(self.kernel) == Some(self.input)
    }
}
