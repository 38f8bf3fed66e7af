//! Sums of products, written with a letter for each axis. Operands are multiplied from left to right.

use super::elementwise::number_dtype;
use super::inlined::inline;
use crate::diagnostic::counted;
use crate::graph::{
    AttributeDef, AttributeKind, Dim, Emitter, OpDef, Port, Rule, Site, ValueId, broadcast_dims,
};
use crate::limits;
use crate::prelude::*;
use alloc::collections::BTreeMap;

pub const OPS: &[OpDef] = &[OpDef::new(
    "Einsum",
    &[12, 28],
    &[Port::data("Inputs").repeated()],
    rule,
    "Multiplies its inputs, and sums over the letters that the result lacks.",
)
.with(&[AttributeDef::required("equation", AttributeKind::Text(&[]), "ij,jk->ik")])];

/// A letter, or one of the axes that an ellipsis stands for. Those come first, and end at [`ELLIPSIS_END`].
type Label = u8;
const ELLIPSIS_END: Label = limits::RANK as Label;

/// `spare` says how many axes an ellipsis stands for, given the number of letters.
fn labels(term: &str, spare: impl FnOnce(usize) -> usize) -> Rule<Vec<Label>> {
    let (before, after) = term.split_once("...").unwrap_or((term, ""));
    let is_plain = before.bytes().chain(after.bytes()).all(|byte| byte.is_ascii_alphabetic());
    ensure!(is_plain, "the term `{term}` must be letters, with at most one `...`");
    let count = if term.contains('.') { spare(before.len() + after.len()) } else { 0 };
    let unnamed = ELLIPSIS_END - count as Label..ELLIPSIS_END;
    Ok(before.bytes().chain(unnamed).chain(after.bytes()).collect())
}

fn rule(site: &mut Site) -> Rule {
    number_dtype(site, 0)?;
    let dtype = site.shared_dtype(0..site.input_count())?;
    let equation = site.text("equation")?.replace(' ', "");
    let sides = equation.split_once("->");
    let terms: Vec<_> = sides.map_or(&*equation, |sides| sides.0).split(',').collect();
    let inputs = counted(site.input_count(), "input");
    ensure!(
        terms.len() == site.input_count(),
        "it has {inputs}, but `{equation}` has {}",
        terms.len()
    );

    let mut sizes = BTreeMap::<Label, Dim>::new();
    let mut operands = Vec::new();
    for (input, term) in terms.into_iter().enumerate() {
        let dims = site.dims(input)?;
        let own = labels(term, |letters| dims.len().saturating_sub(letters))?;
        let misfit =
            || error!("{}, which does not fit `{term}` in `{equation}`", site.describe(input));
        if own.len() != dims.len() {
            return Err(misfit().into());
        }
        for (&label, dim) in own.iter().zip(&dims) {
            let is_square =
                own.iter().zip(&dims).all(|(&l, other)| l != label || !dim.differs(other));
            let size = sizes.entry(label).or_insert(Dim::Known(1));
            let both = broadcast_dims(core::slice::from_ref(size), core::slice::from_ref(dim));
            *size = both.filter(|_| is_square).ok_or_else(misfit)?.remove(0);
        }
        operands.push(own);
    }
    let uses = |label: Label| operands.iter().flatten().filter(|&&own| own == label).count();
    let result = match sides {
        Some((_, term)) => labels(term, |_| sizes.range(..ELLIPSIS_END).count())?,
        None => sizes.keys().copied().filter(|&l| l < ELLIPSIS_END || uses(l) == 1).collect(),
    };
    let mut shape = Vec::new();
    for &label in &result {
        let size = sizes.remove(&label).ok_or_else(|| {
            error!("the result of `{equation}` has `{}` twice, or no input has it", label as char)
        })?;
        shape.push(size);
    }
    inline(site, dtype, &shape, &|e, x| {
        let factors = x.all().into_iter().zip(&operands);
        Ok(contract(
            e,
            factors.map(|(value, labels)| Factor { value, labels: labels.clone() }),
            &result,
        ))
    })
}

