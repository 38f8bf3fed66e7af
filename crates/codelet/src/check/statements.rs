//! Statements.

use super::Checker;
use super::calls::first_word;
use super::records::{Operand, Start};
use super::types::{Kind, Type};
use crate::ir::{Expr, Node, Scalar, Statement};
use crate::source::Result;
use crate::syntax::tree::{self, Arithmetic, CastKind, Form, StatementKind as Written, Variable};

impl<'a> Checker<'a> {
    pub(super) fn statements(
        &mut self,
        written: &'a [tree::Statement],
        into: &mut Vec<Statement>,
    ) -> Result<()> {
        written.iter().try_for_each(|statement| self.statement(statement, into))
    }

    fn block(&mut self, written: &'a tree::Statement) -> Result<Vec<Statement>> {
        let mut statements = Vec::new();
        self.in_new_scope(|checker| checker.statement(written, &mut statements))
            .map(|()| statements)
    }

    /// With its old value unused, `i++` is `++i`.
    fn effect(&mut self, written: &'a tree::Expr) -> Result<Expr> {
        let operand = match &written.form {
            Form::Postfix(op, inner) => match self.expression(inner)? {
                operand if self.class_of(&operand.ty).is_some() => {
                    self.postfix(op, operand, first_word(inner))?
                }
                operand => self.prefix(op, operand, first_word(inner))?,
            },
            _ => self.expression(written)?,
        };
        Ok(self.discarded(&operand.expr))
    }

    fn statement(&mut self, written: &'a tree::Statement, into: &mut Vec<Statement>) -> Result<()> {
        self.locate(written.place);
        let statement = match &written.kind {
            Written::Expression(value) => Statement::Evaluate(self.effect(value)?),
            Written::Declarations(all) => {
                return all
                    .iter()
                    .try_for_each(|declaration| self.declare(declaration, Some(into)));
            }
            Written::Block(inner) => {
                return self.in_new_scope(|checker| checker.statements(inner, into));
            }
            Written::If { is_constexpr: true, condition, then, otherwise } => {
                let taken = if self.holds(condition)? { Some(then) } else { otherwise.as_ref() };
                return taken
                    .iter()
                    .try_for_each(|taken| self.block(taken).map(|taken| into.extend(taken)));
            }
            Written::If { condition, then, otherwise, .. } => {
                self.branch(condition, then, otherwise.as_deref())?
            }
            Written::Loop { tests_first, condition, step, body } => {
                self.repeat(*tests_first, condition.as_ref(), step.as_ref(), body)?
            }
            Written::Each { variable, range, body } => self.each(variable, range, body, into)?,
            Written::Switch(value, body) => self.switch(value, body)?,
            Written::Case(value) => self.case(value.as_ref())?,
            Written::Break if self.frame.loops + self.frame.switches.len() > 0 => {
                Statement::Break(self.place)
            }
            Written::Continue if self.frame.loops > 0 => Statement::Continue(self.place),
            Written::Break | Written::Continue => {
                return Err(fault!(self.place, "this is not in a loop"));
            }
            Written::Return(value) => self.leave(value.as_ref())?,
            Written::Assembly => {
                Statement::Evaluate(self.stop("inline assembly (`asm`) is not supported"))
            }
        };
        into.push(statement);
        Ok(())
    }

    fn branch(
        &mut self,
        condition: &'a tree::Expr,
        then: &'a tree::Statement,
        otherwise: Option<&'a tree::Statement>,
    ) -> Result<Statement> {
        let (condition, mut then) = (self.condition(condition)?, self.block(then)?);
        let mut otherwise = otherwise.map_or(Ok(Vec::new()), |otherwise| self.block(otherwise))?;
        // What cannot run should not give warnings, unless a `case` leads into it.
        if let Some(holds) = condition.constant().filter(|_| self.frame.switches.is_empty()) {
            if holds == 0 { &mut then } else { &mut otherwise }.clear();
        }
        Ok(Statement::If(condition, then, otherwise))
    }

    fn loop_body(&mut self, body: &'a tree::Statement) -> Result<Vec<Statement>> {
        self.frame.loops += 1;
        self.block(body).inspect(|_| self.frame.loops -= 1)
    }

    fn repeat(
        &mut self,
        tests_first: bool,
        condition: Option<&'a tree::Expr>,
        step: Option<&'a tree::Expr>,
        body: &'a tree::Statement,
    ) -> Result<Statement> {
        let always = self.number(1, Scalar::Bool);
        let (condition, step) = (
            condition.map_or(Ok(always), |condition| self.condition(condition))?,
            step.map(|step| self.effect(step)).transpose()?,
        );
        Ok(Statement::Loop { tests_first, condition, step, body: self.loop_body(body)? })
    }

