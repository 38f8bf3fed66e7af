//! The problems that the compiler and the run found, each with its links and remedies.

use crate::glue::Glue;
use crate::settings::fit_buttons;
use crate::store::{Store, use_provided};
use crate::verdict::calibration_page;
use crate::words::prose;
use tilescope_explorer::answer::{Place, Problem};
use tilescope_explorer::ask::{Colour, Editor};
use yew::prelude::*;

fn problem_row(store: &Store, problem: &Problem) -> Html {
    let link = |text: String, onclick: Callback<MouseEvent>| html! { <button class="link" {onclick}>{text}</button> };
    let editor = if problem.place == Place::Model { Editor::Text } else { Editor::Cpp };
    let element = problem.element.as_ref().map(|_| {
        let fault = problem.clone();
        link("select the element".into(), store.on_look(move |state, _| state.select_fault(&fault)))
    });
    let line =
        problem.line.zip(problem.span.clone()).filter(|_| problem.place != Place::Attachment).map(
            |(line, span)| {
                link(
                    format!("line {line}"),
                    store.on_look(move |state, _| {
                        (state.editor, state.revealed) =
                            (editor, (state.revealed.0 + 1, Some(span.start)))
                    }),
                )
            },
        );
    let op = problem.op.clone().map(|op| {
        link(
            "select the op".into(),
            store.on_look(move |state, _| state.select_op(Some(&op), None)),
        )
    });
    let tile = problem.tile.map(|tile| {
        link(
            format!("open tile {tile}"),
            store.on_look(move |state, _| state.focus.tile = Some(tile)),
        )
    });
    let tensor = problem.tensor.clone().map(|name| {
        let show = store.on_look(move |state, _| {
            state.show_tensor(&name);
            state.focus.sight.colour = Colour::Error;
        });
        link("show the error".into(), show)
    });
    let remedies = problem.remedies.iter().cloned().map(|remedy| {
        link(
            remedy.label(),
            store.on_change(None, move |project, _| remedy.apply(&mut project.settings)),
        )
    });
    html! {
        <li>
            <b class={if problem.is_error { "worse" } else { "caution" }}>{if problem.is_error { "Error" } else { "Warning" }}</b>
            <div>
                <p>{prose(&problem.message)}</p>
                if let Some(hint) = &problem.hint { <p class="muted">{prose(hint)}</p> }
                <p class="links">{for remedies}{line}{op}{tile}{element}{tensor}</p>
                if problem.is_of_room { <p class="links">{fit_buttons(store)}</p> }
            </div>
        </li>
    }
}

#[component]
pub fn Problems() -> Html {
    let store = use_provided::<Store>();
    let glue = use_provided::<Glue>();
    html! {
        <div class="scroll" tabindex="0">
            <ul class="problems">{for store.problems.iter().map(|problem| problem_row(&store, problem))}</ul>
            if store.problems.is_empty() { <p class="muted">{"No problems found."}</p> }
            <p class="muted">{"Values, mappings and data bytes are exact under the documented rules. Cycles, and memory for code and stacks, are estimates, "}
                <a href={calibration_page(&glue)} target="_blank">{"compared with published measurements"}</a>{"."}
            </p>
        </div>
    }
}
