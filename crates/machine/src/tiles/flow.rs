//! Loops and branches, as steps that say which step comes next.
//!
//! ```text
//! Begin  condition…  While   body…  Again
//! Begin              Repeat  body…  Again
//! If  then…  Else  otherwise…  EndIf
//! ```
//!
//! Distances are counted in steps from the one that holds them, so a stretch can be moved.

use super::View;
use crate::prelude::*;

/// One bool, which every tile of a range must learn in order to go the same way.
#[derive(Clone)]
pub struct Predicate {
    pub view: View,
    pub tiles: Range<u32>,
}

#[derive(Clone)]
#[non_exhaustive]
pub enum Flow {
    Begin,
    /// Unless the predicate holds, goes past the `Again` that is `end` steps on.
    While {
        predicate: Predicate,
        end: usize,
    },
    Repeat {
        count: u64,
        end: usize,
    },
    /// Goes to the step after the `Begin` that is `begin` steps back.
    Again {
        begin: usize,
    },
    /// Unless the predicate holds, goes past the `Else` that is `end` steps on.
    If {
        predicate: Predicate,
        end: usize,
    },
    /// Goes past the `EndIf` that is `end` steps on.
    Else {
        end: usize,
    },
    EndIf,
}

impl Flow {
    /// Its kind in a report, and its name in words.
    pub(super) fn names(&self) -> (&'static str, &'static str) {
        match self {
            Self::Begin => ("begin_loop", "begin the loop"),
            Self::While { .. } => ("while", "test the condition"),
            Self::Repeat { .. } => ("repeat", "count the trip"),
            Self::Again { .. } => ("end_loop", "go round again"),
            Self::If { .. } => ("if", "choose the branch"),
            Self::Else { .. } => ("else", "skip the other branch"),
            Self::EndIf => ("end_if", "join the branches"),
        }
    }

    pub(super) fn predicate(&self) -> Option<&Predicate> {
        match self {
            Self::While { predicate, .. } | Self::If { predicate, .. } => Some(predicate),
            _ => None,
        }
    }

    pub(super) fn with_view(&self, renamed: impl Fn(&View) -> View) -> Self {
        let mut flow = self.clone();
        if let Self::While { predicate, .. } | Self::If { predicate, .. } = &mut flow {
            predicate.view = renamed(&predicate.view);
        }
        flow
    }
}
