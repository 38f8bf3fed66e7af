//! What a pipeline keeps from one round to another: activations for their gradients, and sums of gradients.

use crate::graph::{Links, Lowering, Op, Types, trailing_links};
use crate::library::elementwise::map_in_place;
use crate::library::{Function, layout};
use crate::numeric::{Array, TensorType};
use crate::prelude::*;
use crate::tiles::View;

/// Copies a value into a ring that has a place for each micro-batch on its way to its gradient.
/// The host runs micro-batches one by one, so it only ever fills the first.
#[derive(Debug)]
pub struct Stash {
    pub places: usize,
}

impl Op for Stash {
    fn reference(&self, inputs: &[Array], _: &[TensorType]) -> Result<Vec<Array>> {
        Ok(inputs.to_vec())
    }

    fn lower(&self, Lowering { builder, inputs, name, .. }: &mut Lowering) -> Result<Vec<View>> {
        let reason = format!("It waits for its gradient in a ring of {} copies.", self.places);
        let place = layout::duplicate(builder, name, &inputs[0], reason);
        let mapping = place.packing(builder.variables()).mapping;
        let others = self.places - 1;
        let ty = TensorType::new(place.dtype(), [others, place.len()]).checked();
        let ty = ty.map_err(|fault| fault.about("its ring"))?;
        let shares = mapping.intervals().iter().map(|own| (own.tile, others * own.range().len()));
        let waiting = builder.variable(&format!("{name}/waiting"), ty, shares.collect());
        builder.set_state(&place);
        builder.set_state(&waiting);
        Ok(vec![place])
    }

    fn links(&self, types: &Types, _: usize, _: usize) -> Links {
        trailing_links(&types.inputs[0], &types.outputs[0])
    }
}

/// Adds a micro-batch's gradient to those of the ones before.
#[derive(Debug)]
pub struct Accumulate;

impl Op for Accumulate {
    fn reference(&self, inputs: &[Array], _: &[TensorType]) -> Result<Vec<Array>> {
        Ok(inputs.to_vec())
    }

    fn lower(
        &self,
        Lowering { builder, inputs, outputs, name, .. }: &mut Lowering,
    ) -> Result<Vec<View>> {
        let sums = layout::following(builder, name, outputs[0].dtype, &inputs[0]);
        builder.set_state(&sums);
        Ok(vec![map_in_place(builder, Function::Add, &[&sums, &inputs[0]], 0)])
    }

    fn links(&self, types: &Types, _: usize, _: usize) -> Links {
        trailing_links(&types.inputs[0], &types.outputs[0])
    }
}
