//! What exporters write: their ops, their functions and their branches; and what must be refused.

use crate::{array, inputs, on_tiles, plan, refusal, run};
use tilescope::formats::NoFiles;
use tilescope::numeric::{DType, Generator, TensorType};
use tilescope::{Inputs, Report, Session, Source};
use tilescope_formats::{onnx_bytes, onnx_text};

/// Inputs with their values, nodes, and the `y` that ONNX's definitions give.
const OPS: &[(&str, &str, &[f64])] = &[
    ("float[3] x = {nan, inf, 1}", "y = IsNaN (x)", &[1.0, 0.0, 0.0]),
    ("float[3] x = {-inf, inf, nan}", "y = IsInf (x)", &[1.0, 1.0, 0.0]),
    ("float[3] x = {-inf, inf, nan}", "y = IsInf <detect_positive = 0> (x)", &[1.0, 0.0, 0.0]),
    (
        "float[2, 3] x = {1, 2, 3, 4, 5, 6}, int64[1, 2] i = {-1, 0}",
        "y = GatherElements (x, i)",
        &[4.0, 2.0],
    ),
    (
        "float[2, 3] x = {1, 2, 3, 4, 5, 6}, int32[2, 2] i = {2, 2, 0, 1}",
        "y = GatherElements <axis = 1> (x, i)",
        &[3.0, 3.0, 4.0, 5.0],
    ),
    (
        "int8[2, 3] x = {1, 2, 3, 4, 5, 6}, int64[2, 2] i = {1, -1, 0, 1}",
        "y = GatherND (x, i)",
        &[6.0, 2.0],
    ),
    (
        "int8[2, 3] x = {1, 2, 3, 4, 5, 6}, int64[2, 1] i = {2, 0}",
        "y = GatherND <batch_dims = 1> (x, i)",
        &[3.0, 4.0],
    ),
    (
        "int32[2, 2] x = {1, 2, 3, 4}, int64[2, 1] i = {0, 0}, int32[2, 2] u = {10, 20, 30, 40}",
        "y = ScatterND <reduction = \"add\"> (x, i, u)",
        &[41.0, 62.0, 3.0, 4.0],
    ),
    (
        "float[2, 3] x = {1, 2, 3, 4, 5, 6}, int64[1, 2] i = {-1, 0}, float[1, 2] u = {8, 9}",
        "y = ScatterElements (x, i, u)",
        &[1.0, 9.0, 3.0, 8.0, 5.0, 6.0],
    ),
    (
        "int32[5] x = {1, 2, 3, 4, 5}, int64 a = {0}",
        "y = CumSum <exclusive = 1, reverse = 1> (x, a)",
        &[14.0, 12.0, 9.0, 5.0, 0.0],
    ),
    (
        "float[4] x = {1, 3, 999, -999}, float s = {2}, int8 z = {1}",
        "y = QuantizeLinear (x, s, z)",
        &[1.0, 3.0, 127.0, -128.0],
    ),
    (
        "uint8[1, 3] x = {0, 9, 255}, float[1, 2] s = {2, 0.5}",
        "y = DequantizeLinear <block_size = 2> (x, s)",
        &[0.0, 18.0, 127.5],
    ),
    ("float[3] x = {-51, 0, 204}", "y, s, z = DynamicQuantizeLinear (x)", &[0.0, 51.0, 255.0]),
    ("float[2] x = {0, 0}", "q, y, z = DynamicQuantizeLinear (x)", &[1.0]),
    (
        "uint8[2, 2] a = {0, 1, 255, 3}, int8[2] b = {-128, 2}, uint8[2] z = {1, 0}",
        "y = MatMulInteger (a, b, z)",
        &[128.0, -32634.0],
    ),
    ("float16[2] x = {3000.0, 4000.0}", "y = ReduceL2 (x)", &[5000.0]),
    ("float[2] x = {1.5, -2.5}, int32 like = {0}", "y = CastLike (x, like)", &[1.0, -2.0]),
];

