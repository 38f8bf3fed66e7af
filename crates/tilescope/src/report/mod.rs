//! What a plan comes to, as plain data. `docs/report.md` describes each field.

use crate::{Lines, error};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use tilescope_core::diagnostic::{Diagnostic, Result};
use tilescope_core::graph::{Control, ControlKind, Dim, Graph, Node};
use tilescope_core::machine::{self, Action, Tally};
use tilescope_core::session::{Compiled, Session};

const VERSION: u32 = 1;

#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Report {
    pub version: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target: Option<Target>,
    pub ops: Vec<Op>,
    pub tensors: BTreeMap<String, Tensor>,
    pub steps: Vec<Step>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memory: Option<Memory>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cycles: Option<Cycles>,
    pub loops: Vec<Loop>,
    pub lines: Vec<Line>,
    pub printed: Vec<Printed>,
    pub decisions: Vec<Decision>,
    pub choices: crate::Choices,
    pub diagnostics: Vec<Message>,
}

/// The parts of a report that are large, and left out unless asked for.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Detail {
    /// The tensors whose mappings are wanted.
    pub mapping: Vec<String>,
    pub vertices: bool,
}

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Target {
    pub name: &'static str,
    pub ipus: u32,
    pub tiles_per_ipu: u32,
    pub bytes_per_tile: u64,
    pub clock_hertz: f64,
}

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Op {
    pub name: String,
    #[serde(rename = "type")]
    pub op_type: String,
    pub inputs: Vec<String>,
    pub outputs: Vec<String>,
    /// The subgraph that it is in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub graph: Option<String>,
    #[serde(flatten)]
    pub control: Option<Wiring>,
}

/// The subgraphs of a While or an If, and which value feeds which.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Wiring {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cond_graph: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub body_graph: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub then_graph: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub else_graph: Option<String>,
    /// For each of the op's inputs: the subgraph inputs that it feeds.
    pub aliases_inputs: Vec<Vec<String>>,
    /// An output of the body, and the input that it replaces after each trip.
    pub aliases_updates: Vec<[String; 2]>,
    /// The subgraph outputs that become the op's results. An If lists those of one side, then the other.
    pub aliases_outputs: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Loop {
    pub op: String,
    /// Over all the times that it is entered.
    pub trips: u64,
    pub trips_assumed: bool,
    pub cycles_per_trip: u64,
    pub first_step: usize,
    pub last_step: usize,
}

/// A line of C++, with the cycles that all workers of all tiles spent on it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Line {
    pub file: String,
    pub line: u32,
    pub worker_cycles: u64,
}

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Printed {
    pub step: usize,
    pub tile: u32,
    pub worker: usize,
    pub text: String,
}

#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
pub enum Size {
    Known(i64),
    Symbolic(String),
}

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Tensor {
    pub dtype: Option<&'static str>,
    pub shape: Option<Vec<Option<Size>>>,
    /// Rows of a tile, and where its elements begin and end in row-major order.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mapping: Option<Vec<[usize; 3]>>,
}

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Step {
    pub kind: &'static str,
    pub name: String,
    pub op: String,
    pub exchanged_bytes: u64,
    pub cycles: u64,
    pub compute_cycles: u64,
    /// How often it runs. Its other figures are for one time.
    pub runs: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub upstream_compute_cycles: Option<u64>,
    /// The earlier step whose plan and code this one shares.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub same_as: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub vertices: Option<Vec<Vertex>>,
}

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Vertex {
    pub tile: u32,
    pub codelet: String,
    pub fields: BTreeMap<String, Member>,
    /// How many elements each worker writes.
    pub shares: [usize; 6],
}

#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
#[non_exhaustive]
pub enum Member {
    Count(usize),
    Real(f64),
    Table(Vec<usize>),
    Reals(Vec<f64>),
}

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Memory {
    pub fits: bool,
    pub fullest_tile: u32,
    pub peak_bytes_per_tile: Vec<u64>,
    pub estimated_overhead_bytes_per_tile: Vec<u64>,
    pub peak_temporary_bytes: u64,
}

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Cycles {
    pub total: u64,
    pub compute: u64,
    pub exchange: u64,
    pub sync: u64,
    /// Whether trips and branches were assumed, and not counted in a run.
    pub assumed: bool,
}

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Decision {
    pub op: String,
    pub topic: &'static str,
    pub reason: String,
    /// The way that was taken, and then the next best.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub choices: Vec<Choice>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Choice {
    pub label: String,
    pub cycles: u64,
    pub temporary_bytes: u64,
    pub fits: bool,
}

