//! A planner that tries to fit, remedies that are true, and the commands that search and compare.

use crate::{options, plan, refusal, report_of};
use serde_json::{Value, json};
use std::path::Path;
use std::process::Command;
use tilescope::Inputs;

const BLOCK: &str = include_str!("../../../../static/examples/transformer.onnxtxt");
const NET: &str = "g (float[batch, 256] x, float[256, 256] v, float[256, 256] w) => (y) { h = MatMul (x, v) a = Tanh (h) y = MatMul (a, w) }";

fn fits(text: &str, settings: Value) -> bool {
    report_of(text, settings)["memory"]["fits"] == true
}

/// Its exit status, its standard output and its standard error.
fn tilescope(folder: &Path, arguments: &str) -> (i32, String, String) {
    let command = Command::new(env!("CARGO_BIN_EXE_tilescope"))
        .current_dir(folder)
        .args(arguments.split(' '))
        .output();
    let done = command.unwrap();
    let [out, errors] = [done.stdout, done.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    (done.status.code().unwrap(), out, errors)
}

fn folder_with(text: &str) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("m.onnxtxt"), text).unwrap();
    folder
}

#[test]
fn a_product_is_planned_within_what_other_tensors_leave() {
    let text = "g (float[256, 256] a, float[256, 256] b, float[424000] held) => (y, held) { y = MatMul (a, b) }";
    let as_ever = json!({"tiles": 4, "choices": {"y": {"available_memory": 0.6}}});
    let report = report_of(text, json!({"tiles": 4}));
    assert!(!fits(text, as_ever) && report["memory"]["fits"] == true);
    assert_eq!(report, report_of(text, json!({"tiles": 4, "choices": report["choices"]})));
}

#[test]
fn small_tensors_do_not_pile_up() {
    let each = |part: fn(usize) -> String| (0..6).map(part).collect::<Vec<_>>().join(", ");
    let text = format!(
        "g ({}, float16[2, 1, 64] new, int64 at) => ({}) {{ {} }}",
        each(|cache| format!("float16[2, 1024, 64] c{cache}")),
        each(|cache| format!("y{cache}")),
        each(|cache| format!("y{cache} = tilescope.DynamicUpdate <axis = 1> (c{cache}, new, at)"))
            .replace("), ", ") "),
    );
    let report = report_of(&text, json!({"tiles": 128}));
    let peaks = report["memory"]["peak_bytes_per_tile"].as_array().unwrap();
    assert!(peaks.iter().all(|bytes| bytes.as_u64() < Some(24 << 10)), "{peaks:?}");
    let moved: u64 = report["steps"]
        .as_array()
        .unwrap()
        .iter()
        .map(|step| step["exchanged_bytes"].as_u64().unwrap())
        .sum();
    assert!(moved < 4096, "the updates follow their tensors");
}

#[test]
fn each_remedy_does_what_it_says() {
    let jobs = [
        (
            "g (float[1, 1024] x, float[1024, 1024] w) => (y) { y = MatMul (x, w) }",
            [true, false, false],
        ),
        (
            "g (float[512, 16] x, float[16, 2048] v, float[2048, 16] w) => (y) { h = MatMul (x, v) y = MatMul (h, w) }",
            [true, true, true],
        ),
    ];
    for (text, expected) in jobs {
        let report = report_of(text, json!({"tiles": 4}));
        let hint = report["diagnostics"][0]["hint"].as_str().unwrap();
        assert_eq!(
            ["--tiles", "--half", "--shards"].map(|flag| hint.contains(flag)),
            expected,
            "{hint}"
        );
        for advice in hint.split("; ") {
            let mut words =
                advice.split_once("(--").unwrap().1.split_once(')').unwrap().0.split(' ');
            let mut settings = json!({"tiles": 4});
            let name = words.next().unwrap();
            settings[name] = words.next().map_or(json!(true), |count| count.parse().unwrap());
            let session = plan(text, options(settings), &Inputs::new()).unwrap();
            let needed = tilescope_core::diagnostic::byte_size(session.compiled().needed_bytes());
            assert!(
                advice.ends_with(&needed)
                    && advice.contains("it fits") == session.compiled().plan.fits(),
                "{advice}"
            );
        }
    }
}

