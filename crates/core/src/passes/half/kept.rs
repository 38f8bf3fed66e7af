//! Finds the nodes that the user wants left in float.

use crate::diagnostic::nearest;
use crate::graph::Graph;
use crate::prelude::*;
use alloc::collections::BTreeSet;

/// Names of nodes, of their results, of their types, or of the layers that hold them.
pub struct KeptInFloat<'a> {
    patterns: &'a [String],
    /// All that a pattern could have named.
    known: BTreeSet<String>,
}

fn matches(pattern: &str, name: &str) -> bool {
    let rest = name.strip_prefix(pattern.trim_end_matches('/')).filter(|_| !pattern.is_empty());
    rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

impl<'a> KeptInFloat<'a> {
    pub fn new(patterns: &'a [String]) -> Self {
        Self { patterns, known: BTreeSet::new() }
    }

    pub fn mark(&mut self, graph: &mut Graph) {
        if !self.patterns.is_empty() {
            self.mark_within(graph, false);
        }
    }

    fn mark_within(&mut self, graph: &mut Graph, keeps_all: bool) {
        // An op that was folded or removed is still the model's.
        self.known
            .extend(graph.notes.iter().flat_map(|note| [note.op.clone(), note.op_type.clone()]));
        for node in &mut graph.nodes {
            let results = node.outputs.iter().map(|id| &graph.values[id.index()].name);
            for name in results.chain([&node.name, &node.op_type]) {
                node.keeps_float |=
                    keeps_all || self.patterns.iter().any(|pattern| matches(pattern, name));
                self.known.insert(name.clone());
            }
            if let Some(mut control) = node.op.as_control().cloned() {
                for subgraph in &mut control.subgraphs {
                    self.mark_within(&mut subgraph.graph, node.keeps_float);
                }
                node.op = Arc::new(control);
            }
        }
    }

    /// Refuses a pattern that has named nothing.
    pub fn require_found(&self) -> Result<()> {
        let is_lost = |pattern: &&String| !self.known.iter().any(|name| matches(pattern, name));
        let Some(pattern) = self.patterns.iter().find(is_lost) else { return Ok(()) };
        let fault = error!("`{pattern}` is to stay in float, but no node has that name or type");
        Err(match nearest(pattern, self.known.iter().map(String::as_str)) {
            Some(meant) => fault.with_hint(format!("did you mean `{meant}`?")),
            None => fault,
        })
    }
}
