//! Layer, RMS, group and instance norm. Statistics are kept in float, and the mean is removed before squaring.

use super::checks::{known, of_least_rank, require_broadcast, require_shape};
use super::composite::{Composite, Defined, without_axes};
use super::domains::GRAPHCORE;
use crate::graph::{
    Arithmetic, AttributeDef, AttributeKind, Built, Dim, Emitter, Fact, Links, Lowering, OpDef,
    Planner, Port, Rule, Site, Types, ValueId, trailing_links,
};
use crate::library::elementwise::cast;
use crate::library::rows::{NormStrategy, RowWork, by_rows};
use crate::library::{Function, norm};
use crate::numeric::{DType, TensorType};
use crate::prelude::*;
use crate::tiles::View;

pub const EPSILON: AttributeDef = AttributeDef::float("epsilon", "1e-5");
const STASH: AttributeDef = AttributeDef::int("stash_type", "1");
const GROUPS: AttributeDef = AttributeDef::required("num_groups", AttributeKind::Int, "1");
const FROM_AXIS: &[AttributeDef] = &[AttributeDef::int("axis", "-1"), EPSILON, STASH];
const X_SCALE_BIAS: &[Port] = &[Port::data("X"), Port::data("scale"), Port::data("bias")];
const GROUP_NORM: OpDef = OpDef::new(
    "GroupNormalization",
    &[18],
    X_SCALE_BIAS,
    group,
    "Normalises each sample over groups of adjacent channels.",
)
.with(&[GROUPS, EPSILON]);

pub const OPS: &[OpDef] = &[
    OpDef::new(
        "LayerNormalization",
        // onnxruntime's optimiser writes it into models of earlier opsets too.
        &[1, 17],
        &[Port::data("X"), Port::data("Scale"), Port::data("B").optional()],
        layer,
        "Normalises over the axes from `axis` on.",
    )
    .with(FROM_AXIS)
    .with_outputs(3),
    OpDef::new(
        "RMSNormalization",
        &[23],
        X_SCALE_BIAS.split_at(2).0,
        rms,
        "Divides by the root mean square over the axes from `axis` on.",
    )
    .with(FROM_AXIS),
    OpDef::new(
        "InstanceNormalization",
        &[1, 6, 22],
        X_SCALE_BIAS,
        |site| in_groups(site, known(&of_least_rank(site, 0, 2)?[1])?.max(1) as i64),
        "Normalises each channel of each sample.",
    )
    .with(&[EPSILON]),
    GROUP_NORM,
    GROUP_NORM.revised(&[21], X_SCALE_BIAS).with(&[GROUPS, EPSILON, STASH]),
    GROUP_NORM.revised(&[1], X_SCALE_BIAS).in_domain(GRAPHCORE).with_outputs(3),
];

fn trailing_axes(site: &Site) -> Rule<(Vec<Dim>, usize)> {
    let shape = site.dims(0)?;
    for input in (0..3).filter(|&input| site.has(input)) {
        site.float_dtype(input)?;
        require_broadcast(site, input, &shape)?;
    }
    let axis = site.axis(site.int("axis")?, shape.len())?;
    Ok((shape, axis))
}

fn layer(site: &mut Site) -> Rule {
    let (shape, axis) = trailing_axes(site)?;
    let stash = if site.int("stash_type")? == 11 { DType::F64 } else { DType::F32 };
    let statistic =
        Fact::new(stash, [&shape[..axis], &vec![Dim::Known(1); shape.len() - axis]].concat());
    let op = Norm { over: Over::AxesFrom(axis), epsilon: site.float("epsilon")? };
    Ok(Built::with_outputs(
        Defined(op),
        vec![Fact::new(site.dtype(0)?, shape), statistic.clone(), statistic],
    ))
}

fn rms(site: &mut Site) -> Rule {
    let (shape, axis) = trailing_axes(site)?;
    Ok(Built::new(
        Defined(RmsNorm { axis, epsilon: site.float("epsilon")? }),
        site.dtype(1)?,
        shape,
    ))
}

fn group(site: &mut Site) -> Rule {
    in_groups(site, site.int("num_groups")?)
}