#[test]
fn a_chosen_layout_is_obeyed_or_refused_with_the_nearest() {
    let text = "g (float[2, 6] x) => (y) { y = Neg (x) }";
    let with = |choices: Value| options(json!({"tiles": 4, "choices": choices}));
    let session =
        plan(text, with(json!({"x": {"layout": {"axis": 1, "grain": 2}}})), &Inputs::new())
            .unwrap();
    let compiled = session.compiled();
    let homes = compiled
        .view(compiled.graph.find("x").unwrap())
        .unwrap()
        .intervals(&compiled.plan.variables);
    assert_eq!(
        Vec::from_iter(homes.iter().map(|home| (home.tile, home.range().len()))),
        [(0, 2), (1, 2), (2, 2)].repeat(2)
    );
    assert!(compiled.choices()["x"].layout.is_some());
    let faults = [
        (json!({"x": {"layout": {"axis": 2}}}), "the nearest that would do is axis 1"),
        (json!({"x": {"layout": {"axis": 0, "grain": 5}}}), "the nearest that would do is 2"),
        (json!({"x": {"ipu": 0}}), "only its `layout`"),
        (json!({"y": {"layout": {}}}), "no input or weight"),
        (json!({"y": {"tiles": [3, 4]}}), "the nearest that would do is [3, 1]"),
    ];
    for (choices, words) in faults {
        let said = refusal(text, with(choices), &Inputs::new());
        assert!(said.contains(words), "{said}");
    }
}

#[test]
fn tuning_gains_repeats_and_saves_what_it_found() {
    let folder = folder_with(BLOCK);
    let report = |arguments: &str| {
        let (status, json, errors) =
            tilescope(folder.path(), &format!("{arguments} --tiles 64 --verify --report -"));
        assert_eq!(status, 0, "{errors}");
        (serde_json::from_str::<Value>(&json).unwrap(), errors)
    };
    let (plain, _) = report("plan m.onnxtxt");
    let (tuned, said) = report("tune m.onnxtxt --trials 30 --seed 5 --save c.json");
    assert!(tuned["cycles"]["total"].as_u64() < plain["cycles"]["total"].as_u64());
    assert!(
        said.contains(&format!(
            "{} cycles, from {}",
            tuned["cycles"]["total"], plain["cycles"]["total"]
        )),
        "{said}"
    );
    assert!(said.contains("cycles gained"));
    assert_eq!(tuned, report("tune m.onnxtxt --trials 30 --seed 5").0);
    assert_eq!(tuned, report("plan m.onnxtxt --choices c.json").0);
    let saved: serde_json::Map<_, _> =
        serde_json::from_slice(&std::fs::read(folder.path().join("c.json")).unwrap()).unwrap();
    let fields = saved.values().flat_map(|own| own.as_object().unwrap().keys());
    assert!(
        fields.into_iter().all(|own| ["split", "tiles", "strategy"].contains(&own.as_str())),
        "{saved:?}"
    );
    let changed = |(name, own): (&String, &Value)| {
        own.as_object()
            .unwrap()
            .iter()
            .any(|(field, value)| plain["choices"][name][field] != *value)
    };
    assert!(saved.iter().all(changed), "{saved:?}");
    assert!(!folder.path().join("-").exists());
}

#[test]
fn tuning_saves_a_tenth_of_a_transformer_at_batch_one() {
    let folder = folder_with(BLOCK);
    let (status, _, said) =
        tilescope(folder.path(), "tune gallery:bert-base --trials 3 --report -");
    assert_eq!(status, 0, "{said}");
    assert!(said.contains("side by side") && said.contains("pieces"), "{said}");
    let saved: f64 =
        said.split_once("% fewer").unwrap().0.rsplit(' ').next().unwrap().parse().unwrap();
    assert!(saved >= 10.0, "{said}");
}

