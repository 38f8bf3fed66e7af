//! Puts each row of a tensor on its tile.

use tilescope_core::diagnostic::Result;
use tilescope_core::error;
use tilescope_core::graph::{Links, Lowering, Op, Types, trailing_links};
use tilescope_core::numeric::{Array, TensorType};
use tilescope_core::tiles::{Builder, View};

pub fn require_tiles(builder: &Builder, tiles: &[u32]) -> Result<()> {
    let count = builder.target().tiles();
    match tiles.iter().max().filter(|&&last| last >= count) {
        Some(last) => {
            Err(error!("it lists tile {last}, but the target's tiles end at {}", count - 1)
                .with_hint("use more tiles, or list others"))
        }
        None => Ok(()),
    }
}

/// A new variable. If it has one row for all the tiles, that is on the first.
pub fn on_tiles(builder: &mut Builder, name: &str, ty: &TensorType, tiles: &[u32]) -> View {
    let each = ty.shape[1..].iter().product();
    builder.variable(
        name,
        ty.clone(),
        tiles.iter().take(ty.shape[0]).map(|&tile| (tile, each)).collect(),
    )
}

/// Gives a vertex an `InOut` that is its own to overwrite. In-placing decides for each whether that
/// can be the operand itself.
#[derive(Debug)]
pub struct TilePut(pub Vec<u32>);

impl Op for TilePut {
    fn reference(&self, inputs: &[Array], _: &[TensorType]) -> Result<Vec<Array>> {
        Ok(inputs.to_vec())
    }

    fn lower(
        &self,
        Lowering { builder, inputs, outputs, name, in_place, .. }: &mut Lowering,
    ) -> Result<Vec<View>> {
        require_tiles(builder, &self.0)?;
        let own = on_tiles(builder, name, &outputs[0], &self.0);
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
        require_tiles(builder, &self.0)
            .ok()
            .map(|()| on_tiles(builder, "operand", &types.inputs[0], &self.0))
    }

    /// Folded, it would hand the vertex a constant to write.
    fn has_effect(&self) -> bool {
        true
    }

    fn works_in_half(&self) -> bool {
        true
    }
}
