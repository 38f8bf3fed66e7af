//! What the command prints.

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use std::io::{IsTerminal, Write};
use tilescope::images::best_classes;
use tilescope::report::Rates;
use tilescope_core::tiles::Timeline;

use tilescope::{Diagnostic, Inputs};
use tilescope_core::diagnostic::{byte_size, counted, joined};
use tilescope_core::graph::Graph;
use tilescope_core::numeric::Array;
use tilescope_core::session::Compiled;
use tilescope_core::tiles::{Loop, Tally};

const MOST_DIAGNOSTICS: usize = 50;
const COSTLIEST_LINES: usize = 5;

/// Prints lines, with any control characters from a model's names made harmless.
pub fn print(mut out: impl Write, lines: &[String]) -> tilescope::Result<()> {
    let mut harmless = lines.iter().map(|line| line.replace(char::is_control, "\u{fffd}"));
    match harmless.try_for_each(|line| writeln!(out, "{line}")) {
        // A reader that has gone, such as `head`, is no reason to fail.
        Err(fault) if fault.kind() != std::io::ErrorKind::BrokenPipe => {
            Err(tilescope::error!("the standard output cannot be written: {fault}"))
        }
        _ => Ok(()),
    }
}

pub fn print_diagnostics<'a>(
    diagnostics: impl Iterator<Item = &'a Diagnostic>,
    path: &str,
    text: &str,
) {
    let mut out = std::io::stderr().lock();
    let renderer = if out.is_terminal() { Renderer::styled() } else { Renderer::plain() };
    let mut diagnostics: Vec<_> = diagnostics.collect();
    diagnostics.sort_by_key(|diagnostic| !diagnostic.is_error());
    for diagnostic in diagnostics.iter().take(MOST_DIAGNOSTICS) {
        let level = if diagnostic.is_error() { Level::ERROR } else { Level::WARNING };
        let (path, text) =
            diagnostic.file.as_ref().map_or((path, text), |file| (&file.name, &file.text));
        let tile = diagnostic
            .tile
            .filter(|_| diagnostic.is_error() && diagnostic.file.is_none())
            .map(|tile| Level::NOTE.message(format!("on tile {tile}")));
        let source = diagnostic.span.filter(|span| text.get(span.range()).is_some()).map(|span| {
            Snippet::source(text).path(path).annotation(AnnotationKind::Primary.span(span.range()))
        });
        let hint = diagnostic.hint.as_ref().map(|hint| Level::HELP.message(hint));
        let group = Group::with_title(level.primary_title(&diagnostic.message))
            .elements(source)
            .elements(tile)
            .elements(hint);
        let _ = writeln!(out, "{}", renderer.render(&[group]));
    }
    if let Some(more @ 1..) = diagnostics.len().checked_sub(MOST_DIAGNOSTICS) {
        let _ = writeln!(out, "and {more} more");
    }
}

pub fn shapes(graph: &Graph) -> Vec<String> {
    let width =
        graph.values.iter().map(|value| value.name.chars().count()).max().unwrap_or(0).min(40);
    graph.values.iter().map(|value| format!("{:width$}  {}", value.name, value.fact)).collect()
}

fn describe(array: &Array) -> String {
    const SHOWN: usize = 6;
    let shown = joined(array.numbers().take(SHOWN).map(|number| number.brief(array.dtype())), ", ");
    let is_sound = tilescope_core::numeric::mishap::all_finite(array.dtype(), array.bytes());
    let count = |matches: fn(f64) -> bool, what| {
        let suspects = array.numbers().take(if is_sound { 0 } else { array.len() });
        match suspects.filter(|number| matches(number.real())).count() {
            0 => String::new(),
            count => format!("; {count} {what}"),
        }
    };

    let more = if array.len() > SHOWN { ", ..." } else { "" };
    format!(
        "{} = {{{shown}{more}}}{}{}",
        array.ty(),
        count(f64::is_nan, "NaN"),
        count(f64::is_infinite, "infinite")
    )
}

pub fn values(graph: &Graph, inputs: &Inputs, outputs: &[(String, Array)]) -> Vec<String> {
    let names = graph.inputs[..graph.inputs.len() - graph.seeds].iter().map(|&id| &graph[id].name);
    let random = joined(names.filter(|name| !inputs.contains_key(*name)), ", ");
    let random = (!random.is_empty()).then(|| format!("inputs    seeded random data for {random}"));
    let mut lines = Vec::from_iter(random);
    for (name, array) in outputs {
        lines.push(format!("output    {name}: {}", describe(array)));
        let score = |class: usize| format!("[{class}] {}", array.get(class).brief(array.dtype()));
        let best = joined(best_classes(array).into_iter().map(score), ", ");
        lines.extend((!best.is_empty()).then(|| format!("          largest: {best}")));
    }
    lines
}

pub fn printed(tally: &Tally) -> Vec<String> {
    let lines = tally
        .log
        .printed
        .iter()
        .flat_map(|own| own.text.lines().map(move |line| (own, line.replace('\t', "    "))));
    lines
        .map(|(own, line)| format!("printf    tile {}, worker {}: {line}", own.tile, own.worker))
        .collect()
}

/// The lines of C++ that take the most cycles.
fn costliest_lines(tally: &Tally) -> Vec<String> {
    let mut lines: Vec<_> = tally.log.lines.iter().collect();
    lines.sort_by_key(|(_, cycles)| std::cmp::Reverse(**cycles));
    let all: u64 = tally.log.lines.values().sum();
    let describe = |((file, line), &cycles): (&(_, u32), &u64)| {
        format!(
            "line      {file}:{line}: an estimated {cycles} worker cycles, {}% of the C++",
            cycles * 100 / all.max(1)
        )
    };
    lines.into_iter().take(COSTLIEST_LINES).map(describe).collect()
}