impl From<&machine::Choice> for Choice {
    fn from(
        &machine::Choice { ref label, cycles, temporary_bytes, fits, .. }: &machine::Choice,
    ) -> Self {
        Self { label: label.clone(), cycles, temporary_bytes, fits }
    }
}

/// A [`Diagnostic`], placed by line and column.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Message {
    pub severity: &'static str,
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub op: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tile: Option<u32>,
    /// The C++ file that the line is in, if it is not in the model.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub column: Option<usize>,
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
        let mut report = Self::of_plan(compiled, &tally, detail)?;
        report.count(compiled, &tally);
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

    fn of_plan(compiled: &Compiled, tally: &Tally, detail: &Detail) -> Result<Self> {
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
        let subgraph = |index: usize, parent: usize| {
            graph.nodes[parent]
                .blocks
                .iter()
                .find(|block| block.nodes.contains(&index))
                .map(|block| block.name.clone())
        };
        let op = |(index, node): (usize, &Node)| Op {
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
                op: graph.nodes.get(choice.owner)?.name.clone(),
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
            ops: graph.nodes.iter().enumerate().map(op).collect(),
            steps: (0..plan.steps.len())
                .map(|index| Step::new(compiled, tally, index, detail.vertices))
                .collect(),
            memory: Some(Memory {
                fits: plan.fits(),
                fullest_tile: plan.memory.fullest_tile(),
                peak_bytes_per_tile: plan.memory.peak_bytes.clone(),
                estimated_overhead_bytes_per_tile: plan.memory.overhead_bytes.clone(),
                peak_temporary_bytes: plan.memory.peak_temporary_bytes,
            }),
            decisions: notes.chain(choices).collect(),
            choices: compiled.choices(),
            ..report
        })
    }

    /// Makes the cycles of a plan's report those of the trips and branches in a tally.
    fn count(&mut self, compiled: &Compiled, tally: &Tally) {
        let (plan, assumed) = (&compiled.plan, tally.is_assumed);
        let cycles @ machine::Cycles { compute, sync, exchange } = plan.cycles_for(tally);
        self.cycles = Some(Cycles { total: cycles.total(), compute, exchange, sync, assumed });
        for (index, step) in self.steps.iter_mut().enumerate() {
            let cycles = plan.step_cycles(index, tally);
            (step.runs, step.cycles, step.compute_cycles) =
                (tally.runs[index], cycles.total(), cycles.compute);
        }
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
            .map(|machine::Printed { step, tile, worker, text, .. }| Printed {
                step,
                tile,
                worker,
                text,
            })
            .collect();
        let row = |found: &machine::Loop| Loop {
            op: compiled.node_of_step(found.test).map(|node| node.name.clone()).unwrap_or_default(),
            trips: tally.trips(found),
            trips_assumed: assumed && found.count.is_none(),
            cycles_per_trip: plan.trip_cycles(found),
            first_step: found.begin,
            last_step: found.again,
        };
        self.loops = plan.loops().iter().map(row).collect();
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
    fn new(compiled: &Compiled, tally: &Tally, index: usize, with_vertices: bool) -> Self {
        let (step, cost) = (&compiled.plan.steps[index], &compiled.plan.costs[index]);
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
            exchanged_bytes: cost.exchanged_bytes,
            cycles: cost.cycles.total(),
            compute_cycles: cost.cycles.compute,
            runs: 1,
            upstream_compute_cycles: cost.upstream_cycles,
            same_as: Some(step.original).filter(|&original| original != index),
            vertices,
        }
    }
}

impl Vertex {
    fn new((vertex, shares): (&machine::Vertex, [usize; machine::WORKERS])) -> Self {
        let members =
            vertex.codelet.members().into_iter().filter_map(|(name, member)| match member {
                machine::Member::Count(count) => Some((name, Member::Count(count))),
                machine::Member::Real(value) => Some((name, Member::Real(value))),
                machine::Member::Table(table) => Some((name, Member::Table(table))),
                machine::Member::Reals(values) => Some((name, Member::Reals(values))),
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
