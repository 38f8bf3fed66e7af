//! The graph canvas: panning, zooming, searching, and dragging wires.

use super::camera::{Camera, Point};
use super::drawing::{Drawing, Gesture, Marks, curve};
use super::palette::Palette;
use crate::paint::{place_in, use_size};
use crate::store::{Store, use_provided};
use tilescope_explorer::answer::{BoxKind, NodeBox};
use tilescope_explorer::state::{Action, Picked, State};
use tilescope_formats::onnx_text::edit::Edit;
use yew::prelude::*;

/// A graph opens no smaller, even if it must then be panned.
const LEGIBLE_SCALE: f64 = 0.75;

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
    let camera = moved
        .filter(|moved| moved.0 == is_rewritten)
        .map_or(Camera::fitting(&picture, size, LEGIBLE_SCALE), |moved| moved.1);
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
    // A new op may be laid out anywhere, and its form then takes a part of the pane.
    let sought = picture.boxes.iter().find(|drawn| Some(&drawn.name) == selected.as_ref()).cloned();
    let follow = set_camera.clone();
    use_effect_with((sought, size), move |(sought, size)| {
        let moved =
            sought.as_ref().filter(|_| size.0 > 0.0).and_then(|own| camera.showing(own, *size));
        moved.into_iter().for_each(|camera| follow.emit(camera));
    });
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
    let has_landed = use_mut_ref(|| false);
    let on_gesture = {
        let store = store.clone();
        let set_drag = drag.setter();
        let has_landed = has_landed.clone();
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
                    has_landed.replace(true);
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
            let has_landed = has_landed.take();
            if matches!(*drag, Some(Drag::Wire { from, to, .. }) if from != to && !has_landed) {
                store.tell("Nothing was connected. Drop a wire on a dot above an op, or on an op that has a free input.".into());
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
