//! Shape inference, old versions of ops, and the registry.

use tilescope::{Inputs, Options, Source};
use tilescope_core::numeric::{Array, DType, TensorType};
use tilescope_core::{ops, session};

/// Each named value's fact, and the messages.
fn infer(text: &str, names: &[&str]) -> (Vec<String>, Vec<String>) {
    let (graph, diagnostics) = session::infer_shapes(
        &Source::from_text(text).unwrap().model.0,
        &ops::registry(),
        &Options::default(),
        &Inputs::new(),
    );
    let facts = names.iter().map(|name| graph[graph.find(name).unwrap()].fact.to_string());
    (facts.collect(), diagnostics.into_iter().map(|diagnostic| diagnostic.message).collect())
}

#[test]
fn symbolic_sizes_flow_through_shape_arithmetic() {
    let text = "g (float[B, S, 12] x) => (y) <int64[2] first = {0, 1}, int64[2] heads = {3, -1}, int64[2] flat = {-1, 4}> {
        shape = Shape (x) lead = Gather (shape, first) wanted = Concat <axis = 0> (lead, heads)
        split = Reshape (x, wanted) twice = Concat <axis = 0> (split, split) y = Reshape (twice, flat) }";
    let expected = ["float[B, S, 3, 4]", "float[2*B, S, 3, 4]", "float[6*B*S, 4]"];
    assert_eq!(infer(text, &["split", "twice", "y"]), (expected.map(String::from).into(), vec![]));
}

#[test]
fn a_faulty_graph_keeps_what_can_be_known_and_reports_all_its_faults() {
    let text = "g (float[2, 3] x, float[4] z) => (y) <int64[1] s = {6}> {
        bad = Add (x, z) after = Neg (bad) good = Transpose (x) lost = Relu (nowhere) cast = Cast <to = 7> (bad)
        flat = Reshape (cast, s) a = Frob (x) b = Frob (x) c = Gelu <aproximate = \"tanh\"> (x) y = NormCE (x) }";
    let (facts, messages) = infer(text, &["after", "good", "cast", "flat"]);
    assert_eq!(facts, ["?[...]", "float[3, 2]", "int64[...]", "int64[6]"]);
    let expected = [
        "Add `bad`: its inputs' shapes do not broadcast: `x` is float[2, 3], but `z` is float[4]",
        "Relu `lost`: it reads `nowhere`, which nothing defines",
        "Gelu `c`: version 20 has no attribute `aproximate`",
        "unsupported ops: Frob (2), NormCE outside the domain \"ai.graphcore\" (1)",
    ];
    assert_eq!(messages, expected);
}

#[test]
fn inference_claims_no_more_than_it_knows() {
    let (facts, messages) = infer(
        "g (float[N, 3] x, float[M, 3] z) => (y) { y = Add (x, z) s = ReduceSum <axes = [0]> (x) }",
        &["y"],
    );
    assert_eq!(facts, ["float[?, 3]"]);
    assert_eq!(
        messages,
        ["ReduceSum `s`: version 13 has no attribute `axes`, though version 11 has"]
    );
}

#[test]
fn old_versions_keep_their_own_meaning() {
    let x = Array::from_numbers(TensorType::new(DType::F32, [2, 3]), 0..6_i64);
    let cases: [(u32, &str, &[f64]); 8] = [
        (
            6,
            "k = Constant <value = float[2] {10, 20}> () y = Add <broadcast = 1, axis = 0> (x, k)",
            &[10.0, 11.0, 12.0, 23.0, 24.0, 25.0],
        ),
        (6, "y = Clip <min = 1.0, max = 3.0> (x)", &[1.0, 1.0, 2.0, 3.0, 3.0, 3.0]),
        (9, "y = Slice <starts = [1], ends = [9], axes = [1]> (x)", &[1.0, 2.0, 4.0, 5.0]),
        (2, "y = Pad <pads = [0, 1, -1, 0], value = 7.0> (x)", &[7.0, 0.0, 1.0, 2.0]),
        (
            11,
            "z = Sub (x, x) s = Softmax <axis = 0> (z) y = ReduceSum <axes = [1]> (s)",
            &[0.5, 0.5],
        ),
        (
            1,
            "r = Reshape <shape = [3, 2]> (x) c = Concat (r, r) y = ReduceMax <axes = [1]> (c)",
            &[1.0, 3.0, 5.0],
        ),
        (
            1,
            "c = Cast <to = \"INT32\"> (x) n = Constant <value = int64 {2}> () a = Constant <value = int64 {0}> () t = Tile (c, n, a) y = ReduceSum (t)",
            &[30.0],
        ),
        (
            1,
            "s = Constant <value = float[2] {1, 2}> () y, z = Split <axis = 1> (x, s)",
            &[0.0, 3.0],
        ),
    ];
    for (opset, body, expected) in cases {
        let text =
            format!("<opset_import: [\"\" : {opset}]> g (float[2, 3] x) => (y) {{ {body} }}");
        let got = crate::run(&text, crate::on_tiles(2), &Inputs::from([("x".into(), x.clone())]));
        crate::assert_close(&got[0].1.reals(), expected, 1e-6, 0.0, body);
    }
}

#[test]
fn a_value_that_decides_a_shape_is_needed_and_changing_it_plans_again() {
    let text = "g (float[12] x, int64[2] shape) => (y) { y = Reshape (x, shape) }";
    let refusal = crate::plan(text, crate::on_tiles(2), &Inputs::new()).err().unwrap();
    assert!(refusal.to_string().contains("the input `shape` decides a shape"), "{refusal}");
    let given = |rows: i64| {
        Inputs::from([(
            "shape".into(),
            Array::from_numbers(TensorType::new(DType::I64, [2]), [rows, -1]),
        )])
    };
    let mut session =
        crate::plan(text, crate::partly_random(crate::on_tiles(2)), &given(3)).unwrap();
    let first = session.compiled().plan.clone();
    assert_eq!(session.run(&given(3)).unwrap()[0].1.shape(), [3, 4]);
    assert!(std::sync::Arc::ptr_eq(&first, &session.compiled().plan));
    assert_eq!(session.run(&given(2)).unwrap()[0].1.shape(), [2, 6]);
}

#[test]
fn a_second_registration_is_an_error() {
    let mut registry = ops::registry();
    let (version, &concat) = registry.find("ai.onnx", "Concat", 9).unwrap();
    assert_eq!(version, 4);
    assert!(registry.register(concat).unwrap_err().message.contains("already registered"));
    registry.register(concat.in_domain("mine")).unwrap();
}
