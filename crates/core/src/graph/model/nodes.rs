//! A model's graphs, nodes and attributes.

use crate::diagnostic::Span;
use crate::graph::Fact;
use crate::numeric::{Array, Weight};
use crate::prelude::*;
use alloc::collections::BTreeSet;

/// Of two imports of one domain, the higher counts.
pub(crate) fn listed_opset(opsets: &[(String, u32)], domain: &str) -> Option<u32> {
    let own = opsets.iter().filter(|(listed, _)| plain_domain(listed) == plain_domain(domain));
    own.map(|&(_, version)| version).max()
}

/// ONNX's own domain has two names.
pub(crate) fn plain_domain(domain: &str) -> &str {
    if domain == "ai.onnx" { "" } else { domain }
}

#[derive(Clone, Debug, Default)]
pub struct Graph {
    pub name: String,
    pub inputs: Vec<Declaration>,
    pub outputs: Vec<Declaration>,
    pub constants: Vec<Constant>,
    pub nodes: Vec<Node>,
}

#[derive(Clone, Debug, Default)]
pub struct Declaration {
    pub name: String,
    pub fact: Fact,
    pub span: Option<Span>,
}

#[derive(Clone, Debug)]
pub struct Constant {
    pub name: String,
    pub values: Weight,
    pub span: Option<Span>,
}

#[derive(Clone, Debug, Default)]
pub struct Node {
    pub name: String,
    /// Empty for ONNX's own ops.
    pub domain: String,
    pub op_type: String,
    /// See [`super::Function::overload`].
    pub overload: String,
    /// An empty name leaves an optional input or output out.
    pub inputs: Vec<String>,
    pub outputs: Vec<String>,
    pub attributes: Vec<Attribute>,
    pub span: Option<Span>,
    /// Readers leave this out. It is set when a function's body is put in place of its call.
    pub call: Option<Arc<Call>>,
}

/// Where a node of a function's body was called from.
#[derive(Debug)]
pub struct Call {
    /// Each function and its caller, from the innermost out.
    pub trace: Arc<str>,
    pub opsets: Vec<(String, u32)>,
}

impl Graph {
    /// The names that its nodes and outputs read.
    pub fn reads(&self) -> BTreeSet<&str> {
        let outputs = self.outputs.iter().map(|output| output.name.as_str());
        self.nodes.iter().flat_map(Node::reads).chain(outputs).collect()
    }
}

impl Node {
    /// The attribute that holds [`Self::scope`], so that it outlasts the text form.
    pub const SCOPE: &str = "__scope";

    /// The modules that it came from, as in `encoder/layer.0/`, where an exporter notes them apart from its name.
    pub fn scope(&self) -> &str {
        match self.attributes.iter().find(|attribute| attribute.name == Self::SCOPE) {
            Some(Attribute { value: AttributeValue::Text(scope), .. }) => scope,
            _ => "",
        }
    }

    /// The graphs among its attributes.
    pub fn subgraphs(&self) -> impl Iterator<Item = &Graph> {
        self.attributes.iter().filter_map(|attribute| match &attribute.value {
            AttributeValue::Graph(graph) => Some(&**graph),
            _ => None,
        })
    }
    /// Its own name, or else that of its first output.
    pub fn display_name(&self) -> &str {
        let mut names = [&self.name].into_iter().chain(&self.outputs);
        names.find(|name| !name.is_empty()).unwrap_or(&self.op_type)
    }

    /// Its inputs, and the names that its subgraphs take from around them.
    pub fn reads(&self) -> Vec<&str> {
        let mut reads: Vec<_> = self.inputs.iter().map(String::as_str).collect();
        for graph in self.subgraphs() {
            let own: BTreeSet<_> = (graph.inputs.iter().map(|input| &input.name))
                .chain(graph.constants.iter().map(|constant| &constant.name))
                .chain(graph.nodes.iter().flat_map(|node| &node.outputs))
                .map(String::as_str)
                .collect();
            reads.extend(graph.reads().difference(&own).filter(|name| !name.is_empty()));
        }
        reads
    }

    pub fn qualified_type(&self) -> String {
        match self.domain.as_str() {
            "" => self.op_type.clone(),
            domain => format!("{domain}.{}", self.op_type),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Attribute {
    pub name: String,
    pub value: AttributeValue,
    pub span: Option<Span>,
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum AttributeValue {
    Int(i64),
    Float(f32),
    Text(String),
    Ints(Vec<i64>),
    Floats(Vec<f32>),
    Texts(Vec<String>),
    Tensor(Array),
    Graph(Arc<Graph>),
    /// In a function: the attribute of this name that the call gives. `kind` is as in the text syntax.
    Reference {
        name: String,
        kind: String,
    },
    /// Something that no op here takes, such as a sparse tensor. It holds what kind it was.
    Unsupported(&'static str),
}
