//! Proves a plan sound, by a method too plain to share the planners' mistakes.
//!
//! It keeps a record for every element of every variable, and walks the steps in order:
//!
//! - every element is mapped to exactly one tile that exists;
//! - within a step, no element is written twice, or written by one vertex and read by another;
//! - no element is read before it is written, or after it is marked undefined;
//! - no constant is written;
//! - a step touches only variables that are counted as live, and reads none that the engine has freed;
//! - each tile receives the bytes that the plan says.
//!
//! After a branch, an element is written only if both sides wrote it. A loop may make no trip, and
//! its body must also be sound on what an earlier trip left.

use super::{Action, ByStep, ComputeSet, Contents, Flow, Plan, StepId, VariableId, View};
use crate::prelude::*;
use alloc::collections::BTreeMap;

type Element = (VariableId, usize);

#[derive(Clone, Copy, PartialEq)]
enum State {
    Unwritten,
    Defined,
    MarkedUndefined,
    Freed,
}

/// For each variable. Copies share those that neither has changed.
type States = Vec<Arc<Vec<State>>>;

/// Keeps an element defined only if it is so in both, and says whether that changed any.
fn meet(states: &mut States, other: &States) -> bool {
    let mut changed = false;
    for (own, other) in states.iter_mut().zip(other).filter(|(own, other)| !Arc::ptr_eq(own, other))
    {
        for (own, &other) in Arc::make_mut(own).iter_mut().zip(other.iter()) {
            if *own == State::Defined && other != State::Defined {
                (*own, changed) = (other, true);
            }
        }
    }
    changed
}

/// Who reads a range. A copy reads as `Several` and writes as vertex 0, so the two always clash.
#[derive(Clone, Copy, PartialEq)]
enum Reader {
    Vertex(u32),
    Several,
}

struct Checker<'a> {
    plan: &'a Plan,
    states: States,
    /// For each variable written in this step, the vertex that writes each element.
    writers: BTreeMap<VariableId, Vec<Option<u32>>>,
}

pub fn check(plan: &Plan) -> Result<()> {
    check_mappings(plan)?;
    check_lives(plan)?;
    let mut dying = ByStep::from(vec![Vec::new(); plan.steps.len().max(1)]);
    for (id, life) in plan.memory.lives.iter().filter(|(_, life)| life.end < plan.steps.next_key())
    {
        dying[life.end - 1].push(id.index());
    }
    let states = plan.variables.iter().map(|variable| match variable.contents {
        Contents::Program => vec![State::Unwritten; variable.len],
        _ => vec![State::Defined; variable.len],
    });
    let mut checker =
        Checker { plan, states: states.map(Arc::new).collect(), writers: BTreeMap::new() };
    // The states at each open `Begin`, test, `If` or `Else`, and whether that test is sure to pass once.
    let mut saved = Vec::<(States, bool)>::new();
    let mut index = StepId::FIRST;
    while let Some(step) = plan.steps.get(index) {
        let name = step.action.name();
        let outcome = checker.step(&step.action).and_then(|()| check_traffic(plan, index));
        outcome.map_err(|fault| fault.about(format!("step {index} ({name})")))?;
        let (states, unopened) =
            (&mut checker.states, || error!("step {index} ({name}) ends what was not begun"));
        match step.action {
            Action::Flow(Flow::Begin | Flow::While { .. } | Flow::If { .. }) => {
                saved.push((states.clone(), false))
            }
            Action::Flow(Flow::Repeat { count, .. }) => saved.push((states.clone(), count > 0)),
            Action::Flow(Flow::Else { .. }) => {
                core::mem::swap(states, &mut saved.last_mut().ok_or_else(unopened)?.0)
            }
            Action::Flow(Flow::EndIf) => _ = meet(states, &saved.pop().ok_or_else(unopened)?.0),
            Action::Flow(Flow::Again { begin }) => {
                let ((at_test, is_sure), (mut at_begin, _)) =
                    saved.pop().zip(saved.pop()).ok_or_else(unopened)?;
                if meet(&mut at_begin, states) {
                    (*states, index) = (at_begin, index - begin);
                    continue;
                } else if !is_sure {
                    *states = at_test;
                }
            }
            _ => {}
        }
        for &variable in &dying[index] {
            checker.states[variable] = vec![State::Freed; plan.variables[variable].len].into();
        }
        index = index + 1;
    }
    let mut outputs = plan.outputs.iter();
    outputs
        .try_for_each(|view| checker.read(&elements(view), Reader::Several))
        .map_err(|fault| fault.about("an output"))
}

