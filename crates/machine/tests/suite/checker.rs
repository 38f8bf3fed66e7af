//! The checker is handed broken plans.

use std::ops::Range;
use std::sync::Arc;
use tilescope_machine::diagnostic::Result;
use tilescope_machine::numeric::{Array, DType, TensorType};
use tilescope_machine::tiles::{
    Builder, Chip, Codelet, ComputeSet, Cost, Field, Plan, VertexIo, View, check,
};

pub struct Echo;

impl Codelet for Echo {
    fn name(&self) -> String {
        "Echo".into()
    }

    fn fields(&self) -> &[Field] {
        const { &[Field::input("from"), Field::output("to")] }
    }

    fn cost(&self, _: &Chip, lens: &[usize]) -> Cost {
        Cost::Worker(lens[0] as u64)
    }

    fn run(&self, io: &mut VertexIo) -> Result<()> {
        io.outputs[0].copy_from_slice(io.inputs[0]);
        Ok(())
    }
}

/// A constant `x` of 1 to 8 on tile 0, and a variable `y` with four elements on each of two tiles.
pub fn setting() -> (Builder, View, View) {
    let (mut builder, ty) = (crate::builder(2), TensorType::new(DType::F32, [8]));
    let x = builder.constant("x", Array::from_numbers(ty.clone(), 1..9_i64));
    let y = builder.variable("y", ty, [(0, 4), (1, 4)].into_iter().collect());
    (builder, x, y)
}

/// Vertex `i` runs on tile `i`.
pub fn echo(
    builder: &mut Builder,
    from: &View,
    to: &View,
    vertices: &[(Range<usize>, Range<usize>)],
) {
    let (mut set, codelet) = (ComputeSet::new("echo"), Arc::new(Echo) as _);
    let operands = (set.operand(from), set.operand(to));
    for (tile, (read, written)) in (0..).zip(vertices.iter().cloned()) {
        set.add(tile, &codelet, [(operands.0, read), (operands.1, written)]);
    }
    builder.execute(set);
}

#[test]
fn each_kind_of_broken_plan_is_caught() {
    type Program = fn(&mut Builder, &View, &View);
    let plans: [(Program, Option<&str>); 10] = [
        (|b, x, y| echo(b, x, y, &[(0..4, 0..4), (4..8, 4..8)]), None),
        (
            |b, x, y| echo(b, x, y, &[(0..4, 0..4)]),
            Some("an output: element 4 of `y` is read before it is written"),
        ),
        (
            |b, x, y| echo(b, x, y, &[(0..5, 0..5), (4..8, 4..8)]),
            Some("element 4 of `y` is written twice"),
        ),
        (|b, x, y| echo(b, x, y, &[(0..4, 0..4), (4..9, 4..9)]), Some("vertex 1 reaches outside")),
        (|b, x, y| b.copy("back", y, x, ""), Some("element 0 of `x` is a constant")),
        (
            |b, x, y| b.copy("short", &x.slice(0, 0..4), y, ""),
            Some("float[4] is copied to float[8]"),
        ),
        (
            |b, x, y| b.copy("onto one", x, &y.slice(0, 0..1).broadcast(&[8]), ""),
            Some("written twice"),
        ),
        (
            |b, x, y| {
                b.copy("fill", x, y, "");
                echo(b, y, y, &[(0..2, 2..4), (2..4, 6..8)]);
            },
            Some("step 1 (echo): element 2 of `y` is read while something else writes it"),
        ),
        (
            |b, _, _| {
                drop(b.variable(
                    "z",
                    TensorType::new(DType::F32, [8]),
                    [(0, 5)].into_iter().collect(),
                ))
            },
            Some("`z` has 8 elements, but 5 are mapped"),
        ),
        (
            |b, _, _| {
                drop(b.variable(
                    "z",
                    TensorType::new(DType::F32, [1]),
                    [(2, 1)].into_iter().collect(),
                ))
            },
            Some("tile 2, which does not exist"),
        ),
    ];
    for (program, expected) in plans {
        let (mut builder, x, y) = setting();
        program(&mut builder, &x, &y);
        match (check(&Plan::new(builder, vec![y])), expected) {
            (Err(fault), Some(expected)) => {
                assert!(fault.message.contains(expected), "{fault} lacks {expected}")
            }
            (outcome, expected) => {
                assert!(outcome.is_ok() && expected.is_none(), "{outcome:?}, not {expected:?}")
            }
        }
    }
}

#[test]
fn a_read_after_write_undef_is_caught() {
    let (mut builder, x, y) = setting();
    builder.copy("fill", &x, &y, "");
    builder.write_undef(&y.slice(0, 6..8));
    let fault = check(&Plan::new(builder, vec![y])).unwrap_err();
    assert!(
        fault.message.contains("element 6 of `y` is read after it is marked undefined"),
        "{fault}"
    );
}
