//! The playground without its drawing, so that it can be tested without a browser.
//!
//! The page holds a [`state::State`], and sends an [`ask::Ask`] whenever that changes. In the
//! worker, an [`Explorer`] works out the [`answer::Answer`]s that are due, in small pieces. The
//! state and the engine know nothing of each other: both know only the protocol.

mod engine;
mod protocol;
pub mod state;

pub use engine::{Explorer, compile, export, unpack};
pub use protocol::{answer, ask, command};