fn check_mappings(plan: &Plan) -> Result<()> {
    for variable in &plan.variables {
        let (name, len, mut mapped) = (&variable.name, variable.len, 0);
        for interval in variable.mapping.intervals() {
            let tile = interval.tile;
            ensure!(
                tile < plan.target.tiles(),
                "`{name}` is mapped to tile {tile}, which does not exist"
            );
            mapped += interval.range().len();
        }
        ensure!(mapped == len, "`{name}` has {len} elements, but {mapped} are mapped");
    }
    Ok(())
}

fn check_lives(plan: &Plan) -> Result<()> {
    let mut lives = vec![Vec::new(); plan.variables.len()];
    plan.memory.lives.iter().for_each(|(id, life)| lives[id.index()].push(life));
    let touched = plan
        .steps
        .iter_enumerated()
        .flat_map(|(index, step)| step.action.views().into_iter().map(move |view| (index, view)));
    let last = plan.steps.last_key().unwrap_or_default();
    for (step, view) in touched.chain(plan.outputs.iter().map(|view| (last, view))) {
        for variable in view.blocks().iter().map(|block| block.variable.index()) {
            let name = &plan.variables[variable].name;
            let is_live = lives[variable].iter().any(|life| life.contains(&step));
            ensure!(is_live, "`{name}` is used in step {step}, but is not live then");
        }
    }
    Ok(())
}

/// A tile receives each foreign element of an operand once, and sends home each that it writes.
fn check_traffic(plan: &Plan, step: StepId) -> Result<()> {
    let action = &plan.steps[step].action;
    let mut homes = vec![Vec::new(); plan.variables.len()];
    for block in action.views().into_iter().flat_map(View::blocks) {
        let homes = &mut homes[block.variable.index()];
        for interval in plan.variables[block.variable.index()].mapping.intervals() {
            homes.resize(homes.len().max(interval.end), interval.tile);
        }
    }
    let home = |(variable, offset): Element| homes[variable.index()][offset];
    let operands: Vec<_> = action.views().into_iter().map(elements).collect();
    // For each operand, tile and direction: the positions that are used.
    let mut uses = BTreeMap::<(usize, u32, bool), Vec<Range<usize>>>::new();
    let mut note = |key, range| uses.entry(key).or_default().push(range);
    match action {
        Action::Copy { .. } => {
            let mut start = 0;
            for run in operands[1].chunk_by(|&a, &b| home(a) == home(b)) {
                note((0, home(run[0]), false), start..start + run.len());
                start += run.len();
            }
        }
        Action::Execute(set) => {
            for (tile, (access, operand, range)) in set
                .vertices()
                .iter()
                .flat_map(|vertex| vertex.edges().map(|edge| (vertex.tile, edge)))
            {
                for outward in [false, true]
                    .into_iter()
                    .filter(|&outward| if outward { access.writes() } else { access.reads() })
                {
                    note((operand, tile, outward), range.clone());
                }
            }
        }
        Action::Flow(flow) => flow
            .predicate()
            .into_iter()
            .flat_map(|predicate| predicate.tiles.clone())
            .for_each(|tile| note((0, tile, false), 0..1)),
        Action::WriteUndef(_) => {}
    }
    let mut received = vec![0; plan.target.tiles() as usize];
    let mut last_use: Vec<_> = homes.iter().map(|homes| vec![0_u32; homes.len()]).collect();
    for (number, ((operand, tile, outward), ranges)) in (1..).zip(uses) {
        for &element in ranges.into_iter().flat_map(|range| &operands[operand][range]) {
            let is_new =
                core::mem::replace(&mut last_use[element.0.index()][element.1], number) != number;
            if is_new && home(element) != tile {
                let receiver = if outward { home(element) } else { tile };
                received[receiver as usize] +=
                    plan.variables[element.0.index()].dtype.size() as u64;
            }
        }
    }
    for (tile, bytes) in (0..).zip(received) {
        let said = plan.load(step, tile).received;
        ensure!(said == bytes, "tile {tile} receives {bytes} bytes, but the plan says {said}");
    }
    Ok(())
}

