use super::attention::{by_head, head_dims};
use super::checks::{integer_dtype, of_rank, require_broadcast, require_shape, shared_float};
use super::inlined::inline;
use crate::graph::{
    AttributeDef, AttributeKind, Dim, Emitter, OpDef, Port, Rule, Site, Stop, ValueId,
};
use crate::prelude::*;

pub const OPS: &[OpDef] = &[OpDef::new(
    "RotaryEmbedding",
    &[23],
    &[
        Port::data("X"),
        Port::data("cos_cache"),
        Port::data("sin_cache"),
        Port::data("position_ids").optional(),
    ],
    rule,
    "Turns pairs of each head's elements through angles that depend on the position.",
)
.with(&[
    AttributeDef::int("interleaved", "0"),
    AttributeDef::optional("num_heads", AttributeKind::Int),
    AttributeDef::int("rotary_embedding_dim", "0"),
])];

fn rule(site: &mut Site) -> Rule {
    let [batch, heads, length, size] = head_dims(site, 0, "num_heads")?;
    let size = size.known().ok_or(Stop::Unknown)?;
    let turned = Some(site.int("rotary_embedding_dim")?).filter(|&dim| dim != 0).unwrap_or(size);
    ensure!(
        turned % 2 == 0 && (0..=size).contains(&turned),
        "it would turn {turned} of a head's {size} elements, but they must be pairs within it"
    );
    let pairs = Dim::Known(turned / 2);
    let cache = if site.has(3) {
        integer_dtype(site, 3)?;
        of_rank::<2>(site, 3)?;
        require_broadcast(site, 3, &[batch, length])?;
        vec![of_rank::<2>(site, 1)?[0].clone(), pairs]
    } else {
        require_broadcast(site, 1, &[batch, length, pairs.clone()])?;
        [&of_rank::<3>(site, 1)?[..2], &[pairs]].concat()
    };
    (1..3).try_for_each(|input| require_shape(site, input, &cache))?;

    let is_interleaved = site.flag("interleaved");
    inline(site, shared_float(site, &[0, 1, 2])?, &site.dims(0)?, &|e, x| {
        let data = by_head(e, x[0], heads.known().unwrap_or(1) as usize);
        let angles = [x[1], x[2]]
            .map(|cache| x.optional(3).map_or(cache, |positions| e.gather(cache, positions, 0)));
        let result = rotated(e, data, angles, is_interleaved);
        Ok(if data == x[0] { result } else { e.move_axis(result, 1, 2) })
    })
}

/// Turns data that is by head. The cosines and sines are `[batch, sequence, pairs]`.
pub fn rotated(
    e: &mut Emitter,
    data: ValueId,
    angles: [ValueId; 2],
    is_interleaved: bool,
) -> ValueId {
    let pairs = e.shape(angles[0])[2];
    let [cos, sin] = angles.map(|angles| e.unsqueeze(angles, 1));
    let [a, b] = [0, 1].map(|side| match is_interleaved {
        true => e.step_slice(data, 3, side, 2, pairs),
        false => e.slice(data, 3, side * pairs..(side + 1) * pairs),
    });
    let sides = [e.eval(a * cos - b * sin), e.eval(a * sin + b * cos)];
    let result = e.stack(&sides, if is_interleaved { 4 } else { 3 });
    let [batch, heads, length, size] = e.sizes(data);
    let result = e.reshape(result, &[batch, heads, length, 2 * pairs]);
    if 2 * pairs == size {
        return result;
    }
    let rest = e.slice(data, 3, 2 * pairs..size);
    e.concat(&[result, rest], 3)
}
