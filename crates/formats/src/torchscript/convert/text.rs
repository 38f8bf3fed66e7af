//! A string, as far as it is known before a run.

use tilescope_core::graph::Handle;

const MOST_BYTES: usize = 4096;
const MOST_GAPS: usize = 64;

#[derive(Clone, PartialEq)]
pub struct Text {
    /// With an ellipsis for each gap.
    pub letters: String,
    /// What is not known: a run-time number, or None for anything else.
    pub gaps: Vec<Option<Handle>>,
    /// The number, if it is `str` of one.
    pub number: Option<Handle>,
}

impl Text {
    pub fn known(letters: String) -> Self {
        Self { letters, gaps: Vec::new(), number: None }
    }

    pub fn gap(number: Option<Handle>) -> Self {
        Self { letters: "…".into(), gaps: vec![number], number: None }
    }

    pub fn shown(&self) -> String {
        self.letters.replace(char::is_control, " ")
    }

    /// What does not fit becomes a gap.
    pub fn push(&mut self, more: &Self) {
        self.number = None;
        self.letters += &more.letters;
        self.gaps.extend(&more.gaps);
        if self.letters.len() > MOST_BYTES || self.gaps.len() > MOST_GAPS {
            self.letters.truncate(self.letters.floor_char_boundary(MOST_BYTES));
            self.gaps = vec![None];
        }
    }
}
