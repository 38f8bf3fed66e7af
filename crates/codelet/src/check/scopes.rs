//! What names stand for, and how they are looked up.

use super::Checker;
use super::records::{Entity, Scope, ScopeId};
use super::types::{Kind, Type};
use crate::lex::Word;
use crate::source::Result;
use crate::syntax::tree::{Name, Part};

fn merged(first: Option<Entity>, second: Option<Entity>) -> Option<Entity> {
    match (first, second) {
        (Some(Entity::Functions(mut all)), Some(Entity::Functions(more))) => {
            let new: Vec<_> = more.into_iter().filter(|overload| !all.contains(overload)).collect();
            all.extend(new);
            Some(Entity::Functions(all))
        }
        (first, second) => first.or(second),
    }
}

impl<'a> Checker<'a> {
    pub(super) fn new_scope(&mut self, parent: ScopeId) -> ScopeId {
        self.scopes.push(Scope {
            parent: Some(parent),
            prefix: self.scopes[parent].prefix.clone(),
            ..Scope::default()
        });
        self.scopes.len() - 1
    }

    pub(super) fn in_new_scope<T>(
        &mut self,
        work: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let scope = self.new_scope(self.scope);
        self.within(scope, work)
    }

    /// Functions add to those of their name. Anything else replaces what is there.
    pub(super) fn define_in(&mut self, scope: ScopeId, word: &Word, entity: Entity) {
        let names = &mut self.scopes[scope].names;
        let earlier = names.remove(word).filter(|earlier| {
            matches!((earlier, &entity), (Entity::Functions(_), Entity::Functions(_)))
        });
        names.extend(merged(earlier, Some(entity)).map(|entity| (word.clone(), entity)));
    }

    pub(super) fn define(&mut self, word: &Word, entity: Entity) {
        self.define_in(self.scope, word, entity);
    }

    fn imported(&self, scope: ScopeId, word: &str, visited: &mut Vec<ScopeId>) -> Option<Entity> {
        let mut imports = self.scopes[scope].imports.clone();
        imports.sort_by_key(|&import| self.scopes[import].is_system);
        imports
            .into_iter()
            .fold(None, |found, import| merged(found, self.find_once(import, word, visited)))
    }

    fn find_once(&self, scope: ScopeId, word: &str, visited: &mut Vec<ScopeId>) -> Option<Entity> {
        if visited.contains(&scope) {
            return None;
        }
        visited.push(scope);
        match self.scopes[scope].names.get(word).cloned() {
            Some(own) if !self.scopes[scope].is_namespace => Some(own),
            own => merged(own, self.imported(scope, word, visited)),
        }
    }

    /// As `scope::word`.
    pub(super) fn find_in(&self, scope: ScopeId, word: &str) -> Option<Entity> {
        self.find_once(scope, word, &mut Vec::new())
    }

    /// From the current scope outwards. What a `using namespace` in a function brings does not hide
    /// the file's own names.
    pub(super) fn find(&self, word: &str) -> Option<Entity> {
        let mut used = None;
        for scope in std::iter::successors(Some(self.scope), |&scope| self.scopes[scope].parent) {
            let own = &self.scopes[scope];
            let found = if own.class.is_some() {
                self.find_in(scope, word)
            } else {
                own.names.get(word).cloned()
            };
            if own.class.is_none()
                && !own.imports.is_empty()
                && (own.is_namespace || found.is_none())
            {
                used = merged(used, self.imported(scope, word, &mut vec![scope]));
            }
            if found.is_some() {
                return merged(found, used);
            }
        }
        used
    }

    pub(super) fn enclosing_namespace(&self, scope: ScopeId) -> ScopeId {
        std::iter::successors(Some(scope), |&scope| self.scopes[scope].parent)
            .find(|&scope| self.scopes[scope].is_namespace)
            .unwrap_or(0)
    }

