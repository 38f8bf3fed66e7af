//! Each step's sync, exchange and compute, and memory over time.

use crate::paint::{Painter, Theme, place_in, use_size};
use crate::store::{Store, use_provided};
use crate::widgets::slider;
use crate::words::{byte_size, counted, duration, grouped};
use gloo_timers::callback::Timeout;
use tilescope_explorer::answer::{StepRow, Summary, shortened};
use yew::prelude::*;

const LEFT: f64 = 80.0;
/// The height of a line of labels.
const LINE: f64 = 13.0;
const LOOP_ROW: f64 = 16.0;
const MOST_LOOP_ROWS: usize = 3;
/// Of the steps, the lanes and the memory's label. Loops get only what is left.
const LEAST_HEIGHT: f64 = 79.0;
const PLAY_MILLISECONDS: u32 = 800;
const MOST_TABLE_ROWS: usize = 300;

#[component]
pub fn Controls() -> Html {
    let store = use_provided::<Store>();
    let is_playing = use_state_eq(|| false);
    let step = store.focus.step;
    let count = store.plan.steps.len();
    // The place after the last step is the whole program.
    let place = step.unwrap_or(count);
    let go = store.on_look(|state, place| state.select_step(Some(place)));
    let advance = go.clone();
    let stop = is_playing.setter();
    let toggle = is_playing.clone();
    let start = go.clone();
    use_effect_with((*is_playing, step), move |&(is_playing, step)| {
        step.is_none().then(|| stop.set(false));
        let timer = step
            .filter(|_| is_playing)
            .map(|step| Timeout::new(PLAY_MILLISECONDS, move || advance.emit(step + 1)));
        move || drop(timer)
    });
    let play = move |_| {
        step.is_none().then(|| start.emit(0));
        toggle.set(!*toggle);
    };
    let text = step.map_or(format!("all {}", counted(count, "step")), |step| {
        format!("step {} of {count}", step + 1)
    });
    html! {
        <span class="row end stepper">
            <button class="quiet" aria-label="Previous step" disabled={place == 0} onclick={go.reform(move |_| place.saturating_sub(1))}>{"‹"}</button>
            <button disabled={count == 0} onclick={play}>{if *is_playing { "Pause" } else { "Play" }}</button>
            <button class="quiet" aria-label="Next step" disabled={count == 0} onclick={go.reform(move |_| step.map_or(0, |step| step + 1))}>{"›"}</button>
            {slider("Step", place, count, text.clone(), go)}
            <output>{text}</output>
        </span>
    }
}

/// Of one time that it runs.
fn cycles(step: &StepRow) -> u64 {
    step.sync + step.exchange + step.compute
}

/// Where each step begins, and the last one ends. They are laid end to end, even if IPUs take
/// them at once. A step of no cycles still gets a sliver.
fn edges(Summary { steps, .. }: &Summary, width: f64) -> Vec<f64> {
    let room = (width - LEFT - 12.0).max(1.0);
    let sliver = (room / 4.0 / steps.len().max(1) as f64).min(5.0);
    let times = steps.iter().map(|step| cycles(step) as f64 * step.runs as f64);
    let per_cycle = (room - sliver * steps.len() as f64) / times.clone().sum::<f64>().max(1.0);
    let ends = times.scan(LEFT, |edge, time| {
        *edge += sliver + per_cycle * time;
        Some(*edge)
    });
    [LEFT].into_iter().chain(ends).collect()
}

fn describe(step: &StepRow) -> String {
    let upstream = step
        .upstream_compute
        .map_or(String::new(), |cycles| format!(" (upstream estimates {})", grouped(cycles)));
    let work = if step.vertices == 1 {
        "1 vertex · ".into()
    } else if step.vertices > 0 {
        format!("{} vertices · ", grouped(step.vertices as u64))
    } else {
        String::new()
    };
    let runs = match step.runs {
        0 => "never runs · ".into(),
        1 => String::new(),
        runs => format!("runs {} times, each with ", grouped(runs)),
    };
    format!(
        "{} {}: {} · {runs}{work}{} exchanged · estimated cycles: {} sync, {} exchange, {} compute{upstream}",
        step.owner.op_type,
        shortened(&step.owner.name),
        shortened(&step.name),
        byte_size(step.exchanged_bytes),
        grouped(step.sync),
        grouped(step.exchange),
        grouped(step.compute),
    )
}

