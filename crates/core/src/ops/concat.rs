use super::reshape::Reshape;
use crate::graph::{AttributeDef, AttributeKind, Built, OpDef, Port, Rule, Site, ViewOp};
use crate::prelude::*;
use crate::tiles::View;

const INPUTS: &[Port] = &[Port::data("inputs").repeated()];
const CONCAT: OpDef =
    OpDef::new("Concat", &[4, 11, 13], INPUTS, concat, "Joins tensors along an axis.")
        .with(&[AttributeDef::required("axis", AttributeKind::Int, "0")]);

pub const OPS: &[OpDef] =
    &[CONCAT, CONCAT.revised(&[1], INPUTS).with(&[AttributeDef::int("axis", "1")])];

fn concat(site: &mut Site) -> Rule {
    let dtype = site.shared_dtype(0..site.input_count())?;
    let mut shape = site.dims(0)?;
    let (rank, first) = (shape.len(), site.describe(0));
    let others = (1..site.input_count()).map(|input| site.dims(input)).collect::<Rule<Vec<_>>>()?;
    for (input, dims) in (1..).zip(&others) {
        let other = dims.len();
        ensure!(
            other == rank,
            "its inputs differ in rank, {rank} against {other}: {first}, but {}",
            site.describe(input)
        );
    }
    let axis = site.axis(site.int("axis")?, rank)?;
    for (input, dims) in (1..).zip(&others) {
        for (index, (joined, dim)) in shape.iter_mut().zip(dims).enumerate() {
            let agrees = index == axis || !joined.differs(dim);
            ensure!(
                agrees,
                "its inputs differ on axis {index}, which is not the joined one: {first}, but {}",
                site.describe(input)
            );
            *joined = if index == axis { joined.plus(dim) } else { joined.or(dim) };
        }
    }
    Ok(match others[..] {
        [] => Built::new(Reshape, dtype, shape).renamed("Identity"),
        _ => Built::new(Concat { axis }, dtype, shape),
    })
}

#[derive(Debug)]
pub struct Concat {
    pub axis: usize,
}

impl ViewOp for Concat {
    fn view(&self, inputs: &[View], _: &[usize]) -> View {
        View::concat(inputs, self.axis)
    }
}
