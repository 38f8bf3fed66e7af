//! What `half` keeps in float and why, and what a run says when it overflows.

use crate::{array, assert_close, inputs, on_tiles, plan, refusal, run};
use tilescope::numeric::{DType, Generator, Overflow, TensorType};
use tilescope::{Inputs, Options, Report, Session};

fn half() -> Options {
    let mut options = on_tiles(3);
    options.half = true;
    options
}

fn reasons(session: &Session, op: &str) -> String {
    let report = Report::new(session, &Default::default()).unwrap();
    report
        .decisions
        .into_iter()
        .filter(|decision| decision.op == op)
        .map(|decision| decision.reason)
        .collect()
}

fn dtype(session: &Session, tensor: &str) -> &'static str {
    Report::new(session, &Default::default()).unwrap().tensors[tensor].dtype.unwrap()
}

const CONSTANTS: &str = "float one = {1}, float two = {2}, float small = {0.001}, float guard = {1e-10}, float low = {-3e38}, float big = {1e5},
    int64[1] last = {1}, int64[2] column = {8, 1}, float[1, 2] rates = {1, 0.37}, float[4] mean = {1, 2, 3, 4}, float[4] wide = {4e5, 1e-7, 9e6, 1}";

/// Nodes on `x`, which is about `size`, and on integers `n` near 5000; the node to stay in float; and words of its reason.
const HAZARDS: &[(&str, f64, &str, &str)] = &[
    (
        "p = Mul (x, x) s = ReduceSum (p, last) r = Sqrt (s) m = Max (r, guard) y = Div (x, m)",
        900.0,
        "p",
        "square",
    ),
    ("e = Exp (x) s = ReduceSum (e, last) y = Div (e, s)", 9.0, "e", "exponential"),
    (
        "z = Sub (x, x) d = Add (z, guard) y = Div (z, d)",
        1.0,
        "d",
        "`guard` is a constant of size 1.0e-10, too small",
    ),
    ("p = Softmax (x) y = Log (p)", 15.0, "p", "could round to zero"),
    (
        "m = Mul (x, big) y = Div (m, big)",
        3.0,
        "m",
        "`big` is a constant of size 100000, too large",
    ),
    (
        "f = Cast <to = 1> (n) g = Add (f, one) k = Cast <to = 7> (g) d = Sub (k, n) y = Cast <to = 1> (d)",
        1.0,
        "g",
        "integers",
    ),
    ("c = Reshape (x, column) a = MatMul (c, rates) y = Sin (a)", 900.0, "a", "an angle"),
    ("a = Add (x, one) y = Floor (a)", 9000.0, "a", "whole number"),
    ("a = Mul (x, two) y = Softmax (a)", 1e9, "a", "may be a mask"),
    (
        "r = Relu (x) k = Sign (r) m = Mul (k, low) a = Add (x, m) b = Add (a, m) t = Max (b, low) y = Softmax (t)",
        1.0,
        "b",
        "`low`",
    ),
    (
        "a = Mul (x, two) t = Tanh (a) u = Mul (t, two) l = LayerNormalization (u, mean) y = Add (u, l)",
        1.0,
        "y",
        "residual stream",
    ),
    ("r = Neg (x) p = Mul (x, r) y = ReduceSum (p, last)", 900.0, "p", "a term"),
    (
        "t = Transpose (x) s = MatMul (x, t) a = Mul (s, small) y = ReduceMax (a)",
        300.0,
        "s",
        "before Mul `a` scales it",
    ),
    (
        "t = Tanh (x) s = Gemm <transA = 1> (t, t) g = Gemm (t, s, x) y = Softmax (g)",
        1e9,
        "g",
        "may be a mask",
    ),
    ("t = Tanh (x) m = ReduceMean (t, last) y = Sub (t, m)", 1.0, "m", "statistic"),
];

