//! Gives each node its tiles. Consecutive layers go on IPUs in turn, so that the fullest holds as few weights as it can.
//!
//! Each replica has a run of IPUs. Within that each stage has a run, and within that each part of a layer.

use super::balance::{Layer, balanced};
use super::choices;
use super::options::Options;
use super::siblings::hosts;
use crate::diagnostic::{byte_size, counted};
use crate::graph::{Graph, Node, Rank};
use crate::ops::collective::{Collective, Kind};
use crate::prelude::*;
use crate::tiles::Target;

/// The share of an IPU that weights may take, if there is to be room for code and temporaries.
pub const WEIGHTS_SHARE: f64 = 0.8;

/// Where a node runs.
#[derive(Clone)]
pub struct Place {
    pub tiles: Range<u32>,
    /// Those that it has unless others are chosen.
    pub stage_tiles: Range<u32>,
    /// The IPUs of its stage, counted as if there were one replica and one part.
    pub stage: Range<u32>,
    /// Why a stage starts with it, if one does.
    pub reason: Option<String>,
    /// The first of the nodes that run side by side, if it is one of them.
    pub host: Option<NodeId>,
}

/// The tiles that a rank has of a stage. A rank that spans others has all from the first of theirs to the last.
pub fn rank_tiles(options: &Options, stage: &Range<u32>, rank: Rank) -> Range<u32> {
    let parts = options.tensor_parallel;
    let each = options.target.ipus() / options.replicas;
    let width = stage.len() as u32;
    let replicas = rank.replica.map_or(0..options.replicas, |replica| replica..replica + 1);
    let own = rank.part.map_or(0..parts, |part| part..part + 1);
    let first = stage.start * parts;
    let start = replicas.start * each + first + own.start * width;
    let end = (replicas.end - 1) * each + first + own.end * width;
    options.target.tiles_of(start..end)
}

/// The IPU that a node's attributes give it.
fn hinted_ipu(node: &Node) -> Option<u32> {
    node.hints.ipu.or(node.hints.pipeline_stage)
}

/// How many IPUs a model's own attributes ask for, in each replica.
pub fn hinted_ipus(graph: &Graph) -> Option<u32> {
    let outermost = graph.nodes.iter().filter(|node| node.parent.is_none());
    outermost.filter_map(hinted_ipu).max().map(|last| last + 1)
}

/// A place for each node of a flattened graph. A subgraph's nodes have their loop's or branch's.
pub fn place(graph: &Graph, options: &Options) -> Result<ByNode<Place>> {
    let target = &options.target;
    let ipus = options.stages()?;
    let obeys = hinted_ipus(graph).is_some_and(|asked| asked <= ipus);
    let stages = if obeys { Vec::new() } else { stages(graph, target, ipus) };
    let mut places = ByNode::<Place>::with_capacity(graph.nodes.len());
    let mut stage = 0..if obeys { 1 } else { ipus };
    let mut entered = 0;
    for node in &graph.nodes {
        if let Some(parent) = node.parent {
            places.push(Place { reason: None, ..places[parent].clone() });
            continue;
        }
        let mut reason = None;
        if let Some(ipu) = hinted_ipu(node).filter(|_| obeys) {
            stage = ipu..ipu + 1;
        } else if let Some(layer) = node.layer.filter(|_| !stages.is_empty()) {
            let number = stages.partition_point(|stage| stage.layers.end <= layer);
            stage = stages[number].ipus.clone();
            if number >= entered && !is_dealt(node) {
                reason = Some(stages[number].reason(options));
                entered = number + 1;
            }
        }
        let stage_tiles = rank_tiles(options, &stage, node.rank);
        let tiles = match options.choices.get(node.choice_name()) {
            Some(choice) => choices::chosen_tiles(choice, stage_tiles.clone(), options)
                .map_err(|fault| node.blame(fault))?,
            None => stage_tiles.clone(),
        };
        places.push(Place { tiles, stage_tiles, stage: stage.clone(), reason, host: None });
    }
    let is_at_home = |Place { tiles, stage_tiles, .. }: &&Place| {
        stage_tiles.start <= tiles.start && tiles.end <= stage_tiles.end
    };
    let tiles: ByNode<_> =
        places.iter().map(|own| Some(Some(own).filter(is_at_home)?.tiles.clone())).collect();
    places.iter_mut().zip(hosts(graph, &tiles, target)).for_each(|(own, host)| own.host = host);
    Ok(places)
}

/// How many IPUs would hold all of a graph's tensors at once, with ample room for temporaries.
pub fn enough_ipus(graph: &Graph, target: &Target) -> u32 {
    const ROOM: u64 = 4;
    let types = graph.values.iter().filter_map(|value| value.fact.concrete());
    let bytes: u64 = types.map(|ty| ty.bytes() as u64).sum();
    (ROOM * bytes).div_ceil(target.bytes_per_ipu()).clamp(1, crate::limits::IPUS.into()) as u32
}

