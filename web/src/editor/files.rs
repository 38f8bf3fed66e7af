//! The files that a project holds.

use crate::store::Store;
use crate::words::prose;
use tilescope::project::Use;
use yew::prelude::*;

pub fn files_card(store: &Store) -> Html {
    let uses = store.project.uses();
    let row = |name: &String| {
        let role = uses.get(name.as_str());
        let own = name.clone();
        html! {
            <li class="row">
                <span>
                    <code>{name}</code><br />
                    <small>{prose(&role.map_or("not in use, so no link or export holds it".into(), Use::to_string))}</small>
                </span>
                if role != Some(&Use::Weights) {
                    <button class="end" aria-label={format!("Remove {name}")} onclick={store.on_change(None, move |project, _| project.remove_file(&own))}>{"Remove"}</button>
                }
            </li>
        }
    };
    html! {
        if !store.project.files.is_empty() {
            <div class="card"><h3>{"Files"}</h3><ul class="files" aria-label="Files">{for store.project.files.keys().map(row)}</ul></div>
        }
    }
}
