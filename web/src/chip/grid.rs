//! Where each tile is drawn. The arrangement is for reading; it is not the chip's floor plan.

use super::measure::Measure;
use crate::colours::{self, Rgb, css, ink_on};
use crate::paint::{Painter, Size, Theme};
use tilescope_explorer::answer::ChipView;

pub const OVER_LIMIT: Rgb = [213, 94, 0];
const PADDING: f64 = 10.0;
const LARGEST_CELL: f64 = 92.0;

#[derive(Clone, Copy, PartialEq)]
pub struct Marks {
    pub measure: Measure,
    pub selected: Option<u32>,
    pub hovered: Option<u32>,
    pub shows_tile_colours: bool,
}

/// Each IPU starts a new row, after a gap.
#[derive(Clone, Copy)]
pub struct Grid {
    pub columns: u32,
    tiles: u32,
    per_ipu: u32,
    cell: f64,
    ipu_height: f64,
    corner: (f64, f64),
}

impl Grid {
    pub fn new(tiles: u32, per_ipu: u32, (width, height): Size) -> Self {
        let per_ipu = per_ipu.max(1);
        let room = ((width - 2.0 * PADDING).max(1.0), (height - 2.0 * PADDING).max(1.0));
        let ipus = f64::from((tiles / per_ipu).max(1));
        let gap = (room.1 / ipus / 4.0).min(10.0);
        let cell_with = |columns: u32| {
            (room.0 / f64::from(columns))
                .min((room.1 - gap * (ipus - 1.0)) / ipus / f64::from(per_ipu.div_ceil(columns)))
                .min(LARGEST_CELL)
        };
        // Of grids that are nearly as large, one with full rows looks best.
        let merit = |columns: u32| {
            cell_with(columns) * if per_ipu.is_multiple_of(columns) { 1.08 } else { 1.0 }
        };
        let columns =
            (1..=per_ipu.min(1024)).max_by(|&a, &b| merit(a).total_cmp(&merit(b))).unwrap_or(1);
        let cell =
            if cell_with(columns) > 4.0 { cell_with(columns).floor() } else { cell_with(columns) };
        let ipu_height = cell * f64::from(per_ipu.div_ceil(columns)) + gap;
        let corner = (
            ((width - cell * f64::from(columns)) / 2.0).round(),
            ((height - ipu_height * ipus + gap) / 2.0).round(),
        );
        Self { columns, tiles, per_ipu, cell, ipu_height, corner }
    }

    fn bounds(&self, tile: u32) -> [f64; 4] {
        let ipu = tile / self.per_ipu;
        let local = tile % self.per_ipu;
        let gap = if self.cell > 3.0 { (self.cell / 14.0).round().max(1.0) } else { 0.0 };
        let x = f64::from(local % self.columns) * self.cell;
        let y = f64::from(local / self.columns) * self.cell + f64::from(ipu) * self.ipu_height;
        [self.corner.0 + x, self.corner.1 + y, self.cell - gap, self.cell - gap]
    }

    fn centre(&self, tile: u32) -> (f64, f64) {
        let [x, y, width, height] = self.bounds(tile);
        (x + width / 2.0, y + height / 2.0)
    }

    pub fn tile_at(&self, (x, y): (f64, f64)) -> Option<u32> {
        let x = x - self.corner.0;
        let y = y - self.corner.1;
        let column = (x / self.cell) as u32;
        let row = (y % self.ipu_height / self.cell) as u32;
        let ipu = (y / self.ipu_height) as u32;
        let local = Some(row * self.columns + column).filter(|&local| {
            x >= 0.0 && y >= 0.0 && column < self.columns && local < self.per_ipu
        })?;
        Some(ipu * self.per_ipu + local).filter(|&tile| tile < self.tiles)
    }

