//! What the colours mean, the histogram, and the tensor in a sentence.

use super::shading::{NEUTRAL, PALE, Shading};
use crate::banners::NoValues;
use crate::colours::{INFINITE, NAN, css, distinct};
use crate::store::{Store, use_provided};
use crate::widgets::{ramp, swatch};
use crate::words::{grouped, short};
use tilescope_explorer::answer::Statistics;
use tilescope_explorer::ask::{Colour, Layout};
use yew::prelude::*;

fn image_key(levels: &[(f64, f64)]) -> Html {
    if let [(black, white)] = *levels {
        return ramp(|share| [(255.0 * share) as u8; 3], short(black), short(white));
    }
    let key = |(colour, (black, white)): (&str, &(f64, f64))| {
        swatch(colour.into(), format!("{} to {}", short(*black), short(*white)))
    };
    ["#e5372e", "#2da44e", "#2f6fed"].into_iter().zip(levels).map(key).collect()
}

#[component]
pub fn Legend() -> Html {
    let store = use_provided::<Store>();
    let view = &store.tensor;
    let statistics = &store.tensor.sheet.statistics;
    let Statistics { range: (low, high), mean, nans, infinities, .. } = *statistics;
    if !view.exists() {
        return Html::default();
    }
    let shading = Shading::new(view.colour, &view.sheet);
    let numbered = |count: usize| {
        (0..count).map(|index| swatch(css(distinct(index)), index.to_string())).collect::<Html>()
    };
    let key = match view.colour {
        Colour::Tile => {
            html! { <>{"tile"}{numbered(view.tile_count.min(9))}{(view.tile_count > 9).then(|| html! { <span title="The colours repeat">{"…"}</span> })}</> }
        }
        Colour::Worker => {
            html! { <>{"worker"}{numbered(6)}{swatch(css(NEUTRAL), "copied")}{swatch(css(PALE), "given")}</> }
        }
        _ if view.sheet.layout == Layout::Image => image_key(&view.sheet.levels),
        _ => {
            let is_clipped =
                |holds: bool, sign| if holds && view.colour == Colour::Value { sign } else { "" };
            let (from, to) = shading.range;
            ramp(
                shading.scale,
                format!("{}{}", is_clipped(from > low, "≤ "), short(from)),
                format!("{}{}", is_clipped(to < high, "≥ "), short(to)),
            )
        }
    };
    let summary = match statistics.differences {
        Some((count, most, rms)) => {
            let against = if view.colour == Colour::Error { "float64" } else { "the pin" };
            format!(
                "against {against}: {} differ, worst {}, rms {}",
                grouped(count as u64),
                short(most),
                short(rms)
            )
        }
        None if statistics.histogram.iter().all(|&count| count == 0) => {
            "No finite value is written.".into()
        }
        None => format!("min {}, mean {}, max {}", short(low), short(mean), short(high)),
    };
    if store.plan.lack.is_some() {
        return html! { <div class="legend"><div class="keys"><div>{key}</div><NoValues /></div></div> };
    }
    let odd = |count: usize, colour, name| {
        (count > 0).then(|| swatch(css(colour), format!("{} {name}", grouped(count as u64))))
    };
    let tallest = f64::from(statistics.histogram.iter().copied().max().unwrap_or(0));
    let bars = statistics.histogram.iter().enumerate().map(|(bin, &count)| {
        let value = low + (high - low) * (bin as f64 + 0.5) / statistics.histogram.len() as f64;
        let height = if count == 0 { 0.0 } else { (100.0 * f64::from(count) / tallest).max(6.0) };
        html! { <i style={format!("height: {height}%")} title={format!("{count} near {}", short(value))} /> }
    });
    html! {
        <div class="legend">
            <div class="keys">
                <div>{key}{odd(nans, NAN, "NaN")}{odd(infinities, INFINITE, "infinite")}</div>
                <div class="summary">{summary}</div>
            </div>
            <div class="histogram" role="img" aria-label={format!("Histogram of the values, from {} to {}", short(low), short(high))}>{for bars}</div>
        </div>
    }
}
