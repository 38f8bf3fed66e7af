//! Finds how far apart two computed integers are, where that is the same on every trip.

use super::{Assembly, Handle, Making};
use alloc::collections::BTreeMap;

/// How many ops are looked through.
const MOST_STEPS: usize = 256;

/// A sum of multiples of elements. The term with no element is a constant.
type Sum = BTreeMap<Option<(Handle, usize)>, i64>;

fn constant_of(sum: &Sum) -> Option<i64> {
    sum.iter()
        .all(|(term, &factor)| term.is_none() || factor == 0)
        .then(|| sum.get(&None).copied().unwrap_or(0))
}

fn plus(mut sum: Sum, other: &Sum, factor: i64) -> Sum {
    for (&term, &own) in other {
        let total = sum.entry(term).or_default();
        *total = total.wrapping_add(own.wrapping_mul(factor));
    }
    sum
}

impl Assembly<'_> {
    /// One element of an integer tensor, if it is the same whatever the data.
    pub fn fixed_element(&self, value: Handle, element: usize) -> Option<i64> {
        constant_of(&self.sum(value, element, &mut { MOST_STEPS }))
    }

    /// `end - start` for one element of each, if it is the same whatever the data.
    pub fn fixed_distance(&self, start: Handle, end: Handle, element: usize) -> Option<i64> {
        let [start, end] = [start, end].map(|bound| self.sum(bound, element, &mut { MOST_STEPS }));
        constant_of(&plus(end, &start, -1))
    }

    fn sum(&self, value: Handle, element: usize, steps: &mut usize) -> Sum {
        let value = self.originals.get(&value).copied().unwrap_or(value);
        match self.value(value).known().filter(|values| element < values.len()) {
            Some(values) => [(None, values.get(element).integer() as i64)].into(),
            None => self
                .through_op(value, element, steps)
                .unwrap_or_else(|| [(Some((value, element)), 1)].into()),
        }
    }

    fn through_op(&self, value: Handle, element: usize, steps: &mut usize) -> Option<Sum> {
        *steps = steps.checked_sub(1)?;
        let (graph, &Making::Op(_, Some(node))) =
            (&self.scopes[value.scope].graph, self.makings.get(&value)?)
        else {
            return None;
        };
        let (node, count) = (&graph.nodes[node], graph[value.id].fact.concrete()?.elements());
        let is_small_integer = |&id| {
            graph[id].fact.concrete().is_some_and(|ty| {
                ty.dtype.is_integer() && ty.dtype.size() >= 4 && ty.elements() <= MOST_STEPS
            })
        };
        (count <= MOST_STEPS && node.inputs.iter().all(is_small_integer)).then_some(())?;
        let operand = |input: usize| Handle { scope: value.scope, id: node.inputs[input] };
        if let Some(view) = node.op.as_view() {
            let mut source = None;
            for block in view.sources(&graph.types(node)).blocks() {
                block.for_each_element(|to, from| {
                    source = source.or((to == element).then_some((block.variable, from)))
                });
            }
            return source.map(|(input, from)| self.sum(operand(input.index()), from, steps));
        }
        let mut side = |input: usize| {
            let len = graph.ty(*node.inputs.get(input)?).elements();
            (len == 1 || len == count).then(|| self.sum(operand(input), element % len, steps))
        };
        match node.op_type.as_str() {
            "Cast" => side(0),
            "Neg" => Some(plus(Sum::new(), &side(0)?, -1)),
            "Add" => Some(plus(side(0)?, &side(1)?, 1)),
            "Sub" => Some(plus(side(0)?, &side(1)?, -1)),
            "Mul" => {
                let (a, b) = (side(0)?, side(1)?);
                let scaled = |sum: &Sum, by: &Sum| Some(plus(Sum::new(), sum, constant_of(by)?));
                scaled(&a, &b).or_else(|| scaled(&b, &a))
            }
            _ => None,
        }
    }
}
