//! What an op provides once its shape rule has accepted it. Only two methods have no default.

use super::{Backward, Control, Emitter, Gradients, Region, ValueId};
use crate::library::Function;
use crate::numeric::{Array, TensorType};
use crate::prelude::*;
use crate::tiles::pattern::Pattern;
use crate::tiles::{Builder, View};
use core::fmt::Debug;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Types {
    pub inputs: Vec<TensorType>,
    pub outputs: Vec<TensorType>,
}

/// What [`Op::lower`] works with.
#[non_exhaustive]
pub struct Lowering<'a> {
    pub builder: &'a mut Builder,
    pub inputs: &'a [View],
    pub outputs: &'a [TensorType],
    /// A name for the variables that it makes.
    pub name: &'a str,
    /// The operand that it may overwrite. An op that does not do so must clear this.
    #[doc(hidden)]
    pub in_place: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Planner {
    Product,
    NormCe,
}

/// What an op does to its floats. From `Map` on, it can read and write any mix of float and float16.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arithmetic {
    /// Its types cannot change.
    Fixed,
    /// It computes, and all its floats must have one type.
    Uniform,
    /// It only moves elements, and all its floats must have one type.
    Moves,
    /// Its two factors must have one type. Its result, and a third operand that is added, may have another.
    Product,
    Map(Function),
    Sum,
    Mean,
    /// It picks the largest or the smallest.
    Selects,
    Softmax,
    LogSoftmax,
    /// Its operands are the data, a scale, a bias and any stored statistics. Results after the first are statistics.
    Norm,
}

/// For each axis of an input, the axis of an output whose indices go with it, if one does.
pub type Links = Vec<Option<usize>>;

/// The links of an operand that is broadcast to an output.
pub fn trailing_links(input: &TensorType, output: &TensorType) -> Links {
    let added = output.shape.len() as isize - input.shape.len() as isize;
    (0..input.shape.len()).map(|axis| axis.checked_add_signed(added)).collect()
}

/// An op takes its sizes from the types that it is given, not from its own fields, so that it can
/// run on a shard. Its `Debug` text holds its outlining attributes: ops with equal text, types and
/// layouts share one plan.
pub trait Op: core::any::Any + Debug + Send + Sync {
    /// The plain result, computed on the host. It serves constant folding, and as the yardstick for
    /// the machine's values, when every float comes and goes as a double.
    fn reference(&self, inputs: &[Array], outputs: &[TensorType]) -> Result<Vec<Array>>;

    /// Adds the op's variables and steps, and returns a view for each output.
    fn lower(&self, lowering: &mut Lowering) -> Result<Vec<View>>;

    /// The gradient of each input. With none, [`Self::definition`] is differentiated.
    #[doc(hidden)]
    fn gradient(&self, _: &mut Backward) -> Option<Gradients> {
        None
    }

    /// The op spelled out in simpler ones.
    #[doc(hidden)]
    fn definition(
        &self,
        _: &mut Emitter,
        _inputs: &[ValueId],
        _outputs: &[TensorType],
    ) -> Option<Vec<ValueId>> {
        None
    }

    /// Drives the default region maps. Without links, every element depends on every other.
    #[doc(hidden)]
    fn links(&self, types: &Types, input: usize, _output: usize) -> Links {
        vec![None; types.inputs[input].shape.len()]
    }

    /// The regions of an output that a region of an input affects.
    #[doc(hidden)]
    fn forward(&self, types: &Types, input: usize, output: usize, region: &Region) -> Vec<Region> {
        types.linked_forward(&self.links(types, input, output), input, output, region)
    }

    /// The regions of an input that a region of an output depends on.
    #[doc(hidden)]
    fn backward(&self, types: &Types, input: usize, output: usize, region: &Region) -> Vec<Region> {
        types.linked_backward(&self.links(types, input, output), input, output, region)
    }

    /// Whether its attributes hold indices along this axis of its first input, which a shard would shift.
    #[doc(hidden)]
    fn pins_axis(&self, _axis: usize) -> bool {
        false
    }

    /// The operands that it could overwrite, best first.
    #[doc(hidden)]
    fn overwritable(&self, _: &Types) -> Vec<usize> {
        Vec::new()
    }

    /// A variable laid out as it would like an operand that has no layout yet.
    #[doc(hidden)]
    fn layout(&self, _: &mut Builder, _: &Types, _input: usize) -> Option<View> {
        None
    }

    /// Whether it takes, as a last operand, the layout that its consumers would like for its result.
    #[doc(hidden)]
    fn follows_consumers(&self) -> bool {
        false
    }

    /// One op for each output that can stand in for it, with their type.
    #[doc(hidden)]
    fn per_output(&self, _: &Types) -> Option<(&'static str, Vec<Arc<dyn Op>>)> {
        None
    }

    /// Whether its floats may all be made float16. If not, `half` puts casts around it.
    fn works_in_half(&self) -> bool {
        false
    }

    /// What `half` needs to know to choose its types.
    #[doc(hidden)]
    fn arithmetic(&self) -> Arithmetic {
        if self.works_in_half() { Arithmetic::Uniform } else { Arithmetic::Fixed }
    }

    /// Which planner's choices it takes, besides its tiles.
    #[doc(hidden)]
    fn planner(&self) -> Option<Planner> {
        (self.arithmetic() == Arithmetic::Product).then_some(Planner::Product)
    }

    /// Whether it is the kind of op that reads a model's weights, around which layers are formed.
    #[doc(hidden)]
    fn is_weighty(&self) -> bool {
        self.planner() == Some(Planner::Product)
    }

    /// Whether its result is a wider form of a weight, which folding would store in place of the narrow one.
    #[doc(hidden)]
    fn unpacks(&self) -> bool {
        false
    }

    /// Whether it must run even if nothing reads its results. Such an op is never folded.
    fn has_effect(&self) -> bool {
        false
    }

    /// Whether its result is state, which the next run needs as it is.
    #[doc(hidden)]
    fn keeps_state(&self) -> bool {
        false
    }

    #[doc(hidden)]
    fn as_control(&self) -> Option<&Control> {
        None
    }

    #[doc(hidden)]
    fn as_view(&self) -> Option<&dyn ViewOp> {
        None
    }
}

impl Types {
    #[doc(hidden)]
    pub fn linked_forward(
        &self,
        links: &Links,
        input: usize,
        output: usize,
        region: &Region,
    ) -> Vec<Region> {
        let pairs = links.iter().enumerate().filter_map(|(from, &to)| Some((from, to?)));
        follow(region, pairs, &self.inputs[input], &self.outputs[output])
    }

    #[doc(hidden)]
    pub fn linked_backward(
        &self,
        links: &Links,
        input: usize,
        output: usize,
        region: &Region,
    ) -> Vec<Region> {
        let pairs = links.iter().enumerate().filter_map(|(to, &from)| Some((from?, to)));
        follow(region, pairs, &self.outputs[output], &self.inputs[input])
    }
}

/// Carries a region across linked axes, in proportion if their lengths differ.
fn follow(
    region: &Region,
    links: impl Iterator<Item = (usize, usize)>,
    from: &TensorType,
    to: &TensorType,
) -> Vec<Region> {
    if region.is_empty() || to.elements() == 0 {
        return Vec::new();
    }
    let mut result = Region::whole(&to.shape);
    for (source, target) in links {
        let (range, old, new) =
            (&region.0[source], from.shape[source] as u64, to.shape[target] as u64);
        result.0[target] = (range.start as u64 * new / old) as usize
            ..(range.end as u64 * new).div_ceil(old) as usize;
    }
    vec![result]
}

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

    /// See [`Op::pins_axis`].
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
