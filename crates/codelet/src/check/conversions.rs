//! Conversions: how good an implicit one is, and what each one does.

use super::Checker;
use super::overloads::{Call, Rank};
use super::records::{InstanceId, Operand, Start};
use super::types::{Kind, Type};
use crate::ir::{Expr, Scalar};
use crate::source::{Fault, Result};
use crate::syntax::tree::{self, Arithmetic, CONVERSION, CastKind};

impl<'a> Checker<'a> {
    /// Where the base is, if a class is or derives from another.
    fn base_offset(&mut self, derived: &Type, base: &Type) -> Option<u32> {
        let (derived, base) = self.class_of(derived).zip(self.class_of(base))?;
        self.complete(derived).ok().and_then(|()| self.offset_of_base(derived, base))
    }

    fn standard_rank(&mut self, from: &Operand, to: &Type) -> Option<Rank> {
        let own = from.ty.decayed();
        match (&own.kind, &to.kind) {
            (a, b) if a == b => Some(Rank::Exact),
            (&Kind::Enum(id), _) if self.enums[id].is_scoped => None,
            (Kind::Arithmetic(_) | Kind::Enum(_), &Kind::Arithmetic(wanted)) => {
                let own = self.arithmetic(&own)?;
                let promotes = own.promoted() == wanted
                    || matches!(
                        (own, wanted),
                        (Arithmetic::Half, Arithmetic::Float)
                            | (Arithmetic::Float, Arithmetic::Double)
                    );
                Some(if promotes { Rank::Promotion } else { Rank::Conversion })
            }
            (Kind::Arithmetic(own), Kind::Pointer(_))
                if !own.is_float() && !from.is_lvalue && from.expr.constant() == Some(0) =>
            {
                Some(Rank::Conversion)
            }
            (Kind::Null, Kind::Pointer(_))
            | (Kind::Pointer(_) | Kind::Null, Kind::Arithmetic(Arithmetic::Bool)) => {
                Some(Rank::Conversion)
            }
            (Kind::Pointer(a), Kind::Pointer(b)) if b.is_const || !a.is_const => match () {
                _ if a.plain() == b.plain() => Some(Rank::Qualified),
                _ if b.kind == Kind::Void || self.base_offset(a, b).is_some() => {
                    Some(Rank::Conversion)
                }
                // `T **` to `const T *const *`.
                _ => (b.is_const && a.pointee()?.plain() == b.pointee()?.plain())
                    .then_some(Rank::Qualified),
            },
            // Clang's lax conversion, between vectors of integers of one size.
            (&Kind::Lanes(a, lanes), &Kind::Lanes(b, same))
                if lanes == same
                    && !a.is_float()
                    && !b.is_float()
                    && a.scalar().size() == b.scalar().size() =>
            {
                Some(Rank::Conversion)
            }
            (Kind::Class(_), Kind::Class(_)) => {
                self.base_offset(&own, to).map(|_| Rank::Conversion)
            }
            _ => None,
        }
    }

    /// The conversion function of a class that best gives a type, or with none its only one.
    fn conversion_function(
        &mut self,
        from: &Operand,
        to: Option<&Type>,
        is_explicit: bool,
    ) -> Result<Option<(Rank, InstanceId)>> {
        let mut found = Vec::new();
        for overload in self.methods(&from.ty, CONVERSION)? {
            let written = self.overloads[overload].written;
            if (is_explicit || !written.is_explicit)
                && (written.is_const || !from.ty.is_const)
                && self.overloads[overload].parameters.is_empty()
            {
                let instance = self.instance(overload, &[])?;
                let result =
                    Operand::at(self.result_type(instance)?.referred().clone(), self.null());
                found.extend(
                    to.map_or(Some(Rank::Exact), |to| self.standard_rank(&result, to))
                        .map(|rank| (rank, instance)),
                );
            }
        }
        Ok(found.into_iter().min())
    }

    pub(super) fn converting_constructor(
        &mut self,
        from: &Operand,
        to: &Type,
    ) -> Result<Option<InstanceId>> {
        let Some(class) = self.class_of(to).filter(|&class| self.complete(class).is_ok()) else {
            return Ok(None);
        };
        self.best(&Call {
            is_implicit: true,
            ..Call::new(&self.constructors(class), std::slice::from_ref(from))
        })
    }

