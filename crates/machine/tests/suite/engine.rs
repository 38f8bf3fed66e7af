//! Values, exchange and memory all follow from the vertices and the mappings.

use crate::checker::{Echo, echo, setting};
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use tilescope_machine::diagnostic::Result;
use tilescope_machine::library::elementwise::{map, map_in_place};
use tilescope_machine::library::{Function, layout};
use tilescope_machine::numeric::{Array, DType, TensorType};
use tilescope_machine::tiles::{
    Batching, Builder, Chip, Codelet, ComputeSet, Cost, Field, Plan, Prepared, Run, StepId, Target,
    Transfer, VertexIo,
};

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
    // A plain copy would share the input's buffer, and so never be spare.
    let y = map(&mut builder, "y", Function::Abs, &[&x], DType::F32);
    let (plan, mut spare) = (Arc::new(Plan::new(builder, vec![y])), Spare::default());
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
fn a_copy_of_an_input_can_be_overwritten_and_the_input_stays() {
    let mut builder = crate::builder(1);
    let ty = TensorType::new(DType::F32, [2]);
    let x = layout::linear(&mut builder, "x", ty.clone());
    builder.set_input(&x, 0);
    let y = layout::duplicate(&mut builder, "y", &x, "");
    map_in_place(&mut builder, Function::Neg, &[&y], 0);
    let plan = Arc::new(Plan::new(builder, vec![x, y]));
    let inputs = [Array::from_numbers(ty, [1.0, 2.0])];
    let mut run =
        Run::new(plan.clone(), &Prepared::new(&plan).unwrap(), &inputs, Default::default());
    let [x, y] = &run.finish().unwrap()[..] else { panic!() };
    assert_eq!([&inputs[0], x, y].map(Array::reals), [[1.0, 2.0], [1.0, 2.0], [-1.0, -2.0]]);
}

/// Echoes, and counts its calls.
struct Counting(AtomicUsize, Batching);

impl Codelet for Counting {
    fn name(&self) -> String {
        Echo.name()
    }

    fn fields(&self) -> &[Field] {
        Echo.fields()
    }

    fn cost(&self, chip: &Chip, lens: &[usize]) -> Cost {
        Echo.cost(chip, lens)
    }

    fn batching(&self) -> Batching {
        self.1
    }

    fn run(&self, io: &mut VertexIo) -> Result<()> {
        self.0.fetch_add(1, Relaxed);
        Echo.run(io)
    }
}

/// A vertex for each place copies that element of 0, 1, 2… to the next of the result.
fn picking(places: &[usize], batching: Batching) -> (Run, Arc<Counting>) {
    let mut builder = crate::builder(1);
    let ty = TensorType::new(DType::F32, [places.len()]);
    let x = builder.constant("x", Array::from_numbers(ty.clone(), 0..places.len() as i64));
    let y = layout::linear(&mut builder, "y", ty);
    let counting = Arc::new(Counting(0.into(), batching));
    let mut set = ComputeSet::new("pick");
    let [from, to] = [&x, &y].map(|view| set.operand(view));
    for (at, &place) in places.iter().enumerate() {
        set.add(0, &(counting.clone() as _), [(from, place..place + 1), (to, at..at + 1)]);
    }
    builder.execute(set);
    let plan = Arc::new(Plan::new(builder, vec![y]));
    (Run::new(plan.clone(), &Prepared::new(&plan).unwrap(), &[], Default::default()), counting)
}

#[test]
fn a_run_pauses_between_vertices() {
    let places = Vec::from_iter((0..6000).rev());
    let (mut run, counting) = picking(&places, Batching::Never);
    run.advance(&mut 1).unwrap();
    assert!(!run.is_done());
    assert!((1..6000).contains(&counting.0.load(Relaxed)));
    run.advance(&mut 1).unwrap();
    assert!(run.is_done());
    assert_eq!(
        run.finish().unwrap()[0].reals(),
        Vec::from_iter(places.iter().map(|&at| at as f64))
    );
    assert_eq!(counting.0.load(Relaxed), 6000);
}

#[test]
fn only_vertices_whose_fields_join_up_share_a_call() {
    for (is_unbatched, calls) in [(false, 3), (true, 6)] {
        let (mut run, counting) = picking(&[3, 4, 5, 2, 0, 1], Batching::Joined);
        if is_unbatched {
            run.forbid_batches();
        }
        assert_eq!(run.finish().unwrap()[0].reals(), [3.0, 4.0, 5.0, 2.0, 0.0, 1.0]);
        assert_eq!(counting.0.load(Relaxed), calls);
    }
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

#[test]
fn a_vertex_may_write_two_parts_of_one_operand() {
    struct Twice;

    impl Codelet for Twice {
        fn name(&self) -> String {
            "Twice".into()
        }

        fn fields(&self) -> &[Field] {
            const { &[Field::input("from"), Field::output("first"), Field::output("second")] }
        }

        fn cost(&self, chip: &Chip, lens: &[usize]) -> Cost {
            Echo.cost(chip, lens)
        }

        fn run(&self, io: &mut VertexIo) -> Result<()> {
            io.outputs.iter_mut().for_each(|output| output.copy_from_slice(io.inputs[0]));
            Ok(())
        }
    }

    let (mut builder, x, y) = setting();
    let mut set = ComputeSet::new("twice");
    let [from, to] = [&x, &y].map(|view| set.operand(view));
    set.add(0, &(Arc::new(Twice) as _), [(from, 1..5), (to, 4..8), (to, 0..4)]);
    builder.execute(set);
    assert_eq!(crate::run(builder, y), [2.0, 3.0, 4.0, 5.0, 2.0, 3.0, 4.0, 5.0]);
}
