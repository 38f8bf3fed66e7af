//! The model as it is written, and the forms of its ops.

use super::document::Document;
use crate::answer::{AttributeForm, Declared, NodeForm, Outline, PortForm, Signature};
use std::collections::BTreeSet;
use tilescope::project::symbols;
use tilescope_core::diagnostic::joined;
use tilescope_core::graph::model::{self, AttributeValue, ONNX_TYPE_NAMES};
use tilescope_core::graph::{AttributeDef, AttributeKind, Fact, OpDef, Presence};
use tilescope_core::numeric::{DType, Number, Weight};
use tilescope_formats::onnx_text::{print_attribute, print_type};

const MOST_EDITABLE_ELEMENTS: usize = 64;

fn declared(name: &str, fact: &Fact) -> Declared {
    let written = print_type(fact);
    let (dtype, shape) = written.trim_end_matches(']').split_once('[').unwrap_or((&written, ""));
    Declared { name: name.into(), dtype: dtype.into(), shape: shape.into(), ..Declared::default() }
}

/// What the text does not say of an input, its values do.
fn input_form(document: &Document, input: &model::Declaration) -> Declared {
    let found = document.shapes.find(&input.name).map(|id| &document.shapes[id].fact);
    match found.filter(|found| found.concrete().is_some() && input.fact.concrete().is_none()) {
        Some(found) if input.fact.dtype.is_none() || input.fact.shape.is_none() => {
            declared(&input.name, found)
        }
        found => Declared { settled: found.map(print_type), ..declared(&input.name, &input.fact) },
    }
}

fn elements(weight: &Weight) -> Option<String> {
    let values = (weight.len() <= MOST_EDITABLE_ELEMENTS).then(|| weight.values())??;
    let number = |number: Number| match values.dtype() {
        dtype if dtype.is_float() => number.brief(dtype).parse().map_or(number, Number::Real),
        _ => number,
    };
    Some(joined(values.numbers().map(number), ", "))
}

fn node_form(node: &model::Node) -> NodeForm {
    let editable = node.attributes.iter().filter(|given| match &given.value {
        AttributeValue::Tensor(values) => values.len() <= MOST_EDITABLE_ELEMENTS,
        AttributeValue::Graph(_) => false,
        _ => given.name != model::Node::SCOPE,
    });
    NodeForm {
        name: node.display_name().into(),
        domain: node.domain.replace("ai.onnx", ""),
        op_type: node.op_type.clone(),
        inputs: node.inputs.clone(),
        outputs: node.outputs.clone(),
        attributes: editable
            .map(|given| (given.name.clone(), print_attribute(&given.value)))
            .collect(),
    }
}

pub fn outline(document: &Document) -> Outline {
    let Document { model, codelets, shapes, .. } = document;
    let graph = &model.graph;
    let registry = &codelets.registry;
    let weights: BTreeSet<_> = graph.constants.iter().map(|constant| &constant.name).collect();
    let inputs = graph.inputs.iter().filter(|input| !weights.contains(&input.name));
    let constants = graph.constants.iter().map(|constant| Declared {
        elements: elements(&constant.values),
        ..declared(&constant.name, &constant.values.ty().into())
    });
    let outdated = graph.outputs.iter().filter_map(|output| {
        let found = &shapes[shapes.find(&output.name)?].fact;
        let differs = output.fact.dtype? != found.dtype? || output.fact.shape_differs(found);
        differs.then(|| (output.name.clone(), print_type(found)))
    });
    let offered: BTreeSet<_> =
        registry.entries().map(|(_, def)| (def.op_type, def.domain)).collect();
    let catalog = offered
        .into_iter()
        .filter_map(|(op_type, domain)| registry.find(domain, op_type, model.opset(domain)))
        .map(|(_, def)| signature(def))
        .chain(codelets.signatures.iter().cloned())
        .filter(|_| model.script.is_none());
    Outline {
        is_script: model.script.is_some(),
        name: graph.name.clone(),
        inputs: inputs.map(|input| input_form(document, input)).collect(),
        constants: constants.collect(),
        nodes: graph.nodes.iter().map(node_form).collect(),
        outputs: graph.outputs.iter().map(|output| output.name.clone()).collect(),
        outdated: outdated.collect(),
        dims: symbols(model).into_iter().collect(),
        file_sizes: document.file_sizes.clone(),
        catalog: catalog.collect(),
    }
}

fn signature(def: &OpDef) -> Signature {
    let port = |port: &tilescope_core::graph::Port| PortForm {
        name: port.name.into(),
        is_optional: port.is_optional,
        is_repeated: port.is_repeated,
        is_sizing: port.is_sizing,
    };
    Signature {
        domain: def.domain.into(),
        op_type: def.op_type.into(),
        summary: def.summary.into(),
        ports: def.inputs.iter().map(port).collect(),
        attributes: def.attributes.iter().map(attribute_form).collect(),
        most_outputs: u32::try_from(def.outputs).unwrap_or(u32::MAX),
        vertex: None,
    }
}

fn attribute_form(def: &AttributeDef) -> AttributeForm {
    let quoted = |text: &str| format!("\"{text}\"");
    let codes =
        ONNX_TYPE_NAMES.iter().enumerate().filter(|(_, name)| DType::from_name(name).is_some());
    let (kind, choices) = match def.kind {
        AttributeKind::Int => ("integer", Vec::new()),
        AttributeKind::Float => ("number", Vec::new()),
        AttributeKind::Ints | AttributeKind::Floats => ("list", Vec::new()),
        AttributeKind::Text(choices) => {
            ("text", choices.iter().map(|&choice| (choice.into(), quoted(choice))).collect())
        }
        AttributeKind::Type => {
            ("type", codes.map(|(code, &name)| (name.into(), code.to_string())).collect())
        }
        _ => ("tensor", Vec::new()),
    };
    let suggestion = match def.presence {
        Presence::Required(value) | Presence::Default(value) if kind == "text" => quoted(value),
        Presence::Required(value) | Presence::Default(value) => value.into(),
        Presence::Optional => String::new(),
    };
    AttributeForm {
        name: def.name.into(),
        kind: kind.into(),
        choices,
        is_required: matches!(def.presence, Presence::Required(_)),
        suggestion,
    }
}
