//! Resamples a tensor one axis at a time: a gather of each result's neighbours, and their weighted sum.

use super::checks::known;
use super::elementwise::number_dtype;
use super::inlined::inline;
use super::term::Operand;
use crate::graph::{AttributeDef, AttributeKind, Dim, Emitter, OpDef, Port, Rule, Site, ValueId};
use crate::library::Function::Round;
use crate::limits;
use crate::numeric::DType;
use crate::prelude::*;
use libm::{ceil, floor};

const TRANSFORMS: &[&str] = &[
    "half_pixel",
    "half_pixel_symmetric",
    "pytorch_half_pixel",
    "align_corners",
    "asymmetric",
    "tf_half_pixel_for_nn",
    "tf_crop_and_resize",
];
const ROUNDINGS: &[&str] = &["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"];
const ATTRIBUTES: &[AttributeDef] = &[
    AttributeDef::text("mode", &["nearest", "linear", "cubic"], "nearest"),
    AttributeDef::text("coordinate_transformation_mode", TRANSFORMS, "half_pixel"),
    AttributeDef::text("nearest_mode", ROUNDINGS, "round_prefer_floor"),
    AttributeDef::float("cubic_coeff_a", "-0.75"),
    AttributeDef::int("exclude_outside", "0"),
    AttributeDef::float("extrapolation_value", "0"),
    AttributeDef::int("antialias", "0"),
    AttributeDef::optional("axes", AttributeKind::Ints),
    AttributeDef::text(
        "keep_aspect_ratio_policy",
        &["stretch", "not_larger", "not_smaller"],
        "stretch",
    ),
];
const OLD_MODE: AttributeDef =
    AttributeDef::text("mode", &["nearest", "linear", "bilinear"], "nearest");
const INPUTS: &[Port] = &[
    Port::data("X"),
    Port::sizing("roi").optional(),
    Port::sizing("scales").optional(),
    Port::sizing("sizes").optional(),
];
const SCALED: &[Port] = &[Port::data("X"), Port::sizing("scales")];
const RESIZE: OpDef = OpDef::new(
    "Resize",
    &[18, 19],
    INPUTS,
    rule,
    "Resamples to other lengths, by scales or sizes.",
)
.with(ATTRIBUTES);
const UPSAMPLE: OpDef =
    OpDef::new("Upsample", &[9, 10], SCALED, rule, "Resize's older form.").with(&[OLD_MODE]);

pub const OPS: &[OpDef] = &[
    RESIZE,
    RESIZE.revised(&[11, 13], INPUTS).with(ATTRIBUTES.split_at(6).0),
    RESIZE.revised(&[10], SCALED).with(&[OLD_MODE]),
    UPSAMPLE,
    UPSAMPLE
        .revised(&[7], SCALED.split_at(1).0)
        .with(&[OLD_MODE, AttributeDef::required("scales", AttributeKind::Floats, "[1.0, 2.0]")]),
    UPSAMPLE.revised(&[1], SCALED.split_at(1).0).with(&[
        OLD_MODE,
        AttributeDef::required("height_scale", AttributeKind::Float, "2"),
        AttributeDef::required("width_scale", AttributeKind::Float, "2"),
    ]),
];

/// How one axis changes.
#[derive(Clone, Copy)]
struct Axis {
    axis: usize,
    old: usize,
    new: usize,
    /// As a fraction, so that a ratio of sizes is not rounded.
    scale: [f64; 2],
    /// The part that is cropped, as shares of the axis.
    region: [f64; 2],
}

/// A list with `each` numbers for each of some axes. One that is absent or empty is nothing.
fn listed(site: &Site, input: usize, each: usize, axes: usize) -> Rule<Option<Vec<f64>>> {
    if !site.has(input) || Dim::product(&site.dims(input)?) == Dim::Known(0) {
        return Ok(None);
    }
    let count = each * axes;
    let fits = !Dim::product(&site.dims(input)?).differs(&count.into());
    ensure!(fits, "{}, but must have {count} elements", site.describe(input));
    Ok(Some(site.constant(input)?.reals()))
}

