//! Greedy decoding, a token at a time, with a cache of a fixed length that stays on the tiles.

mod branches;
mod edits;
mod lengths;
mod planner;
mod ports;
mod sharing;

use crate::diagnostic::{Refusal, byte_size, counted};
use crate::graph::model::Model;
use crate::graph::{Registry, ValueId};
use crate::limits;
use crate::numeric::Array;
use crate::prelude::*;
use crate::session::{Inputs, Options, Session};
use crate::tiles::{Memory, Resident, Timeline};
use planner::Planner;
use ports::{Lengths, MASK, TOKENS};

/// Estimates, which include each pass's transfers from and to the host.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Speed {
    pub first_token_seconds: f64,
    /// After the first, over the whole batch.
    pub tokens_per_second: f64,
}

/// A language model with a prompt, planned and ready to give its next token.
pub struct Decoder {
    planner: Planner,
    token_pass: Session,
    prompt_pass: Option<Session>,
    /// The weights and the cache, which each pass borrows for its run.
    resident: Resident,
    /// Row by row.
    prompt: Vec<i64>,
    /// The last token of each sample. None, before the first.
    last: Vec<i64>,
    filled: usize,
    /// Of the runs since the prompt was given.
    warnings: Vec<Diagnostic>,
}

/// A prompt's samples, and the tokens of each.
pub fn prompt_shape(prompt: &Array) -> Result<[usize; 2]> {
    let ty = prompt.ty();
    ensure!(ty.dtype.is_integer(), "the prompt is {ty}, but tokens are integers");
    ensure!(!prompt.is_empty(), "the prompt has no tokens");
    if let Some(token) =
        prompt.numbers().find(|token| i32::try_from(token.integer()).map_or(true, i32::is_negative))
    {
        return Err(error!("the prompt holds {token}, which is no token"));
    }
    match ty.shape[..] {
        [length] => Ok([1, length]),
        [batch, length] => Ok([batch, length]),
        _ => Err(error!("the prompt is {ty}, but must be [batch, tokens]")),
    }
}

/// Refuses a prompt and new tokens that would not fit in the cache.
pub fn require_room(prompt: usize, new: usize, cache: usize) -> Result<()> {
    let needed = prompt.saturating_add(new);
    if needed > cache {
        let prompt = counted(prompt, "token");
        let fault = error!("a prompt of {prompt} and {new} more do not fit in a cache of {cache}");
        return Err(fault.with_hint(format!("use a cache of {needed} or more, or fewer tokens")));
    }
    Ok(())
}

impl Decoder {
    /// Plans both passes, and reads no weight. `inputs` has the prompt as `input_ids`, and values for
    /// any inputs that a decoder does not usually have. `cache` counts the prompt's tokens too.
    pub fn new(
        model: impl Into<Arc<Model>>,
        registry: impl Into<Arc<Registry>>,
        options: Options,
        inputs: &Inputs,
        cache: usize,
    ) -> Result<Self, Refusal> {
        let mut given = inputs.clone();
        let prompt =
            given.remove(TOKENS).ok_or_else(|| error!("there is no prompt, `{TOKENS}`"))?;
        let [batch, length] = prompt_shape(&prompt)?;
        if let Some(mask) = given.remove(MASK) {
            let sees_all = mask.len() == prompt.len() && mask.numbers().all(|x| x.real() == 1.0);
            ensure!(sees_all, "`{MASK}` must be a 1 for each token: a prompt cannot be padded");
        }
        require_room(length, 1, cache)?;
        let most = limits::ELEMENTS;
        ensure!(cache <= most, "a cache of {cache} is past the limit of {most}");
        let planner = Planner::new(&model.into(), registry.into(), options, given, [batch, cache])?;
        let mut decoder = Self {
            token_pass: planner.token_pass()?,
            planner,
            prompt_pass: None,
            resident: Resident::default(),
            prompt: Vec::new(),
            last: Vec::new(),
            filled: 0,
            warnings: Vec::new(),
        };
        decoder.restart(&prompt)?;
        Ok(decoder)
    }

    /// Empties the cache, and takes another prompt of the same batch. Only the prompt's pass is planned
    /// again, and only if the length differs.
    pub fn restart(&mut self, prompt: &Array) -> Result<(), Refusal> {
        let [batch, length] = prompt_shape(prompt)?;
        let planned = self.planner.batch;
        ensure!(batch == planned, "the prompt is a batch of {batch}, but the plan's is {planned}");
        require_room(length, 1, self.planner.cache)?;
        if length != self.prompt_length() {
            let plan = || self.planner.prompt_pass(length, self.token_pass.compiled());
            let is_worthwhile = self.planner.ports.takes_prompts && length > 1;
            self.prompt_pass = is_worthwhile.then(plan).transpose()?;
        }
        self.prompt = prompt.numbers().map(|token| token.integer() as i64).collect();
        self.resident.forget_state();
        self.last.clear();
        self.filled = 0;
        self.warnings.clear();
        Ok(())
    }

