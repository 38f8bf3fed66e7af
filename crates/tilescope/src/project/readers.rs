//! The readers that an engine may be built without.

use crate::images::{self, Preparation};
use crate::{Result, error};
use tilescope_core::graph::Fact;
use tilescope_core::graph::model::Model;
use tilescope_core::numeric::Array;
use tilescope_formats::{Bytes, Files, onnx_bytes, torchscript};

/// Functions, so that an engine that is never given [`Self::ALL`] has none of their code in it.
#[derive(Clone, Copy)]
pub struct Readers {
    pub script: fn(&str) -> Result<Model>,
    /// Turns an `.onnx` file into text, given its name and the files that came with it.
    pub onnx: fn(Bytes, &str, &dyn Files) -> Result<String>,
    pub image: fn(&[u8], &Preparation, &Fact) -> Result<Array>,
}

impl Readers {
    pub const ALL: Self =
        Self { script: torchscript::read, onnx: onnx_bytes::to_text, image: images::read };
}

impl Default for Readers {
    fn default() -> Self {
        Self {
            script: |_| Err(error!("this engine does not read TorchScript")),
            onnx: |_, _, _| Err(error!("this engine does not read ONNX's binary form")),
            image: |_, _, _| Err(error!("this engine does not read images")),
        }
    }
}
