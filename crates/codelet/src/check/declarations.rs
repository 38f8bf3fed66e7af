//! Brings each declaration's name into its scope.

use super::Checker;
use super::records::{Entity, Enum, ScopeId};
use super::types::{Kind, Type};
use crate::ir::Statement;
use crate::lex::Word;
use crate::source::Result;
use crate::syntax::tree::{self, Arithmetic, Declaration, Form};

impl<'a> Checker<'a> {
    /// Outside any function.
    pub(super) fn declare_all(&mut self, declarations: &'a [Declaration]) -> Result<()> {
        declarations.iter().try_for_each(|declaration| self.declare(declaration, None))
    }

    /// Within a function, a variable's initialisation goes to `statements`.
    pub(super) fn declare(
        &mut self,
        declaration: &'a Declaration,
        statements: Option<&mut Vec<Statement>>,
    ) -> Result<()> {
        match declaration {
            Declaration::Namespace { word, is_inline, declarations } => {
                let scope = self.namespace(word, *is_inline);
                self.within(scope, |checker| checker.declare_all(declarations))?;
            }
            Declaration::UsingNamespace(name) => {
                let used =
                    self.resolve(name).and_then(|used| self.scope_of(&used, &name.last.word))?;
                self.scopes[self.scope].imports.push(used);
            }
            Declaration::Using(word, name) => {
                let inherits_constructors =
                    name.qualifiers.last().is_some_and(|base| base.word == *word);
                require!(
                    !inherits_constructors,
                    name.place,
                    "inheriting constructors is not supported"
                );
                self.resolve(name).map(|entity| self.define(word, entity))?;
            }
            Declaration::Alias(name, ty) => {
                self.locate(name.place);
                self.ty(ty).map(|ty| self.define(&name.last.word, Entity::Type(ty)))?;
            }
            Declaration::Class(class) => self.declare_class(class)?,
            Declaration::Enum(written) => self.declare_enum(written)?,
            Declaration::Function(function) => self.declare_function(function, None)?,
            Declaration::Variable(variable) => match statements {
                Some(statements) => self.declare_local(variable, statements)?,
                None => self.declare_outer_variable(variable)?,
            },
            Declaration::Template(parameters, inner) => self.declare_template(parameters, inner)?,
            Declaration::Instantiation(name) => {
                let ty = self.named_type(name)?;
                let class = self
                    .class_of(&ty)
                    .ok_or_else(|| fault!(self.place, "`{}` is not a class", name.last.word))?;
                self.complete(class)?;
                self.candidates.push(class);
            }
            Declaration::StaticAssert(condition, message) => {
                let reason = match message.as_ref().map(|message| &message.form) {
                    Some(Form::Text(text)) => format!(": {}", String::from_utf8_lossy(text)),
                    _ => String::new(),
                };
                require!(self.holds(condition)?, self.place, "a `static_assert` fails{reason}");
            }
        }
        Ok(())
    }

    fn namespace(&mut self, word: &Word, is_inline: bool) -> ScopeId {
        if let Some(&Entity::Namespace(scope)) = self.scopes[self.scope].names.get(word) {
            return scope;
        }
        let (scope, is_system) = (self.new_scope(self.scope), self.place.is_system());
        let own = &mut self.scopes[scope];
        (own.is_namespace, own.is_system) = (true, is_system);
        if is_inline {
            self.scopes[self.scope].imports.push(scope);
        } else {
            own.prefix += &format!("{word}::");
        }
        self.define(word, Entity::Namespace(scope));
        scope
    }

    fn declare_enum(&mut self, written: &'a tree::Enum) -> Result<()> {
        self.locate(written.name.place);
        let given = written.underlying.as_ref().map(|ty| self.ty(ty)).transpose()?;
        let underlying = given
            .as_ref()
            .map_or(Some(Arithmetic::Int), |ty| self.arithmetic(ty))
            .filter(|underlying| !underlying.is_float());
        let underlying =
            underlying.ok_or_else(|| fault!(self.place, "an enum's type must be an integer"))?;
        let (id, scope, word) =
            (self.enums.len(), self.new_scope(self.scope), &written.name.last.word);
        let (name, ty) =
            (format!("{}{word}", self.scopes[scope].prefix), Type::from(Kind::Enum(id)));
        self.scopes[scope].prefix = format!("{name}::");
        // Its values are plain numbers to each other, even if it is scoped.
        self.enums.push(Enum { name, scope, underlying, is_scoped: false, values: Vec::new() });
        self.define(word, Entity::Type(ty.clone()));
        let mut next = 0_u64;
        for (word, value) in &written.values {
            let evaluate = |value| {
                self.within(scope, |checker| {
                    checker.constant_as(value, Arithmetic::LongLong, "an enum's value")
                })
            };
            let bits = value.as_ref().map(evaluate).transpose()?.unwrap_or(next);
            if given.is_none() && i32::try_from(bits as i64).is_err() {
                let fits = u32::try_from(bits).is_ok()
                    && self.enums[id].values.iter().all(|&(_, bits)| u32::try_from(bits).is_ok());
                self.enums[id].underlying =
                    if fits { Arithmetic::Unsigned } else { Arithmetic::LongLong };
            }
            let bits = crate::arithmetic::wrapped(bits, self.enums[id].underlying.scalar());
            self.enums[id].values.push((word.clone(), bits));
            for scope in [scope].into_iter().chain((!written.is_scoped).then_some(self.scope)) {
                self.define_in(scope, word, Entity::Constant(ty.clone(), bits));
            }
            next = bits.wrapping_add(1);
        }
        self.enums[id].is_scoped = written.is_scoped;
        Ok(())
    }
}
