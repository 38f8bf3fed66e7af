//! Windows and mel filters. They follow from sizes alone, so they are constants.

use super::checks::{as_dims, count_input, named_dtype, real_input};
use super::inlined::inline;
use crate::graph::{AttributeDef, OpDef, Port, Rule, Site};
use crate::numeric::DType;
use crate::prelude::*;
use core::f64::consts::TAU;
use libm::{cos, expm1, floor, log1p};

const SIZE: &[Port] = &[Port::sizing("size")];
const ATTRIBUTES: &[AttributeDef] = &[
    AttributeDef::int("output_datatype", "1"),
    AttributeDef::int("periodic", "1"),
    AttributeDef::float("alpha", "0.54"),
    AttributeDef::float("beta", "0.46"),
];
const HAMMING: OpDef =
    OpDef::new("HammingWindow", &[29], SIZE, hamming, "alpha, less beta times a turn of a cosine.");
/// The frequency at which the mel scale turns from linear to logarithmic.
const MEL_KNEE_HERTZ: f64 = 700.0;

pub const OPS: &[OpDef] = &[
    OpDef::new(
        "HannWindow",
        &[17],
        SIZE,
        |site| window(site, [0.5, 0.5, 0.0]),
        "A raised cosine, from 0 to 1 and back.",
    )
    .with(ATTRIBUTES.split_at(2).0),
    OpDef::new(
        "BlackmanWindow",
        &[17],
        SIZE,
        |site| window(site, [0.42, 0.5, 0.08]),
        "A window of two cosines.",
    )
    .with(ATTRIBUTES.split_at(2).0),
    HAMMING.with(ATTRIBUTES),
    HAMMING.revised(&[17], SIZE).with(ATTRIBUTES.split_at(2).0),
    OpDef::new(
        "MelWeightMatrix",
        &[17],
        &[
            Port::sizing("num_mel_bins"),
            Port::sizing("dft_length"),
            Port::sizing("sample_rate"),
            Port::sizing("lower_edge_hertz"),
            Port::sizing("upper_edge_hertz"),
        ],
        mel,
        "Triangular filters that take a spectrum to the mel scale.",
    )
    .with(ATTRIBUTES.split_at(1).0),
];

fn result_dtype(site: &mut Site) -> Rule<DType> {
    let dtype = named_dtype(site, "output_datatype")?.unwrap_or(DType::F32);
    site.result_dtype = Some(dtype);
    Ok(dtype)
}

fn hamming(site: &mut Site) -> Rule {
    let alpha = site.float("alpha").map_or(25.0 / 46.0, f64::from);
    let beta = site.float("beta").map_or(21.0 / 46.0, f64::from);
    window(site, [alpha, beta, 0.0])
}

/// `level`, less `first` times one turn of a cosine, plus `second` times two turns.
fn window(site: &mut Site, [level, first, second]: [f64; 3]) -> Rule {
    let dtype = result_dtype(site)?;
    let size = count_input(site, 0, 0)?;
    let period = size as f64 - f64::from(!site.flag("periodic"));
    inline(site, dtype, &[size.into()], &|e, _| {
        Ok(e.table(dtype, &[size], move |index| {
            let angle = TAU * index as f64 / period;
            level - first * cos(angle) + second * cos(2.0 * angle)
        }))
    })
}

fn mel(site: &mut Site) -> Rule {
    let dtype = result_dtype(site)?;
    let filters = count_input(site, 0, 0)?;
    let length = count_input(site, 1, 1)?;
    let rate = count_input(site, 2, 1)? as f64;
    let edges = [real_input(site, 3)?, real_input(site, 4)?];
    ensure!(
        0.0 <= edges[0] && edges[0] <= edges[1] && edges[1] <= rate / 2.0,
        "its edges are {edges:?}, but must rise from 0 to at most half the rate of {rate}"
    );
    let [low, high] = edges.map(|hertz| log1p(hertz / MEL_KNEE_HERTZ));
    // The bin of a corner. Each filter rises from one to the next, and falls to the third.
    let corner = move |index: usize| {
        let hertz =
            MEL_KNEE_HERTZ * expm1(low + (high - low) * index as f64 / (filters + 2) as f64);
        floor((length + 1) as f64 * hertz / rate)
    };
    let shape = [length / 2 + 1, filters];
    inline(site, dtype, &as_dims(&shape), &|e, _| {
        Ok(e.table(dtype, &shape, move |at| {
            let [start, peak, end] = [0, 1, 2].map(|step| corner(at % filters + step));
            match (at / filters) as f64 {
                bin if bin == peak => 1.0,
                bin if bin <= start || bin >= end => 0.0,
                bin if bin < peak => (bin - start) / (peak - start),
                bin => (end - bin) / (end - peak),
            }
        }))
    })
}
