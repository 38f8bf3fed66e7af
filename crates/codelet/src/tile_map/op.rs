//! How a TileMap is put on tiles, and run there.

use super::placement::{self, on_tiles};
use crate::vertex::{Binding, LAUNCH_CYCLES, Vertex};
use std::sync::Arc;
use tilescope_core::diagnostic::{Result, counted};
use tilescope_core::graph::{Links, Lowering, Op, Types};
use tilescope_core::numeric::{Array, Buffer, Number, Overflow, TensorType};
use tilescope_core::tiles::{
    Access, Builder, Chip, Codelet, ComputeSet, Cost, Field, Member, VertexIo, View, WORKERS,
};

/// Until a run has counted them, a worker is assumed to take this many cycles for each element.
const ASSUMED_CYCLES_PER_ELEMENT: u64 = 3;

/// Where an edge's elements are.
#[derive(Clone, Debug)]
pub enum Backing {
    /// An `Input` or `InOut`, by the operand's number.
    Operand(usize),
    /// An `Output`, with its shape on one tile.
    New(Vec<usize>),
}

#[derive(Clone, Debug)]
pub struct Edge {
    pub member: usize,
    pub source: Backing,
    /// The number of the output that it is, unless it is an `Input` or scratch.
    pub output: Option<usize>,
    pub is_returned: bool,
}

pub struct TileMap {
    pub vertex: Arc<Vertex>,
    pub tiles: Vec<u32>,
    pub edges: Vec<Edge>,
    /// For each tile.
    pub bindings: Vec<Vec<Binding>>,
}

impl std::fmt::Debug for TileMap {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        (&self.vertex.name, &self.tiles, &self.edges, &self.bindings).fmt(f)
    }
}

impl TileMap {
    fn instance(&self, index: usize) -> Instance {
        let field = |edge: &Edge| {
            Field::new(
                self.vertex.members[edge.member].name.clone(),
                self.vertex.members[edge.member].access.unwrap_or(Access::Input),
            )
        };
        let returned =
            self.edges.iter().filter(|edge| edge.is_returned).map(|edge| edge.member).collect();
        Instance {
            vertex: self.vertex.clone(),
            fields: self.edges.iter().map(field).collect(),
            bindings: self.bindings[index].clone(),
            returned,
        }
    }

    fn whole_type(&self, edge: &Edge, shape: &[usize]) -> TensorType {
        TensorType::new(
            self.vertex.members[edge.member].dtype(),
            [&[self.tiles.len()], shape].concat(),
        )
    }

    /// The positions of an edge's tensor that one tile has. A single row goes to every tile.
    fn part(&self, ty: &TensorType, index: usize) -> std::ops::Range<usize> {
        let (rows, each) = (ty.shape[0], ty.shape[1..].iter().product::<usize>());
        if rows == self.tiles.len() { index * each..(index + 1) * each } else { 0..each }
    }
}

impl Op for TileMap {
    /// There is no other definition of what a vertex computes, so this runs it too, in its own types.
    fn reference(&self, inputs: &[Array], outputs: &[TensorType]) -> Result<Vec<Array>> {
        let start = |edge: &Edge| match &edge.source {
            Backing::Operand(input) => {
                inputs[*input].cast(self.vertex.members[edge.member].dtype(), Overflow::Infinity)
            }
            Backing::New(shape) => {
                Array::from_numbers(self.whole_type(edge, shape), [Number::Integer(0); 0])
            }
        };
        let mut tensors: Vec<_> = self
            .edges
            .iter()
            .map(start)
            .map(|array| (array.ty().clone(), Buffer::from(array.bytes())))
            .collect();
        for (index, &tile) in self.tiles.iter().enumerate() {
            let (instance, mut scratch) = (self.instance(index), Vec::new());
            let (mut read, mut written) = (Vec::<&[u8]>::new(), Vec::new());
            for ((ty, buffer), field) in tensors.iter_mut().zip(&instance.fields) {
                let part = self.part(ty, index);
                let bytes = &mut buffer[part.start * ty.dtype.size()..part.end * ty.dtype.size()];
                if field.access.writes() { written.push(bytes) } else { read.push(bytes) }
            }
            instance.run(&mut VertexIo::new(
                tile,
                &read,
                &mut written,
                Overflow::Infinity,
                &mut scratch,
            ))?;
        }
        let results = self
            .edges
            .iter()
            .zip(tensors)
            .filter_map(|(edge, tensor)| Some((edge.output?, tensor)));
        results
            .map(|(output, (ty, buffer))| {
                Ok(Array::new(ty, buffer)?.cast(outputs[output].dtype, Overflow::Infinity))
            })
            .collect()
    }