    /// Nothing, if there is no implicit conversion.
    pub(super) fn rank(
        &mut self,
        from: &Operand,
        to: &Type,
        allows_user: bool,
    ) -> Result<Option<Rank>> {
        if let Kind::Reference { to, is_rvalue } = &to.kind {
            let is_same = from.items.is_none() && from.ty.plain() == to.plain();
            let binds = if *is_rvalue { !from.is_lvalue } else { from.is_lvalue || to.is_const };
            if is_same || self.base_offset(&from.ty, to).is_some() {
                let rank = if !is_same {
                    Rank::Conversion
                } else if to.is_const == from.ty.is_const {
                    Rank::Exact
                } else {
                    Rank::Qualified
                };
                return Ok((binds && (to.is_const || !from.ty.is_const)).then_some(rank));
            }
            let is_edge = self
                .field(&from.ty)
                .is_some_and(|field| field.layout.is_none() && field.item == **to);
            return if to.is_const || *is_rvalue || is_edge {
                self.rank(from, to, allows_user)
            } else {
                Ok(None)
            };
        }
        if let Some(items) = &from.items {
            return match (&to.kind, &items[..]) {
                (Kind::Class(_) | Kind::Lanes(..) | Kind::Array(..), _) => {
                    Ok((allows_user && self.field(to).is_none()).then_some(Rank::User(false)))
                }
                (_, [(_, only)]) => self.rank(only, to, allows_user),
                (_, items) => Ok(items.is_empty().then_some(Rank::Exact)),
            };
        }
        if let Some(rank) = self.standard_rank(from, to) {
            return Ok(Some(rank));
        }
        let second = match self
            .field(&from.ty)
            .filter(|field| field.layout.is_none())
            .map(|field| field.item.clone())
        {
            _ if !allows_user => None,
            Some(item) => self.standard_rank(&Operand::at(item, self.null()), to),
            None => self.conversion_function(from, Some(to), false)?.map(|(rank, _)| rank),
        };
        let by_constructor =
            second.is_none() && allows_user && self.converting_constructor(from, to)?.is_some();
        Ok(second
            .map(|rank| Rank::User(rank > Rank::Qualified))
            .or(by_constructor.then_some(Rank::User(false))))
    }

    /// What the built-in operators see: an edge's element, an array's first, or a class's one conversion.
    pub(super) fn builtin_operand(&mut self, operand: Operand) -> Result<Operand> {
        let operand = match self.conversion_function(&operand, None, false)? {
            Some((_, instance)) => self.invoke(instance, Some(&operand), &[])?,
            None => self.through_edge(operand)?,
        };
        Ok(if let Kind::Array(..) = operand.ty.kind {
            Operand::value(operand.ty.decayed(), operand.expr)
        } else {
            operand
        })
    }

    fn mismatch(&self, from: &Operand, to: &Type) -> Box<Fault> {
        let own = self.describe_operands(std::slice::from_ref(from));
        let loses_const = from.ty.pointee().unwrap_or(&from.ty).is_const
            && to
                .pointee()
                .or(Some(to.referred()).filter(|_| to.is_reference()))
                .is_some_and(|to| !to.is_const);
        match self.root(&from.expr).filter(|&root| loses_const && self.is_input(root)) {
            Some(_) => fault!(
                self.place,
                "{} is an Input, so it cannot be written through a `{}`",
                self.title(from, None),
                self.describe(to)
            ),
            None => fault!(self.place, "`{own}` does not convert to `{}`", self.describe(to)),
        }
    }

    /// An implicit conversion. A reference or a struct comes back as an address: for a struct, of a
    /// copy that the receiver may change.
    pub(super) fn convert(&mut self, from: Operand, to: &Type) -> Result<Expr> {
        let rank = self.rank(&from, to, true)?.ok_or_else(|| self.mismatch(&from, to))?;
        if let Kind::Reference { to, .. } = &to.kind {
            let from = if self.field(to).is_none() { self.through_edge(from)? } else { from };
            let offset = if from.items.is_none() && from.ty.plain() == to.plain() {
                Some(0)
            } else {
                self.base_offset(&from.ty, to)
            };
            if let Some(offset) = offset.filter(|_| from.is_lvalue || self.shape(to).is_none()) {
                return Ok(self.moved(from.expr, offset));
            }
            let address = self.new_local("a temporary", to, 1)?;
            return self
                .initialise(&address, &to.plain(), Start::Copy(from))
                .map(|filled| self.after(vec![filled], address));
        }
        if from.items.is_some() || self.shape(to).is_none() {
            let is_spare = from.items.is_none() && !from.is_lvalue && from.ty.plain() == to.plain();
            return if is_spare {
                Ok(from.expr)
            } else {
                self.made(to, Start::Copy(from)).map(|made| made.expr)
            };
        }
        let from =
            if let Rank::User(_) = rank { self.by_user_conversion(from, to, false)? } else { from };
        self.plain_conversion(&from, to)
    }

    pub(super) fn by_user_conversion(
        &mut self,
        from: Operand,
        to: &Type,
        is_explicit: bool,
    ) -> Result<Operand> {
        match self.conversion_function(&from, Some(to), is_explicit)? {
            Some((_, instance)) => self.invoke(instance, Some(&from), &[]),
            None => self.through_edge(from),
        }
    }

