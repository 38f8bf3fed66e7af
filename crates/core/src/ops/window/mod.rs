//! Ops whose kernels slide over a field: convolutions and pools.

mod attributes;
pub mod convolution;
mod geometry;
pub mod integer_convolution;
pub mod pool;
mod pool_steps;
