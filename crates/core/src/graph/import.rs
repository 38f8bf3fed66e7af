//! Turns a model into a graph, inferring shapes and folding constants as each node is added.
//!
//! A fault does not stop it: the node's outputs stay unknown, and the rest of the model is read.

use super::model::{self, Model};
use super::site::{MOST_SYMBOLIC, symbolic_elements};
use super::{Built, Dim, Fact, Graph, Node, OpDef, Registry, Site, Stop, ValueId, order};
use crate::diagnostic::{Span, joined};
use crate::limits;
use crate::numeric::{Array, DType, Overflow, TensorType};
use crate::prelude::*;
use alloc::collections::{BTreeMap, BTreeSet};
use hashbrown::HashMap;

/// An op on constants is not folded if that would grow them past this many elements.
const MOST_FOLDED_GROWTH: usize = 1 << 16;

/// What the caller knows of a graph input.
pub enum Binding {
    Typed(Fact),
    /// Its value decides a shape.
    Fixed(Array),
}

struct Importer<'a> {
    model: &'a Model,
    registry: &'a Registry,
    overflow: Overflow,
    graph: Graph,
    names: HashMap<&'a str, ValueId>,
    diagnostics: Vec<Diagnostic>,
    /// For each op type that is not registered: how often it occurs, and where first.
    unsupported: BTreeMap<String, (usize, Option<Span>)>,
}

fn definition<'a>(
    model: &Model,
    registry: &'a Registry,
    node: &'a model::Node,
) -> Option<(u32, &'a OpDef)> {
    registry.find(&node.domain, &node.op_type, model.opset(&node.domain))
}

/// The names of the values on whose elements some shape depends.
pub fn sizing_inputs<'a>(model: &'a Model, registry: &Registry) -> BTreeSet<&'a str> {
    let (nodes, mut sizing) = (&model.graph.nodes, BTreeSet::new());
    for index in order::topological(nodes, &mut Vec::new()).into_iter().rev() {
        let node = &nodes[index];
        let Some((_, def)) = definition(model, registry, node) else { continue };
        let reads_only_shape = def.domain.is_empty() && matches!(def.op_type, "Shape" | "Size");
        let feeds_a_shape =
            !reads_only_shape && node.outputs.iter().any(|name| sizing.contains(name.as_str()));
        let is_sizing = |&(input, name): &(usize, &String)| {
            !name.is_empty()
                && (feeds_a_shape || def.port(input).is_some_and(|port| port.is_sizing))
        };
        sizing.extend(
            node.inputs.iter().enumerate().filter(is_sizing).map(|(_, name)| name.as_str()),
        );
    }
    sizing
}

/// `bindings` has the inputs that are to be the graph's own. The others must be constants.
pub fn import(
    model: &Model,
    registry: &Registry,
    bindings: &[(&model::Declaration, Binding)],
    overflow: Overflow,
) -> (Graph, Vec<Diagnostic>) {
    let (graph, names, diagnostics, unsupported) = Default::default();
    let mut importer =
        Importer { model, registry, overflow, graph, names, diagnostics, unsupported };
    let nodes = &model.graph.nodes;
    if nodes.len() > limits::NODES {
        return (
            importer.graph,
            vec![error!("{} nodes is past the limit of {}", nodes.len(), limits::NODES)],
        );
    }
    importer.add_sources(bindings);
    let order = order::topological(nodes, &mut importer.diagnostics);
    let outputs: Vec<Vec<_>> = nodes.iter().map(|node| importer.declare_outputs(node)).collect();
    for index in order {
        importer.add_node(index, &outputs[index]);
    }
    importer.add_outputs();
    importer.report_unsupported();
    (importer.graph, importer.diagnostics)
}

impl<'a> Importer<'a> {
    fn name(&mut self, name: &'a str, id: ValueId, span: Option<Span>) {
        if self.names.try_insert(name, id).is_err() {
            self.diagnostics.push(error!("`{name}` is defined twice").at(span));
        }
    }