/// Whether the host gives its results, as it does a graph's inputs.
pub fn is_dealt(node: &Node) -> bool {
    node.op_as::<Collective>().is_some_and(|own| matches!(own.kind, Kind::Deal(_)))
}

/// Consecutive layers, and the IPUs that they share.
struct Stage {
    layers: Range<usize>,
    ipus: Range<u32>,
    bytes: u64,
    all_bytes: u64,
}

/// What one rank holds for each layer.
#[derive(Clone, Copy, Default)]
pub struct Holding {
    /// Its weights, and the inputs that it is the first to read.
    pub bytes: u64,
    /// The operands and results of its largest op, besides those.
    working: u64,
}

pub fn holdings(graph: &Graph) -> Vec<Holding> {
    let mut is_source: Vec<_> = graph.values.iter().map(|value| value.constant.is_some()).collect();
    let dealt = graph.nodes.iter().filter(|node| is_dealt(node)).flat_map(|node| &node.outputs);
    graph.inputs.iter().chain(dealt).for_each(|id| is_source[id.index()] = true);
    // The last layer that each value was counted for. Each stage that reads a weight holds a copy.
    let mut counted_for = vec![None; graph.values.len()];
    let count = graph.nodes.iter().filter_map(|node| node.layer).max().map_or(0, |last| last + 1);
    let mut layers = vec![Holding::default(); count];
    let first = Rank { replica: Some(0), part: Some(0) };
    for node in graph.nodes.iter().filter(|node| node.rank.or(first) == first && !is_dealt(node)) {
        let Some(layer) = node.layer else { continue };
        let mut working = 0;
        for &id in node.inputs.iter().chain(&node.outputs) {
            let bytes = graph.ty(id).bytes() as u64;
            if !is_source[id.index()] {
                working += bytes;
            } else if !node.is_gradient && counted_for[id.index()].replace(layer) != Some(layer) {
                layers[layer].bytes += bytes;
            }
        }
        layers[layer].working = layers[layer].working.max(working);
    }
    layers
}

/// None, if there is only one IPU or one layer: then every op may use every tile.
fn stages(graph: &Graph, target: &Target, ipus: u32) -> Vec<Stage> {
    let held = if ipus > 1 { holdings(graph) } else { Vec::new() };
    if held.len() < 2 {
        return Vec::new();
    }
    let room = (target.bytes_per_ipu() as f64 * WEIGHTS_SHARE) as u64;
    let layers: Vec<_> =
        held.iter().map(|&Holding { bytes, .. }| Layer { cost: bytes, bytes }).collect();
    // A layer that no IPU can hold, such as a large table, is given several.
    let extra: u64 = layers.iter().map(|layer| layer.bytes.div_ceil(room).saturating_sub(1)).sum();
    let rest = u64::from(ipus).saturating_sub(extra) as usize;
    let cuts = balanced(&layers, rest, room).or_else(|| balanced(&layers, ipus as usize, u64::MAX));
    let cuts = cuts.unwrap_or_default();

    let bytes = |stage: &Range<usize>| held[stage.clone()].iter().map(|own| own.bytes).sum::<u64>();
    let working = |stage: &Range<usize>| held[stage.clone()].iter().map(|own| own.working).max();
    let needs: Vec<_> =
        cuts.iter().map(|stage| bytes(stage) + 2 * working(stage).unwrap_or(0)).collect();
    let mut widths = vec![1; cuts.len()];
    // The links are slow, so an IPU that no stage needs is better left idle.
    for _ in cuts.len()..ipus as usize {
        let share = |stage: &usize| needs[*stage] / u64::from(widths[*stage]);
        let Some(fullest) = (0..cuts.len()).max_by_key(share).filter(|own| share(own) > room)
        else {
            break;
        };
        widths[fullest] += 1;
    }
    let all_bytes = bytes(&(0..held.len()));
    let mut next = 0;
    let stage = |(layers, width): (Range<usize>, u32)| {
        next += width;
        Stage { bytes: bytes(&layers), layers, ipus: next - width..next, all_bytes }
    };
    cuts.into_iter().zip(widths).map(stage).collect()
}

/// The IPUs that some tiles make up, unless they are part of one.
pub fn whole_ipus(tiles: &Range<u32>, target: &Target) -> Option<String> {
    let ipus = target.ipus_of(tiles.clone());
    (target.tiles_of(ipus.clone()) == *tiles).then(|| match ipus.len() {
        1 => format!("IPU {}", ipus.start),
        _ => format!("IPUs {} to {}", ipus.start, ipus.end - 1),
    })
}

impl Stage {
    fn reason(&self, options: &Options) -> String {
        let tiles = rank_tiles(options, &self.ipus, Rank { replica: Some(0), part: None });
        format!(
            "It starts {} on {}, with {} of the model's {} of weights and inputs.",
            counted(self.layers.len(), "layer"),
            whole_ipus(&tiles, &options.target).unwrap_or_default(),
            byte_size(self.bytes * u64::from(options.tensor_parallel)),
            byte_size(self.all_bytes * u64::from(options.tensor_parallel)),
        )
    }
}
