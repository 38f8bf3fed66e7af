//! A plan's choices are one table, which can be fed back whole, in part, or changed.

use crate::{assert_close, on_tiles, plan, refusal};
use serde_json::{Value, json};
use tilescope::numeric::{Array, DType, TensorType};
use tilescope::{Inputs, Options, Report, Session, Target};

const BLOCK: &str = include_str!("../../../../static/examples/transformer.onnxtxt");
const LAYERS: &str = "g (float[12, 40] x, float[40, 24] w, float[24, 8] v) => (y) { h = MatMul (x, w) a = Tanh (h) y = MatMul (a, v) }";

fn report(session: &Session) -> Value {
    serde_json::to_value(Report::new(session, &Default::default()).unwrap()).unwrap()
}

fn choosing(mut options: Options, table: Value) -> Options {
    options.choices = serde_json::from_value(table).unwrap();
    options
}

fn two_ipus() -> Options {
    let mut options = Options::default();
    options.target = Target::new("mk2", 2, Some(8)).unwrap();
    options
}

#[test]
fn the_reported_table_gives_the_same_report() {
    let serial = "g (float16[390, 700] a, float16[700, 410] b) => (y) { y = MatMul (a, b) }";
    type Adjust = fn(&mut Options);
    let jobs: [(&str, Adjust); 6] = [
        (BLOCK, |_| {}),
        (BLOCK, |options| (options.half, options.normce) = (true, true)),
        (BLOCK, |options| options.gradients = true),
        (LAYERS, |options| (options.shards, options.gradients) = (2, true)),
        (include_str!("../../../../static/examples/newton.torchscript"), |_| {}),
        (serial, |options| options.target = Target::new("mk1", 1, Some(8)).unwrap()),
    ];
    for (text, adjust) in jobs {
        for mut options in [on_tiles(16), two_ipus()] {
            adjust(&mut options);
            let first = report(&plan(text, options.clone(), &Inputs::new()).unwrap());
            let again = report(
                &plan(text, choosing(options, first["choices"].clone()), &Inputs::new()).unwrap(),
            );
            assert!(first == again && !first["choices"].as_object().unwrap().is_empty(), "{text}");
        }
    }
}

#[test]
fn a_changed_choice_is_obeyed_and_keeps_the_values() {
    let want = crate::run(LAYERS, two_ipus(), &Inputs::new())[0].1.reals();
    let tables = [
        json!({"h": {"split": {"m": 1, "k": 5, "n": 1}}}),
        json!({"h": {"split": {"m": 2, "k": 1, "n": 3, "passes": 2, "serial": "n"}, "available_memory": 0.25}}),
        json!({"h": {"ipu": 1, "tiles": [2, 3]}}),
        json!({"a": {"ipu": 1, "tiles": [5, 2]}}),
    ];
    for table in tables {
        let mut session =
            plan(LAYERS, choosing(two_ipus(), table.clone()), &Inputs::new()).unwrap();
        assert_close(&session.run(&Inputs::new()).unwrap()[0].1.reals(), &want, 1e-4, 1e-4, LAYERS);
        let (name, choice) = table.as_object().unwrap().iter().next().unwrap();
        for (field, value) in choice.as_object().unwrap() {
            assert_eq!(&report(&session)["choices"][name][field], value);
        }
        let compiled = session.compiled();
        let homes = compiled
            .view(compiled.graph.find(name).unwrap())
            .unwrap()
            .intervals(&compiled.plan.variables);
        if let Some([first, count]) = compiled.choices()[name].tiles.filter(|_| choice["ipu"] == 1)
        {
            assert!(
                homes.iter().all(|home| (8 + first..8 + first + count).contains(&home.tile)),
                "{table}"
            );
        }
    }
}

