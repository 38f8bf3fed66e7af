//! Files that are dropped on the page, or given to one input.

use super::State;
use super::feeds::release_files;
use crate::answer::Opened;
use crate::ask::{Editor, Feed, Project};
use std::collections::BTreeSet;
use tilescope::Settings;
use tilescope::images::input_type;
use tilescope::project::{CODELETS_NAME, is_cpp, is_header, is_image, is_tokenizer};
use tilescope_core::diagnostic::joined;
use tilescope_core::graph::model::Declaration;
use tilescope_core::graph::{Fact, seeded_output};
use tilescope_core::numeric::{DType, TensorType};
use tilescope_formats::declared_inputs;

const KINDS: &str =
    ".onnx, .onnxtxt, .torchscript, .tilescope, .cpp, .hpp, .png, .jpg, .npy or .npz";

/// A file's name, its key, and what it is.
type Dropped = (String, String, Opened);

/// Gives some inputs their values from a file, each with the name of its array if that is not its
/// own. The file gets another name if one of its name feeds other inputs.
fn feed(project: &mut Project, name: &str, key: String, inputs: Vec<(String, Option<String>)>) {
    let before = project.clone();
    project.inputs.retain(|fed, _| inputs.iter().all(|(input, _)| input != fed));
    release_files(&before, project);
    let (stem, extension) = name.rsplit_once('.').unwrap_or((name, ""));
    let mut names =
        [name.into()].into_iter().chain((2..).map(|count| format!("{stem} ({count}).{extension}")));
    let file: String = names.find(|name| !project.files.contains_key(name)).unwrap_or_default();
    for (input, array) in inputs {
        let feed = match array {
            Some(name) => Feed::Array { file: file.clone(), name },
            None if is_image(&file) => {
                size_for_image(project, &input);
                // Another image for the same model needs the same scaling.
                let kept = before.inputs.get(&input).and_then(Feed::preparation);
                Feed::Image { file: file.clone(), preparation: kept.cloned().unwrap_or_default() }
            }
            None => Feed::File(file.clone()),
        };
        project.inputs.insert(input, feed);
        project.files.insert(file.clone(), key.clone());
    }
}

/// An open size is taken to be 1 until it is set, which would leave one pixel of an image.
fn size_for_image(project: &mut Project, input: &str) -> Option<()> {
    let fact = declared_inputs(&project.text).into_iter().find(|own| own.name == input)?.fact;
    let (usual, axes) = input_type(&fact).ok()?;
    let dims = fact.shape?;
    let sizes = &mut project.settings.dims;
    let is_set = |axis: usize| {
        dims[axis].as_symbol().and_then(|name| sizes.get(name)).is_some_and(|&size| size > 1)
    };
    if !is_set(axes.height) && !is_set(axes.width) {
        for axis in [axes.height, axes.width].into_iter().chain(axes.channels) {
            sizes.extend(dims[axis].as_symbol().map(|name| (name.into(), usual.shape[axis])));
        }
    }
    Some(())
}

/// The input that an image is for: the one that its file is named after, or else the only one of
/// an image's shape, with those of most axes first.
fn input_for_image(file: &str, inputs: &[Declaration]) -> Option<String> {
    let rank = |input: &Declaration| Some(input_type(&input.fact).ok()?.0.shape.len());
    let most = inputs.iter().filter_map(rank).max()?;
    let is_named =
        |input: &Declaration| file.rsplit_once('.').is_some_and(|own| own.0 == input.name);
    let likely = inputs.iter().filter(|input| is_named(input) || rank(input) == Some(most));
    input_for(file, None, &Vec::from_iter(likely.cloned()))
}

/// The input that a lone array is for: the one that its file is named after, or the only one that it fits.
fn input_for(file: &str, shape: Option<&[usize]>, inputs: &[Declaration]) -> Option<String> {
    let stem = file.rsplit_once('.').map_or(file, |(stem, _)| stem);
    let fact: Fact =
        shape.map(|shape| (&TensorType::new(DType::F32, shape)).into()).unwrap_or_default();
    let fitting: Vec<_> = inputs.iter().filter(|input| !input.fact.shape_differs(&fact)).collect();
    match fitting[..] {
        _ if is_input(stem, inputs) => Some(stem.into()),
        [only] => Some(only.name.clone()),
        _ => None,
    }
}

fn is_input(name: &str, inputs: &[Declaration]) -> bool {
    seeded_output(name).is_some() || inputs.iter().any(|input| input.name == name)
}

