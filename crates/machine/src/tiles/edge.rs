//! Where one field of a vertex begins and ends in an operand.

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Edge {
    pub operand: u32,
    pub begin: u32,
    pub end: u32,
}

impl Edge {
    pub fn len(self) -> u32 {
        self.end.saturating_sub(self.begin)
    }
}