#[test]
fn what_float16_cannot_hold_stays_in_float_with_its_reason() {
    for &(nodes, size, kept, reason) in HAZARDS {
        let text = format!("g (float[2, 4] x, int64[2] n) => (y) <{CONSTANTS}> {{ {nodes} }}");
        let x = Generator::Normal { mean: 0.0, deviation: size }.generate(
            TensorType::new(DType::F32, [2, 4]),
            "x",
            3,
        );
        let given = inputs([("x", x), ("n", array(DType::I64, &[2], &[5001.0, 70001.0]))]);
        let mut session = plan(&text, half(), &given).unwrap();
        let got = session.run(&given).unwrap()[0].1.reals();
        assert_close(&got, &run(&text, on_tiles(3), &given)[0].1.reals(), 4e-3, 4e-3, nodes);
        assert_eq!(dtype(&session, kept), "float", "{nodes}");
        assert!(reasons(&session, kept).contains(reason), "{nodes}: {}", reasons(&session, kept));
        assert!(
            session.warnings().iter().all(|warning| !warning.message.contains("float16")),
            "{nodes}"
        );
    }
}

#[test]
fn a_norms_stored_statistics_stay_in_float() {
    let text = format!(
        "g (float[1, 4] x) => (y) <{CONSTANTS}> {{ y = BatchNormalization <epsilon = 0.0> (x, mean, mean, mean, wide) }}"
    );
    let given = inputs([("x", array(DType::F32, &[1, 4], &[700.0, 2.0005, -4000.0, 0.0]))]);
    let [got, want] = [half(), on_tiles(1)].map(|options| run(&text, options, &given)[0].1.reals());
    assert_close(&got, &want, 2e-3, 0.0, &text);
}

#[test]
fn products_and_weights_become_float16_without_a_warning() {
    let text = "g (float[2, 2] x, float[2] mask) => (y) <float[2, 2] w = {1, 1e-9, 2, 3}> {
        s = MatMul (x, w) masked = Add (s, mask) p = Softmax (masked) q = MatMul (p, w) y = Relu (q) }";
    let session = plan(text, half(), &Inputs::new()).unwrap();
    let types = ["w", "x/half", "s", "masked", "p", "q", "y"].map(|name| dtype(&session, name));
    assert_eq!(types, ["float16", "float16", "float16", "float", "float16", "float16", "float"]);
    assert_eq!(session.warnings(), []);
}

