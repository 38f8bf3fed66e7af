//! A project that can be handed to anyone: it has the plan, but no weights and no inputs' values.

use super::{Feed, Project, Use};
use crate::{Inputs, Result};
use tilescope_core::diagnostic::joined;
use tilescope_core::graph::Graph;
use tilescope_formats::onnx_text::edit::{self, Edit, MOST_KEPT_NUMBERS};
use tilescope_formats::{declared_inputs, torchscript};

/// What [`Project::bare`] leaves, in words.
pub const BARE_CONTENTS: &str = "It holds the model's graph, its small constants, its C++ and its settings, but no weights and no inputs' values.";
pub const WHOLE_CONTENTS: &str =
    "It holds the model with its weights, its inputs' values, its C++ and its settings.";

impl Project {
    /// `given` has the inputs' values, and `graph` was planned for them. Their shapes stay, and so do
    /// the few numbers that decide a shape.
    pub fn bare(&self, given: &Inputs, graph: &Graph) -> Result<Self> {
        let uses = self.uses();
        let mut bare = self.clone();
        bare.files.retain(|name, _| uses.get(name.as_str()) == Some(&Use::Code));
        bare.inputs.retain(|_, feed| feed.file().is_none() && !matches!(feed, Feed::Typed(_)));
        if !torchscript::is_torchscript(&self.text) {
            bare.text = edit::without_long_constants(&self.text);
        }
        let options = self.settings.options()?;
        for input in declared_inputs(&self.text) {
            let name = input.name;
            let Some(values) = given.get(&name).filter(|_| !bare.inputs.contains_key(&name)) else {
                continue;
            };
            let operand = graph.inputs.iter().find(|&&id| graph[id].name == name);
            let ty = operand.map_or(values.ty().clone(), |&id| graph.ty(id));
            let dims = input.fact.shape.iter().flatten();
            for (dim, &size) in dims.clone().zip(&ty.shape) {
                bare.settings.dims.extend(dim.as_symbol().map(|symbol| (symbol.into(), size)));
            }
            let is_declared = input.fact.dtype.is_some()
                && input.fact.shape.is_some()
                && dims.clone().all(|dim| dim.known().is_some() || dim.as_symbol().is_some());
            if !is_declared {
                let dtype = Some(ty.dtype.to_string());
                let shape = Some(joined(&ty.shape, ", "));
                bare.text =
                    edit::apply(&bare.text, &Edit::Retype { name: name.clone(), dtype, shape })?;
            }
            if operand.is_none() && !options.is_weight(&name) && values.len() <= MOST_KEPT_NUMBERS {
                bare.inputs.insert(name, Feed::Typed(joined(values.numbers(), ", ")));
            }
        }
        Ok(bare)
    }
}
