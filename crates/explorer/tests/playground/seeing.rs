//! Every pane describes the same, current thing.

use crate::playground::{Playground, example, npy_file};
use tilescope_explorer::answer::{Answer, Remedy, Reply};
use tilescope_explorer::ask::{Colour, Drawer, Feed, Rect, Selection};
use tilescope_explorer::state::{Action, EXAMPLES, new_op};

#[test]
fn every_example_runs_and_shows_each_tensor_at_each_step() {
    for example in EXAMPLES {
        let mut playground = Playground::on_example(example.title);
        let state = playground.state.clone();
        assert_eq!(
            state.problems.len(),
            usize::from(example.drawer == Drawer::Problems),
            "{}: {:?}",
            example.title,
            state.problems
        );
        assert!(
            state.has_errors() == (example.title == "Find the race")
                && state.tensor.sheet.name.contains(example.tensor),
            "{}",
            example.title
        );
        for name in state.plan.tensors.clone() {
            let asked = name.clone();
            playground.look(move |state| state.show_tensor(&asked));
            assert_eq!(playground.state.tensor.sheet.name, name);
        }
        for step in 0..state.plan.steps.len() {
            playground.look(move |state| state.select_step(Some(step)));
            assert_eq!(
                playground.state.chip.traffic.iter().sum::<u64>(),
                state.plan.steps[step].exchanged_bytes
            );
        }
    }
}

#[test]
fn a_trip_shows_its_own_values_and_what_it_skips() {
    let mut playground = Playground::on_example("Start from nothing");
    playground.change(|project| {
        project.text = "g () => (y) <int64 n = {4}, int64 two = {2}, int64 zero = {0}> {
            y = Loop (n, \"\", zero) <body = b (i, go, sum) => (go, next) {
              rest = Mod (i, two)  odd = Cast <to = 9> (rest)
              next = If (odd) <then_branch = t () => (more) { more = Add (sum, i) }, else_branch = e () => (sum) {}> }> }".into()
    });
    let mut seen = |name: &'static str, trip: Option<u64>| {
        playground.look(move |state| {
            state.show_tensor(name);
            state.focus.trip = trip;
        });
        let view = &playground.state.tensor;
        view.remark.is_none().then(|| view.sheet.window.cells().next().unwrap().value)
    };
    let trips = [Some(0), Some(1), Some(2), Some(3), None];
    assert_eq!(trips.map(|trip| seen("y", trip)), [0.0, 1.0, 1.0, 4.0, 4.0].map(Some));
    assert_eq!(trips.map(|trip| seen("y/body/sum", trip)), [0.0, 0.0, 1.0, 1.0, 1.0].map(Some));
    assert_eq!(
        trips.map(|trip| seen("y/body/next/then/more", trip)),
        [None, Some(1.0), None, Some(4.0), Some(4.0)]
    );
    let (row, headline) = (&playground.state.plan.loops[0], &playground.state.plan.headline);
    assert!(
        row.trips == 4
            && row.cycles[0] == row.cycles[2]
            && row.cycles[0] < row.cycles[1]
            && !headline.is_assumed
    );
    playground.look(|state| state.select_trip(Some(2)));
    let skipped = playground
        .state
        .tensor
        .skipped
        .iter()
        .map(|&step| playground.state.plan.steps[step].name.as_str());
    assert_eq!(skipped.collect::<Vec<_>>(), ["Add", "keep next", "skip the other branch"]);
}

