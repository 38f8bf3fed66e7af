//! What the planners of matrix products and of convolutions share.

pub mod extras;
pub mod kernel;
pub mod one_row;
pub mod partials;
pub mod precision;
pub mod rounded;
pub mod search;
pub mod sum;
