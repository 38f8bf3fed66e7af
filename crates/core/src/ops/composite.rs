//! Ops that are defined by simpler ones. The definition gives their reference result, their
//! gradient and, unless they have a better one, their lowering.

use crate::graph::{
    Arithmetic, Backward, Emitter, Gradients, Graph, Links, Lowering, Op, Planner, Reference,
    Region, Types, ValueId,
};
use crate::numeric::{Array, TensorType};
use crate::prelude::*;
use crate::tiles::{Builder, View};
use core::fmt::Debug;

pub trait Composite: Debug + Send + Sync + 'static {
    fn define(
        &self,
        emitter: &mut Emitter,
        inputs: &[ValueId],
        outputs: &[TensorType],
    ) -> Vec<ValueId>;

    fn links(&self, types: &Types, input: usize, output: usize) -> Links;

    /// An op whose region maps serve for an output, if links would say too little.
    fn regions(&self, _output: usize) -> Option<&dyn Op> {
        None
    }

    /// See [`Op::pins_axis`].
    fn pins_axis(&self, _axis: usize) -> bool {
        false
    }

    fn arithmetic(&self) -> Arithmetic;

    fn planner(&self) -> Option<Planner> {
        (self.arithmetic() == Arithmetic::Product).then_some(Planner::Product)
    }

    /// See [`Op::unpacks`].
    fn unpacks(&self) -> bool {
        false
    }

    /// Why it is made as it is, if that needs saying.
    fn reason(&self, _inputs: &[View]) -> Option<String> {
        None
    }

    fn lower(&self, _: &mut Lowering) -> Result<Option<Vec<View>>> {
        Ok(None)
    }

    fn gradient(&self, _: &mut Backward) -> Option<Gradients> {
        None
    }

    fn layout(&self, _: &mut Builder, _: &Types, _input: usize) -> Option<View> {
        None
    }
}

/// `links`, but with no link for the listed axes.
pub fn without_axes(mut links: Links, axes: impl IntoIterator<Item = usize>) -> Links {
    axes.into_iter().for_each(|axis| links[axis] = None);
    links
}

#[derive(Debug)]
pub struct Defined<T>(pub T);

impl<T: Composite> Defined<T> {
    /// The definition as a graph whose first values are the inputs.
    fn spelled_out<'a>(
        &self,
        inputs: impl Iterator<Item = &'a TensorType>,
        outputs: &[TensorType],
    ) -> Graph {
        let mut graph = Graph::default();
        let inputs: Vec<_> = inputs.map(|ty| graph.add_value("", ty.into())).collect();
        let results = self.0.define(
            &mut Emitter::new(&mut graph, None, String::new(), &mut 0),
            &inputs,
            outputs,
        );
        graph.inputs = inputs;
        graph.outputs =
            results.into_iter().take(outputs.len()).map(|id| (String::new(), id)).collect();
        graph
    }
}

fn pick<T: Clone>(known: &[Option<T>], ids: &[ValueId]) -> Vec<T> {
    ids.iter()
        .map(|id| known[id.index()].clone().expect("a definition reads what it has made"))
        .collect()
}

impl<T: Composite> Op for Defined<T> {
    fn reference(&self, inputs: &[Array], outputs: &[TensorType]) -> Result<Vec<Array>> {
        let graph = self.spelled_out(inputs.iter().map(Array::ty), outputs);
        Reference::outputs_as_typed(&graph, inputs)
    }

