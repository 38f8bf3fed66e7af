//! A file's pixels, the right way up.

use crate::{Result, ensure, error};
use image::codecs::png::PngDecoder;
use image::metadata::Orientation;
use image::{DynamicImage, ImageBuffer, ImageDecoder, ImageFormat, Limits};
use jpeg_decoder::PixelFormat;
use std::io::Cursor;

/// A phone's largest usual photograph has 50 million.
const MOST_PIXELS: u64 = 1 << 26;
const LONGEST_SIDE: u64 = 1 << 15;
/// For a PNG file's profile, texts and the like, which are compressed.
const MOST_NOTE_BYTES: u64 = 64 << 20;

pub fn require_size(what: &str, width: u64, height: u64) -> Result<()> {
    ensure!(width > 0 && height > 0, "{what} is {width} × {height}, so it has no pixels");
    ensure!(
        width.max(height) <= LONGEST_SIDE && width * height <= MOST_PIXELS,
        "{what} is {width} × {height}, past the limit of {MOST_PIXELS} pixels, or {LONGEST_SIDE} a side"
    );
    Ok(())
}

fn damaged(kind: &str, fault: impl std::fmt::Display) -> crate::Diagnostic {
    error!("it cannot be read as a {kind} file: {fault}")
        .with_hint("it may have been cut short or damaged")
}

fn png(bytes: &[u8]) -> Result<(DynamicImage, Option<Vec<u8>>)> {
    let damaged = |fault| damaged("PNG", fault);
    let mut limits = Limits::no_limits();
    limits.max_alloc = Some(MOST_NOTE_BYTES);
    let mut decoder = PngDecoder::with_limits(Cursor::new(bytes), limits).map_err(damaged)?;
    let (width, height) = decoder.dimensions();
    require_size("it", width.into(), height.into())?;
    let exif = decoder.exif_metadata().map_err(damaged)?;
    Ok((DynamicImage::from_decoder(decoder).map_err(damaged)?, exif))
}

fn without_inks([cyan, magenta, yellow, black]: [u8; 4]) -> [u8; 3] {
    let left = |ink: u8| u32::from(255 - ink);
    [cyan, magenta, yellow].map(|ink| ((left(ink) * left(black) + 127) / 255) as u8)
}

fn jpeg(bytes: &[u8]) -> Result<(DynamicImage, Option<Vec<u8>>)> {
    let mut decoder = jpeg_decoder::Decoder::new(bytes);
    decoder.read_info().map_err(|fault| damaged("JPEG", fault))?;
    let info = decoder.info().ok_or_else(|| damaged("JPEG", "it has no frame"))?;
    let width = u32::from(info.width);
    let height = u32::from(info.height);
    require_size("it", width.into(), height.into())?;
    let samples = decoder.decode().map_err(|fault| damaged("JPEG", fault))?;
    let in_colour =
        |samples| ImageBuffer::from_raw(width, height, samples).map(DynamicImage::ImageRgb8);
    let pixels = match info.pixel_format {
        PixelFormat::L8 => {
            ImageBuffer::from_raw(width, height, samples).map(DynamicImage::ImageLuma8)
        }
        PixelFormat::RGB24 => in_colour(samples),
        PixelFormat::CMYK32 => {
            in_colour(samples.as_chunks().0.iter().copied().flat_map(without_inks).collect())
        }
        PixelFormat::L16 => {
            return Err(
                error!("a JPEG file of more than 8 bits is not read").with_hint("save it as PNG")
            );
        }
    };
    let pixels = pixels.ok_or_else(|| damaged("JPEG", "it has too few pixels"))?;
    Ok((pixels, decoder.exif_data().map(Vec::from)))
}

/// Goes by what the file holds, whatever its name.
pub fn decode(bytes: &[u8]) -> Result<DynamicImage> {
    let (mut pixels, exif) = match image::guess_format(bytes) {
        Ok(ImageFormat::Png) => png(bytes)?,
        Ok(ImageFormat::Jpeg) => jpeg(bytes)?,
        _ => {
            return Err(error!("it is neither a PNG nor a JPEG file")
                .with_hint("save the image in one of those formats"));
        }
    };
    if let Some(orientation) = exif.as_deref().and_then(Orientation::from_exif_chunk) {
        pixels.apply_orientation(orientation);
    }
    Ok(pixels)
}
