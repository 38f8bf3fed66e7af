//! A plan's headline, steps and reasons.

use super::owner::owner;
use super::scene::Scene;
use crate::answer::{Headline, LoopRow, Owner, Reason, SlotRow, StepRow, Summary};
use std::collections::{BTreeMap, BTreeSet};
use tilescope::report::Rates;
use tilescope_core::diagnostic::counted;
use tilescope_core::graph::{Node, Note};
use tilescope_core::session::Compiled;
use tilescope_core::sorting::CompactSort;
use tilescope_core::tiles::{Action, Loop, Slot, Tally, Timeline};

const MOST_WITH_FOLDING_TOLD: usize = 100;
const MOST_SLOTS: usize = 50_000;

pub fn headline(compiled: &Compiled, tally: &Tally) -> Headline {
    let plan = &compiled.plan;
    let target = plan.target;
    let tile = plan.memory.fullest_tile();
    let timeline = Timeline::new(plan, tally);
    let rates = Rates::new(compiled, &timeline);
    let ipus = if target.ipus() > 1 { format!("{} × ", target.ipus()) } else { String::new() };
    Headline {
        machine: format!(
            "{}, {ipus}{}",
            target.chip().name,
            counted(target.tiles_per_ipu() as usize, "tile")
        ),
        ipus: target.ipus(),
        tile_count: target.tiles(),
        real_tiles: (!target.exists()).then_some(target.chip().tiles),
        fits: plan.fits(),
        fullest_tile: tile,
        needed_bytes: plan.memory.needed(tile),
        bytes_per_tile: target.chip().bytes_per_tile,
        cycles: timeline.cycles.total(),
        seconds: timeline.seconds(),
        latency_seconds: rates.latency_seconds,
        samples_per_second: rates.samples_per_second,
        idleness: rates.note.map(String::from),
        is_assumed: tally.is_assumed,
        is_cut_short: false,
        exchanged_bytes: timeline.exchanged_bytes,
    }
}

/// Like slots that touch are joined.
fn slots(timeline: &Timeline) -> Vec<SlotRow> {
    let mut rows = Vec::<SlotRow>::new();
    let mut last_of = BTreeMap::<u32, usize>::new();
    for Slot { ipu, start, cycles, work, is_on_links, .. } in timeline.slots() {
        let goes_on = |last: &&mut SlotRow| {
            (last.start.saturating_add(last.cycles), last.work, last.is_on_links)
                == (start, work, is_on_links)
        };
        if let Some(last) = last_of.get(&ipu).map(|&last| &mut rows[last]).filter(goes_on) {
            last.cycles = last.cycles.saturating_add(cycles);
        } else if rows.len() == MOST_SLOTS {
            break;
        } else {
            last_of.insert(ipu, rows.len());
            rows.push(SlotRow { ipu, start, cycles, work, is_on_links });
        }
    }
    rows
}

fn loop_row(scene: &Scene, found: &Loop) -> LoopRow {
    let graph = &scene.compiled.graph;
    let plan = &scene.compiled.plan;
    let owner = plan.steps[found.test].owner;
    let node = &graph.nodes[owner];
    let outputs =
        graph.outputs.iter().filter(|(_, id)| node.outputs.contains(id)).map(|(name, _)| name);
    let end = node.blocks.last().map_or(owner, |body| body.nodes.end);
    let made = graph.nodes[owner..end].iter().skip(1).flat_map(|inner| &inner.outputs);
    let blocks = graph.nodes[owner..end].iter().flat_map(|own| &own.blocks);
    let carried = blocks.flat_map(|block| &block.parameters).map(|(id, _)| id);
    LoopRow {
        within: made.chain(carried).map(|&id| graph[id].name.clone()).collect(),
        name: node.name.clone(),
        steps: found.begin.index()..found.again.index() + 1,
        depth: scene.loops.iter().filter(|outer| outer.holds(found.begin)).count(),
        trips: scene.tally.trips(found),
        is_assumed: scene.tally.is_assumed,
        cycles: scene.log.cycles.get(&found.again).cloned().unwrap_or_default(),
        results: outputs.chain(node.outputs.iter().map(|&id| &graph[id].name)).cloned().collect(),
    }
}

