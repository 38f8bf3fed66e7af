//! Decoding with a cache on the tiles gives the tokens of a model that reads the whole text each time.

use crate::{array, inputs, on_tiles, run};
use std::process::Command;
use tilescope::decoding::{Decoder, DecodingReport};
use tilescope::formats::{npy, npz};
use tilescope::numeric::{Array, DType, Generator, TensorType};
use tilescope::{Options, Refusal, Source, Target};
use tilescope_core::diagnostic::joined;
use tilescope_core::tiles::{Action, Contents, Plan};

const WORDS: usize = 24;
const PROMPTS: [[i64; 4]; 2] = [[3, 1, 4, 15], [9, 2, 6, 5]];

/// Three ways in which exports find the embedding of a token's position.
const GIVEN: &str = "at = Gather (places, position_ids)";
const COUNTED: &str = "at = Gather (places, own)";
const SLICED: &str = "at = Slice (places, before, total)";

/// Attention as plain ops, with a mask that is made as PyTorch's exports make it, and a window of 5.
const SPELLED_OUT: &str = r#"
    "present.0.key" = Concat <axis = 2> ("past_key_values.0.key", k)
    "present.0.value" = Concat <axis = 2> ("past_key_values.0.value", v)
    all = Range (zero, end, one)
    column = Unsqueeze (own, second)
    behind = Sub (column, all)
    is_past = GreaterOrEqual (behind, zero)
    is_near = Less (behind, five)
    batch_size = Shape <end = 1> (input_ids)
    batch = Squeeze (batch_size)
    samples = Range (zero, batch, one)
    offsets = Mul (samples, end)
    firsts = Reshape (offsets, by_sample)
    flat_places = Add (firsts, all)
    flat_mask = Reshape (attention_mask, flat)
    given = Gather (flat_mask, flat_places)
    is_given = Equal (given, one)
    is_in_window = And (is_past, is_near)
    is_seen = And (is_in_window, is_given)
    columns = Transpose <perm = [0, 1, 3, 2]> ("present.0.key")
    scores = MatMul (q, columns)
    masked = Where (is_seen, scores, low)
    shares = Softmax (masked)
    by_head = MatMul (shares, "present.0.value")
    mixed = Squeeze (by_head, second)"#;
const GROUPED: &str = r#"
    lengths = ReduceSum (attention_mask, second)
    lasts = Sub (lengths, one)
    mixed, "present.0.key", "present.0.value" = com.microsoft.GroupQueryAttention
        <num_heads = 1, kv_num_heads = 1, local_window_size = 5, scale = 1.0>
        (q3, k3, v3, "past_key_values.0.key", "past_key_values.0.value", lasts, total)"#;

fn weight(name: &str, rows: usize, columns: usize, spread: f64) -> String {
    let ty = TensorType::new(DType::F32, [rows, columns]);
    let values = Generator::default_for(DType::F32).generate(ty, name, 0).reals();
    let values = joined(values.iter().map(|value| format!("{:.3}", value * spread)), ", ");
    format!("float[{rows}, {columns}] {name} = {{{values}}}")
}

fn nodes(position: &str, attention: &str) -> String {
    format!(
        r#"before = Shape <start = 2, end = 3> ("past_key_values.0.key")
        count = Shape <start = 1> (input_ids)
        total = Add (before, count)
        start = Squeeze (before)
        end = Squeeze (total)
        own = Range (start, end, one)
        {position}
        meant = Gather (words, input_ids)
        x = Add (meant, at)
        q3 = MatMul (x, wq)
        k3 = MatMul (x, wk)
        v3 = MatMul (x, wv)
        q = Unsqueeze (q3, second)
        k = Unsqueeze (k3, second)
        v = Unsqueeze (v3, second)
        {attention}
        y = Add (x, mixed)
        logits = MatMul (y, head)"#
    )
}

fn model(more_inputs: &str, nodes: &str) -> String {
    let weights = [("words", WORDS, 8, 1.0), ("places", 32, 8, 1.0), ("head", 8, WORDS, 1.0)]
        .into_iter()
        .chain([("wq", 8, 8, 0.4), ("wk", 8, 8, 0.4), ("wv", 8, 8, 1.0)])
        .map(|(name, rows, columns, spread)| weight(name, rows, columns, spread));
    format!(
        r#"g (int64[b, s] input_ids, int64[b, t] attention_mask, {more_inputs}
            float[b, 1, p, 8] "past_key_values.0.key", float[b, 1, p, 8] "past_key_values.0.value")
        => (logits, "present.0.key", "present.0.value")
        <{}, int64 zero = {{0}}, int64 one = {{1}}, int64 five = {{5}}, int64[1] second = {{1}},
            int64[1] flat = {{-1}}, int64[4] by_sample = {{-1, 1, 1, 1}}, float low = {{-10000}}>
        {{ {nodes} }}"#,
        joined(weights, ", ")
    )
}

