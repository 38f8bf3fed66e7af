//! The graph canvas: panning, zooming, searching, and dragging wires.

use super::drawing::{Drawing, Gesture, Marks, curve};
use super::palette::Palette;
use crate::paint::{Size, place_in, use_size};
use crate::store::{Store, use_provided};
use tilescope_explorer::answer::{BoxKind, NodeBox, Picture};
use tilescope_explorer::state::{Action, Picked, State};
use tilescope_formats::onnx_text::edit::Edit;
use yew::prelude::*;

type Point = (f64, f64);

#[derive(Clone, Copy, PartialEq)]
struct Camera {
    shift: Point,
    scale: f64,
}

impl Camera {
    /// Shows the whole graph, or its first op if the whole would be too small to read.
    fn fitting(picture: &Picture, pane: Size, least_scale: f64) -> Self {
        let graph = (f64::from(picture.size.0).max(1.0), f64::from(picture.size.1).max(1.0));
        let scale = (pane.0 / graph.0).min(pane.1 / graph.1).clamp(least_scale, 1.15);
        // Of a folded graph, the innermost open group matters most, and then the middle one.
        let groups: Vec<_> =
            picture.boxes.iter().filter(|drawn| !drawn.members.is_empty()).collect();
        let is_cropped = graph.0 * scale > pane.0 || graph.1 * scale > pane.1;
        if let Some(open) =
            groups.iter().rfind(|drawn| drawn.is_open == Some(true)).filter(|_| is_cropped)
        {
            let scale = (pane.0 / f64::from(open.size.0 + 24.0)).clamp(least_scale, 0.85);
            return Self::placing(
                (open.centre.0.into(), (open.centre.1 - open.size.1 / 2.0).into()),
                (pane.0 / 2.0, 40.0),
                scale,
            );
        }
        if let Some((first, middle)) =
            groups.first().zip(groups.get(groups.len() / 2)).filter(|_| graph.0 * scale > pane.0)
        {
            return Self::placing(
                (middle.centre.0.into(), first.centre.1.into()),
                (pane.0 / 2.0, 90.0),
                0.7,
            );
        }
        let ops = picture.boxes.iter().filter(|drawn| {
            drawn.kind == BoxKind::Op
                && drawn.is_open != Some(true)
                && graph.0 * scale > 1.5 * pane.0
        });
        if let Some(first) = ops.min_by(|a, b| a.centre.1.total_cmp(&b.centre.1)) {
            return Self::placing(
                (first.centre.0.into(), first.centre.1.into()),
                (pane.0 / 2.0, pane.1 / 5.0),
                scale,
            );
        }
        Self {
            shift: (
                (pane.0 - graph.0 * scale) / 2.0,
                ((pane.1 - graph.1 * scale) / 2.0).clamp(0.0, 24.0),
            ),
            scale,
        }
    }

    fn to_graph(self, (x, y): Point) -> Point {
        ((x - self.shift.0) / self.scale, (y - self.shift.1) / self.scale)
    }

    fn placing(point: Point, at: Point, scale: f64) -> Self {
        Self { shift: (at.0 - point.0 * scale, at.1 - point.1 * scale), scale }
    }

    fn zoomed(self, factor: f64, about: Point) -> Self {
        Self::placing(self.to_graph(about), about, (self.scale * factor).clamp(0.02, 3.0))
    }
}

#[derive(Clone, PartialEq)]
enum Drag {
    /// The point of the graph that stays under the pointer, and whether it has moved.
    Pan(Point, bool),
    Wire {
        tensor: String,
        from: (f32, f32),
        to: (f32, f32),
    },
}

fn select(state: &mut State, drawn: &NodeBox) {
    let is_op = drawn.kind == BoxKind::Op;
    state.select_op(
        is_op.then_some(&drawn.name),
        drawn.results.first().map(|(name, _)| name.as_str()),
    );
    state.picked = (!is_op).then(|| Picked::Source(drawn.name.clone()));
}

