use super::pattern::Pattern;
use super::{
    Action, ByStep, Code, ComputeSet, Contents, Decision, Mapping, Memo, NodeChoice, NodeId, Step,
    StepCost, StepId, Target, Variable, VariableId, View, parallel,
};
use crate::numeric::{Array, DType, TensorType, Weight};
use crate::prelude::*;
use alloc::collections::BTreeMap;
use alloc::rc::Rc;
use core::any::Any;

/// Collects variables and the program over them, as Poplar's `Graph` does.
pub struct Builder {
    pub(super) target: Target,
    pub(super) variables: Vec<Variable>,
    pub(super) steps: ByStep<Step>,
    /// How many different codes there have been.
    codes: usize,
    pub(super) decisions: Vec<Decision>,
    /// Variables that have no storage, and where their elements really are.
    aliases: BTreeMap<VariableId, Pattern>,
    /// What planners have chosen, so that an operand's layout and its op's steps follow one choice.
    chosen: Memo,
    #[doc(hidden)]
    pub rankings: Memo,
    /// Labels whatever is added from now on.
    #[doc(hidden)]
    pub owner: Option<NodeId>,
    /// What has been chosen for the op that is being planned.
    #[doc(hidden)]
    pub choice: NodeChoice,
    /// The first operand of the op that is asked for a layout, if that has its place already.
    #[doc(hidden)]
    pub first_operand: Option<View>,
    /// A product may leave the IPUs beyond these idle, as these have room for the whole program.
    #[doc(hidden)]
    pub enough_ipus: u32,
    /// The tiles that planners may use.
    pub tiles: Range<u32>,
}

impl Builder {
    #[doc(hidden)]
    pub fn new(target: Target) -> Self {
        Self {
            target,
            variables: Vec::new(),
            steps: ByStep::new(),
            codes: 0,
            decisions: Vec::new(),
            aliases: BTreeMap::new(),
            chosen: Memo::default(),
            rankings: Memo::default(),
            choice: NodeChoice::default(),
            first_operand: None,
            owner: None,
            enough_ipus: target.ipus(),
            tiles: 0..target.tiles(),
        }
    }

    pub fn target(&self) -> &Target {
        &self.target
    }

    pub fn variables(&self) -> &[Variable] {
        &self.variables
    }

    #[doc(hidden)]
    pub fn next_step(&self) -> StepId {
        self.steps.next_key()
    }

    /// The usable tiles, IPU by IPU.
    #[doc(hidden)]
    pub fn tiles_by_ipu(&self) -> Vec<Range<u32>> {
        let each = self.target.tiles_per_ipu();
        let on =
            |ipu: u32| (ipu * each).max(self.tiles.start)..((ipu + 1) * each).min(self.tiles.end);
        (0..self.target.ipus()).map(on).filter(|tiles| !tiles.is_empty()).collect()
    }

    #[doc(hidden)]
    pub fn variable(&mut self, name: &str, ty: TensorType, mapping: Mapping) -> View {
        let id = VariableId(self.variables.len() as u32);
        self.variables.push(Variable {
            name: name.into(),
            dtype: ty.dtype,
            len: ty.elements(),
            mapping,
            contents: Contents::Program,
            owner: self.owner,
        });
        View::whole(id, ty)
    }

    /// A new variable seen through `order`, which takes each of its offsets to a position.
    #[doc(hidden)]
    pub fn packed_variable(
        &mut self,
        name: &str,
        ty: TensorType,
        order: &Pattern,
        mapping: Mapping,
    ) -> View {
        let variable = self.variable(name, ty.clone(), mapping);
        View::new(ty, order.inverse().then(variable.pattern()))
    }

    /// A new variable with the shape, tiles and memory order of a view that repeats no element.
    pub fn variable_like(&mut self, name: &str, dtype: DType, like: &View) -> View {
        let packing = like.packing(&self.variables);
        self.packed_variable(
            name,
            TensorType::new(dtype, like.shape()),
            &packing.order,
            packing.mapping,
        )
    }

    /// Has the host write an input into a view of whole, new variables.
    #[doc(hidden)]
    pub fn set_input(&mut self, view: &View, input: usize) {
        self.set_contents(view, &Contents::Input(input, view.clone()));
    }

    /// Gives values to a view of whole, new variables, which may then not be written.
    pub fn set_constant(&mut self, view: &View, values: Array) {
        self.set_weight(view, values.into());
    }

    #[doc(hidden)]
    pub fn set_weight(&mut self, view: &View, weight: Weight) {
        self.set_contents(view, &Contents::Constant(weight, view.clone()));
    }

    fn set_contents(&mut self, view: &View, contents: &Contents) {
        for block in view.blocks() {
            self.variables[block.variable.index()].contents = contents.clone();
        }
    }

    /// A constant on the first usable tile.
    pub fn constant(&mut self, name: &str, values: Array) -> View {
        let mapping = [(self.tiles.start, values.len())].into_iter().collect();
        let view = self.variable(name, values.ty().clone(), mapping);
        self.set_constant(&view, values);
        view
    }

    /// Makes a view of one whole, new variable stand for another view. Planners still see the
    /// variable's layout, but the steps that they add are connected to the other view's elements.
    #[doc(hidden)]
    pub fn alias(&mut self, stand_in: &View, real: &View) {
        let real = self.resolve(real).reorder(&stand_in.pattern().inverse());
        self.aliases.extend(
            stand_in.blocks().first().map(|block| (block.variable, real.pattern().clone())),
        );
    }

