//! Scaled dot-product attention, with grouped heads, caches, masks and windows.

use super::checks::{
    integer_dtype, of_rank, optional_shape, positive, require_shape, share, shared_float,
};
use super::elementwise::number_dtype;
use super::inlined::{Operands, inline_all};
use super::term::{Operand, Term};
use crate::diagnostic::joined;
use crate::graph::{
    AttributeDef, AttributeKind, Dim, Emitter, Fact, OpDef, Port, Rule, Site, ValueId,
};
use crate::library::Function::{And, Equal, GreaterOrEqual, Less, LessOrEqual, Tanh};
use crate::library::reduce::Operation;
use crate::limits;
use crate::numeric::DType;
use crate::prelude::*;

const MASK: usize = 3;
const PAST_KEY: usize = 4;
const PAST_VALUE: usize = 5;
const FILLED: usize = 6;
const INPUTS: &[Port] = &[
    Port::data("Q"),
    Port::data("K"),
    Port::data("V"),
    Port::data("attn_mask").optional(),
    Port::data("past_key").optional(),
    Port::data("past_value").optional(),
    Port::data("nonpad_kv_seqlen").optional(),
];
const ATTRIBUTES: &[AttributeDef] = &[
    AttributeDef::int("is_causal", "0"),
    AttributeDef::optional("q_num_heads", AttributeKind::Int),
    AttributeDef::optional("kv_num_heads", AttributeKind::Int),
    AttributeDef::optional("scale", AttributeKind::Float),
    AttributeDef::float("softcap", "0"),
    AttributeDef::optional("softmax_precision", AttributeKind::Type),
    AttributeDef::int("qk_matmul_output_mode", "0"),
    AttributeDef::int("left_window_size", "-1"),
    AttributeDef::int("right_window_size", "-1"),
];
const ATTENTION: OpDef = OpDef::new(
    "Attention",
    &[24],
    INPUTS,
    rule,
    "Softmax(Q × Kᵀ × scale + mask) × V. A query that may see no key gives zeros.",
)
.with(ATTRIBUTES.split_at(7).0)
.with_outputs(4);

pub const OPS: &[OpDef] = &[
    ATTENTION.revised(&[23], INPUTS.split_at(FILLED).0),
    ATTENTION,
    ATTENTION.revised(&[25], INPUTS).with(ATTRIBUTES),
];

/// An input's batch, heads, sequence and head size. At rank 3, the attribute counts its heads.
pub fn head_dims(site: &Site, input: usize, heads: &str) -> Rule<[Dim; 4]> {
    if let [batch, length, width] = &site.dims(input)?[..] {
        let heads = positive(site, heads)?;
        let what = format!("elements of a row of `{}`", site.port_name(input));
        return Ok([batch.clone(), heads.into(), length.clone(), share(width, heads, &what)?]);
    }
    let dims = of_rank::<4>(site, input)?;
    let count = site.int(heads).ok().filter(|&count| count != 0);
    let agrees = count.is_none_or(|count| !dims[1].differs(&Dim::Known(count)));
    ensure!(agrees, "{}, whose heads are not as many as `{heads}` says", site.describe(input));
    Ok(dims)
}

/// Takes `[batch, sequence, heads × size]` to `[batch, heads, sequence, size]`, if it is not so already.
pub fn by_head(e: &mut Emitter, x: ValueId, heads: usize) -> ValueId {
    let [batch, length, width] = e.shape(x)[..] else { return x };
    e.rearranged(x, &[batch, length, heads, width / heads], &[0, 2, 1, 3])
}

