//! Edits change what they must, and nothing else.

use tilescope_formats::onnx_text::edit::{Edit, LIST_OPS, apply};

const TEXT: &str = r#"<opset_import: ["" : 19]>
# the head
g (float[2] x, float[2] z) => (float[2] y) {
  a = Softmax <axis = 0> (x)  # first
  # between
  y = Add (a, z)
  b = Neg (z)  # last
}
"#;

fn changed(text: &str, changes: &[(&str, &str)]) -> String {
    changes.iter().fold(text.to_string(), |text, (old, new)| text.replace(old, new))
}

fn connect(node: &str, input: usize, value: &str) -> Edit {
    Edit::Connect { node: node.into(), input, value: value.into() }
}

#[test]
fn each_edit_makes_one_small_change() {
    let attribute = |node: &str, value: Option<&str>| Edit::SetAttribute {
        node: node.into(),
        name: "axis".into(),
        value: value.map(Into::into),
    };
    let add = Edit::AddNode {
        domain: "ai.graphcore".into(),
        op_type: "Op".into(),
        attributes: vec![("k".into(), "1".into())],
        inputs: 2,
        outputs: vec!["o:1".into()],
    };
    let edits: [(Edit, &[(&str, &str)]); 12] = [
        (attribute("a", Some("-1")), &[("axis = 0", "axis = -1")]),
        (attribute("a", None), &[("<axis = 0> ", "")]),
        (attribute("y", Some("2")), &[("Add (", "Add <axis = 2> (")]),
        (connect("y", 0, "x"), &[("(a, z)", "(x, z)")]),
        (connect("y", 3, "x"), &[("(a, z)", "(a, z, \"\", x)")]),
        (
            connect("y", 1, "b"),
            &[(
                "  # between\n  y = Add (a, z)\n  b = Neg (z)  # last\n",
                "  b = Neg (z)  # last\n  # between\n  y = Add (a, b)\n",
            )],
        ),
        (
            Edit::RemoveNode("a".into()),
            &[("  a = Softmax <axis = 0> (x)  # first\n", ""), ("(a, z)", "(\"\", z)")],
        ),
        (Edit::RemoveNode("y".into()), &[("  y = Add (a, z)\n", ""), ("(float[2] y)", "()")]),
        (Edit::RemoveSource("x".into()), &[("float[2] x, ", ""), ("(x)", "(\"\")")]),
        (Edit::SetInput { name: "z".into(), ty: "int8".into() }, &[("float[2] z", "int8 z")]),
        (
            Edit::SetConstant { name: "k".into(), ty: "int64[1]".into(), elements: "3".into() },
            &[(" y) {", " y)\n<int64[1] k = {3}> {")],
        ),
        (
            add,
            &[
                ("19]", "19, \"ai.graphcore\" : 1]"),
                ("}\n", "  \"o:1\" = ai.graphcore.Op <k = 1> (\"\", \"\")\n}\n"),
            ],
        ),
    ];
    for (edit, changes) in edits {
        assert_eq!(apply(TEXT, &edit).unwrap(), changed(TEXT, changes), "{edit:?}");
    }
}

#[test]
fn an_edit_that_would_spoil_the_model_is_refused() {
    let cycle = apply(TEXT, &connect("a", 0, "y"));
    assert!(cycle.unwrap_err().message.contains("cycle"));
    assert!(
        apply(
            TEXT,
            &Edit::SetAttribute { node: "a".into(), name: "axis".into(), value: Some("[1".into()) }
        )
        .is_err()
    );
}

#[test]
fn comments_stay_with_their_items() {
    let text = "g (
  float[2] x,  # data, as given
  float[2] z  # mask
) => (y)  # result
{
  # joins
  y = Add (x, z)
  # negates
  b = Neg (z)  # late
}";
    let input = Edit::SetInput { name: "w".into(), ty: "int8".into() };
    let weight = Edit::SetConstant { name: "k".into(), ty: "int8".into(), elements: "3".into() };
    let edits: [(Edit, &[(&str, &str)]); 5] = [
        (input, &[("z  # mask\n", "z,  # mask\n  int8 w\n")]),
        (weight, &[("# result\n", "# result\n<int8 k = {3}>\n")]),
        (
            Edit::RemoveSource("x".into()),
            &[("  float[2] x,  # data, as given\n", ""), ("(x, z)", "(\"\", z)")],
        ),
        (
            Edit::RemoveSource("z".into()),
            &[
                ("x,  # data", "x  # data"),
                ("  float[2] z  # mask\n", ""),
                (" z)", " \"\")"),
                ("(z)", "(\"\")"),
            ],
        ),
        (
            connect("y", 1, "b"),
            &[
                ("  # negates\n  b = Neg (z)  # late\n", ""),
                ("  # joins", "  # negates\n  b = Neg (z)  # late\n  # joins"),
                ("(x, z)", "(x, b)"),
            ],
        ),
    ];
    for (edit, changes) in edits {
        assert_eq!(apply(text, &edit).unwrap(), changed(text, changes), "{edit:?}");
    }
}

#[test]
fn a_list_of_inputs_closes_up() {
    let text =
        "g (float[2] a, float[2] c) => (y) { b = Neg (a) y = Concat <axis = 0> (a, b, c, b) }";
    let edits = [
        (connect("y", 1, ""), "(a, c, b)"),
        (Edit::RemoveNode("b".into()), "(a, c)"),
        (Edit::RemoveSource("c".into()), "(a, b, b)"),
    ];
    for (edit, inputs) in edits {
        assert!(apply(text, &edit).unwrap().ends_with(&format!("{inputs} }}")), "{edit:?}");
    }
    let registry = tilescope::registry(Default::default());
    for op_type in LIST_OPS {
        let (_, def) = registry.find("", op_type, 21).unwrap();
        assert!(matches!(def.inputs, [only] if only.is_repeated), "{op_type}");
    }
}
