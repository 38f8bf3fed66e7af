//! An emulated Graphcore IPU, and the codelets and planners that run on it.
//!
//! Each module uses only those listed before it: [`numeric`], [`tiles`], [`library`].
//! All that runs for each element is here, so a browser's build tunes this crate for speed.
#![no_std]

extern crate alloc;

#[macro_use]
pub mod diagnostic;
pub mod library;
pub mod limits;
pub mod numeric;
pub mod sorting;
pub mod tiles;

/// What `std`'s prelude would have supplied.
mod prelude {
    pub use crate::diagnostic::Result;
    pub use alloc::string::{String, ToString};
    pub use alloc::sync::Arc;
    pub use alloc::vec::Vec;
    pub use alloc::{format, vec};
    pub use core::ops::Range;
}
