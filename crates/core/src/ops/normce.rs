use super::composite::{Defined, without_axes};
use super::domains::GRAPHCORE;
use super::norm::{EPSILON, Norm, Over};
use crate::graph::{
    AttributeDef, AttributeKind, Built, Dim, Links, Lowering, Op, OpDef, Planner, Port, Rule, Site,
    Types,
};
use crate::library::normce::{Settings, Strategy, normce};
use crate::numeric::{Array, DType, TensorType};
use crate::prelude::*;
use crate::tiles::View;

const WIDTH_LIMIT: i64 = 8192;

pub const OPS: &[OpDef] = &[OpDef::new(
    "NormCE",
    &[1],
    &[Port::data("x"), Port::data("scale"), Port::data("bias")],
    rule,
    "Layer norm over the last axis, in float16, for inference.",
)
.in_domain(GRAPHCORE)
.with(&[
    AttributeDef::required("num_groups", AttributeKind::Int, "1"),
    AttributeDef::required("stable_algo", AttributeKind::Int, "0"),
    EPSILON,
    AttributeDef::text("strategy", &["auto", "row_per_tile", "small_batch", "group_norm"], "auto"),
    AttributeDef::int("fwd_after_matmul", "0"),
    AttributeDef::int("bwd_after_matmul", "0"),
    AttributeDef::int("fwd_grain_size", "-1"),
    AttributeDef::int("bwd_grain_size", "-1"),
    AttributeDef::text("debug_str", &[], "normCE"),
])];

/// The refusals come in upstream's order.
fn rule(site: &mut Site) -> Rule {
    for input in 0..3 {
        site.dtype_among(input, "float16", |dtype| dtype == DType::F16)?;
    }
    let (shape, x) = (site.dims(0)?, site.describe(0));
    let Some((width, leading)) = shape.split_last().filter(|(width, _)| **width != Dim::Known(0))
    else {
        return Err(error!("{x}, but its shape must end in an axis that is not empty").into());
    };
    if let Some(width) = width.known() {
        NormCe::require_width(width).map_err(|fault| error!("{}: {x}", fault.message))?;
    }
    let (groups, rows, stable) =
        (site.int("num_groups")?, Dim::product(leading), site.int("stable_algo")?);
    ensure!(
        !rows.differs(&Dim::Known(groups)),
        "`num_groups` is {groups}, but must be the number of rows, {rows}: {x}"
    );
    ensure!(stable == 0, "`stable_algo` is {stable}, but only 0 is supported");
    for (input, role) in [(1, "scale"), (2, "bias")] {
        let fits = !Dim::product(&site.dims(input)?).differs(width);
        ensure!(
            fits,
            "the {role} must have {width} elements, one for each column, but {}",
            site.describe(input)
        );
    }
    let strategy = site.text("strategy")?;
    let settings = Settings {
        epsilon: site.float("epsilon")?,
        strategy: Strategy::named(&strategy),
        after_matmul: site.flag("fwd_after_matmul"),
        upstream_after_matmul: site.flag("fwd_grain_size"),
        prefix: site.text("debug_str")?,
    };
    Ok(Built::new(NormCe(settings), DType::F16, shape))
}

#[derive(Debug)]
pub struct NormCe(Settings);

impl NormCe {
    pub fn plain(epsilon: f32) -> Self {
        Self(Settings {
            epsilon,
            strategy: None,
            after_matmul: false,
            upstream_after_matmul: false,
            prefix: "normCE".into(),
        })
    }

    pub fn require_width(width: i64) -> Result<()> {
        ensure!(width % 4 == 0, "the last axis has length {width}, but must be a multiple of 4");
        ensure!(
            width < WIDTH_LIMIT,
            "the last axis has length {width}, but must be shorter than {WIDTH_LIMIT}"
        );
        Ok(())
    }
}

impl Op for NormCe {
    /// True layer norm, against which the kernels' shortcuts show as error.
    fn reference(&self, inputs: &[Array], outputs: &[TensorType]) -> Result<Vec<Array>> {
        let flat = |array: &Array| array.reinterpret(TensorType::new(array.dtype(), [array.len()]));
        let norm =
            Norm { over: Over::AxesFrom(outputs[0].shape.len() - 1), epsilon: self.0.epsilon };
        Defined(norm).reference(&[inputs[0].clone(), flat(&inputs[1])?, flat(&inputs[2])?], outputs)
    }

    fn lower(&self, Lowering { builder, inputs, name, .. }: &mut Lowering) -> Result<Vec<View>> {
        Ok(vec![normce(builder, name, &inputs[0], &inputs[1], &inputs[2], &self.0)])
    }

    fn links(&self, types: &Types, input: usize, _: usize) -> Links {
        let (own, last) = (&types.inputs[input], types.outputs[0].shape.len() - 1);
        match input {
            0 => without_axes((0..=last).map(Some).collect(), [last]),
            _ => own.shape.iter().map(|&size| (size == own.elements()).then_some(last)).collect(),
        }
    }

    fn planner(&self) -> Option<Planner> {
        Some(Planner::NormCe)
    }

    fn works_in_half(&self) -> bool {
        true
    }
}