fn elements(view: &View) -> Vec<Element> {
    let mut elements = vec![(VariableId(0), 0); view.len()];
    for block in view.blocks() {
        block.for_each_element(|position, address| elements[position] = (block.variable, address));
    }
    elements
}

impl Checker<'_> {
    fn step(&mut self, action: &Action) -> Result<()> {
        match action {
            Action::Copy { source, target, .. } => {
                let (from, to) = (source.ty(), target.ty());
                ensure!(
                    from.dtype == to.dtype && source.len() == target.len(),
                    "{from} is copied to {to}"
                );
                self.write(&elements(target), 0)?;
                self.read(&elements(source), Reader::Several)?;
            }
            Action::Execute(set) => self.compute_set(set)?,
            Action::WriteUndef(view) => {
                for (variable, offset) in elements(view) {
                    Arc::make_mut(&mut self.states[variable.index()])[offset] =
                        State::MarkedUndefined;
                }
            }
            Action::Flow(flow) => {
                for view in flow.predicate().iter().map(|predicate| &predicate.view) {
                    ensure!(
                        view.len() == 1 && view.dtype() == crate::numeric::DType::Bool,
                        "its predicate is {}, not one bool",
                        view.ty()
                    );
                    self.read(&elements(view), Reader::Several)?;
                }
            }
        }
        for (variable, writers) in core::mem::take(&mut self.writers) {
            let states = Arc::make_mut(&mut self.states[variable.index()]).iter_mut().zip(writers);
            states
                .filter(|(_, writer)| writer.is_some())
                .for_each(|(state, _)| *state = State::Defined);
        }
        Ok(())
    }

    fn compute_set(&mut self, set: &ComputeSet) -> Result<()> {
        let operands: Vec<_> = set.operands().iter().map(elements).collect();
        let mut reads = BTreeMap::new();
        for (index, vertex) in (0..).zip(set.vertices()) {
            let (have, need) = (vertex.edge_count(), vertex.codelet.fields().len());
            ensure!(have == need, "vertex {index} has {have} of its {need} fields connected");
            for (access, operand, range) in vertex.edges() {
                let field = operands.get(operand).and_then(|all| all.get(range.clone()));
                let field =
                    field.ok_or_else(|| error!("vertex {index} reaches outside an operand"))?;
                if access.writes() {
                    self.write(field, index).map_err(|fault| fault.on_tile(vertex.tile))?;
                }
                if access.reads() {
                    (reads.entry((operand, range.start, range.end)))
                        .and_modify(|reader| *reader = Reader::Several)
                        .or_insert(Reader::Vertex(index));
                }
            }
        }
        reads.into_iter().try_for_each(|((operand, begin, end), reader)| {
            self.read(&operands[operand][begin..end], reader)
        })
    }

    fn describe(&self, (variable, offset): Element) -> String {
        format!("element {offset} of `{}`", self.plan.variables[variable.index()].name)
    }

    fn write(&mut self, elements: &[Element], vertex: u32) -> Result<()> {
        for &element in elements {
            let variable = &self.plan.variables[element.0.index()];
            let is_constant = matches!(variable.contents, Contents::Constant(..));
            ensure!(!is_constant, "{} is a constant, but is written", self.describe(element));
            let writers = self.writers.entry(element.0).or_insert_with(|| vec![None; variable.len]);
            let earlier = writers[element.1].replace(vertex);
            ensure!(earlier.is_none(), "{} is written twice", self.describe(element));
        }
        Ok(())
    }

    fn read(&self, elements: &[Element], reader: Reader) -> Result<()> {
        for &element in elements {
            let writer = self.writers.get(&element.0).and_then(|writers| writers[element.1]);
            let fault = match self.states[element.0.index()][element.1] {
                _ if writer.is_some_and(|writer| Reader::Vertex(writer) != reader) => {
                    "while something else writes it"
                }
                State::Unwritten => "before it is written",
                State::MarkedUndefined => "after it is marked undefined",
                State::Freed => "after its life has ended",
                State::Defined => continue,
            };
            return Err(error!("{} is read {fault}", self.describe(element)));
        }
        Ok(())
    }
}
