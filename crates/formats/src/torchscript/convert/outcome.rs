//! How the conversion of a node ends.

use super::value::Value;
use crate::torchscript::syntax::Node;
use tilescope_core::diagnostic::Diagnostic;

/// Why a node gave no value.
pub enum Stop {
    Fault(Diagnostic),
    /// It raises whenever it is reached, so nothing after it in its block runs.
    Raised(String),
}

impl From<Diagnostic> for Stop {
    fn from(fault: Diagnostic) -> Self {
        Self::Fault(fault)
    }
}

pub type Outcome<T = Value> = std::result::Result<T, Stop>;

/// Places a fault at a node, and at its place in the Python source.
pub fn blame(node: &Node, fault: Diagnostic) -> Diagnostic {
    let name = node.results.first().map(|result| result.id.as_str());
    let named = name.map_or(String::new(), |name| format!(" `{name}`"));
    let source = node.source.as_ref().map_or(String::new(), |source| format!(" (from {source})"));
    fault
        .about(format!("{}{named}{source}", node.op))
        .in_op(name.unwrap_or(node.name()))
        .at(node.span)
}
