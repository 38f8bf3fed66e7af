//! The dialogs that the header opens.

mod export;
mod parts;
mod share;
mod shelf;

use crate::editor::size_fields;
use crate::store::Store;
use crate::widgets::Dialog;
use tilescope_explorer::state::{Action, EXAMPLES};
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
            <h3>{"Real models, without their weights"}</h3>
            {crate::gallery::cards(store)}
            <h3>{"Small examples, with values"}</h3>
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
