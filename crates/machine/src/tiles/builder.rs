use super::NodeChoice;
use super::pattern::Pattern;
use super::{Action, ComputeSet, Mapping, Program, Step, Target, VariableId, View};
use crate::numeric::Weight;
use crate::numeric::{Array, DType, TensorType};
use crate::prelude::*;
use alloc::collections::BTreeMap;

/// Where a variable's first values come from. The view says where each element goes.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Contents {
    /// A step writes them.
    Program,
    /// The host writes its input of this number before each run.
    Input(usize, View),
    Constant(Weight, View),
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Variable {
    pub name: String,
    pub dtype: DType,
    pub len: usize,
    pub mapping: Mapping,
    pub contents: Contents,
    pub owner: usize,
}

impl Variable {
    pub fn bytes(&self) -> u64 {
        self.len as u64 * self.dtype.size() as u64
    }
}

/// Why a planner did what it did.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Decision {
    pub owner: usize,
    /// A word or two, such as "strategy" or "copy".
    pub topic: &'static str,
    pub reason: String,
    /// If it compared several ways: the one that it took, and then the next best.
    pub choices: Vec<Choice>,
    /// What it took, in the form in which that can be asked for.
    pub taken: Option<NodeChoice>,
}

/// One way to do an op, by its planner's own estimates.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Choice {
    pub label: String,
    pub cycles: u64,
    /// On the busiest tile.
    pub temporary_bytes: u64,
    /// Whether that is within what the planner allows.
    pub fits: bool,
}

/// Collects variables and the program over them, as Poplar's `Graph` does.
pub struct Builder {
    pub(super) target: Target,
    pub(super) variables: Vec<Variable>,
    pub(super) steps: Vec<Step>,
    pub(super) decisions: Vec<Decision>,
    /// Variables that have no storage, and where their elements really are.
    aliases: BTreeMap<VariableId, Pattern>,
    /// Labels whatever is added from now on. The compiler uses the number of the op.
    #[doc(hidden)]
    pub owner: usize,
    /// What has been chosen for the op that is being planned.
    #[doc(hidden)]
    pub choice: NodeChoice,
    /// The tiles that planners may use.
    pub tiles: Range<u32>,
}

impl Builder {
    #[doc(hidden)]
    pub fn new(target: Target) -> Self {
        let (variables, steps, decisions, aliases, choice) = Default::default();
        Self {
            target,
            variables,
            steps,
            decisions,
            aliases,
            choice,
            owner: 0,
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
    pub fn step_count(&self) -> usize {
        self.steps.len()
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

    #[doc(hidden)]
    pub fn add(&mut self, program: Program) {
        let action = match program {
            Program::Sequence(parts) => return parts.into_iter().for_each(|part| self.add(part)),
            Program::Execute(set) if set.vertices().is_empty() => return,
            Program::Copy { target: view, .. } | Program::WriteUndef(view) if view.is_empty() => {
                return;
            }
            Program::Execute(set) => Action::Execute(set),
            Program::Copy { name, source, target } => Action::Copy { name, source, target },
            Program::WriteUndef(view) => Action::WriteUndef(view),
            Program::Repeat { count, body } => {
                let (begin, test) = (self.begin_loop(), self.test_repeat(count));
                self.add(Program::Sequence(body));
                return self.end_loop(begin, test);
            }
            Program::While { condition, predicate, body } => {
                let begin = self.begin_loop();
                self.add(Program::Sequence(condition));
                let test = self.test_while(&predicate);
                self.add(Program::Sequence(body));
                return self.end_loop(begin, test);
            }
            Program::If { predicate, then, otherwise } => {
                let branch = self.begin_if(&predicate);
                self.add(Program::Sequence(then));
                let other = self.begin_else(branch);
                self.add(Program::Sequence(otherwise));
                return self.end_if(other);
            }
        };
        self.push(action);
    }

    pub(super) fn push(&mut self, action: Action) {
        let action = if self.aliases.is_empty() {
            action
        } else {
            action.with_views(|view| self.resolve(view))
        };
        self.steps.push(Step { action, owner: self.owner, original: self.steps.len() });
    }

    pub fn execute(&mut self, set: ComputeSet) {
        self.add(Program::Execute(set));
    }

    /// Adds a copy, and records why it is needed.
    pub fn copy(&mut self, name: &str, source: &View, target: &View, reason: impl Into<String>) {
        self.copy_quietly(name, source, target);
        self.decide("copy", reason);
    }

    /// Adds one of several copies that share a reason.
    #[doc(hidden)]
    pub fn copy_quietly(&mut self, name: &str, source: &View, target: &View) {
        self.add(Program::Copy {
            name: name.into(),
            source: source.clone(),
            target: target.clone(),
        });
    }

    /// Whether two views of one shape have their elements on the same tiles, in the same order.
    #[doc(hidden)]
    pub fn lie_alike(&self, a: &View, b: &View) -> bool {
        let [a, b] = [a, b].map(|view| view.packing(&self.variables));
        let unnamed = |order: &Pattern| order.with_variables(|_| Default::default());
        a.mapping == b.mapping && unnamed(&a.order) == unnamed(&b.order)
    }

    pub fn decide(&mut self, topic: &'static str, reason: impl Into<String>) {
        let reason = reason.into();
        self.decisions.push(Decision {
            owner: self.owner,
            topic,
            reason,
            choices: Vec::new(),
            taken: None,
        });
    }

    pub(crate) fn decide_strategy(
        &mut self,
        taken: NodeChoice,
        reason: String,
        choices: Vec<Choice>,
    ) {
        let taken = Some(taken);
        self.decisions.push(Decision {
            owner: self.owner,
            topic: "strategy",
            reason,
            choices,
            taken,
        });
    }
}
