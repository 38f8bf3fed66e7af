//! Attention that keeps a matrix for each head in place of a cache, and the short convolution before it.

use super::attention::head_dims;
use super::checks::{
    all_known, as_dims, known, of_rank, optional_shape, positive, require_shape, share,
    shared_float, within_limit,
};
use super::curves;
use super::inlined::{Operands, inline_all};
use super::scan::Scan;
use super::term::Operand;
use crate::graph::{
    AttributeDef, AttributeKind, Dim, Emitter, Fact, OpDef, Port, Rule, Site, ValueId,
};
use crate::library::Function::Exp;
use crate::numeric::TensorType;
use crate::prelude::*;

/// Each tap of the causal convolution is a step of its own.
const MOST_TAPS: usize = 1024;

const PAST: usize = 3;
const DECAY: usize = 4;
const BETA: usize = 5;
const ATTRIBUTES: &[AttributeDef] = &[
    AttributeDef::required("q_num_heads", AttributeKind::Int, "1"),
    AttributeDef::required("kv_num_heads", AttributeKind::Int, "1"),
    AttributeDef::text("update_rule", &["linear", "gated", "delta", "gated_delta"], "gated_delta"),
    AttributeDef::float("scale", "0"),
    AttributeDef::int("chunk_size", "64"),
    AttributeDef::int("v_num_heads", "0"),
];
const ATTENTION: OpDef = OpDef::new(
    "LinearAttention",
    &[29],
    &[
        Port::data("query"),
        Port::data("key"),
        Port::data("value"),
        Port::data("past_state").optional(),
        Port::data("decay").optional(),
        Port::data("beta").optional(),
    ],
    attention,
    "A loop that adds each token's key and value to a matrix, and applies that to its query.",
)
.with(ATTRIBUTES)
.with_outputs(3);
const ACTIVATION: AttributeDef =
    AttributeDef::text("activation", &["none", "silu", "swish"], "none");
const CONVOLUTION: OpDef = OpDef::new(
    "CausalConvWithState",
    &[29],
    &[
        Port::data("input"),
        Port::data("weight"),
        Port::data("bias").optional(),
        Port::data("past_state").optional(),
    ],
    convolution,
    "Filters each channel over its past, and gives the samples that the next call needs.",
)
.with(&[ACTIVATION, AttributeDef::int("dilation", "1")])
.with_outputs(2);

pub const OPS: &[OpDef] = &[
    ATTENTION,
    ATTENTION.revised(&[27], ATTENTION.inputs).with(ATTRIBUTES.split_at(5).0).with_outputs(2),
    CONVOLUTION,
    CONVOLUTION.revised(&[27], CONVOLUTION.inputs).with(&[ACTIVATION]),
];

struct Heads {
    queries: usize,
    keys: usize,
    /// The values have as many.
    states: usize,
    key_size: usize,
    value_size: usize,
}

impl Heads {
    fn of(site: &Site) -> Rule<Self> {
        let queries = positive(site, "q_num_heads")?;
        let keys = positive(site, "kv_num_heads")?;
        let has_own = site.flag("v_num_heads");
        let counter = if has_own { "v_num_heads" } else { "kv_num_heads" };
        let states = positive(site, counter)?;
        ensure!(!has_own || queries == keys, "with `v_num_heads`, the other counts must be equal");
        share(&queries.into(), keys, "heads of the queries")?;
        share(&states.into(), keys, "heads of the values")?;
        let key_size = known(&head_dims(site, 0, "q_num_heads")?[3])?;
        let value_size = known(&head_dims(site, 2, counter)?[3])?;
        ensure!(key_size > 0 && value_size > 0, "its heads are empty: {}", site.describe(0));
        Ok(Self { queries, keys, states, key_size, value_size })
    }
}

fn attention(site: &mut Site) -> Rule {
    let dtype = shared_float(site, &[0, 1, 2, DECAY, BETA])?;
    let [batch, length, _] = of_rank(site, 0)?;
    of_rank::<3>(site, 2)?;
    let heads = Heads::of(site)?;
    let Heads { queries, keys, states, key_size, value_size } = heads;
    let rows = |count: usize, size: usize| {
        [batch.clone(), length.clone(), Dim::from(count).times(&size.into())]
    };
    require_shape(site, 1, &rows(keys, key_size))?;
    require_shape(site, 2, &rows(states, value_size))?;
    let rule = site.text("update_rule")?;
    let gates = [(DECAY, "gated", rows(states, key_size)), (BETA, "delta", rows(1, 1))];
    for (input, word, other_shape) in gates {
        let need = if rule.contains(word) { "needs" } else { "takes no" };
        let name = site.port_name(input);
        ensure!(site.has(input) == rule.contains(word), "the rule \"{rule}\" {need} `{name}`");
        optional_shape(site, input, &other_shape)
            .or_else(|_| require_shape(site, input, &rows(states, 1)))?;
    }
    let matrices = as_dims(&[states, key_size, value_size]);
    let state = [core::slice::from_ref(&batch), &matrices].concat();
    optional_shape(site, PAST, &state)?;
    let state_dtype = if site.has(PAST) { site.float_dtype(PAST)? } else { dtype };
    let facts = vec![
        Fact::new(dtype, rows(queries.max(states), value_size)),
        Fact::new(state_dtype, state),
        Fact::new(state_dtype, [&[batch.clone(), length.clone()], &matrices[..]].concat()),
    ];
    inline_all(site, facts, &|e, x| recur(site, &heads, e, x))
}

