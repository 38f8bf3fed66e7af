//! The compiler from end to end:
//! model → graph → shapes → passes → tile program → plan → values.

mod bind;
mod calibration;
mod choices;
mod compiled;
mod fitting;
mod lower;
mod lower_control;
mod options;
mod placement;

pub use crate::graph::Reference;
pub use bind::input_values;
pub use choices::Choices;
pub use compiled::Compiled;
pub use options::Options;
pub use passes::TWIN_SUFFIX;

use crate::diagnostic::Refusal;
use crate::graph::model::Model;
use crate::graph::{Graph, Node, Registry, ValueId};
use crate::numeric::Array;
use crate::ops::fused::FusedProduct;
use crate::passes;
use crate::prelude::*;
use crate::tiles::{Resident, Spare, Tally};
use alloc::collections::{BTreeMap, BTreeSet};
use bind::Bound;

/// Values by name.
pub type Inputs = BTreeMap<String, Array>;

/// Every shape that can be known, and every fault. Dimensions may stay symbolic.
pub fn infer_shapes(
    model: &Model,
    registry: &Registry,
    options: &Options,
    inputs: &Inputs,
) -> (Graph, Vec<Diagnostic>) {
    let (bound, graph) = Bound::import(model, registry, options, inputs);
    (graph.flattened(), bound.diagnostics)
}

/// The graph after all passes, which do not depend on the target, and any warnings.
pub fn rewrite(
    model: &Model,
    registry: &Registry,
    options: &Options,
    inputs: &Inputs,
) -> Result<(Graph, Vec<Diagnostic>), Refusal> {
    rewrite_edited(model, registry, options, inputs, &|_| Ok(()))
}

/// [`rewrite`], with an edit to the graph before the passes.
pub(crate) fn rewrite_edited(
    model: &Model,
    registry: &Registry,
    options: &Options,
    inputs: &Inputs,
    edit: &dyn Fn(&mut Graph) -> Result<()>,
) -> Result<(Graph, Vec<Diagnostic>), Refusal> {
    let (bound, mut graph) = Bound::import(model, registry, options, inputs);
    let mut diagnostics = bound.diagnostics.clone();
    if bound.lacks_a_value() || !diagnostics.iter().any(Diagnostic::is_error) {
        diagnostics.splice(..0, bound.gaps());
    }
    if !diagnostics.iter().any(Diagnostic::is_error) {
        diagnostics.extend(bind::unknown_shape(model, &graph));
    }
    if diagnostics.iter().any(Diagnostic::is_error) {
        return Err(Refusal(diagnostics));
    }
    ensure!(options.shards > 0, "`shards` is 0, but must be 1 or more");
    let batched = bound.batched(&graph);
    edit(&mut graph)?;
    let graph = apply_passes(graph, options, &batched)?;
    let is_scaled = |node: &Node| node.op_as::<FusedProduct>().is_some_and(|op| op.is_scaled);
    if options.fp8 && !graph.nodes.iter().any(is_scaled) {
        let warning =
            Diagnostic::warning("--fp8 changes nothing, as no product can take FP8 factors");
        diagnostics.push(warning.with_hint("they must be float16 first, as --half makes them"));
    }
    Ok((graph, diagnostics))
}

fn apply_passes(graph: Graph, options: &Options, batched: &[ValueId]) -> Result<Graph, Refusal> {
    let everywhere =
        |pass: fn(&mut Graph)| move |graph: &mut Graph| passes::in_every_graph(graph, &pass);
    let mut kept = passes::KeptInFloat::new(if options.half { &options.keep_float } else { &[] });
    let mut graph = passes::Verified(graph);
    graph.apply("marking floats", |graph| kept.mark(graph))?;
    graph.apply("bypassing casts", everywhere(passes::bypass_casts))?;
    graph.apply("removing dead ops", everywhere(passes::remove_dead_ops))?;
    graph.apply("fusion", everywhere(passes::fuse))?;
    graph.apply("folding batch norms", everywhere(passes::fold_norms))?;
    graph.apply("finding layers", passes::find_layers)?;
    if options.half {
        graph.apply("marking fused floats", |graph| kept.mark(graph))?;
        kept.require_found()?;
        let settings =
            passes::HalfSettings { normce: options.normce, gradients: options.gradients };
        graph
            .apply("the conversion to float16", |graph| passes::convert_to_half(graph, settings))?;
    }
    if options.shards > 1 {
        graph.try_apply("sharding", |graph| passes::shard(graph, batched, options.shards))?;
    }
    if options.gradients {
        graph.try_apply("differentiation", passes::differentiate)?;
    }
    graph.apply("splitting outputs", everywhere(passes::split_outputs))?;
    graph.apply("removing dead ops", everywhere(passes::remove_dead_ops))?;
    graph.apply("fusing products", everywhere(passes::fuse_products))?;
    if options.fp8 {
        graph.apply("the conversion to FP8", passes::convert_to_fp8)?;
    }
    if options.shards > 1 {
        graph.apply("ordering shards", passes::shard_by_shard)?;
    }
    if options.in_place {
        graph.apply("in-placing", everywhere(passes::place_in_place))?;
    }
    Ok(graph.0)
}

fn input_names(graph: &Graph) -> BTreeSet<&String> {
    graph.inputs.iter().map(|&id| &graph[id].name).collect()
}

