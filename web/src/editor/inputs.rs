//! Each input's type, shape and values.

use super::files::files_card;
use super::image::image_fields;
use crate::glue::Glue;
use crate::store::{Store, use_provided};
use crate::widgets::{Field, Select, Sift, checkbox, file_button, plain};
use crate::words::{listed_names, prose, whole_number};
use tilescope_core::numeric::DType;
use tilescope_explorer::answer::Declared;
use tilescope_explorer::ask::Feed;
use tilescope_explorer::state::Action;
use tilescope_formats::onnx_text::edit::Edit;
use yew::prelude::*;

const MOST_CARDS: usize = 100;

#[component]
pub fn InputsTab() -> Html {
    let store = use_provided::<Store>();
    let glue = use_provided::<Glue>();
    let settings = &store.project.settings;
    let options = settings.options().unwrap_or_default();
    let (weights, data): (Vec<_>, Vec<_>) =
        store.outline.inputs.iter().partition(|own| options.is_weight(&own.name));
    let inputs = data.into_iter().chain(weights).map(|input| (&input.name, Some(input)));
    let seeds = store.plan.seeds.iter().filter(|_| settings.grad).map(|name| (name, None));
    let has_files = store.project.inputs.values().any(|feed| feed.file().is_some())
        || !settings.weights.is_empty();
    html! {
        <div class="scroll">
            if !store.outline.dims.is_empty() {
                <div class="card"><h3>{"Symbolic dimensions"}</h3>{size_fields(&store)}</div>
            }
            if store.outline.inputs.len() > 1 || !settings.weights.is_empty() {
                <div class="card form" title="Inputs whose names match stay on the tiles, and Half converts them. * stands for any text">
                    <span>{"inputs that are weights"}</span>
                    <Field label="Weights" placeholder="names such as w*, with commas" value={settings.weights.join(", ")}
                        on_commit={store.on_change(None, |project, text: String| project.settings.weights = listed_names(&text))} />
                </div>
            }
            for (name, declared) in inputs.chain(seeds).take(MOST_CARDS) {
                <div class="card" role="group" aria-label={format!("Input {name}")}><h3><code>{name}</code></h3>{input_card(&store, &glue, name, declared)}</div>
            }
            if has_files || store.outline.is_script {
                <div class="card switches">
                    if has_files {
                        {checkbox("Random values for inputs that have none", settings.random_inputs, store.on_change(None, |project, on| project.settings.random_inputs = on))}
                    }
                    if store.outline.is_script {
                        {checkbox("Accept constants that were printed rounded", settings.rounded_constants, store.on_change(None, |project, on| project.settings.rounded_constants = on))}
                    }
                </div>
            }
            if !store.plan.loops.is_empty() {
                <div class="card"><h3>{"Loops"}</h3><div class="form"><span>{"most trips"}</span>{trip_limit(&store)}</div></div>
            }
            {files_card(&store)}
            <p class="muted">{"Drop a PNG or JPEG image, or an .npz file of arrays by name, anywhere. Drop an array or a table of numbers on one input. Nothing leaves this machine."}</p>
        </div>
    }
}

fn trip_limit(store: &Store) -> Html {
    let limit = store
        .on_count("the limit", |project, most| project.settings.max_iterations = Some(most.into()));
    let lift = store.on_change(None, |project, ()| project.settings.max_iterations = None);
    let on_commit =
        move |text: String| if text.is_empty() { lift.emit(()) } else { limit.emit(text) };
    let value = store.project.settings.max_iterations.map(|most| most.to_string());
    html! { <Field label="Most trips" is_count=true placeholder="a few seconds' worth" value={value.unwrap_or_default()} {on_commit} /> }
}

pub fn size_fields(store: &Store) -> Html {
    let field = |name: &String| {
        if let Some((size, input)) = store.outline.file_sizes.get(name) {
            return html! { <output aria-label={format!("Size of {name}")}>{prose(&format!("{size}, as in the file for `{input}`"))}</output> };
        }
        let size = store.project.settings.dims.get(name).map(usize::to_string);
        let key = name.clone();
        let set = store.on_count(&format!("`{name}`"), move |project, size| {
            project.settings.dims.insert(key.clone(), size as usize);
        });
        html! { <Field label={format!("Size of {name}")} is_count=true value={size.unwrap_or_default()} on_commit={set} /> }
    };
    html! { <div class="form">for name in &store.outline.dims { <span>{name}</span>{field(name)} }</div> }
}

