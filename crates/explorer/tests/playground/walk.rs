//! Random sequences of what a user does. Whatever the way to a project, the page must show what it
//! shows when that project is opened afresh, keep all changed work, and share only what is used.

use crate::playground::{Playground, example, npy_file};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use std::collections::{BTreeMap, BTreeSet};
use tilescope_explorer::ask::{Colour, Drawer, Export, Feed, Project, Rect, Saved, Selection};
use tilescope_explorer::state::{Action, Record, State, new_op};
use tilescope_formats::onnx_text::edit::Edit;

const TITLES: [&str; 5] =
    ["Split", "Concat in place", "Start from nothing", "A counted loop", "Six workers"];
const TEXTS: [&str; 5] = [
    "pair (float[4, 6] x, float[4, 6] z) => (y) { h = Mul (x, z) y = Softmax (h) }",
    "pair (float[4, 6] renamed, float[4, 6] z) => (y) { h = Mul (renamed, z) y = Softmax (h) }",
    "rows (float[N, 6] x) => (y) { h = Transpose (x) y = Neg (h) }",
    "whole (int8[4, 6] z) => (y) { y = Abs (z) }",
    "broken (float[4, 6] x) => (y) { y = Neg (",
];

#[derive(Clone, Copy, Debug)]
enum Step {
    Type,
    AddOp,
    Remove,
    Generate,
    GiveFile,
    Tiles,
    Half,
    ShowTensor,
    SelectRegion,
    SelectOp,
    SelectTile,
    StopMidway,
    OpenTab,
    Pin,
    OpenExample,
    OpenModel,
    OpenSaved,
    Undo,
    Redo,
    Reload,
    Restart,
    Stop,
}

fn steps() -> impl Strategy<Value = Step> {
    use Step::*;
    let edits = vec![Type, Type, AddOp, Remove, Generate, GiveFile, GiveFile, Tiles, Half];
    let looks =
        vec![ShowTensor, ShowTensor, SelectRegion, SelectOp, SelectTile, StopMidway, OpenTab, Pin];
    let moves = vec![OpenExample, OpenModel, OpenSaved, Undo, Undo, Redo, Reload, Restart, Stop];
    proptest::sample::select([edits, looks, moves].concat())
}

fn one_of<T: Clone>(list: &[T], choice: usize) -> Option<T> {
    list.get(choice.checked_rem(list.len())?).cloned()
}

fn changing(change: impl FnOnce(&mut Project) + 'static) -> Action {
    Action::Change(None, Box::new(change))
}

fn looking(look: impl FnOnce(&mut State) + 'static) -> Action {
    Action::Look(Box::new(look))
}

struct Walk {
    page: Playground,
    /// The browser's records, by their names in the storage.
    shelf: BTreeMap<String, Record>,
    reloads: usize,
    /// What was open when Pin was pressed.
    pinned: Option<Saved>,
    /// Changed projects that the user has gone away from, and not come back to.
    left: Vec<Project>,
    has_changed: bool,
}

