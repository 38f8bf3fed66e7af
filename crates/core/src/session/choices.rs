//! The table of what is chosen for each node: checked on the way in, and gathered from a plan on the way out.

use super::options::{Choices, Options};
use crate::diagnostic::{joined, nearest};
use crate::graph::{Graph, Node, Planner, ValueId};
use crate::library::normce::Strategy;
use crate::library::rows::NormStrategy;
use crate::numeric::DType;
use crate::prelude::*;
use crate::tiles::{Decision, NodeChoice};
use alloc::collections::{BTreeMap, BTreeSet};
use hashbrown::HashMap;

/// Refuses a choice that names no node, or that its node cannot take.
pub fn check(choices: &Choices, graph: &Graph) -> Result<()> {
    let mut named = HashMap::<&str, Vec<&Node>>::new();
    for node in graph.nodes.iter().filter(|node| choices.contains_key(node.choice_name())) {
        named.entry(node.choice_name()).or_default().push(node);
    }
    let read = graph.nodes.iter().flat_map(|node| &node.inputs);
    let weights = read.filter(|&&id| graph[id].constant.is_some());
    let sources: HashMap<_, _> =
        weights.chain(&graph.inputs).map(|&id| (graph[id].stem(), id)).collect();
    for (name, choice) in choices {
        if let Some(&id) = sources.get(name.as_str()) {
            let is_node = named.contains_key(name.as_str());
            check_source(graph, id, choice, is_node)
                .map_err(|fault| fault.about(format!("the tensor `{name}`")))?;
            if !is_node {
                continue;
            }
        }
        let Some(nodes) = named.get(name.as_str()) else {
            let fault = error!("a choice names `{name}`, but the plan has no such node");
            let meant = nearest(
                name,
                graph
                    .nodes
                    .iter()
                    .map(Node::choice_name)
                    .chain(BTreeSet::from_iter(sources.keys().copied())),
            );
            return Err(match meant {
                Some(meant) => fault.with_hint(format!("did you mean `{meant}`?")),
                None => fault,
            });
        };
        let own = nodes.iter().find(|node| node.name == *name).unwrap_or(&nodes[0]);
        if choice.layout.is_some() && !sources.contains_key(name.as_str()) {
            let fault = error!("it is no input or weight, so it has no `layout`");
            return Err(
                own.blame(fault.with_hint("choose its `tiles`, or the layout of an operand"))
            );
        }
        check_one(choice, nodes).map_err(|fault| own.blame(fault))?;
    }
    Ok(())
}

fn check_source(graph: &Graph, id: ValueId, choice: &NodeChoice, is_node: bool) -> Result<()> {
    let mut others = choice.clone();
    let layout = others.layout.take();
    ensure!(
        is_node || others == NodeChoice::default(),
        "only its `layout` can be chosen, as it lies on the tiles of the op that reads it"
    );
    let Some(layout) = layout else { return Ok(()) };
    let ty = graph.ty(id);
    let Some(&length) = ty.shape.get(layout.axis) else {
        let fault = error!("it is {ty}, so it has no axis {}", layout.axis);
        return Err(match ty.shape.len().checked_sub(1) {
            Some(last) => fault.with_hint(format!("the nearest that would do is axis {last}")),
            None => fault,
        });
    };
    let nearest = layout.grain.clamp(1, length.max(1));
    if nearest != layout.grain {
        let fault = error!(
            "its `grain` is {}, but axis {} has {length} indices",
            layout.grain, layout.axis
        );
        return Err(fault.with_hint(format!("the nearest that would do is {nearest}")));
    }
    Ok(())
}

fn check_one(choice: &NodeChoice, nodes: &[&Node]) -> Result<()> {
    let has = |planner| nodes.iter().any(|node| node.op.planner() == Some(planner));
    let is_for_product =
        choice.split.is_some() || choice.partials.is_some() || choice.available_memory.is_some();
    ensure!(
        !is_for_product || has(Planner::Product),
        "it is no product, so it has no `split`, `partials` or `available_memory`"
    );
    check_share("its `available_memory`", choice.available_memory)?;
    if let Some(strategy) = &choice.strategy {
        ensure!(
            has(Planner::NormCe) || has(Planner::Norm),
            "it is no NormCE, layer norm or RMS norm, so it has no `strategy`"
        );
        let known = match has(Planner::NormCe) {
            true => Strategy::ALL.map(Strategy::name),
            false => NormStrategy::ALL.map(NormStrategy::name),
        };
        ensure!(
            known.contains(&strategy.as_str()),
            "its `strategy` is `{strategy}`, but must be one of {}",
            joined(known, ", ")
        );
    }
    let is_placed = choice.ipu.is_some() || choice.tiles.is_some();
    ensure!(
        !is_placed || nodes.iter().any(|node| node.parent.is_none()),
        "it runs where its loop or branch does, so place that"
    );
    Ok(())
}

