//! What a user's vertex leaves behind when it has run.

use crate::diagnostic::Diagnostic;
use crate::prelude::*;
use alloc::collections::BTreeMap;

/// Of one run of one vertex.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Trace {
    /// Tile cycles.
    pub cycles: u64,
    pub warnings: Vec<Diagnostic>,
    /// Worker cycles, by file and line.
    pub lines: BTreeMap<(Arc<str>, u32), u64>,
    /// By worker.
    pub printed: Vec<(usize, String)>,
    /// For each written field: the worker that wrote each element.
    pub writers: Vec<Vec<u8>>,
    /// The number of a field, and an index in it.
    pub faulty_element: Option<(usize, usize)>,
}

impl Trace {
    /// In place of a worker: an `InOut`'s element was left as it was.
    pub const KEPT: u8 = 254;
    pub const UNWRITTEN: u8 = 255;
}
