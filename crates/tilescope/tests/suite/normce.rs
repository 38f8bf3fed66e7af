//! NormCE's three strategies, at random shapes and tile counts.

use proptest::prelude::*;
use tilescope::report::Detail;
use tilescope::{Inputs, Options, Report};
use tilescope_core::numeric::{DType, Generator, Overflow, TensorType};
use tilescope_core::session::Reference;
use tilescope_core::tiles::Target;

fn model(rows: usize, width: usize, transposed: bool, attributes: &str) -> String {
    let (shape, op) =
        if transposed { ([width, rows], "Transpose") } else { ([rows, width], "Identity") };
    format!(
        "g (float16{shape:?} x, float16[{width}] scale, float16[{width}] bias) => (y) {{ t = {op} (x)
           y = ai.graphcore.NormCE <num_groups = {rows}, stable_algo = 0{attributes}> (t, scale, bias) }}"
    )
}

fn report(text: &str, options: Options) -> Report {
    Report::new(&crate::plan(text, options, &Inputs::new()).unwrap(), &Detail::default()).unwrap()
}

proptest! {
    #![proptest_config(crate::cases(150))]

    #[test]
    fn every_strategy_passes_the_checker_and_is_a_layer_norm(
        rows in prop_oneof![1..40_usize, Just(32_usize)],
        width in prop_oneof![4..40_usize, 142..150_usize].prop_map(|quarter| 4 * quarter),
        (tiles, ipus) in (prop_oneof![1..12_u32, 1..1500_u32], 1..4_u32),
        strategy in prop::sample::select(vec!["auto", "small_batch", "group_norm", "row_per_tile"]),
        (transposed, after_matmul) in (any::<bool>(), 0..2),
    ) {
        let text = model(rows, width, transposed, &format!(", strategy = \"{strategy}\", fwd_after_matmul = {after_matmul}"));
        let mut options = Options::default();
        options.target = Target::new("mk2", ipus, Some(tiles)).unwrap();
        let mut session = crate::plan(&text, options, &Inputs::new()).unwrap();
        let (values, got) = (session.bind(&Inputs::new()).unwrap(), session.run(&Inputs::new()).unwrap());
        let graph = &session.compiled().graph;
        let want = Reference::new(graph, &values).compute(graph, graph.outputs[0].1).unwrap();
        crate::assert_close(&got[0].1.reals(), &want.reals(), 4e-3, 1e-2, &text);
    }
}

#[test]
fn cycles_come_from_instruction_counts_with_upstreams_beside_them() {
    for (rows, ours, upstream) in [(6, 6150, 27_864), (1, 1740, 3592)] {
        let steps =
            report(&model(rows, 768, false, ", strategy = \"row_per_tile\""), crate::on_tiles(1))
                .steps;
        let step = steps.iter().find(|step| step.kind == "execute").unwrap();
        assert_eq!((step.compute_cycles, step.upstream_compute_cycles), (ours, Some(upstream)));
    }
}

#[test]
fn each_rearrangement_happens_when_it_should_and_says_why() {
    let plans = [
        (model(128, 768, false, ""), 1472, "deal rows", "The released op would remap"),
        (
            model(128, 768, false, ", fwd_after_matmul = 1"),
            1472,
            "remap after matmul",
            "in grains of 16",
        ),
        (model(128, 768, false, ", fwd_after_matmul = 1"), 4, "deal rows", "kept as it is"),
        (model(32, 64, true, ""), 16, "gather blocks", "transposed on their tiles"),
    ];
    for (text, tiles, first_step, reason) in plans {
        let report = report(&text, crate::on_tiles(tiles));
        assert_eq!(report.steps[0].name, first_step);
        assert!(
            report.decisions.iter().any(|decision| decision.reason.contains(reason)),
            "{:?}",
            report.decisions
        );
    }
}

#[test]
fn the_remap_deals_five_grains_to_1228_tiles_and_four_to_one() {
    let session = crate::plan(
        &model(128, 768, false, ", fwd_after_matmul = 1"),
        Options::default(),
        &Inputs::new(),
    )
    .unwrap();
    let remapped = session
        .compiled()
        .plan
        .variables
        .iter()
        .find(|variable| variable.name == "normCE/remapped")
        .unwrap();
    let grains: Vec<_> =
        remapped.mapping.intervals().iter().map(|interval| interval.range().len() / 16).collect();
    assert_eq!(grains, [vec![5; 1228], vec![4]].concat());
}

#[test]
fn overflow_follows_the_option() {
    let vector =
        |value| Generator::Constant(value).generate(TensorType::new(DType::F16, [8]), "", 0);
    let x = Generator::Range { start: 0.0, step: 1.0 }.generate(
        TensorType::new(DType::F16, [2, 8]),
        "",
        0,
    );
    let inputs = Inputs::from([
        ("x".into(), x),
        ("scale".into(), vector(60_000.0)),
        ("bias".into(), vector(0.0)),
    ]);
    let last = Overflow::ALL.map(|overflow| {
        let mut options = crate::on_tiles(2);
        options.overflow = overflow;
        crate::run(&model(2, 8, false, ""), options, &inputs)[0].1.get(15).to_string()
    });
    assert_eq!(last, ["NaN", "65504.0", "inf"]);
}