#[test]
fn fit_finds_the_edge() {
    let folder = folder_with(NET);
    let found = |arguments: &str, before: &str| {
        let (status, said, errors) = tilescope(folder.path(), arguments);
        assert_eq!(status, 0, "{errors}");
        said.lines()
            .next()
            .unwrap()
            .split_once(before)
            .unwrap()
            .1
            .split(' ')
            .next()
            .unwrap()
            .parse::<u32>()
            .unwrap()
    };
    let batch = found("fit m.onnxtxt --tiles 2 --largest batch", "--dim batch=");
    assert_eq!(
        [batch, batch + 1].map(|batch| fits(NET, json!({"tiles": 2, "dims": {"batch": batch}}))),
        [true, false]
    );
    let ipus = found("fit m.onnxtxt --tiles 1 --target mk1 --dim batch=1", "--ipus ");
    let on =
        |ipus| fits(NET, json!({"tiles": 1, "target": "mk1", "ipus": ipus, "dims": {"batch": 1}}));
    assert!(on(ipus) && !on(ipus - 1), "{ipus}");
}

#[test]
fn the_terminal_shows_costs_reasons_sweeps_and_changes() {
    let folder = folder_with(NET);
    let outcomes: [(&str, i32, &[&str]); 12] = [
        (
            "plan m.onnxtxt --dim batch=8 --tiles 8 --top 1 --report a.json",
            0,
            &["estimated cycles", "MatMul"],
        ),
        (
            "plan m.onnxtxt --dim batch=16 --tiles 8 --why y --ipus 2 --report b.json",
            0,
            &["copies `h`", "taken", r#"{"m":"#, "take turns"],
        ),
        ("plan m.onnxtxt --dim batch=8 --why hh", 1, &["did you mean `h`?"]),
        (
            "plan m.onnxtxt --dim batch=8 --tiles 2 --mapping x",
            0,
            &["The mapping of `x`", "tile  begin"],
        ),
        (
            "plan m.onnxtxt --dim batch=8 --tiles 1 --target mk1 --require-fit",
            1,
            &["--require-fit"],
        ),
        ("plan m.onnxtxt --dim batch=1,2", 2, &["only `tilescope sweep`"]),
        (
            "sweep m.onnxtxt --tiles 1,8 --dim batch=1,512 --csv",
            0,
            &["tiles,ipus,batch,fits,", "\n1,1,512,no,", "\n8,1,512,yes,"],
        ),
        ("diff a.json a.json --fail-above 0%", 0, &["+0.0%", "No op's cycles"]),
        ("diff a.json b.json", 0, &["cycles in A", "\nh "]),
        ("diff a.json b.json --fail-above 2%", 1, &["a regression above 2%: estimated cycles +"]),
        ("diff a.json m.onnxtxt", 1, &["m.onnxtxt is not the report of a plan"]),
        ("plan gallery:alexnet", 1, &["llama-2-13b"]),
    ];
    for (arguments, status, words) in outcomes {
        let (got, out, errors) = tilescope(folder.path(), arguments);
        let said = out + &errors;
        assert!(
            got == status && words.iter().all(|word| said.contains(word)),
            "{arguments} gave {got}: {said}"
        );
    }
    let report: Value =
        serde_json::from_slice(&std::fs::read(folder.path().join("a.json")).unwrap()).unwrap();
    let memory = &report["memory"];
    let live: u64 =
        memory["live"].as_array().unwrap().iter().map(|own| own["bytes"].as_u64().unwrap()).sum();
    assert_eq!(
        memory["peak_bytes_per_tile"][memory["fullest_tile"].as_u64().unwrap() as usize],
        live
    );
}

#[test]
fn tuning_keeps_what_made_a_tight_model_fit() {
    let folder = folder_with(
        "g (float[161, 804] x, float[804] wg, float[804, 804] wq, float[804, 804] wk, float[804, 804] wv) => (y) {
        q = MatMul (x, wq) k = MatMul (x, wk) v = MatMul (x, wv) a = Add (q, k) b = Mul (a, v) y = LayerNormalization (b, wg) }",
    );
    let (status, json, said) = tilescope(
        folder.path(),
        "tune m.onnxtxt --tiles 12 --ipus 2 --weights w* --trials 15 --require-fit --report -",
    );
    assert_eq!(status, 0, "{said}");
    let cycles = &serde_json::from_str::<Value>(&json).unwrap()["cycles"]["total"];
    assert!(said.contains(&format!("{cycles} cycles, from")), "{said}");
}
