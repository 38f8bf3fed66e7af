//! Loops and branches on the bare machine.

use crate::checker::setting;
use tilescope_machine::numeric::{Array, DType};
use tilescope_machine::tiles::{Builder, Plan, Program, View, check};

fn copy(source: &View, target: &View) -> Program {
    Program::Copy { name: "copy".into(), source: source.clone(), target: target.clone() }
}

fn flag(builder: &mut Builder, holds: bool) -> View {
    builder.constant("flag", Array::scalar(DType::Bool, i64::from(holds)))
}

/// The checker's verdict on a program that is to leave `y` written.
fn verdict(program: impl FnOnce(&View, &View, View) -> Vec<Program>) -> String {
    let (mut builder, x, y) = setting();
    let predicate = flag(&mut builder, true);
    builder.add(Program::Sequence(program(&x, &y, predicate)));
    check(&Plan::new(builder, vec![y])).map_or_else(|fault| fault.message, |()| "sound".into())
}

#[test]
fn only_what_every_path_writes_is_written() {
    let unwritten = "an output: element 0 of `y` is read before it is written";
    assert_eq!(
        verdict(|x, y, predicate| vec![Program::If {
            predicate,
            then: vec![copy(x, y)],
            otherwise: vec![copy(x, y)]
        }]),
        "sound"
    );
    assert_eq!(
        verdict(|x, y, predicate| vec![Program::If {
            predicate,
            then: vec![copy(x, y)],
            otherwise: vec![]
        }]),
        unwritten
    );
    assert_eq!(
        verdict(|x, y, predicate| vec![Program::If {
            predicate,
            then: vec![],
            otherwise: vec![copy(x, y)]
        }]),
        unwritten
    );
    assert_eq!(
        verdict(|x, y, predicate| vec![Program::While {
            condition: vec![],
            predicate,
            body: vec![copy(x, y)]
        }]),
        unwritten
    );
    assert_eq!(
        verdict(|x, y, predicate| vec![Program::While {
            condition: vec![copy(x, y)],
            predicate,
            body: vec![]
        }]),
        "sound"
    );
    assert_eq!(
        verdict(|x, y, _| vec![Program::Repeat { count: 0, body: vec![copy(x, y)] }]),
        unwritten
    );
    assert_eq!(
        verdict(|x, y, _| vec![Program::Repeat { count: 1, body: vec![copy(x, y)] }]),
        "sound"
    );
}

#[test]
fn a_second_trip_may_not_read_what_the_first_gave_up() {
    let said = verdict(|x, y, _| {
        let body =
            vec![copy(&y.slice(0, 0..4), &y.slice(0, 4..8)), Program::WriteUndef(y.slice(0, 0..4))];
        vec![copy(x, y), Program::Repeat { count: 2, body }, copy(x, y)]
    });
    assert!(said.ends_with("is read after it is marked undefined"), "{said}");
}

#[test]
fn what_a_loop_takes_from_outside_lives_to_its_end() {
    let (mut builder, x, y) = setting();
    let [outer, inner] = ["outer", "inner"].map(|name| builder.variable_like(name, DType::F32, &y));
    let (never, rotated) =
        (flag(&mut builder, false), View::concat(&[y.slice(0, 1..8), outer.slice(0, 0..1)], 0));
    let skipped = Program::If { predicate: never, then: vec![copy(&x, &inner)], otherwise: vec![] };
    let body = vec![copy(&rotated, &inner), skipped, copy(&inner, &y)];
    builder.add(Program::Sequence(vec![
        copy(&x, &outer),
        copy(&x, &y),
        Program::Repeat { count: 3, body },
    ]));
    let plan = std::sync::Arc::new(Plan::new(builder, vec![y]));
    let life = |name: &str| {
        plan.memory
            .lives
            .iter()
            .find(|(id, _)| plan.variables[id.index()].name == name)
            .unwrap()
            .1
            .clone()
    };
    assert_eq!((life("outer"), life("inner"), plan.steps.len()), (0..11, 4..10, 11));
    let constants = tilescope_machine::tiles::Prepared::new(&plan).unwrap();
    let mut run = tilescope_machine::tiles::Run::new(plan, &constants, &[], Default::default());
    assert_eq!(run.finish().unwrap()[0].reals(), [4.0, 5.0, 6.0, 7.0, 8.0, 1.0, 1.0, 1.0]);
    assert_eq!(run.tally().runs, [1, 1, 1, 4, 3, 3, 0, 0, 3, 3, 3]);
}