/// Where the cycles go, if there are several kinds of op to share them.
fn costliest_ops(compiled: &Compiled, timeline: &Timeline) -> Option<String> {
    let mut kinds = std::collections::BTreeMap::<&str, u64>::new();
    for (node, cost) in timeline.by_op().into_iter().filter(|(_, cost)| cost.cycles > 0) {
        let cycles = kinds.entry(&compiled.graph.nodes[node].op_type).or_default();
        *cycles = cycles.saturating_add(cost.cycles);
    }
    let mut kinds = Vec::from_iter(kinds);
    let all = timeline.step_cycles().max(1);

    kinds.sort_by_key(|&(_, cycles)| std::cmp::Reverse(cycles));
    let shares = kinds
        .iter()
        .take(COSTLIEST_LINES)
        .map(|&(kind, cycles)| format!("{kind} {:.0}%", 100.0 * cycles as f64 / all as f64));
    (kinds.len() > 1).then(|| format!("          {}", joined(shares, ", ")))
}

fn rate_lines(compiled: &Compiled, timeline: &Timeline) -> Vec<String> {
    let Rates { latency_seconds, samples_per_second, note, .. } = Rates::new(compiled, timeline);
    let each = if compiled.plan.pipeline.is_some() { "a micro-batch" } else { "a batch" };
    let decimals = if samples_per_second < 100.0 { 2 } else { 0 };
    let rate = format!(
        "rate      an estimated {samples_per_second:.decimals$} samples a second, and a latency of {:.1} µs for {each} of {}",
        latency_seconds * 1e6,
        compiled.graph.parallelism.batch
    );
    [rate].into_iter().chain(note.map(|note| format!("          {note}"))).collect()
}

fn host_line(timeline: &Timeline) -> Option<String> {
    let transfers = timeline.host_transfers();
    let bytes = byte_size(transfers.iter().map(|transfer| transfer.bytes).sum());
    let time = transfers.iter().map(|transfer| transfer.seconds * 1e6).reduce(|a, b| a + b)?;
    Some(format!("host      {bytes} of inputs and outputs take an estimated {time:.1} µs more"))
}

/// A loop's trips, and what one costs.
fn describe_loop(compiled: &Compiled, tally: &Tally, found: &Loop) -> String {
    let name = compiled.node_of_step(found.test).map_or("", |node| &node.name);
    let trips = match (tally.trips(found), tally.is_assumed && found.count.is_none()) {
        (_, true) => "only a run can count its trips, so 1 is assumed".into(),
        (1, _) => "1 trip".into(),
        (trips, _) => format!("{trips} trips"),
    };
    format!(
        "loop      {name}: {trips}; an estimated {} cycles a trip",
        compiled.plan.trip_cycles(found)
    )
}

pub fn plan(compiled: &Compiled, tally: &Tally) -> Vec<String> {
    let (plan, memory) = (&compiled.plan, &compiled.plan.memory);
    let target = plan.target;
    let tile = memory.fullest_tile();
    let timeline = Timeline::new(plan, tally);
    let cycles = timeline.cycles;
    let mut lines = vec![
        format!(
            "target    {}, {} of {}{}",
            target.chip().name,
            counted(target.ipus() as usize, "IPU"),
            counted(target.tiles_per_ipu() as usize, "tile"),
            if target.exists() { "" } else { ": NO SUCH CHIP EXISTS" }
        ),
        format!(
            "program   {}, {}, {} exchanged",
            counted(compiled.graph.nodes.len(), "op"),
            counted(plan.steps.len(), "step"),
            byte_size(timeline.exchanged_bytes)
        ),
        format!(
            "memory    {}: the fullest tile, {tile}, holds {} of data and an estimated {} of code and stacks, of {}",
            if plan.fits() { "fits" } else { "DOES NOT FIT" },
            byte_size(memory.peak_bytes[tile as usize]),
            byte_size(memory.overhead_bytes[tile as usize]),
            byte_size(target.chip().bytes_per_tile),
        ),
        format!(
            "cycles    an estimated {} ({:.1} µs): {} compute, {} exchange, {} sync",
            cycles.total(),
            timeline.seconds() * 1e6,
            cycles.compute,
            cycles.exchange,
            cycles.sync,
        ),
    ];
    lines.extend(
        plan.loops()
            .iter()
            .take(MOST_DIAGNOSTICS)
            .map(|found| describe_loop(compiled, tally, found)),
    );
    if tally.is_assumed && plan.steps.iter().any(|step| step.action.kind() == "if") {
        lines.push("branches  the costlier side of each is assumed".into());
    }
    lines.extend(costliest_ops(compiled, &timeline));
    lines.extend(costliest_lines(tally));
    if tally.is_assumed && plan.assumes_costs() {
        lines.push(
            "vertices  only a run can count the cycles of C++ vertices, so they are assumed".into(),
        );
    }
    let compared =
        plan.costs.iter().filter_map(|cost| Some((cost.cycles.compute, cost.upstream_cycles?)));
    if let Some((ours, upstream)) = compared.reduce(|a, b| (a.0 + b.0, a.1 + b.1)) {
        lines.push(format!("          NormCE's vertices: {ours} from their instruction counts, {upstream} by upstream's own estimate"));
    }
    lines.extend(rate_lines(compiled, &timeline));
    lines.extend(host_line(&timeline));
    lines
}