fn in_groups(site: &Site, groups: i64) -> Rule {
    let dtype = site.float_dtype(0)?;
    let shape = of_least_rank(site, 0, 2)?;
    let divides = groups > 0 && shape[1].known().is_none_or(|channels| channels % groups == 0);
    ensure!(divides, "`num_groups` is {groups}, which does not divide the {} channels", shape[1]);
    for input in 1..3 {
        site.float_dtype(input)?;
        // Version 18 has a scale for each group, and the others one for each channel.
        require_shape(
            site,
            input,
            &[if site.version == 18 { Dim::Known(groups) } else { shape[1].clone() }],
        )?;
    }
    let statistic = Fact::new(dtype, [shape[0].times(&Dim::Known(groups))]);
    let op = Norm { over: Over::Groups(groups as usize), epsilon: site.float("epsilon")? };
    Ok(Built::with_outputs(
        Defined(op),
        vec![Fact::new(dtype, shape), statistic.clone(), statistic],
    ))
}

/// A norm over the axes from `axis` on. Nothing, if its rows are to stay where they lie.
fn norm_by_rows(lowering: &mut Lowering, axis: usize, work: RowWork) -> Result<Option<Vec<View>>> {
    let spread = NormStrategy::Spread.name();
    match (in_row_vertices(lowering, axis, work), &lowering.builder.choice.strategy) {
        (None, Some(name)) if name != spread => {
            let fault = error!(
                "it cannot work by {name}: that takes some rows of float or float16, with one scale for all, and gives no statistics"
            );
            Err(fault.with_hint(format!("the nearest that would do is {spread}")))
        }
        (views, _) => Ok(views),
    }
}

fn in_row_vertices(lowering: &mut Lowering, axis: usize, work: RowWork) -> Option<Vec<View>> {
    let Lowering { builder, inputs, outputs: [result], name, .. } = lowering else { return None };
    let axes: Vec<_> = (axis..result.shape.len()).collect();
    let row = [vec![1; axis], result.shape[axis..].to_vec()].concat();
    let as_row = |parameter: &View| {
        let is_shared = parameter.shape().iter().rev().skip(axes.len()).all(|&size| size == 1);
        is_shared.then(|| parameter.broadcast(&row))
    };
    let parameters: Vec<_> = inputs[1..].iter().map(as_row).collect::<Option<_>>()?;
    let rows = by_rows(builder, name, work, &inputs[0].matrix(&axes), &parameters, result.dtype)?;
    Some(vec![rows.reshape(&result.shape)])
}

#[derive(Debug)]
pub enum Over {
    AxesFrom(usize),
    Groups(usize),
}

/// Its outputs are the result, the mean and the inverse deviation.
#[derive(Debug)]
pub struct Norm {
    pub over: Over,
    pub epsilon: f32,
}

impl Norm {
    /// The shape in which it sees the data, and the axes of that which it reduces.
    fn geometry(&self, shape: &[usize]) -> (Vec<usize>, Vec<usize>) {
        match self.over {
            Over::AxesFrom(axis) => (shape.to_vec(), (axis..shape.len()).collect()),
            Over::Groups(groups) => {
                (vec![shape[0], groups, shape[1] / groups, shape[2..].iter().product()], vec![2, 3])
            }
        }
    }

    fn parameter_shape(&self, ty: &TensorType) -> Vec<usize> {
        match self.over {
            Over::AxesFrom(_) => ty.shape.clone(),
            Over::Groups(groups) => vec![groups, ty.elements() / groups, 1],
        }
    }
}

impl Composite for Norm {
    fn planner(&self) -> Option<Planner> {
        matches!(self.over, Over::AxesFrom(_)).then_some(Planner::Norm)
    }

