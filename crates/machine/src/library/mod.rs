//! Codelets and their planners, as PopLibs has them. Each planner adds variables and steps to a
//! [`Builder`](crate::tiles::Builder), within its range of tiles.

mod blocking;
pub mod collectives;
pub mod dynamic;
pub mod elementwise;
mod function;
pub mod gather;
pub mod grouping;
mod holdings;
pub mod layout;
pub mod lines;
mod map_codelet;
pub mod matmul;

pub mod norm;
pub mod normce;
pub mod pick_elements;
mod product;
pub mod rearrange;
pub mod reduce;
mod reduce_codelet;
pub mod regions;
pub mod rows;
pub mod scatter;
pub mod window;

pub use function::{Curve, Formula, Function};
pub use product::extras::Extras;
