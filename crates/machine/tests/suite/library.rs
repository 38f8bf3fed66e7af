//! The PopLibs routines, against worked examples and against plain arithmetic.

use proptest::prelude::*;
use std::ops::Range;
use tilescope_machine::library::grouping::detect_groupings;
use tilescope_machine::library::reduce::{Operation, reduce};
use tilescope_machine::library::regions::{Split, sorted_contiguous_regions};
use tilescope_machine::library::{gather, layout, matmul, rearrange};
use tilescope_machine::numeric::{Array, DType, TensorType};
use tilescope_machine::tiles::{Builder, View};

/// A linear constant of small whole numbers, so that sums are exact in any order.
fn filled(builder: &mut Builder, dtype: DType, shape: &[usize]) -> (View, Array) {
    let ty = TensorType::new(dtype, shape);
    let values = Array::from_numbers(ty.clone(), (0..).map(|index: i64| index * 7 % 11 - 5));
    let view = layout::linear(builder, "x", ty);
    builder.set_constant(&view, values.clone());
    (view, values)
}

fn shares(builder: &Builder, view: &View) -> Vec<usize> {
    view.intervals(builder.variables()).iter().map(|interval| interval.range().len()).collect()
}

#[test]
fn regions_are_split_between_workers_in_whole_grains() {
    let split = Split::between_workers(4, 8);
    for (len, parts) in [
        (12, &[12][..]),
        (20, &[8, 12]),
        (64, &[8, 12, 12, 8, 12, 12]),
        (250, &[40, 44, 40, 44, 40, 42]),
    ] {
        assert_eq!(split.range(len).map(|part| part.len()).collect::<Vec<_>>(), parts);
    }
    assert_eq!(
        split.regions(&[10, 10, 14]),
        [vec![(0, 0..10), (1, 0..2)], vec![(1, 2..10), (2, 0..4)], vec![(2, 4..14)]]
    );
    assert_eq!(
        Split { most_per_region: 9, ..Split::new(4, 1, 0) }.regions(&[20]),
        [[(0, 0..8), (0, 8..16), (0, 16..20)]]
    );
}

#[test]
fn linear_mappings_match_poplibs() {
    let examples: [(DType, usize, &[usize]); 5] = [
        (DType::F16, 100, &[100]),
        (DType::F16, 200, &[64, 68, 68]),
        (DType::F16, 1000, &[248, 252, 248, 252]),
        (DType::F32, 100, &[32, 34, 34]),
        (DType::F32, 1001, &[250, 250, 250, 251]),
    ];
    for (dtype, len, expected) in examples {
        let mut builder = crate::builder(4);
        let x = layout::linear(&mut builder, "x", TensorType::new(dtype, [len]));
        assert_eq!(shares(&builder, &x), expected);
    }
}

#[test]
fn contiguous_regions_follow_memory() {
    let x = View::placeholders([&TensorType::new(DType::F32, [2, 3])])[0].transpose(&[1, 0]);
    let starts = |range: Range<usize>| -> Vec<Vec<_>> {
        sorted_contiguous_regions(&x, &[range])
            .into_iter()
            .map(|region| region.into_iter().flatten().collect())
            .collect()
    };
    assert_eq!(starts(0..6), [[0, 2, 4, 1, 3, 5]]);
    assert_eq!(starts(0..4), [[0, 2], [1, 3]]);
}

#[test]
fn groupings_match_poplibs() {
    let groupings = |tiles, shape: &[usize], seen: fn(View) -> View| {
        let mut builder = crate::builder(tiles);
        let x = seen(layout::linear(&mut builder, "x", TensorType::new(DType::F16, shape)));
        detect_groupings(&x, builder.variables())
            .iter()
            .map(|grouping| (grouping.axis, grouping.size))
            .collect::<Vec<_>>()
    };
    assert_eq!(groupings(1, &[8, 32], |x| x), [(1, 32), (0, 8)]);
    assert_eq!(groupings(4, &[8, 32], |x| x), [(1, 32), (0, 2)]);
    assert_eq!(groupings(4, &[8, 32], |x| x.transpose(&[1, 0])), [(0, 32), (1, 2)]);
    assert_eq!(
        groupings(4, &[2, 8, 16], |x| x.transpose(&[1, 0, 2]).reshape(&[8, 32])),
        [(1, 16), (0, 4)]
    );
    assert_eq!(groupings(4, &[3, 100], |x| x), [(1, 4)]);
    assert_eq!(groupings(1472, &[128, 768], |x| x), [(1, 4)]);
}

#[test]
fn a_broadcast_operand_lies_near_its_users() {
    let mut builder = crate::builder(4);
    let x = layout::linear(&mut builder, "x", TensorType::new(DType::F16, [8, 32]));
    for (rows, each) in [(x.clone(), 2), (x.transpose(&[1, 0]), 8)] {
        let operand = layout::broadcast_operand(&mut builder, "operand", DType::F16, &rows, false);
        assert_eq!(shares(&builder, &operand), [each; 4]);
    }
}

