//! Templates of classes, aliases and variables: their arguments, specialisations and instances.

use super::deduction::{Deduction, specificity};
use super::records::{Entity, Generic, Operand, ScopeId, Template, TemplateId, Value};
use super::types::{Kind, Type};
use super::{Checker, excused};
use crate::limits;
use crate::source::{Fault, Result};
use crate::syntax::tree::{self, Argument, Arithmetic, Declaration, TemplateParameter};
use tilescope_core::diagnostic::joined;

pub fn declared_name(declaration: &Declaration) -> Option<&tree::Name> {
    match declaration {
        Declaration::Class(tree::Class { name, .. }) | Declaration::Alias(name, _) => Some(name),
        Declaration::Variable(tree::Variable { name, .. })
        | Declaration::Function(tree::Function { name, .. }) => Some(name),
        Declaration::Template(_, inner) => declared_name(inner),
        _ => None,
    }
}

impl<'a> Checker<'a> {
    /// Within a class's template, its own name is both the class and the template.
    pub(super) fn template_of(&self, entity: &Entity) -> Option<TemplateId> {
        match *entity {
            Entity::Template(id) => Some(id),
            Entity::Type(Type { kind: Kind::Class(class), .. }) => {
                Some(self.classes[class].template.as_ref()?.0)
            }
            _ => None,
        }
    }

    /// The template that some parts of a name end in, without looking at its arguments.
    pub(super) fn template_named(
        &mut self,
        is_global: bool,
        qualifiers: &'a [tree::Part],
        word: &str,
    ) -> Result<Option<TemplateId>> {
        let mut scope = is_global.then_some(0);
        for part in qualifiers {
            scope = Some(self.scope_named(scope, part)?);
        }
        Ok(scope
            .map_or_else(|| self.find(word), |scope| self.find_in(scope, word))
            .and_then(|found| self.template_of(&found)))
    }

    pub(super) fn declare_template(
        &mut self,
        parameters: &'a [TemplateParameter],
        declaration: &'a Declaration,
    ) -> Result<()> {
        let name = declared_name(declaration)
            .ok_or_else(|| fault!(self.place, "this kind of template is not supported"))?;
        let (generic, word) =
            (Generic { parameters, declaration, scope: self.scope }, &name.last.word);
        self.locate(name.place);
        let owner = name
            .qualifiers
            .iter()
            .position(|part| part.arguments.is_some())
            .filter(|_| !parameters.is_empty());
        match (declaration, owner) {
            (_, Some(owner)) => {
                let template = self.template_named(
                    name.is_global,
                    &name.qualifiers[..owner],
                    &name.qualifiers[owner].word,
                )?;
                let template = template.ok_or_else(|| {
                    fault!(self.place, "`{}` is not a template", name.qualifiers[owner].word)
                })?;
                self.templates[template].outside.push(generic);
            }
            (Declaration::Function(function), _) => {
                self.declare_function(function, Some(parameters))?
            }
            (Declaration::Template(..), _) => {
                return Err(fault!(self.place, "specialising a member template is not supported"));
            }
            (Declaration::Variable(variable), _)
                if name.last.arguments.is_none() && name.is_qualified() =>
            {
                self.declare_outer_variable(variable)?
            }
            _ if name.last.arguments.is_some() => {
                let template = self.template_named(name.is_global, &name.qualifiers, word)?;
                let template =
                    template.ok_or_else(|| fault!(self.place, "`{word}` is not a template"))?;
                self.templates[template].specialisations.push(generic);
                if let (Declaration::Class(tree::Class { members: Some(_), .. }), [], false) =
                    (declaration, parameters, name.place.is_system())
                {
                    let ty = self.named_type(name)?;
                    self.candidates.extend(self.class_of(&ty));
                }
            }
            _ => match self.scopes[self.scope].names.get(word) {
                Some(&Entity::Template(id)) if matches!(self.templates[id].primary.declaration, Declaration::Class(class) if class.members.is_none()) =>
                {
                    self.templates[id].primary = generic;
                }
                Some(Entity::Template(_)) if matches!(declaration, Declaration::Class(class) if class.members.is_none()) =>
                    {}
                _ => {
                    let (name, (specialisations, outside, instances)) =
                        (format!("{}{word}", self.scopes[self.scope].prefix), Default::default());
                    self.templates.push(Template {
                        name,
                        scope: self.scope,
                        primary: generic,
                        first_parameters: parameters,
                        specialisations,
                        outside,
                        instances,
                    });
                    self.define(word, Entity::Template(self.templates.len() - 1));
                }
            },
        }
        Ok(())
    }

