//! A tensor's window on its canvas, and one element in words.

use super::shading::{Shading, stands_out};
use super::viewport::{MARGIN, Viewport};
use crate::colours::ink_on;
use crate::paint::{Painter, Theme};
use crate::words::short;
use tilescope_core::numeric::{DType, Number, row_major_strides};
use tilescope_explorer::answer::{Cell, Sheet, TensorView, Window};
use tilescope_explorer::ask::{Colour, Rect};
use web_sys::HtmlCanvasElement;

/// `label` is its value in full, if the engine sent that.
pub fn describe(sheet: &Sheet, cell: &Cell, label: Option<&String>) -> Option<String> {
    let index: Vec<_> = row_major_strides(&sheet.shape)
        .iter()
        .zip(&sheet.shape)
        .map(|(step, size)| cell.position as usize / step % size)
        .collect();
    let value = label
        .cloned()
        .or(DType::from_name(&sheet.dtype).map(|dtype| Number::Real(cell.value).brief(dtype)))?;
    let mut parts = vec![format!(
        "{}{index:?} {}",
        sheet.name,
        if cell.writer == Cell::UNWRITTEN {
            "is not written yet".into()
        } else {
            format!("= {value}")
        }
    )];
    parts.extend((cell.tile != Cell::NO_TILE).then(|| format!("tile {}", cell.tile)));
    parts.extend((cell.writer < Cell::COPIED).then(|| format!("worker {}", cell.writer)));
    parts.extend(
        sheet.statistics.differences.map(|_| format!("off by {}", short(cell.difference.into()))),
    );
    Some(parts.join(" · "))
}

pub fn draw<'a>(
    painter: &Painter,
    theme: &Theme,
    view: &TensorView,
    viewport: &Viewport,
    layers: impl Iterator<Item = (&'a HtmlCanvasElement, &'a Window)>,
    frames: &[Option<Rect>; 2],
    tile: Option<u32>,
) {
    let across = viewport.across;
    let down = viewport.down;
    let muted = theme.colour("muted");
    if view.sheet.extent.0 * view.sheet.extent.1 == 0 {
        return;
    }
    across.ticks(44.0).for_each(|column| {
        painter.write(&column.to_string(), &muted, "left", (across.pixel(column), 10.0))
    });
    down.ticks(18.0).for_each(|row| {
        painter.write(
            &row.to_string(),
            &muted,
            "right",
            (MARGIN.0 - 5.0, down.pixel(row) + down.cell.max(10.0) / 2.0),
        )
    });
    let [x, y, width, height] = viewport.bounds(&viewport.window());
    painter.begin_path();
    painter.rect(MARGIN.0, MARGIN.1, x + width - MARGIN.0, y + height - MARGIN.1);
    painter.clip();
    for (image, window) in layers {
        let (rows, columns) = window.grid();
        let [x, y, ..] = viewport.bounds(&window.rect);
        let width = (columns * window.steps.1) as f64 * across.cell;
        let height = (rows * window.steps.0) as f64 * down.cell;
        painter.fill(&theme.colour("sunken"), [x, y, width, height]);
        let _ =
            painter.draw_image_with_html_canvas_element_and_dw_and_dh(image, x, y, width, height);
    }

    let window = &view.sheet.window;
    let shading = Shading::new(view.colour, &view.sheet);
    let has_room = across.cell
        >= if matches!(view.colour, Colour::Tile | Colour::Worker) { 26.0 } else { 44.0 }
        && down.cell >= 14.0;
    for (number, (cell, label)) in window
        .cells()
        .zip(&window.labels)
        .enumerate()
        .filter(|(_, (cell, _))| has_room && cell.writer != Cell::UNWRITTEN)
    {
        let text = match view.colour {
            Colour::Tile if cell.tile != Cell::NO_TILE => cell.tile.to_string(),
            Colour::Worker if cell.writer < Cell::COPIED => cell.writer.to_string(),
            Colour::Tile | Colour::Worker => continue,
            Colour::Error | Colour::Change => short(cell.difference.into()),
            Colour::Value if painter.width_of(label) + 4.0 > across.cell => short(cell.value),
            Colour::Value => label.clone(),
        };
        let row = window.rect.rows.start + number / window.grid().1;
        let column = window.rect.columns.start + number % window.grid().1;
        let is_faded = !stands_out(&cell, !view.linked.is_empty(), tile);
        let ink = if is_faded { muted.as_str() } else { ink_on(shading.of_cell(&cell)) };
        painter.write(
            &text,
            ink,
            "center",
            (across.pixel(column) + across.cell / 2.0, down.pixel(row) + down.cell / 2.0),
        );
    }
    for (frame, colour) in frames
        .iter()
        .zip(["accent", "text"])
        .filter_map(|(frame, colour)| Some((frame.as_ref()?, colour)))
    {
        painter.frame(&theme.colour(colour), 2.0, viewport.bounds(frame));
    }
}
