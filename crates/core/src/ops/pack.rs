//! Between small codes and the words whose bits hold them.

use super::checks::{count_input, known, named_dtype, of_least_rank, require_shape};
use super::composite::{Composite, Defined, without_axes};
use super::term::Operand;
use crate::graph::AttributeKind::Int;
use crate::graph::{
    Arithmetic, AttributeDef, Built, Dim, Emitter, Fact, Links, OpDef, Port, Rule, Site, Types,
    ValueId, trailing_links,
};
use crate::library::Function::Mod;
use crate::numeric::{DType, TensorType};
use crate::prelude::*;

const ATTRIBUTES: &[AttributeDef] = &[
    AttributeDef::int("axis", "-1"),
    AttributeDef::optional("bits", Int),
    AttributeDef::optional("radix", Int),
    AttributeDef::optional("group_size", Int),
    AttributeDef::int("output_type", "2"),
];

pub const OPS: &[OpDef] = &[
    OpDef::new(
        "Pack",
        &[29],
        &[Port::data("X")],
        pack,
        "Packs codes of a few bits, or groups of digits, into words along an axis.",
    )
    .with(ATTRIBUTES),
    OpDef::new(
        "Unpack",
        &[29],
        &[Port::data("X"), Port::sizing("count")],
        unpack,
        "The inverse of Pack.",
    )
    .with(ATTRIBUTES.split_at(4).0),
];

/// A number as `count` digits of a radix, from the lowest.
#[derive(Clone, Copy, Debug)]
struct Digits {
    radix: i64,
    count: usize,
}

impl Digits {
    fn bits(count: usize) -> Self {
        Self { radix: 2, count }
    }

    fn of_group(site: &Site) -> Rule<Self> {
        let given = ["bits", "radix", "group_size"].map(|name| site.int(name).ok());
        match given {
            [Some(bits @ 1..=8), None, None] => Ok(Self { radix: 1 << bits, count: 1 }),
            [None, Some(radix @ 2..=256), Some(size @ 1..64)]
                if radix.checked_pow(size as u32).is_some() =>
            {
                Ok(Self { radix, count: size as usize })
            }
            _ => Err(error!("it needs `bits` from 1 to 8, or else a `radix` and a `group_size`")
                .with_hint("the radix is from 2 to 256, and a group must fit in an int64")
                .into()),
        }
    }

    /// How many bits hold the largest such number.
    fn width(self) -> usize {
        (i128::from(self.radix).pow(self.count as u32) - 1).ilog2() as usize + 1
    }

    fn places(self, e: &mut Emitter) -> ValueId {
        let dtype = if self.width() < 31 { DType::I32 } else { DType::I64 };
        e.table(dtype, &[self.count], move |digit| self.radix.pow(digit as u32))
    }

    /// Takes rows of digits to rows of `count` numbers. Digits that are lacking are 0.
    fn joined(self, e: &mut Emitter, digits: ValueId, count: usize) -> ValueId {
        let rows = e.shape(digits)[0];
        let places = self.places(e);
        let digits = e.fitted(digits, 1, count * self.count);
        let digits =
            e.conform(digits, &TensorType::new(e.dtype(places), [rows, count, self.count]));
        let terms = e.times(digits, places);
        let numbers = e.sum(terms, &[2]);
        e.reshape(numbers, &[rows, count])
    }

    /// Takes rows of numbers to rows of their digits.
    fn split(self, e: &mut Emitter, numbers: ValueId) -> ValueId {
        let [rows, count] = e.sizes(numbers);
        let places = self.places(e);
        let numbers = e.conform(numbers, &TensorType::new(e.dtype(places), [rows, count, 1]));
        let digits = e.eval((numbers / places).with(Mod, self.radix as f64));
        e.reshape(digits, &[rows, count * self.count])
    }
}

#[derive(Debug)]
struct Repack {
    axis: usize,
    group: Digits,
    word: Digits,
    is_unpacking: bool,
}

impl Repack {
    fn of(site: &Site, word: DType, is_unpacking: bool) -> Rule<Self> {
        let is_word = matches!(word, DType::U8 | DType::U32);
        ensure!(is_word, "its words are {word}, but must be uint8 or uint32");
        let axis = site.axis(site.int("axis")?, of_least_rank(site, 0, 1)?.len())?;
        let group = Digits::of_group(site)?;
        Ok(Self { axis, group, word: Digits::bits(8 * word.size()), is_unpacking })
    }

    /// The shape of the words that hold `count` codes along the axis. On the way, each bit is an element.
    fn words(&self, site: &Site, count: usize) -> Rule<Vec<Dim>> {
        let mut shape = site.dims(0)?;
        let bits = count.div_ceil(self.group.count) as u64 * self.group.width() as u64;
        let words = bits.div_ceil(self.word.count as u64) as i64;
        shape[self.axis] = Dim::Known(words * self.word.count as i64);
        Fact::new(DType::I64, &*shape).check().map_err(|fault| fault.about("its bits"))?;
        shape[self.axis] = Dim::Known(words);
        Ok(shape)
    }
}

fn pack(site: &mut Site) -> Rule {
    let word = named_dtype(site, "output_type")?.unwrap_or(DType::U8);
    site.result_dtype = Some(word);
    site.dtype_among(0, "uint8", |dtype| dtype == DType::U8)?;
    let op = Repack::of(site, word, false)?;
    let shape = op.words(site, known(&site.dims(0)?[op.axis])?)?;
    Ok(Built::new(Defined(op), word, shape))
}

fn unpack(site: &mut Site) -> Rule {
    site.result_dtype = Some(DType::U8);
    let op = Repack::of(site, site.dtype(0)?, true)?;
    let count = count_input(site, 1, 0)?;
    let mut shape = op.words(site, count)?;
    require_shape(site, 0, &shape)?;
    shape[op.axis] = count.into();
    Ok(Built::new(Defined(op), DType::U8, shape))
}

impl Composite for Repack {
    fn define(&self, e: &mut Emitter, inputs: &[ValueId], outputs: &[TensorType]) -> Vec<ValueId> {
        let lines = e.around(inputs[0], self.axis);
        let [before, length, after] = e.sizes(lines);
        let lines = e.swap_last_axes(lines);
        let lines = e.reshape(lines, &[before * after, length]);
        let count = outputs[0].shape[self.axis];
        let group_bits = Digits::bits(self.group.width());
        let results = if self.is_unpacking {
            let bits = self.word.split(e, lines);
            let groups = group_bits.joined(e, bits, count.div_ceil(self.group.count));
            let codes = self.group.split(e, groups);
            e.fitted(codes, 1, count)
        } else {
            let groups = self.group.joined(e, lines, length.div_ceil(self.group.count));
            let bits = group_bits.split(e, groups);
            self.word.joined(e, bits, count)
        };
        let results = e.rearranged(results, &[before, after, count], &[0, 2, 1]);
        vec![e.conform(results, &outputs[0])]
    }

    fn links(&self, types: &Types, _: usize, _: usize) -> Links {
        without_axes(trailing_links(&types.inputs[0], &types.outputs[0]), [self.axis])
    }

    fn arithmetic(&self) -> Arithmetic {
        Arithmetic::Fixed
    }

    fn unpacks(&self) -> bool {
        self.is_unpacking
    }
}
