//! The files and pictures that can be saved, and the command that repeats the run.

use super::parts::{Snippet, outgoing};
use crate::glue::{Glue, cause};
use crate::store::{Store, use_provided};
use crate::widgets::{Select, checkbox};
use crate::words::prose;
use tilescope::project::CODELETS_NAME;
use tilescope_explorer::ask::Export;
use tilescope_explorer::command::{CHOICES_NAME, command_line};
use yew::prelude::*;

const PANES: [(&str, &str); 4] =
    [("editor", "Model"), ("tensor", "Tensor"), ("chip", "Chip"), ("drawer", "Bottom pane")];

#[component]
pub fn Exports() -> Html {
    let store = use_provided::<Store>();
    let glue = use_provided::<Glue>();
    let message = use_state_eq(String::new);
    let mappings = use_state_eq(|| "none".to_string());
    let has_values = use_state_eq(|| false);
    let set_values = has_values.setter();
    let has_vertices = use_state_eq(|| false);
    let file = |what: Export, name: &str| {
        let store = store.clone();
        let glue = glue.clone();
        let tell = message.setter();
        let own = name.to_string();
        let onclick = move |_| {
            let what = what.clone();
            let store = store.clone();
            let glue = glue.clone();
            let tell = tell.clone();
            let name = own.clone();
            tell.set(format!("Making `{name}`…"));
            yew::platform::spawn_local(async move {
                tell.set(glue.download(&store, what, &name).await.map_or_else(
                    |fault| format!("`{name}` was not made: {fault}."),
                    |()| String::new(),
                ))
            });
        };
        html! { <button {onclick}><code>{name.to_string()}</code></button> }
    };
    let picture = |(class, label): (&'static str, &'static str)| {
        let glue = glue.clone();
        let tell = message.setter();
        let onclick = move |_| {
            let glue = glue.clone();
            let tell = tell.clone();
            let Ok(Some(pane)) = glue.root.query_selector(&format!(".pane.{class}")) else {
                return;
            };
            yew::platform::spawn_local(async move {
                let outcome = glue
                    .browser
                    .download_picture(
                        &format!("{}.png", label.to_lowercase().replace(' ', "-")),
                        &pane,
                    )
                    .await;
                tell.set(outcome.map_or_else(
                    |fault| format!("The picture was not made: {}.", cause(fault)),
                    |()| String::new(),
                ));
            });
        };
        html! { <button {onclick}>{label}</button> }
    };
    let tensors = &store.plan.tensors;
    let shown = tensors.iter().find(|name| **name == store.tensor.sheet.name);
    let report = Export::Report {
        mapping: match mappings.as_str() {
            "shown" => shown.cloned().into_iter().collect(),
            "all" => tensors.clone(),
            _ => Vec::new(),
        },
        vertices: *has_vertices,
    };
    let options = [
        Some(("no mappings".into(), "none")),
        shown.map(|name| (format!("the mapping of {name}"), "shown")),
        Some(("every mapping".into(), "all")),
    ];
    let options: Vec<_> =
        options.into_iter().flatten().map(|(name, value)| (name, value.to_string())).collect();
    let set_mappings = mappings.setter();
    let set_vertices = has_vertices.setter();
    let stem = store.file_stem();
    html! {
        <div class="scroll">
            <div class="form exports">
                <span>{"Everything"}</span><span class="row">{file(Export::Project, &format!("{stem}.tilescope"))}<small>{"It opens here, and in the command."}</small></span>
                <span />{outgoing(&store.project, "It")}
                <span>{"For anyone"}</span>
                <span class="row">
                    {file(Export::Page { template: String::new(), has_values: *has_values }, &format!("{stem}.html"))}
                    {checkbox("with the weights and inputs", *has_values, Callback::from(move |on| set_values.set(on)))}
                    <small>{"It opens from disk, with no network."}</small>
                </span>
                <span>{"For the command"}</span><span class="row">{file(Export::Archive, &format!("{stem}.zip"))}<small>{"The model, the inputs and all C++. Unpack it, and run the command below."}</small></span>
                <span>{"The model"}</span>
                <span class="row">
                    if store.outline.is_script { {file(Export::Text, "model.torchscript")} } else { {file(Export::Onnx, "model.onnx")}{file(Export::Text, "model.onnxtxt")} }
                    if !store.project.settings.choices.is_empty() { {file(Export::Choices, CHOICES_NAME)} }
                    if !store.project.codelets.is_empty() { {file(Export::Codelets, CODELETS_NAME)} }
                </span>
                <span>{"Values"}</span><span class="row">{file(Export::Inputs, "inputs.npz")}{file(Export::Outputs, "outputs.npz")}</span>
                <span>{"The plan"}</span>
                <span class="row">
                    {file(report, "report.json")}
                    <Select label="Mappings in the report" {options} value={(*mappings).clone()} on_pick={move |picked| set_mappings.set(picked)} />
                    {checkbox("with vertices", *has_vertices, Callback::from(move |on| set_vertices.set(on)))}
                </span>
                <span>{"The timeline"}</span><span class="row">{file(Export::Trace, "trace.json")}<small>{"It opens in Perfetto."}</small></span>
                <span>{"Tables"}</span><span class="row">{file(Export::OpsTable, "ops.csv")}{file(Export::StepsTable, "steps.csv")}{file(Export::TilesTable, "tiles.csv")}</span>
                <span>{"Pictures"}</span><span class="row">{for PANES.map(picture)}</span>
            </div>
            <p role="status">{prose(&message)}</p>
            <Snippet label="Command" about="Repeats this run, in the unpacked archive." text={command_line(&store.project)} />
        </div>
    }
}
