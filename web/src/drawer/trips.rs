//! The trips of one loop, as a strip that is also a slider.

use crate::store::{Store, use_provided};
use crate::widgets::{Select, slider};
use crate::words::{counted, grouped};
use gloo_timers::callback::Timeout;
use tilescope_explorer::answer::LoopRow;
use yew::prelude::*;

const MOST_BARS: u64 = 96;
const PLAY_MILLISECONDS: u32 = 350;

/// A bar for each trip, or for each few, as high as its cycles.
fn bars(row: &LoopRow, trip: Option<u64>) -> Html {
    let each = row.trips.div_ceil(MOST_BARS).max(1);
    let most = row.cycles.iter().copied().max().unwrap_or(1).max(1);
    let bar = |bar: u64| {
        let cycles = usize::try_from(bar * each)
            .ok()
            .and_then(|first| row.cycles.get(first))
            .copied()
            .unwrap_or(most);
        let class = trip
            .map(|trip| ["past", "now", "future"][(bar.cmp(&(trip / each)) as i8 + 1) as usize]);
        html! { <i {class} style={format!("height: {}%", 100.0 * cycles as f64 / most as f64)} /> }
    };
    html! { <>{for (0..row.trips.div_ceil(each)).map(bar)}<b class={trip.is_none().then_some("now")}>{"end"}</b></> }
}

#[component]
pub fn Trips() -> Html {
    let store = use_provided::<Store>();
    let is_playing = use_state_eq(|| false);
    let trip = store.focus.trip;
    let go = store.on_look(|state, trip| state.select_trip(Some(trip)));
    let advance = go.clone();
    let stop = is_playing.setter();
    let toggle = is_playing.clone();
    let start = go.clone();
    use_effect_with((*is_playing, trip), move |&(is_playing, trip)| {
        trip.is_none().then(|| stop.set(false));
        let timer = trip
            .filter(|_| is_playing)
            .map(|trip| Timeout::new(PLAY_MILLISECONDS, move || advance.emit(trip + 1)));
        move || drop(timer)
    });
    let Some(row) = store.plan.loops.get(store.focus.watched) else { return Html::default() };
    let play = move |_| {
        trip.is_none().then(|| start.emit(0));
        toggle.set(!*toggle);
    };
    let count = row.trips;
    let is_idle = row.trips == 0 || row.is_assumed;
    let text = match trip {
        _ if row.is_assumed => "trips not yet counted".into(),
        Some(trip) => {
            let cycles = row
                .cycles
                .get(trip as usize)
                .map(|&cycles| format!(" · ≈ {} cycles", grouped(cycles)));
            format!(
                "trip {} of {}{}",
                grouped(trip + 1),
                grouped(count),
                cycles.unwrap_or_default()
            )
        }
        None if count > 999 => format!("after {} trips", grouped(count)),
        None => format!("after {}", counted(count as usize, "trip")),
    };
    let place = trip.unwrap_or(count);
    let options: Vec<_> = store
        .plan
        .loops
        .iter()
        .enumerate()
        .map(|(index, row)| (row.name.clone(), index.to_string()))
        .collect();
    html! {
        <div class="bar tools trips" role="group" aria-label="Trips">
            if options.len() > 1 {
                <Select label="Loop" {options} value={store.focus.watched.to_string()}
                    on_pick={store.on_look(|state, index: String| state.watch_loop(index.parse().unwrap_or(0)))} />
            } else {
                <span class="muted">{"Loop "}<code>{&row.name}</code></span>
            }
            <button class="quiet" aria-label="Previous trip" disabled={is_idle || place == 0} onclick={go.reform(move |_| place.saturating_sub(1))}>{"‹"}</button>
            <button disabled={is_idle} onclick={play}>{if *is_playing { "Pause" } else { "Play trips" }}</button>
            <button class="quiet" aria-label="Next trip" disabled={is_idle} onclick={go.reform(move |_| trip.map_or(0, |trip| trip + 1))}>{"›"}</button>
            <span class="strip">
                {bars(row, trip)}
                {slider("Trip", place as usize, count.min(i32::MAX as u64) as usize, text.clone(), go.reform(|trip| trip as u64))}
            </span>
            <output aria-label="The trip">{text}</output>
        </div>
    }
}
