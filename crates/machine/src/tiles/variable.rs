//! Storage on tiles.

use super::{Mapping, View};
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