#[test]
fn the_guides_tell_the_truth() {
    let mut split = Playground::on_example("Split");
    assert_eq!(split.state.plan.headline.exchanged_bytes, 0);
    split.replace("axis = 1", "axis = 0");
    assert_eq!(split.state.plan.headline.exchanged_bytes, 16 * 48 * 4 / 2);

    let mut overflowing = Playground::on_example("A tile that overflows");
    overflowing.change(|project| project.settings.shards = 4);
    assert!(overflowing.state.plan.headline.fits && !overflowing.state.has_errors());

    let mut fp8 = Playground::on_example("FP8");
    fp8.replace("3}", "7}");
    let problem = &fp8.state.problems[0];
    assert!(
        problem.message.starts_with("Pow2ScaleThenCast `q`")
            && problem.message.contains("overflows")
    );
    assert!(problem.hint.as_ref().unwrap().starts_with("choose the log2 scale"));

    let matmul = Playground::on_example("NormCE after a matmul");
    assert!(matmul.state.plan.steps.iter().any(|step| step.name == "remap after matmul"));

    let mut gradient = Playground::on_example("A gradient");
    gradient.change(|project| project.settings.shards = 4);
    assert!(
        gradient.state.shows_present(&gradient.state.tensor) && gradient.state.problems.is_empty()
    );
}

#[test]
fn every_op_of_the_palette_can_be_added_and_undone() {
    let mut playground = Playground::on_example("Start from nothing");
    let start = playground.state.clone();
    for signature in &start.outline.catalog {
        playground.act(Action::Edit(new_op(&start.outline, signature, Some("x")).0));
        assert_eq!(
            (&playground.state.notice, playground.state.picture.boxes.len()),
            (&None, 2),
            "{}",
            signature.op_type
        );
        playground.act(Action::Undo);
        assert_eq!(playground.state.project, start.project);
    }
}

#[test]
fn a_new_symbolic_dimension_is_taken_as_one_and_says_so() {
    let mut playground = Playground::on_example("Split");
    playground.replace("[16, 48]", "[rows, 48]");
    assert_eq!(playground.state.tensor.sheet.shape, [1, 24]);
    assert!(playground.state.notice.unwrap().contains("`rows` to be 1"));
}

#[test]
fn an_answer_to_an_older_project_is_dropped() {
    let mut playground = Playground::on_example("Split");
    let (revision, plan) = (playground.state.revision, playground.state.plan.value.clone());
    playground.change(|project| project.settings.tiles = Some(2));
    playground
        .state
        .apply(Action::Reply(Reply { revision, answer: Answer::Plan((*plan).clone()) }.into()));
    assert_eq!(playground.state.plan.headline.machine, "mk2, 2 tiles");
}

#[test]
fn a_lone_nan_or_error_shows_however_far_out_the_view_is() {
    let mut playground = Playground::on_example("Start from nothing");
    playground.change(|project| {
        project.text = "g (float[999, 999] x) => (y) <float odd = {500501}> { d = Sub (x, odd) y = Div (d, d) }".into();
        project.inputs.insert("x".into(), Feed::Range { start: 0.0, step: 1.0 });
    });
    let window = playground.state.tensor.sheet.window.clone();
    assert_eq!(
        (window.steps, window.cells().filter(|cell| cell.value.is_nan()).count()),
        ((3, 2), 1)
    );
    playground.look(|state| state.focus.sight.colour = Colour::Error);
    assert_eq!(playground.state.tensor.sheet.statistics.differences, Some((0, 0.0, 0.0)));
}

#[test]
fn the_element_that_is_probed_is_read_exactly_however_far_out_the_view_is() {
    let mut playground = Playground::on_text("g (float[2, 3000] x) => (y) { y = Abs (x) }");
    playground.feed("x", Feed::Range { start: 0.0, step: 1.0 });
    assert_eq!(playground.state.tensor.sheet.window.steps, (1, 4));
    playground.look(|state| state.focus.probe = Some((1, 7)));
    assert_eq!(playground.state.probed.at(1, 7).unwrap().1.value, 3007.0);
}

#[test]
fn a_comparison_with_the_pin_outlives_the_engine_and_ends_with_the_model() {
    let mut playground = Playground::on_example("Split");
    playground.act(Action::TogglePin);
    playground.change(|project| project.settings.half = true);
    playground.look(|state| state.focus.sight.colour = Colour::Change);
    playground.look(|state| state.show_tensor("y"));
    let compared = playground.state.tensor.value.clone();
    assert!(compared.sheet.statistics.differences.unwrap().0 > 300 && compared.remark.is_none());
    playground.restart_engine();
    playground.act(Action::Resume);
    assert_eq!(playground.state.tensor.value, compared);

    playground.act(example("FP8"));
    assert_eq!(playground.state.pinned, None);
}

