//! The types that floats are held and summed in, and how they are rounded.

use super::parts::{line, listed};
use crate::store::Store;
use crate::widgets::{Field, Select, checkbox, plain};
use crate::words::listed_names;
use tilescope_core::numeric::Overflow;
use yew::prelude::*;

pub fn summary(store: &Store) -> String {
    let settings = &store.project.settings;
    let parts = [
        settings.half.then(|| "half".into()),
        settings.fp8.then(|| "FP8".into()),
        (settings.partials == "half").then(|| "half partials".into()),
        (settings.half && settings.normce).then(|| "NormCE".into()),
        (settings.rounding != "nearest").then(|| settings.rounding.clone()),
        (settings.overflow != Overflow::default().name())
            .then(|| format!("overflow to {}", settings.overflow)),
    ];
    listed(parts, "as written")
}

pub fn panel(store: &Store) -> Html {
    let settings = &store.project.settings;
    let half = checkbox(
        "Half",
        settings.half,
        store.on_change(None, |project, on| project.settings.half = on),
    );
    let normce = checkbox(
        "NormCE",
        settings.normce,
        store.on_change(None, |project, on| project.settings.normce = on),
    );
    let fp8 = checkbox(
        "FP8",
        settings.fp8,
        store.on_change(None, |project, on| project.settings.fp8 = on),
    );
    let kept = html! {
        <Field label="Keep in float" placeholder="nodes or types, with commas" value={settings.keep_float.join(", ")}
            on_commit={store.on_change(None, |project, text: String| project.settings.keep_float = listed_names(&text))} />
    };
    let partials = html! {
        <Select label="Partials" options={plain(["float", "half"])} value={settings.partials.clone()}
            on_pick={store.on_change(None, |project, name| project.settings.partials = name)} />
    };
    let rounding = html! {
        <Select label="Rounding" options={plain(["nearest", "stochastic"])} value={settings.rounding.clone()}
            on_pick={store.on_change(None, |project, mode| project.settings.rounding = mode)} />
    };
    let overflow = html! {
        <Select label="Overflow" options={plain(Overflow::ALL.map(Overflow::name))} value={settings.overflow.clone()}
            on_pick={store.on_change(None, |project, mode| project.settings.overflow = mode)} />
    };
    html! {
        <div class="form">
            {line("floats", half, "Float16, where it is safe.")}
            if settings.half || !settings.keep_float.is_empty() { <span>{"kept in float"}</span>{kept} }
            if settings.half { {line("layer norms", normce, "Fast; bad for large means.")} }
            {line("factors", fp8, "With Half, on c600 alone.")}
            {line("partial sums", partials, "Half is faster, less exact.")}
            {line("rounding", rounding, "To float16.")}
            if settings.rounding == "stochastic" { {seed(store)} }
            {line("overflow", overflow, "Of float16 and FP8.")}
        </div>
    }
}

pub fn seed(store: &Store) -> Html {
    let set = store.on_count("the seed", |project, seed| project.settings.seed = seed.into());
    let field = html! { <Field label="Seed" class="small" value={store.project.settings.seed.to_string()} on_commit={set} /> };
    line("seed", field, "Of rounding, and of Tune.")
}
