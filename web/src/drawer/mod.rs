//! The bottom pane: the timeline, the reasons, the sweep and the problems.

mod choosing;
mod codelets;
mod costs;
mod decode;
mod lanes;
mod precision;
mod problems;
mod sweep;
mod timeline;
mod trips;
mod why;

use crate::store::{Store, use_provided};
use crate::widgets::{segments, stale_mark, tabs};
use tilescope_explorer::ask::Drawer;
use yew::prelude::*;

#[component]
pub fn DrawerPane() -> Html {
    let store = use_provided::<Store>();
    let problems = html! {
        <>{"Problems"}if !store.problems.is_empty() { <span class={classes!("count", store.has_errors().then_some("bad"))}>{store.problems.len()}</span> }</>
    };
    let mut names = vec![
        (Drawer::Timeline, "Timeline".into()),
        (Drawer::Costs, "Costs".into()),
        (Drawer::Precision, "Precision".into()),
        (Drawer::Why, "Why".into()),
        (Drawer::Sweep, "Sweep".into()),
        (Drawer::Problems, problems),
    ];
    if store.project.needs_compiler() || store.drawer == Drawer::Vertices {
        names.insert(5, (Drawer::Vertices, "Vertices".into()));
    }
    if store.is_decoder() || store.drawer == Drawer::Decode {
        names.insert(5, (Drawer::Decode, "Decode".into()));
    }
    let wants_lanes = use_state_eq(|| true);
    let has_lanes = !store.plan.slots.is_empty();
    let set_lanes = wants_lanes.setter();
    let views = [(true, "By IPU"), (false, "By step")];
    let views = segments(
        "Draw the timeline",
        &views,
        *wants_lanes,
        Callback::from(move |on| set_lanes.set(on)),
    );
    let (is_stale, tools, body) = match store.drawer {
        Drawer::Vertices => {
            (!store.is_fresh(&store.plan), Html::default(), codelets::run_details(&store))
        }
        Drawer::Timeline => (
            !store.is_fresh(&store.plan),
            html! { <timeline::Controls /> },
            html! { <>if has_lanes && *wants_lanes { <lanes::Lanes views={views.clone()} /> } else { <timeline::Timeline views={if has_lanes { views } else { Html::default() }} /> }<trips::Trips /></> },
        ),
        Drawer::Costs => {
            (!store.is_fresh(&store.plan), Html::default(), html! { <costs::Costs /> })
        }
        Drawer::Precision => (
            !store.shows_present(&store.precision),
            precision::verdict(&store),
            precision::ranking(&store),
        ),
        Drawer::Why => (!store.is_fresh(&store.plan), Html::default(), why::reasons(&store)),
        Drawer::Sweep => (
            !store.shows_present(&store.sweep),
            sweep::key(&store),
            html! { <sweep::SweepCharts /> },
        ),
        Drawer::Decode => (
            store.decoded.exists() && !store.is_fresh(&store.decoded),
            Html::default(),
            html! { <decode::Decode /> },
        ),
        Drawer::Problems => (false, Html::default(), html! { <problems::Problems /> }),
    };
    let is_stale = is_stale && store.plan.exists();
    html! {
        <section class={classes!("pane", "drawer", is_stale.then_some("stale"))} aria-label="Program">
            <div class="bar">
                {tabs("Views of the program", names, store.drawer, store.on_look(|state, drawer| state.drawer = drawer))}
                {stale_mark(is_stale)}
                {tools}
            </div>
            <div class="body" role="tabpanel" aria-label="The program">{body}</div>
        </section>
    }
}
