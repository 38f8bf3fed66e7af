//! Element types, arrays, and the tile's floating point.

mod array;
mod dtype;
mod generator;
mod halving;
pub mod lanes;
pub mod mishap;
mod number;
pub mod rounding;
pub mod simd;

pub use array::{Array, Buffer, TensorType, row_major_strides};
pub use dtype::DType;
pub use generator::Generator;
pub use halving::{largest_finite, to_half};
pub use number::Number;
pub use rounding::Overflow;
