//! What each step is to a pipeline.

use super::ByStep;

#[derive(Clone, Debug)]
pub struct Pipeline {
    pub micro_batches: u64,
    pub roles: ByStep<Role>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Stage(u32),
    /// It brings an operand over the links to this stage.
    Crossing(u32),
    /// It runs once, after the last round, as the all-reduce of gradients does.
    Closing,
}
