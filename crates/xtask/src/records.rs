//! Shows what a change does to every example and case: record before it, record after it, and compare.

use anyhow::{Result, ensure};
use serde_json::Value;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf, absolute};
use xshell::{Shell, cmd};

const MODELS: [&str; 3] = ["onnx", "onnxtxt", "torchscript"];

/// A folder to work in, and the command's arguments, by the name of the record.
type Jobs = BTreeMap<String, (PathBuf, Vec<String>)>;

fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into()
}

fn find_jobs(shell: &Shell, folder: &Path, jobs: &mut Jobs) -> Result<()> {
    let case: Option<Value> = shell
        .read_file(folder.join("case.json"))
        .ok()
        .map(|text| serde_json::from_str(&text))
        .transpose()?;
    for path in shell.read_dir(folder)? {
        if path.is_dir() {
            find_jobs(shell, &path, jobs)?;
        } else if MODELS.iter().any(|own| path.extension().is_some_and(|found| found == *own)) {
            let mut arguments = vec![
                case.as_ref().and_then(|case| case["command"].as_str()).unwrap_or("run").into(),
                name_of(&path),
            ];
            let given = case.iter().filter_map(|case| case["args"].as_array()).flatten();
            arguments.extend(given.filter_map(|word| word.as_str().map(String::from)));
            let beside = [
                ("--inputs", folder.join("inputs.npz")),
                ("--codelets", folder.join("codelets.cpp")),
                ("--codelets", path.with_extension("cpp")),
            ];
            for (flag, file) in beside.iter().filter(|(_, file)| file.exists()) {
                arguments.extend([flag.to_string(), name_of(file)]);
            }
            let name = format!(
                "{}.{}.{}",
                name_of(folder.parent().unwrap_or(folder)),
                name_of(folder),
                name_of(&path)
            );
            jobs.insert(name, (folder.into(), arguments));
        }
    }
    Ok(())
}

pub fn record(
    shell: &Shell,
    into: &Path,
    cases: &[PathBuf],
    binary: Option<PathBuf>,
) -> Result<()> {
    let binary = match binary {
        Some(binary) => absolute(binary)?,
        None => {
            cmd!(shell, "cargo build --release --package tilescope").run()?;
            let target = shell
                .current_dir()
                .join(std::env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into()));
            target.join("release").join(format!("tilescope{}", std::env::consts::EXE_SUFFIX))
        }
    };
    let mut jobs = Jobs::new();
    for folder in ["static/examples", "tests/cases"] {
        find_jobs(shell, &shell.current_dir().join(folder), &mut jobs)?;
    }
    for folder in cases {
        find_jobs(shell, &absolute(folder)?, &mut jobs)?;
    }
    for (name, (folder, arguments)) in &jobs {
        let own = shell.create_dir(absolute(into)?.join(name))?;
        let [report, outputs] = ["report.json", "outputs.npz"].map(|file| own.join(file));
        [&report, &outputs].into_iter().try_for_each(|old| shell.remove_path(old))?;
        let outputs = (arguments[0] == "run")
            .then_some([Path::new("--outputs"), &outputs])
            .into_iter()
            .flatten();
        let _within = shell.push_dir(folder);
        let done = cmd!(shell, "{binary} {arguments...} --report {report} {outputs...}")
            .ignore_status()
            .output()?;
        shell.write_file(
            own.join("refusal.txt"),
            if done.status.success() { &[][..] } else { &done.stderr },
        )?;
    }
    println!("recorded {} models", jobs.len());
    Ok(())
}

/// The fields that differ, down to the second level.
fn changed_fields(before: &Value, after: &Value, path: &str) -> Vec<String> {
    match (before, after) {
        _ if before == after => Vec::new(),
        (Value::Object(old), Value::Object(new)) if ["", ".memory", ".cycles"].contains(&path) => {
            let keys: BTreeSet<_> = old.keys().chain(new.keys()).collect();
            keys.into_iter()
                .flat_map(|key| changed_fields(&before[key], &after[key], &format!("{path}.{key}")))
                .collect()
        }
        (Value::Number(_) | Value::Bool(_), _) => vec![format!("{path} {before} -> {after}")],
        _ => vec![path.into()],
    }
}

pub fn diff(shell: &Shell, before: &Path, after: &Path) -> Result<()> {
    let folders = [absolute(before)?, absolute(after)?];
    let names: BTreeSet<_> = [shell.read_dir(&folders[0])?, shell.read_dir(&folders[1])?]
        .concat()
        .iter()
        .map(|path| name_of(path))
        .collect();
    let mut broken = 0;
    for name in &names {
        let read = |file: &str| {
            folders
                .each_ref()
                .map(|folder| std::fs::read(folder.join(name).join(file)).unwrap_or_default())
        };
        let [old, new] =
            read("report.json").map(|bytes| serde_json::from_slice(&bytes).unwrap_or_default());
        let mut changes = changed_fields(&old, &new, "");
        for file in ["outputs.npz", "refusal.txt"] {
            let [old, new] = read(file);
            broken += usize::from(old != new);
            changes.extend((old != new).then(|| file.to_uppercase()));
        }
        if !changes.is_empty() {
            println!("{name}: {}", changes.join(", "));
        }
    }
    ensure!(broken == 0, "{broken} outputs or refusals differ, among {} models", names.len());
    println!("the outputs and refusals of all {} models are the same", names.len());
    Ok(())
}
