//! The statistics of a norm, and their use. Group, layer and batch norm differ only in their axes.

use super::elementwise::{map, map_in_place};
use super::reduce::{Operation, Reduction, reduce_many, reduced_shape};
use super::regions::Split;
use super::{Function, layout};
use crate::numeric::{DType, Number};
use crate::prelude::*;
use crate::tiles::{Builder, Chip, Codelet, ComputeSet, Cost, Field, Member, VertexIo, View};

#[derive(Clone, Copy, Debug)]
pub struct Method {
    pub epsilon: f32,
    /// Subtracts the mean before squaring, which takes a second pass and survives a large mean.
    pub stable: bool,
    /// Divides by n - 1.
    pub unbiased: bool,
    /// The type of the mean, the inverse deviation and the whitened values.
    pub dtype: DType,
}

/// The first three have the operand's shape, with the reduced axes made 1.
pub struct Statistics {
    pub mean: View,
    /// The mean square: of the centred values if the method is stable, which is their variance.
    pub power: View,
    pub inverse_deviation: View,
    /// The operand less its mean, if the method needed it.
    centred: Option<View>,
}

pub fn statistics(
    builder: &mut Builder,
    name: &str,
    x: &View,
    axes: &[usize],
    method: Method,
) -> Statistics {
    let (rows, shape) = (x.matrix(axes), reduced_shape(x.shape(), axes));
    let count = rows.shape()[1] as f64;
    let mean =
        layout::broadcast_operand(builder, &format!("{name}/mean"), method.dtype, &rows, true)
            .reshape(&shape);
    let power = builder.variable_like(&format!("{name}/power"), method.dtype.partials(), &mean);
    let average = |x: &View, operation, output: &View| Reduction {
        rows: x.matrix(axes),
        operation,
        scale: 1.0 / count,
        output: output.clone(),
    };
    let centred = if method.stable {
        reduce_many(builder, name, &[average(x, Operation::Sum, &mean)]);
        let centred =
            map(builder, &format!("{name}/centred"), Function::Sub, &[x, &mean], method.dtype);
        reduce_many(builder, name, &[average(&centred, Operation::SumOfSquares, &power)]);
        Some(centred)
    } else {
        reduce_many(
            builder,
            name,
            &[average(x, Operation::Sum, &mean), average(x, Operation::SumOfSquares, &power)],
        );
        None
    };

    let inverse_deviation =
        builder.variable_like(&format!("{name}/inverse_deviation"), method.dtype, &mean);
    let correction = if method.unbiased && count > 1.0 { count / (count - 1.0) } else { 1.0 };
    let codelet: Arc<dyn Codelet> = Arc::new(InverseStdDeviation { method, correction });
    let mut set = ComputeSet::new("inverse deviation");
    let operands = [&mean, &power, &inverse_deviation].map(|view| set.operand(view));
    let grain = method.dtype.vector_width();
    for home in mean.intervals(builder.variables()) {
        for part in Split::between_workers(grain, 2 * grain).range(home.range().len()) {
            let range = home.begin + part.start..home.begin + part.end;
            set.add(home.tile, &codelet, operands.map(|operand| (operand, range.clone())));
        }
    }
    builder.execute(set);
    Statistics { mean, power, inverse_deviation, centred }
}

/// `(x - mean) × inverse deviation`, each step rounded to the statistics' type.
pub fn whiten(builder: &mut Builder, name: &str, x: &View, statistics: &Statistics) -> View {
    let Statistics { mean, inverse_deviation, centred, .. } = statistics;
    let centred = centred
        .clone()
        .unwrap_or_else(|| map(builder, name, Function::Sub, &[x, mean], mean.dtype()));
    map_in_place(builder, Function::Mul, &[&centred, inverse_deviation], 0)
}

/// Overwrites `whitened` with `whitened × scale + bias`.
pub fn scale_and_shift(
    builder: &mut Builder,
    whitened: &View,
    scale: &View,
    bias: Option<&View>,
) -> View {
    let scaled = map_in_place(builder, Function::Mul, &[whitened, scale], 0);
    bias.map_or(scaled.clone(), |bias| map_in_place(builder, Function::Add, &[&scaled, bias], 0))
}

struct InverseStdDeviation {
    method: Method,
    correction: f64,
}

impl Codelet for InverseStdDeviation {
    fn name(&self) -> String {
        format!("InverseStdDeviation<{},{}>", self.method.dtype.codelet_name(), self.method.stable)
    }

    fn fields(&self) -> &[Field] {
        const { &[Field::input("mean"), Field::input("power"), Field::output("inverse_deviation")] }
    }

    fn members(&self) -> Vec<(&str, Member)> {
        vec![
            ("epsilon", Member::Real(self.method.epsilon.into())),
            ("scale", Member::Real(self.correction)),
        ]
    }

    fn cost(&self, _: &Chip, lens: &[usize]) -> Cost {
        Cost::Worker(15 + 12 * lens[0] as u64)
    }

    fn run(&self, io: &mut VertexIo) -> Result<()> {
        let Method { dtype, epsilon, stable, .. } = self.method;
        let rounded =
            |value: f64| if dtype == DType::F64 { value } else { f64::from(value as f32) };
        let inputs =
            io.inputs[0].chunks(dtype.size()).zip(io.inputs[1].chunks(dtype.partials().size()));
        for ((mean, power), out) in inputs.zip(io.outputs[0].chunks_mut(dtype.size())) {
            let (mean, power) = (
                Number::decode(dtype, mean).real(),
                Number::decode(dtype.partials(), power).real(),
            );
            let variance = if stable { power } else { rounded(power - rounded(mean * mean)) };
            let variance = Function::Max.real([variance, 0.0, 0.0]);
            let variance =
                rounded(rounded(variance + f64::from(epsilon)) * rounded(self.correction));
            Number::Real(rounded(1.0 / rounded(libm::sqrt(variance)))).encode(
                dtype,
                io.overflow,
                out,
            );
        }
        Ok(())
    }
}
