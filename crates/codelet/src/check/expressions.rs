//! Gives each expression its type and its IR. Operators and calls have files of their own.

use super::Checker;
use super::calls::first_word;
use super::records::{Entity, Operand};
use super::types::{Kind, Type};
use crate::ir::{Expr, Node, Scalar, Shape};
use crate::limits;
use crate::source::{Fault, Result};
use crate::syntax::tree::{self, Argument, Arithmetic, CastKind, Form, Name};

impl<'a> Checker<'a> {
    pub(super) fn expression(&mut self, written: &'a tree::Expr) -> Result<Operand> {
        self.locate(written.place);
        let operand = self.nested(|checker| checker.form(written))?;
        if operand.expr.size as usize > limits::EXPRESSIONS {
            return Err(Fault::limit(
                self.place,
                "an expression has a number of parts",
                limits::EXPRESSIONS,
            ));
        }
        Ok(operand)
    }

    /// Checks an operand, and comes back to the place of what it is in.
    fn inner(&mut self, written: &'a tree::Expr) -> Result<Operand> {
        let place = self.place;
        self.expression(written).inspect(|_| self.place = place)
    }

    fn form(&mut self, written: &'a tree::Expr) -> Result<Operand> {
        match &written.form {
            Form::Number(text) => self.number_literal(text),
            Form::Character(byte) => Ok(self.literal(Arithmetic::Char, *byte as i8 as u64)),
            Form::Bool(holds) => Ok(self.literal(Arithmetic::Bool, (*holds).into())),
            Form::Text(text) => self.text_literal(text),
            Form::Null => Ok(Operand::value(Kind::Null.into(), self.null())),
            Form::This => {
                self.this().map(|object| Operand::value(object.ty.pointer(), object.expr))
            }
            Form::Name(name) => {
                self.resolve(name).and_then(|entity| self.named(entity, name, None))
            }
            Form::Prefix(op, inner) => {
                self.inner(inner).and_then(|operand| self.prefix(op, operand, first_word(inner)))
            }
            Form::Postfix(op, inner) => {
                self.inner(inner).and_then(|operand| self.postfix(op, operand, first_word(inner)))
            }
            Form::Binary(op, operands) => self.binary_form(op, operands),
            Form::Conditional(operands) => self.conditional(operands),
            Form::Call(callee, arguments) => self.call(callee, arguments),
            Form::Member(object, name) => {
                self.inner(object).and_then(|object| self.member(object, name))
            }
            Form::Cast(kind, ty, inner) => self.cast_form(*kind, ty, inner),
            Form::Construct(ty, initialiser) => self.construct_form(ty, initialiser),
            Form::Braces(items) => self.braces(items),
            Form::SizeOf(of) => {
                self.measure(of).map(|(size, _)| self.literal(Arithmetic::Unsigned, size.into()))
            }
            Form::AlignOf(of) => self
                .measure(of)
                .map(|(_, alignment)| self.literal(Arithmetic::Unsigned, alignment.into())),
            Form::Lambda(lambda) => self.lambda(lambda),
        }
    }

    fn binary_form(&mut self, op: &str, [left, right]: &'a [tree::Expr; 2]) -> Result<Operand> {
        let operands = [self.inner(left)?, self.inner(right)?];
        self.infix(op, operands, first_word(left))
    }

    fn cast_form(
        &mut self,
        kind: CastKind,
        ty: &'a tree::Type,
        inner: &'a tree::Expr,
    ) -> Result<Operand> {
        let (ty, operand) = (self.ty(ty)?, self.inner(inner)?);
        self.cast(kind, operand, &ty).and_then(|value| self.result(&ty, value))
    }

    fn construct_form(
        &mut self,
        ty: &'a tree::Type,
        initialiser: &'a tree::Initialiser,
    ) -> Result<Operand> {
        let ty = self.ty(ty)?;
        match initialiser {
            tree::Initialiser::Direct(arguments) => {
                self.operands(arguments).and_then(|arguments| self.construct(&ty, arguments))
            }
            _ => self.start(initialiser).and_then(|start| self.made(&ty, start)),
        }
    }

    fn braces(&mut self, items: &'a [(Option<crate::lex::Word>, tree::Expr)]) -> Result<Operand> {
        let items = items
            .iter()
            .map(|(word, item)| Ok((word.clone(), self.inner(item)?)))
            .collect::<Result<_>>()?;
        Ok(Operand { items: Some(items), ..Operand::value(Type::VOID, self.null()) })
    }

    fn measure(&mut self, of: &'a Argument) -> Result<(u32, u32)> {
        let ty = match (of, of.as_name().and_then(|name| self.is_type_name(name))) {
            (_, Some(ty)) => ty,
            (Argument::Type(ty), _) => self.ty(ty)?,
            (Argument::Value(value), _) => self.unevaluated(value)?.ty,
        };
        self.layout(ty.referred())
    }

    /// The object that `this` points to.
    pub(super) fn this(&mut self) -> Result<Operand> {
        let Some(Entity::Variable(this, frame)) = self.find("this") else {
            return Err(fault!(self.place, "there is no `this` here"));
        };
        require!(
            frame.is_none_or(|frame| self.is_own_frame(frame)) || self.frame.is_unevaluated,
            self.place,
            "the lambda does not capture `this`"
        );
        Ok(Operand::at(this.ty.pointee().cloned().unwrap_or(Type::VOID), self.read(&this)?))
    }

