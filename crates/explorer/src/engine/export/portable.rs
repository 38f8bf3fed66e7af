//! Spells out what our reader lets a model leave unsaid, and ONNX's own tools do not.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::Arc;
use tilescope::project::symbols;
use tilescope_core::graph::model::{self, AttributeValue, Model};
use tilescope_core::graph::{AttributeKind, Dim, Graph, Registry};

/// From the first of these on, a newer opset only widens what an op takes. Runtimes load up to the last.
const PORTABLE_OPSETS: RangeInclusive<u32> = 21..=23;

pub fn completed(mut model: Model, shapes: &Graph, registry: &Registry) -> Model {
    let has_symbols = !symbols(&model).is_empty();
    for output in model.graph.outputs.iter_mut().filter(|output| output.fact.dtype.is_none()) {
        output.fact =
            shapes.find(&output.name).map(|id| shapes[id].fact.clone()).unwrap_or_default();
        // The sizes were found for one choice of the symbolic dimensions.
        output
            .fact
            .shape
            .iter_mut()
            .flatten()
            .filter(|_| has_symbols)
            .for_each(|dim| *dim = Dim::Unknown);
    }
    let mut graph = std::mem::take(&mut model.graph);
    let mut needed = BTreeMap::from([(String::new(), *PORTABLE_OPSETS.start())]);
    complete(&mut graph, &model, registry, &mut needed);
    let mut functions = std::mem::take(&mut model.functions);
    for function in &mut functions {
        needed.entry(function.domain.clone()).or_insert(1);
        complete(&mut function.body, &model, registry, &mut needed);
    }
    for opsets in functions.iter_mut().map(|own| &mut own.opsets).chain([&mut model.opsets]) {
        import(opsets, &needed);
    }
    Model { graph, functions, ..model }
}

/// Adds the domains that are not listed, and lowers an opset that is too new to load.
fn import(opsets: &mut Vec<(String, u32)>, needed: &BTreeMap<String, u32>) {
    let is_own = |domain: &str| ["", "ai.onnx"].contains(&domain);
    opsets.retain(|(domain, version)| !is_own(domain) || version <= PORTABLE_OPSETS.end());
    for (domain, &version) in needed {
        if !opsets.iter().any(|(known, _)| known == domain || (is_own(known) && is_own(domain))) {
            opsets.push((domain.clone(), version));
        }
    }
}

/// Whether an opset has a node's op, with all its inputs and attributes.
fn has_room(node: &model::Node, registry: &Registry, opset: u32) -> bool {
    registry.find(&node.domain, &node.op_type, opset).is_some_and(|(_, def)| {
        let is_known = |name: &String| {
            name.starts_with('_') || def.attributes.iter().any(|own| own.name == name)
        };
        let is_list = def.inputs.last().is_some_and(|port| port.is_repeated);
        (is_list || node.inputs.len() <= def.inputs.len())
            && node.attributes.iter().all(|own| is_known(&own.name))
    })
}

fn complete(
    graph: &mut model::Graph,
    model: &Model,
    registry: &Registry,
    needed: &mut BTreeMap<String, u32>,
) {
    for node in &mut graph.nodes {
        let found = registry.find(&node.domain, &node.op_type, model.opset(&node.domain));
        if let Some((version, def)) = found {
            let least = needed.entry(def.domain.into()).or_default();
            let first = if def.domain.is_empty() { *least } else { version };
            let enough = (first..version).find(|&opset| has_room(node, registry, opset));
            *least = enough.unwrap_or(version).max(*least);
        }
        for attribute in &mut node.attributes {
            let kind = found
                .and_then(|(_, def)| def.attributes.iter().find(|def| def.name == attribute.name))
                .map(|def| def.kind);
            match (&mut attribute.value, kind) {
                (AttributeValue::Graph(body), _) => {
                    complete(Arc::make_mut(body), model, registry, needed)
                }
                (&mut AttributeValue::Int(value), Some(AttributeKind::Float)) => {
                    attribute.value = AttributeValue::Float(value as f32)
                }
                (AttributeValue::Ints(values), Some(AttributeKind::Floats)) => {
                    attribute.value =
                        AttributeValue::Floats(values.iter().map(|&value| value as f32).collect())
                }
                _ => {}
            }
        }
    }
}