fn describe_all(plan: &Summary) -> String {
    let exchanged = byte_size(plan.headline.exchanged_bytes);
    let [sync, exchange, compute] = plan.phases.map(grouped);
    let cycles = format!("{sync} sync, {exchange} exchange, {compute} compute");
    let host = format!("{} more for the host", duration(plan.host_seconds));
    format!("{exchanged} exchanged · estimated cycles: {cycles} · {host}")
}

#[derive(Properties, PartialEq)]
pub struct Props {
    /// The switch between the steps and the IPUs' lanes, if there are several.
    pub views: Html,
}

#[component]
pub fn Timeline(Props { views }: &Props) -> Html {
    let store = use_provided::<Store>();
    let theme = use_provided::<Theme>();
    let node = use_node_ref();
    let hovered = use_state_eq(|| None::<usize>);
    let size = use_size(&node);
    let plan = store.plan.value.clone();
    let selected = store.focus.step;
    let canvas = node.clone();
    use_effect_with(
        (plan.clone(), size, theme, selected, store.focus.op.clone(), store.tensor.skipped.clone()),
        move |(plan, size, theme, selected, op, skipped)| {
            let is_faded = |index: usize| {
                let step: &StepRow = &plan.steps[index];
                let is_aside = step.runs == 0
                    || skipped.contains(&index)
                    || op.as_ref().is_some_and(|op| !step.owner.is(op));
                is_aside || selected.is_some_and(|selected| index > selected)
            };
            if let Some(painter) = Painter::new(&canvas, *size).filter(|_| !plan.steps.is_empty()) {
                draw(&painter, theme, plan, *selected, &is_faded);
            }
        },
    );
    let step_at = {
        let node = node.clone();
        let edges = edges(&plan, size.0);
        move |event: &MouseEvent| {
            edges
                .partition_point(|&edge| edge < place_in(&node, event).0)
                .checked_sub(1)
                .filter(|&step| step + 1 < edges.len())
        }
    };
    let reading = hovered.or(selected).and_then(|step| plan.steps.get(step));
    let reading = reading.map_or_else(|| describe_all(&plan), describe);

    let over = step_at.clone();
    let point = hovered.setter();
    let unpoint = hovered.setter();
    html! {
        <>
        <div class="stage">
            <canvas ref={node} class="timeline" role="img" title="Click a step to stop there" aria-label="The steps over time. The table after it lists them."
                onclick={store.on_look(move |state, event: MouseEvent| state.select_step(step_at(&event).filter(|&step| Some(step) != selected)))}
                onpointermove={move |event: PointerEvent| point.set(over(&event))} onpointerleave={move |_| unpoint.set(None)} />
            if store.plan.exists() && plan.steps.is_empty() { <p class="excuse">{"The program has no steps: every output is a view or a constant."}</p> }
        </div>
        <div class="bar tools"><output class="reading" aria-label="The step">{reading}</output>{views.clone()}</div>
        <div class="unseen"><table aria-label="Steps">
            for (index, step) in plan.steps.iter().enumerate().take(MOST_TABLE_ROWS) { <tr><th scope="row">{index + 1}</th><td>{describe(step)}</td></tr> }
        </table></div>
        </>
    }
}