fn contract(e: &mut Emitter, factors: impl Iterator<Item = Factor>, result: &[Label]) -> ValueId {
    let mut factors: Vec<_> = factors.map(|factor| factor.simplified(e)).collect();
    let mut product = factors.remove(0);
    for (index, next) in factors.iter().enumerate() {
        let later = factors[index + 1..].iter().flat_map(|factor| &factor.labels);
        let wanted: Vec<_> = later.chain(result).copied().collect();
        product = product.times(e, next, &wanted);
    }
    let product = product.summed(e, result);
    let order: Vec<_> = result.iter().copied().filter(|l| product.labels.contains(l)).collect();
    product.arranged(e, &[&order])
}

#[derive(Clone)]
struct Factor {
    value: ValueId,
    labels: Vec<Label>,
}

impl Factor {
    fn axis(&self, label: Label) -> usize {
        self.labels.iter().position(|&own| own == label).unwrap_or(0)
    }

    fn sizes(&self, e: &Emitter, labels: &[Label]) -> Vec<usize> {
        let shape = e.shape(self.value);
        labels.iter().map(|&label| shape[self.axis(label)]).collect()
    }

    fn those(&self, is_wanted: impl Fn(&Label) -> bool) -> Vec<Label> {
        self.labels.iter().copied().filter(is_wanted).collect()
    }

    /// With its labels in some groups, and one axis for each group.
    fn arranged(&self, e: &mut Emitter, groups: &[&[Label]]) -> ValueId {
        let order: Vec<_> = groups.concat().into_iter().map(|label| self.axis(label)).collect();
        let moved = e.rearranged(self.value, &e.shape(self.value), &order);
        let shape: Vec<_> =
            groups.iter().map(|group| self.sizes(e, group).iter().product()).collect();
        e.reshape(moved, &shape)
    }

    /// Along the diagonal of each label that is repeated, and without the axes of length 1, which broadcast.
    fn simplified(mut self, e: &mut Emitter) -> Self {
        for second in (0..self.labels.len()).rev() {
            let first = self.axis(self.labels[second]);
            if first < second {
                let paired = e.move_axis(self.value, second, first + 1);
                let mut shape = e.shape(paired);
                let size = shape.remove(first);
                shape[first] *= size;
                let squares = e.reshape(paired, &shape);
                self.value = e.step_slice(squares, first, 0, size + 1, size);
                self.labels.remove(second);
            }
        }
        self.kept(e, self.those(|&label| self.sizes(e, &[label]) != [1]))
    }

    /// The axes of the other labels must have length 1.
    fn kept(&self, e: &mut Emitter, labels: Vec<Label>) -> Self {
        Self { value: e.reshape(self.value, &self.sizes(e, &labels)), labels }
    }

    fn summed(&self, e: &mut Emitter, wanted: &[Label]) -> Self {
        let axes: Vec<_> =
            (0..self.labels.len()).filter(|&axis| !wanted.contains(&self.labels[axis])).collect();
        let value = if axes.is_empty() { self.value } else { e.sum(self.value, &axes) };
        Self { value, ..self.clone() }.kept(e, self.those(|label| wanted.contains(label)))
    }

    fn times(&self, e: &mut Emitter, other: &Self, wanted: &[Label]) -> Self {
        let left = self.summed(e, &[wanted, &other.labels].concat());
        let right = other.summed(e, &[wanted, &left.labels].concat());
        let groups = left.those(|label| right.labels.contains(label) && wanted.contains(label));
        let summed = left.those(|label| !wanted.contains(label));
        let rows = left.those(|label| !right.labels.contains(label));
        let columns = right.those(|label| !left.labels.contains(label));
        // Each label of the groups keeps an axis of its own, so that any of them can be the batch.
        let each: Vec<_> = groups.chunks(1).collect();
        let a = left.arranged(e, &[&each[..], &[&rows, &summed]].concat());
        let b = right.arranged(e, &[&each[..], &[&summed, &columns]].concat());
        let product = if summed.is_empty() { e.times(a, b) } else { e.matmul(a, b) };
        let outer = [groups, rows].concat();
        let shape = [left.sizes(e, &outer), right.sizes(e, &columns)].concat();
        Self { value: e.reshape(product, &shape), labels: [outer, columns].concat() }
    }
}
