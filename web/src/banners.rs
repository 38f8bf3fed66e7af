//! Messages about the last thing that the user did, the first error, and absent weights.

use crate::glue::Glue;
use crate::store::{Store, use_provided};
use crate::widgets::file_button;
use crate::words::prose;
use tilescope_explorer::answer::{Lack, Remedy};
use tilescope_explorer::ask::Drawer;
use tilescope_explorer::state::Action;
use yew::prelude::*;

pub fn close_button(label: &'static str, onclick: Callback<MouseEvent>) -> Html {
    html! { <button class="quiet" aria-label={label} {onclick}>{"✕"}</button> }
}

/// Why a pane has no values, and how to get some.
#[component]
pub fn NoValues() -> Html {
    let store = use_provided::<Store>();
    let glue = use_provided::<Glue>();
    let Some(lack) = &store.plan.lack else { return Html::default() };
    let cause = match lack {
        Lack::Files(files) => {
            format!("No values: the weights in `{}` are absent.", files.join("`, `"))
        }
        Lack::Weights => "No values: the model has no weights.".into(),
    };
    let random =
        store.on_change(None, |project, _| Remedy::RandomInputs.apply(&mut project.settings));
    let opener = store.clone();
    html! {
        <div class="summary no-values">
            <span>{prose(&cause)}</span>
            {file_button("Give the file…", Callback::from(move |files| glue.open(&opener, files, None)))}
            if *lack == Lack::Weights { <button onclick={random}>{"Use random weights"}</button> }
        </div>
    }
}

#[derive(Properties, PartialEq)]
pub struct Props {
    /// Whether there is a Problems tab to send the user to.
    pub has_drawer: bool,
}

#[component]
pub fn Toasts(&Props { has_drawer }: &Props) -> Html {
    let store = use_provided::<Store>();
    let error = store.problems.iter().find(|problem| problem.is_error);
    html! {
        <div class="toasts" role="status">
            if let Some(notice) = &store.notice {
                <p class="banner notice">
                    <span>{prose(notice)}</span>
                    if store.is_stopped { <button onclick={store.on(|_| Action::Resume)}>{"Run again"}</button> }
                    if store.is_stopped && notice.contains("a reload") { <button onclick={|_| _ = crate::glue::window().location().reload()}>{"Reload"}</button> }
                    {close_button("Dismiss", store.on_look(|state, _| state.notice = None))}
                </p>
            }
            if let Some(loss) = &store.loss {
                <p class="banner notice">
                    <span>{prose(loss)}</span>
                    {close_button("Dismiss", store.on_look(|state, _| state.loss = None))}
                </p>
            }
            if let Some(error) = error.filter(|_| !has_drawer || store.drawer != Drawer::Problems) {
                <p class="banner fault">
                    <span>{error.line.map(|line| format!("Line {line}: "))}{prose(&error.message)}
                        if let Some(hint) = &error.hint { <small>{prose(hint)}</small> }
                    </span>
                    if has_drawer { <button onclick={store.on_look(|state, _| state.drawer = Drawer::Problems)}>{"Problems"}</button> }
                </p>
            }
        </div>
    }
}
