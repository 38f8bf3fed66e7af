//! Gives products FP8 factors. Each is multiplied by a power of two first, so that its largest
//! value comes just within FP8's range.
//!
//! A weight's power follows from the weight. An activation's is a constant that a calibration run fills in.

use crate::graph::{Graph, Node, ValueId};
use crate::library::Function;
use crate::numeric::lanes::Lane;
use crate::numeric::rounding::{Minifloat, widen_half};
use crate::numeric::{Array, Buffer, DType, Overflow, TensorType, Weight};
use crate::ops::elementwise::Elementwise;
use crate::ops::fused::FusedProduct;
use crate::prelude::*;
use hashbrown::HashMap;

/// A convolution with fewer input channels in a group leaves most of the matrix unit idle in any type.
const LEAST_CHANNELS: usize = 8;

/// The power of two that brings the largest finite magnitude of some floats just within an FP8 type.
pub fn fp8_scale(values: &Array, dtype: DType) -> Array {
    let magnitudes = f32::loaded(values.dtype(), values.bytes()).into_iter().map(f32::abs);
    let largest = magnitudes.filter(|x| x.is_finite()).fold(0.0, f32::max);
    let room = Minifloat::of(dtype).largest() / f64::from(largest);
    let power = if largest > 0.0 { libm::ilogb(room).clamp(-32, 31) } else { 0 };
    Array::scalar(DType::I32, i64::from(power))
}

pub fn convert_to_fp8(graph: &mut Graph) {
    let mut narrowed = HashMap::<(ValueId, DType), [ValueId; 2]>::new();
    for mut node in core::mem::take(&mut graph.nodes) {
        match product(graph, &node) {
            Ok(Some(mut product)) => {
                // Gradients span a wider range.
                let dtype = if node.is_gradient { DType::F8E5M2 } else { DType::F8E4M3 };
                for factor in 0..2 {
                    let id = node.inputs[factor];
                    let made = narrowed.entry((id, dtype));
                    let [values, scale] = *made.or_insert_with(|| narrow(graph, &node, id, dtype));
                    node.inputs[factor] = values;
                    node.inputs.push(scale);
                }
                product.is_scaled = true;
                node.op = Arc::new(product);
                let reason = format!(
                    "Its factors are {dtype}, each scaled by a power of two. The matrix unit sums those in float16."
                );
                graph.note(&node, "FP8", reason);
            }
            Ok(None) => {}
            Err(obstacle) => graph.note(&node, "FP8", format!("It takes no FP8: {obstacle}.")),
        }
        graph.nodes.push(node);
    }
}

/// Nothing, for a node that multiplies nothing.
fn product(graph: &Graph, node: &Node) -> Result<Option<FusedProduct>, &'static str> {
    if node.op.as_control().is_some() && node.op.is_weighty() {
        return Err("the products within a loop or branch are not calibrated");
    }
    if node.op.planner() != Some(crate::graph::Planner::Product) {
        return Ok(None);
    }
    if graph.ty(node.inputs[0]).dtype != DType::F16 {
        return Err("its factors are not float16");
    }
    let product = FusedProduct::like(graph, node).ok_or("it is no plain product")?;
    let weights = graph.ty(node.inputs[1]).shape;
    match &product.convolution {
        Some(conv) if weights[usize::from(!conv.is_transposed())] < LEAST_CHANNELS => {
            Err("it has too few input channels to gain by it")
        }
        _ => Ok(Some(product)),
    }
}

/// The FP8 form of a float16 value, and its scale.
fn narrow(graph: &mut Graph, reader: &Node, id: ValueId, dtype: DType) -> [ValueId; 2] {
    const SUFFIX: &str = "/fp8";
    let name = format!("{}{SUFFIX}", graph[id].name);
    let scale_name = format!("{name}/scale");
    let ty = TensorType::new(dtype, graph.ty(id).shape);
    if let Some(weight) = graph[id].constant.clone() {
        let scalar = TensorType::new(DType::I32, []);
        let find = move |halves: &[Array]| Ok(fp8_scale(&halves[0], dtype));
        let scale = Weight::derived(scalar, vec![weight.clone()], false, find);
        let encode = move |halves: &[Array]| scaled_to_fp8(&halves[0], dtype);
        let values = graph.add_form(id, SUFFIX, (&ty).into());
        graph[values].constant = Some(Weight::derived(ty, vec![weight], false, encode));
        return [values, graph.add_constant(scale_name, scale)];
    }
    let scale = graph.add_constant(scale_name, Array::scalar(DType::I32, 0_i64));
    graph[scale].is_calibrated = true;
    let values = graph.add_form(id, SUFFIX, (&ty).into());
    let op = Arc::new(Elementwise(Function::Pow2Scale));
    let cast = Node::new(name, "Pow2ScaleThenCast", op, vec![id, scale], vec![values]);
    graph.nodes.push(Node { is_gradient: reader.is_gradient, ..cast.stemming_from(Some(reader)) });
    [values, scale]
}

fn scaled_to_fp8(halves: &Array, dtype: DType) -> Result<Array> {
    let factor = libm::exp2(fp8_scale(halves, dtype).get(0).real());
    let format = Minifloat::of(dtype);
    // There are far fewer float16 codes than weights.
    let mut codes = vec![None; 1 << 16];
    let mut data = Buffer::try_zeroed(halves.len())?;
    for (code, &bits) in data.iter_mut().zip(bytemuck::cast_slice::<u8, u16>(halves.bytes())) {
        let encode = || format.encode(f64::from(widen_half(bits)) * factor, Overflow::Nan) as u8;
        *code = *codes[usize::from(bits)].get_or_insert_with(encode);
    }
    Array::new(TensorType::new(dtype, halves.shape()), data)
}
