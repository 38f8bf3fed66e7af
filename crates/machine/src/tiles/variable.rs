//! Storage on tiles.

use super::{Mapping, NodeId, VariableId, View};
use crate::numeric::{DType, Weight};
use crate::prelude::*;

/// Where a variable's first values come from. The view says where each element goes.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Contents {
    /// A step writes them.
    Program,
    /// The host writes its input of this number before each run.
    Input(usize, View),
    Constant(Weight, View),
    /// Zeros at first, and then what the last run left. Plans know it by its variable's name.
    State,
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Variable {
    pub name: String,
    pub dtype: DType,
    pub len: usize,
    pub mapping: Mapping,
    pub contents: Contents,
    /// The node that it was made for. An input that nothing reads has none.
    pub owner: Option<NodeId>,
}

impl Variable {
    pub fn bytes(&self) -> u64 {
        self.len as u64 * self.dtype.size() as u64
    }

    /// Whether it keeps its place and values between runs.
    pub fn is_resident(&self) -> bool {
        matches!(self.contents, Contents::Constant(..) | Contents::State)
    }

    /// Tells apart the copies of a weight that several IPUs hold.
    pub(super) fn address(&self) -> (String, u32) {
        (self.name.clone(), self.mapping.tiles().start)
    }

    /// Whether a variable of another plan is this same storage on the tiles.
    pub(super) fn is_shared_with(&self, other: &Self) -> bool {
        let anonymous = |view: &View| view.with_variables(|_| VariableId(0));
        let holds_the_same = match (&self.contents, &other.contents) {
            (Contents::State, Contents::State) => self.dtype == other.dtype,
            (Contents::Constant(own, own_view), Contents::Constant(other, other_view)) => {
                own.is_same(other)
                    && own_view.len() == self.len
                    && anonymous(own_view) == anonymous(other_view)
            }
            _ => false,
        };
        holds_the_same && self.name == other.name && self.mapping == other.mapping
    }
}
