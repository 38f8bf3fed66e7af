//! ONNX's text syntax: a reader that keeps its places, a printer, and edits that keep comments.

pub mod edit;
mod literal;
mod parsed;
mod parser;
mod printer;
mod tokens;

pub use parsed::Parsed;
pub(crate) use printer::print_with;
pub use printer::{print_attribute, print_name, print_type};

use crate::Files;
use tilescope_core::graph::model::Model;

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
