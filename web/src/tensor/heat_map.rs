//! The tensor's canvas: drawing, zooming, panning and selecting.

use super::drawing::{describe, draw};
use super::shading::Shading;
use super::viewport::Viewport;
use crate::paint::{Painter, Theme, place_in, use_size};
use crate::store::{Pointed, Pointer, Store, use_provided};
use tilescope_explorer::answer::Window;
use tilescope_explorer::ask::{Layout, Rect, Selection};
use yew::prelude::*;

/// A row and a column.
type Element = (usize, usize);

#[derive(Clone, Copy, PartialEq)]
enum Drag {
    /// From this place and view.
    Pan((f64, f64), Viewport),
    Select(Element),
}

fn between(a: Element, b: Element) -> Rect {
    Rect { rows: a.0.min(b.0)..a.0.max(b.0) + 1, columns: a.1.min(b.1)..a.1.max(b.1) + 1 }
}

#[component]
pub fn HeatMap() -> Html {
    let store = use_provided::<Store>();
    let theme = use_provided::<Theme>();
    let (pointed, set_pointed) = use_provided::<Pointer>();
    let node = use_node_ref();
    let view = store.tensor.value.clone();
    let size = use_size(&node);
    let sheet = &view.sheet;
    let drag = use_state_eq(|| None::<Drag>);
    let cursor = use_state_eq(|| None::<Element>);
    // A view holds for as long as the same tensor is shown.
    let subject = (store.generation, sheet.name.clone(), sheet.extent, sheet.layout);
    let moved = use_state_eq(|| None::<((u32, String, Element, Layout), Viewport)>);
    let viewport = Viewport::new(
        sheet,
        size,
        moved.as_ref().filter(|moved| moved.0 == subject).map(|moved| moved.1),
    );
    let set_view = Callback::from({
        let subject = subject.clone();
        move |viewport| moved.set(Some((subject.clone(), viewport)))
    });
    let wanted = Some(viewport.window()).filter(|_| viewport.is_zoomed());
    let ask = store.clone();
    use_effect_with((wanted, store.focus.sight.tensor.clone()), move |(wanted, _)| {
        let wanted = wanted.clone();
        (ask.focus.sight.window != wanted)
            .then(|| ask.look(|state| state.focus.sight.window = wanted));
    });

    let tile = if let Pointed::Tile(tile) = pointed { Some(tile) } else { store.focus.tile };
    let image = use_memo((ByAddress(view.clone()), tile), |(view, tile)| {
        Shading::new(view.0.colour, &view.0.sheet).image(
            &view.0.sheet.window,
            !view.0.linked.is_empty(),
            *tile,
        )
    });
    // The last picture of the whole tensor fills in, while panning, until the window arrives.
    let overview = use_mut_ref(|| None);
    let look = (subject, store.revision, view.colour, view.slice.clone(), store.focus.step);
    if (sheet.window.rect.rows.len(), sheet.window.rect.columns.len()) == sheet.extent {
        *overview.borrow_mut() = Some((
            look.clone(),
            image.clone(),
            Window {
                rect: sheet.window.rect.clone(),
                steps: sheet.window.steps,
                ..Window::default()
            },
        ));
    }
    let selection = store.focus.selection.as_ref().filter(|selection| view.is_drawn_as(selection));
    let frames = [
        selection.map(|selection| selection.rect.clone()),
        cursor.map(|element| between(element, element)),
    ];
    let canvas = node.clone();
    use_effect_with(
        (ByAddress(view.clone()), tile, viewport, size, theme, frames),
        move |(view, tile, viewport, size, theme, frames)| {
            let Some(painter) = Painter::new(&canvas, *size) else { return };
            let backdrop = overview.borrow().clone().filter(|overview| overview.0 == look);
            let backdrop = backdrop
                .as_ref()
                .and_then(|(_, image, window)| Some(((**image).as_ref()?, window)));
            let layers = backdrop
                .into_iter()
                .chain((*image).as_ref().map(|image| (image, &view.0.sheet.window)));
            draw(&painter, theme, &view.0, viewport, layers, frames, *tile);
        },
    );

    let select = store.on_look({
        let tensor = sheet.name.clone();
        let slice = view.slice.clone();
        let layout = sheet.layout;
        move |state, rect: Option<Rect>| {
            state.focus.selection = rect.map(|rect| Selection {
                tensor: tensor.clone(),
                layout,
                slice: slice.clone(),
                rect,
            })
        }
    });
    let element_at = move |(x, y): (f64, f64)| (viewport.down.index(y), viewport.across.index(x));
    let point = cursor.setter();
    let point = Callback::from(move |element| point.set(element));
    let probe = store.on_look(|state, element| state.focus.probe = Some(element));
    // Zoomed out, a cell stands for a block, so an element that was picked is asked for by itself.
    let is_probed = store.focus.probe == *cursor && sheet.window.steps != (1, 1);
    let read_from = if is_probed { &store.probed } else { &sheet.window };
    let cell = cursor.and_then(|(row, column)| read_from.at(row, column));
    use_effect_with(cell.map(|(_, cell)| cell.tile), move |tile| {
        set_pointed.set(tile.map_or(Pointed::Nothing, Pointed::ElementOn))
    });
    let onpointerdown = {
        let node = node.clone();
        let drag = drag.setter();
        move |event: PointerEvent| {
            let _ = event
                .target_unchecked_into::<web_sys::Element>()
                .set_pointer_capture(event.pointer_id());
            let at = place_in(&node, &event);
            drag.set(Some(if viewport.is_zoomed() && !event.shift_key() {
                Drag::Pan(at, viewport)
            } else {
                Drag::Select(element_at(at))
            }));
        }
    };
    let onpointermove = {
        let node = node.clone();
        let drag = *drag;
        let set_view = set_view.clone();
        let select = select.clone();
        let point = point.clone();
        move |event: PointerEvent| match (drag, place_in(&node, &event)) {
            (Some(Drag::Pan(from, view)), at) => {
                set_view.emit(view.panned((at.0 - from.0, at.1 - from.1)))
            }
            (Some(Drag::Select(first)), at) if first != element_at(at) => {
                select.emit(Some(between(first, element_at(at))))
            }
            (_, at) => point.emit(Some(element_at(at))),
        }
    };
    let onpointerup = {
        let node = node.clone();
        let drag = drag.clone();
        let select = select.clone();
        let selected = selection.is_some();
        let probe = probe.clone();
        move |event: PointerEvent| {
            let at = place_in(&node, &event);
            let is_click = match *drag {
                Some(Drag::Pan(from, _)) => (at.0 - from.0).hypot(at.1 - from.1) < 3.0,
                other => other == Some(Drag::Select(element_at(at))),
            };
            if is_click {
                probe.emit(element_at(at));
                select.emit((!selected).then(|| between(element_at(at), element_at(at))));
            }
            drag.set(None);
        }
    };
    let onwheel = {
        let node = node.clone();
        set_view.reform(move |event: WheelEvent| {
            event.prevent_default();
            viewport.zoomed(
                (-event.delta_y().clamp(-120.0, 120.0) / 250.0).exp(),
                place_in(&node, &event),
            )
        })
    };
    let focus = cursor.map_or((size.0 / 2.0, size.1 / 2.0), |(row, column)| {
        (viewport.across.pixel(column), viewport.down.pixel(row))
    });
    let onkeydown = {
        let set_view = set_view.clone();
        let select = select.clone();
        let point = point.clone();
        let extent = sheet.extent;
        let here = *cursor;
        let anchor =
            selection.map(|selection| (selection.rect.rows.start, selection.rect.columns.start));
        move |event: KeyboardEvent| {
            let from = here.unwrap_or(element_at(viewport.corner()));
            let step = |down: isize, across: isize| {
                let moved = |index: usize, by: isize, count: usize| {
                    index.saturating_add_signed(by).min(count.saturating_sub(1))
                };
                let to = (moved(from.0, down, extent.0), moved(from.1, across, extent.1));
                set_view.emit(viewport.showing(to));
                point.emit(Some(to));
                probe.emit(to);
                event.shift_key().then(|| select.emit(Some(between(anchor.unwrap_or(from), to))));
            };
            match event.key().as_str() {
                "ArrowLeft" => step(0, -1),
                "ArrowRight" => step(0, 1),
                "ArrowUp" => step(-1, 0),
                "ArrowDown" => step(1, 0),
                "+" | "=" => set_view.emit(viewport.zoomed(2.0, focus)),
                "-" => set_view.emit(viewport.zoomed(0.5, focus)),
                "Enter" | " " => {
                    step(0, 0);
                    select.emit(Some(between(from, from)));
                }
                "Escape" => select.emit(None),
                _ => return,
            }
            event.prevent_default();
        }
    };

    let hint = if viewport.is_zoomed() {
        "Drag to pan; Shift-drag to select."
    } else {
        "Drag to select; zoom in for numbers."
    };
    let reading = cell.and_then(|(number, _)| describe(sheet, read_from, number));
    let lit = (!sheet.lit.is_empty()).then(|| format!("Selected: {}{}", sheet.name, sheet.lit));
    let label = format!(
        "Heat map of {}. Arrow keys read elements, Shift selects, plus and minus zoom.",
        sheet.name
    );
    html! {
        <>
        <div class="stage">
            <canvas ref={node} class={classes!("heat-map", viewport.is_zoomed().then_some("zoomed"))} role="img" aria-label={label} tabindex="0"
                {onpointerdown} {onpointermove} {onpointerup} {onwheel} {onkeydown} onpointerleave={point.reform(|_| None)} onblur={point.reform(|_| None)} />
            if store.tensor.exists() && sheet.window.cells.is_empty() && !viewport.is_zoomed() { <p class="excuse">{"This tensor has no elements."}</p> }
        </div>
        <div class="bar tools">
            <output class="reading" aria-label="Element under the cursor">{reading.or(lit).or(view.remark.clone()).unwrap_or(hint.into())}</output>
            if store.focus.selection.is_some() { <button class="quiet" onclick={select.reform(|_| None)}>{"Clear"}</button> }
            <button class="quiet" aria-label="Zoom the tensor out" onclick={set_view.reform(move |_| viewport.zoomed(0.5, focus))}>{"−"}</button>
            <button class="quiet" aria-label="Zoom the tensor in" onclick={set_view.reform(move |_| viewport.zoomed(2.0, focus))}>{"+"}</button>
            <button class="quiet" aria-label="Fit the tensor" onclick={set_view.reform(move |_| viewport.zoomed(0.0, focus))}>{"Fit"}</button>
        </div>
        </>
    }
}

/// Compares by identity, as a window is megabytes long.
struct ByAddress<T>(std::rc::Rc<T>);

impl<T> PartialEq for ByAddress<T> {
    fn eq(&self, other: &Self) -> bool {
        std::rc::Rc::ptr_eq(&self.0, &other.0)
    }
}
