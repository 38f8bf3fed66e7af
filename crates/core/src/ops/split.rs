use super::slice::Slice;
use crate::diagnostic::joined;
use crate::graph::{
    Arithmetic, AttributeDef, AttributeKind, Backward, Built, Dim, Fact, Gradients, Lowering, Op,
    OpDef, Port, Region, Rule, Site, Types,
};
use crate::numeric::{Array, TensorType};
use crate::prelude::*;
use crate::tiles::View;

const AXIS: AttributeDef = AttributeDef::int("axis", "0");
const SIZES: AttributeDef = AttributeDef::optional("split", AttributeKind::Ints);
const WITH_SIZES: &[Port] = &[Port::data("input"), Port::sizing("split").optional()];
const SPLIT: OpDef =
    OpDef::new("Split", &[1], WITH_SIZES, split, "Cuts a tensor into pieces along an axis.")
        .with(&[AXIS, SIZES])
        .with_outputs(usize::MAX);

pub const OPS: &[OpDef] = &[
    SPLIT,
    SPLIT.revised(&[2, 11], &[Port::data("input")]),
    SPLIT.revised(&[13], WITH_SIZES).with(&[AXIS]),
    SPLIT
        .revised(&[18], WITH_SIZES)
        .with(&[AXIS, AttributeDef::optional("num_outputs", AttributeKind::Int)]),
];

fn split(site: &mut Site) -> Rule {
    let (dtype, shape, count) = (site.dtype(0)?, site.dims(0)?, site.output_count() as i64);
    let axis = site.axis(site.int("axis")?, shape.len())?;
    let (length, asked) = (&shape[axis], site.int("num_outputs").ok());
    let sizes: Vec<Dim> = match (site.ints_from("split", 1)?, length.known()) {
        (Some(sizes), _) => {
            let (listed, sum) = (
                joined(&sizes, ", "),
                sizes.iter().fold(0_i64, |sum, &size| sum.saturating_add(size)),
            );
            ensure!(asked.is_none(), "it has both `split` and `num_outputs`");
            ensure!(
                sizes.len() as i64 == count,
                "`split` gives {} sizes for {count} outputs",
                sizes.len()
            );
            ensure!(sizes.iter().all(|&size| size >= 0), "`split` has a negative size: [{listed}]");
            ensure!(
                !length.differs(&Dim::Known(sum)),
                "the sizes [{listed}] add up to {sum}, but axis {axis} has length {length}"
            );
            sizes.into_iter().map(Dim::Known).collect()
        }
        (None, _) if asked.is_some_and(|asked| asked != count) => {
            return Err(error!(
                "`num_outputs` is {}, but it has {count} outputs",
                asked.unwrap_or(0)
            )
            .into());
        }
        (None, Some(length)) => {
            let each = (length + count - 1) / count;
            let last = length - each * (count - 1);
            ensure!(
                last == each || asked.is_some(),
                "axis {axis} of length {length} does not divide into {count} equal pieces"
            );
            ensure!(
                last >= 0,
                "axis {axis} of length {length} does not make {count} pieces of {each}"
            );
            (1..=count).map(|piece| Dim::Known(if piece < count { each } else { last })).collect()
        }
        (None, None) => vec![length.divided_by(&Dim::Known(count)); count as usize],
    };
    let piece = |size| Fact::new(dtype, [&shape[..axis], &[size], &shape[axis + 1..]].concat());
    Ok(Built::with_outputs(Split { axis }, sizes.into_iter().map(piece).collect()))
}

#[derive(Debug)]
struct Split {
    axis: usize,
}

impl Split {
    fn slices<'a>(
        &'a self,
        outputs: &'a [TensorType],
    ) -> impl Iterator<Item = (Slice, &'a [TensorType])> {
        outputs.chunks(1).scan(0, |start, output| {
            let slice = Slice::along(self.axis, *start, 1);
            *start += output[0].shape[self.axis];
            Some((slice, output))
        })
    }

    fn piece(&self, types: &Types, output: usize) -> Option<(Slice, Types)> {
        let (slice, outputs) = self.slices(&types.outputs).nth(output)?;
        Some((slice, Types { inputs: types.inputs.clone(), outputs: outputs.to_vec() }))
    }
}

impl Op for Split {
    fn reference(&self, inputs: &[Array], outputs: &[TensorType]) -> Result<Vec<Array>> {
        self.slices(outputs)
            .map(|(slice, output)| Ok(slice.reference(inputs, output)?.remove(0)))
            .collect()
    }

    fn lower(
        &self,
        Lowering { builder, inputs, outputs, name, .. }: &mut Lowering,
    ) -> Result<Vec<View>> {
        let piece = |(slice, outputs): (Slice, _)| {
            Ok(slice
                .lower(&mut Lowering { builder, inputs, outputs, name, in_place: None })?
                .remove(0))
        };
        self.slices(outputs).map(piece).collect()
    }

    fn gradient(&self, backward: &mut Backward) -> Option<Gradients> {
        let (seeds, types) = (backward.seeds, &backward.node.types);
        let parts: Vec<_> = seeds
            .iter()
            .zip(&types.outputs)
            .map(|(seed, ty)| seed.unwrap_or_else(|| backward.zeros(ty)))
            .collect();
        Some(vec![Some(backward.concat(&parts, self.axis))])
    }

    fn forward(&self, types: &Types, _: usize, output: usize, region: &Region) -> Vec<Region> {
        self.piece(types, output)
            .map_or(Vec::new(), |(slice, types)| slice.forward(&types, 0, 0, region))
    }

    fn backward(&self, types: &Types, _: usize, output: usize, region: &Region) -> Vec<Region> {
        self.piece(types, output)
            .map_or(Vec::new(), |(slice, types)| slice.backward(&types, 0, 0, region))
    }

    fn pins_axis(&self, axis: usize) -> bool {
        axis == self.axis
    }

    fn per_output(&self, types: &Types) -> Option<(&'static str, Vec<Arc<dyn Op>>)> {
        Some((
            "Slice",
            self.slices(&types.outputs).map(|(slice, _)| Arc::new(slice) as _).collect(),
        ))
    }

    fn arithmetic(&self) -> Arithmetic {
        Arithmetic::Moves
    }
}
