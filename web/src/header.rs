//! The top bar: what to open, the machine, and the headline.

use crate::dialogs::{Topic, dialog, sizes};
use crate::glue::Glue;
use crate::store::{Store, use_provided};
use crate::verdict::Verdict;
use crate::widgets::{Field, Select, file_button, plain, slider};
use crate::words::counted;
use tilescope_core::tiles::Chip;
use tilescope_explorer::state::Action;
use yew::prelude::*;

#[derive(Properties, PartialEq)]
pub struct Props {
    pub toggle_theme: Callback<MouseEvent>,
}

#[component]
pub fn Header(Props { toggle_theme }: &Props) -> Html {
    let store = use_provided::<Store>();
    let glue = use_provided::<Glue>();
    let topic = use_state_eq(|| None);
    let opener = store.clone();
    let set_topic = topic.setter();
    let show = Callback::from(move |topic| set_topic.set(topic));
    let opening = |topic: Topic, label: &'static str, title: &'static str| html! { <button {title} onclick={show.reform(move |_| Some(topic))}>{label}</button> };
    html! {
        <header>
            <div class="group">
                <h1><span>{"Tilescope"}</span></h1>
                {opening(Topic::Examples, "Examples", "Open an example")}
                {file_button("Open", Callback::from(move |files| glue.open(&opener, files, None)))}
                {opening(Topic::Saved, "Saved", "The work that this browser has saved")}
                {opening(Topic::Share, "Share", "A link to this project, or a snippet that embeds it")}
                {opening(Topic::Export, "Export", "Files, tables, pictures and the command line")}
                <button class="quiet" aria-label="Undo" title="Undo (Ctrl+Z)" disabled={!store.can_undo()} onclick={store.on(|_| Action::Undo)}>{"↶"}</button>
                <button class="quiet" aria-label="Redo" title="Redo (Ctrl+Shift+Z)" disabled={!store.can_redo()} onclick={store.on(|_| Action::Redo)}>{"↷"}</button>
                <button class="quiet" aria-label="Switch between light and dark" title="Light or dark" onclick={toggle_theme}>{"◐"}</button>
                <a class="button quiet" href="docs/" target="_blank" aria-label="The manual" title="The manual">{"?"}</a>
            </div>
            <Machine />
            <Verdict is_compact=false />
            // An `if` keeps its place when empty. An `Option` would shift the buttons, which would be made anew and lose the focus.
            if let Some(topic) = *topic { {dialog(&store, topic, show.reform(|()| None))} }
            {sizes(&store)}
        </header>
    }
}

/// The slider's stops: every count up to 32, and then steps of about an eighth.
fn tile_stops(most: u32) -> Vec<u32> {
    let next = |&tiles: &u32| Some(tiles + if tiles < 32 { 1 } else { 1 << (tiles.ilog2() - 3) });
    std::iter::successors(Some(1), next).take_while(|&tiles| tiles < most).chain([most]).collect()
}

#[component]
pub fn TileSlider() -> Html {
    let store = use_provided::<Store>();
    let settings = &store.project.settings;
    let most = Chip::named(&settings.target).map_or(1, |chip| chip.tiles);
    let tiles = settings.tiles.unwrap_or(most);
    let stops = tile_stops(most);
    let stop = stops.partition_point(|&stop| stop < tiles);
    let last = stops.len() - 1;
    let slide = store.on_change(Some("tiles"), move |project, stop: usize| {
        project.settings.tiles = stops.get(stop).copied().filter(|_| stop < last)
    });
    html! {
        <span class="tiles">
            <label>{"Tiles"}{slider("Tiles", stop, last, counted(tiles as usize, "tile"), slide)}</label>
            <Field label="Tile count" class="small" is_count=true value={tiles.to_string()}
                on_commit={store.on_count("the tile count", |project, tiles| project.settings.tiles = Some(tiles))} />
        </span>
    }
}

#[component]
fn Machine() -> Html {
    let store = use_provided::<Store>();
    let settings = &store.project.settings;
    html! {
        <div class="group machine">
            <span title="The generation of IPU">
                <Select label="Target" options={plain(Chip::ALL.iter().map(|chip| chip.name))} value={settings.target.clone()}
                    on_pick={store.on_change(None, |project, name| project.settings.target = name)} />
            </span>
            <label>{"IPUs"}
                <Field label="IPUs" class="tiny" is_count=true value={settings.ipus.to_string()}
                    on_commit={store.on_count("the number of IPUs", |project, ipus| project.settings.ipus = ipus)} />
            </label>
            <TileSlider />
        </div>
    }
}
