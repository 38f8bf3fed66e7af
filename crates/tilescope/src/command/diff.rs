//! `diff`: what changed between two reports.

use crate::arguments::Comparison;
use crate::context::Context;
use crate::table;
use serde::Deserialize;
use std::collections::BTreeMap;
use std::path::Path;
use tilescope::{Choices, Refusal, Result, ensure, error};
use tilescope_core::diagnostic::joined;
use tilescope_formats::decode_text;

/// The part of a report that is compared.
#[derive(Deserialize)]
struct Figures {
    cycles: Cycles,
    memory: Memory,
    steps: Vec<Step>,
    #[serde(default)]
    choices: Choices,
}

#[derive(Deserialize)]
struct Cycles {
    total: u64,
}

#[derive(Deserialize)]
struct Memory {
    fits: bool,
    peak_bytes_per_tile: Vec<u64>,
    estimated_overhead_bytes_per_tile: Vec<u64>,
}

#[derive(Deserialize)]
struct Step {
    op: String,
    runs: u64,
    cycles: u64,
    exchanged_bytes: u64,
}

impl Figures {
    fn read(path: &Path, context: &Context) -> Result<Self> {
        serde_json::from_str(&decode_text(&context.reader.read(path)?)).map_err(|fault| {
            error!("{} is not the report of a plan: {fault}", path.display())
                .with_hint("`tilescope plan MODEL --report F.json` writes one")
        })
    }

    fn fullest_bytes(&self) -> u64 {
        let tiles = self
            .memory
            .peak_bytes_per_tile
            .iter()
            .zip(&self.memory.estimated_overhead_bytes_per_tile);
        tiles.map(|(data, overhead)| data.saturating_add(*overhead)).max().unwrap_or(0)
    }

    /// Each op's cycles and exchanged bytes.
    fn by_op(&self) -> BTreeMap<&str, [u64; 2]> {
        let mut ops = BTreeMap::<_, [u64; 2]>::new();
        for step in &self.steps {
            let sums = ops.entry(step.op.as_str()).or_default();
            for (sum, once) in sums.iter_mut().zip([step.cycles, step.exchanged_bytes]) {
                *sum = sum.saturating_add(once.saturating_mul(step.runs));
            }
        }
        ops
    }
}

fn percent(before: u64, after: u64) -> f64 {
    if before == after { 0.0 } else { 100.0 * (after as f64 - before as f64) / before as f64 }
}

fn change(before: u64, after: u64) -> String {
    if before == 0 && after > 0 {
        "up from 0".into()
    } else {
        format!("{:+.1}%", percent(before, after))
    }
}

fn op_lines(before: &Figures, after: &Figures) -> Vec<String> {
    let [old, new] = [before, after].map(Figures::by_op);
    let mut rows = Vec::new();
    for &op in old.keys().chain(new.keys().filter(|op| !old.contains_key(*op))) {
        let what = match (old.contains_key(op), new.contains_key(op)) {
            (false, _) => "new",
            (_, false) => "gone",
            _ if before.choices.get(op).map(|own| own.split)
                != after.choices.get(op).map(|own| own.split) =>
            {
                "another split"
            }
            _ => "",
        };
        let [was, is] = [&old, &new].map(|ops| ops.get(op).copied().unwrap_or_default());
        if was != is {
            let cells = [
                op.into(),
                what.into(),
                was[0].to_string(),
                is[0].to_string(),
                change(was[0], is[0]),
                was[1].to_string(),
                is[1].to_string(),
            ];
            rows.push((was[0].abs_diff(is[0]), cells.to_vec()));
        }
    }
    if rows.is_empty() {
        return vec!["No op's cycles or exchange changed.".into()];
    }
    rows.sort_by_key(|&(difference, _)| std::cmp::Reverse(difference));
    let heads = ["op", "", "cycles in A", "in B", "change", "bytes exchanged in A", "in B"];
    table::lines(&heads, 2, rows.into_iter().map(|(_, cells)| cells))
}

pub fn execute(comparison: &Comparison, context: &mut Context) -> Result<(), Refusal> {
    let before = Figures::read(&comparison.before, context)?;
    let after = Figures::read(&comparison.after, context)?;
    let totals = [
        ("estimated cycles", before.cycles.total, after.cycles.total),
        ("memory of the fullest tile", before.fullest_bytes(), after.fullest_bytes()),
    ];
    let rows = totals
        .map(|(name, was, is)| vec![name.into(), was.to_string(), is.to_string(), change(was, is)]);
    let [was, is] =
        [&before, &after].map(|own| if own.memory.fits { "yes" } else { "no" }.to_string());
    let verdicts = vec!["fits".into(), was, is, String::new()];
    context.print(&table::lines(&["", "A", "B", "change"], 1, rows.into_iter().chain([verdicts])));
    context.print(&[vec![String::new()], op_lines(&before, &after)].concat());

    let Some(most) = comparison.fail_above else { return Ok(()) };
    let worse = totals.iter().filter(|&&(_, was, is)| percent(was, is) > most);
    let worse =
        joined(worse.map(|&(name, was, is)| format!("{name} {}", change(was, is))), ", and ");
    ensure!(worse.is_empty(), "a regression above {most}%: {worse}");
    Ok(())
}
