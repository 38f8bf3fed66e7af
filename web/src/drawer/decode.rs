//! A prompt for a language model, and the words that it makes.

use crate::glue::{Glue, Tokenizer, cause};
use crate::store::{Store, use_provided};
use crate::widgets::{Field, file_button};
use crate::words::{byte_size, duration, grouped, prose, read_count};
use tilescope_core::diagnostic::joined;
use tilescope_explorer::answer::DecodingFigures;
use tilescope_explorer::ask::Prompt;
use wasm_bindgen::JsCast;
use yew::prelude::*;

/// As they are typed.
#[derive(Clone, PartialEq)]
struct Fields {
    prompt: String,
    count: String,
    cache: String,
}

impl Fields {
    /// With no tokenizer, a prompt is its tokens' numbers.
    fn read(&self, tokenizer: Option<&Tokenizer>) -> Result<Prompt, String> {
        let numbers = self.prompt.split([' ', ',']).filter(|word| !word.is_empty()).map(read_count);
        let tokens = match tokenizer {
            Some(tokenizer) => tokenizer.encode(&self.prompt).map_err(cause)?,
            None => numbers
                .collect::<Result<_, _>>()
                .map_err(|fault| fault + ", and words need the model's tokenizer.json")?,
        };
        let cache = (!self.cache.is_empty()).then(|| read_count(&self.cache)).transpose()?;
        Ok(Prompt {
            tokens,
            count: read_count(&self.count)? as usize,
            cache: cache.map(|own| own as usize),
        })
    }
}

fn figures(own: DecodingFigures) -> Html {
    html! {
        <p class="links" aria-label="Decoding's figures">
            <b class={if own.fits { "better" } else { "worse" }}>{if own.fits { "Both passes fit" } else { "The passes do not fit" }}</b>
            <span>{"First token in "}<b>{format!("≈ {}", duration(own.first_token_seconds))}</b></span>
            <span>{"then "}<b>{format!("≈ {} tokens/s", grouped(own.tokens_per_second.round() as u64))}</b></span>
            <span class="muted">{format!("The cache holds {} of {} tokens, in {}.", own.filled, own.cache, byte_size(own.cache_bytes))}</span>
        </p>
    }
}

#[component]
pub fn Decode() -> Html {
    let store = use_provided::<Store>();
    let glue = use_provided::<Glue>();
    let fields =
        use_state_eq(|| Fields { prompt: String::new(), count: "16".into(), cache: String::new() });
    // The text that was sent, and the tokenizer that read it.
    let sent = use_state_eq(|| (String::new(), None::<Tokenizer>));
    let field = |label: &'static str,
                 class: &'static str,
                 placeholder: &'static str,
                 part: fn(&mut Fields) -> &mut String| {
        let value = part(&mut (*fields).clone()).clone();
        let fields = fields.clone();
        let on_commit = move |text| {
            let mut changed = (*fields).clone();
            *part(&mut changed) = text;
            fields.set(changed);
        };
        html! { <Field {label} {class} {placeholder} {value} is_live=true {on_commit} /> }
    };
    let onsubmit = {
        let (store, link, fields, sent) =
            (store.clone(), glue.link.clone(), (*fields).clone(), sent.setter());
        move |event: SubmitEvent| {
            event.prevent_default();
            let (store, link, fields, sent) =
                (store.clone(), link.clone(), fields.clone(), sent.clone());
            yew::platform::spawn_local(async move {
                let tokenizer = match store.tokenizer_key() {
                    Some(key) => {
                        link.load_tokenizer(key).await.map(|own| Some(own.unchecked_into()))
                    }
                    None => Ok(None),
                };
                let tokenizer = tokenizer
                    .map_err(|fault| format!("the tokenizer was not read: {}", cause(fault)));
                match tokenizer
                    .and_then(|tokenizer| Ok((fields.read(tokenizer.as_ref())?, tokenizer)))
                {
                    Ok((prompt, tokenizer)) => {
                        sent.set((fields.prompt, tokenizer));
                        store.look(|state| state.start_decoding(prompt));
                    }
                    Err(fault) => store.tell(format!("Nothing was decoded: {fault}.")),
                }
            });
        }
    };
    let decoded = &store.decoded;
    let words = sent.1.as_ref().and_then(|own| own.decode(&decoded.prompt, &decoded.tokens).ok());
    let words = words.unwrap_or_else(|| format!(" {}", joined(&decoded.tokens, " ")));
    let has_tokenizer = store.tokenizer_key().is_some();
    let opener = store.clone();
    html! {
        <div class="scroll decode">
            <form class="links" {onsubmit}>
                {field("Prompt", "prompt", if has_tokenizer { "Type a prompt" } else { "Token numbers; or give the tokenizer, and type words" }, |own| &mut own.prompt)}
                <label>{"new tokens"}{field("New tokens", "tiny", "", |own| &mut own.count)}</label>
                <label>{"cache"}{field("Cache length", "small", "enough", |own| &mut own.cache)}</label>
                <button class="primary" type="submit">{"Generate"}</button>
                if !has_tokenizer { {file_button("tokenizer.json…", Callback::from(move |files| glue.open(&opener, files, None)))} }
            </form>
            if let Some(own) = decoded.figures {
                <p class="words"><span class="muted">{&sent.0}</span><output aria-label="Generated text">{words}</output></p>
                {figures(own)}
            } else if decoded.remarks.is_empty() {
                <p class="muted">{"It decodes greedily, with a cache that stays on the tiles. The Chip pane shows that filling."}</p>
            }
            for remark in &decoded.remarks { <p class="caution">{prose(remark)}</p> }
        </div>
    }
}
