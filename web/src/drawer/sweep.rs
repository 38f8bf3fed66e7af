//! Cycles, peak memory and exchanged bytes against the tile count, on logarithmic axes.

use crate::colours::{css, distinct};
use crate::paint::{place_in, use_size};
use crate::store::{Store, use_provided};
use crate::widgets::swatch;
use crate::words::{byte_size, counted, grouped};
use tilescope_explorer::answer::Headline;
use yew::prelude::*;

/// The most that a letter of an axis's label takes.
const LETTER_WIDTH: f64 = 7.0;
const TOP: f64 = 26.0;

fn series_colour(series: usize) -> String {
    series
        .checked_sub(1)
        .map_or("var(--text)".into(), |strategy| css(distinct([4, 1, 2][strategy % 3])))
}

/// The series' colours, and the least count that fits.
pub fn key(store: &Store) -> Html {
    let sweep = &store.sweep;
    let adopt =
        |tiles| store.on_change(None, move |project, _| project.settings.tiles = Some(tiles));
    html! {
        <span class="row end keys">
            for (series, (name, _)) in sweep.series.iter().enumerate().filter(|_| sweep.series.len() > 1) { {swatch(series_colour(series), name.clone())} }
            if let Some(tiles) = sweep.least_fitting.filter(|_| sweep.is_done) {
                <button onclick={adopt(tiles)}>{format!("Least that fits: {}", counted(tiles as usize, "tile"))}</button>
            } else if sweep.is_done {
                <b class="worse">{"No tile count fits"}</b>
            }
        </span>
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Quantity {
    Cycles,
    Memory,
    Exchange,
}

impl Quantity {
    fn title(self) -> &'static str {
        match self {
            Self::Cycles => "Estimated cycles",
            Self::Memory => "Fullest tile",
            Self::Exchange => "Exchanged",
        }
    }

    fn of(self, point: &Headline) -> u64 {
        match self {
            Self::Cycles => point.cycles,
            Self::Memory => point.needed_bytes,
            Self::Exchange => point.exchanged_bytes,
        }
    }

    fn text(self, amount: u64) -> String {
        if self == Self::Cycles { grouped(amount) } else { byte_size(amount) }
    }
}

#[component]
pub fn SweepCharts() -> Html {
    let store = use_provided::<Store>();
    let hovered = use_state_eq(|| None::<u32>);
    let quantities = [Quantity::Cycles, Quantity::Memory, Quantity::Exchange];
    html! {
        <>
        <div class="charts">for quantity in quantities { <Chart {quantity} hovered={*hovered} on_hover={hovered.setter()} /> }</div>
        <div class="unseen"><table aria-label="The sweep">
            <tr><th>{"Series"}</th><th>{"Tiles"}</th>for quantity in quantities { <th>{quantity.title()}</th> }</tr>
            for (name, (tiles, point)) in store.sweep.series.iter().flat_map(|(name, points)| points.iter().map(move |point| (name, point))).filter(|_| store.sweep.is_done) {
                <tr><td>{name}</td><td>{tiles}</td>for quantity in quantities { <td>{quantity.text(quantity.of(point))}</td> }</tr>
            }
        </table></div>
        </>
    }
}

#[derive(Properties, PartialEq)]
struct ChartProps {
    quantity: Quantity,
    hovered: Option<u32>,
    on_hover: UseStateSetter<Option<u32>>,
}

#[component]
fn Chart(ChartProps { quantity, hovered, on_hover }: &ChartProps) -> Html {
    let store = use_provided::<Store>();
    let node = use_node_ref();
    let quantity = *quantity;
    let (width, height) = use_size(&node);
    let sweep = &store.sweep;
    let written = sweep.series.first().map_or(&[][..], |series| &series.1);
    let amounts =
        || sweep.series.iter().flat_map(|series| &series.1).map(|point| quantity.of(&point.1));
    let low = amounts().filter(|&amount| amount > 0).min().unwrap_or(0);
    let high = amounts().max().unwrap_or(0);
    let letters = quantity.text(low).len().max(quantity.text(high).len());
    let left = 10.0 + LETTER_WIDTH * letters as f64;
    let most_tiles = written.last().map_or(2, |point| point.0.max(2));
    let right = (width - 24.0).max(left);
    let bottom = (height - 20.0).max(TOP);
    let x = move |tiles: u32| {
        left + (right - left) * f64::from(tiles.clamp(1, most_tiles)).ln()
            / f64::from(most_tiles).ln()
    };
    // Zero has no logarithm, and sits on the axis, just below the least amount.
    let y = |amount: u64| match amount {
        0 => bottom,
        _ => {
            bottom
                - 12.0
                - (bottom - 12.0 - TOP) * (amount as f64 / low as f64).ln()
                    / (high as f64 / low as f64).ln().max(1e-9)
        }
    };
    let nearest = {
        let node = node.clone();
        let counts: Vec<_> = written.iter().map(|point| point.0).collect();
        move |event: &MouseEvent| {
            let distance = |tiles: &u32| (x(*tiles) - place_in(&node, event).0).abs();
            counts.iter().copied().min_by(|a, b| distance(a).total_cmp(&distance(b)))
        }
    };
    let number = |value: f64| format!("{value:.1}");
    let line = |class: &'static str, [x1, y1, x2, y2]: [f64; 4]| html! { <line {class} x1={number(x1)} y1={number(y1)} x2={number(x2)} y2={number(y2)} /> };
    let label = |class: &'static str, text: String, x: f64, y: f64| html! { <text {class} x={number(x)} y={number(y)}>{text}</text> };
    let curves = sweep.series.iter().enumerate().rev().map(|(series, (_, points))| {
        let path: Vec<_> = points.iter().map(|(tiles, point)| format!("{:.1},{:.1}", x(*tiles), y(quantity.of(point)))).collect();
        html! { <polyline class={if series == 0 { "written" } else { "other" }} points={path.join(" ")} style={format!("stroke: {}", series_colour(series))} /> }
    });
    let current = store.project.settings.tiles.unwrap_or(most_tiles);
    let shown = written
        .iter()
        .find(|point| Some(point.0) == *hovered)
        .map(|(tiles, point)| (*tiles, point))
        .unwrap_or((current, &store.plan.headline));
    let capacity = Some(store.plan.headline.bytes_per_tile)
        .filter(|capacity| quantity == Quantity::Memory && (low..=high).contains(capacity));
    let over = nearest.clone();
    let point = on_hover.clone();
    let unpoint = on_hover.clone();
    html! {
        <div class="stage">
        <svg ref={node} class="chart" role="img" aria-label={format!("{} against the tile count. A click adopts a count.", quantity.title())}
            onclick={store.on_change(None, move |project, event: MouseEvent| project.settings.tiles = nearest(&event).or(project.settings.tiles))}
            onpointermove={move |event: PointerEvent| point.set(over(&event))} onpointerleave={move |_| unpoint.set(None)}>
            if !written.is_empty() {
                {label("heading", format!("{}: {} on {}", quantity.title(), quantity.text(quantity.of(shown.1)), counted(shown.0 as usize, "tile")), 10.0, 15.0)}
                {line("axis", [left, bottom, right, bottom])}
                for tiles in [1, 4, 16, 64, 256, most_tiles].into_iter().filter(|&tiles| tiles <= most_tiles) { {label("middle", tiles.to_string(), x(tiles), bottom + 14.0)} }
                for amount in [low, high] { {line("rule", [left, y(amount), right, y(amount)])}{label("last", quantity.text(amount), left - 6.0, y(amount) + 4.0)} }
                if let Some(capacity) = capacity { {line("limit", [left, y(capacity), right, y(capacity)])}{label("first", "a tile's memory".into(), left + 4.0, y(capacity) - 4.0)} }
                if let Some(tiles) = sweep.least_fitting.filter(|&tiles| tiles > 1) { {line("least", [x(tiles), TOP, x(tiles), bottom])} }
                {line("current", [x(shown.0), TOP, x(shown.0), bottom])}
                {for curves}
                for (tiles, point) in written {
                    <circle class={if point.fits { "fits" } else { "over" }} r="2.6" cx={number(x(*tiles))} cy={number(y(quantity.of(point)))} />
                }
            }
        </svg>
        </div>
    }
}
