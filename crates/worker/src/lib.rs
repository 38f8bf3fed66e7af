//! The playground's side door into the engine. It is not part of the JavaScript API.

use js_sys::{ArrayBuffer, Uint8Array};
use serde_wasm_bindgen::{from_value, to_value};
use std::collections::BTreeMap;
use tilescope_explorer::Explorer;
use tilescope_formats::Bytes;
use wasm_bindgen::prelude::*;

/// @internal It may change in any release.
#[wasm_bindgen]
#[derive(Default)]
pub struct PlaygroundEngine {
    explorer: Explorer,
}

impl From<Explorer> for PlaygroundEngine {
    fn from(explorer: Explorer) -> Self {
        Self { explorer }
    }
}

impl PlaygroundEngine {
    pub fn attachments(&self, keys: &BTreeMap<String, String>) -> BTreeMap<String, Bytes> {
        self.explorer.attachments(keys)
    }
}

#[wasm_bindgen]
impl PlaygroundEngine {
    #[wasm_bindgen(constructor)]
    pub fn new() -> Self {
        Self::default()
    }

    pub fn attach(&mut self, key: String, bytes: &ArrayBuffer) {
        self.explorer.attach(key, Uint8Array::new(bytes).to_vec().into());
    }

    /// Says what attached files are, given their keys by name.
    pub fn open(&self, keys: JsValue) -> Result<JsValue, JsValue> {
        let opened = self.explorer.open(&self.attachments(&from_value(keys)?));
        Ok(to_value(&opened.map_err(|fault| fault.to_string())?)?)
    }

    pub fn detach(&mut self, key: &str) {
        self.explorer.detach(key);
    }

    pub fn submit(&mut self, ask: JsValue) -> Result<(), JsValue> {
        self.explorer.submit(from_value(ask)?);
        Ok(())
    }

    /// The next reply, or `undefined` when there is nothing left to do.
    pub fn work(&mut self) -> Result<JsValue, JsValue> {
        Ok(to_value(&self.explorer.work())?)
    }
}
