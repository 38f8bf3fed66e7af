//! Adds ops to a graph whose shapes are known: for gradients, definitions and shards.

use super::{Graph, Node, Op, ValueId};
use crate::numeric::{TensorType, Weight};
use crate::prelude::*;
use core::ops::{Deref, DerefMut};

pub struct Emitter<'a> {
    pub(crate) graph: &'a mut Graph,
    /// New nodes take their name, place and shard from this one.
    parent: Option<&'a Node>,
    prefix: String,
    count: &'a mut usize,
}

impl<'a> Emitter<'a> {
    pub(crate) fn new(
        graph: &'a mut Graph,
        parent: Option<&'a Node>,
        prefix: String,
        count: &'a mut usize,
    ) -> Self {
        Self { graph, parent, prefix, count }
    }

    pub fn ty(&self, value: ValueId) -> TensorType {
        self.graph.ty(value)
    }

    fn fresh_name(&mut self) -> String {
        *self.count += 1;
        format!("{}{}", self.prefix, self.count)
    }

    pub fn constant(&mut self, values: impl Into<Weight>) -> ValueId {
        let name = self.fresh_name();
        self.graph.add_constant(name, values)
    }

    pub fn emit(
        &mut self,
        op_type: &str,
        op: impl Op + 'static,
        inputs: &[ValueId],
        ty: &TensorType,
    ) -> ValueId {
        let name = self.fresh_name();
        let output = self.graph.add_value(name.clone(), ty.into());
        let node = Node::new(name, op_type, Arc::new(op), inputs.to_vec(), vec![output]);
        self.graph.nodes.push(node.stemming_from(self.parent));
        output
    }
}

/// One entry for each input. `None` stands for zero, or for a gradient that is not wanted.
pub type Gradients = Vec<Option<ValueId>>;

/// What [`Op::gradient`] works with.
#[non_exhaustive]
pub struct Backward<'a> {
    pub emitter: Emitter<'a>,
    pub node: &'a Node,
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
