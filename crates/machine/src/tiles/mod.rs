//! The machine, as Poplar presents it. It knows nothing of graphs or of any particular op.
//!
//! A [`Builder`] collects variables and a [`Program`]. A [`Plan`] derives exchange, memory and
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
mod mapping;
mod memory;
mod outline;
pub mod pattern;
mod piece;
mod plan;
mod prepared;
mod program;
mod store;
mod tally;
mod target;
mod trace;
mod trips;
mod view;

pub use builder::{Builder, Choice, Contents, Decision, Variable};
pub use checker::check;
pub use choice::{NodeChoice, ProductSplit};
pub use codelet::{Access, Codelet, Cost, Field, Member, VertexIo, even_shares};
pub(crate) use cost::exchange_cycles;
pub use cost::{Cycles, StepCost, TileLoad};
pub use engine::Run;
pub use exchange::Transfer;
pub use flow::{Flow, Loop, Open, Predicate};
pub use mapping::{Interval, Mapping, Packing, merge_ranges};
pub use memory::Memory;
pub use outline::{Fragment, LayoutKey};
pub use pattern::VariableId;
pub use plan::Plan;
pub use prepared::Prepared;
pub use program::{Action, ComputeSet, Program, Step, Vertex};
pub use store::Spare;
pub use tally::Tally;
pub use target::{Chip, Target, WORKERS};
pub use trace::{Log, Printed, Trace, TracedStep};
pub use view::View;