fn given_scales(site: &Site, axes: usize) -> Rule<Option<Vec<f64>>> {
    let scales = match site.version {
        ..7 => vec![1.0, 1.0, site.float("height_scale")?, site.float("width_scale")?],
        7 => site.floats("scales"),
        version => return listed(site, if version < 11 { 1 } else { 2 }, 1, axes),
    };
    ensure!(scales.len() == axes, "it has {} scales, but {}", scales.len(), site.describe(0));
    Ok(Some(scales.into_iter().map(f64::from).collect()))
}

/// The new length and the scale of each listed axis.
fn targets(site: &Site, old: &[Dim]) -> Rule<Vec<(Dim, [f64; 2])>> {
    let length = |dim: &Dim| dim.known().map_or(f64::NAN, |size| size as f64);
    let whole = |size: f64| if size.is_nan() { Dim::Unknown } else { Dim::Known(size as i64) };
    let has_sizes = site.has(3) && Dim::product(&site.dims(3)?) != Dim::Known(0);
    if let Some(scales) = given_scales(site, old.len())? {
        ensure!(!has_sizes, "it has both scales and sizes");
        ensure!(scales.iter().all(|&scale| scale > 0.0), "its scales must be positive: {scales:?}");
        // The product is rounded to a float, or 10 × 0.7 would fall short of 7.
        let scaled = |(dim, scale): (&Dim, f64)| match scale == floor(scale) {
            true => (dim.times(&whole(scale)), [scale, 1.0]),
            false => (whole(((length(dim) * scale) as f32).into()), [scale, 1.0]),
        };
        return Ok(old.iter().zip(scales).map(scaled).collect());
    }
    ensure!(has_sizes, "it has neither scales nor sizes");
    let sizes = site.sizes(3)?;
    ensure!(sizes.len() == old.len(), "{}, but must have {} elements", site.describe(3), old.len());
    let ratios = sizes.iter().zip(old).map(|(new, old)| [length(new), length(old)]);
    let by_size = |a: &[f64; 2], b: &[f64; 2]| (a[0] / a[1]).total_cmp(&(b[0] / b[1]));
    let shared = match site.text("keep_aspect_ratio_policy").as_deref() {
        Ok("not_larger") => ratios.min_by(by_size),
        Ok("not_smaller") => ratios.max_by(by_size),
        _ => return Ok(sizes.iter().cloned().zip(ratios).collect()),
    };
    sizes.iter().chain(old).try_for_each(|dim| known(dim).map(drop))?;
    let scale = shared.unwrap_or([1.0; 2]);
    let rounded = |dim: &Dim| Dim::Known((length(dim) * scale[0] / scale[1] + 0.5) as i64);
    Ok(old.iter().map(|dim| (rounded(dim), scale)).collect())
}

fn rule(site: &mut Site) -> Rule {
    let method = Method::of(site)?;
    let dtype = if method.kernel.is_some() { number_dtype(site, 0)? } else { site.dtype(0)? };
    let mut shape = site.dims(0)?;
    let all = (0..shape.len() as i64).collect();
    let axes = site.axes(&site.ints("axes")?.unwrap_or(all), shape.len())?;
    let old: Vec<_> = axes.iter().map(|&axis| shape[axis].clone()).collect();
    let targets = targets(site, &old)?;
    axes.iter().zip(&targets).for_each(|(&axis, (size, _))| shape[axis] = size.clone());
    let regions = if method.crops() { listed(site, 1, 2, axes.len())? } else { None };

    inline(site, dtype, &shape, &|e, x| {
        let mut changes = Vec::new();
        for (index, (size, scale)) in targets.iter().enumerate() {
            let region =
                regions.as_ref().map_or([0.0, 1.0], |all| [all[index], all[axes.len() + index]]);
            let old = known(&old[index])?;
            ensure!(old > 0, "it has nothing to resample: {}", site.describe(0));
            changes.push(Axis { axis: axes[index], old, new: known(size)?, scale: *scale, region });
        }
        // What shrinks goes first, which keeps the steps between small.
        changes.compact_sort_by_key(|change| change.new > change.old);
        let first = if method.kernel.is_some() { e.real(x[0]) } else { x[0] };
        let resampled =
            changes.iter().try_fold(first, |x, &change| method.resample(e, x, change))?;
        let result = changes.iter().fold(resampled, |x, &change| method.extrapolate(e, x, change));
        if method.kernel.is_none() || dtype.is_float() {
            return Ok(result);
        }
        let (least, most) = dtype.integer_range();
        Ok(e.eval(result.then(Round).clamped(least as f64, most as f64)))
    })
}

