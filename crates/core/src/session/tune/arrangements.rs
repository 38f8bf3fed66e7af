//! The few large changes that are each worth one trial, before any split is.

use crate::graph::{Graph, Likeness, Planner};
use crate::library::rows::NormStrategy;
use crate::prelude::*;
use crate::session::siblings::siblings;
use crate::session::{Choices, Compiled};
use crate::tiles::NodeChoice;
use hashbrown::HashMap;

pub enum Arrangement {
    /// For norms that are alike.
    Strategy(Vec<String>, NormStrategy),
    /// For runs of products that are alike: each product, with its IPU and its share of the run's tiles.
    SideBySide(Vec<(String, u32, [u32; 2])>),
}

impl Arrangement {
    pub fn apply(&self, choices: &mut Choices) {
        match self {
            Self::Strategy(names, strategy) => names.iter().for_each(|name| {
                choices.entry(name.clone()).or_default().strategy = Some(strategy.name().into());
            }),
            Self::SideBySide(products) => products.iter().for_each(|(name, ipu, tiles)| {
                let choice = choices.entry(name.clone()).or_default();
                choice.ipu = Some(*ipu).filter(|&ipu| ipu > 0);
                choice.tiles = Some(*tiles);
                choice.split = None;
            }),
        }
    }

    pub fn names(&self) -> Vec<String> {
        match self {
            Self::Strategy(names, _) => names.clone(),
            Self::SideBySide(products) => products.iter().map(|own| own.0.clone()).collect(),
        }
    }

    /// What its nodes do in a plan with this table, and what they would.
    pub fn labels(&self, table: &Choices) -> [String; 2] {
        match self {
            Self::Strategy(names, strategy) => {
                [table[&names[0]].strategy.clone().unwrap_or_default(), strategy.name().into()]
            }
            Self::SideBySide(_) => ["in turn".into(), "side by side".into()],
        }
    }
}

/// Joins the lists that have equal keys, and keeps the order in which the keys came.
fn grouped<K: core::hash::Hash + Eq, T>(lists: impl Iterator<Item = (K, Vec<T>)>) -> Vec<Vec<T>> {
    let (mut numbers, mut groups) = (HashMap::new(), Vec::<Vec<T>>::new());
    for (key, list) in lists {
        let number = *numbers.entry(key).or_insert(groups.len());
        groups.resize_with(groups.len().max(number + 1), Vec::new);
        groups[number].extend(list);
    }
    groups
}

/// Shares the tiles that some products all have between them, by the sizes of their results.
fn shares(graph: &Graph, run: &[NodeId], table: &Choices) -> Option<Vec<(String, u32, [u32; 2])>> {
    let nodes = || run.iter().map(|&node| &graph.nodes[node]);
    let place = |choice: &NodeChoice| choice.ipu.zip(choice.tiles);
    let mut places = nodes().map(|node| place(table.get(node.choice_name())?));
    let common = places.next()??;
    places.all(|other| other == Some(common)).then_some(())?;
    let (ipu, [mut first, count]) = common;
    let sizes = nodes().map(|node| graph.ty(node.outputs[0]).elements() as u64);
    let total = sizes.clone().sum::<u64>().max(1);
    let share = |(name, size): (&str, u64)| {
        // Even, as tiles take what they share in pairs.
        let own = (u64::from(count) * size / total) as u32 & !1;
        first += own;
        (own > 0).then(|| (name.into(), ipu, [first - own, own]))
    };
    nodes().map(|node| node.choice_name()).zip(sizes).map(share).collect()
}

/// The likeliest to gain comes last.
pub fn arrangements(compiled: &Compiled) -> Vec<Arrangement> {
    let (graph, table) = (&compiled.graph, &compiled.choices());
    let likeness = |node: NodeId| Likeness::of(graph, &graph.nodes[node]);
    let norms = graph.nodes.iter_enumerated().filter_map(|(index, node)| {
        let name = node.choice_name();
        (node.op.planner() == Some(Planner::Norm)).then_some(())?;
        let taken = table.get(name)?.strategy.as_ref()?;
        Some(((likeness(index), taken), vec![name.to_string()]))
    });
    let mut all = Vec::new();
    for names in grouped(norms) {
        let is_new = |own: &NormStrategy| table[&names[0]].strategy.as_deref() != Some(own.name());
        let others = NormStrategy::ALL.into_iter().rev().filter(is_new);
        all.extend(others.map(|strategy| Arrangement::Strategy(names.clone(), strategy)));
    }
    let runs = siblings(graph).into_iter().filter_map(|run| {
        Some((Vec::from_iter(run.iter().copied().map(likeness)), shares(graph, &run, table)?))
    });
    all.extend(grouped(runs).into_iter().map(Arrangement::SideBySide));
    all
}
