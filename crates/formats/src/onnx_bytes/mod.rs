//! ONNX's binary form.

mod proto;
mod scope;
mod skeleton;
mod writer;

pub use skeleton::read_in_place;
pub use writer::write;

use crate::tensor::{External, InMemory, OrAbsent, stored, tensor_type};
use crate::{Bytes, Files};
use prost::Message;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use tilescope_core::diagnostic::{Diagnostic, Result};
use tilescope_core::graph::model::{self, AttributeValue, Model, dtype_from_code};
use tilescope_core::graph::{Dim, Fact};
use tilescope_core::limits::NESTING;
use tilescope_core::numeric::{Array, Buffer, DType, Weight};
use tilescope_core::{ensure, error};

pub fn read(bytes: Bytes, files: &dyn Files) -> Result<Model> {
    convert(&decode(bytes)?, files)
}

/// The model in ONNX's text syntax. Large weights are not written out: the text points at their
/// bytes, which are in the model's own file, called `file_name`, unless they were already outside it.
pub fn to_text(bytes: Bytes, file_name: &str, files: &dyn Files) -> Result<String> {
    const MOST_INLINE_BYTES: usize = 256;
    let decoded = decode(bytes.clone())?;
    let mut locations = BTreeMap::new();
    for tensor in decoded.graph.iter().flat_map(|graph| &graph.initializer) {
        // The decoder does not copy `raw_data`, so its address says where in the file it is.
        let offset = tensor.raw_data.as_ptr().addr().wrapping_sub(bytes.as_ptr().addr());
        if tensor.is_external {
            locations.insert(tensor.name.as_str(), external(tensor)?);
        } else if tensor.raw_data.len() > MOST_INLINE_BYTES && offset < bytes.len() {
            locations.insert(
                &tensor.name,
                External {
                    location: file_name.into(),
                    offset: offset as u64,
                    length: Some(tensor.raw_data.len()),
                },
            );
        }
    }
    let model = convert(&decoded, &OrAbsent(files))?;
    let graphs = model.functions.iter().map(|function| &function.body).chain([&model.graph]);
    let attributes = graphs.flat_map(|graph| &graph.nodes).flat_map(|node| &node.attributes);
    let defaults = model.functions.iter().flat_map(|function| &function.defaults);
    attributes.chain(defaults).try_for_each(require_weights)?;
    Ok(crate::onnx_text::print_with(&model, &locations))
}

/// The text writes out a subgraph's weights, so those cannot be absent.
fn require_weights(attribute: &model::Attribute) -> Result<()> {
    let AttributeValue::Graph(graph) = &attribute.value else { return Ok(()) };
    graph.constants.iter().try_for_each(|own| own.values.read().map(drop))?;
    graph.nodes.iter().flat_map(|node| &node.attributes).try_for_each(require_weights)
}

fn decode(bytes: Bytes) -> Result<proto::Model> {
    crate::impostor::refuse_impostor(&bytes)?;
    let hint = match bytes.trim_ascii_start() {
        [b'<', b'!' | b'h', ..] => "it looks like a web page, saved in place of the download",
        [b'<' | b'#', ..] => "it looks like text: ONNX's text syntax goes in a file named .onnxtxt",
        [b'P', b'K', ..] => "it looks like a zip archive, such as a PyTorch checkpoint",
        _ => "it may have been cut short",
    };
    let model = proto::Model::decode(bytes)
        .map_err(|fault| error!("this is not a whole ONNX model: {fault}").with_hint(hint))?;
    if model.graph.is_none() {
        return Err(error!("this is not a whole ONNX model: it has no graph").with_hint(hint));
    }
    Ok(model)
}

fn convert(model: &proto::Model, files: &dyn Files) -> Result<Model> {
    // Opsets come after the graph, so a cut file can lose them, and with them what each op means.
    ensure!(
        !model.opset_import.is_empty(),
        "the model imports no opset: it may have been cut short"
    );
    let function = |stored: &proto::Function| {
        function(stored, files)
            .map_err(|fault| fault.about(format!("the function `{}`", stored.name)))
    };
    Ok(Model {
        script: None,
        opsets: opsets(&model.opset_import),
        graph: model
            .graph
            .as_ref()
            .map(|own| graph(own, files, 0))
            .transpose()?
            .unwrap_or_default(),
        functions: model.functions.iter().map(function).collect::<Result<_>>()?,
    })
}

