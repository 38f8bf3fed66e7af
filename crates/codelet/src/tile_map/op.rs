//! How a TileMap is put on tiles, and run there.

use super::cut::{Cut, Part, block_order};
use super::edge::{Edge, Share, rows};
use super::halo::Halo;
use super::instance::Instance;
use super::placement::on_tiles;
use crate::vertex::{Binding, Vertex};
use std::sync::Arc;
use tilescope_core::diagnostic::{Result, counted, joined};
use tilescope_core::ensure;
use tilescope_core::graph::{Links, Lowering, Op, Region, Types};
use tilescope_core::library::reduce::reduce;
use tilescope_core::numeric::{Array, Buffer, Number, Overflow, TensorType};
use tilescope_core::tiles::{Access, Builder, Codelet, ComputeSet, Field, Target, VertexIo, View};

/// Of all the fields of one vertex. It is many times a tile's memory.
const MOST_BYTES: usize = 1 << 28;

/// The tile cycles that a node says one vertex takes.
#[derive(Clone, Copy, Debug)]
pub struct StatedCycles {
    pub fixed: u64,
    /// For each element of its first field with an axis, halo aside.
    pub per_element: f64,
}

pub struct TileMap {
    pub vertex: Arc<Vertex>,
    pub cut: Cut,
    pub edges: Vec<Edge>,
    /// Each plain member's number, and its bytes: once for all tiles, or for each.
    pub plain: Vec<(usize, Vec<Vec<u8>>)>,
    pub cycles: Option<StatedCycles>,
}

impl std::fmt::Debug for TileMap {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        (&self.vertex.name, &self.cut, &self.edges, &self.plain, self.cycles).fmt(f)
    }
}

fn zeros(ty: TensorType) -> Array {
    Array::from_numbers(ty, [Number::Integer(0); 0])
}

impl TileMap {
    /// Refuses a part that the vertex's fields cannot hold.
    pub fn instance(&self, index: usize, part: &Part) -> Result<Instance> {
        let members = &self.vertex.members;
        let mut bindings = vec![Binding::Edge { rows: 0 }; members.len()];
        for (member, values) in &self.plain {
            bindings[*member] = Binding::Plain(values[index % values.len()].clone());
        }
        let mut fields = Vec::new();
        let mut bytes = 0;
        for edge in &self.edges {
            let member = &members[edge.member];
            let ty = TensorType::new(member.dtype(), edge.shape_on(part)).checked()?;
            bytes += ty.bytes();
            ensure!(
                bytes <= MOST_BYTES,
                "with `{}`, one vertex's fields are past the limit of 256 MiB",
                member.name
            );
            bindings[edge.member] = Binding::Edge { rows: rows(member, &ty.shape)? };
            fields.push(Field::new(member.name.clone(), member.access.unwrap_or(Access::Input)));
        }
        let returned = self.edges.iter().filter(|edge| edge.is_returned);
        Ok(Instance {
            vertex: self.vertex.clone(),
            fields,
            bindings,
            returned: returned.map(|edge| edge.member).collect(),
            stated_cycles: self.stated_cycles(part),
        })
    }

    fn stated_cycles(&self, part: &Part) -> Option<u64> {
        let StatedCycles { fixed, per_element } = self.cycles?;
        let first = self.edges.iter().find(|edge| self.vertex.members[edge.member].rank() > 0);
        let elements: usize = first.map_or(1, |edge| {
            let bare = edge.halo().map_or(edge.share.clone(), |_| Share::Block(Halo::default()));
            Edge { share: bare, ..edge.clone() }.shape_on(part).iter().product()
        });
        Some(fixed + (per_element * elements as f64).ceil() as u64)
    }

    fn whole_type(&self, edge: &Edge, parts: &[Part]) -> Result<TensorType> {
        let dtype = self.vertex.members[edge.member].dtype();
        TensorType::new(dtype, edge.whole_shape(parts.len())).checked()
    }

    fn reading(&self, input: usize) -> &Edge {
        let edge = self.edges.iter().find(|edge| edge.operand == Some(input));
        edge.expect("each operand has a field")
    }

