//! What stays on the tiles between runs, and which several plans can share: weights and state.

use super::{Builder, Contents, Mapping, Variable, VariableId, View};
use crate::numeric::Buffer;
use crate::prelude::*;
use hashbrown::HashMap;

/// The host's buffers for packed weights and for state, by their variables' names and first tiles.
#[derive(Default)]
pub struct Resident(HashMap<(String, u32), (Variable, Arc<Buffer>)>);

impl Resident {
    pub(super) fn find(&self, variable: &Variable) -> Option<Arc<Buffer>> {
        let (kept, buffer) = self.0.get(&variable.address())?;
        kept.is_shared_with(variable).then(|| buffer.clone())
    }

    pub(super) fn keep(&mut self, variable: &Variable, buffer: &Arc<Buffer>) {
        self.0.insert(variable.address(), (variable.clone(), buffer.clone()));
    }

    /// The next run finds zeros in all state.
    pub fn forget_state(&mut self) {
        self.0.retain(|_, (variable, _)| !matches!(variable.contents, Contents::State));
    }
}

/// How a tensor lies in one plan, so that another can put it in the same place.
#[derive(Clone, Debug)]
pub struct Layout {
    view: View,
    mapping: Mapping,
}

impl Layout {
    /// Nothing, unless the view is all of one variable.
    pub fn of(view: &View, variables: &[Variable]) -> Option<Self> {
        let id = view.blocks().first()?.variable;
        let variable = &variables[id.index()];
        let is_alone = view.blocks().iter().all(|block| block.variable == id);
        (is_alone && view.len() == variable.len)
            .then(|| Self { view: view.clone(), mapping: variable.mapping.clone() })
    }

    pub fn first_tile(&self) -> u32 {
        self.mapping.tiles().start
    }

    /// A new variable that lies so.
    pub fn variable(&self, builder: &mut Builder, name: &str) -> View {
        let id = VariableId(builder.variables.len() as u32);
        builder.variable(name, self.view.ty().clone(), self.mapping.clone());
        self.view.with_variables(|_| id)
    }
}

impl Builder {
    /// Makes the values of a view of whole, new variables outlive each run.
    #[doc(hidden)]
    pub fn set_state(&mut self, view: &View) {
        for block in view.blocks() {
            self.variables[block.variable.index()].contents = Contents::State;
        }
    }
}
