//! The playground's drawing and controls. Its state and logic are in `tilescope-explorer`.

mod app;
mod chip;
mod colours;
mod drawer;
mod editor;
mod glue;
mod header;
mod paint;
mod store;
mod tensor;
mod widgets;
mod words;

use wasm_bindgen::prelude::*;

#[wasm_bindgen]
pub fn start(link: glue::EngineLink, make_editor: js_sys::Function) {
    let root = glue::document().get_element_by_id("app").expect_throw("the page has an #app");
    root.set_inner_html("");
    yew::Renderer::<app::App>::with_root_and_props(
        root,
        app::Props { glue: glue::Glue { link, make_editor } },
    )
    .render();
}
