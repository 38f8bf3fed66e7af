//! An image as the values of an input.

use super::axes::Axes;
use super::decode::{decode, require_size};
use super::preparation::{Fit, Preparation};
use crate::{Result, ensure, error};
use image::imageops::FilterType;
use image::{DynamicImage, Rgba32FImage};
use tilescope_core::graph::{Dim, Fact};
use tilescope_core::numeric::{Array, Buffer, DType, TensorType, row_major_strides};

/// For a height or width that the model leaves open.
const USUAL_SIDE: usize = 224;
/// What red, green and blue each give to grey, as in Pillow and OpenCV.
const LUMA: [f64; 3] = [0.299, 0.587, 0.114];

/// An input's type, with what it leaves open taken from one usual image.
pub fn input_type(fact: &Fact) -> Result<(TensorType, Axes)> {
    let dims = fact.shape.clone().unwrap_or(vec![Dim::Unknown; 4]);
    let sizes: Vec<_> = dims.iter().map(|dim| dim.known().map(|size| size as usize)).collect();
    let axes = Axes::of(&sizes).ok_or_else(|| {
        error!("the input is {fact}, which is not the shape of an image")
            .with_hint("that is [N, C, H, W] or [N, H, W, C], with 1, 3 or 4 channels. N and C may be left out")
    })?;
    let usual = |axis| match axis {
        _ if Some(axis) == axes.channels => 3,
        _ if axis == axes.height || axis == axes.width => USUAL_SIDE,
        _ => 1,
    };
    let shape = sizes.iter().enumerate().map(|(axis, size)| size.unwrap_or(usual(axis)));
    Ok((TensorType::new(fact.dtype.unwrap_or(DType::F32), Vec::from_iter(shape)).checked()?, axes))
}

/// Averages when it shrinks, as Pillow's bilinear filter does.
fn fitted(mut image: DynamicImage, fit: Fit, width: u64, height: u64) -> Result<Rgba32FImage> {
    require_size("the input", width, height)?;
    let own_width = u64::from(image.width());
    let own_height = u64::from(image.height());
    if fit == Fit::Crop {
        let kept_width = ((own_height * width + height / 2) / height).clamp(1, own_width);
        let kept_height = ((own_width * height + width / 2) / width).clamp(1, own_height);
        let left = (own_width - kept_width) / 2;
        let top = (own_height - kept_height) / 2;
        image = image.crop_imm(left as u32, top as u32, kept_width as u32, kept_height as u32);
    }
    // The height is resized first.
    require_size("part of the way to the input's size, it", image.width().into(), height)?;
    Ok(image.resize_exact(width as u32, height as u32, FilterType::Triangle).into_rgba32f())
}

/// From 0 to 1. An input with no alpha channel sees the image on white.
fn level(pixel: [f32; 4], colour: usize, channels: usize) -> f64 {
    // Samples have 8 or 16 bits, so this undoes the rounding of their division.
    let pixel = pixel.map(|sample| (f64::from(sample) * 65535.0).round() / 65535.0);
    let on_white = |colour: usize| pixel[colour] * pixel[3] + (1.0 - pixel[3]);
    match channels {
        1 if pixel[0] == pixel[1] && pixel[1] == pixel[2] => on_white(0),
        1 => (0..3).map(|colour| LUMA[colour] * on_white(colour)).sum(),
        3 => on_white(colour),
        _ => pixel[colour],
    }
}

/// Every image of a batch is this one.
pub fn read(bytes: &[u8], preparation: &Preparation, fact: &Fact) -> Result<Array> {
    let (ty, axes) = input_type(fact)?;
    let dtype = ty.dtype;
    let channels = axes.channel_count(&ty.shape);
    let scaling = preparation.scaling(dtype, channels)?;
    let stored = |value: f64| if dtype.is_float() { value } else { value.round() };
    for end in (0..channels).flat_map(|colour| [0.0, 1.0].map(|level| scaling.value(colour, level)))
    {
        let held = Array::scalar(dtype, stored(end)).get(0).real();
        let fits = if dtype.is_float() { held.is_finite() } else { held == stored(end) };
        ensure!(fits, "{scaling}, it reaches {end}, which is not a value of type {dtype}");
    }
    Buffer::require_room(ty.bytes())?;
    let shape = ty.shape.clone();
    let [width, height] = [axes.width, axes.height].map(|axis| shape[axis] as u64);
    let pixels = fitted(decode(bytes)?, preparation.fit, width, height)?;
    let strides = row_major_strides(&shape);
    let value = |position: usize| {
        let index = |axis: usize| position / strides[axis] % shape[axis];
        let pixel = pixels.get_pixel(index(axes.width) as u32, index(axes.height) as u32);
        let colour = preparation.colour_of(axes.channels.map_or(0, index), channels);
        stored(scaling.value(colour, level(pixel.0, colour, channels)))
    };
    let positions = 0..ty.elements();
    Ok(Array::from_numbers(ty, positions.map(value)))
}
