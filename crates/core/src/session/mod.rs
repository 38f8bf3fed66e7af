//! The compiler from end to end:
//! model → graph → shapes → passes → tile program → plan → values.

mod balance;
mod bind;
mod calibration;
mod choices;
mod compiled;
mod fitting;
mod lower;
mod lower_control;
mod options;
mod placement;
mod rewriting;
mod siblings;
mod sources;
mod stages;
mod streaming;
mod trials;
mod tune;

pub use crate::graph::Reference;
pub use bind::input_values;
pub use compiled::Compiled;
pub use options::{Choices, Inputs, Options};
pub(crate) use rewriting::rewrite_edited;
pub use rewriting::{infer_shapes, rewrite};
pub use streaming::streamed_inputs;
pub use trials::{Change, Remedy, Trials};
pub use tune::{Improvement, Tuner};

use crate::diagnostic::Refusal;
use crate::graph::model::Model;
use crate::graph::{Graph, Registry};
use crate::numeric::Array;
use crate::ops::stash::Accumulate;
use crate::prelude::*;
use crate::tiles::{Resident, Spare, Tally};
use alloc::collections::BTreeSet;
use once_cell::race::OnceBox;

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
    /// Finding them takes more plans, so that waits until warnings are asked for.
    remedies: OnceBox<Vec<Remedy>>,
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
            remedies: OnceBox::new(),
        })
    }

    /// Those of the plan, and of its last run.
    pub fn warnings(&self) -> Vec<Diagnostic> {
        let trials = Trials::new(&self.model, &self.registry, &self.planned_for);
        let remedies =
            self.remedies.get_or_init(|| trials.remedies(&self.options, &self.compiled).into());
        [self.compiled.advised_warnings(remedies), self.compiled.warnings_of(&self.tally())]
            .concat()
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
    /// for each of the graph's inputs, with all its micro-batches. If none has one, or the options allow it, that may be seeded random data.
    #[doc(hidden)]
    pub fn bind(&mut self, inputs: &Inputs) -> Result<Vec<Array>, Refusal> {
        let mut all = self.planned_for.clone();
        all.extend(inputs.clone());
        let (graph, operands) = (&self.compiled.graph, input_names(&self.compiled.graph));
        let reshaped = |&id| {
            inputs.get(&graph[id].name).is_some_and(|values: &Array| {
                values.shape() != streaming::given_type(graph, id).shape
            })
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
            bind::require_all_or_none(&self.model, &self.compiled.graph, &self.options, &all)?;
        }
        // Before any random input is made for a run that could not start.
        let peak = self.compiled.plan.memory.peak_host_bytes;
        crate::limits::require_host_room("running this plan", peak)?;
        Ok(bind::given_values(&self.compiled.graph, &all, self.options.overflow)?)
    }

    /// The graph's outputs, by name and in order.
    pub fn run(&mut self, inputs: &Inputs) -> Result<Vec<(String, Array)>, Refusal> {
        self.run_watched(inputs, &mut |_| {})
    }

    /// [`Self::run`], which tells `watch` each step that it comes to.
    pub fn run_watched(
        &mut self,
        inputs: &Inputs,
        watch: &mut dyn FnMut(StepId),
    ) -> Result<Vec<(String, Array)>, Refusal> {
        let mut given = self.bind(inputs)?;
        self.compiled.prepare(&mut self.resident)?;
        let parallelism = self.compiled.graph.parallelism.clone();
        let mut parts = vec![Vec::new(); self.compiled.graph.outputs.len()];
        let axis = |output: usize| parallelism.output_axes.get(output).copied().flatten();
        for index in 0..parallelism.micro_batches {
            let values = streaming::micro_batch(&self.compiled.graph, &given, index)?;
            if index + 1 == parallelism.micro_batches {
                given.clear();
            }
            for (output, result) in
                self.run_micro_batch(values, index, watch)?.into_iter().enumerate()
            {
                parts[output].retain(|_| axis(output).is_some());
                parts[output].push(result);
            }
        }
        let whole = |(output, ((name, _), mut parts)): (usize, (&(String, _), Vec<Array>))| {
            let values = match axis(output) {
                Some(axis) => streaming::joined(&parts, axis)
                    .map_err(|fault| fault.about(format!("the output `{name}`")))?,
                None => parts.swap_remove(0),
            };
            Ok((name.clone(), values))
        };
        self.compiled.graph.outputs.iter().zip(parts).enumerate().map(whole).collect()
    }

    fn run_micro_batch(
        &mut self,
        values: Vec<Array>,
        index: usize,
        watch: &mut dyn FnMut(StepId),
    ) -> Result<Vec<Array>> {
        let mut run = self.compiled.resume(&values, &self.options, &self.resident)?;
        let seed = self.options.seed.wrapping_add((index as u64) << 32);
        run.seed_rounding(self.options.stochastic.then_some(seed));
        drop(values);
        let sums =
            self.compiled.graph.nodes.iter().filter(|node| node.op_as::<Accumulate>().is_some());
        for view in
            sums.filter(|_| index == 0).filter_map(|node| self.compiled.view(node.outputs[0]))
        {
            run.write(view, &Array::from_numbers(view.ty().clone(), [0.0; 0]));
        }
        core::mem::swap(run.spare(), &mut self.spare);
        while !run.is_done() {
            watch(run.next_step());
            // What was printed before a fault helps to explain it.
            self.compiled
                .advance(&mut run, &mut { u64::MAX })
                .inspect_err(|_| self.last_run = Some(run.tally().clone()))?;
        }
        let outputs = run.finish()?;
        run.commit(&mut self.resident);
        let mut tally = run.tally().clone();
        // An overflow in any micro-batch counts.
        if let Some(earlier) =
            self.last_run.take().filter(|earlier| index > 0 && !earlier.log.mishaps.is_empty())
        {
            tally.log.mishaps = earlier.log.mishaps;
        }
        self.last_run = Some(tally);
        core::mem::swap(run.spare(), &mut self.spare);
        Ok(outputs)
    }
}
