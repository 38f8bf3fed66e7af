//! Real architectures: the cards that open them, and the banner in which their sizes are changed.

use crate::store::{Store, use_provided};
use crate::widgets::Field;
use crate::words::whole_number;
use tilescope::gallery::{ARCHITECTURES, Architecture, Sizes};
use tilescope_explorer::ask::{Drawer, Project};
use tilescope_explorer::state::Action;
use yew::prelude::*;

pub fn cards(store: &Store) -> Html {
    let card = |architecture: &'static Architecture| {
        let store = store.clone();
        let onclick = move |_| match architecture.project(architecture.sizes) {
            Ok(project) => store.send(Action::Start(project.into(), Drawer::Costs)),
            Err(fault) => store.tell(format!("It was not opened: {fault}.")),
        };
        html! { <button {onclick}><strong>{architecture.name}</strong><span>{architecture.about}</span></button> }
    };
    ARCHITECTURES.iter().map(card).collect()
}

/// Its other settings stay, but choices were for the old graph.
fn resize(store: &Store, architecture: &Architecture, sizes: Sizes) {
    let resized = match architecture.project(sizes) {
        Ok(resized) => resized,
        Err(fault) => return store.tell(format!("The model is unchanged: {fault}.")),
    };
    let change = |project: &mut Project| {
        project.text = resized.text;
        project.settings.dims = resized.settings.dims;
        project.settings.choices.clear();
    };
    store.send(Action::Change(None, Box::new(change)));
    if !store.project.settings.choices.is_empty() {
        store.tell(
            "Your choices were for the old sizes, and are gone. Undo brings them back.".into(),
        );
    }
}

#[component]
pub fn SizesBanner() -> Html {
    let store = use_provided::<Store>();
    let written = use_memo(store.revision, |_| Architecture::of_text(&store.project.text));
    let Some((architecture, mut sizes)) = *written else { return Html::default() };
    sizes.batch = store.project.settings.dims.get("batch").copied().unwrap_or(sizes.batch);
    let is_published = Sizes { batch: 1, ..sizes } == architecture.sizes;
    let about =
        if is_published { architecture.about } else { "Its sizes are not the published ones." };
    let mut shown = sizes;
    let field = |(index, (label, _, size)): (usize, (&'static str, usize, &mut usize))| {
        let store = store.clone();
        let on_commit = move |text: String| {
            let Some(count) = whole_number(&text) else {
                return store.refuse(&format!("the {label}"), &text, "a whole number");
            };
            let mut sizes = sizes;
            *sizes.entries()[index].2 = count as usize;
            resize(&store, architecture, sizes);
        };
        html! { if *size > 0 { <label>{label}<Field {label} class="small" is_count=true value={size.to_string()} {on_commit} /></label> } }
    };
    html! {
        <div class="banner guide sizes" role="group" aria-label="The architecture's sizes">
            <span><strong>{architecture.name}{". "}</strong>{about}</span>
            {for shown.entries().into_iter().enumerate().map(field)}
        </div>
    }
}
