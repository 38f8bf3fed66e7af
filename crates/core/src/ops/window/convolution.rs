//! Conv and ConvTranspose. Each is the other's gradient, so they are one op.

use super::attributes::{self, AUTO_PAD, DILATIONS, PADS, STRIDES, image_dims};
use super::geometry::{Geometry, Spacing, all_reads, reach};
use crate::diagnostic::joined;
use crate::graph::{
    Arithmetic, AttributeDef, AttributeKind, Backward, Built, Dim, Emitter, Gradients, Links,
    Lowering, Op, OpDef, Port, Region, Rule, Site, Stop, Types, ValueId,
};
use crate::library::elementwise::{filled, map};
use crate::library::reduce::Operation;
use crate::library::window::Slide;
use crate::library::window::convolution::{self, Convolution};
use crate::library::{Extras, Function};
use crate::numeric::{Array, TensorType};
use crate::ops::checks::require_shape;
use crate::prelude::*;
use crate::tiles::{Builder, View};

const INPUTS: &[Port] = &[Port::data("X"), Port::data("W"), Port::data("B").optional()];
const TRANSPOSED_ATTRIBUTES: &[AttributeDef] = &[
    AUTO_PAD,
    DILATIONS,
    AttributeDef::int("group", "1"),
    AttributeDef::optional("kernel_shape", AttributeKind::Ints),
    PADS,
    STRIDES,
    AttributeDef::optional("output_padding", AttributeKind::Ints),
    AttributeDef::optional("output_shape", AttributeKind::Ints),
];
pub(super) const ATTRIBUTES: &[AttributeDef] = TRANSPOSED_ATTRIBUTES.split_at(6).0;

pub const OPS: &[OpDef] = &[
    OpDef::new(
        "Conv",
        &[1, 11, 22],
        INPUTS,
        |site| rule(site, false),
        "Slides a kernel over one to three axes, and sums over channels.",
    )
    .with(ATTRIBUTES),
    OpDef::new(
        "ConvTranspose",
        &[1, 11, 22],
        INPUTS,
        |site| rule(site, true),
        "Spreads each input over a window of the result, by a kernel.",
    )
    .with(TRANSPOSED_ATTRIBUTES),
];

fn rule(site: &mut Site, is_transposed: bool) -> Rule {
    site.float_dtype(0)?;
    let dtype = site.shared_dtype(0..3)?;
    let (op, shape) = Conv::checked(site, 1, is_transposed)?;
    if site.has(2) {
        require_shape(site, 2, &shape[1..2])?;
    }
    Ok(Built::new(op, dtype, shape))
}

/// Its groups and its kernel follow from its types.
#[derive(Clone, Debug, PartialEq)]
pub struct Conv(pub Geometry);

impl Conv {
    /// The op, and its result's shape. `weights` is the number of that input.
    pub(super) fn checked(
        site: &Site,
        weights: usize,
        is_transposed: bool,
    ) -> Rule<(Self, Vec<Dim>)> {
        let x = image_dims(site)?;
        let w = site.dims(weights)?;
        let operands = format!("{}, and {}", site.describe(0), site.describe(weights));
        ensure!(w.len() == x.len(), "its input and weights differ in rank: {operands}");
        let w = w.iter().map(Dim::known).collect::<Option<Vec<_>>>().ok_or(Stop::Unknown)?;
        ensure!(!w[1..].contains(&0), "its kernel is empty: {}", site.describe(weights));
        let kernel = site.ints("kernel_shape")?.unwrap_or(w[2..].into());
        ensure!(
            kernel == w[2..],
            "`kernel_shape` is [{}], but {}",
            joined(kernel, ", "),
            site.describe(weights)
        );
        let groups = site.int("group")?;
        ensure!(groups > 0, "`group` is {groups}, but must be 1 or more");
        ensure!(
            w[0] % groups == 0,
            "{groups} groups do not divide the first axis of its weights: {operands}"
        );
        let grouped = w[1].saturating_mul(groups);
        let [inputs, outputs] = if is_transposed { [w[0], grouped] } else { [grouped, w[0]] };
        ensure!(
            !x[1].differs(&Dim::Known(inputs)),
            "its weights take {inputs} channels with `group` = {groups}: {operands}"
        );
        let windows = if is_transposed {
            attributes::spreading(site, &kernel)?
        } else {
            attributes::sliding(site, &kernel)?
        };
        Ok((
            Self(windows.geometry),
            [vec![x[0].clone(), Dim::Known(outputs)], windows.field].concat(),
        ))
    }

