//! The chip pane: a cell for each tile, and one tile opened.

mod grid;
mod measure;
mod tile;

use crate::colours;
use crate::paint::{Painter, Theme, place_in, use_size};
use crate::store::{Pointed, Pointer, Store, use_provided};
use crate::widgets::{Field, Sift, ramp, segments, stale_mark, swatch};
use crate::words::{byte_size, counted, grouped, prose, whole_number};
use grid::{Grid, Marks};
use measure::Measure;
use tilescope_core::diagnostic::joined;
use tilescope_explorer::ask::Colour;
use yew::prelude::*;

fn other_tiles(tiles: &[u32]) -> String {
    let count = counted(tiles.len(), "other tile");
    if tiles.len() > 8 { count } else { format!("{count}: {}", joined(tiles, ", ")) }
}

#[component]
pub fn ChipPane() -> Html {
    let store = use_provided::<Store>();
    let theme = use_provided::<Theme>();
    let (pointed, set_pointed) = use_provided::<Pointer>();
    let node = use_node_ref();
    let measure = use_state_eq(|| Measure::Memory);
    let chip = store.cache_view().map_or(store.chip.value.clone(), |cache| cache.clone().into());
    let size = use_size(&node);
    let tiles = chip.memory.len() as u32;
    let selected = store.focus.tile;
    let grid = Grid::new(tiles, chip.tiles_per_ipu, size);
    let hovered = match pointed {
        Pointed::ElementOn(tile) | Pointed::Tile(tile) => Some(tile).filter(|&tile| tile < tiles),
        Pointed::Nothing => None,
    };
    let marks = Marks {
        measure: *measure,
        selected,
        hovered,
        shows_tile_colours: store.tensor.colour == Colour::Tile,
    };
    let canvas = node.clone();
    use_effect_with((chip.clone(), size, marks, theme), move |(chip, size, marks, theme)| {
        Painter::new(&canvas, *size)
            .into_iter()
            .for_each(|painter| grid.draw(&painter, theme, chip, marks));
    });

    let pick = store.on_look(|state, tile| state.focus.tile = tile);
    let tile_at = {
        let node = node.clone();
        move |event: &MouseEvent| grid.tile_at(place_in(&node, event))
    };
    let over = tile_at.clone();
    let away = tile_at;
    let point = set_pointed.clone();
    let unpoint = set_pointed.clone();
    let onkeydown = pick.sift(move |event: KeyboardEvent| {
        let step = match event.key().as_str() {
            "ArrowLeft" => -1,
            "ArrowRight" => 1,
            "ArrowUp" => -(grid.columns as i32),
            "ArrowDown" => grid.columns as i32,
            "Escape" => return Some(None),
            _ => return None,
        };
        event.prevent_default();
        Some(Some(
            selected
                .map_or(0, |tile| tile.saturating_add_signed(step).min(tiles.saturating_sub(1))),
        ))
    });

    let amounts = measure.amounts(&chip);
    let is_stale =
        store.cache_view().is_none() && store.chip.exists() && !store.shows_present(&store.chip);
    let most = measure.most(&chip);
    let used = amounts.iter().filter(|&&amount| amount > 0).count();
    let reading = match hovered.map(|tile| (tile, tile as usize)) {
        Some((tile, at)) => format!(
            "tile {tile} · {} · ≈ {} cycles · {} in",
            byte_size(chip.memory[at]),
            grouped(chip.cycles[at]),
            byte_size(chip.traffic[at])
        ),
        None if chip.transfer_count > chip.transfers.len() => format!(
            "The largest {} of {} are drawn.",
            chip.transfers.len(),
            counted(chip.transfer_count, "transfer")
        ),
        None if chip.transfer_count > 0 => {
            format!("{}, each ending at a dot.", counted(chip.transfer_count, "transfer"))
        }
        None => "Click a tile to open it.".into(),
    };
    let measures =
        [(Measure::Memory, "Memory"), (Measure::Cycles, "Cycles"), (Measure::Traffic, "Traffic")];
    let set_measure = measure.setter();
    let refuser = store.clone();
    let open_tile = pick.sift(move |text: String| {
        let tile = whole_number(&text).filter(|&tile| tile < tiles);
        if tile.is_none() && !text.trim().is_empty() {
            refuser.refuse(
                "the open tile",
                &text,
                &format!("one of the tiles 0 to {}", tiles.saturating_sub(1)),
            );
            return None;
        }
        Some(tile)
    });
    let over_limit = chip.memory.iter().filter(|&&bytes| bytes > chip.bytes_per_tile).count();
    html! {
        <section class={classes!("pane", "chip", is_stale.then_some("stale"))} aria-label="Chip">
            <div class="bar">
                <h2>{"Chip"}</h2>
                <Field label="Open tile number" class="number" placeholder="tile" value={selected.map(|tile| tile.to_string()).unwrap_or_default()}
                    on_commit={open_tile} />
                {stale_mark(is_stale)}
                <span class="end">{segments("Colour the tiles by", &measures, *measure, Callback::from(move |measure| set_measure.set(measure)))}</span>
            </div>
            <div class="stage">
                <canvas ref={node} class="tiles" role="img" tabindex="0" {onkeydown}
                    aria-label={format!("{}, {used} in use, at most {}. Arrow keys open tiles.", counted(tiles as usize, "tile"), measure.text(most))}
                    onclick={pick.reform(move |event: MouseEvent| away(&event).filter(|&tile| Some(tile) != selected))}
                    onpointermove={move |event: PointerEvent| point.set(over(&event).map_or(Pointed::Nothing, Pointed::Tile))}
                    onpointerleave={move |_| unpoint.set(Pointed::Nothing)} />
            </div>
            <div class="bar tools">
                <output class="reading" aria-label="Tile under the cursor">{reading}</output>
            </div>
            if let Some(tile) = chip.tile.as_ref().filter(|_| selected.is_some()) {
                {tile::details(&store, tile, chip.bytes_per_tile)}
            } else if !chip.memory.is_empty() {
                if !chip.transfers.is_empty() {
                    <details class="transfers"><summary>{"List the transfers"}</summary><div tabindex="0">{tile::transfers(&store, &chip.transfers)}</div></details>
                }
                <div class="legend"><div class="keys">
                    <div>
                        {ramp(colours::amount, measure.text(0), measure.text(most))}
                        if over_limit > 0 && *measure == Measure::Memory { {swatch(colours::css(grid::OVER_LIMIT), format!("{over_limit} over the limit"))} }
                    </div>
                    if let Some((operand, senders)) = &chip.senders {
                        <p class="senders"><i />{prose(&format!("The selection needs `{operand}` from {}", other_tiles(senders)))}</p>
                    }
                    <div class="summary">{format!("{}: {}", measure.meaning(&chip), chip.scope)}</div>
                </div></div>
            }
        </section>
    }
}