    /// The elements that a view really is.
    #[doc(hidden)]
    pub fn resolve(&self, view: &View) -> View {
        let mut blocks = Vec::new();
        for block in view.blocks() {
            match self.aliases.get(&block.variable) {
                Some(real) => real.look_up(block, &mut blocks),
                None => blocks.push(block.clone()),
            }
        }
        View::new(view.ty().clone(), blocks.into_iter().collect())
    }

    pub(super) fn push(&mut self, action: Action) {
        let action = if self.aliases.is_empty() {
            action
        } else {
            action.with_views(|view| self.resolve(view))
        };
        let code = self.new_code();
        self.add_step(action, code);
    }

    pub(super) fn new_code(&mut self) -> Code {
        self.codes += 1;
        Code(self.codes)
    }

    /// A program that is built with no graph belongs to node 0.
    pub(super) fn add_step(&mut self, action: Action, code: Code) {
        self.steps.push(Step { action, owner: self.owner.unwrap_or_default(), code });
    }

    pub fn execute(&mut self, set: ComputeSet) {
        if !set.vertices().is_empty() {
            self.push(Action::Execute(set));
        }
    }

    /// Says that a view's values will not be read again.
    #[doc(hidden)]
    pub fn write_undef(&mut self, view: &View) {
        if !view.is_empty() {
            self.push(Action::WriteUndef(view.clone()));
        }
    }

    /// Adds a copy, and records why it is needed.
    pub fn copy(&mut self, name: &str, source: &View, target: &View, reason: impl Into<String>) {
        self.copy_quietly(name, source, target);
        self.decide("copy", reason);
    }

    /// Adds one of several copies that share a reason.
    #[doc(hidden)]
    pub fn copy_quietly(&mut self, name: &str, source: &View, target: &View) {
        if !target.is_empty() {
            self.push(Action::Copy {
                name: name.into(),
                source: source.clone(),
                target: target.clone(),
            });
        }
    }

    /// Whether two views of one shape have their elements on the same tiles, in the same order.
    #[doc(hidden)]
    pub fn lie_alike(&self, a: &View, b: &View) -> bool {
        let [a, b] = [a, b].map(|view| view.packing(&self.variables));
        let unnamed = |order: &Pattern| order.with_variables(|_| Default::default());
        a.mapping == b.mapping && unnamed(&a.order) == unnamed(&b.order)
    }

    pub fn decide(&mut self, topic: &'static str, reason: impl Into<String>) {
        let (choices, taken, candidates) = Default::default();
        let reason = reason.into();
        self.decisions.push(Decision {
            owner: self.owner,
            topic,
            reason,
            choices,
            taken,
            candidates,
        });
    }

    /// The first of `count` tiles for work on a view: where that starts, if they fit from there on.
    pub(crate) fn first_tile_for(&self, view: &View, count: usize) -> u32 {
        let mappings =
            view.blocks().iter().map(|block| &self.variables[block.variable.index()].mapping);
        let first = mappings.map(|mapping| mapping.tiles().start).min().unwrap_or(0);
        let fits = first >= self.tiles.start && first as usize + count <= self.tiles.end as usize;
        if fits { first } else { self.tiles.start }
    }

    /// For each way: the cycles of the steps that a planner adds, which are then taken back.
    pub(crate) fn cycles_of<T>(
        &mut self,
        ways: &[T],
        mut planner: impl FnMut(&mut Self, &T) -> Result<()>,
    ) -> Result<Vec<u64>> {
        let variables = self.variables.len();
        let decisions = self.decisions.len();
        let steps = self.next_step();
        let plan = |way| {
            let outcome = planner(self, way);
            let added = self.steps.split_off(steps);
            outcome.map(|()| added)
        };
        let programs: Result<Vec<_>> = ways.iter().map(plan).collect();
        let totals = programs.map(|programs| self.total_cycles(&programs));
        self.variables.truncate(variables);
        self.decisions.truncate(decisions);
        totals
    }

    fn total_cycles(&self, programs: &[ByStep<Step>]) -> Vec<u64> {
        let Self { variables, target, .. } = self;
        let cycles =
            |step: &&Step| StepCost::derive(&step.action, variables, target).cycles.total();
        let steps: Vec<_> = programs.iter().flatten().collect();
        let mut cycles = parallel::map(&steps, self.tiles.len(), cycles).into_iter();
        programs.iter().map(|own| cycles.by_ref().take(own.len()).sum()).collect()
    }

    /// Calls `choose` only the first time that a planner meets these sizes.
    pub(crate) fn choose_once<T: Any>(
        &mut self,
        sizes: &[i64],
        dtype: DType,
        choose: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<Rc<T>> {
        let problem = (sizes.to_vec(), dtype, self.tiles.len(), self.choice.clone());
        self.chosen.clone().once(problem, || choose(self))
    }

    /// Likewise for what depends neither on the split that is asked for, nor on where operands lie.
    pub(crate) fn rank_once<T: Any>(
        &self,
        sizes: &[i64],
        dtype: DType,
        rank: impl FnOnce() -> T,
    ) -> Result<Rc<T>> {
        let choice = NodeChoice { split: None, ..self.choice.clone() };
        self.rankings.once((sizes.to_vec(), dtype, self.tiles.len(), choice), || Ok(rank()))
    }

    /// Gives the decision, for the caller to add what it compared.
    pub(crate) fn decide_strategy(&mut self, taken: NodeChoice, reason: String) -> &mut Decision {
        self.decide("strategy", reason);
        let decision = self.decisions.last_mut().expect("one was just added");
        decision.taken = Some(taken);
        decision
    }
}
