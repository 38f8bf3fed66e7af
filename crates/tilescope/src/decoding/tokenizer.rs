//! Text to tokens and back, by a Hugging Face `tokenizer.json`.

use crate::numeric::{Array, DType, TensorType};
use crate::{Diagnostic, Result, ensure, error};
use serde_json::Value;
use tokenizers::{DecodeOptions, DecodeStream, EncodeOptions, Override};

pub struct Tokenizer(tokenizers::Tokenizer);

/// The text of one sample's tokens, as they come.
pub struct Words(DecodeStream);

fn failure(fault: tokenizers::Error) -> Diagnostic {
    error!("the tokenizer has failed: {fault}")
}

fn id(token: i64) -> Result<u32> {
    u32::try_from(token).map_err(|_| error!("{token} is no token"))
}

/// The library makes tables as long as the largest id.
fn require_small_ids(file: &Value) -> Result<()> {
    const MOST_IDS: u64 = 1 << 24;
    let vocabulary = file["model"]["vocab"].as_object().into_iter().flat_map(|ids| ids.values());
    let added = file["added_tokens"].as_array().into_iter().flatten().map(|token| &token["id"]);
    let largest = vocabulary.chain(added).filter_map(Value::as_u64).max().unwrap_or(0);
    ensure!(largest < MOST_IDS, "its token {largest} is past the limit of {MOST_IDS} tokens");
    Ok(())
}

impl Tokenizer {
    pub fn from_json(json: &[u8]) -> Result<Self> {
        let json = json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(json);
        let parsed =
            serde_json::from_slice(json).map_err(|fault| error!("it is no tokenizer: {fault}"))?;
        require_small_ids(&parsed)?;
        tokenizers::from_bytes(json)
            .map(Self)
            .map_err(|fault| error!("it is no tokenizer: {fault}"))
    }

    /// A prompt of one sample, with any tokens that the tokenizer puts around a text.
    pub fn encode(&self, text: &str) -> Result<Array> {
        let mut options = EncodeOptions::default();
        options.padding = Override::Off;
        options.truncation = Override::Off;
        let encodings = self.0.encode(text, &options).wait().map_err(failure)?;
        let ids = encodings.first().map_or(&[][..], |encoding| encoding.ids());
        let ty = TensorType::new(DType::I64, [1, ids.len()]);
        Ok(Array::from_numbers(ty, ids.iter().map(|&id| i64::from(id))))
    }

    /// A token's text depends on those before it.
    pub fn words_after(&self, prompt: &[i64]) -> Result<Words> {
        let ids = prompt.iter().copied().map(id).collect::<Result<_>>()?;
        let mut options = DecodeOptions::default();
        options.skip_special_tokens = false;
        Ok(Words(self.0.decode_stream(ids, options)))
    }
}

impl Words {
    /// What this token adds. That is nothing, if it ends within a character.
    pub fn add(&mut self, token: i64) -> Result<String> {
        Ok(self.0.step(&[id(token)?]).map_err(failure)?.unwrap_or_default())
    }
}
