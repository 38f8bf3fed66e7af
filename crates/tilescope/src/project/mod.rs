//! What a user has made in the page, and how it becomes a model with inputs, for the page and the command alike.

mod bare;
mod feed;
mod names;
mod numerals;
mod readers;
mod stored;
mod usage;

pub use bare::{BARE_CONTENTS, WHOLE_CONTENTS};
pub use feed::{Feed, read_arrays};
pub use names::{extension, is_cpp, is_header, is_image, is_table, is_tokenizer};
pub use readers::Readers;
pub use stored::{LINK_MARK, Stored, VERSION, is_shipped, require_version};
use tilescope_core::graph::seeded_output;
pub use usage::{Interface, Use};

use crate::{Diagnostic, Inputs, Options, Settings, error};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use tilescope_codelet::{self as codelet, Library};
use tilescope_core::graph::model::{Declaration, Model};
use tilescope_core::graph::{Dim, Fact, Graph, Registry};
use tilescope_core::numeric::DType;
use tilescope_core::session;
use tilescope_formats::{Bytes, OrAbsent, onnx_text, torchscript};

/// What messages call the text in the C++ tab.
pub const CODELETS_NAME: &str = "codelets.cpp";

/// The contents of a project's files, by name.
pub type Attachments = BTreeMap<String, Bytes>;

/// Its fields are part of the stored format.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Project {
    pub text: String,
    /// The C++ tab's text, and its `-D` and `-U` flags.
    pub codelets: String,
    pub flags: String,
    pub settings: Settings,
    /// An input that is not listed gets seeded random data.
    pub inputs: BTreeMap<String, Feed>,
    /// For each attachment's name: the key under which its bytes are kept.
    pub files: BTreeMap<String, String>,
}

/// As much of a project as can be read.
pub struct Loaded {
    pub model: Model,
    pub options: Options,
    pub inputs: Inputs,
    /// Every shape that can be known.
    pub shapes: Graph,
    /// The symbolic dimensions that files fix, each with its size and the input that has it.
    pub file_sizes: BTreeMap<String, (usize, String)>,
    pub diagnostics: Vec<Diagnostic>,
}

/// The names of the symbolic dimensions of a model's inputs.
pub fn symbols(model: &Model) -> BTreeSet<String> {
    let dims = model.graph.inputs.iter().flat_map(|input| input.fact.shape.iter().flatten());
    dims.filter_map(|dim| dim.as_symbol().map(String::from)).collect()
}

/// An input's, or for a gradient's seed, its output's.
fn declaration<'a>(model: &'a Model, name: &str, options: &Options) -> Option<&'a Declaration> {
    let seeded = seeded_output(name).filter(|_| options.gradients);
    let input = model.graph.inputs.iter().find(|input| input.name == name);
    input.or_else(|| model.graph.outputs.iter().find(|output| Some(output.name.as_str()) == seeded))
}

/// A generator makes the values of all a pipeline's micro-batches at once.
fn hold_micro_batches(fact: &mut Fact, count: usize) {
    if let Some(Dim::Known(size)) = fact.shape.iter_mut().flatten().next() {
        *size = size.saturating_mul(count as i64);
    }
}

fn sizes_in(model: &Model, inputs: &Inputs) -> BTreeMap<String, (usize, String)> {
    let mut sizes = BTreeMap::new();
    for input in &model.graph.inputs {
        let Some(values) = inputs.get(&input.name) else { continue };
        for (dim, &size) in input.fact.shape.iter().flatten().zip(values.shape()) {
            sizes.extend(dim.as_symbol().map(|name| (name.into(), (size, input.name.clone()))));
        }
    }
    sizes
}

impl Project {
    pub fn needs_compiler(&self) -> bool {
        !self.codelets.is_empty() || self.text.contains("TileMap")
    }

    /// Each flag as one word.
    pub fn flags(&self) -> Vec<String> {
        self.flags
            .replace("-D ", "-D")
            .replace("-U ", "-U")
            .split_whitespace()
            .map(String::from)
            .collect()
    }

