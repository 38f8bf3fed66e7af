//! State outlives a run, and weights of a few bits stay packed.

use crate::{array, inputs, on_tiles, plan, refusal};
use tilescope::numeric::DType;
use tilescope::{Inputs, Session};
use tilescope_core::diagnostic::joined;

fn cache_model(attributes: &str) -> String {
    format!(
        "g (int32[1] step, float[2, 1] x, int64 pick) => (y, z) {{
            kept = ai.graphcore.KVCache <max_len = 3, sequence_axis = 1 {attributes}> (step, x)
            y = Neg (kept)
            z = Gather (y, pick)
        }}"
    )
}

fn step(session: &mut Session, step: f64, x: [f64; 2], pick: f64) -> Option<Vec<f64>> {
    let given = inputs([
        ("step", array(DType::I32, &[1], &[step])),
        ("x", array(DType::F32, &[2, 1], &x)),
        ("pick", array(DType::I64, &[], &[pick])),
    ]);
    Some(session.run(&given).ok()?[0].1.reals().iter().map(|y| -y).collect())
}

#[test]
fn a_cache_keeps_the_newest_entries_until_step_zero() {
    for (tiles, half) in [(1, false), (4, false), (4, true)] {
        let mut options = on_tiles(tiles);
        options.half = half;
        let mut session = plan(&cache_model(""), options, &Inputs::new()).unwrap();
        let runs = [
            (0.0, [1.0, 5.0], [1.0, 0.0, 0.0, 5.0, 0.0, 0.0]),
            (1.0, [2.0, 6.0], [2.0, 1.0, 0.0, 6.0, 5.0, 0.0]),
            (2.0, [3.0, 7.0], [3.0, 2.0, 1.0, 7.0, 6.0, 5.0]),
            (3.0, [4.0, 8.0], [4.0, 3.0, 2.0, 8.0, 7.0, 6.0]),
            (0.0, [9.0, 9.0], [9.0, 0.0, 0.0, 9.0, 0.0, 0.0]),
        ];
        for (number, x, want) in runs {
            assert_eq!(step(&mut session, number, x, 0.0).unwrap(), want);
        }
    }
}

#[test]
fn a_run_that_fails_leaves_the_state_as_it_was() {
    let mut session = plan(&cache_model(""), on_tiles(2), &Inputs::new()).unwrap();
    step(&mut session, 0.0, [1.0, 5.0], 0.0).unwrap();
    assert_eq!(step(&mut session, 1.0, [2.0, 6.0], 99.0), None);
    assert_eq!(step(&mut session, 1.0, [3.0, 7.0], 0.0).unwrap(), [3.0, 1.0, 0.0, 7.0, 5.0, 0.0]);
}

#[test]
fn an_fp8_cache_holds_half_of_each_value_in_a_byte() {
    let mut session = plan(&cache_model(", fp8 = 1"), on_tiles(2), &Inputs::new()).unwrap();
    step(&mut session, 0.0, [1.07, 450.0], 0.0).unwrap();
    let kept = step(&mut session, 1.0, [2.0, 6.0], 0.0).unwrap();
    assert_eq!(kept, [2.0, 1.125, 0.0, 6.0, 448.0, 0.0]);
}

#[test]
fn four_bit_weights_take_half_a_byte_each() {
    let weights = 16 * 64;
    let text = format!(
        "g (float16[1, 64] x) => (y) <uint8[16, 2, 16] b = {{{}}}, float16[32] scales = {{{}}}> {{
            y = com.microsoft.MatMulNBits <K = 64, N = 16, block_size = 32> (x, b, scales)
        }}",
        joined((0..weights / 2).map(|byte| byte % 251), ", "),
        joined([0; 32], ", "),
    );
    let session = plan(&text, on_tiles(8), &Inputs::new()).unwrap();
    let resident = session.compiled().plan.variables.iter().filter(|own| own.is_resident());
    let bytes: u64 = resident.map(|variable| variable.bytes()).sum();
    assert!((weights / 2..weights * 5 / 8).contains(&bytes), "{bytes}");
}

#[test]
fn a_misused_op_is_refused_with_its_cause() {
    let faults = [
        ("ai.graphcore.KVCache <max_len = 4, step_len = 3> (i, x)", "`step_len` says"),
        ("ai.graphcore.KVCache <max_len = 2000000000, step_len = 2> (i, x)", "must be from 1 to"),
        ("ai.graphcore.SoftmaxV3 (x)", "must be the last"),
        ("ai.graphcore.DynamicSlice <axes = [1], sizes = [9]> (x, i)", "does not fit axis 1"),
        ("ai.graphcore.Int4ToHalf (x, x, x)", "must be int8"),
        ("com.microsoft.MatMulNBits <K = 8, N = 1, block_size = 16> (x, b, x)", "8 elements"),
        (
            "com.microsoft.MatMulNBits <K = 8, N = 1, block_size = 16, bits = 3> (x, b, x)",
            "2, 4 or 8",
        ),
        ("com.microsoft.MultiHeadAttention <num_heads = 3> (x, x, x)", "3 does not divide"),
        (
            r#"com.microsoft.GroupQueryAttention <num_heads = 3, kv_num_heads = 2> (x, x, x, "", "", i, i)"#,
            "2 does not divide",
        ),
    ];
    for (node, words) in faults {
        let text = format!(
            "g (float[2, 3, 8] x, uint8[4] b) => (y) <int32[1] i = {{3}}> {{ y = {node} }}"
        );
        let said = refusal(&text, on_tiles(2), &Inputs::new());
        assert!(said.contains(words), "{node}: {said}");
    }
}
