//! Variables: locals, globals and static members, and which of them are constants.

use super::records::{Entity, Operand, ScopeId, Start, Static};
use super::types::{Kind, Type};
use super::{Checker, excused};
use crate::ir::{self, Expr, Global, Node, Origin, Scalar, Shape, Statement};
use crate::source::Result;
use crate::syntax::tree::{Initialiser, Variable};

impl<'a> Checker<'a> {
    pub(super) fn new_static(&mut self, written: &'a Variable, scope: ScopeId) -> Entity {
        self.statics.push(Static { written, scope, is_begun: false, settled: None });
        Entity::Static(self.statics.len() - 1)
    }

    pub(super) fn declare_static(&mut self, written: &'a Variable) {
        let entity = self.new_static(written, self.scope);
        self.define(&written.name.last.word, entity);
    }

    pub(super) fn settle_static(&mut self, id: usize) -> Result<Entity> {
        let Static { written, scope, is_begun, ref settled } = self.statics[id];
        if let Some(entity) = settled {
            return Ok(entity.clone());
        }
        require!(!is_begun, self.place, "`{}` depends on itself", written.name.last.word);
        self.statics[id].is_begun = true;
        let (written, scope) = self.outside_definition(written, scope)?;
        let entity = self.within(scope, |checker| checker.global(written));
        (self.statics[id].is_begun, self.statics[id].settled) = (false, entity.clone().ok());
        entity
    }

    /// `template <class T> const T A<T>::x = 1;`, if there is such a thing.
    fn outside_definition(
        &mut self,
        written: &'a Variable,
        scope: ScopeId,
    ) -> Result<(&'a Variable, ScopeId)> {
        let Some((template, arguments)) =
            self.scopes[scope].class.and_then(|class| self.classes[class].template.clone())
        else {
            return Ok((written, scope));
        };
        for generic in self.templates[template].outside.clone() {
            let crate::syntax::tree::Declaration::Variable(outer) = generic.declaration else {
                continue;
            };
            let is_it = outer.name.last.word == written.name.last.word
                && !matches!(outer.initialiser, Initialiser::None);
            let pattern = outer
                .name
                .qualifiers
                .last()
                .and_then(|owner| owner.arguments.as_deref())
                .filter(|_| is_it);
            if let Some(inner) = pattern
                .map(|pattern| self.matching(generic, pattern, &arguments))
                .transpose()?
                .flatten()
            {
                self.scopes[inner].parent = Some(scope);
                return Ok((outer, inner));
            }
        }
        Ok((written, scope))
    }

    pub(super) fn declare_outer_variable(&mut self, written: &'a Variable) -> Result<()> {
        let (word, is_bare) =
            (&written.name.last.word, matches!(written.initialiser, Initialiser::None));
        match self.qualifier(&written.name)?.map(|scope| self.find_in(scope, word)) {
            Some(Some(Entity::Static(id))) if !is_bare => self.statics[id].written = written,
            Some(_) => require!(is_bare, self.place, "`{word}` is not a static member"),
            None if written.is_extern && is_bare => self.declare_static(written),
            None => self.global(written).map(|entity| self.define(word, entity))?,
        }
        Ok(())
    }

    /// Its whole type, which may take an `auto` or an array's length from how it starts.
    fn declared_type(&mut self, written: &'a Variable, start: &Start) -> Result<Type> {
        let first = match start {
            Start::Copy(Operand { items: Some(items), .. })
                if written.ty.has_auto() && items.len() == 1 =>
            {
                Some(&items[0].1)
            }
            Start::Copy(first) => Some(first),
            Start::Direct(arguments) => arguments.first(),
            Start::Default | Start::Zero => None,
        };
        let mut ty = if let Some(first) = first {
            self.deduced_type(&written.ty, first)?
        } else {
            self.ty(&written.ty)?
        };
        if let (Kind::Array(item, 0), Some(first)) = (&ty.kind, first) {
            let length = match (&first.items, &first.ty.kind) {
                (Some(items), _) => items.len() as u32,
                (None, &Kind::Array(_, length)) => length,
                _ => 0,
            };
            ty = Kind::Array(item.clone(), length).into();
        }
        self.locate(written.name.place);
        require!(
            ty.kind != Kind::Void,
            self.place,
            "`{}` cannot be `void`",
            written.name.last.word
        );
        Ok(ty.with_const(ty.is_const || written.is_constexpr))
    }

    /// A constant number's value, if it has one; or else how the variable starts.
    fn as_constant(
        &mut self,
        written: &'a Variable,
        ty: &Type,
        start: Start,
        first_temporary: usize,
    ) -> Result<Result<u64, Start>> {
        if !ty.is_const || self.arithmetic(ty).is_none() || matches!(start, Start::Default) {
            return Ok(Err(start));
        }
        let (value, mut is_hopeless) = (self.first_value(ty, start)?, false);
        value.for_each_node(&mut |node| match *node {
            Node::Local(local) => is_hopeless |= local < first_temporary,
            Node::Global(global) => is_hopeless |= !self.program.globals[global].is_const,
            _ => {}
        });
        let role = format!("`{}`", written.name.last.word);
        let bits = match () {
            _ if written.is_constexpr => Some(self.constant(&value, &role)?),
            _ if is_hopeless || value.shape.scalar.is_float() => value.constant(),
            // One that takes too long to be a constant can still be computed on the tile.
            _ => self.constant(&value, &role).ok(),
        };
        Ok(bits.ok_or(Start::Copy(Operand::value(ty.plain(), value))))
    }