#[test]
fn a_choice_that_does_not_suit_is_refused_with_the_reason() {
    let faults = [
        (json!({"hh": {}}), "did you mean `h`?"),
        (json!({"a": {"split": {"m": 2}}}), "Tanh `a`: it is no product"),
        (json!({"h": {"split": {"m": 4, "n": 4}}}), "takes 16 tiles, but it has 8"),
        (json!({"h": {"split": {"m": 5}}}), "the nearest that would do is M/4 K/1 N/1"),
        (json!({"h": {"split": {"m": 0}}}), "1 or more"),
        (json!({"h": {"split": {"passes": 2}}}), "`serial` must be m, k or n"),
        (json!({"h": {"partials": "half"}}), "it sums in float"),
        (json!({"h": {"available_memory": 0.0}}), "above 0"),
        (json!({"h": {"strategy": "small_batch"}}), "no NormCE"),
        (json!({"h": {"ipu": 2}}), "the last is 1"),
        (json!({"h": {"ipu": 1, "tiles": [7, 2]}}), "some of the 8 from IPU 1 on"),
    ];
    for (table, words) in faults {
        let said = refusal(LAYERS, choosing(two_ipus(), table), &Inputs::new());
        assert!(said.contains(words), "{said}");
    }
}

const SIBLINGS: &str = "g (float[24, 32] x, float[32, 16] u, float[32, 16] v, float[32, 32] w, float[16] bias) => (y) {
    t = Tanh (x) a = MatMul (t, u) q = Add (a, bias) k = MatMul (t, v) wide = MatMul (t, w) y = Concat <axis = 1> (q, k, wide) }";

fn checked_run(text: &str, options: Options) -> (Value, Vec<f64>) {
    let mut session = plan(text, options, &Inputs::new()).unwrap();
    session.verify().unwrap();
    let values = session.run(&Inputs::new()).unwrap()[0].1.reals();
    (report(&session), values)
}

fn step_ops(report: &Value) -> Vec<&str> {
    report["steps"].as_array().unwrap().iter().map(|step| step["op"].as_str().unwrap()).collect()
}

#[test]
fn products_of_one_tensor_on_different_tiles_share_their_steps() {
    let (_, want) = checked_run(SIBLINGS, on_tiles(32));
    let with_tiles = |[a, k, wide]: [[u32; 2]; 3]| {
        let table = json!({"a": {"tiles": a}, "k": {"tiles": k}, "wide": {"tiles": wide}});
        let (report, values) = checked_run(SIBLINGS, choosing(on_tiles(32), table));
        assert_close(&values, &want, 1e-4, 1e-4, "");
        report
    };
    let beside = with_tiles([[0, 8], [8, 8], [16, 16]]);
    let overlapping = with_tiles([[0, 8], [7, 8], [14, 16]]);
    let multiplications =
        |report: &Value| report["steps"].to_string().matches("multiply blocks").count();
    assert_eq!([&beside, &overlapping].map(multiplications), [1, 3]);
    assert!(!step_ops(&beside).contains(&"k"), "{:?}", step_ops(&beside));
    assert!(beside["cycles"]["total"].as_u64() < overlapping["cycles"]["total"].as_u64());
    assert_eq!(beside["decisions"].to_string().matches("runs in that op's steps").count(), 2);
}

#[test]
fn a_product_that_adds_its_siblings_result_waits_for_it() {
    let text = "g (float[24, 32] x, float[32, 16] u, float[32, 16] v) => (y) { t = Tanh (x) a = MatMul (t, u) y = Gemm (t, v, a) }";
    let table = json!({"a": {"tiles": [0, 8]}, "y": {"tiles": [8, 8]}});
    let (report, values) = checked_run(text, choosing(on_tiles(16), table));
    assert_close(&values, &checked_run(text, on_tiles(16)).1, 1e-4, 1e-4, "");
    assert!(step_ops(&report).contains(&"y"));
}

