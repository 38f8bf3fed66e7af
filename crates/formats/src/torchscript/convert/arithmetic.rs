//! PyTorch's rules for the type in which operands meet.

use super::converter::Converter;
use super::outcome::Outcome;
use super::value::Value;
use crate::torchscript::syntax::TENSOR_TYPES;
use tilescope_core::graph::Handle;
use tilescope_core::numeric::{DType, Overflow};

/// Bool, integer, float.
pub fn category(dtype: DType) -> u8 {
    u8::from(dtype != DType::Bool) + u8::from(dtype.is_float())
}

pub fn has_torch_type(dtype: DType) -> bool {
    TENSOR_TYPES.iter().any(|kind| kind.dtype == dtype)
}

/// The narrowest type that holds both. The table lists the types in that order.
pub fn promoted(a: DType, b: DType) -> DType {
    match (a, b) {
        (DType::U8, DType::I8) | (DType::I8, DType::U8) => DType::I16,
        _ => TENSOR_TYPES
            .iter()
            .rev()
            .map(|kind| kind.dtype)
            .find(|&dtype| dtype == a || dtype == b)
            .unwrap_or(a),
    }
}

/// The type to which an op raises operands of a lower category.
#[derive(Clone, Copy, PartialEq)]
pub enum Least {
    Any,
    Integer,
    Float,
}

impl Converter<'_, '_> {
    /// Tensors with axes count first, then those with none, then Python's numbers. Each group changes
    /// the type only if its category is higher.
    pub(super) fn common_type(&mut self, operands: &[Value], least: Least) -> Outcome<DType> {
        let mut groups = [None; 3];
        for operand in operands {
            let ty = self.handle(operand).map(|handle| self.ty(handle))?;
            let group = &mut groups
                [if let Value::Scalar(_) = operand { 2 } else { usize::from(ty.shape.is_empty()) }];
            *group = Some(promoted(group.unwrap_or(ty.dtype), ty.dtype));
        }
        let has_tensors = groups[0].or(groups[1]).is_some();
        let float = if has_tensors { DType::F32 } else { DType::F64 };
        groups[2] = groups[2].map(|dtype| if dtype.is_float() { float } else { dtype });
        let higher = |own, next| if category(next) > category(own) { next } else { own };
        let dtype = groups.into_iter().flatten().reduce(higher).unwrap_or(float);
        Ok(match least {
            Least::Float if !dtype.is_float() => float,
            Least::Integer if dtype == DType::Bool => DType::I64,
            _ => dtype,
        })
    }

    /// A constant too large for a half becomes infinite, as in PyTorch: no tile does that cast.
    pub(super) fn operand_as(&mut self, x: Handle, dtype: DType) -> Outcome<Handle> {
        match self.graph.value(x).known() {
            Some(values) if dtype == DType::F16 && values.dtype() != dtype => {
                let halves = values.cast(dtype, Overflow::Infinity);
                Ok(self.graph.constant(halves))
            }
            _ => self.cast(x, dtype),
        }
    }

    pub(super) fn all_as(&mut self, operands: &[Value], dtype: DType) -> Outcome<Vec<Handle>> {
        operands
            .iter()
            .map(|operand| self.handle(operand).and_then(|handle| self.operand_as(handle, dtype)))
            .collect()
    }

    /// Applies an op to operands in their common type.
    pub(super) fn promoting(
        &mut self,
        op: &str,
        operands: &[Value],
        least: Least,
    ) -> Outcome<Handle> {
        let dtype = self.common_type(operands, least)?;
        let op = match op {
            _ if dtype != DType::Bool => op,
            "Add" | "Max" | "BitwiseOr" => "Or",
            "Mul" | "Min" | "BitwiseAnd" => "And",
            "BitwiseXor" => "Xor",
            "BitwiseNot" => "Not",
            _ => op,
        };
        // Half times or over one number keeps that number as a float, and rounds once.
        let is_widened = dtype == DType::F16
            && matches!(op, "Mul" | "Div" | "tilescope.FloorDiv")
            && operands.last().is_some_and(|last| self.is_wider_number(last));
        let operands = self.all_as(operands, if is_widened { DType::F32 } else { dtype })?;
        let result = self.emit(op, &operands)?;
        self.cast(result, dtype)
    }

    /// Whether it is a Python number, or a tensor with no axes that is not a half.
    fn is_wider_number(&mut self, value: &Value) -> bool {
        let ty = self.handle(value).map(|handle| self.ty(handle));
        ty.is_ok_and(|ty| ty.shape.is_empty() && ty.dtype != DType::F16)
    }
}