    fn lower(&self, Lowering { builder, inputs, name, .. }: &mut Lowering) -> Result<Vec<View>> {
        placement::require_tiles(builder, &self.tiles)?;
        let view = |edge: &Edge| match &edge.source {
            Backing::Operand(input) => inputs[*input].clone(),
            Backing::New(shape) => {
                let own = if edge.output == Some(0) && edge.is_returned {
                    name.to_string()
                } else {
                    format!("{name}/{}", self.vertex.members[edge.member].name)
                };
                on_tiles(builder, &own, &self.whole_type(edge, shape), &self.tiles)
            }
        };
        let (views, mut set): (Vec<_>, _) =
            (self.edges.iter().map(view).collect(), ComputeSet::new(&self.vertex.name));
        let operands: Vec<_> = views.iter().map(|view| set.operand(view)).collect();
        for (index, &tile) in self.tiles.iter().enumerate() {
            let edges = operands
                .iter()
                .zip(&views)
                .map(|(&operand, view)| (operand, self.part(view.ty(), index)));
            set.add(tile, &(Arc::new(self.instance(index)) as Arc<dyn Codelet>), edges);
        }
        builder.execute(set);
        let tiles = counted(self.tiles.len(), "tile");
        builder.decide("strategy", format!("One `{}` runs on each of {tiles}. Its cycles are counted from the operations that it executes, so a plan alone must assume them.", self.vertex.name));
        Ok(self
            .edges
            .iter()
            .zip(views)
            .filter(|(edge, _)| edge.output.is_some())
            .map(|(_, view)| view)
            .collect())
    }

    fn links(&self, types: &Types, input: usize, _: usize) -> Links {
        (0..types.inputs[input].shape.len()).map(|axis| (axis == 0).then_some(0)).collect()
    }

    fn pins_axis(&self, _: usize) -> bool {
        true
    }

    fn layout(&self, builder: &mut Builder, types: &Types, input: usize) -> Option<View> {
        placement::require_tiles(builder, &self.tiles)
            .ok()
            .map(|()| on_tiles(builder, "operand", &types.inputs[input], &self.tiles))
    }

    /// It may print or fail, and its values must come from its vertices even if its inputs are constants.
    fn has_effect(&self) -> bool {
        true
    }
}

/// The vertex on one tile, with that tile's plain members.
struct Instance {
    vertex: Arc<Vertex>,
    fields: Vec<Field>,
    bindings: Vec<Binding>,
    /// The members that the graph reads afterwards.
    returned: Vec<usize>,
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
        Cost::Tile(
            LAUNCH_CYCLES
                + WORKERS as u64
                    * ASSUMED_CYCLES_PER_ELEMENT
                    * lens.iter().sum::<usize>().div_ceil(workers) as u64,
        )
    }

    fn is_traced(&self) -> bool {
        true
    }

    fn run(&self, io: &mut VertexIo) -> Result<()> {
        let tile = io.tile;
        self.vertex.run(&self.bindings, io, &mut |member, first, count| {
            let (name, count) = (&self.vertex.members[member].name, counted(count, "element"));
            self.returned.contains(&member).then(|| format!("the Output `{name}` is left with {count} unwritten on tile {tile}, from index {first}: here they are 0, but on a tile they hold anything"))
        })
    }
}
