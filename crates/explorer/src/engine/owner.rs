//! Which of the model's nodes an op stems from.

use crate::answer::Owner;
use tilescope_core::graph::model::Model;
use tilescope_core::graph::{Node, gradient_name};

pub fn owner(node: &Node, model: &Model) -> Owner {
    let origin =
        node.origin.map_or(node.name.as_str(), |origin| model.graph.nodes[origin].display_name());
    Owner {
        name: node.name.clone(),
        scope: scope(node, model),
        origin: origin.into(),
        op_type: node.label(),
    }
}

/// What goes before its name to say which layer it is in. Gradients make layers of their own.
pub fn scope(node: &Node, model: &Model) -> String {
    let scope = node.origin.map_or("", |origin| model.graph.nodes[origin].scope());
    if node.is_gradient && !scope.is_empty() { gradient_name(scope) } else { scope.into() }
}
