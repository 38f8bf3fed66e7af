//! What the planners of matrix products and of convolutions share.

pub mod kernel;
pub mod partials;
pub mod search;
pub mod sum;