    pub(super) fn template_argument(&mut self, written: &'a Argument) -> Result<Value> {
        let operand = match (written, written.as_name().map(|name| self.resolve(name)).transpose()?)
        {
            (_, Some(Entity::Type(ty))) => return Ok(Value::Type(ty)),
            (_, Some(Entity::Template(id))) => return Ok(Value::Template(id)),
            (_, Some(Entity::Constant(ty, bits))) => return Ok(Value::Number(ty.plain(), bits)),
            (Argument::Type(ty), _) => return self.ty(ty).map(Value::Type),
            (Argument::Value(value), _) => {
                self.expression(value).and_then(|operand| self.builtin_operand(operand))?
            }
        };
        let value = self.read(&operand)?;
        Ok(Value::Number(operand.ty.plain(), self.constant(&value, "a template's argument")?))
    }

    pub(super) fn template_arguments(&mut self, written: &'a [Argument]) -> Result<Vec<Value>> {
        written.iter().map(|argument| self.template_argument(argument)).collect()
    }

    /// A scope under `parent` that names the arguments, and all of them: checked, and with defaults.
    pub(super) fn bind(
        &mut self,
        parameters: &[&'a TemplateParameter],
        given: &[Option<Value>],
        parent: ScopeId,
    ) -> Result<(ScopeId, Vec<Value>)> {
        require!(
            given.len() <= parameters.len(),
            self.place,
            "a template is given {} arguments, but takes {}",
            given.len(),
            parameters.len()
        );
        let scope = self.new_scope(parent);
        let bind_one = |checker: &mut Self, (index, parameter): (usize, &&'a TemplateParameter)| {
            let word = &parameter.word;
            let value = match (given.get(index).cloned().flatten(), &parameter.default) {
                (Some(value), _) => value,
                (None, Some(default)) => checker.template_argument(default)?,
                (None, None) => {
                    return Err(fault!(
                        checker.place,
                        "nothing gives the template parameter `{word}` a value"
                    ));
                }
            };
            let value = match (value, &parameter.ty) {
                (Value::Number(own, bits), Some(wanted)) => {
                    let wanted = checker.type_with(wanted, Some(&own))?.plain();
                    let converted = checker.convert(
                        Operand::value(
                            own.clone(),
                            checker.number(bits, checker.passed_shape(&own).scalar),
                        ),
                        &wanted,
                    )?;
                    Value::Number(wanted, checker.constant(&converted, "a template's argument")?)
                }
                (Value::Number(..), None) => {
                    return Err(fault!(
                        checker.place,
                        "the template parameter `{word}` takes a type"
                    ));
                }
                (_, Some(_)) => {
                    return Err(fault!(
                        checker.place,
                        "the template parameter `{word}` takes a value"
                    ));
                }
                (value, None) => value,
            };
            checker.define(word, value.entity());
            Ok(value)
        };
        let values = self.within(scope, |checker| {
            parameters.iter().enumerate().map(|parameter| bind_one(checker, parameter)).collect()
        })?;
        Ok((scope, values))
    }

    pub(super) fn describe_value(&self, value: &Value) -> String {
        match value {
            Value::Type(ty) => self.describe(ty),
            Value::Template(id) => self.templates[*id].name.clone(),
            Value::Number(ty, bits) => match ty.kind {
                Kind::Arithmetic(Arithmetic::Bool) => (*bits != 0).to_string(),
                Kind::Enum(id)
                    if let Some((word, _)) =
                        self.enums[id].values.iter().find(|value| value.1 == *bits) =>
                {
                    format!("{}::{word}", self.enums[id].name)
                }
                _ => (*bits as i64).to_string(),
            },
        }
    }

    pub(super) fn instantiate(&mut self, id: TemplateId, given: Vec<Value>) -> Result<Entity> {
        if let Some(known) = self.templates[id].instances.get(&given) {
            return Ok(known.clone());
        }
        if self.classes.len() + self.statics.len() > limits::INSTANCES {
            return Err(Fault::limit(
                self.place,
                "templates have a number of instances",
                limits::INSTANCES,
            ));
        }
        let Template { primary, first_parameters, .. } = self.templates[id];
        let has_defaults = first_parameters.iter().any(|parameter| parameter.default.is_some());
        let parameters: Vec<_> =
            if has_defaults { first_parameters } else { primary.parameters }.iter().collect();
        let (scope, arguments) = self.bind(
            &parameters,
            &given.iter().cloned().map(Some).collect::<Vec<_>>(),
            primary.scope,
        )?;
        let entity = match (self.templates[id].instances.get(&arguments), primary.declaration) {
            (Some(known), _) => known.clone(),
            (None, Declaration::Alias(_, ty)) => {
                Entity::Type(self.within(scope, |checker| checker.ty(ty))?)
            }
            (None, Declaration::Class(class)) => self.class_instance(id, class, &arguments)?,
            (None, _) => match self.specialisation(id, &arguments)? {
                (Declaration::Variable(variable), scope) => self.new_static(variable, scope),
                _ => return Err(fault!(self.place, "this kind of template is not supported")),
            },
        };
        self.templates[id].instances.extend([(given, entity.clone()), (arguments, entity.clone())]);
        Ok(entity)
    }

    fn class_instance(
        &mut self,
        template: TemplateId,
        written: &'a tree::Class,
        arguments: &[Value],
    ) -> Result<Entity> {
        let mut listed: String =
            joined(arguments.iter().map(|value| self.describe_value(value)), ",");
        listed.truncate(listed.floor_char_boundary(300));
        let field = if written.name.place.is_system() {
            self.field_for(template, &written.name.last.word, arguments)?
        } else {
            None
        };
        let class = self.new_class(
            format!("{}<{listed}>", self.templates[template].name),
            self.templates[template].scope,
        );
        (self.classes[class].template, self.classes[class].field) =
            (Some((template, arguments.to_vec())), field.map(Into::into));
        Ok(Entity::Type(Kind::Class(class).into()))
    }

    /// The scope of a generic declaration's parameters, if a pattern of them gives these arguments.
    pub(super) fn matching(
        &mut self,
        generic: Generic<'a>,
        pattern: &'a [Argument],
        arguments: &[Value],
    ) -> Result<Option<ScopeId>> {
        let parameters: Vec<_> = generic.parameters.iter().collect();
        let mut deduction = Deduction::new(&parameters, &[]);
        if !self
            .within(generic.scope, |checker| Ok(deduction.arguments(checker, pattern, arguments)))?
        {
            return Ok(None);
        }
        let substitute = |checker: &mut Self| {
            let scope = checker.bind(&parameters, &deduction.found, generic.scope)?.0;
            let values = checker.within(scope, |checker| checker.template_arguments(pattern))?;
            Ok(Some(scope).filter(|_| {
                values.len() <= arguments.len()
                    && values.iter().zip(arguments).all(|(a, b)| a.is(b))
            }))
        };
        Ok(excused(substitute(self))?.flatten())
    }

    /// The definition that some arguments pick, and the scope that names its parameters.
    pub(super) fn specialisation(
        &mut self,
        id: TemplateId,
        arguments: &[Value],
    ) -> Result<(&'a Declaration, ScopeId)> {
        let mut best = None;
        for generic in self.templates[id].specialisations.clone() {
            let pattern = declared_name(generic.declaration)
                .and_then(|name| name.last.arguments.as_deref())
                .unwrap_or_default();
            if let Some(scope) = self.matching(generic, pattern, arguments)? {
                let parameters: Vec<_> = generic.parameters.iter().collect();
                let rank = (parameters.is_empty(), specificity(pattern.iter(), &parameters));
                best = best
                    .filter(|&(most, _)| most > rank)
                    .or(Some((rank, (generic.declaration, scope))));
            }
        }
        let (primary, given) =
            (self.templates[id].primary, arguments.iter().cloned().map(Some).collect::<Vec<_>>());
        match best {
            Some((_, chosen)) => Ok(chosen),
            None => Ok((
                primary.declaration,
                self.bind(&primary.parameters.iter().collect::<Vec<_>>(), &given, primary.scope)?.0,
            )),
        }
    }
}
