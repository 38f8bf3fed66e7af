//! The compiler's settings, under the model. Each of three buttons says what is set, and opens its panel.

mod parallelism;
mod parts;
mod planning;
mod precision;

pub use planning::{fit_buttons, share_field};

use crate::store::{Store, use_provided};
use crate::widgets::checkbox;
use yew::prelude::*;

struct Group {
    title: &'static str,
    summary: fn(&Store) -> String,
    panel: fn(&Store) -> Html,
}

const GROUPS: [Group; 3] = [
    Group { title: "Precision", summary: precision::summary, panel: precision::panel },
    Group { title: "Parallelism", summary: parallelism::summary, panel: parallelism::panel },
    Group { title: "Choices", summary: planning::summary, panel: planning::panel },
];

#[component]
pub fn SettingsBar() -> Html {
    let store = use_provided::<Store>();
    let opened = use_state_eq(|| None::<usize>);
    let button = |(index, group): (usize, &Group)| {
        let is_open = *opened == Some(index);
        let set = opened.setter();
        let summary = (group.summary)(&store);
        html! {
            <button class="setting" aria-expanded={is_open.to_string()} title={summary.clone()} onclick={move |_| set.set((!is_open).then_some(index))}>
                <small>{group.title}</small>{" "}<span>{summary}</span>
            </button>
        }
    };
    html! {
        <>
        if let Some(group) = opened.map(|index| &GROUPS[index]) {
            <div class="scroll settings" role="group" aria-label={format!("{} settings", group.title)}>{(group.panel)(&store)}</div>
        }
        <div class="bar foot groups" role="group" aria-label="Compiler switches">
            {for GROUPS.iter().enumerate().map(button)}
            {checkbox("Gradients", store.project.settings.grad, store.on_change(None, |project, on| project.settings.grad = on))}
        </div>
        </>
    }
}
