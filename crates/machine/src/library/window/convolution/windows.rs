//! Lays the windows of a halo box out as the rows of a matrix, for the host's product.

use crate::library::window::Slide;
use crate::library::window::shape::Shape;
use crate::numeric::simd::LANES;

/// Fills `rows` with the windows from position `first` on. The shape has one group.
pub fn lay_out(shape: &Shape, x: &[f32], first: usize, rows: &mut [f32]) {
    let [d, h, w] = &shape.field;
    let summed = shape.taps() * shape.inputs;
    let line_len = w.input * shape.inputs;
    let taps_len = w.kernel * shape.inputs;
    rows.fill(0.0);
    let mut position = first;
    let mut rest = rows;
    // A line is the positions that differ only along the last axis.
    while !rest.is_empty() {
        let (line, column) = (position / w.output, position % w.output);
        let (plane, row) = (line / h.output, line % h.output);
        let (sample, plane) = (plane / d.output, plane % d.output);
        let count = (w.output - column).min(rest.len() / summed);
        let rows;
        (rows, rest) = rest.split_at_mut(count * summed);
        for (plane_tap, plane) in d.reads(plane) {
            for (row_tap, row) in h.reads(row) {
                let line =
                    &x[((sample * d.input + plane) * h.input + row) * line_len..][..line_len];
                let taps = (plane_tap * h.kernel + row_tap) * taps_len;
                for (output, row) in (column..).zip(rows.chunks_exact_mut(summed)) {
                    along(w, output, shape.inputs, line, &mut row[taps..][..taps_len]);
                }
            }
        }
        position += count;
    }
}

/// Copies what one output reads of a line of the input.
#[inline(always)]
fn along(slide: &Slide, output: usize, channels: usize, line: &[f32], taps: &mut [f32]) {
    if let Some((tap, inputs)) = slide.adjacent_reads(output) {
        return copy(
            &line[inputs.start * channels..inputs.end * channels],
            &mut taps[tap * channels..],
        );
    }
    for (tap, input) in slide.reads(output) {
        copy(&line[input * channels..][..channels], &mut taps[tap * channels..]);
    }
}

/// Runs are short, and a call to copy one costs more than it does.
#[inline(always)]
fn copy(from: &[f32], to: &mut [f32]) {
    match from.len() {
        ..LANES => to.iter_mut().zip(from).rev().for_each(|(to, &from)| *to = from),
        LANES..128 => {
            crate::numeric::lanes::by_eights(from, to, |own| wide::f32x8::from(own).to_array())
        }
        len => to[..len].copy_from_slice(from),
    }
}
