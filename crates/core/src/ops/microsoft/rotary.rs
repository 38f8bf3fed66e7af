use crate::graph::{AttributeDef, Dim, OpDef, Port, Rule, Site};
use crate::numeric::DType;
use crate::ops::attention::by_head;
use crate::ops::checks::{
    integer_dtype, known, of_rank, require_shape, share, shared_float, within_limit,
};
use crate::ops::domains::MICROSOFT;
use crate::ops::inlined::inline;
use crate::ops::rotary::rotated;
use crate::prelude::*;

pub const OPS: &[OpDef] = &[OpDef::new(
    "RotaryEmbedding",
    &[1],
    &[
        Port::data("input"),
        Port::data("position_ids"),
        Port::data("cos_cache"),
        Port::data("sin_cache"),
    ],
    rule,
    "As ONNX's, but a single position is that of the first token.",
)
.in_domain(MICROSOFT)
.with(&[
    AttributeDef::int("interleaved", "0"),
    AttributeDef::int("num_heads", "0"),
    AttributeDef::int("rotary_embedding_dim", "0"),
    AttributeDef::int("is_packed_batching", "0"),
    AttributeDef::float("scale", "1"),
])];

/// How many pairs are turned by the cosines at this input, and the sines at the next.
pub fn pairs(site: &Site, input: usize) -> Rule<usize> {
    let table = of_rank::<2>(site, input)?;
    require_shape(site, input + 1, &table)?;
    within_limit("the number of angles", known(&table[1])? as i64, 1)
}

fn rule(site: &mut Site) -> Rule {
    let dtype = shared_float(site, &[0, 2, 3])?;
    let pairs = pairs(site, 2)?;
    let shape = site.dims(0)?;
    let (heads, length, size) = match (&shape[..], site.int("num_heads")?) {
        ([_, length, width], 0) => {
            (known(&share(width, 2 * pairs, "elements of a row")?)?, length.clone(), 2 * pairs)
        }
        ([_, length, width], heads) => {
            let heads = within_limit("`num_heads`", heads, 1)?;
            (heads, length.clone(), known(&share(width, heads, "elements of a row")?)?)
        }
        _ => {
            let [_, heads, length, size] = of_rank(site, 0)?;
            (known(&heads)?, length, known(&size)?)
        }
    };
    let turned = Some(site.int("rotary_embedding_dim")?).filter(|&dim| dim != 0);
    let turned = turned.unwrap_or(size as i64);
    ensure!(
        turned == 2 * pairs as i64 && 2 * pairs <= size,
        "it would turn {turned} of a head's {size} elements, but {}",
        site.describe(2)
    );
    integer_dtype(site, 1)?;
    let positions = site.dims(1)?;
    let is_offset = positions.len() < 2 && Dim::product(&positions) == Dim::Known(1);
    if !is_offset {
        require_shape(site, 1, &[shape[0].clone(), length])?;
    }
    inline(site, dtype, &shape, &|e, x| {
        let data = by_head(e, x[0], heads);
        let mut positions = x[1];
        if is_offset {
            let first = e.reshape(positions, &[1, 1]);
            let steps = e.indices(DType::I32, e.shape(data)[2], 0, 1);
            positions = e.eval(first + steps);
        }
        let angles = [x[2], x[3]].map(|table| e.gather(table, positions, 0));
        let result = rotated(e, data, angles, site.flag("interleaved"));
        Ok(if data == x[0] { result } else { e.move_axis(result, 1, 2) })
    })
}
