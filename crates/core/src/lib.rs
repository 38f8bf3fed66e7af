//! A compiler from graphs to the tile programs of an emulated Graphcore IPU.
//!
//! Each module uses only those listed before it:
//! [`numeric`], [`tiles`], [`library`], [`graph`], [`ops`], `passes`, [`session`], [`decoding`].
//! Nothing here knows of files, clocks or browsers.
#![no_std]

extern crate alloc;

pub mod decoding;
pub mod graph;
pub mod ops;
mod passes;
pub mod session;

pub use tilescope_machine::{diagnostic, ensure, error, library, limits, numeric, sorting, tiles};

/// What `std`'s prelude would have supplied.
mod prelude {
    pub use crate::diagnostic::{Diagnostic, Result};
    pub use crate::sorting::CompactSort;
    pub use crate::tiles::{ByNode, ByStep, NodeId, StepId};
    pub use crate::{ensure, error};
    pub use alloc::string::{String, ToString};
    pub use alloc::sync::Arc;
    pub use alloc::vec::Vec;
    pub use alloc::{format, vec};
    pub use core::ops::Range;
}