    fn add_sources(&mut self, bindings: &'a [(&'a model::Declaration, Binding)]) {
        for (input, binding) in bindings {
            let id = match binding {
                Binding::Fixed(values) => self.graph.add_constant(&input.name, values.clone()),
                Binding::Typed(fact) => {
                    let fault = fact
                        .check()
                        .err()
                        .map(|fault| fault.about(format!("input `{}`", input.name)));
                    let fact =
                        if fault.is_some() { Fact { shape: None, ..*fact } } else { fact.clone() };
                    self.diagnostics.extend(fault.map(|fault| fault.at(input.span)));
                    let id = self.graph.add_value(&input.name, fact);
                    self.graph.inputs.push(id);
                    id
                }
            };
            self.name(&input.name, id, input.span);
        }
        let overridden: BTreeSet<_> = bindings.iter().map(|(input, _)| &input.name).collect();
        for constant in self
            .model
            .graph
            .constants
            .iter()
            .filter(|constant| !overridden.contains(&constant.name))
        {
            let id = self.graph.add_constant(&constant.name, constant.values.clone());
            self.name(&constant.name, id, constant.span);
        }
    }

    fn declare_outputs(&mut self, node: &'a model::Node) -> Vec<ValueId> {
        let declare = |(index, name): (usize, &'a String)| {
            if name.is_empty() {
                return self
                    .graph
                    .add_value(format!("{}/output{index}", node.display_name()), Fact::default());
            }
            let id = self.graph.add_value(name, Fact::default());
            self.name(name, id, node.span);
            id
        };
        node.outputs.iter().enumerate().map(declare).collect()
    }

    fn add_node(&mut self, origin: usize, outputs: &[ValueId]) {
        let written = &self.model.graph.nodes[origin];
        let name = written.display_name();
        let blame = |fault: Diagnostic| {
            fault.about(format!("{} `{name}`", written.op_type)).in_op(name).at(written.span)
        };
        let mut inputs = Vec::new();
        for input in &written.inputs {
            inputs.push(match self.names.get(input.as_str()) {
                _ if input.is_empty() => None,
                Some(&id) => Some(id),
                None => {
                    self.diagnostics
                        .push(blame(error!("it reads `{input}`, which nothing defines")));
                    Some(self.graph.add_value(input, Fact::default()))
                }
            });
        }
        let Some((version, def)) = definition(self.model, self.registry, written) else {
            self.unsupported
                .entry(self.unsupported_name(written))
                .or_insert((0, written.span))
                .0 += 1;
            return;
        };

        let result_dtype =
            inputs.first().copied().flatten().and_then(|id| self.graph[id].fact.dtype);
        let mut site = Site {
            graph: &mut self.graph,
            node: written,
            def,
            inputs,
            adapters: Vec::new(),
            version,
            result_dtype,
        };
        let built = site.check_signature(self.registry).and_then(|warnings| {
            self.diagnostics.extend(warnings.into_iter().map(blame));
            let built = (def.shape_rule)(&mut site)?;
            let (asked, given) = (outputs.len(), built.outputs.len());
            ensure!(asked <= given, "it has {asked} outputs, but gives {given} here");
            built.outputs.iter().try_for_each(Fact::check)?;
            Ok(built)
        });
        let Site { mut inputs, adapters, result_dtype, .. } = site;
        let place = |node: Node| Node { origin: Some(origin), span: written.span, ..node };
        match built {
            Ok(built) => {
                for (input, op_type, adapter) in adapters {
                    let name = format!("{name}/input{input}");
                    let adapted = self.graph.add_value(&name, Fact::default());
                    let source = inputs[input].replace(adapted).into_iter().collect();
                    self.push(
                        place(Node::new(name, op_type, adapter.op.clone(), source, vec![adapted])),
                        adapter,
                    );
                }
                let is_operand =
                    |&(input, _): &(usize, _)| def.port(input).is_none_or(|port| !port.is_sizing);
                let operands = inputs
                    .into_iter()
                    .enumerate()
                    .filter(is_operand)
                    .filter_map(|(_, id)| id)
                    .collect();
                let op_type = built.op_type.unwrap_or(def.op_type);
                self.push(
                    place(Node::new(
                        name.into(),
                        op_type,
                        built.op.clone(),
                        operands,
                        outputs.to_vec(),
                    )),
                    built,
                );
            }
            Err(Stop::Unknown) => {
                outputs.iter().for_each(|&id| self.graph[id].fact.dtype = result_dtype)
            }
            Err(Stop::Fault(fault)) => self.diagnostics.push(blame(fault)),
        }
    }

    /// Adds the node, unless its outputs can be known now.
    fn push(&mut self, node: Node, built: Built) {
        for (&id, fact) in node.outputs.iter().zip(built.outputs) {
            self.graph[id].fact = fact;
        }
        let first = node.outputs[0];
        let is_concrete = node.outputs.iter().all(|&id| self.graph[id].fact.concrete().is_some());
        let mut folded = if is_concrete { self.fold(&node) } else { None };
        if is_concrete && folded.is_none() {
            let symbolic = built.symbolic.or_else(|| self.through_view(&node));
            let known: Option<Vec<i64>> =
                symbolic.as_ref().and_then(|dims| dims.iter().map(Dim::known).collect());
            folded = known.map(|known| vec![Array::from_numbers(self.graph.ty(first), known)]);
            self.graph[first].symbolic = symbolic;
        }
        let Some(folded) = folded else { return self.graph.nodes.push(node) };
        node.outputs
            .iter()
            .zip(folded)
            .for_each(|(&id, values)| self.graph[id].constant = Some(values));
        self.graph.note(
            &node,
            "folded",
            "Its result is known when the plan is made, so it is a constant and takes no step.",
        );
    }

    fn fold(&self, node: &Node) -> Option<Vec<Array>> {
        let inputs: Vec<_> =
            node.inputs.iter().map(|&id| self.graph[id].constant.clone()).collect::<Option<_>>()?;
        let types = self.graph.types(node).outputs;
        let before: u64 = inputs.iter().map(|input| input.len() as u64).sum();
        let after: u64 = types.iter().map(|ty| ty.elements() as u64).sum();
        if !inputs.is_empty() && after > before.max(MOST_FOLDED_GROWTH as u64) {
            return None;
        }
        // Narrow floats are computed wide, and rounded here, where the overflow mode is known.
        let computes = !inputs.is_empty() && node.op.as_view().is_none();
        let widened = |ty: &TensorType| match computes && ty.dtype.is_float() && ty.dtype.size() < 4
        {
            true => TensorType::new(DType::F64, ty.shape.clone()),
            false => ty.clone(),
        };
        // An op that fails stays in the graph, and fails when it is run.
        let results =
            node.op.reference(&inputs, &types.iter().map(widened).collect::<Vec<_>>()).ok()?;
        Some(
            results
                .iter()
                .zip(&types)
                .map(|(result, ty)| result.cast(ty.dtype, self.overflow))
                .collect(),
        )
    }

    /// The symbolic elements of a view op's output.
    fn through_view(&self, node: &Node) -> Option<Vec<Dim>> {
        let view = node.op.as_view()?;
        let inputs: Vec<_> = node
            .inputs
            .iter()
            .map(|&id| symbolic_elements(&self.graph[id]))
            .collect::<Option<_>>()?;
        let types = self.graph.types(node);
        let count = Some(types.outputs[0].elements()).filter(|&count| count <= MOST_SYMBOLIC)?;
        let mut elements = vec![Dim::Unknown; count];
        for block in view.sources(&types).blocks() {
            block.for_each_element(|to, from| {
                elements[to] = inputs[block.variable.index()][from].clone()
            });
        }
        Some(elements)
    }

    fn add_outputs(&mut self) {
        for output in &self.model.graph.outputs {
            let (name, declared) = (&output.name, &output.fact);
            let Some(&id) = self.names.get(name.as_str()) else {
                self.diagnostics
                    .push(error!("nothing defines the output `{name}`").at(output.span));
                continue;
            };
            let found = &self.graph[id].fact;
            let message = format!("the output `{name}` is declared as {declared}, but is {found}");
            if declared.dtype.zip(found.dtype).is_some_and(|(declared, found)| declared != found) {
                self.diagnostics.push(Diagnostic::error(message).at(output.span));
            } else if declared.shape_differs(found) {
                self.diagnostics.push(Diagnostic::warning(message).at(output.span));
            }
            self.graph.outputs.push((name.clone(), id));
        }
    }

    fn unsupported_name(&self, node: &model::Node) -> String {
        let versions = self.registry.entries().filter(|(_, def)| def.op_type == node.op_type);
        match versions.min_by_key(|&(version, def)| (def.domain != node.domain, version)) {
            Some((first, def)) if def.domain == node.domain => {
                format!("{} before opset {first}", node.qualified_type())
            }
            Some((_, def)) => {
                format!("{} outside the domain \"{}\"", node.qualified_type(), def.domain)
            }
            None => node.qualified_type(),
        }
    }

    fn report_unsupported(&mut self) {
        let first =
            self.unsupported.values().filter_map(|&(_, span)| span).min_by_key(|span| span.start);
        let list = joined(
            self.unsupported.iter().map(|(name, (count, _))| format!("{name} ({count})")),
            ", ",
        );
        self.diagnostics
            .extend((!list.is_empty()).then(|| error!("unsupported ops: {list}").at(first)));
    }
}
