//! How an input's image is fitted and scaled.

use crate::store::Store;
use crate::widgets::{Field, Select, Sift, checkbox};
use tilescope::images::{Axes, Fit, Preparation, SCALINGS, Scaling};
use tilescope_core::diagnostic::joined;
use tilescope_core::numeric::DType;
use tilescope_explorer::ask::Feed;
use yew::prelude::*;

fn numbers(text: &str) -> Option<Vec<f64>> {
    let words = text.split([',', ';', ' ', '[', ']', '(', ')']).filter(|word| !word.is_empty());
    words
        .map(|word| word.replace('−', "-").parse().ok().filter(|own: &f64| own.is_finite()))
        .collect()
}

/// `shape` is as between the brackets of the input's type.
pub fn image_fields(
    store: &Store,
    input: &str,
    preparation: &Preparation,
    dtype: DType,
    shape: &str,
) -> Html {
    let sizes: Vec<_> = shape.split(',').map(|size| size.trim().parse().ok()).collect();
    let channels =
        Axes::of(&sizes).map_or(3, |axes| axes.channels.map_or(1, |axis| sizes[axis].unwrap_or(3)));
    let name = preparation.scaling_name(dtype, channels).to_string();
    let named = Scaling::named(&name).ok();
    let shown = |own: &Vec<f64>, part: fn(&Scaling) -> &Vec<f64>| {
        joined(if own.is_empty() { named.as_ref().map_or(own, part) } else { own }, ", ")
    };
    let mean = shown(&preparation.mean, |named| &named.mean);
    let deviation = shown(&preparation.deviation, |named| &named.deviation);
    let range = named.as_ref().map_or(name.clone(), |named| joined(named.range, ".."));
    let is_typed = !preparation.mean.is_empty()
        || !preparation.deviation.is_empty()
        || !SCALINGS.contains(&name.as_str());

    let input = input.to_string();
    let set = store.on_change(None, move |project, new: Preparation| {
        if let Some(Feed::Image { preparation, .. }) = project.inputs.get_mut(&input) {
            *preparation = new;
        }
    });
    let old = preparation.clone();
    let pick_scaling = set.sift(move |name: String| {
        let fresh = Preparation {
            scaling: Some(name),
            fit: old.fit,
            bgr: old.bgr,
            ..Preparation::default()
        };
        fresh.scaling.as_deref().is_some_and(|name| SCALINGS.contains(&name)).then_some(fresh)
    });
    let old = preparation.clone();
    let pick_fit = set.reform(move |name: String| Preparation {
        fit: if name == "crop" { Fit::Crop } else { Fit::Stretch },
        ..old.clone()
    });
    let old = preparation.clone();
    let set_bgr = set.reform(move |bgr| Preparation { bgr, ..old.clone() });
    // Typing in one of the three keeps the other two as they are shown.
    let texts = [range, mean, deviation];
    let field = |index: usize, label: &'static str| {
        let store = store.clone();
        let old = preparation.clone();
        let shown = texts.clone();
        let on_commit = set.sift(move |text: String| {
            let mut texts = shown.clone();
            texts[index].clone_from(&text);
            let Some((mean, deviation)) = numbers(&texts[1]).zip(numbers(&texts[2])) else {
                store.refuse("the scaling", &text, "a number, or three with commas between them");
                return None;
            };
            let new =
                Preparation { scaling: Some(texts[0].clone()), mean, deviation, ..old.clone() };
            let tried = new.scaling(dtype, channels).map(|_| new);
            tried.map_err(|fault| store.tell(format!("The scaling is unchanged: {fault}."))).ok()
        });
        html! { <Field {label} value={texts[index].clone()} {on_commit} /> }
    };
    let offered = SCALINGS.into_iter().filter(|&own| channels > 1 || own != "imagenet");
    let scalings = offered.map(|own| (own.replace("imagenet", "ImageNet"), own.to_string()));
    let fits = [("crop to the centre", "crop"), ("stretch", "stretch")];
    let fit = if preparation.fit == Fit::Crop { "crop" } else { "stretch" };
    html! {
        <>
        <span>{"resize"}</span>
        <span class="row">
            <Select label="Resize" options={Vec::from(fits.map(|(name, value)| (name.into(), value.into())))} value={fit} on_pick={pick_fit} />
            if channels > 1 { {checkbox("BGR", preparation.bgr, set_bgr)} }
        </span>
        <span>{"scaling"}</span>
        <span class="row"><Select label="Scaling" options={Vec::from_iter(scalings)} value={if is_typed { "typed in".into() } else { name }} on_pick={pick_scaling} /></span>
        <span>{"black..white"}</span>{field(0, "Black to white")}
        <span>{"less mean"}</span>{field(1, "Mean")}
        <span>{"over deviation"}</span>{field(2, "Deviation")}
        </>
    }
}