#[test]
fn a_loop_sums_in_float_and_takes_its_weights_in_float16() {
    let text = "g (float[1, 2] x) => (y, z) <int64 n = {3000}, float[2, 2] w = {1, 0, 0, 1}, float zero = {0}> { first = Mul (x, zero) z = Neg (w)
        y = Loop (n, \"\", first) <body = b (i, go, sum) => (go, next) { t = MatMul (x, w) next = Add (sum, t) }> }";
    let given = inputs([("x", array(DType::F32, &[1, 2], &[1.0, 30.0]))]);
    let mut session = plan(text, half(), &given).unwrap();
    assert_eq!(session.run(&given).unwrap()[0].1.reals(), [3000.0, 90000.0]);
    let report = Report::new(&session, &Default::default()).unwrap();
    let casts = report.ops.iter().filter(|op| op.op_type == "Cast" && op.graph.is_some());
    assert_eq!((dtype(&session, "w"), casts.count()), ("float16", 0));
}

#[test]
fn normce_is_offered_and_taken_only_when_asked_for() {
    let text = |width| {
        format!(
            "g (float[2, {width}] x, float[{width}] s) => (y) {{ y = LayerNormalization (x, s) }}"
        )
    };
    let outcomes = [
        (8, false, "LayerNormalization", "would apply"),
        (8, true, "NormCE", "far off"),
        (6, true, "LayerNormalization", "multiple of 4"),
    ];
    for (width, normce, op_type, words) in outcomes {
        let mut options = half();
        options.normce = normce;
        let session = plan(&text(width), options, &Inputs::new()).unwrap();
        assert!(session.compiled().graph.nodes.iter().any(|node| node.op_type == op_type));
        assert!(reasons(&session, "y").contains(words), "{}", reasons(&session, "y"));
    }
}

#[test]
fn an_overflow_is_named_and_its_remedy_works() {
    let text =
        "g (float[2] a, float[2] b) => (y) { [\"block/product\"] p = Mul (a, b) y = IsNaN (p) }";
    let given = inputs([
        ("a", array(DType::F32, &[2], &[1.0, 300.0])),
        ("b", array(DType::F32, &[2], &[1.0, 400.0])),
    ]);
    let mut session = plan(text, half(), &given).unwrap();
    assert_eq!(session.run(&given).unwrap()[0].1.reals(), [0.0, 1.0]);
    assert_eq!(
        session.warnings()[0].to_string(),
        "Mul `block/product`: Mul(300, 400) is 120000, which overflows float16 (at most 65504) and becomes NaN \
         (leave this op in float, with --keep-float 'block/product')"
    );
    for kept in ["block/product", "block", "Mul", "p"] {
        let mut options = half();
        options.keep_float = vec![kept.into()];
        let mut session = plan(text, options, &given).unwrap();
        assert_eq!(session.run(&given).unwrap()[0].1.reals(), [0.0, 0.0]);
        assert!(
            session.warnings().is_empty()
                && reasons(&session, "block/product").contains("--keep-float")
        );
    }
    let mut options = half();
    options.keep_float = vec!["block/prodcut".into()];
    assert!(refusal(text, options, &given).contains("did you mean `block/product`"));
}

#[test]
fn normce_names_an_overflow_that_saturation_hides() {
    let text = r#"<ir_version: 8, opset_import: ["" : 17, "ai.graphcore" : 1]>
        g (float16[16, 8] x, float16[8] scale, float16[8] bias) => (y) {
          y = ai.graphcore.NormCE <num_groups = 16, stable_algo = 0> (x, scale, bias) }"#;
    let row = [3.0, -3.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0];
    for (scale, words) in [(40000.0, Some("a scaled element is 80000")), (32000.0, None)] {
        let given = inputs([
            ("x", array(DType::F16, &[16, 8], &row.repeat(16))),
            ("scale", array(DType::F16, &[8], &[scale; 8])),
            ("bias", array(DType::F16, &[8], &[-1000.0; 8])),
        ]);
        let mut options = on_tiles(4);
        options.overflow = Overflow::Saturate;
        let mut session = plan(text, options, &given).unwrap();
        session.run(&given).unwrap();
        let said: Vec<_> = session.warnings().iter().map(ToString::to_string).collect();
        assert_eq!(said.len(), words.iter().len(), "{said:?}");
        assert!(words.is_none_or(|words| said[0].contains(words)), "{said:?}");
    }
}

#[test]
fn every_run_names_its_first_overflow_or_nan() {
    let cases = [
        (
            "float16",
            "a = Add (x, x) y = Neg (a)",
            Overflow::Nan,
            "Add `a`: Add(60000, 60000) is 120000",
        ),
        ("float16", "y = Add (x, x)", Overflow::Saturate, "becomes 65504"),
        ("float16", "y = Exp (x)", Overflow::Infinity, "becomes inf"),
        ("float16", "y = ReduceSum (x)", Overflow::Saturate, "ReduceSum `y`: a result is 960000"),
        ("float16", "y = MatMul (x, x)", Overflow::Nan, "MatMul `y`: a "),
        (
            "float16",
            "k = Constant <value_float = 1e9> () c = Cast <to = 10> (k) y = Mul (x, c)",
            Overflow::Nan,
            "Cast `c`: a value is 1.0000e9",
        ),
        ("float", "z = Sub (x, x) y = Div (z, z)", Overflow::Nan, "Div `y`: Div(0, 0) gives NaN"),
        ("float", "n = Neg (x) y = Sqrt (n)", Overflow::Nan, "Sqrt(-60000) gives NaN"),
        ("float", "y = Exp (x)", Overflow::Nan, "Exp(60000) overflows float"),
        ("float", "z = Sub (x, x) i = Div (x, z) y = Sub (i, i)", Overflow::Nan, ""),
        (
            "float16",
            "k = Constant <value_float = 1e9> () c = Cast <to = 10> (k) t = Less (x, c) y = Cast <to = 1> (t)",
            Overflow::Nan,
            "",
        ),
    ];
    for (dtype, nodes, overflow, words) in cases {
        let given = inputs([("x", array(DType::F32, &[16], &[60000.0; 16]))]);
        let mut options = on_tiles(1);
        options.overflow = overflow;
        let mut session =
            plan(&format!("g ({dtype}[16] x) => (y) {{ {nodes} }}"), options, &given).unwrap();
        let outputs = session.run(&given).unwrap();
        let said: Vec<_> = session.warnings().iter().map(|warning| warning.to_string()).collect();
        assert!(
            said.len() == usize::from(!words.is_empty()) && said.concat().contains(words),
            "{nodes}: {said:?}"
        );
        assert!(!nodes.contains("Less") || outputs[0].1.reals() == [1.0; 16]);
    }
}
