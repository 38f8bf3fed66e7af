//! Reads an image between its pixels, at places that are computed.

use super::checks::{all_known, of_least_rank, require_shape};
use super::inlined::inline;
use super::term::{Operand, Term};
use crate::graph::{AttributeDef, Dim, Emitter, OpDef, Port, Rule, Site, ValueId};
use crate::library::Function::{And, Equal, Floor, Min, Mod, Round};
use crate::numeric::DType;
use crate::prelude::*;

const INPUTS: &[Port] = &[Port::data("X"), Port::data("grid")];
const ALIGN: AttributeDef = AttributeDef::int("align_corners", "0");
const PADDING: AttributeDef =
    AttributeDef::text("padding_mode", &["zeros", "border", "reflection"], "zeros");
const GRID_SAMPLE: OpDef = OpDef::new(
    "GridSample",
    &[20, 22],
    INPUTS,
    grid_sample,
    "Interpolates at each point of a grid, on which the image spans -1 to 1.",
);

pub const OPS: &[OpDef] = &[
    GRID_SAMPLE.with(&[
        AttributeDef::text("mode", &["linear", "nearest", "cubic"], "linear"),
        PADDING,
        ALIGN,
    ]),
    GRID_SAMPLE.revised(&[16], INPUTS).with(&[
        AttributeDef::text("mode", &["bilinear", "nearest", "bicubic"], "bilinear"),
        PADDING,
        ALIGN,
    ]),
    OpDef::new(
        "AffineGrid",
        &[20],
        &[Port::data("theta"), Port::sizing("size")],
        affine_grid,
        "The grid that an affine map makes of an image's pixels.",
    )
    .with(&[ALIGN]),
];

/// Each neighbour's weight, as a polynomial in the fraction of the place: a row for each power, from the highest.
type Weights = &'static [&'static [f64]];
pub const LINEAR: Weights = &[&[-1.0, 1.0], &[1.0, 0.0]];
/// Keys's cubic, with a = -0.75.
const CUBIC: Weights = &[
    &[-0.75, 1.25, -1.25, 0.75],
    &[1.5, -2.25, 1.5, -0.75],
    &[-0.75, 0.0, 0.75, 0.0],
    &[0.0, 1.0, 0.0, 0.0],
];

/// What lies beyond an image's edges.
#[derive(Clone, Copy, PartialEq)]
pub enum Beyond {
    Zeros,
    Border,
    /// About the centres of the outer pixels, or else about their far sides.
    Mirror {
        at_centres: bool,
    },
}

#[derive(Clone, Copy)]
pub struct Sampler {
    /// With none, it takes the nearest pixel.
    pub weights: Option<Weights>,
    pub beyond: Beyond,
}

impl Sampler {
    /// `[batch, channels, ...]`, by a `[batch, points]` of places for each further axis, gives
    /// `[batch, points, channels]`.
    pub fn sample(self, e: &mut Emitter, image: ValueId, places: &[ValueId]) -> ValueId {
        let shape = e.shape(image);
        let [batch, points] = e.sizes(places[0]);
        let taps = self.weights.map_or(1, <[_]>::len);
        let mut rows: Option<Term> = None;
        let mut shares = Vec::new();
        let mut conditions = Vec::new();
        for (axis, (&place, &length)) in places.iter().zip(&shape[2..]).enumerate() {
            // Each axis of the image gets one for its neighbours, and these broadcast.
            let place = e.reshape(place, &[vec![batch, points], vec![1; places.len()]].concat());
            let along = [vec![taps], vec![1; places.len() - axis - 1]].concat();
            let (neighbours, share) = self.neighbours(e, place, &along);
            let within = e.eval(self.folded(neighbours, length as f64));
            let index = e.cast(within, DType::I32);
            rows = Some(rows.map_or(index.into(), |rows| rows * length as f64 + index));
            shares.extend(share);
            conditions
                .extend((self.beyond == Beyond::Zeros).then(|| within.with(Equal, neighbours)));
        }
        let rows = e.eval(rows.unwrap_or(0.0.into()));
        let spread = [e.shape(rows), vec![shape[1]]].concat();
        let picks =
            spread[1..spread.len() - 1].iter().fold(1, |all, &size| size.saturating_mul(all));
        let rows = e.reshape(rows, &[batch, picks]);
        let pixels =
            e.rearranged(image, &[batch, shape[1], shape[2..].iter().product()], &[0, 2, 1]);
        let picked = e.gather_rows(pixels, rows);
        let mut picked = e.reshape(picked, &spread);
        let for_channels = |e: &mut Emitter, term: Term| {
            let value = e.eval(term);
            e.unsqueeze(value, spread.len() - 1)
        };
        if let Some(is_inside) = conditions.into_iter().reduce(|all, next| all.with(And, next)) {
            let is_inside = for_channels(e, is_inside);
            picked = e.masked(is_inside, picked);
        }
        if let Some(share) = shares.into_iter().reduce(|all, next| all * next) {
            let share = for_channels(e, share);
            let values = e.real(picked);
            let terms = e.times(values, share);
            picked = e.sum(terms, &(2..2 + places.len()).collect::<Vec<_>>());
        }
        e.reshape(picked, &[batch, points, shape[1]])
    }

