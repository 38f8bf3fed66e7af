//! Reverse-mode gradients: input `grad:Y` seeds output `Y`, and output `grad:X` is returned for
//! each float input `X`.

use crate::diagnostic::Refusal;
use crate::graph::{Backward, Emitter, Forward, Graph, Node, ValueId, gradient_name};
use crate::library::Function;
use crate::prelude::*;
use hashbrown::{HashMap, HashSet};

struct Differentiator<'a> {
    graph: &'a mut Graph,
    /// The float values that depend on a float input.
    varying: HashSet<ValueId>,
    gradients: HashMap<ValueId, ValueId>,
    /// What the new values' names start with.
    prefix: String,
    /// Numbers the new values.
    count: usize,
}

pub fn differentiate(graph: &mut Graph) -> Result<(), Refusal> {
    let is_float = |graph: &Graph, id| graph.ty(id).dtype.is_float();
    let inputs: Vec<_> = graph.inputs.iter().copied().filter(|&id| is_float(graph, id)).collect();
    let outputs = graph.outputs.clone();
    let forward = graph.nodes.clone();
    let forward_values = graph.values.len();
    let mut pass = Differentiator {
        graph,
        varying: inputs.iter().copied().collect(),
        gradients: HashMap::new(),
        prefix: String::new(),
        count: 0,
    };
    pass.spread_variation(&forward.raw);
    for (name, output) in outputs {
        if is_float(pass.graph, output) {
            let seed = pass.graph.add_value(gradient_name(&name), pass.graph[output].fact.clone());
            pass.graph[seed].sharded = pass.graph[output].sharded;
            pass.graph.inputs.push(seed);
            pass.graph.seeds += 1;
            pass.accumulate(None, output, seed);
        }
    }

    let (first_computed, mut faults) = (pass.graph.values.len(), Vec::new());
    for node in forward.into_iter().rev() {
        pass.prefix = format!("{}/grad", node.name);
        let mut pending = vec![node];
        while let Some(node) = pending.pop() {
            faults.extend(pass.visit(&node, &mut pending).err());
        }
    }
    if !faults.is_empty() {
        return Err(Refusal(faults));
    }
    for input in inputs {
        let ty = pass.graph.ty(input);
        let gradient =
            pass.gradients.get(&input).copied().unwrap_or_else(|| pass.emitter(None).zeros(&ty));
        pass.graph.outputs.push((gradient_name(&pass.graph[input].name), gradient));
    }
    for id in pass.graph.ids().take(forward_values).collect::<Vec<_>>().into_iter().rev() {
        if let Some(&gradient) =
            pass.gradients.get(&id).filter(|gradient| gradient.index() >= first_computed)
        {
            pass.graph[gradient].name = gradient_name(&pass.graph[id].name);
        }
    }
    let Graph { nodes, values, .. } = pass.graph;
    for node in nodes
        .iter_mut()
        .filter(|node| node.outputs.first().is_some_and(|id| id.index() >= first_computed))
    {
        node.name.clone_from(&values[node.outputs[0].index()].name);
        node.is_gradient = true;
    }
    Ok(())
}

impl Differentiator<'_> {
    fn emitter<'a>(&'a mut self, parent: Option<&'a Node>) -> Emitter<'a> {
        let prefix = if parent.is_some() { self.prefix.clone() } else { "grad".into() };
        Emitter::new(self.graph, parent, prefix, &mut self.count)
    }

    fn spread_variation(&mut self, nodes: &[Node]) {
        for node in nodes {
            if node.inputs.iter().any(|input| self.varying.contains(input)) {
                self.varying
                    .extend(node.outputs.iter().filter(|&&id| self.graph.ty(id).dtype.is_float()));
            }
        }
    }

    fn accumulate(&mut self, node: Option<&Node>, value: ValueId, gradient: ValueId) {
        let dtype = self.graph.ty(value).dtype;
        let gradient = self.emitter(node).cast(gradient, dtype);
        let sum = match self.gradients.get(&value).copied() {
            Some(earlier) => self.emitter(node).map(Function::Add, &[earlier, gradient]),
            None => gradient,
        };
        self.gradients.insert(value, sum);
    }

    fn visit(&mut self, node: &Node, pending: &mut Vec<Node>) -> Result<()> {
        let seeds: Vec<_> = node.outputs.iter().map(|id| self.gradients.get(id).copied()).collect();
        let wanted: Vec<_> = node.inputs.iter().map(|id| self.varying.contains(id)).collect();
        if seeds.iter().all(Option::is_none) || !wanted.contains(&true) {
            return Ok(());
        }
        let forward = Forward::of(self.graph, node);
        let gradients = node.op.gradient(&mut Backward {
            emitter: self.emitter(Some(node)),
            node: &forward,
            seeds: &seeds,
            wanted: &wanted,
        });
        let (values, gradients) = match gradients {
            Some(gradients) => (node.inputs.clone(), gradients),
            None => {
                // Its definition is computed again, and differentiated in its place.
                let first = self.graph.nodes.next_key();
                let types = self.graph.types(node);
                let results =
                    node.op.definition(&mut self.emitter(Some(node)), &node.inputs, &types.outputs);
                let results =
                    results.ok_or_else(|| node.blame(error!("this op has no gradient")))?;
                let spelled_out = self.graph.nodes[first..].raw.to_vec();
                self.spread_variation(&spelled_out);
                pending.extend(spelled_out);
                (results, seeds)
            }
        };
        for (value, gradient) in values.into_iter().zip(gradients) {
            gradient.into_iter().for_each(|gradient| self.accumulate(Some(node), value, gradient));
        }
        Ok(())
    }
}
