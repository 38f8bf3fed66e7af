//! Calls of functions, methods and objects.

use super::Checker;
use super::overloads::Call;
use super::records::{Designator, Entity, InstanceId, Operand, OverloadId};
use super::types::{Kind, Type};
use crate::ir::{Expr, Node, Shape};
use crate::source::Result;
use crate::syntax::tree::{self, Form, Name};

/// The name that an expression starts from, for a message.
pub fn first_word(value: &tree::Expr) -> Option<&str> {
    match &value.form {
        Form::Name(name) | Form::Member(_, name) => Some(&name.last.word),
        Form::Prefix(_, inner) | Form::Postfix(_, inner) | Form::Cast(_, _, inner) => {
            first_word(inner)
        }
        Form::Binary(_, operands) => first_word(&operands[0]),
        _ => None,
    }
}

impl<'a> Checker<'a> {
    fn designator(&mut self, name: &'a Name, overloads: Vec<OverloadId>) -> Result<Designator> {
        let explicit = name
            .last
            .arguments
            .as_ref()
            .map(|arguments| self.template_arguments(arguments))
            .transpose()?;
        Ok(Designator { word: name.last.word.clone(), overloads, explicit })
    }

    pub(super) fn function_as_value(
        &mut self,
        name: &'a Name,
        overloads: Vec<OverloadId>,
    ) -> Result<Operand> {
        let designator = self.designator(name, overloads)?;
        let id = self
            .designators
            .iter()
            .position(|known| *known == designator)
            .unwrap_or(self.designators.len());
        self.designators.extend((id == self.designators.len()).then_some(designator));
        Ok(Operand::value(Kind::Function(id).into(), self.null()))
    }

    /// The functions of a name that are in the namespaces of the operands' classes.
    pub(super) fn associated(&mut self, word: &str, operands: &[Operand]) -> Vec<OverloadId> {
        let mut found = Vec::new();
        for operand in operands {
            let scope = match operand.ty.pointee().unwrap_or(&operand.ty).kind {
                Kind::Class(class) if self.complete(class).is_ok() => self.classes[class].scope,
                Kind::Enum(id) => self.enums[id].scope,
                _ => continue,
            };
            if let Some(Entity::Functions(more)) =
                self.find_in(self.enclosing_namespace(scope), word)
            {
                found.extend(more);
            }
        }
        found
    }

    pub(super) fn operands(&mut self, written: &'a [tree::Expr]) -> Result<Vec<Operand>> {
        let place = self.place;
        let operands = written.iter().map(|argument| self.expression(argument)).collect();
        self.place = place;
        operands
    }

    pub(super) fn call(
        &mut self,
        callee: &'a tree::Expr,
        written: &'a [tree::Expr],
    ) -> Result<Operand> {
        let place = self.place;
        let callee = match &callee.form {
            Form::Name(name) if let Some(result) = self.generic_builtin(name, written)? => {
                return Ok(result);
            }
            Form::Name(name) => return self.call_by_name(name, callee, written),
            Form::Member(inner, name) => {
                let object = self.expression(inner)?;
                self.place = place;
                if self.field(&object.ty).is_some() && written.is_empty() {
                    return self.field_method(&object, &name.last.word, first_word(inner));
                }
                let Entity::Functions(overloads) = self.member_named(&object, name)? else {
                    let callee = self.member(object, name)?;
                    return self
                        .operands(written)
                        .and_then(|arguments| self.call_value(callee, &arguments));
                };
                let (designator, arguments) =
                    (self.designator(name, overloads)?, self.operands(written)?);
                self.place = place;
                return self.call_designator(&designator, Some(&object), &arguments);
            }
            _ => self.expression(callee)?,
        };
        self.place = place;
        self.operands(written).and_then(|arguments| self.call_value(callee, &arguments))
    }

    fn call_by_name(
        &mut self,
        name: &'a Name,
        callee: &'a tree::Expr,
        written: &'a [tree::Expr],
    ) -> Result<Operand> {
        let (place, word, arguments) = (self.place, &name.last.word, self.operands(written)?);
        let mut overloads =
            if name.is_qualified() { Vec::new() } else { self.associated(word, &arguments) };
        let library = word.strip_prefix("__builtin_").and_then(|plain| self.find_in(0, plain));
        match self.resolve(name).or_else(|fault| library.ok_or(fault)) {
            Ok(Entity::Type(ty)) => return self.construct(&ty, arguments),
            Ok(Entity::Template(_)) => {
                return self.named_type(name).and_then(|ty| self.construct(&ty, arguments));
            }
            Ok(Entity::Functions(found))
                if found.iter().any(|&overload| self.overloads[overload].class.is_some()) =>
            {
                overloads = found
            }
            Ok(Entity::Functions(found)) => overloads.extend(found),
            Ok(_) => {
                return self
                    .expression(callee)
                    .and_then(|callee| self.call_value(callee, &arguments));
            }
            Err(fault) if overloads.is_empty() || fault.is_fatal => return Err(fault),
            Err(_) => {}
        }
        overloads.sort_unstable();
        overloads.dedup();
        let is_method = overloads.iter().any(|&overload| self.overloads[overload].class.is_some());
        let (object, designator) =
            (if is_method { self.this().ok() } else { None }, self.designator(name, overloads)?);
        self.place = place;
        self.call_designator(&designator, object.as_ref(), &arguments)
    }

