//! The host runs neighbouring vertices by one call. That must give what a call for each vertex does.

use proptest::prelude::*;
use tilescope::numeric::{DType, Overflow};
use tilescope::{Inputs, Options, Source};
use tilescope_core::ops;
use tilescope_core::session::{Compiled, input_values, rewrite};

/// The outputs' bits, and the warnings with their tiles. Gives how many of those there are.
pub fn assert_as_unbatched(text: &str, options: &Options, inputs: &Inputs) -> usize {
    let model: std::sync::Arc<tilescope_core::graph::model::Model> =
        Source::from_text(text).unwrap().model.into();
    let graph = rewrite(&model, &ops::registry(), options, inputs).unwrap().0;
    let mut compiled = Compiled::new(graph, options).unwrap();
    let values = input_values(&compiled.graph, inputs, options.overflow).unwrap();
    let [batched, unbatched] = [false, true].map(|is_unbatched| {
        let mut run = compiled.start(&values, options).unwrap();
        if is_unbatched {
            run.forbid_batches();
        }
        (run.finish().map_err(|fault| fault.to_string()), run.tally().clone())
    });
    assert!(batched.0 == unbatched.0, "the outputs differ in {text}");
    assert_eq!(batched.1, unbatched.1, "{text}");
    unbatched.1.log.mishaps.len()
}

/// Numbers that round differently in each order of addition, with an odd one at some place.
fn values(dtype: DType, shape: &[usize], odd: Option<(prop::sample::Index, f64)>) -> crate::Array {
    let count = shape.iter().product();
    let mut values: Vec<_> = (0..count).map(|at| (at as f64 * 0.7 + count as f64).sin()).collect();
    if let Some((place, value)) = odd {
        values[place.index(count)] = value;
    }
    crate::array(dtype, shape, &values)
}

fn oddities() -> impl Strategy<Value = Option<(prop::sample::Index, f64)>> {
    let odd = prop::sample::select(&[f64::NAN, f64::NEG_INFINITY, 6e4, 3e38, -0.0][..]);
    prop::option::of((any::<prop::sample::Index>(), odd))
}

fn machines() -> impl Strategy<Value = (DType, Options)> {
    let tiles = prop::sample::select(&[7, 40, 300][..]);
    let overflow = prop::sample::select(&[Overflow::Nan, Overflow::Saturate][..]);
    (prop::sample::select(&[DType::F32, DType::F16][..]), tiles, overflow).prop_map(
        |(dtype, tiles, overflow)| {
            let mut options = crate::on_tiles(tiles);
            options.overflow = overflow;
            (dtype, options)
        },
    )
}

proptest! {
    #![proptest_config(crate::cases(120))]

    #[test]
    fn products_and_what_follows_them(
        (dtype, options) in machines(),
        (m, k, n) in (prop_oneof![Just(1), 2..20_usize], 1..200_usize, 1..300_usize),
        odd in [oddities(), oddities()],
    ) {
        let text = format!(
            "g ({dtype}[{m}, {k}] a, {dtype}[{k}, {n}] b, {dtype}[{n}] c, {dtype}[1] s) => (p, y) {{
               t = MatMul (a, b) u = Add (t, c) p = Gelu (u) q = Mul (p, p) r = Div (q, s) y = Sqrt (r) }}"
        );
        let inputs = crate::inputs([
            ("a", values(dtype, &[m, k], odd[0])),
            ("b", values(dtype, &[k, n], odd[1])),
            ("c", values(dtype, &[n], None)),
            ("s", values(dtype, &[1], None)),
        ]);
        assert_as_unbatched(&text, &options, &inputs);
    }

    #[test]
    fn normce((_, options) in machines(), rows in 8..90_usize, quarter in 1..30_usize, odd in [oddities(), oddities()]) {
        let width = 4 * quarter;
        let text = format!(
            "g (float16[{rows}, {width}] x, float16[{width}] s, float16[{width}] b) => (y) {{
               y = ai.graphcore.NormCE <num_groups = {rows}, stable_algo = 0> (x, s, b) }}"
        );
        let inputs = crate::inputs([
            ("x", values(DType::F16, &[rows, width], odd[0])),
            ("s", values(DType::F16, &[width], odd[1])),
            ("b", values(DType::F16, &[width], None)),
        ]);
        assert_as_unbatched(&text, &options, &inputs);
    }
}

/// Large enough for threads, and written in place, so a batch must be undone.
#[test]
fn two_kinds_of_mishap_in_one_batch_are_both_told() {
    let mut x = vec![0.5; 90_000];
    x[50_000] = -1.0;
    x[50_400] = 1e30;
    let text = "g (float[90000] x) => (y) <float p = {1.5}> { y = Pow (x, p) }";
    let inputs = crate::inputs([("x", crate::array(DType::F32, &[x.len()], &x))]);
    assert_eq!(assert_as_unbatched(text, &crate::on_tiles(1472), &inputs), 2);
}
