//! Renames a tensor wherever the text names it.

use super::Editor;
use crate::onnx_text::printer::print_name;
use crate::onnx_text::tokens::{Cursor, Kind};
use tilescope_core::diagnostic::{Result, Span};
use tilescope_core::ensure;

/// The words that name tensors, and not ops, attributes, types, sizes or graphs.
fn tensor_names(text: &str) -> Vec<(String, Span)> {
    let mut cursor = Cursor::new(text);
    let mut names = Vec::new();
    let mut brackets = Vec::new();
    let mut before = "";
    while cursor.next.kind != Kind::End {
        let is_word = cursor.at_name();
        let token = cursor.take_within(&mut brackets);
        let ends_an_item = [",", ")", "=", ">"].iter().any(|mark| cursor.at(mark));
        let is_tensor = match brackets.last() {
            Some(&"[") => false,
            // A constant's name follows its type, and an attribute's starts an item.
            Some(&"<") => !["<", ",", "=", ":", "@"].contains(&before),
            _ => true,
        };
        if is_word && ends_an_item && is_tensor {
            names.push((token.unquoted(), token.span));
        }
        before = token.text;
    }
    names
}

impl Editor {
    pub(super) fn rename(&mut self, old: &str, new: &str) -> Result<()> {
        let names = tensor_names(&self.text);
        ensure!(!new.is_empty(), "a tensor needs a name");
        ensure!(old == new || names.iter().all(|own| own.0 != new), "`{new}` is taken");
        let uses = names.into_iter().filter(|own| own.0 == old);
        self.replace(uses.map(|(_, span)| (span, print_name(new))).collect())
    }
}
