//! What makes a graph legal, checked after every pass.

use crate::diagnostic::Refusal;
use crate::graph::{Fact, Graph};
use crate::prelude::*;

/// A graph that only passes may change.
pub struct Verified(pub Graph);

impl Verified {
    /// A pass may add outputs, but those that were there keep their names, types and shapes.
    pub fn apply(&mut self, name: &str, pass: impl FnOnce(&mut Graph)) -> Result<(), Refusal> {
        self.try_apply(name, |graph| {
            pass(graph);
            Ok::<(), Refusal>(())
        })
    }

    pub fn try_apply<E: Into<Refusal>>(
        &mut self,
        name: &str,
        pass: impl FnOnce(&mut Graph) -> Result<(), E>,
    ) -> Result<(), Refusal> {
        let before = signature(&self.0);
        pass(&mut self.0).map_err(Into::into)?;
        let outcome = keeps_outputs(&before, &signature(&self.0)).and_then(|()| verify(&self.0));
        Ok(outcome.map_err(|fault| fault.about(format!("a fault in Tilescope, after {name}")))?)
    }
}

fn signature(graph: &Graph) -> Vec<(String, Fact)> {
    graph.outputs.iter().map(|(name, id)| (name.clone(), graph[*id].fact.clone())).collect()
}

fn keeps_outputs(before: &[(String, Fact)], after: &[(String, Fact)]) -> Result<()> {
    for (index, output @ (name, fact)) in before.iter().enumerate() {
        ensure!(after.get(index) == Some(output), "the output `{name}` is no longer {fact}");
    }
    Ok(())
}

/// Each value is defined once, before it is read, and a subgraph takes what it is given.
fn verify(graph: &Graph) -> Result<()> {
    let mut is_defined: Vec<_> =
        graph.values.iter().map(|value| value.constant.is_some()).collect();
    graph.inputs.iter().for_each(|id| is_defined[id.index()] = true);
    for node in &graph.nodes {
        for &id in &node.inputs {
            ensure!(
                is_defined[id.index()],
                "`{}` reads `{}` before it is defined",
                node.name,
                graph[id].name
            );
        }
        for subgraph in node.op.as_control().iter().flat_map(|control| &control.subgraphs) {
            for (&id, &operand) in subgraph.graph.inputs.iter().zip(&subgraph.operands) {
                let [taken, given] = [&subgraph.graph[id], &graph[node.inputs[operand]]];
                ensure!(
                    taken.fact == given.fact,
                    "`{}` is {}, but is given {}",
                    taken.name,
                    taken.fact,
                    given.fact
                );
            }
            verify(&subgraph.graph)?;
        }
        for &id in &node.outputs {
            let was_defined = core::mem::replace(&mut is_defined[id.index()], true);
            ensure!(!was_defined, "`{}` is defined twice", graph[id].name);
        }
    }
    for (name, id) in &graph.outputs {
        ensure!(is_defined[id.index()], "nothing defines the output `{name}`");
    }
    Ok(())
}
