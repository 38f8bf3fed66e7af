//! Ranks ops by the error that each adds in float16, against the same program in float.
//!
//! It takes three runs. The first is in float. The second, in float16, gives the error that has
//! built up. The third replaces each result by float's as soon as it is measured, so every op starts
//! from true operands, and its error is its own.

use super::document::Document;
use super::owner::owner;
use crate::answer::{Precision, PrecisionRow};
use std::collections::{BTreeMap, BTreeSet};
use tilescope::Options;
use tilescope_core::diagnostic::Result;
use tilescope_core::graph::ValueId;
use tilescope_core::limits;
use tilescope_core::numeric::{Array, DType, to_half};
use tilescope_core::session::{self, Compiled};
use tilescope_core::tiles::{NodeId, Run, StepId};

const SLICE_OF_WORK: u64 = 16 << 20;
const RUNS: usize = 3;
/// A value as large as this is a mask, which does its work as well when it is clamped.
const MASK: f64 = 1e9;

struct Pass {
    compiled: Compiled,
    run: Run,
    /// Results still to come, the next last: the step before which each is complete, and its node.
    awaited: Vec<(StepId, NodeId, ValueId)>,
}

#[derive(Default)]
pub struct Comparison {
    runs_done: usize,
    pass: Option<Pass>,
    /// The float16 plan, between its two runs.
    planned: Option<Compiled>,
    floats: BTreeMap<String, Array>,
    rows: BTreeMap<ValueId, PrecisionRow>,
    /// The first output in float, and then its name and its error in float16.
    float_output: Option<Array>,
    output: Option<(String, f64)>,
    /// In the third run: the values that are not float's own, since float16 cannot hold those.
    untrue: BTreeSet<ValueId>,
    /// The first node that this has not been followed through.
    followed: NodeId,
}

/// The root-mean-square error as a share of the values' own, and how many are no longer finite.
fn error(half: &Array, float: &Array) -> (f64, usize) {
    let mut error = 0.0;
    let mut signal = 0.0;
    let mut lost = 0;
    for (got, want) in
        half.reals().into_iter().zip(float.reals()).filter(|(_, want)| want.is_finite())
    {
        if !got.is_finite() {
            lost += 1;
        } else if want.abs() < MASK {
            error += (got - want) * (got - want);
            signal += want * want;
        }
    }
    (if error > 0.0 { (error / signal).sqrt() } else { 0.0 }, lost)
}

impl Comparison {
    /// Does a little work, and gives the share that is done, or the ranking.
    pub fn advance(&mut self, document: &Document, options: &Options) -> Result<Precision, f32> {
        if document.lack.is_some() {
            let excuse = "This needs values, and the model has no weights.";
            return Ok(Precision { excuse: Some(excuse.into()), ..Precision::default() });
        }
        match self.work(document, options) {
            Err(fault) => Ok(Precision {
                excuse: Some(format!("The comparison stopped: {}.", fault.message)),
                ..Precision::default()
            }),
            Ok(()) if self.runs_done < RUNS => {
                let share = self.pass.as_ref().map(|pass| {
                    pass.run.next_step().index() as f32
                        / (pass.compiled.plan.steps.len() + 1) as f32
                });
                Err((self.runs_done as f32 + share.unwrap_or(0.0)) / RUNS as f32)
            }
            Ok(()) => {
                let mut rows: Vec<_> = std::mem::take(&mut self.rows).into_values().collect();
                rows.sort_by(|a, b| {
                    (b.lost > 0).cmp(&(a.lost > 0)).then(b.added.total_cmp(&a.added))
                });
                let excuse = rows.is_empty().then(|| {
                    "Half converts no op of this graph: each is in float16 already, or is kept in float. To see what float16 already costs, colour a tensor by Error.".into()
                });
                Ok(Precision { rows, output: self.output.take(), excuse })
            }
        }
    }

