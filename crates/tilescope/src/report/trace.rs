//! The timeline in the Trace Event format, which Perfetto opens. A step of a loop is one slice for all its runs.
//! Each IPU is a process. Of a pipeline, it has the first micro-batch.

use serde_json::json;
use tilescope_core::session::Compiled;
use tilescope_core::tiles::{Span, StepId, Tally, Timeline};

const TRACKS: [&str; 4] = ["ops", "sync", "exchange", "compute"];

pub fn trace(compiled: &Compiled, tally: &Tally) -> std::io::Result<Vec<u8>> {
    let plan = &compiled.plan;
    // In whole nanoseconds, so that no two slices of a track overlap by rounding.
    let nanoseconds = |cycles: u64| (cycles as f64 * 1e9 / plan.target.chip().clock_hertz).round();
    let slice = |ipu: u32, track: usize, name: &str, [start, end]: [u64; 2], details| {
        let start = nanoseconds(start);
        let end = nanoseconds(end);
        json!({"ph": "X", "pid": ipu + 1, "tid": track + 1, "name": name, "ts": start / 1e3, "dur": (end - start) / 1e3, "args": details})
    };
    let mut events = Vec::new();
    for ipu in 0..plan.target.ipus() {
        let title = format!("Tilescope's estimate for {}, IPU {ipu}", plan.target.chip().name);
        events.push(
            json!({"ph": "M", "pid": ipu + 1, "name": "process_name", "args": {"name": title}}),
        );
        for (track, name) in TRACKS.iter().enumerate() {
            events.push(json!({"ph": "M", "pid": ipu + 1, "tid": track + 1, "name": "thread_name", "args": {"name": name}}));
        }
    }
    let timeline = Timeline::new(plan, tally);
    let micro_batches = plan.pipeline.as_ref().map_or(1, |own| own.micro_batches);
    // A step of several IPUs is drawn on the first.
    let place = |step: StepId| {
        (plan.steps[step].owner, timeline.spans[step].ipus.first().copied().unwrap_or(0))
    };
    let numbers = Vec::from_iter(plan.steps.keys());
    for steps in numbers.chunk_by(|&a, &b| place(a) == place(b)) {
        let ipu = place(steps[0]).1;
        let begun = timeline.spans[steps[0]].start;
        let mut end = begun;
        for &step in steps {
            let Span { start, runs, cycles, ipus, .. } = timeline.spans[step];
            let data = json!({"bytes": plan.memory.fullest_by_step[step]});
            events.push(json!({"ph": "C", "pid": ipu + 1, "name": "data on the fullest tile", "ts": nanoseconds(start) / 1e3, "args": data}));
            let repeats = micro_batches.min(runs).max(1);
            let phases =
                (1..).zip([cycles.sync, cycles.exchange, cycles.compute].map(|all| all / repeats));
            end = end.max(start);
            for (track, part) in phases.filter(|&(_, part)| part > 0) {
                let details = json!({"step": step.index(), "runs": runs / repeats, "ipus": ipus, "estimated_cycles": part});
                let start = end;
                end = start.saturating_add(part);
                events.push(slice(
                    ipu,
                    track,
                    plan.steps[step].action.name(),
                    [start, end],
                    details,
                ));
            }
        }
        let node = compiled.node_of_step(steps[0]).filter(|_| end > begun);
        events.extend(
            node.map(|node| slice(ipu, 0, &node.name, [begun, end], json!({"type": node.label()}))),
        );
    }
    Ok(serde_json::to_vec(&json!({"displayTimeUnit": "ns", "traceEvents": events}))?)
}
