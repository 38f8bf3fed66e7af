//! Pipelines, replicas and tensor parallelism give the values of one IPU, and the times that they should.

use crate::{array, assert_close, inputs, options, plan, refusal, report_of, run};
use serde_json::{Value, json};
use tilescope::gallery::{Architecture, Sizes};
use tilescope::numeric::DType;
use tilescope::{Inputs, Options};
use tilescope_core::tiles::Timeline;

const NET: &str = "g (float[N, 16] x, float[16, 32] w1, float[32] b, float[32, 16] w2, float[16] g, float[16, 32] w3, float[32, 8] w4) => (y) {
  h = Gemm (x, w1, b) a = Tanh (h) o = MatMul (a, w2) r = Add (o, x) n = LayerNormalization (r, g)
  p = MatMul (n, w3) q = Relu (p) y = MatMul (q, w4) }";

/// Layers that are all alike, each of which takes far longer than its result does to cross a link.
fn chain(layers: usize) -> String {
    let weights: String = (0..layers).map(|layer| format!(", float[96, 96] w{layer}")).collect();
    let layer =
        |layer| format!("h{layer} = MatMul (x{layer}, w{layer}) x{} = Tanh (h{layer}) ", layer + 1);
    format!(
        "g (float[N, 96] x0{weights}) => (x{layers}) {{ {} }}",
        (0..layers).map(layer).collect::<String>()
    )
}

fn merged(mut base: Value, more: &Value) -> Value {
    base.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    base
}

#[track_caller]
pub fn assert_same_values(text: &str, one: Options, many: Options) {
    let context = format!("{many:?} on {text}");
    let want = run(text, one, &Inputs::new());
    let got = run(text, many, &Inputs::new());
    assert_eq!(got.len(), want.len());
    for ((name, got), (own_name, want)) in got.iter().zip(&want) {
        assert_eq!((name, got.ty()), (own_name, want.ty()), "{context}");
        let largest = want.reals().into_iter().fold(0.0, |most, x| x.abs().max(most));
        assert_close(&got.reals(), &want.reals(), 0.0, 2e-3 * largest + 1e-5, &context);
    }
}

/// Each with the size of one micro-batch of a batch of 8.
fn ways() -> [(usize, Value); 8] {
    [
        (8, json!({"ipus": 4, "replicas": 4})),
        (8, json!({"ipus": 4, "replicas": 2})),
        (8, json!({"ipus": 2, "tensorParallel": 2, "noInplace": true})),
        (8, json!({"ipus": 4, "tensorParallel": 4, "shards": 2})),
        (8, json!({"ipus": 3, "tensorParallel": 3})),
        (2, json!({"ipus": 3, "pipeline": 4})),
        (2, json!({"ipus": 3, "pipeline": 4, "recompute": true})),
        (
            4,
            json!({"ipus": 8, "pipeline": 2, "replicas": 2, "tensorParallel": 2, "recompute": true}),
        ),
    ]
}

#[test]
fn every_way_gives_the_values_and_gradients_of_one_ipu() {
    for base in [
        json!({"tiles": 4}),
        json!({"tiles": 4, "grad": true}),
        json!({"tiles": 4, "weights": ["w?", "b"]}),
    ] {
        for (batch, way) in ways() {
            let one = merged(base.clone(), &json!({"dims": {"N": 8}}));
            let many = merged(merged(base.clone(), &way), &json!({"dims": {"N": batch}}));
            assert_same_values(NET, options(one), options(many));
        }
    }
}

