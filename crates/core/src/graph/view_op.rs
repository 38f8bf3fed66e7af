//! Ops that only rearrange elements.

use super::Types;
use crate::tiles::View;
use crate::tiles::pattern::Pattern;
use core::fmt::Debug;

/// An op whose one output is made of its inputs' elements. Its reference result, lowering,
/// gradient, region maps and aliasing all follow from [`Self::view`].
pub trait ViewOp: Debug + Send + Sync + 'static {
    /// It is not called for an empty output.
    fn view(&self, inputs: &[View], shape: &[usize]) -> View;

    /// Proposals to work in place are tried from the highest priority down. 0 makes none.
    fn priority(&self) -> i32 {
        10
    }

    fn stops_gradient(&self) -> bool {
        false
    }

    /// See [`super::Op::pins_axis`].
    fn pins_axis(&self, _axis: usize) -> bool {
        false
    }

    /// Takes each position of the output to one of an input, whose number is given as the variable.
    fn sources(&self, types: &Types) -> Pattern {
        let output = &types.outputs[0];
        if output.elements() == 0 {
            return Pattern::default();
        }
        self.view(&View::placeholders(&types.inputs), &output.shape).pattern().clone()
    }
}
