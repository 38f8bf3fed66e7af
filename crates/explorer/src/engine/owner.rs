//! Which of the model's nodes an op stems from.

use crate::answer::Owner;
use tilescope_core::graph::Node;
use tilescope_core::graph::model::Model;

pub fn owner(node: &Node, model: &Model) -> Owner {
    let origin =
        node.origin.map_or(node.name.as_str(), |origin| model.graph.nodes[origin].display_name());
    Owner { name: node.name.clone(), origin: origin.into(), op_type: node.label() }
}