    fn start(&mut self, document: &Document, asked: &Options) -> Result<Pass> {
        let mut options = asked.clone();
        options.half = self.runs_done > 0;
        if options.half != asked.half {
            options.choices.clear();
        }
        if !options.half {
            options.fp8 = false;
            options.half_partials = false;
            options.stochastic = false;
        }
        let plan = || {
            let rewritten = session::rewrite(
                &document.model,
                &document.codelets.registry,
                &options,
                &document.inputs,
            );
            let compiled = Compiled::new(
                rewritten.map_err(|mut refusal| refusal.0.swap_remove(0))?.0,
                &options,
            )?;
            let results = compiled.graph.nodes.iter().flat_map(|node| &node.outputs);
            let bytes = results.map(|&id| compiled.graph.ty(id).bytes() as u64).sum::<u64>();
            limits::require_host_room("it", bytes + 3 * compiled.plan.memory.peak_host_bytes)?;
            Result::<_>::Ok(compiled)
        };
        let mut compiled = self.planned.take().map_or_else(plan, Ok)?;
        let graph = &compiled.graph;
        let inputs = session::input_values(graph, &document.inputs, options.overflow)?;
        if self.runs_done == 0 {
            let floats =
                graph.inputs.iter().zip(&inputs).filter(|(_, values)| values.dtype() == DType::F32);
            self.floats
                .extend(floats.map(|(&id, values)| (graph[id].name.clone(), values.clone())));
        }
        let computing = graph
            .nodes
            .iter_enumerated()
            .filter(|(_, node)| node.parent.is_none() && node.op.as_view().is_none());
        let results =
            computing.flat_map(|(index, node)| node.outputs.iter().map(move |&id| (index, id)));
        let is_measured = |dtype| dtype == DType::F32 || (options.half && dtype == DType::F16);
        let awaited = results
            .filter(|&(_, id)| is_measured(graph.ty(id).dtype))
            .map(|(index, id)| (compiled.ready(id), index, id))
            .rev()
            .collect();
        let run = compiled.start(&inputs, &options)?;
        Ok(Pass { compiled, run, awaited })
    }

    fn work(&mut self, document: &Document, options: &Options) -> Result<()> {
        let Some(mut pass) = self.pass.take() else {
            self.pass = Some(self.start(document, options)?);
            return Ok(());
        };
        let mut budget = SLICE_OF_WORK;
        while budget > 0 {
            while let Some((_, node, id)) =
                pass.awaited.pop_if(|next| next.0 == pass.run.next_step())
            {
                self.measure(document, &mut pass, node, id);
            }
            if pass.run.is_done() {
                self.measure_output(&mut pass);
                self.runs_done += 1;
                self.planned = (self.runs_done == 2).then_some(pass.compiled);
                return Ok(());
            }
            pass.compiled.advance(&mut pass.run, &mut budget)?;
        }
        self.pass = Some(pass);
        Ok(())
    }

    fn measure(
        &mut self,
        document: &Document,
        Pass { compiled, run, .. }: &mut Pass,
        node: NodeId,
        id: ValueId,
    ) -> Option<()> {
        let view = compiled.view(id)?;
        let name = &compiled.graph[id].name;
        let values = run.read(view);
        if self.runs_done == 0 {
            self.floats.insert(name.clone(), values);
            return None;
        }
        let (tensor, float) = self.floats.get_key_value(compiled.graph[id].float_name())?;
        let (error, lost) = (float.shape() == values.shape()).then(|| error(&values, float))?;
        let op = &compiled.graph.nodes[node];
        let is_half = values.dtype() == DType::F16;
        // An op that stays in float has no row, but its result too is replaced in the third run.
        let mut unlisted = PrecisionRow::default();
        let row = match is_half || op.is_halved {
            false => &mut unlisted,
            true => self.rows.entry(id).or_insert_with(|| PrecisionRow {
                owner: owner(op, &document.model),
                stem: op.stem.to_string(),
                tensor: tensor.clone(),
                ..PrecisionRow::default()
            }),
        };
        if self.runs_done == 1 {
            row.total = if lost > 0 { f64::INFINITY } else { error };
            return Some(());
        }
        for earlier in &compiled.graph.nodes[self.followed.min(node + 1)..=node] {
            if earlier.inputs.iter().any(|input| self.untrue.contains(input)) {
                self.untrue.extend(&earlier.outputs);
            }
        }
        self.followed = self.followed.max(node + 1);
        row.inherits = self.untrue.remove(&id);
        if !row.inherits {
            row.added = error;
            row.lost = lost;
        }
        let replacement = if is_half { to_half(float) } else { float.clone() };
        if is_half && self::error(&replacement, float).1 > 0 {
            self.untrue.insert(id);
        }
        run.write(view, &replacement);
        Some(())
    }

    fn measure_output(&mut self, Pass { compiled, run, .. }: &mut Pass) -> Option<()> {
        let (name, id) = compiled.graph.outputs.first()?;
        let values = Some(run.read(compiled.view(*id)?)).filter(|own| own.dtype().is_float())?;
        if self.runs_done == 0 {
            self.float_output = Some(values);
        } else {
            let (error, lost) = error(&values, &self.float_output.take()?);
            self.output = Some((name.clone(), if lost > 0 { f64::INFINITY } else { error }));
        }
        Some(())
    }
}
