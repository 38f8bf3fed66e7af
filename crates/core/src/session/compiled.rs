use super::choices::{self, Choices, Defaults};
use super::lower::{Lowered, lower};
use super::options::Options;
use super::placement::place;
use crate::numeric::Array;
use crate::numeric::mishap::{Mishap, MishapKind};

use crate::graph::{Graph, Node, ValueId};
use crate::prelude::*;
use crate::tiles::{Plan, Prepared, Resident, Run, Tally, Target, View};

/// A rewritten graph, with its subgraphs in line, and its plan for one target.
/// A step's or variable's owner is a node's number.
#[non_exhaustive]
pub struct Compiled {
    pub graph: Graph,
    pub plan: Arc<Plan>,
    /// The steps of each node, with those of its subgraphs.
    pub steps: Vec<Range<usize>>,
    pub warnings: Vec<Diagnostic>,
    views: Vec<Option<View>>,
    ready: Vec<usize>,
    /// Those that each node was given.
    tiles: Vec<Range<u32>>,
    /// Made by the first run.
    prepared: Option<Prepared>,
    /// The inputs on which the scales of FP8 activations were last calibrated.
    pub(super) calibrated_on: Option<Vec<Array>>,
}

impl Compiled {
    /// Takes a graph from [`rewrite`](super::rewrite).
    pub fn new(graph: Graph, options: &Options) -> Result<Self> {
        let Options { target, ref choices, half_partials, available_memory, .. } = *options;
        choices::check_share("the available memory", available_memory)?;
        let chip = target.chip();
        if options.fp8 && !chip.has_fp8 {
            let fault =
                error!("{} has no FP8 in its matrix unit, so --fp8 cannot be used", chip.name);
            return Err(fault.with_hint("only c600 has: use --target c600"));
        }
        let defaults = Defaults { half_partials, available_memory };
        let mut graph = graph.flattened();
        choices::check(choices, &graph)?;
        let places = place(&graph, &target, choices)?;
        let Lowered { builder, views, ready, nodes } =
            lower(&graph, target, &places, choices, defaults)?;
        let tiles = places.into_iter().map(|place| place.tiles).collect();
        graph
            .nodes
            .iter_mut()
            .zip(&nodes)
            .for_each(|(node, (_, in_place))| node.in_place = *in_place);
        let outputs =
            graph.outputs.iter().filter_map(|(_, id)| views[id.index()].clone()).collect();
        let (plan, steps) = (
            Plan::new(builder, outputs).into(),
            nodes.into_iter().map(|(steps, _)| steps).collect(),
        );
        let mut compiled = Self {
            graph,
            plan,
            steps,
            warnings: Vec::new(),
            views,
            ready,
            tiles,
            prepared: None,
            calibrated_on: None,
        };
        compiled.warnings.extend((!target.exists()).then(|| no_such_chip(target)));
        compiled.warnings.extend((!compiled.plan.fits()).then(|| compiled.overflow_warning()));
        Ok(compiled)
    }

    /// All that was chosen. Planning with it gives this plan again.
    pub fn choices(&self) -> Choices {
        choices::taken(&self.graph, &self.tiles, &self.plan.decisions, &self.plan.target)
    }

    /// Where a value lies. One that was folded away or is never used lies nowhere.
    pub fn view(&self, id: ValueId) -> Option<&View> {
        self.views[id.index()].as_ref()
    }

    /// The step before which a value is complete.
    pub fn ready(&self, id: ValueId) -> usize {
        self.ready[id.index()]
    }

    pub fn node_of_step(&self, step: usize) -> Option<&Node> {
        self.graph.nodes.get(self.plan.steps.get(step)?.owner)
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
        let mut run = Run::new(self.plan.clone(), prepared, values, options.overflow);
        run.limit_trips(options.max_iterations);
        run.seed_rounding(options.stochastic_seed);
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
        let placed = |(step, warning): &(usize, Diagnostic)| {
            Some(self.node_of_step(*step)?.blame(warning.clone()))
        };
        let mishaps = tally.log.mishaps.iter().filter_map(|(step, tile, mishap)| {
            let node = self.node_of_step(*step)?;
            let warning = Diagnostic::warning(&mishap.message).with_hint(remedy(node, mishap));
            Some(node.blame(warning).in_op(&node.stem).on_tile(*tile))
        });
        mishaps.chain(tally.log.warnings.iter().filter_map(placed)).collect()
    }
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
