//! Models as they are written, graphs as they are compiled, and what an op must provide.

mod assembly;
mod control;
mod emitter;
mod fact;
mod flatten;
mod hints;
mod import;
mod ir;
pub mod model;
mod op;
mod parallelism;
mod reference;
mod region;
mod registry;
mod repeat;
mod site;

pub use assembly::{Assembly, Handle, ImportSettings, OpenLoop, Place, ScopeId};
pub use control::{Control, ControlKind, Subgraph};
pub use emitter::{Backward, Emitter, Gradients};
pub use fact::{Dim, Fact, broadcast_dims};
pub use flatten::Block;
pub(crate) use hints::Hints;
pub(crate) use import::{Binding, Inliner, import};
pub use ir::{Graph, Node, Note, Value, ValueId};
pub use op::{Arithmetic, Links, Lowering, Op, Planner, Types, ViewOp, trailing_links};
pub use parallelism::{Across, Parallelism, Rank};
pub use reference::Reference;
pub use region::Region;
pub use registry::{AttributeDef, AttributeKind, OpDef, Port, Presence, Registry};
pub(crate) use repeat::Repeat;
pub(crate) use site::Body;
pub use site::{Built, Rule, Site, Stop};
