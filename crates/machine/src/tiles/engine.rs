//! Executes a plan, step by step, returning to its caller between pieces of work.

use super::dispatch::Dispatch;
use super::pattern::Block;
use super::prepared::{Moves, packed};
use super::store::{Staged, Store};
use super::trips::Trips;
use super::{
    Action, ByStep, Contents, Flow, Loop, Plan, Prepared, Resident, Spare, StepId, Tally,
    VariableId, View,
};
use crate::numeric::{Array, Buffer, Overflow};
use crate::prelude::*;
use hashbrown::HashSet;

/// What a step costs the host besides its bytes, counted as bytes.
const STEP_WORK: u64 = 1024;
/// Within a loop, a dead buffer smaller than this is kept for the next trip.
const LEAST_FREED_IN_LOOP: usize = 1 << 16;

/// One execution of a plan.
pub struct Run {
    plan: Arc<Plan>,
    moves: Arc<ByStep<Moves>>,
    overflow: Overflow,
    seed: Option<u64>,
    is_unbatched: bool,
    store: Store,
    /// The variables whose lives end with each step.
    dying: ByStep<Vec<VariableId>>,
    /// Those that were lent an input's buffer, which is the caller's and so never spare.
    borrowers: HashSet<VariableId>,
    step: StepId,
    /// The steps that were last taken or skipped, whose dying variables are still to be freed.
    passed: Range<StepId>,
    trips: Trips,
    clock: u64,
    next_turn: usize,
    staged: Vec<Staged>,
    scratch: Vec<f32>,
}

impl Run {
    /// `inputs` must have the types that the plan was made for.
    pub fn new(plan: Arc<Plan>, prepared: &Prepared, inputs: &[Array], overflow: Overflow) -> Self {
        let Prepared { mut buffers, moves } = prepared.clone();
        for (id, variable) in (0..).zip(&plan.variables) {
            if let Contents::Input(input, view) = &variable.contents {
                buffers[id as usize] = packed(&inputs[*input], view, VariableId(id));
            }
        }
        let mut dying = ByStep::from(vec![Vec::new(); plan.steps.len().max(1)]);
        let mut is_brief = vec![false; buffers.len()];
        for (id, life) in &plan.memory.lives {
            is_brief[id.index()] = life.end - life.start <= 2 && life.end < plan.steps.next_key();
            if !matches!(plan.variables[id.index()].contents, Contents::State) {
                dying[life.end - 1].push(*id);
            }
        }
        let (staged, scratch, spare) = Default::default();
        let (trips, store) = (Trips::new(plan.steps.len()), Store { buffers, spare, is_brief });
        Self {
            plan,
            moves,
            overflow,
            seed: None,
            is_unbatched: false,
            store,
            dying,
            borrowers: HashSet::new(),
            step: StepId::FIRST,
            passed: Range::default(),
            trips,
            clock: 0,
            next_turn: 0,
            staged,
            scratch,
        }
    }

    /// Before the first step: takes up the state that earlier runs have left.
    pub fn recall(&mut self, resident: &Resident) {
        for (variable, buffer) in self.plan.variables.iter().zip(&mut self.store.buffers) {
            if let Contents::State = variable.contents
                && let Some(kept) = resident.find(variable)
            {
                *buffer = kept;
            }
        }
    }

    /// After the last step: leaves its state for later runs. A run that fails thus changes none.
    pub fn commit(&self, resident: &mut Resident) {
        for (variable, buffer) in self.plan.variables.iter().zip(&self.store.buffers) {
            if let Contents::State = variable.contents {
                resident.keep(variable, buffer);
            }
        }
    }

    /// Stops a loop that is about to make more trips than this. With none, a default applies.
    pub fn limit_trips(&mut self, limit: Option<u64>) {
        self.trips.limit = limit;
    }

    /// With a seed, results are rounded to float16 stochastically.
    pub fn seed_rounding(&mut self, seed: Option<u64>) {
        self.seed = seed;
    }

    /// Runs each vertex by a call of its own. Tests compare that with the usual batches.
    pub fn forbid_batches(&mut self) {
        self.is_unbatched = true;
    }

    /// Its spare buffers, which one run can hand on to the next.
    pub fn spare(&mut self) -> &mut Spare {
        &mut self.store.spare
    }

    /// How often each step has been completed so far.
    pub fn tally(&self) -> &Tally {
        &self.trips.tally
    }

    /// The estimated cycles of the steps so far.
    pub fn clock(&self) -> u64 {
        self.clock
    }

    /// The number of the step that is under way, or next.
    pub fn next_step(&self) -> StepId {
        self.step
    }

    pub fn is_done(&self) -> bool {
        self.step == self.plan.steps.next_key()
    }

    /// Works until a step ends or `budget` is spent, and deducts what it did: about one for each
    /// byte that vertices are connected to or that is copied.
    pub fn advance(&mut self, budget: &mut u64) -> Result<()> {
        *budget = budget.saturating_sub(STEP_WORK);
        self.work(budget)
    }

