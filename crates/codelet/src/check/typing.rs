//! The types that the syntax names, and their sizes and spellings.

use super::Checker;
use super::records::{ClassId, Entity};
use super::types::{Kind, Type};
use crate::ir::{Scalar, Shape};
use crate::limits;
use crate::source::{Fault, Result};
use crate::syntax::tree::{self, Arithmetic, Form};

impl<'a> Checker<'a> {
    /// A field is a handle already, so a reference to one is just the field.
    pub(super) fn reference(&self, to: &Type, is_rvalue: bool) -> Type {
        match &to.kind {
            Kind::Reference { to, is_rvalue: inner } => {
                Kind::Reference { to: to.clone(), is_rvalue: is_rvalue && *inner }.into()
            }
            _ if self.field(to).is_some() => to.plain(),
            _ => Kind::Reference { to: to.clone().into(), is_rvalue }.into(),
        }
    }

    /// The number that an arithmetic type or an enum is.
    pub(super) fn arithmetic(&self, ty: &Type) -> Option<Arithmetic> {
        match ty.kind {
            Kind::Arithmetic(arithmetic) => Some(arithmetic),
            Kind::Enum(id) => Some(self.enums[id].underlying),
            _ => None,
        }
    }

    /// Of a class that is not one of Poplar's fields.
    pub(super) fn class_of(&self, ty: &Type) -> Option<ClassId> {
        if let Kind::Class(id) = ty.kind {
            Some(id).filter(|_| self.field(ty).is_none())
        } else {
            None
        }
    }

    /// How registers hold it. Nothing, for a struct or an array.
    pub(super) fn shape(&self, ty: &Type) -> Option<Shape> {
        Some(match ty.kind {
            Kind::Void => Shape::VOID,
            Kind::Lanes(lane, lanes) => Shape { scalar: lane.scalar(), lanes },
            Kind::Arithmetic(_) | Kind::Enum(_) => self.arithmetic(ty)?.scalar().into(),
            Kind::Array(..) => return None,
            Kind::Class(_) => self.field(ty).map(|_| Scalar::Pointer.into())?,
            Kind::Null | Kind::Pointer(_) | Kind::Reference { .. } | Kind::Function(_) => {
                Scalar::Pointer.into()
            }
        })
    }

    /// How it is passed to or from a function.
    pub(super) fn passed_shape(&self, ty: &Type) -> Shape {
        self.shape(ty).unwrap_or(Scalar::Pointer.into())
    }

    /// Its size and alignment.
    pub(super) fn layout(&mut self, ty: &Type) -> Result<(u32, u32)> {
        match (&ty.kind, self.shape(ty)) {
            (Kind::Void, _) => Err(fault!(self.place, "`void` has no size")),
            (_, Some(shape)) => Ok((shape.size(), shape.size().min(8))),
            (Kind::Array(item, length), _) => {
                let (size, alignment) = self.layout(item)?;
                Ok((self.bounded(u64::from(size) * u64::from(*length))?, alignment))
            }
            (&Kind::Class(id), _) => self.class_layout(id),
            _ => Ok((1, 1)),
        }
    }

    pub(super) fn bounded(&self, bytes: u64) -> Result<u32> {
        let most = limits::OBJECT_BYTES;
        u32::try_from(bytes)
            .ok()
            .filter(|&bytes| bytes <= most)
            .ok_or_else(|| Fault::limit(self.place, "a type has a size in bytes", most as usize))
    }

