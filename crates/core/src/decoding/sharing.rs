//! Has the prompt's pass use the weights and IPUs of the token's pass, which runs far more often.

use crate::graph::Graph;
use crate::prelude::*;
use crate::session::{Choices, Compiled};
use crate::tiles::{Contents, Layout, NodeChoice};
use hashbrown::{HashMap, HashSet};

/// Pins each constant that the other pass has too where it lies there.
pub fn share_weights(graph: &mut Graph, other: &Compiled) {
    let variables = &other.plan.variables;
    let mut weights = HashMap::<_, Vec<_>>::new();
    for variable in variables {
        if let Contents::Constant(weight, view) = &variable.contents {
            weights.entry(&variable.name).or_default().push((weight, view));
        }
    }
    for value in &mut graph.values {
        let Some((own, copies)) = value.constant.as_ref().zip(weights.get(&value.name)) else {
            continue;
        };
        let same = copies.iter().filter(|(weight, _)| own.is_same(weight));
        value.layouts = same.filter_map(|(_, view)| Layout::of(view, variables)).collect();
    }
}

/// The tiles that the other pass gave to nodes of the same names.
pub fn shared_places(graph: &Graph, other: &Compiled) -> Choices {
    let names: HashSet<_> = graph.nodes.iter().map(|node| node.choice_name()).collect();
    let place = |(name, choice): (String, NodeChoice)| {
        let mut place = NodeChoice::default();
        place.ipu = choice.ipu;
        place.tiles = choice.tiles;
        (name, place)
    };
    other
        .choices()
        .into_iter()
        .filter(|(name, _)| names.contains(name.as_str()))
        .map(place)
        .collect()
}
