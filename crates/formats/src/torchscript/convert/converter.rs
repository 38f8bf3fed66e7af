//! What is known while a program is converted.

use super::heap::Heap;
use super::value::Value;
use crate::torchscript::syntax::Type;
use std::collections::{BTreeMap, BTreeSet};
use tilescope_core::graph::Assembly;

pub struct Converter<'a, 'b> {
    pub graph: &'a mut Assembly<'b>,
    pub values: BTreeMap<&'a str, (Value, &'a Type)>,
    /// The names in `values`, in the order defined, so that a block's can be dropped.
    pub defined: Vec<&'a str>,
    pub heap: Heap,
    /// How many run-time blocks, such as one side of a branch, are around the current node.
    pub block_depth: usize,
    /// For each loop that has been converted, by its place in the text: the names that it changed.
    pub changed_by_loop: BTreeMap<usize, BTreeSet<&'a str>>,
    /// How many more nodes may be converted. A loop's body may be tried more than once.
    pub fuel: usize,
}
