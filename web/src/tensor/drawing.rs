//! A tensor's window on its canvas, and one element in words.

use super::shading::{Shading, stands_out};
use super::viewport::Viewport;
use crate::colours::ink_on;
use crate::paint::{Painter, Theme};
use crate::words::short;
use tilescope_core::diagnostic::joined;
use tilescope_core::numeric::{DType, Number, row_major_strides};
use tilescope_explorer::answer::{Cell, Sheet, TensorView, Window, shortened};
use tilescope_explorer::ask::{Colour, Layout, Rect};
use web_sys::HtmlCanvasElement;

/// The element in one of a window's cells, or all the channels of a pixel.
pub fn describe(sheet: &Sheet, window: &Window, number: usize) -> Option<String> {
    let mut cells: Vec<_> = window.pixel(number).collect();
    cells.sort_by_key(|cell| cell.position);
    let cell = cells.first()?;
    let index = |(step, size): (&usize, &usize)| {
        let of = |cell: &Cell| cell.position as usize / step % size;
        if cells.iter().all(|other| of(other) == of(cell)) {
            of(cell).to_string()
        } else {
            ":".into()
        }
    };
    let index = joined(row_major_strides(&sheet.shape).iter().zip(&sheet.shape).map(index), ", ");
    let dtype = DType::from_name(&sheet.dtype)?;
    let value = match window.labels.get(number) {
        _ if cell.writer == Cell::UNWRITTEN => "is not written yet".into(),
        _ if sheet.is_blank => "has no value".into(),
        _ if cells.len() > 1 => {
            format!("= {}", joined(cells.iter().map(|own| short(own.value)), ", "))
        }
        Some(label) => format!("= {label}"),
        None => format!("= {}", Number::Real(cell.value).brief(dtype)),
    };
    let mut parts = vec![format!("{}[{index}] {value}", shortened(&sheet.name))];
    let mut tiles: Vec<_> =
        cells.iter().map(|own| own.tile).filter(|&own| own != Cell::NO_TILE).collect();
    tiles.dedup();
    match tiles[..] {
        [] => {}
        [tile] => parts.push(format!("tile {tile}")),
        _ => parts.push(format!("tiles {}", joined(tiles, ", "))),
    }
    parts.extend(
        (cell.writer < Cell::COPIED && cells.len() == 1).then(|| format!("worker {}", cell.writer)),
    );
    parts.extend(
        sheet.statistics.differences.map(|_| format!("off by {}", short(cell.difference.into()))),
    );
    Some(parts.join(" · "))
}

/// A line round each panel, and its channel's number, as far as there is room for them.
fn draw_panels(painter: &Painter, theme: &Theme, view: &TensorView, viewport: &Viewport) {
    let (rows, columns) = view.sheet.panel;
    let side = rows.min(columns) as f64 * viewport.down.cell;
    if side < 5.0 {
        return;
    }
    let paper = theme.colour("panel");
    let ink = theme.colour("text");
    let seen = viewport.window();
    for down in seen.rows.start / rows..seen.rows.end.div_ceil(rows) {
        for across in seen.columns.start / columns..seen.columns.end.div_ceil(columns) {
            let panel = Rect {
                rows: down * rows..(down + 1) * rows,
                columns: across * columns..(across + 1) * columns,
            };
            let bounds @ [x, y, ..] = viewport.bounds(&panel);
            painter.frame(&paper, (side / 20.0).clamp(1.0, 3.0), bounds);
            let name = view.panel_names.get(down * (view.sheet.extent.1 / columns) + across);
            if let Some(name) = name.filter(|_| side >= 44.0) {
                painter.fill(&paper, [x, y, painter.width_of(name) + 6.0, 14.0]);
                painter.write(name, &ink, "left", (x + 3.0, y + 8.0));
            }
        }
    }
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
    let (left, top) = viewport.corner();
    if view.sheet.layout == Layout::Rows || view.sheet.panel == view.sheet.extent {
        let gap = (painter.width_of(&view.sheet.extent.1.to_string()) + 10.0).max(44.0);
        for column in across.ticks(gap) {
            let label = column.to_string();
            let x = across.pixel(column);
            if x + painter.width_of(&label) <= painter.size.0 {
                painter.write(&label, &muted, "left", (x, 10.0));
            }
        }
        for row in down.ticks(18.0) {
            let y = down.pixel(row) + down.cell.max(10.0) / 2.0;
            if y + Painter::FONT_SIZE / 2.0 <= painter.size.1 {
                painter.write(&row.to_string(), &muted, "right", (left - 5.0, y));
            }
        }
    }
    let [x, y, width, height] = viewport.bounds(&viewport.window());
    painter.begin_path();
    painter.rect(left, top, x + width - left, y + height - top);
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
        && down.cell >= 14.0
        && view.sheet.layout != Layout::Image;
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
    if view.sheet.layout != Layout::Rows && view.sheet.panel != view.sheet.extent {
        draw_panels(painter, theme, view, viewport);
    }
    for (frame, colour) in frames
        .iter()
        .zip(["accent", "text"])
        .filter_map(|(frame, colour)| Some((frame.as_ref()?, colour)))
    {
        painter.frame(&theme.colour(colour), 2.0, viewport.bounds(frame));
    }
}