    /// The next token of each sample. The first call reads the whole prompt.
    pub fn next_tokens(&mut self) -> Result<Vec<i64>, Refusal> {
        let length = self.prompt_length();
        if !self.last.is_empty() {
            require_room(length, self.filled + 2 - length, self.planner.cache)?;
            self.last = self.run(&self.last.clone())?;
        } else if self.prompt_pass.is_some() {
            self.last = self.run(&self.prompt.clone())?;
        } else {
            let mut picked = Vec::new();
            for place in self.filled..length {
                let column = self.prompt.iter().skip(place).step_by(length);
                picked = self.run(&column.copied().collect::<Vec<_>>())?;
            }
            self.last = picked;
        }
        Ok(self.last.clone())
    }

    fn run(&mut self, tokens: &[i64]) -> Result<Vec<i64>, Refusal> {
        let new = tokens.len() / self.planner.batch;
        let (pass, lengths) = match &mut self.prompt_pass {
            Some(pass) if new > 1 => (pass, Lengths { past: 0, new }),
            _ => (&mut self.token_pass, self.planner.token_lengths()),
        };
        let inputs = self.planner.ports.values(tokens, self.filled, lengths);
        core::mem::swap(&mut pass.resident, &mut self.resident);
        let outputs = pass.run(&inputs);
        core::mem::swap(&mut pass.resident, &mut self.resident);
        for warning in pass.compiled().warnings_of(&pass.tally()) {
            if self.warnings.iter().all(|earlier| earlier.op != warning.op) {
                self.warnings.push(warning);
            }
        }
        let picked = outputs?[0].1.numbers().map(|token| token.integer() as i64).collect();
        self.filled += new;
        Ok(picked)
    }

    pub fn batch(&self) -> usize {
        self.planner.batch
    }

    pub fn prompt_length(&self) -> usize {
        self.prompt.len() / self.planner.batch
    }

    pub fn cache_length(&self) -> usize {
        self.planner.cache
    }

    /// How many of the cache's entries have been written.
    pub fn filled(&self) -> usize {
        self.filled
    }

    pub fn token_pass(&self) -> &Session {
        &self.token_pass
    }

    /// None, if the prompt goes through the token's pass: it is one token, or the model takes no more.
    pub fn prompt_pass(&self) -> Option<&Session> {
        self.prompt_pass.as_ref()
    }

    fn passes(&self) -> impl Iterator<Item = &Session> {
        [&self.token_pass].into_iter().chain(&self.prompt_pass)
    }

    /// Each cache, or each part of one, as a value of the token's pass, with the axis along which it fills.
    #[doc(hidden)]
    pub fn caches(&self) -> Vec<(ValueId, usize)> {
        let writes = edits::cache_writes(&self.token_pass.compiled().graph);
        writes.map(|(write, id)| (id, write.axis)).collect()
    }

    pub fn cache_bytes(&self) -> u64 {
        let graph = &self.token_pass.compiled().graph;
        self.caches().iter().map(|&(id, _)| graph.ty(id).bytes() as u64).sum()
    }

    /// What the tiles need with both passes loaded.
    #[doc(hidden)]
    pub fn memory(&self) -> Memory {
        let plan = &self.token_pass.compiled().plan;
        match &self.prompt_pass {
            Some(pass) => Memory::together(plan, &pass.compiled().plan),
            None => plan.memory.clone(),
        }
    }

    pub fn fits(&self) -> bool {
        self.overflow_warning().is_none()
    }

    fn overflow_warning(&self) -> Option<Diagnostic> {
        let memory = self.memory();
        let tile = memory.fullest_tile();
        let room = self.token_pass.options().target.chip().bytes_per_tile;
        (memory.needed(tile) > room).then(|| {
            let message = format!(
                "the two passes do not fit together: tile {tile} needs {} of its {}",
                byte_size(memory.needed(tile)),
                byte_size(room)
            );
            let hint = "use more tiles, a shorter cache or a shorter prompt";
            Diagnostic::warning(message).with_hint(hint).on_tile(tile)
        })
    }

    pub fn speed(&self) -> Speed {
        let seconds = |pass: &Session| {
            let tally = pass.tally();
            let timeline = Timeline::new(&pass.compiled().plan, &tally);
            let transfers = timeline.host_transfers();
            timeline.seconds() + transfers.iter().map(|transfer| transfer.seconds).sum::<f64>()
        };
        let each = seconds(&self.token_pass);
        let in_turn = each * self.prompt_length() as f64;
        Speed {
            first_token_seconds: self.prompt_pass.as_ref().map_or(in_turn, seconds),
            tokens_per_second: self.planner.batch as f64 / each,
        }
    }

    /// Those of both plans, and the first that each op has given since the prompt.
    pub fn warnings(&self) -> Vec<Diagnostic> {
        let mut warnings = self.token_pass.compiled().warnings();
        for warning in self.prompt_pass.iter().flat_map(|pass| pass.compiled().warnings()) {
            if warnings.iter().all(|earlier| earlier.message != warning.message) {
                warnings.push(warning.about("the prompt's pass"));
            }
        }
        if self.passes().all(|pass| pass.compiled().plan.fits()) {
            warnings.extend(self.overflow_warning());
        }
        warnings.extend_from_slice(&self.warnings);
        warnings
    }

    /// Proves both plans sound, element by element.
    pub fn verify(&self) -> Result<()> {
        self.passes().try_for_each(Session::verify)
    }
}
