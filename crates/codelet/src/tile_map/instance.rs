//! A user's vertex as a codelet of the machine.

use crate::vertex::{Binding, LAUNCH_CYCLES, Vertex};
use std::sync::Arc;
use tilescope_core::diagnostic::{Result, counted};
use tilescope_core::numeric::Number;
use tilescope_core::tiles::{Chip, Codelet, Cost, Field, Member, VertexIo, WORKERS};

/// Until a run has counted them, a worker is assumed to take this many cycles for each element.
const ASSUMED_CYCLES_PER_ELEMENT: u64 = 3;

/// The vertex on one tile, with that tile's plain members.
pub struct Instance {
    pub vertex: Arc<Vertex>,
    pub fields: Vec<Field>,
    pub bindings: Vec<Binding>,
    /// The members that the graph reads afterwards.
    pub returned: Vec<usize>,
    /// The tile cycles that its node states, which no run then replaces.
    pub stated_cycles: Option<u64>,
}

impl Codelet for Instance {
    fn name(&self) -> String {
        self.vertex.name.clone()
    }

    fn fields(&self) -> &[Field] {
        &self.fields
    }

    fn members(&self) -> Vec<(&str, Member)> {
        let plain =
            self.vertex.members.iter().zip(&self.bindings).filter_map(|(member, binding)| {
                let Binding::Plain(bytes) = binding else { return None };
                let numbers: Vec<_> = bytes
                    .chunks(member.dtype().size())
                    .map(|bytes| Number::decode(member.dtype(), bytes).real())
                    .collect();
                Some((
                    member.name.as_str(),
                    if member.rank() == 0 {
                        Member::Real(numbers[0])
                    } else {
                        Member::Reals(numbers)
                    },
                ))
            });
        plain.collect()
    }

    fn cost(&self, _: &Chip, lens: &[usize]) -> Cost {
        let workers = if self.vertex.kind == crate::VertexKind::Multi { WORKERS } else { 1 };
        let elements = lens.iter().sum::<usize>().div_ceil(workers) as u64;
        let assumed = LAUNCH_CYCLES + WORKERS as u64 * ASSUMED_CYCLES_PER_ELEMENT * elements;
        Cost::Tile(self.stated_cycles.unwrap_or(assumed))
    }

    fn is_traced(&self) -> bool {
        true
    }

    fn assumes_cost(&self) -> bool {
        self.stated_cycles.is_none()
    }

    fn run(&self, io: &mut VertexIo) -> Result<()> {
        let tile = io.tile;
        let outcome = self.vertex.run(&self.bindings, io, &mut |member, first, count| {
            let (name, count) = (&self.vertex.members[member].name, counted(count, "element"));
            self.returned.contains(&member).then(|| format!("the Output `{name}` is left with {count} unwritten on tile {tile}, from index {first}: here they are 0, but on a tile they hold anything"))
        });
        if let (Some(trace), Some(cycles)) = (&mut io.trace, self.stated_cycles) {
            trace.cycles = cycles;
        }
        outcome
    }
}
