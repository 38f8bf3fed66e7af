//! Numbers the functions and globals that some code reaches.

use super::{Code, Global};
use crate::ir::{self, FunctionId, GlobalId, Origin};
use crate::source::{Fault, Place};
use std::collections::HashMap;

pub struct Linker<'a> {
    pub program: &'a ir::Program,
    pub code: Code,
    /// A built-in header's function has a routine for each place that calls it, and all its faults
    /// and cycles count for that place.
    pub routines: HashMap<(FunctionId, Option<Place>), usize>,
    pub pending: Vec<(FunctionId, Option<Place>)>,
    pub globals: HashMap<GlobalId, usize>,
    pub warnings: Vec<Fault>,
}

impl Linker<'_> {
    pub fn routine(&mut self, id: FunctionId, caller: Place) -> usize {
        let is_system =
            self.program.functions[id].as_ref().is_some_and(|function| function.place.is_system());
        let key = (id, is_system.then_some(caller));
        *self.routines.entry(key).or_insert_with(|| {
            self.pending.push(key);
            self.pending.len() - 1
        })
    }

    /// A pointer to a global.
    pub fn global(&mut self, id: GlobalId, user: Place) -> u64 {
        if !self.globals.contains_key(&id) {
            let global = &self.program.globals[id];
            let origin = match global.origin {
                Origin::Initialiser(Some(function)) => {
                    Origin::Initialiser(Some(self.routine(function, user)))
                }
                ref other => other.clone(),
            };
            if !global.is_const && matches!(origin, Origin::Initialiser(_)) {
                let name = &global.storage.name;
                self.warn(global.place, format_args!("`{name}` starts afresh each time that a vertex runs here, but on a tile it would keep its value"));
            }
            self.code.globals.push(Global {
                id,
                storage: global.storage.clone(),
                is_const: global.is_const,
                origin,
            });
            self.globals.insert(id, self.code.globals.len());
        }
        (self.globals[&id] as u64) << 32
    }

    pub fn warn(&mut self, place: Place, message: std::fmt::Arguments) {
        let warning = Fault::new(place, message);
        if !self.warnings.iter().any(|earlier| {
            earlier.message == warning.message
                && (earlier.place.file, earlier.place.line) == (place.file, place.line)
        }) {
            self.warnings.push(*warning);
        }
    }
}
