//! One tile opened: its variables, its vertices, and its six workers' shares.

use crate::colours::{css, distinct};
use crate::store::Store;
use crate::words::{byte_size, grouped};
use tilescope_explorer::answer::{TileView, VertexRow};
use yew::prelude::*;

pub fn details(store: &Store, tile: &TileView, capacity: u64) -> Html {
    let named = tile.variables.iter().map(|(name, bytes)| (html! { <code>{name}</code> }, *bytes));
    let others = [
        ("copies of other tiles' data", tile.buffer_bytes),
        ("code and stacks (estimate)", tile.overhead_bytes),
    ];
    let rows: Vec<_> = named
        .chain(
            others
                .into_iter()
                .filter(|other| other.1 > 0)
                .map(|(name, bytes)| (name.into(), bytes)),
        )
        .collect();
    let total = rows.iter().map(|row| row.1).sum();
    let largest = rows.iter().map(|row| row.1).max().unwrap_or(1);
    html! {
        <div class="inspector" role="group" aria-label="Opened tile">
            <div class="bar">
                <h3>{format!("Tile {}", tile.tile)}</h3>
                <span class="muted">{format!("{} of {}, {}", byte_size(total), byte_size(capacity), tile.moment)}</span>
                <button class="quiet end" aria-label="Close the tile" onclick={store.on_look(|state, _| state.focus.tile = None)}>{"✕"}</button>
            </div>
            <div class="scroll" tabindex="0">
                <table class="amounts" aria-label="Variables">
                    for (name, bytes) in rows {
                        <tr><th scope="row">{name}</th><td class="share"><i style={format!("width: {}%", 100 * bytes / largest)} /></td><td>{byte_size(bytes)}</td></tr>
                    }
                </table>
                if !tile.transfers.is_empty() {
                    <details open={store.focus.step.is_some()}><summary>{format!("Transfers {}", tile.transfers_scope)}</summary>{transfers(store, &tile.transfers)}</details>
                }
                for vertex in &tile.vertices { {vertex_card(store, vertex)} }
                if tile.vertex_count == 0 { <p class="muted">{"No vertex runs here."}</p> }
                if tile.vertex_count > tile.vertices.len() { <p class="muted">{format!("{} more: select an op or a step to see them.", tile.vertex_count - tile.vertices.len())}</p> }
            </div>
        </div>
    }
}

/// Each is a sender, a receiver and bytes.
pub fn transfers(store: &Store, transfers: &[(u32, u32, u64)]) -> Html {
    let link = |tile: u32| {
        let open = store.on_look(move |state, _| state.focus.tile = Some(tile));
        html! { <td><button class="link" onclick={open}>{format!("tile {tile}")}</button></td> }
    };
    html! {
        <table class="amounts" aria-label="Transfers">
            <tr class="muted"><th scope="col">{"sender"}</th><th scope="col">{"receiver"}</th><td>{"bytes"}</td></tr>
            for &(from, to, bytes) in transfers { <tr>{link(from)}{link(to)}<td>{grouped(bytes)}</td></tr> }
        </table>
    }
}

fn vertex_card(store: &Store, vertex: &VertexRow) -> Html {
    let step = vertex.step;
    let most = vertex.shares.iter().copied().max().unwrap_or(0).max(1);
    let upstream =
        vertex.upstream_cycles.map(|cycles| format!(" (upstream estimates {})", grouped(cycles)));
    html! {
        <div class="vertex">
            <code>{&vertex.codelet}</code>
            <p class="muted">
                <button class="link" onclick={store.on_look(move |state, _| state.select_step(Some(step)))}>{format!("step {}", step + 1)}</button>
                {format!(" · ≈ {} cycles", grouped(vertex.cycles))}{upstream}
            </p>
            <ol class="workers" aria-label="Elements that each worker writes">
                for (worker, share) in vertex.shares.into_iter().enumerate() {
                    <li title={format!("Worker {worker} writes {share} elements")}>
                        <i style={format!("width: {}%; background: {}", 100 * share as u64 / most as u64, css(distinct(worker)))} />{share}
                    </li>
                }
            </ol>
            <p class="muted members">for (name, value) in &vertex.members { <span>{name}{" "}<code>{value}</code></span> }</p>
        </div>
    }
}
