//! What the TypeScript in `web/glue` provides.

use crate::store::Store;
use serde::Deserialize;
use std::collections::BTreeMap;
use tilescope_explorer::answer::Opened;
use tilescope_explorer::ask::{Export, Saved};
use tilescope_explorer::state::Action;
use wasm_bindgen::prelude::*;
use web_sys::{Element, File};

#[wasm_bindgen]
extern "C" {
    #[derive(Clone, PartialEq)]
    pub type EngineLink;
    #[wasm_bindgen(method, setter = onReply)]
    pub fn set_on_reply(this: &EngineLink, callback: &JsValue);
    #[wasm_bindgen(method, setter = onTrouble)]
    pub fn set_on_trouble(this: &EngineLink, callback: &JsValue);
    #[wasm_bindgen(method)]
    pub fn submit(this: &EngineLink, ask: JsValue, keys: Vec<String>, needs_full: bool);
    #[wasm_bindgen(method)]
    pub fn stop(this: &EngineLink);
    #[wasm_bindgen(method, catch)]
    async fn open(this: &EngineLink, files: Vec<File>) -> Result<JsValue, JsValue>;
    #[wasm_bindgen(method, catch, js_name = exportFile)]
    async fn export_file(
        this: &EngineLink,
        what: JsValue,
        saved: JsValue,
        keys: Vec<String>,
    ) -> Result<JsValue, JsValue>;

    #[wasm_bindgen(method, catch, js_name = loadTokenizer)]
    pub async fn load_tokenizer(this: &EngineLink, key: &str) -> Result<JsValue, JsValue>;

    #[derive(Clone, PartialEq)]
    pub type Tokenizer;
    #[wasm_bindgen(method, catch)]
    pub fn encode(this: &Tokenizer, text: &str) -> Result<Vec<u32>, JsValue>;
    #[wasm_bindgen(method, catch)]
    pub fn decode(this: &Tokenizer, prompt: &[u32], tokens: &[u32]) -> Result<String, JsValue>;

    #[derive(Clone, PartialEq)]
    pub type Browser;
    #[wasm_bindgen(method)]
    pub fn recall(this: &Browser, name: &str) -> Option<String>;
    #[wasm_bindgen(method)]
    pub fn remember(this: &Browser, name: &str, value: &str);
    #[wasm_bindgen(method, getter)]
    pub fn site(this: &Browser) -> String;
    #[wasm_bindgen(method)]
    pub fn download(this: &Browser, name: &str, contents: &JsValue);
    #[wasm_bindgen(method, catch, js_name = downloadPicture)]
    pub async fn download_picture(
        this: &Browser,
        name: &str,
        pane: &Element,
    ) -> Result<(), JsValue>;
    #[wasm_bindgen(method, catch, js_name = pageTemplate)]
    async fn page_template(this: &Browser) -> Result<JsValue, JsValue>;
    #[wasm_bindgen(method, catch)]
    pub async fn copy(this: &Browser, text: &str) -> Result<(), JsValue>;
    #[wasm_bindgen(method, catch, js_name = makeEditor)]
    pub async fn make_editor(
        this: &Browser,
        parent: JsValue,
        on_change: JsValue,
        is_cpp: bool,
    ) -> Result<JsValue, JsValue>;

    #[derive(Clone, PartialEq)]
    pub type Shelf;
    #[wasm_bindgen(method, catch)]
    pub async fn save(this: &Shelf, record: JsValue) -> Result<(), JsValue>;
    #[wasm_bindgen(method, catch)]
    pub async fn list(this: &Shelf) -> Result<JsValue, JsValue>;
    #[wasm_bindgen(method, catch)]
    pub async fn load(this: &Shelf, id: &str) -> Result<JsValue, JsValue>;
    #[wasm_bindgen(method, catch)]
    pub async fn rename(this: &Shelf, id: &str, name: &str) -> Result<(), JsValue>;
    #[wasm_bindgen(method, catch)]
    pub async fn remove(this: &Shelf, id: &str) -> Result<(), JsValue>;

    #[derive(Clone, PartialEq)]
    pub type TextEditor;
    #[wasm_bindgen(method, js_name = setText)]
    pub fn set_text(this: &TextEditor, text: &str);
    #[wasm_bindgen(method, js_name = setProblems)]
    pub fn set_problems(this: &TextEditor, problems: JsValue);
    #[wasm_bindgen(method, js_name = setVocabulary)]
    pub fn set_vocabulary(this: &TextEditor, catalog: JsValue, values: Vec<String>);
    #[wasm_bindgen(method)]
    pub fn reveal(this: &TextEditor, offset: usize);
}

