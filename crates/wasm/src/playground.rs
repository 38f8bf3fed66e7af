//! The playground's side door into the engine. It is not part of the JavaScript API.

use crate::tensors::{bytes_of, entries};
use serde_wasm_bindgen::{from_value, to_value};
use std::collections::BTreeMap;
use tilescope::formats::Bytes;
use tilescope_explorer::Explorer;
use wasm_bindgen::prelude::*;

/// @internal It may change in any release.
#[wasm_bindgen]
#[derive(Default)]
pub struct PlaygroundEngine {
    explorer: Explorer,
    files: BTreeMap<String, Bytes>,
}

#[wasm_bindgen]
impl PlaygroundEngine {
    #[wasm_bindgen(constructor)]
    pub fn new() -> Self {
        Self::default()
    }

    pub fn attach(&mut self, key: String, bytes: JsValue) {
        let bytes = Bytes::from(bytes_of(&bytes).map(|bytes| bytes.to_vec()).unwrap_or_default());
        self.explorer.attach(key.clone(), bytes.clone());
        self.files.insert(key, bytes);
    }

    /// Says what attached files are, given their keys by name.
    pub fn open(&self, keys: JsValue) -> Result<JsValue, JsValue> {
        let file = |(name, key): (String, JsValue)| {
            Some((name, self.files.get(&key.as_string()?)?.clone()))
        };
        let opened =
            tilescope_explorer::open(&entries(&keys).into_iter().filter_map(file).collect());
        Ok(to_value(&opened.map_err(|fault| fault.to_string()))?)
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