fn rule(site: &mut Site) -> Rule {
    let dtype = shared_float(site, &[0, 1, PAST_KEY])?;
    let value_dtype = shared_float(site, &[2, PAST_VALUE])?;
    let [batch, heads, queries, size] = head_dims(site, 0, "q_num_heads")?;
    let key = head_dims(site, 1, "kv_num_heads")?;
    let value = head_dims(site, 2, "kv_num_heads")?;
    let rank = site.dims(0)?.len();
    let agree = [site.dims(1)?.len(), site.dims(2)?.len()] == [rank; 2]
        && !batch.differs(&key[0])
        && !size.differs(&key[3])
        && (0..3).all(|axis| !key[axis].differs(&value[axis]));
    let all = joined((0..3).map(|input| site.describe(input)), ", ");
    ensure!(agree, "its queries, keys and values do not go together: {all}");
    if let Some(shared) = key[1].known() {
        share(&heads, shared as usize, "heads of the queries")?;
    }

    ensure!(site.has(PAST_KEY) == site.has(PAST_VALUE), "it needs both past tensors, or neither");
    let past = if site.has(PAST_KEY) { of_rank::<4>(site, PAST_KEY)?[2].clone() } else { 0.into() };
    let keys = past.plus(&key[2]);
    let of_length = |[batch, heads, _, size]: &[Dim; 4], length: &Dim| {
        [batch, heads, length, size].map(Dim::clone)
    };
    optional_shape(site, PAST_KEY, &of_length(&key, &past))?;
    optional_shape(site, PAST_VALUE, &of_length(&value, &past))?;
    if site.has(FILLED) {
        ensure!(!site.has(PAST_KEY), "`nonpad_kv_seqlen` cannot go with past tensors");
        integer_dtype(site, FILLED)?;
        require_shape(site, FILLED, &key[..1])?;
    }
    let scores = [&batch, &heads, &queries, &keys].map(Dim::clone);
    if site.has(MASK) {
        check_mask(site, &scores)?;
    }
    let result = match rank {
        3 => vec![batch, queries, heads.times(&value[3])],
        _ => vec![batch, heads, queries, value[3].clone()],
    };
    let facts = vec![
        Fact::new(dtype, result),
        Fact::new(dtype, of_length(&key, &keys)),
        Fact::new(value_dtype, of_length(&value, &keys)),
        Fact::new(dtype, scores),
    ];
    let attention = Attention::of(site)?;
    inline_all(site, facts, &|e, x| Ok(attention.define(e, x)))
}

/// Its last axis may be short.
fn check_mask(site: &Site, scores: &[Dim; 4]) -> Rule<()> {
    if site.dtype(MASK)? != DType::Bool {
        number_dtype(site, MASK)?;
    }
    let mut shape = scores.clone();
    if let Some(own) = site.dims(MASK)?.pop()
        && own.known().zip(shape[3].known()).is_none_or(|(own, keys)| own < keys)
    {
        shape[3] = own;
    }
    super::checks::require_broadcast(site, MASK, &shape)
}

/// Attention on queries, keys and values by head, with a mask that is added. Gives the result by head,
/// and the masked scores.
pub fn attend(
    e: &mut Emitter,
    [query, key, value]: [ValueId; 3],
    mask: Option<ValueId>,
    scale: Option<f64>,
    softcap: f64,
) -> [ValueId; 2] {
    let plain = Attention {
        heads: [1; 2],
        scale,
        softcap,
        in_doubles: false,
        reach: [None; 2],
        shown_stage: 2,
    };
    let results = plain.define(e, &Operands(vec![Some(query), Some(key), Some(value), mask]));
    [results[0], results[3]]
}

struct Attention {
    /// Of the queries and of the keys, where the inputs have rank 3.
    heads: [usize; 2],
    scale: Option<f64>,
    softcap: f64,
    in_doubles: bool,
    /// How far behind and ahead of its own place a query sees, if that is limited.
    reach: [Option<f64>; 2],
    shown_stage: usize,
}

impl Attention {
    fn of(site: &Site) -> Rule<Self> {
        let window = |name: &str| -> Rule<_> {
            let size = site.int(name).unwrap_or(-1);
            ensure!(size >= -1, "`{name}` is {size}, but must be -1 or more");
            Ok((0..limits::ELEMENTS as i64).contains(&size).then_some(size as f64))
        };
        let ahead = window("right_window_size")?;
        let stage = site.int("qk_matmul_output_mode")?;
        ensure!((0..4).contains(&stage), "`qk_matmul_output_mode` is {stage}, but must be 0 to 3");
        let precision = site.int("softmax_precision").unwrap_or(1);
        ensure!(
            matches!(precision, 1 | 10 | 11 | 16),
            "`softmax_precision` is {precision}, which is not the code of a float type"
        );
        Ok(Self {
            heads: ["q_num_heads", "kv_num_heads"].map(|name| site.int(name).unwrap_or(1) as usize),
            scale: site.float("scale").ok().map(f64::from),
            softcap: site.float("softcap")?.into(),
            in_doubles: precision == 11,
            reach: [window("left_window_size")?, site.flag("is_causal").then_some(0.0).or(ahead)],
            shown_stage: stage as usize,
        })
    }

