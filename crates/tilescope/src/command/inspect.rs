//! What `--top`, `--why` and `--mapping` print.

use crate::table;
use tilescope::report::{Choice, Step};
use tilescope::{Report, Result, error};
use tilescope_core::diagnostic::{byte_size, joined, nearest};
use tilescope_core::session::Compiled;
use tilescope_core::tiles::{Tally, Timeline};

pub fn top(compiled: &Compiled, tally: &Tally, count: usize) -> Vec<String> {
    let timeline = Timeline::new(&compiled.plan, tally);
    let all = timeline.step_cycles().max(1) as f64;
    let mut costs: Vec<_> =
        timeline.by_op().into_iter().filter(|(_, cost)| cost.cycles > 0).collect();
    costs.sort_by_key(|(_, cost)| std::cmp::Reverse(cost.cycles));
    let rows = costs.into_iter().take(count).map(|(node, cost)| {
        let node = &compiled.graph.nodes[node];
        let bytes =
            [cost.exchanged_bytes, cost.weight_bytes, cost.computed_bytes, cost.fullest_bytes];
        let share = format!("{:.1}%", 100.0 * cost.cycles as f64 / all);
        [
            &[node.name.clone(), node.label(), cost.cycles.to_string(), share][..],
            &bytes.map(byte_size),
        ]
        .concat()
    });
    let heads = [
        "op",
        "type",
        "estimated cycles",
        "share",
        "exchanged",
        "weights",
        "computed",
        "fullest tile",
    ];
    [vec![String::new()], table::lines(&heads, 2, rows)].concat()
}

fn indented(lines: Vec<String>) -> impl Iterator<Item = String> {
    lines.into_iter().map(|line| format!("    {line}"))
}

fn step_row(step: &Step) -> Vec<String> {
    let moved = joined(step.operands.iter().map(|name| format!("`{name}`")), ", ");
    let name =
        if moved.is_empty() { step.name.clone() } else { format!("{}: copies {moved}", step.name) };
    let [runs, cycles, compute] =
        [step.runs, step.cycles, step.compute_cycles].map(|count| count.to_string());
    vec![name, runs, cycles, compute, byte_size(step.exchanged_bytes)]
}

fn split_row((index, choice): (usize, &Choice)) -> Vec<String> {
    let verdict = match choice.fits {
        _ if index == 0 => "taken",
        true => "",
        false => "too much memory",
    };
    let split = serde_json::to_string(&choice.split).unwrap_or_default();
    vec![
        choice.label.clone(),
        split,
        verdict.into(),
        choice.cycles.to_string(),
        byte_size(choice.temporary_bytes),
    ]
}

/// `asked` is a node's name or a result's. The copies of a node on each shard or rank come with it.
pub fn why(report: &Report, asked: &str) -> Result<Vec<String>> {
    let is_asked = |name: &String| {
        name.strip_prefix(asked).is_some_and(|rest| rest.is_empty() || rest.starts_with('@'))
    };
    let ops: Vec<_> = report
        .ops
        .iter()
        .filter(|op| is_asked(&op.name) || op.outputs.iter().any(is_asked))
        .collect();
    let mut headings: Vec<_> =
        ops.iter().map(|op| (op.name.as_str(), op.op_type.as_str())).collect();
    // An op that was fused or folded away has only its reasons left.
    if ops.iter().all(|op| op.name != asked) && report.decisions.iter().any(|own| own.op == asked) {
        headings.insert(0, (asked, "The model's"));
    }
    if headings.is_empty() {
        let fault = error!("--why names `{asked}`, but the plan has no such node");
        return Err(match nearest(asked, report.ops.iter().map(|op| op.name.as_str())) {
            Some(meant) => fault.with_hint(format!("did you mean `{meant}`?")),
            None => fault.with_hint("--top lists the costliest"),
        });
    }
    let mut lines = Vec::new();
    for (name, op_type) in headings {
        lines.extend([String::new(), format!("{op_type} `{name}`")]);
        let steps: Vec<_> =
            report.steps.iter().filter(|step| step.op == name).map(step_row).collect();
        if !steps.is_empty() {
            lines.extend(indented(table::lines(
                &["step", "runs", "estimated cycles", "compute", "exchanged"],
                1,
                steps,
            )));
        }
        for decision in report.decisions.iter().filter(|own| own.op == name) {
            lines.push(format!("  {}: {}", decision.topic, decision.reason));
            if !decision.choices.is_empty() {
                let heads = ["split", "as a choice", "", "planner's cycles", "temporaries"];
                lines.extend(indented(table::lines(
                    &heads,
                    3,
                    decision.choices.iter().enumerate().map(split_row),
                )));
            }
        }
    }
    Ok(lines)
}

pub fn mappings(report: &Report) -> Vec<String> {
    let mut lines = Vec::new();
    for (name, mapping) in
        report.tensors.iter().filter_map(|(name, own)| Some((name, own.mapping.as_ref()?)))
    {
        lines.extend([String::new(), format!("The mapping of `{name}`, in row-major order")]);
        let rows = mapping.iter().map(|row| row.iter().map(usize::to_string).collect());
        lines.extend(indented(table::lines(&["tile", "begin", "end"], 0, rows)));
    }
    lines
}
