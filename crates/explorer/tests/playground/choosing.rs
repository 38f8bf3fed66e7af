//! Choices by hand, searches, and several IPUs.

use crate::playground::Playground;
use tilescope_explorer::answer::{ChoosableKind, Remedy};
use tilescope_explorer::ask::{Drawer, Export, Feed, Search};
use tilescope_explorer::command::command_line;
use tilescope_explorer::state::{Action, choose, read_split, split_text};

const LAYERS: &str = "g (float[N, 64] x, float[64, 64] w1, float[64, 64] w2) => (y) { h = MatMul (x, w1) r = Relu (h) y = MatMul (r, w2) }";

fn layers() -> Playground {
    let mut playground = Playground::on_text(LAYERS);
    playground.change(|project| _ = project.settings.dims.insert("N".into(), 8));
    playground
}

fn choose_split(playground: &mut Playground, text: &str) {
    let split = read_split(text).ok();
    playground.change(move |project| choose(project, "h", |own| own.split = split));
}

#[test]
fn a_split_reads_back_as_it_is_written_or_listed() {
    for text in ["m=2 k=1 n=4", "g=3 m=1 k=2 n=1 field=4x4 kernel=2x1x3 expand passes=2 serial=n"] {
        assert_eq!(split_text(&read_split(text).unwrap()), text);
    }
    assert_eq!(read_split("M/2 K/1 N/4"), read_split(" n = 4,m=2"));
    for (text, cause) in [
        ("m", "no value"),
        ("m=1 m=2", "twice"),
        ("m=-1", "whole"),
        ("field=1x1x1x1", "three axes"),
    ] {
        assert!(read_split(text).unwrap_err().contains(cause), "{text}");
    }
}

#[test]
fn a_choice_is_compared_with_the_plan_before_it_and_goes_out_with_the_project() {
    let mut playground = layers();
    playground.look(|state| state.select_op(Some("h"), None));
    let offered =
        playground.state.choosable.iter().map(|own| (own.name.as_str(), own.kind.clone()));
    let source = |shape: [usize; 2]| ChoosableKind::Source(shape.into());
    let expected =
        [("h", ChoosableKind::Product), ("x", source([8, 64])), ("w1", source([64, 64]))];
    assert_eq!(Vec::from_iter(offered), expected);

    let planned = playground.state.plan.headline.clone();
    choose_split(&mut playground, "k=2");
    assert_eq!(playground.state.choosable[0].taken.split, read_split("k=2").ok());
    assert_ne!(playground.state.plan.headline.cycles, planned.cycles);
    assert_eq!(playground.state.before_choice, Some(planned));
    assert_eq!(
        playground.shared().project.settings.choices,
        playground.state.project.settings.choices
    );
    assert!(command_line(&playground.state.project).contains("--choices choices.json"));
    let table: tilescope::Choices =
        serde_json::from_slice(&playground.export(Export::Choices)).unwrap();
    assert_eq!(table, playground.state.project.settings.choices);

    playground.change(|project| project.settings.tiles = Some(1));
    assert_eq!(playground.state.before_choice, None);
    assert_eq!(playground.state.problems[0].remedies, [Remedy::HandBack(Some("h".into()))]);
}

#[test]
fn a_search_that_is_stopped_keeps_its_best_as_one_edit() {
    let mut playground = layers();
    choose_split(&mut playground, "m=1");
    let slow = playground.state.plan.headline.cycles;
    playground.state.start_search(Search::Tune);
    playground.exchange(10);
    assert!(playground.state.finding.as_ref().is_some_and(|found| found.share < 1.0));
    playground.restart_engine();
    playground.act(Action::Stopped("Stopped.".into()));
    let gained: i64 =
        playground.state.finding.as_ref().unwrap().gains.iter().map(|own| own.cycles).sum();
    assert!(gained > 0);
    assert_eq!(playground.state.plan.headline.cycles, slow - gained as u64);
    playground.act(Action::Undo);
    assert_eq!(playground.state.plan.headline.cycles, slow);
}

#[test]
fn a_search_for_what_fits_says_when_it_drops_the_choices() {
    for search in [Search::FewestIpus, Search::Largest("N".into())] {
        let mut playground = layers();
        playground.change(|project| project.settings.tiles = Some(2));
        for has_chosen in [true, false] {
            if has_chosen {
                choose_split(&mut playground, "k=2");
            }
            let search = search.clone();
            playground.look(|state| state.start_search(search));
            let notice = playground.state.notice.as_ref().unwrap();
            assert_eq!(notice.contains("your choices, which are gone"), has_chosen, "{notice}");
            assert!(playground.state.project.settings.choices.is_empty());
        }
    }
}

#[test]
fn each_remedy_for_a_full_tile_helps_and_the_largest_size_just_fits() {
    let mut playground = layers();
    playground.change(|project| project.settings.tiles = Some(1));
    playground.look(|state| state.start_search(Search::Largest("N".into())));
    assert!(playground.state.plan.headline.fits);
    playground.change(|project| *project.settings.dims.get_mut("N").unwrap() += 1);
    assert!(!playground.state.plan.headline.fits);

    playground.change(|project| _ = project.settings.dims.insert("N".into(), 4096));
    playground.look(|state| state.drawer = Drawer::Problems);
    let needed = playground.state.plan.headline.needed_bytes;
    let remedies = playground.state.problems[0].remedies.clone();
    assert!(matches!(remedies[0], Remedy::Tiles(_)), "{remedies:?}");
    for remedy in remedies {
        playground.change(move |project| remedy.apply(&mut project.settings));
        assert!(playground.state.plan.headline.needed_bytes < needed);
        playground.act(Action::Undo);
    }
}

#[test]
fn a_pipeline_has_a_slot_for_each_stage_and_micro_batch_and_shows_the_first() {
    let mut playground = layers();
    playground.feed("x", Feed::Range { start: 0.0, step: 1.0 });
    let alone = playground.values("y");
    playground.change(|project| {
        project.settings.ipus = 2;
        project.settings.pipeline = 3;
    });
    assert_eq!(playground.values("y"), alone);
    let slots = &playground.state.plan.slots;
    let work: Vec<_> = slots.iter().filter_map(|slot| Some((slot.ipu, slot.work?.1))).collect();
    assert_eq!(work, [(0, 0), (0, 1), (1, 0), (0, 2), (1, 1), (1, 2)]);
    let headline = &playground.state.plan.headline;
    assert!(headline.latency_seconds < headline.seconds && headline.idleness.is_none());
}
