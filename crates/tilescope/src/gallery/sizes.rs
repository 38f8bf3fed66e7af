//! The few numbers from which an architecture is written.

/// What can be changed of an architecture. A size that is 0 does not apply to it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Sizes {
    pub layers: usize,
    pub width: usize,
    pub heads: usize,
    pub batch: usize,
    /// Tokens, or those in a decoder's cache, or the pixels along an image's side.
    pub length: usize,
}

impl Sizes {
    /// Each with its name and its limit.
    pub fn entries(&mut self) -> [(&'static str, usize, &mut usize); 5] {
        [
            ("layers", 256, &mut self.layers),
            ("width", 1 << 15, &mut self.width),
            ("heads", 256, &mut self.heads),
            ("batch", 1 << 12, &mut self.batch),
            ("length", 1 << 17, &mut self.length),
        ]
    }
}
