use super::composite::{Composite, Defined, without_axes};
use crate::graph::{
    Arithmetic, AttributeDef, Built, Emitter, Links, OpDef, Port, Rule, Site, Types, ValueId,
    trailing_links,
};
use crate::library::Function;
use crate::numeric::{Array, DType, TensorType};
use crate::prelude::*;

pub const OPS: &[OpDef] = &[OpDef::new(
    "Trilu",
    &[14],
    &[Port::data("input"), Port::data("k").optional()],
    trilu,
    "Keeps the triangle above or below a diagonal.",
)
.with(&[AttributeDef::int("upper", "1")])];

fn trilu(site: &mut Site) -> Rule {
    let shape = site.dims(0)?;
    ensure!(shape.len() >= 2, "{}, but must have rank 2 or more", site.describe(0));
    site.default_input(1, Array::scalar(DType::I64, 0_i64));
    site.dtype_among(1, "an integer", DType::is_integer)?;
    site.require_scalar(1)?;
    Ok(Built::new(Defined(Trilu { upper: site.flag("upper") }), site.dtype(0)?, shape))
}

#[derive(Debug)]
struct Trilu {
    upper: bool,
}

impl Composite for Trilu {
    fn arithmetic(&self) -> Arithmetic {
        Arithmetic::Moves
    }
    fn define(&self, e: &mut Emitter, inputs: &[ValueId], outputs: &[TensorType]) -> Vec<ValueId> {
        let (shape, k) = (&outputs[0].shape, e.reshape(inputs[1], &[]));
        let [rows, columns] =
            [0, 1].map(|axis| e.indices(DType::I32, shape[shape.len() - 2 + axis], axis, 2));
        let diagonals = e.map(Function::Sub, &[columns, rows]);
        let kept = e.map(
            if self.upper { Function::GreaterOrEqual } else { Function::LessOrEqual },
            &[diagonals, k],
        );
        vec![e.masked(kept, inputs[0])]
    }

    /// The last two axes are left unlinked, as a shard of either would shift the diagonal.
    fn links(&self, types: &Types, input: usize, _: usize) -> Links {
        let rank = types.inputs[input].shape.len();
        without_axes(
            trailing_links(&types.inputs[input], &types.outputs[0]),
            rank.saturating_sub(2)..rank,
        )
    }
}
