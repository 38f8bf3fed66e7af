//! An edit lands where it was made, and means what was typed.

use crate::playground::{Playground, counting, npy_file, npz_file};
use tilescope::numeric::DType;
use tilescope_explorer::answer::Remedy;
use tilescope_explorer::ask::Feed;
use tilescope_explorer::state::{Action, Picked};
use tilescope_formats::onnx_text::edit::Edit;

const PAIR: &str = "pair (float[2] x, float[2] z) => (y) { y = Add (x, z) }";

fn notice(playground: &Playground) -> &str {
    playground.state.notice.as_deref().unwrap_or_default()
}

#[test]
fn two_files_of_one_name_feed_their_own_inputs() {
    let mut playground = Playground::on_text(PAIR);
    playground.drop_files(&[("data.npy", &npy_file(&[2], 1.0))], Some("x"));
    playground.drop_files(&[("data.npy", &npy_file(&[2], 10.0))], Some("z"));
    assert_eq!(playground.values("y"), [11.0, 13.0]);
    playground.drop_files(&[("data.npy", &npy_file(&[2], 100.0))], Some("x"));
    assert_eq!(playground.values("y"), [110.0, 112.0]);
    assert_eq!(Vec::from_iter(playground.state.project.files.keys()), ["data (2).npy", "data.npy"]);
}

#[test]
fn a_file_for_one_input_changes_that_input_alone() {
    let mut playground = Playground::on_text(PAIR);
    playground.feed("z", Feed::Constant(0.5));
    let both = npz_file(&[("x", counting(&[2], 1.0)), ("z", counting(&[2], 50.0))]);
    let other = npz_file(&[("arr_0", counting(&[2], 7.0))]);
    let files: [(&str, &[u8], [f64; 2]); 3] = [
        ("numbers.txt", b"3\n-4\n", [3.5, -3.5]),
        ("both.npz", &both, [1.5, 2.5]),
        ("other.npz", &other, [7.5, 8.5]),
    ];
    for (name, bytes, sums) in files {
        playground.drop_files(&[(name, bytes)], Some("x"));
        assert_eq!(playground.values("y"), sums, "{name}");
    }
    let before = playground.state.project.clone();
    playground.drop_files(&[("model.txt", b"g () => () {}")], Some("x"));
    assert!(notice(&playground).starts_with("`x` is unchanged: model.txt is not"));
    assert_eq!(playground.state.project, before);
}

#[test]
fn a_table_of_numbers_settles_an_open_size() {
    let mut playground = Playground::on_text("g (int32[N, 2] x) => (y) { y = Neg (x) }");
    playground.drop_files(&[("rows.csv", b"1,2\n3,4\n5,6\n")], None);
    assert_eq!(playground.values("y"), [-1.0, -2.0, -3.0, -4.0, -5.0, -6.0]);
}

#[test]
fn a_drop_that_leaves_an_input_without_values_is_an_error_with_a_remedy() {
    let mut playground = Playground::on_text(PAIR);
    playground.drop_files(&[("some.npz", &npz_file(&[("x", counting(&[2], 1.0))]))], None);
    assert!(playground.problems().contains("there are none for `z`"), "{}", playground.problems());
    assert_eq!(playground.state.problems[0].remedies, [Remedy::RandomInputs]);
    playground.change(|project| Remedy::RandomInputs.apply(&mut project.settings));
    assert_eq!(playground.values("x"), [1.0, 2.0]);
    playground.change(|project| project.settings.random_inputs = false);
    assert!(playground.state.has_errors());
}

#[test]
fn a_renamed_input_keeps_its_file_and_a_new_one_inherits_none() {
    let mut playground = Playground::on_text(PAIR);
    let both = npz_file(&[("x", counting(&[2], 1.0)), ("z", counting(&[2], 50.0))]);
    playground.drop_files(&[("both.npz", &both)], None);
    // Key by key, through a text that cannot be read.
    for (old, new) in [("[2] x,", "[2] ,"), ("[2] ,", "[2] w,"), ("(x,", "(w,")] {
        playground.replace(old, new);
    }
    assert_eq!(playground.values("y"), [51.0, 53.0]);

    playground.act(Action::Edit(vec![Edit::RemoveSource("z".into())]));
    assert!(
        playground
            .state
            .loss
            .as_ref()
            .unwrap()
            .starts_with("`z` is gone, and with it its values from both.npz")
    );
    playground.type_text(&PAIR.replace('x', "w"));
    assert_ne!(playground.values("z"), [50.0, 51.0]);
    assert_eq!(playground.values("w"), [1.0, 2.0]);
}

#[test]
fn a_model_typed_over_the_opening_example_runs() {
    for name in ["mine", "layer_norm"] {
        let mut playground = Playground::on_example("NormCE over many rows");
        playground.type_text("");
        playground.type_text(&format!("{name} (float[2, 4] x) => (y) {{ y = Neg (x) }}"));
        assert_eq!(playground.values("y").len(), 8);
        assert!(
            playground.state.loss.as_ref().unwrap().contains("no longer fits the example's data")
        );
        assert!(playground.state.project.files.is_empty());
    }
}

