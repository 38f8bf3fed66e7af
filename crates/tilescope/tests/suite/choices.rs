//! A plan's choices are one table, which can be fed back whole, in part, or changed.

use crate::{assert_close, on_tiles, plan, refusal};
use serde_json::{Value, json};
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
    let jobs: [(&str, fn(&mut Options)); 6] = [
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
