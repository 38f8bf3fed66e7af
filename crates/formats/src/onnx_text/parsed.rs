//! What the reader makes of a text.

use tilescope_core::diagnostic::{Diagnostic, Span};
use tilescope_core::graph::model::Model;

/// All that could be read, whatever the errors.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Parsed {
    pub model: Model,
    pub diagnostics: Vec<Diagnostic>,
    pub(super) places: Places,
}

impl Parsed {
    pub fn has_errors(&self) -> bool {
        self.diagnostics.iter().any(Diagnostic::is_error)
    }
}

/// Where the main graph's lists are. Each span includes its brackets.
#[derive(Clone, Debug, Default)]
pub(super) struct Places {
    pub opsets: Option<Span>,
    pub inputs: Span,
    pub outputs: Span,
    pub constants: Option<Span>,
    /// Of each constant and `value_info` entry in that list.
    pub entries: Vec<Span>,
    pub body: Span,
    pub nodes: Vec<NodePlaces>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct NodePlaces {
    pub attributes: Option<Span>,
    pub inputs: Span,
    pub input_names: Vec<Span>,
}
