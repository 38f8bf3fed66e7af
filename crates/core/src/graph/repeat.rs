//! A counted loop within an op's definition. It becomes a While when that is inlined.

use super::{Emitter, Fact, Lowering, Node, Op, ValueId};
use crate::numeric::{Array, DType, TensorType};
use crate::prelude::*;
use crate::tiles::View;
use alloc::collections::BTreeSet;

/// Its operands are the carried values' first values, and then all else that the body reads.
#[derive(Debug)]
pub struct Repeat {
    pub(super) trips: usize,
    pub counter: ValueId,
    pub(super) carried: Vec<ValueId>,
    pub(super) next: Vec<ValueId>,
    /// Its values are in the table of the graph around it.
    pub(super) body: Vec<Node>,
    /// Where the body starts among that graph's nodes, while it is being written.
    start: usize,
}

impl Emitter<'_> {
    /// What is emitted from now until [`Self::end_repeat`] is the body.
    pub(crate) fn begin_repeat(&mut self, trips: usize) -> Repeat {
        let counter = self.graph.add_value("", Fact::new(DType::I64, []));
        let start = self.graph.nodes.len();
        Repeat { trips, counter, carried: Vec::new(), next: Vec::new(), body: Vec::new(), start }
    }

    /// What stands for a carried value within the body.
    pub(crate) fn carry(&mut self, repeat: &mut Repeat, name: &str, ty: &TensorType) -> ValueId {
        let id = self.graph.add_value(name, ty.into());
        repeat.carried.push(id);
        id
    }

    /// `firsts` runs outside the loop, and gives what each carried value starts as. Gives their last values.
    pub(crate) fn end_repeat(
        &mut self,
        mut repeat: Repeat,
        next: Vec<ValueId>,
        firsts: impl FnOnce(&mut Self) -> Vec<ValueId>,
    ) -> Vec<ValueId> {
        repeat.body = self.graph.nodes.split_off(repeat.start);
        repeat.next = next;
        let mut inputs = firsts(self);
        let made = repeat.body.iter().flat_map(|node| &node.outputs);
        let own: BTreeSet<_> = made.chain(&repeat.carried).chain([&repeat.counter]).collect();
        let read = repeat.body.iter().flat_map(|node| &node.inputs).chain(&repeat.next);
        inputs.extend(read.filter(|&id| !own.contains(id) && self.graph[*id].constant.is_none()));
        let last = |&id: &ValueId| self.graph.add_value("", self.graph[id].fact.clone());
        let outputs: Vec<_> = repeat.carried.iter().map(last).collect();
        let node = Node::new(String::new(), "While", Arc::new(repeat), inputs, outputs.clone());
        self.graph.nodes.push(node);
        outputs
    }
}

impl Op for Repeat {
    fn reference(&self, _: &[Array], _: &[TensorType]) -> Result<Vec<Array>> {
        Err(error!("a definition that holds a loop must be inlined"))
    }

    fn lower(&self, _: &mut Lowering) -> Result<Vec<View>> {
        Err(error!("a definition that holds a loop must be inlined"))
    }
}
