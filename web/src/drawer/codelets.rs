//! What the last run of the C++ vertices printed, and where their cycles went.

use crate::store::Store;
use crate::words::grouped;
use tilescope_explorer::answer::LineRow;
use yew::prelude::*;

const MOST_ROWS: usize = 300;

pub fn run_details(store: &Store) -> Html {
    let lines = &store.plan.lines;
    let tile = store.focus.tile;
    let most = lines.iter().map(|row| row.cycles).max().unwrap_or(0).max(1);
    let has_one_file = lines.iter().all(|row| row.file == lines[0].file);
    let line = |LineRow { file, line, text, cycles }: &LineRow| {
        html! {
            <tr>
                <th scope="row">{(!has_one_file).then(|| format!("{file}:"))}{line}</th>
                <td class="cycles" style={format!("--share: {}%", cycles * 100 / most)}>{grouped(*cycles)}</td>
                <td><code>{text}</code></td>
            </tr>
        }
    };
    let printed: Vec<_> =
        store.plan.printed.iter().filter(|own| tile.is_none_or(|tile| tile == own.0)).collect();
    let output = |&&(tile, worker, ref text): &&(u32, u32, String)| {
        html! {
            <tr>
                <th scope="row"><button class="link" onclick={store.on_look(move |state, _| state.focus.tile = Some(tile))}>{format!("tile {tile}")}</button>{format!(", worker {worker}")}</th>
                <td><pre>{text.trim_end()}</pre></td>
            </tr>
        }
    };
    html! {
        <div class="scroll run-details" tabindex="0">
            <div>
                <table aria-label="Cycles by line"><caption>{"Estimated worker cycles by line, over all tiles"}</caption>{for lines.iter().take(MOST_ROWS).map(line)}</table>
                if lines.is_empty() { <p class="muted">{"No vertex of yours has run."}</p> }
            </div>
            <div>
                <table aria-label="Printed"><caption>{tile.map_or("printf, by tile".into(), |tile| format!("printf on tile {tile}"))}</caption>{for printed.iter().take(MOST_ROWS).map(output)}</table>
                <p class="muted">
                    {printed.is_empty().then_some("Nothing was printed. ")}
                    {(printed.len() > MOST_ROWS).then_some("There is more. Select a tile to see its own. ")}
                    if tile.is_some() { <button class="link" onclick={store.on_look(|state, _| state.focus.tile = None)}>{"Show every tile"}</button> }
                </p>
            </div>
        </div>
    }
}
