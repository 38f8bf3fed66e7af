//! Saves the work in the browser as it changes.

use crate::glue::{Glue, Shelf, cause, from_js, to_js};
use crate::store::{Store, use_provided};
use tilescope::project::require_version;
use tilescope_explorer::state::Action;
use wasm_bindgen::JsValue;
use yew::prelude::*;

/// The action that goes on with what the shelf has loaded.
pub fn reopening(loaded: &JsValue) -> Result<Action, String> {
    let field =
        |of: &JsValue, name: &str| js_sys::Reflect::get(of, &name.into()).unwrap_or_default();
    let saved = field(loaded, "saved");
    let version = field(&saved, "version").as_f64().unwrap_or(0.0);
    require_version(version as u32).map_err(|fault| fault.to_string())?;
    Ok(Action::Reopen(from_js(field(loaded, "work"))?, from_js(saved)?))
}

/// It shows nothing unless saving fails.
#[component]
pub fn Autosave() -> Html {
    let store = use_provided::<Store>();
    let glue = use_provided::<Glue>();
    let shelf = use_provided::<Shelf>();
    let trouble = use_state_eq(|| None::<String>);
    let report = trouble.setter();
    use_effect_with(store.record(), move |record| {
        let record = to_js(record);
        yew::platform::spawn_local(
            async move { report.set(shelf.save(record).await.err().map(cause)) },
        );
    });
    html! {
        if let Some(cause) = &*trouble {
            <p class="banner notice" role="alert">
                <span>{format!("Your work is not being saved, as this browser's storage is full or denied ({cause}).")}</span>
                <button onclick={glue.download_project(&store)}>{"Download the project"}</button>
            </p>
        }
    }
}