/// What a node's planner is to be told: by the table, or else its attributes, or else the options.
/// Its tiles are told apart.
pub fn for_planner(options: &Options, graph: &Graph, node: &Node) -> NodeChoice {
    let Some(planner) = node.op.planner() else { return NodeChoice::default() };
    let mut choice = options.choices.get(node.choice_name()).cloned().unwrap_or_default();
    choice.layout = None;
    choice.ipu = None;
    choice.tiles = None;
    if planner == Planner::Product {
        let hints = node.hints;
        let wants_half = hints.has_half_partials.unwrap_or(options.half_partials);
        if wants_half && graph.ty(node.inputs[0]).dtype == DType::F16 {
            choice.partials.get_or_insert("half".into());
        }
        choice.available_memory =
            choice.available_memory.or(hints.available_memory).or(options.available_memory);
        choice.serial = hints.serial;
    }
    choice
}

/// `what` says whose it is.
pub fn check_share(what: &str, share: Option<f64>) -> Result<()> {
    let share = share.unwrap_or(1.0);
    ensure!(share > 0.0 && share <= 1.0, "{what} is {share}, but must be above 0 and at most 1");
    Ok(())
}

/// The tiles that a choice gives a node which would otherwise have `usual`.
pub fn chosen_tiles(
    choice: &NodeChoice,
    usual: Range<u32>,
    options: &Options,
) -> Result<Range<u32>> {
    let target = &options.target;
    ensure!(
        options.ranks() == 1 || (choice.ipu.is_none() && choice.tiles.is_none()),
        "it runs on every replica and part, so its `ipu` and `tiles` cannot be chosen"
    );
    let ipu = choice.ipu.unwrap_or(target.ipu_of(usual.start));
    ensure!(ipu < target.ipus(), "its `ipu` is {ipu}, but the last is {}", target.ipus() - 1);
    let own = target.tiles_of(ipu..ipu + 1);
    let Some([first, count]) = choice.tiles else {
        return Ok(if choice.ipu.is_some() { own } else { usual });
    };
    let there = target.tiles() - own.start;
    let least = first.min(there - 1);
    let nearest = [least, count.clamp(1, there - least)];
    if nearest != [first, count] {
        let fault = error!(
            "its `tiles` are {count} from {first}, but must be some of the {there} from IPU {ipu} on"
        );
        return Err(fault.with_hint(format!("the nearest that would do is {nearest:?}")));
    }
    Ok(own.start + first..own.start + first + count)
}

/// What all agree on. Several nodes, or several products of one, may share a name.
fn agreed<T: Clone + PartialEq>(
    all: &[NodeChoice],
    field: impl Fn(&NodeChoice) -> &Option<T>,
) -> Option<T> {
    let mut given = all.iter().filter_map(|choice| field(choice).as_ref());
    given.next().filter(|&first| given.all(|other| other == first)).cloned()
}

/// `tiles` has each node's.
pub fn taken(
    graph: &Graph,
    tiles: &[Range<u32>],
    decisions: &[Decision],
    options: &Options,
) -> Choices {
    let target = &options.target;
    let mut parts = BTreeMap::<&str, Vec<NodeChoice>>::new();
    for (node, tiles) in graph.nodes.iter().zip(tiles).filter(|(node, _)| node.parent.is_none()) {
        let mut place = NodeChoice::default();
        if options.ranks() == 1 {
            place.ipu = Some(target.ipu_of(tiles.start));
            place.tiles = Some([tiles.start % target.tiles_per_ipu(), tiles.len() as u32]);
        }
        parts.entry(node.choice_name()).or_default().push(place);
    }
    for decision in decisions {
        if let Some((node, taken)) = decision.owner.zip(decision.taken.clone()) {
            parts.entry(graph.nodes[node].choice_name()).or_default().push(taken);
        }
    }
    let merged = |(name, all): (&str, Vec<NodeChoice>)| {
        let mut choice = NodeChoice::default();
        (choice.ipu, choice.tiles) =
            agreed(&all, |own| &own.ipu).zip(agreed(&all, |own| &own.tiles)).unzip();
        choice.partials = agreed(&all, |own| &own.partials);
        choice.available_memory = agreed(&all, |own| &own.available_memory);
        choice.split = agreed(&all, |own| &own.split);
        choice.strategy = agreed(&all, |own| &own.strategy);
        (name.into(), choice)
    };
    let mut table: Choices = parts.into_iter().map(merged).collect();
    for (name, choice) in options.choices.iter().filter(|(_, choice)| choice.layout.is_some()) {
        table.entry(name.clone()).or_default().layout = choice.layout;
    }
    table
}
