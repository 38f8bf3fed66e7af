//! Where a tensor's elements lie and who wrote them, looked up for just those that are drawn.

use super::scene::{Moment, Scene, view_at};
use crate::answer::Cell;
use fixedbitset::FixedBitSet;
use std::collections::BTreeMap;
use std::sync::Arc;
use tilescope_core::tiles::pattern::Block;
use tilescope_core::tiles::{Action, Contents, Plan, VariableId, View};

/// The writes to one variable.
struct Writes {
    /// The writer of what none of them reach.
    first: u16,
    /// In order, each with its writer.
    blocks: Vec<(Block, u16)>,
}

pub struct Origins {
    plan: Arc<Plan>,
    view: View,
    writes: BTreeMap<VariableId, Writes>,
}

/// Visits the keys that are among `count` numbers, `step` apart, each with its item and its count of steps.
fn on_line(
    sorted: &[(i64, usize)],
    (start, step, count): (i64, i64, i64),
    mut visit: impl FnMut(usize, i64),
) {
    let between = |low: i64, high: i64| {
        let from = sorted.partition_point(|entry| entry.0 < low);
        &sorted[from..sorted.partition_point(|entry| entry.0 <= high)]
    };
    let last = start + step * (count - 1);
    let near = between(start.min(last), start.max(last));
    if step != 0 && near.len() <= 8 * count as usize {
        let reached = near.iter().filter(|(key, _)| (key - start) % step == 0);
        return reached.for_each(|&(key, item)| visit(item, (key - start) / step));
    }
    for steps in 0..count {
        let key = start + step * steps;
        between(key, key).iter().for_each(|&(_, item)| visit(item, steps));
    }
}

impl Origins {
    /// Nothing, if no tile holds it. An op's result starts out unwritten, even in place.
    pub fn new(scene: &Scene, moment @ (end, id): Moment) -> Option<Self> {
        let view = view_at(&scene.compiled, moment)?.clone();
        let plan = scene.compiled.plan.clone();
        let is_reached = scene.get(moment).is_some() || !scene.can_run();
        let own_steps = id
            .and_then(|id| scene.producers[id.index()])
            .map(|node| &scene.compiled.steps[node])
            .filter(|steps| !steps.is_empty());
        let mut writes = BTreeMap::new();
        for block in view.blocks() {
            let contents = &plan.variables[block.variable.index()].contents;
            let is_given =
                is_reached && own_steps.is_none() && !matches!(contents, Contents::Program);
            let first = if is_given { Cell::FROM_HOST } else { Cell::UNWRITTEN };
            writes.insert(block.variable, Writes { first, blocks: Vec::new() });
        }
        let steps = plan.steps.iter_enumerated().take(if is_reached { end.index() } else { 0 });
        for (index, step) in steps.skip(own_steps.map_or(0, |steps| steps.start.index())) {
            let views = step.action.views();
            let mut blocks = views.iter().flat_map(|view| view.blocks());
            if !blocks.any(|block| writes.contains_key(&block.variable)) {
                continue;
            }
            let mut note = |written: &View, writer| {
                for block in written.blocks() {
                    if let Some(own) = writes.get_mut(&block.variable) {
                        own.blocks.push((block.clone(), writer));
                    }
                }
            };
            match &step.action {
                Action::Copy { target, .. } => note(target, Cell::COPIED),
                Action::Execute(set) => set.for_each_share(
                    plan.target.chip(),
                    scene.tally.log.steps.get(&index),
                    |_, worker, operand, share| {
                        note(&set.operands()[operand].slice(0, share), worker as u16);
                    },
                ),
                _ => {}
            }
        }
        Some(Self { plan, view, writes })
    }

    /// A bit for each position, or none at all if everything is written.
    pub fn unwritten(&self) -> FixedBitSet {
        let mut written = BTreeMap::new();
        for (id, writes) in self.writes.iter().filter(|(_, own)| own.first == Cell::UNWRITTEN) {
            let mut addresses = FixedBitSet::with_capacity(self.plan.variables[id.index()].len);
            for (block, _) in &writes.blocks {
                block.for_each_element(|_, address| addresses.insert(address));
            }
            written.extend((!addresses.is_full()).then_some((id, addresses)));
        }
        let mut unwritten = FixedBitSet::new();
        for block in self.view.blocks() {
            let Some(addresses) = written.get(&block.variable) else { continue };
            unwritten.grow(self.view.len());
            block
                .for_each_element(|position, address| unwritten.set(position, !addresses[address]));
        }
        unwritten
    }

    /// Gives each cell the tile and the writer of its position.
    pub fn fill_in(&self, cells: &mut [Cell]) {
        let mut positions: Vec<_> =
            cells.iter().map(|cell| i64::from(cell.position)).zip(0..).collect();
        positions.sort_unstable();
        let mut found = BTreeMap::<_, Vec<_>>::new();
        for block in self.view.blocks() {
            let addresses = found.entry(block.variable).or_default();
            block.for_each_line(|position, address, line| {
                on_line(&positions, (position, line.from, line.size), |cell, steps| {
                    addresses.push((address + steps * line.to, cell));
                });
            });
        }
        for (id, mut addresses) in found {
            addresses.sort_unstable();
            let writes = &self.writes[&id];
            let mapping = &self.plan.variables[id.index()].mapping;
            for &(address, cell) in &addresses {
                let home = mapping.within(address as usize..address as usize + 1).next();
                cells[cell].tile = home.map_or(Cell::NO_TILE, |home| home.tile);
                cells[cell].writer = writes.first;
            }
            for (block, writer) in &writes.blocks {
                block.for_each_line(|_, address, line| {
                    on_line(&addresses, (address, line.to, line.size), |cell, _| {
                        cells[cell].writer = *writer;
                    });
                });
            }
        }
    }
}
