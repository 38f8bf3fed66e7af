//! The ops, ranked by the error that each adds in float16.

use crate::banners::NoValues;
use crate::store::Store;
use crate::words::{counted, short};
use tilescope_explorer::answer::{PrecisionRow, Remedy};
use tilescope_explorer::ask::Colour;
use yew::prelude::*;

const MOST_ROWS: usize = 400;

fn percent(error: f64) -> String {
    if error.is_finite() { format!("{}%", short(100.0 * error)) } else { "NaN or infinite".into() }
}

/// What it comes to for the graph's first output.
pub fn verdict(store: &Store) -> Html {
    let rows = &store.precision.rows;
    let lost = rows.iter().filter(|row| row.lost > 0).count();
    html! {
        <span class="row end">
            if lost > 0 { <b class="worse">{format!("Overflow in {}.", counted(lost, "op"))}</b> }
            if let Some((name, total)) = &store.precision.output { <span>{"In float16, the error of "}<code>{name}</code>{" is "}<b>{percent(*total)}</b></span> }
        </span>
    }
}

pub fn ranking(store: &Store) -> Html {
    if store.plan.lack.is_some() {
        return html! { <div class="scroll"><NoValues /></div> };
    }
    let rows = &store.precision.rows;
    let most = |of: fn(&PrecisionRow) -> f64| {
        rows.iter().map(of).filter(|error| error.is_finite()).fold(1e-30, f64::max)
    };
    let most_added = most(|row| row.added);
    let most_total = most(|row| row.total);
    let cell = |text: String, share: f64| html! { <td class="amount" style={format!("--share: {:.0}%", 100.0 * share.min(1.0))}>{text}</td> };
    let line = |row: &PrecisionRow| {
        let op = row.owner.name.clone();
        let tensor = row.tensor.clone();
        let is_selected = store.focus.op.as_ref() == Some(&op);
        let select = store.on_look(move |state, _| {
            state.select_op(Some(&op), Some(&tensor));
            state.focus.sight.colour =
                if state.project.settings.half { Colour::Error } else { state.focus.sight.colour };
        });
        let remedy = Remedy::KeepFloat(row.stem.clone());
        let label = remedy.label();
        let keep = store.on_change(None, move |project, _| remedy.apply(&mut project.settings));
        html! {
            <tr class={is_selected.then_some("selected")}>
                <th scope="row"><button class="link" onclick={select}><code>{&row.owner.name}</code></button></th>
                <td class="muted">{&row.owner.op_type}</td>
                if row.lost > 0 { <td class="amount worse">{format!("overflow in {}", counted(row.lost, "element"))}</td> }
                else if row.inherits { <td class="amount muted">{"its operand overflows"}</td> }
                else { {cell(percent(row.added), row.added / most_added)} }
                {cell(percent(row.total), row.total / most_total)}
                <td class="amount"><button class="link" onclick={keep}>{label}</button></td>
            </tr>
        }
    };
    html! {
        <div class="scroll flush" tabindex="0">
            if !rows.is_empty() {
                <table class="figures" aria-label="Error by op">
                    <thead><tr>
                        <th scope="col">{"Op, in float16"}</th><th scope="col">{"Type"}</th>
                        <th scope="col">{"Error that it adds"}</th><th scope="col">{"Error so far"}</th><th scope="col">{"Remedy"}</th>
                    </tr></thead>
                    <tbody>{for rows.iter().take(MOST_ROWS).map(line)}</tbody>
                </table>
            }
            <p class="muted">{store.precision.excuse.as_deref().unwrap_or(
                "Each is a root mean square, as a share of the float result, on the current inputs. What an op adds is its error when it is given float's own operands."
            )}</p>
        </div>
    }
}