#[test]
fn an_encoder_and_a_decoder_are_cut_by_heads_with_two_sums_a_layer() {
    for name in ["BERT-base", "Llama 2 7B"] {
        let sizes = Sizes { layers: 2, width: 8, heads: 2, batch: 2, length: 4 };
        let project = Architecture::named(name).unwrap().project(sizes).unwrap();
        let one = json!({"tiles": 4, "weights": project.settings.weights, "dims": {"batch": 2}});
        let many = merged(one.clone(), &json!({"ipus": 4, "tensorParallel": 2, "replicas": 2}));
        assert_same_values(&project.text, options(one), options(many.clone()));
        let report = report_of(&project.text, many);
        let count =
            |kind| report["ops"].as_array().unwrap().iter().filter(|op| op["type"] == kind).count();
        // For each replica. The one gather is of the embedding.
        assert_eq!([count("AllReduce"), count("AllGather")], [2 * 4, 2], "{name}");
    }
}

#[test]
fn an_op_that_mixes_the_batch_is_given_all_of_it() {
    let text = "g (float[8, 6] x, float[6, 4] w) => (y, m) { h = MatMul (x, w) m = ReduceMean <keepdims = 0> (h) y = Softmax <axis = 0> (h) }";
    let many = json!({"tiles": 2, "ipus": 4, "replicas": 4, "grad": true});
    assert_same_values(text, options(json!({"tiles": 2, "grad": true})), options(many));
}

#[test]
fn an_all_reduce_is_a_ring() {
    let report = report_of(
        NET,
        json!({"tiles": 4, "ipus": 4, "replicas": 4, "grad": true, "dims": {"N": 8}}),
    );
    let ring =
        report["ops"].as_array().unwrap().iter().find(|op| op["outputs"][0] == "grad:w1").unwrap();
    let is_crossing = |step: &&Value| {
        step["op"] == ring["name"] && step["name"].as_str().unwrap().contains(" of 3")
    };
    let steps: Vec<_> = report["steps"].as_array().unwrap().iter().filter(is_crossing).collect();
    assert_eq!(steps.len(), 6);
    // Each of four ranks sends a quarter.
    assert!(
        steps
            .iter()
            .all(|step| step["exchanged_bytes"] == 16 * 32 * 4
                && step["ipus"] == json!([0, 1, 2, 3]))
    );
}

#[test]
fn ipus_at_work_together_are_faster_and_those_that_take_turns_say_so() {
    let text = chain(8);
    let rates = |way: Value| {
        report_of(&text, merged(json!({"tiles": 2, "dims": {"N": 32}}), &way))["rates"].clone()
    };
    let rate = |rates: &Value| rates["samples_per_second"].as_f64().unwrap();
    let one = rates(json!({}));
    let turns = rates(json!({"ipus": 4}));
    assert!(
        one["note"].is_null()
            && turns["note"].as_str().unwrap().contains("take turns")
            && rate(&turns) < rate(&one)
    );
    let piped = rates(json!({"ipus": 4, "pipeline": 13}));
    // Thirteen micro-batches take sixteen rounds.
    assert_close(&[rate(&piped) / rate(&one)], &[4.0 * 13.0 / 16.0], 0.1, 0.0, "a pipeline");
    assert_close(
        &[piped["latency_seconds"].as_f64().unwrap()],
        &[one["latency_seconds"].as_f64().unwrap()],
        0.15,
        0.0,
        "its latency",
    );
    let copies = rates(json!({"ipus": 4, "replicas": 4, "dims": {"N": 128}}));
    assert_close(&[rate(&copies) / rate(&one)], &[4.0], 0.01, 0.0, "replicas");
}

#[test]
fn a_pipelines_lanes_fill_and_drain() {
    let settings = json!({"tiles": 2, "ipus": 2, "pipeline": 3, "grad": true, "dims": {"N": 4}});
    let session = plan(&chain(2), options(settings), &Inputs::new()).unwrap();
    let tally = session.tally();
    let timeline = Timeline::new(&session.compiled().plan, &tally);
    let lane = |ipu| timeline.slots().filter(|slot| slot.ipu == ipu).collect::<Vec<_>>();
    let work = |ipu| lane(ipu).iter().filter_map(|slot| slot.work).collect::<Vec<_>>();
    assert_eq!(work(0), [(0, 0), (0, 1), (0, 2), (2, 0), (2, 1), (2, 2)]);
    assert_eq!(work(1), [(1, 0), (1, 1), (1, 2)]);
    for lane in [lane(0), lane(1)] {
        assert!(lane.is_sorted_by(|a, b| a.start + a.cycles <= b.start));
        assert!(lane.iter().all(|slot| slot.start + slot.cycles <= timeline.cycles.total()));
    }
}

