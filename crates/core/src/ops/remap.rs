use super::domains::GRAPHCORE;
use crate::graph::{
    Arithmetic, AttributeDef, AttributeKind, Backward, Built, Gradients, Links, Lowering, Op,
    OpDef, Port, Rule, Site, Types, trailing_links,
};
use crate::library::layout;
use crate::numeric::{Array, DType, TensorType};
use crate::prelude::*;
use crate::tiles::View;

pub const OPS: &[OpDef] = &[OpDef::new(
    "TensorRemap",
    &[1],
    &[Port::data("input"), Port::data("reference").optional()],
    rule,
    "Copies a tensor to the layout that its consumers want, or to a reference's.",
)
.in_domain(GRAPHCORE)
.with(&[AttributeDef::required("remap_type", AttributeKind::Int, "0")])];

fn rule(site: &mut Site) -> Rule {
    let accepts = |dtype| matches!(dtype, DType::F32 | DType::F16 | DType::I32 | DType::U32);
    let (dtype, shape) =
        (site.dtype_among(0, "float, float16, int32 or uint32", accepts)?, site.dims(0)?);
    let gradient = match site.int("remap_type")? {
        0 => GradientLayout::Input,
        1 => GradientLayout::Consumers,
        2 => GradientLayout::Unchanged,
        other => return Err(error!("`remap_type` is {other}, but must be 0, 1 or 2").into()),
    };
    if site.has(1) {
        super::checks::require_shape(site, 1, &shape)?;
    }
    Ok(Built::new(Remap { gradient, has_reference: site.has(1) }, dtype, shape))
}

#[derive(Clone, Copy, Debug)]
enum GradientLayout {
    Input,
    Consumers,
    Unchanged,
}

#[derive(Debug)]
pub struct Remap {
    gradient: GradientLayout,
    has_reference: bool,
}

impl Remap {
    pub const FOR_CONSUMERS: Self =
        Self { gradient: GradientLayout::Unchanged, has_reference: false };
}

impl Op for Remap {
    fn reference(&self, inputs: &[Array], _: &[TensorType]) -> Result<Vec<Array>> {
        Ok(vec![inputs[0].clone()])
    }

    fn lower(
        &self,
        Lowering { builder, inputs, outputs, name, .. }: &mut Lowering,
    ) -> Result<Vec<View>> {
        let (target, reason) = match inputs.get(1) {
            Some(like) => {
                let whose = if self.has_reference {
                    "of the reference"
                } else {
                    "that its first consumer wants"
                };
                (
                    layout::following(builder, name, outputs[0].dtype, like),
                    format!("The tensor takes the layout {whose}."),
                )
            }
            None => (
                layout::linear(builder, name, outputs[0].clone()),
                "No consumer asks for a layout, so it is made linear.".into(),
            ),
        };
        builder.copy("remap", &inputs[0], &target, reason);
        Ok(vec![target])
    }

    fn gradient(&self, e: &mut Backward) -> Option<Gradients> {
        let (seed, input) = (e.seed(), e.node.inputs[0]);
        let operands = match self.gradient {
            GradientLayout::Input => vec![seed, input],
            GradientLayout::Consumers => vec![seed],
            GradientLayout::Unchanged => return Some(vec![Some(seed)]),
        };
        let (op, ty) =
            (Self { gradient: self.gradient, has_reference: operands.len() > 1 }, e.ty(seed));
        Some(vec![Some(e.emit("TensorRemap", op, &operands, &ty))])
    }

    fn links(&self, types: &Types, input: usize, _: usize) -> Links {
        trailing_links(&types.inputs[input], &types.outputs[0])
    }

    fn follows_consumers(&self) -> bool {
        !self.has_reference
    }

    fn arithmetic(&self) -> Arithmetic {
        Arithmetic::Moves
    }
}
