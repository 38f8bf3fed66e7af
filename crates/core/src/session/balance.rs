//! Cuts a row of layers into consecutive stages, so that the costliest stage costs least.

use crate::prelude::*;

#[derive(Clone, Copy, Default)]
pub struct Layer {
    pub cost: u64,
    pub bytes: u64,
}

/// Fills each stage for as long as it stays within both bounds. A layer beyond either is a stage alone.
fn packed(layers: &[Layer], most_cost: u64, most_bytes: u64) -> Vec<Range<usize>> {
    let mut stages = Vec::<Range<usize>>::new();
    let mut taken = Layer::default();
    for (index, layer) in layers.iter().enumerate() {
        let joined = Layer { cost: taken.cost + layer.cost, bytes: taken.bytes + layer.bytes };
        match stages.last_mut().filter(|_| joined.cost <= most_cost && joined.bytes <= most_bytes) {
            Some(stage) => (stage.end, taken) = (index + 1, joined),
            None => {
                stages.push(index..index + 1);
                taken = *layer;
            }
        }
    }
    stages
}

/// As many stages as there are layers for, up to `count`. Nothing, if they cannot keep within `most_bytes`.
pub fn balanced(layers: &[Layer], count: usize, most_bytes: u64) -> Option<Vec<Range<usize>>> {
    let cost = |stage: Range<usize>| layers[stage].iter().map(|layer| layer.cost).sum::<u64>();
    let suffices = |most_cost| packed(layers, most_cost, most_bytes).len() <= count;
    let mut bounds = 0..cost(0..layers.len());
    suffices(bounds.end).then_some(())?;
    while !bounds.is_empty() {
        let middle = bounds.start.midpoint(bounds.end);
        bounds = if suffices(middle) { bounds.start..middle } else { middle + 1..bounds.end };
    }
    let mut stages = packed(layers, bounds.end, most_bytes);
    while stages.len() < count {
        let divisible = (0..stages.len()).filter(|&stage| stages[stage].len() > 1);
        let Some(costliest) = divisible.max_by_key(|&stage| cost(stages[stage].clone())) else {
            break;
        };
        let Range { start, end } = stages[costliest];
        let edge = (start + 1..end).min_by_key(|&edge| cost(start..edge).max(cost(edge..end)))?;
        stages.splice(costliest..=costliest, [start..edge, edge..end]);
    }
    Some(stages)
}