    fn call_value(&mut self, callee: Operand, arguments: &[Operand]) -> Result<Operand> {
        if let Kind::Function(id) = callee.ty.kind {
            return self.call_designator(&self.designators[id].clone(), None, arguments);
        }
        require!(
            self.class_of(&callee.ty).is_some(),
            self.place,
            "a `{}` cannot be called",
            self.describe(&callee.ty)
        );
        self.call_method(&callee, "operator()", arguments)
    }

    pub(super) fn call_method(
        &mut self,
        object: &Operand,
        word: &str,
        arguments: &[Operand],
    ) -> Result<Operand> {
        let overloads = self.methods(&object.ty, word)?;
        require!(
            !overloads.is_empty(),
            self.place,
            "`{}` has no `{word}`",
            self.describe(&object.ty)
        );
        self.call_designator(
            &Designator { word: word.into(), overloads, explicit: None },
            Some(object),
            arguments,
        )
    }

    pub(super) fn methods(&mut self, ty: &Type, word: &str) -> Result<Vec<OverloadId>> {
        let Some(class) = self.class_of(ty) else { return Ok(Vec::new()) };
        self.complete(class)?;
        Ok(if let Some(Entity::Functions(found)) = self.find_in(self.classes[class].scope, word) {
            found
        } else {
            Vec::new()
        })
    }

    fn call_designator(
        &mut self,
        designator: &Designator,
        object: Option<&Operand>,
        arguments: &[Operand],
    ) -> Result<Operand> {
        let call = Call {
            explicit: designator.explicit.as_deref(),
            object,
            ..Call::new(&designator.overloads, arguments)
        };
        let instance = self
            .best(&call)?
            .ok_or_else(|| self.no_overload(&format!("`{}`", designator.word), &call))?;
        self.invoke(instance, object, arguments)
    }

    /// Calls the instance that overload resolution has picked.
    pub(super) fn invoke(
        &mut self,
        instance: InstanceId,
        object: Option<&Operand>,
        arguments: &[Operand],
    ) -> Result<Operand> {
        let (written, place, mut values) = (self.written(instance), self.place, Vec::<Expr>::new());
        if let Some(class) = self.owner(instance) {
            let offset = object.and_then(|object| {
                Some((object.expr.clone(), self.offset_of_base(self.class_of(&object.ty)?, class)?))
            });
            let (address, offset) = offset.ok_or_else(|| {
                fault!(place, "`{}` must be called on an object", written.name.last.word)
            })?;
            values.push(self.moved(address, offset));
        }
        let parameters = self.instances[instance].parameters.clone();
        for (index, ty) in parameters.iter().enumerate() {
            let argument = match (arguments.get(index), &written.parameters[index].default) {
                (None, Some(default)) => self
                    .within(self.instances[instance].scope, |checker| {
                        checker.expression(default)
                    })?,
                (argument, _) => {
                    argument.cloned().ok_or_else(|| fault!(place, "it has too few arguments"))?
                }
            };
            values.push(self.convert(argument, ty)?);
        }
        let result = self.result_type(instance)?;
        self.place = place;
        if let Some(value) = self.library_call(
            written,
            &values,
            &arguments[parameters.len().min(arguments.len())..],
            &result,
        )? {
            return Ok(Operand::value(result, value));
        }
        let target = if self.shape(&result).is_none() {
            Some(self.new_local("a result", &result, 1)?)
        } else {
            None
        };
        values.extend(
            self.takes_result_address(instance).then(|| target.clone().unwrap_or(self.null())),
        );
        let function = if self.frame.is_unevaluated { 0 } else { self.want(instance) };
        let call =
            self.node(Node::Call(function, values), self.shape(&result).unwrap_or(Shape::VOID));
        Ok(match (&result.kind, target) {
            (_, Some(target)) => Operand::value(result, self.after(vec![call], target)),
            (Kind::Reference { to, is_rvalue }, _) => {
                let referred = Operand::at((**to).clone(), call);
                if *is_rvalue {
                    Operand::value(referred.ty.clone(), self.read(&referred)?)
                } else {
                    referred
                }
            }
            _ => Operand::value(result.plain(), call),
        })
    }
}