    pub fn is_transposed(&self) -> bool {
        self.0.is_transposed
    }

    fn slides(&self, types: &Types) -> Vec<Slide> {
        self.0.slides(&types.inputs[0].shape, &types.inputs[1].shape[2..], &types.outputs[0].shape)
    }

    /// The groups, and the input and output channels of each.
    pub(super) fn channels(&self, types: &Types) -> [usize; 3] {
        let [inputs, outputs] = [&types.inputs[0], &types.outputs[0]].map(|ty| ty.shape[1]);
        let grouped = if self.is_transposed() { outputs } else { inputs };
        let groups = (grouped / types.inputs[1].shape[1].max(1)).max(1);
        [groups, inputs / groups, outputs / groups]
    }

    /// Nothing, if there is nothing to multiply.
    fn for_planner(&self, types: &Types) -> Option<Convolution> {
        let x = &types.inputs[0];
        let is_empty = types.inputs[..2].iter().chain(&types.outputs).any(|ty| ty.elements() == 0);
        (!is_empty).then(|| {
            Convolution::new(
                x.dtype,
                x.shape[0],
                self.channels(types),
                &self.slides(types),
                self.is_transposed(),
            )
        })
    }

    /// Its own bias is added before any other addend.
    pub(crate) fn lower_with(
        &self,
        Lowering { builder, inputs, outputs, name, .. }: &mut Lowering,
        mut extras: Extras,
    ) -> Result<Vec<View>> {
        let types = Types {
            inputs: inputs.iter().map(|input| input.ty().clone()).collect(),
            outputs: outputs.to_vec(),
        };
        let TensorType { dtype, ref shape } = outputs[0];
        let by_channel = [vec![shape[1]], vec![1; shape.len() - 2]].concat();
        let bias = inputs.get(2).map(|bias| bias.reshape(&by_channel));
        let Some(convolution) = self.for_planner(&types) else {
            let zeros = filled(builder, name, outputs[0].clone(), 0.0);
            let shifted =
                bias.map(|bias| map(builder, name, Function::Add, &[&zeros, &bias], dtype));
            return Ok(vec![shifted.unwrap_or(zeros)]);
        };
        extras.addends.splice(..0, bias.map(|bias| bias.broadcast(shape)));
        let factors = [&inputs[0], &inputs[1]];
        Ok(vec![convolution::convolve(builder, name, &convolution, factors, &extras, dtype)?])
    }

    pub(super) fn emit(self, e: &mut Emitter, factors: [ValueId; 2], ty: &TensorType) -> ValueId {
        e.emit(if self.is_transposed() { "ConvTranspose" } else { "Conv" }, self, &factors, ty)
    }

    /// A convolution of the inputs by the result's gradient, in which the batch and the channels trade places.
    fn weight_gradient(&self, e: &mut Backward, types: &Types, seed: ValueId) -> ValueId {
        let [groups, ..] = self.channels(types);
        let w = &types.inputs[1];
        let x = e.node.inputs[0];
        let [read, made] = if self.is_transposed() { [seed, x] } else { [x, seed] };
        let swap = |e: &mut Emitter, value| {
            e.transpose(value, [1, 0].into_iter().chain(2..w.shape.len()).collect())
        };
        let shape = e.ty(read).shape;
        let read = e.reshape(read, &[shape[0], groups, w.shape[1], shape[2..].iter().product()]);
        let read = e.transpose(read, vec![2, 1, 0, 3]);
        let read = e.reshape(read, &[&[w.shape[1], groups * shape[0]], &shape[2..]].concat());
        let made = swap(e, made);
        let axes = self.0.axes.iter().map(|axis| Spacing {
            stride: axis.dilation,
            dilation: axis.stride,
            ..*axis
        });
        let swapped = TensorType::new(w.dtype, [&[w.shape[1], w.shape[0]], &w.shape[2..]].concat());
        let gradient = Self(Geometry { axes: axes.collect(), is_transposed: false }).emit(
            e,
            [read, made],
            &swapped,
        );
        swap(e, gradient)
    }
}

/// The channels on the other side of the groups that some channels are in. A group has `own` on this side.
fn same_groups(channels: &Range<usize>, own: usize, other: usize) -> Range<usize> {
    channels.start / own.max(1) * other..channels.end.div_ceil(own.max(1)) * other
}

