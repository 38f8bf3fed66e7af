//! Writes a model in ONNX's binary form, with all its weights inside.

use super::proto;
use crate::Bytes;
use prost::Message;
use tilescope_core::graph::Dim;
use tilescope_core::graph::model::{self, AttributeValue, Model, ONNX_TYPE_NAMES};
use tilescope_core::numeric::{Array, DType};

const IR_VERSION: i64 = 10;

pub fn write(model: &Model) -> Vec<u8> {
    proto::Model {
        ir_version: IR_VERSION,
        graph: Some(graph(&model.graph)),
        opset_import: opsets(&model.opsets),
        functions: model.functions.iter().map(|own| function(own, model)).collect(),
    }
    .encode_to_vec()
}

fn opsets(opsets: &[(String, u32)]) -> Vec<proto::Opset> {
    let opset = |(domain, version): &(String, u32)| proto::Opset {
        domain: domain.clone(),
        version: (*version).into(),
    };
    opsets.iter().map(opset).collect()
}

fn function(function: &model::Function, model: &Model) -> proto::Function {
    let names = |list: &[model::Declaration]| list.iter().map(|entry| entry.name.clone()).collect();
    let body = &function.body;
    proto::Function {
        name: body.name.clone(),
        input: names(&body.inputs),
        output: names(&body.outputs),
        attribute: function.parameters.clone(),
        node: body.nodes.iter().map(node).collect(),
        opset_import: opsets(if function.opsets.is_empty() {
            &model.opsets
        } else {
            &function.opsets
        }),
        domain: function.domain.clone(),
        attribute_proto: function.defaults.iter().filter_map(attribute).collect(),
        overload: function.overload.clone(),
    }
}

fn code(dtype: DType) -> i32 {
    ONNX_TYPE_NAMES.iter().position(|&name| name == dtype.name()).unwrap_or(0) as i32
}

fn graph(graph: &model::Graph) -> proto::Graph {
    proto::Graph {
        name: if graph.name.is_empty() { "main".into() } else { graph.name.clone() },
        node: graph.nodes.iter().map(node).collect(),
        initializer: graph
            .constants
            .iter()
            .map(|constant| tensor(&constant.name, &crate::tensor::in_memory(&constant.values)))
            .collect(),
        input: graph.inputs.iter().map(declaration).collect(),
        output: graph.outputs.iter().map(declaration).collect(),
        sparse_initializer: Vec::new(),
    }
}

fn declaration(model::Declaration { name, fact, .. }: &model::Declaration) -> proto::ValueInfo {
    let dim = |dim: &Dim| proto::Dimension {
        value: dim.known(),
        name: dim.as_symbol().unwrap_or_default().into(),
    };
    let shape =
        fact.shape.as_ref().map(|dims| proto::Shape { dim: dims.iter().map(dim).collect() });
    let tensor = fact.dtype.map(|dtype| proto::TensorType { elem_type: code(dtype), shape });
    proto::ValueInfo {
        name: name.clone(),
        kind: tensor.map(|tensor| proto::Type { tensor: Some(tensor), ..Default::default() }),
    }
}

/// Lends an array's bytes to the encoder.
struct Lent(Array);

impl AsRef<[u8]> for Lent {
    fn as_ref(&self) -> &[u8] {
        self.0.bytes()
    }
}

fn tensor(name: &str, values: &Array) -> proto::Tensor {
    proto::Tensor {
        name: name.into(),
        dims: values.shape().iter().map(|&size| size as i64).collect(),
        data_type: code(values.dtype()),
        raw_data: Bytes::from_owner(Lent(values.clone())),
        ..Default::default()
    }
}

fn node(node: &model::Node) -> proto::Node {
    let attributes = node.attributes.iter().filter(|own| own.name != model::Node::SCOPE);
    proto::Node {
        input: node.inputs.clone(),
        output: node.outputs.clone(),
        name: node.name.clone(),
        op_type: node.op_type.clone(),
        attribute: attributes.filter_map(attribute).collect(),
        domain: node.domain.clone(),
        overload: node.overload.clone(),
        metadata_props: super::scope::write(node.scope()).into_iter().collect(),
    }
}

fn attribute(model::Attribute { name, value, .. }: &model::Attribute) -> Option<proto::Attribute> {
    let (of_kind, text) = (
        |kind| proto::Attribute { name: name.clone(), kind, ..Default::default() },
        |text: &String| Bytes::from(text.clone()),
    );
    Some(match value {
        AttributeValue::Float(value) => proto::Attribute { f: Some(*value), ..of_kind(1) },
        AttributeValue::Int(value) => proto::Attribute { i: Some(*value), ..of_kind(2) },
        AttributeValue::Text(value) => proto::Attribute { s: Some(text(value)), ..of_kind(3) },
        AttributeValue::Tensor(values) => {
            proto::Attribute { t: Some(tensor("", values)), ..of_kind(4) }
        }
        AttributeValue::Graph(body) => {
            proto::Attribute { g: Some(graph(body).encode_to_vec().into()), ..of_kind(5) }
        }
        AttributeValue::Reference { name, kind } => {
            let code = proto::ATTRIBUTE_KINDS.iter().position(|known| known == kind).unwrap_or(0);
            proto::Attribute { ref_attr_name: name.clone(), ..of_kind(code as i32) }
        }
        AttributeValue::Floats(values) => proto::Attribute { floats: values.clone(), ..of_kind(6) },
        AttributeValue::Ints(values) => proto::Attribute { ints: values.clone(), ..of_kind(7) },
        AttributeValue::Texts(values) => {
            proto::Attribute { strings: values.iter().map(text).collect(), ..of_kind(8) }
        }
        _ => return None,
    })
}
