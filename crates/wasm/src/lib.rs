//! The JavaScript API, and the playground's engine with the C++ compiler.

mod images;
mod playground;
mod session;
mod tensors;
#[cfg(feature = "threads")]
mod threads;

pub use images::read_image;
pub use session::{Session, check};

use wasm_bindgen::prelude::wasm_bindgen;

#[wasm_bindgen(typescript_custom_section)]
const TYPES: &str = include_str!("types.d.ts");
