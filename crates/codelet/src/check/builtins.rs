//! The few functions that the headers cannot write in C++.

use super::Checker;
use super::records::Operand;
use super::types::{Kind, Type};
use crate::ir::{Expr, Intrinsic, Node, Scalar, Shape};
use crate::maths::FUNCTIONS;
use crate::source::Result;
use crate::syntax::tree::{self, Arithmetic, Form, Name};
use tilescope_core::tiles::WORKERS;

impl<'a> Checker<'a> {
    pub(super) fn stop(&self, reason: &str) -> Expr {
        self.node(Node::Intrinsic(Intrinsic::Stop(reason.into()), Vec::new()), Shape::VOID)
    }

    /// Those whose first argument is a string that is read now.
    pub(super) fn generic_builtin(
        &mut self,
        name: &'a Name,
        written: &'a [tree::Expr],
    ) -> Result<Option<Operand>> {
        let Some((tree::Expr { form: Form::Text(text), .. }, rest)) = written.split_first() else {
            return Ok(None);
        };
        let text = String::from_utf8_lossy(text);
        match &*name.last.word {
            "__builtin_stop" => Ok(Some(Operand::value(Type::VOID, self.stop(&text)))),
            "__builtin_maths" => {
                self.operands(rest).and_then(|operands| self.maths(&text, operands)).map(Some)
            }
            _ => Ok(None),
        }
    }

    /// As in `<cmath>`, an integer counts as a double; but beside a half, as a half.
    fn maths(&mut self, name: &str, operands: Vec<Operand>) -> Result<Operand> {
        let function = FUNCTIONS
            .iter()
            .position(|known| known.name == name && known.operands == operands.len());
        let function = function.ok_or_else(|| fault!(self.place, "`{name}` is not supported"))?;
        let operands = operands
            .into_iter()
            .map(|operand| self.builtin_operand(operand))
            .collect::<Result<Vec<_>>>()?;
        let lanes = operands
            .iter()
            .find(|operand| matches!(operand.ty.kind, Kind::Lanes(lane, _) if lane.is_float()))
            .map(|operand| operand.ty.plain());
        let numbers =
            operands.iter().map(|operand| self.arithmetic(&operand.ty)).collect::<Option<Vec<_>>>();
        let common = numbers.and_then(|numbers| match numbers.iter().max()? {
            &widest
                if widest == Arithmetic::Half || numbers.iter().all(|number| number.is_float()) =>
            {
                Some(widest)
            }
            _ => Some(Arithmetic::Double),
        });
        let ty = lanes.or(common.map(Type::from)).ok_or_else(|| {
            fault!(
                self.place,
                "`{name}` cannot be called with ({})",
                self.describe_operands(&operands)
            )
        })?;
        let values = operands
            .into_iter()
            .map(|operand| self.cast(tree::CastKind::Static, operand, &ty))
            .collect::<Result<_>>()?;
        Ok(Operand::value(
            ty.clone(),
            self.node(Node::Intrinsic(Intrinsic::Maths(function), values), self.passed_shape(&ty)),
        ))
    }

    /// A call of one that a header declares with no body. `more` is what its `...` takes.
    pub(super) fn library_call(
        &mut self,
        written: &tree::Function,
        values: &[Expr],
        more: &[Operand],
        result: &Type,
    ) -> Result<Option<Expr>> {
        let intrinsic = match &*written.name.last.word {
            _ if !written.name.place.is_system() => return Ok(None),
            "numWorkers" => return Ok(Some(self.number(WORKERS as u64, Scalar::U32))),
            "printf" => Intrinsic::Print,
            "memcpy" | "memmove" => Intrinsic::Copy(1),
            "memset" => Intrinsic::Fill,
            "__builtin_ipu_urand32" => Intrinsic::Random,
            "__clock" => Intrinsic::Clock,
            "__builtin_ipu_get_worker_id" => Intrinsic::Worker,
            _ => return Ok(None),
        };
        let mut values = values.to_vec();
        for operand in more {
            let operand = self.builtin_operand(operand.clone())?;
            require!(
                self.shape(&operand.ty).is_some_and(|shape| shape.lanes == 1),
                self.place,
                "`printf` cannot print a `{}`",
                self.describe(&operand.ty)
            );
            values.push(self.read(&operand)?);
        }
        Ok(Some(self.node(Node::Intrinsic(intrinsic, values), self.passed_shape(result))))
    }
}
