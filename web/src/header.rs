//! The top bar: what to open, the machine, and the headline.

use crate::dialogs::{Topic, dialog, sizes};
use crate::glue::Glue;
use crate::store::{Store, use_provided};
use crate::widgets::{Field, Select, file_button, plain, slider, stale_mark};
use crate::words::{byte_size, counted, duration, grouped};
use tilescope_core::tiles::Chip;
use tilescope_explorer::answer::Headline;
use tilescope_explorer::ask::Drawer;
use tilescope_explorer::state::{Action, Pin};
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
                <h1><img src="icon.svg" alt="" />{"Tilescope"}</h1>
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
            <label>{"Target"}
                <Select label="Target" options={plain(Chip::ALL.iter().map(|chip| chip.name))} value={settings.target.clone()}
                    on_pick={store.on_change(None, |project, name| project.settings.target = name)} />
            </label>
            <label>{"IPUs"}
                <Field label="IPUs" class="tiny" is_count=true value={settings.ipus.to_string()}
                    on_commit={store.on_count("the number of IPUs", |project, ipus| project.settings.ipus = ipus)} />
            </label>
            <TileSlider />
        </div>
    }
}

fn change(name: &'static str, now: u64, then: u64) -> Html {
    let (class, text) = match now.cmp(&then) {
        std::cmp::Ordering::Equal => ("", "same".into()),
        _ if then == 0 => ("worse", "up from 0".into()),
        order => (
            if order.is_lt() { "better" } else { "worse" },
            format!("{:+.1}%", 100.0 * (now as f64 / then as f64 - 1.0)),
        ),
    };
    html! { <span>{name}{" "}<b {class}>{text}</b></span> }
}

#[derive(Properties, PartialEq)]
pub struct VerdictProps {
    pub is_compact: bool,
}

#[component]
pub fn Verdict(&VerdictProps { is_compact }: &VerdictProps) -> Html {
    let store = use_provided::<Store>();
    let link = use_provided::<Glue>().link;
    let Headline {
        real_tiles,
        fits,
        fullest_tile,
        needed_bytes,
        bytes_per_tile,
        cycles,
        seconds,
        exchanged_bytes,
        ..
    } = store.plan.headline;
    let stop = store.on(move |_| {
        link.stop();
        Action::Stopped("Stopped. The panes show the last picture that was finished.".into())
    });
    let doing = store.errand.map(|errand| (errand.to_string(), 0.0)).or(store.progress.clone());
    let fullest = if is_compact { String::new() } else { format!("tile {fullest_tile}: ") };
    let is_sound = fits && real_tiles.is_none();
    let (verdict, detail) = match real_tiles {
        Some(real) => (
            "No such chip exists",
            format!(
                "a real one has {} tiles; would {}fit",
                grouped(real.into()),
                if fits { "" } else { "not " }
            ),
        ),
        None => (
            if fits { "Fits" } else { "Does not fit" },
            format!("{fullest}{} of {}", byte_size(needed_bytes), byte_size(bytes_per_tile)),
        ),
    };
    let open_fullest = store.on_look(move |state, _| {
        state.focus.tile = Some(fullest_tile);
        state.drawer = if is_sound { state.drawer } else { Drawer::Problems };
    });
    html! {
        <>
        <div class="group verdict" data-revision={store.shows_present(&store.tensor).then(|| store.revision.to_string())} data-busy={doing.is_some().to_string()}>
            if store.plan.exists() {
                {stale_mark(!store.is_fresh(&store.plan))}
                <button class={classes!("fit", if is_sound { "good" } else { "bad" })} onclick={open_fullest}
                    title="The fullest tile's data, with an estimate of its code and stacks. Click to open that tile.">
                    <b>{verdict}</b>{" "}{detail}
                </button>
                <span class="time" title="An estimate. Nothing here has been compared with a real chip.">
                    <b>{format!("≈ {}", duration(seconds))}</b>{format!(" {} cycles ({})", grouped(cycles), if store.plan.headline.is_cut_short { "to the fault" } else if store.plan.headline.is_assumed { "assumed" } else { "estimate" })}
                </span>
                if !is_compact { <button aria-pressed={store.pinned.is_some().to_string()} disabled={store.pinned.is_none() && !store.is_fresh(&store.plan)} title="Keep this result to compare others with" onclick={store.on(|_| Action::TogglePin)}>{"Pin"}</button> }
            }
        </div>
        if let Some(Pin { name, headline: pinned, .. }) = &store.pinned {
            <p class="comparison">
                <span>{"Against the pinned "}<code>{name}</code>{format!(" ({}, ≈ {}):", pinned.machine, duration(pinned.seconds))}</span>
                {change("estimated cycles", cycles, pinned.cycles)}
                {change("fullest tile", needed_bytes, pinned.needed_bytes)}
                {change("exchanged bytes", exchanged_bytes, pinned.exchanged_bytes)}
            </p>
        }
        if let Some((doing, share)) = &doing {
            <div class="progress">
                <span>{doing}{"…"}</span>
                <progress aria-label={doing.clone()} value={(*share > 0.0).then(|| share.to_string())} />
                <button onclick={stop}>{"Stop"}</button>
            </div>
        }
        </>
    }
}
