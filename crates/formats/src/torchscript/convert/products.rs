//! Products of matrices and vectors.

use super::arithmetic::Least;
use super::call::{Call, Entry};
use super::outcome::Outcome;
use tilescope_core::ensure;
use tilescope_core::graph::Handle;

pub(super) const OPS: &[Entry] = &[
    ("matmul", |call| product(call, [0, 1], None).map(|product| call.tensor(product))),
    ("mm", |call| product(call, [0, 1], Some([2, 2])).map(|product| call.tensor(product))),
    ("bmm", |call| {
        let [a, b] = [call.shape(0)?, call.shape(1)?];
        ensure!(a.first() == b.first(), "the shapes {a:?} and {b:?} differ in their batch");
        product(call, [0, 1], Some([3, 3])).map(|product| call.tensor(product))
    }),
    ("mv", |call| product(call, [0, 1], Some([2, 1])).map(|product| call.tensor(product))),
    ("dot", |call| product(call, [0, 1], Some([1, 1])).map(|product| call.tensor(product))),
    ("outer", |call| {
        let [x, _] = factors(call, [0, 1], Some([1, 1]))?;
        let column = call.converter.reshape(x, &[call.ty(x).elements(), 1])?;
        let pair = [call.contiguous(column), call.argument(1)];
        call.promoting("Mul", &pair, Least::Any).map(|product| call.tensor(product))
    }),
    ("addmm", addmm),
    ("linear", |call| {
        let [x, weight] = factors(call, [0, 1], None)?;
        ensure!(call.ty(weight).shape.len() <= 2, "its weight is {}", call.ty(weight));
        let weight = call.emit("Transpose", &[weight])?;
        let mut y = call.emit("MatMul", &[x, weight])?;
        if !call.is_none(2) {
            y = call.values_at(2).and_then(|bias| call.emit("Add", &[y, bias]))?;
        }
        Ok(call.tensor(y))
    }),
];

fn factors(
    call: &mut Call,
    indices: [usize; 2],
    ranks: Option<[usize; 2]>,
) -> Outcome<[Handle; 2]> {
    let factors = [call.values_at(indices[0])?, call.values_at(indices[1])?];
    let [own, other] = factors.map(|factor| call.ty(factor));
    if let Some(ranks @ [first, second]) = ranks {
        ensure!(
            ranks == [own.shape.len(), other.shape.len()],
            "it needs ranks {first} and {second}, but is given {own} and {other}"
        );
    }
    Ok(factors)
}

fn product(call: &mut Call, indices: [usize; 2], ranks: Option<[usize; 2]>) -> Outcome<Handle> {
    factors(call, indices, ranks).and_then(|factors| call.emit("MatMul", &factors))
}

/// `beta * bias + alpha * (a @ b)`. A term whose factor is 0 is not read, so its NaNs do not count.
fn addmm(call: &mut Call) -> Outcome {
    let product = product(call, [1, 2], Some([2, 2]))?;
    let ty = call.ty(product);
    let bias = call.values_at(0)?;
    let mut terms = Vec::new();
    for (term, index) in [(product, 4), (bias, 3)] {
        let factor = if call.is_none(index) {
            call.graph.integer(1)
        } else {
            call.converted(index, ty.dtype)?
        };
        match call.known(factor).map(|factor| factor.real()) {
            Some(1.0) => terms.push(term),
            Some(0.0) if !terms.is_empty() => {}
            Some(0.0) => terms.push(call.graph.zeros(&(&ty).into())?),
            Some(_) => terms.push(call.emit("Mul", &[term, factor])?),
            None => {
                let is_zero = call.emit_by("Equal", factor, 0_i64)?;
                let scaled = call.emit("Mul", &[term, factor])?;
                terms.push(call.emit("Where", &[is_zero, factor, scaled])?);
            }
        }
    }
    let sum = if terms.len() == 2 { call.emit("Add", &terms)? } else { terms[0] };
    ensure!(call.ty(sum) == ty, "its bias is {}, but its product {ty}", call.ty(bias));
    Ok(call.tensor(sum))
}
