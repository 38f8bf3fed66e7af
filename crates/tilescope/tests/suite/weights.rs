//! The host holds no more than a job needs, and says which tensor it has no room for.

use crate::command::capped;
use std::fs;
use tilescope::numeric::{DType, Generator, TensorType};
use tilescope::{Inputs, Report, Source};
use tilescope_formats::onnx_bytes;

/// The exit status and all that was printed, with 60 MB of memory.
fn frugally(folder: &tempfile::TempDir, arguments: &str) -> (i32, String) {
    let done = capped(folder.path(), "-d 60000; export RAYON_NUM_THREADS=1", arguments);
    (
        done.status.code().unwrap_or(-1),
        String::from_utf8([done.stdout, done.stderr].concat()).unwrap(),
    )
}

fn folder_with(text: &str) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("m.onnxtxt"), text).unwrap();
    folder
}

const LARGE: &str = r#"g (float[1, 4096] x) => (y) <float[8192, 4096] w = ["location": "w.bin"]> { t = Transpose (w) y = MatMul (x, t) }"#;

#[test]
fn a_plan_holds_no_weight_and_a_run_names_the_one_it_cannot() {
    let folder = folder_with(LARGE);
    fs::File::create(folder.path().join("w.bin")).unwrap().set_len(128 << 20).unwrap();
    for flags in ["", "--half"] {
        assert_eq!(frugally(&folder, &format!("plan m.onnxtxt {flags}")).0, 0);
    }
    let (status, said) = frugally(&folder, "run m.onnxtxt");
    assert!(
        status == 1 && said.contains("the constant `t`: the host has no room for its 128 MiB"),
        "{said}"
    );
}

#[test]
fn only_a_run_needs_external_data() {
    let folder = folder_with(LARGE);
    for command in ["plan", "shapes"] {
        let (status, said) = frugally(&folder, &format!("{command} m.onnxtxt"));
        assert!(
            status == 0 && said.contains("the weights in `w.bin` are absent, and `run` needs them"),
            "{said}"
        );
    }
    let (status, said) = frugally(&folder, "run m.onnxtxt");
    assert!(status == 1 && said.contains("w.bin cannot be read"), "{said}");
}

#[test]
fn weights_left_in_a_models_file_give_the_same_bits() {
    let text = "<opset_import: [\"\" : 18]> g (float[3, 300] x) => (y) <float w = {0}> { t = Transpose (w) y = MatMul (x, t) }";
    let mut model = Source::from_text(text).unwrap().model.0;
    let weight = Generator::default_for(DType::F32).generate(
        TensorType::new(DType::F32, [301, 300]),
        "w",
        0,
    );
    model.graph.constants[0].values = weight.clone().into();
    let bytes = onnx_bytes::write(&model);
    let folder = folder_with("");
    fs::write(folder.path().join("m.onnx"), &bytes).unwrap();
    assert_eq!(frugally(&folder, "run m.onnx --tiles 5 --outputs y.npz").0, 0);
    let got =
        tilescope::formats::npz::read(&fs::read(folder.path().join("y.npz")).unwrap()).unwrap();
    let as_input = "g (float[3, 300] x, float[300, 301] t) => (y) { y = MatMul (x, t) }";
    let transposed =
        tilescope_core::tiles::View::of_arrays(&[weight], |views| views[0].transpose(&[1, 0]));
    assert_eq!(
        got,
        crate::run(
            as_input,
            crate::partly_random(crate::on_tiles(5)),
            &crate::inputs([("t", transposed)])
        )
    );
    fs::write(folder.path().join("m.onnx"), &bytes[..bytes.len() / 2]).unwrap();
    assert!(frugally(&folder, "plan m.onnx").1.contains("not a whole ONNX model"));
}

#[test]
fn a_plan_holds_no_range_and_a_run_names_a_tensor_that_is_too_large() {
    let range = "g () => (y) <int64 a = {0}, int64 b = {100000000}, int64 c = {1}> { r = Range (a, b, c) y = Cast <to = 1> (r) }";
    assert_eq!(frugally(&folder_with(range), "plan m.onnxtxt").0, 0);
    let jobs = [
        ("g (float[9000, 9000] x) => (y) { y = Neg (x) }", "the input `x`: the host has no room"),
        (
            "g (float[9000, 1] a, float[9000] b) => (y) { y = Add (a, b) }",
            "Add `y`: `y`: the host has no room",
        ),
    ];
    for (text, words) in jobs {
        let (status, said) = frugally(&folder_with(text), "run m.onnxtxt --tiles 4");
        assert!(status == 1 && said.contains(words), "{said}");
    }
}

#[test]
fn a_long_chain_of_joins_keeps_its_values_in_few_parts() {
    let nodes: String = (0..200)
        .map(|n| format!("n{n} = Add (x, k{n}) v{} = Concat <axis = 1> (v{n}, n{n})\n", n + 1))
        .collect();
    let constants: Vec<_> = (0..200).map(|n| format!("float k{n} = {{{}}}", n + 1)).collect();
    let text = format!(
        "g (float[2, 1] x) => (v200) <{}> {{ v0 = Neg (x) {nodes} }}",
        constants.join(", ")
    );
    let given = crate::inputs([("x", crate::array(DType::F32, &[2, 1], &[0.0, 0.0]))]);
    let mut session = crate::plan(&text, crate::on_tiles(4), &given).unwrap();
    let want: Vec<_> = (0..402).map(|at| f64::from(at % 201)).collect();
    assert_eq!(session.run(&given).unwrap()[0].1.reals(), want);
    assert!(session.compiled().plan.outputs[0].blocks().len() <= 33);
}

#[test]
fn vertex_state_grows_with_the_program() {
    let overhead = |layers: usize| {
        let nodes: String = (0..layers).map(|n| format!("x{} = Tanh (x{n}) ", n + 1)).collect();
        let text = format!("g (float[64] x0) => (x{layers}) {{ {nodes} }}");
        let session = crate::plan(&text, crate::on_tiles(1), &Inputs::new()).unwrap();
        Report::new(&session, &Default::default())
            .unwrap()
            .memory
            .unwrap()
            .estimated_overhead_bytes_per_tile[0]
    };
    // A vertex takes 8 bytes and its one field 4, and their code is shared.
    assert_eq!(overhead(24) - overhead(1), 23 * 12);
}
