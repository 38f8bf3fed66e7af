//! Plans again more tightly while a program does not fit, and then says why it does not.

use super::Compiled;
use super::options::{Choices, Options};
use crate::diagnostic::{byte_size, joined};
use crate::graph::Graph;
use crate::prelude::*;
use crate::tiles::{Decision, Memo};

const MOST_NAMED: usize = 4;
const MOST_TRIES: usize = 4;
/// A product's share of a tile is lowered to a multiple of one part in this many, so that layers stay alike.
const SHARE_STEPS: u64 = 50;

impl Compiled {
    /// Takes a graph from [`rewrite`](super::rewrite).
    pub fn new(graph: Graph, options: &Options) -> Result<Self> {
        Self::fitted(&graph.flattened(), options, &Memo::default())
    }

    /// A planner cannot know what else will be live on its tiles. So where a product's temporaries
    /// overflow a tile, it is planned again within the room that was left to it.
    pub(super) fn fitted(graph: &Graph, options: &Options, rankings: &Memo) -> Result<Self> {
        let mut best = Self::as_chosen(graph.clone(), options, rankings)?;
        let mut tighter = options.clone();
        let mut has_hope = best.tighten(&options.choices, &mut tighter.choices);
        for _ in 0..MOST_TRIES {
            if !has_hope {
                break;
            }
            let mut next = Self::as_chosen(graph.clone(), &tighter, rankings)?;
            let is_tighter =
                |name: &&String| options.choices.get(*name) != tighter.choices.get(*name);
            next.tightened = tighter.choices.keys().filter(is_tighter).cloned().collect();
            has_hope = next.tighten(&options.choices, &mut tighter.choices);
            if next.needed_bytes() < best.needed_bytes() {
                best = next;
            }
        }
        best.overflow = (!best.plan.fits()).then(|| best.overflow_warning());
        Ok(best)
    }

    /// Lowers the share of each product that overflows a tile, unless its own was asked for.
    /// Says whether that could make the program fit.
    fn tighten(&self, asked: &Choices, choices: &mut Choices) -> bool {
        let tile = self.plan.target.chip().bytes_per_tile;
        let step = tile / SHARE_STEPS;
        let excess = |node: NodeId| {
            let needed = self.plan.memory.needed_by_step[self.steps[node].clone()].iter().max();
            needed.map_or(0, |needed| needed.saturating_sub(tile))
        };
        let mut is_changed = false;
        for decision in &self.plan.decisions {
            let Decision { owner: Some(owner), taken: Some(taken), .. } = decision else {
                continue;
            };
            let Some(split) = decision.choices.first() else { continue };
            let name = self.graph.nodes[*owner].choice_name();
            let is_fixed = asked
                .get(name)
                .is_some_and(|own| own.split.is_some() || own.available_memory.is_some());
            let excess = excess(*owner);
            if excess == 0 || is_fixed {
                continue;
            }
            // Without any temporaries it would still overflow, even allowing for the estimate's error.
            if excess > split.temporary_bytes + tile / 8 {
                return false;
            }
            let steps = (split.temporary_bytes.saturating_sub(excess + step / 2) / step).max(1);
            let share = steps as f64 / SHARE_STEPS as f64;
            if taken.available_memory.is_some_and(|now| share < now) {
                let own = &mut choices.entry(name.into()).or_default().available_memory;
                *own = Some(own.map_or(share, |other| other.min(share)));
                is_changed = true;
            }
        }
        is_changed
    }

    fn overflow_warning(&self) -> Diagnostic {
        let (plan, tile) = (&self.plan, self.plan.memory.fullest_tile());
        let step = plan.memory.peak_step[tile as usize];
        let contents = plan.contents(step, tile);
        let (named, others) = contents.split_at(contents.len().min(MOST_NAMED));
        let mut parts: Vec<_> = named
            .iter()
            .map(|&(id, bytes)| (bytes, format!("`{}`", plan.variables[id.index()].name)))
            .collect();
        parts.push((
            others.iter().map(|other| other.1).sum(),
            format!("{} smaller variables", others.len()),
        ));
        parts.push((plan.load(step, tile).buffer_bytes, "data from other tiles".into()));
        parts.push((
            plan.memory.overhead_bytes[tile as usize],
            "code and stacks, by estimate".into(),
        ));
        parts.compact_sort_by_key(|&(bytes, _)| core::cmp::Reverse(bytes));
        let parts = parts
            .iter()
            .filter(|(bytes, _)| *bytes > 0)
            .map(|(bytes, name)| format!("{} of {name}", byte_size(*bytes)));

        let (needed, room) =
            (byte_size(plan.memory.needed(tile)), byte_size(plan.target.chip().bytes_per_tile));
        let node = self.node_of_step(step);
        let during =
            node.map_or(String::new(), |node| format!(" during {} `{}`", node.op_type, node.name));
        let message = format!(
            "the program does not fit: tile {tile} needs {needed} of its {room}{during}, with {}",
            joined(parts, "; ")
        );
        let mut warning = Diagnostic::warning(message);
        warning.op = node.map(|node| node.name.clone());
        warning.on_tile(tile).at(node.and_then(|node| node.span))
    }
}
