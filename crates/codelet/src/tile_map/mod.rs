//! `tilescope.TileMap`: one instance of a C++ vertex on each of some tiles.

mod attributes;
mod cut;
mod edge;
mod halo;
mod instance;
mod op;
mod placement;
mod rule;

use crate::Library;
use tilescope_core::diagnostic::Result;
use tilescope_core::graph::{AttributeDef, AttributeKind, OpDef, Port, Registry};

const TILE_MAP: OpDef = OpDef::new(
    "TileMap",
    &[1],
    &[Port::data("operands").optional().repeated()],
    rule::tile_map,
    "Runs a C++ vertex on each listed tile, or on as many as there are. Its plain members are attributes too.",
)
.in_domain("tilescope")
.with_outputs(usize::MAX)
.with(&[AttributeDef::required("vertex", AttributeKind::Text(&[]), ""), AttributeDef::optional("tiles", AttributeKind::Ints)])
.with_any_attribute();

/// Adds `TileMap` to a registry, with the vertices that it can name.
pub fn register(registry: &mut Registry, library: Library) -> Result<()> {
    registry.provide(library);
    registry.register(TILE_MAP)
}