/// Takes a file that is no model into a project, and says what of it is not used.
fn take_file(
    project: &mut Project,
    (file, key, opened): Dropped,
    inputs: &[Declaration],
) -> Vec<String> {
    let mut strays = Vec::new();
    let mut fed = Vec::new();
    let unclear = || format!("it is not clear which input {file} is for: choose it under Inputs");
    match &opened {
        Opened::Table => match input_for(&file, None, inputs) {
            Some(input) => fed.push((input, None)),
            None => strays.push(unclear()),
        },
        Opened::Image => match input_for_image(&file, inputs) {
            Some(input) => fed.push((input, None)),
            None if inputs.iter().all(|input| input_type(&input.fact).is_err()) => strays.push(
                format!("no input has the shape of an image, such as [1, 3, 224, 224], for {file}"),
            ),
            None => strays.push(unclear()),
        },
        Opened::Arrays(arrays) => {
            for (array, shape) in arrays {
                match input_for(&file, Some(shape), inputs) {
                    Some(input) if array.is_empty() => fed.push((input, None)),
                    None if array.is_empty() => strays.push(unclear()),
                    _ if is_input(array, inputs) => fed.push((array.clone(), None)),
                    _ => strays
                        .push(format!("the model has no input `{array}` for that array of {file}")),
                }
            }
        }
        Opened::Tokenizer => {
            project.files.retain(|name, _| !is_tokenizer(name));
            project.files.insert(file, key);
            return strays;
        }
        Opened::Codelets(_) | Opened::Header => {
            project.files.insert(file, key);
            return strays;
        }
        // A model's own file is kept only if its weights are read from there.
        Opened::Model(_) | Opened::Other => {
            project.files.insert(file.clone(), key);
            if !project.uses().contains_key(file.as_str()) {
                project.files.remove(&file);
                strays.extend(match &opened {
                    Opened::Model(text) if *text == project.text => None,
                    Opened::Model(_) => Some(format!("{file} is a second model")),
                    _ => Some(format!("{file} is not an {KINDS} file, or a table of numbers")),
                });
            }
            return strays;
        }
    }
    feed(project, &file, key, fed);
    strays
}

/// Whether a model's file is the one whose weights a project lacks, and not just one of that name.
fn brings_weights(file: &str, text: &str, project: &Project) -> bool {
    let theirs: BTreeSet<_> = text.lines().collect();
    let mut weights = project.text.lines().filter(|line| line.contains("\"location\""));
    project.absent_files().iter().any(|absent| absent == file)
        && weights.all(|line| theirs.contains(line))
}

impl State {
    /// A project for a dropped model. It keeps the target, and C++ that may have been dropped first.
    fn project_for(&self, text: &str) -> Project {
        let old = &self.project;
        let mut settings = Settings::default();
        settings.target = old.settings.target.clone();
        let mut project = Project { text: text.into(), settings, ..Project::default() };
        if project.needs_compiler() {
            project.codelets = old.codelets.clone();
            project.flags = old.flags.clone();
            project.files = old.files.clone();
            project.files.retain(|name, _| is_cpp(name) || is_header(name));
        }
        project
    }

    pub(super) fn take_files(&mut self, mut files: Vec<Dropped>) {
        let fresh = files.iter().find_map(|(name, _, opened)| match opened {
            Opened::Model(text) if brings_weights(name, text, &self.project) => None,
            Opened::Model(text) => Some(self.project_for(text)),
            _ => None,
        });
        let has_model = fresh.is_some();
        let mut project = fresh.unwrap_or_else(|| (*self.project).clone());
        // One C++ file goes in the tab, and any others are compiled beside it.
        let is_code = |(.., opened): &Dropped| matches!(opened, Opened::Codelets(_));
        let in_tab =
            files.iter().position(|own| own.0 == CODELETS_NAME).or(files.iter().position(is_code));
        if let Some((.., Opened::Codelets(text))) = in_tab.map(|index| files.remove(index)) {
            project.codelets = text;
            project.files.retain(|name, _| !is_cpp(name));
            self.editor = Editor::Cpp;
        }
        let inputs = declared_inputs(&project.text);
        let strays: Vec<_> =
            files.into_iter().flat_map(|file| take_file(&mut project, file, &inputs)).collect();
        if has_model {
            let view = self.first_view(&project);
            self.open(project, view);
        } else {
            self.change_exactly(None, project);
        }
        self.asks_for_sizes = has_model;
        self.notice = (!strays.is_empty()).then(|| format!("Not used: {}.", joined(strays, "; ")));
    }

    /// Nothing but that input changes.
    pub(super) fn take_values(&mut self, files: Vec<Dropped>, input: &str) {
        let chosen = <[Dropped; 1]>::try_from(files).map_err(|_| "it takes one file".to_string());
        match chosen.and_then(|[file]| Ok((array_for(input, &file)?, file))) {
            Ok((array, (name, key, _))) => {
                let mut project = (*self.project).clone();
                feed(&mut project, &name, key, vec![(input.into(), array)]);
                self.change(None, project);
            }
            Err(cause) => self.notice = Some(format!("`{input}` is unchanged: {cause}.")),
        }
    }
}

/// The name of the file's array that is for an input, if that has to be said.
fn array_for(input: &str, (file, _, opened): &Dropped) -> Result<Option<String>, String> {
    match opened {
        Opened::Table | Opened::Image => Ok(None),
        Opened::Arrays(arrays) => match &arrays[..] {
            _ if arrays.iter().any(|(name, _)| name.is_empty() || name == input) => Ok(None),
            [(only, _)] => Ok(Some(only.clone())),
            _ => {
                let names =
                    joined(arrays.iter().take(8).map(|(name, _)| format!("`{name}`")), ", ");
                Err(format!("{file} has no array of that name, only {names}"))
            }
        },
        _ => Err(format!("{file} is not an .npy or .npz file, an image or a table of numbers")),
    }
}