fn plain_model() -> String {
    model("", &nodes(COUNTED, SPELLED_OUT))
}

fn integers(shape: &[usize], values: &[i64]) -> Array {
    Array::from_numbers(TensorType::new(DType::I64, shape), values.iter().copied())
}

/// With no cache: each token is a new plan, on all the text so far.
fn recomputed(prompt: &[i64], count: usize) -> Vec<i64> {
    let mut text = prompt.to_vec();
    for _ in 0..count {
        let shape = [1, text.len()];
        let empty = array(DType::F32, &[1, 1, 0, 8], &[]);
        let given = inputs([
            ("input_ids", integers(&shape, &text)),
            ("attention_mask", integers(&shape, &vec![1; text.len()])),
            ("past_key_values.0.key", empty.clone()),
            ("past_key_values.0.value", empty),
        ]);
        let logits = run(&plain_model(), on_tiles(1), &given)[0].1.reals();
        let last = &logits[logits.len() - WORDS..];
        text.push((0..WORDS).max_by(|&a, &b| last[a].total_cmp(&last[b])).unwrap() as i64);
    }
    text.split_off(prompt.len())
}

fn decoder(text: &str, options: Options, prompt: Array, cache: usize) -> Result<Decoder, Refusal> {
    let registry = tilescope::registry(Default::default());
    let given = inputs([("input_ids", prompt)]);
    let decoder = Decoder::new(Source::from_text(text)?.model, registry, options, &given, cache)?;
    decoder.verify().unwrap();
    Ok(decoder)
}

fn prompts() -> Array {
    integers(&[2, 4], PROMPTS.as_flattened())
}

fn decode(decoder: &mut Decoder, count: usize) -> Vec<Vec<i64>> {
    let steps: Vec<_> = (0..count).map(|_| decoder.next_tokens().unwrap()).collect();
    (0..decoder.batch()).map(|sample| steps.iter().map(|step| step[sample]).collect()).collect()
}

#[test]
fn each_kind_of_export_gives_the_tokens_of_recomputing() {
    let want = PROMPTS.map(|prompt| recomputed(&prompt, 10));
    assert!(std::collections::BTreeSet::from_iter(want.concat()).len() > 5, "{want:?}");
    let with_positions = model("int64[b, s] position_ids,", &nodes(GIVEN, SPELLED_OUT));
    let results = r#"logits, "present.0.key", "present.0.value""#;
    let merged = format!(
        "{results} = If (use_cache_branch) <then_branch = a () => ({results}) {{ {} }},
            else_branch = b () => ({results}) {{ {} }}>",
        nodes(SLICED, SPELLED_OUT),
        nodes(COUNTED, GROUPED),
    );
    let exports = [
        (plain_model(), true),
        (with_positions.replace("[b, s]", "[b, 1]"), false),
        (with_positions, true),
        (model("", &nodes(SLICED, SPELLED_OUT)), true),
        (model("", &nodes(COUNTED, GROUPED)), true),
        (model("bool[1] use_cache_branch,", &merged), true),
    ];
    let mut on_two_ipus = on_tiles(4);
    on_two_ipus.target = Target::new("mk2", 2, Some(4)).unwrap();
    on_two_ipus.in_place = false;
    let mut in_two_parts = on_two_ipus.clone();
    in_two_parts.tensor_parallel = 2;
    in_two_parts.in_place = true;
    for (text, takes_prompts) in exports {
        for (options, cache) in
            [(on_tiles(8), 14), (on_two_ipus.clone(), 20), (in_two_parts.clone(), 16)]
        {
            let mut decoder = decoder(&text, options, prompts(), cache).unwrap();
            assert_eq!(decoder.prompt_pass().is_some(), takes_prompts);
            assert_eq!(decode(&mut decoder, 10), want, "{text}");
            assert_eq!(decoder.filled(), 13);
        }
    }
}

#[test]
fn another_prompt_keeps_the_tokens_plan_and_none_of_the_cache() {
    let mut decoder = decoder(&plain_model(), on_tiles(8), integers(&[4], &PROMPTS[0]), 9).unwrap();
    let plan = decoder.token_pass().compiled().plan.clone();
    decode(&mut decoder, 5);
    let said = decoder.next_tokens().unwrap_err().to_string();
    assert!(said.contains("4 tokens and 6 more do not fit in a cache of 9"), "{said}");
    for prompt in [&[7][..], &[7, 8]] {
        decoder.restart(&integers(&[prompt.len()], prompt)).unwrap();
        assert_eq!(decode(&mut decoder, 6), [recomputed(prompt, 6)]);
    }
    assert!(std::sync::Arc::ptr_eq(&plan, &decoder.token_pass().compiled().plan));
}

