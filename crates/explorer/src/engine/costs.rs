//! What each op costs in cycles, memory and exchange.

use super::folding::groups;
use super::owner::{owner, scope};
use crate::answer::CostRow;
use std::collections::BTreeSet;
use tilescope_core::graph::model::Model;
use tilescope_core::session::Compiled;
use tilescope_core::tiles::{Contents, Tally};

/// Of the ops that cost anything, in running order.
pub fn rows(Compiled { graph, plan, .. }: &Compiled, model: &Model, tally: &Tally) -> Vec<CostRow> {
    let names: Vec<_> = graph.nodes.iter().map(|node| scope(node, model) + &node.name).collect();
    let row = |(node, layer): (_, Option<&str>)| CostRow {
        owner: owner(node, model),
        layer: layer.map(String::from),
        tensor: graph.name_of_result(node).into(),
        ..CostRow::default()
    };
    let mut rows: Vec<_> = graph.nodes.iter().zip(groups(&names, 0)).map(row).collect();
    for (index, step) in plan.steps.iter().enumerate() {
        let row = &mut rows[step.owner];
        let exchanged = plan.costs[index].exchanged_bytes.saturating_mul(tally.runs[index]);
        row.cycles = row.cycles.saturating_add(plan.all_cycles(index, tally).total());
        row.exchanged_bytes = row.exchanged_bytes.saturating_add(exchanged);
        row.fullest_bytes = row.fullest_bytes.max(plan.memory.fullest_by_step[index]);
    }
    let lived: BTreeSet<_> = plan.memory.lives.iter().map(|(id, _)| id.index()).collect();
    for variable in lived.into_iter().map(|index| &plan.variables[index]) {
        let Some(row) = rows.get_mut(variable.owner) else { continue };
        *(if matches!(variable.contents, Contents::Program) {
            &mut row.computed_bytes
        } else {
            &mut row.weight_bytes
        }) += variable.bytes();
    }
    rows.retain(|row| row.cycles + row.weight_bytes > 0);
    rows
}