fn opsets(stored: &[proto::Opset]) -> Vec<(String, u32)> {
    let opset = |opset: &proto::Opset| {
        (opset.domain.clone(), opset.version.clamp(0, u32::MAX.into()) as u32)
    };
    stored.iter().map(opset).collect()
}

fn function(stored: &proto::Function, files: &dyn Files) -> Result<model::Function> {
    let declared = |names: &[String]| {
        names
            .iter()
            .map(|name| model::Declaration { name: name.clone(), ..Default::default() })
            .collect()
    };
    let default = |own: &proto::Attribute| {
        Ok(model::Attribute {
            name: own.name.clone(),
            value: attribute(own, files, 0)?,
            span: None,
        })
    };
    Ok(model::Function {
        domain: stored.domain.clone(),
        overload: stored.overload.clone(),
        opsets: opsets(&stored.opset_import),
        parameters: stored.attribute.clone(),
        defaults: stored.attribute_proto.iter().map(default).collect::<Result<_>>()?,
        body: model::Graph {
            name: stored.name.clone(),
            inputs: declared(&stored.input),
            outputs: declared(&stored.output),
            constants: Vec::new(),
            nodes: stored.node.iter().map(|own| node(own, files, 0)).collect::<Result<_>>()?,
        },
    })
}

fn graph(stored: &proto::Graph, files: &dyn Files, depth: usize) -> Result<model::Graph> {
    ensure!(stored.sparse_initializer.is_empty(), "sparse weights are not supported");
    let mut graph = model::Graph {
        name: stored.name.clone(),
        outputs: stored.output.iter().map(declaration).collect::<Result<_>>()?,
        nodes: stored.node.iter().map(|own| node(own, files, depth)).collect::<Result<_>>()?,
        ..Default::default()
    };
    // A weight of a type that no tile holds does not matter unless something reads it.
    let reads = graph.reads();
    let is_spare = |weight: &&proto::Tensor| {
        !reads.contains(weight.name.as_str()) && dtype_from_code(weight.data_type.into()).is_err()
    };
    let spare: BTreeSet<_> =
        stored.initializer.iter().filter(is_spare).map(|weight| &weight.name).collect();
    let constant = |weight: &proto::Tensor| {
        let values = tensor(weight, files)
            .map_err(|fault| fault.about(format!("the weight `{}`", weight.name)))?;
        Ok(model::Constant { name: weight.name.clone(), values, span: None })
    };
    let inputs = stored.input.iter().filter(|input| !spare.contains(&input.name));
    graph.inputs = inputs.map(declaration).collect::<Result<_>>()?;
    let weights = stored.initializer.iter().filter(|weight| !spare.contains(&weight.name));
    graph.constants = weights.map(constant).collect::<Result<_>>()?;
    Ok(graph)
}

fn declaration(info: &proto::ValueInfo) -> Result<model::Declaration> {
    let (name, mut fact) = (info.name.clone(), Fact::default());
    let is_container = |kind: &proto::Type| {
        kind.sequence.is_some() || kind.map.is_some() || kind.optional.is_some()
    };
    ensure!(
        !info.kind.as_ref().is_some_and(is_container),
        "`{name}` is a sequence, map or optional, but only tensors are supported"
    );
    if let Some(tensor) = info.kind.as_ref().and_then(|kind| kind.tensor.as_ref()) {
        let dim = |dim: &proto::Dimension| match dim.value {
            Some(size @ 0..) => Dim::Known(size),
            _ if dim.name.is_empty() => Dim::Unknown,
            _ => Dim::symbol(&dim.name),
        };
        let dtype = (tensor.elem_type != 0).then(|| dtype_from_code(tensor.elem_type.into()));
        fact.dtype = dtype.transpose().map_err(|fault| fault.about(format!("`{name}`")))?;
        fact.shape = tensor.shape.as_ref().map(|shape| shape.dim.iter().map(dim).collect());
    }
    Ok(model::Declaration { name, fact, span: None })
}