#[test]
fn the_passes_share_weights_and_cache_and_both_count_in_the_verdict() {
    let mut options = on_tiles(8);
    options.half = true;
    let decoder = decoder(&plain_model(), options, prompts(), 16).unwrap();
    let passes = [decoder.token_pass(), decoder.prompt_pass().unwrap()];
    let plans = passes.map(|pass| &*pass.compiled().plan);
    for name in ["words", "wq", "head", "past_key_values.0.key"] {
        let [own, other] = plans.map(|plan| {
            plan.variables.iter().find(|own| own.name == name && own.is_resident()).unwrap()
        });
        assert_eq!((own.dtype, &own.mapping), (DType::F16, &other.mapping), "{name}");
    }
    let sum = |bytes: &[u64]| bytes.iter().sum::<u64>();
    let together = decoder.memory();
    let most_data = plans.map(|plan| sum(&plan.memory.peak_bytes)).into_iter().max().unwrap();
    let weight_bytes = 2 * (2 * WORDS as u64 + 32 + 3 * 8) * 8;
    assert!((most_data..most_data + weight_bytes).contains(&sum(&together.peak_bytes)));
    for plan in plans {
        assert!(sum(&together.overhead_bytes) > sum(&plan.memory.overhead_bytes));
    }
    let report = DecodingReport::new(&decoder, &Default::default()).unwrap();
    let logits = serde_json::json!(report.prompt_pass.unwrap().tensors["logits"].shape);
    assert_eq!(logits, serde_json::json!([2, 1, WORDS]), "only the last token needs logits");
    let memory = report.token_pass.memory.unwrap();
    assert_eq!(memory.estimated_overhead_bytes_per_tile, together.overhead_bytes);
    assert_eq!(report.decoding.cache_bytes, 2 * 2 * 16 * 8 * 2);
}

#[test]
fn tensor_parallelism_cuts_the_cache_and_still_shares_the_weights() {
    let mut options = on_tiles(4);
    options.target = Target::new("mk2", 2, Some(4)).unwrap();
    options.tensor_parallel = 2;
    let decoder = decoder(&plain_model(), options, prompts(), 16).unwrap();
    assert_eq!((decoder.caches().len(), decoder.cache_bytes()), (4, 2 * 2 * 16 * 8 * 4));
    let [own, other] = [decoder.token_pass(), decoder.prompt_pass().unwrap()].map(|pass| {
        let mut variables = pass.compiled().plan.variables.iter();
        &variables.find(|own| own.name == "wk@1" && own.is_resident()).unwrap().mapping
    });
    assert_eq!(own, other);
}

/// The cycles of the steps that write the cache, and the bytes from and to the host.
fn writing(plan: &Plan) -> (u64, usize) {
    let is_write = |action: &Action| action.name() == "dynamic update";
    let writes = plan.steps.iter().zip(&plan.costs).filter(|(step, _)| is_write(&step.action));
    let inputs = plan.variables.iter().filter(|own| matches!(own.contents, Contents::Input(..)));
    let moved = inputs.filter(|input| input.name != "attention_mask").map(|input| input.len);
    (
        writes.map(|(_, cost)| cost.cycles.total()).sum(),
        moved.chain(plan.outputs.iter().map(|view| view.len())).sum(),
    )
}

#[test]
fn a_longer_cache_costs_no_more_to_write() {
    let [short, long] = [8, 32].map(|cache| {
        let decoder = decoder(&plain_model(), on_tiles(8), prompts(), cache).unwrap();
        writing(&decoder.token_pass().compiled().plan)
    });
    assert!(short.0 > 0);
    assert_eq!(short, long);
    assert_eq!(long.1, 5);
}

