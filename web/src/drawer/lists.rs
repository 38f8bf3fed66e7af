//! The reasons that the compiler recorded, and the problems that it found.

use crate::store::Store;
use crate::words::{byte_size, grouped, prose};
use tilescope::report::Choice;
use tilescope_explorer::answer::{Place, Problem, Reason};
use tilescope_explorer::ask::Colour;
use tilescope_explorer::ask::Editor;
use yew::prelude::*;

const MOST_REASONS: usize = 200;

/// The split that a planner took, and the next best.
fn splits(choices: &[Choice]) -> Html {
    let row = |(index, choice): (usize, &Choice)| {
        let verdict = if index == 0 {
            "taken"
        } else if choice.fits {
            ""
        } else {
            "too much memory"
        };
        html! {
            <tr>
                <td><code>{&choice.label}</code></td><td>{format!("≈ {} cycles", grouped(choice.cycles))}</td>
                <td>{format!("{} of temporaries", byte_size(choice.temporary_bytes))}</td><td><b>{verdict}</b></td>
            </tr>
        }
    };
    html! {
        if !choices.is_empty() {
            <table class="splits" aria-label="Splits" title="Into how many parts each axis is cut: groups, rows (M), the summed axis (K) and columns (N)">{for choices.iter().enumerate().map(row)}</table>
        }
    }
}

pub fn reasons(store: &Store) -> Html {
    let op = store.focus.op.as_deref();
    let reasons: Vec<_> = store
        .plan
        .reasons
        .iter()
        .filter(|reason| op.is_none_or(|op| reason.owner.is(op)))
        .collect();
    let row = |(index, Reason { owner, topic, text, choices }): (usize, &&Reason)| {
        let name = owner.name.clone();
        let is_first = index == 0 || reasons[index - 1].owner.name != owner.name;
        html! {
            <tr class={is_first.then_some("first")}>
                <td>if is_first {
                    <button class="link" onclick={store.on_look(move |state, _| state.select_op(Some(&name), None))}>{&owner.op_type}{" "}<code>{&owner.name}</code></button>
                }</td>
                <th scope="row">{topic}</th>
                <td>{prose(text)}{splits(choices)}</td>
            </tr>
        }
    };
    html! {
        <div class="scroll" tabindex="0">
            <table class="reasons" aria-label="Reasons">{for reasons.iter().enumerate().take(MOST_REASONS).map(row)}</table>
            <p class="muted">
                {reasons.is_empty().then_some("There was nothing to decide. ")}
                {(reasons.len() > MOST_REASONS).then(|| format!("There are {} more. Select an op to see its own. ", reasons.len() - MOST_REASONS))}
                if op.is_some() { <button class="link" onclick={store.on_look(|state, _| state.select_op(None, None))}>{"Show every op"}</button> }
            </p>
        </div>
    }
}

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
    let remedy = problem.remedy.clone().map(|remedy| {
        link(
            remedy.label().into(),
            store.on_change(None, move |project, _| remedy.apply(&mut project.settings)),
        )
    });
    html! {
        <li>
            <b class={if problem.is_error { "worse" } else { "caution" }}>{if problem.is_error { "Error" } else { "Warning" }}</b>
            <div>
                <p>{prose(&problem.message)}</p>
                if let Some(hint) = &problem.hint { <p class="muted">{prose(hint)}</p> }
                <p class="links">{remedy}{line}{op}{tile}{element}{tensor}</p>
            </div>
        </li>
    }
}

pub fn problems(store: &Store) -> Html {
    html! {
        <div class="scroll" tabindex="0">
            <ul class="problems">{for store.problems.iter().map(|problem| problem_row(store, problem))}</ul>
            if store.problems.is_empty() { <p class="muted">{"No problems found."}</p> }
            <p class="muted">{"Values, mappings and data bytes are exact under the documented rules. Cycles, and memory for code and stacks, are estimates. Nothing here has been compared with a real chip."}</p>
        </div>
    }
}
