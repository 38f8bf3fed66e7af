//! A decoder's inputs and outputs, under the names that Optimum's exports use.

use crate::graph::model::{Constant, Declaration, Model};
use crate::graph::{Dim, Fact};
use crate::numeric::{Array, DType, TensorType};
use crate::prelude::*;
use crate::session::{Inputs, Options};
use alloc::collections::BTreeMap;

pub const TOKENS: &str = "input_ids";
pub const MASK: &str = "attention_mask";
pub const BRANCH: &str = "use_cache_branch";
pub const LOGITS: &str = "logits";
/// An input that is added to the model: the place in the cache of a pass's first token.
pub const POSITION: &str = "decoding/position";
const POSITION_IDS: &str = "position_ids";
const CACHE_POSITION: &str = "cache_position";
const PAST: &str = "past_key_values";

/// One layer's keys or values.
pub struct CachePort {
    pub past: String,
    pub present: String,
    /// The one that grows.
    pub axis: usize,
    /// With no length along that axis.
    empty: TensorType,
}

pub struct Ports {
    pub caches: Vec<CachePort>,
    /// Whether a pass can take more than one token.
    pub takes_prompts: bool,
    batch: usize,
    /// The inputs that change from pass to pass.
    fed: Vec<(&'static str, DType)>,
}

/// How many tokens a pass takes, and how many come before them as far as its shapes go.
#[derive(Clone, Copy)]
pub struct Lengths {
    pub past: usize,
    pub new: usize,
}

fn no_decoder(lack: &str) -> Diagnostic {
    error!("the model is no decoder with a cache: it has no {lack}").with_hint(
        "it needs the inputs `input_ids`, `attention_mask` and `past_key_values.*`, and the outputs \
         `logits` and `present.*`, as Optimum exports for the task text-generation-with-past",
    )
}

impl Ports {
    /// `given` has the values of any inputs that a decoder does not usually have.
    pub fn find(model: &Model, batch: usize, options: &Options, given: &Inputs) -> Result<Self> {
        let graph = &model.graph;
        let input = |name: &str| graph.inputs.iter().find(|input| input.name == name);
        let tokens = input(TOKENS).ok_or_else(|| no_decoder("input `input_ids`"))?;
        let pasts = graph.inputs.iter().filter(|input| input.name.starts_with(PAST));
        let caches: Vec<_> = pasts
            .map(|past| CachePort::of(past, model, batch, &options.dims))
            .collect::<Result<_>>()?;
        if caches.is_empty() {
            return Err(no_decoder("input `past_key_values.*`"));
        }
        input(MASK).ok_or_else(|| no_decoder("input `attention_mask`"))?;
        if !graph.outputs.iter().any(|output| output.name == LOGITS) {
            return Err(no_decoder("output `logits`"));
        }
        let mut fed = vec![(POSITION, DType::I64)];
        for name in [TOKENS, MASK, POSITION_IDS, CACHE_POSITION] {
            let Some(Declaration { fact, span, .. }) = input(name) else { continue };
            let wanted = if name == CACHE_POSITION { vec![] } else { vec![batch.into()] };
            let wanted = Fact::new(DType::I64, [wanted, vec![Dim::Unknown]].concat());
            if fact.shape_differs(&wanted) {
                let fault = error!("`{name}` is {fact}, which does not suit a batch of {batch}");
                return Err(fault.at(*span));
            }
            fed.push((name, fact.dtype.unwrap_or(DType::I64)));
        }
        let length = tokens.fact.shape.as_ref().and_then(|shape| shape[1].known());
        if length.is_some_and(|length| length != 1) {
            let fault = error!("`{TOKENS}` is {}, so it cannot take one token", tokens.fact);
            return Err(fault.at(tokens.span));
        }
        let ports = Self { caches, takes_prompts: length.is_none(), batch, fed };
        ports.check_others(model, options, given)?;
        Ok(ports)
    }

    fn check_others(&self, model: &Model, options: &Options, given: &Inputs) -> Result<()> {
        for Declaration { name, span, .. } in &model.graph.inputs {
            let is_fed = self.fed.iter().any(|(fed, _)| fed == name);
            let is_ours = is_fed || name == BRANCH || name.starts_with(PAST);
            let is_weight = || {
                options.is_weight(name)
                    || model.graph.constants.iter().any(|constant| constant.name == *name)
            };
            let fault = match (is_ours, given.contains_key(name)) {
                (true, true) => error!("decoding fills `{name}` itself, so it takes no value"),
                (false, false) if !is_weight() => error!("decoding has no value for `{name}`")
                    .with_hint("give it one, which every pass will take"),
                _ => continue,
            };
            return Err(fault.at(*span));
        }
        Ok(())
    }

