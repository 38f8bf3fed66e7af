//! What a product does besides multiplying.

use crate::library::Function;
use crate::prelude::*;
use crate::tiles::View;

#[derive(Clone, Default)]
pub struct Extras {
    /// For FP8 factors: two int32, the powers of two by which they were multiplied before rounding.
    pub scales: Option<View>,
    /// Added to the sums in turn, before those are rounded. Each has the result's shape.
    pub addends: Vec<View>,
    /// A function of one float, applied last.
    pub activation: Option<Function>,
}

impl Extras {
    /// Whether the sums are left as they are.
    pub fn is_plain(&self) -> bool {
        self.addends.is_empty() && self.activation.is_none()
    }

    /// For a result that is seen in another way.
    pub fn seen(&self, through: impl Fn(&View) -> View) -> Self {
        Self { addends: self.addends.iter().map(through).collect(), ..self.clone() }
    }
}