#[test]
fn a_file_that_no_longer_fits_is_named() {
    let mut playground = Playground::on_text(PAIR);
    playground.drop_files(&[("mine.npy", &npy_file(&[2], 1.0))], Some("x"));
    playground.replace("[2]", "[3]");
    let problems = playground.problems();
    assert!(
        problems.contains("come from the file mine.npy: change that under Inputs"),
        "{problems}"
    );
}

#[test]
fn a_generator_is_refused_if_its_type_cannot_hold_it() {
    let refusals = [
        ("int8", Feed::Constant(300.0), "300 is not a value of type int8"),
        ("uint8", Feed::Constant(-1.0), "-1 is not a value of type uint8"),
        ("int64", Feed::Constant(2.9), "2.9 is not a value of type int64"),
        ("int32", Feed::Constant(f64::NAN), "NaN is not a value of type int32"),
        ("float16", Feed::Constant(1e5), "100000 is not a value of type float16"),
        ("float16", Feed::Typed("1e5 ".repeat(64)), "`1e5` is not a value of type float16"),
        ("int8", Feed::Range { start: 100.0, step: 1.0 }, "it reaches 163"),
        ("int32", Feed::Uniform { low: 0.0, high: 1.0, seed: 0 }, "every int32 would be 0"),
    ];
    for (dtype, feed, words) in refusals {
        let mut playground = Playground::on_text(&format!("g ({dtype}[64] x) => (x) {{}}"));
        playground.feed("x", feed);
        assert!(playground.problems().contains(words), "{}", playground.problems());
    }
}

#[test]
fn each_generator_that_is_offered_gives_varied_values() {
    for dtype in [DType::Bool, DType::I8, DType::U8, DType::F16] {
        let mut playground = Playground::on_text(&format!("g ({dtype}[64] x) => (x) {{}}"));
        for feed in Feed::choices(dtype).into_iter().filter(|feed| feed.numbers().len() > 1) {
            playground.feed("x", feed.clone());
            let values = playground.values("x");
            assert!(values.iter().any(|&value| value != values[0]), "{dtype}: {feed:?}");
        }
    }
}

#[test]
fn a_constant_of_nan_gives_nans() {
    let mut playground = Playground::on_text(PAIR);
    playground.feed("x", Feed::Constant(f64::NAN));
    assert_eq!(playground.state.tensor.sheet.statistics.nans, 2);
    assert_eq!(playground.state.progress, None);
}

#[test]
fn a_weights_values_are_values() {
    let mut playground = Playground::on_text("g () => (w) <float16[2] w = {1.0, 2.0}> {}");
    let refill = |elements: &str| Edit::Refill { name: "w".into(), elements: elements.into() };
    let retype =
        |dtype: &str| Edit::Retype { name: "w".into(), dtype: Some(dtype.into()), shape: None };
    playground.act(Action::Edit(vec![refill("2000, 3000")]));
    assert_eq!(playground.values("w"), [2000.0, 3000.0]);
    for (edit, words) in [
        (refill("1, 70000"), "not a value of type float16"),
        (retype("int8"), "not a value of type int8"),
    ] {
        playground.act(Action::Edit(vec![edit]));
        assert!(notice(&playground).contains(words), "{}", notice(&playground));
    }
    playground.act(Action::Edit(vec![Edit::Retype {
        name: "w".into(),
        dtype: None,
        shape: Some("3".into()),
    }]));
    playground.act(Action::Edit(vec![retype("int32")]));
    assert_eq!(playground.values("w"), [2000.0, 3000.0, 2000.0]);
}

#[test]
fn delete_takes_the_wire_that_was_clicked_after_an_op() {
    let text = "g (float[2] a, float[2] b, float[2] c) => (y) { y = Concat <axis = 0> (a, b, c) }";
    let mut playground = Playground::on_text(text);
    let wire = playground.state.picture.wires.iter().find(|wire| wire.tensor == "b").unwrap();
    let (node, input) = wire.reader.clone().unwrap();
    playground.look(move |state| {
        state.select_op(Some("y"), None);
        state.pick(Some(Picked::Wire { tensor: "b".into(), node, input }), "b");
    });
    playground.act(Action::Edit(Vec::from_iter(playground.state.removal())));
    assert_eq!(playground.state.project.text, text.replace("(a, b, c)", "(a, c)"));
    assert_eq!(playground.state.removal(), None, "the next wire has moved to its place");
    assert_eq!(playground.values("y").len(), 4);
}

#[test]
fn a_shape_is_changed_for_one_of_the_ops_that_share_it() {
    let mut playground = Playground::on_text(
        "g (float[12] x) => (a, b) <int64[2] s = {3, 4}> { a = Reshape (x, s) b = Reshape (x, s) }",
    );
    for elements in ["2, 6", "6, 2"] {
        let edit = Edit::SetSizes {
            node: "a".into(),
            input: 1,
            stem: "a_shape".into(),
            elements: elements.into(),
        };
        playground.act(Action::Edit(vec![edit]));
    }
    for (name, shape) in [("a", [6, 2]), ("b", [3, 4])] {
        playground.look(move |state| state.show_tensor(name));
        assert_eq!(playground.state.tensor.sheet.shape, shape);
    }
    assert_eq!(playground.state.outline.constants.len(), 2);
}

