//! The two cuts that all view arithmetic is made of.
//!
//! A piece is a box of indices with three affine functions on it. Each cut splits the box until a
//! function that was not affine (a range test, or a quotient and remainder) is so on every part.

use crate::prelude::*;
use num_integer::Integer;
use smallvec::SmallVec;

/// The function that says which element this is. Cuts carry it along.
pub const KEY: usize = 0;
/// The function that cuts look at. Its strides must not be negative.
pub const REST: usize = 1;
/// The function that quotients are added to.
pub const SUM: usize = 2;

#[derive(Clone, Copy, Debug)]
pub struct Axis {
    pub size: i64,
    pub strides: [i64; 3],
}

#[derive(Clone, Debug)]
pub struct Piece {
    pub origin: [i64; 3],
    pub axes: SmallVec<[Axis; 5]>,
}

impl Piece {
    /// Reverses the axes along which `REST` falls.
    pub fn ascending(mut self) -> Self {
        for axis in self.axes.iter_mut().filter(|axis| axis.strides[REST] < 0) {
            for (origin, stride) in self.origin.iter_mut().zip(&mut axis.strides) {
                *origin += (axis.size - 1) * *stride;
                *stride = -*stride;
            }
        }
        self
    }

    fn part(&self, axis: usize, range: Range<i64>) -> Self {
        let mut part = self.clone();
        for (origin, stride) in part.origin.iter_mut().zip(self.axes[axis].strides) {
            *origin += range.start * stride;
        }
        match range.end - range.start {
            1 => drop(part.axes.remove(axis)),
            size => part.axes[axis].size = size,
        }
        part
    }

    /// The axis with the largest `REST` stride of those that `step` does not take to zero, and the
    /// sum of `step` over the whole length of the others.
    fn widest_axis(&self, step: impl Fn(i64) -> i64) -> Option<(usize, i64)> {
        let reach = |axis: &Axis| (axis.size - 1) * step(axis.strides[REST]);
        let moving = self.axes.iter().enumerate().filter(|(_, axis)| reach(axis) > 0);
        let (index, widest) = moving.max_by_key(|(_, axis)| axis.strides[REST])?;
        Some((index, self.axes.iter().map(reach).sum::<i64>() - reach(widest)))
    }

    /// Keeps the parts on which `0 <= REST < end`.
    pub fn clip(self, end: i64, kept: &mut Vec<Piece>) {
        let low = self.origin[REST];
        let Some((axis, inner)) = self.widest_axis(|stride| stride) else {
            kept.extend((0..end).contains(&low).then_some(self));
            return;
        };
        let (size, stride) = (self.axes[axis].size, self.axes[axis].strides[REST]);
        let first_reaching = |value: i64| Integer::div_ceil(&(value - low), &stride).clamp(0, size);
        let touching = first_reaching(-inner)..first_reaching(end);
        let first_inside = first_reaching(0).min(touching.end);
        let inside = first_inside..first_reaching(end - inner).max(first_inside);
        if inside == (0..size) {
            return kept.push(self);
        }
        for index in (touching.start..inside.start).chain(inside.end..touching.end) {
            self.part(axis, index..index + 1).clip(end, kept);
        }
        if !inside.is_empty() {
            kept.push(self.part(axis, inside));
        }
    }

    /// Adds `scale` times `REST / divisor` to `SUM`, and leaves the remainder in `REST`.
    pub fn divide(mut self, divisor: i64, scale: i64, parts: &mut Vec<Piece>) {
        while let Some((axis, inner)) = self.widest_axis(|stride| stride % divisor) {
            let Axis { size, strides } = self.axes[axis];
            let (start, step) = (self.origin[REST] % divisor, strides[REST] % divisor);
            let before_carry = Integer::div_ceil(&(divisor - start - inner), &step);
            if before_carry >= size {
                break;
            }
            // Remainders repeat after a period, so whole periods can be an axis of their own.
            let period = divisor / divisor.gcd(&step);
            let cut = if size >= 2 * period && start < step {
                let mut periods = self.part(axis, 0..period);
                let strides = strides.map(|stride| stride * period);
                periods.axes.push(Axis { size: size / period, strides });
                periods.divide(divisor, scale, parts);
                size - size % period
            } else {
                let cut = before_carry.max(1);
                self.part(axis, 0..cut).divide(divisor, scale, parts);
                cut
            };
            if cut == size {
                return;
            }
            self = self.part(axis, cut..size);
        }
        let strides = self.axes.iter_mut().map(|axis| &mut axis.strides);
        for values in strides.chain([&mut self.origin]) {
            values[SUM] += values[REST] / divisor * scale;
            values[REST] %= divisor;
        }
        parts.push(self);
    }
}
