//! Gives the syntax tree its meaning: names, types, overloads and templates. The result is IR.
//!
//! A template is checked only as it is instantiated. A function's body is checked after the whole
//! file has been declared, unless a constant or an `auto` result needs it sooner.

mod build;
mod builtins;
mod calls;
mod classes;
mod constants;
mod conversions;
mod declarations;
mod deduction;
mod expressions;
mod fields;
mod functions;
mod initialisers;
mod lambdas;
mod literals;
mod operators;
mod overloads;
mod records;
mod scopes;
mod statements;
mod templates;
mod types;
mod typing;
mod variables;
mod vertices;

use crate::ir::{self, GlobalId};
use crate::limits;
use crate::source::{Fault, Place, Result};
use crate::syntax::tree;
use crate::vertex::Vertex;
use records::{ClassId, Frame, InstanceId, ScopeId};
use std::collections::HashMap;

#[derive(Default)]
pub struct Checker<'a> {
    scopes: Vec<records::Scope>,
    classes: Vec<records::Class<'a>>,
    enums: Vec<records::Enum>,
    templates: Vec<records::Template<'a>>,
    overloads: Vec<records::Overload<'a>>,
    instances: Vec<records::Instance>,
    statics: Vec<records::Static<'a>>,
    designators: Vec<records::Designator>,
    members: HashMap<GlobalId, records::VertexMember<'a>>,
    /// The classes that may be vertices.
    candidates: Vec<ClassId>,
    program: ir::Program,
    /// The instance of each function that is wanted, in the order in which they were.
    wanted: Vec<(ir::FunctionId, InstanceId)>,
    scope: ScopeId,
    frame: Frame,
    frames_made: usize,
    /// The last place in the user's own files.
    place: Place,
    depth: usize,
    expressions_checked: usize,
    constant_steps: u64,
    faults: Vec<Fault>,
    warnings: Vec<Fault>,
}

pub struct Checked {
    pub vertices: Vec<Vertex>,
    pub faults: Vec<Fault>,
    pub warnings: Vec<Fault>,
}

pub fn check(declarations: &[tree::Declaration]) -> Checked {
    let mut checker = Checker::default();
    checker.scopes.push(records::Scope { is_namespace: true, ..Default::default() });
    let vertices = checker
        .check_file(declarations)
        .map_err(|fault| checker.report(*fault))
        .unwrap_or_default();
    Checked { vertices, faults: checker.faults, warnings: checker.warnings }
}

impl<'a> Checker<'a> {
    fn check_file(&mut self, declarations: &'a [tree::Declaration]) -> Result<Vec<Vertex>> {
        self.declare_all(declarations)?;
        let entries = self.want_vertices()?;
        self.want_plain_functions()?;
        let mut done = 0;
        while let Some(&(_, instance)) = self.wanted.get(done) {
            match self.check_body(instance) {
                Err(fault) if fault.is_fatal => return Err(fault),
                _ => done += 1,
            }
        }
        if self.faults.is_empty() {
            entries.into_iter().map(|entry| self.finish_vertex(entry)).collect()
        } else {
            Ok(Vec::new())
        }
    }

    fn report(&mut self, fault: Fault) {
        // Each instance of a template would otherwise repeat it.
        if self.faults.iter().all(|earlier| earlier.place != fault.place) {
            self.faults.push(fault);
        }
    }

    fn locate(&mut self, place: Place) {
        if !place.is_system() {
            self.place = place;
        }
    }

    fn nested<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.expressions_checked += 1;
        if self.depth >= limits::NESTING {
            return Err(Fault::limit(
                self.place,
                "templates, calls and expressions are nested",
                limits::NESTING,
            ));
        } else if self.expressions_checked > limits::EXPRESSIONS {
            return Err(Fault::limit(
                self.place,
                "it has a number of expressions, over all its templates' instances,",
                limits::EXPRESSIONS,
            ));
        }
        self.depth += 1;
        let result = work(self);
        self.depth -= 1;
        result
    }

    fn within<T>(
        &mut self,
        scope: ScopeId,
        work: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let (outer, place) = (std::mem::replace(&mut self.scope, scope), self.place);
        let result = self.nested(work);
        (self.scope, self.place) = (outer, place);
        result
    }

    /// Does some work in a new function, and gives its locals too.
    fn in_new_frame<T>(
        &mut self,
        work: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<(T, Vec<ir::Local>)> {
        self.frames_made += 1;
        let outer = std::mem::replace(
            &mut self.frame,
            Frame { number: self.frames_made, ..Frame::default() },
        );
        let result = work(self);
        let locals = std::mem::replace(&mut self.frame, outer).locals;
        result.map(|result| (result, locals))
    }
}

/// Turns a failed substitution into nothing, as it is not an error.
fn excused<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(fault) if !fault.is_fatal => Ok(None),
        other => other.map(Some),
    }
}
