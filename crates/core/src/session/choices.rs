//! The table of what is chosen for each node: checked on the way in, and gathered from a plan on the way out.

use crate::diagnostic::{joined, nearest};
use crate::graph::{Graph, Node, Planner};
use crate::library::normce::Strategy;
use crate::numeric::DType;
use crate::prelude::*;
use crate::tiles::{Decision, NodeChoice, Target};
use alloc::collections::BTreeMap;
use hashbrown::HashMap;

/// By the names of a model's nodes.
pub type Choices = BTreeMap<String, NodeChoice>;

/// Refuses a choice that names no node, or that its node cannot take.
pub fn check(choices: &Choices, graph: &Graph) -> Result<()> {
    let mut named = HashMap::<&str, Vec<&Node>>::new();
    for node in graph.nodes.iter().filter(|node| choices.contains_key(node.choice_name())) {
        named.entry(node.choice_name()).or_default().push(node);
    }
    for (name, choice) in choices {
        let Some(nodes) = named.get(name.as_str()) else {
            let fault = error!("a choice names `{name}`, but the plan has no such node");
            let meant = nearest(name, graph.nodes.iter().map(Node::choice_name));
            return Err(match meant {
                Some(meant) => fault.with_hint(format!("did you mean `{meant}`?")),
                None => fault,
            });
        };
        let own = nodes.iter().find(|node| node.name == *name).unwrap_or(&nodes[0]);
        check_one(choice, nodes).map_err(|fault| own.blame(fault))?;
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
        ensure!(has(Planner::NormCe), "it is no NormCE, so it has no `strategy`");
        let known = joined(Strategy::ALL.map(Strategy::name), ", ");
        ensure!(
            Strategy::named(strategy).is_some(),
            "its `strategy` is `{strategy}`, but must be one of {known}"
        );
    }
    let is_placed = choice.ipu.is_some() || choice.tiles.is_some();
    ensure!(
        !is_placed || nodes.iter().any(|node| node.parent.is_none()),
        "it runs where its loop or branch does, so place that"
    );
    Ok(())
}

/// What holds for every product, unless its attributes or the table say otherwise.
#[derive(Clone, Copy)]
pub struct Defaults {
    pub half_partials: bool,
    pub available_memory: Option<f64>,
}

/// What a node's planner is to be told. Its tiles are told apart.
pub fn for_planner(
    choices: &Choices,
    defaults: Defaults,
    graph: &Graph,
    node: &Node,
) -> NodeChoice {
    let Some(planner) = node.op.planner() else { return NodeChoice::default() };
    let mut choice = choices.get(node.choice_name()).cloned().unwrap_or_default();
    choice.ipu = None;
    choice.tiles = None;
    if planner == Planner::Product {
        let hints = node.hints;
        let wants_half = hints.has_half_partials.unwrap_or(defaults.half_partials);
        if wants_half && graph.ty(node.inputs[0]).dtype == DType::F16 {
            choice.partials.get_or_insert("half".into());
        }
        choice.available_memory =
            choice.available_memory.or(hints.available_memory).or(defaults.available_memory);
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
pub fn chosen_tiles(choice: &NodeChoice, usual: Range<u32>, target: &Target) -> Result<Range<u32>> {
    let each = target.tiles_per_ipu();
    let ipu = choice.ipu.unwrap_or(usual.start / each);
    ensure!(ipu < target.ipus(), "its `ipu` is {ipu}, but the last is {}", target.ipus() - 1);
    let Some([first, count]) = choice.tiles else {
        return Ok(if choice.ipu.is_some() { ipu * each..(ipu + 1) * each } else { usual });
    };
    let there = target.tiles() - ipu * each;
    let is_within = count > 0 && first.checked_add(count).is_some_and(|end| end <= there);
    ensure!(
        is_within,
        "its `tiles` are {count} from {first}, but must be some of the {there} from IPU {ipu} on"
    );
    Ok(ipu * each + first..ipu * each + first + count)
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
    target: &Target,
) -> Choices {
    let mut parts = BTreeMap::<&str, Vec<NodeChoice>>::new();
    for (node, tiles) in graph.nodes.iter().zip(tiles).filter(|(node, _)| node.parent.is_none()) {
        let mut place = NodeChoice::default();
        place.ipu = Some(target.ipu_of(tiles.start));
        place.tiles = Some([tiles.start % target.tiles_per_ipu(), tiles.len() as u32]);
        parts.entry(node.choice_name()).or_default().push(place);
    }
    for decision in decisions {
        if let Some((node, taken)) = graph.nodes.get(decision.owner).zip(decision.taken.clone()) {
            parts.entry(node.choice_name()).or_default().push(taken);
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
    parts.into_iter().map(merged).collect()
}
