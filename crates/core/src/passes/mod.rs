//! Rewrites of a graph whose shapes are all known. Each leaves notes that say what it did.

mod aliases;
mod autodiff;
mod cuts;
mod fold_norms;
mod fp8;
mod fuse;
mod fuse_products;
mod half;
mod in_place;
mod layers;
pub mod pipeline;
mod schedule;
mod shard;
mod spread;
mod tidy;
mod verify;

pub use autodiff::differentiate;
pub use fold_norms::fold_norms;
pub use fp8::{convert_to_fp8, fp8_scale};
pub use fuse::fuse;
pub use fuse_products::fuse_products;
pub use half::{HalfSettings, KeptInFloat, convert_to_half};
pub use in_place::place_in_place;
pub use layers::find_layers;
pub use schedule::shard_by_shard;
pub use shard::shard;
pub use spread::{settle_ranks, spread};
pub use tidy::{bypass_casts, in_every_graph, remove_dead_ops, split_outputs};
pub use verify::Verified;