    fn new_output(
        &self,
        builder: &mut Builder,
        name: &str,
        edge: &Edge,
        parts: &[Part],
    ) -> Result<View> {
        let is_result = edge.output == Some(0) && edge.is_returned && edge.reduction.is_none();
        let own = match is_result {
            true => name.to_string(),
            false => format!("{name}/{}", self.vertex.members[edge.member].name),
        };
        Ok(on_tiles(builder, &own, &self.whole_type(edge, parts)?, &edge.share, parts))
    }

    fn explain(&self, builder: &mut Builder, parts: &[Part]) {
        let tiles = counted(parts.len(), "tile");
        let mut reason = format!("One `{}` runs on each of {tiles}.", self.vertex.name);
        if self.edges.iter().any(|edge| edge.halo().is_some()) {
            let block = joined(parts[0].ranges.iter().map(|range| range.len()), " × ");
            let whole = joined(&self.cut.sizes, " × ");
            reason += &format!(" They share {whole} in blocks of up to {block}.");
        }
        for edge in &self.edges {
            if let Some(halo) = edge.halo().filter(|halo| !halo.widths.is_empty()) {
                let name = &self.vertex.members[edge.member].name;
                let widths = joined(&halo.widths, " and ");
                reason += &format!(" Neighbours send `{name}` a halo of {widths}.");
            }
        }
        reason += match self.cycles {
            Some(_) => " Its cycles are those that the node states.",
            None => {
                " Its cycles are counted from the operations that it executes, so a plan alone must assume them."
            }
        };
        builder.decide("strategy", reason);
    }

    /// An output from its field's values on all tiles, which lie one after another.
    fn gathered(edge: &Edge, fields: Array, parts: &[Part], ty: &TensorType) -> Array {
        if let Some(operation) = edge.reduction {
            let each = ty.elements();
            let result = |at: usize| {
                let terms = (0..parts.len()).map(|tile| fields.get(tile * each + at));
                terms.fold(operation.identity(fields.dtype()), |a, b| operation.combine(a, b))
            };
            return Array::from_numbers(ty.clone(), (0..each).map(result));
        }
        let whole = View::of_arrays(&[fields], |views| match edge.share {
            Share::Block(_) => {
                views[0].reorder(&block_order(&ty.shape, parts).0.inverse()).reshape(&ty.shape)
            }
            _ => views[0].slice(0, 0..ty.elements()).reshape(&ty.shape),
        });
        whole.cast(ty.dtype, Overflow::Infinity)
    }
}

impl Op for TileMap {
    /// There is no other definition of what a vertex computes, so this runs it too, in its own types.
    /// It knows no target, so with no tiles listed it cuts the work as a whole chip would.
    fn reference(&self, inputs: &[Array], outputs: &[TensorType]) -> Result<Vec<Array>> {
        let parts = self.cut.parts(0..Target::default().tiles())?;
        let mut tensors = Vec::new();
        for edge in &self.edges {
            let ty = self.whole_type(edge, &parts)?;
            let borders = zeros(TensorType::new(ty.dtype, [parts.len()]));
            let whole = match edge.operand {
                Some(input) => inputs[input].cast(ty.dtype, Overflow::Infinity),
                None => zeros(ty),
            };
            let arrays = [whole, borders];
            let views = View::placeholders(arrays.iter().map(Array::ty));
            let (view, ranges) = edge.connect(&views[0], Some(&views[1]), &parts);
            let ty = view.ty().clone().checked()?;
            tensors.push((ty, Buffer::from(View::of_arrays(&arrays, |_| view).bytes()), ranges));
        }
        for (index, part) in parts.iter().enumerate() {
            let instance = self.instance(index, part)?;
            let mut read = Vec::<&[u8]>::new();
            let mut written = Vec::new();
            for ((ty, buffer, ranges), field) in tensors.iter_mut().zip(&instance.fields) {
                let size = ty.dtype.size();
                let bytes = &mut buffer[ranges[index].start * size..ranges[index].end * size];
                if field.access.writes() { written.push(bytes) } else { read.push(bytes) }
            }
            let scratch = &mut Vec::new();
            let overflow = Overflow::Infinity;
            instance.run(&mut VertexIo::new(part.tile, &read, &mut written, overflow, scratch))?;
        }
        let returned = self.edges.iter().zip(tensors).filter(|(edge, _)| edge.output.is_some());
        let result = |((edge, (fields, buffer, _)), ty)| {
            Ok(Self::gathered(edge, Array::new(fields, buffer)?, &parts, ty))
        };
        returned.zip(outputs).map(result).collect()
    }

