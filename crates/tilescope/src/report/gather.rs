//! Fills a report from a session.

use super::{
    Choice, Cycles, Decision, Detail, HostStep, Line, Live, Loop, Member, Memory, Message, Op,
    Printed, Rates, Report, Size, Step, Target, Tensor, Vertex, Wiring,
};
use crate::{Lines, error};
use tilescope_core::diagnostic::{Diagnostic, Result};
use tilescope_core::graph::{Control, ControlKind, Dim, Graph, Node};
use tilescope_core::session::{Compiled, Session};
use tilescope_core::sorting::CompactSort;
use tilescope_core::tiles::{self, Action, Contents, NodeId, Plan, StepId, Tally, Timeline};

const VERSION: u32 = 1;

impl From<&tiles::Choice> for Choice {
    fn from(
        &tiles::Choice { ref label, cycles, temporary_bytes, fits, split, .. }: &tiles::Choice,
    ) -> Self {
        Self { label: label.clone(), cycles, temporary_bytes, fits, split }
    }
}

/// `text` is the model's, or empty if it has none.
#[doc(hidden)]
pub fn messages(diagnostics: &[Diagnostic], text: &str) -> Vec<Message> {
    let lines = Lines::new(text);
    let message = |diagnostic: &Diagnostic| {
        let own = diagnostic.file.as_ref().map(|file| Lines::new(&file.text));
        let (line, column) = diagnostic
            .span
            .and_then(|span| own.as_ref().unwrap_or(&lines).locate(span.start))
            .unzip();
        let file = diagnostic.file.as_ref().map(|file| file.name.to_string());
        let severity = if diagnostic.is_error() { "error" } else { "warning" };
        let Diagnostic { message, hint, op, tile, .. } = diagnostic.clone();
        Message { severity, message, hint, op, tile, file, line, column }
    };
    diagnostics.iter().map(message).collect()
}

impl Report {
    /// A session's plan, with the trips and warnings of its last run. Fails if `detail` names a tensor that does not exist.
    pub fn new(session: &Session, detail: &Detail) -> Result<Self> {
        Self::with_warnings(session, detail, &[], "")
    }

    /// `text` is the model's, in which diagnostics are placed.
    #[doc(hidden)]
    pub fn with_warnings(
        session: &Session,
        detail: &Detail,
        earlier: &[Diagnostic],
        text: &str,
    ) -> Result<Self> {
        let (compiled, tally) = (session.compiled(), session.tally());
        let mut report = Self::of_plan(compiled, detail)?;
        report.count(compiled, &tally, detail);
        report.diagnostics = messages(&[earlier, &session.warnings()].concat(), text);
        Ok(report)
    }

    #[doc(hidden)]
    pub fn of_shapes(graph: &Graph) -> Self {
        let size = |dim: &Dim| {
            dim.known()
                .map(Size::Known)
                .or((*dim != Dim::Unknown).then(|| Size::Symbolic(dim.to_string())))
        };
        let named = graph
            .ids()
            .map(|id| (&graph[id].name, id))
            .chain(graph.outputs.iter().map(|(name, id)| (name, *id)));
        let tensors = named.map(|(name, id)| {
            let fact = &graph[id].fact;
            let shape = fact.shape.as_ref().map(|dims| dims.iter().map(size).collect());
            (
                name.clone(),
                Tensor { dtype: fact.dtype.map(|dtype| dtype.name()), shape, mapping: None },
            )
        });
        Self { version: VERSION, tensors: tensors.collect(), ..Self::default() }
    }