    /// Between two types that registers hold.
    fn plain_conversion(&mut self, from: &Operand, to: &Type) -> Result<Expr> {
        let (value, own) = (self.read(from)?, from.ty.decayed());
        let Some((a, b)) = own.pointee().zip(to.pointee()) else {
            return Ok(self.converted(value, self.passed_shape(to).scalar));
        };
        let offset =
            self.base_offset(a, b).or_else(|| self.base_offset(b, a).map(u32::wrapping_neg));
        Ok(self.moved(value, offset.unwrap_or(0)))
    }

    pub(super) fn condition(&mut self, written: &'a tree::Expr) -> Result<Expr> {
        self.expression(written)
            .and_then(|operand| self.cast(CastKind::Static, operand, &Arithmetic::Bool.into()))
    }

    /// An explicit conversion, with a result as [`Self::convert`] gives it.
    pub(super) fn cast(&mut self, kind: CastKind, from: Operand, to: &Type) -> Result<Expr> {
        let refusal = |checker: &Self, from: &Operand| {
            fault!(
                checker.place,
                "`{}` cannot be cast to `{}` in this way",
                checker.describe(&from.ty),
                checker.describe(to)
            )
        };
        if to.kind == Kind::Void {
            return Ok(self.discarded(&from.expr));
        } else if to.is_reference() && (from.is_lvalue || self.shape(&from.ty).is_none()) {
            let from = self.through_edge(from)?;
            let [own, wanted] = [&from.ty, to.referred()].map(Type::pointer);
            let is_converted = kind == CastKind::Static
                && from.ty.plain() != to.referred().plain()
                && self.class_of(&from.ty).is_none();
            return if is_converted {
                self.convert(from, to)
            } else {
                self.cast(kind, Operand::value(own, from.expr), &wanted)
            };
        } else if from.items.is_some() || to.is_reference() || from.ty.plain() == to.plain() {
            return self.convert(from, to);
        } else if self.shape(to).is_none() {
            return self.made(to, Start::Direct(vec![from])).map(|made| made.expr);
        }
        let from = self.by_user_conversion(from, to, true)?;
        let (own, wanted) = (from.ty.decayed(), self.passed_shape(to));
        let (is_number, is_whole) = (
            |ty| self.arithmetic(ty).is_some(),
            |ty| self.arithmetic(ty).is_some_and(|number| !number.is_float()),
        );
        let is_pointer = |ty: &Type| matches!(ty.kind, Kind::Pointer(_) | Kind::Null);
        let reinterprets = (is_pointer(&own) && (is_pointer(to) || is_whole(to)))
            || (is_whole(&own) && is_pointer(to));
        match (&own.kind, &to.kind) {
            _ if is_number(&own) && is_number(to) && kind != CastKind::Reinterpret => {
                self.plain_conversion(&from, to)
            }
            _ if reinterprets && kind == CastKind::Reinterpret => {
                self.read(&from).map(|value| self.converted(value, wanted.scalar))
            }
            _ if reinterprets
                && (kind == CastKind::Any
                    || is_pointer(&own) && (is_pointer(to) || wanted.scalar == Scalar::Bool)) =>
            {
                self.plain_conversion(&from, to)
            }
            // A cast between vectors keeps the bits, as it does for GCC's `vector_size`.
            (Kind::Lanes(..), _) | (_, Kind::Lanes(..))
                if self.shape(&own).is_some_and(|shape| {
                    shape.size() == wanted.size()
                        && (shape.lanes > 1 || (is_whole(&own) && kind != CastKind::Static))
                }) =>
            {
                self.read(&from).map(|value| self.reinterpreted(value, wanted))
            }
            (_, &Kind::Lanes(lane, lanes)) if is_number(&own) => {
                let (setup, value) =
                    self.plain_conversion(&from, &lane.into()).map(|value| self.stable(value))?;
                Ok(self.after(setup, self.spread(value, lanes)))
            }
            _ if self.standard_rank(&from, to).is_some() => self.plain_conversion(&from, to),
            _ => Err(refusal(self, &from)),
        }
    }

    /// What a cast or a call with a result of this type stands for.
    pub(super) fn result(&self, ty: &Type, value: Expr) -> Result<Operand> {
        let referred = Operand::at(ty.referred().clone(), value.clone());
        Ok(match ty.kind {
            Kind::Reference { is_rvalue: false, .. } => referred,
            Kind::Reference { .. } => Operand::value(referred.ty.clone(), self.read(&referred)?),
            _ => Operand::value(ty.plain(), value),
        })
    }
}
