use crate::graph::{
    Arithmetic, AttributeDef, Backward, Built, Emitter, Gradients, Links, Lowering, Op, OpDef,
    Port, Rule, Site, Types, ValueId, ViewOp,
};
use crate::library::gather;
use crate::numeric::{Array, DType, TensorType};
use crate::prelude::*;
use crate::tiles::{Builder, View};

/// Up to this many constant indices make a view. More would make one of too many blocks.
const MOST_VIEWED: usize = 16;

pub const OPS: &[OpDef] = &[OpDef::new(
    "Gather",
    &[1, 11, 13],
    &[Port::data("data"), Port::data("indices")],
    rule,
    "Picks slices along an axis, by indices that may be computed.",
)
.with(&[AttributeDef::int("axis", "0")])];

fn counted_from_front(indices: &Array, length: usize) -> Result<Vec<usize>> {
    let counted = indices.numbers().map(|index| {
        let (index, length) = (index.integer(), length as i128);
        ensure!(
            (-length..length).contains(&index),
            "index {index} is out of range for an axis of length {length}"
        );
        Ok(index.rem_euclid(length) as usize)
    });
    counted.collect()
}

fn rule(site: &mut Site) -> Rule {
    site.dtype_among(1, "int32 or int64", DType::is_integer)?;
    let (dtype, data) = (site.dtype(0)?, site.dims(0)?);
    let axis = site.axis(site.int("axis")?, data.len())?;
    let shape = [&data[..axis], &site.dims(1)?, &data[axis + 1..]].concat();
    match (site.constant(1), data[axis].known()) {
        (Ok(indices), Some(length)) if indices.len() <= MOST_VIEWED => {
            let indices = counted_from_front(indices, length as usize)?;
            site.drop_input(1);
            Ok(Built::new(Take { axis, indices }, dtype, shape))
        }
        _ => Ok(Built::new(Gather { axis }, dtype, shape)),
    }
}

#[derive(Debug)]
struct Take {
    axis: usize,
    indices: Vec<usize>,
}

impl ViewOp for Take {
    fn view(&self, inputs: &[View], shape: &[usize]) -> View {
        let slices: Vec<_> = self
            .indices
            .iter()
            .map(|&index| inputs[0].slice(self.axis, index..index + 1))
            .collect();
        View::concat(&slices, self.axis).reshape(shape)
    }

    fn pins_axis(&self, axis: usize) -> bool {
        axis == self.axis
    }
}

#[derive(Debug)]
pub struct Gather {
    pub axis: usize,
}

impl Gather {
    /// The data's shape as `[before, indexed, after]`.
    fn folded(&self, shape: &[usize]) -> [usize; 3] {
        [
            shape[..self.axis].iter().product(),
            shape[self.axis],
            shape[self.axis + 1..].iter().product(),
        ]
    }
}

impl Emitter<'_> {
    pub(crate) fn gather(&mut self, data: ValueId, indices: ValueId, axis: usize) -> ValueId {
        let mut ty = self.ty(data);
        ty.shape.splice(axis..=axis, self.shape(indices));
        self.emit("Gather", Gather { axis }, &[data, indices], &ty)
    }
}

/// Takes `[rows, before × after]` to `shape`, in which the rows' axis is in the middle.
fn unfolded(table: &View, [before, _, after]: [usize; 3], shape: &[usize]) -> View {
    table.reshape(&[table.shape()[0], before, after]).transpose(&[1, 0, 2]).reshape(shape)
}

impl Op for Gather {
    fn reference(&self, inputs: &[Array], outputs: &[TensorType]) -> Result<Vec<Array>> {
        let [before, length, after] = self.folded(inputs[0].shape());
        let (indices, bytes) =
            (counted_from_front(&inputs[1], length)?, after * inputs[0].dtype().size());
        let rows =
            (0..before).flat_map(|outer| indices.iter().map(move |index| outer * length + index));
        let picked: Vec<u8> =
            rows.flat_map(|row| &inputs[0].bytes()[row * bytes..][..bytes]).copied().collect();
        let ty = TensorType::new(inputs[0].dtype(), outputs[0].shape.clone());
        Ok(vec![Array::new(ty, crate::numeric::Buffer::from(&picked[..]))?])
    }

    fn lower(
        &self,
        Lowering { builder, inputs, outputs, name, .. }: &mut Lowering,
    ) -> Result<Vec<View>> {
        let folded = self.folded(inputs[0].shape());
        let picked =
            gather::gather(builder, name, &inputs[0].reshape(&folded).matrix(&[0, 2]), &inputs[1])?;
        Ok(vec![unfolded(&picked, folded, &outputs[0].shape)])
    }

    /// Slices that were picked more than once add up.
    fn gradient(&self, e: &mut Backward) -> Option<Gradients> {
        let shape = e.shape(e.node.inputs[0]);
        let [before, length, after] = self.folded(&shape);
        let [indices, seed] = [e.node.inputs[1], e.seed()];
        let picks = e.ty(indices).elements();
        let rows = e.reshape(indices, &[1, picks]);
        let terms = e.rearranged(seed, &[before, picks, after], &[1, 0, 2]);
        let terms = e.reshape(terms, &[1, picks, before * after]);
        let sums = e.sums_by_row(rows, terms, length);
        let sums = e.rearranged(sums, &[length, before, after], &[1, 0, 2]);
        Some(vec![Some(e.reshape(sums, &shape))])
    }

    fn links(&self, types: &Types, input: usize, _: usize) -> Links {
        let (data_rank, index_rank) = (types.inputs[0].shape.len(), types.inputs[1].shape.len());
        match input {
            0 => (0..data_rank)
                .map(|a| {
                    (a != self.axis).then(|| if a < self.axis { a } else { a + index_rank - 1 })
                })
                .collect(),
            _ => (self.axis..self.axis + index_rank).map(Some).collect(),
        }
    }

    fn is_weighty(&self) -> bool {
        true
    }

    fn layout(&self, builder: &mut Builder, types: &Types, input: usize) -> Option<View> {
        let (data, picks) = (&types.inputs[0], types.inputs[1].elements());
        let folded @ [before, length, after] = self.folded(&data.shape);
        let table = (input == 0).then(|| {
            gather::table(builder, "table", [length, before * after], data.dtype, picks)
        })?;
        Some(unfolded(&table, folded, &data.shape))
    }

    fn arithmetic(&self) -> Arithmetic {
        Arithmetic::Moves
    }
}