    /// The whole places around one, and their weights.
    fn neighbours(
        self,
        e: &mut Emitter,
        place: ValueId,
        along: &[usize],
    ) -> (ValueId, Option<Term>) {
        let Some(weights) = self.weights else { return (e.map(Round, &[place]), None) };
        let dtype = e.dtype(place);
        let below = e.map(Floor, &[place]);
        let fraction = e.eval(place - below);
        let offsets = e.table(dtype, along, |tap| (tap + 1) as f64 - (weights.len() / 2) as f64);
        let powers = weights.iter().map(|&row| Term::from(e.table(dtype, along, |tap| row[tap])));
        let share = powers.reduce(|higher, next| higher * fraction + next);
        (e.eval(below + offsets), share)
    }

    /// The place within an axis that stands for one that may be beyond it.
    fn folded(self, place: ValueId, length: f64) -> Term {
        match self.beyond {
            Beyond::Mirror { at_centres } if length > 1.0 => {
                let period = 2.0 * (length - f64::from(at_centres));
                let back = period - f64::from(!at_centres) - place.with(Mod, period);
                place.with(Mod, period).with(Min, back)
            }
            _ => place.clamped(0.0, length - 1.0),
        }
    }
}

fn grid_sample(site: &mut Site) -> Rule {
    let mode = site.text("mode")?;
    let weights = match mode.trim_start_matches("bi") {
        "nearest" => None,
        "cubic" => Some(CUBIC),
        _ => Some(LINEAR),
    };
    let at_centres = site.flag("align_corners");
    let beyond = match site.text("padding_mode")?.as_str() {
        "zeros" => Beyond::Zeros,
        "border" => Beyond::Border,
        _ => Beyond::Mirror { at_centres },
    };
    let image = of_least_rank(site, 0, 3)?;
    let axes = image.len() - 2;
    site.float_dtype(1)?;
    let points = &of_least_rank(site, 1, image.len())?[1..=axes];
    require_shape(site, 1, &[&image[..1], points, &[axes.into()]].concat())?;
    inline(site, site.dtype(0)?, &[&image[..2], points].concat(), &|e, x| {
        let lengths = all_known(&image[2..])?;
        ensure!(!lengths.contains(&0), "it has nothing to sample: {}", site.describe(0));
        let grid = e.widened(x[1]);
        let grid = e.reshape(grid, &[e.shape(grid)[0], all_known(points)?.iter().product(), axes]);
        // A point lists its coordinates from the last axis to the first.
        let place = |(axis, &length): (usize, &usize)| {
            let share = e.at(grid, 2, axes - 1 - axis) + 1.0;
            let length = length as f64;
            e.eval(if at_centres {
                share * ((length - 1.0) / 2.0)
            } else {
                (share * length - 1.0) / 2.0
            })
        };
        let places: Vec<_> = lengths.iter().enumerate().map(place).collect();
        let samples = Sampler { weights, beyond }.sample(e, x[0], &places);
        Ok(e.swap_last_axes(samples))
    })
}

fn affine_grid(site: &mut Site) -> Rule {
    let size = site.sizes(1)?;
    ensure!(matches!(size.len(), 4 | 5), "{}, but must have 4 or 5 elements", site.describe(1));
    let axes = size.len() - 2;
    require_shape(site, 0, &[size[0].clone(), axes.into(), (axes + 1).into()])?;
    let at_centres = site.flag("align_corners");
    let shape = [&size[..1], &size[2..], &[Dim::from(axes)]].concat();
    inline(site, site.float_dtype(0)?, &shape, &|e, x| {
        let theta = e.widened(x[0]);
        let spread = [vec![e.shape(theta)[0]], vec![1; axes], vec![axes, axes + 1]].concat();
        let theta = e.reshape(theta, &spread);
        let mut grid = e.at(theta, axes + 2, axes);
        for (axis, length) in all_known(&size[2..])?.into_iter().enumerate() {
            let along = [vec![length], vec![1; axes - axis]].concat();
            let places = e.table(e.dtype(theta), &along, move |index| match at_centres {
                true => 2.0 * index as f64 / (length - 1).max(1) as f64 - 1.0,
                false => (2 * index + 1) as f64 / length as f64 - 1.0,
            });
            let factors = e.at(theta, axes + 2, axes - 1 - axis);
            grid = e.eval(grid + places * factors);
        }
        Ok(grid)
    })
}
