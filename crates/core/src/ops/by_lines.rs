//! The op that runs a [`LineKernel`], for the definitions of ops that no simpler ones can make.

use crate::graph::{Emitter, Links, Lowering, Op, Types, ValueId};
use crate::library::lines::{LineKernel, Lines, by_lines};
use crate::numeric::{Array, Buffer, DType, Overflow, TensorType};
use crate::prelude::*;
use crate::tiles::View;

#[derive(Debug)]
struct ByLines(Arc<dyn LineKernel>);

impl Emitter<'_> {
    /// Takes operands of `[lines, _]` to a result of `[lines, width]`.
    pub(crate) fn by_lines(
        &mut self,
        kernel: Arc<dyn LineKernel>,
        operands: &[ValueId],
        dtype: DType,
        width: usize,
    ) -> ValueId {
        let ty = TensorType::new(dtype, [self.shape(operands[0])[0], width]);
        self.emit(kernel.name(), ByLines(kernel), operands, &ty)
    }
}

impl Op for ByLines {
    fn reference(&self, inputs: &[Array], outputs: &[TensorType]) -> Result<Vec<Array>> {
        let operands: Vec<_> = inputs.iter().map(Array::bytes).collect();
        let mut results = Buffer::try_zeroed(outputs[0].bytes())?;
        let vertex = Lines::new(&self.0, inputs.iter().map(Array::ty), &outputs[0]);
        vertex.apply(&operands, &mut results, Overflow::Infinity)?;
        Ok(vec![Array::new(outputs[0].clone(), results)?])
    }

    fn lower(&self, lowering: &mut Lowering) -> Result<Vec<View>> {
        let Lowering { builder, inputs, outputs, name, .. } = lowering;
        Ok(vec![by_lines(builder, name, &self.0, inputs, &outputs[0])])
    }

    fn links(&self, _: &Types, _: usize, _: usize) -> Links {
        vec![Some(0), None]
    }

    fn works_in_half(&self) -> bool {
        true
    }
}
