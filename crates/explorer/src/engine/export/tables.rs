//! Tables as CSV.

use std::io::Result;
use tilescope_core::graph::model::Model;
use tilescope_core::session::Compiled;
use tilescope_core::tiles::{Tally, Timeline};

/// A spreadsheet would take a name for a formula, a number or a date, unless an apostrophe leads.
fn as_text(name: &str) -> String {
    let is_plain =
        name.chars().next().is_none_or(|first| first.is_alphabetic() || "/_%".contains(first));
    let is_truth = ["true", "false"].iter().any(|word| name.eq_ignore_ascii_case(word));
    if is_plain && !is_truth { name.into() } else { format!("'{name}") }
}

fn table<'a, const NAMES: usize, const NUMBERS: usize>(
    heads: &str,
    rows: impl Iterator<Item = ([&'a str; NAMES], [u64; NUMBERS])>,
) -> Result<Vec<u8>> {
    // Excel takes a file for UTF-8 only if it starts with this mark.
    let mut writer = csv::WriterBuilder::new()
        .quote_style(csv::QuoteStyle::NonNumeric)
        .from_writer("\u{feff}".as_bytes().to_vec());
    writer.write_record(heads.split(','))?;
    for (names, numbers) in rows {
        writer.write_record(
            names.map(as_text).into_iter().chain(numbers.map(|number| number.to_string())),
        )?;
    }
    writer.into_inner().map_err(|fault| fault.into_error())
}

pub fn ops(compiled: &Compiled, model: &Model, tally: &Tally) -> Result<Vec<u8>> {
    let rows =
        crate::engine::costs::rows(&compiled.graph, model, &Timeline::new(&compiled.plan, tally));
    let cells = rows.iter().map(|row| {
        let names =
            [row.owner.name.as_str(), &row.owner.op_type, row.layer.as_deref().unwrap_or("")];
        (
            names,
            [
                row.cycles,
                row.weight_bytes,
                row.computed_bytes,
                row.fullest_bytes,
                row.exchanged_bytes,
            ],
        )
    });
    table(
        "op,type,layer,estimated_cycles,weight_bytes,computed_bytes,fullest_tile_bytes,exchanged_bytes",
        cells,
    )
}

pub fn steps(compiled: &Compiled, tally: &Tally) -> Result<Vec<u8>> {
    let plan = &compiled.plan;
    let timeline = Timeline::new(plan, tally);
    let cells = plan.steps.iter_enumerated().map(|(index, step)| {
        let cycles = timeline.once(index);
        let op = compiled.node_of_step(index).map_or("", |node| &node.name);
        let exchanged = plan.costs[index].exchanged_bytes;
        let fullest = plan.memory.fullest_by_step[index];
        (
            [op, step.action.name()],
            [
                index.index() as u64,
                tally.runs[index],
                cycles.sync,
                cycles.exchange,
                cycles.compute,
                exchanged,
                fullest,
            ],
        )
    });
    table(
        "op,name,step,runs,estimated_sync_cycles,estimated_exchange_cycles,estimated_compute_cycles,exchanged_bytes,fullest_tile_bytes",
        cells,
    )
}

pub fn tiles(compiled: &Compiled, tally: &Tally) -> Result<Vec<u8>> {
    let plan = &compiled.plan;
    let memory = &compiled.plan.memory;
    let costs = Timeline::new(plan, tally).by_tile(plan.steps.keys());
    let rows = costs.into_iter().enumerate().map(|(tile, cost)| {
        [
            tile as u64,
            memory.peak_bytes[tile],
            memory.overhead_bytes[tile],
            cost.compute_cycles,
            cost.received,
        ]
    });

    table(
        "tile,peak_data_bytes,estimated_overhead_bytes,estimated_compute_cycles,received_bytes",
        rows.map(|row| ([], row)),
    )
}
