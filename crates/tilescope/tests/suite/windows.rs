//! Convolutions and pools: their values, halos, choices and folded norms.

use crate::{assert_close, on_tiles, plan, run};
use proptest::prelude::*;
use serde_json::{Value, json};
use tilescope::numeric::{Array, DType, Generator, TensorType};
use tilescope::{Inputs, Options, Report, Source};
use tilescope_core::graph::{Reference, Region};
use tilescope_core::ops;
use tilescope_core::session::infer_shapes;

/// Small whole numbers, whose sums are exact in any order.
fn whole_numbers(dtype: DType, shape: &[usize], name: &str) -> (String, Array) {
    let ty = TensorType::new(dtype, shape);
    let values = Generator::Uniform { low: -2.5, high: 2.5 }.generate(
        TensorType::new(DType::F32, shape),
        name,
        1,
    );
    (name.into(), Array::from_numbers(ty, values.reals().into_iter().map(f64::round)))
}

fn graph_text(inputs: &Inputs, outputs: &str, body: &str) -> String {
    let declared =
        inputs.iter().map(|(name, own)| format!("{}{:?} {name}", own.dtype(), own.shape()));
    format!("g ({}) => ({outputs}) {{ {body} }}", Vec::from_iter(declared).join(", "))
}

/// Holds the machine's results to those of the graph as it was read, on the host in doubles.
fn assert_as_read(text: &str, options: Options, inputs: &Inputs, tolerance: f64) {
    let model = Source::from_text(text).unwrap().model.0;
    let (graph, _) = infer_shapes(&model, &ops::registry(), &Options::default(), inputs);
    let got = run(text, options, inputs);
    let given = Vec::from_iter(graph.inputs.iter().map(|&id| inputs[&graph[id].name].clone()));
    let mut reference = Reference::new(&graph, &given);
    for ((_, got), &(_, id)) in got.iter().zip(&graph.outputs) {
        let want = reference.compute(&graph, id).unwrap();
        assert_close(&got.reals(), &want.reals(), tolerance, tolerance, text);
    }
}

#[derive(Clone, Debug)]
struct Axis {
    length: usize,
    taps: usize,
    stride: usize,
    dilation: usize,
    pads: [usize; 2],
}

/// One to three axes, each long enough for a window, and with pads shorter than its kernel.
fn axes() -> impl Strategy<Value = Vec<Axis>> {
    let axis = (0..5_usize, 1..4_usize, 1..4_usize, 1..3_usize, [0..3_usize, 0..3]).prop_map(
        |(spare, taps, stride, dilation, pads)| Axis {
            length: (taps - 1) * dilation + taps + spare,
            taps,
            stride,
            dilation,
            pads: pads.map(|pad| pad % taps),
        },
    );
    prop::collection::vec(axis, 1..=3)
}

fn list(axes: &[Axis], of: fn(&Axis) -> usize) -> Vec<usize> {
    axes.iter().map(of).collect()
}

fn attributes(axes: &[Axis]) -> String {
    format!(
        "kernel_shape = {:?}, strides = {:?}, dilations = {:?}, pads = {:?}",
        list(axes, |axis| axis.taps),
        list(axes, |axis| axis.stride),
        list(axes, |axis| axis.dilation),
        [list(axes, |axis| axis.pads[0]), list(axes, |axis| axis.pads[1])].concat()
    )
}

fn machines() -> impl Strategy<Value = (DType, u32)> {
    let dtypes = prop::sample::select(&[DType::F16, DType::F32][..]);
    (dtypes, prop::sample::select(&[1, 3, 16, 100][..]))
}

proptest! {
    #![proptest_config(crate::cases(64))]

    #[test]
    fn convolutions_equal_the_plain_reference(
        axes in axes(),
        (batch, groups, inputs, outputs) in (1..3_usize, 1..4_usize, 1..6_usize, 1..6_usize),
        is_transposed in any::<bool>(),
        (dtype, tiles) in machines(),
    ) {
        let (op, channels) = match is_transposed {
            true => ("ConvTranspose", vec![groups * inputs, outputs]),
            false => ("Conv", vec![groups * outputs, inputs]),
        };
        let x = [vec![batch, groups * inputs], list(&axes, |axis| axis.length)].concat();
        let given = Inputs::from([
            whole_numbers(dtype, &x, "x"),
            whole_numbers(dtype, &[channels, list(&axes, |axis| axis.taps)].concat(), "w"),
            whole_numbers(dtype, &[groups * outputs], "b"),
        ]);
        let body = format!("y = {op} <group = {groups}, {}> (x, w, b)", attributes(&axes));
        assert_as_read(&graph_text(&given, "y", &body), on_tiles(tiles), &given, 0.0);
    }

    #[test]
    fn pools_equal_the_plain_reference(
        axes in axes(),
        (channels, ceil, counts_pads) in (1..10_usize, 0..2, 0..2),
        (dtype, tiles) in machines(),
    ) {
        let shape = [vec![2, channels], list(&axes, |axis| axis.length)].concat();
        let given = Inputs::from([whole_numbers(dtype, &shape, "x")]);
        let window = format!("ceil_mode = {ceil}, {}", attributes(&axes));
        let largest = graph_text(&given, "y, at", &format!("y, at = MaxPool <{window}> (x)"));
        assert_as_read(&largest, on_tiles(tiles), &given, 0.0);
        let body = format!(
            "y = AveragePool <count_include_pad = {counts_pads}, {window}> (x) z = LpPool <{window}> (x)"
        );
        assert_as_read(&graph_text(&given, "y, z", &body), on_tiles(tiles), &given, 2e-3);
    }
}