#[test]
fn the_chip_lights_the_tiles_of_the_tensor_that_is_shown() {
    let mut playground = Playground::on_example("NormCE after a matmul");
    playground.look(|state| {
        let rect = Rect { rows: 0..1, columns: 0..usize::MAX };
        state.show_tensor("y");
        state.focus.selection =
            Some(Selection { tensor: "y".into(), rect, ..Selection::default() });
    });
    let of_y = playground.state.chip.lit.clone();
    playground.look(|state| state.show_tensor("h"));
    let cells = playground.state.tensor.sheet.window.cells();
    let tiles: std::collections::BTreeSet<_> =
        cells.filter(|cell| cell.lit != 0).map(|cell| cell.tile).collect();
    assert_eq!(playground.state.chip.lit, Vec::from_iter(tiles));
    assert_ne!(playground.state.chip.lit, of_y);
}

#[test]
fn a_layer_holds_no_more_on_a_tile_than_the_whole_program() {
    let mut playground = Playground::on_example("A transformer block");
    playground.change(|project| project.settings.no_inplace = true);
    let whole = playground.state.chip.memory.clone();
    for layer in ["attention", "mlp"] {
        playground.look(move |state| state.select_op(Some(layer), None));
        let state = &playground.state;
        let steps = state.plan.steps.iter().filter(|step| step.owner.is(layer));
        let fullest = steps.map(|step| step.fullest_bytes).max().unwrap();
        assert_eq!(state.chip.scope, format!("op {layer}"));
        assert!((1..=fullest).contains(state.chip.memory.iter().max().unwrap()));
        assert!(state.chip.memory.iter().zip(&whole).all(|(part, whole)| part <= whole));
    }
}

#[test]
fn an_op_that_is_selected_by_name_shows_its_result() {
    let text =
        r#"g (float[4, 8] x) => (y) { ["/first/Neg"] h = Neg (x) ["/last/Abs"] y = Abs (h) }"#;
    let mut playground = Playground::on_text(text);
    playground.look(|state| state.select_op(Some("/first/Neg"), None));
    assert_eq!(playground.state.tensor.sheet.name, "h");
}

#[test]
fn a_tensor_that_the_program_lacks_is_not_replaced_in_silence() {
    let mut playground =
        Playground::on_text("g (float[4] x) => (y) { dead = Neg (x) y = Abs (x) }");
    playground.look(|state| state.select_op(Some("dead"), None));
    let remark = playground.state.tensor.remark.as_deref();
    assert_eq!(remark, Some("The program does not compute dead, so this is y."));
}

#[test]
fn precision_blames_the_op_that_overflows_and_not_its_reader() {
    // What a square root reads is kept in float if it can be, and then nothing overflows.
    let cases = [
        ("p = MatMul (a, b) y = Tanh (p)", &["p"][..]),
        ("p = Mul (a, b) y = Sub (p, a)", &["p"]),
        ("p = Mul (a, a) y = Sqrt (p)", &[]),
    ];
    for (ops, blamed) in cases {
        let text = format!("g (float[4, 4] a, float[4, 4] b) => (y) {{ {ops} }}");
        let mut playground = Playground::on_text(&text);
        playground.feed("a", Feed::Constant(300.0));
        playground.feed("b", Feed::Constant(300.0));
        playground.look(|state| state.drawer = Drawer::Precision);
        let rows = playground.state.precision.rows.iter();
        let harmful = rows.filter(|row| row.lost > 0 || row.added > 0.01);
        assert_eq!(Vec::from_iter(harmful.map(|row| row.stem.as_str())), blamed, "{ops}");
    }
}