    fn ends(
        &mut self,
        range: Operand,
        written: Option<&str>,
        into: &mut Vec<Statement>,
    ) -> Result<[Operand; 2]> {
        let ty = match range.items.as_deref() {
            Some(items @ [(_, first), ..]) => {
                Kind::Array(first.ty.decayed().into(), items.len() as u32).into()
            }
            _ => self.reference(&range.ty, !range.is_lvalue),
        };
        let range = self.local("the range", &ty, 1, Start::Copy(range), into)?;
        Ok(match &range.ty.kind {
            Kind::Array(item, _) => [0, self.layout(&range.ty)?.0]
                .map(|bytes| Operand::value(item.pointer(), self.moved(range.expr.clone(), bytes))),
            _ if self.field(&range.ty).is_some() => [
                self.field_method(&range, "begin", written)?,
                self.field_method(&range, "end", written)?,
            ],
            _ => [self.call_method(&range, "begin", &[])?, self.call_method(&range, "end", &[])?],
        })
    }

    fn each(
        &mut self,
        variable: &'a Variable,
        written: &'a tree::Expr,
        body: &'a tree::Statement,
        into: &mut Vec<Statement>,
    ) -> Result<Statement> {
        let range = self.expression(written)?;
        let [first, last] = self.ends(range, first_word(written), into)?;
        let [next, end] = [first, last]
            .map(|end| self.local("an iterator", &end.ty.plain(), 1, Start::Copy(end), into));
        let (next, end, mut statements) = (next?, end?, Vec::new());
        let differs = self.infix("!=", [next.clone(), end], None)?;
        let (condition, step) = (
            self.cast(CastKind::Static, differs, &Arithmetic::Bool.into())?,
            self.prefix("++", next.clone(), None)?,
        );
        let item = self.prefix("*", next, None)?;
        self.declare_started(
            variable,
            Start::Copy(item),
            self.frame.locals.len(),
            &mut statements,
        )?;
        statements.extend(self.loop_body(body)?);
        Ok(Statement::Loop {
            tests_first: true,
            condition,
            step: Some(self.discarded(&step.expr)),
            body: statements,
        })
    }

    fn switch(&mut self, value: &'a tree::Expr, body: &'a tree::Statement) -> Result<Statement> {
        let operand = self.expression(value).and_then(|operand| self.builtin_operand(operand))?;
        let whole = self
            .arithmetic(&operand.ty)
            .filter(|number| !number.is_float())
            .ok_or_else(|| fault!(self.place, "a `switch` needs a whole number"))?;
        let value = self.cast(CastKind::Static, operand, &whole.promoted().into())?;
        self.frame.switches.push((whole.promoted().into(), Vec::new()));
        let body = self.block(body)?;
        Ok(Statement::Switch(
            value,
            self.frame.switches.pop().map(|(_, cases)| cases).unwrap_or_default(),
            body,
        ))
    }

    fn case(&mut self, value: Option<&'a tree::Expr>) -> Result<Statement> {
        let ty = self
            .frame
            .switches
            .last()
            .and_then(|(ty, _)| self.arithmetic(ty))
            .ok_or_else(|| fault!(self.place, "this is not in a `switch`"))?;
        let (value, place) =
            (value.map(|value| self.constant_as(value, ty, "a `case`")).transpose()?, self.place);
        for (_, cases) in self.frame.switches.iter_mut().rev().take(1) {
            require!(!cases.contains(&value), place, "the `switch` has this case already");
            cases.push(value);
        }
        Ok(Statement::Case)
    }

    fn leave(&mut self, value: Option<&'a tree::Expr>) -> Result<Statement> {
        let (place, nothing) = (self.place, Operand::value(Type::VOID, self.all(Vec::new())));
        let instance =
            self.frame.instance.ok_or_else(|| fault!(place, "this is not in a function"))?;
        let (operand, written) = (
            value.map_or(Ok(nothing), |value| self.expression(value))?,
            &self.written(instance).result,
        );
        self.place = place;
        if written.has_auto() {
            let deduced = self.deduced_type(written, &operand)?;
            let earlier = self.instances[instance].result.get_or_insert(deduced.clone()).clone();
            require!(
                earlier.plain() == deduced.plain(),
                place,
                "it returns `{}` here, but `{}` before",
                self.describe(&deduced),
                self.describe(&earlier)
            );
        }
        let ty = self.instances[instance].result.clone().unwrap_or(Type::VOID);
        let is_void = operand.ty.kind == Kind::Void && operand.items.is_none();
        require!(
            is_void == (ty.kind == Kind::Void),
            place,
            "this function must return {}",
            if is_void { "a value" } else { "nothing" }
        );
        let value = match self.shape(&ty) {
            _ if is_void => self.discarded(&operand.expr),
            Some(_) => self.first_value(&ty, Start::Copy(operand))?,
            None => {
                let address = self.load(
                    &self.node(Node::Local(self.frame.result_address), Scalar::Pointer),
                    Scalar::Pointer.into(),
                );
                self.initialise(&address, &ty, Start::Copy(operand))
                    .map(|filled| self.all(vec![filled]))?
            }
        };
        Ok(Statement::Return(Expr { place, ..value }))
    }
}
