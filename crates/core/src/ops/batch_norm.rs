use super::checks::require_shape;
use super::composite::{Composite, Defined};
use super::domains::GRAPHCORE;
use super::norm::EPSILON;
use crate::graph::{
    Arithmetic, AttributeDef, Built, Dim, Emitter, Fact, Links, OpDef, Port, Rule, Site, Types,
    ValueId,
};
use crate::library::Function::{Add, Mul, Sub};
use crate::numeric::TensorType;
use crate::prelude::*;

const INPUTS: &[Port] =
    &[Port::data("X"), Port::data("scale"), Port::data("B"), Port::data("mean"), Port::data("var")];
const MOMENTUM: AttributeDef = AttributeDef::float("momentum", "0.9");
const ATTRIBUTES: &[AttributeDef] =
    &[EPSILON, MOMENTUM, AttributeDef::int("spatial", "1"), AttributeDef::int("is_test", "0")];
const ONNX: OpDef = OpDef::new(
    "BatchNormalization",
    &[7],
    INPUTS,
    |site| rule(site, false),
    "Normalises each channel: by given statistics, or in training by the batch's.",
)
.with(ATTRIBUTES.split_at(3).0)
.with_outputs(5);

pub const OPS: &[OpDef] = &[
    ONNX,
    ONNX.revised(&[1, 6], INPUTS).with(ATTRIBUTES),
    ONNX.revised(&[9], INPUTS).with(ATTRIBUTES.split_at(2).0),
    ONNX.revised(&[14, 15], INPUTS)
        .with(&[EPSILON, MOMENTUM, AttributeDef::int("training_mode", "0")])
        .with_outputs(3),
    OpDef::new(
        ONNX.op_type,
        &[1],
        INPUTS,
        |site| rule(site, true),
        "As ONNX's, but the variances that training returns are unbiased.",
    )
    .in_domain(GRAPHCORE)
    .with(ONNX.attributes)
    .with_outputs(5),
];

fn rule(site: &mut Site, unbiased: bool) -> Rule {
    let (dtype, shape) = (site.float_dtype(0)?, site.dims(0)?);
    ensure!(!shape.is_empty(), "{}, but must have rank 1 or more", site.describe(0));
    let spatial = site.int("spatial").unwrap_or(1) != 0;
    let parameter = match &shape[1..] {
        [] => vec![Dim::Known(1)],
        [channels, ..] if spatial => vec![channels.clone()],
        all => all.to_vec(),
    };
    for input in 1..5 {
        site.float_dtype(input)?;
        require_shape(site, input, &parameter)?;
    }
    let training =
        if site.version >= 14 { site.flag("training_mode") } else { site.output_count() > 1 };
    ensure!(
        training || site.output_count() == 1,
        "it has {} outputs, but `training_mode` is 0",
        site.output_count()
    );
    let [mean, variance] =
        [site.dtype(3)?, site.dtype(4)?].map(|dtype| Fact::new(dtype, parameter.clone()));
    let op = BatchNorm {
        epsilon: site.float("epsilon")?,
        momentum: site.float("momentum")?,
        training,
        unbiased,
    };
    Ok(Built::with_outputs(
        Defined(op),
        vec![Fact::new(dtype, shape), mean.clone(), variance.clone(), mean, variance],
    ))
}

#[derive(Debug)]
pub struct BatchNorm {
    pub epsilon: f32,
    momentum: f32,
    pub training: bool,
    unbiased: bool,
}

impl Composite for BatchNorm {
    fn arithmetic(&self) -> Arithmetic {
        Arithmetic::Norm
    }
    fn define(&self, e: &mut Emitter, inputs: &[ValueId], outputs: &[TensorType]) -> Vec<ValueId> {
        let (y, channels) = (&outputs[0], e.ty(inputs[1]).elements());
        let (wide, pixels) = (y.dtype.partials(), y.elements() / (y.shape[0] * channels).max(1));
        let x = e.conform(inputs[0], &TensorType::new(wide, [y.shape[0], channels, pixels]));
        let [scale, bias, old_mean, old_variance] =
            [1, 2, 3, 4].map(|i| e.conform(inputs[i], &TensorType::new(wide, [channels, 1])));
        let mean = if self.training { e.mean(x, &[0, 2]) } else { old_mean };
        let centred = e.map(Sub, &[x, mean]);
        let variance = if self.training { e.mean_square(centred, &[0, 2]) } else { old_variance };
        let inverse = e.inverse_deviation(variance, self.epsilon);
        let gain = e.times(inverse, scale);
        let scaled = e.times(centred, gain);
        let mut results = vec![e.map(Add, &[scaled, bias])];
        if outputs.len() > 1 {
            let count = (y.shape[0] * pixels) as f64;
            let variance = if self.unbiased && count > 1.0 {
                e.map_with(Mul, variance, count / (count - 1.0))
            } else {
                variance
            };
            for (old, new) in [(old_mean, mean), (old_variance, variance)] {
                let momentum = f64::from(self.momentum);
                let parts = [e.map_with(Mul, old, momentum), e.map_with(Mul, new, 1.0 - momentum)];
                results.push(e.map(Add, &parts));
            }
            results.extend([mean, variance]);
        }
        results.into_iter().zip(outputs).map(|(value, ty)| e.conform(value, ty)).collect()
    }

    fn links(&self, types: &Types, input: usize, output: usize) -> Links {
        // The parameters' axes are those of X from the second on.
        let shared = types.inputs[1].shape.len().min(types.inputs[0].shape.len() - 1);
        let (from, to) = (usize::from(input == 0), usize::from(output == 0));
        let link = |axis: usize| match (from..from + shared).contains(&axis) {
            true => Some(axis - from + to),
            false => (input == 0 && output == 0 && !self.training).then_some(axis),
        };
        (0..types.inputs[input].shape.len()).map(link).collect()
    }
}