#[test]
fn what_cannot_be_decoded_is_refused_with_its_cause() {
    let plain = plain_model();
    let reads_past = plain.replace(
        "MatMul (shares, \"present.0.value\")",
        "ReduceSum <keepdims = 1> (\"past_key_values.0.value\", third)",
    );
    let faults = [
        ("g (float[2] x) => (y) { y = Neg (x) }".into(), "no decoder with a cache"),
        (plain.replace("attention_mask", "mask"), "no input `attention_mask`"),
        (plain.replace("present.0.key", "kept"), "no output `present.0.key`"),
        (plain.replace("logits", "odds"), "no output `logits`"),
        (plain.replace("[b, 1, p, 8]", "[b, 1, 7, 8]"), "its length must be symbolic"),
        (plain.replace("[b, s]", "[b, 4]"), "cannot take one token"),
        (plain.replace("[b, s]", "[3, s]"), "does not suit a batch of 2"),
        (model("float heat,", &nodes(COUNTED, SPELLED_OUT)), "no value for `heat`"),
        (
            reads_past.replace("int64 five", "int64[1] third = {2}, int64 five"),
            "cannot be kept as state",
        ),
    ];
    for (text, words) in faults {
        let said = decoder(&text, on_tiles(2), prompts(), 8).err().expect(words).to_string();
        assert!(said.contains(words), "{words}: {said}");
    }
    let prompts = [
        (integers(&[1, 0], &[]), 8, "no tokens"),
        (integers(&[1], &[-1]), 8, "-1, which is no token"),
        (array(DType::F32, &[1], &[1.0]), 8, "tokens are integers"),
        (prompts(), 4, "do not fit in a cache of 4"),
        (prompts(), usize::MAX, "past the limit"),
        (prompts(), 40, "with a cache of 40"),
    ];
    for (prompt, cache, words) in prompts {
        let said = decoder(&plain, on_tiles(2), prompt, cache).err().expect(words).to_string();
        assert!(said.contains(words), "{words}: {said}");
    }
}

/// Token `n` is the word `wn`.
fn tokenizer() -> String {
    let vocabulary: serde_json::Map<_, _> =
        (0..WORDS).map(|id| (format!("w{id}"), id.into())).collect();
    let model = serde_json::json!({"type": "WordLevel", "vocab": vocabulary, "unk_token": "w0"});
    let pre_tokenizer = serde_json::json!({"type": "WhitespaceSplit"});
    serde_json::json!({"version": "1.0", "added_tokens": [], "pre_tokenizer": pre_tokenizer, "model": model})
        .to_string()
}

#[test]
fn the_command_takes_text_or_tokens() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name);
    std::fs::write(path("m.onnxtxt"), plain_model()).unwrap();
    std::fs::write(path("t.json"), tokenizer()).unwrap();
    std::fs::write(path("vast.json"), tokenizer().replace(":23", ":4000000000")).unwrap();
    std::fs::write(path("p.npy"), npy::write(&prompts())).unwrap();
    let generate = |arguments: &str| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_tilescope"));
        command.current_dir(&folder).args(["generate", "m.onnxtxt", "--tiles=8", "--tokens=5"]);
        let done = command.args(arguments.split(',')).output().unwrap();
        (done.status.code(), String::from_utf8([done.stdout, done.stderr].concat()).unwrap())
    };
    let want = PROMPTS.map(|prompt| recomputed(&prompt, 5));

    let (status, said) = generate("--prompt=w3 w1 w4 w15,--tokenizer=t.json,--report=r.json");
    let words: String = want[0].iter().map(|id| format!(" w{id}")).collect();
    assert_eq!((status, said.lines().next()), (Some(0), Some(&*words)), "{said}");
    assert!(said.contains("ms to the first token"), "{said}");
    let report: serde_json::Value =
        serde_json::from_slice(&std::fs::read(path("r.json")).unwrap()).unwrap();
    assert_eq!(report["decoding"]["cache_tokens"], 9);
    assert!(report["decoding"]["tokens_per_second"].as_f64().unwrap() > 0.0);
    assert_ne!(report["prompt_pass"]["cycles"], report["cycles"]);

    let (status, said) = generate("--input=input_ids=p.npy,--outputs=o.npz,--cache=12,--verify");
    assert_eq!(status, Some(0), "{said}");
    let outputs = npz::read(&std::fs::read(path("o.npz")).unwrap()).unwrap();
    assert_eq!(outputs, [("tokens".into(), integers(&[2, 5], &want.concat()))]);

    let faults = [
        ("--cache=9", "there is no prompt"),
        ("--input=input_ids=p.npy,--pipeline=2", "no pipeline"),
        ("--input=input_ids=p.npy,--cache=8", "use a cache of 9 or more"),
        ("--input=input_ids=p.npy,--prompt=w1,--tokenizer=t.json", "given twice"),
        ("--input=input_ids=p.npy,--input=attention_mask=p.npy", "cannot be padded"),
        ("--prompt=w1,--tokenizer=m.onnxtxt", "m.onnxtxt: it is no tokenizer"),
        ("--prompt=w1,--tokenizer=vast.json", "4000000000 is past the limit"),
        ("--prompt=,--tokenizer=t.json", "the prompt has no tokens"),
        ("--prompt=w1,--tokenizer=t.json,--report=t.json", "would overwrite t.json"),
    ];
    for (arguments, words) in faults {
        let (status, said) = generate(arguments);
        assert!(status == Some(1) && said.contains(words), "{arguments}: {said}");
    }
}
