//! Where a selected region leads.

use super::grid::Grid;
use crate::ask::Selection;
use std::collections::BTreeMap;
use tilescope_core::graph::{Graph, Region, ValueId};

/// More boxes than this in one tensor are followed as the one box that holds them.
const MOST_REGIONS: usize = 512;
/// Following an op costs its operands squared, so very wide ones are not followed.
const MOST_OPERANDS: usize = 256;

/// The selected regions, those that they depend on, and those that depend on them.
pub fn follow(graph: &Graph, selection: &Selection) -> BTreeMap<ValueId, Vec<Region>> {
    let Some(id) = graph.find(&selection.tensor).filter(|&id| graph.ty(id).elements() > 0) else {
        return BTreeMap::new();
    };
    let picked =
        Grid::new(&graph.ty(id).shape, selection.layout, &selection.slice).regions(&selection.rect);
    if picked.is_empty() {
        return BTreeMap::new();
    }

    let mut before = BTreeMap::from([(id, picked.clone())]);
    let mut after = BTreeMap::from([(id, picked)]);
    let nodes = graph.nodes.iter().filter(|node| node.inputs.len() <= MOST_OPERANDS);
    for (node, is_forward) in
        nodes.clone().map(|node| (node, true)).chain(nodes.rev().map(|node| (node, false)))
    {
        let lit = if is_forward { &mut after } else { &mut before };
        let types = graph.types(node);
        for (input, output) in (0..node.inputs.len())
            .flat_map(|input| (0..node.outputs.len()).map(move |output| (input, output)))
        {
            let (from, to) = if is_forward {
                (node.inputs[input], node.outputs[output])
            } else {
                (node.outputs[output], node.inputs[input])
            };
            let across = |region| {
                if is_forward {
                    node.op.forward(&types, input, output, region)
                } else {
                    node.op.backward(&types, input, output, region)
                }
            };
            let reached: Vec<_> = lit.get(&from).into_iter().flatten().flat_map(across).collect();
            reached.into_iter().for_each(|region| add(lit.entry(to).or_default(), region));
        }
    }
    before.append(&mut after);
    before
}

fn add(regions: &mut Vec<Region>, region: Region) {
    if !regions.iter().any(|known| known.contains(&region)) {
        regions.retain(|known| !region.contains(known));
        regions.push(region);
    }
    if regions.len() > MOST_REGIONS {
        *regions = Region::hull(regions).into_iter().collect();
    }
}
