use super::choices;
use super::lower::{Guest, Lowered, host_values, lower};
use super::options::{Choices, Options};
use super::placement::{Place, is_dealt, place};
use crate::graph::{Graph, Node, ValueId};
use crate::numeric::Array;
use crate::numeric::mishap::{Mishap, MishapKind};
use crate::passes::pipeline::{last_stage, pipeline_stage};
use crate::prelude::*;
use crate::tiles::{Memo, Pipeline, Plan, Prepared, Resident, Role, Run, Tally, Target, View};

/// A rewritten graph, with its subgraphs in line, and its plan for one target.
#[non_exhaustive]
pub struct Compiled {
    pub graph: Graph,
    pub plan: Arc<Plan>,
    /// The steps of each node, with those of its subgraphs.
    pub steps: ByNode<Range<StepId>>,
    pub(super) warnings: Vec<Diagnostic>,
    /// The warning that it does not fit.
    pub overflow: Option<Diagnostic>,
    views: Vec<Option<View>>,
    ready: Vec<StepId>,
    pub(super) guests: Vec<Guest>,
    choices: Choices,
    /// The products that were planned again, more tightly, to make it fit.
    pub(super) tightened: Vec<String>,
    /// How many stages have IPUs of their own.
    pub stages: usize,
    /// Made by the first run.
    prepared: Option<Prepared>,
    /// The inputs on which the scales of FP8 activations were last calibrated.
    pub(super) calibrated_on: Option<Vec<Array>>,
}

impl Compiled {
    /// One plan of a flattened graph, with no second try if it does not fit.
    pub(super) fn as_chosen(mut graph: Graph, options: &Options, rankings: &Memo) -> Result<Self> {
        let target = options.target;
        choices::check_share("the available memory", options.available_memory)?;
        if options.fp8 && !target.chip().has_fp8 {
            let fault = error!(
                "{} has no FP8 in its matrix unit, so --fp8 cannot be used",
                target.chip().name
            );
            return Err(fault.with_hint("only c600 has: use --target c600"));
        }
        choices::check(&options.choices, &graph)?;
        let places = place(&graph, options)?;
        let Lowered { builder, views, ready, nodes, crossings, guests } =
            lower(&graph, options, &places, rankings)?;
        let (mut steps, in_place): (ByNode<_>, Vec<_>) = nodes.into_iter().unzip();
        graph.nodes.iter_mut().zip(in_place).for_each(|(node, in_place)| node.in_place = in_place);
        let outputs =
            graph.outputs.iter().filter_map(|(_, id)| views[id.index()].clone()).collect();
        let mut plan = Plan::new(builder, outputs);
        plan.pipeline = pipeline(&graph, &steps, &crossings);
        for &Guest { node, host, .. } in &guests {
            steps[node] = steps[if steps[node].is_empty() { host } else { node }].clone();
        }

        let tiles: Vec<_> = places.iter().map(|place| place.tiles.clone()).collect();
        let choices = choices::taken(&graph, &tiles, &plan.decisions, options);
        let starts = places.iter().map(|Place { stage, .. }| stage.start);
        let stages = starts.collect::<hashbrown::HashSet<_>>().len();
        let mut warnings = Vec::from_iter((!target.exists()).then(|| no_such_chip(target)));
        warnings.extend(unheeded_placement(&graph, options));
        let plan = plan.into();
        let (prepared, calibrated_on) = (None, None);
        Ok(Self {
            graph,
            plan,
            steps,
            warnings,
            views,
            ready,
            guests,
            overflow: None,
            choices,
            stages,
            prepared,
            calibrated_on,
            tightened: Vec::new(),
        })
    }

    pub fn warnings(&self) -> Vec<Diagnostic> {
        self.warnings.iter().chain(&self.overflow).cloned().collect()
    }

    /// All that was chosen. Planning with it gives this plan again.
    pub fn choices(&self) -> Choices {
        self.choices.clone()
    }

    /// Of its fullest tile, with the estimate for code and stacks.
    pub fn needed_bytes(&self) -> u64 {
        self.plan.memory.needed(self.plan.memory.fullest_tile())
    }

    /// Over all micro-batches and replicas.
    pub fn samples(&self) -> u64 {
        self.graph.parallelism.batch as u64 * self.graph.parallelism.micro_batches as u64
    }

