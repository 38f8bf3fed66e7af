//! Loops and branches on the bare machine.

use crate::checker::setting;
use tilescope_machine::numeric::{Array, DType};
use tilescope_machine::tiles::{Builder, Plan, View, check};

type Steps<'a> = &'a dyn Fn(&mut Builder);

fn copy(source: &View, target: &View) -> impl Fn(&mut Builder) {
    move |builder| builder.copy_quietly("copy", source, target)
}

fn nothing(_: &mut Builder) {}

fn flag(builder: &mut Builder, holds: bool) -> View {
    builder.constant("flag", Array::scalar(DType::Bool, i64::from(holds)))
}

fn branch(builder: &mut Builder, holds: bool, then: Steps, otherwise: Steps) {
    let predicate = flag(builder, holds);
    let first = builder.begin_if(&predicate);
    then(builder);
    let second = builder.begin_else(first);
    otherwise(builder);
    builder.end_if(second);
}

fn loop_while(builder: &mut Builder, condition: Steps, body: Steps) {
    let predicate = flag(builder, true);
    let begin = builder.begin_loop();
    condition(builder);
    let test = builder.test_while(&predicate);
    body(builder);
    builder.end_loop(begin, test);
}

fn repeat(builder: &mut Builder, count: u64, body: Steps) {
    let begin = builder.begin_loop();
    let test = builder.test_repeat(count);
    body(builder);
    builder.end_loop(begin, test);
}

/// The checker's verdict on a program that is to leave `y` written.
fn verdict(program: impl FnOnce(&mut Builder, &View, &View)) -> String {
    let (mut builder, x, y) = setting();
    program(&mut builder, &x, &y);
    check(&Plan::new(builder, vec![y])).map_or_else(|fault| fault.message, |()| "sound".into())
}

#[test]
fn only_what_every_path_writes_is_written() {
    let unwritten = "an output: element 0 of `y` is read before it is written";
    assert_eq!(verdict(|b, x, y| branch(b, true, &copy(x, y), &copy(x, y))), "sound");
    assert_eq!(verdict(|b, x, y| branch(b, true, &copy(x, y), &nothing)), unwritten);
    assert_eq!(verdict(|b, x, y| branch(b, true, &nothing, &copy(x, y))), unwritten);
    assert_eq!(verdict(|b, x, y| loop_while(b, &nothing, &copy(x, y))), unwritten);
    assert_eq!(verdict(|b, x, y| loop_while(b, &copy(x, y), &nothing)), "sound");
    assert_eq!(verdict(|b, x, y| repeat(b, 0, &copy(x, y))), unwritten);
    assert_eq!(verdict(|b, x, y| repeat(b, 1, &copy(x, y))), "sound");
}

#[test]
fn a_second_trip_may_not_read_what_the_first_gave_up() {
    let said = verdict(|builder, x, y| {
        copy(x, y)(builder);
        repeat(builder, 2, &|builder| {
            copy(&y.slice(0, 0..4), &y.slice(0, 4..8))(builder);
            builder.write_undef(&y.slice(0, 0..4));
        });
        copy(x, y)(builder);
    });
    assert!(said.ends_with("is read after it is marked undefined"), "{said}");
}

#[test]
fn what_a_loop_takes_from_outside_lives_to_its_end() {
    let (mut builder, x, y) = setting();
    let [outer, inner] = ["outer", "inner"].map(|name| builder.variable_like(name, DType::F32, &y));
    let rotated = View::concat(&[y.slice(0, 1..8), outer.slice(0, 0..1)], 0);
    copy(&x, &outer)(&mut builder);
    copy(&x, &y)(&mut builder);
    repeat(&mut builder, 3, &|builder| {
        copy(&rotated, &inner)(builder);
        branch(builder, false, &copy(&x, &inner), &nothing);
        copy(&inner, &y)(builder);
    });

    let plan = std::sync::Arc::new(Plan::new(builder, vec![y]));
    let life = |name: &str| {
        plan.memory
            .lives
            .iter()
            .find(|(id, _)| plan.variables[id.index()].name == name)
            .map(|(_, life)| life.start.index()..life.end.index())
            .unwrap()
    };
    assert_eq!((life("outer"), life("inner"), plan.steps.len()), (0..11, 4..10, 11));
    let constants = tilescope_machine::tiles::Prepared::new(&plan).unwrap();
    let mut run = tilescope_machine::tiles::Run::new(plan, &constants, &[], Default::default());
    assert_eq!(run.finish().unwrap()[0].reals(), [4.0, 5.0, 6.0, 7.0, 8.0, 1.0, 1.0, 1.0]);
    assert_eq!(run.tally().runs.raw, [1, 1, 1, 4, 3, 3, 0, 0, 3, 3, 3]);
}
