//! A sortable table of cycles, memory and exchange: by op, by layer or by type.

use crate::glue::Glue;
use crate::store::{Store, use_provided};
use crate::widgets::segments;
use crate::words::{byte_size, counted, grouped};
use std::collections::BTreeMap;
use tilescope_explorer::answer::CostRow;
use yew::prelude::*;

const MOST_ROWS: usize = 400;

#[derive(Clone, Copy, PartialEq)]
enum Grouping {
    Op,
    Layer,
    Type,
}

const GROUPINGS: [(Grouping, &str); 3] =
    [(Grouping::Op, "By op"), (Grouping::Layer, "By layer"), (Grouping::Type, "By type")];

struct Column {
    title: &'static str,
    about: &'static str,
    amount: fn(&CostRow) -> u64,
    text: fn(u64) -> String,
}

const COLUMNS: [Column; 5] = [
    Column { title: "Cycles", about: "An estimate", amount: |row| row.cycles, text: grouped },
    Column {
        title: "Weights",
        about: "The constants and inputs that it is the first to read",
        amount: |row| row.weight_bytes,
        text: byte_size,
    },
    Column {
        title: "Computed",
        about: "Its results and temporaries, over all tiles",
        amount: |row| row.computed_bytes,
        text: byte_size,
    },
    Column {
        title: "Fullest tile",
        about: "The most data on one tile while it runs",
        amount: |row| row.fullest_bytes,
        text: byte_size,
    },
    Column {
        title: "Exchanged",
        about: "What all tiles receive",
        amount: |row| row.exchanged_bytes,
        text: byte_size,
    },
];

/// Each sum with its name and how many ops it has, in running order.
fn summed(rows: &[CostRow], grouping: Grouping) -> Vec<(&str, usize, CostRow)> {
    let mut sums = Vec::<(&str, usize, CostRow)>::new();
    let mut places = BTreeMap::new();
    for row in rows {
        let name = match grouping {
            Grouping::Op => &row.owner.name,
            Grouping::Layer => row.layer.as_ref().unwrap_or(&row.owner.name),
            Grouping::Type => &row.op_type,
        };
        let place = *places.entry(name).or_insert(sums.len());
        let Some((_, count, sum)) = sums.get_mut(place) else {
            sums.push((name, 1, row.clone()));
            continue;
        };
        *count += 1;
        sum.cycles = sum.cycles.saturating_add(row.cycles);
        sum.exchanged_bytes = sum.exchanged_bytes.saturating_add(row.exchanged_bytes);
        sum.weight_bytes += row.weight_bytes;
        sum.computed_bytes += row.computed_bytes;
        sum.fullest_bytes = sum.fullest_bytes.max(row.fullest_bytes);
        sum.tensor = row.tensor.clone();
    }
    sums
}

#[component]
pub fn Costs() -> Html {
    let store = use_provided::<Store>();
    let browser = use_provided::<Glue>().browser;
    let grouping = use_state_eq(|| {
        let recalled = browser.recall("costs");
        GROUPINGS
            .into_iter()
            .find(|own| Some(own.1) == recalled.as_deref())
            .map_or(Grouping::Op, |own| own.0)
    });
    // The column, or none for the running order; and whether the least comes first.
    let order = use_state_eq(|| (Some(0_usize), false));
    let mut rows = summed(&store.plan.costs, *grouping);
    order.0.into_iter().for_each(|column| {
        rows.sort_by_key(|(_, _, row)| std::cmp::Reverse((COLUMNS[column].amount)(row)))
    });
    order.1.then(|| rows.reverse());
    let most = COLUMNS.each_ref().map(|column| {
        rows.iter().map(|(_, _, row)| (column.amount)(row)).max().unwrap_or(0).max(1)
    });
    let all_cycles = store.plan.step_cycles.max(1) as f64;

    let head = |column: Option<usize>, title: &'static str, about: &'static str| {
        let is_chosen = order.0 == column;
        let is_reversed = order.1;
        let set = order.setter();
        let direction = is_chosen.then_some(if is_reversed == column.is_some() {
            "ascending"
        } else {
            "descending"
        });
        html! {
            <th scope="col" aria-sort={direction}>
                <button class="link" title={about} onclick={move |_| set.set((column, is_chosen && !is_reversed))}>{title}</button>
            </th>
        }
    };
    let line = |(name, count, row): &(&str, usize, CostRow)| {
        let op = name.to_string();
        let tensor = row.tensor.clone();
        let is_selected = store.focus.op.as_deref() == Some(name);
        let select = store
            .on_look(move |state, _| state.select_op((!is_selected).then_some(&op), Some(&tensor)));
        let cell = |(column, most): (&Column, u64)| {
            let amount = (column.amount)(row);
            html! { <td class="amount" style={format!("--share: {:.0}%", 100.0 * amount as f64 / most as f64)}>{(column.text)(amount)}</td> }
        };
        html! {
            <tr class={is_selected.then_some("selected")}>
                <th scope="row">if *grouping == Grouping::Type { {name.to_string()} } else { <button class="link" onclick={select}><code>{name.to_string()}</code></button> }</th>
                <td class="muted">{if *count == 1 && *grouping != Grouping::Type { row.owner.op_type.clone() } else { counted(*count, "op") }}</td>
                <td class="amount">{format!("{:.1}%", 100.0 * row.cycles as f64 / all_cycles)}</td>
                {for COLUMNS.iter().zip(most).map(cell)}
            </tr>
        }
    };
    let set_grouping = grouping.setter();
    let regroup = move |picked: Grouping| {
        browser.remember("costs", GROUPINGS[picked as usize].1);
        set_grouping.set(picked);
    };
    html! {
        <div class="scroll flush" tabindex="0">
            <table class="figures" aria-label="Costs">
                <thead><tr>
                    <th scope="col">{segments("Rows", &GROUPINGS, *grouping, regroup.into())}</th>
                    {head(None, "Op", "Sorts as the program runs them")}
                    <th scope="col">{"Time"}</th>
                    {for COLUMNS.iter().enumerate().map(|(index, column)| head(Some(index), column.title, column.about))}
                </tr></thead>
                <tbody>{for rows.iter().take(MOST_ROWS).map(line)}</tbody>
            </table>
            <p class="muted">{(rows.len() > MOST_ROWS).then(|| format!("There are {} more rows. ", rows.len() - MOST_ROWS))}{"Time and cycles are estimates."}</p>
        </div>
    }
}
