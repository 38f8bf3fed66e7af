//! Runs the command on each folder under `tests/cases`, whose README describes a case.

use serde_json::{Value, json};
use std::fs;
use std::path::Path;
use std::process::Command;
use tilescope_formats::npz;

fn strings(list: &Value) -> impl Iterator<Item = &str> {
    list.as_array().into_iter().flatten().map(|item| item.as_str().unwrap())
}

fn entries(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

fn compare_outputs(case: &Value, got: &Path, expected: &Path, context: &str) {
    let [got, expected] = [got, expected].map(|path| npz::read(&fs::read(path).unwrap()).unwrap());
    for (name, want) in expected {
        let got = &got.iter().find(|output| output.0 == name).unwrap().1;
        assert_eq!(got.ty(), want.ty(), "{context}: {name}");
        if let (None, None) = (case["rtol"].as_f64(), case["atol"].as_f64()) {
            // Debug text tells -0 from 0, and takes all NaNs as one.
            assert!(
                got.numbers().zip(want.numbers()).all(|(a, b)| a.to_string() == b.to_string()),
                "{context}: {name} differs"
            );
        } else {
            let [relative, absolute] =
                ["rtol", "atol"].map(|key| case[key].as_f64().unwrap_or(0.0));
            crate::assert_close(&got.reals(), &want.reals(), relative, absolute, context);
        }
    }
}

fn compare_report(case: &Value, report: &Value, context: &str) {
    for (name, want) in entries(&case["tensors"]) {
        entries(want).for_each(|(key, want)| {
            assert_eq!(&report["tensors"][name][key], want, "{context}: {name}")
        });
    }
    entries(&case["mapping"]).for_each(|(name, want)| {
        assert_eq!(&report["tensors"][name]["mapping"], want, "{context}: {name}")
    });
    for op in strings(&case["ops"]) {
        assert!(
            report["ops"].as_array().unwrap().iter().any(|found| found["type"] == op),
            "{context}: no {op}"
        );
    }
    let executed =
        report["steps"].as_array().unwrap().iter().filter(|step| step["kind"] == "execute");
    let mut executed = executed.rev();
    for want in case["compute_sets"].as_array().into_iter().flatten().rev() {
        let row = |vertex: &Value| {
            json!([
                vertex["tile"],
                vertex["codelet"],
                vertex["fields"]["work_size"],
                vertex["fields"]["work_ofs"]
            ])
        };
        let got: Value =
            executed.next().unwrap()["vertices"].as_array().unwrap().iter().map(row).collect();
        assert_eq!(&got, want, "{context}");
    }
}

fn run_case(folder: &Path) {
    let case: Value = serde_json::from_slice(&fs::read(folder.join("case.json")).unwrap()).unwrap();
    let (scratch, context) = (tempfile::tempdir().unwrap(), folder.display().to_string());
    let (outputs, report) =
        (scratch.path().join("outputs.npz"), scratch.path().join("report.json"));
    let model = ["model.onnxtxt", "model.onnx", "model.torchscript"]
        .into_iter()
        .find(|name| folder.join(name).exists())
        .unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_tilescope"));
    command.current_dir(folder).args([
        case["command"].as_str().unwrap_or("run"),
        model,
        "--verify",
        "--vertices",
    ]);
    command.args(strings(&case["args"])).arg("--report").arg(&report);
    command.args(entries(&case["mapping"]).flat_map(|(name, _)| ["--mapping", name]));
    command.args(
        ["--inputs", "inputs.npz"].into_iter().filter(|_| folder.join("inputs.npz").exists()),
    );
    let expected = Some(folder.join("expected.npz")).filter(|path| path.exists());
    command.args(expected.iter().flat_map(|_| [Path::new("--outputs"), &outputs]));

    let done = command.output().unwrap();
    let said = String::from_utf8_lossy(&done.stderr).to_lowercase();
    assert_eq!(done.status.code(), Some(case["error"].is_array().into()), "{context}: {said}");
    let messages: String =
        said.lines().filter(|line| line.starts_with("error") || line.contains("= help")).collect();
    strings(&case["error"]).for_each(|word| {
        assert!(messages.contains(&word.to_lowercase()), "{context}: no `{word}` in {said}")
    });
    if done.status.success() {
        expected.iter().for_each(|expected| compare_outputs(&case, &outputs, expected, &context));
        compare_report(
            &case,
            &serde_json::from_slice(&fs::read(report).unwrap()).unwrap(),
            &context,
        );
    }
}

fn run_topic(topic: &str) {
    let folders = fs::read_dir(crate::repository().join("tests/cases").join(topic)).unwrap();
    assert!(folders.map(|entry| run_case(&entry.unwrap().path())).count() > 0);
}

#[test]
fn normce() {
    run_topic("normce");
}

#[test]
fn graph() {
    run_topic("graph");
}

#[test]
fn ops() {
    run_topic("ops");
}

#[test]
fn exports() {
    run_topic("exports");
}

#[test]
fn decoding() {
    run_topic("decoding");
}

#[test]
fn half() {
    run_topic("half");
}

#[test]
fn loops() {
    run_topic("loops");
}

#[test]
fn torchscript() {
    run_topic("torchscript");
}

#[test]
fn input() {
    run_topic("input");
}
