//! Images as inputs, and the layouts that show them and their feature maps.

use crate::playground::Playground;
use std::collections::BTreeSet;
use tilescope_explorer::answer::Cell;
use tilescope_explorer::ask::{Colour, Export, Feed, Layout, Rect, Selection};

const QUARTERS: &[u8] = include_bytes!("../../../../tests/fixtures/images/quarters.png");

fn with_photo(shape: &str) -> Playground {
    let text =
        format!("g (float[{shape}] x, float[8, 8] w) => (y, v) {{ y = Neg (x) v = Neg (w) }}");
    let mut playground = Playground::on_text(&text);
    playground.change(|project| project.settings.random_inputs = true);
    playground.drop_files(&[("photo.png", QUARTERS)], None);
    playground
}

fn cells(playground: &Playground) -> Vec<Cell> {
    playground.state.tensor.sheet.window.cells().collect()
}

#[test]
fn a_dropped_image_fills_the_input_of_its_shape_and_keeps_its_scaling() {
    let mut playground = with_photo("N, C, H, W");
    assert!(playground.state.needs_full_engine());
    playground.change(|project| {
        let Some(Feed::Image { preparation, .. }) = project.inputs.get_mut("x") else { panic!() };
        preparation.scaling = Some("-1..1".into());
        preparation.bgr = true;
    });
    playground.drop_files(&[("another.png", QUARTERS)], Some("x"));
    assert_eq!(Vec::from_iter(playground.state.project.files.keys()), ["another.png"]);
    let values = playground.values("x");
    let sheet = &playground.state.tensor.sheet;
    assert_eq!((&sheet.shape[..], sheet.layout), (&[1, 3, 224, 224][..], Layout::Image));
    assert_eq!(sheet.levels, [(-1.0, 1.0); 3]);
    let red = Vec::from_iter(sheet.window.pixel(0).map(|cell| (cell.position, cell.value)));
    assert_eq!(red, [(2 * 224 * 224, 1.0), (224 * 224, -1.0), (0, -1.0)]);
    for (export, is_link) in [(Export::Project, false), (Export::Link, true)] {
        assert_eq!(Playground::on_packed(&playground.export(export), is_link).values("x"), values);
    }
}

#[test]
fn an_image_that_no_input_can_take_changes_nothing() {
    let mut playground = Playground::on_text("g (float[4] x) => (y) { y = Neg (x) }");
    playground.drop_files(&[("photo.png", QUARTERS)], None);
    assert!(playground.state.project.files.is_empty());
    assert!(
        playground.state.notice.as_ref().unwrap().contains("no input has the shape of an image")
    );
}

#[test]
fn every_layout_draws_each_element_once_on_its_tile_and_lights_just_what_is_selected() {
    for shape in ["2, 3, 6, 7", "2, 6, 7, 3", "1, 7, 5, 6", "5, 2, 3, 3"] {
        let text = format!(
            "g (float[{shape}] x) => (y) {{ a = Transpose (x) b = Neg (a) y = Transpose (b) }}"
        );
        let mut playground = Playground::on_text(&text);
        let report =
            playground.export(Export::Report { mapping: vec!["y".into()], vertices: false });
        let report: serde_json::Value = serde_json::from_slice(&report).unwrap();
        let mapping: Vec<[u32; 3]> =
            serde_json::from_value(report["tensors"]["y"]["mapping"].clone()).unwrap();
        let tiles = Vec::from_iter(
            mapping.iter().flat_map(|&[tile, begin, end]| (begin..end).map(move |_| tile)),
        );
        assert_ne!(playground.state.tensor.sheet.layout, Layout::Rows);
        for layout in playground.state.tensor.layouts.clone() {
            let rect = Rect { rows: 2..8, columns: 1..9 };
            let selection =
                Selection { tensor: "y".into(), layout, slice: Vec::new(), rect: rect.clone() };
            playground.look(move |state| {
                state.focus.sight.layout = Some(layout);
                state.focus.selection = Some(selection);
            });
            let (rows, columns) = playground.state.tensor.sheet.extent;
            let mut seen = BTreeSet::new();
            for (number, cell) in cells(&playground).into_iter().enumerate() {
                if cell.position == Cell::ABSENT.position {
                    continue;
                }
                assert!(seen.insert(cell.position));
                assert_eq!(cell.tile, tiles[cell.position as usize]);
                let is_selected = rect.rows.contains(&(number / columns % rows))
                    && rect.columns.contains(&(number % columns));
                assert_eq!(cell.lit == 1, is_selected, "{shape} as {layout:?}");
            }
            assert_eq!(seen.len(), tiles.len());
        }
    }
}

#[test]
fn an_image_is_taken_apart_to_show_its_tiles() {
    let mut playground = with_photo("1, 8, 16, 3");
    playground.values("x");
    playground.look(|state| state.focus.sight.colour = Colour::Tile);
    let view = &playground.state.tensor;
    assert_eq!((view.sheet.layout, view.sheet.panel), (Layout::Channels, (8, 16)));
    assert_eq!(view.panel_names, ["0", "1", "2"]);
}

#[test]
fn a_row_of_scores_gives_its_five_best() {
    let mut playground = Playground::on_text("g (float[1, 12] x) => (y) { y = Neg (x) }");
    playground.feed("x", Feed::Typed("3 -9 4 -1 5 nan 2 -6 5 -1 -8 7".into()));
    assert_eq!(
        playground.state.tensor.largest,
        [(1, 9.0), (10, 8.0), (7, 6.0), (3, 1.0), (9, 1.0)]
    );
}

#[test]
fn a_region_of_a_convolution_lights_the_tiles_that_send_its_halo() {
    let mut playground = Playground::on_example("Halos of a convolution");
    let layout = playground.state.tensor.sheet.layout;
    let rect = Rect { rows: 8..16, columns: 8..16 };
    let selection = Selection { tensor: "edges".into(), layout, slice: Vec::new(), rect };
    playground.look(move |state| state.focus.selection = Some(selection));
    let chip = &playground.state.chip;
    let (operand, senders) = chip.senders.as_ref().unwrap();
    assert_eq!(operand, "image");
    assert!(!chip.lit.is_empty() && senders.iter().all(|tile| !chip.lit.contains(tile)));
    playground.look(|state| state.show_tensor("image"));
    playground.look(|state| state.focus.sight.layout = Some(Layout::Channels));
    assert_eq!(cells(&playground).iter().filter(|cell| cell.lit > 0).count(), 3 * 10 * 10);
}
