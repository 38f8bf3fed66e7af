//! What the dialogs for sharing and exporting both show.

use crate::glue::{Glue, cause};
use crate::store::use_provided;
use crate::words::prose;
use tilescope_core::diagnostic::joined;
use tilescope_explorer::ask::Project;
use yew::prelude::*;

/// What a project's file or link takes with it.
pub fn outgoing(project: &Project, carrier: &str) -> Html {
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
pub struct SnippetProps {
    pub label: &'static str,
    pub about: &'static str,
    pub text: String,
}

/// Text with a button that copies it.
#[component]
pub fn Snippet(SnippetProps { label, about, text }: &SnippetProps) -> Html {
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
