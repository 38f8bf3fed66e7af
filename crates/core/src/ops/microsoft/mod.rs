//! onnxruntime's own ops, which published language models use.

pub mod grouped_attention;
mod heads;
pub mod multi_head;
pub mod norms;
pub mod rotary;
