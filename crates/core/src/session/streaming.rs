//! Micro-batches on the host: it cuts the given values, and joins the results.

use super::{Inputs, Options};
use crate::graph::model::{Declaration, Model};
use crate::graph::{Dim, Graph, ValueId};
use crate::numeric::{Array, TensorType};
use crate::ops::collective::part_of;
use crate::passes::pipeline::varying;
use crate::prelude::*;
use crate::tiles::View;

fn leading(input: &Declaration) -> Option<&Dim> {
    input.fact.shape.as_ref()?.first()
}

/// The inputs that a run is given, without any weights.
fn data_inputs<'a>(model: &'a Model, options: &Options) -> Vec<&'a Declaration> {
    let stored: hashbrown::HashSet<_> = model.graph.constants.iter().map(|own| &own.name).collect();
    let is_data =
        |input: &&Declaration| !stored.contains(&input.name) && !options.is_weight(&input.name);
    model.graph.inputs.iter().filter(is_data).collect()
}

/// The names of the inputs that differ between micro-batches: the first, those whose leading axis
/// has the same symbolic name, and those whose values hold as many times their declared size.
pub fn streamed_inputs<'a>(model: &'a Model, options: &Options, inputs: &Inputs) -> Vec<&'a str> {
    let data = if options.pipeline > 1 { data_inputs(model, options) } else { Vec::new() };
    let batch = data.first().and_then(|first| leading(first)?.as_symbol());
    let holds_all = |input: &Declaration| {
        let given = *inputs.get(&input.name)?.shape().first()?;
        Some(
            given > 0
                && (leading(input)?.known()? as usize).checked_mul(options.pipeline) == Some(given),
        )
    };
    let is_streamed = |&(index, input): &(usize, &&Declaration)| {
        let has_batch = batch.is_some() && leading(input).and_then(Dim::as_symbol) == batch;
        index == 0 || has_batch || holds_all(input) == Some(true)
    };
    data.iter().enumerate().filter(is_streamed).map(|(_, input)| input.name.as_str()).collect()
}

/// The values, with only the first micro-batch of those that hold all.
pub(super) fn first_micro_batch(
    model: &Model,
    options: &Options,
    inputs: &Inputs,
) -> Result<Inputs> {
    let count = options.pipeline;
    let mut first = inputs.clone();
    for name in streamed_inputs(model, options, inputs) {
        let Some(values) = first.get_mut(name) else { continue };
        let declared = model.graph.inputs.iter().find(|input| input.name == name);
        let each = declared.and_then(|input| leading(input)?.known());
        let holds_all = |&given: &usize| match each {
            Some(each) => (each as usize).checked_mul(count) == Some(given),
            None => given.is_multiple_of(count),
        };
        ensure!(
            values.shape().first().is_some_and(holds_all),
            "the value of `{name}` is {}, but its first axis must hold all {count} micro-batches{}",
            values.ty(),
            each.map_or(String::new(), |each| format!(" of {each}"))
        );
        *values = part_of(values, 0, 0, count);
    }
    Ok(first)
}

/// For each output: the axis that its declaration names as the batch, or else the first.
pub(super) fn batch_axes(model: &Model, options: &Options) -> Vec<usize> {
    let batch = data_inputs(model, options).first().and_then(|first| leading(first)?.as_symbol());
    let axis = |output: &Declaration| {
        output
            .fact
            .shape
            .as_ref()?
            .iter()
            .position(|dim| batch.is_some() && dim.as_symbol() == batch)
    };
    model.graph.outputs.iter().map(|output| axis(output).unwrap_or(0)).collect()
}

/// Notes how each output's micro-batches are joined, and cuts the seed of its gradient likewise.
pub(super) fn mark_outputs(graph: &mut Graph, batch_axes: &[usize]) {
    let is_varying = varying(graph);
    let axis = |(output, (_, id)): (usize, &(String, ValueId))| {
        let declared =
            batch_axes.get(output).copied().filter(|&axis| axis < graph.ty(*id).shape.len());
        is_varying[id.index()].then_some(declared.unwrap_or(0))
    };
    let axes: Vec<_> = graph.outputs.iter().enumerate().map(axis).collect();
    let floats =
        graph.outputs.iter().zip(&axes).filter(|((_, id), _)| graph.ty(*id).dtype.is_float());
    let seeds = graph.inputs[graph.inputs.len() - graph.seeds..].iter();
    let seeded: Vec<_> = seeds.zip(floats).map(|(&seed, (_, &axis))| (seed, axis)).collect();
    seeded.into_iter().for_each(|(seed, axis)| graph[seed].streamed = axis);
    graph.parallelism.output_axes = axes;
}

/// The type of the value that is given for an input. A scalar that is streamed comes as a vector.
pub(super) fn given_type(graph: &Graph, id: ValueId) -> TensorType {
    let mut ty = graph.ty(id);
    if let Some(axis) = graph[id].streamed {
        ty.shape.resize(ty.shape.len().max(1), 1);
        ty.shape[axis] = ty.shape[axis].saturating_mul(graph.parallelism.micro_batches);
    }
    ty
}

/// One micro-batch's share of the values that are given for a graph's inputs.
pub(super) fn micro_batch(graph: &Graph, given: &[Array], index: usize) -> Result<Vec<Array>> {
    let count = graph.parallelism.micro_batches;
    let share = |(input, (&id, values)): (usize, (&ValueId, &Array))| match graph[id].streamed {
        Some(axis) => part_of(values, axis, index, count).reinterpret(graph.ty(id)),
        // An output that all micro-batches share is seeded once.
        None if index > 0 && input + graph.seeds >= graph.inputs.len() => {
            Ok(Array::from_numbers(graph.ty(id), [0.0; 0]))
        }
        None => Ok(values.clone()),
    };
    graph.inputs.iter().zip(given).enumerate().map(share).collect()
}

/// One output of each micro-batch, joined along an axis. Scalars make a vector.
pub(super) fn joined(parts: &[Array], axis: usize) -> Result<Array> {
    let mut ty = parts[0].ty().clone();
    ty.shape.resize(ty.shape.len().max(1), 1);
    let each = ty.shape.clone();
    ty.shape[axis] = ty.shape[axis].saturating_mul(parts.len());
    ty.checked()?;
    let shaped = |views: &[View]| views.iter().map(|view| view.reshape(&each)).collect::<Vec<_>>();
    Ok(View::of_arrays(parts, |views| View::concat(&shaped(views), axis)))
}
