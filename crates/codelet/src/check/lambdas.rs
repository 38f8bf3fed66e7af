//! A lambda is an object of a class that holds its captures.

use super::Checker;
use super::records::{Entity, Operand, Start, State};
use super::types::{Kind, Type};
use crate::ir::{Node, Scalar};
use crate::source::Result;
use crate::syntax::tree::Lambda;

impl<'a> Checker<'a> {
    pub(super) fn lambda(&mut self, written: &'a Lambda) -> Result<Operand> {
        let class = self.new_class(format!("(the lambda of line {})", self.place.line), self.scope);
        self.frames_made += 1;
        let (number, scope, mut captured) =
            (self.frames_made, self.classes[class].scope, Vec::new());
        // In its body, the first parameter is its own address.
        let own = self.load(&self.node(Node::Local(0), Scalar::Pointer), Scalar::Pointer.into());
        for capture in &written.captures {
            let source = match (&capture.value, self.find(&capture.word)) {
                (Some(value), _) => self.expression(value)?,
                (None, Some(Entity::Variable(operand, frame)))
                    if frame.is_some_and(|frame| self.is_own_frame(frame))
                        || (frame.is_none() && &*capture.word == "this") =>
                {
                    operand
                }
                _ => continue,
            };
            let by_reference = capture.is_reference && source.is_lvalue && &*capture.word != "this";
            let ty =
                if by_reference { self.reference(&source.ty, false) } else { source.ty.plain() };
            let index = self.add_member(class, None, ty.clone(), 1)?;
            let offset = self.classes[class].members[index].offset;
            let inside = self.variable_at(
                &ty.with_const(written.function.is_const),
                self.moved(own.clone(), offset),
            );
            self.define_in(scope, &capture.word, Entity::Variable(inside, Some(number)));
            captured.push((offset, ty, source));
        }
        let (call, own) =
            (self.new_overload(&written.function, &[], scope, scope), &mut self.classes[class]);
        (own.state, own.closure, own.size) =
            (State::Complete, Some(number), own.size.next_multiple_of(own.alignment));
        self.define_in(scope, &written.function.name.last.word, Entity::Functions(vec![call]));
        let ty = Type::from(Kind::Class(class));
        let (address, mut effects) = (self.new_local("a lambda", &ty, 1)?, Vec::new());
        for (offset, ty, source) in captured {
            let target = self.moved(address.clone(), offset);
            // A word of its body may only look like a variable that is not yet written, so none is read.
            let is_copied = source.is_lvalue && !ty.is_reference() && self.class_of(&ty).is_none();
            effects.push(if is_copied {
                self.copy(target, source.expr, &ty)?
            } else {
                self.initialise(&target, &ty, Start::Copy(source))?
            });
        }
        Ok(Operand::value(ty, self.after(effects, address)))
    }

    pub(super) fn is_own_frame(&self, number: usize) -> bool {
        self.frame.number == number || self.frame.closure == Some(number)
    }
}
