//! Turns a model into a graph.
//!
//! A fault does not stop it: the node's outputs stay unknown, and the rest of the model is read.

mod control;
mod functions;
mod order;
mod slice;

use super::model::{self, Model};
use super::{Assembly, Fact, Graph, Handle, Hints, ImportSettings, Registry};
use crate::diagnostic::{Span, joined};
use crate::limits;
use crate::numeric::Weight;
use crate::prelude::*;
use alloc::collections::{BTreeMap, BTreeSet};
pub(crate) use functions::Inliner;
use hashbrown::{HashMap, HashSet};

/// What the caller knows of a graph input.
pub enum Binding {
    Typed(Fact),
    /// It is a weight, or its value decides a shape.
    Fixed(Weight),
}

pub struct Imported {
    pub graph: Graph,
    pub diagnostics: Vec<Diagnostic>,
    /// The inputs whose values decide a shape, and were not fixed.
    pub sizing: BTreeSet<String>,
}

struct Importer<'a> {
    model: &'a Model,
    registry: &'a Registry,
    assembly: Assembly<'a>,
    /// For each graph that is being read, from the outermost in.
    names: Vec<HashMap<&'a str, Handle>>,
    /// For each node of the main graph: the model's own that it stems from. Empty if they are the same.
    origins: &'a [usize],
    /// The results of nodes that could not be read. What follows from them has no faults of its own.
    lost: HashSet<Handle>,
    faults: usize,
    /// For each op type that is not registered: how often it occurs, and where first.
    unsupported: BTreeMap<String, (usize, Option<Span>)>,
}

/// `bindings` has the inputs that are to be the graph's own. The others must be constants.
pub fn import(
    model: &Model,
    registry: &Registry,
    bindings: &[(&model::Declaration, Binding)],
    settings: ImportSettings,
) -> Imported {
    let assembly = Assembly::new(registry, settings);
    let names = vec![HashMap::new()];
    let inlined =
        (!model.functions.is_empty()).then(|| Inliner::inline(model, registry)).transpose();
    let (graph, origins) = match &inlined {
        Ok(Some((graph, origins))) => (graph, &origins[..]),
        _ => (&model.graph, &[][..]),
    };
    let lost = HashSet::new();
    let unsupported = BTreeMap::new();
    let mut importer =
        Importer { model, registry, assembly, names, origins, lost, faults: 0, unsupported };
    importer.add_inputs(bindings);
    let count = model.graph.nodes.len();

    if let Some(script) = &model.script {
        let inputs = importer.names[0].iter().map(|(&name, &handle)| (name, handle)).collect();
        let outcome = script.assemble(&mut importer.assembly, &inputs);
        importer.assembly.diagnostics.extend(outcome.err());
    } else if let Err(fault) = &inlined {
        importer.fault(fault.clone());
    } else if count > limits::NODES {
        importer.fault(error!("{count} nodes is past the limit of {}", limits::NODES));
    } else {
        importer.add_graph(graph, "");
        importer.add_outputs();
        importer.report_unsupported();
    }
    let mut assembly = importer.assembly;
    let (diagnostics, sizing) =
        (core::mem::take(&mut assembly.diagnostics), core::mem::take(&mut assembly.sizing));
    Imported { graph: assembly.into_graph(), diagnostics, sizing }
}

impl<'a> Importer<'a> {
    /// Grows with each error and each unsupported op.
    fn troubles(&self) -> usize {
        self.faults + self.unsupported.values().map(|&(count, _)| count).sum::<usize>()
    }

    fn opset(&self, node: &model::Node) -> u32 {
        let own =
            node.call.as_ref().and_then(|call| model::listed_opset(&call.opsets, &node.domain));
        own.unwrap_or_else(|| self.model.opset(&node.domain))
    }

    fn fault(&mut self, fault: Diagnostic) {
        self.faults += usize::from(fault.is_error());
        self.assembly.diagnostics.push(fault);
    }

    fn define(&mut self, name: &'a str, handle: Handle, span: Option<Span>) {
        if self.names.last_mut().is_some_and(|names| names.try_insert(name, handle).is_err()) {
            self.fault(error!("`{name}` is defined twice").at(span));
        }
    }

