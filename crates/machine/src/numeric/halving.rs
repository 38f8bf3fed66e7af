//! Converts a model's float constants to float16.

use super::lanes::Lane;
use super::{Array, Buffer, DType, Overflow, TensorType};
use bytemuck::cast_slice;

/// `values` must be float. What is beyond float16 becomes infinite.
pub fn to_half(values: &Array) -> Array {
    let ty = TensorType::new(DType::F16, values.shape());
    let mut data = Buffer::zeroed(ty.bytes());
    f32::store(cast_slice(values.bytes()), DType::F16, Overflow::Infinity, &mut data);
    Array::from_parts(ty, data.into())
}

/// The largest finite magnitude among floats.
pub fn largest_finite(values: &Array) -> f32 {
    let magnitudes = cast_slice::<u8, u32>(values.bytes()).iter().map(|bits| bits & !(1 << 31));
    let finite = magnitudes.map(|bits| if bits < f32::INFINITY.to_bits() { bits } else { 0 });
    f32::from_bits(finite.max().unwrap_or(0))
}
