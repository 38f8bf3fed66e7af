//! A Graphcore IPU, emulated: a model goes in, and values and a [`Report`] come out.
//!
//! ```
//! use tilescope::{Inputs, Options, Report, Session, Source};
//!
//! let source = Source::from_text("double (float[4, 64] x) => (y) { y = Add (x, x) }")?;
//! let registry = tilescope::registry(Default::default());
//! let mut session = Session::new(source.model, registry, Options::default(), &Inputs::new())?;
//! assert_eq!(session.run(&Inputs::new())?[0].1.shape(), [4, 64]);
//! assert!(Report::new(&session, &Default::default())?.memory.is_some_and(|memory| memory.fits));
//! # Ok::<(), tilescope::Refusal>(())
//! ```
//!
//! Values, mappings and data bytes are exact under the documented rules. Cycles are estimates, which
//! are compared with measurements that others have published.
//!
//! The names that this example and those in `examples/` use are kept in later releases. Any other may
//! change, and so may the crates that this one is made of.

pub mod decoding;
#[doc(hidden)]
pub mod gallery;
#[doc(hidden)]
pub mod images;
#[doc(hidden)]
pub mod project;
pub mod report;
mod setting;
mod settings;
mod source;

pub use report::Report;
pub use settings::Settings;
#[doc(hidden)]
pub use source::Lines;
pub use source::{Model, Source};
pub use tilescope_core::diagnostic::{Diagnostic, File, Refusal, Result, Severity, Span};
pub use tilescope_core::graph::Registry;
pub use tilescope_core::session::{Choices, Inputs, Options, Session};
pub use tilescope_core::tiles::{LayoutChoice, NodeChoice, ProductSplit, Target};
pub use tilescope_core::{ensure, error};

/// Element types, and arrays on the host.
pub mod numeric {
    pub use tilescope_core::numeric::{
        Array, Buffer, DType, Generator, Number, Overflow, TensorType,
    };
}

/// NumPy's files, and the files that come with a model.
pub mod formats {
    pub use tilescope_formats::{Bytes, Files, NoFiles, npy, npz};
}

/// C++ vertices.
pub mod codelet {
    pub use tilescope_codelet::{Includes, Library, Settings};
}

/// What an op of your own is made of. See `examples/custom_op.rs`.
pub mod extend {
    pub use tilescope_core::graph::{
        AttributeDef, AttributeKind, Built, Dim, Fact, Lowering, Op, OpDef, Port, Rule, Site, Stop,
    };
    pub use tilescope_core::library::layout::linear;
    pub use tilescope_core::tiles::{
        Access, Builder, Chip, Codelet, ComputeSet, Cost, Field, Interval, VertexIo, View,
    };
}

/// Every built-in op, with a `TileMap` that can name the vertices of this library.
pub fn registry(codelets: codelet::Library) -> Registry {
    let mut registry = tilescope_core::ops::registry();
    tilescope_codelet::register(&mut registry, codelets).expect("no built-in op is called TileMap");
    registry
}
