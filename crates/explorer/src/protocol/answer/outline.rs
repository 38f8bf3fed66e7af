//! The model as it is written, for the forms that edit it.

use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use tilescope_formats::onnx_text::edit::node_key;

/// The model as far as it can be read, whether or not it can be planned.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Outline {
    /// TorchScript has no nodes or catalog here, as only its text can be edited.
    pub is_script: bool,
    pub name: String,
    pub inputs: Vec<Declared>,
    pub constants: Vec<Declared>,
    pub nodes: Vec<NodeForm>,
    pub outputs: Vec<String>,
    /// Outputs whose declared type is no longer true, each with its true one.
    pub outdated: Vec<(String, String)>,
    pub dims: Vec<String>,
    /// Those of them that files fix, each with its size and the input that has it.
    pub file_sizes: BTreeMap<String, (usize, String)>,
    /// The ops that the model's opsets offer.
    pub catalog: Vec<Signature>,
}

impl Outline {
    /// Every name that an op could read.
    pub fn values(&self) -> impl Iterator<Item = &String> {
        let sources = self.inputs.iter().chain(&self.constants).map(|source| &source.name);
        sources
            .chain(self.nodes.iter().flat_map(|node| &node.outputs))
            .filter(|name| !name.is_empty())
    }

    pub fn signature(&self, node: &NodeForm) -> Option<&Signature> {
        let is_named = |vertex: &VertexForm| {
            node.vertex().is_some_and(|name| name.replace(' ', "") == vertex.name.replace(' ', ""))
        };
        let mut own = self
            .catalog
            .iter()
            .filter(|known| known.op_type == node.op_type && known.domain == node.domain);
        own.rfind(|known| known.vertex.as_ref().is_none_or(is_named))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Declared {
    pub name: String,
    pub dtype: String,
    /// As between the brackets of its type.
    pub shape: String,
    /// An input's type with every size filled in, if the text leaves some open.
    pub settled: Option<String>,
    /// Of a small constant, as between its braces.
    pub elements: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct NodeForm {
    pub name: String,
    pub domain: String,
    pub op_type: String,
    pub inputs: Vec<String>,
    pub outputs: Vec<String>,
    /// Each value as it is written in the text.
    pub attributes: Vec<(String, String)>,
}

impl NodeForm {
    /// What an edit calls it.
    pub fn key(&self) -> String {
        node_key(&self.outputs).into()
    }

    /// The C++ vertex that it runs.
    pub fn vertex(&self) -> Option<&str> {
        let (_, name) = self.attributes.iter().find(|(name, _)| name == "vertex")?;
        (self.op_type == "TileMap").then(|| name.trim_matches('"'))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Signature {
    pub domain: String,
    pub op_type: String,
    pub summary: String,
    pub ports: Vec<PortForm>,
    pub attributes: Vec<AttributeForm>,
    pub most_outputs: u32,
    /// For a TileMap of one C++ vertex.
    pub vertex: Option<VertexForm>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct VertexForm {
    pub name: String,
    pub outputs: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PortForm {
    pub name: String,
    pub is_optional: bool,
    pub is_repeated: bool,
    pub is_sizing: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct AttributeForm {
    pub name: String,
    pub kind: String,
    /// What each choice is called, and how it is written.
    pub choices: Vec<(String, String)>,
    pub is_required: bool,
    /// As written in the text: its default, or an example if it is required.
    pub suggestion: String,
}
