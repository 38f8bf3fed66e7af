//! Reduces each row where it lies, then normalises its elements there, one row at a time.

use super::Settings;
use super::kernel::Whitening;
use crate::library::layout;
use crate::library::reduce::{Operation, Reduction, reduce_many};
use crate::library::regions::{Split, sorted_contiguous_regions};
use crate::numeric::DType;
use crate::numeric::rounding::round_half;
use crate::prelude::*;
use crate::tiles::pattern::Pattern;
use crate::tiles::{Builder, Chip, Codelet, ComputeSet, Cost, Field, Member, VertexIo, View};
use alloc::collections::BTreeMap;
use bytemuck::{cast_slice, cast_slice_mut};

pub fn plan(
    builder: &mut Builder,
    name: &str,
    x: &View,
    [scale, bias]: [&View; 2],
    settings: &Settings,
) -> View {
    let (prefix, x) = (&settings.prefix, &layout::without_repeats(builder, name, x));
    let mean = layout::broadcast_operand(builder, &format!("{prefix}/mean"), DType::F32, x, true);
    let power = builder.variable_like(&format!("{prefix}/power"), DType::F32, &mean);
    let averages =
        [(Operation::Sum, &mean), (Operation::SumOfSquares, &power)].map(|(operation, output)| {
            Reduction {
                rows: x.clone(),
                operation,
                scale: 1.0 / x.shape()[1] as f64,
                output: output.clone(),
            }
        });
    reduce_many(builder, prefix, &averages);

    let y = builder.variable_like(name, DType::F16, x);
    let [scale, bias] = [("scale", scale), ("bias", bias)].map(|(role, vector)| {
        let copy = builder.variable_like(&format!("{prefix}/{role}"), DType::F16, x);
        let reason = format!("Each element's {role} must be on that element's tile.");
        builder.copy(&format!("spread {role}"), &vector.broadcast(x.shape()), &copy, reason);
        copy
    });

    let codelet: Arc<dyn Codelet> = Arc::new(GetInPlaceNorm { epsilon: settings.epsilon });
    for row in 0..x.shape()[0] {
        let [x, bias, scale, mean, power, y] =
            [x, &bias, &scale, &mean, &power, &y].map(|view| view.slice(0, row..row + 1));
        let (order, pieces) = pieces(builder, &x);
        let mut set = ComputeSet::new(format!("{prefix}/row {row}"));
        let [x, bias, scale, y] =
            [x, bias, scale, y].map(|view| set.operand(&view.reorder(&order)));
        let [mean, power] = [mean, power].map(|view| (set.operand(&view), 0..1));
        for (tile, piece) in pieces {
            let own = |operand| (operand, piece.clone());
            set.add(
                tile,
                &codelet,
                [own(x), own(bias), own(scale), mean.clone(), power.clone(), own(y)],
            );
        }
        builder.execute(set);
    }
    y
}

/// Orders a row tile by tile, and cuts each tile's contiguous regions between its workers.
fn pieces(builder: &Builder, row: &View) -> (Pattern, Vec<(u32, Range<usize>)>) {
    let mut by_tile = BTreeMap::<u32, Vec<Range<usize>>>::new();
    for interval in row.intervals(builder.variables()) {
        by_tile.entry(interval.tile).or_default().push(interval.range());
    }
    let grain = DType::F16.vector_width();
    let most_per_region = builder.target().chip().repeat_limit * grain;
    let split = Split { most_per_region, ..Split::between_workers(grain, 2 * grain) };
    let (mut order, mut pieces, mut end) = (Vec::new(), Vec::new(), 0);
    for (tile, intervals) in by_tile {
        let regions = sorted_contiguous_regions(row, &intervals);
        let lens: Vec<usize> =
            regions.iter().map(|region| region.iter().map(Range::len).sum()).collect();
        for (_, piece) in split.regions(&lens).into_iter().flatten() {
            pieces.push((tile, end..end + piece.len()));
            end += piece.len();
        }
        order.extend(regions.into_iter().flatten());
    }
    (Pattern::listing(order), pieces)
}

struct GetInPlaceNorm {
    epsilon: f32,
}

impl Codelet for GetInPlaceNorm {
    fn name(&self) -> String {
        "GetInPlaceNorm".into()
    }

    fn fields(&self) -> &[Field] {
        const {
            &[
                Field::input("input"),
                Field::input("bias"),
                Field::input("scale"),
                Field::input("mean"),
                Field::input("power"),
                Field::output("output"),
            ]
        }
    }

    fn members(&self) -> Vec<(&str, Member)> {
        vec![("epsilon", Member::Real(self.epsilon.into()))]
    }

    /// The last pass of the row kernels issues one bundle an element; this is taken to match it.
    fn cost(&self, _: &Chip, lens: &[usize]) -> Cost {
        Cost::Worker(30 + lens[0] as u64)
    }

    fn upstream_cycles(&self) -> Option<u64> {
        Some(0)
    }

    fn run(&self, io: &mut VertexIo) -> Result<()> {
        let [x, bias, scale] = [0, 1, 2].map(|field| cast_slice::<u8, u16>(io.inputs[field]));
        let [mean, power] = [3, 4].map(|field| cast_slice::<u8, f32>(io.inputs[field])[0]);
        // Unlike the row kernels, it squares the unrounded mean, and does not clamp the variance.
        let inverse_deviation = 1.0 / libm::sqrtf((power - mean * mean) + self.epsilon);
        let [mean, inverse_deviation] =
            [mean, inverse_deviation].map(|value| round_half(value, io.overflow));
        let whitening = Whitening { mean, inverse_deviation };
        for (index, y) in cast_slice_mut::<u8, u16>(io.outputs[0]).iter_mut().enumerate() {
            *y = whitening.apply(x[index], scale[index], bias[index], io.overflow);
        }
        Ok(())
    }
}
