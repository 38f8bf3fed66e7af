//! Tells which nodes do the same work, so that they can share a plan.

use super::{Graph, Node, Types};
use crate::prelude::*;

/// Nodes with equal likenesses have the same kind of op, the same attributes and the same types.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Likeness {
    kind: core::any::TypeId,
    /// An op from another crate offers only `Debug`. In its long form, an array shows every bit.
    attributes: String,
    pub types: Types,
}

impl Likeness {
    pub fn of(graph: &Graph, node: &Node) -> Self {
        let kind = (&*node.op as &dyn core::any::Any).type_id();
        Self { kind, attributes: format!("{:#?}", node.op), types: graph.types(node) }
    }
}
