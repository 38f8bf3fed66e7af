//! Puts each row or block of a tensor on its tile.

use super::cut::{Cut, Part, block_order};
use super::edge::Share;
use tilescope_core::diagnostic::Result;
use tilescope_core::graph::{Links, Lowering, Op, Types, trailing_links};
use tilescope_core::numeric::{Array, TensorType};
use tilescope_core::tiles::{Builder, View};

/// A new variable. If it has one row for all the tiles, that is on the first.
pub fn on_tiles(
    builder: &mut Builder,
    name: &str,
    ty: &TensorType,
    share: &Share,
    parts: &[Part],
) -> View {
    let tiles = parts.iter().map(|part| part.tile);
    if let Share::Block(_) = share {
        let (order, places) = block_order(&ty.shape, parts);
        let mapping = tiles.zip(places.iter().map(|place| place.len())).collect();
        return builder.packed_variable(name, ty.clone(), &order, mapping);
    }
    let each = ty.shape[1..].iter().product();
    builder.variable(name, ty.clone(), tiles.take(ty.shape[0]).map(|tile| (tile, each)).collect())
}

/// Gives a vertex an `InOut` that is its own to overwrite. In-placing decides for each whether that
/// can be the operand itself.
#[derive(Debug)]
pub struct TilePut {
    pub cut: Cut,
    pub share: Share,
}

impl Op for TilePut {
    fn reference(&self, inputs: &[Array], _: &[TensorType]) -> Result<Vec<Array>> {
        Ok(inputs.to_vec())
    }

    fn lower(
        &self,
        Lowering { builder, inputs, outputs, name, in_place, .. }: &mut Lowering,
    ) -> Result<Vec<View>> {
        let parts = self.cut.parts_on(builder)?;
        let own = on_tiles(builder, name, &outputs[0], &self.share, &parts);
        if in_place.is_some() && builder.lie_alike(&own, &inputs[0]) {
            return Ok(inputs.to_vec());
        }
        let reason = match in_place.take() {
            Some(_) => "The InOut's rows are not on the vertex's tiles, so they are copied there.",
            None => "The vertex overwrites its InOut, so it is given a copy.",
        };
        builder.copy(name, &inputs[0], &own, reason);
        Ok(vec![own])
    }

    fn links(&self, types: &Types, _: usize, _: usize) -> Links {
        trailing_links(&types.inputs[0], &types.outputs[0])
    }

    fn pins_axis(&self, _: usize) -> bool {
        true
    }

    fn overwritable(&self, _: &Types) -> Vec<usize> {
        vec![0]
    }

    fn layout(&self, builder: &mut Builder, types: &Types, _: usize) -> Option<View> {
        let parts = self.cut.parts_on(builder).ok()?;
        Some(on_tiles(builder, "operand", &types.inputs[0], &self.share, &parts))
    }

    /// Folded, it would hand the vertex a constant to write.
    fn has_effect(&self) -> bool {
        true
    }

    fn works_in_half(&self) -> bool {
        true
    }
}
