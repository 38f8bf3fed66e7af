//! The reasons that the compiler recorded, and the splits that it might have taken.

use crate::store::Store;
use crate::words::{byte_size, grouped, prose};
use tilescope::report::Choice;
use tilescope_explorer::answer::Reason;
use tilescope_explorer::state::choose;
use yew::prelude::*;

const MOST_REASONS: usize = 200;

/// The split that a planner took, and the next best.
fn splits(store: &Store, name: &str, choices: &[Choice]) -> Html {
    let row = |(index, choice): (usize, &Choice)| {
        let verdict = if index == 0 {
            "taken"
        } else if choice.fits {
            ""
        } else {
            "too much memory"
        };
        let name = name.to_string();
        let split = choice.split;
        let adopt = store.on_change(None, move |project, _| {
            choose(project, &name, |own| own.split = Some(split))
        });
        html! {
            <tr>
                <td><code>{&choice.label}</code></td><td>{format!("≈ {} cycles", grouped(choice.cycles))}</td>
                <td>{format!("{} of temporaries", byte_size(choice.temporary_bytes))}</td>
                <td>if index > 0 { <button class="link" aria-label={format!("Adopt {}", choice.label)} onclick={adopt}>{"adopt"}</button>{" "} }<b>{verdict}</b></td>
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
    let row = |(index, Reason { owner, choice_name, topic, text, choices }): (usize, &&Reason)| {
        let name = owner.name.clone();
        let is_first = index == 0 || reasons[index - 1].owner.name != owner.name;
        html! {
            <tr class={is_first.then_some("first")}>
                <td>if is_first {
                    <button class="link" onclick={store.on_look(move |state, _| state.select_op(Some(&name), None))}>{&owner.op_type}{" "}<code>{&owner.name}</code></button>
                }</td>
                <th scope="row">{topic}</th>
                <td>{prose(text)}{splits(store, choice_name, choices)}</td>
            </tr>
        }
    };
    html! {
        <div class="scroll" tabindex="0">
            {super::choosing::forms(store)}
            <table class="reasons" aria-label="Reasons">{for reasons.iter().enumerate().take(MOST_REASONS).map(row)}</table>
            <p class="muted">
                {reasons.is_empty().then_some("There was nothing to decide. ")}
                {op.is_none().then_some("Select an op to choose its tiles or its split. ")}
                {(reasons.len() > MOST_REASONS).then(|| format!("There are {} more reasons. ", reasons.len() - MOST_REASONS))}
                if op.is_some() { <button class="link" onclick={store.on_look(|state, _| state.select_op(None, None))}>{"Show every op"}</button> }
            </p>
        </div>
    }
}