#[derive(Clone, Copy)]
enum Kernel {
    Linear,
    Cubic(f64),
}

impl Kernel {
    fn radius(self) -> f64 {
        if matches!(self, Self::Linear) { 1.0 } else { 2.0 }
    }

    fn weight(self, distance: f64) -> f64 {
        let d = distance.abs();
        match self {
            _ if d >= self.radius() => 0.0,
            Self::Linear => 1.0 - d,
            Self::Cubic(a) if d <= 1.0 => ((a + 2.0) * d - (a + 3.0)) * d * d + 1.0,
            Self::Cubic(a) => a * (((d - 5.0) * d + 8.0) * d - 4.0),
        }
    }
}

#[derive(Clone, Copy)]
struct Method {
    /// With none, it takes the nearest element.
    kernel: Option<Kernel>,
    transform: &'static str,
    /// Empty for the oldest versions, which round down as they enlarge, and up as they shrink.
    rounding: &'static str,
    antialias: bool,
    excludes_outside: bool,
    extrapolation: f64,
}

impl Method {
    fn of(site: &Site) -> Rule<Self> {
        let chosen = |name, choices: &[&'static str]| {
            let text = site.text(name).ok()?;
            choices.iter().copied().find(|&choice| choice == text)
        };
        Ok(Self {
            kernel: match site.text("mode")?.as_str() {
                "nearest" => None,
                "cubic" => Some(Kernel::Cubic(site.float("cubic_coeff_a")?.into())),
                _ => Some(Kernel::Linear),
            },
            transform: chosen("coordinate_transformation_mode", TRANSFORMS).unwrap_or("asymmetric"),
            rounding: chosen("nearest_mode", ROUNDINGS).unwrap_or(""),
            antialias: site.flag("antialias"),
            excludes_outside: site.flag("exclude_outside"),
            extrapolation: site.float("extrapolation_value").unwrap_or(0.0).into(),
        })
    }

    fn crops(self) -> bool {
        self.transform == "tf_crop_and_resize"
    }

    /// Where along the old axis a new index lies. It is rounded to a float, as the scales have been.
    fn source(self, change: Axis, index: usize) -> f64 {
        let [index, old, new] = [index, change.old, change.new].map(|size| size as f64);
        let unscaled = |place: f64| match change.scale {
            [scale, 1.0] if self.kernel.is_none() && old < 1e6 => f64::from((place / scale) as f32),
            [above, below] => place * below / above,
        };
        let [start, end] = change.region;
        match self.transform {
            "asymmetric" => unscaled(index),
            "tf_half_pixel_for_nn" => unscaled(index + 0.5),
            "align_corners" | "pytorch_half_pixel" if new == 1.0 => 0.0,
            "align_corners" => index * (old - 1.0) / (new - 1.0),
            "tf_crop_and_resize" if new == 1.0 => 0.5 * (start + end) * (old - 1.0),
            "tf_crop_and_resize" => {
                start * (old - 1.0) + index * (end - start) * (old - 1.0) / (new - 1.0)
            }
            "half_pixel_symmetric" => (old - unscaled(new)) / 2.0 + unscaled(index + 0.5) - 0.5,
            _ => unscaled(index + 0.5) - 0.5,
        }
    }

