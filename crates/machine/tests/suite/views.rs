//! Views against the plainest model of them: a list with one entry for each element.

use proptest::prelude::*;
use std::collections::BTreeSet;
use tilescope_core::graph::Region;
use tilescope_machine::library::layout;
use tilescope_machine::numeric::{DType, TensorType, row_major_strides};
use tilescope_machine::tiles::{Builder, View};

#[derive(Clone)]
struct Listed {
    shape: Vec<usize>,
    elements: Vec<(usize, usize)>,
}

impl Listed {
    fn of(view: &View) -> Self {
        let mut elements = vec![None; view.len()];
        for block in view.blocks() {
            block.for_each_element(|at, address| {
                assert!(elements[at].replace((block.variable.index(), address)).is_none())
            });
        }
        Self {
            shape: view.shape().to_vec(),
            elements: elements.into_iter().map(Option::unwrap).collect(),
        }
    }

    fn build(shape: &[usize], element: impl Fn(Vec<usize>) -> (usize, usize)) -> Self {
        let strides = row_major_strides(shape);
        let index = |at: usize| {
            strides.iter().zip(shape).map(|(stride, size)| at / stride % size).collect()
        };
        Self {
            shape: shape.to_vec(),
            elements: (0..shape.iter().product()).map(|at| element(index(at))).collect(),
        }
    }

    fn at(&self, index: &[usize]) -> (usize, usize) {
        self.elements[index
            .iter()
            .zip(row_major_strides(&self.shape))
            .map(|(i, stride)| i * stride)
            .sum::<usize>()]
    }
}

/// Applies one operation, chosen by the numbers, to both forms.
fn step(
    builder: &mut Builder,
    view: &View,
    listed: &Listed,
    [kind, a, b, c]: [usize; 4],
) -> (View, Listed) {
    let mut shape = listed.shape.clone();
    let (axis, rank) = (a % shape.len(), shape.len());
    let (size, with) = (shape[axis], |mut index: Vec<usize>, at| {
        index[axis] = at;
        index
    });
    match kind % 5 {
        0 => {
            let (start, step) = (b % size, [1, 1, 2, 3, -1, -2][c % 6]);
            let most = if step > 0 {
                (size - start).div_ceil(step as usize)
            } else {
                start / -step as usize + 1
            };
            shape[axis] = most - (c / 6) % most / 2;
            let element = |index: Vec<usize>| {
                listed.at(&with(index.clone(), (start as i64 + index[axis] as i64 * step) as usize))
            };
            (view.step_slice(axis, start, step, shape[axis]), Listed::build(&shape, element))
        }
        1 => {
            let mut order: Vec<_> = (0..rank).collect();
            order.swap(axis, b % rank);
            shape.swap(axis, b % rank);
            (
                view.transpose(&order),
                Listed::build(&shape, |index| {
                    listed.at(&order.iter().map(|&o| index[o]).collect::<Vec<_>>())
                }),
            )
        }
        2 => {
            let pick = |len: usize, choice: usize| {
                (1..=len).filter(|d| len.is_multiple_of(*d)).cycle().nth(choice).unwrap()
            };
            let first = pick(view.len(), b);
            let second = pick(view.len() / first, c);
            let shape = vec![first, second, view.len() / first / second];
            (view.reshape(&shape), Listed { shape, ..listed.clone() })
        }
        3 if size == 1 => {
            shape[axis] = 2 + b % 3;
            (view.broadcast(&shape), Listed::build(&shape, |index| listed.at(&with(index, 0))))
        }
        _ => {
            shape[axis] = 1 + b % 4;
            let other = if c % 4 == 0 {
                view.clone()
            } else {
                layout::linear(builder, "other", TensorType::new(DType::F64, shape.clone()))
            };
            shape[axis] = size + other.shape()[axis];
            let second = Listed::of(&other);
            let element = |index: Vec<usize>| match index[axis].checked_sub(size) {
                Some(at) => second.at(&with(index, at)),
                None => listed.at(&index),
            };
            (View::concat(&[view.clone(), other.clone()], axis), Listed::build(&shape, element))
        }
    }
}

proptest! {
    #![proptest_config(crate::cases(1500))]

    #[test]
    fn any_chain_of_views_agrees_with_lists(shape in [1..7_usize, 1..9_usize, 1..13_usize], steps in prop::collection::vec([0..60_usize, 0..60_usize, 0..60_usize, 0..60_usize], 1..7)) {
        let mut builder = crate::builder(7);
        let mut view = layout::linear(&mut builder, "x", TensorType::new(DType::F64, shape));
        let mut listed = Listed::of(&view);
        for numbers in steps {
            (view, listed) = step(&mut builder, &view, &listed, numbers);
            prop_assert_eq!(&Listed::of(&view).elements, &listed.elements);
        }
        let variables = builder.variables();
        let tile_of = |&(variable, at): &(usize, usize)| variables[variable].mapping.within(at..at + 1).next().unwrap().tile;
        let tiles: Vec<_> = view.intervals(variables).iter().flat_map(|interval| interval.range().map(|_| interval.tile)).collect();
        prop_assert_eq!(tiles, listed.elements.iter().map(tile_of).collect::<Vec<_>>());

        let distinct: BTreeSet<_> = listed.elements.iter().collect();
        prop_assert_eq!(view.pattern().repeats(), distinct.len() < view.len());
        let (mut counted, mut expected) = ([0; 7], [0; 7]);
        view.count_by_tile(std::slice::from_ref(&(0..view.len())), variables, |tile, count| counted[tile as usize] += count);
        distinct.into_iter().for_each(|element| expected[tile_of(element) as usize] += 1);
        prop_assert_eq!(counted, expected);

        for block in view.blocks() {
            let (mut own, mut boxed) = (Vec::new(), Vec::new());
            block.for_each_element(|at, _| own.push(at));
            for region in Region::covering(std::slice::from_ref(block), view.shape()) {
                region.positions(view.shape()).blocks()[0].for_each_element(|at, _| boxed.push(at));
            }
            boxed.sort_unstable();
            prop_assert_eq!(boxed, own);
        }
    }
}

#[test]
fn many_interleaved_blocks_are_found_again() {
    let types: Vec<_> =
        (0..40).map(|part| TensorType::new(DType::F32, [3, 1 + part % 4])).collect();
    let parts = View::placeholders(&types);
    let (joined, mut start) = (View::concat(&parts, 1), 0);
    for part in &parts {
        assert_eq!(&joined.slice(1, start..start + part.shape()[1]), part);
        start += part.shape()[1];
    }
    assert_eq!(
        Listed::of(&joined.flatten().slice(0, 90..250)).elements,
        Listed::of(&joined).elements[90..250]
    );
}

#[test]
fn a_large_transposed_broadcast_is_one_block() {
    let x = &View::placeholders([&TensorType::new(DType::F16, [4096, 1, 768])])[0];
    let view = x
        .broadcast(&[4096, 64, 768])
        .transpose(&[2, 0, 1])
        .slice(1, 5..4000)
        .reshape(&[768, 3995 * 64]);
    assert_eq!(view.blocks().len(), 1);
}