#[test]
fn exporters_ops_give_the_same_folded_and_on_tiles() {
    for &(declared, nodes, want) in OPS {
        let text = format!("g ({declared}) => (y) {{ {nodes} }}");
        let constants = Source::from_text(&text).unwrap().model.0.graph.constants;
        let given: Inputs = constants
            .into_iter()
            .map(|constant| (constant.name, constant.values.read().unwrap()))
            .collect();
        for (tiles, given) in [(1, &Inputs::new()), (1, &given), (7, &given)] {
            assert_eq!(run(&text, on_tiles(tiles), given)[0].1.reals(), want, "{nodes}");
        }
    }
}

#[test]
fn an_index_out_of_range_stops_a_gather_or_a_scatter() {
    for node in ["GatherElements <axis = 1> (x, i)", "GatherND (x, i)", "ScatterElements (x, i, u)"]
    {
        let text =
            format!("g (float[2, 2] x, int64[1, 2] i, float[1, 2] u) => (y) {{ y = {node} }}");
        let given = inputs([("i", array(DType::I64, &[1, 2], &[0.0, 2.0]))]);
        let mut options = on_tiles(2);
        options.random_inputs = true;
        let fault = plan(&text, options, &given).unwrap().run(&given).unwrap_err();
        assert!(
            fault.to_string().ends_with("index 2 is out of range for an axis of length 2"),
            "{fault}"
        );
    }
}

#[test]
fn an_integer_product_is_exact_however_long_and_says_what_it_costs() {
    for summed in [768, 1031] {
        let text = format!("g (uint8[2, 3, {summed}] a, uint8[{summed}, 5] b) => (y, z) {{ y = MatMulInteger (a, b)
            c = Cast <to = 6> (a) d = Cast <to = 6> (b) z = MatMul (c, d) }}");
        let large = |name: &str, shape: &[usize]| {
            Generator::Uniform { low: 200.0, high: 256.0 }.generate(
                TensorType::new(DType::U8, shape),
                name,
                0,
            )
        };
        let given = inputs([("a", large("a", &[2, 3, summed])), ("b", large("b", &[summed, 5]))]);
        let mut session = plan(&text, on_tiles(9), &given).unwrap();
        let outputs = session.run(&given).unwrap();
        assert_eq!(outputs[0].1, outputs[1].1);
        let decisions = Report::new(&session, &Default::default()).unwrap().decisions;
        assert!(
            decisions
                .iter()
                .any(|own| own.op == "y" && own.reason.contains("no integer matrix unit"))
        );
    }
}

#[test]
fn gathers_have_gradients_and_detach_stops_one() {
    let text =
        "g (float[2, 3] x) => (a, b, c) <int64[1, 3] i = {1, -1, 1}, int64[2, 1] p = {1, 1}> {
        a = GatherElements <axis = 1> (x, i) b = GatherND (x, p) c = ai.graphcore.Detach (x) }";
    let script = "graph(%x : Float(3, 1)):\n %i : int[] = prim::Constant[value=[0, 1, 1]]()\n %n : NoneType = prim::Constant()
        %f : bool = prim::Constant[value=0]()\n %z : int = prim::Constant[value=0]()\n %t : Tensor = aten::tensor(%i, %n, %n, %f)
        %e : Tensor = aten::embedding(%x, %t, %z, %f, %f)\n %d : Tensor = aten::detach(%x)\n %y : Tensor = aten::add(%e, %d, %z)
        %r : Tensor = aten::sum(%d, %n)\n %o : (Tensor, Tensor) = prim::TupleConstruct(%y, %r)\n return (%o)";
    let mut options = on_tiles(2);
    options.gradients = true;
    assert_eq!(
        run(text, options.clone(), &Inputs::new())[3].1.reals(),
        [0.0, 2.0, 1.0, 2.0, 2.0, 2.0]
    );
    assert_eq!(run(script, options, &Inputs::new())[2].1.reals(), [0.0, 2.0, 0.0]);
}

const FUNCTIONS: &str = r#"<opset_import: ["" : 18, "local" : 1]>
g (float[2] x) => (y, z, same) { [outer] y, same = local.Twice <by = 3.0> (x) z = local.Scale:"half" (x) }
<domain: "local", opset_import: ["" : 18]>
Twice <by> (a, bound) => (b, a) { t = local.Scale <factor: float = @by> (a) u = local.Scale (t) b = Clip (u, bound) }
<domain: "local", opset_import: ["" : 18]>
Scale <factor: float = 2.0> (a) => (b) { k = Constant <value_float: float = @factor> () b = Mul (a, k) }
<domain: "local", overload: "half">
Scale (a) => (b) { k = Constant <value_float = 0.5> () b = Mul (a, k) }"#;

