//! A tensor of a graph.

use super::{Dim, Fact};
use crate::numeric::{Array, Number, Weight};
use crate::prelude::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ValueId(pub(super) u32);

impl ValueId {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Value {
    pub name: String,
    /// See [`Self::stem`].
    pub(crate) stem: Option<Arc<str>>,
    pub fact: Fact,
    pub constant: Option<Weight>,
    /// The elements of a small integer tensor that is computed from symbolic shapes.
    pub(crate) symbolic: Option<Vec<Dim>>,
    /// The axis that is run in pieces, and their number.
    pub(crate) sharded: Option<(usize, usize)>,
    /// Of an input that differs between micro-batches: the axis along which the given values hold them.
    pub(crate) streamed: Option<usize>,
    /// It belongs to a graph around this one, so it must outlast every op here.
    pub(crate) is_captured: bool,
    /// It is the scale of an FP8 activation, which a calibration run fills in.
    pub(crate) is_calibrated: bool,
    /// Where another plan has put each copy of this constant.
    pub(crate) layouts: Vec<crate::tiles::Layout>,
}

impl Value {
    /// The model's name for it. A tensor's narrow forms and its parts share that.
    pub fn stem(&self) -> &str {
        self.stem.as_deref().unwrap_or(&self.name)
    }

    /// Tells it apart from another form of the same tensor.
    pub(crate) fn extend_name(&mut self, suffix: &str) {
        self.stem = Some(self.stem().into());
        self.name += suffix;
    }

    /// Its elements, if it is a constant that can be read. They are kept, so ask only where they decide something.
    pub fn known(&self) -> Option<&Array> {
        self.constant.as_ref()?.values()
    }

    /// Its element, if it is a constant of just one.
    pub fn scalar(&self) -> Option<Number> {
        self.constant.as_ref()?.scalar()
    }
}
