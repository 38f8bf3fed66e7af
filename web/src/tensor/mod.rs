//! The tensor pane: one tensor as a heat map, with its legend and its neighbours.

mod drawing;
mod heat_map;
mod legend;
mod shading;
mod viewport;

use crate::paint::{Painter, Theme, use_size};
use crate::store::{Store, use_provided};
use crate::widgets::{Select, plain, segments, slider, stale_mark};
use crate::words::short;
use shading::Shading;
use tilescope_explorer::answer::{Sheet, shortened};
use tilescope_explorer::ask::{Colour, Layout, Rect, Selection};
use yew::prelude::*;

#[component]
pub fn TensorPane() -> Html {
    let store = use_provided::<Store>();
    let view = &store.tensor;
    let sheet = &store.tensor.sheet;
    let colours = [
        (Colour::Value, "Value"),
        (Colour::Tile, "Tile"),
        (Colour::Worker, "Worker"),
        (Colour::Error, "Error"),
        (Colour::Change, "vs pin"),
    ];
    let colours =
        &colours[if sheet.is_blank { 1..3 } else { 0..4 + usize::from(store.pinned.is_some()) }];
    let colour = if sheet.is_blank { view.colour } else { store.focus.sight.colour };
    let is_stale = view.exists() && !store.shows_present(view);
    let neighbours = |label: &'static str, sheets: &[Sheet]| {
        html! {
            if !sheets.is_empty() {
                <span class="muted">{label}</span>
                for sheet in sheets { <Thumbnail sheet={sheet.clone()} colour={view.colour} /> }
            }
        }
    };
    html! {
        <section class={classes!("pane", "tensor", is_stale.then_some("stale"))} aria-label="Tensor">
            <div class="bar">
                <h2>{"Tensor"}</h2>
                <Select label="Shown tensor" options={plain(&store.plan.tensors)} value={sheet.name.clone()} on_pick={store.on_look(|state, name: String| state.show_tensor(&name))} />
                if view.exists() { <code class="type">{format!("{}{:?}", sheet.dtype, sheet.shape)}</code> }
                {stale_mark(is_stale)}
                <span class="end">{segments("Colour the tensor by", colours, colour, store.on_look(|state, colour| state.focus.sight.colour = colour))}</span>
            </div>
            {slicers(&store)}
            {largest(&store)}
            <heat_map::HeatMap />
            <legend::Legend />
            if view.sources.len() + view.results.len() > 0 {
                <div class="neighbours" role="group" aria-label="Neighbouring tensors">{neighbours("from", &view.sources)}{neighbours("feeds", &view.results)}</div>
            }
        </section>
    }
}

/// A classifier's best classes. A click selects one.
fn largest(store: &Store) -> Html {
    let view = &store.tensor;
    let class = |&(index, value): &(usize, f64)| {
        let width = view.sheet.shape.last().copied().unwrap_or(1);
        let [rows, columns] = [index / width, index % width].map(|own| own..own + 1);
        let selection = Selection {
            tensor: view.sheet.name.clone(),
            rect: Rect { rows, columns },
            ..Selection::default()
        };
        let is_selected = store.focus.selection.as_ref() == Some(&selection);
        let select = store.on_look(move |state, _| {
            state.focus.selection = (!is_selected).then(|| selection.clone());
        });
        html! { <button aria-pressed={is_selected.to_string()} onclick={select}><b>{format!("[{index}]")}</b>{" "}{short(value)}</button> }
    };
    html! {
        if !view.largest.is_empty() {
            <div class="bar tools largest" role="group" aria-label="Largest values">
                <span class="muted">{"largest"}</span>{for view.largest.iter().map(class)}
            </div>
        }
    }
}

fn layout_switch(store: &Store) -> Html {
    let names = [(Layout::Image, "Image"), (Layout::Channels, "Channels"), (Layout::Rows, "Rows")];
    let offered =
        Vec::from_iter(names.into_iter().filter(|own| store.tensor.layouts.contains(&own.0)));
    let pick = store.on_look(|state, layout| {
        let sight = &mut state.focus.sight;
        sight.layout = Some(layout);
        sight.window = None;
        if layout == Layout::Image {
            sight.colour = Colour::Value;
        }
    });
    segments("Draw the tensor as", &offered, store.tensor.sheet.layout, pick)
}

/// The layouts, and a slider for each axis that is not drawn down or across. Its first stop shows all of the axis.
fn slicers(store: &Store) -> Html {
    let sheet = &store.tensor.sheet;
    let axes =
        sheet.stacked.iter().map(|&axis| (axis, sheet.shape[axis])).filter(|&(_, size)| size > 1);
    let slicer = |(axis, size): (usize, usize)| {
        let index =
            store.focus.sight.slice.get(axis).copied().flatten().filter(|&index| index < size);
        let text = index.map_or(format!("all {size}"), |index| index.to_string());
        let slide = store.on_look(move |state, stop: usize| {
            let slice = &mut state.focus.sight.slice;
            slice.resize(slice.len().max(axis + 1), None);
            slice[axis] = stop.checked_sub(1);
        });
        html! { <label>{format!("axis {axis}")}{slider("Index along the axis", index.map_or(0, |index| index + 1), size, text.clone(), slide)}<output>{text}</output></label> }
    };
    let slicers: Vec<_> = axes.map(slicer).collect();
    let has_layouts = store.tensor.layouts.len() > 1;
    html! {
        if has_layouts || !slicers.is_empty() {
            <div class="bar tools slicers">if has_layouts { {layout_switch(store)} }{for slicers}</div>
        }
    }
}

#[derive(Properties, PartialEq)]
struct ThumbnailProps {
    sheet: Sheet,
    colour: Colour,
}

#[component]
fn Thumbnail(ThumbnailProps { sheet, colour }: &ThumbnailProps) -> Html {
    let store = use_provided::<Store>();
    let theme = use_provided::<Theme>();
    let node = use_node_ref();
    let size = use_size(&node);
    let canvas = node.clone();
    let has_selection = !store.tensor.linked.is_empty();
    use_effect_with(
        (sheet.clone(), *colour, size, theme, store.focus.tile, has_selection),
        move |(sheet, colour, size, _, tile, _)| {
            let image = Shading::new(*colour, sheet).image(&sheet.window, has_selection, *tile);
            if let Some((painter, image)) = Painter::new(&canvas, *size).zip(image) {
                let (rows, columns) = sheet.extent;
                let own_width = size.1 * columns as f64 / rows.max(1) as f64;
                let width =
                    if sheet.layout == Layout::Image { own_width.min(size.0) } else { size.0 };
                let _ = painter.draw_image_with_html_canvas_element_and_dw_and_dh(
                    &image,
                    (size.0 - width) / 2.0,
                    0.0,
                    width,
                    size.1,
                );
            }
        },
    );
    let name = sheet.name.clone();
    html! {
        <button class="thumbnail" title={format!("{}: {}{:?}", sheet.name, sheet.dtype, sheet.shape)} onclick={store.on_look(move |state, _| state.show_tensor(&name))}>
            <canvas ref={node} aria-hidden="true" />
            <span><code>{shortened(&sheet.name)}</code>{" "}<small>{&sheet.lit}</small></span>
        </button>
    }
}
