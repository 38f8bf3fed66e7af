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

const GRADIENT_PREFIX: &str = "grad:";

/// What users call the gradient of a tensor.
pub fn gradient_name(tensor: &str) -> String {
    format!("{GRADIENT_PREFIX}{tensor}")
}

/// The output that a user's input of this name would seed.
pub fn seeded_output(input: &str) -> Option<&str> {
    input.strip_prefix(GRADIENT_PREFIX)
}

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Value {
    pub name: String,
    /// See [`Self::stem`].
    pub(crate) stem: Option<Arc<str>>,
    /// What its name starts with, if it is in a loop or a branch.
    pub(crate) subgraph: Arc<str>,
    /// See [`Self::float_name`].
    pub(crate) float_name: Option<Arc<str>>,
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

    /// Its name within the loop or branch that it is in.
    pub fn local_name(&self) -> &str {
        self.name.strip_prefix(&*self.subgraph).unwrap_or(&self.name)
    }

    /// Its name in a plan without `half`.
    pub fn float_name(&self) -> &str {
        self.float_name.as_deref().unwrap_or(&self.name)
    }

    /// Tells it apart from its twin in float.
    pub(crate) fn name_as_half(&mut self) {
        self.float_name = Some(self.name.as_str().into());
        self.extend_name("/half");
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
