//! Folds a batch norm with fixed statistics into the convolution before it.
//!
//! The norm scales and shifts each channel, which new weights and a new bias can do as well.

use crate::graph::{Graph, Node, ValueId};
use crate::numeric::{Array, Weight};
use crate::ops::batch_norm::BatchNorm;
use crate::ops::composite::Defined;
use crate::ops::window::convolution::Conv;
use crate::prelude::*;

pub fn fold_norms(graph: &mut Graph) {
    let consumers = graph.consumers();
    let producers = graph.producers();
    let mut is_folded = ByNode::from(vec![false; graph.nodes.len()]);
    for (index, is_folded) in is_folded.iter_mut_enumerated() {
        let norm = graph.nodes[index].clone();
        let Some(Defined(BatchNorm { epsilon, training: false, .. })) = norm.op_as() else {
            continue;
        };
        let between = norm.inputs[0];
        let is_private = consumers[between.index()].len() == 1
            && graph.outputs.iter().all(|&(_, id)| id != between);
        let Some(before) = producers[between.index()].filter(|_| is_private) else { continue };
        let mut conv = graph.nodes[before].clone();
        let Some([weights, bias]) = folded(graph, &conv, &norm, f64::from(*epsilon)) else {
            continue;
        };
        conv.inputs.truncate(1);
        conv.inputs.push(graph.add_constant(format!("{}/weights", conv.name), weights));
        conv.inputs.push(graph.add_constant(format!("{}/bias", conv.name), bias));
        conv.outputs.clone_from(&norm.outputs);
        conv.keeps_float |= norm.keeps_float;
        let reason = format!(
            "Its statistics are fixed, so it becomes part of the weights and bias of `{}`.",
            conv.name
        );
        graph.note(&norm, "fused", reason);
        graph.nodes[before] = conv;
        *is_folded = true;
    }
    let mut is_folded = is_folded.into_iter();
    graph.nodes.retain(|_| is_folded.next() == Some(false));
}

/// The new weights and bias, which are made only when they are read.
fn folded(graph: &Graph, conv: &Node, norm: &Node, epsilon: f64) -> Option<[Weight; 2]> {
    let is_transposed = conv.op_as::<Conv>()?.is_transposed();
    let constants = |ids: &[ValueId]| {
        ids.iter().map(|&id| graph[id].constant.clone()).collect::<Option<Vec<_>>>()
    };
    let own = constants(&conv.inputs[1..])?;
    let parameters = constants(&norm.inputs[1..])?;
    let channels = graph.ty(conv.outputs[0]).shape[1];
    let ty = own[0].ty().clone();
    // Float16 might not hold the scaled weights, though it holds the result.
    if parameters[0].ty().shape != [channels] || ty.dtype.size() < 4 || ty.elements() == 0 {
        return None;
    }
    // The sources are the norm's scale, bias, mean and variance, and then one of the convolution's own.
    let gain = move |sources: &[Array], channel: usize| {
        sources[0].get(channel).real() / libm::sqrt(sources[3].get(channel).real() + epsilon)
    };
    let weights =
        Weight::derived(ty.clone(), [&parameters, &own[..1]].concat(), false, move |sources| {
            let shape = sources[4].shape();
            let mut values = sources[4].reals();
            for (pair, kernel) in values.chunks_mut(shape[2..].iter().product()).enumerate() {
                let group = pair / shape[1] * (channels / shape[1]) / shape[0];
                let gain = gain(
                    sources,
                    if is_transposed {
                        group * shape[1] + pair % shape[1]
                    } else {
                        pair / shape[1]
                    },
                );
                kernel.iter_mut().for_each(|weight| *weight *= gain);
            }
            Ok(Array::from_numbers(sources[4].ty().clone(), values))
        });
    let bias_ty = crate::numeric::TensorType::new(ty.dtype, [channels]);
    let bias = Weight::derived(
        bias_ty.clone(),
        [&parameters, &own[1..]].concat(),
        false,
        move |sources| {
            let shifted = |channel| {
                let centred = sources.get(4).map_or(0.0, |bias| bias.get(channel).real())
                    - sources[2].get(channel).real();
                centred * gain(sources, channel) + sources[1].get(channel).real()
            };
            Ok(Array::from_numbers(bias_ty.clone(), (0..channels).map(shifted)))
        },
    );
    Some([weights, bias])
}
