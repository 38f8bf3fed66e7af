mod batches;
mod calibration;
mod cases;
mod choices;
mod codelets;
mod command;
mod decoding;
mod docs;
mod edits;
mod exports;
mod expressions;
mod formats;
mod gradients;
mod half;
mod images;
mod loops;
mod normce;
mod parallel;
mod passes;
mod precision;
mod promises;
mod random_graphs;
mod random_types;
mod searching;
mod shapes;
mod state;
mod stencils;
mod torchscript;
mod transformer;
#[cfg(target_os = "linux")]
mod weights;
mod windows;
#[cfg(unix)]
mod writing;

use proptest::test_runner::{Config, RngSeed};
use std::path::PathBuf;
use tilescope::numeric::{DType, TensorType};
use tilescope::{Inputs, Options, Refusal, Session, Source};
use tilescope_core::numeric::Array;
use tilescope_core::{ops, tiles};

/// Property tests are seeded, so that a failure repeats. `SEED=n` tries other cases.
fn cases(cases: u32) -> Config {
    let seed = std::env::var("SEED").map_or(1, |seed| seed.parse().unwrap());
    Config { cases, rng_seed: RngSeed::Fixed(seed), failure_persistence: None, ..Config::default() }
}

fn repository() -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../..")
}

fn on_tiles(tiles: u32) -> Options {
    let mut options = Options::default();
    options.target = tiles::Target::new("mk2", 1, Some(tiles)).unwrap();
    options
}

/// Plans a text, and holds the plan to the checker.
fn plan(text: &str, options: Options, inputs: &Inputs) -> Result<Session, Refusal> {
    let session = Session::new(Source::from_text(text)?.model, ops::registry(), options, inputs)?;
    tiles::check(&session.compiled().plan).unwrap_or_else(|fault| panic!("{fault} in\n{text}"));
    Ok(session)
}

fn run(text: &str, options: Options, inputs: &Inputs) -> Vec<(String, Array)> {
    plan(text, options, inputs)
        .and_then(|mut session| session.run(inputs))
        .unwrap_or_else(|refusal| panic!("{refusal} in\n{text}"))
}

/// From settings as JavaScript gives them.
fn options(settings: serde_json::Value) -> Options {
    serde_json::from_value::<tilescope::Settings>(settings).unwrap().options().unwrap()
}

/// As JSON, of a plan that has passed the checker.
fn report_of(text: &str, settings: serde_json::Value) -> serde_json::Value {
    let session =
        plan(text, options(settings), &Inputs::new()).unwrap_or_else(|refusal| panic!("{refusal}"));
    serde_json::to_value(tilescope::Report::new(&session, &Default::default()).unwrap()).unwrap()
}

fn partly_random(mut options: Options) -> Options {
    options.random_inputs = true;
    options
}

fn array(dtype: DType, shape: &[usize], values: &[f64]) -> Array {
    Array::from_numbers(TensorType::new(dtype, shape), values.iter().copied())
}

fn inputs<const N: usize>(values: [(&str, Array); N]) -> Inputs {
    values.map(|(name, values)| (name.into(), values)).into()
}

/// All that is said against a text that cannot be planned.
fn refusal(text: &str, options: Options, inputs: &Inputs) -> String {
    plan(text, options, inputs).err().unwrap_or_else(|| panic!("accepted: {text}")).to_string()
}

#[track_caller]
fn assert_close(got: &[f64], want: &[f64], relative: f64, absolute: f64, context: &str) {
    assert_eq!(got.len(), want.len(), "{context}");
    for (index, (got, want)) in got.iter().zip(want).enumerate() {
        let is_close = got == want
            || (got.is_nan() && want.is_nan())
            || (got - want).abs() <= absolute + relative * want.abs();
        assert!(is_close, "element {index} is {got}, not {want}: {context}");
    }
}
