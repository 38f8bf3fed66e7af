//! Reads the attributes that place a kernel's windows, and works out the result's field.

use super::geometry::{Geometry, Spacing};
use crate::diagnostic::{counted, joined};
use crate::graph::{AttributeDef, AttributeKind, Dim, Rule, Site};
use crate::prelude::*;

/// The most that a stride, a dilation, a pad or a kernel's side may be.
const LARGEST: i64 = 1 << 24;

pub const AUTO_PAD: AttributeDef =
    AttributeDef::text("auto_pad", &["NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"], "NOTSET");
pub const PADS: AttributeDef = AttributeDef::optional("pads", AttributeKind::Ints);
pub const STRIDES: AttributeDef = AttributeDef::optional("strides", AttributeKind::Ints);
pub const DILATIONS: AttributeDef = AttributeDef::optional("dilations", AttributeKind::Ints);

pub struct Windows {
    pub geometry: Geometry,
    /// The result's.
    pub field: Vec<Dim>,
    /// After the last input of each axis.
    pub end_pads: Vec<i64>,
}

/// The first input's shape.
pub fn image_dims(site: &Site) -> Rule<Vec<Dim>> {
    let dims = site.dims(0)?;
    ensure!(
        (3..=5).contains(&dims.len()),
        "{}, but must have a batch, channels and one to three more axes",
        site.describe(0)
    );
    Ok(dims)
}

/// An attribute that has `count` entries, each at least `least`.
pub fn listed(site: &Site, name: &str, count: usize, least: i64) -> Rule<Option<Vec<i64>>> {
    let Some(given) = site.ints(name)? else { return Ok(None) };
    let said = format!("`{name}` is [{}]", joined(&given, ", "));
    ensure!(
        given.len() == count,
        "{said}, but must have {}, as {}",
        counted(count, "number"),
        site.describe(0)
    );
    ensure!(given.iter().all(|&size| size >= least), "{said}, but each must be {least} or more");
    ensure!(
        given.iter().all(|&size| size <= LARGEST),
        "{said}, which is past the limit of {LARGEST}"
    );
    Ok(Some(given))
}

/// One axis, as the attributes give it.
struct Axis {
    input: Option<i64>,
    stride: i64,
    dilation: i64,
    /// From the first tap to the last.
    span: i64,
    pads: [i64; 2],
}

enum Padding {
    Listed,
    /// Enough to give a size that follows from the stride. An odd one goes at the end if it is upper.
    Same {
        is_upper: bool,
    },
}

fn halves(total: i64, is_upper: bool) -> [i64; 2] {
    let total = total.max(0);
    let before = if is_upper { total / 2 } else { total - total / 2 };
    [before, total - before]
}

fn read_axes(site: &Site, kernel: &[i64]) -> Rule<(Vec<Axis>, Padding)> {
    let rank = kernel.len();
    let strides = listed(site, "strides", rank, 1)?.unwrap_or(vec![1; rank]);
    let dilations = listed(site, "dilations", rank, 1)?.unwrap_or(vec![1; rank]);
    let pads = listed(site, "pads", 2 * rank, 0)?.unwrap_or(vec![0; 2 * rank]);
    let mode = site.text("auto_pad")?;
    ensure!(
        mode == "NOTSET" || pads.iter().all(|&pad| pad == 0),
        "it has `pads`, but `auto_pad` is {mode}"
    );
    let dims = site.dims(0)?;
    let axis = |axis: usize| Axis {
        input: dims[2 + axis].known(),
        stride: strides[axis],
        dilation: dilations[axis],
        span: (kernel[axis] - 1) * dilations[axis] + 1,
        pads: [pads[axis], pads[rank + axis]],
    };
    let padding = if mode.starts_with("SAME") {
        Padding::Same { is_upper: mode == "SAME_UPPER" }
    } else {
        Padding::Listed
    };
    Ok(((0..rank).map(axis).collect(), padding))
}

fn windows(axes: &[Axis], field: Vec<Dim>, is_transposed: bool) -> Windows {
    let spacing = |axis: &Axis| Spacing {
        stride: axis.stride as usize,
        dilation: axis.dilation as usize,
        pad: axis.pads[0],
    };
    let geometry = Geometry { axes: axes.iter().map(spacing).collect(), is_transposed };
    Windows { geometry, field, end_pads: axes.iter().map(|axis| axis.pads[1]).collect() }
}

pub fn sliding(site: &Site, kernel: &[i64]) -> Rule<Windows> {
    let (mut axes, padding) = read_axes(site, kernel)?;
    let rounds_up = site.flag("ceil_mode") && site.text("auto_pad")? == "NOTSET";
    let mut field = vec![Dim::Unknown; axes.len()];
    for (number, (axis, size)) in axes.iter_mut().zip(&mut field).enumerate() {
        let Axis { input: Some(input), stride, span, .. } = *axis else { continue };
        if let Padding::Same { is_upper } = padding {
            let output = (input + stride - 1) / stride;
            axis.pads = halves((output - 1) * stride + span - input, is_upper);
            *size = Dim::Known(output);
            continue;
        }
        let padded = input + axis.pads[0] + axis.pads[1];
        let room = padded - span + if rounds_up { stride - 1 } else { 0 };
        let fault =
            format!("its kernel spans {span} along axis {}, which has only {padded}", number + 2);
        ensure!(room >= 0, "{fault} with its padding: {}", site.describe(0));
        let starts_in_padding = rounds_up && room / stride * stride >= input + axis.pads[0];
        *size = Dim::Known(room / stride + i64::from(!starts_in_padding));
    }
    Ok(windows(&axes, field, false))
}

pub fn spreading(site: &Site, kernel: &[i64]) -> Rule<Windows> {
    let (mut axes, padding) = read_axes(site, kernel)?;
    let rank = axes.len();
    let extra = listed(site, "output_padding", rank, 0)?.unwrap_or(vec![0; rank]);
    // Some exporters list the batch and the channels too.
    let count = site
        .ints("output_shape")?
        .map_or(rank, |given| if given.len() == rank + 2 { rank + 2 } else { rank });
    let wanted = listed(site, "output_shape", count, 1)?;
    let mut field = vec![Dim::Unknown; rank];
    for (number, (axis, size)) in axes.iter_mut().zip(&mut field).enumerate() {
        let Axis { input: Some(input), stride, span, .. } = *axis else { continue };
        let whole = (input - 1) * stride + span + extra[number];
        let same = matches!(padding, Padding::Same { .. }).then_some(input * stride);
        let output = match wanted.as_ref().map(|wanted| wanted[count - rank + number]).or(same) {
            Some(output) => {
                axis.pads =
                    halves(whole - output, matches!(padding, Padding::Same { is_upper: true }));
                output
            }
            None => whole - axis.pads[0] - axis.pads[1],
        };
        ensure!(
            output >= 0,
            "its pads cut more than the {whole} results along axis {}",
            number + 2
        );
        *size = Dim::Known(output);
    }
    Ok(windows(&axes, field, true))
}
