//! Kernels that slide over a field: convolutions and pools.
//!
//! A tile computes a block of the outputs. It is sent the box of inputs that those read, which
//! overlaps its neighbours' boxes by a *halo*, and its codelet walks that box. Padding is never stored.

pub mod convolution;
mod halos;
pub mod pool;
mod shape;
mod slide;

pub use slide::Slide;
