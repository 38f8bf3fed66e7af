//! Changes to a model's text that touch only what they must, so that comments and layout survive.

mod constants;
mod lines;
mod renaming;
mod stripping;

pub use stripping::{MOST_KEPT_NUMBERS, without_long_constants};
use tilescope_core::sorting::CompactSort;

use super::printer::{declaration, print_name};
use super::tokens::{Cursor, Kind};
use super::{Parsed, read_outline};
use crate::torchscript;
use std::collections::BTreeSet;
use tilescope_core::diagnostic::{Result, Span, joined};
use tilescope_core::error;
use tilescope_core::graph::model::{Graph, Node};

/// The ops whose inputs are one list, which closes up when an item is taken out.
pub const LIST_OPS: [&str; 4] = ["Concat", "Max", "Min", "Sum"];

/// A node is given by [`node_key`], which other edits leave alone. Values and types are given as text.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Edit {
    /// Imports the op's domain too, if the model has imports and lacks that one.
    AddNode {
        domain: String,
        op_type: String,
        attributes: Vec<(String, String)>,
        inputs: usize,
        outputs: Vec<String>,
    },
    /// Its readers are left unconnected, and its results stop being outputs.
    RemoveNode(String),
    /// An empty name disconnects. A node that would then come before its input is moved.
    Connect {
        node: String,
        input: usize,
        value: String,
    },
    /// Gives one input a constant list of integers, and leaves alone any other op that reads the
    /// same constant. A new constant is named after `stem`.
    SetSizes {
        node: String,
        input: usize,
        stem: String,
        elements: String,
    },
    /// No value removes the attribute.
    SetAttribute {
        node: String,
        name: String,
        value: Option<String>,
    },
    /// Adds an input, or changes its type.
    SetInput {
        name: String,
        ty: String,
    },
    /// Adds a constant, or replaces it. Its elements are values, never bit patterns.
    SetConstant {
        name: String,
        ty: String,
        elements: String,
    },
    /// Changes a constant's values.
    Refill {
        name: String,
        elements: String,
    },
    /// Changes part of the type of an input, or of a constant, whose elements repeat to fill it.
    Retype {
        name: String,
        dtype: Option<String>,
        shape: Option<String>,
    },
    /// Removes an input or a constant, and leaves its readers unconnected.
    RemoveSource(String),
    /// Adds an output, or changes its declared type, which may be empty.
    SetOutput {
        name: String,
        ty: String,
    },
    RemoveOutput(String),
    /// Of an input, a constant or a result.
    Rename {
        old: String,
        new: String,
    },
}

/// The name of a node's first result, or nothing if it has none.
pub fn node_key(outputs: &[String]) -> &str {
    outputs.iter().find(|name| !name.is_empty()).map_or("", String::as_str)
}

/// `stem`, or `stem` with the first number that makes it free.
pub fn free_name(stem: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let numbered = (2..).map(|number| format!("{stem}{number}"));
    std::iter::once(stem.into()).chain(numbered).find(|name| !is_taken(name)).unwrap_or_default()
}

/// The files in which a text says that its weights are, whether or not it can be read.
pub fn named_files(text: &str) -> BTreeSet<String> {
    let mut cursor = Cursor::new(text);
    let mut files = BTreeSet::new();
    while cursor.next.kind != Kind::End {
        if cursor.take().text.trim_matches('"') == "location" && cursor.eat(":") {
            files.insert(cursor.take().unquoted());
        }
    }
    files
}

/// `8x64` is two sizes, but `max` is one.
fn numbers_or_name(word: &str) -> Vec<&str> {
    let parts: Vec<_> = word.split(['x', 'X', ' ']).filter(|part| !part.is_empty()).collect();
    let are_numbers = parts.len() > 1 && parts.iter().all(|part| part.parse::<u64>().is_ok());
    if are_numbers { parts } else { vec![word] }
}

/// An element type and its sizes, however they are set apart.
fn written_type(dtype: &str, shape: &str) -> String {
    let sizes = shape.split([',', '×', '[', ']', '(', ')']).map(str::trim);
    let sizes = joined(sizes.flat_map(numbers_or_name).filter(|size| !size.is_empty()), ", ");
    let dtype = if dtype.is_empty() { "float" } else { dtype };
    if sizes.is_empty() { dtype.into() } else { format!("{dtype}[{sizes}]") }
}