pub fn type_fields(store: &Store, declared: &Declared) -> Html {
    // A script's text may not have the part that stays.
    let kept = Some(declared.clone()).filter(|own| store.outline.is_script || own.dtype.is_empty());
    let name = declared.name.clone();
    let retype = store.on(move |(dtype, shape): (Option<String>, Option<String>)| {
        let dtype = dtype.or(kept.as_ref().map(|kept| kept.dtype.clone()));
        let shape = shape.or(kept.as_ref().map(|kept| kept.shape.clone()));
        Action::Edit(vec![Edit::Retype { name: name.clone(), dtype, shape }])
    });
    html! {
        <>
        <span>{"type"}</span>
        <span class="row">
            <Select label="Element type" options={plain(DType::ALL)} value={declared.dtype.clone()} on_pick={retype.reform(|dtype| (Some(dtype), None))} />
            <Field label="Shape" placeholder="scalar" value={declared.shape.clone()} on_commit={retype.reform(|shape| (None, Some(shape)))} />
        </span>
        if let Some(settled) = &declared.settled { <span /><small>{"which makes it "}<code>{settled}</code></small> }
        </>
    }
}

/// One of a generator's numbers.
fn number_field(
    store: &Store,
    input: &str,
    feed: &Feed,
    (label, value): (&'static str, f64),
) -> Html {
    let input = input.to_string();
    let shown = feed.clone();
    let set = store.on_change(None, move |project, new| {
        project.inputs.entry(input.clone()).or_insert(shown.clone()).set_number(label, new)
    });
    let store = store.clone();
    let on_commit = set.sift(move |text: String| {
        let is_seed = label == "seed";
        let number =
            if is_seed { whole_number(&text).map(f64::from) } else { text.trim().parse().ok() };
        if number.is_none() {
            store.refuse(label, &text, if is_seed { "a whole number" } else { "a number" });
        }
        number
    });
    html! { <label class="stacked">{label}<Field {label} value={value.to_string()} {on_commit} /></label> }
}

/// A gradient's seed has no declaration.
pub fn input_card(store: &Store, glue: &Glue, name: &str, declared: Option<&Declared>) -> Html {
    let dtype =
        declared.and_then(|declared| DType::from_name(&declared.dtype)).unwrap_or(DType::F32);
    let usual = match declared {
        Some(_) => store.project.fills_in_inputs().then(|| Feed::usual(dtype)),
        None => Some(Feed::Constant(1.0)),
    };
    let feed = store.project.inputs.get(name).cloned().or(usual);
    let kind = match &feed {
        None => "none".into(),
        Some(Feed::File(file) | Feed::Image { file, .. }) => file.clone(),
        Some(Feed::Array { file, name }) => format!("{name} in {file}"),
        Some(other) => other.kind().into(),
    };
    let input = name.to_string();
    let set =
        store.on_change(None, move |project, feed| _ = project.inputs.insert(input.clone(), feed));
    let pick = set
        .sift(move |kind: String| Feed::choices(dtype).into_iter().find(|own| own.kind() == kind));
    let numbers = feed.iter().flat_map(|feed| {
        feed.numbers().into_iter().map(move |number| number_field(store, name, feed, number))
    });
    let numbers: Vec<_> = numbers.collect();
    let settled = declared.and_then(|own| own.settled.as_deref()?.split(['[', ']']).nth(1));
    let shape = settled.or(declared.map(|own| own.shape.as_str())).unwrap_or_default();
    let glue = glue.clone();
    let opener = store.clone();
    let input = name.to_string();
    html! {
        <div class="form" data-input={name.to_string()}>
            {declared.map(|declared| type_fields(store, declared))}
            <span>{"values"}</span>
            <span class="row">
                <Select label="Values" options={plain(Feed::choices(dtype).iter().map(Feed::kind))} value={kind} on_pick={pick} />
                {file_button("File…", Callback::from(move |files| glue.open(&opener, files, Some(input.clone()))))}
            </span>
            if !numbers.is_empty() { <span /><span class="row">{for numbers}</span> }
            if let Some(preparation) = feed.as_ref().and_then(Feed::preparation) {
                {image_fields(store, name, preparation, dtype, shape)}
            }
            if let Some(Feed::Typed(text)) = feed {
                <span /><Field label="Typed values" placeholder="1, 2, 3 or [[1, 2], [3, 4]]" value={text} on_commit={set.reform(Feed::Typed)} />
            }
        </div>
    }
}