    fn work(&mut self, budget: &mut u64) -> Result<()> {
        let (plan, moves) = (self.plan.clone(), self.moves.clone());
        let Some((step, moves)) = plan.steps.get(self.step).zip(moves.get(self.step)) else {
            return Ok(());
        };
        if self.next_turn == 0 {
            // Freed only now, so that the last step's results could still be read in between.
            StepId::each(core::mem::take(&mut self.passed)).for_each(|last| self.free_after(last));
        }
        let mut next = self.step + 1;
        match &step.action {
            Action::Copy { .. } if let Some([input, variable]) = moves.loan => {
                self.store.buffers[variable.index()] = self.store.buffers[input.index()].clone();
                self.borrowers.insert(variable);
            }
            Action::Copy { source, target, .. } => {
                [source, target].iter().try_for_each(|view| self.store.allocate(&plan, view))?;
                self.store.copy(&moves.copies, source.dtype().size());
                *budget = budget.saturating_sub(target.ty().bytes() as u64);
            }
            Action::Execute(set) => {
                if self.staged.is_empty() {
                    set.operands().iter().try_for_each(|view| self.store.allocate(&plan, view))?;
                    self.store.stage(set, &moves.routes, &mut self.staged)?;
                }
                let Tally { runs, log, .. } = &mut self.trips.tally;
                let serial = runs[self.step] << 20 | self.step.index() as u64;
                let dispatch = Dispatch {
                    set,
                    step: self.step,
                    serial,
                    overflow: self.overflow,
                    seed: self.seed,
                    is_watched: moves.wiring.is_watched,
                    is_unbatched: self.is_unbatched,
                };
                for turn in &moves.wiring.turns[self.next_turn..] {
                    dispatch.run(turn, &mut self.staged, &mut self.scratch, log, budget)?;
                    self.next_turn += 1;
                    if *budget == 0 && self.next_turn < moves.wiring.turns.len() {
                        return Ok(());
                    }
                }
                self.store.unstage(set, &moves.routes, &mut self.staged);
                self.trips.tally.log.finish_step(self.step);
            }
            Action::WriteUndef(_) => {}
            Action::Flow(flow) => {
                let place = flow.predicate().and_then(|predicate| predicate.view.blocks().first());
                let byte = place.and_then(|block| {
                    self.store.buffers[block.variable.index()].get(block.address as usize)
                });
                next = self.trips.follow(flow, self.step, byte.is_some_and(|&byte| byte != 0))?;
                if let (Flow::While { .. } | Flow::Repeat { .. }, false) =
                    (flow, self.trips.is_in_loop())
                {
                    self.passed = Loop::tested_at(&plan.steps, self.step)
                        .map_or(StepId::FIRST, |left| left.begin)
                        ..next;
                }
            }
        }
        let counted = self.trips.tally.log.steps.get(&self.step);
        let cycles = plan.costs[self.step].cycles_as(counted);
        self.clock = self.clock.wrapping_add(cycles);
        let counted: u64 = counted.map_or(0, |traced| traced.tile_cycles.values().sum());
        self.trips.note_work(STEP_WORK + moves.work + counted);
        self.trips.tally.runs[self.step] += 1;
        if self.passed.is_empty() {
            self.passed = self.step..next;
        }
        (self.step, self.next_turn) = (next, 0);
        Ok(())
    }

    /// Runs to the end, and returns the plan's outputs.
    pub fn finish(&mut self) -> Result<Vec<Array>> {
        while !self.is_done() {
            self.advance(&mut { u64::MAX })?;
        }
        let mut outputs = Vec::new();
        for view in &self.plan.outputs {
            if view.pattern().as_run().is_none() {
                let name = view
                    .blocks()
                    .first()
                    .map_or("", |block| &self.plan.variables[block.variable.index()].name);
                Buffer::require_room(view.ty().bytes())
                    .map_err(|fault| fault.about(format!("an output made of `{name}`")))?;
            }
            outputs.push(self.store.read(&self.plan, view));
        }
        self.free_after(self.dying.next_key() - 1);
        Ok(outputs)
    }

    fn free_after(&mut self, step: StepId) {
        let least = if self.trips.is_in_loop() { LEAST_FREED_IN_LOOP } else { 1 };
        for &id in &self.dying[step] {
            if self.store.buffers[id.index()].len() < least {
                continue;
            }
            let buffer = core::mem::take(&mut self.store.buffers[id.index()]);
            if let Contents::Program = self.plan.variables[id.index()].contents
                && !self.borrowers.contains(&id)
            {
                self.store.spare.give(buffer, self.plan.memory.peak_temporary_bytes);
            }
        }
    }

    /// A view's values between two steps. Elements that are not live hold anything.
    pub fn read(&mut self, view: &View) -> Array {
        self.store.read(&self.plan, view)
    }

    /// Replaces a view's values between two steps. They must have its type.
    pub fn write(&mut self, view: &View, values: &Array) {
        self.store.revive(&self.plan, view);
        let blocks: Vec<_> = view.blocks().iter().flat_map(Block::inverse).collect();
        self.store.scatter(&blocks, view.dtype().size(), values.bytes());
    }
}
