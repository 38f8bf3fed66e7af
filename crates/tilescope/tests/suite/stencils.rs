//! TileMap over whole tensors: uneven blocks, halos, reductions across tiles and stated cycles.

use crate::{array, inputs, on_tiles};
use proptest::prelude::*;
use std::collections::{BTreeMap, BTreeSet};
use tilescope::numeric::DType;
use tilescope::{Inputs, Session, Source};
use tilescope_codelet::{Library, Settings};
use tilescope_core::graph::{Reference, Region};
use tilescope_core::tiles;

const VERTICES: &str = "#include <poplar/Vertex.hpp>
using namespace poplar;
// Each tap has a weight of its own, so one that comes from the wrong place shows.
struct Taps : Vertex {
  Vector<Input<Vector<int>>> x; Vector<Output<Vector<int>>> y;
  void compute() {
    for (unsigned r = 0; r < y.size(); ++r)
      for (unsigned c = 0; c < y[r].size(); ++c) {
        int sum = 0;
        for (unsigned i = 0; i <= x.size() - y.size(); ++i)
          for (unsigned j = 0; j <= x[0].size() - y[0].size(); ++j)
            sum += x[r + i][c + j] * (1 + 7 * i + j);
        y[r][c] = sum;
      }
  }
};
struct Scale : Vertex {
  InOut<Vector<float2>> x; Input<float> by;
  void compute() { for (unsigned i = 0; i < x.size(); ++i) x[i] = x[i] * *by; }
};
struct Most : Vertex {
  Input<Vector<float>> x; Output<Vector<float>> spare; Output<float> most;
  void compute() { *most = x[0]; for (float e : x) if (e > *most) *most = e; }
};
struct Own : Vertex {
  InOut<Vector<float>> x; float cycles;
  void compute() { for (float &e : x) e += cycles; }
};";

fn plan_with(source: &str, text: &str, tiles: u32, given: &Inputs) -> Result<Session, String> {
    let mut library = Library::default();
    library.add("v.cpp", source, &Settings::default(), &BTreeMap::new());
    assert!(!library.has_errors(), "{:?}", library.diagnostics);
    let model = Source::from_text(text).unwrap().model;
    let session = Session::new(model, tilescope::registry(library), on_tiles(tiles), given)
        .map_err(|refusal| refusal.to_string())?;
    tiles::check(&session.compiled().plan).unwrap_or_else(|fault| panic!("{fault} in {text}"));
    Ok(session)
}

fn plan(declared: &str, node: &str, tiles: u32) -> Result<Session, String> {
    let node = node.replacen('<', "tilescope.TileMap <vertex = ", 1);
    plan_with(VERTICES, &format!("g ({declared}) => (y) {{ {node} }}"), tiles, &Inputs::new())
}

/// The one output, which the machine and the reference must agree on.
fn result(session: &mut Session, given: &Inputs) -> Vec<f64> {
    let values = session.run(given).unwrap()[0].1.reals();
    let bound = session.bind(given).unwrap();
    let graph = &session.compiled().graph;
    let reference = Reference::new(graph, &bound).compute(graph, graph.outputs[0].1).unwrap();
    assert_eq!(values, reference.reals());
    values
}

fn counting(count: usize) -> Vec<f64> {
    (1..=count).map(|value| value as f64).collect()
}

