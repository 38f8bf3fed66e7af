//! The playground's drawing and controls. Its state and logic are in `tilescope-explorer`.

mod app;
mod banners;
mod chip;
mod colours;
mod dialogs;
mod drawer;
mod editor;
mod figure;
mod frame;
mod gallery;
mod glue;
mod header;
mod paint;
mod saving;
mod settings;
mod store;
mod tensor;
mod verdict;
mod widgets;
mod words;

use wasm_bindgen::prelude::*;

/// `follow_links` is given a function that opens files.
#[wasm_bindgen]
pub fn start(
    link: glue::EngineLink,
    browser: glue::Browser,
    shelf: glue::Shelf,
    saved: JsValue,
    follow_links: js_sys::Function,
) {
    let app = glue::document().get_element_by_id("app").expect_throw("the page has an #app");
    let root = glue::document().document_element().expect_throw("the page has a root");
    app.set_inner_html("");
    let props = app::Props { glue: glue::Glue { link, browser, root }, shelf, saved, follow_links };
    yew::Renderer::<app::App>::with_root_and_props(app, props).render();
}
