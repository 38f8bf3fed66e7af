//! One archive with the command line, and every file that it reads.

use crate::ask::{Export, Project};
use crate::command::{CHOICES_NAME, INPUTS_NAME, command_line, has_inputs, model_name};
use std::collections::BTreeMap;
use std::io::Cursor;
use tilescope::project::{Attachments, CODELETS_NAME, Use};
use tilescope::{Refusal, ensure, error};
use tilescope_formats::archive::Writer;

/// Unpacked, it stays within the folder.
fn is_inner(path: &str) -> bool {
    !path.contains([':', '\\']) && path.split('/').all(|part| !["", ".", ".."].contains(&part))
}

/// The page finds a header by the last part of its path, but the command needs it at that path.
fn included_paths(text: &str) -> impl Iterator<Item = &str> {
    let directives = text.lines().filter(|line| line.trim_start().starts_with('#'));
    let includes = directives.filter_map(|line| Some(line.split_once("include")?.1));
    includes.filter_map(|rest| rest.split(['"', '<', '>']).nth(1))
}

pub fn archive(
    project: &Project,
    files: &Attachments,
    export: impl Fn(Export) -> Result<Vec<u8>, Refusal>,
) -> Result<Vec<u8>, Refusal> {
    let model = model_name(project);
    let form = if model.ends_with(".onnx") { Export::Onnx } else { Export::Text };
    let mut entries = BTreeMap::from([
        (model.to_string(), export(form)?),
        ("run.sh".into(), format!("{} \"$@\"\n", command_line(project)).into_bytes()),
    ]);
    if has_inputs(project) {
        entries.insert(INPUTS_NAME.into(), export(Export::Inputs)?);
    }
    if !project.settings.choices.is_empty() {
        entries.insert(CHOICES_NAME.into(), export(Export::Choices)?);
    }
    if !project.codelets.is_empty() {
        entries.insert(CODELETS_NAME.into(), export(Export::Codelets)?);
    }
    let code = project.uses().into_iter().filter(|(_, own)| *own == Use::Code);
    let code: BTreeMap<_, _> =
        code.filter_map(|(name, _)| Some((name, files.get(name)?))).collect();
    let texts = code.values().map(|bytes| String::from_utf8_lossy(bytes));
    let texts: Vec<_> = texts.chain([project.codelets.as_str().into()]).collect();
    let paths: Vec<_> = texts.iter().flat_map(|text| included_paths(text)).collect();
    for (name, bytes) in code {
        let is_free = is_inner(name) && !entries.contains_key(name);
        ensure!(is_free, "an archive cannot hold a file named `{name}`");
        entries.insert(name.into(), bytes.to_vec());
        for path in paths.iter().filter(|path| path.ends_with(&format!("/{name}"))) {
            let path = path.trim_start_matches("./");
            ensure!(is_inner(path), "`{path}` is included from outside the folder");
            entries.insert(path.into(), bytes.to_vec());
        }
    }

    let mut bytes = Cursor::new(Vec::new());
    let mut writer = Writer::new(&mut bytes);
    let written = entries.iter().try_for_each(|(name, contents)| writer.compress(name, contents));
    written.and_then(|()| writer.finish()).map_err(|fault| error!("{fault}"))?;
    Ok(bytes.into_inner())
}