/// The text after an edit. It is refused if the text cannot be read, before or after.
pub fn apply(text: &str, edit: &Edit) -> Result<String> {
    if torchscript::is_torchscript(text) {
        let Edit::Retype { name, dtype: Some(dtype), shape: Some(shape) } = edit else {
            return Err(error!("TorchScript can be edited only as text"));
        };
        let input = declaration("x", &written_type(dtype, shape));
        let editor = Editor::new(format!("g ({input}) => () {{}}"))?;
        let fact = editor.graph().inputs.first().map(|input| input.fact.clone());
        return torchscript::with_input_type(text, name, &fact.unwrap_or_default());
    }
    let mut editor =
        Editor::new(text.into()).map_err(|fault| fault.with_hint("mend the text first"))?;
    editor.apply(edit)?;
    Ok(editor.text)
}

struct Editor {
    text: String,
    parsed: Parsed,
}

fn spans<T>(items: &[T], span: impl Fn(&T) -> Option<Span>) -> Vec<Span> {
    items.iter().filter_map(span).collect()
}

impl Editor {
    fn new(text: String) -> Result<Self> {
        let parsed = read_outline(&text);
        match parsed.diagnostics.iter().find(|diagnostic| diagnostic.is_error()) {
            Some(fault) => Err(fault.clone()),
            None => Ok(Self { text, parsed }),
        }
    }

    /// Makes some replacements, which must not overlap, and reads the text again.
    fn replace(&mut self, mut changes: Vec<(Span, String)>) -> Result<()> {
        let mut text = self.text.clone();
        changes.compact_sort_by_key(|(span, _)| std::cmp::Reverse(span.start));
        changes.iter().for_each(|(span, new)| text.replace_range(span.range(), new));
        *self = Self::new(text)?;
        Ok(())
    }

    fn insert(&mut self, at: usize, new: String) -> Result<()> {
        self.replace(vec![((at..at).into(), new)])
    }

    fn graph(&self) -> &Graph {
        &self.parsed.model.graph
    }

    fn find_node(&self, key: &str) -> Result<usize> {
        let nodes = &self.graph().nodes;
        let mut found = (0..nodes.len()).filter(|&index| node_key(&nodes[index].outputs) == key);
        match (found.next(), found.next()) {
            (Some(index), None) => Ok(index),
            (None, _) => Err(error!("no op makes `{key}` any more")),
            _ => Err(error!("several ops make `{key}`").with_hint("mend the text first")),
        }
    }

    fn apply(&mut self, edit: &Edit) -> Result<()> {
        match edit {
            Edit::AddNode { domain, op_type, attributes, inputs, outputs } => {
                let listed = attributes.iter().map(|(name, value)| format!("{name} = {value}"));
                let listed = joined(listed, ", ");
                let attributes = if listed.is_empty() { listed } else { format!(" <{listed}>") };
                let dot = if domain.is_empty() { "" } else { "." };
                let outputs = joined(outputs.iter().map(|name| print_name(name)), ", ");
                let inputs = vec!["\"\""; *inputs].join(", ");
                self.add_node(&format!(
                    "{outputs} = {domain}{dot}{op_type}{attributes} ({inputs})"
                ))?;
                self.import(domain)
            }
            Edit::RemoveNode(node) => {
                let node = self.find_node(node)?;
                let results = self.graph().nodes[node].outputs.clone();
                self.replace(vec![(self.node_extent(node), String::new())])?;
                results
                    .iter()
                    .filter(|name| !name.is_empty())
                    .try_for_each(|name| self.forget(name))
            }
            Edit::Connect { node, input, value } => {
                self.connect(self.find_node(node)?, *input, value)
            }
            Edit::SetSizes { node, input, stem, elements } => {
                self.set_sizes(self.find_node(node)?, *input, stem, elements)
            }
            Edit::SetAttribute { node, name, value } => {
                self.set_attribute(self.find_node(node)?, name, value.as_deref())
            }
            Edit::SetInput { name, ty } => self.set_input(name, Some(declaration(name, ty))),
            Edit::SetConstant { name, ty, elements } => self.set_constant(name, ty, elements),
            Edit::Refill { name, elements } => {
                self.set_constant(name, &self.type_of(name)?, elements)
            }
            Edit::Retype { name, dtype, shape } => {
                self.retype(name, dtype.as_deref(), shape.as_deref())
            }
            Edit::RemoveSource(name) => {
                if let Some(list) = self.parsed.places.constants {
                    let entries = self.parsed.places.entries.clone();
                    self.set_item(list, &entries, self.entry_of(name), None)?;
                }
                self.set_input(name, None)?;
                self.forget(name)
            }
            Edit::SetOutput { name, ty } => self.set_output(name, Some(declaration(name, ty))),
            Edit::Rename { old, new } => self.rename(old, new),
            Edit::RemoveOutput(name) => self.set_output(name, None),
        }
    }

    fn set_input(&mut self, name: &str, new: Option<String>) -> Result<()> {
        let inputs = &self.graph().inputs;
        let index = inputs.iter().position(|input| input.name == name);
        self.set_item(self.parsed.places.inputs, &spans(inputs, |input| input.span), index, new)
    }

