//! Half partials, FP8 factors, stochastic rounding, fused products and PopART's attributes.

use crate::{array, assert_close, inputs, options, refusal, report_of, run};
use serde_json::{Value, json};
use tilescope::Inputs;
use tilescope::numeric::{DType, Overflow};
use tilescope_core::numeric::rounding::round_half;

const LAYER: &str = "g (float[24, 64] x, float[64, 48] w, float[48] b) => (y) { h = MatMul (x, w) s = Add (h, b) y = Relu (s) }";
const CONV: &str = "g (float[2, 16, 6, 6] x, float[24, 16, 3, 3] w, float[24] b) => (y) { h = Conv <pads = [1, 1, 1, 1]> (x, w, b) y = Relu (h) }";
const GROUPED: &str = "g (float[2, 16, 5, 5] x, float[8, 8, 3, 3] w, float[8] b) => (y) { y = Conv <group = 2> (x, w, b) }";

fn values(text: &str, settings: Value) -> Vec<f64> {
    run(text, options(settings), &Inputs::new())[0].1.reals()
}

/// The root-mean-square error, as a share of the values' own.
fn error(got: &[f64], want: &[f64]) -> f64 {
    let squares: f64 = got.iter().zip(want).map(|(got, want)| (got - want).powi(2)).sum();
    (squares / want.iter().map(|want| want * want).sum::<f64>()).sqrt()
}

fn compute_cycles(text: &str, settings: Value) -> f64 {
    report_of(text, settings)["cycles"]["compute"].as_f64().unwrap()
}

#[test]
fn half_partials_are_rounded_after_each_sixteen_products() {
    let text = "g (float16[12, 64] a, float16[64, 16] b) => (y) { y = MatMul (a, b) }";
    let half = |x: f32| round_half(x, Overflow::Nan);
    let a: Vec<_> = (0..12 * 64).map(|at| half((at as f32 * 0.37).sin())).collect();
    let b: Vec<_> = (0..64 * 16).map(|at| half((at as f32 * 0.11).cos() + 1.0)).collect();
    let result = |at: usize| {
        let grain = |first: usize| {
            (first..first + 16).map(|k| a[at / 16 * 64 + k] * b[k * 16 + at % 16]).sum::<f32>()
        };
        f64::from((0..64).step_by(16).fold(0.0, |sum, first| half(sum + grain(first))))
    };
    let held = |shape, values: &[f32]| {
        array(DType::F16, shape, &Vec::from_iter(values.iter().map(|&x| x.into())))
    };
    let given = inputs([("a", held(&[12, 64], &a)), ("b", held(&[64, 16], &b))]);
    let with = |partials| {
        run(text, options(json!({"tiles": 1, "partials": partials})), &given)[0].1.reals()
    };
    assert_eq!(with("half"), (0..12 * 16).map(result).collect::<Vec<_>>());
    assert_ne!(with("half"), with("float"));
}

#[test]
fn narrower_types_raise_the_rate_where_the_chip_has_them() {
    let text = "g (float[768, 128] x, float[128, 64] w) => (y) { y = MatMul (x, w) }";
    let cycles = |target, partials, fp8| {
        let settings =
            json!({"target": target, "tiles": 1, "half": true, "partials": partials, "fp8": fp8});
        let report = report_of(text, settings);
        let steps = report["steps"].as_array().unwrap().iter();
        steps
            .filter(|step| step["name"] == "multiply blocks")
            .map(|step| step["cycles"].as_f64().unwrap())
            .sum::<f64>()
    };
    let gains = [
        cycles("mk1", "float", false) / cycles("mk1", "half", false),
        cycles("mk2", "float", false) / cycles("mk2", "half", false),
        cycles("c600", "float", false) / cycles("c600", "float", true),
    ];
    assert_close(&gains, &[1.0, 2.0, 4.0], 0.1, 0.0, text);
    let said = refusal(text, options(json!({"half": true, "fp8": true})), &Inputs::new());
    assert!(said.contains("mk2 has no FP8") && said.contains("c600"), "{said}");
}

#[test]
fn each_narrowing_has_its_price() {
    for text in [LAYER, CONV, GROUPED] {
        let want = values(text, json!({"tiles": 4}));
        for (weights, tiles) in [(json!([]), 1), (json!(["w", "b"]), 1), (json!(["w", "b"]), 24)] {
            let price = |partials, fp8| {
                let settings = json!({"target": "c600", "tiles": tiles, "half": true, "weights": weights, "partials": partials, "fp8": fp8});
                error(&values(text, settings), &want)
            };
            let prices = [price("float", false), price("half", false), price("half", true)];
            assert!(
                prices[0] < 6e-4 && prices[1] < 1e-3 && (0.01..0.06).contains(&prices[2]),
                "{prices:?} in {text}"
            );
        }
    }
}

#[test]
fn fp8_scales_follow_each_run() {
    let text = "g (float[8, 32] x, float[32, 8] w) => (y) { y = MatMul (x, w) }";
    let settings =
        json!({"target": "c600", "tiles": 2, "half": true, "fp8": true, "randomInputs": true});
    let mut session = crate::plan(text, options(settings), &Inputs::new()).unwrap();
    for size in [1e-3, 1000.0, 1.0] {
        let x: Vec<_> = (0..256).map(|at| size * f64::from(at).sin()).collect();
        let given = inputs([("x", array(DType::F32, &[8, 32], &x))]);
        let want =
            run(text, options(json!({"tiles": 2, "randomInputs": true})), &given)[0].1.reals();
        assert!(error(&session.run(&given).unwrap()[0].1.reals(), &want) < 0.06, "{size}");
    }
}

