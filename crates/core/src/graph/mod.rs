//! Models as they are written, graphs as they are compiled, and what an op must provide.

mod emitter;
mod fact;
mod import;
mod ir;
pub mod model;
mod op;
mod order;
mod region;
mod registry;
mod site;

pub use emitter::{Backward, Emitter, Gradients};
pub use fact::{Dim, Fact, broadcast_dims};
pub(crate) use import::{Binding, import, sizing_inputs};
pub use ir::{Graph, Node, Note, Value, ValueId};
pub use op::{Links, Lowering, Op, Types, ViewOp, trailing_links};
pub use region::Region;
pub use registry::{AttributeDef, AttributeKind, OpDef, Port, Presence, Registry};
pub use site::{Built, Rule, Site, Stop};
