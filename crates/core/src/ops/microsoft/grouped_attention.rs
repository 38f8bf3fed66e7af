use super::heads::{of_length, past_length, refuse_inputs, scale};
use super::rotary::pairs;
use crate::graph::{
    AttributeDef, AttributeKind, Dim, Emitter, Fact, OpDef, Port, Rule, Site, ValueId,
};
use crate::library::Function::{And, Greater, LessOrEqual};
use crate::numeric::{DType, TensorType};
use crate::ops::attention::{attend, by_head};
use crate::ops::cache::Append;
use crate::ops::checks::{
    count_input, integer_dtype, known, of_rank, optional_shape, positive, require_broadcast,
    require_shape, share, shared_float,
};
use crate::ops::composite::Defined;
use crate::ops::domains::MICROSOFT;
use crate::ops::inlined::{Operands, inline_all};
use crate::ops::rotary::rotated;
use crate::ops::term::{Operand, Term};
use crate::prelude::*;

const PAST: usize = 3;
const LAST_PLACES: usize = 5;
const TOTAL: usize = 6;
const COS: usize = 7;
const POSITIONS: usize = 9;
const BIAS: usize = 10;
const SINK: usize = 11;
const UNQUANTISED: &[&str] = &["NONE"];

pub const OPS: &[OpDef] = &[OpDef::new(
    "GroupQueryAttention",
    &[1],
    &[
        Port::data("query"),
        Port::data("key").optional(),
        Port::data("value").optional(),
        Port::data("past_key").optional(),
        Port::data("past_value").optional(),
        Port::data("seqlens_k"),
        Port::sizing("total_sequence_length"),
        Port::data("cos_cache").optional(),
        Port::data("sin_cache").optional(),
        Port::data("position_ids").optional(),
        Port::data("attention_bias").optional(),
        Port::data("head_sink").optional(),
        Port::data("k_scale").optional(),
        Port::data("v_scale").optional(),
    ],
    rule,
    "Causal attention over a cache that each sample has filled to a length of its own. The cache cannot be quantised.",
)
.in_domain(MICROSOFT)
.with(&[
    AttributeDef::required("num_heads", AttributeKind::Int, "1"),
    AttributeDef::required("kv_num_heads", AttributeKind::Int, "1"),
    AttributeDef::optional("scale", AttributeKind::Float),
    AttributeDef::float("softcap", "0"),
    AttributeDef::int("causal", "1"),
    AttributeDef::int("local_window_size", "-1"),
    AttributeDef::int("do_rotary", "0"),
    AttributeDef::int("rotary_interleaved", "0"),
    AttributeDef::int("smooth_softmax", "0"),
    AttributeDef::text("k_quant_type", UNQUANTISED, "NONE"),
    AttributeDef::text("v_quant_type", UNQUANTISED, "NONE"),
])
.with_outputs(3)];

fn rule(site: &mut Site) -> Rule {
    refuse_inputs(site, SINK + 1..SINK + 3)?;
    let dtype = shared_float(site, &[0, 1, 2, PAST, PAST + 1, COS, COS + 1, BIAS, SINK])?;
    let heads = positive(site, "num_heads")?;
    let shared = positive(site, "kv_num_heads")?;
    share(&heads.into(), shared, "heads of the queries")?;
    ensure!(site.has(1) == site.has(2), "it needs both `key` and `value`, or neither");
    let [batch, queries, width] = of_rank(site, 0)?;
    let packed = if site.has(1) { heads } else { heads + 2 * shared };
    let size = known(&share(&width, packed, "elements of a row of `query`")?)?;
    for input in 1..3 {
        optional_shape(site, input, &[batch.clone(), queries.clone(), (shared * size).into()])?;
    }
    let new = [batch.clone(), shared.into(), queries.clone(), size.into()];
    let past = past_length(site, PAST, &[new.clone(), new.clone()])?;
    integer_dtype(site, LAST_PLACES)?;
    let is_each = !Dim::product(&site.dims(LAST_PLACES)?).differs(&batch);
    ensure!(is_each, "{}, but must have one length for each sample", site.describe(LAST_PLACES));
    if site.flag("do_rotary") {
        let turned = 2 * pairs(site, COS)?;
        ensure!(turned <= size, "{}, but a head has {size} elements", site.describe(COS));
    }
    if site.has(POSITIONS) {
        integer_dtype(site, POSITIONS)?;
        require_shape(site, POSITIONS, &[batch.clone(), queries.clone()])?;
    }
    optional_shape(site, SINK, &[heads.into()])?;
    let total = count_input(site, TOTAL, queries.known().unwrap_or(1))?;
    if site.has(BIAS) {
        let [.., keys] = of_rank::<4>(site, BIAS)?;
        ensure!(known(&keys)? >= total, "{}, but there are {total} keys", site.describe(BIAS));
        require_broadcast(site, BIAS, &[batch.clone(), heads.into(), queries.clone(), keys])?;
    }
    let length = total.max(known(&past)?);
    let present = Fact::new(dtype, of_length(&new, &length.into()));
    let facts =
        vec![Fact::new(dtype, [batch, queries, (heads * size).into()]), present.clone(), present];
    let attention = Grouped { site, heads, shared, total, length };
    inline_all(site, facts, &|e, x| attention.define(e, x))
}