    fn look_up(&self, name: &str) -> Option<Handle> {
        self.names.iter().rev().find_map(|names| names.get(name)).copied()
    }

    fn add_inputs(&mut self, bindings: &'a [(&'a model::Declaration, Binding)]) {
        for (input, binding) in bindings {
            let handle = match binding {
                Binding::Fixed(values) => {
                    self.assembly.named_constant(input.name.clone(), values.clone())
                }
                Binding::Typed(fact) => {
                    let fault = fact
                        .check()
                        .err()
                        .map(|fault| fault.about(format!("input `{}`", input.name)));
                    let fact =
                        if fault.is_some() { Fact { shape: None, ..*fact } } else { fact.clone() };
                    self.assembly.diagnostics.extend(fault.map(|fault| fault.at(input.span)));
                    self.assembly.input(&input.name, fact)
                }
            };
            self.define(&input.name, handle, input.span);
        }
    }

    /// Adds a graph's constants and nodes. Its inputs must have been defined. `prefix` sets its names
    /// apart, if it has no scope of its own.
    fn add_graph(&mut self, graph: &'a model::Graph, prefix: &str) {
        let given: BTreeSet<&str> =
            self.names.last().into_iter().flat_map(HashMap::keys).copied().collect();
        for constant in
            graph.constants.iter().filter(|constant| !given.contains(constant.name.as_str()))
        {
            let name = self.assembly.scoped(&format!("{prefix}{}", constant.name));
            let handle = self.assembly.named_constant(name, constant.values.clone());
            self.define(&constant.name, handle, constant.span);
        }
        let is_outermost = self.names.len() == 1;
        let reads: Vec<_> = graph.nodes.iter().map(model::Node::reads).collect();
        let order = order::topological(&graph.nodes, &reads, &mut self.assembly.diagnostics);
        let written: BTreeSet<_> =
            graph.nodes.iter().flat_map(|node| &node.outputs).map(String::as_str).collect();
        let outputs = graph.outputs.iter().map(|output| output.name.as_str());
        let used: BTreeSet<_> = reads.iter().flatten().copied().chain(outputs).collect();
        for index in order {
            let node = &graph.nodes[index];
            let place = &mut self.assembly.place;
            place.name = format!("{prefix}{}", node.display_name());
            place.span = node.span;
            place.source = node.call.as_ref().map(|call| call.trace.clone());
            if is_outermost {
                place.origin = Some(self.origins.get(index).copied().unwrap_or(index));
            }
            let name = self.assembly.scoped(&self.assembly.place.name);
            let source =
                node.call.as_ref().map_or(String::new(), |call| format!(" (from {})", call.trace));
            let blame = |fault: Diagnostic| {
                fault.about(format!("{} `{name}`{source}", node.op_type)).in_op(&name).at(node.span)
            };
            let troubles = self.troubles();

            let mut inputs = Vec::new();
            for input in &node.inputs {
                inputs.push(self.look_up(input).or_else(|| {
                    // A cycle has been reported already.
                    if !input.is_empty() && !written.contains(input.as_str()) {
                        self.fault(blame(error!("it reads `{input}`, which nothing defines")));
                    }
                    (!input.is_empty())
                        .then(|| self.assembly.declare(input.clone(), Fact::default()))
                }));
            }
            let own_name = |(index, output): (usize, &String)| match output.is_empty() {
                true => format!("{prefix}{}/output{index}", node.display_name()),
                false => format!("{prefix}{output}"),
            };
            let names: Vec<_> = node.outputs.iter().enumerate().map(own_name).collect();
            let mut results = Vec::new();
            let mut handles = reads[index].iter().filter_map(|name| self.look_up(name));
            let follows_loss = handles.any(|handle| self.lost.contains(&handle));
            let reading = Reading { node, inputs, names: &names, used: &used };
            let before = self.troubles();
            if follows_loss && is_control(node) {
                self.count_unsupported(node);
            } else {
                self.assembly.is_guessing = follows_loss;
                let outcome = self.add_node(&reading, &mut results);
                self.assembly.is_guessing = false;
                // A loop's or branch's own fault may only follow from what is wrong within it.
                if let Some(fault) =
                    outcome.err().filter(|_| !follows_loss && self.troubles() == before)
                {
                    self.fault(blame(fault));
                }
            }

            let is_lost = follows_loss || self.troubles() > troubles;

            for (index, output) in
                node.outputs.iter().enumerate().filter(|(_, output)| !output.is_empty())
            {
                let unknown =
                    || self.assembly.declare(self.assembly.scoped(&names[index]), Fact::default());
                let handle = results.get(index).copied().unwrap_or_else(unknown);
                self.define(output, handle, node.span);
                self.lost.extend(is_lost.then_some(handle));
            }
        }
    }

    fn add_node(&mut self, reading: &Reading<'a, '_>, results: &mut Vec<Handle>) -> Result<()> {
        let Reading { node, inputs, names, .. } = reading;
        self.assembly.place.hints = Hints::of(node)?;
        let special = match node.op_type.as_str() {
            "Call" if is_control(node) => Some(self.add_call(reading)?),
            _ if !model::plain_domain(&node.domain).is_empty() => None,
            "If" => Some(self.add_if(reading)?),
            "Loop" => Some(self.add_loop(reading)?),
            "Scan" => Some(self.add_scan(reading)?),
            "Slice" => self.add_moving_slice(reading)?,
            _ => None,
        };
        if let Some(special) = special {
            *results = special;
        } else if let Some(found) =
            self.registry.find(&node.domain, &node.op_type, self.opset(node))
        {
            // Blank outputs at the end are absent, unless their number says how to cut the input.
            let named =
                node.outputs.iter().rposition(|name| !name.is_empty()).map_or(1, |last| last + 1);
            let count = if found.1.outputs == usize::MAX { usize::MAX } else { named };
            let assembly = &mut self.assembly;
            let declare = |name: &String| assembly.declare(assembly.scoped(name), Fact::default());
            results.extend(names.iter().take(count).map(declare));
            assembly.add(node, assembly.scoped(&assembly.place.name), found, inputs, results)?;
        } else {
            self.count_unsupported(node);
        }
        Ok(())
    }

    /// Counts a node that is not read, if its op is unknown, and likewise those of its subgraphs.
    fn count_unsupported(&mut self, node: &model::Node) {
        if !is_control(node)
            && self.registry.find(&node.domain, &node.op_type, self.opset(node)).is_none()
        {
            self.unsupported.entry(self.unsupported_name(node)).or_insert((0, node.span)).0 += 1;
        }
        node.subgraphs()
            .flat_map(|graph| &graph.nodes)
            .for_each(|inner| self.count_unsupported(inner));
    }

    fn add_outputs(&mut self) {
        for output in &self.model.graph.outputs {
            let (name, declared) = (&output.name, &output.fact);
            let Some(handle) = self.look_up(name) else {
                self.fault(error!("nothing defines the output `{name}`").at(output.span));
                continue;
            };
            let unknown = Fact::default();
            let found = if self.lost.contains(&handle) {
                &unknown
            } else {
                &self.assembly.value(handle).fact
            };
            let message = format!("the output `{name}` is declared as {declared}, but is {found}");
            if declared.dtype.zip(found.dtype).is_some_and(|(declared, found)| declared != found) {
                self.fault(Diagnostic::error(message).at(output.span));
            } else if declared.shape_differs(found) {
                self.fault(Diagnostic::warning(message).at(output.span));
            }
            self.assembly.output(name, handle);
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
        self.assembly
            .diagnostics
            .extend((!list.is_empty()).then(|| error!("unsupported ops: {list}").at(first)));
    }
}

fn is_control(node: &model::Node) -> bool {
    let op = (model::plain_domain(&node.domain), node.op_type.as_str());
    matches!(op, ("", "If" | "Loop" | "Scan") | ("ai.graphcore", "Call"))
}

/// A node that is about to be added.
struct Reading<'a, 'b> {
    node: &'a model::Node,
    inputs: Vec<Option<Handle>>,
    /// For its results.
    names: &'b [String],
    /// The names that something in its graph reads.
    used: &'b BTreeSet<&'a str>,
}

impl Reading<'_, '_> {
    fn input(&self, input: usize) -> Option<Handle> {
        self.inputs.get(input).copied().flatten()
    }
}
