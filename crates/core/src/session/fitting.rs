//! Says why a program does not fit, and what would help.

use super::Compiled;
use crate::diagnostic::{byte_size, joined};
use crate::numeric::DType;
use crate::prelude::*;
use crate::tiles::Contents;

const MOST_NAMED: usize = 4;

impl Compiled {
    pub(super) fn overflow_warning(&self) -> Diagnostic {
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
        parts.sort_by_key(|&(bytes, _)| core::cmp::Reverse(bytes));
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
        let mut warning = Diagnostic::warning(message).with_hint(self.remedies(step, tile));
        warning.op = node.map(|node| node.name.clone());
        warning.on_tile(tile).at(node.and_then(|node| node.span))
    }

    /// Only what would shrink a good part of this tile's contents.
    fn remedies(&self, step: usize, tile: u32) -> String {
        let (plan, graph) = (&self.plan, &self.graph);
        let (mut floats, mut temporaries) = (0, plan.load(step, tile).buffer_bytes);
        for (id, bytes) in plan.contents(step, tile) {
            let variable = &plan.variables[id.index()];
            floats += if variable.dtype == DType::F32 { bytes } else { 0 };
            temporaries += if matches!(variable.contents, Contents::Program) { bytes } else { 0 };
        }
        let (needed, chip, tiles) =
            (plan.memory.needed(tile), plan.target.chip(), u64::from(plan.target.tiles()));
        let enough = (needed * tiles).div_ceil(chip.bytes_per_tile);
        let mut remedies = vec![match enough.div_ceil(plan.target.ipus().into()) {
            each if each <= chip.tiles.into() => format!("use more tiles, perhaps {each} or more"),
            _ => format!(
                "use more tiles, perhaps those of {} or more IPUs",
                enough.div_ceil(chip.tiles.into())
            ),
        }];
        let is_mostly_half = graph
            .nodes
            .iter()
            .flat_map(|node| &node.outputs)
            .any(|&id| graph.ty(id).dtype == DType::F16);
        if floats > needed / 8 && !is_mostly_half {
            remedies.push(format!(
                "convert to float16 (--half), which halves {} of it",
                byte_size(floats)
            ));
        }
        let has_batch = graph
            .inputs
            .first()
            .is_some_and(|&id| graph.ty(id).shape.first().is_some_and(|&batch| batch > 1));
        if temporaries > needed / 8 && has_batch {
            remedies.push(format!(
                "run the batch in shards, which divides up to {} of it",
                byte_size(temporaries)
            ));
        }
        joined(remedies, "; or ")
    }
}
