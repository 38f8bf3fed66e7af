//! Which part of a tensor is on the canvas, and how large. Pairs are across, then down.

use crate::paint::Size;
use tilescope_explorer::answer::Sheet;
use tilescope_explorer::ask::{Layout, Rect};

/// Room for the row and column numbers.
const MARGIN: Size = (36.0, 18.0);
/// A cell as large as this has room for its number.
const ROOMY: Size = (84.0, 30.0);
/// The same, where pixels keep their shape.
const ROOMY_SQUARE: f64 = 56.0;

/// One direction of the view.
#[derive(Clone, Copy, PartialEq)]
pub struct Axis {
    /// The index at the edge of the canvas.
    pub start: f64,
    /// Pixels for each element.
    pub cell: f64,
    count: f64,
    room: f64,
    margin: f64,
    least: f64,
    largest: f64,
}

impl Axis {
    fn placed(self, start: f64, cell: f64) -> Self {
        let cell = cell.clamp(self.least, self.least.max(self.largest));
        Self { start: start.clamp(0.0, (self.count - self.room / cell).max(0.0)), cell, ..self }
    }

    pub fn pixel(&self, index: usize) -> f64 {
        self.margin + (index as f64 - self.start) * self.cell
    }

    fn exact_index(&self, pixel: f64) -> f64 {
        self.start + (pixel - self.margin) / self.cell
    }

    /// The nearest index.
    pub fn index(&self, pixel: f64) -> usize {
        self.exact_index(pixel).clamp(0.0, self.count - 1.0) as usize
    }

    pub fn visible(&self) -> std::ops::Range<usize> {
        self.start as usize..(self.start + self.room / self.cell).ceil().min(self.count) as usize
    }

    /// Round indices that are at least `gap` pixels apart.
    pub fn ticks(&self, gap: f64) -> impl Iterator<Item = usize> + use<> {
        let step = ((gap / self.cell).ceil() as usize).next_power_of_two();
        ((self.start.ceil() as usize).next_multiple_of(step)..self.visible().end).step_by(step)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub struct Viewport {
    pub across: Axis,
    pub down: Axis,
}

impl Viewport {
    /// All of a tensor, or as much of an earlier view as still applies.
    pub fn new(sheet: &Sheet, (width, height): Size, earlier: Option<Self>) -> Self {
        let counts = [sheet.extent.1, sheet.extent.0].map(|count| count.max(1) as f64);
        let is_rows = sheet.layout == Layout::Rows;
        let has_numbers = is_rows || sheet.panel == sheet.extent;
        let mut margins = if has_numbers { [MARGIN.0, MARGIN.1] } else { [8.0, 6.0] };
        let mut rooms =
            [width - 8.0 - margins[0], height - 4.0 - margins[1]].map(|own| own.max(1.0));
        let largest = if is_rows { [ROOMY.0, ROOMY.1] } else { [ROOMY_SQUARE; 2] };
        let mut least = [0, 1].map(|axis| (rooms[axis] / counts[axis]).min(largest[axis] * 1.5));
        if !is_rows {
            least = [least[0].min(least[1]); 2];
            // What is narrower than the canvas stays in its middle.
            let cell = earlier.map_or(0.0, |earlier| earlier.across.cell).max(least[0]);
            let spare = (rooms[0] - cell * counts[0]).max(0.0);
            margins[0] += spare / 2.0;
            rooms[0] -= spare;
        }
        let [across, down] = [0, 1].map(|axis| {
            let whole = Axis {
                start: 0.0,
                cell: 0.0,
                count: counts[axis],
                room: rooms[axis],
                margin: margins[axis],
                least: least[axis],
                largest: largest[axis],
            };
            let earlier = earlier.map_or(whole, |view| [view.across, view.down][axis]);
            whole.placed(earlier.start, earlier.cell)
        });
        Self { across, down }
    }

    /// Where the first row and column are drawn.
    pub fn corner(&self) -> (f64, f64) {
        (self.across.margin, self.down.margin)
    }

    pub fn is_zoomed(&self) -> bool {
        [self.across, self.down].iter().any(|axis| axis.cell > axis.least * 1.001)
    }

    pub fn zoomed(self, factor: f64, (x, y): (f64, f64)) -> Self {
        let zoom = |axis: Axis, pixel: f64| {
            let cell = axis.placed(0.0, axis.cell * factor).cell;
            axis.placed(axis.exact_index(pixel) - (pixel - axis.margin) / cell, cell)
        };
        Self { across: zoom(self.across, x), down: zoom(self.down, y) }
    }

    pub fn panned(self, (x, y): (f64, f64)) -> Self {
        let pan = |axis: Axis, pixels: f64| axis.placed(axis.start - pixels / axis.cell, axis.cell);
        Self { across: pan(self.across, x), down: pan(self.down, y) }
    }

    /// Moves as little as it can to show an element.
    pub fn showing(self, (row, column): (usize, usize)) -> Self {
        let show = |axis: Axis, index: f64| {
            axis.placed(axis.start.max(index + 1.0 - axis.room / axis.cell).min(index), axis.cell)
        };
        Self { across: show(self.across, column as f64), down: show(self.down, row as f64) }
    }

    pub fn window(&self) -> Rect {
        Rect { rows: self.down.visible(), columns: self.across.visible() }
    }

    pub fn bounds(&self, Rect { rows, columns }: &Rect) -> [f64; 4] {
        [
            self.across.pixel(columns.start),
            self.down.pixel(rows.start),
            columns.len() as f64 * self.across.cell,
            rows.len() as f64 * self.down.cell,
        ]
    }
}
