//! Structs and classes: their bases, members and layout.

use super::Checker;
use super::records::{Class, ClassId, Entity, Member, Operand, OverloadId, ScopeId, State, Value};
use super::types::{Kind, Type};
use crate::source::Result;
use crate::syntax::tree::{self, CONSTRUCTOR, Declaration, Variable};
use crate::vertex::VertexKind;

impl<'a> Checker<'a> {
    pub(super) fn new_class(&mut self, name: String, parent: ScopeId) -> ClassId {
        let (id, scope) = (self.classes.len(), self.new_scope(parent));
        (self.scopes[scope].class, self.scopes[scope].prefix) = (Some(id), format!("{name}::"));
        self.classes.push(Class {
            name,
            scope,
            place: self.place,
            alignment: 1,
            ..Class::default()
        });
        id
    }

    pub(super) fn declare_class(&mut self, written: &'a tree::Class) -> Result<()> {
        let (word, scope) =
            (&written.name.last.word, self.qualifier(&written.name)?.unwrap_or(self.scope));
        let id = match self.scopes[scope].names.get(word) {
            Some(&Entity::Type(Type { kind: Kind::Class(id), .. }))
                if written.members.is_none() || self.classes[id].state == State::Declared =>
            {
                id
            }
            _ => self.new_class(format!("{}{word}", self.scopes[scope].prefix), scope),
        };
        self.define_in(scope, word, Entity::Type(Kind::Class(id).into()));
        if written.members.is_some() {
            self.define_class(id, written)?;
            self.candidates.extend((!written.name.place.is_system()).then_some(id));
        }
        if let Some(owner) = self.scopes[scope].class.filter(|_| written.is_anonymous) {
            self.add_member(owner, None, Kind::Class(id).into(), 1)?;
            self.scopes[scope].imports.push(self.classes[id].scope);
        }
        Ok(())
    }

    /// Instantiates a template's class, if that is still to be done.
    pub(super) fn complete(&mut self, id: ClassId) -> Result<()> {
        match (&self.classes[id].state, self.classes[id].template.clone()) {
            (State::Failed(fault), _) => Err(fault.clone()),
            (State::Declared, Some((template, arguments))) => {
                let (declaration, scope) = self.specialisation(template, &arguments)?;
                let Declaration::Class(written @ tree::Class { members: Some(_), .. }) =
                    declaration
                else {
                    return Err(fault!(
                        self.place,
                        "`{}` is declared, but not defined",
                        self.classes[id].name
                    ));
                };
                self.scopes[self.classes[id].scope].parent = Some(scope);
                self.define_class(id, written)
            }
            (State::Declared, None) => {
                Err(fault!(self.place, "`{}` is declared, but not defined", self.classes[id].name))
            }
            (State::Open | State::Complete, _) => Ok(()),
        }
    }

    pub(super) fn class_layout(&mut self, id: ClassId) -> Result<(u32, u32)> {
        self.complete(id)?;
        let class = &self.classes[id];
        require!(
            class.state == State::Complete,
            self.place,
            "`{}` is used before its definition ends",
            class.name
        );
        require!(
            class.vertex.is_none(),
            self.place,
            "making or copying the vertex `{}` is not supported: only the graph does that",
            class.name
        );
        Ok((class.size.max(1), class.alignment))
    }

    fn define_class(&mut self, id: ClassId, written: &'a tree::Class) -> Result<()> {
        let class = &mut self.classes[id];
        (class.state, class.is_union) = (State::Open, written.is_union);
        let outcome =
            self.within(self.classes[id].scope, |checker| checker.add_members(id, written));
        let class = &mut self.classes[id];
        class.size = class.size.next_multiple_of(class.alignment);
        class.state = outcome.clone().map_or_else(State::Failed, |()| State::Complete);
        outcome
    }

