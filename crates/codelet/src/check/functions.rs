//! Functions: each declaration is an overload, and each set of arguments for one is an instance.

use super::deduction::Deduction;
use super::records::{
    ClassId, Entity, Instance, InstanceId, Operand, Overload, OverloadId, Progress, ScopeId, Value,
};
use super::templates::declared_name;
use super::types::{Kind, Type};
use super::{Checker, excused};
use crate::ir::{self, FunctionId, Statement};
use crate::limits;
use crate::source::{Fault, Result};
use crate::syntax::tree::{self, CONSTRUCTOR, Declaration, TemplateParameter};
use std::collections::HashMap;

impl<'a> Checker<'a> {
    pub(super) fn declare_function(
        &mut self,
        written: &'a tree::Function,
        template: Option<&'a [TemplateParameter]>,
    ) -> Result<()> {
        let (word, qualifier) = (&written.name.last.word, self.qualifier(&written.name)?);
        if word.starts_with('~') {
            let is_empty = written
                .body
                .as_ref()
                .and_then(|body| body.get())
                .is_none_or(|body| body.statements.is_empty());
            require!(is_empty, self.place, "a destructor with a body is not supported");
            return Ok(());
        }
        let home = if written.is_friend {
            self.enclosing_namespace(self.scope)
        } else {
            qualifier.unwrap_or(self.scope)
        };
        let is_definition_only = qualifier.is_some() || template.is_some_and(<[_]>::is_empty);
        let id = self.new_overload(
            written,
            template.unwrap_or_default(),
            qualifier.unwrap_or(self.scope),
            home,
        );
        self.overloads[id].is_definition_only = is_definition_only;
        self.define_in(home, word, Entity::Functions(vec![id]));
        Ok(())
    }

    pub(super) fn new_overload(
        &mut self,
        written: &'a tree::Function,
        template: &'a [TemplateParameter],
        scope: ScopeId,
        home: ScopeId,
    ) -> OverloadId {
        let (parameters, class) = (
            template.iter().chain(&written.invented).collect(),
            self.scopes[home].class.filter(|_| !written.is_static),
        );
        self.overloads.push(Overload {
            written,
            parameters,
            scope,
            home,
            class,
            is_definition_only: false,
            instances: HashMap::new(),
        });
        self.overloads.len() - 1
    }

    /// Substitutes template arguments into its signature, which may fail.
    pub(super) fn instance(
        &mut self,
        overload: OverloadId,
        given: &[Option<Value>],
    ) -> Result<InstanceId> {
        let Overload { written, ref parameters, scope, .. } = self.overloads[overload];
        let parameters = parameters.clone();
        let (scope, arguments) = if parameters.is_empty() && given.is_empty() {
            (scope, Vec::new())
        } else {
            self.bind(&parameters, given, scope)?
        };
        if let Some(&known) = self.overloads[overload].instances.get(&arguments) {
            return Ok(known);
        } else if self.instances.len() > limits::INSTANCES {
            return Err(Fault::limit(
                self.place,
                "functions have a number of instances",
                limits::INSTANCES,
            ));
        }
        let inner = self.new_scope(scope);
        let (parameters, result) = self.within(inner, |checker| {
            checker.locate(written.name.place);
            let mut types = Vec::new();
            for parameter in &written.parameters {
                let ty = checker.ty(&parameter.ty)?;
                // A trailing result type may use `decltype` of it.
                let stand_in = Operand::at(ty.referred().clone(), checker.null());
                parameter.word.iter().for_each(|word| {
                    checker.define(word, Entity::Variable(stand_in.clone(), None))
                });
                types.push(ty.decayed());
            }
            Ok((
                types,
                (!written.result.has_auto()).then(|| checker.ty(&written.result)).transpose()?,
            ))
        })?;
        self.overloads[overload].instances.insert(arguments.clone(), self.instances.len());
        self.instances.push(Instance {
            overload,
            scope,
            arguments,
            parameters,
            result,
            function: None,
            progress: Progress::NotBegun,
        });
        Ok(self.instances.len() - 1)
    }

