//! The text editor, kept in step with the project.

use crate::glue::{Glue, TextEditor, to_js};
use crate::store::{Store, use_provided};
use std::cell::RefCell;
use std::rc::Rc;
use tilescope_explorer::state::Editor;
use wasm_bindgen::prelude::*;
use yew::prelude::*;

/// A pause in typing as long as this starts a new step of undo.
const PAUSE_MILLISECONDS: f64 = 1000.0;

#[component]
pub fn TextTab() -> Html {
    let (store, glue, parent) = (use_provided::<Store>(), use_provided::<Glue>(), use_node_ref());
    let editor = use_mut_ref(|| None::<TextEditor>);
    {
        let (store, parent, editor) = (store.clone(), parent.clone(), editor.clone());
        use_effect_with((), move |()| {
            let (mut last_key, mut tags) = (0.0, ["typing", "more typing"]);
            let on_change = Closure::<dyn FnMut(String)>::new(move |text| {
                if js_sys::Date::now() - std::mem::replace(&mut last_key, js_sys::Date::now())
                    > PAUSE_MILLISECONDS
                {
                    tags.reverse();
                }
                store.on_change(Some(tags[0]), |project, text| project.text = text).emit(text);
            });
            let made = glue.make_editor.call2(
                &JsValue::NULL,
                &parent.get().into(),
                &on_change.into_js_value(),
            );
            *editor.borrow_mut() = made.ok().map(JsCast::unchecked_into);
        });
    }
    use_editor_effect(&editor, store.project.clone(), |editor, project| {
        editor.set_text(&project.text)
    });
    let problems = (store.problems.value.clone(), store.is_fresh(&store.problems));
    use_editor_effect(&editor, problems, |editor, (problems, is_fresh)| {
        is_fresh.then(|| editor.set_problems(to_js(problems))).unwrap_or(())
    });
    use_editor_effect(&editor, store.outline.value.clone(), |editor, outline| {
        editor.set_vocabulary(to_js(&outline.catalog), outline.values().cloned().collect());
    });
    use_editor_effect(&editor, store.revealed, |editor, (_, offset)| {
        offset.iter().for_each(|&offset| editor.reveal(offset))
    });
    html! { <div ref={parent} class="text" hidden={store.editor != Editor::Text} /> }
}

#[hook]
fn use_editor_effect<T: PartialEq + 'static>(
    editor: &Rc<RefCell<Option<TextEditor>>>,
    value: T,
    apply: fn(&TextEditor, &T),
) {
    let editor = editor.clone();
    use_effect_with(value, move |value| {
        editor.borrow().iter().for_each(|editor| apply(editor, value))
    });
}
