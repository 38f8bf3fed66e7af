//! A model as a file gives it: names, not yet checked or connected.

mod element_types;
mod nodes;

pub use element_types::{ONNX_TYPE_NAMES, dtype_from_code, dtype_from_name};
pub use nodes::{Attribute, AttributeValue, Call, Constant, Declaration, Graph, Node};
pub(crate) use nodes::{listed_opset, plain_domain};

use super::{Assembly, Handle};
use crate::prelude::*;
use alloc::collections::BTreeMap;

#[derive(Clone, Debug, Default)]
pub struct Model {
    /// The version of each domain's ops. A domain that is not listed gets its newest.
    pub opsets: Vec<(String, u32)>,
    pub graph: Graph,
    pub functions: Vec<Function>,
    /// Stands in for the graph's nodes and outputs.
    pub script: Option<Arc<dyn Script>>,
}

/// A program in a language whose ops can be chosen only once its inputs' types are known.
pub trait Script: core::fmt::Debug + Send + Sync {
    /// Adds its nodes and outputs. An optional input with no value is not among `inputs`.
    fn assemble(&self, assembly: &mut Assembly, inputs: &BTreeMap<&str, Handle>) -> Result<()>;

    fn is_optional(&self, input: &str) -> bool;
}

/// An op that the model itself defines.
#[derive(Clone, Debug, Default)]
pub struct Function {
    pub domain: String,
    /// Tells apart functions of one name.
    pub overload: String,
    pub opsets: Vec<(String, u32)>,
    /// The attributes that it takes with no default.
    pub parameters: Vec<String>,
    pub defaults: Vec<Attribute>,
    /// It has the function's name.
    pub body: Graph,
}

impl Model {
    pub fn opset(&self, domain: &str) -> u32 {
        listed_opset(&self.opsets, domain).unwrap_or(u32::MAX)
    }
}