#[test]
fn a_models_own_functions_run_as_text_and_as_bytes() {
    let model = Source::from_text(FUNCTIONS).unwrap().model.0;
    let bytes = onnx_bytes::write(&model);
    let printed = onnx_bytes::to_text(bytes.clone().into(), "m.onnx", &NoFiles).unwrap();
    assert_eq!(onnx_text::print(&model).lines().count(), printed.lines().count());
    let given = inputs([("x", array(DType::F32, &[2], &[1.0, -4.0]))]);
    for source in [
        Source::from_text(FUNCTIONS),
        Source::from_bytes(bytes, &NoFiles),
        Source::from_text(&printed),
    ] {
        let registry = tilescope::registry(Default::default());
        let mut session =
            Session::new(source.unwrap().model, registry, on_tiles(2), &given).unwrap();
        let outputs: Vec<_> =
            session.run(&given).unwrap().iter().map(|(_, values)| values.reals()).collect();
        assert_eq!(outputs, [[6.0, -24.0], [0.5, -2.0], [1.0, -4.0]]);
        assert!(session.compiled().graph.nodes.iter().any(|node| node.name == "outer/t/b"));
    }
}

#[test]
fn a_fault_in_a_function_names_its_callers() {
    let doubling: String = (0..40)
        .map(|n| {
            format!("<domain: \"l\"> F{n} (a) => (b) {{ t = l.F{0} (a) b = l.F{0} (t) }}\n", n + 1)
        })
        .collect();
    let faults = [
        (
            FUNCTIONS.replace("b = Mul (a, k) }\n<", "b = And (a, k) }\n<"),
            "the function `Scale`, called by `outer/t`, in the function `Twice`, called by `outer`",
        ),
        (FUNCTIONS.replace("<by = 3.0>", "<bye = 3.0>"), "no attribute `bye` (did you mean `by`?)"),
        (FUNCTIONS.replace("Clip (u, bound)", "local.Twice (u)"), "`Twice` calls itself"),
        (
            format!("g (float x) => (y) {{ y = l.F0 (x) }} {doubling}"),
            "past the limit of 200000 nodes",
        ),
    ];
    for (text, words) in faults {
        let said = refusal(&text, on_tiles(1), &Inputs::new());
        assert!(said.contains(words), "{said}");
    }
}

#[test]
fn a_flag_settles_a_branch_whose_sides_differ() {
    let text = "g (float[2] x, float[3] past, bool cached) => (y) { fresh = Not (cached)
        y = If (fresh) <then_branch = t () => (a) { a = Neg (x) }, else_branch = e () => (b) { b = Concat <axis = 0> (past, x) }> }";
    let flag = |holds: f64| inputs([("cached", array(DType::Bool, &[], &[holds]))]);
    let mut options = on_tiles(2);
    options.random_inputs = true;
    let mut session = plan(text, options, &flag(1.0)).unwrap();
    assert_eq!([1.0, 0.0].map(|holds| session.run(&flag(holds)).unwrap()[0].1.len()), [5, 2]);
    assert_eq!(
        refusal(text, on_tiles(2), &Inputs::new()),
        "the value of the input `cached` decides a shape, so a plan needs it"
    );
    let by_data = text.replace("Not (cached)", "ReduceSum <keepdims = 0> (x)");
    let given = inputs([("x", array(DType::F32, &[2], &[1.0, 2.0]))]);
    assert!(refusal(&by_data, on_tiles(2), &given).contains("the shape of the result `y` changes"));
}

#[test]
fn an_unsupported_op_is_listed_once_and_causes_no_other_error() {
    let text = "g (float[4] x, int64[1] s) => (bool[4] y) { a = Frob (x) c = Less (x, a) d = And (c, c) t = Frob (s) r = Reshape (x, t)
        y = If (d) <then_branch = t () => (p) { p = Twiddle (r) }, else_branch = e () => (d) {}> }";
    assert_eq!(
        refusal(text, on_tiles(1), &Inputs::new()),
        "unsupported ops: Frob (2), Twiddle (1)"
    );
}

