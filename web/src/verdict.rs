//! The headline: whether the program fits, how long it takes, and how that has changed.

use crate::glue::Glue;
use crate::store::{Store, use_provided};
use crate::widgets::stale_mark;
use crate::words::{byte_size, duration, grouped, short};
use tilescope_explorer::answer::Headline;
use tilescope_explorer::ask::Drawer;
use tilescope_explorer::state::{Action, Pin};
use yew::prelude::*;

/// Where the manual plots our estimates against measurements.
pub fn calibration_page(glue: &Glue) -> String {
    glue.browser.site() + "docs/model.html#against-real-chips"
}

fn comparison(title: Html, now: &Headline, then: &Headline) -> Html {
    html! {
        <p class="comparison">
            <span>{title}{format!(" ({}, ≈ {}):", then.machine, duration(then.seconds))}</span>
            {change("estimated cycles", now.cycles, then.cycles)}
            {change("fullest tile", now.needed_bytes, then.needed_bytes)}
            {change("exchanged bytes", now.exchanged_bytes, then.exchanged_bytes)}
        </p>
    }
}

/// A sketch has no samples, so the rate is given only for a batch that can change, or for several IPUs.
fn time(store: &Store, href: String) -> Html {
    let headline = &store.plan.headline;
    let settings = &store.project.settings;
    let has_samples = headline.ipus > 1 || settings.pipeline > 1 || !store.outline.dims.is_empty();
    let has_rate = has_samples && !headline.is_cut_short;
    let rate = match headline.samples_per_second {
        rate @ 100.0..1e6 => grouped(rate.round() as u64),
        rate @ 1e6.. => format!("{}M", short(rate / 1e6)),
        rate => short(rate),
    };
    let caveat = match headline {
        Headline { is_cut_short: true, .. } => "to the fault",
        Headline { is_assumed: true, .. } => "assumed",
        Headline { idleness: Some(_), .. } => "IPUs take turns",
        _ if settings.pipeline > 1 => "all micro-batches",
        _ => "estimate",
    };
    let idleness = headline.idleness.as_deref().unwrap_or_default();
    let title = format!(
        "The estimated latency, of one micro-batch if there are several. Click to see how near our estimates come to real chips. {idleness}"
    );
    html! {
        <a class="time" {href} target="_blank" {title}>
            <b>{format!("≈ {}", duration(headline.latency_seconds))}{has_rate.then(|| format!(" · {rate} samples/s"))}</b>
            {format!(" {} cycles ({caveat})", grouped(headline.cycles))}
        </a>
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
    let glue = use_provided::<Glue>();
    let link = glue.link.clone();
    let Headline { real_tiles, fits, fullest_tile, needed_bytes, bytes_per_tile, .. } =
        store.plan.headline;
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
        <div class="group verdict" data-revision={store.shows_present(&store.tensor).then(|| store.revision.to_string())} data-planned={store.shows_present(&store.chip).then(|| store.revision.to_string())} data-busy={doing.is_some().to_string()}>
            if store.plan.exists() {
                {stale_mark(!store.is_fresh(&store.plan))}
                <button class={classes!("fit", if is_sound { "good" } else { "bad" })} onclick={open_fullest}
                    title="The fullest tile's data, with an estimate of its code and stacks. Click to open that tile.">
                    <b>{verdict}</b>{" "}{detail}
                </button>
                {time(&store, calibration_page(&glue))}
                if !is_compact { <button aria-pressed={store.pinned.is_some().to_string()} disabled={store.pinned.is_none() && !store.is_fresh(&store.plan)} title="Keep this result to compare others with" onclick={store.on(|_| Action::TogglePin)}>{"Pin"}</button> }
            }
        </div>
        if let Some(Pin { name, headline, .. }) = &store.pinned {
            {comparison(html! { <>{"Against the pinned "}<code>{name}</code></> }, &store.plan.headline, headline)}
        } else if let Some(headline) = store.before_choice.as_ref().filter(|_| !store.has_errors()) {
            {comparison("Against the last choices".into(), &store.plan.headline, headline)}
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