    fn shape(&self, name: &str, Lengths { past, new }: Lengths) -> Vec<usize> {
        match name {
            POSITION => vec![],
            CACHE_POSITION => vec![new],
            MASK => vec![self.batch, past + new],
            _ => vec![self.batch, new],
        }
    }

    /// Fixes the shapes of a model's inputs, and leaves it only these outputs. An empty past is no input.
    pub fn fix(&self, model: &mut Model, lengths: Lengths, outputs: &[&str]) {
        let named = |name: &str| Declaration { name: name.into(), ..Declaration::default() };
        let graph = &mut model.graph;
        graph.outputs = outputs.iter().map(|name| named(name)).collect();
        graph.inputs.push(named(POSITION));
        // The first input is taken to have the batch.
        graph.inputs.compact_sort_by_key(|input| input.name != TOKENS);
        graph.inputs.retain_mut(|input| {
            if let Some(&(name, dtype)) = self.fed.iter().find(|(name, _)| *name == input.name) {
                input.fact = (&TensorType::new(dtype, self.shape(name, lengths))).into();
            }
            let Some(cache) = self.caches.iter().find(|cache| cache.past == input.name) else {
                return true;
            };
            input.fact = (&cache.ty(lengths.past)).into();
            if lengths.past == 0 {
                let values = Array::from_numbers(cache.ty(0), [0_i64; 0]).into();
                graph.constants.push(Constant { name: input.name.clone(), values, span: None });
            }
            lengths.past > 0
        });
    }

    /// The inputs of a pass whose tokens go at `position`.
    pub fn values(&self, tokens: &[i64], position: usize, lengths: Lengths) -> Inputs {
        let value = |&(name, dtype): &(&str, DType)| {
            let ty = TensorType::new(dtype, self.shape(name, lengths));
            let row = ty.shape.last().copied().unwrap_or(1);
            let element = |index: usize| match name {
                TOKENS => tokens[index],
                MASK => (index % row < position + lengths.new).into(),
                _ => (position + index % row) as i64,
            };
            (name.into(), Array::from_numbers(ty.clone(), (0..ty.elements()).map(element)))
        };
        self.fed.iter().map(value).collect()
    }
}

impl CachePort {
    fn of(
        past: &Declaration,
        model: &Model,
        batch: usize,
        dims: &BTreeMap<String, usize>,
    ) -> Result<Self> {
        let Declaration { name, fact, span } = past;
        let present = format!("present{}", &name[PAST.len()..]);
        if !model.graph.outputs.iter().any(|output| output.name == present) {
            return Err(no_decoder(&format!("output `{present}`")).at(*span));
        }
        let size = |dim: &Dim| {
            let chosen = dim.as_symbol().and_then(|symbol| dims.get(symbol)).copied();
            chosen.or(dim.known().and_then(|size| size.try_into().ok()))
        };
        let declared = fact.shape.as_deref().unwrap_or_default();
        let open: Vec<_> =
            (1..declared.len()).filter(|&axis| size(&declared[axis]).is_none()).collect();
        let (&[axis], Some(dtype)) = (&open[..], fact.dtype) else {
            let fault = error!(
                "`{name}` is {fact}, but needs a type, and just one open size besides the batch"
            );
            let hint = "its length must be symbolic, and --dim can fix any other size";
            return Err(fault.with_hint(hint).at(*span));
        };
        if declared[0].differs(&batch.into()) {
            let fault = error!("`{name}` is {fact}, which does not suit a batch of {batch}");
            return Err(fault.at(*span));
        }
        let mut shape: Vec<_> = declared.iter().map(|dim| size(dim).unwrap_or(0)).collect();
        shape[0] = batch;
        Ok(Self { past: name.clone(), present, axis, empty: TensorType::new(dtype, shape) })
    }

    pub fn ty(&self, length: usize) -> TensorType {
        let mut ty = self.empty.clone();
        ty.shape[self.axis] = length;
        ty
    }
}