    fn named(
        &mut self,
        entity: Entity,
        name: &'a Name,
        object: Option<&Operand>,
    ) -> Result<Operand> {
        let word = &name.last.word;
        match entity {
            Entity::Constant(ty, bits) => {
                Ok(Operand::value(ty.plain(), self.number(bits, self.passed_shape(&ty).scalar)))
            }
            Entity::Variable(operand, frame) => {
                let is_reachable =
                    frame.is_none_or(|frame| self.is_own_frame(frame)) || self.frame.is_unevaluated;
                require!(
                    is_reachable,
                    self.place,
                    "`{word}` belongs to the function around this, and is not captured"
                );
                Ok(Operand { expr: Expr { place: self.place, ..operand.expr }, ..operand })
            }
            Entity::Static(id) => {
                self.settle_static(id).and_then(|entity| self.named(entity, name, object))
            }
            Entity::Member(class, index) => {
                let stand_in = self
                    .frame
                    .is_unevaluated
                    .then(|| Operand::at(Kind::Class(class).into(), self.null()));
                let object = object
                    .cloned()
                    .map_or_else(|| self.this().or_else(|fault| stand_in.ok_or(fault)), Ok)?;
                self.member_of(&object, class, index)
            }
            Entity::Functions(overloads) if object.is_none() => {
                self.function_as_value(name, overloads)
            }
            _ => Err(fault!(self.place, "`{word}` is not a value")),
        }
    }

    pub(super) fn member_named(&mut self, object: &Operand, name: &'a Name) -> Result<Entity> {
        let class = self.class_of(&object.ty).ok_or_else(|| {
            let fault = fault!(
                self.place,
                "`{}` has no member `{}`",
                self.describe(&object.ty),
                name.last.word
            );
            if object.ty.pointee().is_some() {
                fault.with_hint("a pointer takes `->`")
            } else {
                fault
            }
        })?;
        self.complete(class)?;
        if name.is_qualified() {
            self.resolve(name)
        } else {
            self.part(Some(self.classes[class].scope), &name.last)
        }
    }

    pub(super) fn member(&mut self, object: Operand, name: &'a Name) -> Result<Operand> {
        if let (Kind::Lanes(..), Some(lane)) =
            (&object.ty.kind, ["x", "y", "z", "w"].iter().position(|own| **own == *name.last.word))
        {
            return self.infix("[]", [object, self.literal(Arithmetic::Int, lane as u64)], None);
        }
        let entity = self.member_named(&object, name)?;
        let (effects, is_own) = (
            Vec::from_iter((!object.expr.is_pure).then(|| self.discarded(&object.expr))),
            matches!(entity, Entity::Member(..)),
        );
        let member = self.named(entity, name, Some(&object))?;
        Ok(if is_own {
            member
        } else {
            Operand { expr: self.after(effects, member.expr), ..member }
        })
    }

    fn conditional(
        &mut self,
        [condition, then, otherwise]: &'a [tree::Expr; 3],
    ) -> Result<Operand> {
        let (condition, mut a, mut b) =
            (self.inner(condition)?, self.inner(then)?, self.inner(otherwise)?);
        if let Kind::Lanes(..) = condition.ty.kind {
            return self.select_lanes(condition, [a, b]);
        }
        let condition = self.cast(CastKind::Static, condition, &Arithmetic::Bool.into())?;
        if a.ty.plain() != b.ty.plain()
            && self.class_of(&a.ty).is_none()
            && self.class_of(&b.ty).is_none()
        {
            (a, b) = (self.builtin_operand(a)?, self.builtin_operand(b)?);
        }
        let ty = match (self.arithmetic(&a.ty), self.arithmetic(&b.ty)) {
            _ if a.ty.kind == Kind::Void && b.ty.kind == Kind::Void => {
                return Ok(Operand::value(
                    Type::VOID,
                    self.choose(condition, self.discarded(&a.expr), self.discarded(&b.expr)),
                ));
            }
            _ if a.ty.plain() == b.ty.plain() && a.is_lvalue && b.is_lvalue => {
                return Ok(Operand::at(
                    a.ty.with_const(a.ty.is_const || b.ty.is_const),
                    self.choose(condition, a.expr, b.expr),
                ));
            }
            (Some(x), Some(y)) if a.ty.plain() != b.ty.plain() => x.common(y).into(),
            _ if self.rank(&b, &a.ty.decayed(), true)?.is_some() => a.ty.decayed(),
            _ => b.ty.decayed(),
        };
        let [a, b] = [self.convert(a, &ty)?, self.convert(b, &ty)?];
        Ok(Operand::value(ty, self.choose(condition, a, b)))
    }

    /// `mask ? a : b`, lane by lane.
    fn select_lanes(&mut self, mask: Operand, sides: [Operand; 2]) -> Result<Operand> {
        let ty = sides
            .iter()
            .find(|side| matches!(side.ty.kind, Kind::Lanes(..)))
            .unwrap_or(&mask)
            .ty
            .plain();
        let (Shape { scalar, lanes }, mut effects) = (self.passed_shape(&ty), Vec::new());
        require!(
            lanes == self.passed_shape(&mask.ty).lanes,
            self.place,
            "the mask and the values differ in their number of lanes"
        );
        let mut values = vec![self.read(&mask)?];
        for side in sides {
            values.push(self.cast(CastKind::Static, side, &ty)?);
        }
        for value in &mut values {
            let (setup, stable) = self.stable(value.clone());
            effects.extend(setup);
            *value = stable;
        }
        let pick = |lane| {
            let [mask, a, b] = [0, 1, 2].map(|index| {
                self.node(Node::Lane(values[index].clone(), lane), values[index].shape.scalar)
            });
            self.choose(self.converted(mask, Scalar::Bool), a, b)
        };
        Ok(Operand::value(
            ty,
            self.after(effects, self.lanes((0..lanes).map(pick).collect(), scalar)),
        ))
    }
}