#[derive(Clone, PartialEq)]
pub struct Glue {
    pub link: EngineLink,
    pub browser: Browser,
    /// The element that carries the theme.
    pub root: Element,
}

#[derive(Deserialize)]
enum Opening {
    Project(Box<Saved>),
    Files(BTreeMap<String, String>, Vec<(String, Opened)>),
}

impl Glue {
    /// Opens dropped or chosen files. If an input is named, they are for it alone.
    pub fn open(&self, store: &Store, files: Vec<File>, input: Option<String>) {
        let glue = self.clone();
        let store = store.clone();
        yew::platform::spawn_local(async move { _ = glue.try_open(&store, files, input).await });
    }

    /// Says whether the files could be read.
    pub async fn try_open(&self, store: &Store, files: Vec<File>, input: Option<String>) -> bool {
        store.look(|state| state.errand = Some("Opening"));
        let opening = self.link.open(files).await.map_err(cause).and_then(from_js);
        let action = opening.and_then(|opening| match (opening, input) {
            (Opening::Project(saved), None) => Ok(Action::Restore(saved)),
            (Opening::Project(_), Some(input)) => {
                Err(format!("a project is not values for `{input}`"))
            }
            (Opening::Files(keys, files), input) => {
                let keyed = files.into_iter().filter_map(|(name, opened)| {
                    Some((name.clone(), keys.get(&name)?.clone(), opened))
                });
                Ok(Action::Opened(keyed.collect(), input))
            }
        });
        let outcome = action
            .map(|action| store.send(action))
            .map_err(|fault| store.tell(format!("Nothing was opened: {fault}.")));
        store.look(|state| state.errand = None);
        outcome.is_ok()
    }

    async fn export(&self, store: &Store, mut what: Export) -> Result<JsValue, String> {
        if let Export::Page { template, .. } = &mut what {
            *template = from_js(self.browser.page_template().await.map_err(cause)?)?;
        }
        self.link
            .export_file(to_js(&what), to_js(&store.saved()), store.file_keys())
            .await
            .map_err(cause)
    }

    /// The fragment of a link to the project.
    pub async fn share(&self, store: &Store, link: Export) -> Result<String, String> {
        let bytes = js_sys::Uint8Array::from(self.export(store, link).await?).to_vec();
        Ok(String::from_utf8_lossy(&bytes).into())
    }

    pub async fn download(&self, store: &Store, what: Export, name: &str) -> Result<(), String> {
        store.look(|state| state.errand = Some("Exporting"));
        let outcome = self.export(store, what).await;
        store.look(|state| state.errand = None);
        outcome.map(|contents| self.browser.download(name, &contents))
    }

    pub fn download_project(&self, store: &Store) -> yew::Callback<web_sys::MouseEvent> {
        let glue = self.clone();
        let store = store.clone();
        yew::Callback::from(move |_| {
            let glue = glue.clone();
            let store = store.clone();
            yew::platform::spawn_local(async move {
                if let Err(fault) = glue
                    .download(&store, Export::Project, &format!("{}.tilescope", store.file_stem()))
                    .await
                {
                    store.tell(format!("The project was not saved: {fault}."));
                }
            });
        })
    }
}

/// The message of what JavaScript threw.
pub fn cause(thrown: JsValue) -> String {
    let text = |name: &str| {
        js_sys::Reflect::get(&thrown, &name.into())
            .ok()?
            .as_string()
            .filter(|text| !text.is_empty())
    };
    text("message").or_else(|| text("name")).unwrap_or_default().trim_end_matches('.').into()
}

pub fn to_js(value: &impl serde::Serialize) -> JsValue {
    serde_wasm_bindgen::to_value(value).unwrap_or(JsValue::UNDEFINED)
}

pub fn from_js<T: serde::de::DeserializeOwned>(value: JsValue) -> Result<T, String> {
    serde_wasm_bindgen::from_value(value).map_err(|fault| cause(fault.into()))
}

pub fn files_of(list: &web_sys::FileList) -> Vec<File> {
    (0..list.length()).filter_map(|index| list.get(index)).collect()
}

pub fn window() -> web_sys::Window {
    web_sys::window().expect_throw("the page has a window")
}

pub fn document() -> web_sys::Document {
    window().document().expect_throw("the page has a document")
}
