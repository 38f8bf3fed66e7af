//! The plain pool that ONNX's pools and their gradients are made of.

use super::geometry::{Geometry, all_reads, reach};
use crate::graph::{Backward, Emitter, Gradients, Lowering, Op, Region, Types, ValueId};
use crate::library::elementwise::filled;
use crate::library::reduce::Operation;
use crate::library::window::Slide;
use crate::library::window::pool::{Pooling, pool};
use crate::numeric::{Array, DType, TensorType};
use crate::prelude::*;
use crate::tiles::View;

#[derive(Clone, Debug, PartialEq)]
pub struct PoolStep {
    pub pooling: Pooling,
    pub geometry: Geometry,
    pub kernel: Vec<usize>,
}

impl PoolStep {
    pub fn slides(&self, input: &TensorType, output: &TensorType) -> Vec<Slide> {
        self.geometry.slides(&input.shape, &self.kernel, &output.shape)
    }

    /// Another pool over the same windows.
    pub fn emit(
        &self,
        e: &mut Emitter,
        pooling: Pooling,
        operands: &[ValueId],
        ty: &TensorType,
    ) -> ValueId {
        e.emit(&format!("{pooling:?}Pool"), Self { pooling, ..self.clone() }, operands, ty)
    }

    pub fn best_taps(&self, e: &mut Emitter, x: ValueId, shape: &[usize]) -> ValueId {
        self.emit(e, Pooling::BestTap, &[x], &TensorType::new(DType::I32, shape))
    }
}

impl Op for PoolStep {
    fn reference(&self, inputs: &[Array], outputs: &[TensorType]) -> Result<Vec<Array>> {
        let [x_len, y_len] =
            [inputs[0].ty(), &outputs[0]].map(|ty| ty.shape[2..].iter().product::<usize>());
        let last_tap = self.kernel.iter().product::<usize>() - 1;
        let reads = all_reads(&self.slides(inputs[0].ty(), &outputs[0]));
        let x = inputs[0].reals();
        let is_sum = matches!(self.pooling, Pooling::Sum | Pooling::SumOfBest);
        let start = if is_sum { 0.0 } else { Operation::Max.identity(inputs[0].dtype()).real() };
        // Each result, and the tap that it came from.
        let mut y = vec![(start, None); outputs[0].elements()];
        for (plane, y) in y.chunks_mut(y_len.max(1)).enumerate() {
            for &[output, tap, source] in &reads {
                let at = plane * x_len + source;
                let (result, best) = &mut y[output];
                if is_sum {
                    let counts = inputs
                        .get(1)
                        .is_none_or(|taps| taps.get(at).integer() == (last_tap - tap) as i128);
                    *result += if counts { x[at] } else { 0.0 };
                } else if best.is_none() || x[at] > *result || (x[at].is_nan() && !result.is_nan())
                {
                    y[output] = (x[at], Some(tap));
                }
            }
        }
        let given = |(result, tap): (f64, Option<usize>)| {
            if self.pooling == Pooling::BestTap { tap.unwrap_or(0) as f64 } else { result }
        };
        Ok(vec![Array::from_numbers(outputs[0].clone(), y.into_iter().map(given))])
    }

    fn lower(
        &self,
        Lowering { builder, inputs, outputs, name, .. }: &mut Lowering,
    ) -> Result<Vec<View>> {
        if inputs[0].is_empty() {
            return Ok(vec![filled(builder, name, outputs[0].clone(), 0.0)]);
        }
        Ok(vec![pool(
            builder,
            name,
            self.pooling,
            inputs,
            &self.slides(inputs[0].ty(), &outputs[0]),
            &outputs[0],
        )?])
    }

    fn gradient(&self, e: &mut Backward) -> Option<Gradients> {
        let x = e.node.inputs[0];
        let ty = e.ty(x);
        let seed = e.seed();
        let back = Self { geometry: self.geometry.transposed(), ..self.clone() };
        let gradient = match self.pooling {
            Pooling::Sum => back.emit(e, Pooling::Sum, &[seed], &ty),
            Pooling::Max => {
                let shape = e.ty(seed).shape;
                let taps = self.best_taps(e, x, &shape);
                back.emit(e, Pooling::SumOfBest, &[seed, taps], &ty)
            }
            Pooling::BestTap | Pooling::SumOfBest => return None,
        };
        Some(vec![Some(gradient)])
    }

    fn forward(&self, types: &Types, _: usize, _: usize, region: &Region) -> Vec<Region> {
        let slides = self.slides(&types.inputs[0], &types.outputs[0]);
        reach(
            &slides.iter().map(Slide::transposed).collect::<Vec<_>>(),
            region,
            region.0[1].clone(),
        )
    }

    fn backward(&self, types: &Types, _: usize, _: usize, region: &Region) -> Vec<Region> {
        reach(&self.slides(&types.inputs[0], &types.outputs[0]), region, region.0[1].clone())
    }
}