    fn lower(&self, lowering: &mut Lowering) -> Result<Vec<View>> {
        let Lowering { builder, inputs, outputs, name, .. } = lowering;
        let parts = self.cut.parts_on(builder)?;
        let mut set = ComputeSet::new(&self.vertex.name);
        let mut connected = Vec::new();
        let mut returned = Vec::new();
        for edge in &self.edges {
            let whole = match edge.operand {
                Some(input) => inputs[input].clone(),
                None => self.new_output(builder, name, edge, &parts)?,
            };
            // Each tile has a zero of its own, so that no border is exchanged.
            let borders = edge.halo().is_some_and(Halo::needs_zeros).then(|| {
                let ty = TensorType::new(whole.dtype(), [parts.len()]);
                let view = on_tiles(builder, &format!("{name}/zero"), &ty, &Share::Row, &parts);
                builder.set_constant(&view, zeros(ty));
                view
            });
            let (view, ranges) = edge.connect(&whole, borders.as_ref(), &parts);
            view.ty().clone().checked().map_err(|fault| fault.about("its halos"))?;
            connected.push((set.operand(&view), ranges));
            returned.extend(edge.output.map(|_| (edge, whole)));
        }
        for (index, part) in parts.iter().enumerate() {
            let codelet: Arc<dyn Codelet> = Arc::new(self.instance(index, part)?);
            let edges = connected.iter().map(|(operand, ranges)| (*operand, ranges[index].clone()));
            set.add(part.tile, &codelet, edges);
        }
        builder.execute(set);
        self.explain(builder, &parts);
        let result = |((edge, view), ty): ((&Edge, View), &TensorType)| match edge.reduction {
            Some(operation) => {
                reduce(builder, name, &view, &[0], operation, 1.0, ty.dtype).reshape(&ty.shape)
            }
            // Scratch among the outputs has one row, as the shape rule cannot count unlisted tiles.
            None if view.ty() != ty => view.slice(0, 0..1),
            None => view,
        };
        Ok(returned.into_iter().zip(*outputs).map(result).collect())
    }

    /// A vertex with blocks is taken for a stencil: an element follows from those within its halo.
    fn links(&self, types: &Types, input: usize, output: usize) -> Links {
        let written = self.edges.iter().find(|edge| edge.output == Some(output));
        let written = written.filter(|edge| edge.reduction.is_none());
        let linked = match (&self.reading(input).share, written.map(|edge| &edge.share)) {
            (Share::Block(_), Some(Share::Block(_))) => self.cut.sizes.len(),
            (Share::Row | Share::Whole, Some(Share::Row)) => 1,
            _ => 0,
        };
        (0..types.inputs[input].shape.len()).map(|axis| (axis < linked).then_some(axis)).collect()
    }

    fn forward(&self, types: &Types, input: usize, output: usize, region: &Region) -> Vec<Region> {
        let halo = self.reading(input).halo().cloned().unwrap_or_default();
        let links = self.links(types, input, output);
        let reached = halo.reach(vec![region.clone()], &types.inputs[input].shape);
        reached.iter().flat_map(|own| types.linked_forward(&links, input, output, own)).collect()
    }

    fn backward(&self, types: &Types, input: usize, output: usize, region: &Region) -> Vec<Region> {
        let halo = self.reading(input).halo().cloned().unwrap_or_default();
        let links = self.links(types, input, output);
        halo.reach(types.linked_backward(&links, input, output, region), &types.inputs[input].shape)
    }

    fn pins_axis(&self, _: usize) -> bool {
        true
    }

    fn layout(&self, builder: &mut Builder, types: &Types, input: usize) -> Option<View> {
        let parts = self.cut.parts_on(builder).ok()?;
        Some(on_tiles(builder, "operand", &types.inputs[input], &self.reading(input).share, &parts))
    }

    /// It may print or fail, and its values must come from its vertices even if its inputs are constants.
    fn has_effect(&self) -> bool {
        true
    }
}
