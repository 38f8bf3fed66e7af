//! Runs a kernel on whole lines: a row of each operand gives a row of the result. Lines are dealt to tiles.

use crate::diagnostic::counted;
use crate::numeric::{Array, Buffer, DType, Overflow, TensorType};
use crate::prelude::*;
use crate::tiles::{Builder, Chip, Codelet, ComputeSet, Cost, Field, VertexIo, View, WORKERS};
use core::fmt::Debug;

pub trait LineKernel: Debug + Send + Sync {
    fn name(&self) -> &'static str;

    /// Its operands, and then its result.
    fn fields(&self) -> &'static [Field];

    /// Why no simpler op would do.
    fn reason(&self) -> &'static str;

    /// Worker cycles for one line, given each field's length.
    fn cycles(&self, lens: &[usize]) -> u64;

    /// `result` starts as zeros.
    fn run(&self, operands: &[Array], result: &mut [f64]) -> Result<()>;
}

/// Takes operands of `[lines, _]` to a result of `[lines, width]`. None may be empty.
pub fn by_lines(
    builder: &mut Builder,
    name: &str,
    kernel: &Arc<dyn LineKernel>,
    operands: &[View],
    result: &TensorType,
) -> View {
    let lines = result.shape[0];
    let each = lines.div_ceil(builder.tiles.len());
    let starts = (0..lines).step_by(each);
    let shares: Vec<_> =
        builder.tiles.clone().zip(starts.map(|start| start..lines.min(start + each))).collect();
    let tiles = counted(shares.len(), "tile");
    builder.decide("strategy", format!("{}, so whole lines go to {tiles}.", kernel.reason()));
    let mapping = shares.iter().map(|(tile, share)| (*tile, share.len() * result.shape[1]));
    let output = builder.variable(name, result.clone(), mapping.collect());

    let mut set = ComputeSet::new(kernel.name());
    let views = operands.iter().chain([&output]);
    let edges: Vec<_> = views.map(|view| (set.operand(view), view.shape()[1])).collect();
    let codelet: Arc<dyn Codelet> =
        Arc::new(Lines::new(kernel, operands.iter().map(View::ty), result));
    for (tile, share) in shares {
        let edge = |&(operand, width)| (operand, share.start * width..share.end * width);
        set.add(tile, &codelet, edges.iter().map(edge));
    }
    builder.execute(set);
    output
}

/// The vertex.
pub struct Lines {
    kernel: Arc<dyn LineKernel>,
    /// Of one line of each operand, and of the result.
    operands: Vec<TensorType>,
    result: TensorType,
}

impl Lines {
    pub fn new<'a>(
        kernel: &Arc<dyn LineKernel>,
        operands: impl Iterator<Item = &'a TensorType>,
        result: &TensorType,
    ) -> Self {
        let line = |ty: &TensorType| TensorType::new(ty.dtype, [ty.shape[1]]);
        Self {
            kernel: kernel.clone(),
            operands: operands.map(line).collect(),
            result: line(result),
        }
    }

    pub fn apply(&self, operands: &[&[u8]], results: &mut [u8], overflow: Overflow) -> Result<()> {
        let dtype: DType = self.result.dtype;
        for (line, stored) in results.chunks_mut(self.result.bytes().max(1)).enumerate() {
            let own = self.operands.iter().zip(operands).map(|(ty, bytes)| {
                Array::new(ty.clone(), Buffer::from(&bytes[line * ty.bytes()..][..ty.bytes()]))
            });
            let mut result = vec![0.0; self.result.elements()];
            self.kernel.run(&own.collect::<Result<Vec<_>>>()?, &mut result)?;
            for (value, element) in result.into_iter().zip(stored.chunks_mut(dtype.size())) {
                crate::numeric::Number::Real(value).encode(dtype, overflow, element);
            }
        }
        Ok(())
    }
}

impl Codelet for Lines {
    fn name(&self) -> String {
        format!("{}<{}>", self.kernel.name(), self.operands[0].dtype.codelet_name())
    }

    fn fields(&self) -> &[Field] {
        self.kernel.fields()
    }

    fn cost(&self, _: &Chip, lens: &[usize]) -> Cost {
        let types = self.operands.iter().chain([&self.result]);
        let widths: Vec<_> = types.map(TensorType::elements).collect();
        let rounds = (lens[0] / widths[0]).div_ceil(WORKERS) as u64;
        let factor = super::function::software_factor(self.operands[0].dtype);
        Cost::Tile(WORKERS as u64 * (20 + rounds * factor * self.kernel.cycles(&widths)))
    }

    fn worker_shares(&self, len: usize) -> [Range<usize>; WORKERS] {
        crate::tiles::even_shares(len, self.result.elements())
    }

    fn run(&self, io: &mut VertexIo) -> Result<()> {
        self.apply(io.inputs, io.outputs[0], io.overflow)
    }
}
