//! The form for what is selected on the canvas. An op's is made from its signature in the registry.

use super::inputs::{input_card, type_fields};
use crate::glue::Glue;
use crate::store::{Store, use_provided};
use crate::widgets::{Field, Select, checkbox, plain};
use crate::words::prose;
use tilescope_explorer::answer::{AttributeForm, Declared, NodeForm, PortForm};
use tilescope_explorer::state::Action;
use tilescope_formats::onnx_text::edit::Edit;
use yew::prelude::*;

#[component]
pub fn Inspector() -> Html {
    let store = use_provided::<Store>();
    let glue = use_provided::<Glue>();
    let named = |list: &[Declared]| {
        list.iter().find(|entry| Some(&entry.name) == store.picked_source()).cloned()
    };
    let is_control = |drawn: &&tilescope_explorer::answer::NodeBox| {
        drawn.is_open.is_some() && Some(&drawn.name) == store.focus.op.as_ref()
    };
    if let Some(drawn) = store.picture.boxes.iter().find(is_control) {
        return super::wiring::table(&store, drawn);
    }
    let (title, form) = match (
        store.selected_node(),
        named(&store.outline.inputs),
        named(&store.outline.constants),
    ) {
        _ if store.focus.shows_rewritten => return Html::default(),
        (Some(node), ..) => (format!("{} `{}`", node.op_type, node.name), op_form(&store, node)),
        (_, Some(input), _) => (
            format!(
                "{} `{}`",
                if store.project.settings.weights.contains(&input.name) {
                    "Weight"
                } else {
                    "Input"
                },
                input.name
            ),
            html! { <>{input_card(&store, &glue, &input.name, Some(&input))}{name_form(&store, &input.name)}</> },
        ),
        (.., Some(constant)) => (
            format!("Weight `{}`", constant.name),
            html! { <>{constant_form(&store, constant.clone())}{name_form(&store, &constant.name)}</> },
        ),
        _ => match store.picked_wire() {
            Some((reader, input)) => {
                (format!("Wire `{}`", reader.inputs[input]), wire_form(reader, input))
            }
            None => return Html::default(),
        },
    };
    let remove = store.removal();
    html! {
        <div class="inspector" role="group" aria-label="Selected box">
            <div class="bar">
                <h3>{prose(&title)}</h3>
                <span class="end" />
                if remove.is_some() { <button onclick={store.on(move |_| Action::Edit(remove.iter().cloned().collect()))}>{"Delete"}</button> }
                <button class="quiet" aria-label="Close the form" onclick={store.on_look(|state, _| state.select_op(None, None))}>{"✕"}</button>
            </div>
            <div class="scroll"><div key={title.clone()} class="stack">{form}</div></div>
        </div>
    }
}

fn name_field(store: &Store, name: &str) -> Html {
    let old = name.to_string();
    let rename = store.on_look(move |state, new: String| state.rename(&old, new.trim()));
    html! { <Field label={format!("Name of {name}")} value={name.to_string()} on_commit={rename} /> }
}

fn name_form(store: &Store, name: &str) -> Html {
    html! { if !store.outline.is_script { <div class="form"><span>{"name"}</span>{name_field(store, name)}</div> } }
}

fn wire_form(reader: &NodeForm, input: usize) -> Html {
    html! { <p class="muted">{prose(&format!("It is input {input} of {} `{}`.", reader.op_type, reader.name))}</p> }
}

fn constant_form(store: &Store, constant: Declared) -> Html {
    let Some(elements) = constant.elements.clone() else {
        return html! { <p class="muted">{format!("{}[{}]: too large to edit here.", constant.dtype, constant.shape)}</p> };
    };
    let name = constant.name.clone();
    let refill =
        store.on(move |elements| Action::Edit(vec![Edit::Refill { name: name.clone(), elements }]));
    html! {
        <div class="form">
            {type_fields(store, &constant)}
            <span>{"values"}</span><Field label="Values" value={elements} on_commit={refill} />
        </div>
    }
}