    fn global(&mut self, written: &'a Variable) -> Result<Entity> {
        let word = &written.name.last.word;
        self.locate(written.name.place);
        require!(
            !written.is_extern || !matches!(written.initialiser, Initialiser::None),
            self.place,
            "an `extern` variable that is defined elsewhere, such as `{word}`, is not supported"
        );
        let ((entity, initialiser), locals) = self.in_new_frame(|checker| {
            let start = checker.start(&written.initialiser)?;
            let ty = checker.declared_type(written, &start)?;
            let start = match checker.as_constant(written, &ty, start, 0)? {
                Ok(bits) => return Ok((Entity::Constant(ty, bits), None)),
                Err(start) => start,
            };
            let (id, alignment) =
                (checker.program.globals.len(), checker.alignment(written.alignment.as_ref())?);
            let global = Global {
                storage: checker.storage(word, &ty, alignment)?,
                place: checker.place,
                is_const: ty.is_const,
                origin: Origin::Initialiser(None),
            };
            checker.program.globals.push(global);
            let address = checker.node(Node::Global(id), Scalar::Pointer);
            let filled = checker.initialise(&address, &ty, start)?;
            Ok((Entity::Variable(checker.variable_at(&ty, address), None), Some((id, filled))))
        })?;
        if let Some((id, filled)) = initialiser {
            let function = ir::Function {
                name: (**word).into(),
                place: written.name.place,
                parameters: 0,
                locals,
                body: vec![Statement::Evaluate(filled)],
            };
            self.program.globals[id].origin =
                Origin::Initialiser(Some(self.program.functions.len()));
            self.program.functions.push(Some(function.into()));
        }
        Ok(entity)
    }

    pub(super) fn declare_local(
        &mut self,
        written: &'a Variable,
        statements: &mut Vec<Statement>,
    ) -> Result<()> {
        let word = &written.name.last.word;
        self.locate(written.name.place);
        require!(
            !matches!(
                self.scopes[self.scope].names.get(word),
                Some(Entity::Variable(..) | Entity::Constant(..))
            ),
            self.place,
            "`{word}` is declared twice"
        );
        // A constant table is made once, and can then be used in constant expressions.
        let is_table = written.is_constexpr
            && !matches!(excused(self.ty(&written.ty))?, Some(ty) if self.arithmetic(&ty).is_some())
            && !written.ty.has_auto();
        if written.is_static || written.is_extern || is_table {
            return self.global(written).map(|entity| self.define(word, entity));
        }
        let first_temporary = self.frame.locals.len();
        self.start(&written.initialiser)
            .and_then(|start| self.declare_started(written, start, first_temporary, statements))
    }

    pub(super) fn declare_started(
        &mut self,
        written: &'a Variable,
        start: Start,
        first_temporary: usize,
        statements: &mut Vec<Statement>,
    ) -> Result<()> {
        let (word, ty) = (&written.name.last.word, self.declared_type(written, &start)?);
        let start = match self.as_constant(written, &ty, start, first_temporary)? {
            Ok(bits) => return Ok(()).inspect(|()| self.define(word, Entity::Constant(ty, bits))),
            Err(start) => start,
        };
        let alignment = self.alignment(written.alignment.as_ref())?;
        let operand = self.local(word, &ty, alignment, start, statements)?;
        let parts = if written.bindings.is_empty() { vec![operand] } else { self.parts(&operand)? };
        require!(
            written.bindings.is_empty() || parts.len() == written.bindings.len(),
            self.place,
            "it names {} parts of something that has {}",
            written.bindings.len(),
            parts.len()
        );
        for (word, part) in written.bindings.iter().chain([word]).zip(parts) {
            self.define(word, Entity::Variable(part, Some(self.frame.number)));
        }
        Ok(())
    }

    pub(super) fn local(
        &mut self,
        name: &str,
        ty: &Type,
        alignment: u32,
        start: Start,
        statements: &mut Vec<Statement>,
    ) -> Result<Operand> {
        let (local, address): (_, Expr) =
            (self.frame.locals.len(), self.new_local(name, ty, alignment)?);
        if let (Start::Copy(from), Some(Shape { scalar: Scalar::Pointer, .. })) =
            (&start, self.shape(ty))
        {
            self.frame.roots.extend(self.root(&from.expr).map(|root| (local, root)));
        }
        if matches!(start, Start::Default) {
            statements.push(Statement::Evaluate(self.node(Node::Forget(local), Shape::VOID)));
        }
        statements.push(Statement::Evaluate(self.initialise(&address, ty, start)?));
        Ok(self.variable_at(ty, address))
    }

    /// What a structured binding names. `std::array` is its one member's parts.
    fn parts(&mut self, whole: &Operand) -> Result<Vec<Operand>> {
        match (&whole.ty.kind, self.class_of(&whole.ty)) {
            (Kind::Array(item, length), _) => {
                let size = self.layout(item)?.0;
                Ok((0..*length)
                    .map(|index| {
                        Operand::at((**item).clone(), self.moved(whole.expr.clone(), index * size))
                    })
                    .collect())
            }
            (&Kind::Lanes(lane, lanes), _) => {
                let item = Type::from(lane).with_const(whole.ty.is_const);
                self.parts(&Operand::at(
                    Kind::Array(item.into(), lanes.into()).into(),
                    whole.expr.clone(),
                ))
            }
            (_, Some(class)) => {
                let members = (0..self.classes[class].members.len())
                    .map(|index| self.member_of(whole, class, index))
                    .collect::<Result<Vec<_>>>()?;
                if self.classes[class].name.starts_with("std::array<") {
                    self.parts(&members[0])
                } else {
                    Ok(members)
                }
            }
            _ => Err(fault!(self.place, "`{}` has no parts to name", self.describe(&whole.ty))),
        }
    }
}
