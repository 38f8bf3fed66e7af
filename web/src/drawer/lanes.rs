//! A lane for each IPU: when it works, when it waits for the links, and when it is idle.

use super::timeline::Props;
use crate::colours::{css, distinct};
use crate::paint::{Painter, Size, Theme, place_in, use_size};
use crate::store::{Store, use_provided};
use crate::words::{duration, grouped};
use tilescope_explorer::answer::{SlotRow, Summary};
use yew::prelude::*;

const LEFT: f64 = 58.0;
const TOP: f64 = 6.0;
const AXIS: f64 = 18.0;
const TALLEST_LANE: f64 = 34.0;

/// Where times and IPUs lie on the canvas.
#[derive(Clone, Copy)]
struct Scale {
    per_cycle: f64,
    lane: f64,
}

impl Scale {
    fn new(plan: &Summary, (width, height): Size) -> Self {
        Self {
            per_cycle: (width - LEFT - 12.0).max(1.0) / plan.headline.cycles.max(1) as f64,
            lane: ((height - TOP - AXIS) / f64::from(plan.headline.ipus.max(1))).min(TALLEST_LANE),
        }
    }

    fn x(self, cycle: u64) -> f64 {
        LEFT + self.per_cycle * cycle as f64
    }

    fn rectangle(self, ipu: u32, start: u64, cycles: u64) -> [f64; 4] {
        let gap = (self.lane / 6.0).min(3.0);
        [
            self.x(start),
            TOP + self.lane * f64::from(ipu),
            self.per_cycle * cycles as f64,
            self.lane - gap,
        ]
    }
}

fn describe(&SlotRow { ipu, start, cycles, work, is_on_links }: &SlotRow) -> String {
    let doing = match work {
        Some((stage, batch)) => format!("stage {stage}, micro-batch {batch}"),
        None if is_on_links => "on the links".into(),
        None => "at work".into(),
    };
    format!(
        "IPU {ipu}: {doing} · an estimated {} cycles, from cycle {}",
        grouped(cycles),
        grouped(start)
    )
}

/// The percentages of all the IPUs' time that are spent at work, on the links, and idle.
fn describe_all(Summary { slots, headline, .. }: &Summary) -> String {
    let all = headline.cycles.max(1) as f64 * f64::from(headline.ipus);
    let [working, linked] = [false, true].map(|is_on_links| {
        let own = slots.iter().filter(|slot| slot.is_on_links == is_on_links);
        100.0 * own.map(|slot| slot.cycles as f64).sum::<f64>() / all
    });
    let idle = (100.0 - working - linked).max(0.0);
    format!(
        "The IPUs are at work {working:.0}% of the time, on the links (orange) {linked:.0}%, and idle {idle:.0}%."
    )
}

#[component]
pub fn Lanes(Props { views }: &Props) -> Html {
    let store = use_provided::<Store>();
    let theme = use_provided::<Theme>();
    let node = use_node_ref();
    let size = use_size(&node);
    let hovered = use_state_eq(|| None::<SlotRow>);
    let plan = store.plan.value.clone();
    let scale = Scale::new(&plan, size);
    let canvas = node.clone();
    use_effect_with(
        (plan.clone(), size, theme, store.focus.step),
        move |(plan, size, theme, step)| {
            if let Some(painter) = Painter::new(&canvas, *size) {
                draw(&painter, theme, scale, plan, *step);
            }
        },
    );
    let reading = hovered.as_ref().map_or_else(|| describe_all(&plan), describe);
    let point = hovered.setter();
    let unpoint = hovered.setter();
    let pointed = node.clone();
    let onpointermove = move |event: PointerEvent| {
        let (x, y) = place_in(&pointed, &event);
        let is_under = |slot: &&SlotRow| {
            let [left, top, width, _] = scale.rectangle(slot.ipu, slot.start, slot.cycles);
            (left..left + width).contains(&x) && (top..top + scale.lane).contains(&y)
        };
        point.set(plan.slots.iter().find(is_under).copied());
    };
    html! {
        <>
        <div class="stage">
            <canvas ref={node} class="lanes" role="img" aria-label="A lane for each IPU, over time" {onpointermove} onpointerleave={move |_| unpoint.set(None)} />
        </div>
        <div class="bar tools"><output class="reading" aria-label="The IPUs">{reading}</output>{views.clone()}</div>
        </>
    }
}

fn draw(painter: &Painter, theme: &Theme, scale: Scale, plan: &Summary, step: Option<usize>) {
    let headline = &plan.headline;
    let [muted, sunken, compute, exchange] =
        ["muted", "sunken", "compute", "exchange"].map(|name| theme.colour(name));
    let labelled = (13.0 / scale.lane).ceil() as u32;
    for ipu in 0..headline.ipus {
        let lane @ [_, top, _, height] = scale.rectangle(ipu, 0, headline.cycles);
        painter.fill(&sunken, lane);
        if ipu % labelled.max(1) == 0 {
            painter.write(
                &format!("IPU {ipu}"),
                &muted,
                "right",
                (LEFT - 8.0, top + (height / 2.0).max(4.0)),
            );
        }
    }
    for slot in &plan.slots {
        let [left, top, width, height] = scale.rectangle(slot.ipu, slot.start, slot.cycles);
        // Orange is for the links, so micro-batches take turns at three other colours.
        let colour = match slot.work {
            Some((_, batch)) => css(distinct([0, 2, 6][(batch % 3) as usize])),
            None if slot.is_on_links => exchange.clone(),
            None => compute.clone(),
        };
        painter.fill(&colour, [left, top, width.max(0.5), height]);
        if let Some((_, batch)) = slot.work.filter(|_| width > 16.0 && height > 11.0) {
            painter.write(
                &batch.to_string(),
                "#fff",
                "center",
                (left + width / 2.0, top + height / 2.0 + 1.0),
            );
        }
    }
    let bottom = TOP + scale.lane * f64::from(headline.ipus);
    painter.write("0", &muted, "left", (LEFT, bottom + 8.0));
    painter.write(
        &format!("≈ {}", duration(headline.seconds)),
        &muted,
        "right",
        (scale.x(headline.cycles), bottom + 8.0),
    );
    if let Some(step) = step.and_then(|step| plan.steps.get(step)) {
        painter.fill(&theme.colour("text"), [scale.x(step.start) - 1.0, 0.0, 2.0, bottom]);
    }
}
