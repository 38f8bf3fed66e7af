//! A counted loop within an op's definition. It becomes a While when that is inlined.

use super::{Emitter, Lowering, Node, Op, ValueId};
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
        let counter = self.draft.add_value(String::new(), &TensorType::new(DType::I64, []), None);
        let start = self.draft.node_count();
        Repeat { trips, counter, carried: Vec::new(), next: Vec::new(), body: Vec::new(), start }
    }

    /// What stands for a carried value within the body.
    pub(crate) fn carry(&mut self, repeat: &mut Repeat, name: &str, ty: &TensorType) -> ValueId {
        let id = self.draft.add_value(name.into(), ty, None);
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
        repeat.body =
            self.draft.split_nodes_off(repeat.start).into_iter().map(Node::from).collect();
        repeat.next = next;
        let mut inputs = firsts(self);
        let made = repeat.body.iter().flat_map(|node| &node.outputs);
        let own: BTreeSet<_> = made.chain(&repeat.carried).chain([&repeat.counter]).collect();
        let read = repeat.body.iter().flat_map(|node| &node.inputs).chain(&repeat.next);
        inputs.extend(read.filter(|&id| !own.contains(id) && !self.draft.is_constant(*id)));
        let last = |&id: &ValueId| {
            let ty = self.ty(id);
            self.draft.add_value(String::new(), &ty, None)
        };
        let outputs: Vec<_> = repeat.carried.iter().map(last).collect();
        self.add_node(String::new(), "While", repeat, &inputs, &outputs);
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