    fn set_output(&mut self, name: &str, new: Option<String>) -> Result<()> {
        let outputs = &self.graph().outputs;
        let index = outputs.iter().position(|output| output.name == name);
        self.set_item(self.parsed.places.outputs, &spans(outputs, |output| output.span), index, new)
    }

    fn add_node(&mut self, node: &str) -> Result<()> {
        let close = self.parsed.places.body.end - 1;
        if self.begins_line(close) {
            self.insert(self.line_start(close), format!("  {node}\n"))
        } else {
            self.insert(close, format!("\n  {node}\n"))
        }
    }

    fn import(&mut self, domain: &str) -> Result<()> {
        let opsets = &self.parsed.model.opsets;
        let is_known = domain.is_empty() || opsets.iter().any(|(known, _)| known == domain);
        let Some(list) = self.parsed.places.opsets.filter(|_| !is_known) else { return Ok(()) };
        let comma = if opsets.is_empty() { "" } else { ", " };
        self.insert(list.end - 1, format!("{comma}\"{domain}\" : 1"))
    }

    fn connect(&mut self, node: usize, input: usize, value: &str) -> Result<()> {
        let places = self.parsed.places.nodes[node].clone();
        let count = places.input_names.len();
        let is_last = input + 1 >= count && input > 0;
        let goes = value.is_empty() && (is_last || closes_up(&self.graph().nodes[node]));
        let padding = "\"\", ".repeat(input.saturating_sub(count));
        let new = (!goes).then(|| format!("{padding}{}", print_name(value)));
        self.set_item(places.inputs, &places.input_names, (input < count).then_some(input), new)?;
        self.restore_order(node, value)
    }

    fn set_attribute(&mut self, node: usize, name: &str, value: Option<&str>) -> Result<()> {
        let attributes = &self.graph().nodes[node].attributes;
        let index = attributes.iter().position(|attribute| attribute.name == name);
        let places = &self.parsed.places.nodes[node];
        match (places.attributes, value.map(|value| format!("{name} = {value}"))) {
            (None, None) => Ok(()),
            (None, Some(new)) => self.insert(places.inputs.start, format!("<{new}> ")),
            (Some(list), None) if index.is_some() && attributes.len() == 1 => {
                let end = list.end + usize::from(self.text[list.end..].starts_with(' '));
                self.replace(vec![((list.start..end).into(), String::new())])
            }
            (Some(list), new) => {
                self.set_item(list, &spans(attributes, |attribute| attribute.span), index, new)
            }
        }
    }

    /// Removes every use of a value that is gone.
    fn forget(&mut self, value: &str) -> Result<()> {
        for index in 0..self.graph().nodes.len() {
            while closes_up(&self.graph().nodes[index])
                && let Some(input) =
                    self.graph().nodes[index].inputs.iter().position(|name| name == value)
            {
                self.connect(index, input, "")?;
            }
        }
        let mut blanks = Vec::new();
        for (node, places) in self.graph().nodes.iter().zip(&self.parsed.places.nodes) {
            let uses =
                node.inputs.iter().zip(&places.input_names).filter(|(name, _)| *name == value);
            blanks.extend(uses.map(|(_, &span)| (span, print_name(""))));
        }
        self.replace(blanks)?;
        self.set_output(value, None)
    }

    /// If `value` is defined after `reader`, moves its node up, with those that it needs.
    fn restore_order(&mut self, reader: usize, value: &str) -> Result<()> {
        let nodes = &self.graph().nodes;
        let mut needed = BTreeSet::from([value]);
        let mut moved = Vec::new();
        for (index, node) in nodes.iter().enumerate().skip(reader).rev() {
            if node.outputs.iter().any(|name| !name.is_empty() && needed.contains(name.as_str())) {
                if index == reader {
                    return Err(error!("`{value}` depends on this op, so that would make a cycle"));
                }
                needed.extend(node.reads());
                moved.push(self.with_comments_above(self.node_extent(index)));
            }
        }
        let line = |span: &Span| format!("{}\n", self.text[span.range()].trim_end_matches('\n'));
        let lines = moved.iter().rev().map(line).collect();
        let at = self.with_comments_above(self.node_extent(reader)).start;
        let removals = moved.into_iter().map(|span| (span, String::new()));
        self.replace(removals.chain([((at..at).into(), lines)]).collect())
    }

    fn node_extent(&self, node: usize) -> Span {
        let span = self.graph().nodes[node].span.unwrap_or_default();
        self.own_lines(span).unwrap_or(span)
    }
}

fn closes_up(node: &Node) -> bool {
    LIST_OPS.contains(&node.op_type.as_str()) && node.inputs.len() > 1
}
