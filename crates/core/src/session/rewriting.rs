//! From a model to the graph that is planned: the import, and the passes in their order.

use super::bind::{self, Bound};
use super::options::{Inputs, Options};
use super::{placement, stages, streaming};
use crate::diagnostic::Refusal;
use crate::graph::model::Model;
use crate::graph::{Across, Graph, Node, Registry, ValueId};
use crate::ops::fused::FusedProduct;
use crate::passes::{self, Verified, pipeline};
use crate::prelude::*;

/// Every shape that can be known, and every fault. Dimensions may stay symbolic.
pub fn infer_shapes(
    model: &Model,
    registry: &Registry,
    options: &Options,
    inputs: &Inputs,
) -> (Graph, Vec<Diagnostic>) {
    let (bound, graph) = Bound::import(model, registry, options, inputs);
    (graph.flattened(), bound.diagnostics)
}

/// The graph after all passes, and any warnings. Only a pipeline's depends on the target.
pub fn rewrite(
    model: &Model,
    registry: &Registry,
    options: &Options,
    inputs: &Inputs,
) -> Result<(Graph, Vec<Diagnostic>), Refusal> {
    rewrite_edited(model, registry, options, inputs, &|_| Ok(()))
}

/// [`rewrite`], with an edit to the graph before the passes.
pub(crate) fn rewrite_edited(
    model: &Model,
    registry: &Registry,
    options: &Options,
    inputs: &Inputs,
    edit: &dyn Fn(&mut Graph) -> Result<()>,
) -> Result<(Graph, Vec<Diagnostic>), Refusal> {
    options.check()?;
    let (bound, mut graph) = Bound::import(model, registry, options, inputs);
    let mut diagnostics = bound.diagnostics.clone();
    if bound.lacks_a_value() || !diagnostics.iter().any(Diagnostic::is_error) {
        diagnostics.splice(..0, bound.gaps());
    }
    if !diagnostics.iter().any(Diagnostic::is_error) {
        diagnostics.extend(bind::unknown_shape(model, &graph));
    }
    if diagnostics.iter().any(Diagnostic::is_error) {
        return Err(Refusal(diagnostics));
    }
    let batched = bound.batched(&graph, options);
    edit(&mut graph)?;
    let batch = batched.first().and_then(|&id| graph.ty(id).shape.first().copied());
    graph.parallelism.batch = batch.unwrap_or(1);
    graph.parallelism.micro_batches = options.pipeline;
    graph.parallelism.replicas = options.replicas;
    graph.parallelism.parts = options.tensor_parallel;
    graph.parallelism.hinted_ipus = placement::hinted_ipus(&graph);
    let graph = apply_passes(graph, options, &batched, &streaming::batch_axes(model, options))?;
    if options.recompute && !(options.gradients && options.pipeline > 1) {
        let missing = if options.gradients { "--pipeline" } else { "--grad" };
        diagnostics
            .push(Diagnostic::warning(format!("--recompute does nothing without {missing}")));
    }
    let is_scaled = |node: &Node| node.op_as::<FusedProduct>().is_some_and(|op| op.is_scaled);
    if options.fp8 && !graph.nodes.iter().any(is_scaled) {
        let warning =
            Diagnostic::warning("--fp8 changes nothing, as no product can take FP8 factors");
        diagnostics.push(warning.with_hint("they must be float16 first, as --half makes them"));
    }
    Ok((graph, diagnostics))
}

fn apply_passes(
    graph: Graph,
    options: &Options,
    batched: &[ValueId],
    batch_axes: &[usize],
) -> Result<Graph, Refusal> {
    let everywhere =
        |pass: fn(&mut Graph)| move |graph: &mut Graph| passes::in_every_graph(graph, &pass);
    let mut kept = passes::KeptInFloat::new(if options.half { &options.keep_float } else { &[] });
    let mut graph = Verified(graph);
    graph.apply("marking floats", |graph| kept.mark(graph))?;
    graph.apply("bypassing casts", everywhere(passes::bypass_casts))?;
    graph.apply("removing dead ops", everywhere(passes::remove_dead_ops))?;
    graph.apply("fusion", everywhere(passes::fuse))?;
    graph.apply("folding batch norms", everywhere(passes::fold_norms))?;
    graph.apply("finding layers", passes::find_layers)?;
    if options.half {
        graph.apply("marking fused floats", |graph| kept.mark(graph))?;
        kept.require_found()?;
        let settings =
            passes::HalfSettings { normce: options.normce, gradients: options.gradients };
        graph
            .apply("the conversion to float16", |graph| passes::convert_to_half(graph, settings))?;
    }
    if options.pipeline > 1 {
        graph.try_apply("finding stages", |graph| stages::assign(graph, options))?;
    }
    if options.shards > 1 {
        graph.try_apply("sharding", |graph| passes::shard(graph, batched, options.shards))?;
    }
    for (across, ranks) in
        [(Across::Parts, options.tensor_parallel), (Across::Replicas, options.replicas)]
    {
        if ranks > 1 {
            graph.try_apply("spreading ops", |graph| {
                passes::spread(graph, across, ranks as usize, batched)
            })?;
        }
    }
    if options.gradients {
        graph.try_apply("differentiation", passes::differentiate)?;
        graph.apply("placing gradients", |graph| drop(passes::settle_ranks(graph)))?;
    }
    if options.pipeline > 1 {
        graph.apply("pipelining", |graph| pipelined(graph, options, batch_axes))?;
    }
    graph.apply("splitting outputs", everywhere(passes::split_outputs))?;
    graph.apply("removing dead ops", everywhere(passes::remove_dead_ops))?;
    graph.apply("fusing products", everywhere(passes::fuse_products))?;
    if options.fp8 {
        graph.apply("the conversion to FP8", passes::convert_to_fp8)?;
    }
    if options.shards > 1 {
        graph.apply("ordering shards", passes::shard_by_shard)?;
    }
    if options.in_place {
        graph.apply("in-placing", everywhere(passes::place_in_place))?;
    }
    Ok(graph.0)
}

fn pipelined(graph: &mut Graph, options: &Options, batch_axes: &[usize]) {
    streaming::mark_outputs(graph, batch_axes);
    pipeline::settle_stages(graph);
    if !options.gradients {
        return;
    }
    passes::remove_dead_ops(graph);
    let inputs = &graph.inputs[..graph.inputs.len() - graph.seeds];
    let trained: Vec<_> = inputs.iter().filter(|&&id| graph.ty(id).dtype.is_float()).collect();
    let gradients = (graph.outputs.len() - trained.len()..).zip(trained);
    let shared = gradients.filter(|&(_, &id)| graph[id].streamed.is_none());
    let shared: Vec<_> = shared.map(|(output, _)| output).collect();
    pipeline::accumulate(graph, &shared);
    pipeline::recompute(graph, options.recompute);
    passes::remove_dead_ops(graph);
    pipeline::stash(graph);
    streaming::mark_outputs(graph, batch_axes);
}