impl Op for Conv {
    fn reference(&self, inputs: &[Array], outputs: &[TensorType]) -> Result<Vec<Array>> {
        let types = Types {
            inputs: inputs.iter().map(|input| input.ty().clone()).collect(),
            outputs: outputs.into(),
        };
        let [groups, from, to] = self.channels(&types);
        let [x_len, taps, y_len] = [inputs[0].shape(), inputs[1].shape(), &outputs[0].shape]
            .map(|shape| shape[2..].iter().product::<usize>());
        let reads = all_reads(&self.slides(&types));
        let x = inputs[0].reals();
        let w = inputs[1].reals();
        let mut y = vec![0.0; outputs[0].elements()];
        for (plane, y) in y.chunks_mut(y_len.max(1)).enumerate() {
            let channel = plane % (groups * to);
            y.fill(inputs.get(2).map_or(0.0, |bias| bias.get(channel).real()));
            for input in 0..from {
                let x = &x[(plane / to * from + input) * x_len..];
                let pair = match self.is_transposed() {
                    true => (channel / to * from + input) * to + channel % to,
                    false => channel * from + input,
                };
                let mut kernel = w[pair * taps..][..taps].to_vec();
                if self.is_transposed() {
                    kernel.reverse();
                }
                reads
                    .iter()
                    .for_each(|&[output, tap, source]| y[output] += x[source] * kernel[tap]);
            }
        }
        Ok(vec![Array::from_numbers(outputs[0].clone(), y)])
    }

    fn lower(&self, lowering: &mut Lowering) -> Result<Vec<View>> {
        self.lower_with(lowering, Extras::default())
    }

    fn gradient(&self, e: &mut Backward) -> Option<Gradients> {
        let types = e.node.types.clone();
        let seed = e.seed();
        let narrow_seed = e.cast(seed, types.inputs[0].dtype);
        e.each_wanted(|e, input| {
            Some(match input {
                _ if types.outputs[0].elements() == 0 => return None,
                0 => {
                    let factors = [narrow_seed, e.node.inputs[1]];
                    Self(self.0.transposed()).emit(e, factors, &types.inputs[0])
                }
                1 => self.weight_gradient(e, &types, narrow_seed),
                _ => {
                    let others: Vec<_> =
                        (0..types.outputs[0].shape.len()).filter(|&axis| axis != 1).collect();
                    let sums = e.reduce(Operation::Sum, seed, &others);
                    e.conform(sums, &types.inputs[2])
                }
            })
        })
    }

    /// The input's regions are followed through the windows.
    fn links(&self, types: &Types, input: usize, _: usize) -> Links {
        let mut links = vec![None; types.inputs[input].shape.len()];
        match input {
            0 => links[0] = Some(0),
            1 if self.is_transposed() && self.channels(types)[0] == 1 => links[1] = Some(1),
            1 if self.is_transposed() => {}
            _ => links[0] = Some(1),
        }
        links
    }

    fn forward(&self, types: &Types, input: usize, output: usize, region: &Region) -> Vec<Region> {
        if input > 0 {
            return types.linked_forward(&self.links(types, input, output), input, output, region);
        }
        let [_, from, to] = self.channels(types);
        let slides: Vec<_> = self.slides(types).iter().map(Slide::transposed).collect();
        reach(&slides, region, same_groups(&region.0[1], from, to))
    }

    fn backward(&self, types: &Types, input: usize, output: usize, region: &Region) -> Vec<Region> {
        if input > 0 {
            return types.linked_backward(&self.links(types, input, output), input, output, region);
        }
        let [_, from, to] = self.channels(types);
        reach(&self.slides(types), region, same_groups(&region.0[1], to, from))
    }

    fn pins_axis(&self, axis: usize) -> bool {
        axis > 0
    }

    fn layout(&self, builder: &mut Builder, types: &Types, input: usize) -> Option<View> {
        let convolution = self.for_planner(types).filter(|_| input < 2)?;
        let x = builder.first_operand.clone().filter(|x| *x.ty() == types.inputs[0]);
        convolution::operand(builder, &convolution, x.as_ref(), input, &types.inputs[input])
    }

    fn arithmetic(&self) -> Arithmetic {
        Arithmetic::Product
    }
}
