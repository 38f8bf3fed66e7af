//! Operators: a class's own if it has one, and otherwise the language's.

use super::Checker;
use super::overloads::Call;
use super::records::{Entity, Operand};
use super::types::{Kind, Type};
use crate::arithmetic;
use crate::ir::{Expr, Intrinsic, Node, Operator, Scalar, Shape};
use crate::source::{Fault, Result};
use crate::syntax::tree::{Arithmetic, CastKind};

/// Each with whether its operands trade places.
fn operator(op: &str) -> Option<(Operator, bool)> {
    let operator = match op {
        "+" => Operator::Add,
        "-" => Operator::Subtract,
        "*" => Operator::Multiply,
        "/" => Operator::Divide,
        "%" => Operator::Remainder,
        "&" => Operator::And,
        "|" => Operator::Or,
        "^" => Operator::Xor,
        "<<" => Operator::ShiftLeft,
        ">>" => Operator::ShiftRight,
        "==" => Operator::Equal,
        "!=" => Operator::Unequal,
        "<" | ">" => Operator::Less,
        "<=" | ">=" => Operator::LessOrEqual,
        _ => return None,
    };
    Some((operator, matches!(op, ">" | ">=")))
}

impl Checker<'_> {
    /// Calls a declared operator, if there is one that fits.
    fn overloaded(&mut self, op: &str, operands: &[Operand]) -> Result<Option<Operand>> {
        if !operands.iter().any(|operand| {
            self.class_of(&operand.ty).is_some() || matches!(operand.ty.kind, Kind::Enum(_))
        }) {
            return Ok(None);
        }
        let word = format!("operator{op}");
        let mut overloads =
            [self.methods(&operands[0].ty, &word)?, self.associated(&word, operands)].concat();
        for found in [
            self.find(&word),
            self.find_in(self.enclosing_namespace(self.scope), &word),
            self.find_in(0, &word),
        ] {
            let Some(Entity::Functions(found)) = found else { continue };
            overloads.extend(
                found.into_iter().filter(|&overload| self.overloads[overload].class.is_none()),
            );
        }
        overloads.retain(|&overload| !self.overloads[overload].written.is_defaulted);
        overloads.sort_unstable();
        overloads.dedup();
        let is_plain = operands.iter().all(|operand| self.class_of(&operand.ty).is_none());
        let call = Call {
            object: Some(&operands[0]),
            is_operator: true,
            is_implicit: is_plain,
            ..Call::new(&overloads, &operands[1..])
        };
        let Some(instance) = self.best(&call)? else { return Ok(None) };
        if self.owner(instance).is_some() {
            self.invoke(instance, call.object, call.arguments)
        } else {
            self.invoke(instance, None, operands)
        }
        .map(Some)
    }

    fn misuse(&self, op: &str, operands: &[Operand]) -> Box<Fault> {
        fault!(self.place, "`{op}` does not apply to ({})", self.describe_operands(operands))
    }

    /// `written` is the name that the operand starts from, for messages.
    pub(super) fn prefix(
        &mut self,
        op: &str,
        operand: Operand,
        written: Option<&str>,
    ) -> Result<Operand> {
        if let Some(result) = self.overloaded(op, std::slice::from_ref(&operand))? {
            return if op == "->" {
                self.nested(|checker| checker.prefix(op, result, written))
            } else {
                Ok(result)
            };
        }
        match op {
            "&" | "*" if matches!(operand.ty.kind, Kind::Function(_)) => return Ok(operand),
            "&" if operand.is_lvalue => {
                return Ok(Operand::value(operand.ty.pointer(), operand.expr));
            }
            "&" if self.field(&operand.ty).is_some() => {
                let (store, address) = self.set_aside(operand.expr);
                return Ok(Operand::value(operand.ty.pointer(), self.after(vec![store], address)));
            }
            "&" => return Err(fault!(self.place, "this has no address")),
            "*" | "->" if self.field(&operand.ty).is_some() => return self.through_edge(operand),
            "++" | "--" => {
                return self.assign(&op[1..], operand, self.literal(Arithmetic::Int, 1), written);
            }
            "!" if !matches!(operand.ty.kind, Kind::Lanes(..)) => {
                let truth = self.cast(CastKind::Static, operand, &Arithmetic::Bool.into())?;
                return Ok(Operand::value(
                    Arithmetic::Bool.into(),
                    self.binary(Operator::Equal, truth, self.number(0, Scalar::Bool)),
                ));
            }
            _ => {}
        }
        let operand = self.builtin_operand(operand)?;
        let lane = if let Kind::Lanes(lane, _) = operand.ty.kind {
            Some(lane)
        } else {
            self.arithmetic(&operand.ty).map(Arithmetic::promoted)
        };
        match (op, operand.ty.pointee(), lane) {
            ("*" | "->", Some(to), _) if to.kind != Kind::Void => {
                Ok(Operand::at(to.clone(), self.read(&operand)?))
            }
            ("!", _, Some(_)) => {
                self.infix("==", [operand, self.literal(Arithmetic::Int, 0)], None)
            }
            // Subtracting from -0 flips the sign of a zero too.
            ("-", _, Some(lane)) => self.infix(
                "-",
                [
                    self.literal(
                        lane,
                        arithmetic::from_real(-0.0, lane.scalar(), Default::default()),
                    ),
                    operand,
                ],
                None,
            ),
            ("+", _, Some(_)) => self.infix("-", [operand, self.literal(Arithmetic::Int, 0)], None),
            ("~", _, Some(lane)) if !lane.is_float() => {
                self.infix("^", [operand, self.literal(Arithmetic::Int, u64::MAX)], None)
            }
            _ => Err(self.misuse(op, &[operand])),
        }
    }

    pub(super) fn postfix(
        &mut self,
        op: &str,
        operand: Operand,
        written: Option<&str>,
    ) -> Result<Operand> {
        if let Some(result) =
            self.overloaded(op, &[operand.clone(), self.literal(Arithmetic::Int, 0)])?
        {
            return Ok(result);
        }
        let operand = self.through_edge(operand)?;
        require!(
            self.shape(&operand.ty).is_some() && operand.is_lvalue,
            self.place,
            "`{op}` needs a variable"
        );
        let (mut effects, address) = self.stable(operand.expr.clone());
        let target = Operand { expr: address, ..operand };
        let (kept, old) = self.read(&target).map(|value| self.set_aside(value))?;
        let changed =
            self.assign(&op[1..], target.clone(), self.literal(Arithmetic::Int, 1), written)?;
        effects.extend([kept, self.discarded(&changed.expr)]);
        Ok(Operand::value(
            target.ty.plain(),
            self.after(effects, self.load(&old, self.passed_shape(&target.ty))),
        ))
    }

    pub(super) fn infix(
        &mut self,
        op: &str,
        operands: [Operand; 2],
        written: Option<&str>,
    ) -> Result<Operand> {
        if let Some(result) = self.overloaded(op, &operands)? {
            return Ok(result);
        }
        let [a, b] = operands;
        match (op, operator(op)) {
            (",", _) => {
                Ok(Operand { expr: self.after(vec![self.discarded(&a.expr)], b.expr), ..b })
            }
            ("[]", _) => self.subscript(a, b),
            ("&&" | "||", _) => {
                let truth = Type::from(Arithmetic::Bool);
                let (a, b, settled) = (
                    self.cast(CastKind::Static, a, &truth)?,
                    self.cast(CastKind::Static, b, &truth)?,
                    self.number((op == "||").into(), Scalar::Bool),
                );
                Ok(Operand::value(
                    truth,
                    if op == "&&" {
                        self.choose(a, b, settled)
                    } else {
                        self.choose(a, settled, b)
                    },
                ))
            }
            (_, None) => self.assign(op.trim_end_matches('='), a, b, written),
            (_, Some((operator, trades))) => {
                let [a, b] = [self.builtin_operand(a)?, self.builtin_operand(b)?];
                let is_pointer =
                    |operand: &Operand| matches!(operand.ty.kind, Kind::Pointer(_) | Kind::Null);
                let operands = if trades { [b, a] } else { [a, b] };
                let result = if operands.iter().any(is_pointer) {
                    self.on_pointers(operator, &operands)?
                } else {
                    self.on_numbers(operator, &operands)?
                };
                result.ok_or_else(|| self.misuse(op, &operands))
            }
        }
    }

    fn on_numbers(&mut self, operator: Operator, [a, b]: &[Operand; 2]) -> Result<Option<Operand>> {
        let lanes = [a, b]
            .into_iter()
            .find(|operand| matches!(operand.ty.kind, Kind::Lanes(..)))
            .map(|operand| operand.ty.plain());
        let is_shift = matches!(operator, Operator::ShiftLeft | Operator::ShiftRight);
        let ty = match (lanes, self.arithmetic(&a.ty), self.arithmetic(&b.ty)) {
            (Some(lanes), ..)
                if [a, b].iter().all(|operand| {
                    self.arithmetic(&operand.ty).is_some() || self.standard_fit(operand, &lanes)
                }) =>
            {
                lanes
            }
            (None, Some(x), Some(y)) if is_shift && !y.is_float() => x.promoted().into(),
            (None, Some(x), Some(y)) => x.common(y).into(),
            _ => return Ok(None),
        };
        let Shape { scalar, lanes } = self.passed_shape(&ty);
        if scalar.is_float()
            && (is_shift
                || matches!(
                    operator,
                    Operator::Remainder | Operator::And | Operator::Or | Operator::Xor
                ))
        {
            return Ok(None);
        }
        let [a, b] = [
            self.cast(CastKind::Static, a.clone(), &ty)?,
            self.cast(CastKind::Static, b.clone(), &ty)?,
        ];
        let result = self.binary(operator, a, b);
        Ok(Some(match (result.shape.scalar, lanes) {
            (Scalar::Bool, 1) => Operand::value(Arithmetic::Bool.into(), result),
            // A true lane is all ones.
            (Scalar::Bool, _) => {
                let lane = Arithmetic::signed_of_size(scalar.size());
                let ones = self.converted(result, lane.scalar());
                Operand::value(
                    Kind::Lanes(lane, lanes).into(),
                    self.binary(Operator::Subtract, self.zero(ones.shape), ones),
                )
            }
            _ => Operand::value(ty, result),
        }))
    }

    fn standard_fit(&mut self, operand: &Operand, ty: &Type) -> bool {
        matches!(self.rank(operand, ty, false), Ok(Some(_)))
    }

    fn index(&mut self, operand: &Operand) -> Result<Option<Expr>> {
        let is_whole = self.arithmetic(&operand.ty).is_some_and(|number| !number.is_float());
        is_whole.then(|| self.read(operand)).transpose()
    }

    fn on_pointers(
        &mut self,
        operator: Operator,
        [a, b]: &[Operand; 2],
    ) -> Result<Option<Operand>> {
        let (pointer, other) = if a.ty.pointee().is_some() { (a, b) } else { (b, a) };
        let (whole, truth) = (Type::from(Arithmetic::Int), Type::from(Arithmetic::Bool));
        let mut size =
            || pointer.ty.pointee().map_or(Ok(1), |to| self.layout(to).map(|(size, _)| size));
        let size = if let Operator::Add | Operator::Subtract = operator { size()? } else { 1 };
        Ok(Some(match (operator, self.index(other)?) {
            (Operator::Add, Some(index)) => {
                Operand::value(pointer.ty.plain(), self.offset(self.read(pointer)?, index, size))
            }
            (Operator::Subtract, Some(index)) if a.ty.pointee().is_some() => {
                Operand::value(a.ty.plain(), self.offset(self.read(a)?, index, size.wrapping_neg()))
            }
            (Operator::Equal | Operator::Unequal, index)
                if index.as_ref().is_none_or(|index| index.constant() == Some(0))
                    && self.passed_shape(&other.ty).lanes == 1
                    && !self.passed_shape(&other.ty).scalar.is_float() =>
            {
                Operand::value(
                    truth,
                    self.binary(
                        operator,
                        self.read(pointer)?,
                        self.converted(self.read(other)?, Scalar::Pointer),
                    ),
                )
            }
            (Operator::Subtract | Operator::Less | Operator::LessOrEqual, None)
                if other.ty.pointee().is_some() =>
            {
                let distance = self.node(
                    Node::Intrinsic(Intrinsic::Distance, vec![self.read(a)?, self.read(b)?]),
                    Scalar::I32,
                );
                match operator {
                    Operator::Subtract => Operand::value(
                        whole,
                        self.binary(
                            Operator::Divide,
                            distance,
                            self.number(size.into(), Scalar::I32),
                        ),
                    ),
                    _ => Operand::value(
                        truth,
                        self.binary(operator, distance, self.number(0, Scalar::I32)),
                    ),
                }
            }
            _ => return Ok(None),
        }))
    }

    fn subscript(&mut self, base: Operand, index: Operand) -> Result<Operand> {
        let (base, mut index) = (self.builtin_operand(base)?, self.builtin_operand(index)?);
        // A field's `[]` is a method, so its argument converts as any other does.
        if self.field(&base.ty).is_some()
            && self.arithmetic(&index.ty).is_some_and(Arithmetic::is_float)
        {
            let ty = Type::from(Arithmetic::Unsigned);
            index = Operand::value(ty.clone(), self.convert(index, &ty)?);
        }
        let steps = self.index(&index)?.ok_or_else(|| self.misuse("[]", &[base.clone(), index]))?;
        let (item, first) = match (&base.ty.kind, self.field(&base.ty)) {
            (_, Some(field)) => (field.item.clone(), self.read(&base)?),
            (Kind::Pointer(to), _) => ((**to).clone(), self.read(&base)?),
            (&Kind::Lanes(lane, _), _) if base.is_lvalue => {
                (Type::from(lane).with_const(base.ty.is_const), base.expr)
            }
            (&Kind::Lanes(lane, lanes), _) => {
                if let Some(known) = steps.constant().filter(|&known| known < lanes.into()) {
                    return Ok(Operand::value(
                        lane.into(),
                        self.node(Node::Lane(base.expr, known as u8), lane.scalar()),
                    ));
                }
                let (store, address) = self.set_aside(base.expr);
                (lane.into(), self.after(vec![store], address))
            }
            _ => {
                return Err(fault!(
                    self.place,
                    "a `{}` cannot be indexed",
                    self.describe(&base.ty)
                ));
            }
        };
        let size = self.layout(&item)?.0;
        Ok(Operand::at(item, self.offset(first, steps, size)))
    }

    /// `op` is empty for `=`, and `+` for `+=`.
    fn assign(
        &mut self,
        op: &str,
        target: Operand,
        value: Operand,
        written: Option<&str>,
    ) -> Result<Operand> {
        let target = self.through_edge(target)?;
        let title = self.title(&target, written);
        let is_input =
            target.ty.is_const && self.root(&target.expr).is_some_and(|root| self.is_input(root));
        if is_input {
            return Err(fault!(self.place, "it writes to {title}, which is an Input")
                .with_hint("make it an InOut, or write to an Output"));
        }
        require!(
            target.is_lvalue && !target.ty.is_const && !matches!(target.ty.kind, Kind::Array(..)),
            self.place,
            "{title} cannot be assigned to{}",
            if target.ty.is_const { ", as it is const" } else { "" }
        );
        let ty = target.ty.clone();
        if self.shape(&ty).is_none() {
            require!(
                op.is_empty(),
                self.place,
                "`{op}=` does not apply to `{}`",
                self.describe(&ty)
            );
            let source = self.convert(value, &self.reference(&ty.with_const(true), false))?;
            return Ok(Operand::at(ty.clone(), self.copy(target.expr, source, &ty)?));
        }
        // The right side is evaluated first, and may change what the left side reads.
        let (mut effects, mut value) = (
            Vec::new(),
            if value.items.is_none() && self.field(&ty).is_none() {
                self.through_edge(value)?
            } else {
                value
            },
        );
        if let Some(shape) = self.shape(&value.ty).filter(|shape| {
            shape.lanes > 0
                && !(value.expr.is_pure && target.expr.is_pure)
                && value.expr.constant().is_none()
        }) {
            let (store, address) = self.read(&value).map(|value| self.set_aside(value))?;
            effects.push(store);
            value = Operand::value(value.ty.plain(), self.load(&address, shape));
        }
        let (setup, address) = self.stable(target.expr);
        effects.extend(setup);
        let new = match op {
            "" => self.first_value(&ty, super::records::Start::Copy(value))?,
            _ => self
                .infix(op, [Operand::at(ty.clone(), address.clone()), value], None)
                .and_then(|new| self.cast(CastKind::Static, new, &ty))?,
        };
        effects.push(self.store(address.clone(), new));
        Ok(Operand::at(ty, self.after(effects, address)))
    }
}