#[test]
fn stochastic_rounding_keeps_the_mean_and_repeats_for_a_seed() {
    let text = "g (float[20000] x) => (y) { y = Cast <to = 10> (x) }";
    // In the normal range, among the subnormals, and negative.
    for (below, gap) in [(1.0, 2f64.powi(-10)), (0.0, 2f64.powi(-24)), (-48.0, 2f64.powi(-5))] {
        let given = inputs([("x", array(DType::F32, &[20000], &[below + gap / 4.0; 20000]))]);
        let rounded = |seed| {
            run(text, options(json!({"tiles": 7, "rounding": "stochastic", "seed": seed})), &given)
                [0]
            .1
            .reals()
        };
        let first = rounded(1);
        let ups = first.iter().filter(|&&y| y == below + gap).count();
        assert_eq!(first.iter().filter(|&&y| y == below).count(), 20000 - ups);
        assert!((4750..5250).contains(&ups), "{ups}");
        assert!(first == rounded(1) && first != rounded(2));
    }
}

#[test]
fn a_product_with_a_stored_bias_takes_in_what_follows_it() {
    for text in [LAYER, CONV] {
        for tiles in [1, 5, 64] {
            let [apart, fused] = [json!([]), json!(["w", "b"])]
                .map(|weights| json!({"tiles": tiles, "weights": weights}));
            assert_close(
                &values(text, fused.clone()),
                &values(text, apart.clone()),
                1e-5,
                1e-5,
                text,
            );
            assert_eq!(report_of(text, fused.clone())["ops"].as_array().unwrap().len(), 1);
            assert!(compute_cycles(text, fused) < compute_cycles(text, apart));
        }
    }
    let watched = LAYER.replace("=> (y)", "=> (y, h)");
    assert_eq!(
        report_of(&watched, json!({"weights": ["w", "b"]}))["ops"].as_array().unwrap().len(),
        3
    );
}

#[test]
fn a_smaller_share_of_memory_brings_passes_and_keeps_the_values() {
    let text = "g (float[96, 256] a, float[256, 96] b) => (y) { y = MatMul (a, b) }";
    let [loose, tight] = [0.6, 0.03].map(|share| json!({"tiles": 4, "availableMemory": share}));
    let passes = |settings: &Value| {
        report_of(text, settings.clone())["choices"]["y"]["split"]["passes"].as_u64()
    };
    assert!(passes(&loose).is_none() && passes(&tight) > Some(1));
    assert_close(&values(text, tight), &values(text, loose), 1e-4, 1e-4, text);
    assert!(
        refusal(text, options(json!({"availableMemory": 1.5})), &Inputs::new())
            .contains("at most 1")
    );
}

#[test]
fn poparts_attributes_are_obeyed_or_refused() {
    let with = |attributes: &str| {
        format!(
            "g (float16[32, 64] a, float16[64, 48] b) => (y) {{ y = MatMul <{attributes}> (a, b) }}"
        )
    };
    let choice =
        |attributes, settings| report_of(&with(attributes), settings)["choices"]["y"].clone();
    let own = choice(r#"__partials_type = "half", __available_memory = 0.4"#, json!({"tiles": 4}));
    assert_eq!((&own["partials"], &own["available_memory"]), (&json!("half"), &json!(0.4)));
    assert_eq!(
        choice(r#"__partials_type = "FLOAT""#, json!({"tiles": 4, "partials": "half"}))["partials"],
        "float"
    );
    assert_eq!(choice("__ipu_number = 1", json!({"tiles": 4, "ipus": 2}))["ipu"], 1);
    for (mode, axis) in [("input_channels", "m"), ("reducing_dim", "k"), ("output_channels", "n")] {
        let attributes =
            format!(r#"__serialize_matmul_mode = "{mode}", __serialize_matmul_factor = 4"#);
        let split = &report_of(&with(&attributes), json!({"tiles": 4}))["choices"]["y"]["split"];
        assert_eq!((&split["serial"], &split["passes"]), (&json!(axis), &json!(4)));
    }
    let too_few = report_of(&with("__ipu_number = 3"), json!({"tiles": 4}));
    assert_eq!(too_few["diagnostics"][0]["hint"], "use --ipus 4");
    for (attributes, words) in [
        (r#"__partials_type = "double""#, "one of half, float"),
        ("__available_memory = 2.0", "at most 1"),
    ] {
        assert!(refusal(&with(attributes), options(json!({})), &Inputs::new()).contains(words));
    }
}

#[test]
fn an_fp8_factor_keeps_its_scale_on_every_ipu_that_reads_it() {
    let text = "g (float[4, 16] x, float[16, 16] v, float[16, 16] w) => (y) { a = MatMul (x, v) b = MatMul (a, w) y = MatMul (b, v) }";
    let on = |ipus| {
        values(text, json!({"target": "c600", "tiles": 4, "half": true, "fp8": true, "ipus": ipus}))
    };
    assert!(error(&on(3), &on(1)) < 0.01);
}

#[test]
fn a_maximum_that_is_rounded_to_half_still_finds_its_winner() {
    for picked in ["ReduceMax (a)", "ReduceMin (a)", "Max (a, x)", "Min (x, a)", "Relu (a)"] {
        let text = format!(
            "g (float[4, 4] x, float[4, 4] w) => (y) {{ a = MatMul (x, w) m = {picked} n = ReduceMean (a) y = Add (m, n) }}"
        );
        let gradient = |half| {
            run(&text, options(json!({"tiles": 2, "grad": true, "half": half})), &Inputs::new())[1]
                .1
                .reals()
        };
        assert!(error(&gradient(true), &gradient(false)) < 0.01, "{picked}");
    }
}