pub fn summarise(scene: &Scene) -> Summary {
    let Compiled { graph, plan, .. } = &scene.compiled;
    let model = &scene.document.model;
    let timeline = Timeline::new(plan, &scene.tally);
    let steps = plan.steps.iter_enumerated().map(|(index, step)| {
        let cost = &plan.costs[index];
        let node = &graph.nodes[step.owner];
        StepRow {
            name: step.action.name().into(),
            owner: owner(node, model),
            tensor: graph.name_of_result(node).into(),
            start: timeline.spans[index].start,
            runs: timeline.spans[index].runs,
            sync: cost.cycles.sync,
            exchange: cost.cycles.exchange,
            compute: timeline.once(index).compute,
            upstream_compute: cost.upstream_cycles,
            exchanged_bytes: cost.exchanged_bytes,
            vertices: if let Action::Execute(set) = &step.action {
                set.vertices().len()
            } else {
                0
            },
            fullest_bytes: plan.memory.fullest_by_step[index],
        }
    });
    // A script or an exported model has many small ops, and that they fold away is not worth a line each.
    let is_large = model.script.is_some() || model.graph.nodes.len() > MOST_WITH_FOLDING_TOLD;
    let is_telling = |note: &&Note| {
        (note.origin.is_some() || model.script.is_some())
            && !(is_large && matches!(note.topic, "folded" | "removed"))
    };
    let notes = graph.notes.iter().filter(is_telling).map(|note| {
        let origin =
            note.origin.map_or(note.op.as_str(), |origin| model.graph.nodes[origin].display_name());
        let scope = note.origin.map_or("", |origin| model.graph.nodes[origin].scope());
        let owner = Owner {
            name: note.op.clone(),
            origin: origin.into(),
            op_type: note.op_type.clone(),
            scope: scope.into(),
        };
        (
            note.origin,
            Reason {
                owner,
                choice_name: String::new(),
                topic: note.topic.into(),
                text: note.reason.clone(),
                choices: Vec::new(),
            },
        )
    });
    let choices = plan.decisions.iter().filter_map(|choice| {
        let node = &graph.nodes[choice.owner?];
        Some((
            node.origin,
            Reason {
                owner: owner(node, model),
                choice_name: node.choice_name().into(),
                topic: choice.topic.into(),
                text: choice.reason.clone(),
                choices: choice.choices.iter().map(Into::into).collect(),
            },
        ))
    });
    let mut reasons: Vec<_> = notes.chain(choices).collect();
    reasons.compact_sort_by_key(|&(origin, _)| (origin.is_none(), origin));

    let made = |node: &Node| {
        node.outputs
            .iter()
            .chain(node.blocks.last().iter().flat_map(|body| &body.parameters).map(|(id, _)| id))
            .copied()
            .collect::<Vec<_>>()
    };
    let computed = graph
        .nodes
        .iter()
        .flat_map(made)
        .filter(|&id| scene.compiled.view(id).is_some())
        .chain(graph.inputs.iter().copied());
    let is_listed = |&id: &_| {
        graph[id].constant.is_some()
            && ((!is_large && scene.can_run()) || scene.compiled.view(id).is_some())
    };
    let others = computed.chain(graph.ids().filter(is_listed)).map(|id| &graph[id].name);
    let mut seen = BTreeSet::new();
    let mut printed: Vec<_> = scene
        .tally
        .log
        .printed
        .iter()
        .map(|own| (own.tile, own.worker as u32, own.text.clone()))
        .collect();
    printed.compact_sort_by_key(|own| own.0);
    Summary {
        printed,
        lines: scene.document.codelets.lines(&scene.tally),
        headline: Headline {
            is_cut_short: scene.fault.is_some(),
            ..headline(&scene.compiled, &scene.tally)
        },
        loops: scene.loops.iter().map(|found| loop_row(scene, found)).collect(),
        ops: graph
            .nodes
            .iter()
            .map(|node| (owner(node, model), graph.name_of_result(node).into()))
            .collect(),
        steps: steps.collect(),
        costs: super::costs::rows(graph, model, &timeline),
        step_cycles: timeline.step_cycles(),
        slots: if plan.target.ipus() > 1 { slots(&timeline) } else { Vec::new() },
        lack: scene.document.lack.clone(),
        phases: [timeline.cycles.sync, timeline.cycles.exchange, timeline.cycles.compute],
        host_seconds: timeline.host_transfers().iter().map(|transfer| transfer.seconds).sum(),
        reasons: reasons.into_iter().map(|(_, reason)| reason).collect(),
        tensors: graph
            .outputs
            .iter()
            .map(|(name, _)| name)
            .chain(others)
            .filter(|name| seen.insert(*name))
            .cloned()
            .collect(),
        seeds: graph.inputs[graph.inputs.len() - graph.seeds..]
            .iter()
            .map(|&id| graph[id].name.clone())
            .collect(),
    }
}
