//! The dialogs that the header opens.

mod export;
mod share;
mod shelf;

use crate::editor::size_fields;
use crate::glue::{Glue, cause};
use crate::store::{Store, use_provided};
use crate::widgets::Dialog;
use crate::words::prose;
use tilescope_core::diagnostic::joined;
use tilescope_explorer::state::Action;
use tilescope_explorer::state::EXAMPLES;
use yew::prelude::*;

#[derive(Clone, Copy, PartialEq)]
pub enum Topic {
    Examples,
    Saved,
    Share,
    Export,
}

pub fn dialog(store: &Store, topic: Topic, on_close: Callback<()>) -> Html {
    let (title, body) = match topic {
        Topic::Examples => ("Examples", gallery(store, &on_close)),
        Topic::Saved => {
            ("Saved in this browser", html! { <shelf::SavedWork on_close={on_close.clone()} /> })
        }
        Topic::Share => ("Share or embed", html! { <share::Share /> }),
        Topic::Export => ("Export", html! { <export::Exports /> }),
    };
    html! { <Dialog {title} {on_close}>{body}</Dialog> }
}

fn gallery(store: &Store, on_close: &Callback<()>) -> Html {
    html! {
        <div class="gallery" onclick={on_close.reform(drop)}>
            for (index, example) in EXAMPLES.iter().enumerate() {
                <button onclick={store.on(move |_| Action::Example(index))}><strong>{example.title}</strong><span>{example.guide}</span></button>
            }
        </div>
    }
}

/// Asks for a newly opened model's symbolic dimensions.
pub fn sizes(store: &Store) -> Html {
    let on_close = store.on_look(|state, ()| state.asks_for_sizes = false);
    html! {
        if store.asks_for_sizes && store.free_dims().any(|dim| store.project.settings.dims.contains_key(dim)) {
            <Dialog title="Sizes" on_close={on_close.clone()}>
                <div class="scroll">
                    <p>{"This model leaves some sizes open, and a plan needs them. They can be changed later, under Inputs."}</p>
                    {size_fields(store)}
                    <p class="row"><button class="primary end" onclick={on_close.reform(drop)}>{"Done"}</button></p>
                </div>
            </Dialog>
        }
    }
}

/// What a project's file or link takes with it.
fn outgoing(store: &Store, carrier: &str) -> Html {
    let project = &store.project;
    let uses = project.uses();
    let unused = project.files.keys().filter(|name| !uses.contains_key(name.as_str()));
    let unused = joined(unused.map(|name| format!("`{name}`")), ", ");
    let code = if project.codelets.is_empty() { "" } else { " its C++," };
    let files = if uses.is_empty() { "no files." } else { "these files:" };
    html! {
        <div class="outgoing" role="group" aria-label="What goes out">
            <p>{format!("{carrier} holds the model's text,{code} its settings, and {files}")}</p>
            if !uses.is_empty() {
                <ul>for (name, role) in &uses { <li><code>{*name}</code><span class="muted">{" — "}{prose(&role.to_string())}</span></li> }</ul>
            }
            if !unused.is_empty() { <p class="muted">{prose(&format!("Not in use, and left out: {unused}."))}</p> }
        </div>
    }
}

#[derive(Properties, PartialEq)]
struct SnippetProps {
    label: &'static str,
    about: &'static str,
    text: String,
}

/// Text with a button that copies it.
#[component]
fn Snippet(SnippetProps { label, about, text }: &SnippetProps) -> Html {
    let browser = use_provided::<Glue>().browser;
    let outcome = use_state_eq(String::new);
    let own = text.clone();
    let tell = outcome.setter();
    let onclick = move |_| {
        let browser = browser.clone();
        let tell = tell.clone();
        let text = own.clone();
        yew::platform::spawn_local(async move {
            tell.set(browser.copy(&text).await.map_or_else(
                |fault| format!("Not copied: {}. Select the text instead.", cause(fault)),
                |()| "Copied".into(),
            ))
        });
    };
    html! {
        <div class="snippet">
            <div class="row">
                <h3>{*label}</h3><span class="muted">{*about}</span>
                <output class="end">{&*outcome}</output><button aria-label={format!("Copy {label}")} {onclick}>{"Copy"}</button>
            </div>
            <textarea readonly=true rows={if text.contains('\n') { "3" } else { "2" }} aria-label={*label} value={text.clone()} />
        </div>
    }
}
