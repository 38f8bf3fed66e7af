//! What a project uses. Nothing else is put in a file or a link.

use super::{Project, is_cpp, is_header, is_tokenizer};
use std::collections::BTreeMap;
use std::fmt;
use tilescope_core::diagnostic::joined;
use tilescope_core::graph::model::Declaration;
use tilescope_core::graph::seeded_output;
use tilescope_formats::onnx_text::edit::named_files;
use tilescope_formats::{declared_inputs, onnx_text, torchscript};

/// What a model's text says that it takes and gives.
#[derive(Clone, Debug, Default)]
pub struct Interface {
    pub name: String,
    pub inputs: Vec<Declaration>,
    /// A script's are known only once it is converted.
    outputs: Option<Vec<String>>,
    pub is_script: bool,
}

impl Interface {
    /// Nothing, while the text cannot be read.
    pub fn of(text: &str) -> Option<Self> {
        if torchscript::is_torchscript(text) {
            let inputs = declared_inputs(text);
            let is_read = !inputs.is_empty() || text.contains("graph()");
            return is_read.then(|| Self {
                name: "graph".into(),
                inputs,
                outputs: None,
                is_script: true,
            });
        }
        let parsed = onnx_text::read_outline(text);
        let graph = (!parsed.has_errors()).then_some(parsed.model.graph)?;
        let outputs = Some(graph.outputs.into_iter().map(|output| output.name).collect());
        Some(Self { name: graph.name, inputs: graph.inputs, outputs, is_script: false })
    }

    pub fn input(&self, name: &str) -> Option<&Declaration> {
        self.inputs.iter().find(|input| input.name == name)
    }

    /// Whether a name is an input's, or that of the seed of an output's gradient.
    pub fn takes(&self, name: &str) -> bool {
        let is_output =
            |name: &str| self.outputs.as_ref().is_none_or(|all| all.iter().any(|own| own == name));
        self.input(name).is_some() || seeded_output(name).is_some_and(is_output)
    }

    fn has_symbol(&self, name: &str) -> bool {
        let mut dims = self.inputs.iter().flat_map(|input| input.fact.shape.iter().flatten());
        dims.any(|dim| dim.as_symbol() == Some(name))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Use {
    /// Of these inputs.
    Values(Vec<String>),
    Weights,
    Code,
    Tokenizer,
}

impl fmt::Display for Use {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Values(inputs) => {
                let names = inputs.iter().map(|name| format!("`{name}`"));
                write!(f, "the whole file, for the values of {}", joined(names, ", "))
            }
            Self::Weights => f.write_str("the whole file, for the model's weights"),
            Self::Code => f.write_str("C++"),
            Self::Tokenizer => f.write_str("the tokenizer, for Decode"),
        }
    }
}

/// Whether a path in a model's text means an attached file, which may have lost its folder.
fn leads_to(path: &str, file: &str) -> bool {
    path == file || path.rsplit('/').next() == Some(file)
}

impl Project {
    /// Whether a run would read the feed of this name. While the text cannot be read, any might.
    fn reads_feed(&self, name: &str, interface: Option<&Interface>) -> bool {
        interface.is_none_or(|interface| {
            interface.input(name).is_some() || (self.settings.grad && interface.takes(name))
        })
    }

    /// The files that are in use, by name.
    pub fn uses(&self) -> BTreeMap<&str, Use> {
        if self.files.is_empty() {
            return BTreeMap::new();
        }
        let interface = Interface::of(&self.text);
        let locations = named_files(&self.text);
        // What an attached file includes is not known here, so it may include any header.
        let is_compiled =
            |name: &String| is_cpp(name) || (is_header(name) && self.codelets.contains(name));
        let has_code = self.files.keys().any(is_compiled);
        let use_of = |file: &str| {
            let fed = self.inputs.iter().filter(|(name, feed)| {
                feed.file() == Some(file) && self.reads_feed(name, interface.as_ref())
            });
            let fed: Vec<_> = fed.map(|(name, _)| name.clone()).collect();
            if locations.iter().any(|path| leads_to(path, file)) {
                Some(Use::Weights)
            } else if is_tokenizer(file) {
                Some(Use::Tokenizer)
            } else if !fed.is_empty() {
                Some(Use::Values(fed))
            } else {
                (has_code && (is_cpp(file) || is_header(file))).then_some(Use::Code)
            }
        };
        self.files.keys().filter_map(|name| Some((name.as_str(), use_of(name)?))).collect()
    }

    /// The files of weights that its text names, and that it does not have.
    pub fn absent_files(&self) -> Vec<String> {
        let has = |path: &str| self.files.keys().any(|file| leads_to(path, file));
        named_files(&self.text).into_iter().filter(|path| !has(path)).collect()
    }

    /// It can still be planned.
    pub fn without_weights(&self) -> Self {
        let uses = self.uses();
        let mut bare = self.clone();
        bare.files.retain(|name, _| {
            !matches!(uses.get(name.as_str()), Some(Use::Weights | Use::Tokenizer))
        });
        bare
    }

    /// The inputs that it fed go back to their usual values.
    pub fn remove_file(&mut self, name: &str) {
        self.files.remove(name);
        self.inputs.retain(|_, feed| feed.file() != Some(name));
    }

    /// Without the files, feeds and sizes that nothing uses.
    pub fn trimmed(&self) -> Self {
        let interface = Interface::of(&self.text);
        let uses = self.uses();
        let mut trimmed = self.clone();
        trimmed.files.retain(|name, _| uses.contains_key(name.as_str()));
        trimmed.inputs.retain(|name, _| self.reads_feed(name, interface.as_ref()));
        if let Some(interface) = interface {
            trimmed.settings.dims.retain(|name, _| interface.has_symbol(name));
        }
        trimmed
    }
}