#[test]
fn a_plan_for_more_tiles_than_a_chip_has_says_so() {
    let mut playground = Playground::on_example("Split");
    for (target, tiles, real) in
        [("mk1", 1472, Some(1216)), ("mk2", 5000, Some(1472)), ("mk2", 1472, None)]
    {
        playground.change(move |project| {
            project.settings.target = target.into();
            project.settings.tiles = Some(tiles);
        });
        assert_eq!(playground.state.plan.headline.real_tiles, real);
        assert_eq!(playground.problems().contains("no such chip exists"), real.is_some());
    }
}

#[test]
fn an_input_shows_the_type_that_its_file_gives_it() {
    let mut playground =
        Playground::on_text("g (float[N, 3] x, float[M] z) => (y) { y = Neg (x) }");
    playground.drop_files(&[("five.npy", &npy_file(&[5, 3], 0.0))], Some("x"));
    let state = &playground.state;
    assert_eq!(state.outline.file_sizes["N"], (5, "x".into()));
    assert_eq!(state.outline.inputs[0].settled.as_deref(), Some("float[5, 3]"));
    assert_eq!(Vec::from_iter(state.free_dims()), ["M"]);
    assert_eq!(playground.problems(), "");

    playground.type_text("graph(%t : Tensor):\n  %y : Tensor = aten::neg(%t)\n  return (%y)\n");
    playground.drop_files(&[("six.npy", &npy_file(&[6, 2], 0.0))], Some("t"));
    let input = &playground.state.outline.inputs[0];
    assert_eq!([&input.dtype, &input.shape], ["float", "6, 2"]);
}

#[test]
fn a_selection_ends_with_its_subject() {
    let mut playground = Playground::on_example("Split");
    playground.change(|project| project.settings.tiles = None);
    playground.look(|state| {
        let rect = Rect { rows: 12..14, columns: 0..2 };
        state.select_op(Some("open"), Some("y"));
        state.focus.tile = Some(900);
        state.focus.selection =
            Some(Selection { tensor: "y".into(), rect, ..Selection::default() });
    });
    playground.change(|project| project.settings.tiles = Some(12));
    assert_eq!(playground.state.focus.tile, None);
    assert!(playground.state.focus.op.is_some() && playground.state.focus.selection.is_some());
    playground.replace("[16, 48]", "[4, 48]");
    assert_eq!(playground.state.focus.selection, None);
    playground.replace("open", "ajar");
    assert_eq!(playground.state.focus.op, None);
}

#[test]
fn no_pane_shows_the_last_model_beside_one_that_cannot_be_planned() {
    let mut playground = Playground::on_example("Split");
    playground.drop_files(
        &[("odd.onnxtxt", b"odd (float[4] x) => (y) { h = Unheard (x) y = Neg (h) }")],
        None,
    );
    let state = &playground.state;
    assert!(!state.plan.exists() && !state.tensor.exists() && !state.chip.exists());
    assert_eq!(
        Vec::from_iter(state.picture.boxes.iter().map(|drawn| &drawn.title)),
        ["x", "Unheard", "Neg"]
    );
    assert_eq!(state.picture.wires.len(), 2);
}

#[test]
fn a_guide_goes_when_its_model_does() {
    let guide = |playground: &Playground| playground.state.guide().map(|example| example.title);
    let mut playground = Playground::on_example("Split");
    playground.replace("axis = 1", "axis = 0");
    assert_eq!(guide(&playground), Some("Split"));
    playground.act(example("A counted loop"));
    playground.act(Action::Undo);
    assert_eq!(guide(&playground), Some("Split"));
    for title in ["Split", "A counted loop"] {
        playground.act(example(title));
        playground.type_text("gate (float[4] x) => (y) { y = Neg (x) }");
        assert_eq!(guide(&playground), None);
        playground.act(Action::Undo);
        assert_eq!(guide(&playground), Some(title));
    }
}

/// Applies the remedy of each first problem, until there is none.
fn remedies(playground: &mut Playground) -> Vec<Remedy> {
    let mut taken = Vec::new();
    while let Some(remedy) =
        playground.state.problems.iter().find_map(|own| own.remedies.first().cloned())
    {
        assert!(!taken.contains(&remedy), "{remedy:?} did not help: {}", playground.problems());
        taken.push(remedy.clone());
        playground.change(move |project| remedy.apply(&mut project.settings));
    }
    assert_eq!(playground.problems(), "");
    taken
}

