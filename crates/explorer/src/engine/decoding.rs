//! Decodes a token at a time, and says how full the cache is on each tile.

use super::document::Document;
use crate::answer::{ChipView, Decoded, DecodingFigures};
use crate::ask::Prompt;
use tilescope::decoding::Decoder;
use tilescope::{Inputs, Refusal, Settings};
use tilescope_core::decoding::require_room;
use tilescope_core::numeric::{Array, DType, TensorType};
use tilescope_core::tiles::Timeline;

/// [`advance`], which only the full engine has.
pub type Advance = fn(&mut Option<Decoding>, &Document, &Settings, &Prompt) -> Decoded;

pub struct Decoding {
    decoder: Decoder,
    tokens: Vec<u32>,
    /// What the chip shows at every token.
    steady_chip: ChipView,
}

fn plan(document: &Document, settings: &Settings, prompt: &Prompt) -> Result<Decoding, Refusal> {
    let length = prompt.tokens.len();
    let cache = prompt.cache.unwrap_or(length.saturating_add(prompt.count.max(1)));
    require_room(length, prompt.count, cache)?;
    let mut options = settings.options()?;
    // Those are of the one step that the other panes show.
    options.dims.clear();
    options.choices.clear();
    let tokens = prompt.tokens.iter().map(|&token| i64::from(token));
    let tokens = Array::from_numbers(TensorType::new(DType::I64, [1, length]), tokens);
    let inputs = Inputs::from([("input_ids".into(), tokens)]);
    let registry = document.codelets.registry.clone();
    let decoder = Decoder::new(document.model.clone(), registry, options, &inputs, cache)?;
    Ok(Decoding { steady_chip: steady_chip(&decoder), decoder, tokens: Vec::new() })
}

/// What each tile holds of the first entries of all caches.
fn cache_by_tile(decoder: &Decoder, entries: usize) -> Vec<u64> {
    let compiled = decoder.token_pass().compiled();
    let mut bytes = vec![0; compiled.plan.target.tiles() as usize];
    for (id, axis) in decoder.caches() {
        let Some(part) = compiled.view(id).map(|view| view.slice(axis, 0..entries)) else {
            continue;
        };
        let all = 0..part.len();
        part.count_by_tile(&[all], &compiled.plan.variables, |tile, count| {
            bytes[tile as usize] += (count * part.dtype().size()) as u64;
        });
    }
    bytes
}

fn steady_chip(decoder: &Decoder) -> ChipView {
    let plan = &decoder.token_pass().compiled().plan;
    let tally = plan.assumed_tally();
    let costs = Timeline::new(plan, &tally).by_tile(plan.steps.keys());
    ChipView {
        tiles_per_ipu: plan.target.tiles_per_ipu(),
        bytes_per_tile: plan.target.chip().bytes_per_tile,
        full_cache_bytes: cache_by_tile(decoder, decoder.cache_length()).into_iter().max(),
        cycles: costs.iter().map(|cost| cost.compute_cycles).collect(),
        traffic: costs.iter().map(|cost| cost.received).collect(),
        ..ChipView::default()
    }
}

/// The first call plans, and each later one makes a token. `kept` is kept between them.
pub fn advance(
    kept: &mut Option<Decoding>,
    document: &Document,
    settings: &Settings,
    prompt: &Prompt,
) -> Decoded {
    let outcome = match kept {
        None => plan(document, settings, prompt).map(|planned| *kept = Some(planned)),
        Some(Decoding { decoder, tokens, .. }) => {
            decoder.next_tokens().map(|next| tokens.push(next[0] as u32))
        }
    };
    let faults = outcome.err().map(|refusal| refusal.0).unwrap_or_default();
    let mut decoded =
        Decoded { prompt: prompt.tokens.clone(), is_done: true, ..Decoded::default() };
    decoded.remarks.extend(faults.iter().map(|fault| format!("It stopped: {fault}.")));
    let Some(Decoding { decoder, tokens, steady_chip }) = kept else { return decoded };
    decoded.remarks.extend(decoder.warnings().iter().map(|warning| format!("Note: {warning}.")));
    if document.lack.is_some() {
        decoded.remarks.push("The model has no weights, so it is only planned.".into());
    }
    let speed = decoder.speed();
    let figures = DecodingFigures {
        fits: decoder.fits(),
        filled: decoder.filled(),
        cache: decoder.cache_length(),
        cache_bytes: decoder.cache_bytes(),
        first_token_seconds: speed.first_token_seconds,
        tokens_per_second: speed.tokens_per_second,
    };
    Decoded {
        tokens: tokens.clone(),
        is_done: tokens.len() >= prompt.count || !faults.is_empty() || document.lack.is_some(),
        figures: Some(figures),
        chip: ChipView {
            scope: format!("token {} of {}", decoder.filled(), decoder.cache_length()),
            memory: cache_by_tile(decoder, decoder.filled()),
            ..steady_chip.clone()
        },
        ..decoded
    }
}
