//! What the panels of settings share.

use yew::prelude::*;

/// Those that are set, with commas between them, or else `usual`.
pub fn listed<const N: usize>(parts: [Option<String>; N], usual: &str) -> String {
    parts.into_iter().flatten().reduce(|all, next| format!("{all}, {next}")).unwrap_or(usual.into())
}

/// One line of a panel: a name, its control, and what it does.
pub fn line(name: &'static str, control: Html, about: &'static str) -> Html {
    html! { <><span>{name}</span><span class="row">{control}<small>{about}</small></span></> }
}