fn report(text: &str, options: Options) -> Value {
    let session = plan(text, options, &Inputs::new()).unwrap();
    serde_json::to_value(Report::new(&session, &Default::default()).unwrap()).unwrap()
}

fn constant(name: &str, shape: &[usize], low: f64) -> String {
    let ty = TensorType::new(DType::F32, shape);
    let values = Generator::Uniform { low, high: 2.0 }.generate(ty, name, 1).reals();
    let values = Vec::from_iter(values.iter().map(|value| format!("{value:.3}"))).join(", ");
    format!("{name} = Constant <value = float{shape:?} {{{values}}}> ()\n")
}

#[test]
fn a_batch_norm_is_folded_unless_its_operand_is_wanted() {
    let given = Inputs::from([whole_numbers(DType::F32, &[2, 4, 5, 5], "x")]);
    let statistics = [("g", -2.0), ("s", -2.0), ("m", -2.0), ("v", 0.5), ("b", -2.0)]
        .map(|(name, low)| constant(name, &[6], low))
        .concat();
    let layers = [
        ("Conv <group = 2> (x, w, b)", [6, 2, 3, 2], "y", true),
        ("Conv (x, w)", [6, 4, 1, 1], "y", true),
        ("ConvTranspose <group = 2, strides = [2, 1]> (x, w, b)", [4, 3, 2, 2], "y", true),
        ("Conv (x, w)", [6, 4, 1, 1], "y, h", false),
    ];
    for (layer, weights, outputs, is_folded) in layers {
        let weights = constant("w", &weights, -2.0);
        let body =
            format!("{statistics}{weights} h = {layer} y = BatchNormalization (h, g, s, m, v)");
        let text = graph_text(&given, outputs, &body);
        assert_as_read(&text, on_tiles(4), &given, 1e-4);
        let ops = report(&text, on_tiles(4))["ops"].to_string();
        assert_eq!(!ops.contains("BatchNormalization"), is_folded, "{layer}: {ops}");
    }
}

#[test]
fn a_convolutions_split_can_be_fed_back_or_changed() {
    let given = Inputs::from([
        whole_numbers(DType::F32, &[2, 8, 12, 12], "x"),
        whole_numbers(DType::F32, &[16, 8, 3, 3], "w"),
    ]);
    let text = graph_text(&given, "y", "y = Conv <pads = [1, 1, 1, 1]> (x, w)");
    let choosing = |table: Value| {
        let mut options = on_tiles(12);
        options.choices = serde_json::from_value(table).unwrap();
        options
    };
    let first = report(&text, on_tiles(12));
    assert!(first["choices"]["y"]["split"].is_object());
    assert!(first == report(&text, choosing(first["choices"].clone())));
    let splits = [
        json!({"m": 1, "k": 1, "n": 1, "field": [1, 4, 3]}),
        json!({"m": 1, "k": 2, "n": 2, "kernel": [1, 3, 1]}),
        json!({"m": 2, "k": 1, "n": 1, "field": [1, 1, 2], "passes": 3, "serial": "h"}),
        json!({"m": 2, "k": 1, "n": 2, "passes": 2, "serial": "k"}),
    ];
    for split in splits {
        let options = choosing(json!({"y": {"split": split}}));
        assert_eq!(report(&text, options.clone())["choices"]["y"]["split"], split);
        assert_as_read(&text, options, &given, 0.0);
    }
}

#[test]
fn a_region_depends_on_its_receptive_field() {
    let fields = [
        ("Conv <pads = [1, 1, 1, 1]> (x, w)", [0..1, 4..6], [0..2, 3..7]),
        ("Conv <strides = [2, 1], dilations = [1, 2]> (x, w)", [2..4, 1..2], [4..9, 1..6]),
        ("ConvTranspose <strides = [2, 2]> (x, w)", [4..5, 3..4], [1..3, 1..2]),
        ("MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (x)", [1..2, 3..5], [2..4, 6..10]),
    ];
    for (node, picked, field) in fields {
        let text =
            format!("g (float[2, 1, 12, 12] x, float[1, 1, 3, 3] w) => (y) {{ y = {node} }}");
        let session = plan(&text, on_tiles(4), &Inputs::new()).unwrap();
        let graph = &session.compiled().graph;
        let op = &graph.nodes.raw[0].op;
        let types = graph.types(&graph.nodes.raw[0]);
        let [picked, field] = [picked, field].map(|own| Region([[1..2, 0..1], own].concat()));
        assert_eq!(Region::hull(&op.backward(&types, 0, 0, &picked)).unwrap(), field, "{node}");
        let affected = Region::hull(&op.forward(&types, 0, 0, &field)).unwrap();
        assert!(affected.contains(&picked) && affected.0[0] == (1..2), "{node}");
    }
}

#[test]
fn a_field_that_is_not_one_run_pays_to_be_gathered() {
    let cycles = |steps: &str| {
        let text = format!(
            "g (float[4096] x) => (y) <int64[1] first = {{0}}, int64[1] step = {{{steps}}}, int64[1] last = {{{}}}> {{
               n = Neg (x) s = Slice (n, first, last, first, step) y = Exp (s) }}",
            if steps == "1" { 2048 } else { 4096 }
        );
        report(&text, on_tiles(1))["cycles"]["total"].as_u64().unwrap()
    };
    assert!(cycles("2") > cycles("1"));
}