impl Walk {
    fn action(&mut self, step: Step, choice: usize) -> Option<Action> {
        let state = self.page.state.clone();
        let input = one_of(&state.outline.inputs, choice).map(|input| input.name);
        Some(match step {
            Step::Type => {
                let text = one_of(&TEXTS, choice)?;
                Action::Change(Some("typing"), Box::new(|project| project.text = text.into()))
            }
            Step::AddOp => {
                let signature = state.outline.catalog.iter().find(|op| op.op_type == "Neg")?;
                Action::Edit(new_op(&state.outline, signature, Some(&state.tensor.sheet.name)).0)
            }
            Step::Remove if choice.is_multiple_of(2) => {
                Action::Edit(vec![Edit::RemoveSource(input?)])
            }
            Step::Remove => Action::Edit(vec![Edit::RemoveNode(state.outline.nodes.last()?.key())]),
            Step::Generate => {
                let feed = Feed::Constant(one_of(&[2.0, 3.0, f64::NAN], choice / 2)?);
                let input = input?;
                changing(|project| _ = project.inputs.insert(input, feed))
            }
            Step::GiveFile => {
                let file = npy_file(&[4, 6], choice as f64);
                self.page.dropping(&[("data.npy", &file)], Some(&input?))
            }
            Step::Tiles => changing(move |own| own.settings.tiles = one_of(&[2, 5, 12], choice)),
            Step::Half => changing(|project| project.settings.half ^= true),
            Step::ShowTensor => {
                let name = one_of(&state.plan.tensors, choice)?;
                looking(move |state| state.show_tensor(&name))
            }
            Step::SelectRegion => {
                let rect = Rect { rows: choice % 4..choice % 4 + 1, columns: 0..2 };
                let tensor = state.tensor.sheet.name.clone();
                let selection = Selection { tensor, rect, ..Selection::default() };
                looking(|state| state.focus.selection = Some(selection))
            }
            Step::SelectOp => {
                let row = one_of(&state.plan.costs, choice)?;
                looking(move |state| state.select_op(Some(&row.owner.name), Some(&row.tensor)))
            }
            Step::SelectTile => {
                let tile = choice.checked_rem(state.chip.memory.len())? as u32;
                looking(move |state| state.focus.tile = Some(tile))
            }
            Step::StopMidway => looking(move |state| state.select_step(Some(choice % 4))),
            Step::OpenTab => {
                let drawer = one_of(&[Drawer::Precision, Drawer::Why, Drawer::Timeline], choice)?;
                looking(move |state| state.drawer = drawer)
            }
            Step::Pin if state.is_fresh(&state.plan) => {
                self.pinned = Some(state.saved());
                self.page.state.apply(Action::TogglePin);
                looking(|state| {
                    if state.pinned.is_some() {
                        state.focus.sight.colour = Colour::Change;
                    }
                })
            }
            Step::Pin => return None,
            Step::OpenExample => example(one_of(&TITLES, choice)?),
            Step::OpenModel => {
                let text = one_of(&TEXTS, choice)?;
                self.page.dropping(&[("model.onnxtxt", text.as_bytes())], None)
            }
            Step::OpenSaved => self.reopening(one_of(&Vec::from_iter(self.shelf.keys()), choice)?),
            Step::Undo => Action::Undo,
            Step::Redo => Action::Redo,
            Step::Reload => {
                let reopening = self.reopening(&self.record_name());
                self.page = self.page.new_tab();
                self.reloads += 1;
                reopening
            }
            Step::Restart => {
                self.page.restart_engine();
                return None;
            }
            Step::Stop => {
                self.page.restart_engine();
                self.page.state.apply(Action::Stopped("Stopped.".into()));
                Action::Resume
            }
        })
    }

    fn reopening(&self, name: &str) -> Action {
        Action::Reopen(name.into(), self.shelf[name].saved.clone().into())
    }

    /// A work's id holds only within one visit, unless it came from the storage.
    fn record_name(&self) -> String {
        let id = self.page.state.record().work;
        if id.starts_with("visit") { id } else { format!("visit {} {id}", self.reloads) }
    }

    fn save(&mut self) {
        let mut record = self.page.state.record();
        let name = self.record_name();
        record.is_edited |= self.shelf.get(&name).is_some_and(|stored| stored.is_edited);
        self.shelf.retain(|_, stored| stored.is_edited);
        self.shelf.insert(name, record);
    }

    fn take(&mut self, step: Step, choice: usize) {
        let before = self.page.state.clone();
        if let Some(action) = self.action(step, choice) {
            self.page.state.apply(action);
        }
        let is_reload = matches!(step, Step::Reload);
        if before.generation != self.page.state.generation || is_reload {
            if std::mem::take(&mut self.has_changed) {
                self.left.push((*before.project).clone());
            }
            let returned = self.shelf.get(&self.record_name()).map(|own| &own.saved.project);
            self.left.retain(|project| Some(project) != returned);
        } else if !matches!(step, Step::Undo | Step::Redo) {
            self.has_changed |= before.project != self.page.state.project;
        }
        self.save();
    }