    fn nearest(self, change: Axis, index: usize) -> usize {
        let source = self.source(change, index);
        let rounded = match self.rounding {
            "round_prefer_floor" => ceil(source - 0.5),
            "round_prefer_ceil" => floor(source + 0.5),
            "ceil" => ceil(source),
            "" if change.new < change.old => ceil(source),
            _ => floor(source),
        };
        (rounded as usize).min(change.old - 1)
    }

    fn resample(self, e: &mut Emitter, x: ValueId, change: Axis) -> Rule<ValueId> {
        let Axis { axis, old, new, scale, region } = change;
        if old == new && scale[0] == scale[1] && region == [0.0, 1.0] {
            return Ok(x);
        }
        let Some(kernel) = self.kernel else { return Ok(self.pick_nearest(e, x, change)) };
        // Against aliasing, the kernel widens as the axis shrinks.
        let squeeze = if self.antialias { (scale[0] / scale[1]).min(1.0) } else { 1.0 };
        let reach = ceil(kernel.radius() / squeeze);
        ensure!(2.0 * reach <= limits::ELEMENTS as f64, "its filter along axis {axis} is too wide");
        let taps = 2 * reach as usize;
        let last = old as f64 - 1.0;
        // The place that a tap reads, and how far that is from its result's source.
        let tap = move |at: usize| {
            let source = self.source(change, at % new);
            let source = if self.crops() { source.max(0.0).min(last) } else { source };
            let place = floor(source) - reach + 1.0 + (at / new) as f64;
            (place, place - source)
        };
        let places = e.table(DType::I32, &[taps, new], move |at| tap(at).0.clamp(0.0, last));
        let mut shape = vec![1; e.shape(x).len() - axis + 1];
        shape[..2].copy_from_slice(&[taps, new]);
        let mut weights = e.table(e.dtype(x), &shape, move |at| match tap(at) {
            (place, _) if self.excludes_outside && !(0.0..=last).contains(&place) => 0.0,
            (_, distance) => kernel.weight(distance * squeeze),
        });
        if self.antialias || self.excludes_outside {
            let totals = e.sum(weights, &[0]);
            weights = e.eval(weights / totals);
        }
        let neighbours = e.gather(x, places, axis);
        let terms = e.times(neighbours, weights);
        let sums = e.sum(terms, &[axis]);
        Ok(e.at(sums, axis, 0))
    }

    /// A view, if it only repeats elements or only skips them evenly.
    fn pick_nearest(self, e: &mut Emitter, x: ValueId, change: Axis) -> ValueId {
        let Axis { axis, old, new, .. } = change;
        let nearest = move |index| self.nearest(change, index);
        if new % old == 0 && (0..new).all(|index| nearest(index) == index / (new / old)) {
            return e.repeat_each(x, axis, new / old);
        }
        let first = nearest(0);
        let step = nearest(1).saturating_sub(first).max(1);
        if (0..new).all(|index| nearest(index) == first + index * step) {
            return e.step_slice(x, axis, first, step, new);
        }
        let places = e.table(DType::I32, &[new], move |index| nearest(index) as i64);
        e.gather(x, places, axis)
    }

    /// Fills in what a crop takes from beyond an axis.
    fn extrapolate(self, e: &mut Emitter, x: ValueId, change: Axis) -> ValueId {
        if !self.crops() || change.region.iter().all(|share| (0.0..=1.0).contains(share)) {
            return x;
        }
        let shape = [vec![change.new], vec![1; e.shape(x).len() - change.axis - 1]].concat();
        let is_within = e.table(DType::Bool, &shape, move |index| {
            i64::from((0.0..=change.old as f64 - 1.0).contains(&self.source(change, index)))
        });
        e.eval(is_within.choose(x, self.extrapolation))
    }
}
