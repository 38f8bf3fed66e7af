//! Element types, arrays, and the tile's floating point.

mod array;
mod dither;
mod dtype;
pub mod exponential;
mod generator;

pub mod lanes;
pub mod mishap;
mod number;
pub mod rounding;
pub mod simd;
mod weight;

pub use array::{Array, Buffer, TensorType, row_major_strides};
pub use dither::Dither;
pub use dtype::DType;
pub use generator::Generator;
pub use number::Number;
pub use rounding::Overflow;
pub use weight::{Storage, Weight, to_half};
