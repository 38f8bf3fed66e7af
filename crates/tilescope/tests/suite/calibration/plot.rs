//! The manual's plot: for each measured time, our estimate as a multiple of it.

use super::rows::Row;
use plotters::prelude::*;

const INK: RGBColor = RGBColor(89, 99, 115);

pub fn draw(programs: &[Row], exchanges: &[Row]) -> String {
    let mut picture = String::new();
    let area = SVGBackend::with_string(&mut picture, (720, 380)).into_drawing_area();
    area.fill(&WHITE).unwrap();
    let (shortest, longest) = (1e-7, 3e-2);
    let mut chart = ChartBuilder::on(&area)
        .margin(14)
        .x_label_area_size(42)
        .y_label_area_size(52)
        .build_cartesian_2d((shortest..longest).log_scale(), 0.4..1.6)
        .unwrap();
    let time = |&seconds: &f64| match seconds {
        ..0.9e-6 => format!("{:.0} ns", seconds * 1e9),
        ..0.9e-3 => format!("{:.0} µs", seconds * 1e6),
        _ => format!("{:.0} ms", seconds * 1e3),
    };
    chart
        .configure_mesh()
        .max_light_lines(0)
        .bold_line_style(INK.mix(0.15))
        .label_style(("sans-serif", 15, &INK))
        .x_label_formatter(&time)
        .y_labels(7)
        .x_desc("the time that was measured on a real chip")
        .y_desc("our estimate ÷ that")
        .draw()
        .unwrap();
    let band = Rectangle::new(
        [(shortest, 1.0 / 1.15), (longest, 1.15)],
        RGBColor(11, 107, 79).mix(0.1).filled(),
    );
    chart.draw_series([band]).unwrap();
    let (held_out, seen): (Vec<_>, Vec<_>) =
        programs.iter().cloned().partition(|row| row.is_held_out);
    let blue = RGBColor(42, 116, 201);
    let series = [
        ("exchange, links and sums", exchanges, RGBColor(224, 135, 0).filled()),
        ("whole programs", &seen[..], blue.filled()),
        ("whole programs, held out", &held_out[..], blue.stroke_width(2)),
    ];
    for (name, rows, style) in series {
        let dots =
            rows.iter().map(|row| Circle::new((row.theirs, row.ours / row.theirs), 4, style));
        chart
            .draw_series(dots)
            .unwrap()
            .label(name)
            .legend(move |(x, y)| Circle::new((x + 8, y), 4, style));
    }
    let mut legend = chart.configure_series_labels();
    legend
        .position(SeriesLabelPosition::UpperLeft)
        .label_font(("sans-serif", 15, &INK))
        .draw()
        .unwrap();
    area.present().unwrap();
    drop(chart);
    drop(area);
    picture
}