#[test]
fn an_edit_finds_its_node_while_the_engine_is_still_reading_the_last() {
    let mut playground =
        Playground::on_text("g (float[2, 2] x) => (b) {\n a = Softmax (x)\n b = Softmax (x)\n}");
    playground.state.apply(Action::Edit(vec![Edit::RemoveNode("a".into())]));
    let edit =
        Edit::SetAttribute { node: "b".into(), name: "axis".into(), value: Some("0".into()) };
    playground.act(Action::Edit(vec![edit]));
    assert_eq!(
        playground.state.project.text,
        "g (float[2, 2] x) => (b) {\n b = Softmax <axis = 0> (x)\n}"
    );
}

#[test]
fn a_tensor_is_renamed_wherever_it_is_used_and_nowhere_else() {
    let text = |name: &str| {
        format!(
            r#"axis (float[axis, 2] x) => ({name}, y) <float[2] Neg = {{1, 2}}> {{
              {name} = Concat <axis = 1> (x, x) # axis
              n = Neg (Neg)
              a, y = Split <axis = 1, num_outputs = 2> ({name})
            }}"#
        )
    };
    let mut playground = Playground::on_text(&text("axis"));
    let values = playground.values("y");
    playground.look(|state| state.rename("axis", "a/b"));
    assert_eq!(playground.state.project.text, text("\"a/b\""));
    playground.look(|state| state.rename("Neg", "w"));
    assert!(playground.state.project.text.contains("<float[2] w = {1, 2}>"));
    assert!(playground.state.project.text.contains("n = Neg (w)"));
    assert_eq!(playground.values("y"), values);
}

#[test]
fn a_spreadsheets_file_is_read_as_it_was_meant_or_refused_with_the_cause() {
    let dropped = |table: &str| {
        let mut playground = Playground::on_text("g (float[N, M] x) => (y) { y = Identity (x) }");
        playground.drop_files(&[("x.csv", table.as_bytes())], None);
        playground
    };
    for table in [
        "1.5,-2\r3,4\r",
        "1.5;-2\r\n3;4\r\n",
        "\"1.5\",\"-2\"\n\"3\",\"4\"\n",
        "[[1.5,-2],\n\t[3,4]]",
    ] {
        let mut playground = dropped(table);
        assert_eq!(playground.values("x"), [1.5, -2.0, 3.0, 4.0], "{table}");
        assert_eq!(playground.state.tensor.sheet.shape, [2, 2], "{table}");
    }
    for (table, cause) in [
        ("1,5;2\n3;4,5\n", "`1,5` could be one number or several"),
        ("\"1,000\"\n\"2,000\"\n", "`1,000` could be one number or several"),
        ("1,(2)\n3,4\n", "`(2)` could be negative"),
        ("\n", "has no numbers"),
        ("price,count\n1,2\n", "x.csv: `price` is not a value"),
    ] {
        let problems = dropped(table).problems();
        assert!(problems.contains(cause), "{table}: {problems}");
    }
}

#[test]
fn what_numpy_and_pytorch_print_can_be_pasted() {
    let mut playground = Playground::on_text(PAIR);
    for text in [
        "array([1., 2.], dtype=float32)",
        "np.array([[1], [2]])",
        "tensor([1., 2.], device='cuda:0', grad_fn=<AddBackward0>)",
    ] {
        playground.feed("x", Feed::Typed(text.into()));
        assert_eq!(playground.values("x"), [1.0, 2.0], "{text}");
    }
    playground.feed("x", Feed::Typed("tensor([1., ...])".into()));
    assert!(playground.problems().contains("`...` is not a value"));
}

#[test]
fn the_example_that_overflows_is_mended_by_its_remedy() {
    let mut playground = Playground::on_example("Too large for float16");
    assert!(playground.values("total").iter().any(|value| value.is_nan()));
    let remedy = playground.state.problems[0].remedies[0].clone();
    playground.change(move |project| remedy.apply(&mut project.settings));
    assert_eq!(playground.problems(), "");
    assert!(playground.values("total").iter().any(|&value| value > 65504.0));
}

#[test]
fn an_open_tile_lists_its_transfers_and_tells_like_named_variables_apart() {
    let mut playground = Playground::on_example("A tile that overflows");
    for step in 0..playground.state.plan.steps.len() {
        let mut received = 0;
        for tile in 0..4 {
            playground.state.select_step(Some(step));
            playground.state.focus.tile = Some(tile);
            playground.exchange(1);
            let own = playground.state.chip.tile.clone().unwrap();
            received +=
                own.transfers.iter().filter(|own| own.1 == tile).map(|own| own.2).sum::<u64>();
            let names =
                std::collections::BTreeSet::from_iter(own.variables.iter().map(|own| &own.0));
            assert_eq!(names.len(), own.variables.len(), "{:?}", own.variables);
        }
        assert_eq!(received, playground.state.plan.steps[step].exchanged_bytes);
    }
}
