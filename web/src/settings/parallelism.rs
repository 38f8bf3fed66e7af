//! How the work is shared between IPUs, or taken in turns.

use super::parts::{line, listed};
use crate::store::Store;
use crate::widgets::{Field, checkbox};
use crate::words::counted;
use tilescope::Settings;
use yew::prelude::*;

pub fn summary(store: &Store) -> String {
    let Settings { pipeline, replicas, tensor_parallel, shards, ipus, .. } = store.project.settings;
    let parts = [
        (pipeline > 1).then(|| format!("pipeline of {pipeline}")),
        (replicas > 1).then(|| counted(replicas as usize, "replica")),
        (tensor_parallel > 1).then(|| format!("tensor × {tensor_parallel}")),
        (shards > 1).then(|| counted(shards, "shard")),
    ];
    listed(parts, if ipus > 1 { "in turns" } else { "none" })
}

/// Replicas and parts each need their own IPUs, so there are made to be enough.
fn add_ipus(settings: &mut Settings) {
    let ranks = settings.replicas.saturating_mul(settings.tensor_parallel).max(1);
    settings.ipus = settings.ipus.checked_next_multiple_of(ranks).unwrap_or(settings.ipus);
}

pub fn panel(store: &Store) -> Html {
    let settings = &store.project.settings;
    let count = |label: &'static str, name: &str, value: usize, set: fn(&mut Settings, u32)| {
        let on_commit = store.on_count(name, move |project, count| {
            set(&mut project.settings, count);
            add_ipus(&mut project.settings);
        });
        html! { <Field {label} class="small" is_count=true value={value.to_string()} {on_commit} /> }
    };
    let pipeline = count("Pipeline", "the pipeline", settings.pipeline, |own, count| {
        own.pipeline = count as usize
    });
    let replicas =
        count("Replicas", "the number of replicas", settings.replicas as usize, |own, count| {
            own.replicas = count
        });
    let parts = count(
        "Tensor parallel",
        "the number of parts",
        settings.tensor_parallel as usize,
        |own, count| own.tensor_parallel = count,
    );
    let shards = count("Shards", "the number of shards", settings.shards, |own, count| {
        own.shards = count as usize
    });
    let recompute = checkbox(
        "Recompute",
        settings.recompute,
        store.on_change(None, |project, on| project.settings.recompute = on),
    );
    let idleness =
        store.plan.headline.idleness.as_deref().and_then(|note| note.split_inclusive(". ").next());
    html! {
        <>
        if let Some(note) = idleness { <p class="caution">{note}</p> }
        <div class="form">
            {line("pipeline", pipeline, "Micro-batches in a run.")}
            if (settings.grad && settings.pipeline > 1) || settings.recompute {
                {line("stashes", recompute, "Only each stage's inputs.")}
            }
            {line("replicas", replicas, "Copies that share the batch.")}
            {line("tensor parallel", parts, "IPUs that share each layer.")}
            {line("shards", shards, "Parts of a batch, in turn.")}
        </div>
        </>
    }
}
