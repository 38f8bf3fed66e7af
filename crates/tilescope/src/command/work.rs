//! Gathers what a job's files and flags name: a model or a project, its C++ and its inputs.

use crate::arguments::Job;
use crate::context::Context;
use crate::{codelets, files};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use std::path::Path;
use tilescope::gallery::{ARCHITECTURES, Architecture};
use tilescope::images::{self, Fit, Preparation};
use tilescope::project::{Attachments, Loaded, Project, Readers, Stored, extension, is_image};
use tilescope::{Choices, Diagnostic, Inputs, Options, Refusal, Settings};
use tilescope_codelet::Library;
use tilescope_core::diagnostic::joined;
use tilescope_core::graph::Registry;
use tilescope_core::graph::model::Model;
use tilescope_core::session::infer_shapes;
use tilescope_formats::{decode_text, npy, npz};

pub struct Work {
    pub model: Model,
    pub registry: Registry,
    /// As they were given. The options have any sizes that files fix, and the choices.
    pub settings: Settings,
    pub options: Options,
    pub inputs: Inputs,
    /// What it was read from, unless that is a model's own file.
    pub project: Option<(Project, Attachments)>,
}

/// The page's view of a project, which the command has no use for.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(from = "IgnoredAny")]
struct Unread;

impl From<IgnoredAny> for Unread {
    fn from(_: IgnoredAny) -> Self {
        Self
    }
}

pub fn gather(job: &Job, needs_values: bool, context: &mut Context) -> Result<Work, Refusal> {
    context.path = job.model.display().to_string();
    let mut work = if let Some(name) = context.path.strip_prefix("gallery:") {
        let architecture = architecture(name)?;
        from_project(job, architecture.project(architecture.sizes)?, Attachments::new(), context)
    } else if extension(&context.path) == "tilescope" {
        let named = |fault: Diagnostic| fault.about(job.model.display());
        let (Stored { project, .. }, files) =
            Stored::<Unread>::from_file(&context.reader.read(&job.model)?).map_err(named)?;
        from_project(job, project, files, context)
    } else {
        from_model(job, needs_values, context)
    }?;
    for path in &job.inputs {
        let named = |fault: Diagnostic| fault.about(path.display());
        let mut strings = Vec::new();
        work.inputs
            .extend(npz::read_noting(&context.reader.read(path)?, &mut strings).map_err(named)?);
        for name in strings {
            let is_input = work.model.graph.inputs.iter().any(|input| input.name == name);
            let message = format!("the array `{name}` holds strings or objects, not numbers");
            let note = if is_input {
                Diagnostic::error(message)
            } else {
                Diagnostic::warning(message + ", so it is passed over")
            };
            context.accept(&[named(note)])?;
        }
    }

    let (photos, arrays): (Vec<_>, Vec<_>) =
        job.input.iter().partition(|(_, path)| is_image(&path.to_string_lossy()));
    for (name, path) in arrays {
        work.inputs.insert(
            name.clone(),
            npy::read(&context.reader.read(path)?).map_err(|fault| fault.about(path.display()))?,
        );
    }
    if photos.is_empty() && job.preparation != Preparation::default() {
        let warning = "the --image options do nothing without an image in --input";
        context.warnings.push(Diagnostic::warning(warning));
    }
    for (name, path) in photos {
        take_image(&mut work, name, path, &job.preparation, context)?;
    }
    if let Some(path) = &job.choices {
        let table: Choices = serde_json::from_str(&decode_text(&context.reader.read(path)?))
            .map_err(|fault| {
                tilescope::error!("{}: {fault}", path.display())
                    .with_hint("it must hold all or part of a report's `choices`")
            })?;
        work.options.choices.extend(table);
    }
    let given = job.flags.over(Settings::default());
    if !work.options.half && (given.normce || !given.keep_float.is_empty()) {
        context
            .warnings
            .push(Diagnostic::warning("--normce and --keep-float do nothing without --half"));
    }
    Ok(work)
}

/// Fills an input, at the sizes that the options and the other inputs give it, and says how.
fn take_image(
    work: &mut Work,
    name: &str,
    path: &Path,
    preparation: &Preparation,
    context: &mut Context,
) -> Result<(), Diagnostic> {
    work.inputs.remove(name);
    let shapes = infer_shapes(&work.model, &work.registry, &work.options, &work.inputs).0;
    let declared = work.model.graph.inputs.iter().find(|input| input.name == name);
    let inferred =
        declared.map(|input| shapes.find(name).map_or(&input.fact, |id| &shapes[id].fact));
    // The plan refuses a name that is no input's, and lists those that are.
    let fact = inferred.cloned().unwrap_or_default();
    let named =
        |fault: Diagnostic| fault.about(format!("the value of `{name}`: {}", path.display()));
    let values = images::read(&context.reader.read(path)?, preparation, &fact).map_err(named)?;
    let (ty, axes) = images::input_type(&fact)?;
    let scaling = preparation.scaling(ty.dtype, axes.channel_count(&ty.shape))?;
    let fit = if preparation.fit == Fit::Crop { "cropped and resized" } else { "stretched" };
    let order = if preparation.bgr { ", blue first" } else { "" };
    context.print(&[format!("image     {name}: {fit} to {ty}{order}; {scaling}")]);
    work.inputs.insert(name.into(), values);
    Ok(())
}

fn registry(job: &Job, library: Library, context: &mut Context) -> Result<Registry, Refusal> {
    let library = codelets::compile(&context.reader, library, &job.codelets, &job.preprocessing)?;
    context.accept(&library.diagnostics)?;
    Ok(tilescope::registry(library))
}

fn from_model(job: &Job, needs_values: bool, context: &mut Context) -> Result<Work, Refusal> {
    let settings = job.flags.over(Settings::default());
    let options = settings.options()?;
    let source = files::read_model(&context.reader, &job.model, needs_values, &mut context.text)?;
    context.accept(&source.warnings)?;
    Ok(Work {
        model: source.model.0,
        registry: registry(job, Library::default(), context)?,
        settings,
        options,
        inputs: Inputs::new(),
        project: None,
    })
}

fn architecture(name: &str) -> Result<&'static Architecture, Diagnostic> {
    Architecture::named(name).ok_or_else(|| {
        let names = ARCHITECTURES.iter().map(|own| own.name.to_lowercase().replace(' ', "-"));
        tilescope::error!("the gallery has no `{name}`")
            .with_hint(format!("it has {}", joined(names, ", ")))
    })
}

fn from_project(
    job: &Job,
    mut project: Project,
    files: Attachments,
    context: &mut Context,
) -> Result<Work, Refusal> {
    context.text.clone_from(&project.text);
    project.flags += &job.preprocessing.flags();
    let registry = registry(job, project.library(&files), context)?;
    let settings = job.flags.over(project.settings.clone());
    let options = settings.options()?;
    let Loaded { model, mut options, inputs, diagnostics, .. } =
        project.load(Readers::ALL, &registry, options, &files);
    // A project may keep sizes that it no longer uses, but one that is typed here must exist.
    options.dims.extend(job.flags.over(Settings::default()).dims);
    context.accept(&diagnostics)?;
    Ok(Work { model, registry, settings, options, inputs, project: Some((project, files)) })
}
