//! What planners have worked out from sizes alone, kept from one plan of a graph to the next.

use super::NodeChoice;
use crate::numeric::DType;
use crate::prelude::*;
use alloc::rc::Rc;
use core::any::Any;
use core::cell::RefCell;
use hashbrown::HashMap;

/// A planner's sizes and type, with the number of tiles and the choice that it was given.
pub(super) type Problem = (Vec<i64>, DType, usize, NodeChoice);

/// Cloning shares it. All its plans must be for one kind of chip.
#[derive(Clone, Default)]
pub struct Memo {
    found: Rc<RefCell<HashMap<Problem, Rc<dyn Any>>>>,
    /// A split that is asked for is not compared with others, as no one will read the reasons.
    pub is_hasty: bool,
}

impl Memo {
    /// Calls `work` only the first time.
    pub(super) fn once<T: Any>(
        &self,
        problem: Problem,
        work: impl FnOnce() -> Result<T>,
    ) -> Result<Rc<T>> {
        let known = self.found.borrow().get(&problem).cloned();
        if let Some(known) = known.and_then(|known| known.downcast().ok()) {
            return Ok(known);
        }
        let found = Rc::new(work()?);
        self.found.borrow_mut().insert(problem, found.clone());
        Ok(found)
    }
}
