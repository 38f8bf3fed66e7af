//! Ops whose parts take their place in the graph.
//!
//! Each part is then folded, halved, sharded, differentiated and planned as any op is. So such an op
//! is just its checks and its definition.

use super::reshape::Reshape;
use crate::graph::{Body, Built, Dim, Emitter, Fact, Graph, Repeat, Rule, Site, ValueId};
use crate::numeric::DType;
use crate::prelude::*;
use core::ops::Index;

/// A node's inputs, by their numbers.
pub struct Operands(pub Vec<Option<ValueId>>);

impl Operands {
    pub fn optional(&self, input: usize) -> Option<ValueId> {
        self.0.get(input).copied().flatten()
    }

    pub fn all(&self) -> Vec<ValueId> {
        self.0.iter().flatten().copied().collect()
    }
}

impl Index<usize> for Operands {
    type Output = ValueId;

    fn index(&self, input: usize) -> &ValueId {
        self.0[input].as_ref().expect("the signature requires this input")
    }
}

type Definition<'a, T> = &'a dyn Fn(&mut Emitter, &Operands) -> Rule<T>;

/// As [`inline_all`], for one output.
pub fn inline(site: &Site, dtype: DType, shape: &[Dim], define: Definition<ValueId>) -> Rule {
    inline_all(site, vec![Fact::new(dtype, shape)], &|e, x| Ok(vec![define(e, x)?]))
}

/// `define` is called once all shapes are known, unless the outputs are empty. What it gives is cast
/// and reshaped to `outputs`.
pub fn inline_all(site: &Site, mut outputs: Vec<Fact>, define: Definition<Vec<ValueId>>) -> Rule {
    outputs.truncate(site.output_count());
    outputs.iter().try_for_each(Fact::check)?;
    let mut graph = Graph::default();
    let mut operands = Vec::new();
    for input in 0..site.input_count() {
        let id = graph.add_value("", site.fact(input).cloned().unwrap_or_default());
        operands.push(site.has(input).then_some(id));
    }
    let is_known = operands.iter().flatten().all(|&id| graph[id].fact.concrete().is_some());
    let types: Option<Vec<_>> = outputs.iter().map(Fact::concrete).collect();
    let Some(types) = types.filter(|_| is_known) else {
        return Ok(Built::of(Body::Awaited, outputs));
    };

    let mut count = 0;
    let mut e = Emitter::new(&mut graph, None, String::new(), &mut count);
    let results = match types.iter().all(|ty| ty.elements() == 0) {
        true => types.iter().map(|ty| e.zeros(ty)).collect(),
        false => define(&mut e, &Operands(operands))?,
    };
    drop(e);
    for (result, ty) in results.into_iter().zip(&types) {
        let mut result =
            Emitter::new(&mut graph, None, String::new(), &mut count).conform(result, ty);
        let maker = graph.nodes.iter().rfind(|node| node.outputs.contains(&result));
        let is_taken = graph.outputs.iter().any(|&(_, other)| other == result);
        if is_taken || maker.is_none_or(|node| node.op_as::<Repeat>().is_some()) {
            let mut e = Emitter::new(&mut graph, None, String::new(), &mut count);
            result = e.emit("Identity", Reshape, &[result], ty);
        }
        graph.outputs.push((String::new(), result));
    }
    Ok(Built::of(Body::Parts(graph), outputs))
}
