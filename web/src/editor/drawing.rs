//! The boxes and wires of a graph. It is a component of its own so that panning need not redo it.

use crate::widgets::Sift;
use std::collections::BTreeSet;
use std::rc::Rc;
use tilescope_explorer::answer::{BoxKind, NodeBox, Picture, shortened};
use yew::prelude::*;

pub enum Gesture {
    Pick(NodeBox),
    /// Its tensor, and where it ends.
    PickWire(String, Option<(String, usize)>),
    StartWire(String, (f32, f32)),
    /// Over this input of this node.
    EndWire(String, usize),
    /// Opens or folds a loop or a branch.
    Toggle(String),
}

/// The names of what is to stand out.
#[derive(PartialEq)]
pub struct Marks {
    pub selected: Option<String>,
    /// Where the selected wire ends.
    pub wire: Option<(String, usize)>,
    pub tensor: String,
    pub linked: Vec<String>,
    pub faulty: Vec<String>,
    pub found: Vec<String>,
    /// Those that have an entry in the table of choices.
    pub chosen: BTreeSet<String>,
}

#[derive(Properties, PartialEq)]
pub struct Props {
    pub picture: Rc<Picture>,
    pub marks: Marks,
    pub on_gesture: Callback<Gesture>,
}

/// A smooth path that leaves and enters each point going down.
pub fn curve(points: &[(f32, f32)]) -> String {
    let bends = points.windows(2).map(|pair| {
        let (x0, y0) = pair[0];
        let (x1, y1) = pair[1];
        format!("C{x0} {middle} {x1} {middle} {x1} {y1}", middle = (y0 + y1) / 2.0)
    });
    points.first().map(|(x, y)| format!("M{x} {y}")).into_iter().chain(bends).collect()
}

fn at((x, y): (f32, f32)) -> String {
    format!("translate({x} {y})")
}

/// Keeps a press from reaching the canvas, which would start to pan.
fn pressed(
    on_gesture: &Callback<Gesture>,
    gesture: impl Fn() -> Gesture + 'static,
) -> Callback<PointerEvent> {
    on_gesture.reform(move |event: PointerEvent| {
        event.stop_propagation();
        // A finger is captured by what it first touches, and a wire must be able to end elsewhere.
        let _ = event
            .target_unchecked_into::<web_sys::Element>()
            .release_pointer_capture(event.pointer_id());
        gesture()
    })
}