fn draw(
    painter: &Painter,
    theme: &Theme,
    plan @ Summary { steps, loops, .. }: &Summary,
    selected: Option<usize>,
    is_faded: &dyn Fn(usize) -> bool,
) {
    let (width, height) = painter.size;
    let depth = loops.iter().map(|row| row.depth + 1).max().unwrap_or(0);
    let depth = depth.min(MOST_LOOP_ROWS).min(((height - LEAST_HEIGHT) / LOOP_ROW) as usize);
    let top = LOOP_ROW * depth as f64;
    let edges = edges(plan, width);
    let muted = theme.colour("muted");
    let text = theme.colour("text");
    let lanes_top = top + 26.0;
    let lane = ((height - top - 34.0) / 6.5).clamp(LINE - 2.0, 20.0);
    let memory_top = lanes_top + 3.0 * lane + 8.0;
    let memory_bottom = (height - 3.0).max(memory_top);
    let peak = steps.iter().map(|step| step.fullest_bytes).max().unwrap_or(0);
    let lanes = ["sync", "exchange", "compute"].map(|name| (name, theme.colour(name)));
    for (row, (name, _)) in lanes.iter().enumerate() {
        painter.write(name, &muted, "right", (LEFT - 8.0, lanes_top + lane * (row as f64 + 0.5)));
    }
    for (line, (words, colour)) in
        [(&*byte_size(peak), &text), ("data on the", &muted), ("fullest tile", &muted)]
            .into_iter()
            .take(if memory_bottom - memory_top > 3.0 * LINE - 3.0 { 3 } else { 1 })
            .enumerate()
    {
        painter.write(words, colour, "right", (LEFT - 8.0, memory_top + 6.0 + LINE * line as f64));
    }

    let sunken = theme.colour("sunken");
    let memory = theme.colour("memory");
    let line = theme.colour("line");
    for (index, step) in steps.iter().enumerate() {
        let left = edges[index];
        let span = edges[index + 1] - edges[index];
        painter.set_global_alpha(if is_faded(index) { 0.25 } else { 1.0 });
        if span > 3.0 {
            painter.fill(&sunken, [left, top + 4.0, span - 1.0, 18.0]);
            painter.fill(&line, [left - 1.0, lanes_top, 1.0, 3.0 * lane]);
        }
        let labels = [format!("{}: {}", step.owner.name, step.name), step.name.clone()];
        if let Some(label) =
            labels.iter().find(|label| span > 24.0 && painter.width_of(label) + 10.0 < span)
        {
            painter.write(label, &text, "left", (left + 5.0, top + 13.5));
        }
        let mut at = left;
        for (row, part) in [step.sync, step.exchange, step.compute]
            .into_iter()
            .enumerate()
            .filter(|&(_, part)| part > 0)
        {
            let length = span * part as f64 / cycles(step) as f64;
            painter.fill(
                &lanes[row].1,
                [at, lanes_top + lane * row as f64 + 1.0, length.max(0.6), lane - 2.0],
            );
            at += length;
        }
        let level = (memory_bottom - memory_top) * step.fullest_bytes as f64 / peak.max(1) as f64;
        painter.fill(&memory, [left, memory_bottom - level, span + 0.3, level]);
    }
    painter.set_global_alpha(1.0);
    for row in loops.iter().filter(|row| row.depth < depth) {
        let left = edges[row.steps.start];
        let span = edges[row.steps.end] - edges[row.steps.start];
        let top = 3.0 + LOOP_ROW * row.depth as f64;
        painter.fill(&theme.colour("tint"), [left, top, span - 1.0, LOOP_ROW - 2.0]);
        let trips =
            format!("× {}{}", grouped(row.trips), if row.is_assumed { ", assumed" } else { "" });
        if let Some(label) = [format!("loop {} {trips}", row.name), trips]
            .iter()
            .find(|label| painter.width_of(label) + 10.0 < span)
        {
            painter.write(label, &theme.colour("accent"), "left", (left + 5.0, top + 7.5));
        }
    }
    if let Some(step) = selected.filter(|&step| step < steps.len()) {
        painter.frame(
            &theme.colour("accent"),
            2.0,
            [edges[step], top + 3.0, edges[step + 1] - edges[step], height - top - 5.0],
        );
    }
}
