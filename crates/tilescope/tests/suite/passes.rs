//! What each pass does, as the report shows it.

use tilescope::report::Detail;
use tilescope::{Inputs, Options, Report};
use tilescope_core::numeric::{Array, DType, TensorType};

fn report(text: &str, options: Options) -> Report {
    Report::new(&crate::plan(text, options, &Inputs::new()).unwrap(), &Detail::default()).unwrap()
}

fn op_types(report: &Report) -> String {
    report.ops.iter().map(|op| op.op_type.as_str()).collect::<Vec<_>>().join(" ")
}

#[test]
fn in_placing_keeps_or_refuses_each_proposal_with_a_reason() {
    let bodies = [
        (
            "a = Neg(x) b = Relu(z) y = Concat<axis=0>(a, b)",
            "NegInplace ReluInplace ConcatInplace",
            "It is a view",
        ),
        ("c = Concat<axis=0>(x, x, x) y = Relu(c)", "Concat ReluInplace", "occur more than once"),
        ("y = Mul(x, x)", "Mul", "also reads those elements"),
        ("y = Add(k, x)", "AddInplace", "`k` is a constant"),
        ("a = Neg(x) y = Less(a, x)", "Neg Less", "makes a cycle"),
        (
            "a = Neg(x) b = ReduceSum(x) y = Add(a, b)",
            "ReduceSum NegInplace AddInplace",
            "It overwrites `x`",
        ),
        (
            "p, q = Split<num_outputs=2>(x) a = Neg(p) b = Relu(q) y = Less(a, b)",
            "SliceInplace SliceInplace NegInplace ReluInplace Less",
            "one Slice",
        ),
        ("y = Concat<axis=0>(x)", "IdentityInplace", "It is a view"),
        (
            "c = Concat<axis=0>(k, k) unused = Neg(z) m = ReduceMax(c) y = Less(x, m)",
            "Less",
            "No output depends on `unused`",
        ),
    ];
    for (body, ops, reason) in bodies {
        let report = report(
            &format!(
                "g (float[4] x, float[4] z) => (y) <float[4] k = {{1, 2, 3, 4}}> {{ {body} }}"
            ),
            crate::on_tiles(2),
        );
        assert_eq!(op_types(&report), ops, "{body}");
        assert!(
            report.decisions.iter().any(|decision| decision.reason.contains(reason)),
            "{body}: {:?}",
            report.decisions
        );
    }
}

#[test]
fn concat_in_place_costs_no_step_and_no_memory() {
    let text = "g (float[8, 32] a, float[8, 32] b) => (y) { y = Concat <axis = 1> (a, b) }";
    let [view, copy] = [true, false].map(|in_place| {
        let mut options = crate::on_tiles(4);
        options.in_place = in_place;
        let report = report(text, options);
        (report.steps.len(), report.memory.unwrap().peak_bytes_per_tile)
    });
    assert_eq!((view, copy), ((0, vec![512; 4]), (1, vec![1024; 4])));
}

#[test]
fn equal_ops_share_one_plan_and_their_code_counts_once() {
    let chain = |count: usize| {
        let body: String = (0..count)
            .map(|i| format!("c{i} = Concat <axis = {}> (a, b) ", [1, -1][i % 2]))
            .collect();
        let outputs: Vec<_> = (0..count).map(|i| format!("c{i}")).collect();
        let mut options = crate::on_tiles(4);
        options.in_place = false;
        report(
            &format!("g (float[8, 32] a, float[8, 32] b) => ({}) {{ {body} }}", outputs.join(", ")),
            options,
        )
    };
    let (one, many) = (chain(1), chain(3));
    assert_eq!(
        many.steps.iter().map(|step| step.same_as).collect::<Vec<_>>(),
        [None, Some(0), Some(0)]
    );
    assert_eq!(
        one.memory.unwrap().estimated_overhead_bytes_per_tile,
        many.memory.unwrap().estimated_overhead_bytes_per_tile
    );
}

#[test]
fn a_wanted_layout_passes_back_through_concat_and_remap() {
    let exchanged = |inputs: &str, body: &str| {
        let report = report(
            &format!("g ({inputs}, float[64, 4] w) => (y) {{ {body} y = MatMul (c, w) }}"),
            crate::on_tiles(16),
        );
        report
            .steps
            .iter()
            .filter(|step| step.op == "y")
            .map(|step| step.exchanged_bytes)
            .sum::<u64>()
    };
    let direct = exchanged("float[256, 64] c", "");
    assert_eq!(
        exchanged("float[64, 64] a, float[192, 64] b", "c = Concat <axis = 0> (a, b)"),
        direct
    );
    assert_eq!(
        exchanged(
            "float[64, 256] a",
            "n = Neg (a) t = Transpose (n) c = ai.graphcore.TensorRemap <remap_type = 0> (t)"
        ),
        direct
    );
    assert!(exchanged("float[64, 256] a", "n = Neg (a) c = Transpose (n)") > 2 * direct);
}