    pub(super) fn scope_of(&mut self, entity: &Entity, word: &str) -> Result<ScopeId> {
        match *entity {
            Entity::Namespace(scope) => Ok(scope),
            Entity::Type(Type { kind: Kind::Class(class), .. }) => {
                self.complete(class).map(|()| self.classes[class].scope)
            }
            Entity::Type(Type { kind: Kind::Enum(id), .. }) => Ok(self.enums[id].scope),
            _ => Err(fault!(self.place, "`{word}` is not a namespace or a class")),
        }
    }

    /// The scope in which a name's last part is, if the name says.
    pub(super) fn qualifier(&mut self, name: &'a Name) -> Result<Option<ScopeId>> {
        self.locate(name.place);
        let mut scope = name.is_global.then_some(0);
        if let Some(root) = &name.root {
            let root = Entity::Type(self.type_of(root)?.referred().clone());
            scope = Some(self.scope_of(&root, "decltype")?);
        }
        for part in &name.qualifiers {
            scope = Some(self.scope_named(scope, part)?);
        }
        Ok(scope)
    }

    /// A name before `::` is no function, so a namespace called `log` is found beside `std::log`.
    pub(super) fn scope_named(
        &mut self,
        within: Option<ScopeId>,
        part: &'a Part,
    ) -> Result<ScopeId> {
        let mut entity = self.part(within, part)?;
        if let Entity::Functions(_) = entity {
            let outwards =
                |&scope: &ScopeId| self.scopes[scope].parent.filter(|_| within.is_none());
            let mut pending: Vec<_> =
                std::iter::successors(Some(within.unwrap_or(self.scope)), outwards).collect();
            let mut next = 0;
            while let Some(scope) = pending.get(next).map(|&scope| &self.scopes[scope]) {
                if let Some(found @ (Entity::Namespace(_) | Entity::Type(_))) =
                    scope.names.get(&part.word)
                {
                    entity = found.clone();
                    break;
                }
                let unseen: Vec<_> =
                    scope.imports.iter().filter(|import| !pending.contains(import)).collect();
                pending.extend(unseen);
                next += 1;
            }
        }
        self.scope_of(&entity, &part.word)
    }

    pub(super) fn part(
        &mut self,
        scope: Option<ScopeId>,
        Part { word, arguments }: &'a Part,
    ) -> Result<Entity> {
        let found = scope.map_or_else(|| self.find(word), |scope| self.find_in(scope, word));
        let found = found.ok_or_else(|| match scope.map(|scope| self.scopes[scope].prefix.trim_end_matches(':')) {
            Some(library @ ("std" | "ipu" | "poplar")) => fault!(self.place, "`{library}::{word}` is not supported"),
            Some(owner) if !owner.is_empty() => fault!(self.place, "`{owner}` has no member `{word}`"),
            _ if word.starts_with("__builtin") => fault!(self.place, "`{word}` is not supported"),
            _ if self.find_in(0, "poplar").is_some_and(|poplar| matches!(poplar, Entity::Namespace(scope) if self.find_in(scope, word).is_some())) => {
                fault!(self.place, "`{word}` is not declared").with_hint(format!("write `poplar::{word}`, or `using namespace poplar;`"))
            }
            _ => fault!(self.place, "`{word}` is not declared"),
        })?;
        match (self.template_of(&found), arguments) {
            (Some(template), Some(arguments)) => {
                let arguments = self.template_arguments(arguments)?;
                self.instantiate(template, arguments)
            }
            (None, Some(_)) if !matches!(found, Entity::Functions(_)) => {
                Err(fault!(self.place, "`{word}` is not a template"))
            }
            _ => Ok(found),
        }
    }

    pub(super) fn resolve(&mut self, name: &'a Name) -> Result<Entity> {
        let scope = self.qualifier(name)?;
        let entity = self.nested(|checker| checker.part(scope, &name.last))?;
        self.locate(name.place);
        if let Entity::Static(id) = entity { self.settle_static(id) } else { Ok(entity) }
    }
}