    fn arithmetic(&self) -> Arithmetic {
        Arithmetic::Norm
    }
    fn define(&self, e: &mut Emitter, inputs: &[ValueId], outputs: &[TensorType]) -> Vec<ValueId> {
        let (shape, axes) = self.geometry(&outputs[0].shape);
        let x = e.conform(inputs[0], &TensorType::new(outputs[0].dtype.partials(), shape));
        let mean = e.mean(x, &axes);
        let centred = e.map(Function::Sub, &[x, mean]);
        let variance = e.mean_square(centred, &axes);
        let inverse_deviation = e.inverse_deviation(variance, self.epsilon);
        let mut y = e.times(centred, inverse_deviation);
        for (&parameter, function) in inputs[1..].iter().zip([Function::Mul, Function::Add]) {
            let parameter = e.reshape(parameter, &self.parameter_shape(&e.ty(parameter)));
            y = e.map(function, &[y, parameter]);
        }
        [y, mean, inverse_deviation]
            .into_iter()
            .zip(outputs)
            .map(|(value, ty)| e.conform(value, ty))
            .collect()
    }

    fn lower(&self, lowering: &mut Lowering) -> Result<Option<Vec<View>>> {
        let work = RowWork::Norm { is_centred: true, epsilon: self.epsilon };
        if let Over::AxesFrom(axis) = self.over
            && let Some(views) = norm_by_rows(lowering, axis, work)?
        {
            return Ok(Some(views));
        }
        let Lowering { builder, inputs, outputs, name, .. } = lowering;
        let (shape, axes) = self.geometry(inputs[0].shape());
        let x = inputs[0].reshape(&shape);
        let method = norm::Method {
            epsilon: self.epsilon,
            stable: true,
            unbiased: false,
            dtype: x.dtype().partials(),
        };
        let statistics = norm::statistics(builder, name, &x, &axes, method);
        let whitened = norm::whiten(builder, name, &x, &statistics);
        let parameters: Vec<_> =
            inputs[1..].iter().map(|view| view.reshape(&self.parameter_shape(view.ty()))).collect();
        let y = norm::scale_and_shift(builder, &whitened, &parameters[0], parameters.get(1));
        let results = [y, statistics.mean, statistics.inverse_deviation];
        let typed = |(view, ty): (&View, &TensorType)| {
            cast(builder, name, view, ty.dtype).reshape(&ty.shape)
        };
        Ok(Some(results.iter().zip(*outputs).map(typed).collect()))
    }

    fn links(&self, types: &Types, input: usize, output: usize) -> Links {
        let (own, rank) = (&types.inputs[input], types.inputs[input].shape.len());
        match (&self.over, input, output) {
            (Over::AxesFrom(axis), 0, _) => {
                without_axes(trailing_links(own, &types.outputs[output]), *axis..rank)
            }
            (Over::Groups(_), 0, _) => (0..rank).map(|axis| (axis == 0).then_some(0)).collect(),
            (Over::AxesFrom(_), _, 0) => trailing_links(own, &types.outputs[0]),
            (Over::Groups(_), _, 0) => vec![Some(1)],
            _ => vec![None; rank],
        }
    }
}

#[derive(Debug)]
pub struct RmsNorm {
    pub axis: usize,
    pub epsilon: f32,
}

impl Composite for RmsNorm {
    fn planner(&self) -> Option<Planner> {
        Some(Planner::Norm)
    }

    fn arithmetic(&self) -> Arithmetic {
        Arithmetic::Norm
    }
    fn define(&self, e: &mut Emitter, inputs: &[ValueId], outputs: &[TensorType]) -> Vec<ValueId> {
        let x = e.widened(inputs[0]);
        let power = e.mean_square(x, &(self.axis..outputs[0].shape.len()).collect::<Vec<_>>());
        let inverse = e.inverse_deviation(power, self.epsilon);
        let whitened = e.times(x, inverse);
        vec![e.map_as(Function::Mul, &[whitened, inputs[1]], outputs[0].dtype)]
    }

    fn lower(&self, lowering: &mut Lowering) -> Result<Option<Vec<View>>> {
        norm_by_rows(
            lowering,
            self.axis,
            RowWork::Norm { is_centred: false, epsilon: self.epsilon },
        )
    }

    fn links(&self, types: &Types, input: usize, output: usize) -> Links {
        Norm { over: Over::AxesFrom(self.axis), epsilon: self.epsilon }.links(types, input, output)
    }
}
