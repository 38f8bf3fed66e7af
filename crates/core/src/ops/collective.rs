//! The ops between replicas, or between the parts of a layer. Each has an input or an output for every rank.
//!
//! Their gradients are among them too, so training needs nothing more.

use crate::graph::{
    Across, Backward, Emitter, Gradients, Links, Lowering, Op, Rank, Types, ValueId,
};
use crate::library::collectives::{all_gather, all_reduce};
use crate::numeric::{Array, TensorType};
use crate::prelude::*;
use crate::tiles::View;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// The host gives each rank its part of an input along an axis, or with none a copy.
    Deal(Option<usize>),
    /// The host takes each rank's part of an output.
    Join(usize),
    AllReduce,
    AllGather(usize),
}

#[derive(Clone, Copy, Debug)]
pub struct Collective {
    pub kind: Kind,
    pub across: Across,
    pub ranks: usize,
}

/// Part `index` of `count` along an axis.
pub fn part_of(values: &Array, axis: usize, index: usize, count: usize) -> Array {
    let each = values.shape()[axis] / count;
    let range = index * each..(index + 1) * each;
    View::of_arrays(core::slice::from_ref(values), |views| views[0].slice(axis, range))
}

impl Collective {
    /// Adds it to a graph, with a rank that spans its own. Its results' names start with `name`.
    pub fn emit(self, e: &mut Emitter, name: &str, inputs: &[ValueId]) -> Vec<ValueId> {
        let mut ty = e.ty(inputs[0]);
        let (op_type, count) = match self.kind {
            Kind::Deal(axis) => {
                axis.into_iter().for_each(|axis| ty.shape[axis] /= self.ranks);
                ("Deal", self.ranks)
            }
            Kind::Join(axis) => {
                ty.shape[axis] *= self.ranks;
                ("Join", 1)
            }
            Kind::AllReduce => ("AllReduce", self.ranks),
            Kind::AllGather(axis) => {
                ty.shape[axis] *= self.ranks;
                ("AllGather", self.ranks)
            }
        };
        let named = |rank| if count == 1 { name.into() } else { format!("{name}@{rank}") };
        let whole = matches!(self.kind, Kind::Deal(_)).then_some(inputs[0]);
        let outputs: Vec<_> =
            (0..count).map(|rank| e.draft.add_value(named(rank), &ty, whole)).collect();
        let name = format!("{name}/{}", op_type.to_lowercase());
        e.add_node(name, op_type, self, inputs, &outputs);
        outputs
    }

    /// The rank that has an input, given the node's own.
    pub fn input_rank(&self, own: Rank, input: usize) -> Rank {
        if matches!(self.kind, Kind::Deal(_)) { own } else { own.with(self.across, input) }
    }

    pub fn output_rank(&self, own: Rank, output: usize) -> Rank {
        if matches!(self.kind, Kind::Join(_)) { own } else { own.with(self.across, output) }
    }
}

impl Op for Collective {
    fn reference(&self, inputs: &[Array], outputs: &[TensorType]) -> Result<Vec<Array>> {
        let shared = match self.kind {
            Kind::Deal(Some(axis)) => {
                return Ok((0..self.ranks)
                    .map(|rank| part_of(&inputs[0], axis, rank, self.ranks))
                    .collect());
            }
            Kind::Deal(None) => inputs[0].clone(),
            Kind::Join(axis) | Kind::AllGather(axis) => {
                View::of_arrays(inputs, |views| View::concat(views, axis))
            }
            Kind::AllReduce => {
                let sum = |at| inputs.iter().map(|input| input.get(at).real()).sum::<f64>();
                Array::from_numbers(outputs[0].clone(), (0..inputs[0].len()).map(sum))
            }
        };
        Ok(vec![shared; outputs.len()])
    }

    fn lower(&self, Lowering { builder, inputs, name, .. }: &mut Lowering) -> Result<Vec<View>> {
        match self.kind {
            Kind::Deal(_) => Err(error!("only a session can deal an input out")),
            Kind::Join(axis) => Ok(vec![View::concat(inputs, axis)]),
            Kind::AllReduce => Ok(all_reduce(builder, name, inputs)),
            Kind::AllGather(axis) => Ok(all_gather(builder, name, inputs, axis)),
        }
    }

    fn gradient(&self, e: &mut Backward) -> Option<Gradients> {
        let node = e.node;
        let ty = e.ty(node.outputs[0]);
        let mut seeds = Vec::new();
        for (output, seed) in e.seeds.iter().enumerate() {
            let rank = self.output_rank(node.rank, output);
            seeds.push(seed.unwrap_or_else(|| e.on_rank(rank, |e| e.zeros(&ty))));
        }
        let kind = match self.kind {
            Kind::Deal(Some(axis)) => Kind::Join(axis),
            Kind::Join(axis) => Kind::Deal(Some(axis)),
            _ => Kind::AllReduce,
        };
        let name = format!("{}/grad", node.name);
        let mut gradients = Self { kind, ..*self }.emit(e, &name, &seeds);
        gradients.truncate(node.inputs.len());
        if let Kind::AllGather(axis) = self.kind {
            let each = ty.shape[axis] / self.ranks;
            for (input, whole) in gradients.iter_mut().enumerate() {
                let own = input * each..(input + 1) * each;
                *whole =
                    e.on_rank(self.input_rank(node.rank, input), |e| e.slice(*whole, axis, own));
            }
        }
        Some(gradients.into_iter().map(Some).collect())
    }

    fn links(&self, types: &Types, input: usize, _: usize) -> Links {
        let cut = match self.kind {
            Kind::Deal(axis) => axis,
            Kind::Join(axis) | Kind::AllGather(axis) => Some(axis),
            Kind::AllReduce => None,
        };
        (0..types.inputs[input].shape.len())
            .map(|axis| Some(axis).filter(|_| Some(axis) != cut))
            .collect()
    }
}