#[test]
fn an_overflow_in_shared_steps_is_blamed_on_the_op_whose_tile_it_is() {
    let text = "g (float16[8, 16] x, float16[16, 8] u, float16[16, 8] v) => (a, b) { a = MatMul (x, u) b = MatMul (x, v) }";
    let filled = |name: &str, shape: [usize; 2], value: f64| {
        let ty = TensorType::new(DType::F16, shape);
        (name.to_string(), Array::from_numbers(ty, [value; 128]))
    };
    let inputs = Inputs::from([
        filled("x", [8, 16], 100.0),
        filled("u", [16, 8], 1.0),
        filled("v", [16, 8], 100.0),
    ]);
    let table = json!({"a": {"tiles": [0, 2]}, "b": {"tiles": [2, 2]}});
    let mut session = plan(text, choosing(on_tiles(4), table), &inputs).unwrap();
    session.run(&inputs).unwrap();
    let report = report(&session);
    assert!(!step_ops(&report).contains(&"b"));
    let warnings = report["diagnostics"].to_string();
    assert!(warnings.contains("`b`") && !warnings.contains("`a`"), "{warnings}");
}

#[test]
fn an_op_between_siblings_keeps_its_own_overflow() {
    let text = "g (float[32, 128] x, float[128, 128] u, float[128, 128] v) => (q, e, k) { q = MatMul (x, u)
        far = Constant <value_float = 1000.0> () z = Mul (q, far) e = Exp (z) k = MatMul (x, v) }";
    let table = json!({"q": {"tiles": [24, 24], "split": {"n": 16}}, "k": {"tiles": [0, 24], "split": {"k": 2, "n": 8}}, "z": {"tiles": [0, 8]}, "e": {"tiles": [0, 8]}});
    let (report, _) = checked_run(text, choosing(on_tiles(48), table));
    assert!(report["decisions"].to_string().contains("runs in that op's steps"));
    assert_eq!(report["diagnostics"][0]["op"], "e", "{}", report["diagnostics"]);
}

#[test]
fn each_strategy_of_a_norm_gives_its_values() {
    let norms = [
        "LayerNormalization (far, s, b)",
        "LayerNormalization (far, s)",
        "RMSNormalization (far, s)",
    ];
    for (norm, (rows, width)) in
        norms.into_iter().flat_map(|norm| [(3, 70), (1, 1030), (40, 33)].map(|size| (norm, size)))
    {
        let text = format!(
            r#"<ir_version: 10, opset_import: ["" : 23]> g (float[{rows}, {width}] x, float[{width}] s, float[{width}] b) => (y) {{
            mean = Constant <value_float = 30.0> () far = Add (x, mean) y = {norm} }}"#
        );
        let [pieces, whole, spread] = ["pieces", "rows", "spread"].map(|strategy| {
            let table = json!({"y": {"strategy": strategy}});
            let (report, values) = checked_run(&text, choosing(on_tiles(32), table));
            assert_eq!(report["choices"]["y"]["strategy"], strategy);
            let steps = report["steps"].to_string();
            assert_eq!(steps.contains("normalise pieces"), strategy == "pieces" && rows < 16);
            assert_eq!(steps.contains("reduce"), strategy == "spread", "{steps}");
            values
        });
        assert_close(&pieces, &whole, 1e-4, 1e-4, "");
        assert_close(&spread, &whole, 1e-4, 1e-4, "");
    }
    let doubles = "g (double[3, 70] x, double[70] s) => (y) { y = LayerNormalization (x, s) }";
    let options = choosing(on_tiles(8), json!({"y": {"strategy": "pieces"}}));
    assert!(refusal(doubles, options, &Inputs::new()).contains("cannot work by pieces"));
}

#[test]
fn more_ipus_never_slow_a_lone_product_down() {
    let text = "g (float16[256, 1024] a, float16[1024, 1024] b) => (y) { y = MatMul (a, b) }";
    let cycles = [1, 2, 8, 64].map(|ipus| {
        let mut options = Options::default();
        options.target = Target::new("mk2", ipus, None).unwrap();
        report(&plan(text, options, &Inputs::new()).unwrap())["cycles"]["total"].as_u64().unwrap()
    });
    assert!(cycles.iter().all(|&own| own <= cycles[0]), "{cycles:?}");
}

