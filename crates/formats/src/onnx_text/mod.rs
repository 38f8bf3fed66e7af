//! ONNX's text syntax: a reader that keeps its places, a printer, and edits that keep comments.

pub mod edit;
mod literal;
mod parser;
mod printer;
mod tokens;

pub(crate) use printer::print_with;
pub use printer::{print_attribute, print_name, print_type};

use crate::Files;
use tilescope_core::diagnostic::{Diagnostic, Span};
use tilescope_core::graph::model::Model;

/// All that could be read, whatever the errors.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Parsed {
    pub model: Model,
    pub diagnostics: Vec<Diagnostic>,
    places: Places,
}

impl Parsed {
    pub fn has_errors(&self) -> bool {
        self.diagnostics.iter().any(Diagnostic::is_error)
    }
}

/// Where the main graph's lists are. Each span includes its brackets.
#[derive(Clone, Debug, Default)]
struct Places {
    opsets: Option<Span>,
    inputs: Span,
    outputs: Span,
    constants: Option<Span>,
    /// Of each constant and `value_info` entry in that list.
    entries: Vec<Span>,
    body: Span,
    nodes: Vec<NodePlaces>,
}

#[derive(Clone, Debug, Default)]
struct NodePlaces {
    attributes: Option<Span>,
    inputs: Span,
    input_names: Vec<Span>,
}

pub fn read(text: &str, files: &dyn Files) -> Parsed {
    parser::Parser::new(text, Some(files)).parse()
}

/// Reads the structure alone, which is enough to edit the text. Data in other files is left empty.
pub fn read_outline(text: &str) -> Parsed {
    parser::Parser::new(text, None).parse()
}

pub fn print(model: &Model) -> String {
    print_with(model, &Default::default())
}
