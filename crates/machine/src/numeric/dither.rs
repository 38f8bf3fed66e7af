//! Stochastic rounding to float16, by the chip's generator, xoroshiro128aox.

use super::rounding::HALF_MAX;

/// The outputs that PopLibs drops after seeding.
const WARM_UP: usize = 15;
/// How many of an output's bits decide one rounding. The chip's own count is not published.
const BITS: u32 = 24;

#[derive(Clone, Debug)]
pub struct Dither([u64; 2]);

impl Dither {
    /// As PopLibs seeds a tile's first worker.
    pub fn new(seed: u64, modifier: u32, tile: u32) -> Self {
        let place = (tile << 4) ^ 0xaaaa_aaa0;
        let mut dither = Self([seed, u64::from(modifier ^ 0x5555_5555) << 32 | u64::from(place)]);
        (0..WARM_UP).for_each(|_| _ = dither.next());
        dither
    }

    fn next(&mut self) -> u64 {
        let [low, high] = self.0;
        let either = low ^ high;
        let both = low & high;
        self.0 = [low.rotate_left(55) ^ either ^ (either << 14), either.rotate_left(36)];
        either ^ (both.rotate_left(1) | both.rotate_left(2))
    }

    /// Moves each value to a neighbouring float16: up with a probability of its share of the gap.
    /// One beyond float16's range is left to overflow as usual.
    pub fn round(&mut self, values: &mut [f32]) {
        for value in values.iter_mut().filter(|value| value.abs() < HALF_MAX) {
            let binade = f32::from_bits(value.to_bits() & 0x7f80_0000).max(1.0 / 16384.0);
            let gap = f64::from(binade) / 1024.0;
            let noise = (self.next() >> (64 - BITS)) as f64 / f64::from(1_u32 << BITS);
            let gaps = (f64::from(value.abs()) / gap + noise) as u32;
            *value = ((f64::from(gaps) * gap) as f32).copysign(*value);
        }
    }
}
