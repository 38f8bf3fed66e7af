//! An emulated Graphcore IPU, and a compiler from graphs to its tile programs.
//!
//! Each module uses only those listed before it:
//! [`numeric`], [`machine`], [`library`], [`graph`], [`ops`], `passes`, [`session`].
//! Nothing here knows of files, clocks or browsers.

#![no_std]

extern crate alloc;

#[macro_use]
pub mod diagnostic;
pub mod graph;
pub mod library;
pub mod limits;
pub mod machine;
pub mod numeric;
pub mod ops;
mod passes;
pub mod session;

/// What `std`'s prelude would have supplied.
mod prelude {
    pub use crate::diagnostic::{Diagnostic, Result};
    pub use alloc::string::{String, ToString};
    pub use alloc::sync::Arc;
    pub use alloc::vec::Vec;
    pub use alloc::{format, vec};
    pub use core::ops::Range;
}
