//! Greedy decoding with a language model. See `docs/decoding.md`.

mod report;
#[cfg(feature = "tokenizer")]
mod tokenizer;

pub use report::{DecodingReport, Figures};
pub use tilescope_core::decoding::{Decoder, Speed};
#[cfg(feature = "tokenizer")]
pub use tokenizer::{Tokenizer, Words};