/// The op's table differs only in its last entry, which a short `Debug` text leaves out.
#[test]
fn ops_that_differ_in_any_attribute_share_no_plan() {
    use tilescope::extend::{Built, Lowering, Op, OpDef, Port, Rule, Site, View};
    #[derive(Debug)]
    struct Pick(Array);
    impl Op for Pick {
        fn reference(&self, _: &[Array], _: &[TensorType]) -> tilescope::Result<Vec<Array>> {
            unreachable!("its operand is no constant")
        }
        fn lower(&self, lowering: &mut Lowering) -> tilescope::Result<Vec<View>> {
            let at = self.0.get(9).real() as usize;
            let result = tilescope::extend::linear(
                lowering.builder,
                lowering.name,
                lowering.outputs[0].clone(),
            );
            lowering.builder.copy(
                "pick",
                &lowering.inputs[0].slice(0, at..at + 1),
                &result,
                "It picks.",
            );
            Ok(vec![result])
        }
    }
    fn pick<const AT: i64>(site: &mut Site) -> Rule {
        let table = (0..10).map(|entry| if entry == 9 { AT } else { 0 });
        let op = Pick(Array::from_numbers(TensorType::new(DType::I64, [10]), table));
        Ok(Built::new(op, site.dtype(0)?, site.dims(1)?))
    }
    const PORTS: &[Port] = &[Port::data("x"), Port::data("like")];
    let mut registry = tilescope::registry(Default::default());
    registry.register(OpDef::new("First", &[1], PORTS, pick::<0>, "").in_domain("test")).unwrap();
    registry.register(OpDef::new("Second", &[1], PORTS, pick::<1>, "").in_domain("test")).unwrap();
    let text =
        "g (float[2] x, float[1] l) => (a, b) { a = test.First (x, l) b = test.Second (x, l) }";
    let floats = |values: &[f64]| {
        Array::from_numbers(TensorType::new(DType::F32, [values.len()]), values.iter().copied())
    };
    let inputs = Inputs::from([("x".into(), floats(&[5.0, 7.0])), ("l".into(), floats(&[0.0]))]);
    let model = tilescope::Source::from_text(text).unwrap().model;
    let outputs =
        Session::new(model, registry, on_tiles(2), &inputs).unwrap().run(&inputs).unwrap();
    assert_eq!([outputs[0].1.reals(), outputs[1].1.reals()], [[5.0], [7.0]]);
}

#[test]
fn siblings_that_open_a_stage_share_one_crossing_and_their_steps() {
    let text = "g (float[24, 32] x, float[32, 32] w0, float[32, 16] w1, float[32, 16] w2) => (y) {
        h = MatMul (x, w0) a = MatMul (h, w1) b = MatMul (h, w2) y = Mul (a, b) }";
    let mut options = two_ipus();
    options.weights = vec!["w*".into()];
    let table = json!({"a": {"ipu": 1, "tiles": [0, 4]}, "b": {"ipu": 1, "tiles": [4, 4]}});
    let (report, values) = checked_run(text, choosing(options.clone(), table));
    assert_close(&values, &checked_run(text, options).1, 1e-4, 1e-4, "");
    assert_eq!(report["steps"].to_string().matches("cross the links").count(), 1);
    assert!(!step_ops(&report).contains(&"b"), "{:?}", step_ops(&report));
}

#[test]
fn a_product_spreads_over_all_ipus_when_other_tensors_fill_them() {
    let text = "g (float[8, 256] x, float[256, 256] w, float[540000] other) => (y, z) { y = MatMul (x, w) z = Identity (other) }";
    let mut options = Options::default();
    options.target = Target::new("mk2", 2, Some(2)).unwrap();
    assert_eq!(report(&plan(text, options, &Inputs::new()).unwrap())["memory"]["fits"], true);
}
