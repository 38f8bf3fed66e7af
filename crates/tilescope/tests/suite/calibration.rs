//! Our cycles against PopLibs' own estimates. `cargo test calibration -- --nocapture` prints the error.

use tilescope::{Inputs, Options, Report, Session, Source};
use tilescope_core::ops;
use tilescope_core::tiles::Target;

fn factor(row: &str) -> f64 {
    let [op, a, b, axes, target, tiles, cycles] = row.split(',').collect::<Vec<_>>()[..] else {
        panic!("{row}")
    };
    let (a, b, axes) = (a.replace('x', ","), b.replace('x', ","), axes.replace(' ', ","));
    let text = match (a.split_once(','), b.split_once(',')) {
        (Some((m, _)), Some((_, n))) => format!(
            "g (float16[{a}] a, float16[{b}] b, float16[{m}, {n}] c) => (y) {{ y = Gemm (a, b, c) }}"
        ),
        _ => format!(
            "g (float16[{a}] a) => (y) {{ axes = Constant <value_ints = [{axes}]> () y = {op} <keepdims = 0> (a, axes) }}"
        ),
    };
    let mut options = Options::default();
    options.target = Target::new(target, 1, tiles.parse().ok()).unwrap();
    let session = Session::new(
        Source::from_text(&text).unwrap().model,
        ops::registry(),
        options,
        &Inputs::new(),
    )
    .unwrap();
    let ours = Report::new(&session, &Default::default()).unwrap().cycles.unwrap().total;
    let ratio = ours as f64 / cycles.parse::<f64>().unwrap();
    ratio.max(1.0 / ratio)
}

#[test]
fn cycles_are_near_those_of_poplibs() {
    let table = std::fs::read_to_string(crate::repository().join("tests/cases/poplibs_cycles.csv"))
        .unwrap();
    for kind in ["Gemm", "Reduce", ""] {
        let mut factors: Vec<_> =
            table.lines().skip(1).filter(|row| row.starts_with(kind)).map(factor).collect();
        factors.sort_by(f64::total_cmp);
        let (median, worst) = (factors[factors.len() / 2], factors[factors.len() - 1]);
        println!("{kind:6} {} rows: median factor {median:.2}, worst {worst:.2}", factors.len());
        assert!(median <= 1.25 && worst <= 2.0, "{kind}: {factors:?}");
    }
}