#[component]
pub fn GraphCanvas() -> Html {
    let store = use_provided::<Store>();
    let node = use_node_ref();
    let size = use_size(&node);
    let picture = store.picture.value.clone();
    let moved = use_state_eq(|| None::<(bool, Camera)>);
    let drag = use_state_eq(|| None::<Drag>);
    let query = use_state_eq(String::new);
    let is_rewritten = picture.is_rewritten;
    let camera = moved.filter(|moved| moved.0 == is_rewritten).map_or(
        Camera::fitting(&picture, size, if picture.frames.is_empty() { 0.62 } else { 0.5 }),
        |moved| moved.1,
    );
    let set_camera = Callback::from(move |camera: Camera| moved.set(Some((is_rewritten, camera))));
    let centre = (size.0 / 2.0, size.1 / 2.0);

    let needle = query.trim().to_lowercase();
    let is_found = |drawn: &&NodeBox| {
        !needle.is_empty()
            && [&drawn.name, &drawn.title]
                .into_iter()
                .chain(drawn.members.iter().filter(|_| drawn.is_open != Some(true)))
                .any(|text| text.to_lowercase().contains(&needle))
    };
    let found: Vec<_> = picture.boxes.iter().filter(is_found).cloned().collect();
    let selected = store.focus.op.clone().or(store.picked_source().cloned());
    let on_search_key = {
        let after = found
            .iter()
            .position(|drawn| Some(&drawn.name) == selected.as_ref())
            .map_or(0, |at| at + 1);
        let next = found.get(after).or(found.first()).cloned();
        let store = store.clone();
        let set_camera = set_camera.clone();
        move |event: KeyboardEvent| {
            let Some(next) = next.clone().filter(|_| event.key() == "Enter") else { return };
            set_camera.emit(Camera::placing(
                (next.centre.0.into(), next.centre.1.into()),
                (centre.0, centre.1 / 2.0),
                camera.scale.max(0.9),
            ));
            store.look(move |state| {
                select(state, &next);
                state.focus.toggled.extend((!next.members.is_empty()).then_some(next.name));
            });
        }
    };

    let wire_source =
        if let Some(Drag::Wire { tensor, .. }) = &*drag { Some(tensor.clone()) } else { None };
    let on_gesture = {
        let store = store.clone();
        let set_drag = drag.setter();
        use_callback(wire_source.clone(), move |gesture, wire_source| {
            match (gesture, wire_source.clone()) {
                (Gesture::Pick(drawn), _) => store.look(move |state| select(state, &drawn)),
                (Gesture::PickWire(tensor, reader), _) => store.look(move |state| {
                    let wire = reader.map(|(node, input)| Picked::Wire {
                        tensor: tensor.clone(),
                        node,
                        input,
                    });
                    state.pick(wire, &tensor);
                }),
                (Gesture::StartWire(tensor, from), _) => {
                    set_drag.set(Some(Drag::Wire { tensor, from, to: from }))
                }
                (Gesture::EndWire(node, input), Some(value)) => {
                    store.send(Action::Edit(vec![Edit::Connect { node, input, value }]))
                }
                (Gesture::EndWire(..), None) => {}
                (Gesture::Toggle(name), _) => super::wiring::toggle(&store, &name).emit(()),
            }
        })
    };
    let onpointerdown = {
        let node = node.clone();
        let drag = drag.setter();
        move |event: PointerEvent| {
            drag.set(Some(Drag::Pan(camera.to_graph(place_in(&node, &event)), false)))
        }
    };
    let onpointermove = {
        let node = node.clone();
        let drag = drag.clone();
        let set_camera = set_camera.clone();
        move |event: PointerEvent| {
            let at = place_in(&node, &event);
            let point = camera.to_graph(place_in(&node, &event));
            match (*drag).clone() {
                Some(Drag::Pan(held, has_moved))
                    if has_moved
                        || (held.0 - point.0).hypot(held.1 - point.1) * camera.scale > 3.0 =>
                {
                    set_camera.emit(Camera::placing(held, at, camera.scale));
                    drag.set(Some(Drag::Pan(held, true)));
                }
                Some(Drag::Wire { tensor, from, .. }) => drag.set(Some(Drag::Wire {
                    tensor,
                    from,
                    to: (point.0 as f32, point.1 as f32),
                })),
                _ => {}
            }
        }
    };
    let onpointerup = {
        let drag = drag.clone();
        let store = store.clone();
        move |_| {
            if let Some(Drag::Pan(_, false)) = *drag {
                store.look(|state| state.select_op(None, None));
            }
            drag.set(None);
        }
    };
    let onwheel = {
        let node = node.clone();
        set_camera.reform(move |event: WheelEvent| {
            event.prevent_default();
            camera.zoomed(
                (-event.delta_y().clamp(-120.0, 120.0) / 500.0).exp(),
                place_in(&node, &event),
            )
        })
    };
    let onkeydown = {
        let store = store.clone();
        let set_camera = set_camera.clone();
        move |event: KeyboardEvent| {
            let pan = |x, y| {
                set_camera
                    .emit(Camera { shift: (camera.shift.0 + x, camera.shift.1 + y), ..camera })
            };
            match event.key().as_str() {
                "Delete" | "Backspace" if !is_rewritten => {
                    store.send(Action::Edit(store.removal().into_iter().collect()))
                }
                "Escape" => store.look(|state| state.select_op(None, None)),
                "ArrowLeft" => pan(60.0, 0.0),
                "ArrowRight" => pan(-60.0, 0.0),
                "ArrowUp" => pan(0.0, 60.0),
                "ArrowDown" => pan(0.0, -60.0),
                _ => return,
            }
            event.prevent_default();
        }
    };

    let marks = Marks {
        selected,
        wire: store.picked_wire().map(|(reader, input)| (reader.key(), input)),
        tensor: store.tensor.sheet.name.clone(),
        linked: store.tensor.linked.clone(),
        faulty: store
            .problems
            .iter()
            .filter(|problem| problem.is_error)
            .filter_map(|problem| problem.op.clone())
            .collect(),
        chosen: store.project.settings.choices.keys().cloned().collect(),
        found: found.iter().map(|drawn| drawn.name.clone()).collect(),
    };
    let whole = Camera::fitting(&picture, size, 0.02);
    let leave = drag.setter();
    let set_query = query.setter();
    html! {
        <>
        <div class="bar tools">
            if !store.outline.is_script { <Palette /> }
            <input type="search" aria-label="Find an op or tensor" placeholder="Find…" value={(*query).clone()} onkeydown={on_search_key}
                oninput={move |event: InputEvent| set_query.set(event.target_unchecked_into::<web_sys::HtmlInputElement>().value())} />
            if !needle.is_empty() { <span class="muted" role="status">{found.len()}</span> }
            <button class="quiet" aria-label="Zoom the graph out" onclick={set_camera.reform(move |_| camera.zoomed(0.8, centre))}>{"−"}</button>
            <button class="quiet" aria-label="Zoom the graph in" onclick={set_camera.reform(move |_| camera.zoomed(1.25, centre))}>{"+"}</button>
            <button class="quiet" aria-label="Fit the graph" onclick={set_camera.reform(move |_| whole)}>{"Fit"}</button>
        </div>
        <div class="stage">
            <svg ref={node} class={classes!("graph", wire_source.is_some().then_some("wiring"))} role="group" aria-label="The graph" tabindex="0"
                {onpointerdown} {onpointermove} {onpointerup} {onwheel} {onkeydown} onpointerleave={move |_| leave.set(None)}>
                <g transform={format!("translate({} {}) scale({})", camera.shift.0, camera.shift.1, camera.scale)}>
                    <Drawing picture={picture.clone()} {marks} {on_gesture} />
                    if let Some(Drag::Wire { from, to, .. }) = &*drag { <path class="wire loose" d={curve(&[*from, *to])} /> }
                </g>
            </svg>
            if picture.tucked > 0 { <p class="footnote">{format!("{} constants and shape ops are tucked away", picture.tucked)}</p> }
                if let Some(excuse) = &picture.excuse { <p class="excuse">{excuse}</p> }
        </div>
        </>
    }
}
