//! What the page knows of decoding.

use super::{Latest, State};
use crate::answer::{ChipView, Decoded};
use crate::ask::{Drawer, Prompt};
use tilescope::project::is_tokenizer;

impl State {
    /// Whether the model has the inputs of one step of a language model.
    pub fn is_decoder(&self) -> bool {
        let has = |start: &str| self.outline.inputs.iter().any(|own| own.name.starts_with(start));
        has("input_ids") && has("past_key_values")
    }

    pub fn tokenizer_key(&self) -> Option<&String> {
        self.project.files.iter().find(|(name, _)| is_tokenizer(name)).map(|(_, key)| key)
    }

    /// The cache, which takes the chip's place while Decode is open.
    pub fn cache_view(&self) -> Option<&ChipView> {
        let is_shown = self.drawer == Drawer::Decode && self.is_fresh(&self.decoded);
        self.decoded.figures.filter(|_| is_shown).map(|_| &self.decoded.chip)
    }

    pub fn start_decoding(&mut self, prompt: Prompt) {
        if self.is_stopped {
            self.set_project(self.project.clone());
        }
        self.decoded = Latest::default();
        self.focus.prompt = Some(prompt);
    }

    pub(super) fn receive_decoded(&mut self, decoded: Decoded) {
        let Some(prompt) = &self.focus.prompt else { return };
        self.progress =
            Some(("Decoding".into(), decoded.tokens.len() as f32 / prompt.count.max(1) as f32));
        if decoded.is_done {
            self.focus.prompt = None;
        }
        self.decoded.set(decoded, self.revision);
    }
}
