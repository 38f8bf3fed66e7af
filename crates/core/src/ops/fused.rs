//! A product that has taken in the ops after it, or FP8 factors. Passes make it, after any gradients.

use super::composite::Defined;
use super::elementwise::Elementwise;
use super::matmul::{Gemm, MatMul};
use super::window::convolution::Conv;
use crate::graph::{Arithmetic, Graph, Lowering, Node, Op, Region, Types, trailing_links};
use crate::library::{Extras, Function};
use crate::numeric::{Array, DType, TensorType};
use crate::prelude::*;
use crate::tiles::{Builder, View};

/// Its inputs are the product's own, then its addends, and then any scales.
#[derive(Clone, Debug)]
pub struct FusedProduct {
    /// With none, it is a MatMul.
    pub convolution: Option<Conv>,
    /// How many inputs are the product's own.
    own: usize,
    /// Its last two inputs are the powers of two by which its FP8 factors were multiplied.
    pub is_scaled: bool,
    pub activation: Option<Function>,
}

impl FusedProduct {
    /// An op that does on the node's inputs what the node does, if that is a product of floats.
    pub fn like(graph: &Graph, node: &Node) -> Option<Self> {
        let is_gemm = matches!(node.op_as(), Some(Defined(Gemm { alpha: 1.0, beta: 1.0 })));
        let product = match node.op_as::<Conv>() {
            Some(conv) => Self::new(Some(conv.clone()), node.inputs.len()),
            None if is_gemm || node.op_as::<MatMul>().is_some() => Self::new(None, 2),
            None => node.op_as::<Self>()?.clone(),
        };
        let mut types = node.inputs.iter().chain(&node.outputs).map(|&id| graph.ty(id));
        let suits =
            |ty: TensorType| ty.elements() > 0 && matches!(ty.dtype, DType::F16 | DType::F32);
        types.all(suits).then_some(product)
    }

    /// The product of two FP8 factors, with their scales.
    pub fn scaled_matmul() -> Self {
        Self { is_scaled: true, ..Self::new(None, 2) }
    }

    fn new(convolution: Option<Conv>, own: usize) -> Self {
        Self { convolution, own, is_scaled: false, activation: None }
    }

    fn product(&self) -> &dyn Op {
        self.convolution.as_ref().map_or(&MatMul, |conv| conv)
    }

    /// The addends and the scales among its inputs.
    fn others<'a, T>(&self, inputs: &'a [T]) -> (&'a [T], &'a [T]) {
        let others = &inputs[self.own..];
        others.split_at(others.len() - 2 * usize::from(self.is_scaled))
    }
}

impl Op for FusedProduct {
    fn reference(&self, inputs: &[Array], outputs: &[TensorType]) -> Result<Vec<Array>> {
        let (addends, scales) = self.others(inputs);
        let mut own = inputs[..self.own].to_vec();
        for (factor, scale) in own.iter_mut().zip(scales) {
            let undo = libm::exp2(-scale.get(0).real());
            let ty = TensorType::new(DType::F64, factor.shape());
            *factor = Array::from_numbers(ty, factor.reals().into_iter().map(|x| x * undo));
        }
        let mut results = self.product().reference(&own, outputs)?;
        for addend in addends {
            results.push(addend.clone());
            results = Elementwise(Function::Add).reference(&results, outputs)?;
        }
        match self.activation {
            Some(function) => Elementwise(function).reference(&results, outputs),
            None => Ok(results),
        }
    }

    fn lower(&self, lowering: &mut Lowering) -> Result<Vec<View>> {
        let (addends, scales) = self.others(lowering.inputs);
        let scales: Vec<_> = scales.iter().map(View::flatten).collect();
        let extras = Extras {
            scales: self.is_scaled.then(|| View::concat(&scales, 0)),
            addends: addends.iter().map(|own| own.broadcast(&lowering.outputs[0].shape)).collect(),
            activation: self.activation,
        };
        lowering.inputs = &lowering.inputs[..self.own];
        match &self.convolution {
            Some(conv) => conv.lower_with(lowering, extras),
            None => MatMul::lower_with(lowering, &extras),
        }
    }

    fn links(&self, types: &Types, input: usize, output: usize) -> Vec<Option<usize>> {
        match input < self.own {
            true => self.product().links(types, input, output),
            false => trailing_links(&types.inputs[input], &types.outputs[0]),
        }
    }

    fn forward(&self, types: &Types, input: usize, output: usize, region: &Region) -> Vec<Region> {
        match input < self.own {
            true => self.product().forward(types, input, output, region),
            false => types.linked_forward(&self.links(types, input, output), input, output, region),
        }
    }

    fn backward(&self, types: &Types, input: usize, output: usize, region: &Region) -> Vec<Region> {
        match input < self.own {
            true => self.product().backward(types, input, output, region),
            false => {
                types.linked_backward(&self.links(types, input, output), input, output, region)
            }
        }
    }

    fn layout(&self, builder: &mut Builder, types: &Types, input: usize) -> Option<View> {
        let is_addend = input >= self.own;
        let is_whole = types.inputs[input].elements() == types.outputs[0].elements();
        (!is_addend || is_whole).then(|| self.product().layout(builder, types, input))?
    }

    fn arithmetic(&self) -> Arithmetic {
        Arithmetic::Product
    }
}