struct Grouped<'a> {
    site: &'a Site<'a>,
    heads: usize,
    /// The heads of the keys and of the values.
    shared: usize,
    /// The most keys that any sample has.
    total: usize,
    /// Of the cache.
    length: usize,
}

impl Grouped<'_> {
    fn define(&self, e: &mut Emitter, x: &Operands) -> Rule<Vec<ValueId>> {
        let Self { site, heads, shared, .. } = *self;
        let mut parts = if site.has(1) {
            [(0, heads), (1, shared), (2, shared)].map(|(input, heads)| by_head(e, x[input], heads))
        } else {
            let all = by_head(e, x[0], heads + 2 * shared);
            [0..heads, heads..heads + shared, heads + shared..heads + 2 * shared]
                .map(|range| e.slice(all, 1, range))
        };
        let [batch, _, queries, size] = e.sizes(parts[0]);
        let lasts = e.conform(x[LAST_PLACES], &TensorType::new(DType::I32, [batch, 1]));
        // A first prompt starts at 0, although it may be padded at its end.
        let is_first = queries == self.total;
        let starts =
            if is_first { e.zeros(&e.ty(lasts)) } else { e.eval(lasts + (1.0 - queries as f64)) };
        let steps = e.indices(DType::I32, queries, 0, 1);
        let places = e.eval(starts + steps);
        if site.flag("do_rotary") {
            let mut positions = x.optional(POSITIONS).unwrap_or(places);
            if is_first && site.has(POSITIONS) {
                // A first prompt counts on from the very first position.
                let first = e.reshape(positions, &[1, batch * queries]);
                let first = e.slice(first, 1, 0..1);
                positions = e.eval(first + steps);
            }
            let angles = [x[COS], x[COS + 1]].map(|table| e.gather(table, positions, 0));
            for part in &mut parts[..2] {
                *part = rotated(e, *part, angles, site.flag("rotary_interleaved"));
            }
        }
        let starts = e.reshape(starts, &[batch]);
        let ty = TensorType::new(e.dtype(x[0]), [batch, shared, self.length, size]);
        for (past, new) in (PAST..).zip(&mut parts[1..]) {
            *new = match x.optional(past).filter(|_| !is_first) {
                Some(past) => e.emit("Append", Defined(Append), &[past, *new, starts], &ty),
                None => e.fitted(*new, Append::AXIS, self.length),
            };
        }
        let [_, key, value] = parts;
        let mut mask = self.mask(e, x, places, lasts)?;
        if site.has(SINK) || site.int("smooth_softmax")? == 1 {
            // A sink is a key of zeros with no value, whose score is all bias.
            let sink =
                x.optional(SINK).unwrap_or_else(|| e.zeros(&TensorType::new(ty.dtype, [heads])));
            let sink = e.conform(sink, &TensorType::new(e.dtype(mask), [heads, 1, 1]));
            let columns = [(mask, self.length), (sink, 1)]
                .map(|(part, keys)| e.expand(part, &[batch, heads, queries, keys]));
            mask = e.concat(&columns, 3);
            parts[1] = e.padded(key, Append::AXIS, [0, 1]);
            parts[2] = e.padded(value, Append::AXIS, [0, 1]);
        }
        let [result, _] = attend(e, parts, Some(mask), scale(site), site.float("softcap")?.into());
        Ok(vec![e.move_axis(result, 1, 2), key, value])
    }

    /// `places` has those of the queries, and `lasts` that of each sample's last key.
    fn mask(
        &self,
        e: &mut Emitter,
        x: &Operands,
        places: ValueId,
        lasts: ValueId,
    ) -> Rule<ValueId> {
        let [batch, queries] = e.sizes(places);
        let keys = e.indices(DType::I32, self.length, 0, 1);
        let places = e.reshape(places, &[batch, 1, queries, 1]);
        let mut is_seen = keys.with(LessOrEqual, e.reshape(lasts, &[batch, 1, 1, 1]));
        if self.site.flag("causal") {
            is_seen = is_seen.with(And, keys.with(LessOrEqual, places));
        }
        let window = self.site.int("local_window_size")?;
        if (0..self.length as i64).contains(&window) {
            is_seen = is_seen.with(And, keys.with(Greater, places - window as f64));
        }
        let bias = x.optional(BIAS).map_or(Term::Number(0.0), |bias| {
            let bias = e.fitted(bias, 3, self.length);
            e.widened(bias).into()
        });
        Ok(e.eval(is_seen.choose(bias, f64::NEG_INFINITY)))
    }
}