    /// Compiles the tab's text and any attached C++ files, with the attached headers.
    pub fn library(&self, files: &Attachments) -> Library {
        let texts = |is_wanted: fn(&str) -> bool| -> BTreeMap<_, _> {
            let wanted = files.iter().filter(|(name, _)| is_wanted(name));
            wanted
                .map(|(name, bytes)| (name.clone(), String::from_utf8_lossy(bytes).into_owned()))
                .collect()
        };
        let mut library = Library::default();
        let mut settings = codelet::Settings::default();
        let headers = texts(is_header);
        for flag in self.flags() {
            match flag.split_at_checked(2) {
                Some(("-D", name)) => settings.define.push(name.into()),
                Some(("-U", name)) => settings.undefine.push(name.into()),
                _ => library.diagnostics.push(
                    error!("the flag `{flag}` is not known")
                        .with_hint("the flags are -DNAME, -DNAME=VALUE and -UNAME"),
                ),
            }
        }
        if !self.codelets.is_empty() {
            library.add(CODELETS_NAME, &self.codelets, &settings, &headers);
        }
        texts(is_cpp).iter().for_each(|(name, text)| library.add(name, text, &settings, &headers));
        library
    }

    /// Whether an input that has no feed gets random values. Once files give some inputs, one that
    /// they lack is more likely a mistake.
    pub fn fills_in_inputs(&self) -> bool {
        self.settings.random_inputs || self.inputs.values().all(|feed| feed.file().is_none())
    }

    pub fn load(
        &self,
        readers: Readers,
        registry: &Registry,
        mut options: Options,
        files: &Attachments,
    ) -> Loaded {
        let (model, mut diagnostics) = self.model(readers, files);
        let symbols = symbols(&model);
        options.dims.retain(|name, _| symbols.contains(name));
        options.random_inputs |= self.fills_in_inputs();

        let mut inputs = Inputs::new();
        let mut shapes = Graph::default();
        let mut file_sizes = BTreeMap::new();
        let mut generated = 0;
        // Arrays come first, as their shapes fix dimensions. Images settle those that are still
        // open, and generators need them all.
        let round_of = |feed: &Feed| match feed {
            Feed::File(_) | Feed::Array { .. } => 0,
            Feed::Image { .. } => 1,
            _ => 2,
        };
        for round in 0..3 {
            let feeds = self.inputs.iter().filter(|(_, feed)| round_of(feed) == round);
            if round > 0 && feeds.clone().next().is_none() {
                continue;
            }
            let streamed = session::streamed_inputs(&model, &options, &inputs);
            for (name, feed) in feeds {
                let Some(declared) = declaration(&model, name, &options) else { continue };
                let inferred = shapes.find(&declared.name).map(|id| &shapes[id].fact);
                let mut fact = inferred.unwrap_or(&declared.fact).clone();
                if round == 2 && (streamed.contains(&name.as_str()) || *name != declared.name) {
                    hold_micro_batches(&mut fact, options.pipeline);
                }
                generated += fact.concrete().map_or(0, |ty| ty.bytes() as u64);
                let values =
                    tilescope_core::limits::require_host_room("holding the inputs", generated)
                        .and_then(|()| feed.values(name, &fact, files, readers));
                match values {
                    Ok(values) => inputs.extend(values.map(|values| (name.clone(), values))),
                    Err(fault) => diagnostics
                        .push(fault.about(format!("the value of `{name}`")).at(declared.span)),
                }
            }
            if round == 0 {
                file_sizes = sizes_in(&model, &inputs);
                options.dims.retain(|name, _| !file_sizes.contains_key(name));
            }
            shapes = session::infer_shapes(&model, registry, &options, &inputs).0;
        }
        Loaded { model, options, inputs, shapes, file_sizes, diagnostics }
    }

    /// Scripted text seldom says what its tensors are, so those with no file get a type to start from.
    fn model(&self, readers: Readers, files: &Attachments) -> (Model, Vec<Diagnostic>) {
        if !torchscript::is_torchscript(&self.text) {
            let parsed = onnx_text::read(&self.text, &OrAbsent(files));
            return (parsed.model, parsed.diagnostics);
        }
        let mut model = match (readers.script)(&self.text) {
            Ok(model) => model,
            Err(fault) => return (Model::default(), vec![fault]),
        };
        let mut warnings = Vec::new();
        for input in &mut model.graph.inputs {
            let has_file = self.inputs.get(&input.name).and_then(Feed::file).is_some();
            if input.fact.concrete().is_none() && !has_file {
                let dims = input.fact.shape.clone().unwrap_or(vec![Dim::Unknown; 2]);
                let dims: Vec<_> =
                    dims.iter().map(|dim| Dim::Known(dim.known().unwrap_or(4))).collect();
                input.fact = Fact::new(input.fact.dtype.unwrap_or(DType::F32), dims);
                let message = format!(
                    "the text does not give the type of `{}`, so it is taken to be {}",
                    input.name, input.fact
                );
                let hint = "set it under Inputs, or drop an .npz file of the inputs";
                warnings.push(Diagnostic::warning(message).with_hint(hint).at(input.span));
            }
        }
        (model, warnings)
    }
}
