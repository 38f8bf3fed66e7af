//! Our estimates against figures that others have published. `cargo xtask calibrate` takes every
//! row, prints the errors, and draws the manual's plot. The usual tests take some of the slow rows.

mod plot;
mod rows;

use rows::Row;

/// The median and the worst of the factors by which some estimates are off.
fn errors<'a>(rows: impl IntoIterator<Item = &'a Row>) -> [f64; 2] {
    let mut factors: Vec<_> = rows.into_iter().map(Row::factor).collect();
    factors.sort_by(f64::total_cmp);
    [factors[factors.len() / 2], factors[factors.len() - 1]]
}

#[track_caller]
fn assert_within(rows: &[Row], [most_median, most]: [f64; 2]) {
    let [median, worst] = errors(rows);
    assert!(median <= most_median && worst <= most, "{median}, {worst}: {rows:#?}");
}

#[test]
fn products_and_reductions_are_near_poplibs_estimates() {
    assert_within(&rows::poplibs("Gemm"), [1.15, 2.0]);
    assert_within(&rows::poplibs("Reduce"), [1.15, 2.0]);
}

#[test]
fn convolutions_are_near_poplibs_estimates() {
    assert_within(&rows::convolutions(12), [1.25, 2.0]);
}

#[test]
fn the_exchange_and_the_links_are_near_their_measurements() {
    assert_within(&rows::exchanges(), [1.05, 1.25]);
}

#[test]
fn whole_programs_are_near_their_measurements() {
    let some = ["resnet50_fp8_b64", "bert_large_b18", "vit_base_b8", "matmul"];
    assert_within(
        &rows::programs(|name| some.iter().any(|start| name.starts_with(start))),
        [1.15, 1.25],
    );
}

#[test]
#[ignore = "it takes minutes, and writes docs/calibration.svg"]
fn every_row() {
    let programs = rows::programs(|_| true);
    let convolutions = rows::convolutions(1);
    let held_out = programs.iter().filter(|row| row.is_held_out).cloned().collect();
    let tables = [
        ("whole programs", programs),
        ("of those, held out", held_out),
        ("exchange and links", rows::exchanges()),
        ("sums over all tiles", rows::sums()),
        ("PopLibs' products", rows::poplibs("Gemm")),
        ("PopLibs' reductions", rows::poplibs("Reduce")),
        ("PopLibs' convolutions", convolutions),
    ];
    for row in [0, 2, 3].into_iter().flat_map(|table| &tables[table].1) {
        println!("{:30} {:.2} times the measured time", row.name, row.ours / row.theirs);
    }
    for (name, rows) in &tables {
        let [median, worst] = errors(rows);
        let near = rows.iter().filter(|row| row.factor() <= 2.0).count();
        println!(
            "{name:22} {:3} rows: median {median:.2}, worst {worst:.2}, {near} within 2",
            rows.len()
        );
    }
    let picture = plot::draw(&tables[0].1, &[&tables[2].1[..], &tables[3].1].concat());
    std::fs::write(crate::repository().join("docs/calibration.svg"), picture).unwrap();
    assert_within(&tables[0].1, [1.15, 1.5]);
    assert_within(&tables[6].1, [1.25, 3.0]);
}