fn node(stored: &proto::Node, files: &dyn Files, depth: usize) -> Result<model::Node> {
    let mut node = model::Node {
        name: stored.name.clone(),
        domain: stored.domain.clone(),
        op_type: stored.op_type.clone(),
        overload: stored.overload.clone(),

        inputs: stored.input.clone(),
        outputs: stored.output.clone(),
        ..model::Node::default()
    };
    for stored in &stored.attribute {
        let place =
            || format!("{} `{}`, attribute `{}`", node.op_type, node.display_name(), stored.name);
        // Within a subgraph, the innermost node is place enough.
        let placed = |fault: Diagnostic| {
            if fault.op.is_some() { fault } else { fault.about(place()).in_op(node.display_name()) }
        };
        let value = attribute(stored, files, depth).map_err(placed)?;
        node.attributes.push(model::Attribute { name: stored.name.clone(), value, span: None });
    }
    if let Some(scope) = scope::read(&stored.metadata_props).filter(|_| node.scope().is_empty()) {
        let value = AttributeValue::Text(scope);
        node.attributes.push(model::Attribute {
            name: model::Node::SCOPE.into(),
            value,
            span: None,
        });
    }
    Ok(node)
}

/// The oldest models do not say an attribute's kind, and some writers leave out a zero.
fn attribute(stored: &proto::Attribute, files: &dyn Files, depth: usize) -> Result<AttributeValue> {
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    Ok(match (stored.kind, stored) {
        (kind, _) if !stored.ref_attr_name.is_empty() => {
            let kind = proto::ATTRIBUTE_KINDS.get(kind as usize).copied().unwrap_or_default();
            AttributeValue::Reference { name: stored.ref_attr_name.clone(), kind: kind.into() }
        }
        (1, _) | (0, proto::Attribute { f: Some(_), .. }) => AttributeValue::Float(stored.f()),
        (2, _) | (0, proto::Attribute { i: Some(_), .. }) => AttributeValue::Int(stored.i()),
        (3, _) | (0, proto::Attribute { s: Some(_), .. }) => AttributeValue::Text(text(stored.s())),
        (0 | 4, proto::Attribute { t: Some(values), .. }) => {
            AttributeValue::Tensor(tensor(values, files)?.read()?)
        }
        (0 | 5, proto::Attribute { g: Some(body), .. }) => {
            ensure!(depth < NESTING, "graphs are nested past the limit of {NESTING}");
            let body = proto::Graph::decode(body.clone())
                .map_err(|fault| error!("its graph is not whole: {fault}"))?;
            AttributeValue::Graph(graph(&body, files, depth + 1)?.into())
        }
        (0 | 6, _) if !stored.floats.is_empty() => AttributeValue::Floats(stored.floats.clone()),
        (0 | 6 | 7, _) => AttributeValue::Ints(stored.ints.clone()),
        (8, _) => AttributeValue::Texts(stored.strings.iter().map(|bytes| text(bytes)).collect()),
        _ => AttributeValue::Unsupported("a sparse tensor, a type or a list of tensors"),
    })
}

fn external(tensor: &proto::Tensor) -> Result<External> {
    External::from_entries(
        tensor.external_data.iter().map(|entry| (entry.key.as_str(), entry.value.as_str())),
    )
}

fn tensor(tensor: &proto::Tensor, files: &dyn Files) -> Result<Weight> {
    let ty = tensor_type(dtype_from_code(tensor.data_type.into())?, &tensor.dims)?;
    if tensor.is_external {
        return external(tensor)?.load(ty, files);
    }
    if !tensor.raw_data.is_empty() {
        return stored(ty, Arc::new(InMemory(tensor.raw_data.clone())), 0, tensor.raw_data.len());
    }
    // Narrow types are stored as their bits, each in a wider integer.
    let bits: Box<dyn Iterator<Item = u64>> = match ty.dtype {
        DType::F32 => Box::new(tensor.float_data.iter().map(|value| value.to_bits().into())),
        DType::F64 => Box::new(tensor.double_data.iter().map(|value| value.to_bits())),
        DType::I64 => Box::new(tensor.int64_data.iter().map(|&value| value as u64)),
        DType::U32 | DType::U64 => Box::new(tensor.uint64_data.iter().copied()),
        _ => Box::new(tensor.int32_data.iter().map(|&value| value as u64)),
    };
    let size = ty.dtype.size();
    let bytes: Vec<u8> = bits.flat_map(|bits| bits.to_le_bytes().into_iter().take(size)).collect();
    Array::new(ty, Buffer::from(&bytes[..])).map(Weight::from)
}
