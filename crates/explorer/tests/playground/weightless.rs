//! Models that are planned without their weights.

use crate::playground::Playground;
use std::collections::BTreeSet;
use tilescope::gallery::{Architecture, Sizes};
use tilescope_explorer::answer::{Lack, Remedy};
use tilescope_explorer::ask::{Colour, Drawer, Export};
use tilescope_explorer::state::Action;

#[test]
fn a_gallery_model_shows_its_tiles_and_runs_once_random_weights_are_allowed() {
    let architecture = Architecture::named("Llama 2 7B").unwrap();
    let sizes = Sizes { layers: 1, width: 16, heads: 2, batch: 1, length: 8 };
    let mut project = architecture.project(sizes).unwrap();
    assert_eq!(Architecture::of_text(&project.text).map(|own| own.1), Some(sizes));
    assert!(Architecture::of_text(&project.text.replace("MatMul", "Mul")).is_none());
    project.settings.ipus = 1;
    project.settings.tiles = Some(16);
    let mut playground = Playground::new();
    playground.act(Action::Start(project.into(), Drawer::Precision));
    let state = &playground.state;
    assert_eq!((playground.problems(), &state.plan.lack), (String::new(), &Some(Lack::Weights)));
    assert_eq!((state.tensor.colour, state.tensor.sheet.is_blank), (Colour::Tile, true));
    let tiles = BTreeSet::from_iter(state.tensor.sheet.window.cells().map(|cell| cell.tile));
    assert!(tiles.len() > 8 && tiles.last() < Some(&16), "{tiles:?}");
    assert!(state.precision.excuse.as_ref().unwrap().contains("no weights"));

    let planned = state.plan.headline.clone();
    playground.look(|state| state.drawer = Drawer::Costs);
    playground.change(|project| Remedy::RandomInputs.apply(&mut project.settings));
    assert_eq!(playground.state.plan.headline, planned);
    assert!(playground.state.tensor.sheet.window.cells().any(|cell| cell.value != 0.0));
}

#[test]
fn more_layers_make_a_gallery_model_no_wider_and_each_keeps_its_wires() {
    for name in ["BERT-base", "GPT-2 XL", "Llama 2 7B"] {
        let [few, many] = [5, 9].map(|layers| {
            let sizes = Sizes { layers, width: 16, heads: 2, batch: 1, length: 8 };
            let mut project = Architecture::named(name).unwrap().project(sizes).unwrap();
            project.settings.ipus = 1;
            project.settings.tiles = Some(16);
            let mut playground = Playground::new();
            playground.act(Action::Start(project.into(), Drawer::Costs));
            playground.state.picture.value.clone()
        });
        assert!(many.size.1 > few.size.1 && many.size.0 == few.size.0, "{name}");
        assert!(many.wires.len() >= few.wires.len() + 2 * 4, "{name}");
        assert!(many.wires.iter().all(|wire| wire.points.is_sorted_by_key(|point| point.1)));
    }
}

#[test]
fn a_link_without_weights_opens_as_a_plan_and_runs_when_its_own_file_is_dropped() {
    let file = |columns: usize| {
        let weights = vec!["0.5"; 4 * columns].join(", ");
        let text = format!(
            "g (float[2, 4] x) => (y) <float[4, {columns}] w = {{{weights}}}> {{ y = MatMul (x, w) }}"
        );
        Playground::on_text(&text).export(Export::Onnx)
    };
    let mut sender = Playground::new();
    sender.drop_files(&[("model.onnx", &file(32))], None);
    sender.change(|project| project.settings.tiles = Some(3));
    let link = sender.export(Export::PlanLink);

    let mut receiver = Playground::on_packed(&link, true);
    assert_eq!(receiver.state.plan.lack, Some(Lack::Files(vec!["model.onnx".into()])));
    assert_eq!(receiver.state.plan.headline, sender.state.plan.headline);
    receiver.drop_files(&[("model.onnx", &file(32))], None);
    assert_eq!(receiver.state.project.settings.tiles, Some(3));
    assert_eq!(receiver.values("y"), sender.values("y"));

    let mut stranger = Playground::on_packed(&link, true);
    stranger.drop_files(&[("model.onnx", &file(40))], None);
    assert_eq!(stranger.state.tensor.sheet.shape, [2, 40]);
}
