use crate::{Diagnostic, Refusal};
use std::sync::Arc;
use tilescope_core::graph::model;
use tilescope_formats::{Bytes, Files, NoFiles, onnx_bytes, onnx_text, torchscript};

/// What a [`Session`](crate::Session) plans. What is inside it may change in any release.
#[derive(Clone, Debug)]
pub struct Model(#[doc(hidden)] pub model::Model);

#[doc(hidden)]
impl From<Model> for Arc<model::Model> {
    fn from(model: Model) -> Self {
        model.0.into()
    }
}

/// A model that has been read without errors.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Source {
    pub model: Model,
    pub warnings: Vec<Diagnostic>,
}

impl Source {
    #[doc(hidden)]
    pub fn of(model: model::Model) -> Self {
        Self { model: Model(model), warnings: Vec::new() }
    }
    /// Reads ONNX's text syntax or TorchScript, whichever it is.
    pub fn from_text(text: &str) -> Result<Self, Refusal> {
        Self::from_text_with(text, &NoFiles)
    }

    pub fn from_text_with(text: &str, files: &dyn Files) -> Result<Self, Refusal> {
        if torchscript::is_torchscript(text) {
            return Self::from_torchscript(text);
        }
        match onnx_text::read(text, files) {
            parsed if parsed.has_errors() => Err(Refusal(parsed.diagnostics)),
            parsed => Ok(Self { model: Model(parsed.model), warnings: parsed.diagnostics }),
        }
    }

    pub fn from_torchscript(text: &str) -> Result<Self, Refusal> {
        Ok(Self::of(torchscript::read(text)?))
    }

    /// Reads ONNX's binary form.
    pub fn from_bytes(bytes: impl Into<Bytes>, files: &dyn Files) -> Result<Self, Refusal> {
        Ok(Self::of(onnx_bytes::read(bytes.into(), files)?))
    }
}

/// Turns byte offsets into a text into lines and columns, both counted from 1.
pub struct Lines<'a> {
    text: &'a str,
    starts: Vec<usize>,
}

impl<'a> Lines<'a> {
    pub fn new(text: &'a str) -> Self {
        Self {
            text,
            starts: [0].into_iter().chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect(),
        }
    }

    pub fn locate(&self, offset: usize) -> Option<(usize, usize)> {
        let line = self.starts.partition_point(|&start| start <= offset);
        Some((line, self.text.get(self.starts[line - 1]..offset)?.chars().count() + 1))
    }
}
