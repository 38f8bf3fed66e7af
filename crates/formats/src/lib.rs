//! Readers and writers. They take and give bytes; the caller owns the file system.

pub mod archive;
mod impostor;
pub mod npy;
pub mod npz;
pub mod onnx_bytes;
pub mod onnx_text;
mod tensor;
pub mod torchscript;

pub use prost::bytes::Bytes;
pub use tensor::{Absent, Files, NoFiles, OrAbsent};

/// Bytes of a model's file, or of all the arrays in an archive once they are expanded.
pub const FILE_LIMIT: u64 = if usize::BITS == 32 { 768 << 20 } else { 2 << 30 };

/// A text file's contents, whatever byte-order mark it has.
pub fn decode_text(bytes: &[u8]) -> String {
    encoding_rs::UTF_8.decode(bytes).0.into_owned()
}

/// The inputs of a model in either text format, as far as they can be read.
pub fn declared_inputs(text: &str) -> Vec<tilescope_core::graph::model::Declaration> {
    match torchscript::is_torchscript(text) {
        true => torchscript::read_inputs(text),
        false => onnx_text::read_outline(text).model.graph.inputs,
    }
}