    /// Why several IPUs are no faster than one, if they are not at work together.
    pub fn idleness(&self) -> Option<&'static str> {
        let ranks = self.graph.parallelism.replicas * self.graph.parallelism.parts;
        match self.stages {
            _ if self.plan.target.ipus() == ranks || self.plan.pipeline.is_some() => None,
            0 | 1 if self.plan.costs.iter().all(|cost| cost.ipus.iter().all(|&ipu| ipu == 0)) => {
                Some(
                    "Only one IPU is at work, as the links would cost more than the others could save. --replicas or --tensor-parallel would send less.",
                )
            }
            0 | 1 => Some(
                "The IPUs share each op, over links that are far slower than an IPU's own exchange. --replicas or --tensor-parallel would send less.",
            ),
            _ => Some(
                "The IPUs take turns, so they add memory but no speed, and each crossing of the links adds time. --pipeline keeps them all at work.",
            ),
        }
    }

    /// Where a value lies. One that was folded away or is never used lies nowhere.
    pub fn view(&self, id: ValueId) -> Option<&View> {
        self.views[id.index()].as_ref()
    }

    /// The step before which a value is complete.
    pub fn ready(&self, id: ValueId) -> StepId {
        self.ready[id.index()]
    }

    pub fn node_of_step(&self, step: StepId) -> Option<&Node> {
        self.graph.nodes.get(self.plan.steps.get(step)?.owner)
    }

    /// The node for which a tile works in a step.
    fn node_at(&self, step: StepId, tile: u32) -> Option<&Node> {
        let is_there =
            |own: &&Guest| own.tiles.contains(&tile) && self.steps[own.host].contains(&step);
        let guest = self.guests.iter().find(is_there).map(|own| &self.graph.nodes[own.node]);
        guest.or_else(|| self.node_of_step(step))
    }

    /// Packs its weights now, but for those that another plan has left in `resident`.
    pub fn prepare(&mut self, resident: &mut Resident) -> Result<()> {
        if self.prepared.is_none() {
            self.prepared = Some(Prepared::sharing(&self.plan, resident)?);
        }
        Ok(())
    }

    /// Begins a run, on a value for each of the graph's inputs. Every run of a graph begins here.
    pub fn start(&mut self, values: &[Array], options: &Options) -> Result<Run> {
        self.resume(values, options, &Resident::default())
    }

    /// [`Self::start`], on the state that earlier runs have left.
    pub fn resume(&mut self, values: &[Array], options: &Options, state: &Resident) -> Result<Run> {
        self.calibrate(values, options, state)?;
        let mut run = self.start_unscaled(values, options)?;
        run.recall(state);
        self.write_scales(&mut run);
        Ok(run)
    }

    pub(super) fn start_unscaled(&mut self, values: &[Array], options: &Options) -> Result<Run> {
        let prepared = match &self.prepared {
            Some(prepared) => prepared,
            None => self.prepared.insert(Prepared::new(&self.plan)?),
        };
        let values = &with_dealt(&self.graph, values)?;
        let mut run = Run::new(self.plan.clone(), prepared, values, options.overflow);
        run.limit_trips(options.max_iterations);
        run.seed_rounding(options.stochastic.then_some(options.seed));
        Ok(run)
    }

    /// [`Run::advance`], with any fault placed at its op.
    pub fn advance(&self, run: &mut Run, budget: &mut u64) -> Result<()> {
        run.advance(budget).map_err(|fault| match self.node_of_step(run.next_step()) {
            Some(node) => node.blame(fault),
            None => fault,
        })
    }

    /// What a run's vertices warned of, each placed at its op.
    pub fn warnings_of(&self, tally: &Tally) -> Vec<Diagnostic> {
        let placed = |(step, warning): &(StepId, Diagnostic)| {
            Some(self.node_of_step(*step)?.blame(warning.clone()))
        };
        let mishaps = tally.log.mishaps.iter().filter_map(|(step, tile, mishap)| {
            let node = self.node_at(*step, *tile)?;
            let warning = Diagnostic::warning(&mishap.message).with_hint(remedy(node, mishap));
            Some(node.blame(warning).in_op(&node.stem).on_tile(*tile))
        });
        mishaps.chain(tally.log.warnings.iter().filter_map(placed)).collect()
    }
}

/// The values of a graph's inputs, and then the parts of them that the host deals out.
fn with_dealt(graph: &Graph, values: &[Array]) -> Result<Vec<Array>> {
    let numbers: hashbrown::HashMap<_, _> = host_values(graph).zip(0..).collect();
    let mut all = values.to_vec();
    for node in graph.nodes.iter().filter(|node| is_dealt(node)) {
        let number: usize = numbers[&node.inputs[0]];
        all.extend(node.op.reference(&all[number..=number], &graph.types(node).outputs)?);
    }
    Ok(all)
}

/// `steps` has each node's, and `crossings` those that come from another stage.
fn pipeline(
    graph: &Graph,
    steps: &ByNode<Range<StepId>>,
    crossings: &[StepId],
) -> Option<Pipeline> {
    let micro_batches = Some(graph.parallelism.micro_batches as u64).filter(|&count| count > 1)?;
    let last = last_stage(graph);
    let mut roles = ByStep::new();
    for (node, steps) in graph.nodes.iter().zip(steps).filter(|(node, _)| node.parent.is_none()) {
        let stage = pipeline_stage(node, last);
        roles.extend(StepId::each(steps.clone()).map(
            |step| match crossings.binary_search(&step) {
                _ if node.is_closing => Role::Closing,
                Ok(_) => Role::Crossing(stage),
                Err(_) => Role::Stage(stage),
            },
        ));
    }
    Some(Pipeline { micro_batches, roles })
}

fn unheeded_placement(graph: &Graph, options: &Options) -> Option<Diagnostic> {
    let asked = graph.parallelism.hinted_ipus? * options.ranks();
    let ipus = options.target.ipus();
    let message = format!(
        "the model's attributes place it on {asked} IPUs, but there are only {ipus}, so its ops are placed without them"
    );
    (asked > ipus).then(|| Diagnostic::warning(message).with_hint(format!("use --ipus {asked}")))
}

fn remedy(node: &Node, mishap: &Mishap) -> String {
    let advice = match mishap.kind {
        MishapKind::NarrowOverflow if node.is_halved => {
            return format!("leave this op in float, with --keep-float '{}'", node.stem);
        }
        MishapKind::NarrowOverflow => {
            "scale its operands down, or Cast them to float; --overflow says what such a result becomes"
        }
        MishapKind::WideOverflow => {
            "scale its operands down, unless an infinity is meant, as in a mask"
        }
        MishapKind::Invalid => {
            "keep its operands within what it is defined for, with Clip or a small epsilon"
        }
    };
    advice.into()
}

fn no_such_chip(target: Target) -> Diagnostic {
    let chip = target.chip();
    let ipus = target.tiles().div_ceil(chip.tiles);
    Diagnostic::warning(format!(
        "no such chip exists: {} has {} tiles, not {}",
        chip.name,
        chip.tiles,
        target.tiles_per_ipu()
    ))
    .with_hint(format!("for that many tiles, use {ipus} IPUs"))
}
