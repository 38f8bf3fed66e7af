//! Outlining: a stretch of program is planned once, and used again on other variables.

use super::{Builder, Contents, Decision, Mapping, Step, VariableId, View};
use crate::prelude::*;
use hashbrown::HashMap;

/// How some views lie on tiles, apart from which variables they are of.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct LayoutKey {
    views: Vec<View>,
    mappings: Vec<Mapping>,
    tiles: Range<u32>,
}

/// Numbers the variables of some views in order of appearance.
fn variables_of(views: &[View]) -> (Vec<VariableId>, HashMap<VariableId, u32>) {
    let (mut order, mut numbers) = (Vec::new(), HashMap::new());
    for block in views.iter().flat_map(View::blocks) {
        numbers.entry(block.variable).or_insert_with(|| {
            order.push(block.variable);
            order.len() as u32 - 1
        });
    }
    (order, numbers)
}

/// What one planner added to a [`Builder`].
pub struct Fragment {
    inputs: HashMap<VariableId, u32>,
    outputs: Vec<View>,
    variables: Range<usize>,
    steps: Vec<Step>,
    decisions: Range<usize>,
}

impl Fragment {
    pub fn outputs(&self) -> &[View] {
        &self.outputs
    }

    pub fn has_steps(&self) -> bool {
        !self.steps.is_empty()
    }
}

impl Builder {
    #[doc(hidden)]
    pub fn layout_key(&self, views: &[View]) -> LayoutKey {
        let (order, numbers) = variables_of(views);
        LayoutKey {
            views: views
                .iter()
                .map(|view| view.with_variables(|id| VariableId(numbers[&id])))
                .collect(),
            mappings: order.iter().map(|id| self.variables[id.index()].mapping.clone()).collect(),
            tiles: self.tiles.clone(),
        }
    }

    /// Runs a planner that uses only `inputs` and variables of its own making.
    #[doc(hidden)]
    pub fn record(
        &mut self,
        inputs: &[View],
        planner: impl FnOnce(&mut Self) -> Result<Vec<View>>,
    ) -> Result<Fragment> {
        let before = (self.variables.len(), self.next_step(), self.decisions.len());
        let outputs = planner(self)?;
        Ok(Fragment {
            inputs: variables_of(inputs).1,
            outputs,
            variables: before.0..self.variables.len(),
            steps: self.steps[before.1..].raw.to_vec(),
            decisions: before.2..self.decisions.len(),
        })
    }

    /// Adds a fragment again for inputs with the same [`LayoutKey`], and returns its outputs.
    /// Variables that were named after `old_name` are named after `name`.
    #[doc(hidden)]
    pub fn replay(
        &mut self,
        fragment: &Fragment,
        inputs: &[View],
        old_name: &str,
        name: &str,
    ) -> Vec<View> {
        let (inputs, owner) = (variables_of(inputs).0, self.owner);
        let shift = (self.variables.len() - fragment.variables.start) as u32;
        let rename = |id: VariableId| match fragment.inputs.get(&id) {
            Some(&number) => inputs[number as usize],
            None => VariableId(id.0 + shift),
        };
        for index in fragment.variables.clone() {
            let mut variable = self.variables[index].clone();
            variable.owner = owner;
            if let Some(role) = variable
                .name
                .strip_prefix(old_name)
                .filter(|role| role.is_empty() || role.starts_with('/'))
            {
                variable.name = format!("{name}{role}");
            }
            if let Contents::Constant(_, view) = &mut variable.contents {
                *view = view.with_variables(rename);
            }
            self.variables.push(variable);
        }
        for step in &fragment.steps {
            let action = step.action.with_views(|view| view.with_variables(rename));
            self.add_step(action, step.code);
        }
        for index in fragment.decisions.clone() {
            self.decisions.push(Decision { owner, ..self.decisions[index].clone() });
        }
        fragment.outputs.iter().map(|view| view.with_variables(rename)).collect()
    }
}
