//! Keeps inputs' values, and their files, with the inputs that they were given to.

use crate::ask::{Feed, Project};
use tilescope::project::{Interface, is_shipped};
use tilescope_core::diagnostic::joined;
use tilescope_core::graph::Fact;

/// Whether the engine would refuse it for an input that has no values.
pub fn lacks_values(project: &Project, interface: Option<&Interface>) -> bool {
    let mut inputs = interface.iter().flat_map(|interface| &interface.inputs);
    !project.fills_in_inputs() && inputs.any(|input| !project.inputs.contains_key(&input.name))
}

/// Each old name with its new one. While a name is retyped, its type may be read as the name.
fn renamings<'a>(old: &'a Interface, new: &'a Interface) -> Vec<(&'a str, &'a str)> {
    if old.name != new.name || old.inputs.len() != new.inputs.len() {
        return Vec::new();
    }
    let is_alike = |a: &Fact, b: &Fact| a == b || a.dtype.is_none() || b.dtype.is_none();
    let pairs = old.inputs.iter().zip(&new.inputs).filter(|(was, is)| {
        new.input(&was.name).is_none()
            && old.input(&is.name).is_none()
            && is_alike(&was.fact, &is.fact)
    });
    pairs.map(|(was, is)| (was.name.as_str(), is.name.as_str())).collect()
}

/// Whether data for an input as it was would only be in the way of the input as it is.
fn is_retyped(name: &str, old: &Interface, new: &Interface) -> bool {
    old.input(name).zip(new.input(name)).is_some_and(|(was, is)| {
        let is_whole = is.fact.dtype.is_some_and(|dtype| !dtype.is_float());
        was.fact != is.fact
            && (old.name != new.name || is_whole || was.fact.shape_differs(&is.fact))
    })
}

/// Follows a change of the text. Says what was lost by it, if that is more than a few settings.
pub fn follow(project: &mut Project, old: Option<&Interface>, new: &Interface) -> Option<String> {
    for (was, is) in old.map(|old| renamings(old, new)).unwrap_or_default() {
        let feed = project.inputs.remove(was).map(|feed| feed.after_renaming(was));
        project.inputs.extend(feed.map(|feed| (is.into(), feed)));
        for weight in project.settings.weights.iter_mut().filter(|weight| *weight == was) {
            *weight = is.into();
        }
    }
    let is_gone =
        |name: &str| old.is_some_and(|old| old.input(name).is_some()) && new.input(name).is_none();
    project.settings.weights.retain(|name| !is_gone(name));
    let mut losses = Vec::new();
    let files = &project.files;
    project.inputs.retain(|name, feed| {
        let is_examples =
            feed.file().and_then(|file| files.get(file)).is_some_and(|key| is_shipped(key));
        if new.takes(name) {
            let is_in_the_way = is_examples && old.is_some_and(|old| is_retyped(name, old, new));
            if is_in_the_way {
                losses.push(format!(
                    "`{name}` no longer fits the example's data, so its values are random"
                ));
            }
            return !is_in_the_way;
        }
        match feed.file() {
            Some(file) if !is_examples => {
                losses.push(format!("`{name}` is gone, and with it its values from {file}"))
            }
            None if matches!(feed, Feed::Typed(_)) => {
                losses.push(format!("`{name}` is gone, and with it the values typed for it"))
            }
            _ => {}
        }
        false
    });
    (!losses.is_empty()).then(|| format!("{}. Undo brings them back.", joined(losses, "; ")))
}

/// Lets go of the files that fed an input before a change, and feed none after it.
pub fn release_files(before: &Project, after: &mut Project) {
    for file in before.inputs.values().filter_map(Feed::file) {
        if after.inputs.values().all(|feed| feed.file() != Some(file)) {
            after.files.remove(file);
        }
    }
}