fn op_form(store: &Store, node: &NodeForm) -> Html {
    let signature = store.outline.signature(node).cloned().unwrap_or_default();
    let has_spare = signature.ports.last().is_some_and(|port| port.is_repeated)
        && node.inputs.iter().all(|name| !name.is_empty());
    let port = |input: usize| {
        signature.ports.get(input).or(signature.ports.last()).cloned().unwrap_or_default()
    };
    html! {
        <>
        <p class="muted">{prose(&signature.summary)}</p>
        <div class="form">
            for input in 0..signature.ports.len().max(node.inputs.len() + usize::from(has_spare)).min(32) { {port_row(store, node, input, &port(input))} }
            for attribute in &signature.attributes { {attribute_row(store, node, attribute)} }
            for name in node.outputs.iter().filter(|name| !name.is_empty()).take(32).cloned() {
                <span>{"result"}</span>{name_field(store, &name)}
                <span />
                {checkbox("is an output of the graph", store.outline.outputs.contains(&name), store.on(move |is_output| {
                    let name = name.clone();
                    Action::Edit(vec![if is_output { Edit::SetOutput { name, ty: String::new() } } else { Edit::RemoveOutput(name) }])
                }))}
            }
        </div>
        </>
    }
}

fn port_row(store: &Store, form: &NodeForm, input: usize, port: &PortForm) -> Html {
    let value = form.inputs.get(input).cloned().unwrap_or_default();
    let label = if port.is_repeated { format!("{} {input}", port.name) } else { port.name.clone() };
    let unconnected = (
        if port.is_optional || port.is_repeated { "(none)" } else { "(not connected)" }.to_string(),
        String::new(),
    );
    let options = [
        vec![unconnected],
        plain(store.outline.values().filter(|name| !form.outputs.contains(name))),
    ]
    .concat();
    let constant = store
        .outline
        .constants
        .iter()
        .find(|constant| constant.name == value && constant.dtype == "int64");
    let stem = format!("{}_{}", form.name, port.name);
    let node = form.key();
    // A shape or a list of axes can be typed, and becomes a constant.
    let type_in = store.on(move |elements| {
        Action::Edit(vec![Edit::SetSizes {
            node: node.clone(),
            input,
            stem: stem.clone(),
            elements,
        }])
    });
    let node = form.key();
    html! {
        <>
        <span>{&label}</span>
        <span class="row">
            <Select label={format!("Input {label}")} {options} {value} on_pick={store.on(move |value| Action::Edit(vec![Edit::Connect { node: node.clone(), input, value }]))} />
            if port.is_sizing {
                <Field label={format!("Numbers for {label}")} placeholder="or type: 2, -1" on_commit={type_in}
                    value={constant.and_then(|constant| constant.elements.clone()).unwrap_or_default()} />
            }
        </span>
        </>
    }
}

fn attribute_row(store: &Store, form: &NodeForm, attribute: &AttributeForm) -> Html {
    let value = form
        .attributes
        .iter()
        .find(|(name, _)| *name == attribute.name)
        .map(|(_, value)| value.clone());
    let name = attribute.name.clone();
    let kind = attribute.kind.clone();
    let node = form.key();
    let set = store.on(move |text: String| {
        let value = match (kind.as_str(), text.trim()) {
            (_, "") => None,
            ("list", bare) if !bare.starts_with('[') => Some(format!("[{bare}]")),
            ("text", bare) if !bare.starts_with('"') => Some(format!("{bare:?}")),
            (_, written) => Some(written.into()),
        };
        Action::Edit(vec![Edit::SetAttribute { node: node.clone(), name: name.clone(), value }])
    });
    let hint = if attribute.suggestion.is_empty() || attribute.is_required {
        &attribute.kind
    } else {
        &attribute.suggestion
    };
    let default = Some(attribute.suggestion.clone()).filter(|_| !attribute.is_required);
    html! {
        <>
        <span>{&attribute.name}{attribute.is_required.then_some(" *")}</span>
        if attribute.choices.is_empty() {
            <Field label={attribute.name.clone()} value={value.unwrap_or_default()} placeholder={hint.clone()} on_commit={set} />
        } else {
            <Select label={attribute.name.clone()} options={attribute.choices.clone()} value={value.or(default).unwrap_or_default()} on_pick={set} />
        }
        </>
    }
}
