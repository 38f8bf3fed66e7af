//! A project as far as it goes without a target: its model, inputs, shapes and rewritten graph.

use super::codelets::Codelets;
use crate::answer::Lack;
use crate::ask::Project;
use std::collections::BTreeMap;
use std::rc::Rc;
use tilescope::images::Preparation;
use tilescope::project::{Attachments, Loaded, Readers};
use tilescope::{Diagnostic, Inputs, Options, Refusal, Result, Settings};
use tilescope_core::graph::Graph;
use tilescope_core::graph::model::Model;
use tilescope_core::numeric::Array;
use tilescope_core::session;

pub struct Document {
    pub model: Model,
    pub codelets: Rc<Codelets>,
    pub options: Options,
    pub inputs: Inputs,
    /// Every shape that can be known, even with faults.
    pub shapes: Graph,
    /// With a value for each of its inputs. Absent if there is an error.
    pub rewritten: Option<(Graph, Vec<Array>)>,
    pub diagnostics: Vec<Diagnostic>,
    pub file_sizes: BTreeMap<String, (usize, String)>,
    /// The inputs that need values and have none, which is an error.
    pub unfed: Vec<String>,
    /// With one, it is planned but never run, and `rewritten` has no values.
    pub lack: Option<Lack>,
    /// The inputs that images fill.
    pub images: BTreeMap<String, Preparation>,
}

/// The project without the settings that only a plan depends on.
pub fn before_target(project: &Project) -> Project {
    let mut project = project.clone();
    let settings = &mut project.settings;
    // A pipeline's stages are balanced on the machine itself.
    if settings.pipeline <= 1 {
        let usual = Settings::default();
        settings.target = usual.target;
        settings.tiles = usual.tiles;
        settings.ipus = usual.ipus;
        settings.partials = usual.partials;
        settings.available_memory = usual.available_memory;
        settings.choices = usual.choices;
    }
    project
}

fn lack(project: &Project, model: &Model, options: &Options, inputs: &Inputs) -> Option<Lack> {
    let absent = project.absent_files();
    if !absent.is_empty() {
        return Some(Lack::Files(absent));
    }
    let mut names = model.graph.inputs.iter().map(|input| &input.name);
    let is_sketch = names.any(|name| options.is_weight(name) && !inputs.contains_key(name));
    (is_sketch && !project.settings.random_inputs).then_some(Lack::Weights)
}

impl Document {
    /// Those that it was read with, for the machine and the choices of some settings.
    pub fn options_for(&self, settings: &Settings) -> Result<Options> {
        let mut options = settings.options()?;
        options.dims = self.options.dims.clone();
        options.random_inputs = self.options.random_inputs;
        Ok(options)
    }

    pub fn read(
        project: &Project,
        codelets: Rc<Codelets>,
        readers: Readers,
        files: &Attachments,
    ) -> Self {
        let registry = &codelets.registry;
        let options = before_target(project).settings.options().unwrap_or_default();
        let Loaded { model, options, inputs, shapes, file_sizes, mut diagnostics } =
            project.load(readers, registry, options, files);
        diagnostics.extend(codelets.diagnostics.clone());
        let is_readable = !diagnostics.iter().any(Diagnostic::is_error);
        let lack = lack(project, &model, &options, &inputs);
        // What follows from a text that cannot be read would only mislead.
        let rewritten = is_readable.then(|| {
            let (graph, warnings) = session::rewrite(&model, registry, &options, &inputs)?;
            let values = match lack {
                Some(_) => Vec::new(),
                None => session::input_values(&graph, &inputs, options.overflow)?,
            };
            diagnostics.extend(warnings);
            Ok::<_, Refusal>((graph, values))
        });
        let rewritten = rewritten
            .and_then(|outcome| outcome.map_err(|refusal| diagnostics.extend(refusal.0)).ok());
        let mut unfed = Vec::new();
        if let Some((graph, _)) =
            rewritten.as_ref().filter(|_| !options.random_inputs && lack.is_none())
        {
            let own = &graph.inputs[..graph.inputs.len() - graph.seeds];
            let names = own.iter().map(|&id| &graph[id].name);
            unfed.extend(names.filter(|name| !inputs.contains_key(*name)).cloned());
        }
        let is_sound = unfed.is_empty() && !diagnostics.iter().any(Diagnostic::is_error);
        let rewritten = rewritten.filter(|_| is_sound);
        let feeds = project.inputs.iter();
        let images =
            feeds.filter_map(|(name, feed)| Some((name.clone(), feed.preparation()?.clone())));
        let images = images.collect();
        Self {
            model,
            codelets,
            options,
            inputs,
            shapes,
            rewritten,
            diagnostics,
            file_sizes,
            unfed,
            lack,
            images,
        }
    }
}
