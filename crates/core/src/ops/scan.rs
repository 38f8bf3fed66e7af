//! A loop along the first axis of some tensors, for the definitions of recurrent ops.

use super::dynamic::{Along, DynamicSlice, DynamicUpdate};
use super::remap::Remap;
use crate::graph::{Emitter, Rule, Site, ValueId};
use crate::limits;
use crate::numeric::TensorType;
use crate::prelude::*;

const FIRST_AXIS: Along = Along { axis: 0, is_slice: false };
/// About as many nodes as a trip takes.
const NODES_PER_TRIP: usize = 32;

#[derive(Clone, Copy)]
pub struct Scan {
    trips: usize,
    is_reversed: bool,
    is_unrolled: bool,
}

/// Takes the states, and a slice of each scanned tensor. Gives the next states, and then the slices to stack.
type Step<'a> = &'a dyn Fn(&mut Emitter, &[ValueId], &[ValueId]) -> Vec<ValueId>;

impl Scan {
    /// There must be at least one trip.
    pub fn new(site: &Site, trips: usize) -> Rule<Self> {
        let is_unrolled = site.unrolls_loops;
        let most = limits::NODES / NODES_PER_TRIP;
        ensure!(
            !is_unrolled || trips <= most,
            "gradients and shards need its {trips} trips written out, and the limit is {most}"
        );
        Ok(Self { trips, is_reversed: false, is_unrolled })
    }

    pub fn reversed(self, is_reversed: bool) -> Self {
        Self { is_reversed, ..self }
    }

    /// Gives the last states, and then the stacks.
    pub fn run(
        self,
        e: &mut Emitter,
        states: &[ValueId],
        scanned: &[ValueId],
        step: Step,
    ) -> Vec<ValueId> {
        if self.is_unrolled {
            return self.unrolled(e, states, scanned, step);
        }
        // Laid out for slicing once, so that each trip moves only its own slice.
        let mut remap = |x: ValueId| e.emit("TensorRemap", Remap::FOR_CONSUMERS, &[x], &e.ty(x));
        let scanned: Vec<_> = scanned.iter().map(|&x| remap(x)).collect();
        let mut repeat = e.begin_repeat(self.trips);
        let carried: Vec<_> =
            states.iter().map(|&state| e.carry(&mut repeat, "state", &e.ty(state))).collect();
        let index = if self.is_reversed { e.eval(-1.0 - repeat.counter) } else { repeat.counter };
        let mut read = |x: ValueId| {
            let mut ty = e.ty(x);
            ty.shape[0] = 1;
            let slice = e.emit("DynamicSlice", DynamicSlice(FIRST_AXIS), &[x, index], &ty);
            e.reshape(slice, &ty.shape[1..])
        };
        let slices: Vec<_> = scanned.iter().map(|&x| read(x)).collect();
        let mut next = step(e, &carried, &slices);
        let mut stacks = Vec::new();
        for slice in &mut next[states.len()..] {
            let ty =
                TensorType::new(e.dtype(*slice), [&[self.trips], &e.shape(*slice)[..]].concat());
            let operands = [e.carry(&mut repeat, "so_far", &ty), e.unsqueeze(*slice, 0), index];
            *slice = e.emit("DynamicUpdate", DynamicUpdate(FIRST_AXIS), &operands, &ty);
            stacks.push(ty);
        }
        e.end_repeat(repeat, next, |e| {
            states.iter().copied().chain(stacks.iter().map(|ty| e.zeros(ty))).collect()
        })
    }

    fn unrolled(
        self,
        e: &mut Emitter,
        states: &[ValueId],
        scanned: &[ValueId],
        step: Step,
    ) -> Vec<ValueId> {
        let mut states = states.to_vec();
        let mut given = vec![Vec::new(); self.trips];
        for trip in 0..self.trips {
            let index = if self.is_reversed { self.trips - 1 - trip } else { trip };
            let slices: Vec<_> = scanned.iter().map(|&x| e.at(x, 0, index)).collect();
            let mut next = step(e, &states, &slices);
            given[index] = next.split_off(states.len());
            states = next;
        }
        for output in 0..given[0].len() {
            let slices: Vec<_> = given.iter().map(|trip| trip[output]).collect();
            states.push(e.stack(&slices, 0));
        }
        states
    }
}
