//! Constant expressions. One that did not fold as it was built is run by the interpreter.

use super::Checker;
use crate::ir::{self, Expr, Intrinsic, Node, Origin, Scalar, Shape, Statement};
use crate::run::Interpreter;
use crate::run::memory::{Kind, Memory};
use crate::source::{Fault, Result};
use crate::syntax::tree::{self, Arithmetic, CastKind};
use crate::{code, limits};
use std::collections::HashSet;
use tilescope_core::numeric::Overflow;

impl<'a> Checker<'a> {
    /// Checks the bodies of all the functions that some statements can reach.
    fn check_reachable(&mut self, entry: ir::FunctionId) -> Result<()> {
        let (mut pending, mut seen) = (vec![entry], HashSet::new());
        while let Some(id) = pending.pop() {
            if let Ok(index) = self.wanted.binary_search_by_key(&id, |&(function, _)| function) {
                self.check_body(self.wanted[index].1)?;
            }
            let Some(function) = self.program.functions[id].clone().filter(|_| seen.insert(id))
            else {
                continue;
            };
            ir::for_each_expression(&function.body, &mut |value| {
                value.for_each_node(&mut |node| match *node {
                    Node::Call(callee, _) => pending.push(callee),
                    Node::Global(global)
                        if let Origin::Initialiser(Some(initialiser)) =
                            self.program.globals[global].origin =>
                    {
                        pending.push(initialiser)
                    }
                    _ => {}
                });
            });
        }
        Ok(())
    }

    /// `role` says why it must be a constant.
    pub(super) fn constant(&mut self, value: &Expr, role: &str) -> Result<u64> {
        let place = self.place;
        let refusal = |reason: &str| fault!(place, "{role} must be a constant{reason}");
        if let Some(bits) = value.constant() {
            return Ok(bits);
        } else if value.shape.scalar == Scalar::Pointer || value.shape.lanes != 1 {
            return Err(refusal(" number"));
        }
        // The function's own variables are there, but unwritten, so reading one is a fault.
        let forget = |local| Statement::Evaluate(self.node(Node::Forget(local), Shape::VOID));
        let body = (0..self.frame.locals.len())
            .map(forget)
            .chain([Statement::Return(value.clone())])
            .collect();
        let entry = self.program.functions.len();
        self.expressions_checked += self.frame.locals.len() / 4;
        self.program.functions.push(Some(
            ir::Function {
                name: "".into(),
                place,
                parameters: 0,
                locals: self.frame.locals.clone(),
                body,
            }
            .into(),
        ));
        self.check_reachable(entry)?;
        let linked = code::link(&self.program, entry, &[], place);
        self.program.functions[entry] = None;
        let code = linked?.0;
        let is_outward = |(intrinsic, _): &(Intrinsic, _)| {
            matches!(
                intrinsic,
                Intrinsic::Print | Intrinsic::Random | Intrinsic::Clock | Intrinsic::Worker
            )
        };
        if code.intrinsics.iter().any(is_outward)
            || code.globals.iter().any(|global| !global.is_const)
        {
            return Err(refusal(""));
        }
        let (mut memory, allowed) =
            (Memory::default(), limits::CONSTANT_STEPS.saturating_sub(self.constant_steps));
        let mut interpreter = Interpreter::new(&code, &mut memory, allowed);
        interpreter.overflow = Overflow::Infinity;
        let outcome = interpreter
            .add_globals(0)
            .and_then(|globals| interpreter.initialise_globals(&globals, Kind::Private))
            .and_then(|()| interpreter.call(0, &[]));
        self.constant_steps += allowed - interpreter.steps_left.max(0) as u64;
        outcome.map_err(|trouble| match () {
            _ if interpreter.steps_left < 0 => Fault::limit(
                place,
                "constant expressions take a number of operations",
                limits::CONSTANT_STEPS as usize,
            ),
            _ if trouble.message.contains("nothing has written")
                || trouble.message.contains("not running") =>
            {
                refusal("")
            }
            _ => refusal(&format!(": {}", trouble.message)),
        })
    }

    pub(super) fn constant_as(
        &mut self,
        written: &'a tree::Expr,
        ty: Arithmetic,
        role: &str,
    ) -> Result<u64> {
        let operand = self.expression(written)?;
        require!(
            self.arithmetic(&operand.ty).is_none_or(|own| !own.is_float()),
            self.place,
            "{role} must be a whole number"
        );
        self.cast(CastKind::Static, operand, &ty.into())
            .and_then(|value| self.constant(&value, role))
    }

    pub(super) fn holds(&mut self, condition: &'a tree::Expr) -> Result<bool> {
        self.condition(condition)
            .and_then(|value| self.constant(&value, "this condition"))
            .map(|bits| bits != 0)
    }

    pub(super) fn count(&mut self, written: &'a tree::Expr, role: &str) -> Result<u32> {
        let count = self.constant_as(written, Arithmetic::LongLong, role)? as i64;
        u32::try_from(count)
            .map_err(|_| fault!(self.place, "{role} is {count}, which is out of range"))
    }
}
