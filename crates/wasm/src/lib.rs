//! The JavaScript API, and the engine that the playground's worker drives.

mod playground;
mod session;
mod tensors;

pub use session::Session;
use wasm_bindgen::prelude::wasm_bindgen;

#[wasm_bindgen(typescript_custom_section)]
const TYPES: &str = include_str!("types.d.ts");
