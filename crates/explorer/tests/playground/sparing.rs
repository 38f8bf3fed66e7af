//! What the engine does without: counted in the bytes that it allocates.

use crate::playground::{Playground, counting};
use allocation_counter::measure;
use tilescope::Source;
use tilescope::numeric::Array;
use tilescope_explorer::state::Action;
use tilescope_formats::onnx_bytes;

const SIDE: usize = 1024;

/// Its import folds the weight times two, so each import costs at least the weight's bytes.
fn with_weight(weight: Array) -> Playground {
    let text = format!(
        "g (float[1, {SIDE}] x) => (y) <float w = {{0}}, float two = {{2}}> {{ v = Mul (w, two) y = MatMul (x, v) }}"
    );
    let mut model = Source::from_text(&text).unwrap().model.0;
    model.opsets = vec![(String::new(), 21)];
    model.graph.constants[0].values = weight.into();
    let mut playground = Playground::new();
    playground.drop_files(&[("g.onnx", &onnx_bytes::write(&model))], None);
    playground.change(|project| project.settings.tiles = Some(16));
    playground
}

#[test]
fn the_slider_neither_imports_nor_copies_the_model() {
    let weight = counting(&[SIDE, SIDE], 0.0);
    let bytes = weight.bytes().len() as u64;
    let mut playground = with_weight(weight);
    let mut until_planned = |change: fn(&mut tilescope::Settings)| {
        let action = Action::Change(None, Box::new(move |project| change(&mut project.settings)));
        let used = measure(|| {
            playground.state.apply(action);
            while !playground.state.is_fresh(&playground.state.plan) {
                assert!(playground.state.progress.is_some(), "{}", playground.problems());
                playground.exchange(1);
            }
        });
        used.bytes_total
    };
    let slid = until_planned(|settings| settings.tiles = Some(32));
    assert!(slid < bytes / 4, "{slid} bytes");
    let imported = until_planned(|settings| settings.no_inplace = true);
    assert!(imported > bytes, "{imported} bytes");
}

#[test]
fn a_thumbnail_costs_its_cells_and_not_its_elements() {
    let text = format!(
        "g (float[{SIDE}, {SIDE}] x, float[2] a) => (y, b) {{ n = Neg (x) y = ReduceSum (n) b = Neg (a) }}"
    );
    let mut playground = Playground::on_text(&text);
    playground.values("b");
    let used = measure(|| assert_eq!(playground.values("y").len(), 1));
    assert_eq!(playground.state.tensor.sources[0].shape, [SIDE, SIDE]);
    assert!(used.bytes_max < (SIDE * SIDE) as u64, "{} bytes", used.bytes_max);
}