    pub(super) fn written(&self, instance: InstanceId) -> &'a tree::Function {
        self.overloads[self.instances[instance].overload].written
    }

    pub(super) fn owner(&self, instance: InstanceId) -> Option<ClassId> {
        self.overloads[self.instances[instance].overload].class
    }

    /// Whether it takes, as a last argument, an address at which to put a struct result.
    pub(super) fn takes_result_address(&self, instance: InstanceId) -> bool {
        self.written(instance).result.has_auto()
            || self.instances[instance].result.as_ref().is_some_and(|ty| self.shape(ty).is_none())
    }

    /// Has its body checked at some point, and gives its number in the program.
    pub(super) fn want(&mut self, instance: InstanceId) -> FunctionId {
        if self.instances[instance].function.is_none() {
            self.instances[instance].function = Some((self.program.functions.len(), self.place));
            self.wanted.push((self.program.functions.len(), instance));
            self.program.functions.push(None);
        }
        self.instances[instance].function.map_or(0, |(id, _)| id)
    }

    /// So that a mistake shows even in a function that no vertex calls yet.
    pub(super) fn want_plain_functions(&mut self) -> Result<()> {
        for id in 0..self.overloads.len() {
            let Overload { written, ref parameters, home, is_definition_only, .. } =
                self.overloads[id];
            let is_instance = |scope: ScopeId| {
                self.scopes[scope].class.is_some_and(|class| self.classes[class].template.is_some())
            };
            let is_generic = !parameters.is_empty()
                || std::iter::successors(Some(self.overloads[id].scope), |&scope| {
                    self.scopes[scope].parent
                })
                .any(is_instance)
                || is_instance(home);
            if !written.name.place.is_system()
                && !is_generic
                && !is_definition_only
                && !self.is_vertex_constructor(id)
            {
                self.locate(written.name.place);
                self.instance(id, &[]).map(|instance| self.want(instance))?;
            }
        }
        Ok(())
    }

    fn is_vertex_constructor(&self, id: OverloadId) -> bool {
        &*self.overloads[id].written.name.last.word == CONSTRUCTOR
            && self.overloads[id].class.is_some_and(|class| self.classes[class].vertex.is_some())
    }

    pub(super) fn result_type(&mut self, instance: InstanceId) -> Result<Type> {
        if self.instances[instance].result.is_none() {
            self.check_body(instance)?;
        }
        let word = &self.written(instance).name.last.word;
        self.instances[instance].result.clone().ok_or_else(|| {
            fault!(self.place, "`{word}` is used before its `auto` result is deduced")
        })
    }

    /// The members of a class's template that are defined outside it, as overloads of this instance.
    fn outside_definitions(&mut self, home: ScopeId, word: &str) -> Result<Vec<OverloadId>> {
        let Some((template, arguments)) =
            self.scopes[home].class.and_then(|class| self.classes[class].template.clone())
        else {
            return Ok(Vec::new());
        };
        let mut found = Vec::new();
        for generic in self.templates[template].outside.clone() {
            let (function, own) = match generic.declaration {
                Declaration::Function(function) => (function, &[][..]),
                Declaration::Template(own, inner)
                    if let Declaration::Function(function) = &**inner =>
                {
                    (function, &own[..])
                }
                _ => continue,
            };
            let pattern = declared_name(generic.declaration)
                .filter(|name| &*name.last.word == word)
                .and_then(|name| name.qualifiers.last()?.arguments.as_deref());
            if let Some(scope) = pattern
                .map(|pattern| self.matching(generic, pattern, &arguments))
                .transpose()?
                .flatten()
            {
                self.scopes[scope].parent = Some(home);
                found.push(self.new_overload(function, own, scope, home));
            }
        }
        Ok(found)
    }

    /// The instance whose body to use: an explicit specialisation's, its own, or a later definition's.
    fn definition(&mut self, instance: InstanceId) -> Result<Option<InstanceId>> {
        let (own, written) = (self.instances[instance].overload, self.written(instance));
        let (home, word, arguments) = (
            self.overloads[own].home,
            &written.name.last.word,
            self.instances[instance].arguments.clone(),
        );
        let mut others = if let Some(Entity::Functions(all)) = self.scopes[home].names.get(word) {
            all.clone()
        } else {
            Vec::new()
        };
        if written.body.is_none() {
            others.extend(self.outside_definitions(home, word)?);
        }
        let mut found = written.body.as_ref().map(|_| instance);
        for other in others.into_iter().filter(|&other| other != own) {
            let Overload { written: rival, ref parameters, is_definition_only, scope, .. } =
                self.overloads[other];
            let is_specialisation = is_definition_only && parameters.is_empty();
            let is_twin = found.is_none() && parameters.len() == arguments.len();
            if rival.body.is_none()
                || rival.is_const != written.is_const
                || !(is_specialisation || is_twin)
            {
                continue;
            }
            let given: Vec<_> =
                arguments.iter().cloned().map(Some).take(parameters.len()).collect();
            let Some(candidate) = excused(self.instance(other, &given))? else { continue };
            let named = self.within(scope, |checker| {
                checker.template_arguments(rival.name.last.arguments.as_deref().unwrap_or_default())
            })?;
            let [a, b] = [instance, candidate].map(|id| &self.instances[id]);
            if a.parameters == b.parameters
                && (a.result == b.result || b.result.is_none())
                && named.iter().zip(&arguments).all(|(a, b)| a.is(b))
            {
                found = Some(candidate);
            }
        }
        Ok(found)
    }

    /// A fault is reported as well as returned, since the caller may be only trying a substitution.
    pub(super) fn check_body(&mut self, instance: InstanceId) -> Result<()> {
        let id = self.want(instance);
        match std::mem::replace(&mut self.instances[instance].progress, Progress::Begun) {
            Progress::NotBegun => {}
            Progress::Begun => return Ok(()),
            Progress::Done(outcome) => {
                self.instances[instance].progress = Progress::Done(outcome.clone());
                return outcome;
            }
        }
        let (written, wanted_at) = (
            self.written(instance),
            self.instances[instance].function.map_or(self.place, |(_, place)| place),
        );
        let scope = self.new_scope(self.instances[instance].scope);
        let checked = self.within(scope, |checker| {
            checker.place = wanted_at;
            checker.in_new_frame(|checker| checker.function_body(instance))
        });
        let outcome = checked.map(|((parameters, body), locals)| {
            let name = if &*written.name.last.word == "operator()" {
                "a lambda or `operator()`"
            } else {
                &written.name.last.word
            }
            .into();
            self.program.functions[id] = Some(
                ir::Function { name, place: written.name.place, parameters, locals, body }.into(),
            );
        });
        outcome.clone().err().into_iter().for_each(|fault| self.report(*fault));
        self.instances[instance].progress = Progress::Done(outcome.clone());
        outcome
    }

    /// How many parameters it has in the IR, and its statements.
    fn function_body(&mut self, instance: InstanceId) -> Result<(usize, Vec<Statement>)> {
        let definition = self.definition(instance)?;
        let (written, class) = (self.written(definition.unwrap_or(instance)), self.owner(instance));
        self.scopes[self.scope].parent = Some(self.instances[definition.unwrap_or(instance)].scope);
        self.locate(written.name.place);
        (self.frame.instance, self.frame.closure) =
            (Some(instance), class.and_then(|class| self.classes[class].closure));
        let this = class
            .map(|class| Type { kind: Kind::Class(class), is_const: written.is_const })
            .map(|ty| self.parameter("this", &ty.pointer()))
            .transpose()?;
        if let Some(this) = this.as_ref().filter(|_| self.frame.closure.is_none()) {
            self.define(&"this".into(), Entity::Variable(this.clone(), Some(self.frame.number)));
        }
        for (parameter, ty) in
            written.parameters.iter().zip(self.instances[instance].parameters.clone())
        {
            let operand = self.parameter(parameter.word.as_deref().unwrap_or(""), &ty)?;
            let operand = Operand {
                ty: operand.ty.with_const(
                    operand.ty.is_const || matches!(parameter.ty, tree::Type::Const(_)),
                ),
                ..operand
            };
            parameter.word.iter().for_each(|word| {
                self.define(word, Entity::Variable(operand.clone(), Some(self.frame.number)))
            });
        }
        self.frame.result_address = self.frame.locals.len();
        if self.takes_result_address(instance) {
            self.parameter("the result", &Type::VOID.pointer())?;
        }
        let (parameters, mut statements, word) =
            (self.frame.locals.len(), Vec::new(), &written.name.last.word);
        let Some(body) = written.body.as_ref().and_then(|body| body.get()) else {
            let reason = if written.name.place.is_system() {
                format!("`{word}` is not supported")
            } else {
                format!("calling `{word}`, which has no body here, is not supported")
            };
            return Ok((parameters, vec![Statement::Evaluate(self.stop(&reason))]));
        };
        if let Some((class, this)) = class.zip(this).filter(|_| &**word == CONSTRUCTOR) {
            let object = self.read(&this)?;
            statements.push(Statement::Evaluate(self.construct_members(
                class,
                object,
                &body.initialisers,
            )?));
        }
        self.statements(&body.statements, &mut statements)?;
        if *self.instances[instance].result.get_or_insert(Type::VOID) != Type::VOID {
            self.locate(written.name.place);
            statements.push(Statement::Evaluate(
                self.stop(&format!("`{word}` ends without returning a value")),
            ));
        }
        Ok((parameters, statements))
    }

    /// A struct is passed as the address of a copy.
    fn parameter(&mut self, name: &str, ty: &Type) -> Result<Operand> {
        let ty = if self.shape(ty).is_none() { self.reference(ty, false) } else { ty.clone() };
        self.new_local(name, &ty, 1).map(|address| self.variable_at(&ty, address))
    }

    /// The instance of an overload that some arguments would call, if they give it one.
    pub(super) fn deduce(
        &mut self,
        overload: OverloadId,
        explicit: Option<&[Value]>,
        arguments: &[Operand],
    ) -> Result<Option<InstanceId>> {
        let Overload { written, ref parameters, scope, .. } = self.overloads[overload];
        if parameters.is_empty() {
            return if explicit.is_some() {
                Ok(None)
            } else {
                self.instance(overload, &[]).map(Some)
            };
        }
        let parameters = parameters.clone();
        let mut deduction = Deduction::new(&parameters, explicit.unwrap_or_default());
        let mut pairs = written.parameters.iter().zip(arguments);
        let fits = self.within(scope, |checker| {
            Ok(pairs.all(|(parameter, argument)| deduction.call(checker, &parameter.ty, argument)))
        })?;
        if fits { excused(self.instance(overload, &deduction.found)) } else { Ok(None) }
    }
}
