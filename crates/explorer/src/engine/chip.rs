//! The tiles, for the selected step or op.

use super::owner::owner;
use super::scene::Scene;
use super::tensor_pane::{Lit, shown_tensor};
use super::tile::tile_view;
use crate::answer::ChipView;
use crate::ask::Focus;
use std::collections::BTreeSet;
use tilescope_core::graph::ValueId;
use tilescope_core::sorting::CompactSort;
use tilescope_core::tiles::{NodeId, Plan, StepId, Timeline, VariableId};

const MOST_TRANSFERS: usize = 500;

/// For each tile: the most that it holds in any one of some steps, of some variables and in buffers.
fn peak_by_tile(
    plan: &Plan,
    is_counted: impl Fn(VariableId) -> bool,
    steps: &[StepId],
) -> Vec<u64> {
    let lives = plan.memory.lives.iter().filter(|(id, _)| is_counted(*id));
    let mut lives: Vec<_> = lives.map(|(id, life)| (id, life, false)).collect();
    let mut held = vec![0; plan.target.tiles() as usize];
    let mut peak = held.clone();
    for step in steps {
        for (id, life, is_live) in lives.iter_mut().filter(|own| own.1.contains(step) != own.2) {
            *is_live = life.contains(step);
            let variable = &plan.variables[id.index()];
            for part in variable.mapping.intervals() {
                let bytes = (part.range().len() * variable.dtype.size()) as u64;
                let own = &mut held[part.tile as usize];
                *own = if *is_live { *own + bytes } else { *own - bytes };
            }
        }
        let mut now = held.clone();
        for load in plan.costs.get(*step).iter().flat_map(|cost| &cost.loads) {
            now[load.tile as usize] += load.buffer_bytes;
        }
        peak.iter_mut().zip(now).for_each(|(peak, now)| *peak = now.max(*peak));
    }
    peak
}

/// The tiles that hold what the selection reaches of a value.
fn holders(scene: &Scene, reached: &Lit, id: ValueId) -> BTreeSet<u32> {
    let mut tiles = BTreeSet::new();
    let Some((view, regions)) = scene.compiled.view(id).zip(reached.get(&id)) else { return tiles };
    for part in regions.iter().map(|region| view.crop(&region.0)) {
        let all = 0..part.len();
        part.count_by_tile(&[all], &scene.compiled.plan.variables, |tile, _| tiles.extend([tile]));
    }
    tiles
}

pub fn view(scene: &Scene, focus: &Focus, reached: &Lit) -> ChipView {
    let graph = &scene.compiled.graph;
    let plan = &*scene.compiled.plan;
    let step = focus.step.filter(|&step| step < plan.steps.len()).map(StepId::from);
    let is_selected = |&node: &NodeId| {
        focus.op.as_ref().is_some_and(|op| owner(&graph.nodes[node], &scene.document.model).is(op))
    };
    let nodes: Vec<_> = graph.nodes.keys().filter(is_selected).collect();
    let (scope, steps, memory): (_, Vec<_>, _) = match (step, &focus.op) {
        (Some(step), _) => {
            (format!("step {}", step + 1), vec![step], peak_by_tile(plan, |_| true, &[step]))
        }
        (None, Some(op)) if !nodes.is_empty() => {
            let steps: BTreeSet<_> = nodes
                .iter()
                .flat_map(|&node| StepId::each(scene.compiled.steps[node].clone()))
                .collect();
            let steps = Vec::from_iter(steps);
            let results = nodes
                .iter()
                .flat_map(|&node| &graph.nodes[node].outputs)
                .filter_map(|&id| scene.compiled.view(id));
            let views =
                steps.iter().flat_map(|&step| plan.steps[step].action.views()).chain(results);
            let used: BTreeSet<_> =
                views.flat_map(|view| view.blocks()).map(|block| block.variable).collect();
            // A view has no steps, so it is looked at in the step that completes what it shows.
            let ready = graph.nodes[nodes[0]].outputs.iter().map(|&id| scene.compiled.ready(id));
            let moment = [ready.max().and_then(StepId::previous).unwrap_or_default()];
            let moments = if steps.is_empty() { &moment[..] } else { &steps };
            let memory = peak_by_tile(plan, |id| used.contains(&id), moments);
            (format!("op {op}"), steps, memory)
        }
        _ => (
            "whole program".into(),
            plan.steps.keys().collect(),
            (0..plan.target.tiles()).map(|tile| plan.memory.needed(tile)).collect(),
        ),
    };
    let timeline = Timeline::new(plan, &scene.tally);
    let costs = match step {
        Some(step) => timeline.by_tile_for([(step, 1)]),
        None => timeline.by_tile(steps.iter().copied()),
    };
    let (cycles, traffic) = costs.iter().map(|cost| (cost.compute_cycles, cost.received)).unzip();

    let shown = shown_tensor(scene, focus);
    let lit =
        shown.iter().flat_map(|&(_, id)| holders(scene, reached, id)).collect::<BTreeSet<_>>();
    let selected =
        shown.filter(|(name, _)| focus.selection.as_ref().is_some_and(|own| own.tensor == *name));
    let operand =
        selected.and_then(|(_, id)| graph.nodes[scene.producers[id.index()]?].inputs.first());
    let senders = operand
        .map(|&id| (graph[id].name.clone(), Vec::from_iter(&holders(scene, reached, id) - &lit)));
    let tile = focus.tile.filter(|&tile| tile < plan.target.tiles());
    let mut transfers = step.map(|step| plan.transfers(step)).unwrap_or_default();
    transfers
        .retain(|transfer| tile.is_none_or(|tile| tile == transfer.from || tile == transfer.to));
    transfers.compact_sort_by_key(|transfer| std::cmp::Reverse(transfer.bytes));
    ChipView {
        scope,
        counts_overhead: step.is_none() && nodes.is_empty(),
        tiles_per_ipu: plan.target.tiles_per_ipu(),
        bytes_per_tile: plan.target.chip().bytes_per_tile,
        memory,
        full_cache_bytes: None,
        cycles,
        traffic,
        lit: lit.into_iter().collect(),
        senders: senders.filter(|(_, tiles)| !tiles.is_empty()),
        transfer_count: transfers.len(),
        transfers: transfers
            .iter()
            .take(MOST_TRANSFERS)
            .map(|transfer| (transfer.from, transfer.to, transfer.bytes))
            .collect(),
        tile: tile.map(|tile| tile_view(plan, &scene.tally, tile, step, &steps)),
    }
}
