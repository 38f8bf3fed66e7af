//! Finds a template's arguments by laying a written type over a real one.
//!
//! It only proposes. Whoever asks then substitutes what was found, and checks that it fits.

use super::Checker;
use super::records::{Entity, Operand, Value};
use super::types::{Kind, Type};
use crate::syntax::tree::{self, Argument, Arithmetic, Declaration, Name, TemplateParameter};

pub struct Deduction<'p, 'a> {
    parameters: &'p [&'a TemplateParameter],
    pub found: Vec<Option<Value>>,
    /// How many were written out, and so are not deduced.
    fixed: usize,
    /// What a plain `auto` stands for.
    pub automatic: Option<Type>,
}

/// How much a pattern demands. Of two that both fit, the one that demands more is taken.
pub fn specificity<'t>(
    pattern: impl Iterator<Item = &'t Argument>,
    parameters: &[&TemplateParameter],
) -> usize {
    let mut seen = Vec::new();
    pattern.map(|argument| weigh(argument, parameters, &mut seen)).sum()
}

fn weigh(argument: &Argument, parameters: &[&TemplateParameter], seen: &mut Vec<usize>) -> usize {
    let mut inner = |ty: &tree::Type| weigh(&Argument::Type(ty.clone()), parameters, seen);
    match (argument, argument.as_name()) {
        (
            Argument::Type(
                tree::Type::Const(ty)
                | tree::Type::Pointer(ty)
                | tree::Type::Array(ty, _)
                | tree::Type::Reference { to: ty, .. },
            ),
            _,
        ) => 2 + inner(ty),
        (_, Some(name)) => match (position(parameters, name), &name.last.arguments) {
            (_, Some(arguments)) => {
                2 + arguments
                    .iter()
                    .map(|argument| weigh(argument, parameters, seen))
                    .sum::<usize>()
            }
            (Some(index), None) => {
                seen.push(index);
                usize::from(seen[..seen.len() - 1].contains(&index))
            }
            (None, None) => 3,
        },
        _ => 3,
    }
}

fn position(parameters: &[&TemplateParameter], name: &Name) -> Option<usize> {
    parameters
        .iter()
        .position(|parameter| parameter.word == name.last.word)
        .filter(|_| !name.is_qualified())
}