    fn of_plan(compiled: &Compiled, detail: &Detail) -> Result<Self> {
        let Compiled { graph, plan, .. } = compiled;
        let mut report = Self::of_shapes(graph);
        for name in &detail.mapping {
            let found = graph.find(name).zip(report.tensors.get_mut(name));
            let (id, tensor) = found
                .ok_or_else(|| error!("there is no tensor `{name}` to give the mapping of"))?;
            let intervals =
                compiled.view(id).map(|view| view.intervals(&plan.variables)).unwrap_or_default();
            tensor.mapping = Some(
                intervals.iter().map(|part| [part.tile as usize, part.begin, part.end]).collect(),
            );
        }
        let names = |ids: &[_]| ids.iter().map(|&id| graph[id].name.clone()).collect();
        let subgraph = |index: NodeId, parent: NodeId| {
            graph.nodes[parent]
                .blocks
                .iter()
                .find(|block| block.nodes.contains(&index))
                .map(|block| block.name.clone())
        };
        let op = |(index, node): (NodeId, &Node)| Op {
            graph: node.parent.and_then(|parent| subgraph(index, parent)),
            control: node.op.as_control().map(|control| Wiring::new(control, node.inputs.len())),
            name: node.name.clone(),
            op_type: node.label(),
            inputs: names(&node.inputs),
            outputs: names(&node.outputs),
        };
        let notes = graph.notes.iter().map(|note| Decision {
            op: note.op.clone(),
            topic: note.topic,
            reason: note.reason.clone(),
            choices: Vec::new(),
        });
        let choices = plan.decisions.iter().filter_map(|choice| {
            Some(Decision {
                op: graph.nodes[choice.owner?].name.clone(),
                topic: choice.topic,
                reason: choice.reason.clone(),
                choices: choice.choices.iter().map(Choice::from).collect(),
            })
        });
        let (target, chip) = (plan.target, plan.target.chip());
        Ok(Self {
            target: Some(Target {
                name: chip.name,
                ipus: target.ipus(),
                tiles_per_ipu: target.tiles_per_ipu(),
                bytes_per_tile: chip.bytes_per_tile,
                clock_hertz: chip.clock_hertz,
            }),
            ops: graph.nodes.iter_enumerated().map(op).collect(),

            memory: Some(Memory {
                fits: plan.fits(),
                fullest_tile: plan.memory.fullest_tile(),
                peak_bytes_per_tile: plan.memory.peak_bytes.clone(),
                estimated_overhead_bytes_per_tile: plan.memory.overhead_bytes.clone(),
                peak_temporary_bytes: plan.memory.peak_temporary_bytes,
                peak_step: plan.memory.peak_step[plan.memory.fullest_tile() as usize].index(),
                live: live_at_peak(plan),
            }),
            decisions: notes.chain(choices).collect(),
            choices: compiled.choices(),
            ..report
        })
    }

    /// Adds what depends on the trips and branches that were taken.
    fn count(&mut self, compiled: &Compiled, tally: &Tally, detail: &Detail) {
        let (plan, assumed) = (&compiled.plan, tally.is_assumed);
        let timeline = Timeline::new(plan, tally);
        let cycles @ tiles::Cycles { compute, sync, exchange } = timeline.cycles;
        self.cycles = Some(Cycles { total: cycles.total(), compute, exchange, sync, assumed });
        self.rates = Some(Rates::new(compiled, &timeline));
        let step = |(index, original)| {
            Step::new(compiled, tally, &timeline, [index, original], detail.vertices)
        };
        self.steps = tiles::originals(&plan.steps).into_iter_enumerated().map(step).collect();
        let transfer =
            |tiles::HostTransfer { kind, bytes, seconds, .. }| HostStep { kind, bytes, seconds };
        self.host_steps = timeline.host_transfers().into_iter().map(transfer).collect();

        let lines = tally.log.lines.iter();
        self.lines = lines
            .map(|((file, line), &worker_cycles)| Line {
                file: file.to_string(),
                line: *line,
                worker_cycles,
            })
            .collect();
        let printed = tally.log.printed.iter().cloned();
        self.printed = printed
            .map(|tiles::Printed { step, tile, worker, text, .. }| Printed {
                step: step.index(),
                tile,
                worker,
                text,
            })
            .collect();
        let row = |found: &tiles::Loop| Loop {
            op: compiled.node_of_step(found.test).map(|node| node.name.clone()).unwrap_or_default(),
            trips: tally.trips(found),
            trips_assumed: assumed && found.count.is_none(),
            cycles_per_trip: plan.trip_cycles(found),
            first_step: found.begin.index(),
            last_step: found.again.index(),
        };
        self.loops = plan.loops().iter().map(row).collect();
    }
}

fn live_at_peak(plan: &Plan) -> Vec<Live> {
    let tile = plan.memory.fullest_tile();
    let step = plan.memory.peak_step[tile as usize];
    let variables = plan.contents(step, tile).into_iter().map(|(id, bytes)| {
        let variable = &plan.variables[id.index()];
        let kind = match variable.contents {
            Contents::Constant(..) => "weight",
            Contents::Input(..) => "input",
            Contents::State => "state",
            _ => "computed",
        };
        Live { name: variable.name.clone(), kind, bytes }
    });
    let bytes = plan.load(step, tile).buffer_bytes;
    let buffers =
        (bytes > 0).then(|| Live { name: "data from other tiles".into(), kind: "buffer", bytes });
    let mut live: Vec<_> = variables.chain(buffers).collect();
    live.compact_sort_by_key(|own| std::cmp::Reverse(own.bytes));
    live
}

