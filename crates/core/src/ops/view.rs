//! Everything that follows from a [`ViewOp`]'s view.

use crate::graph::{Arithmetic, Backward, Gradients, Lowering, Op, Region, Types, ViewOp};
use crate::library::elementwise::{filled, map_in_place};
use crate::library::reduce::{Operation, reduce};
use crate::library::{Function, layout};
use crate::numeric::{Array, TensorType};
use crate::prelude::*;
use crate::tiles::pattern::{Block, Pattern, footprint};
use crate::tiles::{VariableId, View};

fn view_of(op: &impl ViewOp, inputs: &[View], output: &TensorType) -> View {
    if output.elements() == 0 {
        View::new(output.clone(), Pattern::default())
    } else {
        op.view(inputs, &output.shape)
    }
}

/// The regions of the positions that `sources` takes into a region.
fn reaching(
    sources: &Pattern,
    region: &Region,
    addressed: &TensorType,
    own: &TensorType,
) -> Vec<Region> {
    Region::covering(sources.then(&region.positions(&addressed.shape)).blocks(), &own.shape)
}

/// The regions that `sources` takes a region of its positions to.
fn reached(
    sources: &Pattern,
    region: &Region,
    own: &TensorType,
    addressed: &TensorType,
) -> Vec<Region> {
    Region::covering(
        &footprint(region.positions(&own.shape).then(sources).blocks()),
        &addressed.shape,
    )
}

impl<T: ViewOp> Op for T {
    fn reference(&self, inputs: &[Array], outputs: &[TensorType]) -> Result<Vec<Array>> {
        Ok(vec![View::of_arrays(inputs, |views| view_of(self, views, &outputs[0]))])
    }

    fn lower(&self, lowering: &mut Lowering) -> Result<Vec<View>> {
        let view = view_of(self, lowering.inputs, &lowering.outputs[0]);
        let reason = "It is not in place, so its elements are copied to a new variable.";
        Ok(vec![match lowering.in_place {
            Some(_) => view,
            None => layout::duplicate(lowering.builder, lowering.name, &view, reason),
        }])
    }

    fn gradient(&self, backward: &mut Backward) -> Option<Gradients> {
        if self.stops_gradient() {
            return Some(Vec::new());
        }
        let types = backward.node.types.clone();
        let seed = backward.seed();
        let sources = self.sources(&types).by_variable(types.inputs.len());
        let op_type = format!("{}Grad", backward.node.op_type);
        backward.each_wanted(|backward, input| {
            let (sources, ty) =
                (sources[input].with_variables(|_| VariableId(0)), &types.inputs[input]);
            Some(match sources.elements() == ty.elements() && !sources.repeats() {
                true => {
                    let is_whole = ty.elements() == types.outputs[0].elements();
                    backward.emit(
                        &op_type,
                        Picked { places: sources.inverse(), is_whole },
                        &[seed],
                        ty,
                    )
                }
                false => backward.emit(&op_type, Scattered(sources), &[seed], ty),
            })
        })
    }

    fn forward(&self, types: &Types, input: usize, _: usize, region: &Region) -> Vec<Region> {
        reaching(
            &self.sources(types).within(VariableId(input as u32)),
            region,
            &types.inputs[input],
            &types.outputs[0],
        )
    }

    fn backward(&self, types: &Types, input: usize, _: usize, region: &Region) -> Vec<Region> {
        reached(
            &self.sources(types).within(VariableId(input as u32)),
            region,
            &types.outputs[0],
            &types.inputs[input],
        )
    }

    fn pins_axis(&self, axis: usize) -> bool {
        ViewOp::pins_axis(self, axis)
    }

    fn as_view(&self) -> Option<&dyn ViewOp> {
        Some(self)
    }

    fn arithmetic(&self) -> Arithmetic {
        Arithmetic::Moves
    }
}

/// The gradient of an operand that a view shows exactly once, as Concat's do: a part of the seed.
#[derive(Debug)]
struct Picked {
    places: Pattern,
    is_whole: bool,
}

impl ViewOp for Picked {
    fn view(&self, inputs: &[View], shape: &[usize]) -> View {
        inputs[0].reorder(&self.places).reshape(shape)
    }

    /// A part is copied, as ConcatGrad is upstream. As a view it would keep the whole seed alive.
    fn priority(&self) -> i32 {
        if self.is_whole { 10 } else { 0 }
    }
}

/// The gradient of any other operand: each element of the seed is added to the one that it showed.
#[derive(Debug)]
struct Scattered(Pattern);

impl Op for Scattered {
    fn reference(&self, inputs: &[Array], outputs: &[TensorType]) -> Result<Vec<Array>> {
        let (seed, mut sums) = (inputs[0].reals(), vec![0.0; outputs[0].elements()]);
        self.0
            .blocks()
            .iter()
            .for_each(|block| block.for_each_element(|from, to| sums[to] += seed[from]));
        Ok(vec![Array::from_numbers(outputs[0].clone(), sums)])
    }

    fn lower(
        &self,
        Lowering { builder, inputs, outputs, name, .. }: &mut Lowering,
    ) -> Result<Vec<View>> {
        let sums = filled(builder, name, outputs[0].clone(), 0.0);
        for Block { position, address, strides, .. } in self.0.blocks() {
            let shape: Vec<_> = strides.iter().map(|stride| stride.size as usize).collect();
            let seed = inputs[0].reorder(&Pattern::strided(
                &shape,
                *position,
                strides.iter().map(|s| s.from),
            ));
            let repeated: Vec<_> = (0..shape.len()).filter(|&axis| strides[axis].to == 0).collect();
            let part = match repeated[..] {
                [] => seed.reshape(&shape),
                _ => reduce(
                    builder,
                    name,
                    &seed.reshape(&shape),
                    &repeated,
                    Operation::Sum,
                    1.0,
                    sums.dtype(),
                ),
            };
            let places = sums.reorder(&Pattern::strided(
                part.shape(),
                *address,
                strides.iter().map(|s| s.to),
            ));
            map_in_place(builder, Function::Add, &[&places, &part.flatten()], 0);
        }
        Ok(vec![sums])
    }

    fn forward(&self, types: &Types, _: usize, _: usize, region: &Region) -> Vec<Region> {
        reached(&self.0, region, &types.inputs[0], &types.outputs[0])
    }

    fn backward(&self, types: &Types, _: usize, _: usize, region: &Region) -> Vec<Region> {
        reaching(&self.0, region, &types.outputs[0], &types.inputs[0])
    }

    fn arithmetic(&self) -> Arithmetic {
        Arithmetic::Moves
    }
}