    fn add_members(&mut self, id: ClassId, written: &'a tree::Class) -> Result<()> {
        let word = &written.name.last.word;
        self.locate(written.name.place);
        self.define(word, Entity::Type(Kind::Class(id).into()));
        self.classes[id].place = self.place;
        self.classes[id].alignment = self.alignment(written.alignment.as_ref())?;
        self.classes[id].vertex = VertexKind::named(word)
            .filter(|_| written.name.place.is_system())
            .map(|kind| (kind, Vec::new()));
        for base in &written.bases {
            let ty = self.ty(base)?.plain();
            let base = self.class_of(&ty).ok_or_else(|| {
                fault!(self.place, "deriving from `{}` is not supported", self.describe(&ty))
            })?;
            self.complete(base)?;
            require!(
                self.classes[base].state == State::Complete,
                self.place,
                "`{word}` derives from a class that is not complete"
            );
            let (own, size) = (&self.classes[id], self.classes[base].size);
            let offset = own.size.next_multiple_of(self.classes[base].alignment);
            let (alignment, vertex, scope) = (
                own.alignment.max(self.classes[base].alignment),
                self.classes[base].vertex.clone(),
                self.classes[base].scope,
            );
            self.scopes[self.scope].imports.push(scope);
            let size = self.bounded((offset + size).into())?;
            let own = &mut self.classes[id];
            own.members.push(Member { written: None, ty, offset });
            (own.bases, own.size, own.alignment, own.vertex) =
                (own.bases + 1, size, alignment, own.vertex.take().or(vertex));
        }
        let has_state = self.classes[id].vertex.is_some() && self.classes[id].size > 0;
        require!(
            !has_state,
            self.place,
            "a vertex's base that has data members, but is not a vertex, is not supported"
        );
        for declaration in written.members.iter().flatten() {
            match declaration {
                Declaration::Variable(variable) if variable.is_static => {
                    self.declare_static(variable)
                }
                Declaration::Variable(variable) => self.add_data_member(id, variable)?,
                other => self.declare(other, None)?,
            }
        }
        Ok(())
    }

    pub(super) fn alignment(&mut self, written: Option<&'a tree::Argument>) -> Result<u32> {
        let alignment = match written.map(|written| self.template_argument(written)).transpose()? {
            None => 1,
            Some(Value::Type(ty)) => self.layout(&ty)?.1.into(),
            Some(Value::Number(_, bits)) => bits,
            Some(Value::Template(_)) => 0,
        };
        require!(
            alignment.is_power_of_two() && alignment <= 1 << 16,
            self.place,
            "an alignment must be a power of two, up to 65,536"
        );
        Ok(alignment as u32)
    }

    fn add_data_member(&mut self, id: ClassId, variable: &'a Variable) -> Result<()> {
        self.locate(variable.name.place);
        let ty = self.ty(&variable.ty)?;
        self.locate(variable.name.place);
        let entity = if self.classes[id].vertex.is_some() {
            self.add_vertex_member(id, variable, ty)?
        } else {
            let alignment = self.alignment(variable.alignment.as_ref())?;
            Entity::Member(id, self.add_member(id, Some(variable), ty, alignment)?)
        };
        self.define(&variable.name.last.word, entity);
        Ok(())
    }

    pub(super) fn add_member(
        &mut self,
        id: ClassId,
        written: Option<&'a Variable>,
        ty: Type,
        least_alignment: u32,
    ) -> Result<usize> {
        let (size, alignment) = self.layout(&ty)?;
        let (alignment, class) = (alignment.max(least_alignment), &self.classes[id]);
        let offset = if class.is_union { 0 } else { class.size.next_multiple_of(alignment) };
        let size = self.bounded(class.size.max(offset + size).into())?;
        let class = &mut self.classes[id];
        (class.size, class.alignment) = (size, class.alignment.max(alignment));
        class.members.push(Member { written, ty, offset });
        Ok(class.members.len() - 1)
    }

    /// Where a base, or an anonymous member, is within a class.
    pub(super) fn offset_of_base(&self, class: ClassId, base: ClassId) -> Option<u32> {
        let mut parts = self.classes[class]
            .members
            .iter()
            .filter(|member| member.written.is_none() && self.classes[class].closure.is_none());
        if class == base {
            Some(0)
        } else {
            parts.find_map(|part| {
                Some(part.offset + self.offset_of_base(self.class_of(&part.ty)?, base)?)
            })
        }
    }

    /// A data member of an object whose class is, or derives from, `owner`.
    pub(super) fn member_of(
        &mut self,
        object: &Operand,
        owner: ClassId,
        index: usize,
    ) -> Result<Operand> {
        let base = self.class_of(&object.ty).and_then(|class| self.offset_of_base(class, owner));
        let base = base.ok_or_else(|| {
            fault!(
                self.place,
                "a member of `{}` needs an object of that class",
                self.classes[owner].name
            )
        })?;
        let Member { written, ty, offset } = self.classes[owner].members[index].clone();
        let address = self.moved(object.expr.clone(), base + offset);
        let is_const = ty.is_const
            || (object.ty.is_const && !written.is_some_and(|written| written.is_mutable));
        Ok(self.variable_at(&ty.with_const(is_const), address))
    }

    /// Those that have a body, or could be given one.
    pub(super) fn constructors(&self, id: ClassId) -> Vec<OverloadId> {
        match self.scopes[self.classes[id].scope].names.get(CONSTRUCTOR) {
            Some(Entity::Functions(all)) => all.clone(),
            _ => Vec::new(),
        }
    }
}
