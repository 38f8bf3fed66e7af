//! Which of a tensor's axes are an image's.

/// Any other axis counts the images of a batch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Axes {
    /// Grey images may have none.
    pub channels: Option<usize>,
    pub height: usize,
    pub width: usize,
}

impl Axes {
    /// Channels come first, as in NCHW, unless only the last axis can be 1, 3 or 4 of them.
    pub fn of(sizes: &[Option<usize>]) -> Option<Self> {
        let at = |channels, height| Some(Self { channels, height, width: height + 1 });
        let counts_channels = |axis: usize| matches!(sizes[axis], Some(1 | 3 | 4));
        let first = sizes.len().saturating_sub(3);
        match sizes.len() {
            2 if !sizes.contains(&Some(1)) => at(None, 0),
            3 | 4 if counts_channels(first) => at(Some(first), first + 1),
            3 | 4 if counts_channels(first + 2) => at(Some(first + 2), first),
            3 | 4 if sizes[first].is_none() => at(Some(first), first + 1),
            3 => at(None, 1),
            _ => None,
        }
    }

    pub fn of_shape(shape: &[usize]) -> Option<Self> {
        Self::of(&Vec::from_iter(shape.iter().copied().map(Some)))
    }

    pub fn channel_count(&self, shape: &[usize]) -> usize {
        self.channels.map_or(1, |axis| shape[axis])
    }
}
