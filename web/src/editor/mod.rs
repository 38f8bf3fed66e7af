//! The left pane: the model as a graph and as text, its inputs, and the compiler's switches.

mod canvas;
mod drawing;
mod files;
mod image;
mod inputs;
mod inspector;
mod palette;
mod text;
mod wiring;

pub use inputs::size_fields;

use crate::settings::SettingsBar;
use crate::store::{Store, use_provided};
use crate::widgets::{Field, checkbox, tabs};
use tilescope_explorer::answer::Place;
use tilescope_explorer::ask::Editor;
use yew::prelude::*;

#[component]
pub fn EditorPane() -> Html {
    let store = use_provided::<Store>();
    let names = [
        (Editor::Graph, "Graph"),
        (Editor::Text, "Text"),
        (Editor::Cpp, "C++"),
        (Editor::Inputs, "Inputs"),
    ];
    let vertices = store.outline.catalog.iter().filter(|op| op.vertex.is_some()).count();
    html! {
        <section class="pane editor" aria-label="Model">
            <div class="bar">
                {tabs("Views of the model", names.map(|(tab, name)| (tab, name.into())).into(), store.editor, store.on_look(|state, tab| state.editor = tab))}
                if store.editor == Editor::Graph {
                    <span class="end">{checkbox("After rewrites", store.focus.shows_rewritten, store.on_look(|state, on| state.focus.shows_rewritten = on))}</span>
                }
            </div>
            <div class="body" role="tabpanel" aria-label="The model">
                <text::TextTab place={Place::Model} />
                <text::TextTab place={Place::Codelets} />
                if store.editor == Editor::Graph {
                    <canvas::GraphCanvas key={store.generation} />
                }
                if store.editor == Editor::Graph {
                    <inspector::Inspector />
                }
                if store.editor == Editor::Inputs {
                    <inputs::InputsTab />
                }
            </div>
            if store.editor == Editor::Cpp {
                <div class="bar foot flags">
                    <label title="-DNAME=VALUE defines a macro. -U__IPU__ takes a codelet's portable path">{"Flags"}
                        <Field label="Flags" is_live=true value={store.project.flags.clone()} on_commit={store.on_change(Some("flags"), |project, flags| project.flags = flags)} />
                    </label>
                    <span class="muted">{vertices}{if vertices == 1 { " vertex" } else { " vertices" }}</span>
                </div>
            }
            <SettingsBar />
        </section>
    }
}