fn recur(site: &Site, heads: &Heads, e: &mut Emitter, x: &Operands) -> Rule<Vec<ValueId>> {
    let Heads { queries, keys, states, key_size, value_size } = *heads;
    let [batch, length] = e.sizes(x[0]);
    let wide = e.dtype(x[0]).partials();
    let first = match x.optional(PAST) {
        Some(past) => e.cast(past, wide),
        None => e.zeros(&TensorType::new(wide, [batch, states, key_size, value_size])),
    };
    if length == 0 {
        return Ok(vec![x[0], first, x[0]]);
    }
    // To `[length, batch, heads, rows, rest]`.
    let by_token = |e: &mut Emitter, x: ValueId, heads: usize, rows: usize| {
        let x = e.widened(x);
        let rest = e.shape(x)[2] / (heads * rows);
        e.rearranged(x, &[batch, length, heads, rows, rest], &[1, 0, 2, 3, 4])
    };
    let scale = Some(f64::from(site.float("scale")?)).filter(|&scale| scale != 0.0);
    let query = by_token(e, x[0], keys, queries / keys);
    let query = e.eval(query * scale.unwrap_or(1.0 / libm::sqrt(key_size as f64)));
    let key = by_token(e, x[1], keys, 1);
    let mut scanned = [query, key].map(|x| e.repeat_each(x, 2, states / keys)).to_vec();
    scanned.push(by_token(e, x[2], states, 1));
    if let Some(decay) = x.optional(DECAY) {
        let logs = by_token(e, decay, states, e.shape(decay)[2] / states);
        scanned.push(e.eval(logs.then(Exp)));
    }
    scanned.extend(x.optional(BETA).map(|beta| by_token(e, beta, e.shape(beta)[2], 1)));

    let mut results = Scan::new(site, length)?.run(e, &[first], &scanned, &|e, state, token| {
        let kept = if site.has(DECAY) { e.times(state[0], token[3]) } else { state[0] };
        let mut news = token[2];
        if site.has(BETA) {
            let recalled = e.matmul(token[1], kept);
            news = e.eval((news - recalled) * token[token.len() - 1]);
        }
        let column = e.reshape(token[1], &[batch, states, key_size, 1]);
        let next = e.eval(kept + column * news);
        let mut given = vec![next, e.matmul(token[0], next)];
        given.extend((site.output_count() > 2).then_some(next));
        given
    });
    results[1..].iter_mut().for_each(|stack| *stack = e.move_axis(*stack, 0, 1));
    results.swap(0, 1);
    Ok(results)
}

fn convolution(site: &mut Site) -> Rule {
    let dtype = shared_float(site, &[0, 1, 2, PAST])?;
    let shape = of_rank::<3>(site, 0)?;
    let taps = all_known(&of_rank::<3>(site, 1)?)?[2];
    ensure!((1..=MOST_TAPS).contains(&taps), "it has {taps} taps, but takes 1 to {MOST_TAPS}");
    require_shape(site, 1, &[shape[1].clone(), 1.into(), taps.into()])?;
    optional_shape(site, 2, &shape[1..2])?;
    let dilation = within_limit("`dilation`", site.int("dilation").unwrap_or(1), 1)?;
    let history = within_limit("its history", (taps as i64 - 1) * dilation as i64, 0)?;
    let state = [shape[0].clone(), shape[1].clone(), history.into()];
    optional_shape(site, PAST, &state)?;
    inline_all(site, vec![Fact::new(dtype, shape), Fact::new(dtype, state)], &|e, x| {
        let length = e.shape(x[0])[2];
        let samples = match x.optional(PAST) {
            Some(past) => e.concat(&[past, x[0]], 2),
            None => e.padded(x[0], 2, [history, 0]),
        };
        let mut sum = x.optional(2).map(|bias| e.unsqueeze(bias, 1));
        for tap in 0..taps {
            let shifted = e.slice(samples, 2, tap * dilation..tap * dilation + length);
            let factors = [shifted, e.at(x[1], 2, tap)];
            let term = e.map_as(crate::library::Function::Mul, &factors, dtype.partials());
            sum = Some(sum.map_or(term, |sum| e.eval(term + sum)));
        }
        let mut result = sum.unwrap_or(x[0]);
        if site.text("activation")? != "none" {
            result = e.map(curves::named("Swish", |_| Ok(1.0))?, &[result]);
        }
        Ok(vec![result, e.slice(samples, 2, length..length + history)])
    })
}
