//! What a real model needs: fusion, float16, the matmul planner, placement on IPUs and threads.

use crate::{assert_close, on_tiles, plan, run};
use tilescope::report::Detail;
use tilescope::{Inputs, Options, Report, Session, Source};
use tilescope_core::numeric::Generator;
use tilescope_core::ops;
use tilescope_core::session::{Reference, infer_shapes, input_values};
use tilescope_core::tiles::Target;

const BLOCK: &str = include_str!("../../../../static/examples/transformer.onnxtxt");

fn in_half(mut options: Options) -> Options {
    options.half = true;
    options
}

fn report(session: &Session) -> Report {
    Report::new(session, &Detail::default()).unwrap()
}

fn count(session: &Session, op_type: &str) -> usize {
    session.compiled().graph.nodes.iter().filter(|node| node.op_type == op_type).count()
}

/// Small inputs, and the first output of the model as it is written, in float64.
fn unfused(text: &str, deviation: f64) -> (Inputs, Vec<f64>) {
    let (graph, _) = infer_shapes(
        &Source::from_text(text).unwrap().model.0,
        &ops::registry(),
        &Options::default(),
        &Inputs::new(),
    );
    let generate = |&id: &_| {
        (
            graph[id].name.clone(),
            Generator::Normal { mean: 0.0, deviation }.generate(graph.ty(id), &graph[id].name, 0),
        )
    };
    let inputs: Inputs = graph.inputs.iter().map(generate).collect();
    let values = input_values(&graph, &inputs, Default::default()).unwrap();
    (inputs, Reference::new(&graph, &values).compute(&graph, graph.outputs[0].1).unwrap().reals())
}

#[test]
fn a_block_is_fused_and_right_in_float_and_half_on_any_machine() {
    let (inputs, want) = unfused(BLOCK, 0.3);
    let machines =
        [(1, 1472, false, false), (1, 7, true, true), (2, 40, false, false), (3, 16, true, false)];
    for (ipus, tiles, half, normce) in machines {
        let mut options = Options::default();
        options.target = Target::new("mk2", ipus, Some(tiles)).unwrap();
        options.half = half;
        options.normce = normce;

        let mut session = plan(BLOCK, options, &inputs).unwrap();
        let norm = if normce { "NormCE" } else { "LayerNormalization" };
        assert_eq!([norm, "Gelu", "ReduceMean", "Erf"].map(|op| count(&session, op)), [2, 1, 0, 0]);
        let (_, got) = &session.run(&inputs).unwrap()[0];
        assert_eq!(got.dtype().name(), "float");
        assert_close(&got.reals(), &want, 0.0, if half { 2e-2 } else { 1e-5 }, norm);
    }
}

#[test]
fn only_true_patterns_are_fused() {
    let norm = "m = ReduceMean <axes = [-1]> (x) d = Sub (x, m) p = Mul (d, d) v = ReduceMean <axes = [-1]> (p) e = Add (v, tiny) s = Sqrt (e) q = Div (d, s)";
    let cases = [
        (format!("{norm} y = Add (q, x)"), "y", "LayerNormalization", 1),
        (format!("{norm} y = Mul (q, x)"), "y", "Mul", 1),
        (format!("{norm} y = Neg (q)"), "y, v", "LayerNormalization", 0),
        (format!("{} y = Neg (q)", norm.replace("[-1]", "[0]")), "y", "LayerNormalization", 0),
        ("p = Mul (x, x) v = ReduceMean <axes = [-1]> (p) e = Add (v, tiny) s = Sqrt (e) y = Div (x, s)".into(), "y", "RMSNormalization", 1),
("c = Cast <to = 1> (x) p = Mul (c, c) v = ReduceMean <axes = [-1]> (p) e = Add (v, tiny) s = Sqrt (e) r = Div (one, s) q = Mul (x, r) y = Add (q, c)".into(), "y", "RMSNormalization", 1),
("n = Neg (x) p = Mul (x, x) v = ReduceMean <axes = [-1]> (p) e = Add (v, tiny) s = Sqrt (e) y = Div (n, s)".into(), "y", "RMSNormalization", 0),
("p = Mul (x, x) v = ReduceMean <axes = [-1]> (p) e = Add (v, tiny) s = Sqrt (e) r = Div (three, s) y = Mul (x, r)".into(), "y", "RMSNormalization", 0),
("h = Mul (half, x) u = Div (x, root) t = Erf (u) g = Add (one, t) y = Mul (g, h)".into(), "y", "Gelu", 1),
        ("h = Mul (half, x) u = Mul (x, root) t = Erf (u) g = Add (one, t) y = Mul (g, h)".into(), "y", "Gelu", 0),
        ("p = Pow (x, three) c = Mul (p, cubic) w = Add (x, c) u = Mul (w, scale) t = Tanh (u) g = Add (t, one) h = Mul (x, half) y = Mul (h, g)".into(), "y", "Gelu", 1),
    ];
    for (nodes, outputs, op, expected) in cases {
        let text = format!(
            "<ir_version: 8, opset_import: [\"\" : 13]> g (float[6, 8] x) => ({outputs}) <float tiny = {{1e-5}}, float half = {{0.5}}, float one = {{1}},
             float three = {{3}}, float root = {{1.4142135}}, float cubic = {{0.044715}}, float scale = {{0.7978846}}> {{ {nodes} }}"
        );
        let (inputs, want) = unfused(&text, 1.0);
        let mut session = plan(&text, on_tiles(3), &inputs).unwrap();
        assert_eq!(count(&session, op), expected, "{nodes}");
        assert_close(&session.run(&inputs).unwrap()[0].1.reals(), &want, 1e-5, 1e-5, &nodes);
    }
}