    pub(super) fn describe(&self, ty: &Type) -> String {
        let name = match &ty.kind {
            Kind::Void => "void".into(),
            Kind::Null => "nullptr_t".into(),
            Kind::Arithmetic(arithmetic) => arithmetic.name().into(),
            Kind::Lanes(lane, lanes) => {
                format!("{}{lanes}", lane.name().replace("unsigned ", "u").replace("signed ", ""))
            }
            Kind::Pointer(to) => {
                return format!(
                    "{} *{}",
                    self.describe(to),
                    if ty.is_const { "const" } else { "" }
                );
            }
            Kind::Reference { to, is_rvalue } => {
                format!("{} {}", self.describe(to), if *is_rvalue { "&&" } else { "&" })
            }
            Kind::Array(item, length) => return format!("{}[{length}]", self.describe(item)),
            &Kind::Class(id) => self.classes[id].name.clone(),
            &Kind::Enum(id) => self.enums[id].name.clone(),
            &Kind::Function(id) => format!("the function {}", self.designators[id].word),
        };
        if ty.is_const { format!("const {name}") } else { name }
    }

    pub(super) fn ty(&mut self, written: &'a tree::Type) -> Result<Type> {
        self.type_with(written, None)
    }

    /// `deduced` is what an `auto` in it stands for.
    pub(super) fn type_with(
        &mut self,
        written: &'a tree::Type,
        deduced: Option<&Type>,
    ) -> Result<Type> {
        let ty = match written {
            tree::Type::Void => Type::VOID,
            tree::Type::Auto => deduced
                .cloned()
                .ok_or_else(|| fault!(self.place, "`auto` needs an initialiser here"))?,
            tree::Type::Arithmetic(arithmetic) => (*arithmetic).into(),
            tree::Type::Named(name) => self.named_type(name)?,
            tree::Type::Of(value) => self.type_of(value)?,
            tree::Type::Const(inner) => self.type_with(inner, deduced)?.with_const(true),
            tree::Type::Pointer(to) => self.type_with(to, deduced)?.referred().pointer(),
            tree::Type::Reference { to, is_rvalue } => {
                self.type_with(to, deduced).map(|to| self.reference(&to, *is_rvalue))?
            }
            tree::Type::Array(item, length) => {
                let length = length
                    .as_ref()
                    .map(|length| self.count(length, "an array's length"))
                    .transpose()?;
                Kind::Array(self.ty(item)?.into(), length.unwrap_or(0)).into()
            }
            tree::Type::Lanes { of, size, counts_bytes } => {
                let (of, size) = (self.ty(of)?, self.count(size, "a vector's size")?);
                let lane = self
                    .arithmetic(&of)
                    .ok_or_else(|| fault!(self.place, "a vector's lanes must be numbers"))?;
                let lanes = if *counts_bytes { size / lane.scalar().size() } else { size };
                require!(
                    lanes.is_power_of_two() && lanes <= 16,
                    self.place,
                    "a vector of {lanes} lanes is not supported"
                );
                Type { kind: Kind::Lanes(lane, lanes as u8), ..of }
            }
        };
        if ty.depth() > limits::NESTING / 4 {
            return Err(Fault::limit(self.place, "a type is nested", limits::NESTING / 4));
        }
        Ok(ty)
    }

    pub(super) fn named_type(&mut self, name: &'a tree::Name) -> Result<Type> {
        match self.resolve(name)? {
            Entity::Type(ty) => Ok(ty),
            Entity::Template(_) => Err(fault!(
                self.place,
                "the template `{}` needs its arguments: deducing a class's is not supported",
                name.last.word
            )),
            _ => Err(fault!(self.place, "`{}` is not a type", name.last.word)),
        }
    }

    pub(super) fn unevaluated(&mut self, value: &'a tree::Expr) -> Result<super::records::Operand> {
        let outer = std::mem::replace(&mut self.frame.is_unevaluated, true);
        let operand = self.expression(value);
        self.frame.is_unevaluated = outer;
        operand
    }

    pub(super) fn type_of(&mut self, value: &'a tree::Expr) -> Result<Type> {
        let operand = self.unevaluated(value)?;
        let is_named = matches!(value.form, Form::Name(_) | Form::Member(..));
        Ok(if operand.is_lvalue && !is_named {
            self.reference(&operand.ty, false)
        } else {
            operand.ty
        })
    }
}