#[test]
fn recomputing_trades_stashes_for_time() {
    let figures = |recompute| {
        let settings = json!({"tiles": 2, "ipus": 3, "pipeline": 8, "grad": true, "recompute": recompute, "dims": {"N": 64}});
        let report = report_of(&chain(9), settings);
        let stashes =
            report["ops"].as_array().unwrap().iter().filter(|op| op["type"] == "Stash").count()
                as u64;
        [
            stashes,
            report["memory"]["peak_bytes_per_tile"][0].as_u64().unwrap(),
            report["cycles"]["total"].as_u64().unwrap(),
        ]
    };
    let [kept, made_again] = [false, true].map(figures);
    assert_eq!(made_again[0], 2, "only the inputs of the two stages before the last");
    assert!(
        kept[0] > 2 && made_again[1] < kept[1] && made_again[2] > kept[2],
        "{kept:?} {made_again:?}"
    );
}

#[test]
fn stages_balance_by_time_and_not_by_weights() {
    // The first layer has few weights, but most of the work.
    let text = "g (float[4, 1, 16] x, float[16, 16] a, float[16, 64] b, float[64, 64] c, float[64, 64] d) => (y) <int64[1] axis = {1}, int64[3] long = {4, 512, 16}> {
      x2 = Expand (x, long) h = MatMul (x2, a) m = ReduceMean <keepdims = 0> (h, axis) p = MatMul (m, b) q = MatMul (p, c) y = MatMul (q, d) }";
    let ipu = |pipeline| {
        report_of(text, json!({"tiles": 2, "ipus": 2, "pipeline": pipeline}))["choices"]["p"]["ipu"]
            .clone()
    };
    assert_eq!([ipu(1), ipu(4)], [0, 1]);
    let placed = text
        .replace("= MatMul (x", "= MatMul <__ipu_number = 0> (x")
        .replace("= MatMul (q", "= MatMul <__ipu_number = 1> (q");
    let choices = &report_of(&placed, json!({"tiles": 2, "ipus": 2, "pipeline": 4}))["choices"];
    assert_eq!([&choices["q"]["ipu"], &choices["y"]["ipu"]], [0, 1]);
}

#[test]
fn a_second_run_starts_its_sums_afresh() {
    let settings = json!({"tiles": 2, "ipus": 2, "pipeline": 2, "grad": true, "dims": {"N": 2}});
    let mut session = plan(NET, options(settings), &Inputs::new()).unwrap();
    assert_eq!(session.run(&Inputs::new()).unwrap(), session.run(&Inputs::new()).unwrap());
}

#[test]
fn what_cannot_be_divided_is_refused() {
    let five = inputs([("x", array(DType::F32, &[5, 16], &[]))]);
    let faults = [
        (json!({"replicas": 2, "dims": {"N": 4}}), &Inputs::new(), "use --ipus 2"),
        (json!({"replicas": 2, "ipus": 2}), &five, "2 replicas do not divide the batch"),
        (json!({"pipeline": 2}), &five, "must hold all 2 micro-batches"),
        (json!({"pipeline": 0}), &five, "`pipeline` is 0"),
        (json!({"pipeline": 1 << 20}), &five, "past the limit"),
        (json!({"weights": ["v*"]}), &five, "matches no input's name"),
    ];
    for (settings, given, words) in faults {
        let said = refusal(NET, options(settings), given);
        assert!(said.contains(words), "{said}");
    }
}