#[test]
fn regrouping_moves_the_grouping_and_keeps_the_values() {
    for tiles in [1, 4, 300] {
        let mut builder = crate::builder(tiles);
        let (x, values) = filled(&mut builder, DType::F16, &[32, 3, 16]);
        assert!(rearrange::regroup_if_beneficial(&mut builder, "y", &x, 16).is_none());
        let y = rearrange::regroup_if_beneficial(&mut builder, "y", &x.transpose(&[2, 1, 0]), 16)
            .unwrap();
        assert_eq!(detect_groupings(&y, builder.variables())[0].axis, 2);
        assert_eq!(crate::run(builder, y.transpose(&[2, 1, 0])), values.reals());
    }
}

#[test]
fn a_tall_reduction_takes_a_middle_stage_and_stays_in_its_tile_range() {
    let mut builder = crate::builder(600);
    builder.tiles = 100..500;
    let (x, values) = filled(&mut builder, DType::F32, &[40_000]);
    let sum = reduce(&mut builder, "sum", &x, &[0], Operation::SumOfSquares, 0.5, DType::F32);
    assert_eq!(builder.next_step().index(), 3);
    assert!(
        builder
            .variables()
            .iter()
            .flat_map(|variable| variable.mapping.intervals())
            .all(|part| (100..500).contains(&part.tile))
    );
    assert_eq!(crate::run(builder, sum), [values.reals().iter().map(|x| x * x).sum::<f64>() / 2.0]);
}

#[test]
fn a_table_too_long_for_a_tile_is_cut_and_combined() {
    let mut builder = crate::builder(16);
    let (table, values) = filled(&mut builder, DType::F32, &[100_000, 2]);
    let indices = builder.constant(
        "indices",
        Array::from_numbers(TensorType::new(DType::I32, [3]), [-1_i64, 7, 50_000]),
    );
    let picked = gather::gather(&mut builder, "picked", &table, &indices).unwrap();
    assert_eq!(builder.next_step().index(), 2);
    assert_eq!(
        crate::run(builder, picked),
        [199_998, 199_999, 14, 15, 100_000, 100_001].map(|at| values.get(at).real())
    );
}

proptest! {
    #![proptest_config(crate::cases(200))]

    #[test]
    fn reductions_of_any_layout_are_right(
        shape in [1..20_usize, 1..20_usize, 1..40_usize],
        order in Just(vec![0_usize, 1, 2]).prop_shuffle(),
        axes in prop::sample::subsequence(vec![0_usize, 1, 2], 0..=3),
        operation in prop::sample::select(vec![Operation::Sum, Operation::SumOfSquares, Operation::Max, Operation::Min]),
        dtype in prop::sample::select(vec![DType::F32, DType::F64, DType::I32]),
        tiles in 1..300_u32,
    ) {
        let mut builder = crate::builder(tiles);
        let (x, values) = filled(&mut builder, dtype, &shape);
        let result = reduce(&mut builder, "y", &x.transpose(&order), &axes, operation, 1.0, dtype);
        let rows = View::of_arrays(&[values], |views| views[0].transpose(&order).matrix(&axes));
        let fold = |row: &[f64]| match operation {
            Operation::Sum => row.iter().sum(),
            Operation::SumOfSquares => row.iter().map(|x| x * x).sum(),
            Operation::Max => row.iter().copied().fold(f64::MIN, f64::max),
            _ => row.iter().copied().fold(f64::MAX, f64::min),
        };
        prop_assert_eq!(crate::run(builder, result), rows.reals().chunks(rows.shape()[1]).map(fold).collect::<Vec<_>>());
    }

    #[test]
    fn products_on_any_number_of_tiles_are_right([g, m, k, n] in [1..4_usize, 1..20_usize, 1..400_usize, 1..20_usize], tiles in 1..300_u32) {
        let mut builder = crate::builder(tiles);
        let ((a, a_values), (b, b_values)) = (filled(&mut builder, DType::F32, &[g, m, k]), filled(&mut builder, DType::F32, &[g, k, n]));
        let (product, a, b) = (matmul::matmul(&mut builder, "y", &a, &b, DType::F32).unwrap(), a_values.reals(), b_values.reals());
        let entry = |at: usize| (0..k).map(|i| a[at / n * k + i] * b[(at / n / m * k + i) * n + at % n]).sum::<f64>();
        prop_assert_eq!(crate::run(builder, product), (0..g * m * n).map(entry).collect::<Vec<_>>());
    }
}

proptest! {
    #![proptest_config(crate::cases(200))]

    #[test]
    fn the_compact_sort_gives_the_standard_ones_order(items in prop::collection::vec((0..5_u8, any::<u8>()), 0..30)) {
        use tilescope_machine::sorting::CompactSort;
        let [mut ours, mut standard] = [items.clone(), items];
        ours.compact_sort_by_key(|item| item.0);
        standard.sort_by_key(|item| item.0);
        prop_assert_eq!(ours, standard);
    }
}
