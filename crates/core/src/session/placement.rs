//! Gives each node its tiles. Consecutive layers go on IPUs in turn, so that each IPU holds about as many bytes of weights.

use super::choices::{self, Choices};
use crate::diagnostic::{byte_size, counted};
use crate::graph::Graph;
use crate::prelude::*;
use crate::tiles::Target;

/// Where a node runs.
#[derive(Clone)]
pub struct Place {
    pub tiles: Range<u32>,
    /// Those that it has unless others are chosen.
    pub stage_tiles: Range<u32>,
    /// Why a stage starts with it, if one does.
    pub reason: Option<String>,
}

/// A place for each node of a flattened graph. A subgraph's nodes have their loop's or branch's.
pub fn place(graph: &Graph, target: &Target, choices: &Choices) -> Result<Vec<Place>> {
    let stages = stages(graph, target.ipus());
    let mut places = Vec::<Place>::with_capacity(graph.nodes.len());
    let mut stage_tiles = 0..target.tiles();
    let mut entered = 0;
    for node in &graph.nodes {
        if let Some(parent) = node.parent {
            places.push(Place { reason: None, ..places[parent].clone() });
            continue;
        }
        let mut reason = None;
        let holds_it =
            |stage: &Stage| node.layer.is_some_and(|layer| stage.layers.contains(&layer));
        if let Some(number) = stages.iter().position(holds_it) {
            stage_tiles = stages[number].tiles(target);
            reason = (number >= entered).then(|| stages[number].reason());
            entered = entered.max(number + 1);
        }
        let tiles = match choices.get(node.choice_name()) {
            Some(choice) => choices::chosen_tiles(choice, stage_tiles.clone(), target)
                .map_err(|fault| node.blame(fault))?,
            None => stage_tiles.clone(),
        };
        places.push(Place { tiles, stage_tiles: stage_tiles.clone(), reason });
    }
    Ok(places)
}

/// Consecutive layers, and the IPUs that they share.
struct Stage {
    layers: Range<usize>,
    ipus: Range<u32>,
    bytes: u64,
    all_bytes: u64,
}

/// A weight or input counts for the layer that first reads it.
fn bytes_by_layer(graph: &Graph) -> Vec<u64> {
    let (mut bytes, mut is_counted) = (Vec::new(), vec![true; graph.values.len()]);
    let constants = graph.ids().filter(|&id| graph[id].constant.is_some());
    constants.chain(graph.inputs.iter().copied()).for_each(|id| is_counted[id.index()] = false);
    for (node, layer) in graph.nodes.iter().filter_map(|node| Some((node, node.layer?))) {
        bytes.resize(bytes.len().max(layer + 1), 0);
        for &id in
            node.inputs.iter().filter(|id| !core::mem::replace(&mut is_counted[id.index()], true))
        {
            bytes[layer] += graph.ty(id).bytes() as u64;
        }
    }
    bytes
}

/// None, if there is only one IPU or one layer: then every op may use every tile.
fn stages(graph: &Graph, ipus: u32) -> Vec<Stage> {
    let bytes = if ipus > 1 { bytes_by_layer(graph) } else { Vec::new() };
    let (all_bytes, mut stages, mut layer, mut ipu) = (bytes.iter().sum::<u64>(), Vec::new(), 0, 0);
    let mut left = all_bytes;
    while layer < bytes.len() && bytes.len() > 1 {
        let (first, free) = (layer, ipus - ipu);
        let (share, mut taken) = ((left / u64::from(free)).max(1), 0);
        while layer < bytes.len()
            && (layer == first || free == 1 || taken + bytes[layer] / 2 <= share)
        {
            (taken, layer) = (taken + bytes[layer], layer + 1);
        }
        // A layer of several shares, such as a large embedding table, gets several IPUs.
        let count = if layer == bytes.len() {
            free
        } else {
            ((taken + share / 2) / share).clamp(1, u64::from(free - 1)) as u32
        };
        stages.push(Stage {
            layers: first..layer,
            ipus: ipu..ipu + count,
            bytes: taken,
            all_bytes,
        });
        (ipu, left) = (ipu + count, left - taken);
    }
    stages
}

fn named(ipus: &Range<u32>) -> String {
    match ipus.len() {
        1 => format!("IPU {}", ipus.start),
        _ => format!("IPUs {} to {}", ipus.start, ipus.end - 1),
    }
}

/// The IPUs that some tiles make up, unless they are part of one.
pub fn whole_ipus(tiles: &Range<u32>, target: &Target) -> Option<String> {
    let each = target.tiles_per_ipu();
    let is_whole = tiles.start.is_multiple_of(each) && tiles.end.is_multiple_of(each);
    is_whole.then(|| named(&(tiles.start / each..tiles.end / each)))
}

impl Stage {
    fn tiles(&self, target: &Target) -> Range<u32> {
        self.ipus.start * target.tiles_per_ipu()..self.ipus.end * target.tiles_per_ipu()
    }

    fn reason(&self) -> String {
        format!(
            "It starts {} on {}, with {} of the model's {} of weights and inputs.",
            counted(self.layers.len(), "layer"),
            named(&self.ipus),
            byte_size(self.bytes),
            byte_size(self.all_bytes),
        )
    }
}
