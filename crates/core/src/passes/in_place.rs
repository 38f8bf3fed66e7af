//! Lets view ops share their inputs' storage, and elementwise ops overwrite an operand.
//!
//! Proposals are tried once each: highest priority first, and the later op first on a tie. One is
//! kept if every write that it affects is still safe once its readers are made to run before it.

use super::aliases::{Aliases, Hazard};
use super::schedule::{Conflict, Schedule, reorder};
use crate::graph::{Graph, ValueId};
use crate::prelude::*;

const WRITER_PRIORITY: i32 = 10;
/// Steps through views that a proposal may take, besides a few for each of its op's edges.
const BASE_BUDGET: usize = 256;

struct Placer<'a> {
    graph: &'a Graph,
    aliases: Aliases<'a>,
    schedule: Schedule,
    /// Values that open views join form a family. This leads towards its head.
    family: Vec<usize>,
    /// For each head: the ops that overwrite a member, each with the operand's number.
    writers: Vec<Vec<(NodeId, usize)>>,
}

pub fn place_in_place(graph: &mut Graph) {
    let priority = |index: NodeId| {
        graph.nodes[index].op.as_view().map_or(WRITER_PRIORITY, |view| view.priority())
    };
    let mut proposals: Vec<_> = graph.nodes.keys().filter(|&index| priority(index) > 0).collect();
    proposals.compact_sort_by_key(|&index| core::cmp::Reverse((priority(index), index)));
    let mut placer = Placer {
        graph,
        aliases: Aliases::new(graph),
        schedule: Schedule::new(graph),
        family: (0..graph.values.len()).collect(),
        writers: vec![Vec::new(); graph.values.len()],
    };
    let outcomes: Vec<_> =
        proposals.into_iter().map(|index| (index, placer.propose(index))).collect();
    let order = placer.schedule.order();

    let mut nodes = core::mem::take(&mut graph.nodes);
    for (index, (in_place, refusals)) in outcomes {
        let node = &mut nodes[index];
        node.in_place = in_place;
        refusals.into_iter().for_each(|reason| graph.note(node, "in place", reason));
    }
    graph.nodes = nodes;
    reorder(graph, &order);
}

impl Placer<'_> {
    fn head(&mut self, value: ValueId) -> usize {
        let mut member = value.index();
        while self.family[member] != member {
            self.family[member] = self.family[self.family[member]];
            member = self.family[member];
        }
        member
    }

    /// The operand that the node may work on in place, and why each earlier proposal was refused.
    fn propose(&mut self, index: NodeId) -> (Option<usize>, Vec<String>) {
        let (node, mut refusals) = (&self.graph.nodes[index], Vec::new());
        let edges = node.inputs.len()
            + node.outputs.iter().map(|&id| self.aliases.reader_count(id)).sum::<usize>();
        self.aliases.budget = BASE_BUDGET + 8 * edges;
        if node.op.as_view().is_some() {
            let refusal = self.open_view(index).err();
            return (refusal.is_none().then_some(0), refusal.into_iter().collect());
        }
        for operand in node.op.overwritable(&self.graph.types(node)) {
            let value = node.inputs[operand];
            match self.admit(&[(index, operand)]) {
                Ok(()) => {
                    let head = self.head(value);
                    self.writers[head].push((index, operand));
                    return (Some(operand), refusals);
                }
                Err((_, cause)) => refusals
                    .push(format!("It may not overwrite `{}`: {cause}.", self.graph[value].name)),
            }
        }
        (None, refusals)
    }

    fn open_view(&mut self, index: NodeId) -> Result<(), String> {
        let node = &self.graph.nodes[index];
        let mut heads: Vec<_> =
            node.inputs.iter().chain(&node.outputs).map(|&id| self.head(id)).collect();
        heads.sort_unstable();
        heads.dedup();
        let writers: Vec<_> = heads.iter().flat_map(|&head| &self.writers[head]).copied().collect();
        self.aliases.set_open(index, true);
        if let Err((writer, cause)) = self.admit(&writers) {
            self.aliases.set_open(index, false);
            let writer = &self.graph.nodes[writer];
            return Err(format!(
                "It must copy. As a view, it would make the write by {} `{}` unsafe: {cause}.",
                writer.op_type, writer.name
            ));
        }
        for &head in &heads {
            (self.family[head], self.writers[head]) = (heads[0], Vec::new());
        }
        self.writers[heads[0]] = writers;
        Ok(())
    }

    /// Orders each write after its readers, or changes nothing and says which write is unsafe.
    fn admit(&mut self, writers: &[(NodeId, usize)]) -> Result<(), (NodeId, String)> {
        let outcome = writers.iter().try_for_each(|&(writer, operand)| {
            self.guard(writer, operand).map_err(|cause| (writer, cause))
        });
        if outcome.is_ok() {
            self.schedule.commit()
        } else {
            self.schedule.undo()
        }
        outcome
    }

    fn guard(&mut self, writer: NodeId, operand: usize) -> Result<(), String> {
        let graph = self.graph;
        let op =
            |index: NodeId| format!("{} `{}`", graph.nodes[index].op_type, graph.nodes[index].name);
        let readers = self.aliases.readers(writer, operand).map_err(|hazard| match hazard {
            Hazard::Repeats => {
                "some elements occur more than once, so they would be written twice".into()
            }
            Hazard::Constant(value) => format!("`{}` is a constant", graph[value].name),
            Hazard::State(value) => format!("the next run needs `{}`", graph[value].name),
            Hazard::Output(value) => format!("`{}` is an output of the graph", graph[value].name),
            Hazard::Captured(value) => format!(
                "`{}` comes from outside, and a later trip or op may need it",
                graph[value].name
            ),
            Hazard::OtherOperand(value) => {
                format!("the same op also reads those elements as `{}`", graph[value].name)
            }
            Hazard::Tangled => {
                "too many views and readers share these elements to prove it safe".to_string()
            }
        })?;
        for &reader in &readers {
            self.schedule.require(reader, writer).map_err(|conflict| match conflict {
                Conflict::Cycle(reader) => format!(
                    "{} needs both the old values and the result, which makes a cycle",
                    op(reader)
                ),
                Conflict::TooFar(reader) => {
                    format!("{} needs the old values much later", op(reader))
                }
            })?;
        }
        match readers.into_iter().find(|&reader| self.aliases.makes_output(reader)) {
            Some(reader) => Err(format!(
                "{} needs the old values, and it makes an output, which is done last",
                op(reader)
            )),
            None => Ok(()),
        }
    }
}
