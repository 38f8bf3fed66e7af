//! A plan's headline, steps and reasons.

use crate::answer::{Headline, Owner, Reason, StepRow, Summary};
use std::collections::BTreeSet;
use tilescope::diagnostic::counted;
use tilescope::graph::Node;
use tilescope::graph::model::Model;
use tilescope::machine::{Action, Plan};
use tilescope::session::Compiled;

pub fn owner(node: &Node, model: &Model) -> Owner {
    let origin =
        node.origin.map_or(node.name.as_str(), |origin| model.graph.nodes[origin].display_name());
    Owner { name: node.name.clone(), origin: origin.into(), op_type: node.label() }
}

pub fn headline(plan: &Plan) -> Headline {
    let (target, tile) = (plan.target, plan.memory.fullest_tile());
    let ipus = if target.ipus() > 1 { format!("{} × ", target.ipus()) } else { String::new() };
    Headline {
        machine: format!(
            "{}, {ipus}{}",
            target.chip().name,
            counted(target.tiles_per_ipu() as usize, "tile")
        ),
        fits: plan.fits(),
        fullest_tile: tile,
        needed_bytes: plan.memory.needed(tile),
        bytes_per_tile: target.chip().bytes_per_tile,
        cycles: plan.cycles().total(),
        seconds: plan.seconds(),
        exchanged_bytes: plan.exchanged_bytes(),
    }
}

pub fn summarise(Compiled { graph, plan, .. }: &Compiled, model: &Model) -> Summary {
    let steps = plan.steps.iter().zip(&plan.costs).zip(&plan.memory.fullest_by_step).map(
        |((step, cost), &fullest_bytes)| {
            let node = &graph.nodes[step.owner];
            StepRow {
                name: step.action.name().into(),
                owner: owner(node, model),
                tensor: graph[node.outputs[0]].name.clone(),
                sync: cost.cycles.sync,
                exchange: cost.cycles.exchange,
                compute: cost.cycles.compute,
                upstream_compute: cost.upstream_cycles,
                exchanged_bytes: cost.exchanged_bytes,
                vertices: if let Action::Execute(set) = &step.action {
                    set.vertices().len()
                } else {
                    0
                },
                fullest_bytes,
            }
        },
    );
    let notes = graph.notes.iter().filter_map(|note| {
        let written = &model.graph.nodes[note.origin?];
        let owner = Owner {
            name: note.op.clone(),
            origin: written.display_name().into(),
            op_type: written.op_type.clone(),
        };
        Some((note.origin, Reason { owner, topic: note.topic.into(), text: note.reason.clone() }))
    });
    let choices = plan.decisions.iter().filter_map(|choice| {
        let node = graph.nodes.get(choice.owner)?;
        Some((
            node.origin,
            Reason {
                owner: owner(node, model),
                topic: choice.topic.into(),
                text: choice.reason.clone(),
            },
        ))
    });
    let mut reasons: Vec<_> = notes.chain(choices).collect();
    reasons.sort_by_key(|(origin, _)| origin.unwrap_or(usize::MAX));

    let computed = graph.nodes.iter().flat_map(|node| &node.outputs).chain(&graph.inputs).copied();
    let others = computed
        .chain(graph.ids().filter(|&id| graph[id].constant.is_some()))
        .map(|id| &graph[id].name);
    let mut seen = BTreeSet::new();
    Summary {
        headline: headline(plan),
        steps: steps.collect(),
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