    fn lower(&self, lowering: &mut Lowering) -> Result<Vec<View>> {
        if let Some(views) = self.0.lower(lowering)? {
            return Ok(views);
        }
        let Lowering { builder, inputs, name, .. } = lowering;
        if let Some(reason) = self.0.reason(inputs) {
            builder.decide("method", reason);
        }
        let graph = self.spelled_out(inputs.iter().map(View::ty), lowering.outputs);
        let results: Vec<_> = graph.outputs.iter().map(|&(_, id)| id).collect();
        let mut constant = |values: Array| {
            let view = crate::library::layout::linear(builder, "constant", values.ty().clone());
            builder.set_constant(&view, values);
            view
        };

        let mut known: Vec<_> =
            graph.values.iter().map(|value| value.known().cloned().map(&mut constant)).collect();
        known.splice(..inputs.len(), inputs.iter().cloned().map(Some));
        let (consumers, producers) = (graph.consumers(), graph.producers());
        let is_view = |node: NodeId| graph.nodes[node].op.as_view().is_some();
        for (index, node) in graph.nodes.iter_enumerated() {
            // A temporary of the definition's own can be overwritten by its last reader.
            let is_spent = |&operand: &usize| {
                let (id, readers) =
                    (node.inputs[operand], &consumers[node.inputs[operand].index()]);
                producers[id.index()].is_some_and(|producer| !is_view(producer))
                    && !results.contains(&id)
                    && readers.iter().all(|&(reader, at)| {
                        (reader < index && !is_view(reader)) || (reader, at) == (index, operand)
                    })
            };
            let types = graph.types(node);
            let in_place = if is_view(index) {
                Some(0)
            } else {
                node.op.overwritable(&types).into_iter().find(is_spent)
            };
            let (inputs, outputs) = (&pick(&known, &node.inputs), &types.outputs);
            known[node.outputs[0].index()] =
                node.op.lower(&mut Lowering { builder, inputs, outputs, name, in_place })?.pop();
        }
        // The rest of the compiler takes each output to be storage of its own.
        let is_borrowed = |view: &View| {
            view.blocks().iter().any(|block| {
                let is_input = inputs
                    .iter()
                    .flat_map(View::blocks)
                    .any(|input| input.variable == block.variable);
                is_input
                    || !matches!(
                        builder.variables()[block.variable.index()].contents,
                        crate::tiles::Contents::Program
                    )
            })
        };
        let views = pick(&known, &results);
        let borrowed: Vec<_> = views.iter().map(is_borrowed).collect();
        let own = |(view, borrowed): (View, bool)| match borrowed {
            true => crate::library::layout::duplicate(
                builder,
                name,
                &view,
                "The result needs storage of its own.",
            ),
            false => view,
        };
        Ok(views.into_iter().zip(borrowed).map(own).collect())
    }

    fn gradient(&self, backward: &mut Backward) -> Option<Gradients> {
        self.0.gradient(backward)
    }

    fn definition(
        &self,
        emitter: &mut Emitter,
        inputs: &[ValueId],
        outputs: &[TensorType],
    ) -> Option<Vec<ValueId>> {
        Some(self.0.define(emitter, inputs, outputs))
    }

    fn links(&self, types: &Types, input: usize, output: usize) -> Links {
        self.0.links(types, input, output)
    }

    fn forward(&self, types: &Types, input: usize, output: usize, region: &Region) -> Vec<Region> {
        match self.0.regions(output) {
            Some(op) => op.forward(types, input, output, region),
            None => types.linked_forward(&self.links(types, input, output), input, output, region),
        }
    }

    fn backward(&self, types: &Types, input: usize, output: usize, region: &Region) -> Vec<Region> {
        match self.0.regions(output) {
            Some(op) => op.backward(types, input, output, region),
            None => types.linked_backward(&self.links(types, input, output), input, output, region),
        }
    }

    fn pins_axis(&self, axis: usize) -> bool {
        self.0.pins_axis(axis)
    }

    fn layout(&self, builder: &mut Builder, types: &Types, input: usize) -> Option<View> {
        self.0.layout(builder, types, input)
    }

    fn arithmetic(&self) -> Arithmetic {
        self.0.arithmetic()
    }

    fn planner(&self) -> Option<Planner> {
        self.0.planner()
    }

    fn unpacks(&self) -> bool {
        self.0.unpacks()
    }
}
