//! What is worked out once for a plan, and shared by all its runs: packed constants, and strided moves.

use super::dispatch::{Turn, turns};
use super::pattern::{Block, Pattern};
use super::store::Route;
use super::{
    Access, Action, ByStep, ComputeSet, Contents, Plan, Resident, StepCost, Variable, VariableId,
    View,
};

use crate::limits;
use crate::numeric::{Array, Buffer};
use crate::prelude::*;

/// What follows from a compute set's vertices alone, and so is shared by the steps that have one code.
#[derive(Default)]
pub(super) struct Wiring {
    pub turns: Vec<Turn>,
    /// Whether the engine looks for overflow in what the vertices write.
    pub is_watched: bool,
    /// For each operand.
    written: Vec<Vec<Range<usize>>>,
    is_read: Vec<bool>,
}

impl Wiring {
    fn of(set: &ComputeSet) -> Self {
        let mut is_read = vec![set.is_traced(); set.operands().len()];
        for (access, operand, _) in set.vertices().iter().flat_map(|vertex| vertex.edges()) {
            is_read[operand] |= access.reads();
        }
        Self {
            turns: turns(set),
            is_watched: set.vertices().first().is_some_and(|first| first.codelet.needs_watching()),
            written: set.ranges(set.vertices(), Access::writes),
            is_read,
        }
    }
}

#[derive(Default)]
pub(super) struct Moves {
    /// For a compute set: one for each operand.
    pub routes: Vec<Route>,
    pub wiring: Arc<Wiring>,
    /// For a copy: each with the variable that it writes.
    pub copies: Vec<(VariableId, Block)>,
    /// For a copy of all of an input to all of a variable: the two. They share a buffer until one is written.
    pub loan: Option<[VariableId; 2]>,
    /// How long the step keeps the host busy, in units of about a third of a nanosecond.
    pub work: u64,
}

#[derive(Clone)]
pub struct Prepared {
    /// For each variable, in its memory order. Only those of constants and of fresh state are not empty.
    pub(super) buffers: Vec<Arc<Buffer>>,
    pub(super) moves: Arc<ByStep<Moves>>,
}

impl Prepared {
    pub fn new(plan: &Plan) -> Result<Self> {
        Self::sharing(plan, &mut Resident::default())
    }

    /// Takes the weights that another plan has packed alike, and leaves its own for the next.
    pub fn sharing(plan: &Plan, resident: &mut Resident) -> Result<Self> {
        limits::require_host_room("running this plan", plan.memory.peak_host_bytes)?;
        let empty = Arc::<Buffer>::default();
        let buffer = |(id, variable): (u32, &Variable)| match &variable.contents {
            Contents::Constant(..) if let Some(buffer) = resident.find(variable) => Ok(buffer),
            Contents::Constant(weight, view) => {
                let values = weight
                    .read()
                    .and_then(|values| Buffer::require_room(values.ty().bytes()).map(|()| values));
                let values = values
                    .map_err(|fault| fault.about(format!("the constant `{}`", variable.name)))?;
                let buffer = packed(&values, view, VariableId(id));
                resident.keep(variable, &buffer);
                Ok(buffer)
            }
            Contents::State => Buffer::try_zeroed(variable.bytes() as usize)
                .map(Arc::new)
                .map_err(|fault| fault.about(format!("the state `{}`", variable.name))),
            _ => Ok(empty.clone()),
        };
        let buffers = (0..).zip(&plan.variables).map(buffer).collect::<Result<_>>()?;

        let mut wirings = hashbrown::HashMap::<_, Arc<Wiring>>::new();
        let moves = plan.steps.iter().zip(&plan.costs).map(|(step, cost)| match &step.action {
            Action::Execute(set) => {
                let wiring = wirings.entry(step.code).or_insert_with(|| Wiring::of(set).into());
                let routes = routes(set, wiring);
                Moves {
                    work: host_work(set, &routes, cost),
                    routes,
                    wiring: Arc::clone(wiring),
                    ..Moves::default()
                }
            }
            Action::Copy { source, target, .. } => {
                let work = target.ty().bytes() as u64 / 2;
                let loan = loan(source, target, &plan.variables);
                Moves { copies: copies(source, target), loan, work, ..Moves::default() }
            }

            _ => Moves::default(),
        });
        Ok(Self { buffers, moves: Arc::new(moves.collect()) })
    }
}

/// The buffer of a variable into which `values` are written through `view`.
pub(super) fn packed(values: &Array, view: &View, variable: VariableId) -> Arc<Buffer> {
    let order = view.pattern().within(variable).inverse();
    let in_order = |views: &[View]| views[0].reorder(&order);
    View::of_arrays(core::slice::from_ref(values), in_order).buffer().clone()
}

/// The tiles' cycles follow what vertices really touch, which may be little of what they are connected to.
fn host_work(set: &ComputeSet, routes: &[Route], cost: &StepCost) -> u64 {
    // The chip's slowest functions are not so slow on the host.
    const MOST_CYCLES_A_BYTE: u64 = 16;
    const VERTEX_CYCLES: u64 = 256;
    let bytes = |view: &View| view.ty().bytes() as u64;
    let cycles: u64 = cost.loads.iter().map(|load| load.compute_cycles).sum();
    let connected: u64 = set.operands().iter().map(bytes).sum();
    let most = MOST_CYCLES_A_BYTE * connected + VERTEX_CYCLES * set.vertices().len() as u64;
    let staged = set
        .operands()
        .iter()
        .zip(routes)
        .filter(|(_, route)| matches!(route, Route::Staged { .. }));
    cycles.min(most) + staged.map(|(view, _)| bytes(view) / 2).sum::<u64>()
}

fn loan(source: &View, target: &View, variables: &[Variable]) -> Option<[VariableId; 2]> {
    let whole = |view: &View| {
        let id = view.pattern().as_run()?.variable;
        (variables[id.index()].len == view.len()).then_some(id)
    };
    let input =
        whole(source).filter(|id| matches!(variables[id.index()].contents, Contents::Input(..)));
    Some([input?, whole(target)?])
}

fn copies(source: &View, target: &View) -> Vec<(VariableId, Block)> {
    let (mut copies, mut found) = (Vec::new(), Vec::new());
    for part in target.blocks().iter().flat_map(Block::inverse) {
        source.pattern().look_up(&part, &mut found);
        copies.extend(found.drain(..).map(|block| (part.variable, block)));
    }
    copies
}

fn routes(set: &ComputeSet, Wiring { written, is_read, .. }: &Wiring) -> Vec<Route> {
    let operands = set.operands();
    let route = |(index, operand): (usize, &View)| {
        let is_written = !written[index].is_empty();
        let clashes = |other: usize, id| {
            other != index
                && (is_written || !written[other].is_empty())
                && operands[other].blocks().iter().any(|block| block.variable == id)
        };
        let run = operand.pattern().as_run();
        if let Some(run) =
            run.filter(|run| !(0..operands.len()).any(|other| clashes(other, run.variable)))
        {
            let start = run.address as usize * operand.dtype().size();
            return Route::Direct { variable: run.variable, start, is_written };
        }
        let run =
            |range: &Range<usize>| Block::run(VariableId(0), range.start, range.start, range.len());
        let places = written[index].iter().map(run).collect::<Pattern>().then(operand.pattern());
        let scatter = places.blocks().iter().flat_map(Block::inverse).collect();
        Route::Staged { is_gathered: is_read[index], scatter }
    };
    operands.iter().enumerate().map(route).collect()
}