    /// The same project, view and pin, in a page that has seen nothing else.
    fn afresh(&self) -> Playground {
        let state = &self.page.state;
        let Some(pinned) = self.pinned.clone().filter(|_| state.pinned.is_some()) else {
            return Playground::on_packed(&self.page.export(Export::Project), false);
        };
        let mut fresh = self.page.new_tab();
        fresh.act(Action::Restore(pinned.into()));
        fresh.act(Action::TogglePin);
        let project = (*state.project).clone();
        fresh.state.apply(changing(|own| *own = project));
        fresh.state.project = state.project.clone();
        fresh.state.drawer = state.drawer;
        fresh.state.focus = state.focus.clone();
        fresh.settle();
        fresh
    }

    fn check_panes(&self) {
        let state = &self.page.state;
        assert_eq!(state.progress, None, "the page still says that it is busy");
        let fresh = self.afresh().state;
        // NaN does not equal itself, but prints alike.
        macro_rules! same {
            ($($pane:ident),*) => {$(assert!(
                format!("{:?}", *state.$pane) == format!("{:?}", *fresh.$pane),
                "the {} differs from that of the project opened afresh",
                stringify!($pane),
            );)*};
        }
        same!(outline, picture, problems);
        assert_eq!(state.is_fresh(&state.plan), fresh.is_fresh(&fresh.plan));
        if state.is_fresh(&state.plan) {
            same!(plan, chip, tensor);
            if state.drawer == Drawer::Precision {
                same!(precision);
            }
            let tiles = state.chip.memory.len() as u32;
            assert!(state.focus.tile.is_none_or(|tile| tile < tiles), "no such tile is selected");
            let is_dead = state.selected_node().is_some();
            let has_scope = state.chip.scope != "whole program" || is_dead;
            assert!(state.focus.op.is_none() || has_scope, "no such op is selected");
        }
        let is_examples = !TEXTS.iter().any(|text| state.project.text.starts_with(&text[..6]));
        assert!(state.view().example.is_none() || is_examples, "the guide is of another model");
    }

    fn check_records(&self) {
        for project in self.left.iter().chain([&*self.page.state.project]) {
            let is_kept = self.shelf.values().any(|record| record.saved.project == *project);
            assert!(is_kept, "changed work has no record: {project:?}");
        }
    }

    fn check_link(&self) {
        let state = &self.page.state;
        let shared = self.page.shared().project;
        let is_fed = |name: &&String| state.outline.inputs.iter().any(|input| input.name == **name);
        let is_readable = state.project.text.trim_end().ends_with(['}', ')']);
        let feeds = state.project.inputs.iter().filter(|(name, _)| is_fed(name) || !is_readable);
        let used: BTreeSet<_> = feeds.filter_map(|(_, feed)| feed.file()).collect();
        let sent: BTreeSet<_> = shared.files.keys().map(String::as_str).collect();
        assert_eq!(sent, used, "the link's files are not those in use");
    }
}

fn config() -> Config {
    let number = |name, usual| std::env::var(name).map_or(usual, |text| text.parse().unwrap());
    Config {
        cases: number("WALKS", 16) as u32,
        rng_seed: RngSeed::Fixed(number("SEED", 1)),
        failure_persistence: None,
        max_shrink_iters: 200,
        ..Config::default()
    }
}

proptest! {
    #![proptest_config(config())]

    /// One step in four is followed by the next before the engine has finished.
    #[test]
    fn any_way_to_a_project_shows_keeps_and_shares_the_same(
        steps in proptest::collection::vec((steps(), 0..60_usize, 0..24_usize), 1..50),
    ) {
        let mut walk = Walk {
            page: Playground::on_example("Concat in place"),
            shelf: BTreeMap::new(),
            reloads: 0,
            pinned: None,
            left: Vec::new(),
            has_changed: false,
        };
        walk.save();
        for (step, choice, patience) in steps {
            walk.take(step, choice);
            if patience >= 18 {
                walk.page.exchange(patience - 18);
                walk.save();
                continue;
            }
            walk.page.settle();
            walk.save();
            walk.check_panes();
            walk.check_records();
            walk.check_link();
        }
    }
}
