//! The worker's side: reads a project, plans and runs it, and answers.

mod accuracy;
mod chip;
mod choosable;
mod codelets;
mod costs;
mod document;
mod drafter;
mod explorer;
mod export;
mod folding;
mod grid;
mod layout;
mod opening;
mod origins;
mod outline;
mod owner;
mod picture;
mod pinned;
mod precision;
mod problems;
mod scene;
mod search;
mod selection;
mod statistics;
mod summary;
mod sweep;
mod task;
mod tensor;
mod tensor_pane;
mod trips;

pub use codelets::compile;
pub use explorer::Explorer;
pub use export::export;
pub use opening::unpack;
