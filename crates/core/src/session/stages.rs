//! Gives each node of a pipeline its stage and its IPU, as a model's own attributes might.

use super::balance::{Layer, balanced};
use super::placement::{WEIGHTS_SHARE, hinted_ipus, holdings};
use super::{Compiled, Options};
use crate::diagnostic::{byte_size, counted};
use crate::graph::Graph;
use crate::passes;
use crate::prelude::*;
use crate::tiles::{Memo, Timeline};
use alloc::collections::BTreeSet;

pub fn assign(graph: &mut Graph, options: &Options) -> Result<()> {
    let ipus = options.stages()?;
    match hinted_ipus(graph) {
        Some(asked) if asked <= ipus => obey_hints(graph),
        _ => balance(graph, options, ipus)?,
    }
    Ok(())
}

/// A node with no attributes goes with the one before it. Stages are numbered without gaps.
fn obey_hints(graph: &mut Graph) {
    for node in &mut graph.nodes {
        let hints = &mut node.hints;
        hints.ipu = hints.ipu.or(hints.pipeline_stage);
        hints.pipeline_stage = hints.pipeline_stage.or(hints.ipu);
    }
    passes::pipeline::settle_stages(graph);
    let stages: BTreeSet<_> = graph.nodes.iter().map(|node| node.hints.pipeline_stage).collect();
    for node in &mut graph.nodes {
        node.hints.pipeline_stage = Some(stages.range(..node.hints.pipeline_stage).count() as u32);
    }
}

/// By the cycles of each layer in a plan for one IPU, within what an IPU can hold.
fn balance(graph: &mut Graph, options: &Options, ipus: u32) -> Result<()> {
    for node in &mut graph.nodes {
        (node.hints.ipu, node.hints.pipeline_stage) = (None, None);
    }
    let parts = u64::from(options.tensor_parallel);
    let held = holdings(graph).into_iter();
    let mut layers: Vec<_> = held.map(|own| Layer { cost: 0, bytes: own.bytes / parts }).collect();
    if ipus > 1 {
        add_cycles(&mut layers, graph, options)?;
    }
    // A gradient takes as much room again as its weight.
    let share = WEIGHTS_SHARE / if options.gradients { 3.0 } else { 1.0 };
    let room = (options.target.bytes_per_ipu() as f64 * share) as u64;
    let by_bytes = || {
        let layers: Vec<_> = layers.iter().map(|own| Layer { cost: own.bytes, ..*own }).collect();
        balanced(&layers, ipus as usize, u64::MAX)
    };
    let stages = balanced(&layers, ipus as usize, room).or_else(by_bytes).unwrap_or_default();
    let all_cycles = layers.iter().map(|layer| layer.cost).sum::<u64>().max(1);
    let mut last = None;
    for index in graph.nodes.keys() {
        let layer = graph.nodes[index].layer.unwrap_or(0);
        let stage = stages.partition_point(|stage| stage.end <= layer);
        let hints = &mut graph.nodes[index].hints;
        (hints.ipu, hints.pipeline_stage) = (Some(stage as u32), Some(stage as u32));
        if ipus > 1 && last.replace(stage) != Some(stage) {
            let own = &layers[stages[stage].clone()];
            let reason = format!(
                "It starts stage {stage}: {}, with {}% of the cycles and {} of weights on each IPU.",
                counted(own.len(), "layer"),
                100 * own.iter().map(|layer| layer.cost).sum::<u64>() / all_cycles,
                byte_size(own.iter().map(|layer| layer.bytes).sum()),
            );
            graph.note(&graph.nodes[index].clone(), "placement", reason);
        }
    }
    Ok(())
}

fn add_cycles(layers: &mut [Layer], graph: &Graph, options: &Options) -> Result<()> {
    let mut alone = graph.clone();
    passes::in_every_graph(&mut alone, &passes::split_outputs);
    passes::in_every_graph(&mut alone, &passes::fuse_products);
    passes::in_every_graph(&mut alone, &passes::place_in_place);
    let target = options.target.resized(1, options.target.tiles_per_ipu())?;
    let choices = Default::default();
    let options = Options {
        target,
        choices,
        pipeline: 1,
        replicas: 1,
        tensor_parallel: 1,
        ..options.clone()
    };
    alone.parallelism = Default::default();
    let Compiled { graph, plan, .. } =
        Compiled::as_chosen(alone.flattened(), &options, &Memo::default())?;
    let tally = plan.assumed_tally();
    for (owner, cost) in Timeline::new(&plan, &tally).by_op() {
        let mut around =
            core::iter::successors(graph.nodes.get(owner), |node| graph.nodes.get(node.parent?));
        if let Some(layer) = around.find_map(|node| node.layer) {
            layers[layer].cost = layers[layer].cost.saturating_add(cost.cycles).min(u64::MAX >> 20);
        }
    }
    Ok(())
}
