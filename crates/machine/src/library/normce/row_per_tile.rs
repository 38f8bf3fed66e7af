//! Deals whole rows to tiles, and normalises them there in one to three rounds.

use super::Settings;
use super::row_vertex::RowVertex;
use crate::diagnostic::{counted, joined};
use crate::library::regions::deal_in_turn;
use crate::numeric::{DType, TensorType};
use crate::prelude::*;
use crate::tiles::{Builder, Codelet, ComputeSet, Mapping, View, WORKERS};
use alloc::collections::BTreeMap;

/// The tiles that get rows, each with its count.
fn deal_rows(builder: &Builder, rows: usize) -> Vec<(u32, usize)> {
    let ipus = builder.tiles_by_ipu();
    let shares = ipus.iter().zip(deal_in_turn(rows, ipus.len())).flat_map(|(tiles, rows)| {
        let (each, extra) = (rows / tiles.len(), rows % tiles.len());
        tiles
            .clone()
            .enumerate()
            .map(move |(index, tile)| (tile, each + usize::from(index < extra)))
    });
    shares.filter(|&(_, rows)| rows > 0).collect()
}

/// How many rows each tile takes in each round.
///
/// Upstream's marker changes in mid-round, so how a tile splits 4 or 5 rows depends on the tiles
/// before it. That shapes the bits, and is kept.
fn rounds(mut left: Vec<usize>) -> Vec<Vec<usize>> {
    let (mut rounds, mut marker) = (Vec::new(), left[0]);
    while left.iter().any(|&rows| rows > 0) {
        let mut most_left = 0;
        let round = left.iter_mut().map(|left| {
            let taken = match *left {
                0 => return 0,
                4 | 5 if !marker.is_multiple_of(WORKERS) => 3,
                few if few < WORKERS => few,
                _ => *left - *left % WORKERS,
            };
            *left -= taken;
            most_left = most_left.max(*left);
            marker = most_left;
            taken
        });
        rounds.push(round.collect());
    }
    rounds
}

pub fn plan(
    builder: &mut Builder,
    name: &str,
    x: &View,
    [scale, bias]: [&View; 2],
    settings: &Settings,
) -> View {
    let (width, prefix) = (x.shape()[1], &settings.prefix);
    let shares = deal_rows(builder, x.shape()[0]);
    let by_rows: Mapping = shares.iter().map(|&(tile, rows)| (tile, rows * width)).collect();
    let rows = builder.variable(&format!("{prefix}/rows"), x.ty().clone(), by_rows.clone());
    let (most, fewest) = (shares[0].1, shares[shares.len() - 1].1);
    let each = if most == fewest { most.to_string() } else { format!("{fewest} to {most}") };
    let reason = format!(
        "A row's statistics need the whole row, so rows are dealt to {}, {each} to each.",
        counted(shares.len(), "tile")
    );
    builder.copy("deal rows", x, &rows, reason);
    let [scale, bias] = [("scale", scale), ("bias", bias)].map(|(role, vector)| {
        let ty = TensorType::new(DType::F16, [shares.len(), width]);
        let mapping = shares.iter().map(|&(tile, _)| (tile, width)).collect();
        let copies = builder.variable(&format!("{prefix}/{role}"), ty, mapping);
        let reason = format!("Every tile that has rows needs all of the {role}.");
        builder.copy(&format!("spread {role}"), &vector.broadcast(copies.shape()), &copies, reason);
        copies
    });
    let y = builder.variable(name, x.ty().clone(), by_rows.clone());

    let mut starts: Vec<_> = by_rows.intervals().iter().map(|interval| interval.begin).collect();
    for (number, round) in (1..).zip(rounds(shares.iter().map(|share| share.1).collect())) {
        let mut set = ComputeSet::new(format!("{prefix}/round {number}"));
        let operands = [&rows, &scale, &bias, &y].map(|view| set.operand(view));
        let mut codelets = BTreeMap::<usize, (Arc<dyn Codelet>, usize)>::new();
        for (index, taken) in round.into_iter().enumerate().filter(|&(_, taken)| taken > 0) {
            let vertex = RowVertex { rows: taken, width, epsilon: settings.epsilon };
            let (codelet, uses) = codelets.entry(taken).or_insert_with(|| (Arc::new(vertex), 0));
            *uses += 1;
            let (own, copy) =
                (starts[index]..starts[index] + taken * width, index * width..(index + 1) * width);
            starts[index] = own.end;
            set.add(
                shares[index].0,
                codelet,
                operands.into_iter().zip([own.clone(), copy.clone(), copy, own]),
            );
        }
        let kinds = codelets.iter().rev().map(|(&rows, (_, uses))| {
            let vertex = RowVertex { rows, width, epsilon: settings.epsilon };
            format!("{} on {}, {}", counted(rows, "row"), counted(*uses, "tile"), vertex.reason())
        });
        builder.decide("vertices", format!("Round {number}: {}.", joined(kinds, "; ")));
        builder.execute(set);
    }
    for spent in [rows, scale, bias] {
        builder.write_undef(&spent);
    }
    y
}