/// A model with its plan, ready to run many times.
pub struct Session {
    model: Arc<Model>,
    registry: Arc<Registry>,
    options: Options,
    /// The values that the plan was made for. A run that gives none for an input reuses these.
    planned_for: Inputs,
    /// The inputs whose values, and not only shapes, the plan depends on.
    sizing: Vec<String>,
    compiled: Compiled,
    spare: Spare,
    pub(crate) resident: Resident,
    last_run: Option<Tally>,
}

impl Session {
    /// Plans. `inputs` fixes symbolic dimensions, and gives any values that decide a shape.
    pub fn new(
        model: impl Into<Arc<Model>>,
        registry: impl Into<Arc<Registry>>,
        options: Options,
        inputs: &Inputs,
    ) -> Result<Self, Refusal> {
        let (model, registry) = (model.into(), registry.into());
        let rewritten = rewrite(&model, &registry, &options, inputs)?;
        Self::of_rewritten(model, registry, options, inputs, rewritten)
    }

    pub(crate) fn of_rewritten(
        model: Arc<Model>,
        registry: Arc<Registry>,
        options: Options,
        inputs: &Inputs,
        (graph, warnings): (Graph, Vec<Diagnostic>),
    ) -> Result<Self, Refusal> {
        let mut compiled = Compiled::new(graph, &options)?;
        compiled.warnings.splice(..0, warnings);
        let operands = input_names(&compiled.graph);
        let names = model.graph.inputs.iter().map(|input| &input.name);
        let sizing = names.filter(|name| !operands.contains(name)).cloned().collect();
        Ok(Self {
            model,
            registry,
            options,
            planned_for: inputs.clone(),
            sizing,
            compiled,
            spare: Spare::default(),
            resident: Resident::default(),
            last_run: None,
        })
    }

    /// Those of the plan, and of its last run.
    pub fn warnings(&self) -> Vec<Diagnostic> {
        [self.compiled.warnings.clone(), self.compiled.warnings_of(&self.tally())].concat()
    }

    /// Proves the plan sound, element by element.
    pub fn verify(&self) -> Result<()> {
        crate::tiles::check(&self.compiled.plan)
    }

    #[doc(hidden)]
    pub fn compiled(&self) -> &Compiled {
        &self.compiled
    }

    /// How often each step ran in the last run of this plan, or else what the plan assumes.
    #[doc(hidden)]
    pub fn tally(&self) -> Tally {
        self.last_run.clone().unwrap_or_else(|| self.compiled.plan.assumed_tally())
    }

    pub fn options(&self) -> &Options {
        &self.options
    }

    /// Makes a new plan if a shape, or a value that decides one, has changed. Then gives a value
    /// for each of the graph's inputs. If none has one, or the options allow it, that may be seeded random data.
    #[doc(hidden)]
    pub fn bind(&mut self, inputs: &Inputs) -> Result<Vec<Array>, Refusal> {
        let mut all = self.planned_for.clone();
        all.extend(inputs.clone());
        let (graph, operands) = (&self.compiled.graph, input_names(&self.compiled.graph));
        let reshaped = |&id| {
            inputs
                .get(&graph[id].name)
                .is_some_and(|values: &Array| values.shape() != graph.ty(id).shape)
        };
        let resized = |name: &String| all.get(name) != self.planned_for.get(name);
        let is_stranger = |name: &String| {
            !self.planned_for.contains_key(name)
                && !self.sizing.contains(name)
                && !operands.contains(name)
        };
        if let Some(name) = inputs.keys().find(|name| is_stranger(name)) {
            return Err(bind::no_such_input(name, &self.model, &all).into());
        }
        if graph.inputs.iter().any(reshaped) || self.sizing.iter().any(resized) {
            *self =
                Self::new(self.model.clone(), self.registry.clone(), self.options.clone(), &all)?;
        }
        if !self.options.random_inputs {
            bind::require_all_or_none(&self.model, &self.compiled.graph, &all)?;
        }
        // Before any random input is made for a run that could not start.
        let peak = self.compiled.plan.memory.peak_host_bytes;
        crate::limits::require_host_room("running this plan", peak)?;
        Ok(input_values(&self.compiled.graph, &all, self.options.overflow)?)
    }

    /// The graph's outputs, by name and in order.
    pub fn run(&mut self, inputs: &Inputs) -> Result<Vec<(String, Array)>, Refusal> {
        self.run_watched(inputs, &mut |_| {})
    }

    /// [`Self::run`], which tells `watch` the number of each step that it comes to.
    pub fn run_watched(
        &mut self,
        inputs: &Inputs,
        watch: &mut dyn FnMut(usize),
    ) -> Result<Vec<(String, Array)>, Refusal> {
        let values = self.bind(inputs)?;
        self.compiled.prepare(&mut self.resident)?;
        let mut run = self.compiled.resume(&values, &self.options, &self.resident)?;
        drop(values);
        core::mem::swap(run.spare(), &mut self.spare);
        while !run.is_done() {
            watch(run.next_step());
            // What was printed before a fault helps to explain it.
            self.compiled
                .advance(&mut run, &mut { u64::MAX })
                .inspect_err(|_| self.last_run = Some(run.tally().clone()))?;
        }
        let names = self.compiled.graph.outputs.iter().map(|(name, _)| name.clone());
        let outputs = names.zip(run.finish()?).collect();
        run.commit(&mut self.resident);
        self.last_run = Some(run.tally().clone());
        core::mem::swap(run.spare(), &mut self.spare);
        Ok(outputs)
    }
}
