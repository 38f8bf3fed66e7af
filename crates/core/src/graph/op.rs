//! What an op provides once its shape rule has accepted it. Only two methods have no default.
//!
//! An op can spell itself and its gradient out in other ops. It sees no graph, only an [`Emitter`].

use super::{Links, Rank, Region, Types, ValueId, ViewOp};
use crate::library::Function;
use crate::numeric::{Array, TensorType, Weight};
use crate::prelude::*;
use crate::tiles::{Builder, View};
use alloc::boxed::Box;
use core::fmt::Debug;
use core::ops::{Deref, DerefMut};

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
    /// A layer norm or an RMS norm.
    Norm,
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

/// An op takes its sizes from the types that it is given, not from its own fields, so that it can
/// run on a shard. Its `Debug` must show all its fields: see [`super::Likeness`].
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
    fn as_view(&self) -> Option<&dyn ViewOp> {
        None
    }
}

/// An op that is to be added to a graph whose shapes are known.
pub(crate) struct Emitted {
    pub name: String,
    pub op_type: String,
    pub op: Arc<dyn Op>,
    pub inputs: Vec<ValueId>,
    pub outputs: Vec<ValueId>,
    /// With none, it has that of the node that it is made for.
    pub rank: Option<Rank>,
}

/// What an [`Emitter`] adds to.
pub(crate) trait Draft {
    fn ty(&self, value: ValueId) -> TensorType;
    fn fresh_name(&mut self) -> String;
    fn add_constant(&mut self, name: String, values: Weight) -> ValueId;
    /// `of` is the tensor of which it is a part or a copy.
    fn add_value(&mut self, name: String, ty: &TensorType, of: Option<ValueId>) -> ValueId;
    fn add_node(&mut self, node: Emitted);
    fn is_constant(&self, value: ValueId) -> bool;
    fn node_count(&self) -> usize;
    /// Takes back all but the first nodes.
    fn split_nodes_off(&mut self, kept: usize) -> Vec<Emitted>;
}

pub struct Emitter<'a> {
    pub(crate) draft: Box<dyn Draft + 'a>,
    pub(super) rank: Option<Rank>,
}

impl Emitter<'_> {
    pub fn ty(&self, value: ValueId) -> TensorType {
        self.draft.ty(value)
    }

    pub fn constant(&mut self, values: impl Into<Weight>) -> ValueId {
        let name = self.draft.fresh_name();
        self.draft.add_constant(name, values.into())
    }

    pub fn emit(
        &mut self,
        op_type: &str,
        op: impl Op + 'static,
        inputs: &[ValueId],
        ty: &TensorType,
    ) -> ValueId {
        let name = self.draft.fresh_name();
        let output = self.draft.add_value(name.clone(), ty, None);
        self.add_node(name, op_type, op, inputs, &[output]);
        output
    }

    pub(crate) fn add_node(
        &mut self,
        name: String,
        op_type: &str,
        op: impl Op,
        inputs: &[ValueId],
        outputs: &[ValueId],
    ) {
        self.draft.add_node(Emitted {
            name,
            op_type: op_type.into(),
            op: Arc::new(op),
            inputs: inputs.into(),
            outputs: outputs.into(),
            rank: self.rank,
        });
    }

    /// Has the nodes that `make` adds run on one rank.
    pub(crate) fn on_rank<T>(&mut self, rank: Rank, make: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.rank.replace(rank);
        let made = make(self);
        self.rank = outer;
        made
    }
}

/// One entry for each input. `None` stands for zero, or for a gradient that is not wanted.
pub type Gradients = Vec<Option<ValueId>>;

/// The node whose gradient is wanted.
pub struct Forward<'a> {
    pub name: &'a str,
    pub op_type: &'a str,
    pub inputs: &'a [ValueId],
    pub outputs: &'a [ValueId],
    pub types: Types,
    pub(crate) rank: Rank,
}

/// What [`Op::gradient`] works with.
#[non_exhaustive]
pub struct Backward<'a> {
    pub emitter: Emitter<'a>,
    pub node: &'a Forward<'a>,
    /// The gradient of each output. At least one is there.
    pub seeds: &'a [Option<ValueId>],
    /// Whether each input's gradient is needed.
    pub wanted: &'a [bool],
}

impl Backward<'_> {
    /// The gradient of an op's only output.
    pub fn seed(&self) -> ValueId {
        self.seeds.iter().flatten().copied().next().unwrap_or(self.node.outputs[0])
    }

    /// Calls `gradient` with the number of each input whose gradient is wanted.
    pub fn each_wanted(
        &mut self,
        mut gradient: impl FnMut(&mut Self, usize) -> Option<ValueId>,
    ) -> Option<Gradients> {
        let wanted = self.wanted;
        Some(
            (0..wanted.len())
                .map(|input| if wanted[input] { gradient(self, input) } else { None })
                .collect(),
        )
    }
}

impl<'a> Deref for Backward<'a> {
    type Target = Emitter<'a>;

    fn deref(&self) -> &Emitter<'a> {
        &self.emitter
    }
}

impl DerefMut for Backward<'_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.emitter
    }
}