impl Rates {
    #[doc(hidden)]
    pub fn new(compiled: &Compiled, timeline: &Timeline) -> Self {
        let clock = compiled.plan.target.chip().clock_hertz;
        Self {
            latency_seconds: timeline.latency_cycles as f64 / clock,
            samples_per_second: compiled.samples() as f64 * clock
                / timeline.cycles.total().max(1) as f64,
            note: compiled.idleness(),
        }
    }
}

impl Wiring {
    fn new(control: &Control, operands: usize) -> Self {
        let mut aliases_inputs = vec![Vec::new(); operands];
        for subgraph in &control.subgraphs {
            for (&id, &operand) in subgraph.graph.inputs.iter().zip(&subgraph.operands) {
                aliases_inputs[operand].push(subgraph.graph[id].name.clone());
            }
        }
        aliases_inputs.iter_mut().for_each(Vec::dedup);
        let [first, second] =
            control.subgraphs.each_ref().map(|subgraph| Some(subgraph.name.clone()));
        let outputs = control
            .subgraphs
            .each_ref()
            .map(|subgraph| subgraph.graph.outputs.iter().map(|(name, _)| name.clone()));
        let [first_outputs, outputs] = outputs.map(Vec::from_iter);
        if control.kind == ControlKind::If {
            let aliases_outputs = [first_outputs, outputs].concat();
            return Self {
                then_graph: first,
                else_graph: second,
                aliases_inputs,
                aliases_outputs,
                ..Self::default()
            };
        }
        // The body's name for an operand is listed after the condition's.
        let update = |(output, operand): (&String, usize)| {
            Some([output.clone(), aliases_inputs[operand].last()?.clone()])
        };
        let aliases_updates = outputs.iter().zip(control.carried()).filter_map(update).collect();
        let aliases_outputs = outputs[1..outputs.len() - 1].to_vec();
        Self {
            cond_graph: first,
            body_graph: second,
            aliases_inputs,
            aliases_updates,
            aliases_outputs,
            ..Self::default()
        }
    }
}

impl Step {
    fn new(
        compiled: &Compiled,
        tally: &Tally,
        timeline: &Timeline,
        [index, original]: [StepId; 2],
        with_vertices: bool,
    ) -> Self {
        let step = &compiled.plan.steps[index];
        let cost = &compiled.plan.costs[index];
        let span = &timeline.spans[index];
        let vertices = match &step.action {
            Action::Execute(set) if with_vertices => {
                let shares = set.shares(compiled.plan.target.chip(), tally.log.steps.get(&index));
                Some(set.vertices().iter().zip(shares).map(Vertex::new).collect())
            }
            _ => None,
        };
        Self {
            kind: step.action.kind(),
            name: step.action.name().into(),
            op: compiled.node_of_step(index).map(|node| node.name.clone()).unwrap_or_default(),
            operands: compiled.plan.moved_by(index).into_iter().map(String::from).collect(),
            exchanged_bytes: cost.exchanged_bytes,
            cycles: timeline.once(index).total(),
            compute_cycles: timeline.once(index).compute,
            start: span.start,
            ipus: span.ipus.into(),
            runs: span.runs,
            upstream_compute_cycles: cost.upstream_cycles,
            same_as: (original != index).then_some(original.index()),
            vertices,
        }
    }
}

impl Vertex {
    fn new((vertex, shares): (&tiles::Vertex, [usize; tiles::WORKERS])) -> Self {
        let members =
            vertex.codelet.members().into_iter().filter_map(|(name, member)| match member {
                tiles::Member::Count(count) => Some((name, Member::Count(count))),
                tiles::Member::Real(value) => Some((name, Member::Real(value))),
                tiles::Member::Table(table) => Some((name, Member::Table(table))),
                tiles::Member::Reals(values) => Some((name, Member::Reals(values))),
                _ => None,
            });
        let members = members.map(|(name, member)| (name.into(), member));
        Self {
            tile: vertex.tile,
            codelet: vertex.codelet.name(),
            fields: members.collect(),
            shares,
        }
    }
}