    pub fn draw(&self, painter: &Painter, theme: &Theme, chip: &ChipView, marks: &Marks) {
        let amounts = marks.measure.amounts(chip);
        let idle = theme.colour("sunken");
        let muted = theme.colour("muted");
        let most = marks.measure.most(chip).max(1) as f64;
        for (tile, &amount) in (0..).zip(amounts) {
            let is_over = marks.measure == Measure::Memory && amount > chip.bytes_per_tile;
            let colour = if is_over { OVER_LIMIT } else { colours::amount(amount as f64 / most) };
            // Tiles also fade behind transfers, which would not show on full colours.
            let is_faded = if chip.lit.is_empty() {
                !chip.transfers.is_empty()
            } else {
                chip.lit.binary_search(&tile).is_err()
            };
            let bounds @ [x, y, width, height] = self.bounds(tile);
            painter.set_global_alpha(if is_faded { 0.22 } else { 1.0 });
            painter.fill(&if amount == 0 { idle.clone() } else { css(colour) }, bounds);
            if marks.shows_tile_colours && self.cell >= 14.0 {
                painter.fill(
                    &theme.colour("panel"),
                    [x, y + height * 0.8 - 1.0, width, height * 0.2 + 1.0],
                );
                painter.fill(
                    &css(colours::distinct(tile as usize)),
                    [x, y + height * 0.8, width, height * 0.2],
                );
            }
            painter.set_global_alpha(1.0);
            let ink = if amount == 0 || is_faded { muted.as_str() } else { ink_on(colour) };
            if self.cell >= 60.0 {
                painter.write(&tile.to_string(), ink, "left", (x + 6.0, y + 12.0));
                painter.write(&marks.measure.text(amount), ink, "center", self.centre(tile));
            } else if self.cell >= 28.0 {
                painter.write(&tile.to_string(), ink, "center", self.centre(tile));
            }
        }
        painter.set_global_alpha(1.0);
        let thickness = (self.cell / 5.0).clamp(1.0, 3.0);
        for &tile in chip.senders.iter().flat_map(|(_, tiles)| tiles) {
            let [x, y, width, height] = self.bounds(tile);
            let inner =
                [x + thickness / 2.0, y + thickness / 2.0, width - thickness, height - thickness];
            painter.frame(&theme.colour("exchange"), thickness, inner);
        }
        self.draw_transfers(painter, &theme.colour("exchange"), &chip.transfers);
        for (tile, colour) in [(marks.selected, "exchange"), (marks.hovered, "text")] {
            if let Some([x, y, width, height]) =
                tile.filter(|&tile| tile < self.tiles).map(|tile| self.bounds(tile))
            {
                painter.frame(
                    &theme.colour(colour),
                    2.5,
                    [x - 1.0, y - 1.0, width + 2.0, height + 2.0],
                );
            }
        }
    }

    /// Arcs that bend to the left, so that the two directions of a pair stay apart.
    fn draw_transfers(&self, painter: &Painter, colour: &str, transfers: &[(u32, u32, u64)]) {
        let largest = transfers.first().map_or(1, |transfer| transfer.2) as f64;
        painter.set_stroke_style_str(colour);
        painter.set_fill_style_str(colour);
        painter.set_global_alpha((6.0 / (transfers.len() as f64).sqrt()).min(1.0));
        for &(from, to, bytes) in transfers {
            let from = self.centre(from);
            let to = self.centre(to);
            let thickness = 0.8 + (self.cell / 24.0).min(2.2) * bytes as f64 / largest;
            let run = (to.0 - from.0, to.1 - from.1);
            let length = (to.0 - from.0).hypot(to.1 - from.1);
            let inset = self.cell * 0.3 / length;
            let start = (from.0 + run.0 * inset, from.1 + run.1 * inset);
            let end = (to.0 - run.0 * inset, to.1 - run.1 * inset);
            painter.set_line_width(thickness);
            painter.begin_path();
            painter.move_to(start.0, start.1);
            painter.quadratic_curve_to(
                from.0 + run.0 / 2.0 + run.1 * 0.18,
                from.1 + run.1 / 2.0 - run.0 * 0.18,
                end.0,
                end.1,
            );
            painter.stroke();
            painter.begin_path();
            let _ = painter.arc(end.0, end.1, thickness + 1.0, 0.0, std::f64::consts::TAU);
            painter.fill_path();
        }
        painter.set_global_alpha(1.0);
    }
}
