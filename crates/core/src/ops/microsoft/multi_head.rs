use super::heads::{of_length, past_length, refuse_inputs, scale};
use crate::graph::{
    AttributeDef, AttributeKind, Dim, Emitter, Fact, OpDef, Port, Rule, Site, ValueId,
};
use crate::library::Function::{Greater, Less, LessOrEqual};
use crate::numeric::DType;
use crate::ops::attention::{attend, by_head, head_dims};
use crate::ops::checks::{
    integer_dtype, of_rank, optional_shape, positive, require_broadcast, require_shape,
    shared_float,
};
use crate::ops::domains::MICROSOFT;
use crate::ops::inlined::{Operands, inline_all};
use crate::ops::term::{Operand, Term};
use crate::prelude::*;

const BIAS: usize = 3;
const PADDING: usize = 4;
const SCORE_BIAS: usize = 5;
const PAST: usize = 6;

pub const OPS: &[OpDef] = &[OpDef::new(
    "MultiHeadAttention",
    &[1],
    &[
        Port::data("query"),
        Port::data("key").optional(),
        Port::data("value").optional(),
        Port::data("bias").optional(),
        Port::data("key_padding_mask").optional(),
        Port::data("attention_bias").optional(),
        Port::data("past_key").optional(),
        Port::data("past_value").optional(),
        Port::data("past_sequence_length").optional(),
        Port::data("cache_indirection").optional(),
    ],
    rule,
    "Attention, after adding the projections' biases. The last two inputs are not supported.",
)
.in_domain(MICROSOFT)
.with(&[
    AttributeDef::required("num_heads", AttributeKind::Int, "1"),
    AttributeDef::optional("scale", AttributeKind::Float),
    AttributeDef::float("mask_filter_value", "-10000"),
    AttributeDef::int("unidirectional", "0"),
])
.with_outputs(4)];

/// The batch, heads, sequence and head size of the query (0), the key (1) or the value (2).
fn part_dims(site: &Site, part: usize) -> Rule<[Dim; 4]> {
    if site.has(2) || (part == 0 && site.has(1)) {
        return head_dims(site, part, "num_heads");
    }
    // The last input that is there packs the rest.
    let input = usize::from(site.has(1));
    let [batch, length, _, _, size] = of_rank(site, input)?;
    let heads = Dim::from(positive(site, "num_heads")?);
    let packed = [&batch, &length, &heads, &(3 - input).into(), &size].map(Dim::clone);
    require_shape(site, input, &packed)?;
    Ok([batch, heads, length, size])
}

fn rule(site: &mut Site) -> Rule {
    refuse_inputs(site, PAST + 2..PAST + 4)?;
    let dtype = shared_float(site, &[0, 1, 2, BIAS, SCORE_BIAS, PAST, PAST + 1])?;
    let count = positive(site, "num_heads")?;
    let [batch, heads, queries, size] = part_dims(site, 0)?;
    let new = [part_dims(site, 1)?, part_dims(site, 2)?];
    let [key, value] = &new;
    let agree = !batch.differs(&key[0])
        && !size.differs(&key[3])
        && (0..3).all(|axis| !key[axis].differs(&value[axis]));
    ensure!(agree, "its queries, keys and values do not go together: {}", site.describe(0));
    optional_shape(site, BIAS, &[heads.times(&size.plus(&size).plus(&value[3]))])?;
    let keys = past_length(site, PAST, &new)?.plus(&key[2]);
    let scores = [&batch, &heads, &queries, &keys].map(Dim::clone);
    if site.has(PADDING) {
        integer_dtype(site, PADDING)?;
        let shape = match site.dims(PADDING)?.len() {
            1 => vec![&batch],
            2 => vec![&batch, &keys],
            _ => vec![&batch, &queries, &keys],
        };
        require_shape(site, PADDING, &Vec::from_iter(shape.into_iter().cloned()))?;
    }
    if site.has(SCORE_BIAS) {
        require_broadcast(site, SCORE_BIAS, &scores)?;
    }
    let facts = vec![
        Fact::new(dtype, [batch, queries, heads.times(&value[3])]),
        Fact::new(dtype, of_length(key, &keys)),
        Fact::new(dtype, of_length(value, &keys)),
        Fact::new(dtype, scores),
    ];
    inline_all(site, facts, &|e, x| {
        let mut parts = biased_parts(e, x, count);
        let past = x.optional(PAST).map_or(0, |past| e.shape(past)[2]);
        for part in (1..3).filter(|_| site.has(PAST)) {
            parts[part] = e.concat(&[x[PAST + part - 1], parts[part]], 2);
        }
        let mask = mask(site, e, x, [e.shape(parts[0])[2], past, e.shape(parts[1])[2]])?;
        let [result, scores] = attend(e, parts, mask, scale(site), 0.0);
        Ok(vec![e.move_axis(result, 1, 2), parts[1], parts[2], scores])
    })
}

/// The query, the key and the value, by head. One that comes so has its bias already.
fn biased_parts(e: &mut Emitter, x: &Operands, heads: usize) -> [ValueId; 3] {
    let mut start = 0;
    [0, 1, 2].map(|part| {
        let input = (0..=part).rfind(|&input| x.optional(input).is_some()).unwrap_or(0);
        let rank = e.shape(x[input]).len();
        let own = if rank == 5 {
            let own = e.at(x[input], 3, part - input);
            e.move_axis(own, 2, 1)
        } else {
            by_head(e, x[input], heads)
        };
        let size = e.shape(own)[3];
        let range = start..start + heads * size;
        start = range.end;
        let Some(bias) = x.optional(BIAS).filter(|_| rank != 4) else { return own };
        let bias = e.slice(bias, 0, range);
        let bias = e.reshape(bias, &[heads, 1, size]);
        e.eval(own + bias)
    })
}

/// All that is added to the scores.
fn mask(
    site: &Site,
    e: &mut Emitter,
    x: &Operands,
    [queries, past, keys]: [usize; 3],
) -> Rule<Option<ValueId>> {
    let places = e.indices(DType::I32, keys, 0, 1);
    let mut mask = x.optional(SCORE_BIAS).map(|bias| Term::from(e.widened(bias)));
    if let Some(padding) = x.optional(PADDING) {
        let shape = e.shape(padding);
        let is_seen = match shape[..] {
            [batch] => places.with(Less, e.reshape(padding, &[batch, 1, 1, 1])),
            [batch, _] => e.reshape(padding, &[batch, 1, 1, keys]).with(Greater, 0.0),
            _ => e.unsqueeze(padding, 1).with(Greater, 0.0),
        };
        let filter = is_seen.choose(0.0, f64::from(site.float("mask_filter_value")?));
        mask = [mask, Some(filter)].into_iter().flatten().reduce(|bias, filter| bias + filter);
    }
    if site.flag("unidirectional") && queries > 1 {
        // The last query sees all keys, although they may outnumber the queries.
        let reach = move |row| if row + 1 < queries { past + row } else { keys } as i64;
        let is_seen = places.with(LessOrEqual, e.table(DType::I32, &[queries, 1], reach));
        mask = Some(is_seen.choose(mask.unwrap_or(0.0.into()), f64::NEG_INFINITY));
    }
    Ok(mask.map(|mask| {
        let mask = e.eval(mask);
        let mut shape = e.shape(mask);
        shape.pop();
        shape.push(keys);
        e.expand(mask, &shape)
    }))
}
