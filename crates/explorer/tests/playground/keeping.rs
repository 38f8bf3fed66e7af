//! Nothing leaves, or is lost, without the user's knowing.

use crate::playground::{Playground, example, npy_file};
use std::collections::BTreeMap;
use tilescope::formats::NoFiles;
use tilescope::project::Use;
use tilescope_explorer::ask::{Export, Feed, Saved};
use tilescope_explorer::command::command_line;
use tilescope_explorer::state::Action;
use tilescope_formats::{archive, onnx_bytes};

const NEGATION: &str = "g (float[4] x) => (y) { y = Neg (x) }";

fn fixture(name: &str) -> Vec<u8> {
    std::fs::read(format!("{}/../../tests/fixtures/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

#[test]
fn a_file_goes_when_its_input_stops_using_it_and_undo_brings_it_back() {
    let mut playground = Playground::on_text(NEGATION);
    playground.drop_files(&[("secret.npy", &npy_file(&[4], 1.0))], Some("x"));
    assert_eq!(
        playground.state.project.uses(),
        [("secret.npy", Use::Values(vec!["x".into()]))].into()
    );
    playground.feed("x", Feed::Constant(2.0));
    assert!(
        playground.state.record().keys.is_empty() && playground.shared().project.files.is_empty()
    );
    playground.act(Action::Undo);
    assert_eq!(playground.values("x"), [1.0, 2.0, 3.0, 4.0]);
}

#[test]
fn a_models_file_is_kept_only_while_weights_are_read_from_it() {
    let mut playground = Playground::on_example("Split");
    playground.drop_files(&[("first.onnxtxt", NEGATION.as_bytes())], None);
    assert!(playground.state.project.files.is_empty());
    assert_eq!(playground.state.notice, None);

    playground
        .type_text(&format!("g () => (w) <float[100] w = {{{}}}> {{}}", ["1.5"; 100].join(", ")));
    playground.drop_files(&[("heavy.onnx", &playground.export(Export::Onnx))], None);
    assert_eq!(playground.state.project.uses(), [("heavy.onnx", Use::Weights)].into());
    playground.type_text(&format!("# \"location\": \"heavy.onnx\"\n{NEGATION}"));
    assert!(playground.shared().project.files.is_empty());
}

#[test]
fn a_file_that_nothing_uses_opens_with_an_old_project_and_is_not_passed_on() {
    let mut playground = Playground::on_packed(&fixture("project-1-unused.tilescope"), false);
    assert_eq!(playground.values("y"), [-2.0; 4]);
    assert_eq!(Vec::from_iter(playground.state.project.files.keys()), ["deleted.npy", "left.npy"]);
    let shared = playground.shared().project;
    assert!(shared.files.is_empty() && shared.settings.dims.is_empty());
    assert_eq!(Vec::from_iter(shared.inputs.keys()), ["x"]);
    playground.change(|project| project.remove_file("left.npy"));
    assert_eq!(playground.state.record().keys.len(), 1);
}

#[test]
fn format_1_opens_with_the_settings_that_it_ran_under_and_format_2_with_its_own() {
    let switches = |name| {
        let settings = Saved::from_file(&fixture(name)).unwrap().0.project.settings;
        [settings.half, settings.normce, settings.random_inputs, settings.rounded_constants]
    };
    assert_eq!(switches("project-1.tilescope"), [true; 4]);
    assert_eq!(switches("project-1-unused.tilescope"), [false, false, true, true]);
    assert_eq!(switches("project-2.tilescope"), [true, false, false, false]);
    let mut playground = Playground::on_packed(&fixture("project-2.tilescope"), false);
    assert_eq!(playground.values("y"), [11.0, 22.0, 33.0, 44.0]);
    assert!(command_line(&playground.state.project).ends_with("--keep-float Add --half"));
}

#[test]
fn undo_takes_each_project_back_to_its_own_record() {
    let mut playground = Playground::on_example("Split");
    let split = playground.state.record();
    playground.act(example("Start from nothing"));
    playground.type_text(NEGATION);
    let mine = playground.state.record();
    assert!(mine.is_edited && mine.work != split.work && mine.title == "g");
    playground.act(Action::Undo);
    assert_eq!(playground.state.record().work, mine.work);
    playground.act(Action::Undo);
    assert_eq!(playground.state.record(), split);
}

#[test]
fn the_archive_holds_each_header_where_it_is_included_from() {
    let mut playground = Playground::on_text(NEGATION);
    let files: [(&str, &[u8]); 3] = [
        ("a.cpp", b"#include \"lib/own.hpp\"\n"),
        ("b.cpp", b"int b();\n"),
        ("own.hpp", b"int own();\n"),
    ];
    playground.drop_files(&files, None);
    let mut entries = BTreeMap::new();
    let keep = |name: &str, bytes| Ok(_ = entries.insert(name.to_string(), bytes));
    archive::read(&playground.export(Export::Archive), "archive", u64::MAX, keep).unwrap();
    let names =
        ["b.cpp", "codelets.cpp", "inputs.npz", "lib/own.hpp", "model.onnx", "own.hpp", "run.sh"];
    assert_eq!(Vec::from_iter(entries.keys()), names);
}

#[test]
fn an_exported_model_has_an_opset_that_runtimes_load() {
    let graph = "g (float[2] x) => (y) { h = Cast <to = 6> (x) y = Mod (h, h) }";
    for (header, opset) in
        [("", 21), ("<opset_import: [\"\" : 26]>", 21), ("<opset_import: [\"\" : 13]>", 13)]
    {
        let exported = Playground::on_text(&format!("{header} {graph}")).export(Export::Onnx);
        assert_eq!(
            onnx_bytes::read(exported.into(), &NoFiles).unwrap().opsets,
            [(String::new(), opset)]
        );
    }
}
