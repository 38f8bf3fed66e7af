//! The page's tokenizer. It is a module of its own, as it is large and few visits need it.

use tilescope::Diagnostic;
use wasm_bindgen::prelude::*;

#[wasm_bindgen]
pub struct Tokenizer(tilescope::decoding::Tokenizer);

fn thrown(fault: Diagnostic) -> JsError {
    JsError::new(&fault.message)
}

#[wasm_bindgen]
impl Tokenizer {
    #[wasm_bindgen(constructor)]
    pub fn new(json: &[u8]) -> Result<Self, JsError> {
        tilescope::decoding::Tokenizer::from_json(json).map(Self).map_err(thrown)
    }

    pub fn encode(&self, text: &str) -> Result<Vec<u32>, JsError> {
        let tokens = self.0.encode(text).map_err(thrown)?;
        Ok(tokens.numbers().map(|token| token.integer() as u32).collect())
    }

    /// The text that some tokens add to a prompt.
    pub fn decode(&self, prompt: &[u32], tokens: &[u32]) -> Result<String, JsError> {
        let prompt: Vec<_> = prompt.iter().map(|&token| i64::from(token)).collect();
        let mut words = self.0.words_after(&prompt).map_err(thrown)?;
        tokens.iter().map(|&token| words.add(token.into()).map_err(thrown)).collect()
    }
}