fn draw_box(drawn: &NodeBox, Props { picture, marks, on_gesture }: &Props) -> Html {
    let holds = |name: &String| drawn.is_open == Some(false) && drawn.members.contains(name);
    let is_selected = marks
        .selected
        .as_ref()
        .is_some_and(|name| *name == drawn.name || *name == drawn.origin || holds(name));
    let folded = drawn.members.iter().filter(|_| drawn.is_open == Some(false));
    let is_chosen = [&drawn.name, &drawn.origin]
        .into_iter()
        .chain(folded)
        .any(|name| marks.chosen.contains(name));
    let flags = [
        (drawn.kind == BoxKind::Input, "input"),
        (drawn.kind == BoxKind::Constant, "constant"),
        (drawn.is_output, "output"),
        (drawn.is_open == Some(true), "opened"),
        (is_selected, "selected"),
        (!drawn.members.is_empty(), "group"),
        (marks.faulty.iter().any(|name| *name == drawn.name || holds(name)), "faulty"),
        (marks.found.contains(&drawn.name), "found"),
    ];
    let class = classes!(
        "box",
        flags.into_iter().filter(|flag| flag.0).map(|flag| flag.1).collect::<Vec<_>>()
    );
    let pick = drawn.clone();
    let by_key = drawn.clone();
    let (width, height) = drawn.size;
    let onkeydown = on_gesture.sift(move |event: KeyboardEvent| {
        matches!(event.key().as_str(), "Enter" | " ").then(|| Gesture::Pick(by_key.clone()))
    });
    let end_wire = |input: Option<usize>| {
        let place = drawn.node.clone().zip(input);
        on_gesture.sift(move |_: PointerEvent| {
            place.clone().map(|(node, input)| Gesture::EndWire(node, input))
        })
    };
    let free_port =
        drawn.ports.iter().position(|port| !port.1).or((drawn.ports.len() == 1).then_some(0));
    let is_op = drawn.kind == BoxKind::Op;
    let is_wired =
        |name: &String| picture.wires.iter().any(|wire| !wire.is_return && wire.tensor == *name);
    let has_room_below =
        drawn.members.is_empty() || !drawn.results.iter().any(|own| is_wired(&own.0));
    let toggled = drawn.name.clone();
    // An opened box is picked by its head, so that dragging within it pans.
    let head = if is_op { NodeBox::HEAD } else { height };
    let left = drawn.centre.0 - width / 2.0;
    let top = drawn.centre.1 - height / 2.0;
    html! {
        <g {class} data-name={drawn.name.clone()} data-input={(drawn.kind == BoxKind::Input).then(|| drawn.name.clone())}>
            if drawn.is_open == Some(true) {
                <rect class="shell" transform={at((left, top))} width={width.to_string()} height={height.to_string()} rx="6" />
            }
            <g class="face" transform={at((drawn.centre.0, top + head / 2.0))} role="button" tabindex="0" aria-pressed={is_selected.to_string()} {onkeydown}
                aria-label={if is_op { format!("{} {}", shortened(&drawn.title), shortened(&drawn.caption)) } else { format!("Tensor {}", shortened(&drawn.title)) }}
                onpointerdown={pressed(on_gesture, move || Gesture::Pick(pick.clone()))} onpointerup={end_wire(free_port)}>
                <title>{&drawn.name}</title>
                <rect x={(-width / 2.0).to_string()} y={(-head / 2.0).to_string()} width={width.to_string()} height={head.to_string()} rx={if is_op { "6" } else { "13" }} />
                if is_op { <text class="title" y="-4">{shortened(&drawn.title)}{" "}</text> }
                <text class="name" y={if is_op { "12" } else { "4" }}>{shortened(if is_op { &drawn.caption } else { &drawn.title })}</text>
            </g>
            if is_chosen {
                <rect class="mark" x="-4.5" y="-4.5" width="9" height="9" transform={format!("{} rotate(45)", at((left + 3.0, top + 3.0)))}><title>{"Chosen by hand, or by Tune"}</title></rect>
            }
            if let Some(is_open) = drawn.is_open {
                <g class="toggle" transform={at((left + width - 18.0, top + head / 2.0))} onpointerdown={pressed(on_gesture, move || Gesture::Toggle(toggled.clone()))}>
                    <title>{if is_open { "Fold" } else { "Open" }}</title>
                    <circle r="10" /><text y="4.5">{if is_open { "−" } else { "+" }}</text>
                </g>
            }
            for (input, (name, is_connected)) in drawn.ports.iter().enumerate().filter(|_| drawn.node.is_some()) {
                <circle class={classes!("port", "in", is_connected.then_some("connected"))} r="4" transform={at(drawn.port(input, drawn.ports.len(), true))}
                    onpointerup={end_wire(Some(input))}><title>{name}</title></circle>
            }
            for (index, (name, label)) in drawn.results.iter().enumerate() {
                <g transform={at(drawn.port(index, drawn.results.len(), false))}>
                    if !is_wired(name) && has_room_below {
                        <text class="label" y={(19 + 13 * index).to_string()}>{shortened(label)}</text>
                    }
                    if drawn.is_editable {
                        <circle class="port out connected" r="4" onpointerdown={
                            let name = name.clone();
                            let from = drawn.port(index, drawn.results.len(), false);
                            pressed(on_gesture, move || Gesture::StartWire(name.clone(), from))
                        }><title>{format!("Drag to connect {name}")}</title></circle>
                    }
                </g>
            }
        </g>
    }
}

#[component]
pub fn Drawing(props @ Props { picture, marks, on_gesture }: &Props) -> Html {
    let wires = picture.wires.iter().map(|wire| {
        let name = wire.tensor.clone();
        let is_linked = marks.linked.contains(&wire.tensor);
        let reader = wire.reader.clone();
        let is_selected = reader.is_some() && reader == marks.wire;
        html! {
            <g class={classes!("edge", is_selected.then_some("selected"), (marks.tensor == name).then_some("shown"), is_linked.then_some("linked"))}
                onpointerdown={pressed(on_gesture, move || Gesture::PickWire(name.clone(), reader.clone()))}>
                <title>{format!("{}: {}", wire.tensor, wire.label)}</title>
                if wire.is_return {
                    <polyline class="wire return" points={wire.points.iter().map(|(x, y)| format!("{x},{y} ")).collect::<String>()} />
                } else {
                    <path class="reach" d={curve(&wire.points)} />
                    <path class="wire" d={curve(&wire.points)} />
                }
                if let Some(place) = wire.label_at { <text class="label" transform={at(place)} y="4">{shortened(&wire.label)}</text> }
            </g>
        }
    });
    let frames = picture.frames.iter().map(|frame| {
        html! {
            <g class="frame" transform={at(frame.corner)}>
                <rect width={frame.size.0.to_string()} height={frame.size.1.to_string()} rx="4" /><text x="8" y="14">{&frame.title}</text>
            </g>
        }
    });
    html! { <><g>{for frames}</g><g>{for wires}</g><g>{for picture.boxes.iter().map(|drawn| draw_box(drawn, props))}</g></> }
}
