//! Edits to constants, whose elements are typed as values.

use super::{Editor, free_name, written_type};
use crate::onnx_text::literal::read_type;
use crate::onnx_text::printer::{declaration, print_name, print_type};
use crate::onnx_text::tokens::Cursor;
use tilescope_core::diagnostic::{Result, joined};
use tilescope_core::graph::model::Constant;
use tilescope_core::numeric::DType;
use tilescope_core::{ensure, error};

const MOST_FILLED: usize = 4096;

fn numbers(elements: &str) -> impl Iterator<Item = &str> {
    let is_gap = |letter: char| letter.is_whitespace() || ",;[]{}()".contains(letter);
    elements.split(is_gap).filter(|word| !word.is_empty())
}

/// A value as the syntax writes it for a type: for float16 and FP8, a whole number would be its bits.
fn literal(word: &str, dtype: DType) -> String {
    match dtype.is_float() {
        true if word.parse::<i64>().is_ok() => format!("{word}.0"),
        true => word.into(),
        false => word.strip_suffix(".0").unwrap_or(word).into(),
    }
}

impl Editor {
    fn constant(&self, name: &str) -> Option<&Constant> {
        self.graph().constants.iter().find(|constant| constant.name == name)
    }

    /// Of a constant or an input, as it is declared.
    pub(super) fn type_of(&self, name: &str) -> Result<String> {
        // A constant whose data is in a file has no elements here, so its values cannot tell.
        if let Some(span) = self.constant(name).and_then(|constant| constant.span) {
            return Ok(print_type(&read_type(&mut Cursor::new(&self.text[span.range()]))?));
        }
        let input = self.graph().inputs.iter().find(|input| input.name == name);
        Ok(print_type(&input.ok_or_else(|| error!("there is no `{name}` any more"))?.fact))
    }

    /// A constant's place in the list after the outputs.
    pub(super) fn entry_of(&self, name: &str) -> Option<usize> {
        let span = self.constant(name)?.span?;
        self.parsed.places.entries.iter().position(|&entry| entry == span)
    }

    pub(super) fn set_constant(&mut self, name: &str, ty: &str, elements: &str) -> Result<()> {
        let dtype = ty.split('[').next().and_then(DType::from_name);
        let dtype = dtype.ok_or_else(|| error!("`{ty}` is not a type"))?;
        let elements = joined(numbers(elements).map(|word| literal(word, dtype)), ", ");
        let new = format!("{ty} {} = {{{elements}}}", print_name(name));
        let places = self.parsed.places.clone();
        let entry = self.entry_of(name);
        let is_input = self.graph().inputs.iter().any(|input| input.name == name);
        let ends_in_comment = |at| self.tail(at).is_some_and(|tail| tail.contains('#'));
        match places.constants {
            _ if is_input && entry.is_none() => self.set_input(name, Some(new)),
            Some(list) => self.set_item(list, &places.entries, entry, Some(new)),
            None if ends_in_comment(places.outputs.end) => {
                self.insert(places.body.start, format!("<{new}>\n"))
            }
            None if ends_in_comment(places.body.start + 1) => {
                self.insert(places.outputs.end, format!(" <{new}>"))
            }
            None => self.insert(places.outputs.end, format!("\n<{new}>")),
        }
    }

    pub(super) fn retype(
        &mut self,
        name: &str,
        dtype: Option<&str>,
        shape: Option<&str>,
    ) -> Result<()> {
        let old = self.type_of(name)?;
        let (old_dtype, old_shape) = old.split_once('[').unwrap_or((&old, ""));
        let shape = shape.unwrap_or(old_shape);
        let ty = written_type(dtype.unwrap_or(old_dtype), shape);
        let Some(Constant { values, .. }) = self.constant(name) else {
            return self.set_input(name, Some(declaration(name, &ty)));
        };
        let values = values.read()?;
        ensure!(!values.is_empty(), "`{name}` has no values in the text to fill {ty} with");
        let mut sizes =
            numbers(shape).flat_map(|word| word.split('×')).filter(|own| !own.is_empty());
        let count = sizes.try_fold(1_usize, |count, size| count.checked_mul(size.parse().ok()?));
        let count = count.filter(|&count| count <= MOST_FILLED).ok_or_else(|| {
            error!("a weight's sizes must be numbers here, for at most {MOST_FILLED} elements")
        })?;
        let old: Vec<_> = values.numbers().map(|number| number.brief(values.dtype())).collect();
        self.set_constant(name, &ty, &joined(old.iter().cycle().take(count), ", "))
    }

    pub(super) fn set_sizes(
        &mut self,
        node: usize,
        input: usize,
        stem: &str,
        elements: &str,
    ) -> Result<()> {
        let graph = self.graph();
        let read = graph.nodes[node].inputs.get(input).map_or("", String::as_str);
        let outputs = graph.outputs.iter().map(|output| output.name.as_str());
        let uses = graph.nodes.iter().flat_map(|node| node.reads()).chain(outputs);
        let is_own =
            self.constant(read).is_some() && uses.filter(|&name| name == read).count() == 1;
        let is_taken = |name: &str| {
            self.constant(name).is_some()
                || graph.inputs.iter().any(|input| input.name == name)
                || graph.nodes.iter().flat_map(|node| &node.outputs).any(|result| result == name)
        };
        let name = if is_own { read.into() } else { free_name(stem, is_taken) };
        self.set_constant(&name, &format!("int64[{}]", numbers(elements).count()), elements)?;
        self.connect(node, input, &name)
    }
}
