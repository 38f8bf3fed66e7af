//! What decoding comes to, as plain data.

use crate::Result;
use crate::report::{Detail, Report, messages};
use serde::Serialize;
use tilescope_core::decoding::Decoder;
use tilescope_core::diagnostic::Diagnostic;

/// The report of the token's pass, whose `memory` and `diagnostics` count the prompt's pass too.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct DecodingReport {
    #[serde(flatten)]
    pub token_pass: Report,
    pub decoding: Figures,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prompt_pass: Option<Report>,
}

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Figures {
    pub batch: usize,
    pub prompt_tokens: usize,
    pub cache_tokens: usize,
    pub cache_bytes: u64,
    pub first_token_seconds: f64,
    pub tokens_per_second: f64,
}

impl DecodingReport {
    /// Fails if `detail` names a tensor that the token's pass does not have.
    pub fn new(decoder: &Decoder, detail: &Detail) -> Result<Self> {
        Self::with_warnings(decoder, detail, &[], "")
    }

    /// `text` is the model's, in which diagnostics are placed.
    #[doc(hidden)]
    pub fn with_warnings(
        decoder: &Decoder,
        detail: &Detail,
        earlier: &[Diagnostic],
        text: &str,
    ) -> Result<Self> {
        let mut token_pass = Report::new(decoder.token_pass(), detail)?;
        token_pass.diagnostics = messages(&[earlier, &decoder.warnings()].concat(), text);
        if let Some(memory) = &mut token_pass.memory {
            let together = decoder.memory();
            memory.fits = decoder.fits();
            memory.fullest_tile = together.fullest_tile();
            memory.peak_bytes_per_tile = together.peak_bytes;
            memory.estimated_overhead_bytes_per_tile = together.overhead_bytes;
            memory.peak_temporary_bytes = together.peak_temporary_bytes;
        }
        let prompt_pass = match decoder.prompt_pass() {
            Some(pass) => {
                let mut detail = detail.clone();
                detail.mapping.retain(|name| pass.compiled().graph.find(name).is_some());
                Some(Report::with_warnings(pass, &detail, &[], text)?)
            }
            None => None,
        };
        let speed = decoder.speed();
        let decoding = Figures {
            batch: decoder.batch(),
            prompt_tokens: decoder.prompt_length(),
            cache_tokens: decoder.cache_length(),
            cache_bytes: decoder.cache_bytes(),
            first_token_seconds: speed.first_token_seconds,
            tokens_per_second: speed.tokens_per_second,
        };
        Ok(Self { token_pass, decoding, prompt_pass })
    }
}
