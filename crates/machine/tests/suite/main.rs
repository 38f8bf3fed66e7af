mod checker;
mod engine;
mod flow;
mod kernels;
mod library;
mod views;

use proptest::test_runner::{Config, RngSeed};

/// Property tests are seeded, so that a failure repeats. `SEED=n` tries other cases.
fn cases(cases: u32) -> Config {
    let seed = std::env::var("SEED").map_or(1, |seed| seed.parse().unwrap());
    Config { cases, rng_seed: RngSeed::Fixed(seed), failure_persistence: None, ..Config::default() }
}

fn builder(tiles: u32) -> tilescope_machine::tiles::Builder {
    tilescope_machine::tiles::Builder::new(
        tilescope_machine::tiles::Target::new("mk2", 1, Some(tiles)).unwrap(),
    )
}

/// Checks a program, runs it, and returns one view's values.
fn run(
    builder: tilescope_machine::tiles::Builder,
    output: tilescope_machine::tiles::View,
) -> Vec<f64> {
    use tilescope_machine::tiles::{Plan, Prepared, Run, check};
    let plan = Plan::new(builder, vec![output]);
    check(&plan).unwrap();
    let constants = Prepared::new(&plan).unwrap();
    Run::new(plan.into(), &constants, &[], Default::default()).finish().unwrap()[0].reals()
}
