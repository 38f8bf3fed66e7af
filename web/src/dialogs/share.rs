//! The project as a link, and as the two snippets that embed it.

use super::parts::{Snippet, outgoing};
use crate::glue::Glue;
use crate::store::{Store, use_provided};
use tilescope_explorer::ask::Export;
use yew::prelude::*;

#[component]
pub fn Share() -> Html {
    let store = use_provided::<Store>();
    let glue = use_provided::<Glue>();
    let fragment = use_state_eq(|| None);
    let is_bare = use_state_eq(|| false);
    let set_bare = is_bare.setter();
    let state = store.clone();
    let sharer = glue.clone();
    let set = fragment.setter();
    use_effect_with((), move |()| {
        yew::platform::spawn_local(async move {
            let mut link = sharer.share(&state, Export::Link).await;
            if link.is_err() && state.project.without_weights() != *state.project {
                link = sharer.share(&state, Export::PlanLink).await;
                set_bare.set(link.is_ok());
            }
            set.set(Some(link));
        })
    });
    let site = glue.browser.site();
    let body = match &*fragment {
        None => html! { <p class="muted">{"Packing the project…"}</p> },
        Some(Err(fault)) => html! {
            <>
                <p role="alert">{format!("There is no link to it: {fault}. Send it as a file instead.")}</p>
                <button class="primary" onclick={glue.download_project(&store)}>{"Download the project"}</button>
            </>
        },
        Some(Ok(fragment)) => html! {
            <>
                <Snippet label="Link" about="The project is in the link itself. No server sees it." text={format!("{site}{fragment}")} />
                <Snippet label="Element" about="Embeds it in a page."
                    text={format!("<script type=\"module\" src=\"{site}tilescope-embed.js\"></script>\n<tile-scope panes=\"tensor chip\" src=\"{fragment}\"></tile-scope>")} />
                <Snippet label="Frame" about="Embeds it in a site that forbids scripts."
                    text={format!("<iframe title=\"Tilescope\" width=\"100%\" height=\"430\" style=\"border: 0\" src=\"{site}embed.html?panes=tensor+chip{fragment}\"></iframe>")} />
            </>
        },
    };
    let project = if *is_bare { &store.project.without_weights() } else { &*store.project };
    html! {
        <div class="scroll">
            {outgoing(project, "The link")}
            if *is_bare { <p role="note">{"The weights are too large for a link, and are left out. It opens as a plan, and runs once the model's file is dropped on it."}</p> }
            {body}
        </div>
    }
}