    fn define(&self, e: &mut Emitter, x: &Operands) -> Vec<ValueId> {
        let query = by_head(e, x[0], self.heads[0]);
        let [key, value] = [(1, PAST_KEY), (2, PAST_VALUE)].map(|(new, past)| {
            let new = by_head(e, x[new], self.heads[1]);
            x.optional(past).map_or(new, |past| e.concat(&[past, new], 2))
        });
        let [batch, heads, queries, size] = e.sizes(query);
        let [_, shared, keys, value_size] = e.sizes(value);
        // The queries that share a key head are rows of one product, so no key is repeated.
        let rows = heads / shared * queries;
        let wide = e.dtype(query).partials();
        let scale = self.scale.unwrap_or(1.0 / libm::sqrt(size as f64));
        let scaled = e.eval(query * scale);
        let grouped = e.reshape(scaled, &[batch, shared, rows, size]);
        let columns = e.swap_last_axes(key);
        let scores = e.matmul_as(grouped, columns, wide);
        let scores = e.reshape(scores, &[batch, heads, queries, keys]);
        let capped = match self.softcap > 0.0 {
            true => e.eval((scores / self.softcap).then(Tanh) * self.softcap),
            false => scores,
        };
        let bias = self.bias(e, x, [batch, queries, keys], wide);
        let biased = bias.map_or(capped, |bias| e.eval(capped + bias));

        let may_see_nothing =
            x.optional(MASK).or(x.optional(FILLED)).is_some() || self.reach[0].is_some();
        let shares = match bias.filter(|_| may_see_nothing) {
            Some(bias) => {
                let most = e.reduce(Operation::Max, bias, &[e.shape(bias).len() - 1]);
                let is_blind = e.map_with(Equal, most, f64::NEG_INFINITY);
                let finite = e.eval(capped + is_blind.choose(0.0, bias));
                let shares = self.softmax(e, finite);
                e.eval(is_blind.choose(0.0, shares))
            }
            None => self.softmax(e, biased),
        };
        let weights = e.cast(shares, e.dtype(value));
        let weights = e.reshape(weights, &[batch, shared, rows, keys]);
        let mixed = e.matmul(weights, value);
        let order = if e.shape(x[0]).len() == 3 { [0, 2, 1, 3] } else { [0, 1, 2, 3] };
        let result = e.rearranged(mixed, &[batch, heads, queries, value_size], &order);
        vec![result, key, value, [scores, capped, biased, shares][self.shown_stage]]
    }

    fn softmax(&self, e: &mut Emitter, scores: ValueId) -> ValueId {
        let scores = if self.in_doubles { e.cast(scores, DType::F64) } else { scores };
        e.softmax(scores, 3, false)
    }

    /// What is added to the scores: the mask, and minus infinity for each key that is out of sight.
    fn bias(
        &self,
        e: &mut Emitter,
        x: &Operands,
        [batch, queries, keys]: [usize; 3],
        dtype: DType,
    ) -> Option<ValueId> {
        let places = e.indices(DType::I32, keys, 0, 1);
        let rows = e.indices(DType::I32, queries, 0, 2);
        let mut conditions: Vec<Term> = Vec::new();
        let own_places = match (x.optional(FILLED), x.optional(PAST_KEY)) {
            (Some(filled), _) => {
                let filled = e.cast(filled, DType::I32);
                let filled = e.reshape(filled, &[batch, 1, 1, 1]);
                conditions.push(places.with(Less, filled));
                e.eval(rows + (filled - queries as f64))
            }
            (None, Some(past)) => e.eval(rows + e.shape(past)[2] as f64),
            (None, None) => rows,
        };
        let [behind, ahead] = self.reach;
        conditions.extend(behind.map(|reach| places.with(GreaterOrEqual, own_places - reach)));
        conditions.extend(ahead.map(|reach| places.with(LessOrEqual, own_places + reach)));

        let mask = x.optional(MASK).map(|mask| {
            let mask = match e.dtype(mask) {
                DType::Bool => e.eval_as(mask.choose(0.0, f64::NEG_INFINITY), dtype),
                _ => e.cast(mask, dtype),
            };
            match e.shape(mask)[..] {
                [] => e.expand(mask, &[keys]),
                [ref outer @ .., own] => {
                    let ends = [0, keys.saturating_sub(own)];
                    e.padded_with(mask, outer.len(), ends, f64::NEG_INFINITY)
                }
            }
        });
        let Some(is_seen) = conditions.into_iter().reduce(|all, next| all.with(And, next)) else {
            return mask;
        };
        let seen = mask.map_or(Term::Number(0.0), Term::from);
        Some(e.eval_as(is_seen.choose(seen, f64::NEG_INFINITY), dtype))
    }
}
