//! What passes between the page and the engine.

pub mod answer;
pub mod ask;
pub mod command;