#[test]
fn half_goes_through_loops_and_gradients() {
    let text = "g (float[2, 2] x) => (y) <int64 n = {3}, float[2, 2] k = {0.3, 0, 0, 0.3}> {
        y = Loop (n, \"\", x) <body = b (i, go, own) => (go, next) { t = MatMul (own, k) next = Add (t, x) }> }";

    let [half, float] = [in_half(on_tiles(2)), on_tiles(2)]
        .map(|options| run(text, options, &Inputs::new())[0].1.reals());
    assert_close(&half, &float, 3e-3, 0.0, text);
    assert_ne!(half, float);

    let (inputs, mut options) = (unfused(BLOCK, 0.3).0, on_tiles(16));
    options.gradients = true;
    let [half, float] = [in_half(options.clone()), options]
        .map(|options| run(BLOCK, options, &inputs)[1].1.reals());
    assert_close(&half, &float, 0.05, 0.05, "the gradient of x");
}

#[test]
fn a_product_takes_serial_passes_to_fit_and_lists_the_next_best() {
    for (m, k, n) in [(390, 700, 410), (1100, 40, 1500)] {
        let text =
            format!("g (float16[{m}, {k}] a, float16[{k}, {n}] b) => (y) {{ y = MatMul (a, b) }}");
        let mut options = Options::default();
        options.target = Target::new("mk1", 1, Some(if k > 100 { 8 } else { 20 })).unwrap();
        let mut session = plan(&text, options, &Inputs::new()).unwrap();
        let choices = report(&session)
            .decisions
            .into_iter()
            .find(|decision| decision.topic == "strategy")
            .unwrap()
            .choices;
        let (taken, fastest) = (&choices[0], choices.last().unwrap());
        assert!(session.compiled().plan.fits() && taken.label.contains("passes"), "{choices:?}");
        assert!(
            !fastest.fits && fastest.cycles <= taken.cycles && taken.cycles <= choices[1].cycles,
            "{choices:?}"
        );
        let want = run(&text, on_tiles(1472), &Inputs::new())[0].1.reals();
        assert_close(&session.run(&Inputs::new()).unwrap()[0].1.reals(), &want, 2e-3, 1e-3, &text);
    }
}

#[test]
fn equal_layers_are_dealt_evenly_to_ipus_and_share_a_plan() {
    let inputs: String = (0..8).map(|layer| format!(", float[64, 64] w{layer}")).collect();
    let nodes: String = (0..8)
        .map(|layer| {
            format!(
                "p{layer} = MatMul (x{layer}, w{layer}) x{} = Add (p{layer}, x{layer}) ",
                layer + 1
            )
        })
        .collect();
    let mut options = Options::default();
    options.target = Target::new("mk2", 2, Some(8)).unwrap();
    let session = plan(
        &format!("g (float[4, 64] x0{inputs}) => (x8) {{ {nodes} }}"),
        options,
        &Inputs::new(),
    )
    .unwrap();
    let compiled = session.compiled();
    for (layer, stem) in (0..8).flat_map(|layer| [(layer, "w"), (layer, "p")]) {
        let view = compiled.view(compiled.graph.find(&format!("{stem}{layer}")).unwrap()).unwrap();
        assert!(
            view.intervals(&compiled.plan.variables).iter().all(|part| part.tile / 8 == layer / 4),
            "{stem}{layer}"
        );
    }
    let steps = report(&session).steps;
    let crossing: Vec<_> = steps
        .iter()
        .zip(&compiled.plan.costs)
        .filter(|(_, cost)| cost.cycles.sync >= 600)
        .collect();
    assert!(matches!(crossing[..], [(step, _)] if step.exchanged_bytes == 4 * 64 * 4));
    assert!(steps.iter().any(|step| step.op == "p3" && step.same_as.is_some()));
}

#[test]
fn the_command_gives_the_same_bits_on_any_number_of_threads() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(
        folder.path().join("m.onnxtxt"),
        "g (float[200, 300] a, float[300, 260] b, float[1, 200] r, float[1, 16, 50, 50] x, float[24, 16, 3, 3] w) => (y, z, c) {
           p = MatMul (a, b) y = Softmax (p) z = MatMul (r, y) c = Conv <pads = [1, 1, 1, 1]> (x, w) }",
    )
    .unwrap();
    let outputs = ["1", "5"].map(|threads| {
        let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_tilescope"));
        command.current_dir(&folder).env("RAYON_NUM_THREADS", threads).args([
            "run",
            "m.onnxtxt",
            "--outputs",
            "y.npz",
        ]);
        assert!(command.output().unwrap().status.success());
        std::fs::read(folder.path().join("y.npz")).unwrap()
    });
    assert!(outputs[0] == outputs[1]);
}
