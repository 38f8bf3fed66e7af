//! Writes a model in the text syntax, such that ONNX's own parser reads it too.

use super::literal::is_type_name;
use crate::tensor::External;
use std::collections::BTreeMap;
use tilescope_core::diagnostic::joined;
use tilescope_core::graph::model::{
    Attribute, AttributeValue, Constant, Declaration, Function, Graph, Model, Node,
};
use tilescope_core::graph::{Dim, Fact};
use tilescope_core::numeric::{Array, DType, Number};

type Locations<'a> = BTreeMap<&'a str, External>;

fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""))
}

/// A name, in quotes if it needs them.
pub fn print_name(name: &str) -> String {
    let is_word = name.starts_with(|c: char| !c.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if is_word && !is_type_name(name) { name.into() } else { quoted(name) }
}

/// Empty if the element type is not known.
pub fn print_type(fact: &Fact) -> String {
    let dim = |dim: &Dim| {
        dim.known()
            .map(|size| size.to_string())
            .or(dim.as_symbol().map(print_name))
            .unwrap_or("?".into())
    };
    match (fact.dtype, fact.shape.as_deref()) {
        (None, _) => String::new(),
        (Some(dtype), Some([])) => dtype.to_string(),
        (Some(dtype), dims) => {
            format!("{dtype}[{}]", joined(dims.unwrap_or_default().iter().map(dim), ", "))
        }
    }
}

fn float(value: f32) -> String {
    format!("{value:?}").to_lowercase()
}

fn elements(values: &Array) -> String {
    let element = |bytes: &[u8]| match values.dtype() {
        DType::F32 => float(Number::decode(DType::F32, bytes).real() as f32),
        DType::F16 => Number::decode(DType::U16, bytes).to_string(),
        dtype if dtype.is_fp8() => bytes[0].to_string(),
        dtype => Number::decode(dtype, bytes).to_string().to_lowercase(),
    };
    format!("{{{}}}", joined(values.bytes().chunks(values.dtype().size()).map(element), ", "))
}

pub fn print_attribute(value: &AttributeValue) -> String {
    attribute_at(value, "")
}

fn attribute_at(value: &AttributeValue, indent: &str) -> String {
    match value {
        AttributeValue::Int(value) => value.to_string(),
        AttributeValue::Float(value) => float(*value),
        AttributeValue::Text(text) => quoted(text),
        AttributeValue::Ints(values) => format!("[{}]", joined(values, ", ")),
        AttributeValue::Floats(values) => {
            format!("[{}]", joined(values.iter().copied().map(float), ", "))
        }
        AttributeValue::Texts(texts) => {
            format!("[{}]", joined(texts.iter().map(|text| quoted(text)), ", "))
        }
        AttributeValue::Tensor(values) => {
            format!("{} {}", print_type(&values.ty().into()), elements(values))
        }
        AttributeValue::Graph(body) => graph(body, "", &Locations::new(), indent),
        AttributeValue::Reference { name, .. } => format!("@{}", print_name(name)),
        _ => quoted("unsupported"),
    }
}

pub(super) fn declaration(name: &str, ty: &str) -> String {
    format!("{ty} {}", print_name(name)).trim_start().into()
}

fn attribute(Attribute { name, value, .. }: &Attribute, indent: &str) -> String {
    let kind = match value {
        AttributeValue::Ints(values) if values.is_empty() => ": ints".into(),
        AttributeValue::Reference { kind, .. } if !kind.is_empty() => format!(": {kind}"),
        _ => String::new(),
    };
    format!("{}{kind} = {}", print_name(name), attribute_at(value, indent))
}

/// Nothing, if there are no items.
fn bracketed(items: impl Iterator<Item = String>) -> String {
    let items = joined(items, ", ");
    if items.is_empty() { items } else { format!(" <{items}>") }
}

fn node(node: &Node, indent: &str) -> String {
    let names = |names: &[String]| joined(names.iter().map(|name| print_name(name)), ", ");
    let label =
        if node.name.is_empty() { String::new() } else { format!("[{}] ", print_name(&node.name)) };
    let attributes = bracketed(node.attributes.iter().map(|own| attribute(own, indent)));
    let overload = if node.overload.is_empty() {
        String::new()
    } else {
        format!(":{}", print_name(&node.overload))
    };

    let path =
        node.domain.split('.').filter(|part| !part.is_empty()).chain([node.op_type.as_str()]);
    format!(
        "{indent}{label}{} = {}{overload}{attributes} ({})\n",
        names(&node.outputs),
        joined(path.map(print_name), "."),
        names(&node.inputs)
    )
}

/// A function's `parameters` go after its name.
fn graph(graph: &Graph, parameters: &str, locations: &Locations, indent: &str) -> String {
    let inner = format!("{indent}  ");
    let declared = |list: &[Declaration]| {
        joined(list.iter().map(|entry| declaration(&entry.name, &print_type(&entry.fact))), ", ")
    };
    let constant = |Constant { name, values, .. }: &Constant| {
        let data = locations.get(name.as_str()).map_or_else(
            || elements(&crate::tensor::in_memory(values)),
            |External { location, offset, .. }| {
                format!(
                    "[\"location\": {}, \"offset\": \"{offset}\", \"length\": \"{}\"]",
                    quoted(location),
                    values.ty().bytes()
                )
            },
        );
        format!("{inner}{} = {data}", declaration(name, &print_type(&values.ty().into())))
    };
    let constants = match graph.constants[..] {
        [] => String::new(),
        _ => format!(
            "{indent}<\n{}\n{indent}>\n",
            joined(graph.constants.iter().map(constant), ",\n")
        ),
    };
    let nodes: String = graph.nodes.iter().map(|entry| node(entry, &inner)).collect();
    let name = print_name(if graph.name.is_empty() { "main" } else { &graph.name });
    format!(
        "{name}{parameters} ({}) => ({})\n{constants}{indent}{{\n{nodes}{indent}}}",
        declared(&graph.inputs),
        declared(&graph.outputs)
    )
}

fn opsets(opsets: &[(String, u32)]) -> String {
    let listed = opsets.iter().map(|(domain, version)| format!("{} : {version}", quoted(domain)));
    format!("opset_import: [{}]", joined(listed, ", "))
}

fn function(function: &Function) -> String {
    let overload = match function.overload.as_str() {
        "" => String::new(),
        overload => format!(", overload: {}", quoted(overload)),
    };
    let names = function.parameters.iter().map(|name| print_name(name));
    let parameters = bracketed(names.chain(function.defaults.iter().map(|own| attribute(own, ""))));
    let body = graph(&function.body, &parameters, &Locations::new(), "");
    format!(
        "\n<domain: {}{overload}, {}>\n{body}\n",
        quoted(&function.domain),
        opsets(&function.opsets)
    )
}

pub fn print_with(model: &Model, locations: &Locations) -> String {
    let functions: String = model.functions.iter().map(function).collect();
    let graph = graph(&model.graph, "", locations, "");
    format!("<ir_version: 10, {}>\n{graph}\n{functions}", opsets(&model.opsets))
}
