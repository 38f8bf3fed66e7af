//! A text editor, for the model or its C++, kept in step with the project.

use crate::glue::{Glue, TextEditor, cause, to_js};
use crate::store::{Store, use_provided};
use tilescope_explorer::answer::Place;
use tilescope_explorer::ask::Editor;
use wasm_bindgen::prelude::*;
use yew::prelude::*;

/// A pause in typing as long as this starts a new step of undo.
const PAUSE_MILLISECONDS: f64 = 1000.0;

#[derive(PartialEq, Properties)]
pub struct Props {
    pub place: Place,
}

fn on_typing(store: Store, is_cpp: bool) -> JsValue {
    let mut last_key = 0.0;
    let mut tags = if is_cpp { ["coding", "more coding"] } else { ["typing", "more typing"] };
    let on_change = move |text| {
        if js_sys::Date::now() - std::mem::replace(&mut last_key, js_sys::Date::now())
            > PAUSE_MILLISECONDS
        {
            tags.reverse();
        }
        let set = store.on_change(Some(tags[0]), move |project, text| {
            *(if is_cpp { &mut project.codelets } else { &mut project.text }) = text
        });
        set.emit(text);
    };
    Closure::<dyn FnMut(String)>::new(on_change).into_js_value()
}

#[component]
pub fn TextTab(&Props { place }: &Props) -> Html {
    let store = use_provided::<Store>();
    let glue = use_provided::<Glue>();
    let parent = use_node_ref();
    let is_cpp = place == Place::Codelets;
    let editor = use_state_eq(|| None::<TextEditor>);
    let is_made = use_mut_ref(|| false);
    let is_shown = store.editor == if is_cpp { Editor::Cpp } else { Editor::Text };
    let own = store.clone();
    let node = parent.clone();
    let set = editor.setter();
    use_effect_with(is_shown, move |&is_shown| {
        if is_shown && !is_made.replace(true) {
            yew::platform::spawn_local(async move {
                match glue
                    .browser
                    .make_editor(node.get().into(), on_typing(own.clone(), is_cpp), is_cpp)
                    .await
                {
                    Ok(made) => set.set(Some(made.unchecked_into())),
                    Err(fault) => own.tell(format!(
                        "The editor could not be loaded: {}. Reload the page.",
                        cause(fault)
                    )),
                }
            });
        }
    });

    use_editor_effect(&editor, store.project.clone(), move |editor, project| {
        editor.set_text(if is_cpp { &project.codelets } else { &project.text })
    });
    let problems = (store.problems.value.clone(), store.is_fresh(&store.problems));
    use_editor_effect(&editor, problems, move |editor, (problems, is_fresh)| {
        let own: Vec<_> = problems.iter().filter(|problem| problem.place == place).collect();
        is_fresh.then(|| editor.set_problems(to_js(&own))).unwrap_or(())
    });
    use_editor_effect(&editor, store.outline.value.clone(), |editor, outline| {
        editor.set_vocabulary(to_js(&outline.catalog), outline.values().cloned().collect());
    });
    use_editor_effect(&editor, store.revealed, move |editor, (_, offset)| {
        offset.iter().filter(|_| is_shown).for_each(|&offset| editor.reveal(offset))
    });
    html! { <div ref={parent} class="text" hidden={!is_shown} /> }
}

#[hook]
fn use_editor_effect<T: PartialEq + 'static>(
    editor: &Option<TextEditor>,
    value: T,
    apply: impl Fn(&TextEditor, &T) + 'static,
) {
    use_effect_with((editor.clone(), value), move |(editor, value)| {
        editor.iter().for_each(|editor| apply(editor, value))
    });
}
