//! Definitions of classes and enums. Each is hoisted out of the declaration whose type it is.

use super::cursor::{Deferred, Parser, Role};
use super::names::Context;
use super::tree::{Class, Declaration, Enum, Name, Type};
use super::types::Attributes;
use crate::source::Result;

impl Parser {
    fn tag(&mut self) -> Result<Name> {
        if self.is_at_name() {
            self.name(Context::Type)
        } else {
            Ok(Name::plain(format!("(unnamed {})", self.at).into(), self.place()))
        }
    }

    pub fn class(&mut self) -> Result<Name> {
        let (is_union, mut attributes) = (&*self.take() == "union", Attributes::default());
        self.attributes(&mut attributes)?;
        let name = self.tag()?;
        self.eat("final");
        if !self.is_any(&["{", ":", ";"]) {
            return Ok(name);
        }
        self.declare(&name.last.word, Role::TYPE);
        let mut bases = Vec::new();
        while self.eat(if bases.is_empty() { ":" } else { "," }) {
            if self.is_any(&["public", "protected", "private"]) {
                self.take();
            }
            bases.push(Type::Named(self.name(Context::Type)?.into()));
        }
        let members = if self.is(";") && bases.is_empty() {
            None
        } else {
            Some(self.scoped(|parser| parser.members(&name))?)
        };
        self.attributes(&mut attributes)?;
        let class = Class {
            name: name.clone(),
            is_union,
            is_anonymous: false,
            alignment: attributes.alignment,
            bases,
            members,
        };
        self.hoisted.push(Declaration::Class(class));
        Ok(name)
    }

    fn members(&mut self, name: &Name) -> Result<Vec<Declaration>> {
        let (mut members, waiting) = (Vec::new(), self.deferred.len());
        let outer = (std::mem::take(&mut self.function_depth), std::mem::take(&mut self.hoisted));
        self.classes.push(name.last.word.clone());
        let own = self.scopes.len();
        let class_scope = std::mem::replace(&mut self.class_scope, own);
        self.expect("{")?;
        while !self.eat("}") {
            if self.is_any(&["public", "protected", "private"]) {
                self.take();
                self.expect(":")?;
            } else if self.is("friend") && ["class", "struct"].contains(&&*self.ahead(1).text) {
                self.skip_declaration()?;
            } else {
                self.declaration(&mut members)?;
            }
        }
        self.classes.pop();
        self.class_scope = class_scope;
        let end = self.at;
        for Deferred { body, start, scopes } in self.deferred.split_off(waiting) {
            self.scopes.extend(scopes);
            self.at = start;
            let read = self.body()?;
            self.scopes.truncate(own);
            body.get_or_init(|| read);
        }
        (self.at, (self.function_depth, self.hoisted)) = (end, outer);
        Ok(members)
    }

    pub fn enumeration(&mut self) -> Result<Name> {
        self.take();
        let is_scoped = self.eat("class") || self.eat("struct");
        self.skip_attributes()?;
        let name = self.tag()?;
        let underlying = if self.eat(":") { self.specifiers()?.ty } else { None };
        if self.eat("{") {
            self.declare(&name.last.word, Role::TYPE);
            let values = self.list("}", |parser| {
                Ok((
                    parser.word()?,
                    if parser.eat("=") { Some(parser.assignment()?) } else { None },
                ))
            })?;
            values
                .iter()
                .filter(|_| !is_scoped)
                .for_each(|(word, _)| self.declare(word, Role::VALUE));
            self.hoisted.push(Declaration::Enum(Enum {
                name: name.clone(),
                is_scoped,
                underlying,
                values,
            }));
        }
        Ok(name)
    }
}
