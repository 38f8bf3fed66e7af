//! The searchable list from which ops, inputs and constants are added.

use crate::store::{Store, use_provided};
use crate::widgets::{Dialog, Sift};
use tilescope_core::numeric::DType;
use tilescope_explorer::answer::Signature;
use tilescope_explorer::state::{Action, Picked, fresh_name, new_op};
use tilescope_formats::onnx_text::edit::Edit;
use yew::prelude::*;

const MOST_LISTED_TILES: usize = 64;

#[derive(Clone)]
enum Entry {
    Input,
    Weight,
    Numbers,
    Op(Signature),
}

impl Entry {
    /// Its name, its domain and its summary.
    fn words(&self) -> [&str; 3] {
        match self {
            Self::Input => ["Input", "", "A tensor that is given to each run."],
            Self::Weight => [
                "Weight",
                "",
                "A tensor that stays on the tiles. A generator or a file gives its values.",
            ],
            Self::Numbers => {
                ["Numbers", "", "A small constant tensor, written in the model's text."]
            }
            Self::Op(Signature { vertex: Some(vertex), summary, .. }) => {
                [&vertex.name, "C++", summary]
            }
            Self::Op(signature) => [&signature.op_type, &signature.domain, &signature.summary],
        }
    }

    /// Lower is better; nothing if it does not match.
    fn rank(&self, needle: &str) -> Option<usize> {
        let [name, domain, summary] = self.words().map(str::to_lowercase);
        [
            name == needle,
            name.starts_with(needle),
            name.contains(needle),
            (domain + &summary).contains(needle),
        ]
        .iter()
        .position(|&holds| holds)
    }

    fn add(&self, store: &Store) {
        let name = fresh_name(&store.outline, &self.words()[0].to_lowercase());
        let shown = &store.tensor.sheet;
        let dtype = if shown.dtype.is_empty() { "float" } else { &shown.dtype };
        let (edits, name) = match self {
            Self::Input => {
                (vec![Edit::SetInput { name: name.clone(), ty: format!("{dtype}[16, 32]") }], name)
            }
            Self::Weight => {
                let dtype = DType::from_name(dtype).unwrap_or(DType::F32);
                let own = name.clone();
                store.look(move |state| state.add_weight(&own, dtype));
                (Vec::new(), name)
            }
            Self::Numbers => (
                vec![Edit::SetConstant {
                    name: name.clone(),
                    ty: "float".into(),
                    elements: "1.0".into(),
                }],
                name,
            ),
            Self::Op(signature) => {
                let operand = store.selected_tensor();
                let has_selection = operand.is_some();
                // A vertex takes one row of its operand on each tile.
                let rows =
                    shown.shape.first().filter(|&&rows| has_selection && rows <= MOST_LISTED_TILES);
                let mut signature = signature.clone();
                for (tiles, &rows) in
                    signature.attributes.iter_mut().filter(|own| own.name == "tiles").zip(rows)
                {
                    tiles.suggestion = format!("{:?}", Vec::from_iter(0..rows));
                }
                new_op(&store.outline, &signature, operand.as_deref())
            }
        };
        let is_op = matches!(self, Self::Op(_));
        store.send(Action::Edit(edits));
        store.look(move |state| {
            state.select_op(is_op.then_some(&name), Some(&name));
            state.picked = (!is_op).then_some(Picked::Source(name));
            state.focus.shows_rewritten = false;
        });
    }
}

/// The best first.
fn matching(store: &Store, typed: &str) -> Vec<Entry> {
    let needle = typed.trim().to_lowercase();
    // Raise belongs in a branch, which the canvas cannot add to.
    let ops =
        store.outline.catalog.iter().filter(|op| op.op_type != "Raise").cloned().map(Entry::Op);
    let mut entries =
        Vec::from_iter([Entry::Input, Entry::Weight, Entry::Numbers].into_iter().chain(ops));
    entries.retain(|entry| entry.rank(&needle).is_some());
    entries.sort_by_cached_key(|entry| {
        (entry.rank(&needle), !matches!(entry, Entry::Op(Signature { vertex: Some(_), .. })))
    });
    entries
}

fn typed_in(event: &Event) -> String {
    event.target_unchecked_into::<web_sys::HtmlInputElement>().value()
}

#[component]
pub fn Palette() -> Html {
    let store = use_provided::<Store>();
    let query = use_state_eq(|| None::<String>);
    let set_query = Callback::from({
        let set = query.setter();
        move |query| set.set(query)
    });
    let dialog = (*query).clone().map(|typed| {
        let entries = matching(&store, &typed);
        let searched = store.clone();
        let store = store.clone();
        let add = set_query.reform(move |entry: Entry| {
            entry.add(&store);
            None
        });
        // The list may lag behind fast typing, so Enter reads the field itself.
        let on_enter = add.sift(move |event: KeyboardEvent| {
            let typed = (event.key() == "Enter").then(|| typed_in(&event))?;
            event.prevent_default();
            matching(&searched, &typed).into_iter().next()
        });
        html! {
            <Dialog title="Add to the graph" on_close={set_query.reform(|()| None)}>
                <input type="search" aria-label="Search the ops" placeholder="Search the ops" autofocus=true onkeydown={on_enter}
                    oninput={set_query.reform(|event: InputEvent| Some(typed_in(&event)))} />
                <div class="palette">
                    for entry in &entries {
                        <button onclick={let entry = entry.clone(); add.reform(move |_| entry.clone())}>
                            <strong>{entry.words()[0]}</strong><small>{entry.words()[1]}</small><span>{crate::words::prose(entry.words()[2])}</span>
                        </button>
                    }
                    if entries.is_empty() { <p class="muted">{"No op matches that, at this model's opset."}</p> }
                </div>
            </Dialog>
        }
    });
    html! { <><button class="primary" onclick={set_query.reform(|_| Some(String::new()))}>{"Add op"}</button>if let Some(dialog) = dialog { {dialog} }</> }
}
