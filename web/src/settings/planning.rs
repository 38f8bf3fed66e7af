//! What the planners are told, what has been chosen for them, and the searches.

use super::parts::{line, listed};
use super::precision;
use crate::store::Store;
use crate::widgets::{Field, Sift, checkbox};
use crate::words::{counted, grouped, prose};
use tilescope_explorer::answer::{Gain, Remedy, shortened};
use tilescope_explorer::ask::{Drawer, Search};
use yew::prelude::*;

const MOST_LISTED: usize = 12;

pub fn summary(store: &Store) -> String {
    let settings = &store.project.settings;
    let parts = [
        (!settings.choices.is_empty()).then(|| format!("{} chosen", settings.choices.len())),
        settings.available_memory.map(|share| format!("share {share}")),
        settings.no_inplace.then(|| "out of place".into()),
    ];
    listed(parts, "automatic")
}

/// A field for a share of a tile's memory. Emptied, it gives none.
pub fn share_field(
    store: &Store,
    label: String,
    value: Option<f64>,
    usual: f64,
    set: Callback<Option<f64>>,
) -> Html {
    let store = store.clone();
    let on_commit = set.sift(move |text: String| match text.trim().parse::<f64>() {
        Ok(share) if share.is_finite() => Some(Some(share)),
        _ if text.trim().is_empty() => Some(None),
        _ => {
            store.refuse("the share", &text, "a number such as 0.3");
            None
        }
    });
    html! { <Field {label} class="small" placeholder={usual.to_string()} value={value.map(|own| own.to_string()).unwrap_or_default()} {on_commit} /> }
}

pub fn search_button(store: &Store, label: String, search: Search) -> Html {
    let start = store.on_look(move |state, _| state.start_search(search.clone()));
    let is_ready = store.is_fresh(&store.plan) && store.focus.search.is_none();
    html! { <button disabled={!is_ready} onclick={start}>{label}</button> }
}

/// The searches for a machine, or a size, that fits.
pub fn fit_buttons(store: &Store) -> Html {
    html! {
        <>
        {search_button(store, "Find the fewest IPUs".into(), Search::FewestIpus)}
        for name in store.free_dims() { {search_button(store, format!("Find the largest {name}"), Search::Largest(name.clone()))} }
        </>
    }
}

fn gain_row(Gain { names, before, after, cycles }: &Gain) -> Html {
    let more =
        if names.len() > 1 { format!(" and {} more", names.len() - 1) } else { String::new() };
    let sign = if *cycles < 0 { "+" } else { "−" };
    html! {
        <tr>
            <td title={names.join(", ")}><code>{names.first().map(|name| shortened(name))}</code>{more}<br /><small>{before}{" → "}{after}</small></td>
            <td class="better">{sign}{grouped(cycles.unsigned_abs())}</td>
        </tr>
    }
}

fn chosen(store: &Store) -> Html {
    let choices = &store.project.settings.choices;
    let link = |name: &String| {
        let own = name.clone();
        let show = store.on_look(move |state, _| {
            state.select_op(Some(&own), None);
            state.show_tensor(&own);
            state.drawer = Drawer::Why;
        });
        html! { <button class="link" title={name.clone()} onclick={show}><code>{shortened(name)}</code></button> }
    };
    let hand_back =
        store.on_change(None, |project, _| Remedy::HandBack(None).apply(&mut project.settings));
    html! {
        if choices.is_empty() {
            <p class="muted">{"To choose by hand, select an op and open Why."}</p>
        } else {
            <p class="links">
                {for choices.keys().take(MOST_LISTED).map(link)}
                if choices.len() > MOST_LISTED { <span class="muted">{format!("and {}", counted(choices.len() - MOST_LISTED, "other"))}</span> }
                <button onclick={hand_back}>{"Hand all back"}</button>
            </p>
        }
    }
}

pub fn panel(store: &Store) -> Html {
    let settings = &store.project.settings;
    let set_share =
        store.on_change(None, |project, share| project.settings.available_memory = share);
    let share =
        share_field(store, "Available memory".into(), settings.available_memory, 0.6, set_share);
    let in_place = checkbox(
        "In place",
        !settings.no_inplace,
        store.on_change(None, |project, on: bool| project.settings.no_inplace = !on),
    );
    let tune = match store.focus.search {
        Some(Search::Tune) => {
            html! { <button class="primary" onclick={store.on_look(|state, _| state.end_search())}>{"Keep the best"}</button> }
        }
        _ => search_button(store, "Tune".into(), Search::Tune),
    };
    html! {
        <>
        <p class="links">{tune}{fit_buttons(store)}</p>
        if let Some(finding) = &store.finding {
            <p role="status"><b>{prose(&finding.verdict)}</b></p>
            if !finding.gains.is_empty() { <table class="amounts" aria-label="Gains in cycles">{for finding.gains.iter().map(gain_row)}</table> }
        }
        {chosen(store)}
        <div class="form">
            {line("memory share", share, "Of a tile, for temporaries.")}
            {line("results", in_place, "May overwrite their operands.")}
            {precision::seed(store)}
        </div>
        </>
    }
}