proptest! {
    #![proptest_config(crate::cases(60))]

    #[test]
    fn a_stencil_reads_its_neighbours_and_borders_on_any_tiles(
        (height, width) in (2..10_i64, 2..10_i64),
        (above, beside) in (0..3_i64, 0..3_i64),
        cuts_columns in any::<bool>(),
        border in prop::sample::select(&["zero", "edge", "wrap"][..]),
        tiles in prop::sample::select(&[1, 2, 5, 7, 16, 200][..]),
    ) {
        let beside = if cuts_columns { beside } else { 0 };
        let halo = if cuts_columns { vec![above, beside] } else { vec![above] };
        let node = format!(r#"n = Neg (x) y = <"Taps", halo_x = {halo:?}, border_x = "{border}"> (n)"#);
        let mut session = plan(&format!("int32[{height}, {width}] x"), &node, tiles).unwrap();
        let within = |index: i64, length: i64| match border {
            "edge" => Some(index.clamp(0, length - 1)),
            "wrap" => Some(index.rem_euclid(length)),
            _ => (0..length).contains(&index).then_some(index),
        };
        let element = |at: i64| {
            let taps = (0..=2 * above).flat_map(|i| (0..=2 * beside).map(move |j| (i, j)));
            let term = |(i, j)| {
                let row = within(at / width + i - above, height)?;
                let column = within(at % width + j - beside, width)?;
                Some(-(row * width + column + 1) * (1 + 7 * i + j))
            };
            taps.filter_map(term).sum::<i64>() as f64
        };
        let shape = [height as usize, width as usize];
        let x = array(DType::I32, &shape, &counting(shape[0] * shape[1]));
        let expected = Vec::from_iter((0..height * width).map(element));
        prop_assert_eq!(result(&mut session, &inputs([("x", x)])), expected);
    }
}

#[test]
fn only_the_halo_travels_and_only_between_neighbours() {
    for (border, senders) in [("zero", &[1, 4, 5][..]), ("wrap", &[1, 3, 4, 5, 7, 12, 13, 15])] {
        let node = format!(r#"y = <"Taps", halo_x = [1, 1], border_x = "{border}"> (x)"#);
        let session = plan("int32[32, 32] x", &node, 16).unwrap();
        let compiled = session.compiled();
        let transfers = compiled.plan.transfers(compiled.plan.traced_steps().next().unwrap());
        let to = |tile| transfers.iter().filter(move |transfer| transfer.to == tile);
        assert_eq!(Vec::from_iter(to(0).map(|transfer| transfer.from)), senders);
        assert_eq!(to(5).map(|transfer| transfer.bytes).sum::<u64>(), 4 * (10 * 10 - 8 * 8));

        let node = &compiled.graph.nodes.raw[0];
        let corner = Region(vec![0..1, 4..6]);
        let read = node.op.backward(&compiled.graph.types(node), 0, 0, &corner);
        assert_eq!(read[0], Region(vec![0..2, 3..7]));
        assert_eq!(read.contains(&Region(vec![31..32, 3..7])), border == "wrap");
    }
}

#[test]
fn uneven_blocks_keep_simd_elements_whole_and_go_to_the_listed_tiles() {
    let given = inputs([
        ("x", array(DType::F32, &[14], &counting(14))),
        ("by", array(DType::F32, &[1], &[3.0])),
    ]);
    let layouts = [
        ("", vec![(0, 4), (1, 4), (2, 4), (3, 2)]),
        (", cut = 1, tiles = [3, 0]", vec![(3, 8), (0, 6)]),
    ];
    for (more, expected) in layouts {
        let node = format!(r#"y = <"Scale"{more}> (x, by)"#);
        let mut session = plan("float[14] x, float[1] by", &node, 4).unwrap();
        assert_eq!(
            result(&mut session, &given),
            Vec::from_iter(counting(14).iter().map(|x| 3.0 * x))
        );
        let compiled = session.compiled();
        let view = compiled.view(compiled.graph.find("y").unwrap()).unwrap();
        let homes = view.intervals(&compiled.plan.variables);
        assert_eq!(Vec::from_iter(homes.iter().map(|own| (own.tile, own.range().len()))), expected);
    }
}

#[test]
fn a_reduced_output_follows_scratch() {
    let node = r#""", y = <"Most", shape_spare = [3], reduce_most = "max"> (x)"#;
    let x = array(DType::F32, &[5], &[-4.0, -9.0, -2.0, -7.0, -3.0]);
    assert_eq!(result(&mut plan("float[5] x", node, 3).unwrap(), &inputs([("x", x)])), [-2.0]);
}

#[test]
fn the_examples_give_the_same_on_any_tiles() {
    let example = |name: &str, tiles, given: &Inputs| {
        let read = |ending| {
            let path = format!("static/examples/{name}.{ending}");
            std::fs::read_to_string(crate::repository().join(path)).unwrap()
        };
        let mut session = plan_with(&read("cpp"), &read("onnxtxt"), tiles, given).unwrap();
        session.run(given).unwrap()[0].1.reals()
    };
    let samples = Vec::from_iter((0..5000).map(|index| f64::from(index % 25) / 4.0 - 2.875));
    let samples = inputs([("samples", array(DType::F32, &[5000], &samples))]);
    let hot = array(DType::F32, &[4, 4], &[100.0; 16]);
    let heat = inputs([("hot", hot), ("trips", array(DType::I64, &[], &[12.0]))]);
    let plate = example("heat", 1, &heat);
    crate::assert_close(&[plate.iter().sum()], &[1600.0], 1e-5, 0.0, "no heat is lost");
    assert_eq!(plate.iter().position(|&own| own == 0.0), Some(16));
    for tiles in [7, 1472] {
        assert_eq!(example("histogram", tiles, &samples), [&[200.0; 23][..], &[400.0]].concat());
        assert_eq!(example("heat", tiles, &heat), plate);
    }
}

#[test]
fn stated_cycles_are_not_assumed_and_outlast_a_run() {
    let node = r#"y = <"Taps", halo_x = [1], cycles = 100, cycles_per_element = 2.5> (x)"#;
    let mut session = plan("int32[7, 4] x", node, 2).unwrap();
    assert!(!session.tally().is_assumed);
    session.run(&Inputs::new()).unwrap();
    let tally = session.tally();
    let counted = &tally.log.steps.values().next().unwrap().tile_cycles;
    assert_eq!(counted, &BTreeMap::from([(0, 140), (1, 130)]));
    assert!(!tally.log.lines.is_empty());
}

#[test]
fn a_plain_member_keeps_its_name() {
    let mut session = plan("float[2] x", r#"y = <"Own", cycles = 5> (x)"#, 2).unwrap();
    assert!(session.tally().is_assumed);
    let x = array(DType::F32, &[2], &[1.0, 2.0]);
    assert_eq!(result(&mut session, &inputs([("x", x)])), [6.0, 7.0]);
}

#[test]
fn what_cannot_be_cut_is_refused_with_the_reason() {
    let faults = [
        ("int32[4, 4] x", r#""Taps", halo_x = [5]"#, "axis 0 is only 4 long"),
        ("int32[4, 4] x", r#""Taps", halo_x = [-1]"#, "negative"),
        ("int32[4, 4] x", r#""Taps", halo_x = [1, 1, 1]"#, "one for each axis that is cut"),
        ("int32[4, 4] x", r#""Taps", halo_x = [1], cut = 2"#, "one for each axis that is cut: 2"),
        ("int32[4, 4] x", r#""Taps", halo_y = [1]"#, "no attribute `halo_y`"),
        ("int32[4, 4] x", r#""Taps", halo_x = [1], border_x = "mirror""#, "\"wrap\""),
        ("int32[4, 4] x", r#""Taps", border_x = "edge""#, "needs a `halo_x`"),
        ("int32[4, 4] x", r#""Taps", cut = 3"#, "1 or 2"),
        ("int32[4, 4] x", r#""Taps", cycles = -1"#, "a number from 0"),
        ("int32[4, 4] x", r#""Taps", shape_y = [2, 2]"#, "no tiles are listed"),
        ("int32[4, 4] x", r#""Taps", reduce_y = "sum""#, "cannot take its rank and shape"),
        ("int32[2, 2] x", r#""Taps", cut = 2, tiles = [0, 1, 2]"#, "for each of 3 tiles"),
        ("int32[0, 4] x", r#""Taps""#, "it cuts an axis"),
        ("int32[4] x", r#""Taps", cut = 2"#, "it cuts two axes"),
        ("int32[4] x", r#""Taps""#, "its rank is wrong"),
        ("float[4] x", r#""Own", cycles = 1, halo_x = [1]"#, "is an InOut"),
        ("float[4] x", r#""Own", cycles = [1, 2]"#, "no tiles are listed"),
    ];
    let mut messages = BTreeSet::new();
    for (declared, attributes, words) in faults {
        let said = plan(declared, &format!("y = <{attributes}> (x)"), 4).err().expect(attributes);
        assert!(said.contains(words), "{attributes}: {said}");
        assert!(messages.insert(said), "{attributes} has no message of its own");
    }
}