#[test]
fn the_remedies_work_with_half_on() {
    let mut product =
        Playground::on_text("g (float[4, 4] a, float[4, 4] b) => (y) { y = MatMul (a, b) }");
    product.feed("a", Feed::Constant(300.0));
    product.feed("b", Feed::Constant(300.0));
    product.change(|project| project.settings.half = true);
    assert!(!product.problems().contains("cast"), "{}", product.problems());
    assert_eq!(remedies(&mut product), [Remedy::KeepFloat("y".into())]);
    assert_eq!(product.values("y")[0], 360_000.0);

    let text =
        "g (float[8, 64] x, float[64] s, float[64] b) => (y) { y = LayerNormalization (x, s, b) }";
    let mut norm = Playground::on_text(text);
    norm.feed("x", Feed::Normal { mean: 100.0, deviation: 1.0, seed: 0 });
    norm.change(|project| {
        project.settings.half = true;
        project.settings.normce = true;
    });
    assert!(!norm.problems().contains("use LayerNormalization"), "{}", norm.problems());
    assert_eq!(remedies(&mut norm)[0], Remedy::NoNormce);
}

#[test]
fn an_overflow_that_reaches_no_output_is_named_once() {
    let text = "g (float16[4] a, float16[4] b) => (y) { p = Mul (a, b) y = Greater (p, a) }";
    let mut playground = Playground::on_text(text);
    playground.feed("a", Feed::Constant(300.0));
    playground.feed("b", Feed::Constant(300.0));
    let [problem] = &playground.state.problems[..] else { panic!("{}", playground.problems()) };
    assert!(
        problem.message.contains("Mul `p`") && problem.message.contains("90000"),
        "{problem:?}"
    );
    assert_eq!(problem.tensor.as_deref(), Some("p"));
}

#[test]
fn precision_gives_the_error_of_an_output_that_is_computed_in_float() {
    let text = "g (float[8, 8] a, float[8, 8] b) => (y) { p = MatMul (a, b) y = Exp (p) }";
    let mut playground = Playground::on_text(text);
    playground.look(|state| state.drawer = Drawer::Precision);
    let precision = &playground.state.precision;
    let (name, error) = precision.output.clone().unwrap();
    assert!(name == "y" && (1e-5..1e-1).contains(&error), "{precision:?}");
    assert!(precision.rows.iter().any(|row| row.owner.op_type == "MatMul"), "{precision:?}");
}

#[test]
fn an_export_folds_by_the_modules_that_its_notes_name() {
    let node =
        |at: usize| format!("v{} = Tanh <__scope = \"net/layer.{}/\"> (v{at})\n", at + 1, at / 10);
    let nodes: String = (0..30).map(node).collect();
    let text = format!(
        r#"<ir_version: 10, opset_import: ["" : 21]> g (float[4] v0) => (v30) {{ {nodes} }}"#
    );
    let model = tilescope::Source::from_text(&text).unwrap().model.0;

    let bytes = tilescope_formats::onnx_bytes::write(&model);
    assert!(String::from_utf8_lossy(&bytes).contains("['', 'net', 'net.layer.2', '']"));
    let mut playground = Playground::new();
    playground.drop_files(&[("m.onnx", &bytes)], None);
    playground.look(|state| state.select_op(Some("net/layer.1"), None));

    let state = &playground.state;
    let groups = state.picture.boxes.iter().filter(|drawn| !drawn.members.is_empty());
    let groups: Vec<_> =
        groups.map(|drawn| format!("{}: {}", drawn.title, drawn.caption)).collect();
    assert_eq!(groups, ["net/layer.0: 10 ops", "net/layer.1: 10 ops", "net/layer.2: 10 ops"]);
    assert_eq!(state.plan.costs[29].layer.as_deref(), Some("net/layer.2"));
    assert_eq!(state.tensor.sheet.name, "v20");
}
