//! Plans a decoder's two passes.

use super::lengths::{Probe, follow_position};
use super::ports::{LOGITS, Lengths, Ports};
use super::{branches, edits, sharing};
use crate::diagnostic::Refusal;
use crate::graph::model::Model;
use crate::graph::{Graph, Inliner, Registry};
use crate::prelude::*;
use crate::session::{Compiled, Inputs, Options, Session, infer_shapes, rewrite_edited};
use alloc::collections::BTreeMap;

pub struct Planner {
    model: Model,
    registry: Arc<Registry>,
    options: Options,
    /// Values for the inputs that decoding does not fill.
    given: Inputs,
    pub ports: Ports,
    pub batch: usize,
    pub cache: usize,
}

/// The passes are declared without most symbols, so the options cannot go on naming them.
fn fix_dims(model: &mut Model, dims: &BTreeMap<String, usize>) -> Result<()> {
    for (name, &size) in dims {
        let all = model.graph.inputs.iter_mut().flat_map(|input| &mut input.fact.shape).flatten();
        let named: Vec<_> = all.filter(|dim| dim.as_symbol() == Some(name)).collect();
        ensure!(!named.is_empty(), "the model has no symbolic dimension `{name}`");
        named.into_iter().for_each(|dim| *dim = size.into());
    }
    Ok(())
}

impl Planner {
    pub fn new(
        model: &Model,
        registry: Arc<Registry>,
        mut options: Options,
        given: Inputs,
        [batch, cache]: [usize; 2],
    ) -> Result<Self> {
        ensure!(!options.gradients, "decoding has no gradients");
        ensure!(options.shards == 1, "decoding cannot run its batch in shards");
        ensure!(
            options.pipeline == 1,
            "decoding has no pipeline, as each token waits for the last"
        );
        ensure!(options.replicas == 1, "decoding has no replicas: each would decode as one does");
        let mut model = model.clone();
        if !model.functions.is_empty() {
            model.graph = Inliner::inline(&model, &registry)?.0;
            model.functions.clear();
        }
        let ports = Ports::find(&model, batch, &options, &given)?;
        fix_dims(&mut model, &core::mem::take(&mut options.dims))?;
        Ok(Self { model, registry, options, given, ports, batch, cache })
    }

    /// The token's pass has the shapes of the last token that the cache can take.
    pub fn token_lengths(&self) -> Lengths {
        Lengths { past: self.cache - 1, new: 1 }
    }

    fn stepping_model(&self, past: usize) -> Model {
        let mut model = branches::chosen(&self.model, true);
        self.ports.fix(&mut model, Lengths { past, new: 1 }, &[LOGITS]);
        model
    }

    fn probe(&self, past: usize) -> Result<Probe, Refusal> {
        let model = self.stepping_model(past);
        let (graph, faults) = infer_shapes(&model, &self.registry, &self.options, &self.given);
        if faults.iter().any(Diagnostic::is_error) {
            let about = |fault: Diagnostic| fault.about(format!("with a cache of {}", past + 1));
            return Err(Refusal(faults.into_iter().map(about).collect()));
        }
        Ok(Probe::new(past, graph))
    }

    pub fn token_pass(&self) -> Result<Session, Refusal> {
        let past = self.token_lengths().past;
        let mut model = self.stepping_model(past);
        // An axis of length 1 would broadcast, so it might not show as one that grows.
        let other = if past == 2 { 3 } else { 2 };
        follow_position(&mut model, &self.registry, &self.probe(past)?, &self.probe(other)?)?;
        let (mut graph, warnings) = self.rewritten(&model, &|graph| {
            edits::pick_token(graph, self.batch)?;
            edits::write_in_place(graph, &self.ports, self.cache)
        })?;
        edits::settle_caches(&mut graph, None)?;
        self.session(model, self.options.clone(), (graph, warnings))
    }

    /// It is the model as it runs with no past, so it reads no cache.
    pub fn prompt_pass(&self, count: usize, token: &Compiled) -> Result<Session, Refusal> {
        let mut model = branches::chosen(&self.model, false);
        let presents = self.ports.caches.iter().map(|cache| cache.present.as_str());
        let outputs: Vec<_> = presents.chain([LOGITS]).collect();
        self.ports.fix(&mut model, Lengths { past: 0, new: count }, &outputs);
        let (mut graph, warnings) = self.rewritten(&model, &|graph| {
            edits::fill_caches(graph, &self.ports, [count, self.cache], token)?;
            edits::skip_earlier_logits(graph);
            edits::pick_token(graph, self.batch)
        })?;
        edits::settle_caches(&mut graph, Some(token))?;
        sharing::share_weights(&mut graph, token);
        let mut options = self.options.clone();
        options.choices = sharing::shared_places(&graph, token);
        self.session(model, options, (graph, warnings))
    }

    fn rewritten(
        &self,
        model: &Model,
        edit: &dyn Fn(&mut Graph) -> Result<()>,
    ) -> Result<(Graph, Vec<Diagnostic>), Refusal> {
        rewrite_edited(model, &self.registry, &self.options, &self.given, edit)
    }

    fn session(
        &self,
        model: Model,
        options: Options,
        rewritten: (Graph, Vec<Diagnostic>),
    ) -> Result<Session, Refusal> {
        Session::of_rewritten(model.into(), self.registry.clone(), options, &self.given, rewritten)
    }
}