#[test]
fn values_are_all_given_or_all_random() {
    let text = "g (float[2] tokens, float[2] mask) => (y) { y = Mul (tokens, mask) }";
    let ones = || array(DType::F32, &[2], &[1.0; 2]);
    let some = inputs([("tokens", ones())]);
    let fault = plan(text, on_tiles(1), &some).unwrap().run(&some).unwrap_err().to_string();
    assert!(fault.contains("not for `mask`") && fault.contains("--random-inputs"), "{fault}");
    let mut options = on_tiles(1);
    options.random_inputs = true;
    assert_eq!(run(text, options.clone(), &some)[0].1.len(), 2);
    let misspelt = inputs([("tokens", ones()), ("masks", ones())]);
    assert!(
        refusal(text, options, &misspelt).contains("no input named `masks` (did you mean `mask`?")
    );
}

#[test]
fn what_an_op_does_not_have_or_a_type_cannot_hold_is_refused() {
    let branches = "then_branch = t () => (x) {}, else_branch = e () => (x) {}";
    let faults = [
        (format!("y = If <{branches}, body = 1> (c)"), "no attribute `body`"),
        (
            "y = Loop <trips = 2, body = b (i, go, a) => (go, a) {}> (, c, x)".into(),
            "no attribute `trips`",
        ),
        ("y = Relu <consumed_inputs = [0]> (x)".into(), "no attribute `consumed_inputs`"),
        ("y = Gemm <alpha = 1e39> (x, x)".into(), "1e39 is not a value of type float"),
        (
            "y = Constant <value = float16 {70000.0}> ()".into(),
            "70000.0 is not a value of type float16",
        ),
        ("y = Constant <value = double {1e999}> ()".into(), "1e999 is not a value of type double"),
        ("y = Identity (labels)".into(), "`labels`: a tile cannot hold the element type `string`"),
    ];
    let text = |node: &str| {
        format!(
            "g (float[2, 2] x, bool c) => (y) <string[2] labels = {{\"a}}\", \"b\"}}> {{ {node} }}"
        )
    };
    for (node, words) in faults {
        let said = refusal(&text(&node), on_tiles(1), &Inputs::new());
        assert!(said.contains(words), "{said}");
    }
    assert!(
        plan(&text(&format!("y = If <{branches}, _note = 1> (c)")), on_tiles(1), &Inputs::new())
            .is_ok()
    );
}

#[test]
fn the_stated_limits_are_the_true_ones() {
    let nested = |depth: usize| {
        let open: String = (0..depth)
            .map(|n| {
                format!(
                    "y{n} = Loop (n, , x{n}) <body = b (i{n}, go{n}, x{0}) => (go{n}, y{0}) {{ ",
                    n + 1
                )
            })
            .collect();
        format!(
            "<opset_import: [\"\" : 18]> g (float x0) => (y0) <int64 n = {{1}}> {{ {open} y{depth} = Neg (x{depth}) {} }}",
            "}>".repeat(depth)
        )
    };
    let bytes = onnx_bytes::write(&Source::from_text(&nested(32)).unwrap().model.0);
    let text = onnx_bytes::to_text(bytes.into(), "m.onnx", &NoFiles).unwrap();
    assert_eq!(
        run(&text, on_tiles(1), &inputs([("x0", array(DType::F32, &[], &[2.0]))]))[0].1.reals(),
        [-2.0]
    );
    assert!(refusal(&nested(33), on_tiles(1), &Inputs::new()).contains("past the limit of 32"));
    let sized = |elements: usize| {
        Source::from_text(&format!("g (float[{elements}] x) => (x) {{}}")).unwrap().model
    };
    let plans = |elements| {
        Session::new(
            sized(elements),
            tilescope::registry(Default::default()),
            on_tiles(4),
            &Inputs::new(),
        )
        .is_ok()
    };
    assert_eq!([1 << 29, (1 << 29) + 1].map(plans), [true, false]);
}

#[test]
fn a_tile_count_that_no_chip_has_is_named() {
    let warned =
        |tiles| plan("g (float x) => (x) {}", on_tiles(tiles), &Inputs::new()).unwrap().warnings();
    assert!(
        warned(1472).is_empty()
            && warned(1473)[0].message == "no such chip exists: mk2 has 1472 tiles, not 1473"
    );
}
