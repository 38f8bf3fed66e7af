//! The colour of each element.

use crate::colours::{self, Rgb};
use crate::glue::document;
use crate::paint::context_of;
use tilescope_explorer::answer::{Cell, Sheet, Window};
use tilescope_explorer::ask::{Colour, Layout};
use wasm_bindgen::{Clamped, JsCast};
use web_sys::{HtmlCanvasElement, ImageData};

pub const NEUTRAL: Rgb = [150, 155, 165];
pub const PALE: Rgb = [205, 208, 214];

/// What is selected or on the chosen tile stands out, and the rest fades.
pub fn stands_out(cell: &Cell, has_selection: bool, tile: Option<u32>) -> bool {
    cell.lit != 0 || tile == Some(cell.tile) || (!has_selection && tile.is_none())
}

pub struct Shading {
    colour: Colour,
    /// The numbers at the two ends of the scale.
    pub range: (f64, f64),
    pub scale: fn(f64) -> Rgb,
    table: Vec<Rgb>,
    /// Of an image: black and white in each colour.
    levels: Option<Vec<(f64, f64)>>,
}

impl Shading {
    pub fn new(colour: Colour, Sheet { statistics, layout, levels, .. }: &Sheet) -> Self {
        let (low, high) = statistics.range;
        let (range, scale): (_, fn(f64) -> Rgb) = match colour {
            Colour::Error | Colour::Change => {
                ((0.0, statistics.differences.map_or(0.0, |differences| differences.1)), |share| {
                    colours::harm(share.sqrt())
                })
            }
            _ if low < 0.0 && high > 0.0 => {
                ((-statistics.usual, statistics.usual), colours::diverging)
            }
            _ if low >= 0.0 && statistics.usual > low => ((low, statistics.usual), colours::amount),
            _ => ((low, high), colours::amount),
        };
        Self {
            colour,
            range,
            scale,
            levels: (*layout == Layout::Image).then(|| levels.clone()),
            table: (0..1024).map(|level| scale(f64::from(level) / 1023.0)).collect(),
        }
    }

    pub fn of_number(&self, number: f64) -> Rgb {
        match number {
            _ if number.is_nan() => colours::NAN,
            _ if number.is_infinite() => colours::INFINITE,
            _ => {
                self.table[(((number - self.range.0) / (self.range.1 - self.range.0) * 1023.0)
                    as usize)
                    .min(1023)]
            }
        }
    }

    pub fn of_cell(&self, cell: &Cell) -> Rgb {
        match (self.colour, cell.writer) {
            (Colour::Tile, _) if cell.tile == Cell::NO_TILE => PALE,
            (Colour::Tile, _) => colours::distinct(cell.tile as usize),
            (Colour::Worker, Cell::COPIED) => NEUTRAL,
            (Colour::Worker, Cell::FROM_HOST) => PALE,
            (Colour::Worker, worker) => colours::distinct(worker.into()),
            (Colour::Error | Colour::Change, _)
                if cell.value.is_finite() || cell.difference == 0.0 =>
            {
                self.of_number(cell.difference.into())
            }
            _ => self.of_number(cell.value),
        }
    }

    /// One channel is grey. A fourth is left out, as fading shows the selection.
    fn of_pixel(&self, cells: impl Iterator<Item = Cell>, levels: &[(f64, f64)]) -> Rgb {
        let mut colour = [0; 3];
        for (channel, (cell, (black, white))) in cells.zip(levels).take(3).enumerate() {
            if !cell.value.is_finite() {
                return self.of_number(cell.value);
            }
            colour[channel..].fill((255.0 * (cell.value - black) / (white - black)).round() as u8);
        }
        colour
    }

    /// A pixel for each cell.
    pub fn image(
        &self,
        window: &Window,
        has_selection: bool,
        tile: Option<u32>,
    ) -> Option<HtmlCanvasElement> {
        let (rows, columns) = window.grid();
        let stands_out = |cell: Cell| stands_out(&cell, has_selection, tile);
        // The image data only points at these bytes, so they must outlive it.
        let mut pixels = vec![[0; 4]; rows * columns];
        for (number, (pixel, cell)) in pixels.iter_mut().zip(window.cells()).enumerate() {
            if cell.writer == Cell::UNWRITTEN {
                continue;
            }
            let ([red, green, blue], is_bright) = match &self.levels {
                Some(levels) => (
                    self.of_pixel(window.pixel(number), levels),
                    window.pixel(number).any(stands_out),
                ),
                None => (self.of_cell(&cell), stands_out(cell)),
            };
            *pixel = [red, green, blue, if is_bright { 255 } else { 56 }];
        }
        let bytes = Clamped(pixels.as_flattened());
        let data = ImageData::new_with_u8_clamped_array(bytes, columns as u32).ok()?;
        let canvas: HtmlCanvasElement = document().create_element("canvas").ok()?.unchecked_into();
        canvas.set_width(columns as u32);
        canvas.set_height(rows as u32);
        context_of(&canvas)?.put_image_data(&data, 0.0, 0.0).ok()?;
        Some(canvas)
    }
}
