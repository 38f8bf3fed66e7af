//! One tile in detail: what it holds, trades and runs.

use crate::answer::{TileView, VertexRow};
use std::cmp::Reverse;
use std::collections::BTreeMap;
use tilescope_core::diagnostic::joined;
use tilescope_core::sorting::CompactSort;
use tilescope_core::tiles::{
    Action, Contents, Cost, Member, Plan, StepId, Tally, VariableId, WORKERS,
};

const MOST_VERTICES: usize = 40;
const MOST_VARIABLES: usize = 40;
const MOST_TRANSFERS: usize = 40;
/// A step's transfers are worked out for all tiles, which takes a while.
const MOST_TRACED_STEPS: usize = 12;

/// An op's variables may share a name, so those say which step makes each.
fn named_contents(plan: &Plan, step: StepId, tile: u32) -> Vec<(String, u64)> {
    let contents = plan.contents(step, tile);
    let name = |id: VariableId| &plan.variables[id.index()].name;
    let origin = |id: VariableId| {
        let life = plan.memory.lives.iter().find(|own| own.0 == id);
        match life.filter(|_| matches!(plan.variables[id.index()].contents, Contents::Program)) {
            Some((_, life)) => format!("from step {}", life.start + 1),
            None => "as given".into(),
        }
    };
    let (shown, rest) = contents.split_at(contents.len().min(MOST_VARIABLES));
    let mut counts = BTreeMap::<String, usize>::new();
    let row = |&(id, bytes): &(VariableId, u64)| {
        if shown.iter().all(|other| other.0 == id || name(other.0) != name(id)) {
            return (name(id).clone(), bytes);
        }
        let dtype = plan.variables[id.index()].dtype;
        let told = format!("{} ({dtype}, {})", name(id), origin(id));
        let count = counts.entry(told.clone()).or_default();
        *count += 1;
        (if *count > 1 { format!("{told}, number {count}") } else { told }, bytes)
    };
    let more = (format!("{} more", rest.len()), rest.iter().map(|own| own.1).sum());
    shown.iter().map(row).chain((!rest.is_empty()).then_some(more)).collect()
}

/// Summed over one run of each of its busiest steps, and the largest first. With those steps in words.
fn transfers(plan: &Plan, tile: u32, steps: &[StepId]) -> (Vec<(u32, u32, u64)>, String) {
    let traffic = |step: StepId| plan.load(step, tile).sent + plan.load(step, tile).received;
    let mut busy: Vec<_> = steps.iter().copied().filter(|&step| traffic(step) > 0).collect();
    busy.compact_sort_by_key(|&step| Reverse(traffic(step)));
    let scope = match busy[..] {
        [step] => format!("in step {}", step + 1),
        _ if busy.len() > MOST_TRACED_STEPS => format!("in its {MOST_TRACED_STEPS} busiest steps"),
        _ => format!("in {} steps", busy.len()),
    };
    let mut sums = BTreeMap::<_, u64>::new();
    for own in busy.iter().take(MOST_TRACED_STEPS).flat_map(|&step| plan.transfers(step)) {
        if own.from == tile || own.to == tile {
            *sums.entry((own.from, own.to)).or_default() += own.bytes;
        }
    }
    let mut sums: Vec<_> = sums.into_iter().map(|((from, to), bytes)| (from, to, bytes)).collect();
    sums.compact_sort_by_key(|own| Reverse(own.2));
    let cut = if sums.len() > MOST_TRANSFERS {
        format!(": the largest {MOST_TRANSFERS} of {}", sums.len())
    } else {
        String::new()
    };
    sums.truncate(MOST_TRANSFERS);
    (sums, scope + &cut)
}

pub fn tile_view(
    plan: &Plan,
    tally: &Tally,
    tile: u32,
    step: Option<StepId>,
    steps: &[StepId],
) -> TileView {
    let at = step.unwrap_or(plan.memory.peak_step[tile as usize]);
    let (transfers, transfers_scope) = transfers(plan, tile, steps);
    let mut vertices = Vec::new();
    let mut vertex_count = 0;
    for &step in steps {
        let Action::Execute(set) = &plan.steps[step].action else { continue };
        let count = set.vertices().iter().filter(|vertex| vertex.tile == tile).count();
        vertex_count += count;
        if count == 0 || vertices.len() >= MOST_VERTICES {
            continue;
        }
        let shares = set.shares(plan.target.chip(), tally.log.steps.get(&step));
        let own = set.vertices().iter().zip(shares).filter(|(vertex, _)| vertex.tile == tile);
        vertices.extend(own.take(MOST_VERTICES).map(|(vertex, shares)| {
            VertexRow {
                step: step.index(),
                codelet: vertex.codelet.name(),
                cycles: match vertex.cost(plan.target.chip()) {
                    _ if vertex.codelet.is_traced() => tally
                        .log
                        .steps
                        .get(&step)
                        .and_then(|counted| counted.tile_cycles.get(&tile))
                        .copied()
                        .unwrap_or(plan.load(step, tile).compute_cycles),
                    Cost::Worker(cycles) => cycles * WORKERS as u64,
                    Cost::Tile(cycles) => cycles,
                },
                upstream_cycles: vertex.codelet.upstream_cycles(),
                shares,
                members: vertex
                    .codelet
                    .members()
                    .into_iter()
                    .map(|(name, member)| (name.into(), member_text(member)))
                    .collect(),
            }
        }));
    }
    TileView {
        tile,
        moment: format!("{} step {}", if step.is_some() { "during" } else { "peak in" }, at + 1),
        variables: named_contents(plan, at, tile),
        transfers,
        transfers_scope,
        buffer_bytes: plan.load(at, tile).buffer_bytes,
        overhead_bytes: plan.memory.overhead_bytes[tile as usize],
        vertices,
        vertex_count,
    }
}

fn member_text(member: Member) -> String {
    match member {
        Member::Count(count) => count.to_string(),
        Member::Real(value) => format!("{:?}", value as f32),
        Member::Table(table) => joined(table, " "),
        Member::Reals(values) => joined(values.into_iter().map(|value| value as f32), " "),
        other => format!("{other:?}"),
    }
}