impl<'p, 'a> Deduction<'p, 'a> {
    pub fn new(parameters: &'p [&'a TemplateParameter], explicit: &[Value]) -> Self {
        let found = (0..parameters.len().max(explicit.len()))
            .map(|index| explicit.get(index).cloned())
            .collect();
        Self { parameters, found, fixed: explicit.len(), automatic: None }
    }

    fn propose(&mut self, index: usize, value: Value) -> bool {
        index < self.fixed || self.found[index].get_or_insert(value.clone()).is(&value)
    }

    /// From a function's parameter and what it is called with.
    pub fn call(
        &mut self,
        checker: &mut Checker<'a>,
        pattern: &'a tree::Type,
        argument: &Operand,
    ) -> bool {
        let (to, is_rvalue) = match pattern {
            tree::Type::Reference { to, is_rvalue } => (&**to, *is_rvalue),
            _ if argument.items.is_some() => return true,
            tree::Type::Array(item, _) => {
                return argument
                    .ty
                    .decayed()
                    .pointee()
                    .is_some_and(|own| self.ty(checker, item, own, true));
            }
            _ => return self.ty(checker, pattern, &argument.ty.decayed(), true),
        };
        if let Some(items) = &argument.items {
            let (tree::Type::Array(..), Some((_, first))) = (to, items.first()) else {
                return true;
            };
            return self.ty(
                checker,
                to,
                &Kind::Array(first.ty.decayed().into(), items.len() as u32).into(),
                true,
            );
        }
        let is_bare = matches!(to, tree::Type::Auto)
            || matches!(to, tree::Type::Named(name) if position(self.parameters, name).is_some());
        let forwarded = (is_rvalue && is_bare && argument.is_lvalue)
            .then(|| checker.reference(&argument.ty, false));
        let plain = checker.field(&argument.ty).map(|_| argument.ty.plain());
        self.ty(checker, to, forwarded.as_ref().or(plain.as_ref()).unwrap_or(&argument.ty), true)
    }

    /// With `is_loose`, the real type may be less const than the pattern, or derive from it.
    pub fn ty(
        &mut self,
        checker: &mut Checker<'a>,
        pattern: &'a tree::Type,
        real: &Type,
        is_loose: bool,
    ) -> bool {
        match (pattern, &real.kind) {
            (tree::Type::Auto, _) => self.automatic.replace(real.clone()).is_none(),
            (tree::Type::Const(inner), _) => {
                (is_loose || real.is_const) && self.ty(checker, inner, &real.plain(), is_loose)
            }
            (tree::Type::Pointer(inner), Kind::Pointer(to)) => {
                self.ty(checker, inner, to, is_loose)
            }
            (tree::Type::Reference { to: inner, .. }, Kind::Reference { to, .. }) => {
                self.ty(checker, inner, to, false)
            }
            (tree::Type::Array(inner, length), Kind::Array(item, count)) => {
                let length = length.as_ref().and_then(|length| {
                    if let tree::Form::Name(name) = &length.form {
                        position(self.parameters, name)
                    } else {
                        None
                    }
                });
                length.is_none_or(|index| {
                    self.propose(index, Value::Number(Arithmetic::Unsigned.into(), (*count).into()))
                }) && self.ty(checker, inner, item, is_loose)
            }
            (tree::Type::Named(name), _) => {
                self.name(checker, name, &Value::Type(real.clone()), is_loose)
            }
            _ => true,
        }
    }

    pub fn arguments(
        &mut self,
        checker: &mut Checker<'a>,
        pattern: &'a [Argument],
        real: &[Value],
    ) -> bool {
        pattern.iter().zip(real).all(|(pattern, real)| match (pattern.as_name(), pattern, real) {
            (Some(name), ..) => self.name(checker, name, real, false),
            (None, Argument::Type(pattern), Value::Type(real)) => {
                self.ty(checker, pattern, real, false)
            }
            _ => true,
        })
    }

    fn name(
        &mut self,
        checker: &mut Checker<'a>,
        name: &'a Name,
        real: &Value,
        is_loose: bool,
    ) -> bool {
        let own = position(self.parameters, name);
        let (Some(pattern), Value::Type(real)) = (&name.last.arguments, real) else {
            return own.is_none_or(|index| self.propose(index, real.clone()));
        };
        // Nothing is deduced from `A<T>::b<U>`, whose qualifier may not even be known yet.
        let is_dependent = name.root.is_some()
            || name.qualifiers.iter().any(|part| {
                part.arguments.is_some() || self.parameters.iter().any(|own| own.word == part.word)
            });
        let template = if is_dependent || own.is_some() {
            None
        } else {
            checker.template_named(name.is_global, &name.qualifiers, &name.last.word).ok().flatten()
        };
        if let Some(alias) = template.map(|id| checker.templates[id].primary)
            && let Declaration::Alias(_, aliased) = alias.declaration
        {
            let parameters: Vec<_> = alias.parameters.iter().collect();
            let mut inner = Deduction::new(&parameters, &[]);
            return checker
                .within(alias.scope, |checker| Ok(inner.ty(checker, aliased, real, is_loose)))
                .unwrap_or(false)
                && pattern
                    .chunks(1)
                    .zip(inner.found)
                    .all(|(pattern, found)| self.arguments(checker, pattern, found.as_slice()));
        }
        let mut classes =
            Vec::from_iter(if let Kind::Class(class) = real.kind { Some(class) } else { None });
        while let Some(class) = classes.pop() {
            match checker.classes[class].template.clone() {
                Some((found, arguments)) if Some(found) == template || own.is_some() => {
                    return own.is_none_or(|index| self.propose(index, Value::Template(found)))
                        && self.arguments(checker, pattern, &arguments);
                }
                _ if is_loose && checker.complete(class).is_ok() => {
                    let own = &checker.classes[class];
                    classes.extend(
                        own.members[..own.bases]
                            .iter()
                            .filter_map(|base| checker.class_of(&base.ty)),
                    );
                }
                _ => {}
            }
        }
        true
    }
}

impl<'a> Checker<'a> {
    /// A written type, with any `auto` in it taken from an initialiser.
    pub(super) fn deduced_type(
        &mut self,
        written: &'a tree::Type,
        from: &Operand,
    ) -> crate::source::Result<Type> {
        let mut deduction = Deduction::new(&[], &[]);
        if written.has_auto() {
            deduction.call(self, written, from);
            require!(
                deduction.automatic.is_some(),
                self.place,
                "`auto` cannot be deduced from this initialiser"
            );
        }
        self.type_with(written, deduction.automatic.as_ref())
    }

    pub(super) fn is_type_name(&mut self, name: &'a Name) -> Option<Type> {
        if let Ok(Entity::Type(ty)) = self.resolve(name) { Some(ty) } else { None }
    }
}
