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

use crate::store::{Store, use_provided};
use crate::widgets::{Field, Select, checkbox, plain, tabs};
use crate::words::listed_names;
use tilescope_core::numeric::Overflow;
use tilescope_explorer::answer::Place;
use tilescope_explorer::ask::Editor;
use yew::prelude::*;

#[component]
pub fn EditorPane() -> Html {
    let store = use_provided::<Store>();
    let settings = &store.project.settings;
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
            <div class="bar foot" role="group" aria-label="Compiler switches">
                {checkbox("Half", settings.half, store.on_change(None, |project, on| project.settings.half = on))}
                if settings.half {
                    <span title="Makes NormCE of each layer norm that it accepts: faster, but wrong where a row's mean dwarfs its deviation">
                        {checkbox("NormCE", settings.normce, store.on_change(None, |project, on| project.settings.normce = on))}
                    </span>
                }
                {checkbox("In place", !settings.no_inplace, store.on_change(None, |project, on: bool| project.settings.no_inplace = !on))}
                {checkbox("Gradients", settings.grad, store.on_change(None, |project, on| project.settings.grad = on))}
                <label title="Run the batch in this many pieces, in turn">{"Shards"}
                    <Field label="Shards" class="tiny" is_count=true value={settings.shards.to_string()}
                        on_commit={store.on_count("the number of shards", |project, shards| project.settings.shards = shards as usize)} />
                </label>
                <label title="What a result too large for float16 or FP8 becomes">{"Overflow"}
                    <Select label="Overflow" options={plain(Overflow::ALL.map(Overflow::name))} value={settings.overflow.clone()}
                        on_pick={store.on_change(None, |project, mode| project.settings.overflow = mode)} />
                </label>
                if settings.half || !settings.keep_float.is_empty() {
                    <label class="wide" title="With Half, these nodes, and all nodes of these types, stay in float">{"Keep in float"}
                        <Field label="Keep in float" placeholder="nodes or types, with commas" value={settings.keep_float.join(", ")}
                            on_commit={store.on_change(None, |project, text: String| project.settings.keep_float = listed_names(&text))} />
                    </label>
                }
            </div>
        </section>
    }
}
