//! The engine's pieces of work, and what makes each due.

use crate::ask::Focus;

/// In order of urgency.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Task {
    Read,
    Plan,
    Problems,
    Chip,
    Choosable,
    Tensor,
    Probe,
    /// The plan's figures again, with the trips that a run took.
    Recount,
    Picture,
    Remedies,
    Accuracy,
    Sweep,
    Precision,
    Search,
    Rest,
}

impl Task {
    pub const AFTER_A_CHANGE: [Self; 12] = [
        Self::Read,
        Self::Plan,
        Self::Problems,
        Self::Chip,
        Self::Choosable,
        Self::Search,
        Self::Tensor,
        Self::Picture,
        Self::Remedies,
        Self::Accuracy,
        Self::Sweep,
        Self::Precision,
    ];

    /// Every field is named, so that a new one cannot be forgotten.
    pub fn after_a_look(old: &Focus, new: &Focus) -> Vec<Self> {
        let Focus {
            op,
            tile,
            step,
            watched,
            trip,
            toggled,
            selection,
            sight,
            shows_rewritten,
            wants_sweep,
            wants_precision,
            wants_remedies,
            search,
            probe,
        } = old;
        let readers: [(bool, &[Self]); 11] = [
            (*op != new.op || sight.tensor != new.sight.tensor, &[Self::Choosable]),
            (*wants_remedies != new.wants_remedies, &[Self::Remedies]),
            (*search != new.search, &[Self::Search]),
            (*op != new.op || *tile != new.tile, &[Self::Chip]),
            (*step != new.step || *selection != new.selection, &[Self::Chip, Self::Tensor]),
            (sight.tensor != new.sight.tensor, &[Self::Chip]),
            (*sight != new.sight || *watched != new.watched || *trip != new.trip, &[Self::Tensor]),
            (*probe != new.probe, &[Self::Probe]),
            (*toggled != new.toggled || *shows_rewritten != new.shows_rewritten, &[Self::Picture]),
            (*wants_sweep != new.wants_sweep, &[Self::Sweep]),
            (*wants_precision != new.wants_precision, &[Self::Precision]),
        ];
        readers.into_iter().filter(|reader| reader.0).flat_map(|reader| reader.1).copied().collect()
    }
}
