//! Lowers While and If. Each subgraph is planned once, however often it runs.

use super::lower::Lowerer;
use crate::graph::{Block, Control, ControlKind, Node, ValueId};
use crate::library::layout;
use crate::prelude::*;
use crate::tiles::View;
use hashbrown::HashSet;

impl Lowerer<'_> {
    pub(super) fn lower_control(&mut self, index: NodeId, control: &Control) -> Result<()> {
        let node = &self.graph.nodes[index];
        let results = match control.kind {
            ControlKind::While { trips } => {
                self.lower_while(index, node, control.carried(), trips)?
            }
            ControlKind::If => self.lower_if(index, node)?,
        };
        node.outputs.iter().zip(results).for_each(|(&id, view)| self.define(id, view));
        Ok(())
    }

    fn lower_block(&mut self, owner: NodeId, block: &Block, slots: &[View]) -> Result<Vec<View>> {
        block
            .parameters
            .iter()
            .for_each(|&(id, operand)| self.define(id, slots[operand - 1].clone()));
        self.lower_nodes(block.nodes.clone())?;
        self.builder.owner = Some(owner);
        Ok(block.results.iter().map(|&id| self.view(id)).collect())
    }

    /// A variable for a value, laid out as its first consumer wants it or else like `other`.
    fn home(&mut self, id: ValueId, other: &View) -> View {
        let (name, wish) = (&self.graph[id].name, self.wish_for(id));
        layout::following(&mut self.builder, name, other.dtype(), wish.as_ref().unwrap_or(other))
    }

    fn lower_while(
        &mut self,
        index: NodeId,
        node: &Node,
        carried: Range<usize>,
        trips: Option<u64>,
    ) -> Result<Vec<View>> {
        let (condition, body) = (&node.blocks[0], &node.blocks[1]);
        let mut parameters = body.parameters.clone();
        parameters.compact_sort_by_key(|&(_, operand)| operand);
        let mut slots = Vec::new();
        for &(parameter, operand) in &parameters {
            let first = self.view(node.inputs[operand]);
            let slot = self.home(parameter, &first);
            self.builder.copy_quietly(
                &format!("start {}", self.graph[parameter].local_name()),
                &first,
                &slot,
            );
            slots.push(slot);
        }
        self.builder.decide("copy", "Each carried value gets a variable of its own, which starts as a copy of its first value.");
        let begin = self.builder.begin_loop();
        let test = if let Some(count) = trips {
            let reason = format!(
                "Its {count} trips are known when the plan is made, so it is a Repeat and `{}` never runs.",
                condition.name
            );
            self.builder.decide("strategy", reason);
            self.builder.test_repeat(count)
        } else {
            self.builder.decide("strategy", "Its trips depend on data, so a tile computes the condition before each and sends it to all the others.");
            let predicate = self.lower_block(index, condition, &slots)?;
            self.builder.test_while(&predicate[0])
        };
        let next = self.lower_block(index, body, &slots)?;
        self.replace_all(&parameters, &slots, next);
        self.builder.end_loop(begin, test);
        Ok(slots[1..carried.len() - 1].to_vec())
    }

    /// Gives every slot its next value, as if all at once.
    fn replace_all(&mut self, parameters: &[(ValueId, usize)], slots: &[View], next: Vec<View>) {
        let next = next.iter().map(|view| self.builder.resolve(view));
        let mut moves: Vec<_> = next
            .zip(slots)
            .zip(parameters)
            .filter(|((next, slot), _)| next.pattern() != slot.pattern())
            .collect();
        let variables =
            |view: &View| view.blocks().iter().map(|block| block.variable).collect::<Vec<_>>();
        let replaced: HashSet<_> =
            moves.iter().flat_map(|((_, slot), _)| variables(slot)).collect();
        for ((next, _), (parameter, _)) in &mut moves {
            if variables(next).iter().any(|variable| replaced.contains(variable)) {
                let name = &self.graph[*parameter].name;
                let reason = format!(
                    "The next `{name}` lies in a carried value that is being replaced too, so it is set aside first."
                );
                *next = layout::duplicate(&mut self.builder, &format!("{name}/next"), next, reason);
            }
        }
        for ((next, slot), &(parameter, _)) in moves {
            self.builder.copy_quietly(
                &format!("update {}", self.graph[parameter].local_name()),
                &next,
                slot,
            );
        }
    }

    fn lower_if(&mut self, index: NodeId, node: &Node) -> Result<Vec<View>> {
        let predicate = self.view(node.inputs[0]);
        let then = self.builder.begin_if(&predicate);
        let given = self.lower_block(index, &node.blocks[0], &[])?;
        let results: Vec<_> =
            node.outputs.iter().zip(&given).map(|(&id, given)| self.home(id, given)).collect();
        let keep = |lowerer: &mut Self, given: Vec<View>| {
            for ((given, result), &id) in given.iter().zip(&results).zip(&node.outputs) {
                lowerer.builder.copy_quietly(
                    &format!("keep {}", lowerer.graph[id].local_name()),
                    given,
                    result,
                );
            }
        };
        keep(self, given);
        let otherwise = self.builder.begin_else(then);
        let given = self.lower_block(index, &node.blocks[1], &[])?;
        keep(self, given);
        self.builder.end_if(otherwise);
        self.builder.decide("strategy", "Every tile is sent the condition, and only the chosen branch runs. It copies its results to where the other would have put them.");
        Ok(results)
    }
}
