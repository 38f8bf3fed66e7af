use super::composite::{Composite, Defined, without_axes};
use super::elementwise::number_dtype;
use crate::graph::{
    Arithmetic, AttributeDef, Built, Emitter, Links, OpDef, Port, Rule, Site, Types, ValueId,
    trailing_links,
};
use crate::library::Function;
use crate::numeric::{DType, TensorType};
use crate::prelude::*;

pub const OPS: &[OpDef] = &[OpDef::new(
    "CumSum",
    &[11, 14],
    &[Port::data("x"), Port::sizing("axis")],
    rule,
    "The running sum along an axis.",
)
.with(&[AttributeDef::int("exclusive", "0"), AttributeDef::int("reverse", "0")])];

fn rule(site: &mut Site) -> Rule {
    let dtype = number_dtype(site, 0)?;
    let shape = site.dims(0)?;
    site.dtype_among(1, "an integer", DType::is_integer)?;
    site.require_scalar(1)?;
    let axis = site.axis(site.constant(1)?.get(0).integer() as i64, shape.len())?;
    let op =
        CumSum { axis, is_exclusive: site.flag("exclusive"), is_reversed: site.flag("reverse") };
    Ok(Built::new(Defined(op), dtype, shape))
}

#[derive(Debug)]
struct CumSum {
    axis: usize,
    is_exclusive: bool,
    is_reversed: bool,
}

impl CumSum {
    /// Each element is replaced by the one that is summed `distance` before it, or by zero.
    fn shifted(&self, e: &mut Emitter, x: ValueId, distance: usize) -> ValueId {
        let length = e.ty(x).shape[self.axis];
        let (kept, ends) = match self.is_reversed {
            true => (distance..length, [0, distance]),
            false => (0..length - distance, [distance, 0]),
        };
        let kept = e.slice(x, self.axis, kept);
        e.padded(kept, self.axis, ends)
    }
}

impl Composite for CumSum {
    /// Each step doubles the run that an element has summed, so all tiles work at once.
    fn define(&self, e: &mut Emitter, inputs: &[ValueId], outputs: &[TensorType]) -> Vec<ValueId> {
        let length = outputs[0].shape[self.axis];
        let mut sums = e.widened(inputs[0]);
        if self.is_exclusive {
            sums = self.shifted(e, sums, length.min(1));
        }
        for distance in (0..length.next_power_of_two().ilog2()).map(|step| 1 << step) {
            let earlier = self.shifted(e, sums, distance);
            sums = e.map(Function::Add, &[sums, earlier]);
        }
        vec![e.cast(sums, outputs[0].dtype)]
    }

    fn links(&self, types: &Types, _: usize, _: usize) -> Links {
        without_axes(trailing_links(&types.inputs[0], &types.outputs[0]), [self.axis])
    }

    fn arithmetic(&self) -> Arithmetic {
        Arithmetic::Sum
    }
}
