//! The machine, as Poplar presents it. It knows nothing of graphs or of any particular op.
//!
//! A [`Builder`] collects variables and steps. A [`Plan`] derives exchange, memory and
//! cycles from them, [`check`] proves it sound, and a [`Run`] executes it.

mod block;
mod builder;
mod checker;
mod choice;
mod codelet;
mod cost;
mod dispatch;
mod engine;
mod exchange;
mod flow;
mod gathering;
mod load;
mod log;
mod loops;
mod mapping;
mod memory;
mod outline;
mod packing;
pub mod pattern;
mod phase;
mod piece;
mod plan;
mod prepared;
mod program;
mod shares;
mod store;
mod tally;
mod target;
mod timeline;
mod trace;
mod traffic;
mod trips;
mod variable;
mod view;

pub use builder::Builder;
pub use checker::check;
pub use choice::{Choice, Decision, NodeChoice, ProductSplit};
pub use codelet::{Access, Codelet, Cost, Field, Member, VertexIo, Walk, even_shares};
pub use cost::StepCost;
pub use engine::Run;
pub use exchange::Transfer;
pub use flow::{Flow, Predicate};
pub use load::{Cycles, TileLoad};
pub use log::{Log, Printed, TracedStep};
pub use loops::{Loop, Open};
pub use mapping::{Interval, Mapping, merge_ranges};
pub use memory::Memory;
pub use outline::{Fragment, LayoutKey};
pub use packing::Packing;
pub use pattern::VariableId;
pub(crate) use phase::exchange_cycles;
pub use plan::Plan;
pub use prepared::Prepared;
pub use program::{Action, ComputeSet, Step, Vertex};
pub use store::Spare;
pub use tally::Tally;
pub use target::{Chip, Target, WORKERS};
pub use timeline::{HostTransfer, OpCost, Span, TileCost, Timeline};
pub use trace::Trace;
pub use variable::{Contents, Variable};
pub use view::View;
