//! What the three canvases share: their size, their context, and the theme's colours.

use crate::glue::window;
use std::ops::Deref;
use std::rc::Rc;
use wasm_bindgen::prelude::*;
use web_sys::{CanvasRenderingContext2d, Element, HtmlCanvasElement, ResizeObserver};
use yew::prelude::*;

pub type Size = (f64, f64);

/// The style sheet's colours, which a canvas cannot name.
#[derive(Clone, PartialEq)]
pub struct Theme {
    pub is_dark: bool,
    style: Rc<Option<web_sys::CssStyleDeclaration>>,
}

impl Theme {
    pub fn read(root: &Element, is_dark: bool) -> Self {
        Self { is_dark, style: window().get_computed_style(root).ok().flatten().into() }
    }

    pub fn colour(&self, name: &str) -> String {
        self.style
            .iter()
            .find_map(|style| style.get_property_value(&format!("--{name}")).ok())
            .unwrap_or_default()
    }
}

/// An element's size in CSS pixels, as it changes.
#[hook]
pub fn use_size(node: &NodeRef) -> Size {
    let size = use_state_eq(|| (0.0, 0.0));
    let node = node.clone();
    let set = size.setter();
    use_effect_with((), move |()| {
        let measured = node.clone();
        let measure = Closure::<dyn Fn()>::new(move || {
            let bounds =
                measured.cast::<Element>().map(|element| element.get_bounding_client_rect());
            bounds.into_iter().for_each(|bounds| set.set((bounds.width(), bounds.height())));
        });
        let observer = ResizeObserver::new(measure.as_ref().unchecked_ref()).ok();
        observer
            .iter()
            .zip(node.cast::<Element>())
            .for_each(|(observer, element)| observer.observe(&element));
        move || drop((observer.map(|observer| observer.disconnect()), measure))
    });
    *size
}

/// Where an event happened within an element.
pub fn place_in(node: &NodeRef, event: &MouseEvent) -> (f64, f64) {
    let corner = node
        .cast::<Element>()
        .map(|element| element.get_bounding_client_rect())
        .map_or((0.0, 0.0), |bounds| (bounds.x(), bounds.y()));
    (f64::from(event.client_x()) - corner.0, f64::from(event.client_y()) - corner.1)
}

pub fn context_of(canvas: &HtmlCanvasElement) -> Option<CanvasRenderingContext2d> {
    canvas.get_context("2d").ok()?.map(JsCast::unchecked_into)
}

/// A cleared canvas that is drawn on in CSS pixels.
pub struct Painter {
    context: CanvasRenderingContext2d,
    pub size: Size,
}

impl Deref for Painter {
    type Target = CanvasRenderingContext2d;

    fn deref(&self) -> &Self::Target {
        &self.context
    }
}

impl Painter {
    pub const FONT_SIZE: f64 = 11.0;

    pub fn new(node: &NodeRef, (width, height): Size) -> Option<Self> {
        let canvas = node.cast::<HtmlCanvasElement>().filter(|_| width > 0.0 && height > 0.0)?;
        let density = window().device_pixel_ratio();
        canvas.set_width((width * density).round() as u32);
        canvas.set_height((height * density).round() as u32);
        let context = context_of(&canvas)?;
        context.scale(density, density).ok()?;
        context.set_image_smoothing_enabled(false);
        context.set_font(&format!("{}px system-ui, sans-serif", Self::FONT_SIZE));
        context.set_text_baseline("middle");
        Some(Self { context, size: (width, height) })
    }

    pub fn fill(&self, colour: &str, [x, y, width, height]: [f64; 4]) {
        self.set_fill_style_str(colour);
        self.fill_rect(x, y, width, height);
    }

    pub fn fill_path(&self) {
        self.context.fill();
    }

    pub fn frame(&self, colour: &str, thickness: f64, [x, y, width, height]: [f64; 4]) {
        self.set_stroke_style_str(colour);
        self.set_line_width(thickness);
        self.stroke_rect(x, y, width, height);
    }

    pub fn write(&self, text: &str, colour: &str, align: &str, (x, y): (f64, f64)) {
        self.set_fill_style_str(colour);
        self.set_text_align(align);
        let _ = self.fill_text(text, x, y);
    }

    pub fn width_of(&self, text: &str) -> f64 {
        self.measure_text(text).map_or(0.0, |metrics| metrics.width())
    }
}
