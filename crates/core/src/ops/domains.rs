//! The domains of the ops that are not ONNX's own.

pub const GRAPHCORE: &str = "ai.graphcore";
pub const MICROSOFT: &str = "com.microsoft";
pub const TILESCOPE: &str = "tilescope";