#[test]
fn shards_keep_the_values_and_lower_the_peak() {
    let text = "g (float[B, 16] x, float[16, 256] w, float[256, 4] v, float[4] gain) => (y) <int64[3] s = {64, 8, 32}> {
        h = MatMul (x, w) a = Tanh (h) r = Reshape (a, s) p = Softmax (r) f = Flatten (p) o = MatMul (f, v) y = LayerNormalization (o, gain) }";
    let [(whole, whole_peak), (sharded, sharded_peak)] = [1, 4].map(|shards| {
        let mut options = crate::on_tiles(8);
        (options.shards, options.gradients) = (shards, true);
        options.dims.insert("B".into(), 64);
        let memory = report(text, options.clone()).memory.unwrap();
        (
            crate::run(text, options, &Inputs::new()),
            (memory.peak_temporary_bytes, memory.peak_bytes_per_tile.into_iter().max().unwrap()),
        )
    });
    assert_eq!(whole.len(), 5);
    whole
        .iter()
        .zip(&sharded)
        .for_each(|(a, b)| crate::assert_close(&b.1.reals(), &a.1.reals(), 1e-3, 1e-3, &a.0));
    assert!(
        2 * sharded_peak.0 < whole_peak.0 && sharded_peak.1 < whole_peak.1,
        "{sharded_peak:?} against {whole_peak:?}"
    );
}

#[test]
fn empty_tensors_can_be_sharded() {
    let text = "g (float[N, 6] x, float[N, 0] e) => (y, z) <int64[2] sizes = {0, 6}> {
        c = Concat <axis = 1> (e, x) z, y = Split <axis = 1> (c, sizes) }";
    let [whole, sharded] = [1, 2].map(|shards| {
        let mut options = crate::on_tiles(2);
        (options.shards, options.dims) = (shards, [("N".into(), 4)].into());
        crate::run(text, options, &Inputs::new())
    });
    assert_eq!(whole, sharded);
}

#[test]
fn an_empty_operand_is_cut_with_the_batch_whichever_input_leads() {
    for declared in ["float[4, 3] x, float[4, 0] e", "float[4, 0] e, float[4, 3] x"] {
        let text = format!("g ({declared}) => (y) {{ c = Concat <axis = 1> (e, x) y = Neg (c) }}");
        let [whole, sharded] = [1, 2].map(|shards| {
            let mut options = crate::on_tiles(2);
            options.shards = shards;
            crate::run(&text, options, &Inputs::new())
        });
        assert_eq!(whole, sharded);
    }
}

#[test]
fn an_op_that_mixes_samples_cannot_be_sharded() {
    let bodies = [
        ("y = ReduceMean (x)", "ReduceMean `y`"),
        ("y = Concat <axis = 0> (x, x)", "Concat `y`"),
        ("t = Transpose (x) y = MatMul (x, t)", "MatMul `y`"),
        ("t = Transpose (x) y = Add (x, t)", "Add `y`"),
        ("p = Constant <value_ints = [2, 0, 2, 0]> () y = Pad <mode = \"edge\"> (x, p)", "Pad `y`"),
        ("i = Constant <value_ints = [1, 0, 3, 2]> () y = Gather (x, i)", "Gather `y`"),
    ];
    for (body, op) in bodies {
        let mut options = crate::on_tiles(2);
        options.shards = 2;
        let refusal =
            crate::plan(&format!("g (float[4, 4] x) => (y) {{ {body} }}"), options, &Inputs::new())
                .err()
                .unwrap();
        assert!(
            refusal.to_string().starts_with(&format!("{op}: it cannot be sharded")),
            "{refusal}"
        );
    }
}

#[test]
fn long_graphs_need_no_deep_stack() {
    let body: String = (0..6000)
        .map(|i| format!("v{} = {} (v{i})\n", i + 1, ["Neg", "Transpose", "Identity"][i % 3]))
        .collect();
    let mut options = crate::on_tiles(2);
    options.gradients = true;
    let outputs =
        crate::run(&format!("g (float[2, 3] v0) => (v6000) {{ {body} }}"), options, &Inputs::new());
    assert_eq!(outputs[1].1.reals(), [1.0; 6]);
}

#[test]
fn faults_at_run_time_name_the_op_and_the_value() {
    let inputs = Inputs::from([(
        "i".into(),
        Array::from_numbers(TensorType::new(DType::I32, []), [40_i64]),
    )]);
    let bodies = [
        ("y = Gather (x, i)", "Gather `y`: index 40 is out of range for an axis of length 4"),
        ("z = Sub (i, i) y = Div (i, z)", "Div `y`: integer division by zero"),
        (
            "y = ai.graphcore.Pow2ScaleThenCast <to = \"FLOAT8_143\"> (x, i)",
            "Pow2ScaleThenCast `y`: the log2 scale is 40, but must lie in [-32, 31]",
        ),
    ];
    for (body, message) in bodies {
        let mut session = crate::plan(
            &format!("g (float[4] x, int32 i) => (y) {{ {body} }}"),
            crate::partly_random(crate::on_tiles(2)),
            &inputs,
        )
        .unwrap();
        assert_eq!(session.run(&inputs).unwrap_err().to_string(), message);
    }
}
