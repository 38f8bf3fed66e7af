//! Values, exchange and memory all follow from the vertices and the mappings.

use crate::checker::{echo, setting};
use tilescope_machine::library::layout;
use tilescope_machine::numeric::{Array, DType, TensorType};
use tilescope_machine::tiles::StepId;
use tilescope_machine::tiles::{Builder, Plan, Prepared, Run, Target, Transfer};

#[test]
fn a_vertex_taken_away_leaves_its_outputs_unwritten() {
    let (mut builder, x, y) = setting();
    echo(&mut builder, &x, &y, &[(4..8, 0..4)]);
    let plan = Plan::new(builder, vec![y]);
    let constants = Prepared::new(&plan).unwrap();
    let values = Run::new(plan.into(), &constants, &[], Default::default()).finish().unwrap();
    assert_eq!(values[0].reals(), [5.0, 6.0, 7.0, 8.0, 0.0, 0.0, 0.0, 0.0]);
}

#[test]
fn a_result_that_is_still_held_survives_the_next_run() {
    use tilescope_machine::tiles::Spare;
    let (mut builder, ty) = (crate::builder(1), TensorType::new(DType::F32, [2]));
    let x = layout::linear(&mut builder, "x", ty.clone());
    builder.set_input(&x, 0);
    let y = layout::duplicate(&mut builder, "y", &x, "");
    let (plan, mut spare) = (std::sync::Arc::new(Plan::new(builder, vec![y])), Spare::default());
    let results = [1.0, 2.0].map(|value| {
        let input = Array::from_numbers(ty.clone(), [value; 2]);
        let mut run =
            Run::new(plan.clone(), &Prepared::new(&plan).unwrap(), &[input], Default::default());
        std::mem::swap(run.spare(), &mut spare);
        let result = run.finish().unwrap().remove(0);
        std::mem::swap(run.spare(), &mut spare);
        result
    });
    assert_eq!(results.map(|result| result.reals()), [[1.0; 2], [2.0; 2]]);
}

#[test]
fn a_run_pauses_between_vertices() {
    let (mut builder, x, y) = setting();
    echo(&mut builder, &x.step_slice(0, 7, -1, 8), &y, &[(0..4, 0..4), (4..8, 4..8)]);
    let plan = Plan::new(builder, vec![y]);
    let constants = Prepared::new(&plan).unwrap();
    let mut run = Run::new(plan.into(), &constants, &[], Default::default());
    run.advance(&mut 1).unwrap();
    assert!(!run.is_done());
    run.advance(&mut 1).unwrap();
    assert!(run.is_done());
    assert_eq!(run.finish().unwrap()[0].reals(), [8.0, 7.0, 6.0, 5.0, 4.0, 3.0, 2.0, 1.0]);
}

#[test]
fn connections_to_other_tiles_are_exchanged_and_take_room() {
    let (mut builder, x, y) = setting();
    echo(&mut builder, &x, &y, &[(0..4, 0..4), (4..8, 4..8)]);
    let plan = Plan::new(builder, vec![y]);
    assert_eq!(plan.transfers(StepId::FIRST), [Transfer { from: 0, to: 1, bytes: 16 }]);
    assert_eq!(plan.memory.peak_bytes, [32 + 16, 16 + 16]);
    assert_eq!(
        (plan.costs[StepId::FIRST].cycles.sync, plan.costs[StepId::FIRST].cycles.exchange),
        (154, 59 + 16 / 4)
    );
}

#[test]
fn a_multicast_is_sent_once_and_syncs_across_ipus() {
    let mut builder = Builder::new(Target::new("mk2", 2, Some(2)).unwrap());
    let x =
        builder.constant("x", Array::from_numbers(TensorType::new(DType::F32, [100]), 0..100_i64));
    let copies = builder.variable(
        "copies",
        TensorType::new(DType::F32, [4, 100]),
        (0..4).map(|tile| (tile, 100)).collect(),
    );
    builder.copy("spread", &x.broadcast(&[4, 100]), &copies, "");
    let plan = Plan::new(builder, vec![copies]);
    assert_eq!(
        (
            plan.costs[StepId::FIRST].exchanged_bytes,
            plan.load(StepId::FIRST, 0).sent,
            plan.costs[StepId::FIRST].cycles.sync
        ),
        (1200, 400, (578.0 * 1.33) as u64)
    );
}

#[test]
fn a_dead_variable_frees_its_memory() {
    let (mut builder, ty) = (crate::builder(1), TensorType::new(DType::F32, [100]));
    let mut last = layout::linear(&mut builder, "x", ty);
    builder.set_input(&last, 0);
    for _ in 0..5 {
        last = layout::duplicate(&mut builder, "copy", &last, "");
    }
    assert_eq!(Plan::new(builder, vec![last]).memory.peak_bytes, [800]);
}
